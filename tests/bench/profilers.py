"""Runs a workload under sonde or perf, and measures both from outside."""

import os
import re
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from bench.figures import Figures
from bench.workloads import TIMEOUT
from support import SONDE, roots
from support.processes import Process
from support.profile import KERNEL_START, Profile
from support.programs import Programs

RATE_HZ = 999
PERF_FRAME = re.compile(r"\s+([0-9a-f]+) (.*) \((.*)\)")
PERF_LOST = re.compile(r".*PERF_RECORD_LOST lost (\d+)")
WRITE_PEAK = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open("peak.kib", "w"))
"""


@dataclass
class Measurement:
    stacks: roots.Tally
    target_seconds: float  # the CPU time that the kernel charged to the workload
    own_seconds: float  # and to the profiler's processes
    profile: Optional[Profile] = None
    peak_bytes: int = 0  # sonde's with its maps and shared pages counted often; perf script's

    @property
    def cost_seconds(self):
        """The kernel charges time in the sampling interrupt to the workload.

        Ours is added back here; perf's is not known, and goes free.
        """
        stats = self.profile.stats if self.profile else {}
        return self.own_seconds + stats.get("samples", 0) * stats.get("bpf_ns_per_sample", 0) / 1e9


def _tally_perf(lines):
    result, kernel_names, root = roots.Tally(), [], None
    for line in lines:
        if lost := PERF_LOST.match(line):
            result.broken["lost"] += int(lost[1])
        elif frame := PERF_FRAME.match(line):
            address = int(frame[1], 16)
            if address < KERNEL_START:
                root = (frame[3], address, frame[2])
            elif not root:
                kernel_names.append(frame[2])
        elif not line.strip():
            if root and roots.is_root(*root):
                result.whole += 1
            elif roots.is_in_exec_or_exit(kernel_names):
                result.stackless += 1
            else:
                result.broken["short"] += 1
            kernel_names, root = [], None
    return result


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.programs = Programs(folder)
        # Static, since perf loses its way in a C library that was also mapped before an exec.
        self._charged = self.programs.build("bench/charged", extra="-static-pie")

    def run(self, *command, drive=None, prefix=(), **options):
        """The CPU seconds of the command and all that it started."""
        with Process(*prefix, self._charged, "all.seconds", *command, cwd=self.folder,
                     **options) as process:
            if drive:
                drive(process)
            process.wait(TIMEOUT).check()
        return float((self.folder / "all.seconds").read_text())

    def _profile(self, profiler, workload):
        seconds = self.run(*profiler, "--", self._charged, "target.seconds", *workload.command,
                           drive=workload.drive)
        target = float((self.folder / "target.seconds").read_text())
        return target, seconds - target

    def sonde(self, workload, *options):
        seconds = self._profile([SONDE, "record", "-F", RATE_HZ, "-o", "sonde.pb.gz", "--stats",
                                 "stats.json", *options], workload)
        profile = Profile.load(self.folder / "sonde.pb.gz", self.folder / "stats.json")
        return Measurement(roots.tally(profile), *seconds, profile,
                           profile.stats["peak_rss_bytes"] + profile.stats["bpf_map_bytes"])

    def perf(self, workload, copy_bytes):
        """perf gets a buffer large enough to lose little, and sonde's limit on depth."""
        target, recording = self._profile(
            ["perf", "record", "-e", "cpu-clock", "-F", RATE_HZ, "-m", "32M", "--no-buildid-cache",
             "--call-graph", f"dwarf,{copy_bytes}", "-o", "perf.data"], workload)
        with tempfile.TemporaryFile("w+", dir=self.folder, errors="replace") as text:
            script = self.run("perf", "script", "--no-inline", "--max-stack", 1024,
                              "--show-lost-events", "-F", "tid,ip,sym,dso", "-i", "perf.data",
                              stdout=text, prefix=[sys.executable, "-c", WRITE_PEAK])
            (self.folder / "perf.data").unlink()
            text.seek(0)
            return Measurement(_tally_perf(text), target, recording + script,
                               peak_bytes=1024 * int((self.folder / "peak.kib").read_text()))


@contextmanager
def workbench():
    if os.geteuid():
        sys.exit("this benchmark needs root: run `sudo make bench`")
    # Neither profiler may wait for a server of debug files.
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as folder:
        yield Bench(Path(folder))


def run_parts(*usual, on_request=()):
    """Runs the usual functions, or those that PARTS in the environment names. Gives the status."""
    parts = {part.__name__: part for part in (*usual, *on_request)}
    names = os.environ.get("PARTS", "").split() or [part.__name__ for part in usual]
    if unknown := set(names) - set(parts):
        return f"no part '{min(unknown)}'. PARTS takes any of: {' '.join(parts)}"
    figures = Figures()
    with workbench() as bench:
        for name in names:
            parts[name](bench, figures)
    return figures.finish()
