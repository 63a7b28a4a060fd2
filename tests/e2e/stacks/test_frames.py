"""Stacks that are sound but hard to walk come out whole."""

import shutil

import pytest

from support import roots
from support.cuts import is_cut_copy, is_over_budget
from support.processes import run
from support.sampling import assert_nearly_all, assert_rare

MAX_FRAMES = 1024


@pytest.fixture
def frames(fixture):
    return fixture("stacks/frames", extra="-pthread")


@pytest.mark.parametrize("case, chain", [
    ("plain", ["hot", "plain", "main"]),
    ("ends_in_call", ["hot", "never_returns", "ends_in_call", "main"]),
    ("realigned", ["hot", "realigned", "main"]),
    ("in_thread", ["hot", "thread_main"]),
    ("through_libc", ["hot", "compare", "through_libc", "main"]),
    ("in_handler", ["hot", "handler", "faulting", "fault_with", "in_handler", "main"]),
    ("nested_handlers", ["hot", "handler", "faulting", "fault_with", "first_handler",
                         "nested_handlers", "main"]),
])
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-static"), ("musl-gcc", ""), ("musl-gcc", "-static"),
    ("gcc", "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables"),
], ids=["glibc", "static", "musl", "static-musl", "no-tables"])
def test_stack_is_whole(record, fixture, unwind, stacks, case, chain, compiler, flags):
    program = fixture("stacks/frames", compiler=compiler, extra=f"-pthread {flags}")
    profile = record(program, case, 150, options=unwind)
    found = stacks(profile, "hot", program)
    if "-static" in flags:
        found.only(chain + ["plain", "recursion", "before_faulting"])
    if case == "realigned" and "no-unwind-tables" in flags:
        found.assert_cut(chain[:2], "no_unwind_info")
    elif case == "in_thread" and (compiler, flags) != ("gcc", ""):
        found.assert_complete(chain)
    else:
        found.assert_whole(chain)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("case", ["nested_handlers", "realigned"])
def test_walk_moves_into_the_kernel(record_walked, fixture, compiler, case):
    program = fixture("stacks/frames", compiler=compiler, extra="-pthread")
    profile = record_walked(lambda ms: [program, case, ms])
    assert_nearly_all(profile, "hot")
    roots.assert_whole(profile)
    assert not any(sample.truncated for sample in profile.matching("hot")), profile


def test_the_realigned_fixture_has_an_expression(frames):
    assert "DW_CFA_def_cfa_expression (DW_OP_breg6" in run("readelf", "-wf", frames).stdout


def test_interrupted_function_is_shown_at_its_exact_address(record, fixture, unwind):
    program = fixture("stacks/frames", extra="-pthread -no-pie")
    start = next(int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
                 if line.endswith(" faulting"))
    profile = record(program, "in_handler", options=unwind)
    assert {frame.address for frame in profile.frames if frame.name == "faulting"} == {start}


def test_handler_on_its_own_stack(record_walked, frames, unwind, mode, stacks):
    profile = record_walked(lambda ms: [frames, "on_other_stack", ms], options=unwind)
    found = stacks(profile, "hot", frames)
    chain = ["hot", "handler", "faulting", "fault_with", "on_other_stack", "main"]
    found.assert_whole_or_outside_copy(chain)
    if mode == "auto":
        found.leave_out(is_cut_copy).assert_whole(chain)


def test_coroutine_ends_at_its_entry(record_walked, frames, unwind, stacks):
    profile = record_walked(lambda ms: [frames, "coroutine", ms], options=unwind)
    found = stacks(profile, "hot", frames)
    found.assert_complete(["hot", "plain"])
    whole = [sample for sample in found.samples if not sample.truncated]
    assert {(sample.user_names[-2], sample.user_frames[-1].module) for sample in whole} == {
        ("plain", "libc.so.6")}


@pytest.mark.parametrize("depth", [100, 127, 128, 900])
def test_recursion_stays_whole(record, frames, unwind, stacks, depth):
    profile = record(frames, "recursion", 300, depth, options=[*unwind, "-F", 499])
    stacks(profile, "hot", frames).leave_out(is_over_budget).assert_whole(
        ["hot", *["recurse"] * depth, "recursion", "main"])


def test_the_limit_is_exactly_1024_frames(record, frames, unwind):
    def in_hot(depth):
        profile = record(frames, "recursion", 200, depth, options=[*unwind, "-F", 499])
        walked = profile.matching(lambda sample: sample.locations[0].frames[-1].name == "hot"
                                  and not is_over_budget(sample))
        hottest = max(walked, key=lambda sample: sample.count)
        return len(hottest.locations), hottest.truncated

    fits = MAX_FRAMES - (in_hot(1)[0] - 1)
    assert in_hot(fits) == (MAX_FRAMES, None)
    assert in_hot(fits + 1) == (MAX_FRAMES + 1, "depth_limit")


def test_deeper_recursion_keeps_its_leaf_end(record, frames, unwind):
    profile = record(frames, "recursion", 300, 5000, options=[*unwind, "-F", 499])
    walked = profile.matching(lambda sample: sample.has("hot") and not is_over_budget(sample))
    assert sum(sample.count for sample in walked) >= 20, profile
    for sample in walked:
        # Frames below hot() count towards the limit too.
        user = [each.frames[-1].name for each in sample.locations if not each.frames[0].is_kernel]
        assert sample.truncated == "depth_limit" and len(user) == MAX_FRAMES + 1, sample
        assert set(user[user.index("hot") + 1:-1]) == {"recurse"}, sample


