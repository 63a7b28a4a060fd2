"""A compiler's plumbing is pruned from stacks."""

import re

from support.processes import run
from support.symbols.examples import SOURCES
from support.symbols.oracle import addr2line

PLUMBING = re.compile(r"__morestack|\.\.thunk|\.\.stub")
GOROUTINE = ("main.inner.Work", "main.work", "runtime.kickoff")


def plumbing_in(names):
    return {match[0] for name in names if (match := PLUMBING.search(name))}


def test_gccgo_stacks_run_from_their_entry_without_plumbing(record, tmp_path):
    program = tmp_path / "plumbing"
    run("gccgo", "-O1", "-g", "-no-pie", "-fno-optimize-sibling-calls", SOURCES / "plumbing.go",
        "-o", program).check()
    raw = record(program, "150ms", options=["--no-symbolize"])
    addresses = [each.address for each in raw.frames if each.module == "plumbing"]
    answers, _ = addr2line(program, addresses)
    assert plumbing_in(frames[-1].linkage_name for frames in answers) == {
        "__morestack", "..thunk", "..stub"}

    profile = record(program, "400ms")
    assert not plumbing_in(name for sample in profile.samples for name in sample.names)
    callers = {(tuple(sample.names[sample.names.index("main.hot") + 1:]), bool(sample.truncated))
               for sample in profile.matching("main.hot")}
    on_split_stack = {each for each in callers if each[0][0] == "main.deep"}
    assert callers - on_split_stack == {(("main.main", "runtime.main"), False), (GOROUTINE, False)}
    # The first samples are walked in a copy, which holds one segment of the stack.
    whole = {names for names, is_truncated in on_split_stack if not is_truncated}
    assert whole == {("main.deep",) * 81 + GOROUTINE}
    assert set(profile.stats["truncated"]) == set(profile.by("truncated")) - {None}
    assert profile.stats["complete"] == profile.by("truncated")[None]
