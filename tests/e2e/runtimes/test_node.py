"""Node's frames are stepped through and named from its heap, with no flag."""

import json
import os
import shutil
from collections import Counter

import pytest

from support import roots
from support.agents import Agent
from support.containers import Cgroups, Runc, overlay
from support.cuts import is_over_budget
from support.nodes import (BUSY_COLLECTOR, TIERS, WORK, installed, is_flawed, js_frames,
                           judge_making, lines_of, making, own_frames, own_names)
from support.processes import cpu_seconds, run, wait_for
from support.sampling import assert_rare, tolerance
from support.waits import time_in

pytestmark = pytest.mark.root

SPIN = ["hot", "middle", "Cart.total", "spin"]
# The share of samples that may be taken while V8 replaces the frames of deoptimized code.
DEOPTIMIZING = 0.005
# A function is read from a copied stack some time after the sample, and may have moved by then.
MOVED = 0.05

each_tier = pytest.mark.parametrize("node, tier", [
    (node, tier) for node in installed() for tier in node.tiers], ids=str)
each_node = pytest.mark.parametrize("node", installed(), ids=str)


def assert_whole(profile):
    """A process's last samples race with its end."""
    roots.assert_whole(profile, DEOPTIMIZING, excused=lambda sample: is_over_budget(sample)
                       or sample.truncated == "process_ended")


def sound_in(profile, name):
    """The samples whose innermost function of the fixture is that one, and that lack nothing."""
    samples = [sample for sample in profile.samples
               if own_names(sample)[:1] == [name] and not is_over_budget(sample)]
    total = sum(sample.count for sample in samples)
    assert total >= 50, profile
    assert_rare(list(filter(is_flawed, samples)), total, MOVED)
    return [sample for sample in samples if not is_flawed(sample)]


def assert_mostly(samples, test, rate):
    assert_rare([sample for sample in samples if not test(sample)],
                sum(sample.count for sample in samples), rate)


@each_tier
@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_functions_have_their_callers_files_and_lines(record, node, tier, unwind):
    profile = record(*node.work("spin", 400, flags=TIERS[tier]), options=["--unwind", unwind])
    assert_whole(profile)
    assert f"{node.version[0]} (V8" in profile.stats["runtimes"]["node"]["version"]
    if not node.has_lines(tier):
        assert profile.count(["spin", "main"]) > 100 and "Maglev" in profile.stderr, profile
        return
    samples = sound_in(profile, "hot")
    lines = [lines_of(f"calls {callee}") for callee in ("hot", "middle", "total", "the part")]
    for sample in samples:
        assert own_names(sample) == [*SPIN, "main"] and sample.has("node::Start"), sample
        assert {own_frames(sample)[0].start_line} == lines_of("starts hot")
    assert_mostly(samples, lambda sample: own_frames(sample)[0].line in lines_of("loop") and [
        {frame.line} for frame in own_frames(sample)[1:]] == lines, 0.03)


@each_node
def test_the_kernel_steps_through_a_node_that_already_runs(start_record, spawn, node):
    process = spawn(*node.work("spin", 10**6, flags=["--no-maglev"]))
    wait_for(lambda: cpu_seconds(process.pid) > 0.3, "it to run")
    recording = start_record(options=["-F", 999, "-v", "-p", process.pid])
    recording.wait_for_output("loaded BPF program sample_and_step")
    loaded = cpu_seconds(process.pid)
    wait_for(lambda: cpu_seconds(process.pid) > loaded + 2, "it to run on")
    profile = recording.stop()
    assert_whole(profile)
    assert all(own_names(sample) == [*SPIN, "main"] for sample in sound_in(profile, "hot"))
    assert profile.stats["walked_in_kernel"] > 500, profile.stats


@each_tier
def test_shares_are_those_that_the_program_measured(record, node, tier):
    profile = record(*node.work("split", 800, flags=[*TIERS[tier], *BUSY_COLLECTOR]))
    truth = Counter(json.loads(profile.stdout))
    seen = Counter({name: profile.count([name, "split"]) for name in truth})
    for name in truth:
        share = truth[name] / truth.total()
        assert abs(seen[name] / seen.total() - share) <= tolerance(share, seen.total()), profile


@each_tier
def test_no_caller_is_skipped_in_prologues_epilogues_and_builtins(record, node, tier):
    flags = [*TIERS[tier], "--no-turbo-inlining", *["--no-maglev-inlining"] * (tier == "maglev")]
    profile = record(*node.work("calls", 700, flags=flags))
    assert_whole(profile)
    for sample in sound_in(profile, "descend") + sound_in(profile, "step"):
        names = own_names(sample)
        assert names == [*["descend", "step"] * 4, "descend", "calls", "main"][-len(names):], sample


