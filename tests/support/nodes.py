"""The releases of Node that tests run, its fixtures, and the JavaScript frames of a sample."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support import FIXTURES
from support.processes import run

SOURCES = FIXTURES / "runtimes/node"
WORK = SOURCES / "work.js"
TIERS = {"interpreter": ["--no-sparkplug", "--no-maglev", "--no-opt"],
         "sparkplug": ["--always-sparkplug", "--no-maglev", "--no-opt"],
         # Maglev's own table gives a loop's line to all of a loop that it was entered in.
         "maglev": ["--no-turbofan", "--no-maglev-osr"], "turbofan": ["--no-maglev"]}
# The young generation is then collected every few milliseconds, on the main thread.
BUSY_COLLECTOR = ["--max-semi-space-size=1", "--single-threaded"]
# Names are read while the process lives, which on a busy machine may take longer than a test runs.
LINGER = ["--require", SOURCES / "linger.js"]


@dataclass(frozen=True)
class Node:
    path: Path
    version: tuple

    def __str__(self):
        return f"node{self.version[0]}.{self.version[1]}"

    def work(self, *parts, flags=()):
        return self.command(*flags, WORK, *parts)

    def command(self, *words):
        return [self.path, *LINGER, *(word for word in words
                                      if word != "--no-maglev" or self.version[0] >= 20)]

    @property
    def tiers(self):
        return [tier for tier in TIERS if tier != "maglev" or self.version[0] >= 24]

    def has_lines(self, tier):
        return tier != "maglev" or self.version >= (24, 21)


def _node(path):
    version = re.findall(r"\d+", run(path, "--version").check().stdout)
    return Node(Path(path).resolve(), tuple(map(int, version)))


@cache
def installed():
    """Those that SONDE_NODES lists, with colons between, or else the one on the PATH."""
    listed = os.environ.get("SONDE_NODES") or shutil.which("node") or ""
    return [_node(path) for path in listed.split(":") if path]


def lines_of(comment):
    return {number for number, line in enumerate(WORK.read_text().splitlines(), 1)
            if line.endswith(f"// {comment}")}


def js_frames(sample):
    return [frame for frame in sample.frames if frame.module == "[node]"]


def own_frames(sample):
    """Those of the fixture's named functions."""
    return [frame for frame in js_frames(sample)
            if frame.file == str(WORK) and not frame.name.startswith("(")]


def own_names(sample):
    return [frame.name for frame in own_frames(sample)]


def is_flawed(sample):
    """It says that it lacks something."""
    return sample.truncated or sample.has("[node]+0x0")


def making(node, milliseconds):
    return node.work("made", milliseconds, flags=["--expose-gc", "--compact-on-every-full-gc"])


def judge_making(profile):
    """The samples in a function that the part `made` has made, and those with another's name."""
    judged, wrong = 0, []
    for sample in profile.samples:
        match = re.search(r"\bmade(\d+) caller(\d+)", " ".join(
            frame.name for frame in js_frames(sample)))
        if match:
            judged += sample.count
            if int(match[1]) % 13 != int(match[2]):
                wrong.append(sample)
    return judged, wrong
