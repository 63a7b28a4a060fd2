"""A pytest plugin: with SONDE_SANITIZED set, a sanitizer's report from any process of sonde's
fails the test. sanitizer_reports.c and thread_reports.c are its other half."""

import itertools
import os
import tempfile

import pytest

from support import SANITIZED


def _first_cases(items):
    return [next(cases) for _, cases in itertools.groupby(items, lambda item: item.function)]


def _is_wanted(item):
    marks = {mark.name for mark in item.iter_markers()}
    if SANITIZED == "threads":
        return marks & {"threads", "threads_only"}
    return not marks & {"threads_only", "unsanitized" if SANITIZED else "sanitized"}


def pytest_collection_modifyitems(items):
    items[:] = filter(_is_wanted, items)
    if SANITIZED == "brief":
        items[:] = _first_cases(items)


@pytest.fixture(autouse=bool(SANITIZED))
def sanitizer_reports(monkeypatch):
    """The file that they go to."""
    with tempfile.NamedTemporaryFile(prefix="sonde-reports-") as file:
        os.chmod(file.name, 0o622)  # some tests run sonde as nobody
        monkeypatch.setenv("SANITIZER_REPORTS", file.name)
        yield file
        file.seek(0)
        reports = file.read().decode(errors="replace")
    assert not reports, f"a sanitizer reported:\n{reports}"
