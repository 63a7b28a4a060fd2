"""A JVM's frames are stepped through and named from its own tables, with no flag."""

import shutil
from collections import Counter

import pytest

from support import roots
from support.agents import Agent
from support.containers import Cgroups, Runc, overlay
from support.cuts import is_over_budget
from support.javas import (KEEP_HOT, MODES, SHARP, classes, installed, java_frames, java_names,
                           judge_unloading, lines_of, unloading)
from support.processes import cpu_seconds, run, wait_for
from support.sampling import assert_rare, tolerance
from support.waits import time_in

pytestmark = pytest.mark.root

SPIN = ["Work.hot", "Work.middle", "Work.spin"]
# The share of a JVM's samples that may be at an instruction from which no step is known.
UNKNOWN_STEPS = 0.005


@pytest.fixture(params=installed(), ids=str)
def java(request):
    return request.param


def assert_whole(profile):
    """A JVM's last samples race with its end."""
    roots.assert_whole(profile, UNKNOWN_STEPS, excused=lambda sample: is_over_budget(sample)
                       or sample.truncated == "process_ended")


def is_flawed(sample):
    """It says that it lacks something. BPF cannot read a page while the kernel is moving it."""
    return sample.truncated or sample.has("[jvm]+0x0")


def in_leaf(profile, name):
    samples = [sample for sample in profile.samples
               if java_names(sample)[:1] == [name] and not is_over_budget(sample)]
    assert sum(sample.count for sample in samples) >= 50, profile
    return samples


def assert_callers(samples, chain):
    """All have exactly those Java frames, and native ones above them."""
    assert_rare(list(filter(is_flawed, samples)),
                sum(sample.count for sample in samples), UNKNOWN_STEPS)
    for sample in samples:
        assert is_flawed(sample) or (java_names(sample) == chain
                                     and sample.has("JavaMain")), sample


@pytest.mark.parametrize("unwind", ["auto", "copy"])
@pytest.mark.parametrize("mode", MODES)
def test_methods_have_their_callers_files_and_lines(record, java, mode, unwind):
    profile = record(*java.command(*MODES[mode], "Work", "spin", 500), options=["--unwind", unwind])
    assert_whole(profile)
    samples = in_leaf(profile, "Work.hot")
    assert_callers(samples, [*SPIN, "Work.main"])
    lines = [lines_of("Work.java", f"calls {callee}") for callee in ("hot", "middle", "spin")]
    for leaf, *callers in (java_frames(sample) for sample in samples if not is_flawed(sample)):
        assert [{frame.line} for frame in callers] == lines
        assert (leaf.file, leaf.start_line) == ("Work.java", min(lines_of("Work.java", "loop")) - 2)
    in_loop = {*lines_of("Work.java", "loop"), *([] if mode == "interpreter" else [0])}
    assert_rare([sample for sample in samples if java_frames(sample)[0].line not in in_loop],
                sum(sample.count for sample in samples), 0.001)
    assert f"{java.release}." in profile.stats["runtimes"]["jvm"]["version"] + "."


def test_the_kernel_steps_through_java(start_record, spawn, java):
    process = spawn(*java.command("Work", "spin", 10**6))
    wait_for(lambda: cpu_seconds(process.pid) > 0.5, "it to run")
    recording = start_record(options=["-F", 999, "-v", "-p", process.pid])
    recording.wait_for_output("loaded BPF program sample_and_step")
    loaded = cpu_seconds(process.pid)
    wait_for(lambda: cpu_seconds(process.pid) > loaded + 2, "it to run on")
    profile = recording.stop()
    assert_whole(profile)
    assert_callers(in_leaf(profile, "Work.hot"), [*SPIN, "Work.main"])
    assert profile.stats["walked_in_kernel"] > 500, profile.stats


def test_a_host_without_a_jvm_loads_nothing_for_one(record):
    said = record("true", options=["-v"]).stderr
    assert "sample_and_walk" in said and "sample_and_step" not in said


@pytest.mark.parametrize("mode", MODES)
def test_shares_are_those_that_the_program_measured(record, java, mode):
    profile = record(*java.command(*MODES[mode], "Split", 1000))
    truth = Counter({f"Split.{name}": int(used)
                     for name, used in map(str.split, profile.stdout.splitlines())})
    seen = Counter({name: profile.count([name, "Split.main"]) for name in truth})
    for name in truth:
        share = truth[name] / truth.total()
        assert abs(seen[name] / seen.total() - share) <= tolerance(share, seen.total()), profile


