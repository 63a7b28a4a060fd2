"""How often `sonde diff --fail-above` fails real captures that it should fail, and others."""

import json
import os
import random
import statistics
import sys

from bench.figures import Figures
from bench.profilers import workbench
from support import SONDE
from support.processes import run

TRIALS = 20
RUNS = 5
LIMIT_PERCENT = 5
# Under a second, which gives each stage about 1,500 samples.
ROUNDS = 80
RATE_HZ = 9999
STAGES = ["hash", "sort", "look_up", "multiply"]


def builds(slower):
    """The work of each stage, in percent."""
    def only(percent):
        return [percent if stage == slower else 100 for stage in STAGES]

    return {"before": only(100), "same": only(100), "quarter": only(140), "all": [110] * 4,
            "one": only(110)}


def capture(folder, program, slower, chance):
    """The builds take turns, so that the machine's slow minutes fall on all of them."""
    folder.mkdir()
    for number in range(RUNS):
        for name, work in chance.sample(list(builds(slower).items()), len(builds(slower))):
            run(SONDE, "record", "-F", RATE_HZ, "-o", folder / f"{name}-{number}.pb.gz", "--",
                program, ROUNDS, *work, timeout=300).check()


def judge(folder, name):
    result = run(SONDE, "diff", "-f", "json", "--fail-above", LIMIT_PERCENT,
                 "--before", *folder.glob("before-*"), "--after", *folder.glob(f"{name}-*"))
    report = json.loads(result.stdout)
    result.check(3 if report["failed"] else 0)
    return report


def failing(report):
    return [row["name"] for row in report["rows"] if row["verdict"] == "fail"]


def count(figures, what, trials, name):
    """A trial is caught if the stage that is slower fails, or with "all", if anything does."""
    def is_caught(folder, slower):
        report = judge(folder, name)
        return report["failed"] if name == "all" else slower in failing(report)

    caught = [slower for folder, slower in trials if is_caught(folder, slower)]
    figures.judge(what, f"{len(caught)} of {len(trials)}", 20 * len(caught) >= 19 * len(trials),
                  "19 in 20", "" if name == "all" else
                  ", ".join(f"{stage} {caught.count(stage)}" for stage in STAGES))


def show(figures, trials):
    """Each trial is its folder and the stage that was slower."""
    same = [judge(folder, "same") for folder, _ in trials]
    alarms = sum(report["failed"] for report in same)
    figures.judge("false alarms", f"{alarms} of {len(same)}", 20 * alarms <= len(same),
                  "at most 1 in 20")
    count(figures, "10% more work, all in one function", trials, "quarter")
    count(figures, "10% more work in every function", trials, "all")
    count(figures, "10% more work in one function alone", trials, "one")
    for name in ["", *STAGES]:
        noise = [row["noise_percent"] for report in same for row in [report, *report["rows"]]
                 if row.get("name", "") == name]
        figures.show(f"the noise of {name or 'the whole'}, median",
                     f"{statistics.median(noise):.1f}%", f"{min(noise):.1f}% to {max(noise):.1f}%")


def main():
    figures, trials, loads = Figures(), [], []
    with workbench() as bench:
        program = bench.programs.build("bench/stages")
        figures.heading(f"{RUNS} runs a side at {RATE_HZ} Hz, with --fail-above {LIMIT_PERCENT}")
        for number in range(TRIALS):
            trials.append((bench.folder / f"trial-{number}", STAGES[number % len(STAGES)]))
            capture(trials[-1][0], program, trials[-1][1], random.Random(number))
            loads.append(os.getloadavg()[0])
        show(figures, trials)
        figures.show("the machine's load, median", f"{statistics.median(loads):.1f}",
                     f"{min(loads):.1f} to {max(loads):.1f}")
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
