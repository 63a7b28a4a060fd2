"""How much slower four loops run while the whole host is profiled.

PEER and PEER_RECEIVER are as in bench_hosts.py; PEER finds its rate in $HZ. RATES picks the rates,
and ROUNDS is the number of times that each profiler is started.
"""

import math
import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from statistics import median
from subprocess import PIPE

from bench.profilers import run_parts
from support import SONDE
from support.agents import clean_environment
from support.processes import Process, wait_for

# The last two are floods, after which the agent does without perf's records for a while. The
# others must be timed before that, and the slower flood must bring about the pause by itself.
LOOPS = ["compute", "execs", "threads", "mprotect"]
RATES = [int(rate) for rate in os.environ.get("RATES", "19 99 999").split()]
ROUNDS = int(os.environ.get("ROUNDS", 40))
PROFILERS = {
    "sonde": f"{SONDE} agent -F $HZ --dir windows",
    "peer": os.environ.get("PEER"),
    "perf": "perf record -a -e cpu-clock -F $HZ --call-graph dwarf -B -N -o perf.data",
}


def time_loop(program, loop):
    program.popen.stdin.write(f"{loop}\n".encode())
    program.popen.stdin.flush()
    return float(program.popen.stdout.readline())


def time_loops(program):
    """Each loop runs twice. The first run lets a profiler get over its start."""
    return [[time_loop(program, loop) for _ in range(2)][-1] for loop in LOOPS]


@contextmanager
def profiling(bench, command, rate_hz):
    with Process("sh", "-c", f"exec {command}", cwd=bench.folder,
                 env={**clean_environment(), "HZ": rate_hz}) as profiler:
        wait_for(lambda: profiler.open_files().count("anon_inode:[perf_event]") >= os.cpu_count()
                 or not profiler.running, "the profiler to start")
        yield
        assert profiler.running, profiler.end()
        profiler.send(signal.SIGTERM)
        profiler.wait()


def measure(bench, program, command, rate_hz):
    """For each loop, the change in each round against the runs alone before and after it."""
    rounds, before = [], time_loops(program)
    for _ in range(ROUNDS):
        with profiling(bench, command, rate_hz) if command else ExitStack():
            during = time_loops(program)
        after = time_loops(program)
        rounds.append([2 * its / (first + last) - 1
                       for first, its, last in zip(before, during, after)])
        before = after
    return dict(zip(LOOPS, zip(*rounds)))


def interval(changes):
    """Of the median, at 95%."""
    rank = max(round(len(changes) / 2 - 0.98 * math.sqrt(len(changes))) - 1, 0)
    return f"{sorted(changes)[rank]:+.1%} to {sorted(changes)[-1 - rank]:+.1%}"


def show(figures, name, changes, most=None):
    for loop in LOOPS:
        middle = median(changes[loop])
        if most is None:
            figures.show(f"{name}: {loop}", f"{middle:+.1%}", interval(changes[loop]))
        else:
            figures.judge(f"{name}: {loop}", f"{middle:+.1%}", middle <= most,
                          f"at most {most:.0%}", interval(changes[loop]))


def slowdown(bench, figures):
    loops = bench.programs.build("bench/loops", extra="-pthread")
    with ExitStack() as stack:
        program = stack.enter_context(Process("taskset", "-c", os.cpu_count() - 1, loops,
                                              stdin=PIPE, stdout=PIPE))
        if receiver := os.environ.get("PEER_RECEIVER"):
            stack.enter_context(Process("sh", "-c", f"exec {receiver}"))
        figures.heading(f"medians of {ROUNDS} rounds, and their 95% intervals")
        show(figures, "no profiler", measure(bench, program, None, 0))
        for rate_hz in RATES:
            figures.heading(f"at {rate_hz} Hz")
            changes = {name: measure(bench, program, command, rate_hz)
                       for name, command in PROFILERS.items() if command}
            for name, its in changes.items():
                show(figures, name, its, 0.03 if (name, rate_hz) == ("sonde", 19) else None)
            for loop in LOOPS[1:] if rate_hz == 19 and "peer" in changes else ():
                gap = median(changes["sonde"][loop]) - median(changes["peer"][loop])
                figures.judge(f"sonde less the peer: {loop}", f"{gap:+.1%}", gap <= 0, "at most 0")


if __name__ == "__main__":
    sys.exit(run_parts(slowdown))
