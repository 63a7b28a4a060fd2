"""The fixture programs, what is true of them, and ways to rework their files."""

import shutil
from pathlib import Path

from support import FIXTURES
from support.processes import run
from support.symbols.oracle import addr2line, function

SOURCES = FIXTURES / "symbols"


def marked(source, mark):
    """The file and the number of its line that ends in `// @mark`."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(f"// @{mark}"))
    return str(SOURCES / source), number


def frame(name, source, line_mark, start_mark):
    return (name, *marked(source, line_mark), marked(source, start_mark)[1])


def summary(frames):
    """Of frames from `sonde addr2line`, in the form of `frame`."""
    return [(each.function, each.file, each.line, each.start_line) for each in frames]


HOT_LOOP = [frame("step", "chain.h", "step-body", "step"),
            frame("burn", "chain.c", "burn-calls", "burn"),
            frame("hot", "chain.c", "hot-calls", "hot")]


def build_chain(fixture, flags="", compiler="gcc", **options):
    return fixture("symbols/chain.c", compiler=compiler,
                   extra=[SOURCES / "chain_other.c", *flags.split()], **options)


def build_library(fixture, flags="", compiler="gcc"):
    return fixture("symbols/library.c", compiler=compiler, output="libsample.so",
                   extra=f"-shared -fPIC {flags}")


def bytes_of(path, name):
    symbol = function(path, name)
    return range(symbol.start, symbol.start + symbol.size)


def chains_in(path, name, *options, symbols=None, **more):
    """The different answers for the bytes of that function, and what sonde said of the file."""
    answers, said = addr2line(path, bytes_of(symbols or path, name), *options, **more)
    return [list(chain) for chain in {tuple(summary(frames)) for frames in answers}], said


def copy(source, destination):
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, destination))


def keep_debug(program, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, destination).check()
    return destination


def strip(program, destination, link=None, how="--strip-all"):
    destination.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", how, *([f"--add-gnu-debuglink={link}"] if link else []), program,
        destination).check()
    return destination
