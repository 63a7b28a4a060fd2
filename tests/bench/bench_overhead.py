"""What sonde itself costs. docs/performance.md explains each figure.

PARTS in the environment picks some of the parts, and RUNS how often each is repeated.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from statistics import median
from types import SimpleNamespace

from bench import footprint, workloads
from bench.profilers import RATE_HZ, run_parts
from bench.workloads import Workload
from support import SONDE
from support.containers import Cgroups
from support.processes import Process

RUNS = int(os.environ.get("RUNS", 3))
MIB = 2**20
FOR_EVER = 10**6
MANY_CPUS = 256


def repeat(*measures, runs=RUNS):
    """A list of results for each, taken in turns so that a change of load falls on all."""
    return list(zip(*([measure() for measure in measures] for _ in range(runs))))


def spread(values, form):
    return f"{min(values):{form}} to {max(values):{form}}"


def compare(figures, what, ours, theirs, limit, unit, scale=1):
    ratios = [a / b for a, b in zip(ours, theirs)]
    figures.judge(what, f"{median(ratios):.2f}x", median(ratios) <= limit, f"at most {limit:.3g}x",
                  f"{median(ours) / scale:.3g} against {median(theirs) / scale:.3g} {unit}; "
                  f"{spread(ratios, '.2f')}")


def keep_all_cores_busy(stack, cgroups):
    loads = [workloads.compiler_for_ever(), workloads.python(FOR_EVER)]
    for core in range(max(os.cpu_count(), 2)):
        stack.enter_context(Process(*cgroups.command("/busy", *loads[core % 2].command)))


def watch_agent(bench, rate_hz, seconds):
    """In the second half of a run. CPU time is given as shares of the machine."""
    half = seconds / 2
    with Cgroups() as cgroups, footprint.bpf_clock(), ExitStack() as stack:
        keep_all_cores_busy(stack, cgroups)
        agent = stack.enter_context(Process(SONDE, "agent", "-F", rate_hz, "--cgroup", cgroups.top,
                                            "--dir", tempfile.mkdtemp(dir=bench.folder)))

        def totals():
            assert agent.running, agent.end()
            return (footprint.cpu_seconds(agent.pid), footprint.bpf_use(agent.pid)[0],
                    cgroups.cpu_ns("/busy") / 1e9)

        time.sleep(half)
        before = totals()
        footprint.reset_peaks(agent.pid)
        time.sleep(half)
        own, bpf, busy = ((now - then) / half / os.cpu_count()
                          for now, then in zip(totals(), before))
        return SimpleNamespace(own=own, bpf=bpf, busy=busy, held=footprint.held_bytes(agent.pid),
                               peak=footprint.peak_bytes(agent.pid),
                               maps=footprint.map_bytes(agent.pid))


def median_of(runs, name):
    return median(getattr(run, name) for run in runs)


def memory_row(runs):
    return {"what": "peak memory", "value": f"{median_of(runs, 'peak') / MIB:.0f} MiB",
            "detail": f"{spread([run.peak / MIB for run in runs], '.0f')}; "
                      f"{median_of(runs, 'held') / MIB:.0f} MiB between peaks, "
                      f"{median_of(runs, 'maps') / MIB:.0f} of them maps"}


def judge_agent(bench, figures, rate_hz, seconds, most_cpu):
    runs, = repeat(lambda: watch_agent(bench, rate_hz, seconds))
    busy, shares = median_of(runs, "busy"), [run.own + run.bpf for run in runs]
    figures.heading(f"agent at {rate_hz} Hz, the second half of {seconds} s")
    figures.judge("the workload's share of the machine", f"{busy:.0%}", busy >= 0.9, "at least 90%")
    figures.judge("sonde's share", f"{median(shares):.3%}", median(shares) <= most_cpu,
                  f"at most {most_cpu:.1%}",
                  f"{spread(shares, '.3%')}; {median_of(runs, 'bpf'):.3%} of it in BPF")
    return runs


# Each half of these runs is a whole number of the minutes at which caches are tidied.
def agent_19(bench, figures):
    runs = judge_agent(bench, figures, 19, 360, 0.002)
    figures.judge(met=median_of(runs, "peak") <= 64 * MIB, target="at most 64 MiB",
                  **memory_row(runs))


def agent_99(bench, figures):
    figures.show(**memory_row(judge_agent(bench, figures, 99, 120, 0.006)))


def agent_256(bench, figures):
    """As many samples a second, and so the same maps and drains, as a large host has at 19 Hz."""
    runs, = repeat(lambda: watch_agent(bench, MANY_CPUS * 19 // os.cpu_count(), 60))
    figures.heading(f"agent with the samples of {MANY_CPUS} CPUs at 19 Hz")
    figures.show("the workload's share of the machine", f"{median_of(runs, 'busy'):.0%}")
    figures.show("CPU time outside BPF", f"{median_of(runs, 'own') * os.cpu_count():.1%}",
                 "of one CPU")
    figures.show(**memory_row(runs))


def ns_to_pass_over_a_task(workload):
    with footprint.bpf_clock(), Process("sleep", FOR_EVER) as target, \
            Process(*workload.command), \
            Process(SONDE, "record", "-F", RATE_HZ, "-p", target.pid, "-o", os.devnull, "-f",
                    "pprof") as sonde:
        time.sleep(2)
        seconds, runs = footprint.bpf_use(sonde.pid, footprint.PERF_EVENT_PROGRAM)
    return seconds / runs * 1e9


def bpf(bench, figures):
    def sample_ns(workload, *options):
        return bench.sonde(workload, *options).profile.stats["second_half"]["bpf_ns_per_sample"]

    figures.heading("BPF time, against a sample with --unwind fp")
    for workload in (workloads.compiler(), workloads.python(4)):
        walked, by_fp, passed_over = repeat(lambda: sample_ns(workload),
                                            lambda: sample_ns(workload, "--unwind", "fp"),
                                            lambda: ns_to_pass_over_a_task(workload))
        compare(figures, f"a sample of {workload.name}", walked, by_fp, 2, "us", 1000)
        compare(figures, "  when it is not a target", passed_over, by_fp, 0.3, "us", 1000)


def perf(bench, figures):
    workload = workloads.compiler()
    ours, theirs = repeat(lambda: bench.sonde(workload), lambda: bench.perf(workload, 65528))
    figures.heading(f"{median(run.target_seconds for run in ours):.0f} s of clang++, against perf")
    compare(figures, "CPU time", [run.cost_seconds for run in ours],
            [run.cost_seconds for run in theirs], 1 / 3, "s")
    compare(figures, "peak memory", [run.peak_bytes for run in ours],
            [run.peak_bytes for run in theirs], 1 / 5, "MiB", MIB)


def start(bench, figures):
    def timed(*profiler):
        began = time.monotonic()
        return bench.run(*profiler, "--", "true"), time.monotonic() - began

    ours, theirs = repeat(
        lambda: timed(SONDE, "record", "-o", "true.pb.gz"),
        lambda: timed("perf", "record", "-e", "cpu-clock", "--no-buildid-cache", "--call-graph",
                      "dwarf", "-o", "true.data"), runs=3 * RUNS)
    cpu, elapsed = zip(*ours)
    figures.heading("record -- true")
    figures.judge("CPU time", f"{median(cpu):.3f} s", median(cpu) <= 0.1, "at most 0.1 s",
                  spread(cpu, ".3f"))
    compare(figures, "elapsed time, against perf", elapsed, [run[1] for run in theirs], 1, "s")


def scale(bench, figures):
    many = bench.programs.build("bench/many", extra="-pthread")
    spin = bench.programs.build("spin")
    for what, count in [("processes", 800), ("threads", 800), ("mappings", 800), ("stacks", 800),
                        ("milliseconds", 1500)]:
        def measure(count):
            command = [spin, count] if what == "milliseconds" else [many, what, count]
            return bench.sonde(Workload(what, command), "--threads")

        large, small = repeat(lambda: measure(10 * count), lambda: measure(count))
        figures.heading(f"{10 * count} {what} against {count}")
        compare(figures, "CPU time", [run.cost_seconds for run in large],
                [run.cost_seconds for run in small], 10, "s")
        growth = 1.1 if what == "milliseconds" else 10
        compare(figures, "peak memory", [run.peak_bytes for run in large],
                [run.peak_bytes for run in small], growth, "MiB", MIB)


if __name__ == "__main__":
    sys.exit(run_parts(start, perf, bpf, scale, agent_19, agent_99, agent_256))