@pytest.mark.parametrize("mode", MODES)
def test_no_caller_is_skipped_in_prologues_epilogues_and_stubs(record, java, mode):
    profile = record(*java.command(*MODES[mode], "Work", "calls", 1200))
    assert_whole(profile)
    samples = [sample for sample in profile.matching("Work.descend") if not is_flawed(sample)]
    assert sum(sample.count for sample in samples) > 300, profile
    for sample in samples:
        ours = [name for name in java_names(sample) if name in ("Work.descend", "Work.step")]
        assert ours == (["Work.step", "Work.descend"] * 5)[-len(ours):], sample
        assert java_names(sample)[-3:] == ["Work.descend", "Work.calls", "Work.main"], sample


def test_one_stack_goes_through_lambdas_jni_stubs_and_the_jvm(record, java):
    profile = record(*java.command("Work", "lambda", 300, "callback", 300, "jni", 300, "copies",
                                   300))
    assert_whole(profile)
    assert profile.count(["Work.middle", "Work.lambda$lambda$0", "Work$$Lambda.applyAsInt",
                          "Work.lambda"]) > 100, profile
    through_jvm = profile.matching([*SPIN, "Work$Initialized.<clinit>", "call_stub"])
    assert sum(sample.count for sample in through_jvm) > 100, profile
    assert all(is_flawed(sample) or list(dict.fromkeys(java_names(sample)[4:])) == [
        "java.lang.Class.forName0", "java.lang.Class.forName", "Work.callback", "Work.main"]
        for sample in through_jvm), profile
    assert profile.count(lambda sample: sample.has("deflate") and sample.has(
        ["java.util.zip.Deflater.deflate", "Work.jni", "Work.main"])) > 100, profile
    assert profile.count(lambda sample: "arraycopy" in sample.names[0]
                         and sample.has("Work.copies")) > 20, profile


def test_time_is_not_given_to_a_call_that_was_inlined_nearby(record, java):
    profile = record(*java.command("-XX:-TieredCompilation", "Work", "inlined", 1000))
    inside = profile.count("Work.inlined")
    assert profile.count("java.util.HashMap.putVal") < 0.25 * inside, profile
    assert profile.stats["runtimes"]["jvm"]["missing"]["inlining_unknown"] > 0.5 * inside
    assert "-XX:+DebugNonSafepoints" in profile.stderr


def test_inlined_methods_are_frames_where_the_jvm_knows_them(record, java):
    """C2 keeps no record of where the instructions of such a loop came from."""
    profile = record(*java.command(*MODES["c1"], "-XX:CompileCommand=inline,Work::mix", *SHARP,
                                   "Work", "inlined", 1000))
    inside = profile.count(lambda sample: sample.has(["Work.mix", "Work.beside", "Work.inlined"])
                           and sample.frames[0].inlined)
    assert inside > 0.5 * profile.count("Work.inlined"), profile
    assert "-XX:+DebugNonSafepoints" not in profile.stderr


def test_a_deoptimized_frame_keeps_its_line(record, java):
    profile = record(*java.command("-Xbatch", "-XX:-TieredCompilation",
                                   "-XX:CompileCommand=exclude,Work::load", "Work", "deoptimized",
                                   600))
    samples = in_leaf(profile, "Work.hot")
    assert_callers(samples, [*SPIN, "Work.load", "Work.assuming", "Work.deoptimized", "Work.main"])
    assert {frame.line for sample in samples for frame in sample.frames
            if frame.name == "Work.assuming"} == lines_of("Work.java", "calls load")


@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel", "Z", "Shenandoah",
                                       "ConcMarkSweep"])
@pytest.mark.may_skip
def test_each_collector_keeps_stacks_whole(record, java, collector):
    options = ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC"]
    if run(*java.command(*options, "-version")).status:
        pytest.skip(f"{java} has no such collector")
    profile = record(*java.command(*options, "Work", "garbage", 500))
    assert_whole(profile)
    assert profile.count(["Work.garbage", "Work.main"]) > 200, profile
    assert profile.count(lambda sample: not java_frames(sample) and not sample.truncated), profile


