"""Java: whole stacks, names, shares against the truth and against async-profiler, and the cost.
PARTS may add `agent`. The server, the sources and async-profiler come from Maven Central."""

import platform
import re
import signal
import socket
import sys
import zipfile
from collections import Counter
from contextlib import ExitStack
from functools import partial

from bench.profilers import run_parts
from bench.stepped import (AGENT_SECONDS, MOST_POINTS, TIMEOUT, capture, judge_against_peer,
                           judge_bpf_time, judge_flat, judge_whole, watch_memory)
from support import BUILD
from support.agents import Agent
from support.containers import Cgroups
from support.javas import (MODES, SHARP, SOURCES, installed, java_frames, java_names,
                           judge_unloading, lines_of, unloading)
from support.processes import Process, run, wait_for
from support.recording import Recording

SERVER_SECONDS = 14
UNLOADED_SAMPLES = 100_000
JAVAC = ["-Xmx1g", "com.sun.tools.javac.Main", "-nowarn", "-encoding", "UTF-8", "-d", "out",
         "@sources.txt"]
PAGE = """<%@ page import="java.util.*" %><table>
<% for (Map.Entry<Object, Object> row : new TreeMap<>(System.getProperties()).entrySet()) { %>
<tr><td><%= row.getKey() %><td><%= String.format("%.40s", row.getValue()) %><% } %></table>
"""


def from_maven(artifact):
    folder = BUILD / "maven" / artifact.replace(":", "-")
    if not any(folder.glob("*.jar")):
        run("mvn", "-q", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}",
            f"-Dmaven.repo.local={BUILD}/maven/repository", timeout=TIMEOUT).check()
    return next(folder.glob("*.jar"))


def javac(bench, java, flags=(), options=()):
    """Compiles the 990 files of Commons Math."""
    sources = bench.folder / "sources"
    if not sources.exists():
        jar = from_maven("org.apache.commons:commons-math3:3.6.1:jar:sources")
        zipfile.ZipFile(jar).extractall(sources)
        (bench.folder / "sources.txt").write_text("\n".join(map(str, sources.rglob("*.java"))))
        (bench.folder / "out").mkdir()
    tools = java.path.parents[1] / "lib/tools.jar"
    flags = [*flags, *(["-cp", tools] if tools.exists() else [])]
    return capture(bench, *java.command(*flags, *JAVAC), options=options)


