"""Python, Ruby, PHP and Perl: shares against the truth and against py-spy and rbspy, whole stacks
in real programs, and the cost. PARTS may add `agent`."""

import os
import re
import shutil
import socket
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench.profilers import run_parts
from bench.stepped import (AGENT_SECONDS, MOST_POINTS, capture, judge_against_peer, judge_bpf_time,
                           judge_flat, judge_whole, watch_memory)
from support import FIXTURES, pythons, scripts
from support.agents import Agent
from support.containers import Cgroups
from support.fpm import Pool
from support.processes import Process, run, wait_for
from support.profile import Profile
from support.recording import Recording

SECONDS = 10
RATE = ["-F", 999]
TRUTH = {"half": 0.5, "a quarter": 0.25, "the other quarter": 0.25}


def frames_of(sample, module):
    return [frame for frame in sample.frames if frame.module == module]


def judge_split(figures, what, profile, module, line_of):
    settled = profile.matching(lambda sample: sample.labels["thread"] == "settled")
    total = sum(sample.count for sample in settled)
    lacking = sum(sample.count for sample in settled if sample.truncated == "no_script_frames")
    lines, functions = Counter(), Counter()
    for sample in settled:
        for frame in frames_of(sample, module):
            if frame.name.endswith(("major", "minor")):
                lines[frame.line] += sample.count
                functions[frame.name[-5:]] += sample.count
    gap = 100 * max(abs(functions["major"] / functions.total() - 0.75),
                    *(abs(lines[line_of(comment)] / lines.total() - share)
                      for comment, share in TRUTH.items()))
    figures.judge(str(what), f"{gap:.1f}", gap <= MOST_POINTS and lacking <= total / 100,
                  f"{MOST_POINTS} points", f"{lacking} of {total} samples after the first 100 ms "
                  f"lack script frames, and {profile.stats['truncated']} of all are cut")


def split(bench, figures):
    figures.heading("A known split: the largest gap by function or by line, in points")
    options = ["-F", 2999]
    for python in pythons.installed():
        profile = capture(bench, python.path, "-B", pythons.WORK, 3, "settle", "split",
                          options=options)
        judge_split(figures, f"python{python}", profile, "[python]",
                    lambda comment: pythons.line_of(f"# {comment}"))
    for each in scripts.in_each_mode():
        profile = capture(bench, *each.work("settle", 100, "split", 3000), options=options)
        judge_split(figures, each, profile, f"[{each.language}]", each.line_of)