@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_code_that_took_the_place_of_other_code_has_its_own_name(record, java, unwind):
    profile = record(*unloading(java, 1500), options=["--unwind", unwind])
    judged, wrong = judge_unloading(profile)
    assert judged > 100 and not wrong, (wrong, profile)


def test_a_stack_past_the_depth_limit_keeps_its_leaf_end(record, java):
    samples = in_leaf(record(*java.command("Work", "deep", 400)), "Work.hot")
    assert_rare([sample for sample in samples if sample.truncated != "depth_limit"
                 or not sample.has([*SPIN, *["Work.recurse"] * 400])],
                sum(sample.count for sample in samples))


@pytest.mark.may_skip
def test_a_virtual_thread_is_on_its_carrier(record, java):
    if java.release < 21:
        pytest.skip("virtual threads came with Java 21")
    profile = record(*java.command("Work", "virtual", 600))
    samples = in_leaf(profile, "Work.hot")
    assert {sample.truncated for sample in samples} == {None, "unmounted_frames"}, profile
    for sample in samples:
        assert sample.has("[unmounted frames]") == bool(sample.truncated), sample
        assert sample.truncated or sample.has("jdk.internal.vm.Continuation.enter"), sample
        assert sample.has(["jdk.internal.vm.Continuation.run",
                           "java.lang.VirtualThread.runContinuation"]), sample
        assert sample.has("start_thread"), sample


def test_waits_have_java_frames_when_launched_and_when_attached(record, spawn, java):
    """The wait of the thread that handles references ends only as the JVM does."""
    launched = record(*java.command("Work", "nap", 1500, "spin", 300), options=["--off-cpu"])
    assert time_in(launched, ["Work.nap", "Work.main"]) > 1.4e9, launched
    assert time_in(launched, "java.lang.ref.Reference$ReferenceHandler.run") > 1.4e9, launched
    process = spawn(*java.command("Work", "pause", 0))
    process.wait_for_output("ready")
    attached = record(options=["--off-cpu", "-p", process.pid, "-d", "500ms"])
    assert time_in(attached, ["Work.pause", "Work.main"]) > 0.8 * attached.duration_ns, attached
    assert not any(sample.truncated for sample in attached.matching("Work.pause")), attached


@pytest.mark.threads
def test_the_agent_names_a_jvm_in_a_container(started, java, tmp_path):
    cgroups = started.enter_context(Cgroups())
    cgroups.make("")
    agent = started.enter_context(Agent("-F", 499, "--cgroup", cgroups.top, "--listen", 0))
    agent.wait_until_sampling()
    root = started.enter_context(overlay(tmp_path / "image", "/"))
    shutil.copytree(classes(), root / "classes")
    started.enter_context(Runc(tmp_path, cgroups, root, java.path, *KEEP_HOT, "-cp", "/classes",
                               "Work", "spin", 10**6))
    wait_for(lambda: b"Work.hot" in agent.get("/").body, "a Java frame")
    for _ in range(2):
        profile = agent.get("/debug/pprof/profile?seconds=1").profile
        assert_callers(in_leaf(profile, "Work.hot"), [*SPIN, "Work.main"])
    agent.stop()


def test_doctor_says_what_it_found(sonde, spawn, java):
    for options, expected in ([], "-XX:+DebugNonSafepoints"), (SHARP, "DebugNonSafepoints is on"):
        process = spawn(*java.command(*options, "Work", "pause", 0))
        process.wait_for_output("ready")
        [line] = [line for line in sonde("doctor", "-p", process.pid).check().stdout.splitlines()
                  if line.startswith("  runtime:")]
        assert "HotSpot" in line and str(java.release) in line and expected in line


def test_a_jvm_that_is_not_hotspot_keeps_native_frames_and_is_told(record, fixture, tmp_path):
    library = shutil.copy(fixture("spin", extra="-shared -fPIC"), tmp_path / "libjvm.so")
    profile = record("env", f"LD_PRELOAD={library}", fixture("runtimes/generated"), "first 300")
    assert "not a 64-bit HotSpot JVM" in profile.stderr
    assert_whole(profile)
    assert profile.count(lambda sample: sample.has("first") and sample.has("main")) > 100, profile
