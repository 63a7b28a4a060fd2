"""A uretprobe replaces a return address on the stack. The kernel still knows the true one."""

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
    stacks(profile, "often", probed).assert_whole(["often", "main"])
    assert set(roots.tally(profile).broken) <= {"return_probe"}, profile
