"""Judges whether stacks reach their thread's first frame, without asking the profiler."""

import re
import struct
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from support.cuts import is_unready
from support.processes import run
from support.sampling import assert_rare

# The code at an ELF entry point makes its last call within this many bytes.
ENTRY_BYTES = 80
# Where Go starts a goroutine or a thread, or starts afresh on a thread's system stack.
GO_ROOTS = re.compile(r"runtime\.(goexit|rt0_go|mstart|clone|mcall|morestack)(\.abi0)?")
# gccgo starts a goroutine in one of these.
GCCGO_ROOTS = {"runtime.main", "runtime.kickoff"}
# With one of these on its kernel stack, a task may have no user stack.
EXEC_OR_EXIT = re.compile(r"do_(group_)?exit|do_task_dead|__(x64|arm64)_sys_(execve(at)?|exit.*)")
PT_LOAD = 1
# By ELF class, the file's header and a segment's.
ELF_FORMATS = {1: ("<24xII12xH", "<III4xI12x"), 2: ("<24xQQ16xH", "<I4xQQ8xQ16x")}


@cache
def _layout(path, _changed_ns):
    """The entry point, and each segment as (file offset, ELF address, size)."""
    with open(path, "rb") as file:
        start = file.read(64)
        header, segment = ELF_FORMATS[start[4]]
        entry, table, count = struct.unpack_from(header, start)
        file.seek(table)
        headers = struct.iter_unpack(segment, file.read(struct.calcsize(segment) * count))
    return entry, [header[1:] for header in headers if header[0] == PT_LOAD]


@cache
def _thread_entries(path):
    """The functions of a C library that, by readelf, say that they have no caller."""
    # readelf's status is 1 after a mere warning.
    frames = run("readelf", "--debug-dump=frames,no-follow-links", path).stdout
    spans = (re.search(r"FDE .*pc=(\w+)\.\.(\w+)", entry) for entry in frames.split("\n\n")
             if re.search(r"DW_CFA_undefined: r(8 .eip|16 |30 )", entry))
    return [range(int(span[1], 16), int(span[2], 16)) for span in spans if span]


def is_root(path, file_offset, name):
    if GO_ROOTS.fullmatch(name) or (name in GCCGO_ROOTS and "libgo.so" in path):
        return True
    if not path.startswith("/") or not Path(path).is_file():
        return False
    entry, segments = _layout(path, Path(path).stat().st_mtime_ns)
    for offset, start, size in segments:
        if offset <= file_offset < offset + size:
            address = file_offset - offset + start
            return 0 <= address - entry < ENTRY_BYTES or (
                Path(path).name.startswith("libc.so")
                and any(address in span for span in _thread_entries(path)))
    return False


def is_in_exec_or_exit(kernel_names):
    return any(map(EXEC_OR_EXIT.fullmatch, kernel_names))


@dataclass
class Tally:
    whole: int = 0
    broken: Counter = field(default_factory=Counter)  # by reason; lost samples too
    stackless: int = 0  # inside exec or exit, and no part of the share

    @property
    def total(self):
        return self.whole + self.broken.total()

    @property
    def share(self):
        assert self.total, "no user stacks"
        return self.whole / self.total

    def __str__(self):
        reasons = ", ".join(f"{count} {why}" for why, count in self.broken.most_common(4))
        return f"of {self.total}" + (f"; {reasons}" if reasons else "")


def is_newborn(sample):
    """A new thread starts in its parent's call, before the code whose table says so. Once it has
    left the kernel, only its id under --threads tells it from a main thread that creates it."""
    if len(sample.user_frames) != 1 or "clone" not in sample.user_frames[0].name:
        return False
    is_thread = sample.labels.get("tid", sample.labels["pid"]) != sample.labels["pid"]
    return "ret_from_fork" in sample.kernel_names or (
        is_thread and not any("clone" in name for name in sample.kernel_names))


def fault_of(sample, locate=str):
    """Why its stack is not whole, or None. `locate` gives the file that has a mapping's path."""
    if sample.lost:
        return "lost"
    if sample.truncated:
        return sample.truncated
    if not sample.user_frames:
        return "no user frames"
    if is_newborn(sample):
        return None
    root = sample.user_frames[-1]
    at = root.mapping
    if at and is_root(str(locate(at.path)), root.address - at.start + at.file_offset, root.name):
        return None
    return f"called whole, but ends in {root.name or root.module}"


def tally(profile, locate=str):
    """A stack is whole only if sonde says so and its last frame is a known root."""
    result = Tally()
    for sample in profile.samples:
        fault = fault_of(sample, locate)
        if not fault:
            result.whole += sample.count
        elif fault == "no user frames" and is_in_exec_or_exit(sample.kernel_names):
            result.stackless += sample.count
        else:
            result.broken[fault] += sample.count
    return result


def assert_whole(profile, rate=0, locate=str, excused=lambda sample: False):
    """No stack is cut because sonde was not ready for it. A few may be at an instruction that no
    rule describes: `rate` is the share of its time that the program spends at those."""
    judged = [sample for sample in profile.samples if not excused(sample)
              and (sample.user_frames or sample.truncated
                   or not is_in_exec_or_exit(sample.kernel_names))]
    total = sum(sample.count for sample in judged)
    assert total >= 50, f"too few samples: {profile!r}"
    unready = list(filter(is_unready, judged))
    assert not unready, (unready[:10], profile)
    assert_rare([sample for sample in judged if fault_of(sample, locate)], total, rate)
