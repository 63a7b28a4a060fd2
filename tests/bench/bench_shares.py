"""Shares against those that a workload is known to have."""

import sys

from bench.figures import Figures
from bench.profilers import RATE_HZ, workbench
from support.recording import Recording

MOST_POINTS = 3


def capture(bench, *arguments, rate_hz=RATE_HZ):
    with Recording(bench.programs.build("stacks/shares"), *arguments, folder=bench.folder,
                   options=["-F", rate_hz]) as recording:
        return recording.finish()


def compare(figures, what, profile, wanted, truth):
    seen = profile.share(wanted)
    figures.judge(what, f"{seen:.1%}", 100 * abs(seen - truth) <= MOST_POINTS,
                  f"{truth:.1%} ± {MOST_POINTS}", f"of {profile.total} samples")


def main():
    figures = Figures()
    with workbench() as bench:
        figures.heading("shares of CPU time")
        for split in [(75, 25), (90, 9, 1)]:
            profile = capture(bench, "split", 5000, *split)
            used = [int(word) for word in profile.stdout.split()]
            for name, part, _ in zip(["first", "second", "third"], used, split):
                compare(figures, f"{'/'.join(map(str, split))}: {name}", profile, name,
                        part / sum(used))
        compare(figures, "a quarter of each sampling period",
                capture(bench, "in_step", 5000, 10**9 // RATE_HZ), "quarter", 0.25)
        compare(figures, "a quarter of every 10 ms, at 99 Hz",
                capture(bench, "in_step", 40000, 10**7, rate_hz=99), "quarter", 0.25)
        profile = capture(bench, "udp", 20000)
        user, system = map(int, profile.stdout.split())
        compare(figures, "kernel, in UDP sends, by getrusage", profile,
                lambda sample: sample.kernel_names, system / (user + system))
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
