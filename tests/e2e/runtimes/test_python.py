"""Python's frames, in their place among the native ones, for each version that is installed."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from support import REPOSITORY, SONDE, roots
from support.containers import Cgroups, Runc, install
from support.processes import run, wait_for
from support.profile import Profile
from support.pythons import WORK, installed, line_of, own_names, python_frames
from support.sampling import assert_rare, tolerance

pytestmark = pytest.mark.root

ENOUGH = 15
# A family's first samples have no Python frames, until sonde has examined its interpreter. That
# takes it a small part of this much CPU time.
FIRST_CASE_MS = 600
SPIN = ["spin", "spin_for"]
# By case: the functions of work.py from the leaf, where the time goes.
CHAINS = {
    "generators": [*SPIN, "numbers", "delegate", "generators", "<module>"],
    "coroutines": [*SPIN, "leaf", "branch", "coroutines", "<module>"],
    "names": [*SPIN, "测量", "__init__", "names", "<module>"],
    "forks": [*SPIN, "forks", "<module>"],
    "extension": ["called_back", "extension", "<module>"],
}
THREADS = [["digest"], [*SPIN, "holder"]]


def with_chain(profile, chain):
    return profile.matching(lambda sample: own_names(sample) == chain)


def assert_enough_of(profile, *chains):
    for chain in chains:
        assert sum(sample.count for sample in with_chain(profile, chain)) >= ENOUGH, profile


def record_work(record, *cases, python=sys.executable, milliseconds=FIRST_CASE_MS, **options):
    """Every sample in the interpreter has Python's frames, or is marked as lacking them."""
    profile = record(python, "-B", WORK, milliseconds / 1000, *cases, **options)
    if "--native" not in options.get("options", ()):
        check_marks(profile)
    return profile


def is_merged(sample):
    """For a few instructions as a call begins, the interpreter's frames are not all linked."""
    return python_frames(sample) and not any("_PyEval_EvalFrame" in name for name in sample.names)


def check_chains(profile):
    for case, chain in CHAINS.items():
        for sample in profile.matching(is_merged):
            names = own_names(sample)
            if case in names and chain[0] in names:
                assert names[names.index(chain[0]):] == chain, sample


def check_threads(profile):
    """Only one of the two holds the GIL."""
    tids = [{sample.labels["tid"] for sample in profile.samples if chain[-1] in own_names(sample)}
            for chain in THREADS]
    assert list(map(len, tids)) == [1, 1] and tids[0] != tids[1], profile
    assert any(frame.module.startswith("libcrypto") for sample in with_chain(profile, THREADS[0])
               for frame in sample.frames), profile


def check_extension(profile):
    """Python calls C, which calls Python, which calls the kernel."""
    in_kernel = [sample for sample in with_chain(profile, CHAINS["extension"])
                 if any("getrandom" in name for name in sample.kernel_names)
                 and not sample.truncated]
    assert in_kernel, profile
    for sample in in_kernel:
        assert sample.has(["called_back", "relay_inner", "relay_call", "extension", "<module>"])
        assert sample.names[-1] == "_start", sample


def check_lines(profile):
    for sample in with_chain(profile, CHAINS["names"]):
        frames = python_frames(sample)
        assert [frame.line for frame in frames[3:]] == [
            line_of("self.测量()"), line_of("    Größe()"), line_of("globals()[case]()")], sample
        assert frames[3].start_line == line_of("def __init__(self):"), sample


def check_churn(profile):
    """The next code object takes the place of one that was freed, and not its name."""
    pairs = {(frame.name, own_names(sample)[-3]) for sample in profile.matching(is_merged)
             for frame in python_frames(sample) if frame.name in ("from_even", "from_odd_")}
    assert pairs == {("from_even", "even"), ("from_odd_", "odd")}, profile
    pages = {(python_frames(sample)[1].file, python_frames(sample)[3].line)
             for sample in with_chain(profile, ["spin", "render", "templates", "<module>"])}
    assert pages == {(f"/page{number}.py", line_of(f"# page {number}")) for number in (0, 1)}


def check_copies(profile):
    copies = {(python_frames(sample)[1].file[1], python_frames(sample)[3].line)
              for sample in with_chain(profile, ["spin", "run_copy", "copies", "<module>"])}
    assert copies == {(letter, line_of(f"# copy {letter}")) for letter in "ab"}, profile


def check_marks(profile):
    for sample in profile.matching("_PyEval_EvalFrameDefault"):
        assert python_frames(sample) or sample.truncated, sample


