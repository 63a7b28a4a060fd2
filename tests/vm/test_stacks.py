"""Whole, named stacks on each kernel. Emulation is slow, so rates are low."""

import pytest

from support import roots
from vm.captures import CHAIN, RECORD, assert_whole, in_hot, is_whole

WALKERS = ["auto", "copy"]
FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("unwind", WALKERS)
def test_stacks_without_frame_pointers_reach_the_root(guest, program, unwind, linking):
    profile = guest.run(f"{RECORD} --unwind {unwind} -- spin 2000",
                        [program("spin", extra=linking)]).check().profile()
    assert_whole(guest, profile)
    assert profile.share(CHAIN) > 0.8, profile
    assert profile.count(CHAIN) == profile.count("hot"), profile

    stats = profile.stats
    assert stats["samples"] == profile.total
    if unwind == "auto" and guest.kernel.walks_in_kernel:
        assert stats["second_half"]["walked_in_kernel"] > 0.5 * stats["second_half"]["samples"]
    else:
        assert stats["finished_in_userspace"] >= roots.tally(profile, guest.locate).whole


def test_frame_pointers_give_the_callers(guest, program):
    profile = guest.run(f"{RECORD} --unwind fp -- spin 1000",
                        [program("spin", extra=FRAME_POINTERS)]).check().profile()
    assert profile.count(in_hot) > 50, profile
    assert profile.share(CHAIN) > 0.95 * profile.share(in_hot), profile


@pytest.mark.parametrize("unwind", WALKERS)
def test_kernel_frames_sit_on_their_user_callers(guest, program, unwind):
    profile = guest.run(f"{RECORD} --unwind {unwind} -- awkward syscall 1000",
                        [program("vm/awkward")]).check().profile()
    reading = profile.matching(lambda sample: "vfs_read" in sample.kernel_names
                               and "read_random" in sample.user_names)
    assert sum(sample.count for sample in reading) > 0.6 * profile.total, profile
    for sample in reading:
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
    profile = guest.run(f"{RECORD} --unwind {unwind} -- awkward {case} 1000",
                        [awkward]).check().profile()
    assert_whole(guest, profile, least=0.97)
    assert profile.share(chain) > 0.7, profile
    if case == "signal":
        assert profile.count(["interrupted", "main"]) >= profile.count(chain), profile
    if case == "vdso":
        assert profile.count(lambda sample: "[vdso]" in {at.module for at in sample.user_frames})


@pytest.mark.parametrize("unwind", WALKERS)
def test_short_lived_processes_have_whole_named_stacks(guest, program, unwind):
    profile = guest.run(
        f"{RECORD} --unwind {unwind} -- sh -c 'for i in $(seq 40); do spin 20; done'",
        [program("spin")]).check().profile()
    hot = profile.matching("hot")
    assert len({sample.labels["pid"] for sample in hot}) > 20, profile
    assert all(sample.has(CHAIN) and is_whole(guest, sample) for sample in hot), profile
    assert_whole(guest, profile, least=0.95)


def test_running_process_is_attached_to(guest, program):
    profile = guest.run(f"""
        spin 600000 &
        until grep -q libc /proc/$!/maps; do sleep 0.1; done
        {RECORD} -p $! -d 2""", [program("spin")]).check().profile()
    assert_whole(guest, profile)
    assert profile.share(CHAIN) > 0.95, profile
