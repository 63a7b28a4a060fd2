"""The agent's totals, its steady cost, a cold scrape, overload and mappings. PARTS may add `outage`
and `soak`."""

import itertools
import os
import re
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from bench import footprint
from bench.figures import percent
from bench.profilers import run_parts
from support import FIXTURES, SONDE, baseline, roots
from support.agents import Agent, window_paths, windows
from support.containers import Cgroups, Runc, install, overlay, write_docker_file
from support.processes import Process, run, wait_for
from support.receiver import Receiver

MIB = 1 << 20
TOTALS_SECONDS = 60
STEADY_SECONDS = int(os.environ.get("STEADY_SECONDS", 30))
STEADY_ROUNDS = 2
MAPPINGS_SECONDS = 20
OUTAGE_SECONDS = 120
REST_SECONDS = 3
SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", 1200))
SOAK_HZ = int(os.environ.get("SOAK_HZ", 19))
# The page's windows take this long to reach their number, and the caches less.
WARM_UP_SECONDS = min(600, SOAK_SECONDS // 2)


def totals(bench, figures):
    figures.heading(f"{TOTALS_SECONDS} s of a steady workload at 19 Hz, with scrapes going on")
    store = bench.folder / "totals"
    with Cgroups() as cgroups:
        cgroups.make("/steady")
        # It gets a core to itself. What shares one is sampled by chance, which adds noise.
        for folder in cgroups.make(""):
            for weight in [*folder.glob("cpu.shares"), *folder.glob("cpu.weight")]:
                weight.write_text("262144" if weight.name == "cpu.shares" else "10000")
        with Agent("--cgroup", cgroups.top, "--dir", store, "--listen", 0) as agent:
            agent.wait_until_sampling()
            with Process(*cgroups.command("/steady", bench.programs.build("spin"),
                                          1000 * TOTALS_SECONDS)) as workload:
                while workload.running:
                    agent.get("/debug/pprof/profile?seconds=7")
            metrics = agent.metrics()
            agent.stop()
        charged = cgroups.cpu_ns("/steady")
    stored = windows(store)
    error = sum(window.nanoseconds for window in stored) / charged - 1
    gap = max(abs(later.time_ns - earlier.time_ns - earlier.duration_ns)
              for earlier, later in zip(stored, stored[1:]))
    figures.judge("stored windows against the cgroup", f"{error:+.2%}", abs(error) <= 0.02,
                  "within 2%", f"{len(stored)} windows")
    figures.show("largest gap between their times", f"{gap / 1e6:.2f} ms")
    seconds = sum(window.duration_ns for window in stored) / 1e9
    figures.show("the agent's CPU time, with its start",
                 f"{metrics['cpu_seconds_total'] / seconds:.2%}", "of one CPU")
    figures.show("its memory, with workers and maps", f"{memory_mib(metrics):.0f} MiB")


def steady_cost(bench, program):
    """The share of one CPU that an agent and its workers take while it stores the whole host."""
    interval = min(10, STEADY_SECONDS)
    with tempfile.TemporaryDirectory(dir=bench.folder) as store, \
            Agent("--dir", store, "--interval", f"{interval}s", program=program) as agent:
        agent.wait_until_sampling()
        wait_for(lambda: len(window_paths(store)) >= 2, "two windows")
        # Starting halfway through a window keeps the work at a window's end off both edges.
        time.sleep(interval / 2)
        before = footprint.cpu_seconds(agent.pid)
        time.sleep(STEADY_SECONDS)
        used = footprint.cpu_seconds(agent.pid) - before
        agent.stop()
        assert sum(window.count("hot") for window in windows(store)), "it sampled nothing"
    return used / STEADY_SECONDS


def steady(bench, figures):
    figures.heading(f"The agent's CPU time with every core busy, in {STEADY_ROUNDS} turns of "
                    f"{STEADY_SECONDS} s each, after two windows of warm-up")
    if not baseline.is_at_hand():
        figures.show("not measured", "", baseline.MISSING)
        return
    programs = [baseline.build(optimized=True), SONDE]
    with ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            stack.enter_context(Process("taskset", "-c", cpu, bench.programs.build("spin"), 10**8))
        turns = [[steady_cost(bench, program) for program in programs]
                 for _ in range(STEADY_ROUNDS)]
    for name, costs in zip([baseline.NAME, "today"], zip(*turns)):
        figures.show(name, f"{statistics.mean(costs):.3%}",
                     "of one CPU; " + " and ".join(f"{cost:.3%}" for cost in costs))
    before, now = map(sum, zip(*turns))
    figures.judge(f"today's against {baseline.NAME}'s", f"{now / before:.2f}", now <= before / 2,
                  "at most 0.50")


def memory_mib(metrics):
    return (metrics["resident_memory_bytes"] + metrics["bpf_map_bytes"]) / MIB


def cold(bench, figures):
    figures.heading("The first scrape of a new agent, with programs that it has not seen")
    python = "import json, re\nwhile True: re.sub('a+', '', json.dumps(list(range(999))))"
    commands = [["sh", "-c", f"while :; do {compiler} -O2 -c {FIXTURES}/heavy.cpp -o /dev/null; "
                 "done"] for compiler in ("clang++", "g++")] + [[sys.executable, "-c", python]]
    for seconds, hangs in [(1, False), (5, False), (2, True)]:
        with Cgroups() as cgroups, ExitStack() as stack:
            cgroups.make("/cold")
            agent = stack.enter_context(Agent("--cgroup", cgroups.top, "--listen", 0))
            agent.wait_until_sampling()
            if hangs:
                with Process(*cgroups.command("/cold", bench.programs.build("spin"), 10**6)):
                    os.kill(agent.wait_until_named().names_worker(), signal.SIGSTOP)
            for command in commands:
                stack.enter_context(Process(*cgroups.command("/cold", *command)))
            start = time.monotonic()
            reply = agent.get(f"/debug/pprof/profile?seconds={seconds}")
            late = time.monotonic() - start - seconds
            metrics = agent.metrics()
            figures.judge(f"N = {seconds}{', names worker hung' * hangs}: answers after N +",
                          f"{late:.2f} s",
                          late < 3 and reply.profile.total > 0, "under 3 s",
                          f"{reply.profile.total} samples; names were not waited for "
                          f"{metrics['names_shed_total']:.0f} times")


def resident_mib(agent):
    """Each page of its processes once, though all three map the same libraries."""
    def kib(pid, field):
        return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(),
                             re.M)[1])

    private = sum(kib(pid, "Private_Clean") + kib(pid, "Private_Dirty") for pid in agent.children())
    return (kib(agent.pid, "Rss") + private) / 1024


