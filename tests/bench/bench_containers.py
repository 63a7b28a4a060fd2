"""Each container's total against its cgroup's account, and how cost grows with containers."""

import sys
import time
from contextlib import ExitStack

from bench.figures import Figures
from bench.profilers import RATE_HZ, workbench
from support.containers import Cgroups, Runc, install, overlay, write_docker_file
from support.processes import Process
from support.recording import Recording

APP = "/app"
MOST_ERROR = 0.03
FEW, MANY = 20, 200
MILLISECONDS_EACH = 60


class Fleet(ExitStack):
    """Containers of one image, each on an overlay of its own, that wait to be told to work."""

    def __init__(self, bench, name):
        super().__init__()
        self.folder = bench.folder / name
        self.program = bench.programs.build("stacks/lives", extra="-pthread")
        self.image = install(self.folder / "image", APP, self.program)
        self.cgroups = self.enter_context(Cgroups())
        self.containers = {}

    def start(self, name, milliseconds):
        root = self.enter_context(overlay(self.folder / name, self.image))
        container = self.enter_context(
            Runc(self.folder, self.cgroups, root, APP, "paused", milliseconds))
        write_docker_file(self.folder, container.id, name)
        container.wait_for_output("ready")
        self.containers[name] = container

    def tell(self, word):
        for name in self.containers:
            (self.folder / name / "merged" / word).touch()

    def record(self, *target):
        recording = self.enter_context(Recording(folder=self.folder, options=[
            "-F", RATE_HZ, "--host-root", self.folder, *target]))
        recording.wait_until_sampling()
        return recording

    def charged_ns(self):
        return {name: self.cgroups.cpu_ns(each.cgroup) for name, each in self.containers.items()}


def compare_totals(bench, figures):
    with Fleet(bench, "three") as fleet:
        fleet.enter_context(Process(fleet.program, "once", 600000))
        fleet.start("one", 3000)
        fleet.start("two", 6000)
        everything, filtered = fleet.record("-a"), fleet.record("--container", "two")
        before = fleet.charged_ns()
        fleet.tell("ready")
        fleet.start("three", 4000)
        fleet.tell("ready")
        for container in fleet.containers.values():
            container.wait_for_output("done")
        after = fleet.charged_ns()
        profile, alone = everything.stop(), filtered.stop()
    figures.heading("three containers, the last started mid-capture, and a busy outsider")
    for name, captured in [*((name, profile) for name in after), ("two", alone)]:
        sampled = captured.by("container_id")[fleet.containers[name].id] * captured.period
        charged = after[name] - before.get(name, 0)
        figures.judge(f"{name}{', alone' if captured is alone else ''}: off its account by",
                      f"{sampled / charged - 1:+.1%}", abs(sampled / charged - 1) <= MOST_ERROR,
                      f"within {MOST_ERROR:.0%}", f"{sampled / 1e9:.2f} s of {charged / 1e9:.2f} s")
    others = alone.total - alone.by("container")["two"]
    figures.judge("--container two: samples of others", others, not others, "none",
                  f"of {alone.total}")


def seconds_to_let_go(recording):
    def holds_any():
        return any(name.endswith(APP) for name in recording.open_files())

    assert holds_any(), "sonde holds no container's program"
    start = time.monotonic()
    while holds_any():
        time.sleep(0.02)
    return time.monotonic() - start


def measure_cost(bench, count):
    with Fleet(bench, f"fleet-{count}") as fleet:
        for number in range(count):
            fleet.start(f"c{number}", MILLISECONDS_EACH)
        recording = fleet.record("--cgroup", fleet.cgroups.top)
        fleet.tell("ready")
        for container in fleet.containers.values():
            container.wait_for_output("done")
        fleet.tell("done")
        seconds = seconds_to_let_go(recording)
        profile = recording.stop()
    assert len(profile.by("container")) == count, profile
    return profile, seconds


def compare_costs(bench, figures):
    (few, few_seconds), (many, many_seconds) = (measure_cost(bench, n) for n in (FEW, MANY))
    growth = many.total / few.total
    figures.heading(f"{MANY} containers against {FEW}: {many.total} samples against {few.total}")
    for what, cost, unit in [
        ("CPU time", lambda stats: stats["cpu_seconds"], "s"),
        ("memory", lambda stats: (stats["peak_rss_bytes"] + stats["bpf_map_bytes"]) / 2**20, "MiB"),
    ]:
        ratio = cost(many.stats) / cost(few.stats)
        figures.judge(what, f"{ratio:.1f}x", ratio <= growth, f"at most {growth:.1f}x",
                      f"{cost(many.stats):.2f} {unit} against {cost(few.stats):.2f} {unit}")
    named = many.share(["hot", "work", "paused", "main"])
    figures.show("samples in hot(), named up to main()", f"{named:.1%}")
    for count, seconds in ((FEW, few_seconds), (MANY, many_seconds)):
        figures.judge(f"letting go after {count} exit at once", f"{seconds:.2f} s", seconds <= 2,
                      "at most 2 s")


def main():
    figures = Figures()
    with workbench() as bench:
        compare_totals(bench, figures)
        compare_costs(bench, figures)
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
