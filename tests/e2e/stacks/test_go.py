"""Go's stacks end at their context's entry, with no junk above it."""

import shutil
from pathlib import Path

import pytest

# Where a goroutine, a thread or a visit to a thread's system stack begins.
ENTRIES = {f"runtime.{name}" for name in
           "goexit mstart rt0_go clone mcall morestack systemstack asmcgocall gogo".split()}
# The distribution's, and whichever comes first on the PATH.
COMPILERS = sorted({Path(go).resolve() for go in ("/usr/bin/go", shutil.which("go"))
                    if go and Path(go).exists()})


@pytest.fixture(params=COMPILERS, ids=lambda go: go.parent.parent.name)
def build(request, fixture):
    return lambda name, flags=(): fixture(name, compiler=[request.param], flags=flags)


def assert_sound(profile, mode, at_least=0.98):
    allowed = ("outside_copy", "copy_budget") if mode == "copy" else ()
    sound = profile.share(lambda sample: sample.truncated in allowed or (
        not sample.truncated and (not sample.user_names or sample.user_names[-1] in ENTRIES)))
    assert sound >= at_least, [sample for sample in profile.samples
                               if sample.truncated or sample.names[-1] not in ENTRIES]


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",)], ids=["whole", "stripped"])
def test_deferred_call_in_a_goroutine(record, build, unwind, mode, assert_walked_in_kernel, flags):
    profile = record(build("stacks/goroutines", flags), "deferring", options=unwind)
    assert profile.share(lambda sample: sample.names[-1] == "runtime.goexit" and sample.has(
        ["main.hot", "main.deferring", "main.repeat"])) > 0.85, profile
    assert_sound(profile, mode)
    assert_walked_in_kernel(profile)


def test_system_stack(record, build, unwind, mode):
    profile = record(build("stacks/goroutines"), "allocating", options=unwind)
    assert profile.count("runtime.systemstack") + profile.count("runtime.mcall"), profile
    assert_sound(profile, mode, 0.95)


def test_vdso_leads_back_to_the_goroutine(record, build, unwind, mode):
    profile = record(build("stacks/goroutines"), "clocking", options=unwind)
    in_vdso = profile.matching(lambda sample: "[vdso]" in (f.module for f in sample.frames)
                               and sample.has("time.now") and not sample.truncated)
    assert in_vdso or mode == "copy", profile
    assert all(sample.has(["main.clocking", "main.repeat"]) for sample in in_vdso), in_vdso
    assert_sound(profile, mode, 0.95)


def test_call_into_c(record, build, unwind, mode):
    profile = record(build("stacks/with_c"), options=unwind)
    assert profile.share(lambda sample: sample.has(["hot", "in_c"])
                         and sample.has("runtime.asmcgocall")) > 0.85, profile
    for sample in profile.matching("in_c"):
        assert sample.truncated or sample.names[-1] == "runtime.asmcgocall" or sample.has(
            ["main.callsC", "main.main", "runtime.main", "runtime.goexit"]), sample
    assert_sound(profile, mode, 0.95)
