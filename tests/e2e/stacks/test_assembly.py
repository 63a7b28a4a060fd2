"""Hand-written and generated frames are followed where they can be, and are never guessed."""

import pytest

from support.warm_up import once_warm


@pytest.fixture
def assembly(fixture):
    return fixture("stacks/assembly")


@pytest.mark.parametrize("case", ["saved_stack_pointer", "bare"])
def test_common_frames_are_walked_in_the_kernel(record, assembly, unwind, stacks, case):
    profile = once_warm(lambda ms: record(assembly, case, ms, options=unwind), 200)
    stacks(profile, "hot", assembly).assert_whole(["hot", case, "main"])


@pytest.mark.parametrize("case", ["rich_expression", "other_base"])
def test_rich_rules_are_followed_in_a_copy(record, assembly, unwind, stacks, case):
    stacks(record(assembly, case, options=unwind), "hot", assembly).assert_whole(
        ["hot", case, "main"])


def test_generated_code_is_crossed_by_its_frame_pointer(record, assembly, unwind, stacks):
    profile = once_warm(lambda ms: record(assembly, "generated", ms, options=unwind), 200)
    stacks(profile, "hot", assembly).assert_whole(
        ["hot", "[anon]", "run_generated", "with_junk", "generated", "main"])


@pytest.mark.parametrize("case, chain, reason", [
    ("points_at_itself", ["hot", "points_at_itself"], "no_progress"),
    ("points_backwards", ["hot", "points_backwards"], "no_progress"),
    ("returns_to_data", ["hot", "returns_to_data"], "bad_return_address"),
    ("generated_loop", ["hot", "[anon]"], "no_progress"),
    ("generated_frameless", ["hot", "[anon]"], "no_unwind_info"),
])
def test_broken_stack_is_cut_after_its_last_true_frame(record, assembly, unwind, stacks, case,
                                                       chain, reason):
    profile = record(assembly, case, options=unwind)
    stacks(profile, "hot", assembly).assert_cut(chain, reason)
    assert profile.stats["truncated"][reason] == profile.by("truncated")[reason]
    assert f"truncated ({reason})" in profile.stderr


def test_32_bit_process_gets_its_leaf_and_a_reason(record, fixture, unwind):
    program = fixture("stacks/narrow", extra="-m32 -static -nostdlib -fno-pie")
    profile = record(program, options=unwind)
    assert profile.share(lambda sample: sample.user_names == ["hot"]
                         and sample.truncated == "32_bit_process") > 0.9, profile
