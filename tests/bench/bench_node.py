"""Node: whole stacks, names, shares against the truth and against --cpu-prof, and the cost. PARTS
may add `agent`. TypeScript and the package that it compiles come from npm."""

import json
import re
import sys
import urllib.request
from collections import Counter
from functools import partial

from bench.profilers import run_parts
from bench.stepped import (AGENT_SECONDS, MOST_POINTS, TIMEOUT, capture, judge_against_peer,
                           judge_bpf_time, judge_flat, judge_whole, watch_memory)
from support import BUILD
from support.agents import Agent
from support.containers import Cgroups
from support.nodes import (BUSY_COLLECTOR, SOURCES, TIERS, installed, is_flawed, js_frames,
                           judge_making, lines_of, making, own_frames)
from support.processes import Process, run, wait_for
from support.profile import Profile
from support.recording import Recording

SERVER_SECONDS = 10
PACKAGES = BUILD / "npm"


def tsc(bench, node, flags=(), options=()):
    """Checks the 250 files of RxJS."""
    modules = PACKAGES / "node_modules"
    if not modules.exists():
        run("npm", "install", "--prefix", PACKAGES, "typescript@5.4.5", "rxjs@7.8.1",
            timeout=TIMEOUT).check()
    return capture(bench, node.path, *flags, modules / "typescript/lib/tsc.js", "--outDir", "out",
                   "--strict", "--target", "es2020", "--moduleResolution", "node", "--lib",
                   "es2020,dom", "--declaration",
                   modules / "rxjs/src/index.ts", options=["-F", 999, *options])


def server(bench, node, flags=(), options=()):
    """From its start, under wrk."""
    said = bench.folder / "port.txt"
    said.write_text("")
    with Recording("sh", "-c", 'exec "$@" >"$0"', said, node.path, *flags, SOURCES / "server.js",
                   folder=bench.folder, cwd=bench.folder,
                   options=["-F", 999, *options]) as recording:
        wait_for(lambda: said.read_text().endswith("\n"), "the server to listen")
        url = f"http://127.0.0.1:{said.read_text().split()[1]}"
        run("wrk", "-t", 1, "-c", 8, "-d", SERVER_SECONDS, f"{url}/?text=1&text=42").check()
        urllib.request.urlopen(f"{url}/quit").close()
        return recording.finish()


def each_work():
    return [(f"{node}, {work.__name__}", node, work) for node in installed()
            for work in (tsc, server)]


def whole(bench, figures):
    figures.heading("With no flags, from Node's start, at 999 Hz")
    for what, node, work in each_work():
        judge_whole(figures, what, work(bench, node), "[node]", 0.995)


def read_cpu_profile(path):
    """A function is its file and its first line. Builtins have no file."""
    saved = json.loads(path.read_text())
    nodes = {node["id"]: node for node in saved["nodes"]}
    parents = {child: node["id"] for node in saved["nodes"] for child in node.get("children", [])}
    for at, count in Counter(saved["samples"]).items():
        functions = []
        while at:
            frame = nodes[at]["callFrame"]
            if frame["url"]:
                functions.append((re.sub("^file://", "", frame["url"]), frame["lineNumber"] + 1))
            at = parents.get(at)
        yield functions, count


def peer(bench, figures):
    """--cpu-prof gives the collector's time to no function, and has stopped by the time that it
    writes its file. So those two are left out."""
    figures.heading("The largest gap from --cpu-prof among its 20 hottest functions, in points")
    for what, node, work in each_work():
        profile = work(bench, node, ["--cpu-prof", "--cpu-prof-name=peer.json",
                                     "--cpu-prof-interval=503"], ["-F", 1999])
        ours = [([(frame.file, frame.start_line) for frame in js_frames(sample) if frame.file],
                 sample.count) for sample in profile.samples
                if not sample.has("v8::internal::Heap::CollectGarbage")
                and not any(name.startswith("node::profiler::") for name in sample.names)]
        judge_against_peer(figures, what, ours, read_cpu_profile(bench.folder / "peer.json"))


def split(bench, figures):
    figures.heading("A known split, with a collection every few ms: the largest gap in points")
    for node in installed():
        for tier in node.tiers:
            profile = capture(bench, *node.work("split", 3000, flags=TIERS[tier] + BUSY_COLLECTOR),
                              options=["-F", 4999])
            truth = Counter(json.loads(profile.stdout))
            seen, lines = Counter(), Counter()
            for name in truth:
                loop = lines_of(name)
                for sample in profile.matching([name, "split"]):
                    leaf, caller = own_frames(sample)[:2]
                    seen[name] += sample.count
                    is_right = (caller.line in {0, *lines_of("calls each")}
                                and leaf.line in {0, min(loop) - 1, *loop, max(loop) + 1})
                    lines["wrong" if not is_right else "right" if leaf.line else "none"] += (
                        sample.count)
            gap = 100 * max(abs(seen[name] / seen.total() - truth[name] / truth.total())
                            for name in truth)
            figures.judge(f"{node}, {tier}", f"{gap:.1f}",
                          gap <= MOST_POINTS and not lines["wrong"], f"{MOST_POINTS} points",
                          f"lines: {dict(lines)}; {profile.count(is_flawed)} lack something")


def bpf(bench, figures):
    figures.heading("BPF time for a sample, against --unwind fp, in the second half of a capture")
    for what, node, work in each_work():
        judge_bpf_time(figures, what, partial(work, bench, node, ()))


def agent(bench, figures):
    figures.heading(f"The agent at 99 Hz, with `new Function` in a loop for {AGENT_SECONDS} s")
    with Cgroups() as cgroups:
        cgroups.make("")
        with Agent("-F", 99, "--cgroup", cgroups.top, "--dir", bench.folder / "kept") as watcher:
            watcher.wait_until_sampling()
            with Process(*cgroups.command("", *making(installed()[-1], 10**9))):
                readings = watch_memory([watcher])
            watcher.stop()
    judge_flat(figures, [held for [held] in readings])
    profiles = list(map(Profile.load, (bench.folder / "kept").rglob("*.pb.gz")))
    verdicts = list(map(judge_making, profiles))
    wrong = sum(sample.count for _, samples in verdicts for sample in samples)
    figures.judge("wrong names", wrong, not wrong, "none",
                  f"in {sum(judged for judged, _ in verdicts)} samples of those functions; "
                  f"{sum(profile.count(is_flawed) for profile in profiles)} of all "
                  f"{sum(profile.total for profile in profiles)} lack something")


if __name__ == "__main__":
    sys.exit(run_parts(whole, peer, split, bpf, on_request=(agent,)))
