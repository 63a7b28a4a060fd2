"""A time namespace shifts sonde's clock, but not the times that the kernel reports."""

import os
import signal

import pytest

from support import SONDE
from support.processes import wait_until_asleep
from support.profile import Profile

pytestmark = pytest.mark.root


@pytest.mark.parametrize("seconds", [-5, 86400])
def test_a_map_is_judged_by_the_true_age_of_its_ended_process(spawn, fixture, tmp_path, seconds):
    """A clock that is behind would refuse the new map, and one ahead would take the old one."""
    steps = ["write @ 20 named\n", *(["age"] if seconds > 0 else []), "first 100"]
    shell = spawn("sh", "-c", 'kill -STOP $$; "$@"; :', "sh", fixture("runtimes/generated"), *steps)
    wait_until_asleep(shell, "T")
    paths = tmp_path / "profile.pb.gz", tmp_path / "stats.json"
    parent = spawn("unshare", "--time", "--fork", "--kill-child", f"--monotonic={seconds}",
                   f"--boottime={seconds}", SONDE, "record", "-F", 999,
                   "-p", shell.pid, "-o", paths[0], "--stats", paths[1])
    parent.wait_for_output("Recording ")
    [recorder] = parent.children()
    os.kill(recorder, signal.SIGSTOP)
    shell.send(signal.SIGCONT)
    map_path = shell.wait().check().stdout.strip()
    os.kill(recorder, signal.SIGCONT)
    parent.wait().check()
    os.unlink(map_path)
    profile = Profile.load(*paths)
    assert profile.matching("first"), profile
    assert bool(profile.matching("named")) == (seconds < 0), profile
