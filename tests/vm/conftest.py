"""Each test runs once on each kernel, and each kernel boots once."""

import pytest

from vm.guest import Guest
from vm.kernels import KERNELS


@pytest.fixture(scope="session", params=KERNELS, ids=str)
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
