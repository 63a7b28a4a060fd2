"""`sonde report` beside `go tool pprof -top`, and the flame graph, on 200,000 different stacks."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.figures import Figures
from support import SONDE
from support.browser import Browser
from support.made_up import At, MadeUp
from support.processes import run
from support.programs import GO_ENVIRONMENT
from support.reports import PPROF_TOP, disagreements, pprof_rows

STACKS = 200_000
FUNCTIONS = 20_000
RUNS = 3
ZOOMS = 6

# Notes the time that each picture of a zoom takes to lay out and paint.
TIME_DRAWING = """
const draw = graph.draw.bind(graph);
window.drawings = [];
graph.draw = () => {
    const start = performance.now();
    draw();
    drawings.push(performance.now() - start);
};
"""


def make_profile(path):
    """Random walks through a call graph in which some callees are far likelier than others."""
    chance = random.Random(7)
    profile = MadeUp()
    sites = [[profile.location(At(f"app::Module{number % 97}::method_{number}",
                                  f"/src/file_{number % 500}.cc", 10 + line))
              for line in range(3)] for number in range(FUNCTIONS)]
    callees = [chance.choices(range(FUNCTIONS), k=6) for _ in range(FUNCTIONS)]
    stacks = set()
    while len(stacks) < STACKS:
        function, stack = 0, []
        for branch in chance.choices(range(6), [60, 20, 10, 5, 3, 2], k=chance.randint(10, 50)):
            stack.append(sites[function][branch % 3])
            function = callees[function][branch]
        stacks.add(tuple(stack))
    for stack in sorted(stacks, key=hash):
        profile.add_locations(stack, chance.randint(1, 5), comm="app",
                              thread=f"worker-{chance.randrange(8)}")
    return profile.save(path)


def cost(*command):
    """Wall seconds, CPU seconds and peak MiB. GNU time measures without this process's memory."""
    start = time.monotonic()
    result = run("/usr/bin/time", "-f", "%U %S %M", *command, stdout=subprocess.DEVNULL,
                 env=GO_ENVIRONMENT, timeout=600).check()
    user, system, peak = map(float, result.stderr.split()[-3:])
    return time.monotonic() - start, user + system, peak / 1024


def compare_with_pprof(figures, path):
    figures.heading(f"A table of {STACKS:,} stacks, the best of {RUNS} runs")
    expected = pprof_rows(path, "-unit=ns")
    wrong = disagreements(run(SONDE, "report", "--raw", path).check().stdout, expected)
    figures.judge("rows that differ from pprof's", len(wrong), not wrong and len(expected) > 1000,
                  "none", f"of {len(expected):,}")
    pprof = ["go", "tool", "pprof", *PPROF_TOP, path]
    runs = [(cost(SONDE, "report", path), cost(*pprof)) for _ in range(RUNS)]
    ours, theirs = ([min(column) for column in zip(*side)] for side in zip(*runs))
    kinds = [("wall time", "s"), ("CPU time", "s"), ("memory", "MiB")]
    for index, (what, unit) in enumerate(kinds):
        ratio = theirs[index] / ours[index]
        row = f"pprof's {what} over sonde's", f"{ratio:.1f}x"
        detail = f"{theirs[index]:.2f} and {ours[index]:.2f} {unit}"
        if index:
            figures.show(*row, detail)
        else:
            figures.judge(*row, ratio >= 3, "at least 3x", detail)


def open_and_count_cpu(browser, page):
    """Seconds on the page's own thread, which other load on the machine does not stretch."""
    ask = browser.driver.execute_cdp_cmd
    browser.driver.get("about:blank")
    ask("Performance.disable", {})
    ask("Performance.enable", {"timeDomain": "threadTicks"})
    browser.driver.get(page.as_uri())
    browser.settle()
    metrics = ask("Performance.getMetrics", {})["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def time_flame_graph(figures, path):
    page = path.with_suffix(".html")
    figures.heading("Its flame graph, in headless Chromium with no GPU")
    figures.show("writing the page", f"{cost(SONDE, 'report', path, '-o', page)[0]:.2f} s",
                 f"{os.path.getsize(page) / 2**20:.1f} MiB")
    with Browser() as browser:
        loads, work = [], []
        for _ in range(RUNS):
            work.append(open_and_count_cpu(browser, page))
            loads.append(browser.run("return performance.getEntriesByName('drawn')[0].startTime"))
        figures.judge("from opening until it is drawn", f"{min(loads):.0f} ms", min(loads) < 1000,
                      "under 1 s", f"the slowest of {RUNS}: {max(loads):.0f} ms")
        figures.show("CPU time of that and the table", f"{1000 * min(work):.0f} ms")
        browser.run(TIME_DRAWING)
        for step in range(ZOOMS):
            browser.point_at(browser.run(f"return graph.rows[{2 * step + 2}][0].text"), click=True)
        browser.click("#reset")
        drawings = browser.run("return drawings")
        median = statistics.median(drawings)
        figures.judge("a picture during a zoom, median", f"{median:.1f} ms", median < 1000 / 60,
                      "under 16.7 ms", f"the slowest of {len(drawings)}: {max(drawings):.0f} ms")


def main():
    figures = Figures()
    with tempfile.TemporaryDirectory() as folder:
        path = make_profile(Path(folder) / "large.pprof")
        compare_with_pprof(figures, path)
        time_flame_graph(figures, path)
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
