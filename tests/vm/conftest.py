"""Each test runs on each kernel, unless it is marked `only_on`. Each kernel boots once."""

import os

import pytest

from support import FIXTURES
from vm.guest import Guest
from vm.kernels import KERNELS


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        chosen = item.get_closest_marker("only_on")
        assert not chosen or set(chosen.args) <= set(map(str, KERNELS)), f"no kernel: {chosen}"
        if not chosen:
            return True
        kernel = str(item.callspec.params["guest"])
        is_spared = os.environ.get("BRIEF") and kernel == chosen.kwargs.get("unless_brief")
        return kernel in chosen.args and not is_spared

    items[:] = filter(is_wanted, items)


# When tests run side by side, those of one kernel stay in one process.
@pytest.fixture(scope="session", params=[
    pytest.param(kernel, id=str(kernel), marks=pytest.mark.xdist_group(str(kernel)))
    for kernel in KERNELS])
def guest(request, tmp_path_factory):
    guest = Guest(request.param, tmp_path_factory.mktemp(f"guest-{request.param}-"))
    yield guest
    guest.stop()


@pytest.fixture
def program(guest, fixture):
    """As `fixture`, but compiled for the guest, with the clocks of own_time.c unless it measures
    real time."""
    def build(name, extra="", measures=False, **options):
        if not measures:
            extra = [*extra.split(), FIXTURES / "vm/own_time.c",
                     "-Wl,--wrap=clock,--wrap=clock_gettime"]
        return fixture(name, compiler=guest.kernel.architecture.compiler, extra=extra, **options)

    return build


def pytest_terminal_summary(terminalreporter):
    """Prints what test_verifier.py found."""
    rows = sorted(value for outcome in ("passed", "failed")
                  for report in terminalreporter.stats.get(outcome, [])
                  for name, value in getattr(report, "user_properties", ()) if name == "verified")
    if rows:
        terminalreporter.section("instructions that the verifier processed")
    for kernel, capture, name, count in rows:
        terminalreporter.write_line(f"{kernel:<12}{capture:<9}{name:<28}{count:>9,}")
