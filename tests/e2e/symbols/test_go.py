"""Go's function table, in stripped programs of an old Go and a new one."""

import re

import pytest

from support.processes import run
from support.programs import GO_ENVIRONMENT
from support.symbols.examples import SOURCES, bytes_of, frame, marked, strip, summary
from support.symbols.oracle import addr2line, function, functions
from support.symbols.toolchains import minor_version, newest_go, oldest_go

STRIPPED = "-ldflags=-s -w"
EXTERNAL = "-ldflags=-linkmode=external"
PIE = "-buildmode=pie"


@pytest.fixture(params=[oldest_go, newest_go], ids=["old", "new"])
def go(request):
    return request.param()


def name_of_hot(go):
    return "main.hot[go.shape.int64]" if minor_version(go) >= 21 else "main.hot[...]"


# Each Go must build its library again for PIE, so only one does.
@pytest.mark.parametrize("go, flags", [
    (oldest_go, []), (oldest_go, [EXTERNAL]), (newest_go, []), (newest_go, [EXTERNAL]),
    (newest_go, [PIE]), (newest_go, [PIE, f"{EXTERNAL} -extldflags=-fuse-ld=lld"]),
], indirect=["go"], ids=lambda value: getattr(value, "__name__", None) or " ".join(value))
def test_names_and_lines_are_those_of_gos_runtime(fixture, tmp_path, go, flags):
    program = fixture("symbols/gopher.go", compiler=go, flags=flags)
    base = function(program, "main.main").start
    rows = [line.split("\t") for line in run(program, "describe").check().stdout.splitlines()]
    assert len(rows) > 5000
    answers, said = addr2line(strip(program, tmp_path / "gopher"),
                              [base + int(row[0]) for row in rows])
    assert said.endswith("Go's function table\n")
    # The runtime prints every list of type arguments as [...].
    ours = [[re.sub(r"\[.*\]", "[...]", inner.function), inner.file, str(inner.line)]
            for inner, *_ in answers]
    assert [pair for pair in zip(ours, (row[1:] for row in rows)) if pair[0] != pair[1]] == []
    assert sum(len(frames) > 2 for frames in answers) > 20


def test_inlined_call_has_its_line_and_the_start_lines(fixture, tmp_path, go):
    program = fixture("symbols/gopher.go", compiler=go, flags=[])
    (symbol,) = (each.name for each in functions(program) if each.name.startswith("main.hot[go."))
    answers, _ = addr2line(strip(program, tmp_path / "gopher"), bytes_of(program, symbol))
    expected = [frame("main.(*counter).add", "gopher.go", "add-body", "add"),
                frame(name_of_hot(go), "gopher.go", "hot-calls", "hot")]
    chains = list(map(summary, answers))
    if minor_version(go) < 20:  # whose table has no start lines
        expected, chains = [each[:3] for each in expected], [[f[:3] for f in c] for c in chains]
    assert expected in chains
    work = addr2line(program, [function(program, "main.worker.Work").start])[0][0]
    assert summary(work) == [frame("main.worker.Work", "gopher.go", "work", "work")]


@pytest.mark.parametrize("go, flags", [(oldest_go, []), (newest_go, []), (newest_go, [PIE])],
                         indirect=["go"], ids=["old", "new", "pie"])
def test_c_code_never_has_a_go_name(fixture, tmp_path, go, flags):
    program = fixture("symbols/with_c.go", compiler=go, flags=flags)
    stripped = strip(program, tmp_path / "with_c")
    in_c = bytes_of(program, "written_in_c")
    assert {frames[0].function for frames in addr2line(program, in_c)[0]} == {"written_in_c"}
    assert {frames[0].function for frames in addr2line(stripped, in_c)[0]} == {
        f"with_c+{in_c.start:#x}"}
    (in_go,), _ = addr2line(stripped, [function(program, "main.main").start])
    assert in_go[0].function == "main.main"


def test_capture_of_a_stripped_program_has_no_wrappers(fixture, record, go):
    profile = record(fixture("symbols/gopher.go", compiler=go, flags=[STRIPPED]))
    chain = [name_of_hot(go), "main.worker.Work", "main.main", "runtime.main"]
    assert profile.share(chain) > 0.8, profile
    assert profile.count(["main.(*counter).add", *chain])
    assert not any(name.endswith(".abi0") or name == "main.(*worker).Work"
                   for sample in profile.samples for name in sample.names), profile


@pytest.mark.parametrize("flags, use_profile", [
    ([], "-gcflags=-m -pgoprofile={}"),  # for the one package, which saves a rebuild of the library
    ([STRIPPED], "-pgo={}"),
], ids=["whole", "stripped"])
def test_pgo_inlines_the_hot_call_and_only_that(fixture, record, tmp_path, flags, use_profile):
    def inlined_calls(option):
        said = run(newest_go(), "build", "-gcflags=-m", option, "-o", tmp_path / "out",
                   SOURCES / "pgo.go", env=GO_ENVIRONMENT).check().stderr
        return {int(line) for line in re.findall(r":(\d+):\d+: inlining call to scramble", said)}

    program = fixture("symbols/pgo.go", compiler=newest_go(), flags=flags)
    profile = record(program, options=["--user-only"])
    assert inlined_calls("-pgo=off") == set()
    lines = inlined_calls(use_profile.format(profile.path))
    assert marked("pgo.go", "hot-call")[1] in lines, profile
    assert marked("pgo.go", "cold-call")[1] not in lines