def overload(bench, figures):
    figures.heading("30 s of stacks that never repeat, at 999 Hz in 64 MiB, under 16 scrapes")
    readings = []
    with Cgroups() as cgroups, Receiver() as receiver:
        with Process(*cgroups.command("/work", bench.programs.build("agent/wander"))), \
                Agent("--cgroup", cgroups.top, "-F", 999, "--max-memory", "64M", "--listen", 0,
                      "--dir", bench.folder / "overload", "--push", receiver.listen().url) as agent:
            agent.wait_until_sampling()
            scrapes = [agent.ask("/debug/pprof/profile?seconds=30") for _ in range(16)]
            end = time.monotonic() + 30
            while time.monotonic() < end:
                if len(readings) % 50 == 49:
                    agent.get("/")
                readings.append(resident_mib(agent))
                time.sleep(0.1)
            totals = [scrape().profile.total for scrape in scrapes]
            metrics = agent.metrics()
    peak = (metrics["peak_resident_memory_bytes"] + metrics["bpf_map_bytes"]) / MIB
    highest = max(readings) + metrics["bpf_map_bytes"] / MIB
    figures.judge("highest memory, read ten times a second", f"{highest:.0f} MiB",
                  highest <= 64, "at most 64 MiB",
                  f"{peak:.0f} MiB by the processes' peaks, with shared pages in each")
    figures.show("fewest samples in a scrape", min(totals), f"of {metrics['samples_total']:.0f}")


