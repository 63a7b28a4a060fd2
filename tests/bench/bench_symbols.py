"""`sonde addr2line` beside llvm-symbolizer: CPU time and memory, with nothing kept between runs."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.figures import Figures
from support import SONDE
from support.processes import Process, wait_for
from support.programs import Programs
from support.symbols import large_files, oracle
from vm.archive import Archive, cached

LEAST_SPEED_UP = 2
MOST_MEMORY = 0.5
LEAST_AGREEMENT = 0.995
ROUNDS = 5
ENOUGH_SECONDS = 5  # of rounds on one input


def largest_file(release, package, pattern, is_metapackage=False):
    """Of one of Debian's packages, which is not installed."""
    def fetch(folder):
        with Archive(release, "amd64") as archive, \
                tempfile.TemporaryDirectory(dir=folder) as unpacked:
            archive.unpack([archive.current(package) if is_metapackage else package], unpacked)
            shutil.move(max(Path(unpacked).glob(pattern), key=os.path.getsize), folder / "file")

    return cached(package, fetch) / "file"


def librbd():
    """Optimized C++ with 300 MB of DWARF, compressed."""
    return largest_file("bookworm", "librbd1-dbg", "usr/lib/debug/.build-id/*/*")


def vmlinux():
    return largest_file("bookworm-security", "linux-image-cloud-amd64-dbg",
                        "usr/lib/debug/boot/vmlinux-*", is_metapackage=True)


def commands(path):
    """Both demangle, follow inlined calls and write JSON."""
    return ([SONDE, "addr2line", "--json", "-e", path],
            ["llvm-symbolizer", "--output-style=JSON", f"--obj={path}"])


def cpu_seconds(command, addresses):
    """With that of its workers."""
    with tempfile.TemporaryFile("w+") as stdin:
        stdin.write(oracle.as_input(addresses))
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return usage.ru_utime + usage.ru_stime


def least_seconds(runs):
    """For each (command, addresses), the best of some rounds in which they take turns."""
    rounds = []
    while len(rounds) < ROUNDS and sum(map(sum, rounds)) < ENOUGH_SECONDS:
        rounds.append([cpu_seconds(*each) for each in runs])
    return [min(times) for times in zip(*rounds)]


def peak_mib(command, addresses):
    """The peaks of the process and its workers, added up while it waits for more input."""
    with Process(*command, stdin=subprocess.PIPE) as process, process.popen.stdin as stdin:
        stdin.write(oracle.as_input(addresses).encode())
        stdin.flush()
        wait_for(lambda: process.stdout.count("\n") == len(addresses), "the answers")
        others = Path("/proc").glob("[0-9]*")
        statuses = [status for status in map(read_status, others)
                    if re.search(rf"^P?Pid:\t{process.pid}$", status, re.MULTILINE)]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


def read_status(folder):
    try:
        return (folder / "status").read_text(errors="replace")
    except OSError:
        return ""


def measure(figures, path):
    ours, theirs = commands(path)
    addresses = oracle.seeded_addresses(path, 20000)
    kinds = oracle.disagreements(path, addresses)
    figures.share_at_least("agreement on 20,000", 1 - sum(map(len, kinds.values())) / 20000,
                           LEAST_AGREEMENT,
                           ", ".join(f"{kind}: {len(cases)}" for kind, cases in kinds.items()))
    for count in (100, 20000):
        batch = addresses[:count]
        own, other = least_seconds([(ours, batch), (theirs, batch)])
        figures.judge(f"speed on {count:,}", f"{other / own:.1f}x", other / own >= LEAST_SPEED_UP,
                      f"at least {LEAST_SPEED_UP}x", f"{own * 1e3:.0f} ms, {other * 1e3:.0f} ms")
        own, other = peak_mib(ours, batch), peak_mib(theirs, batch)
        figures.judge(f"memory on {count:,}", f"{own / other:.2f}x", own / other <= MOST_MEMORY,
                      f"at most {MOST_MEMORY}x", f"{own:.0f} MiB, {other:.0f} MiB")
    times = least_seconds([(ours, addresses[:count]) for count in (200, 2000, 20000)])
    growth = max(times[1] / times[0], times[2] / times[1])
    figures.judge("time for 10 times the addresses", f"{growth:.1f}x", growth <= 10, "at most 10x",
                  ", ".join(f"{seconds * 1e3:.0f} ms" for seconds in times))


def main():
    os.environ.pop("DEBUGINFOD_URLS", None)
    figures = Figures()
    with tempfile.TemporaryDirectory() as folder:
        inputs = {**large_files.all_of_them(Programs(Path(folder)).build),
                  "librbd": librbd, "vmlinux": vmlinux}
        for name, locate in inputs.items():
            path = locate()
            figures.heading(f"{name}, {os.path.getsize(path) / 2**20:.0f} MiB (sonde, then LLVM)")
            measure(figures, path)
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
