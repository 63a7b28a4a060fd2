"""Events other than CPU time: how right they are, and what they cost."""

import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

from bench.figures import Figures
from bench.profilers import workbench
from support import FIXTURES, SONDE
from support.events import ask_leak, by_label, measured_times, total
from support.processes import Process, cpu_seconds, run, wait_for
from support.recording import Recording

MIB = 1 << 20
COMPILE = ["clang++", "-O2", "-fintegrated-cc1", "-c", FIXTURES / "heavy.cpp", "-o", "heavy.o"]


def record(bench, options, *command):
    with Recording(*command, folder=bench.folder, cwd=bench.folder, options=options) as recording:
        return recording.finish()


@contextmanager
def attached(bench, event, pid):
    with Recording(folder=bench.folder, options=["-e", event, "-p", pid]) as recording:
        recording.wait_until_sampling()
        yield recording


def judge_wall(figures, bench):
    figures.heading("-e wall: one thread's time, against its own clocks")
    profile = record(bench, ["-e", "wall"], bench.programs.build("events/times"), 5, 20)
    truth = measured_times(profile.stdout)
    life_ns = truth.pop("lifetime")[0]
    seen = by_label(profile, "wall", "wait", "work")
    # What a thread waits for a CPU is not part of any of the five.
    late = {name: total(profile, "wall", name, wait="cpu") for name in truth}
    causes = {"on_socket": "network", "in_mutex": "lock", "in_fsync": "disk", "asleep": "sleep"}
    rows = {cause: truth[name][0] - truth[name][1] - late[name] for name, cause in causes.items()}
    for cause, true_ns in {None: sum(cpu_ns for _, cpu_ns in truth.values()), **rows}.items():
        points = 100 * (seen[cause] - true_ns) / life_ns
        figures.judge(cause or "on the CPU", f"{points:+.2f}", abs(points) <= 3, "within 3 points",
                      f"of {true_ns / life_ns:.1%}")
    error = sum(seen.values()) / life_ns - 1
    figures.judge("its total", f"{error:+.2%}", abs(error) <= 0.02, "within 2%",
                  f"{seen['cpu'] / life_ns:.1%} runnable")


def judge_postgres(figures, bench):
    figures.heading("-e wall: PostgreSQL, with 8 clients that update one row")
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        shutil.chown(folder, "nobody")
        run(*as_user, tools / "initdb", "-U", "bench", "-N", "-D", folder, cwd="/").check()
        client = [tools / "pgbench", "-h", "127.0.0.1", "-p", 54329, "-U", "bench"]
        with Process(*as_user, tools / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", 54329,
                     "-k", "", cwd="/") as server:
            server.wait_for_output("ready to accept connections")
            run(*client, "-i", "-s", 1, "postgres").check()
            with attached(bench, "wall", server.pid) as recording:
                run(*client, "-c", 8, "-T", 5, "postgres").check()
                summary = recording.stop().stderr
            run(*as_user, tools / "pg_ctl", "stop", "-D", folder, cwd="/").check()
    rows = re.findall(r"^ +[\d.]+% +[\d.]+ s  .*", summary, re.M)
    figures.judge("the summary's first row", rows[0].split()[0], "on locks" in rows[0], "is locks",
                  rows[0].split(" s  ")[1])


def turns_a_second(program, seconds):
    """By its CPU time, which the kernel's work on its behalf is part of."""
    def now():
        schedule = Path(f"/proc/{program.pid}/schedstat")
        return ask_leak(program)[1], int(schedule.read_text().split()[0])

    turns, used_ns = now()
    time.sleep(seconds)
    later = now()
    return (later[0] - turns) / (later[1] - used_ns)


def judge_leak(figures, bench, title, command, checks_bytes):
    with Process(*command, stdin=PIPE) as program:
        wait_for(lambda: cpu_seconds(program.pid) > 1, "it to have run a while")
        with attached(bench, "memory", program.pid) as recording:
            before = ask_leak(program)[0]
            time.sleep(3)
            leaked = ask_leak(program)[0] - before
            profile = recording.stop()
    share = total(profile, "inuse_space", "leak") / max(total(profile, "inuse_space"), 1)
    figures.judge(f"{title}: the leak's share", f"{share:.0%}", share > 0.5, "comes first",
                  f"{total(profile, 'touched_space') / MIB:.0f} MiB touched")
    if checks_bytes:
        error = total(profile, "inuse_space", "leak") / leaked - 1
        figures.judge(f"{title}: its bytes", f"{error:+.1%}", abs(error) <= 0.15, "within 15%",
                      f"of {leaked / MIB:.1f} MiB")


def judge_leak_cost(figures, bench, title, command):
    ratios = []
    with Process(*command, stdin=PIPE) as program:
        for _ in range(9):
            alone = turns_a_second(program, 0.25)
            with attached(bench, "memory", program.pid):
                # The first burst of samples is not thinned.
                time.sleep(0.2)
                ratios.append(alone / turns_a_second(program, 0.25) - 1)
    slowdown = statistics.median(ratios)
    figures.judge(f"{title}: slowdown", f"{slowdown:+.1%}", slowdown < 0.02, "under 2%",
                  f"median of 9, from {min(ratios):+.0%} to {max(ratios):+.0%}")


