"""What the tests of the agent share."""

import os

import pytest

from support.agents import Agent
from support.containers import Cgroups
from support.receiver import Receiver


@pytest.fixture
def cgroups(started):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    cgroups = started.enter_context(Cgroups())
    cgroups.make("")
    return cgroups


@pytest.fixture
def work(cgroups, spawn, fixture):
    """work(name, cgroup=, ms=) starts spin.c under that name, where the agent samples it."""
    return lambda name="spin", cgroup="/work", ms=600000: spawn(
        *cgroups.command(cgroup, fixture("spin", output=name), ms))


@pytest.fixture
def agent(started, cgroups, tmp_path):
    """agent(*options) samples the test's cgroups in short windows, and listens on a free port."""
    def start(*options, wait=True, **popen):
        running = started.enter_context(Agent(
            "--cgroup", cgroups.top, "-F", 499, "--interval", "100ms", "--listen", 0, *options,
            cwd=tmp_path, **popen))
        return running.wait_until_sampling() if wait else running

    return start


@pytest.fixture
def receiver(started):
    return started.enter_context(Receiver())


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"
