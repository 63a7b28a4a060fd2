"""record --off-cpu: its times against a workload's own, and its cost beside bcc's offcputime."""

import os
import statistics
import sys
import time
from contextlib import contextmanager, nullcontext

from bench.figures import Figures
from bench.profilers import workbench
from support.processes import Process, run, wait_for
from support.recording import Recording
from support.waits import measured, time_in

MOST_ERROR = 0.03
ROUNDS = 7


def judge_times(figures, bench, program, mode, milliseconds, functions):
    with Recording(program, mode, milliseconds, folder=bench.folder,
                   options=["--off-cpu"]) as recording:
        profile = recording.finish()
    for function, what in functions.items():
        own = measured(profile.stdout)[function]
        error = time_in(profile, function) / own.off_cpu_ns - 1
        figures.judge(what, f"{error:+.2%}", abs(error) <= MOST_ERROR, f"within {MOST_ERROR:.0%}",
                      f"of {own.off_cpu_ns / 1e6:.0f} ms in {own.switches} switches; "
                      f"it counted {profile.count(function)}")


@contextmanager
def under_sonde(bench, pid):
    with Recording(folder=bench.folder, options=["--off-cpu", "-p", pid]) as recording:
        recording.wait_until_sampling()
        yield


@contextmanager
def under_offcputime(_, pid):
    with Process("offcputime", "-p", pid, 100) as tool:
        wait_for(lambda: "anon_inode:bpf_link" in tool.open_files() or not tool.running,
                 "offcputime to attach")
        assert tool.running, tool.end()
        yield


def time_stopped(bench, profiler, *command):
    """Starts the command once the profiler is ready, and gives its output."""
    with Process("sh", "-c", 'echo ready; read _ <"$0"; exec "$@"', bench.folder / "go",
                 *command) as workload:
        workload.wait_for_output("ready")
        with profiler(bench, workload.pid):
            time.sleep(0.1)
            (bench.folder / "go").write_text("\n")
            return workload.wait().check().stdout


def show_slowdown(figures, bench, program):
    """On one CPU, where nothing but the switches takes time."""
    prefix = ["taskset", "-c", min(os.sched_getaffinity(0))]
    profilers = {"alone": lambda *_: nullcontext(), "sonde": under_sonde,
                 "offcputime": under_offcputime}
    trips = {name: [] for name in profilers}
    for _ in range(ROUNDS):
        for name, profiler in profilers.items():
            output = time_stopped(bench, profiler, *prefix, program, "ping-pong", 500)
            trips[name].append(measured(output)["in_ping_pong"].wall_ns / int(output.split()[-1]))
    figures.heading(f"a round trip through two pipes, on one CPU; medians of {ROUNDS}")
    alone = statistics.median(trips["alone"])
    for name, each in trips.items():
        figures.show(name, f"{statistics.median(each) / alone:.2f}×",
                     f"{statistics.median(each):.0f} ns; from {min(each):.0f} to {max(each):.0f}")


def main():
    figures = Figures()
    with workbench() as bench:
        program = bench.programs.build("runtimes/waits", extra="-pthread")
        figures.heading("time off the CPU, against the thread's own clocks")
        judge_times(figures, bench, program, "three", 300, {
            "in_sleep": "a sleep", "in_mutex": "a contended mutex", "in_pipe": "a pipe read"})
        judge_times(figures, bench, program, "naps", 2000, {
            "in_naps": "sleeps of 100 µs", "in_long_nap": "a long one in the same call"})
        judge_times(figures, bench, program, "rivals", 2000, {"in_spin": "being preempted"})
        run("mkfifo", bench.folder / "go").check()
        show_slowdown(figures, bench, program)
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
