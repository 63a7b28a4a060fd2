"""The agent on six kinds of host, at 19 Hz, and then another profiler on the same load.

PEER is that profiler's shell command, and PEER_RECEIVER that of a server which it needs. The server
runs in both turns, and is not counted. AGENT_OPTIONS replaces the agent's `--dir`. HOSTS_SECONDS is
the length of a minute, and PARTS picks the loads.
"""

import os
import re
import shlex
import signal
import socket
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench import footprint, kernel_objects
from bench.profilers import run_parts
from support import FIXTURES, SONDE
from support.agents import clean_environment
from support.containers import Cgroups
from support.processes import Process

MIB = 1 << 20
SECONDS = float(os.environ.get("HOSTS_SECONDS", 60))
MEMORY_READINGS = 4
FOR_EVER = 10**9
RUNTIMES = FIXTURES / "runtimes"
PYTHON = ["/usr/bin/python3", FIXTURES / "bench/orders.py", FOR_EVER]


def again(script, *arguments):
    return ["sh", "-c", f"while {script}; do :; done", "sh", *arguments]


def proportional_bytes(pid):
    """BPF maps are counted elsewhere. The kernel leaves perf's buffers out of the set size."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):
        text = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
        for name, size, share in re.findall(r"^(.*)\nSize: +(\d+)(?s:.*?)^Pss: +(\d+)", text, re.M):
            total += 0 if "bpf-map" in name else int(size if "[perf_event]" in name else share)
    return total * 1024


@dataclass
class Minute:
    """CPU times are shares of the machine."""
    processes: float
    bpf: float
    load: float
    ticks: int  # runs of the programs that a timer starts

    @property
    def cost(self):
        return self.processes + self.bpf

    def __str__(self):
        return (f"{self.processes:.3%} in processes, {self.bpf:.3%} in BPF; {self.ticks} ticks; "
                f"the load took {self.load:.0%}")


class Host:
    """A cgroup counts the CPU time of each command, with that of children that have ended."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self._cgroups = stack.enter_context(Cgroups())
        # Not the controller `cpu`, which would change how they share the CPUs.
        self._accounts = ["cpuacct" if "cpuacct" in self._cgroups.mounts else ""]
        self._cgroups.make("/load", self._accounts)
        self._started = []

    def start(self, command, account="/load", **options):
        self._started.append(self._stack.enter_context(Process(
            *self._cgroups.command(account, *command, hierarchies=self._accounts), cwd=self.folder,
            env=clean_environment(), **options)))
        return self._started[-1]

    def _pids(self, account):
        [folder] = self._cgroups.make(account, self._accounts)
        return (folder / "cgroup.procs").read_text().split()

    def _require_all_running(self):
        for process in self._started:
            assert process.running, process.end()

    def _clocks(self, account):
        return time.monotonic_ns(), self._cgroups.cpu_ns(account), self._cgroups.cpu_ns("/load")

    @contextmanager
    def _minute(self, account, minutes):
        """Appends the Minute that the block begins."""
        before = kernel_objects.programs(self._pids(account))
        start = self._clocks(account)
        yield
        time.sleep(max(SECONDS - (time.monotonic_ns() - start[0]) / 1e9, 0))
        self._require_all_running()
        after = kernel_objects.programs(self._pids(account))
        wall, own, load = (end - begin for begin, end in zip(start, self._clocks(account)))

        def rise(key, kind=None):
            return sum(each.get(key, 0) - before.get(number, {}).get(key, 0)
                       for number, each in after.items() if kind in (None, each["type"]))

        shares = [ns / wall / os.cpu_count() for ns in (own, rise("run_time_ns"), load)]
        minutes.append(Minute(*shares, rise("run_cnt", "perf_event")))

    def measure(self, name, command):
        """Its first Minute, from its launch; its second; and its most memory in the second."""
        account, minutes, readings = "/" + name, [], []
        with self._minute(account, minutes):
            profiler = self.start(command, account)
        with self._minute(account, minutes):
            for _ in range(MEMORY_READINGS):
                time.sleep(SECONDS / (MEMORY_READINGS + 1))
                pids = self._pids(account)
                readings.append((sum(map(proportional_bytes, pids)),
                                 kernel_objects.map_bytes(pids)))
        assert minutes[1].bpf, f"{name} ran no BPF program: {profiler.end()}"
        self._started.remove(profiler)
        os.killpg(profiler.pid, signal.SIGTERM)
        profiler.wait()
        return *minutes, max(readings, key=sum)