def leaks(bench):
    in_c = bench.programs.build("events/leak.c")
    return {**{f"C, {how}": [in_c, how] for how in ("small", "mapped", "alike")},
            **{f"Python, {how}": [sys.executable, FIXTURES / "events/leak.py", how]
               for how in ("small", "alike")},
            **{f"Node, {how}": ["node", FIXTURES / "runtimes/node/leak.js", how]
               for how in ("buffers", "alike")}}


def judge_leaks(figures, bench):
    figures.heading("-e memory: a slow leak beside a hundred times as much that is freed")
    for title, command in leaks(bench).items():
        judge_leak(figures, bench, title, command, title.startswith("C"))


def judge_leak_costs(figures, bench):
    figures.heading("-e memory: what it costs those programs")
    for title, command in leaks(bench).items():
        if "alike" not in title:
            judge_leak_cost(figures, bench, title, command)


def site_of(module, address):
    """The tools name stripped code differently, and load it at different pages."""
    return f"{Path(module).name} at ...{address % 4096:03x}"


def judge_sites(figures, bench):
    figures.heading("-e alloc on clang++: the ten largest sites, against heaptrack's")
    profile = record(bench, ["-e", "alloc"], *COMPILE)
    run("heaptrack", "-o", bench.folder / "trace", *COMPILE, cwd=bench.folder).check()
    trace, = bench.folder.glob("trace.*")
    theirs = heaptrack_sites(run("zstdcat" if trace.suffix == ".zst" else "zcat", trace).stdout)
    ours = Counter()
    for sample in profile.samples:
        call = sample.locations[0]
        ours[site_of(call.frames[-1].module, call.address)] += sample.values[1]
    error = ours.total() / theirs.total() - 1
    figures.show("all sites", f"{error:+.1%}", f"of {theirs.total() / MIB:.0f} MiB")
    for name, size in theirs.most_common(10):
        error = ours[name] / size - 1
        figures.judge(name[-38:], f"{error:+.1%}", abs(error) <= 0.1, "within 10%",
                      f"of {size / MIB:.1f} MiB")


def heaptrack_sites(text):
    """Bytes by the place of the call, from heaptrack's own file."""
    strings, addresses, traces, kinds, sizes = [None], [None], [None], [], Counter()
    for line in text.splitlines():
        fields = line[2:].split(" ")
        if line[:1] == "+":
            sizes[int(fields[0], 16)] += 1
        elif line[:1] == "s":
            strings.append(line.split(" ", 2)[2])
        elif line[:1] in ("i", "t", "a"):
            {"i": addresses, "t": traces, "a": kinds}[line[0]].append([int(x, 16) for x in fields])
    sites = Counter()
    for kind, count in sizes.items():
        size, trace = kinds[kind]
        while trace:
            address, module, *function = addresses[traces[trace][0]]
            name = strings[function[0]] if function and function[0] else ""
            if not name.startswith("operator new"):
                sites[site_of(strings[module], address)] += size * count
                break
            trace = traces[trace][1]
    return sites


def compile_seconds(bench, *prefix):
    """The compiler's own CPU time, as its parent counts it."""
    result = run(*prefix, "/usr/bin/time", "-f", "took %U %S", *COMPILE, cwd=bench.folder).check()
    return sum(map(float, re.search(r"took (\S+) (\S+)", result.stderr).groups()))


def judge_alloc_cost(figures, bench):
    figures.heading("-e alloc on clang++: what it costs")
    ours = [SONDE, "record", "-e", "alloc", "--no-symbolize", "--"]
    ratios = [compile_seconds(bench, *ours) / compile_seconds(bench) - 1 for _ in range(5)]
    slowdown = statistics.median(ratios)
    figures.judge("sonde", f"{slowdown:+.1%}", slowdown < 0.03, "under 3%",
                  f"median of 5, from {min(ratios):+.0%} to {max(ratios):+.0%}")
    alone = compile_seconds(bench)
    theirs = float(run("/usr/bin/time", "-f", "%e", "heaptrack", "-o", "trace", *COMPILE,
                       cwd=bench.folder).check().stderr.split()[-1]) / alone - 1
    figures.judge("heaptrack", f"{theirs:+.0%}", slowdown <= theirs / 10, "ten times sonde's")


def judge_flood(figures, bench):
    figures.heading("-e syscalls: a loop of nothing but system calls")
    command = [bench.programs.build("events/counts"), "syscalls", 2_000_000]
    pairs = [(float(run(*command).check().stdout), record(bench, ["-e", "syscalls"], *command))
             for _ in range(7)]
    ratio = statistics.median(float(profile.stdout) / alone for alone, profile in pairs)
    figures.judge("times as slow", f"{ratio:.2f}", ratio <= 1.3, "at most 1.3",
                  f"median of 7; a call takes {400 * min(each[0] for each in pairs):.0f} ns alone")
    worst = max(abs(total(profile, "calls", "getppid") / 2.5e6 - 1) for _, profile in pairs)
    figures.show("the count's largest error", f"{worst:.1%}")


PARTS = {"wall": judge_wall, "postgres": judge_postgres, "leaks": judge_leaks,
         "leak-costs": judge_leak_costs, "sites": judge_sites, "alloc-cost": judge_alloc_cost,
         "flood": judge_flood}


def main(names):
    figures = Figures()
    with workbench() as bench:
        for name in names or PARTS:
            PARTS[name](figures, bench)
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
