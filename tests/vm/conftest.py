"""Each test runs on each kernel, unless it is marked `only_on`. Each kernel boots once."""

import pytest

from vm.guest import Guest
from vm.kernels import KERNELS


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        chosen = item.get_closest_marker("only_on")
        assert not chosen or set(chosen.args) <= set(map(str, KERNELS)), f"no kernel: {chosen}"
        return not chosen or str(item.callspec.params["guest"]) in chosen.args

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
    """As `fixture`, but compiled for the guest."""
    def build(name, **options):
        return fixture(name, compiler=guest.kernel.architecture.compiler, **options)

    return build
