"""Whether bursts can be found, what times cost, and how fast the page browses them. PARTS may add
`burst_in_store`, which takes an hour."""

import os
import random
import statistics
import sys
import time

from bench.profilers import run_parts
from bench.workloads import TIMEOUT
from support import FIXTURES, SONDE
from support.agents import Agent, put_window, window_name, window_paths
from support.browser import Browser
from support.containers import Cgroups
from support.made_up import At, MadeUp
from support.processes import Process, run
from support.reports import bursts, figures as rows_of

CAPTURE_SECONDS = 60
STORE_SECONDS = int(os.environ.get("STORE_SECONDS", 3600))
COST_SECONDS = int(os.environ.get("COST_SECONDS", 60))
DAY_WINDOWS = 8640
# Ten seconds of 16 busy CPUs at 19 Hz.
BUSY_SAMPLES = 3040
COMPILE = ["clang++", "-O2", "-c", FIXTURES / "heavy.cpp", "-o", "heavy.o"]


def judge_burst(figures, what, source):
    def self_time(*options):
        text = run(SONDE, "report", source, "--raw", *options, timeout=TIMEOUT).check().stdout
        return rows_of(text).get("burst", (0,))[0]

    found = bursts(run(SONDE, "report", source, "--timeline", timeout=TIMEOUT).check().stdout)
    held = [self_time("--since", since, "--until", until) / self_time()
            for since, until, function in found if function == "burst"]
    figures.share_at_least(what, max(held, default=0), 0.9, f"--timeline lists {found}")


def burst_in_capture(bench, figures):
    figures.heading(f"A burst of 200 ms in a capture of {CAPTURE_SECONDS} s")
    for rate in (99, 999):
        bench.run(SONDE, "record", "-F", rate, "-o", "burst.pb.gz", "--",
                  bench.programs.build("burst"), 600 * CAPTURE_SECONDS, 200, 400 * CAPTURE_SECONDS)
        judge_burst(figures, f"in the range that is listed, at {rate} Hz",
                    bench.folder / "burst.pb.gz")


def burst_in_store(bench, figures):
    figures.heading(f"A burst of 2 s in {STORE_SECONDS} s of the agent's store, at 19 Hz")
    with Cgroups() as cgroups:
        cgroups.make("")
        with Agent("--cgroup", cgroups.top, "--dir", bench.folder / "hour") as agent:
            agent.wait_until_sampling()
            run(*cgroups.command("", bench.programs.build("burst"), 600 * STORE_SECONDS, 2000,
                                 400 * STORE_SECONDS), timeout=2 * STORE_SECONDS).check()
            agent.stop()
    judge_burst(figures, "in the range that is listed", bench.folder / "hour")


def size(bench, figures):
    figures.heading("The size of a profile with times over that without, at 999 Hz")
    for what, command in [("clang++", COMPILE),
                          ("one hot loop, 10 s", [bench.programs.build("spin"), 10000])]:
        bench.run(SONDE, "record", "-o", "timed.pb.gz", "--", *command)
        bare = MadeUp.load(bench.folder / "timed.pb.gz")
        bare.message.ClearField("timeline")
        sizes = [os.path.getsize(path) for path in (bench.folder / "timed.pb.gz",
                                                    bare.save(bench.folder / "bare.pb.gz"))]
        figures.judge(what, f"{sizes[0] / sizes[1]:.2f}x", sizes[0] <= 1.5 * sizes[1],
                      "at most 1.5x", f"{sizes[0]:,} and {sizes[1]:,} bytes")


def cpu_ns(agent):
    return sum(int(open(f"/proc/{pid}/task/{task}/schedstat").read().split()[0])
               for pid in (agent.pid, *agent.children())
               for task in os.listdir(f"/proc/{pid}/task"))


def cost(bench, figures):
    figures.heading(f"Two agents at 19 Hz on the same compilers, for {COST_SECONDS} s once warm")
    loop = "while :; do " + " ".join(map(str, COMPILE)) + "; done"
    with Cgroups() as cgroups:
        cgroups.make("")
        with Agent("--cgroup", cgroups.top, "--dir", bench.folder / "timed") as timed, Agent(
                "--cgroup", cgroups.top, "--dir", bench.folder / "bare", "--no-timeline"
        ) as bare, Process(*cgroups.command("", "sh", "-c", loop), cwd=bench.folder):
            time.sleep(25)
            before = [cpu_ns(each) for each in (timed, bare)]
            time.sleep(COST_SECONDS)
            used = [cpu_ns(each) - start for each, start in zip((timed, bare), before)]
    figures.judge("CPU time with times over that without", f"{used[0] / used[1]:.2f}x",
                  used[0] <= 1.1 * used[1], "at most 1.1x",
                  f"{used[0] / 1e6:.0f} and {used[1] / 1e6:.0f} ms")
    sizes = [statistics.mean(map(os.path.getsize, window_paths(bench.folder / name)))
             for name in ("timed", "bare")]
    figures.show("the size of a window", f"{sizes[0] / sizes[1]:.2f}x")


