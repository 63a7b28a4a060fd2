"""Generated code is crossed by its frame pointers, and named from its process's perf map or
jitdump file."""

import os
import signal
from contextlib import suppress

import pytest

from support import javas, nodes
from support.containers import Cgroups, Runc, install
from support.processes import run, wait_until_asleep
from support.sampling import assert_share

pytestmark = pytest.mark.root

NOBODY = 65534
ENOUGH = 30


@pytest.fixture
def record_and_tidy(record):
    """Removes the perf maps of the processes that were sampled."""
    def capture(*command, **options):
        profile = record(*command, **options)
        for pid in profile.by("pid"):
            with suppress(FileNotFoundError):
                os.unlink(f"/tmp/perf-{pid}.map")
        return profile

    return capture


@pytest.fixture
def generated(record_and_tidy, fixture):
    return lambda *steps, **options: record_and_tidy(fixture("runtimes/generated"), *steps,
                                                     **options)


def callers_of(profile, leaf):
    """The names of the generated code, in stacks that are otherwise as they should be."""
    samples = [sample for sample in profile.matching(leaf) if not sample.truncated]
    assert sum(sample.count for sample in samples) >= ENOUGH, profile
    chains = [sample.names[sample.names.index(leaf):] for sample in samples]
    assert {(chain[2], chain[-1]) for chain in chains} == {("main", "_start")}, profile
    return {"[anon]" if chain[1].startswith("[anon]+0x") else chain[1] for chain in chains}


@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_later_lines_win_and_half_written_ones_wait(generated, unwind):
    profile = generated("write @ 100 overlapped\nnot a line\n0x@ 0x20 a name with spaces\n@ 20 hal",
                        "first 100", options=["--unwind", unwind])
    assert callers_of(profile, "first") == {"a name with spaces"}


@pytest.mark.parametrize("change", [["write f written\n"], ["empty", "write @ 20 half written\n"]],
                         ids=["grown", "rewritten"])
def test_code_has_the_name_that_it_had_when_it_ran(generated, change):
    profile = generated("write @ 20 old\n@ 20 hal", "first 100", "sleep 1200", *change,
                        "second 100")
    assert "old" in callers_of(profile, "first")
    assert callers_of(profile, "second") == {"half written"}


@pytest.mark.parametrize("steps", [
    ["first 100", "write @ 20 named\n"],
    ["write @ 20 named\n", "first 100", "sleep 1200", "unlink", "first 50"],
    ["first 50", f"setuid {NOBODY}", "write @ 20 named\n", "first 50", "sleep 1200"],
    ["write @ 20 named\n", f"setuid {NOBODY}", "first 100"],
    ["memfd", "write @ 20 named\n", "first 100"],
    ["shared", "write @ 20 named\n", "first 100"],
    ["file code", "write @ 20 named\n", "first 100"],
    ["twice", "write @ 20 named\n", "first 100"],
], ids=["at exit", "deleted", "its own", "root's", "memfd", "shared", "file", "mapped twice"])
def test_maps_that_serve(generated, steps):
    assert callers_of(generated(*steps), "first") == {"named"}


@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_a_jitdump_file_gives_lines_and_follows_moves(generated, unwind):
    profile = generated("dump", "load _Z4worki", "first 100", "move", "second 100",
                        options=["--unwind", unwind])
    for leaf in "first", "second":
        assert callers_of(profile, leaf) == {"work"}
    assert {(frame.file, frame.line) for sample in profile.matching("work")
            for frame in sample.user_frames if frame.name == "work"} == {("_Z4worki.src", 12)}


def test_samples_of_one_stack_are_shared_out_among_the_functions_that_took_turns(generated):
    """The kernel counts them together, and sonde sees them only after the last replacement."""
    profile = generated("dump", "load early", "first 200", "load short", "first 50", "load long",
                        "first 150", "load never")
    assert callers_of(profile, "first") == {"early", "short", "long"}
    for name, share in ("early", 1 / 2), ("short", 1 / 8), ("long", 3 / 8):
        assert_share(profile, name, share)


def test_a_damaged_jitdump_file_names_nothing(generated):
    profile = generated("dump", "load wrong", "damage", "load hidden", "first 100")
    assert callers_of(profile, "first") == {"[anon]"}
    assert "jitdump file is damaged" in profile.stderr


def test_code_that_came_while_sonde_was_asleep_is_named(start_record, spawn, started, fixture):
    """It is writable, so the kernel's count of code pages does not give it away."""
    process = spawn(fixture("runtimes/generated"), "stop", "first 300", "stop", "memfd",
                    "write @ 20 named\n", "second 100", "stop")
    wait_until_asleep(process, "T")
    recording = start_record(options=["-F", 999, "-p", process.pid, "--unwind", "copy"])
    for state in signal.SIGCONT, signal.SIGSTOP:
        recording.send(state)
        process.send(signal.SIGCONT)
        wait_until_asleep(process, "T")
    started.callback(os.unlink, f"/tmp/perf-{process.pid}.map")
    recording.send(signal.SIGCONT)
    assert callers_of(recording.stop(), "second") == {"named"}