def is_listening(port):
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def server(bench, java, flags=(), options=()):
    """Jetty from its start, serving a JSP and a list of files under wrk."""
    (site := bench.folder / "site").mkdir(exist_ok=True)
    (site / "page.jsp").write_text(PAGE)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [java.path, "-XX:+PerfDisableSharedMem", f"-Djava.io.tmpdir={bench.folder}", *flags,
               "-jar", from_maven("org.eclipse.jetty:jetty-runner:9.4.57.v20241219"), "--host",
               "127.0.0.1", "--port", port, site]
    with Recording(*command, folder=bench.folder, options=["-F", 999, *options]) as recording:
        wait_for(lambda: is_listening(port), "Jetty to listen")
        for path in "page.jsp", "":
            url = f"http://127.0.0.1:{port}/{path}"
            run("wrk", "-t", 1, "-c", 8, "-d", SERVER_SECONDS // 2, url).check()
        return recording.stop(signal.SIGTERM, status=None)


def whole(bench, figures):
    figures.heading("With no flags, from the JVM's start, at 999 Hz")
    for java in installed():
        for work in javac, server:
            judge_whole(figures, f"{java}, {work.__name__}", work(bench, java), "[jvm]", 0.99)


def read_collapsed(path):
    """async-profiler marks each Java frame with how it ran."""
    for line in path.read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        names = [re.sub(r"(\$\$Lambda)(\$\d+)?|[./]0x[0-9a-f]+|[./]\d+(?=\.)", r"\1", name[:-4])
                 for name in reversed(stack.split(";")) if re.search(r"\..*_\[[01ij]\]$", name)]
        yield [name.replace("/", ".") for name in names], int(count)


def peer(bench, figures):
    figures.heading("The largest gap from async-profiler among its 20 hottest methods, in points")
    machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    library = zipfile.ZipFile(from_maven("tools.profiler:async-profiler:4.1")).extract(
        f"linux-{machine}/libasyncProfiler.so", bench.folder)
    output = bench.folder / "collapsed.txt"
    flags = [*SHARP, f"-agentpath:{library}=start,event=cpu,interval=1003us,collapsed,ann,"
                     f"file={output}"]
    for java in installed():
        for work in javac, server:
            profile = work(bench, java, flags)
            ours = [(java_names(sample), sample.count) for sample in profile.samples]
            judge_against_peer(figures, f"{java}, {work.__name__}", ours, read_collapsed(output))


def split(bench, figures):
    figures.heading("A known split, with no flag but the compiler's: the largest gap in points")
    for java in installed():
        for mode, flags in MODES.items():
            profile = capture(bench, *java.command(*flags, "Split", 3000), options=["-F", 4999])
            truth = Counter({name: int(used)
                             for name, used in map(str.split, profile.stdout.splitlines())})
            seen, lines = Counter(), Counter()
            for name in truth:
                for sample in profile.matching([f"Split.{name}", "Split.main"]):
                    leaf, caller = java_frames(sample)[-2:]
                    seen[name] += sample.count
                    is_right = (caller.line in lines_of("Split.java", f"calls {name}") and leaf.line
                                in {0, *lines_of("Split.java", name), leaf.start_line + 2})
                    lines["wrong" if not is_right else "right" if leaf.line else "none"] += (
                        sample.count)
            gap = 100 * max(abs(seen[name] / seen.total() - truth[name] / truth.total())
                            for name in truth)
            figures.judge(f"{java}, {mode}", f"{gap:.1f}",
                          gap <= MOST_POINTS and not lines["wrong"], f"{MOST_POINTS} points",
                          f"the leaf's line: {dict(lines)}")


def unloaded(bench, figures):
    figures.heading("Classes loaded and dropped in a loop, with a code cache of 3 MiB")
    for java in installed():
        judged = wrong = samples = unnamed = 0
        while judged < UNLOADED_SAMPLES:
            profile = capture(bench, *unloading(java, 15000), options=["-F", 4999])
            count, mistakes = judge_unloading(profile)
            judged += count
            wrong += sum(sample.count for sample in mistakes)
            samples += profile.stats["runtimes"]["jvm"]["samples"]
            unnamed += profile.stats["runtimes"]["jvm"]["missing"].get("unnamed", 0)
        figures.judge(f"{java}: wrong names", wrong, not wrong, "none",
                      f"in {judged} samples of those classes; {unnamed / samples:.2%} lack a name")


def bpf(bench, figures):
    figures.heading("BPF time for a sample, against --unwind fp, in the second half of a capture")
    for java in installed():
        for work in javac, server:
            judge_bpf_time(figures, f"{java}, {work.__name__}", partial(work, bench, java, ()))


def agent(bench, figures):
    """Two agents watch a cgroup each. One has ten JVMs, and the other ten native programs."""
    figures.heading(f"The agent's memory with ten busy JVMs against none, over {AGENT_SECONDS} s")
    java = installed()[0]
    (bench.folder / "Again.java").write_text("""class Again {
        public static void main(String[] arguments) {
            for (;;) com.sun.tools.javac.Main.compile(arguments); } }""")
    with Cgroups() as cgroups, ExitStack() as stack:
        agents = []
        for name in "java", "native":
            cgroups.make(f"/{name}")
            agents.append(stack.enter_context(Agent(
                "--cgroup", f"{cgroups.top}/{name}", "--dir", bench.folder / name)))
            agents[-1].wait_until_sampling()
        for number in range(10):
            for name, command in [
                    ("java", [java.path, "-Xmx128m", "-XX:+PerfDisableSharedMem", "Again.java",
                              "-d", f"out-{number}", *SOURCES.glob("*.java")]),
                    ("native", [bench.programs.build("spin"), 10**8])]:
                stack.enter_context(Process(*cgroups.command(f"/{name}", *command),
                                            cwd=bench.folder))
        readings = watch_memory(agents)
        for each in agents:
            each.stop()
    more = max(ours - theirs for ours, theirs in readings)
    figures.judge("the most that it held more", f"{more:.1f} MiB", more <= 16, "at most 16 MiB")
    judge_flat(figures, [ours for ours, _ in readings])


if __name__ == "__main__":
    sys.exit(run_parts(whole, peer, split, unloaded, bpf, on_request=(agent,)))