def memory_text(reading):
    return (f"{sum(reading) / MIB:.1f} MiB",
            "{:.1f} in processes, {:.1f} in BPF maps".format(*(part / MIB for part in reading)))


def compare(host, figures, most_mib):
    options = shlex.split(os.environ.get("AGENT_OPTIONS", "")) or ["--dir", "windows"]
    first, later, memory = host.measure("sonde", [SONDE, "agent", *options])
    figures.show("sonde: CPU", f"{later.cost:.3%}", str(later))
    value, detail = memory_text(memory)
    figures.judge("sonde: memory", value, sum(memory) <= most_mib * MIB, f"at most {most_mib} MiB",
                  detail)
    figures.judge("sonde: first minute against the second", f"{first.cost / later.cost:.2f}",
                  first.cost <= 3 * later.cost, "at most 3", str(first))
    if not os.environ.get("PEER"):
        figures.show("peer", "not run", "PEER is not set")
        return
    first, peer, memory = host.measure("peer", ["sh", "-c", "exec " + os.environ["PEER"]])
    figures.show("peer: CPU", f"{peer.cost:.3%}", str(peer))
    figures.show("peer: memory", *memory_text(memory))
    figures.show("peer: first minute against the second", f"{first.cost / peer.cost:.2f}",
                 str(first))
    figures.judge("sonde's CPU against the peer's", f"{later.cost / peer.cost:.2f}",
                  3 * later.cost <= peer.cost, "at most 1/3")


def load(most_mib=40):
    """Makes a part of a function that starts a load on a Host."""
    def decorate(start):
        def part(bench, figures):
            figures.heading(f"{start.__name__}: {start.__doc__} Two minutes of {SECONDS:g} s each")
            folder = bench.folder / start.__name__
            folder.mkdir()
            with ExitStack() as stack, footprint.bpf_clock():
                host = Host(folder, stack)
                if receiver := os.environ.get("PEER_RECEIVER"):
                    host.start(["sh", "-c", "exec " + receiver], "/receiver")
                start(host)
                # The first turn must not meet a load that is still starting.
                time.sleep(SECONDS / 4)
                compare(host, figures, most_mib)

        part.__name__ = start.__name__
        return part

    return decorate


@load()
def idle(host):
    """nothing runs."""


@load()
def steady(host):
    """two interpreters in a loop."""
    host.start(PYTHON)
    host.start(["perl", RUNTIMES / "perl/work.pl", "spin_for", FOR_EVER])


@load()
def services(host):
    """redis under load, and Python."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    host.start(["redis-server", "--bind", "127.0.0.1", "--port", port,
                "--save", ""]).wait_for_output("eady to accept")
    host.start(["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-l", "-r", 100000,
                "-t", "set,get,incr,lpush,lpop,hset"])
    host.start(PYTHON)


@load()
def builds(host):
    """g++ and perl, started again and again."""
    host.start(again('g++ -O2 -c "$1" -o heavy.o', FIXTURES / "heavy.cpp"))
    host.start(again('perl "$1" spin_for 200', RUNTIMES / "perl/work.pl"))


@load()
def execs(host):
    """shell pipelines without pause."""
    for _ in range(2):
        host.start(again('[ "$(seq 300 | sort -r | grep 7 | sed s/7/x/ | wc -l)" -gt 0 ]'))


@load(most_mib=56)
def runtimes(host):
    """a JVM, Node, Python and PHP at once."""
    host.start(["java", "-Xmx256m", FIXTURES / "bench/Again.java", "-d", "classes",
                *(RUNTIMES / "java").glob("*.java")])
    host.start(["node", RUNTIMES / "node/work.js",
                *["calls", 500, "garbage", 500, "regexp", 500] * int(10 * SECONDS)])
    host.start(["php", RUNTIMES / "php/work.php", "split", FOR_EVER])
    host.start(PYTHON)


if __name__ == "__main__":
    sys.exit(run_parts(idle, steady, services, builds, execs, runtimes))
