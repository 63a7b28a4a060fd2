"""The fixtures of every test. docs/testing.md shows them in use."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))

from support import SONDE, processes  # noqa: E402
from support.locks import locked  # noqa: E402
from support.programs import Programs  # noqa: E402
from support.recording import Recording  # noqa: E402

# Only tests that say so run "under sudo".
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)


def pytest_configure(config):
    for plugin in ("verdict", "sanitized", "view_fixtures"):
        config.pluginmanager.import_plugin(f"support.{plugin}")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Tests that run alone come last, where they wait for nothing but each other."""
    items.sort(key=lambda item: bool(item.get_closest_marker("alone")))


def pytest_runtest_setup(item):
    needs_root = item.get_closest_marker("root") or "start_record" in item.fixturenames
    if needs_root and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all the processes of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(autouse=True)
def turn(request, run_folder):
    """Keeps other tests from running beside one that is marked `alone`."""
    with ExitStack() as held:
        # A test that waits to be alone holds the queue, so that no later one overtakes it.
        with locked(run_folder / "queue"):
            held.enter_context(locked(run_folder / "running",
                                      shared=not request.node.get_closest_marker("alone")))
        yield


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
def fixture(run_folder):
    """fixture(name, flags=, compiler=, extra=, output=) gives the path of a compiled program."""
    return Programs(run_folder / "programs").build
