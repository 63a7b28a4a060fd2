"""Python: shares against the truth and against py-spy."""

import os
import re
import shutil
import sys
import sysconfig
from collections import Counter

from bench.figures import Figures
from bench.profilers import workbench
from support.processes import Process, run
from support.pythons import WORK, installed, line_of, python_frames
from support.recording import Recording

MOST_POINTS = 3
SPY_FRAME = re.compile(r"(.*) \((.*):(\d+)\)")


def capture(bench, *command, options=()):
    with Recording(*command, folder=bench.folder, cwd=bench.folder, options=options) as recording:
        return recording.finish()


def judge_shares(figures, what, seen, truth, detail):
    """Both count samples by some key."""
    gap, key = max((abs(seen[key] / seen.total() - truth[key] / truth.total()), str(key))
                   for key in {*seen, *truth})
    figures.judge(what, f"{100 * gap:.1f}", 100 * gap <= MOST_POINTS, f"{MOST_POINTS} points",
                  f"{detail}; at {key}")


def judge_split(figures, bench, python):
    profile = capture(bench, python.path, "-B", WORK, 3, "split")
    lines, functions = Counter(), Counter()
    for sample in profile.matching(lambda sample: sample.has(["split", "<module>"])):
        caller = python_frames(sample)[-3:][0]
        lines[caller.line] += sample.count
        functions[caller.name] += sample.count
    detail = f"{lines.total()} samples"
    judge_shares(figures, f"{python}: by function", functions, Counter(major=3, minor=1), detail)
    truth = {line_of("# half"): 2, line_of("# a quarter"): 1, line_of("# the other quarter"): 1}
    judge_shares(figures, f"{python}: by line", lines, Counter(truth), detail)


def leaves_by_py_spy(path):
    leaves = Counter()
    for line in path.read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if leaf := SPY_FRAME.fullmatch(stack.split(";")[-1]):
            name, file, number = leaf.groups()
            leaves[name.rpartition(".")[2], os.path.basename(file), int(number)] += int(count)
    return leaves


def by_function(leaves):
    functions = Counter()
    for (name, file, _), count in leaves.items():
        functions[name, file] += count
    return functions


def judge_against_py_spy(figures, bench):
    """Both watch one process at once, which tokenizes the standard library again and again."""
    spied = bench.folder / "py-spy.txt"
    folders = [sysconfig.get_path("stdlib")] * 50
    with Process(sys.executable, "-m", "tabnanny", *folders) as program, \
            Recording(folder=bench.folder, options=["-F", 499, "-p", program.pid]) as recording:
        recording.wait_until_sampling()
        run("py-spy", "record", "-r", 200, "-d", 20, "-f", "raw", "-o", spied, "-p",
            program.pid).check()
        profile = recording.stop()
    ours, theirs = Counter(), leaves_by_py_spy(spied)
    for sample in profile.matching(python_frames):
        leaf = python_frames(sample)[0]
        ours[leaf.name.rpartition(".")[2], os.path.basename(leaf.file), leaf.line] += sample.count
    detail = f"{ours.total()} and {theirs.total()} samples"
    judge_shares(figures, "by function", by_function(ours), by_function(theirs), detail)
    judge_shares(figures, "by line", ours, theirs, detail)
    figures.show("samples with Python frames", f"{profile.share(python_frames):.1%}")


def main():
    figures = Figures()
    with workbench() as bench:
        figures.heading("Python: the largest gap from a known split, in points")
        for python in installed():
            judge_split(figures, bench, python)
        figures.heading("Python: the largest gap from py-spy's self time, on tabnanny")
        if shutil.which("py-spy"):
            judge_against_py_spy(figures, bench)
        else:
            figures.judge("py-spy", "absent", False, "on the PATH", "pip install py-spy")
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
