"""The agent in virtual machines with 2 and 16 CPUs, of which the last one is busy."""

import re
import sys

from bench.profilers import run_parts
from support import REPOSITORY
from support.agents import windows
from support.processes import run
from vm.guest import Guest
from vm.kernels import KERNELS

SECONDS = 40
RATE_HZ = 19
SCRIPT = f"""
    interrupts() {{
        awk '/CAL:/ {{ for (i = 2; i <= NF; i++) n += $i; print n }}' /proc/interrupts
    }}
    count() {{
        cat /proc/$agent/task/*/status | awk '/^voluntary/ {{ n += $2 }} END {{ print n }}'
        interrupts
    }}
    sonde agent --dir windows 2>log & agent=$!
    until grep -q Sampling log; do kill -0 $agent; sleep 1; done
    taskset -c $(($(nproc) - 1)) spin 9999999 & spin=$!
    sleep 20; count; sleep {SECONDS}; count
    kill -STOP $spin; cut -d' ' -f1 /proc/$spin/schedstat
    kill $agent; wait $agent; kill -CONT $spin
    sleep 5; interrupts; sleep {SECONDS}; interrupts
    kill -KILL $spin
"""


def measure(bench, figures, cpus):
    """Wake-ups a second, and interrupts with the agent and without."""
    kernel = next(each for each in KERNELS if str(each) == "6.12-amd64")
    folder = bench.folder / str(cpus)
    folder.mkdir()
    guest = Guest(kernel, folder, cpus=cpus)
    try:
        outcome = guest.run(SCRIPT, [bench.programs.build("spin")]).check()
    finally:
        guest.stop()
    *counts, charged_ns, first, last = map(int, re.findall(r"^\d+$", outcome.stdout, re.M))
    samples = sum(window.by("comm")["spin"] for window in windows(outcome.folder / "windows"))
    error = samples / RATE_HZ / (charged_ns / 1e9) - 1
    figures.judge(f"{cpus} CPUs: sampled against charged", f"{error:+.1%}", abs(error) <= 0.03,
                  "within 3%", f"{samples} samples")
    return [(after - before) / SECONDS
            for before, after in [*zip(counts, counts[2:]), (first, last)]]


def cpus(bench, figures):
    run(REPOSITORY / "packaging/setup.sh", "static", "vm", timeout=900).check()
    figures.heading(f"the agent at {RATE_HZ} Hz, for {SECONDS} s after its first 20")
    few, many = measure(bench, figures, 2), measure(bench, figures, 16)
    figures.judge("its wake-ups a second", f"{many[0]:.1f}", many[0] <= 1.5 * few[0],
                  f"near the {few[0]:.1f} of 2 CPUs")
    figures.judge("function-call interrupts a second that it adds", f"{many[1] - many[2]:.1f}",
                  many[1] - many[2] <= 1.5 * (few[1] - few[2]),
                  f"near the {few[1] - few[2]:.1f} of 2 CPUs",
                  f"without it {many[2]:.1f} and {few[2]:.1f}")


if __name__ == "__main__":
    sys.exit(run_parts(cpus))