@each_node
def test_inlined_functions_are_frames(record, node):
    profile = record(*node.work("inlined", 500, flags=TIERS["turbofan"]))
    samples = [sample for sample in sound_in(profile, "mix") if own_frames(sample)[0].inlined]
    assert sum(sample.count for sample in samples) > 100, profile
    assert_mostly(samples, lambda sample: own_frames(sample)[0].line in lines_of("mix"), 0.05)
    for sample in samples:
        assert own_names(sample) == ["mix", "beside", "inlined", "main"], sample
        assert {own_frames(sample)[1].line} == lines_of("calls mix")


@each_node
def test_names_are_those_of_stack_traces(record, node):
    profile = record(*node.work("names", 300, flags=TIERS["sparkplug"]))
    [line] = lines_of("arrow")
    for sample in sound_in(profile, "hot"):
        assert [frame.name for frame in js_frames(sample)][:6] == [
            "hot", f"(anonymous) work.js:{line}:17", "Shelf.weigh", "Größe.重さ", "Größe", "names"]
        assert "builtin" in sample.names[sample.names.index("Shelf.weigh") - 1].lower(), sample


@each_node
@pytest.mark.parametrize("ending", ["\r\n", "\r"], ids=["crlf", "cr"])
def test_a_module_has_its_path_and_its_lines_however_it_is_saved(record, node, tmp_path, ending):
    module = tmp_path / "a module.mjs"
    module.write_bytes(ending.join([
        "\ufeff// 日本", "function hot() {", "for (let i = 0; i < 1e5; i++);", "}",
        "for (const start = process.cpuUsage(); process.cpuUsage(start).user < 3e5;)",
        "hot();"]).encode())
    profile = record(*node.command(*TIERS["sparkplug"], module))
    samples = [sample for sample in profile.matching("hot") if not is_flawed(sample)]
    assert sum(sample.count for sample in samples) > 50, profile
    assert_mostly(samples, lambda sample: [(str(module), 3), (str(module), 6)] == [
        (frame.file, frame.line) for frame in js_frames(sample)[:2]], 0.03)


@each_node
def test_the_engine_and_add_ons_keep_their_places(record, fixture, node):
    addon = fixture("runtimes/node/addon", extra="-shared -fPIC", output="addon.node")
    profile = record("env", f"ADDON={addon}", *node.work(
        "regexp", 250, "wasm", 250, "garbage", 400, "addon", 400,
        flags=["--no-maglev", *BUSY_COLLECTOR]))
    assert_whole(profile)
    for leaf, part in ("[regular expression]", "regexp"), ("[WebAssembly]", "wasm"):
        assert profile.count(lambda sample, leaf=leaf, part=part: sample.user_names[:1] == [leaf]
                             and own_names(sample) == [part, "main"]) > 100, profile
    assert profile.count(lambda sample: sample.has("v8::internal::Heap::CollectGarbage")
                         and sample.has(["garbage", "main"])) > 10, profile
    assert profile.count(lambda sample: sample.has(["addon_work", "addon_relay"])
                         and sample.has(["addon", "main"])) > 10, profile
    chain = ["hot", "middle", "calledBack", "napi_call_function", "addon_relay", "addon", "main"]
    assert all([name for name in sample.names if name in chain] == chain
               for sample in sound_in(profile, "hot"))


@each_node
def test_the_interpreters_own_frames_are_shown_on_request(record, node):
    command = node.work("spin", 200, flags=TIERS["interpreter"])
    plain = sound_in(record(*command), "hot")
    assert all(sample.has([*SPIN, "main"]) for sample in plain)
    assert_mostly(plain, lambda sample: sample.user_names[0] == "hot", 0.03)
    for sample in sound_in(record(*command, options=["--native"]), "hot"):
        assert "builtin" in sample.names[sample.names.index("middle") - 1].lower(), sample


@each_node
def test_worker_threads_have_their_own_functions(record, node):
    profile = record(*node.work("threads", 900, flags=["--no-maglev"]))
    assert_whole(profile)
    for sample in sound_in(profile, "hot"):
        assert own_names(sample) == [*SPIN, "main"] and not sample.has("node::Start"), sample
    assert profile.count(["calls", "threads", "main"]) > 50, profile


@each_node
@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_a_function_that_took_the_place_of_another_has_its_own_name(record, node, unwind):
    profile = record(*making(node, 1500), options=["--unwind", unwind])
    judged, wrong = judge_making(profile)
    assert judged > 10 and not wrong, (wrong, profile)


