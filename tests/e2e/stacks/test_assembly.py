"""Hand-written and generated frames are followed where they can be, and are never guessed."""

import pytest


@pytest.fixture
def assembly(fixture):
    return fixture("stacks/assembly")


@pytest.mark.parametrize("case", ["saved_stack_pointer", "bare", "realigned_by_slot"])
def test_common_frames_are_walked_in_the_kernel(record_walked, assembly, unwind, stacks, case):
    profile = record_walked(lambda ms: [assembly, case, ms], options=unwind)
    stacks(profile, "hot", assembly).assert_whole(["hot", case, "main"])


@pytest.mark.parametrize("case", ["rich_expression", "other_base", "realigned_by_register",
                                  "realigned_by_pointer"])
def test_rich_rules_are_followed_in_a_copy(record, assembly, unwind, stacks, case):
    stacks(record(assembly, case, options=unwind), "hot", assembly).assert_whole(
        ["hot", case, "main"])


def test_realigned_leaf_is_found_by_the_register_that_keeps_its_stack(record_walked, assembly,
                                                                      unwind, stacks):
    profile = record_walked(lambda ms: [assembly, "realigned_leaf", ms], options=unwind)
    stacks(profile, "kernel", assembly).assert_whole(["kernel", "realigned_leaf", "main"])


def test_generated_code_is_crossed_by_its_frame_pointer(record_walked, assembly, unwind, stacks):
    profile = record_walked(lambda ms: [assembly, "generated", ms], options=unwind)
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
