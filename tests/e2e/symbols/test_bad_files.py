"""A damaged, huge or unreachable file costs only its own names."""

import random
import struct

import pytest

from support import SONDE
from support.dead_mount import with_dead_mount
from support.processes import run
from support.symbols.examples import (HOT_LOOP, build_chain, bytes_of, chains_in, copy, keep_debug,
                                      strip)
from support.symbols.oracle import OFFLINE, as_input, section
from support.symbols.toolchains import newest_go


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("part", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_ruined_dwarf_leaves_the_symbols_and_says_so(fixture, tmp_path, part):
    program = copy(build_chain(fixture), tmp_path / "chain")
    place = section(program, part, in_file=True)
    overwrite(program, place.start, b"\xee" * len(place))
    chains, said = chains_in(program, "hot")
    assert {chain[-1][0] for chain in chains} == {"hot"}
    assert "warning" in said and "is damaged" in said


@pytest.mark.unsanitized
def test_section_that_claims_a_terabyte_is_refused(fixture, tmp_path):
    program = copy(build_chain(fixture, "-gz"), tmp_path / "chain")
    header = section(program, ".debug_info", in_file=True).start
    overwrite(program, header + 8, struct.pack("Q", 1 << 40))
    chains, said = chains_in(program, "hot")
    assert chains == [[("hot", "", 0, 0)]] and "memory limit" in said


@pytest.mark.parametrize("language, parts", [
    ("c", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".symtab",
           ".eh_frame"]),
    ("go", [".gopclntab"])])
def test_random_damage_never_costs_the_worker(fixture, tmp_path, language, parts):
    if language == "go":
        original = fixture("symbols/gopher.go", compiler=newest_go(), flags=[])
        addresses = range(0x401000, 0x480000, 397)
    else:
        original = build_chain(fixture)
        addresses = [*bytes_of(original, "hot"), *bytes_of(original, "main")]
    places = [section(original, part, in_file=True) for part in parts]
    rng = random.Random(1)
    outputs = set()
    for _ in range(40):
        image, place = bytearray(original.read_bytes()), rng.choice(places)
        for offset in rng.choices(place, k=1 + len(place) // 100):
            image[offset] = rng.randrange(256)
        (tmp_path / "damaged").write_bytes(image)
        result = run(SONDE, "addr2line", "-v", "--json", "-e", tmp_path / "damaged",
                     input=as_input(addresses), env=OFFLINE).check()
        assert result.stdout.count("\n") == len(addresses) and "worker" not in result.stderr
        outputs.add(result.stdout)
    assert len(outputs) > 5, "the damage hardly mattered"


def test_file_cut_short_is_answered_or_refused(fixture, sonde, tmp_path):
    image = build_chain(fixture).read_bytes()
    for size in (4, 40, 64, 1000, len(image) // 2, len(image) - 100):
        (tmp_path / "short").write_bytes(image[:size])
        result = sonde("addr2line", "-v", "-e", "short", "1100")
        assert ("not an ELF file" if result.status else "cut short") in result.stderr, size


@pytest.mark.root
def test_filesystem_that_never_answers_is_passed_over(fixture, tmp_path):
    program = build_chain(fixture)
    stripped = strip(program, tmp_path / "chain", keep_debug(program, tmp_path / "chain.debug"))
    (tmp_path / "dead").mkdir()
    (tmp_path / "debug").mkdir()
    (tmp_path / "debug/.build-id").symlink_to(tmp_path / "dead")
    # LeakSanitizer would wait for ever to stop the thread that is left in that filesystem.
    environment = {**OFFLINE, "LSAN_OPTIONS": "detect_leaks=0"}
    result = run(*with_dead_mount("dead"), SONDE, "addr2line",
                 "-e", stripped, "--debug-dir", tmp_path / "debug", cwd=tmp_path, env=environment,
                 input=as_input(bytes_of(program, "hot")), timeout=30).check()
    assert "{} at {}:{}".format(*HOT_LOOP[0]) in result.stdout
