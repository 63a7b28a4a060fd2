"""The releases of Ruby, PHP and Perl that tests run, their fixtures, and a sample's frames."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support import FIXTURES
from support.processes import run

EXTENSIONS = {"ruby": "rb", "php": "php", "perl": "pl"}
SAY_VERSION = {"ruby": ["-e", "print RUBY_VERSION"], "php": ["-n", "-r", "echo PHP_VERSION;"],
               "perl": ["-e", "print $^V"]}
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]


@dataclass(frozen=True)
class Interpreter:
    language: str
    path: Path
    version: tuple
    mode: str = ""
    flags: tuple = ()

    def __str__(self):
        return f"{self.language}{self.release}" + (f"-{self.mode}" if self.mode else "")

    @property
    def release(self):
        return ".".join(map(str, self.version))

    @property
    def script(self):
        return FIXTURES / "runtimes" / self.language / f"work.{EXTENSIONS[self.language]}"

    @property
    def has_jit(self):
        return "jit" in self.mode

    def ask(self, code):
        option = "-r" if self.language == "php" else "-e"
        return run(self.path, *self.flags, option, code).check().stdout

    def work(self, *cases, flags=()):
        return [self.path, *self.flags, *flags, self.script, *cases]

    def with_flags(self, mode, *flags):
        return Interpreter(self.language, self.path, self.version, mode, self.flags + flags)

    def line_of(self, comment):
        lines = self.script.read_text(encoding="utf-8").splitlines()
        [number] = [number for number, line in enumerate(lines, 1)
                    if re.search(f"(#|//) {comment}$", line)]
        return number

    def frames(self, sample):
        return [frame for frame in sample.frames if frame.module == f"[{self.language}]"]

    def names(self, sample):
        """From the leaf, and without the class or package of functions that have none."""
        return [re.sub(r"Object#|^main::", "", frame.name) for frame in self.frames(sample)]

    def headers(self):
        if self.language == "ruby":
            folders = self.ask("puts RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')")
            return [f"-I{folder}" for folder in folders.split()]
        if self.language == "perl":
            return ["-I" + self.ask("print grep -d, map qq($_/CORE), @INC")]
        return ["-D_GNU_SOURCE", *run(self.path.with_name("php-config"),
                                      "--includes").check().stdout.split()]


def _find(language, path):
    version = re.findall(r"\d+", run(path, *SAY_VERSION[language]).check().stdout)
    return Interpreter(language, Path(path), tuple(map(int, version[:2])),
                       flags=("-n",) if language == "php" else ())


@cache
def installed(*languages):
    """Those that SONDE_RUBIES, SONDE_PHPS and SONDE_PERLS list, with colons between, or else the
    ones on the PATH."""
    variables = {"ruby": "SONDE_RUBIES", "php": "SONDE_PHPS", "perl": "SONDE_PERLS"}
    return [_find(language, path) for language in languages or EXTENSIONS
            for path in (os.environ.get(variables[language]) or shutil.which(language)
                         or "").split(":") if path]


def _modes(interpreter):
    yield interpreter
    if interpreter.language == "ruby" and "+YJIT" in run(interpreter.path, "--yjit", "-v").stdout:
        yield interpreter.with_flags("yjit", "--yjit", "--yjit-call-threshold=1")
    if interpreter.language == "php":
        load = ["-dzend_extension=opcache"] if interpreter.version < (8, 5) else []
        cached = interpreter.with_flags("opcache", *load, *OPCACHE)
        yield cached
        for kind in ("tracing", "function") if interpreter.version >= (8, 0) else ():
            yield cached.with_flags(f"{kind}-jit", "-dopcache.jit_buffer_size=16M",
                                    f"-dopcache.jit={kind}")


@cache
def in_each_mode(*languages):
    """With and without their JITs and caches."""
    return [mode for interpreter in installed(*languages) for mode in _modes(interpreter)]


def judge_making(interpreter, profile):
    """The samples in code that the case `made` has made, and those with another's name or file."""
    judged, wrong = 0, []
    for sample in profile.samples:
        text = " ".join(f"{frame.name} {Path(frame.file).name}"
                        for frame in interpreter.frames(sample))
        made, caller = set(re.findall(r"made(\d+)", text)), re.search(r"caller(\d)", text)
        if made and caller:
            judged += sample.count
            if len(made) > 1 or int(made.pop()) % 3 != int(caller[1]):
                wrong.append(sample)
    return judged, wrong
