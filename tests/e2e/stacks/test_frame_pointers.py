"""--unwind fp shows what the kernel's own walk gives, and says where that is not whole."""

from support.sampling import assert_nearly_all

FP = ["--unwind", "fp"]
WITH_POINTERS = "-pthread -O0 -fno-omit-frame-pointer"


def test_chain_of_frame_pointers_is_followed_as_far_as_it_goes(record, fixture):
    profile = record(fixture("stacks/frames", extra=WITH_POINTERS), "plain", options=FP)
    assert_nearly_all(profile, ["hot", "plain", "main"])
    assert profile.stats["finished_in_userspace"] == 0
    for sample in profile.matching("main"):
        assert sample.truncated == "frame_pointers" or sample.user_names[-1] == "_start", sample


def test_stack_at_the_kernels_cap_is_truncated(record, fixture):
    program = fixture("stacks/frames", extra=WITH_POINTERS)
    profile = record(program, "recursion", 200, 200, options=FP)
    assert_nearly_all(profile, lambda sample: sample.truncated == "depth_limit"
                      and sample.has(["hot", *["recurse"] * 100]))


def test_loop_is_marked_truncated(record, fixture):
    program = fixture("stacks/assembly", extra=WITH_POINTERS)
    profile = record(program, "points_at_itself", options=FP)
    assert profile.count("hot") > 100
    assert all(sample.truncated for sample in profile.matching("hot")), profile


def test_data_is_never_a_frame(record, fixture):
    program = fixture("stacks/assembly", extra=WITH_POINTERS)
    profile = record(program, "returns_to_data", options=FP)
    assert_nearly_all(profile, ["hot", "returns_to_data", "[truncated]"])
    assert not [frame for frame in profile.frames if frame.module == "[unknown]"]


def test_goroutine_is_whole(record, fixture):
    profile = record(fixture("stacks/goroutines"), "allocating", options=FP)
    assert profile.count(lambda sample: not sample.truncated and sample.has("main.repeat")
                         and sample.names[-1] == "runtime.goexit"), profile