@pytest.mark.parametrize("count", [3, 20])
def test_frames_of_100_kb(record_walked, frames, unwind, mode, stacks, count):
    profile = record_walked(lambda ms: [frames, "large_frames", ms, count],
                            options=[*unwind, "-F", 499])
    found = stacks(profile, "hot", frames)
    chain = ["hot", *["large"] * count, "large_frames", "main"]
    found.assert_whole_or_outside_copy(chain)
    if count == 3:
        found.leave_out(is_over_budget).assert_whole(chain)
    elif mode == "auto":
        found.leave_out(is_cut_copy).assert_whole(chain)


@pytest.mark.parametrize("case, place", [
    ("copies", lambda frame: frame.module == "libc.so.6"),
    ("stubs", lambda frame: frame.name == "getpagesize@plt"),
    ("clocks", lambda frame: frame.module == "[vdso]"),
])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_leaf_in_special_code(record_walked, fixture, unwind, case, place, linker):
    program = fixture("stacks/frames", extra=f"-pthread -fuse-ld={linker}")
    profile = record_walked(lambda ms: [program, case, ms], options=unwind, status=None)
    there = profile.matching(lambda sample: sample.user_frames and place(sample.user_frames[0])
                             and sample.has([case, "main"]))
    assert there, profile
    roots.assert_whole(profile)


@pytest.mark.parametrize("case", ["vforks", "jumps"])
@pytest.mark.alone
def test_code_that_moves_the_stack(record, frames, unwind, case):
    roots.assert_whole(record(frames, case, 200, options=unwind))


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.alone
def test_new_thread_has_no_caller_but_its_creator_has(record, fixture, unwind, compiler):
    program = fixture("stacks/frames", compiler=compiler, extra="-pthread")
    profile = record(program, "clones", 300, options=[*unwind, "-F", 4999])
    creators, created = profile.matching("copy_process"), profile.matching("ret_from_fork")
    assert creators and all(s.truncated or s.has(["clones", "main"]) for s in creators), creators
    assert created and all(len(s.user_frames) == 1 for s in created), created
    # musl wakes the joiner first, which then unmaps the stack of a thread that is still exiting.
    assert_rare(profile.matching(lambda sample: sample.truncated and not (
        compiler == "musl-gcc" and sample.has("do_exit"))), profile.total)


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_start_up_of_the_dynamic_loader(record, fixture, unwind, compiler):
    program = fixture("spin", compiler=compiler)
    profile = record("sh", "-c", f"for i in $(seq 150); do {program} 0; done",
                     options=[*unwind, "-F", 4999])
    loader = "ld-linux-x86-64.so.2" if compiler == "gcc" else "libc.so"
    assert profile.count(lambda sample: sample.user_frames
                         and sample.user_frames[-1].module == loader), profile
    roots.assert_whole(profile)


@pytest.mark.parametrize("algorithm", ["sha256", "aes-128-gcm", "rsa2048"])
def test_openssl_assembly(record, unwind, algorithm):
    choice = [algorithm] if algorithm == "rsa2048" else ["-bytes", 16384, "-evp", algorithm]
    profile = record("openssl", "speed", "-seconds", 1, *choice, options=[*unwind, "-d", "600ms"])
    roots.assert_whole(profile)


def test_rules_come_from_the_debug_file_of_a_stripped_program(record, fixture, unwind, stacks,
                                                              tmp_path):
    # Its frame is one that the code alone does not give away.
    built = fixture("stacks/frames", extra="-pthread -fno-unwind-tables "
                    "-fno-asynchronous-unwind-tables -Wl,--build-id=none")
    program, debug = tmp_path / "stripped", tmp_path / "stripped.debug"
    shutil.copy(built, program)
    run("objcopy", "--only-keep-debug", program, debug).check()
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program).check()
    assert ".debug_frame" not in run("readelf", "-SW", program).stdout
    profile = record(program, "realigned", options=unwind)
    stacks(profile, "hot", program).assert_whole(["hot", "realigned", "main"])


def test_kernel_frames_lie_on_their_user_callers(record, frames, unwind):
    profile = record(frames, "random_bytes", 300, options=unwind)
    reading = profile.matching("get_random_bytes_user")
    assert sum(sample.count for sample in reading) > 0.7 * profile.total, profile
    for sample in reading:
        assert sample.names[:len(sample.kernel_names)] == sample.kernel_names
        assert sample.truncated or (sample.user_frames[0].module == "libc.so.6"
                                    and sample.has(["random_bytes", "main"])), sample
    roots.assert_whole(profile)


@pytest.mark.parametrize("case", ["through_libc", "realigned", "nested_handlers", "in_thread"])
def test_both_walkers_give_the_same_addresses(record_walked, frames, case):
    def callers_of_hot(mode):
        profile = record_walked(lambda ms: [frames, case, ms], options=["--unwind", mode])
        assert profile.stats["walked_in_kernel" if mode == "auto" else "finished_in_userspace"] > 50
        return {tuple((frame.module, frame.address - frame.mapping.start)
                      for frame in sample.user_frames[sample.user_names.index("hot") + 1:])
                for sample in profile.matching("hot") if not sample.truncated}

    walked = callers_of_hot("auto")
    assert len(walked) == 1 and walked == callers_of_hot("copy")