def crowded_run(bench, figures, how, is_inside, is_before):
    store = bench.folder / f"mappings-{how}-{is_inside}-{is_before}"
    waits, readings = [], []
    with Cgroups() as cgroups, ExitStack() as stack:
        # The ordinary process has a core, and the agent competes with the twenty for the other.
        crowd = "/inside/crowd" if is_inside else "/outside"
        for name in "/inside", crowd, "/inside/ordinary":
            cgroups.make(name)

        def start_crowd():
            return [stack.enter_context(Process(*cgroups.command(
                crowd, bench.programs.build("agent/mapper"), 20000, how))) for _ in range(20)]

        for process in start_crowd() if is_before else []:
            process.wait_for_output("ready")
        agent = stack.enter_context(Agent("--cgroup", f"{cgroups.top}/inside", "-F", 99, "--listen",
                                          0, "--max-memory", "64M", "--dir", store,
                                          before=cgroups.command(crowd)))
        agent.wait_until_sampling()
        if not is_before:
            start_crowd()
        stack.enter_context(Process(*cgroups.command("/inside/ordinary",
                                                     bench.programs.build("spin"), 10**6)))
        end = time.monotonic() + MAPPINGS_SECONDS
        while (start := time.monotonic()) < end:
            metrics = agent.metrics()
            waits.append(time.monotonic() - start)
            readings.append(resident_mib(agent) + metrics["bpf_map_bytes"] / MIB)
            time.sleep(0.2)
        agent.stop()

    def whole(name):
        """The share, and how the stacks end."""
        ends = Counter()
        for sample in (sample for window in windows(store) for sample in window.samples):
            if sample.labels.get("comm") == name and sample.user_frames:
                ends[sample.truncated or roots.fault_of(sample) or "whole"] += sample.count
        return ends["whole"] / max(ends.total(), 1), str(dict(ends))

    print(f"  {how}: {'inside' if is_inside else 'outside'} --cgroup, started "
          f"{'before' if is_before else 'after'} the agent", flush=True)
    figures.judge("  longest wait for /metrics", f"{max(waits):.2f} s", max(waits) < 1, "under 1 s")
    figures.judge("  highest memory", f"{max(readings):.0f} MiB", max(readings) <= 64,
                  "at most 64 MiB",
                  f"{metrics['cpu_seconds_total'] / MAPPINGS_SECONDS:.1%} of a CPU")
    share, ends = whole("spin")
    figures.share_at_least("  whole, of an ordinary process", share, 0.99, ends)
    if is_inside:
        share, ends = whole("mapper")
        figures.show("  whole, of the twenty", percent(share), ends)


def mappings(bench, figures):
    figures.heading(f"{MAPPINGS_SECONDS} s beside twenty busy processes with 20,000 mappings each, "
                    "at 99 Hz in 64 MiB")
    for case in [("still", True, True), ("still", True, False), ("jumps", True, False),
                 ("churns", True, False), ("still", False, False), ("churns", False, False)]:
        crowded_run(bench, figures, *case)


def outage(bench, figures):
    figures.heading(f"A receiver that refuses connections for {OUTAGE_SECONDS} s")
    store = bench.folder / "outage"
    with Receiver() as receiver, Process(bench.programs.build("spin"), 10**7) as workload, \
            Agent("-p", workload.pid, "--dir", store, "--push", receiver.url,
                  "--listen", 0) as agent:
        agent.wait_until_sampling()
        time.sleep(OUTAGE_SECONDS)
        waiting = agent.metrics()["spool_windows"]
        receiver.listen()
        start = time.monotonic()
        wait_for(lambda: not agent.metrics()["spool_windows"], "the spool to empty")
        recovery = time.monotonic() - start
        agent.stop()
        arrived = Counter()
        for series in receiver.taken:
            arrived[series.profile.time_ns] += series.profile.nanoseconds
    stored = {window.time_ns: window.nanoseconds for window in windows(store) if window.total}
    same = sum(arrived[key] == value for key, value in stored.items())
    figures.judge("windows that arrived whole, and once", f"{same} of {len(stored)}",
                  arrived == stored and waiting > 0, "all",
                  f"{waiting:.0f} had waited; the spool was empty after {recovery:.0f} s")


