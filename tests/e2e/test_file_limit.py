"""Captures of more files than sonde may have open."""

import shutil

import pytest

from support import SONDE
from support.agents import Agent, window_paths, windows
from support.processes import run, wait_for
from support.profile import Profile
from support.sampling import tolerance

pytestmark = pytest.mark.root


@pytest.fixture
def copies(fixture, tmp_path):
    library = fixture("stacks/plugin", extra="-shared -fPIC -DNAME=in_copy")
    return [shutil.copy(library, tmp_path / f"copy{number}.so") for number in range(400)]


def named_copies(profiles):
    return {frame.module for profile in profiles for frame in profile.frames
            if frame.name == "in_copy"}


def test_record_has_whole_named_stacks(fixture, copies, tmp_path):
    output = tmp_path / "out.pb.gz"
    run("prlimit", "--nofile=256", SONDE, "record", "-o", output, "--", fixture("libraries"),
        1500, 1, *copies).check()
    profile = Profile.load(output)
    assert len(named_copies([profile])) > 256, profile
    assert profile.count("in_copy") == profile.count(["in_copy", "run", "main"]), profile
    assert profile.share(lambda sample: sample.truncated) <= tolerance(0, profile.total), profile


def test_agent_stores_every_window(spawn, started, fixture, copies, tmp_path):
    work = spawn(fixture("libraries"), 500, 10**6, *copies)
    store = tmp_path / "store"
    agent = started.enter_context(Agent("-p", work.pid, "-F", 999, "--interval", "200ms", "--dir",
                                        store, "--listen", 0, before=["prlimit", "--nofile=256"]))
    agent.wait_until_sampling()
    wait_for(lambda: len(named_copies(windows(store))) > 300, "names from most libraries")
    open_files = agent.metrics()["open_files"]
    agent.stop()
    assert open_files <= 256 - 32 and "Too many" not in agent.stderr, agent.stderr
    numbers = [int(path.name.split("-")[-1].split(".")[0]) for path in window_paths(store)]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
