"""What the tests of the installed service share."""

import os

import pytest

from service.system import System
from support.containers import Cgroups
from support.package import build_package


@pytest.fixture
def system(started, tmp_path, tmp_path_factory):
    """It has booted, and has the package as /root/sonde.deb, not yet installed."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    package = build_package(tmp_path_factory)
    system = started.enter_context(System(tmp_path / "system", started.enter_context(Cgroups())))
    system.copy_in(package, "/root/sonde.deb")
    return system.wait_until_booted()
