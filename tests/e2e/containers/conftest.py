"""What the tests of containers share."""

import os

import pytest

from support.containers import Cgroups, Runc


@pytest.fixture
def cgroups(started):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return started.enter_context(Cgroups())


@pytest.fixture
def host(tmp_path):
    """Stands for the host's root, where runtimes keep their files."""
    folder = tmp_path / "host"
    folder.mkdir()
    return folder


@pytest.fixture
def runc(started, cgroups, tmp_path):
    return lambda *command, **options: started.enter_context(
        Runc(tmp_path, cgroups, *command, **options))


@pytest.fixture
def program(fixture):
    """program(NAME) is stacks/lives.c, whose time is in hot() under a function of that name."""
    return lambda name="work", compiler=None, extra="": fixture(
        "stacks/lives", compiler=compiler, extra=f"-pthread -DNAME={name} {extra}", output=name)
