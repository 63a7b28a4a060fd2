"""The memory that large profiles take, against the baseline's."""

import json
import os
import sys
import time
from contextlib import ExitStack

from bench import workloads
from bench.bench_report import cost
from bench.profilers import run_parts
from support import SONDE, baseline
from support.agents import Agent
from support.processes import Process, run

DEEP_STACKS = 184_000
DEEP_RATE_HZ = 2999
# Two CPUs at 19 Hz.
SAMPLES_A_DAY = 2 * 19 * 86400
FAST_RATE_HZ = 9999


def compare(figures, what, arguments):
    """`arguments` gives them for a name that tells the two binaries' files apart."""
    ours = cost(SONDE, *arguments("today"))
    theirs = cost(baseline.build(optimized=True), *arguments("baseline"))
    figures.judge(what, f"{ours[2] / theirs[2]:.2f}x", 4 * ours[2] <= theirs[2], "at most 0.25x",
                  f"{ours[2]:.0f} against {theirs[2]:.0f} MiB; {ours[1]:.1f} against "
                  f"{theirs[1]:.1f} s of CPU")


def show_samples(figures, source):
    report = json.loads(run(SONDE, "report", source, "--sample-type", "samples", "-f", "json",
                            timeout=workloads.TIMEOUT).check().stdout)
    figures.show("samples", f"{report['total']:,}")


def deep(bench, figures):
    figures.heading("stacks that are 900 deep, and all different from near their roots on")
    command = [bench.programs.build("bench/deep"), 900, DEEP_STACKS // DEEP_RATE_HZ]
    compare(figures, "record", lambda name: ["record", "-F", DEEP_RATE_HZ, "-o",
                                             bench.folder / f"{name}.pb.gz", "--", *command])
    compare(figures, "report", lambda _: ["report", bench.folder / "today.pb.gz"])
    show_samples(figures, bench.folder / "today.pb.gz")


def day(bench, figures):
    figures.heading("a store with as many samples of clang++ as a day has at 19 Hz")
    store = bench.folder / "day"
    with ExitStack() as stack:
        compilers = [stack.enter_context(Process(*workloads.compiler_for_ever().command))
                     for _ in range(os.cpu_count())]
        agent = stack.enter_context(Agent(
            "-F", FAST_RATE_HZ, "-p", ",".join(str(each.pid) for each in compilers), "--children",
            "--dir", store, "--interval", "1s", "--max-disk", "10G"))
        agent.wait_until_sampling()
        time.sleep(SAMPLES_A_DAY / FAST_RATE_HZ / os.cpu_count())
        agent.stop()
    compare(figures, "report", lambda _: ["report", store])
    show_samples(figures, store)


if __name__ == "__main__":
    sys.exit(run_parts(deep, day))