class Churn(ExitStack):
    """Each round has a new binary, a new container with another, and twenty short processes."""

    def __init__(self, bench):
        super().__init__()
        self.folder = bench.folder / "churn"
        self.program = bench.programs.build("spin", extra="-Wl,--build-id=0x" + "5a" * 20)
        self.image = install(self.folder / "image", "/app", self.program)
        self.cgroups = self.enter_context(Cgroups())
        self.cgroups.make("/plain")
        self.rounds = 0

    def new_binary(self, path):
        path.write_bytes(self.program.read_bytes().replace(b"\x5a" * 20, os.urandom(20)))
        path.chmod(0o755)
        return path

    def run_round(self):
        self.rounds += 1
        folder = self.folder / f"round-{self.rounds}"
        with overlay(folder, self.image) as root:
            self.new_binary(root / "app")
            with Runc(folder, self.cgroups, root, "/app", 120) as container:
                write_docker_file(self.folder, container.id, f"job-{self.rounds}")
                container.wait().check()
        script = '"$0" 120; for _ in $(seq 20); do /bin/true; done'
        run(*self.cgroups.command("/plain", "sh", "-c", script,
                                  self.new_binary(folder / f"tool-{self.rounds}"))).check()
        shutil.rmtree(folder)


def soak(bench, figures):
    figures.heading(f"{SOAK_SECONDS} s of churn at {SOAK_HZ} Hz, stored, pushed and scraped")
    readings, at_rest = [], []
    with Churn(bench) as churn, Receiver() as receiver, \
            Agent("--cgroup", churn.cgroups.top, "--host-root", churn.folder, "--listen", 0,
                  "-F", SOAK_HZ,
                  "--dir", bench.folder / "soak", "--max-disk", "256K",
                  "--push", receiver.listen().url) as agent:
        agent.wait_until_sampling()
        start = time.monotonic()
        for turn in itertools.takewhile(lambda _: time.monotonic() < start + SOAK_SECONDS,
                                        itertools.count(1)):
            scrape = agent.ask("/debug/pprof/profile?seconds=9" if turn % 6 else "/")
            while time.monotonic() < start + 10 * turn:
                began = time.monotonic()
                churn.run_round()
                time.sleep(max(0, began + 1 - time.monotonic()))
            assert scrape().status == 200
            metrics = agent.metrics()
            readings.append((time.monotonic() - start, memory_mib(metrics), metrics["open_files"],
                             len(list(Path(f"/proc/{agent.pid}/task").iterdir()))))
            if turn % 6 == 0:
                print("  {:5.0f} s {:6.1f} MiB {:4.0f} descriptors {:3} threads"
                      .format(*readings[-1]), flush=True)
                # While programs come and go, the count depends on which of them are open.
                time.sleep(REST_SECONDS)
                at_rest.append(int(agent.metrics()["open_files"]))
        agent.stop()
    warm = [reading for reading in readings if reading[0] > WARM_UP_SECONDS]
    third = len(warm) // 3
    figures.show("containers, and twice as many binaries", churn.rounds)
    figures.show("the agent's CPU time", f"{metrics['cpu_seconds_total'] / SOAK_SECONDS:.2%}",
                 "of one CPU")
    for column, what, slack in [(1, "memory, MiB", 1), (2, "descriptors", 4)]:
        first, last = (statistics.median(reading[column] for reading in part)
                       for part in (warm[:third], warm[-third:]))
        figures.judge(f"{what}: last third less first", f"{last - first:+.1f}",
                      last - first <= slack, f"at most {slack}",
                      f"medians {first:.1f} and {last:.1f} after warm-up; "
                      f"highest {max(reading[column] for reading in readings):.1f}")
    figures.judge("descriptors at rest, each minute", f"{at_rest[-1] - at_rest[0]:+}",
                  at_rest[-1] <= at_rest[0], "no more", " ".join(map(str, at_rest)))


if __name__ == "__main__":
    sys.exit(run_parts(totals, steady, cold, overload, mappings, on_request=(outage, soak)))
