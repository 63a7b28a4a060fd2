"""Runtimes with stacks or conventions of their own, 32-bit processes, and SFrame."""

import pytest

from support import roots
from support.cuts import is_cut_copy
from support.processes import run
from support.sampling import assert_nearly_all


def test_fiber_of_ocaml_leads_to_its_parent(record_walked, fixture, stacks):
    program = fixture("stacks/conventions")
    profile = record_walked(lambda ms: [program, "fiber", ms])
    chain = ["hot", "run_fiber", "fiber", "main"]
    found = stacks(profile, "hot", program)
    found.assert_whole_or_outside_copy(chain)
    found.leave_out(is_cut_copy).assert_whole(chain)


def test_haskell_runs_in_the_frame_of_its_runtime(record, fixture, stacks):
    program = fixture("stacks/conventions")
    stacks(record(program, "haskell"), "closure_info", program).assert_whole(
        ["closure_info", "haskell", "main"])


def test_compiled_lua_leads_to_the_interpreters_caller(record_walked):
    script = ("local s = 0; while os.clock() < %d / 1000 do "
              "for i = 1, 1e6 do s = s + math.sin(i) end end")
    profile = record_walked(lambda ms: ["luajit", "-e", script % ms])
    compiled = profile.matching(lambda sample: any(frame.module == "[anon]"
                                                   for frame in sample.user_frames))
    whole = [sample for sample in compiled if not sample.truncated]
    # A copy lacks the coroutine, which is in the heap.
    cut = sum(sample.count for sample in compiled if sample.truncated)
    assert whole and cut <= profile.stats["finished_in_userspace"], profile
    assert all(sample.has("lua_cpcall") and not roots.fault_of(sample) for sample in whole), profile


@pytest.mark.parametrize("flags", [
    "", "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer",
], ids=["tables", "frame-pointers"])
def test_32_bit_stack_is_whole(record_walked, fixture, unwind, stacks, flags):
    program = fixture("stacks/narrow", extra=f"-m32 -pthread {flags}")
    profile = record_walked(lambda ms: [program, "in_main", ms], options=unwind)
    stacks(profile, "compare", program).assert_whole(["compare", "sort", "in_main", "main"])
    assert_nearly_all(profile, "compare")


@pytest.mark.parametrize("case, leaf, chain", [
    ("in_thread", "sort", ["sort"]), ("in_kernel", "in_kernel", ["in_kernel", "main"]),
    ("in_vdso", "in_vdso", ["in_vdso", "main"]), ("in_thunk", "in_thunk", ["in_thunk", "main"])])
def test_32_bit_threads_system_calls_and_clocks(record, fixture, stacks, case, leaf, chain):
    program = fixture("stacks/narrow", extra="-m32 -pthread")
    profile = record(program, case)
    stacks(profile, leaf, program).assert_whole(chain)
    assert_nearly_all(profile, leaf)


def test_rules_come_from_sframe_where_there_is_no_other_table(record, fixture, stacks, tmp_path):
    program = tmp_path / "sframe"
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr",
        fixture("stacks/opaque", extra="-Wa,--gsframe"), program).check()
    stacks(record(program, "opaque"), "hot", program).assert_whole(["hot", "opaque", "main"])