@pytest.mark.parametrize("python", installed(), ids=str)
def test_each_version_has_its_frames_in_their_place(record, fixture, python):
    relay = fixture("runtimes/relay", extra=f"-shared -fPIC -I{python.headers}", output="relay.so")
    first = ["generators"] * (FIRST_CASE_MS // 100 - 1)
    profile = record_work(record, *first, *CHAINS, "threads", "churn", "templates", "copies",
                          python=python.path, milliseconds=100, options=["--threads"],
                          env={"PYTHONPATH": relay.parent})
    assert_enough_of(profile, *CHAINS.values(), *THREADS)
    for check in (check_chains, check_threads, check_extension, check_lines, check_churn,
                  check_copies):
        check(profile)
    in_python = profile.matching(python_frames)
    assert_rare([sample for sample in in_python if not is_merged(sample)],
                profile.count(python_frames), 0.002)
    # BPF cannot read a page while the kernel is moving it, as it does to compact memory.
    assert_rare(profile.matching(lambda sample: any(name.startswith("[python]+")
                                                    for name in sample.names)), profile.total)
    assert all(sample.truncated or not roots.fault_of(sample) for sample in in_python), profile


@pytest.mark.parametrize("python", installed(), ids=str)
def test_the_table_of_layouts_agrees_with_the_headers(fixture, python):
    program = fixture("runtimes/layout",
                      flags=[f"-I{folder}" for folder in (python.headers, REPOSITORY,
                                                          REPOSITORY / "user")])
    dump = ("import ctypes, sys; sys.stdout.buffer.write("
            "(ctypes.c_char * 1024).in_dll(ctypes.pythonapi, '_PyRuntime'))")
    said = run("sh", "-c", '"$0" -I -c "$1" | "$2"', python.path, dump, program).check().stdout
    rows = [line.split() for line in said.splitlines()]
    assert len(rows) > 25 and [row for row in rows if row[1] != row[2]] == []


LIST_LINES = """
import argparse, dis, sys
codes = [compile(open(argparse.__file__, "rb").read(), "", "exec")]
for code in codes:
    codes += [each for each in code.co_consts if type(each) is type(code)]
    if sys.version_info < (3, 10):
        starts = list(dis.findlinestarts(code))
        ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
        table, ranges = code.co_lnotab, [(at, end, line) for (at, line), end in zip(starts, ends)]
    else:
        table, ranges = code.co_linetable, code.co_lines()
    spots = [(at // 2, line or 0) for start, end, line in ranges if start < end
             for at in (start, end - 2)]
    print(sys.version_info[1], code.co_firstlineno, "x" + table.hex(), *(at for at, _ in spots))
    print(*(line for _, line in spots), file=sys.stderr)
"""


@pytest.mark.parametrize("python", installed(), ids=str)
def test_line_tables_are_read_as_python_reads_them(fixture, python):
    cases = run(python.path, "-I", "-c", LIST_LINES).check()
    program = fixture("runtimes/lines", extra=f"-I{REPOSITORY / 'user'}")
    lines = run(program, input=cases.stdout).check().stdout.split()
    assert lines == cases.stderr.split() and len(lines) > 2000


@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_shares_by_function_and_line_are_true(record, unwind):
    def callers(profile):
        return profile.by(lambda sample: own_names(sample)[::2] == ["spin", "split"]
                          and python_frames(sample)[1].line)

    lines = {line_of("# half"): 0.5, line_of("# a quarter"): 0.25,
             line_of("# the other quarter"): 0.25}
    seen = callers(record_work(record, "split", milliseconds=1000, options=["--unwind", unwind]))
    total = sum(seen[line] for line in lines)
    assert set(seen) == {False, *lines} and total > 400, seen
    for line, share in lines.items():
        assert abs(seen[line] / total - share) <= tolerance(share, total), seen


@pytest.mark.parametrize("python", installed(), ids=str)
def test_each_fork_has_its_frames_from_its_first_sample(record, python):
    profile = record(python.path, "-BS", WORK, 0.5, "jobs")
    check_marks(profile)
    # Once one job has had Python frames, the interpreter is known. Pids may wrap around.
    parent = profile.by("pid").most_common(1)[0][0]
    pid_max = int(Path("/proc/sys/kernel/pid_max").read_text())

    def age(sample):
        return (sample.labels["pid"] - parent) % pid_max

    first = min(map(age, profile.matching("job")))
    later = profile.matching(lambda sample: age(sample) > first and sample.user_frames)
    lacking = sum(sample.count for sample in later if sample.truncated == "no_script_frames")
    total = sum(sample.count for sample in later)
    assert total > 100 and lacking <= total * tolerance(0, total), profile


@pytest.mark.parametrize("python", [each for each in installed() if each.minor >= 12], ids=str)
def test_stacks_are_whole_through_the_trampolines_for_perf(record, python):
    profile = record(python.path, "-B", "-X", "perf", WORK, FIRST_CASE_MS / 1000, "generators")
    Path(f"/tmp/perf-{profile.samples[0].labels['pid']}.map").unlink()
    assert_enough_of(profile, CHAINS["generators"])
    samples = with_chain(profile, CHAINS["generators"])
    assert_rare([sample for sample in samples if roots.fault_of(sample)],
                sum(sample.count for sample in samples), 0.01)


def test_a_greenlet_has_its_own_frames(record):
    assert_enough_of(record_work(record, "greenlets"), [*SPIN, "in_greenlet"])


def test_native_shows_the_interpreters_own_frames(record):
    chain = CHAINS["generators"]
    profile = record_work(record, "generators", options=["--native"])
    assert_enough_of(profile, chain)
    for sample in with_chain(profile, chain):
        if not sample.truncated:
            # From 3.12 a generator may run in its caller's call of the evaluation function.
            for name in ["<module>"] + ["numbers", "delegate"] * (sys.version_info < (3, 12)):
                caller = sample.frames[sample.names.index(name) + 1]
                assert caller.module.startswith(("python", "libpython")), sample


def test_a_program_that_calls_exec_at_once_has_the_new_ones_frames(record):
    again = "import os, sys; os.execv(sys.executable, [sys.executable, '-B', *sys.argv[1:]])"
    profile = record(sys.executable, "-Sc", again, WORK, FIRST_CASE_MS / 1000, "generators")
    assert_enough_of(profile, CHAINS["generators"])
    check_marks(profile)


def test_recursion_is_whole_up_to_the_limit_and_marked_beyond(record):
    whole = [*SPIN, *["descend"] * 901, "deep", "<module>"]
    cut = [*SPIN, *["descend"] * 1022]
    profile = record_work(record, "deep", "too_deep", options=["-F", 199])
    assert_enough_of(profile, whole, cut)
    assert None in {sample.truncated for sample in with_chain(profile, whole)}
    assert {sample.truncated for sample in with_chain(profile, cut)} == {"depth_limit"}


def test_a_container_that_is_gone_keeps_its_names(start_record, started, tmp_path):
    root = install(tmp_path / "root", "/opt/bin/python3", os.path.realpath(sys.executable))
    library = Path(sysconfig.get_path("stdlib"))
    shutil.copytree(library / "encodings", root / "opt/lib" / library.name / "encodings")
    (root / "opt/lib" / library.name / "os.py").touch()
    (root / "job.py").write_text("import time\ndef busy():\n"
                                 f"    while time.process_time() < {FIRST_CASE_MS / 1000}:\n"
                                 "        pass\nbusy()\n")
    cgroups = started.enter_context(Cgroups())
    cgroups.make("")
    recording = start_record(options=["-F", 999, "--cgroup", cgroups.top])
    with Runc(tmp_path, cgroups, root, "/opt/bin/python3", "-S", "/job.py") as container:
        container.wait().check()
    profile = recording.stop()
    assert profile.count(["busy", "<module>"]) > ENOUGH, profile
    assert {(frame.file, frame.start_line) for frame in profile.frames
            if frame.name == "busy"} == {("/job.py", 2)}


def test_an_agent_names_more_code_than_it_keeps(spawn, tmp_path):
    work = spawn(sys.executable, "-B", WORK, 0, "many")
    work.wait_for_output("ready")
    spawn(SONDE, "agent", "-F", 499, "-p", work.pid, "--interval", 4, "--max-memory", "64M",
          "--dir", tmp_path / "store")
    window = min(wait_for(lambda: list(tmp_path.glob("store/*.pb.gz")), "a window"))
    names = {frame.name for frame in Profile.load(window).frames if frame.module == "[python]"}
    assert len(names) > 1000 and not [name for name in names if name.startswith("[python]+")]


def test_an_unknown_version_keeps_its_native_frames_and_says_so_once(record, fixture):
    program = fixture("runtimes/future_python", extra="-rdynamic", output="python3.99")
    profile = record("sh", "-c", f"{program}; {program}")
    assert profile.count(["hot", "main"]) > ENOUGH, profile
    [line] = [line for line in profile.stderr.splitlines() if "CPython" in line]
    assert "3.99" in line and "3.8 to 3.15" in line


def test_frame_pointers_alone_give_no_python_frames_and_say_so(record):
    profile = record(sys.executable, "-B", WORK, 0.1, "split", options=["--unwind", "fp"])
    assert not profile.matching(python_frames)
    check_marks(profile)
    assert profile.stderr.count("reads no Python frames") == 1, profile
