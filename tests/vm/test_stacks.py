"""Whole, named stacks on each kernel. Emulation is slow, so rates are low."""

import pytest

from support import roots
from support.go_callbacks import assert_callbacks
from support.sampling import assert_rare
from vm.captures import (CHAIN, RECORD, assert_whole, capture, in_hot, is_overhead, is_whole,
                         share_once_started, walked_in_hot)

# 5.10 copies every stack whatever it is asked, and user space walks a copy alike on any kernel.
WALKERS = ["auto", pytest.param("copy", marks=pytest.mark.only_on("6.1-arm64"))]
FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"


def record_with(guest, unwind, command, program):
    """The command's last argument is added here. Asserts that the walker in question ran."""
    in_kernel = unwind == "auto" and guest.kernel.walks_in_kernel
    profile = capture(guest, f"{RECORD} --unwind {unwind} -- {command} $ms", program,
                      guest.kernel.architecture.walked_ms if in_kernel else 1000)
    assert not in_kernel or profile.stats["walked_in_kernel"] > 50, profile.stats
    assert profile.stats["samples"] == profile.total
    if not in_kernel:
        assert profile.stats["finished_in_userspace"] >= roots.tally(profile, guest.locate).whole
    return profile


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("unwind", WALKERS)
def test_stacks_without_frame_pointers_reach_the_root(guest, program, unwind, linking):
    profile = record_with(guest, unwind, "spin", program("spin", extra=linking))
    assert_whole(guest, profile)
    assert share_once_started(profile, CHAIN) > 0.8, profile
    assert all(sample.has(CHAIN) for sample in walked_in_hot(profile)), profile


def test_frame_pointers_give_the_callers(guest, program):
    profile = capture(guest, f"{RECORD} --unwind fp -- spin $ms",
                      program("spin", extra=FRAME_POINTERS))
    assert profile.count(in_hot) > 50, profile
    assert_rare(profile.matching(lambda sample: in_hot(sample) and not sample.has(CHAIN)),
                profile.count(in_hot))


@pytest.mark.parametrize("unwind", WALKERS)
def test_kernel_frames_sit_on_their_user_callers(guest, program, unwind):
    profile = capture(guest, f"{RECORD} --unwind {unwind} -- awkward syscall $ms",
                      program("vm/awkward"))

    def is_reading(sample):
        return "vfs_read" in sample.kernel_names and "read_random" in sample.user_names

    assert share_once_started(profile, is_reading) > 0.6, profile
    for sample in profile.matching(is_reading):
        assert is_whole(guest, sample), sample
        assert sample.names == sample.kernel_names + sample.user_names
        assert sample.frames[0].mapping.path == "[kernel.kallsyms]"


@pytest.mark.parametrize("case, chain", [
    ("leaf", ["leaf", "burn", "main"]),
    ("signal", ["leaf", "burn", "on_signal"]),
    ("thread", ["leaf", "burn", "in_thread"]),
    ("deep", ["leaf", "burn", *["descend"] * 300, "main"]),
    ("vdso", ["read_clock", "main"]),
], ids=lambda value: value if isinstance(value, str) else "")
@pytest.mark.parametrize("unwind", WALKERS)
def test_awkward_stacks_are_whole(guest, program, unwind, case, chain):
    awkward = program("vm/awkward", extra=guest.kernel.architecture.hardening)
    profile = record_with(guest, unwind, f"awkward {case}", awkward)
    assert_whole(guest, profile)
    assert share_once_started(profile, chain) > 0.7, profile
    if case == "signal":
        assert profile.count(["interrupted", "main"]) >= profile.count(chain), profile
    if case == "vdso":
        assert profile.count(lambda sample: "[vdso]" in {at.module for at in sample.user_frames})


@pytest.mark.only_on("6.1-arm64", "6.12-amd64")
def test_lazy_resolver_leads_back_to_its_caller(guest, program):
    def is_binding(sample):
        return (not is_overhead(sample) and sample.user_frames
                and sample.user_frames[0].module.startswith("ld-linux"))

    profile = capture(guest, f"LD_BIND_NOT=1 {RECORD} -- awkward binding $ms",
                      program("vm/awkward", extra="-Wl,-z,lazy"), 2000)
    assert profile.count(is_binding) > 100, profile
    right = profile.count(lambda sample: is_binding(sample) and is_whole(guest, sample)
                          and sample.has(["bind_again", "main"])
                          and sample.names.count("bind_again") == 1)
    # On arm64 its first instruction has a wrong rule, and emulation favours first instructions.
    assert right > 0.8 * profile.count(is_binding), profile


@pytest.mark.only_on("6.1-arm64")
def test_go_callbacks_keep_the_c_frames(guest, fixture):
    architecture = guest.kernel.architecture
    callbacks = fixture("stacks/callbacks", compiler=[
        "env", "CGO_ENABLED=1", f"GOARCH={architecture.name}", f"CC={architecture.compiler}", "go"])
    # Go reads the guest's own clock, and its program has many more rules to make.
    assert_callbacks(capture(guest, f"{RECORD} -- callbacks ${{ms}}ms", callbacks,
                             3 * architecture.walked_ms))


@pytest.mark.parametrize("unwind", WALKERS)
def test_short_lived_processes_have_whole_named_stacks(guest, program, unwind):
    profile = guest.run(
        f"{RECORD} --unwind {unwind} -- sh -c 'for i in $(seq 20); do spin 20; done'",
        [program("spin")]).check().profile()
    hot = walked_in_hot(profile)
    assert len({sample.labels["pid"] for sample in hot}) > 10, profile
    assert all(sample.has(CHAIN) and is_whole(guest, sample) for sample in hot), profile
    assert_whole(guest, profile)


def test_running_process_is_attached_to(guest, program):
    profile = capture(guest, f"""
        spin 600000 &
        until grep -q libc /proc/$!/maps; do sleep 0.1; done
        {RECORD} -p $! -- spin $ms""", program("spin"))
    assert_whole(guest, profile)
    assert profile.share(CHAIN) > 0.95, profile