@each_node
def test_a_stack_past_the_depth_limit_keeps_its_leaf_end(record, node):
    samples = record(*node.work("deep", 300, flags=["--no-maglev"])).matching("hot")
    assert sum(sample.count for sample in samples) > 50
    assert_mostly(samples, lambda sample: is_over_budget(sample) or (
        sample.truncated == "depth_limit"
        and own_names(sample)[:300] == [*SPIN, *["recurse"] * 296]), MOVED)


@each_node
def test_waits_have_their_functions_when_launched_and_when_attached(record, spawn, node):
    launched = record(*node.work("nap", 500, "spin", 300), options=["--off-cpu"])
    assert time_in(launched, ["nap", "main"]) > 0.45e9, launched
    process = spawn(*node.work("nap", 10**6))
    process.wait_for_output("ready")
    attached = record(options=["--off-cpu", "-p", process.pid, "-d", "500ms"])
    assert time_in(attached, ["nap", "main"]) > 0.8 * attached.duration_ns, attached


@each_node
@pytest.mark.threads
def test_the_agent_names_a_node_in_a_container(started, node, tmp_path):
    cgroups = started.enter_context(Cgroups())
    cgroups.make("")
    agent = started.enter_context(Agent("-F", 499, "--cgroup", cgroups.top, "--listen", 0))
    agent.wait_until_sampling()
    root = started.enter_context(overlay(tmp_path / "image", "/"))
    shutil.copy(WORK, root / "app.js")
    started.enter_context(Runc(tmp_path, cgroups, root,
                               *node.command("--no-maglev", "/app.js", "spin", 10**6)))
    wait_for(lambda: b"Cart.total" in agent.get("/").body, "a JavaScript frame")
    for _ in range(2):
        profile = agent.get("/debug/pprof/profile?seconds=1").profile
        assert profile.count([*SPIN, "main"]) > 50, profile
    agent.stop()


@each_node
def test_a_perf_map_adds_its_names_for_other_code(record, node, tmp_path):
    profile = record(*node.work("regexp", 250, "spin", 250, flags=[
        "--no-maglev", "--perf-basic-prof", "--interpreted-frames-native-stack"]), cwd=tmp_path)
    os.unlink(f"/tmp/perf-{next(iter(profile.by('pid')))}.map")
    assert_whole(profile)
    assert all(sample.has([*SPIN, "main"]) for sample in sound_in(profile, "hot"))
    assert profile.count(lambda sample: "(a|b)*c" in sample.names[0]) > 50, profile


@each_node
def test_doctor_says_what_it_found(sonde, spawn, node):
    process = spawn(*node.work("nap", 10**6))
    process.wait_for_output("ready")
    [line] = [line for line in sonde("doctor", "-p", process.pid).check().stdout.splitlines()
              if line.startswith("  runtime:")]
    assert f"Node {node.version[0]} " in line and "JavaScript frames are read" in line


def large_program(fixture, path, extra=""):
    """It has generated code, and as much text as Node."""
    return shutil.copy(fixture("runtimes/generated", extra=["-rdynamic", *extra.split(), str(
        WORK.with_name("stand_in.c"))]), path)


def test_a_release_that_is_not_known_keeps_native_frames_and_is_told(record, fixture, tmp_path):
    profile = record(large_program(fixture, tmp_path / "app", "-DHAS_V8"), "first 300")
    assert "it has V8 99.1, and sonde knows" in profile.stderr
    assert_whole(profile)
    assert profile.count(lambda sample: sample.has("first") and sample.has("main")) > 100, profile


def test_a_program_that_only_looks_like_node_is_left_alone(record, fixture, tmp_path):
    profile = record(large_program(fixture, tmp_path / "node_exporter"), "first 300")
    assert "Node" not in profile.stderr and "node" not in profile.stats["runtimes"]
    assert_whole(profile)
    assert profile.count(lambda sample: sample.has("first") and sample.has("main")) > 100, profile


@each_node
def test_builtins_are_named_as_such_in_a_stripped_node(record, node, tmp_path):
    program = node.path
    library = next(node.path.parents[1].rglob("libnode.so.*"), None) if "libnode" in run(
        "readelf", "-d", program).stdout else None
    stripped = tmp_path / (library or program).name
    run("strip", "-o", stripped, library or program).check()
    profile = record(*(["env", f"LD_PRELOAD={stripped}", program] if library else [stripped]),
                     *node.work("names", 200, flags=TIERS["interpreter"])[1:])
    for sample in sound_in(profile, "hot"):
        assert sample.has(["[V8 builtins]", "Shelf.weigh"]), sample
