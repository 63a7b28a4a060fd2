"""The fixtures of every test. docs/testing.md shows them in use."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))

from support import SONDE, processes  # noqa: E402
from support.programs import Programs  # noqa: E402
from support.recording import Recording  # noqa: E402

# Only tests that say so run "under sudo".
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)


def pytest_configure(config):
    for plugin in ("verdict", "sanitized", "view_fixtures"):
        config.pluginmanager.import_plugin(f"support.{plugin}")


def pytest_runtest_setup(item):
    needs_root = item.get_closest_marker("root") or "start_record" in item.fixturenames
    if needs_root and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def sonde(tmp_path):
    """sonde(*arguments, input=, env=, cwd=, timeout=) runs in tmp_path and gives a Result."""
    def run(*arguments, **options):
        return processes.run(SONDE, *arguments, **{"cwd": tmp_path, **options})

    return run


@pytest.fixture
def started():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(started, tmp_path):
    """spawn(*command) gives a Process that ends with the test, at the latest."""
    def start(*command, **options):
        return started.enter_context(processes.Process(*command, **{"cwd": tmp_path, **options}))

    return start


@pytest.fixture
def start_record(started, tmp_path):
    """start_record(*command, options=[...]) gives a Recording that is already sampling."""
    def start(*command, wait=True, **options):
        recording = Recording(*command, folder=tmp_path, **{"cwd": tmp_path, **options})
        started.enter_context(recording)
        if wait:
            recording.wait_until_sampling()
        return recording

    return start


@pytest.fixture
def record(start_record):
    """record(*command, options=[...], status=0) runs a whole capture and gives its Profile."""
    def run(*command, status=0, timeout=processes.TIMEOUT, **options):
        return start_record(*command, wait=False, **options).finish(status, timeout)

    return run


@pytest.fixture(scope="session")
def fixture(tmp_path_factory):
    """fixture(name, flags=, compiler=, extra=, output=) gives the path of a compiled program."""
    own = tmp_path_factory.getbasetemp()
    return Programs((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "programs").build
