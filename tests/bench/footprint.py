"""What a running sonde and its workers take, seen from outside."""

import array
import ctypes
import os
import platform
import re
import time
from contextlib import contextmanager
from pathlib import Path

PAGE = os.sysconf("SC_PAGE_SIZE")
BPF_ENABLE_STATS = 32
PERF_EVENT_PROGRAM = 7
PRESENT = 1 << 63
FRAME_NUMBER = (1 << 55) - 1


def family(pid):
    """The process and its children."""
    return [pid] + [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                    for child in _text(task / "children").split()]


def _text(path):
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _own_cpu_seconds(pid):
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        return 0
    return time.clock_gettime(clock.value)


def cpu_seconds(pid):
    """With that of children that have ended."""
    reaped = sum(map(int, _text(f"/proc/{pid}/stat").rpartition(")")[2].split()[13:15]))
    return sum(map(_own_cpu_seconds, family(pid))) + reaped / os.sysconf("SC_CLK_TCK")


def _fields(text):
    return {name: int(value) for name, value in re.findall(r"(\w+):\s*(\d+)\b", text)}


def _descriptors(pid):
    return map(_text, Path(f"/proc/{pid}/fdinfo").iterdir())


def map_bytes(pid):
    return sum({each["map_id"]: each["memlock"] for each in map(_fields, _descriptors(pid))
                if "map_id" in each}.values())


def _frames(pid):
    """The physical pages that it has mapped, but for those of BPF maps."""
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for line in _text(f"/proc/{pid}/maps").splitlines():
            start, end = (int(word, 16) // PAGE for word in line.split()[0].split("-"))
            if "perf_event" in line:
                yield from ((pid, page) for page in range(start, end))
            elif "bpf-map" not in line and "[vsyscall]" not in line:
                entries = array.array("Q", os.pread(pagemap.fileno(), (end - start) * 8, start * 8))
                yield from (entry & FRAME_NUMBER for entry in entries if entry & PRESENT)


def held_bytes(pid):
    """Resident memory and BPF maps now, each physical page once."""
    return len({frame for each in family(pid) for frame in _frames(each)}) * PAGE + map_bytes(pid)


def reset_peaks(pid):
    for each in family(pid):
        Path(f"/proc/{each}/clear_refs").write_text("5")


def _above_now(pid):
    fields = _fields(_text(f"/proc/{pid}/status"))
    return (fields.get("VmHWM", 0) - fields.get("VmRSS", 0)) * 1024


def peak_bytes(pid):
    """The most that it can have held since `reset_peaks`: as if all had peaked at one moment."""
    return held_bytes(pid) + sum(map(_above_now, family(pid)))


@contextmanager
def bpf_clock():
    """The kernel times BPF programs for as long as this is held."""
    call = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(call, BPF_ENABLE_STATS, ctypes.byref(ctypes.c_int(0)), 4)
    assert fd >= 0, "the kernel would not time BPF programs"
    try:
        yield
    finally:
        os.close(fd)


def bpf_use(pid, program_type=r"\d+"):
    """The seconds and the runs of its programs, under `bpf_clock`."""
    programs = [_fields(info) for info in _descriptors(pid)
                if re.search(rf"\nprog_type:\s*{program_type}\n", info)]
    return (sum(each["run_time_ns"] for each in programs) / 1e9,
            sum(each["run_cnt"] for each in programs))
