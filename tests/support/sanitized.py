"""A pytest plugin: with SONDE_SANITIZED set, a sanitizer's report from any process of sonde's
fails the test. sanitizer_reports.c is its other half."""

import itertools
import os
import tempfile

import pytest

from support import IS_SANITIZED


def _first_cases(items):
    return [next(cases) for _, cases in itertools.groupby(items, lambda item: item.function)]


def pytest_collection_modifyitems(items):
    unwanted = "unsanitized" if IS_SANITIZED else "sanitized"
    items[:] = [item for item in items if not item.get_closest_marker(unwanted)]
    if os.environ.get("SONDE_SANITIZED") == "brief":
        items[:] = _first_cases(items)


@pytest.fixture(autouse=IS_SANITIZED)
def sanitizer_reports(monkeypatch):
    """The file that they go to."""
    with tempfile.NamedTemporaryFile(prefix="sonde-reports-") as file:
        os.chmod(file.name, 0o622)  # some tests run sonde as nobody
        monkeypatch.setenv("SANITIZER_REPORTS", file.name)
        yield file
        file.seek(0)
        reports = file.read().decode(errors="replace")
    assert not reports, f"a sanitizer reported:\n{reports}"
