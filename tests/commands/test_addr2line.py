"""What `sonde addr2line` takes and prints."""

import json
import os
import subprocess

import pytest

from support import SONDE
from support.processes import run
from support.symbols.examples import HOT_LOOP, build_chain, bytes_of, marked, summary
from support.symbols.oracle import addr2line, function


def test_json_has_a_line_for_each_address_in_the_order_given(fixture, sonde):
    program = build_chain(fixture)
    mid, hot = (function(program, name).start for name in ("mid", "hot"))
    lines = sonde("addr2line", "--json", "-e", program, f"{mid:X}", f"{hot:#x}", "0",
                  f"{mid:016x}", "f" * 16).check().stdout.splitlines()
    file, line = marked("chain.c", "mid")
    first_line = json.loads(lines[0])["frames"][0]["line"]
    assert first_line in (line + 1, line + 2)
    assert lines[0] == lines[3] == (
        f'{{"address":"{mid:#x}","frames":[{{"function":"mid","linkage_name":"mid",'
        f'"file":"{file}","line":{first_line},"start_line":{line}}}]}}')
    assert [json.loads(each)["frames"][0]["function"] for each in lines] == [
        "mid", "hot", "chain+0x0", "mid", "chain+0x" + "f" * 16]


def test_text_lists_inlined_calls_first(fixture, sonde):
    program = build_chain(fixture)
    addresses = bytes_of(program, "hot")
    address = addresses[list(map(summary, addr2line(program, addresses)[0])).index(HOT_LOOP)]
    step, burn, hot = (f"{name} at {file}:{line}" for name, file, line, _ in HOT_LOOP)
    result = sonde("addr2line", "-e", program, input=f"\ufeff \t{address:x}\r\n\r\n").check()
    assert result.stdout == f"{address:#x}: {step}\n  inlined in {burn}\n  inlined in {hot}\n"
    assert result.stderr == ""


def test_each_address_is_answered_before_the_next_is_given(fixture, spawn):
    program = build_chain(fixture)
    process = spawn(SONDE, "addr2line", "-e", program, stdin=subprocess.PIPE, bufsize=0)
    with process.popen.stdin as stdin:
        for name in ("outer", "mid"):
            stdin.write(b"%x\n" % function(program, name).start)
            process.wait_for_output(f": {name} at")
    process.wait().check()


def test_any_bytes_in_a_name_give_valid_json_and_harmless_text(fixture, sonde, tmp_path):
    program = build_chain(fixture, "-g0")
    run("objcopy", "--redefine-sym", b'hot=a"\\\x1b[2J\xff\xc3\xa9', program, "odd",
        cwd=tmp_path).check()
    address = function(program, "hot").start
    assert addr2line(tmp_path / "odd", [address])[0][0][0].function == 'a"\\\x1b[2J\ufffdé'
    assert "\\x1b[2J\\xffé" in sonde("addr2line", "-e", "odd", hex(address)).check().stdout


@pytest.mark.parametrize("arguments, status, message", [
    (["1"], 2, "-e BINARY is missing"),
    (["-e", "absent", "1"], 1, "No such file"),
    (["-e", "words", "1"], 1, "not an ELF file"),
    (["-e", "words"], 1, "not an ELF file"),
    (["-e", "fifo", "1"], 1, "not a regular file"),
    (["-e", ".", "1"], 1, "not a regular file"),
    (["-e", SONDE, "main"], 2, "'main' is not an address"),
    (["-e", SONDE, "0x"], 2, "'0x' is not an address"),
    (["-e", SONDE, "1" + "0" * 16], 2, "16 hexadecimal digits"),
    (["-e", SONDE, "--debug-dir", "words", "1"], 2, "--debug-dir words"),
])
def test_bad_input_is_explained(sonde, tmp_path, arguments, status, message):
    (tmp_path / "words").write_text("not a program")
    os.mkfifo(tmp_path / "fifo")
    result = sonde("addr2line", *arguments).check(status)
    assert message in result.stderr and result.stdout == ""


def test_object_file_is_refused_since_its_addresses_are_not_final(fixture, sonde):
    result = sonde("addr2line", "-e", fixture("spin", extra="-c", output="spin.o"), "0").check(1)
    assert "not linked" in result.stderr


def test_bad_word_on_standard_input_fails_after_the_answers_before_it(fixture, sonde):
    result = sonde("addr2line", "-e", build_chain(fixture), input="0\nmain\n1\n").check(1)
    assert result.stdout == "0x0: chain+0x0\n" and "'main' is not an address" in result.stderr
    result = sonde("addr2line", "-e", build_chain(fixture), input="0" * 64 + "11a9").check(1)
    assert not result.stdout and "0...' is not an address" in result.stderr


def test_full_disk_is_a_failure(fixture, sonde):
    with open("/dev/full", "w") as full:
        result = sonde("addr2line", "-e", build_chain(fixture), "0", stdout=full).check(1)
    assert "No space left" in result.stderr