def test_a_process_that_was_gone_before_sonde_ran_is_named(start_record, spawn, fixture):
    shell = spawn("sh", "-c", 'kill -STOP $$; "$@"; :', "sh", fixture("runtimes/generated"),
                  "write @ 20 named\n", "first 100")
    wait_until_asleep(shell, "T")
    recording = start_record(options=["-F", 999, "-p", shell.pid])
    recording.send(signal.SIGSTOP)
    shell.send(signal.SIGCONT)
    path = shell.wait().check().stdout.strip()
    recording.send(signal.SIGCONT)
    profile = recording.finish()
    os.unlink(path)
    assert callers_of(profile, "first") == {"named"}


@pytest.mark.parametrize("step, reason", [
    (f"chown {NOBODY}", "not a plain file of the process's user"),
    ("age", "wrote no perf map"),
    ("empty", "does not list the code"),
])
def test_maps_that_do_not_serve_give_their_reason(generated, step, reason):
    profile = generated("write @ 20 wrong\n", step, "first 100")
    assert callers_of(profile, "first") == {"[anon]"}
    assert reason in profile.stderr


@pytest.mark.parametrize("make", ["mkfifo", "ln -s /etc/passwd", "mkdir"])
def test_a_map_that_is_no_file_is_passed_over(record, fixture, tmp_path, make):
    program = fixture("runtimes/generated")
    # The shell has the program's pid, and waits for it to clear its own map away.
    profile = record("sh", "-c", f"(sleep 0.2; {make} /tmp/perf-$$.map) & "
                                 f"exec {program} 'sleep 400' 'first 100'")
    run("rm", "-rf", profile.stdout.strip()).check()
    assert callers_of(profile, "first") == {"[anon]"}


def test_each_container_has_its_own_map_under_its_own_pid(start_record, started, fixture, tmp_path):
    cgroups = started.enter_context(Cgroups())
    cgroups.make("")
    recording = start_record(options=["-F", 999, "--cgroup", cgroups.top])
    for leaf in "first", "second":
        root = install(tmp_path / leaf, "/app", fixture("runtimes/generated"))
        (root / "tmp").mkdir()
        with Runc(tmp_path, cgroups, root, "/app", f"{leaf} 300",
                  f"write @ 20 above {leaf}\n") as container:
            assert container.wait().check().stdout == "/tmp/perf-1.map\n"
    profile = recording.stop()
    for leaf in "first", "second":
        assert callers_of(profile, leaf) == {f"above {leaf}"}


@pytest.mark.parametrize("node", nodes.installed(), ids=str)
def test_node_is_named_by_its_map_under_frame_pointers(record_and_tidy, node):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    profile = record_and_tidy(*node.work("spin", 400, flags=flags), options=["--unwind", "fp"])
    assert profile.count(lambda sample: sample.frames[0].module == "[jit]"
                         and sample.has("main")) > 100, profile
    ours = {(frame.name, frame.start_line) for frame in profile.frames
            if frame.file == str(nodes.WORK)}
    assert len(ours) == len({line for _, line in ours}), ours
    assert ("hot", *nodes.lines_of("starts hot")) in ours


def test_node_without_a_map_is_told_its_flag_under_frame_pointers(record):
    profile = record(*nodes.installed()[0].work("spin", 300), options=["--unwind", "fp"])
    assert profile.share(lambda sample: sample.frames[0].module == "[anon]") > 0.1, profile
    assert "--perf-basic-prof" in profile.stderr
    first_lines = profile.stderr.split("self ")[0]
    assert "no name for the innermost function, chiefly in [anon]" in first_lines


def test_a_jvm_is_named_by_its_map_under_frame_pointers(record_and_tidy):
    java = next(each for each in javas.installed() if each.release >= 17)
    flags = ["-XX:+PreserveFramePointer", "-XX:-Inline", "-XX:+UnlockDiagnosticVMOptions"]
    profile = record_and_tidy(*java.command(*flags, "-XX:+DumpPerfMapAtExit", "Work", "spin", 500),
                              options=["--unwind", "fp"])
    assert profile.count(lambda sample: sample.names[0] == "int Work.hot(int)"
                         and sample.has("JavaMain")) > 100, profile
    assert "Compiler.perfmap" in record_and_tidy(*java.command(*flags, "Work", "spin", 200),
                                                 options=["--unwind", "fp"]).stderr
