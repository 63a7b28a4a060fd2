"""Each call that opens, maps or starts something fails in turn. sonde then gives a profile that is
right as far as it goes, or an error that names the cause."""

import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from support import SONDE
from support.agents import Agent, window_paths, windows
from support.processes import run, wait_for
from support.profile import Profile

pytestmark = pytest.mark.root

CHAIN = ["hot", "mid", "outer", "main"]
# What the compiler adds to every program.
START_AND_END = ["_start", "_init", "_fini", "frame_dummy", "register_tm_clones",
                 "deregister_tm_clones", "__do_global_dtors_aux"]
CAUSE = re.compile("Too many open files|Cannot allocate memory|Resource temporarily unavailable|"
                   "out of memory|limits on open files")


def assert_right_or_marked(profile, place):
    """A frame of spin.c has its own name or none, and a stack that is called whole has all."""
    for sample in profile.samples:
        own = [frame.name for frame in sample.user_frames
               if frame.module == "spin" and not frame.inlined]
        assert all(name in CHAIN + START_AND_END or name.endswith("@plt")
                   or name.startswith("spin+0x") for name in own), (place, sample)
        if "hot" in own and not sample.truncated:
            assert own[own.index("hot"):] == [*CHAIN, "_start"], (place, sample)


def assert_right_outcomes(outcomes):
    unexplained = []
    for place, (result, profiles) in outcomes:
        if result.status and not (result.status == 1 and CAUSE.search(result.stderr)):
            unexplained.append(f"{place}: status {result.status}: {result.stderr}")
        for profile in profiles:
            assert_right_or_marked(profile, place)
    assert not unexplained, "".join(unexplained)


@pytest.fixture
def fail_each(fixture, tmp_path):
    """fail_each(attempt) calls attempt(before) until no call is left to fail. It gives each run's
    place and outcome. `before` goes before sonde's command."""
    done = tmp_path / "done"
    before = [fixture("fail_call", extra="-lseccomp"), done]

    def attempts(attempt):
        places = []
        while True:
            outcome = attempt(before)
            if len(now := done.read_text().split("\n\n")) == len(places):
                break
            places = now
            yield places[-1].strip(), outcome
        assert {"openat", "mmap", "clone3"} <= {place.split()[0] for place in places}
        assert any("kallsyms" in place for place in places), "no run got as far as naming"

    return attempts


def test_record_gives_a_true_profile_or_the_cause_whichever_call_fails(fail_each, fixture,
                                                                       tmp_path):
    output = tmp_path / "out.pb.gz"

    def attempt(before):
        output.unlink(missing_ok=True)
        result = run(*before, SONDE, "record", "-F", 4999, "-o", output, "--", fixture("spin"), 15)
        return result, [] if result.status else [Profile.load(output)]

    assert_right_outcomes(fail_each(attempt))


def test_agent_stores_true_windows_or_gives_the_cause_whichever_call_fails(fail_each, fixture,
                                                                           spawn, tmp_path):
    work = spawn(fixture("spin"), 10**7)

    def attempt(before):
        store = Path(tempfile.mkdtemp(dir=tmp_path))
        with Agent("-p", work.pid, "-F", 999, "--interval", "100ms", "--dir", store, "--listen", 0,
                   before=before) as agent:
            wait_for(lambda: len(window_paths(store)) > 1 or not agent.running, "two windows")
            for pid in agent.children():
                os.kill(pid, signal.SIGTERM)
            return agent.wait(), windows(store)

    assert_right_outcomes(fail_each(attempt))