def wander(seed, samples, stacks, length_ms):
    """Samples at random times, of random walks 10 to 50 deep through one graph of calls."""
    graph, chance = random.Random(7), random.Random(seed)
    callees = [graph.choices(range(20000), k=6) for _ in range(20000)]
    times = {}
    for _ in range(samples):
        times.setdefault(int(stacks * chance.random()**2), []).append(chance.randrange(length_ms))
    profile = MadeUp()
    for number, its_times in times.items():
        function, stack = 0, []
        for branch in chance.choices(range(6), [60, 20, 10, 5, 3, 2], k=chance.randint(10, 50)):
            stack.append(At(f"app::Module{function % 97}::method_{function}", line=10 + branch))
            function = callees[function][branch]
        profile.tick(stack, its_times, comm=f"service-{number % 8}", pid=100 + number % 8)
    return profile


def shift(window, start_ms):
    window.message.time_nanos, window.message.timeline.start = start_ms * 10**6, start_ms
    return window


def day(bench, figures):
    """Only the hour that is opened has times of its own. The others are links to one window."""
    figures.heading(f"{DAY_WINDOWS:,} stored windows of {BUSY_SAMPLES:,} samples each")
    store, start_ms = bench.folder / "day", (int(time.time()) - 10 * DAY_WINDOWS) * 1000
    kinds = [wander(seed, BUSY_SAMPLES, BUSY_SAMPLES // 2, 10000).lasting(10000)
             for seed in range(12)]
    for number in range(DAY_WINDOWS):
        window = shift(kinds[number % len(kinds)], start_ms + 10000 * number)
        if number < 360:
            real = put_window(store, window, number)
        else:
            os.link(real, store / window_name(window, number))
    with Process("sleep", 600) as idle, Browser() as browser, Agent(
            "-p", idle.pid, "--dir", store, "--max-disk", "10G", "--listen", 0
    ) as agent:
        agent.wait_until_sampling()
        for what, query, most in [
                ("the overview", "seconds=1", 1),
                ("an hour", f"since={start_ms // 1000}&until={start_ms // 1000 + 3600}", 2)]:
            browser.open(agent.url(f"/?{query}"))
            seconds = browser.run("return performance.getEntriesByName('drawn')[0].startTime") / 1e3
            figures.judge(f"from asking until {what} is drawn", f"{seconds:.2f} s", seconds <= most,
                          f"at most {most} s", browser.text("#notice"))
        peak = next(line for line in open(f"/proc/{agent.pid}/status") if "VmHWM" in line)
        figures.show("the agent's peak memory", f"{int(peak.split()[1]) / 1024:.0f} MiB")


def drag(bench, figures):
    figures.heading("A file with a million samples of 100,000 stacks, in Chromium with no GPU")
    path = wander(1, 10**6, 10**5, 600000).lasting(600000).save(bench.folder / "million.pb.gz")
    run(SONDE, "report", path, "-o", path.with_suffix(".html"), timeout=TIMEOUT).check()
    with Browser() as browser:
        browser.open(path.with_suffix(".html").as_uri())
        browser.run("addEventListener('pointerup', () => performance.mark('up'), true)")
        for part in (0.02, 0.2, 0.9):
            times = []
            for start in (0.01, 0.03, 0.05):
                browser.drag(*(browser.place_in("#strip", at) for at in (start, start + part)))
                times.append(browser.run("return performance.measure('', 'up', 'drawn').duration"))
            median = statistics.median(times)
            figures.judge(f"until {part:.0%} of it is drawn, median", f"{median:.0f} ms",
                          median <= 200, "at most 200 ms", f"the slowest: {max(times):.0f} ms")


if __name__ == "__main__":
    sys.exit(run_parts(burst_in_capture, size, cost, day, drag, on_request=(burst_in_store,)))
