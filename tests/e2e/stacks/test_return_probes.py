"""A uretprobe replaces a return address on the stack. The kernel still knows the true one."""

import platform

import pytest

from support import roots


@pytest.fixture
def probed(fixture):
    return fixture("stacks/return_probes")


def test_probed_calls_are_walked_in_the_kernel(record_walked, probed, unwind, stacks):
    profile = record_walked(lambda ms: [probed, "nested", ms], options=unwind)
    stacks(profile, "hot", probed).assert_whole(["hot", *["recurse"] * 3, "nested", "main"])


@pytest.mark.parametrize("case, between", [
    ("deep", ["recurse"] * 80), ("tail_call", []), ("abandoned", ["survivor"])])
def test_each_slot_gets_its_own_address_back(record, probed, stacks, case, between):
    stacks(record(probed, case), "hot", probed).assert_whole(["hot", *between, case, "main"])


def test_sample_inside_a_probe_is_right_or_marked(record, probed, stacks):
    profile = record(probed, "often", 500)
    stacks(profile, "often", probed).leave_out(
        lambda sample: sample.truncated == "return_probe" and len(sample.user_frames) == 1
    ).assert_whole(["often", "main"])
    assert set(roots.tally(profile).broken) <= {"return_probe"}, profile


@pytest.mark.may_skip
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only its trampoline pushes")
def test_return_that_is_half_done_is_marked(record, probed):
    profile = record(probed, "leaving")
    in_loop = profile.matching(lambda sample: sample.user_names[:1] == ["leaving"])
    marked = sum(sample.count for sample in in_loop if sample.truncated == "return_probe")
    assert marked > 0.9 * sum(sample.count for sample in in_loop), profile
