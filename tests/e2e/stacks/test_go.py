"""Go's stacks end at their context's entry, with no junk above it."""

import shutil
from pathlib import Path

import pytest

from support import roots
from support.cuts import is_cut_copy
from support.go_callbacks import assert_callbacks
from support.sampling import assert_rare

# Where a goroutine, a thread or a visit to a thread's system stack begins.
ENTRIES = {f"runtime.{name}" for name in
           "goexit mstart rt0_go clone mcall morestack systemstack asmcgocall gogo".split()}
# The distribution's, and whichever comes first on the PATH.
COMPILERS = sorted({Path(go).resolve() for go in ("/usr/bin/go", shutil.which("go"))
                    if go and Path(go).exists()})


@pytest.fixture(params=COMPILERS, ids=lambda go: go.parent.parent.name)
def record_go(request, fixture, record_walked, unwind):
    """A capture that has passed the checks which hold for any Go program."""
    def capture(name, *case, flags=()):
        program = fixture(name, compiler=[request.param], flags=flags)
        profile = record_walked(lambda ms: [program, *case, f"{ms}ms"], options=unwind)
        assert_sound(profile)
        return profile

    return capture


def is_at_entry(sample):
    return not sample.truncated and (not sample.user_names or sample.user_names[-1] in ENTRIES
                                     or not roots.fault_of(sample))


def assert_sound(profile):
    """A copy made on the system stack lacks the goroutine's, so copied stacks alone may be cut."""
    assert profile.count(is_cut_copy) <= profile.total - profile.stats["walked_in_kernel"], profile
    unsound = profile.matching(lambda sample: not is_cut_copy(sample) and not is_at_entry(sample))
    # For a few instructions of each switch, the registers belong to neither stack.
    assert_rare(unsound, profile.total, 0.001)


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",)], ids=["whole", "stripped"])
def test_deferred_call_in_a_goroutine(record_go, flags):
    profile = record_go("stacks/goroutines", "deferring", flags=flags)
    assert profile.share(lambda sample: sample.names[-1] == "runtime.goexit" and sample.has(
        ["main.hot", "main.deferring", "main.repeat"])) > 0.85, profile


def test_system_stack(record_go):
    profile = record_go("stacks/goroutines", "allocating")
    assert profile.count("runtime.systemstack") + profile.count("runtime.mcall"), profile


def test_vdso_leads_back_to_the_goroutine(record_go, mode):
    profile = record_go("stacks/goroutines", "clocking")
    in_vdso = profile.matching(lambda sample: "[vdso]" in (f.module for f in sample.frames)
                               and sample.has("time.now") and not sample.truncated)
    assert mode == "copy" or sum(sample.count for sample in in_vdso) >= 20, profile
    assert all(sample.has(["main.clocking", "main.repeat"]) for sample in in_vdso), in_vdso


def test_call_into_c(record_go):
    profile = record_go("stacks/with_c")
    assert profile.share(lambda sample: sample.has(["hot", "in_c"])
                         and sample.has("runtime.asmcgocall")) > 0.85, profile
    for sample in profile.matching("in_c"):
        assert sample.truncated or sample.has(
            ["main.callsC", "main.main", "runtime.main", "runtime.goexit"]), sample


def test_callbacks_keep_the_c_frames_between_the_go_frames(record_go, mode):
    assert_callbacks(record_go("stacks/callbacks"), whole=mode == "auto")


@pytest.mark.parametrize("mode", ["auto"])
def test_callbacks_in_a_stripped_program(record_go):
    assert_callbacks(record_go("stacks/callbacks", flags=["-ldflags=-s -w"]), has_c_names=False)
