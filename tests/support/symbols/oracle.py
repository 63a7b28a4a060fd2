"""What `sonde addr2line` says of a file, set against llvm-symbolizer."""

import json
import os
import random
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from support import SONDE
from support.processes import run

OFFLINE = {"DEBUGINFOD_URLS": None}


class Frame(NamedTuple):
    function: str
    linkage_name: str
    file: str
    line: int
    start_line: int


class Symbol(NamedTuple):
    start: int
    size: int
    name: str


def build_id(path):
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)
    return found[1] if found else ""


def build_id_path(folder, binary):
    """Where a debug folder keeps that binary's debug file."""
    digits = build_id(binary)
    return Path(folder, ".build-id", digits[:2], digits[2:] + ".debug")


def functions(path):
    rows = map(str.split, run("nm", "-S", "--defined-only", path).check().stdout.splitlines())
    return [Symbol(int(row[0], 16), int(row[1], 16) if len(row) == 4 else 0, row[-1].split("@")[0])
            for row in rows if row[-2] in "tTwWi"]


def function(path, name):
    (found,) = (symbol for symbol in functions(path) if symbol.name == name)
    return found


def section(path, name, in_file=False):
    """Its range of addresses, or of offsets."""
    table = run("readelf", "-SW", path).check().stdout
    row = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", table)
    address, offset, size = row.groups()
    start = int(offset if in_file else address, 16)
    return range(start, start + int(size, 16))


def seeded_addresses(path, count):
    """Spread evenly over the bytes of the file's functions, in no order."""
    sizes = {symbol.start: symbol.size for symbol in functions(path) if symbol.size}
    starts = sorted(sizes)
    rng = random.Random(count)
    chosen = rng.choices(starts, [sizes[start] for start in starts], k=count)
    return [start + rng.randrange(sizes[start]) for start in chosen]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def addr2line(path, addresses, *options, env=None):
    """The frames of each address, innermost first, and what was on standard error."""
    result = run(SONDE, "addr2line", "--json", "-v", "-e", path, *options,
                 input=as_input(addresses), env={**OFFLINE, **(env or {})}).check()
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [int(answer["address"], 16) for answer in answers] == list(addresses)
    return [[Frame(**frame) for frame in answer["frames"]] for answer in answers], result.stderr


def llvm_frames(path, addresses):
    result = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={path}",
                 input=as_input(addresses), env=OFFLINE).check()
    return [[Frame("", frame["FunctionName"].split("@")[0], frame["FileName"], frame["Line"],
                   frame["StartLine"]) for frame in json.loads(line)["Symbol"]]
            for line in result.stdout.splitlines()]


def _same_file(ours, theirs):
    """LLVM 14 puts a relative compilation folder in front twice."""
    ours, theirs = os.path.normpath(ours), os.path.normpath(theirs)
    return ours == theirs or (not os.path.isabs(ours) and theirs.endswith("/" + ours))


def _difference(ours, theirs, starts):
    if len(ours) != len(theirs):
        return "depth of inlining"
    for depth, (our, their) in enumerate(zip(ours, theirs), 1):
        are_aliases = depth == len(ours) and starts[our.linkage_name] & starts[their.linkage_name]
        if our.linkage_name != their.linkage_name and not are_aliases:
            return "function"
        if our.line != their.line:
            return "line"
        # Where there is no line, LLVM gives the name of the symbol table's last file.
        if (our.line or our.file) and not _same_file(our.file, their.file):
            return "file"
        if our.start_line != their.start_line:
            return "start line"
    return None


def disagreements(path, addresses, reference=None):
    """Lists of (address, ours, theirs) by the kind of difference. LLVM reads `reference`."""
    reference = reference or path
    starts = defaultdict(set)
    for symbol in functions(reference):
        starts[symbol.name].add(symbol.start)
    kinds = defaultdict(list)
    for case in zip(addresses, addr2line(path, addresses)[0], llvm_frames(reference, addresses)):
        if kind := _difference(*case[1:], starts):
            kinds[kind].append(case)
    return dict(kinds)


def describe(kinds):
    return "\n".join(f"{len(cases)} differ in {kind}, such as {cases[0][0]:#x}:\n"
                     f"  sonde {cases[0][1]}\n  llvm  {cases[0][2]}"
                     for kind, cases in kinds.items())