def children_of(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return children.read().split()


# Each real program is a context that gives its process ids, and a function that keeps it busy for
# SECONDS.

@contextmanager
def flask(bench):
    """Under gunicorn and wrk."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with Process("gunicorn", "--bind", f"127.0.0.1:{port}", "--chdir", FIXTURES / "bench",
                 "shop:app") as server:
        server.wait_for_output("Booting worker")
        yield wait_for(lambda: children_of(server.pid), "a worker"), lambda: run(
            "wrk", "-t", 1, "-c", 4, "-d", SECONDS, f"http://127.0.0.1:{port}/").check()


@contextmanager
def twig(*flags, bench):
    """Under php-fpm, with opcache."""
    def load():
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            pool.get(FIXTURES / "bench/shop.php")

    with Pool(bench.folder, True, f"-dshop.cache={bench.folder}", "-dextension=ctype",
              "-dextension=iconv", "-dextension=mbstring", *flags) as pool:
        yield pool.pids(), load


@contextmanager
def looping(*command):
    with Process(*command) as program:
        yield [program.pid], partial(time.sleep, SECONDS)


def rdoc(ruby, bench):
    """On its own sources, again and again."""
    return looping(ruby.path, *ruby.flags, "-rrdoc/rdoc", "-e", """
        sources = File.dirname(RDoc::RDoc.instance_method(:document).source_location[0])
        (1..).each { RDoc::RDoc.new.document(["-q", "-o", "#{ARGV[0]}/#{$$}-#{_1}", sources]) }
        """, bench.folder)


def pod2html(perl, bench):
    """On the manual of Perl's functions, again and again."""
    return looping(perl.path, "-MPod::Html", "-e", """
        chdir shift;
        pod2html("--quiet", "--infile=$ARGV[0]", "--outfile=page.html") while 1
        """, bench.folder, next(Path("/usr/share/perl").glob("*/pod/perlfunc.pod")))


def each_program():
    jit = ["-dopcache.jit_buffer_size=32M", "-dopcache.jit=tracing"]
    return [("Flask", "[python]", flask),
            *((f"RDoc, {ruby}", "[ruby]", partial(rdoc, ruby))
              for ruby in scripts.in_each_mode("ruby")),
            ("Twig", "[php]", twig), ("Twig, with the JIT", "[php]", partial(twig, *jit)),
            *((f"pod2html, {perl}", "[perl]", partial(pod2html, perl))
              for perl in scripts.installed("perl"))]


def attach(bench, program, options=(), beside=lambda pid: ExitStack()):
    with program(bench=bench) as (pids, keep_busy), Recording(
            folder=bench.folder, options=[*RATE, *options, "-p",
                                          ",".join(map(str, pids))]) as recording:
        recording.wait_until_sampling()
        with beside(pids[0]):
            keep_busy()
            return recording.stop()


def whole(bench, figures):
    figures.heading(f"Real programs, attached to for {SECONDS} s at 999 Hz")
    for what, module, program in each_program():
        judge_whole(figures, what, attach(bench, program), module, 0.99)


def bpf(bench, figures):
    figures.heading("BPF time for a sample, against --unwind fp, in the second half of a capture")
    for what, _, program in each_program():
        judge_bpf_time(figures, what, partial(attach, bench, program), most=2)


def key_of(name, file):
    """The peers know no classes, and not which blocks are nested."""
    return re.split(r"[ #.]", name)[-1], "block" in name.split(), os.path.basename(file)


# How each peer is run, and the name and the file in one of its frames.
PEERS = {
    "[python]": (["py-spy", "record", "-r", 200, "-f", "raw", "-d", SECONDS - 1, "-o"],
                 r"(.*) \((.*):\d+\)"),
    "[ruby]": (["rbspy", "record", "-r", 200, "--silent", "--format", "collapsed", "--raw-file",
                "peer.raw", "--duration", SECONDS - 1, "--file"], r"(.*) - ([^:]*\.rb):\d+"),
}


def peer(bench, figures):
    """Both watch one process at once. Methods in C are left out."""
    figures.heading("The largest gap from py-spy or rbspy in its 20 hottest functions, in points")
    for what, module, program in each_program():
        if module not in PEERS:
            continue
        command, pattern = PEERS[module]
        folded = bench.folder / "peer.txt"
        if not shutil.which(command[0]):
            figures.judge(command[0], "absent", False, "on the PATH")
            continue

        @contextmanager
        def spy(pid):
            with Process(*command, folded, "--pid", pid, cwd=bench.folder) as process:
                yield
                process.wait().check()

        profile = attach(bench, program, beside=spy)
        ours = [([key_of(frame.name, frame.file) for frame in frames_of(sample, module)
                  if module == "[python]" or frame.file.endswith(".rb")], sample.count)
                for sample in profile.samples]
        theirs = [([key_of(*match.groups()) for frame in reversed(stack.split(";"))
                    if "[c function]" not in frame and (match := re.fullmatch(pattern, frame))],
                   int(count))
                  for stack, count in (line.rsplit(" ", 1)
                                       for line in folded.read_text().splitlines())]
        judge_against_peer(figures, what, ours, theirs)


def agent(bench, figures):
    figures.heading(f"The agent at 99 Hz, with code made and dropped for {AGENT_SECONDS} s")
    makers = {each.language: each for each in scripts.installed()}.values()
    with Cgroups() as cgroups, ExitStack() as running:
        cgroups.make("")
        with Agent("-F", 99, "--cgroup", cgroups.top, "--dir", bench.folder / "kept") as watcher:
            watcher.wait_until_sampling()
            for command in ([sys.executable, "-B", pythons.WORK, 10**6, "churn"],
                            *(each.work("made", 10**9) for each in makers)):
                running.enter_context(Process(*cgroups.command("", *command), cwd=bench.folder))
            readings = watch_memory([watcher])
            watcher.stop()
    judge_flat(figures, [held for [held] in readings])
    profiles = list(map(Profile.load, (bench.folder / "kept").rglob("*.pb.gz")))
    for each in makers:
        verdicts = [scripts.judge_making(each, profile) for profile in profiles]
        wrong = sum(sample.count for _, samples in verdicts for sample in samples)
        figures.judge(f"{each}: wrong names", wrong, not wrong, "none",
                      f"in {sum(judged for judged, _ in verdicts)} samples of that code")


if __name__ == "__main__":
    sys.exit(run_parts(split, whole, peer, bpf, on_request=(agent,)))
