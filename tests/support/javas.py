"""The JVMs that tests run, the Java fixtures, and the Java frames of a sample."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support import BUILD, FIXTURES
from support.locks import locked
from support.processes import run

SOURCES = FIXTURES / "runtimes/java"
SHARP = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
MODES = {"interpreter": ["-Xint"], "c1": ["-XX:TieredStopAtLevel=1"],
         "c2": ["-XX:-TieredCompilation"]}
# Without the first a JVM leaves a file in /tmp. The others keep it small.
TIDY = ["-XX:+PerfDisableSharedMem", "-Xmx256m"]
# Otherwise it depends on the machine's speed whether Work.hot is ever inlined, and so unseen.
KEEP_HOT = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Work::hot"]


@dataclass(frozen=True)
class Java:
    path: Path
    release: int

    def __str__(self):
        return f"java{self.release}"

    def command(self, *arguments):
        return [self.path, *TIDY, *KEEP_HOT, "-cp", classes(), *arguments]


def _java(path):
    release = re.search(r'version "(?:1\.)?(\d+)', run(path, "-version").check().stderr)[1]
    return Java(Path(path).resolve(), int(release))


@cache
def installed():
    """Those that SONDE_JAVAS lists, with colons between, or else the one on the PATH."""
    listed = os.environ.get("SONDE_JAVAS") or shutil.which("java") or ""
    return [_java(path) for path in listed.split(":") if path]


@cache
def classes():
    """The folder of the compiled fixtures, which every release can run."""
    sources = sorted(SOURCES.glob("*.java"))
    folder = BUILD / "java-classes"
    with locked(folder):
        done = folder / "Work.class"
        changed = max(each.stat().st_mtime for each in sources)
        if not done.exists() or done.stat().st_mtime < changed:
            run("javac", "-J-XX:TieredStopAtLevel=1", "--release", 8, "-nowarn", "-d", folder,
                *sources).check()
    return folder


def lines_of(file, comment):
    text = (SOURCES / file).read_text().splitlines()
    return {number for number, line in enumerate(text, 1) if line.endswith(f"// {comment}")}


def java_frames(sample):
    """Without the JVM's stubs, whose names have no class."""
    return [frame for frame in sample.frames if frame.module == "[jvm]" and "." in frame.name]


def java_names(sample):
    return [frame.name for frame in java_frames(sample)]


def judge_unloading(profile):
    """For Unload.java: the samples in a class that it made, and those with another class's name."""
    judged, wrong = 0, []
    for sample in profile.samples:
        names = java_names(sample)
        digits = [str(int(name == "Unload.one")) for name in names
                  if name in ("Unload.zero", "Unload.one")]
        made = [name for name in names if name.startswith("Unload$Made")]
        numbers = {int(number) for name in made for number in re.findall(r"\d{5}", name)} - {0}
        if len(digits) == 6 and numbers:
            judged += sample.count
            if {number % 64 for number in numbers} != {int("".join(digits), 2)}:
                wrong.append(sample)
    return judged, wrong


def unloading(java, milliseconds, *options):
    return java.command("-XX:ReservedCodeCacheSize=3m", "-XX:+UseSerialGC", "-Xms8m", *options,
                        "Unload", classes() / "Unload$Made00000.class", milliseconds)
