"""`sonde report --disassemble`, against objdump."""

import re
import shutil

import pytest

from support.made_up import At, MadeUp
from support.processes import run
from support.symbols.examples import build_chain, keep_debug, strip
from support.symbols.oracle import build_id, build_id_path, section

BASE = 0x7f0000000000
OPTIONS = ["a.pb.gz", "--sample-type", "samples", "--disassemble"]


def objdump(program, name):
    """(address, text) of each instruction."""
    text = run("objdump", f"--disassemble={name}", "--no-show-raw-insn", program).check().stdout
    return [(int(at, 16), rest) for at, rest in re.findall(r"^ +(\w+):\t(.*)", text, re.M)]


def listed(text):
    """{address: (self, total, text)}"""
    return {int(at, 16): (int(own or 0), int(total or 0), rest) for own, total, at, rest in
            re.findall(r"^ +(?:(\d+) +\S+% +(\d+) +\S+% +)?([0-9a-f]+):  (.*)", text, re.M)}


def save_profile(program, folder, path=None):
    """3 samples in one instruction of hot() and 1 in another, under the call in mid()."""
    hot = [at for at, _ in objdump(program, "hot")]
    call = next(at for at, text in objdump(program, "mid") if "<hot>" in text)
    shift = section(program, ".text", in_file=True).start - section(program, ".text").start
    profile = MadeUp()
    for line, count in (1, 3), (2, 1):
        profile.add([At("mid"), At("hot", line=line)], count)
    for location, address in zip(profile.message.location, [call + 1, hot[5], hot[7]]):
        location.address = BASE + address + shift
    (mapping,) = profile.message.mapping
    mapping.memory_start, mapping.memory_limit = BASE, BASE + (1 << 20)
    mapping.filename = profile.string(str(path or program))
    mapping.build_id = profile.string(build_id(program))
    profile.save(folder / "a.pb.gz")
    return hot, call


@pytest.mark.parametrize("flags", ["", "-no-pie"])
def test_instructions_have_their_samples_and_source(report, fixture, tmp_path, flags):
    hot, call = save_profile(build_chain(fixture, flags), tmp_path)
    text = report(*OPTIONS, "^hot$")
    assert {at: row[0] for at, row in listed(text).items()} == {
        **dict.fromkeys(hot, 0), hot[5]: 3, hot[7]: 1}
    assert re.search(r"chain\.c:\d+ in burn  for \(unsigned long i", text)
    own, total, instruction = listed(report(*OPTIONS, "^mid$"))[call]
    assert (own, total) == (0, 4) and instruction.endswith("<hot>")


def test_stripped_function_ends_where_its_unwind_table_says(report, fixture, tmp_path):
    program = build_chain(fixture)
    hot, _ = save_profile(program, tmp_path, strip(program, tmp_path / "stripped"))
    assert list(listed(report(*OPTIONS, "^hot$"))) == hot


def test_only_the_recorded_build_is_shown(sonde, report, fixture, tmp_path):
    program = build_chain(fixture)
    hot, _ = save_profile(program, tmp_path, shutil.copy(build_chain(fixture, "-no-pie"), tmp_path))
    assert "--debug-dir" in sonde("report", *OPTIONS, "hot").check(1).stderr
    kept = build_id_path(tmp_path / "debug", program)
    kept.parent.mkdir(parents=True)
    keep_debug(program, kept)
    options = [*OPTIONS, "^hot$", "--debug-dir", "debug"]
    assert "only its debug file" in sonde("report", *options).check(1).stderr
    shutil.copy(program, kept)
    assert list(listed(report(*options))) == hot


@pytest.mark.parametrize("pattern, words", [
    ("absent", "no function with samples matches"), ("sys_write", "in no program or library"),
    ("query", "no build ID")])
def test_what_has_no_instructions_here_is_explained(sonde, server, pattern, words):
    assert words in sonde("report", "--disassemble", pattern).check(1).stderr
