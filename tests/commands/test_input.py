"""Other people's files, whole and damaged."""

import gzip

import pytest

from support import SONDE
from support.made_up import At, MadeUp
from support.reports import figures, rows

FOLDED = b"main;do work 3\nmain;operator new(unsigned long) 2\nmain;do work 4\n"
EXPECTED = {"main": (0, 9), "do work": (7, 7), "operator new(unsigned long)": (2, 2)}
SPELLINGS = {
    "plain": FOLDED,
    "crlf": FOLDED.replace(b"\n", b"\r\n"),
    "cr": FOLDED.replace(b"\n", b"\r"),
    "byte-order marks": b"\xef\xbb\xbf" + FOLDED.replace(b"3\n", b"3\n\xef\xbb\xbf"),
    "blank lines": b"\n" + FOLDED.replace(b"\n", b"\n \t\n\n"),
    "no last newline": FOLDED[:-1],
    "padded": FOLDED.replace(b" 3\n", b"\t3 \n  ").replace(b" 2", b"   2"),
    "comments": b"# samples: 9\n#\n" + FOLDED,
    "slash comments": b"// in ms; from a script\n//\n// total 9\n" + FOLDED,
    "floating point": FOLDED.replace(b"\n", b".0\n"),
    "gzip": gzip.compress(FOLDED[:15]) + gzip.compress(FOLDED[15:]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_folded_stacks_however_they_were_saved(report, spelling):
    assert figures(report("-", input=SPELLINGS[spelling])) == EXPECTED


def test_odd_folded_lines_are_stacks_too(report):
    assert figures(report("-", input=b"\x1b[1m;caf\xe9 1\n#1;f 2\n 4\nThread 7 8")) == {
        r"\x1b[1m": (0, 1), "caf\ufffd": (1, 1), "#1": (0, 2), "f": (2, 2), "[no stack]": (4, 4),
        "Thread 7": (8, 8)}


def test_two_columns_of_counts_get_a_warning(sonde):
    assert "two numbers" in sonde("report", "-", input="a;b 1 2\na 3 4\n").check().stderr


FRACTIONS = "// milliseconds\nmain;parse 12.5\nmain;emit 7.25\nmain 0.25\n"


def test_fractions_keep_their_values_in_every_output(sonde, report, tmp_path):
    result = sonde("report", "-", input=FRACTIONS).check()
    assert rows(result.stdout)[0] == ["12.50", "62.50%", "12.50", "62.50%", "parse"]
    assert "20.00 samples" in result.stdout and not result.stderr
    report("-", "-o", "a.pb.gz", "-o", "a.svg", input=FRACTIONS)
    assert report("a.pb.gz", "-f", "folded") == "main 0.25\nmain;emit 7.25\nmain;parse 12.50\n"
    assert "12.50" in (tmp_path / "a.svg").read_text()
    assert "2000 samples count/100" in report("a.pb.gz", "--raw")


def test_files_with_different_decimal_places_are_added_and_compared(sonde, report, tmp_path):
    (tmp_path / "fractions").write_text(FRACTIONS)
    (tmp_path / "whole").write_text("main;parse 3\n")
    assert "main;parse 18.50\n" in report("whole", "fractions", "whole", "-f", "folded")
    text = sonde("diff", "whole", "fractions", "--absolute").check().stdout
    assert "3.00 12.50 +9.50 more +9.50 parse" in " ".join(text.split())
    assert "noise is not marked" in text


@pytest.mark.parametrize("text, words", [
    ("a 0.30000000000000004\n", "rounded to 15 decimal places"),
    ("a 1e9\nb 1e-9\n", "rounded to 5 decimal places"),
    ("a 1.250\nb 12.500\n", "taken for a fraction"),
    ("a 1\n// a;b 2\n", "line 2 starts as a comment does")])
def test_doubtful_folded_stacks_get_a_warning(sonde, text, words):
    assert words in sonde("report", "-", input=text).check().stderr


def test_rounding_in_a_sum_of_files_gets_a_warning(sonde, tmp_path):
    (tmp_path / "large").write_text("a 1e12\n")
    result = sonde("report", "large", "-", "-f", "folded", input="b 0.1251\n").check()
    assert result.stdout == "a 1000000000000.00\nb 0.13\n"
    assert "rounded to 2 decimal places" in result.stderr


def test_pprof_plain_and_with_unpacked_numbers(report):
    profile = MadeUp().add("main leaf", 3)
    assert figures(report("-", "--raw", input=profile.message.SerializeToString()))["leaf"] == (
        30_000_000, 30_000_000)
    del profile.message.sample[:]
    # A sample: location ids 2 and 1, then values 5 and 50, each as a field of its own.
    unpacked = profile.message.SerializeToString() + bytes([0x12, 8, 8, 2, 8, 1, 16, 5, 16, 50])
    assert figures(report("-", "--raw", input=unpacked)) == {"leaf": (50, 50), "main": (0, 50)}


def test_preferred_sample_type_and_its_unit(report, tmp_path):
    profile = MadeUp([("space", "bytes"), ("wait", "microseconds")]).add("f", 3 << 19, 2500)
    assert "2.50ms 100.00%" in report(profile.save(tmp_path / "a"))
    profile.message.default_sample_type = profile.string("space")
    assert "1.50MiB 100.00%" in report(profile.save(tmp_path / "a"))


def deep_by_inlining():
    profile = MadeUp()
    location = profile.location(*[At("f")] * 300)
    return profile.add_locations([location] * 300, 1).message.SerializeToString()


def vast_by_inlining():
    profile = MadeUp()
    location = profile.location(*[At("f")] * 60_000)
    for number in range(5000):
        profile.add_locations([location], 1, number=number + 1)
    return profile.message.SerializeToString()


def whole():
    return MadeUp().add("main leaf", 3).message.SerializeToString()


DAMAGED = {
    "it is empty": lambda: b"",
    "only blank lines": lambda: b"\n\n",
    "its line 2 does not end with a space and a count: 'a;c'": lambda: b"a;b 1\na;c",
    "line 2 has a point that may start a fraction or separate thousands: 'a;b 1.000'":
        lambda: b"a 20\na;b 1.000",
    "a decimal comma or a thousands separator in its count: 'a;b 1,000'": lambda: b"a;b 1,000",
    "a negative count: 'a;b -1'": lambda: b"a;b -1",
    "not folded stacks: line 1": lambda: b"Call graph:\n  main\n",
    "line 101 has a zero byte": lambda: b"main;f 1\n" * 100 + b"a\0b 1",
    "line 2 brings the counts to more than 2^62": lambda: b"a 1\na " + b"9" * 30,
    "line 1 has more frames than the limit of 65536": lambda: b"f;" * 65537 + b" 1",
    "text in UTF-16": lambda: FOLDED.decode().encode("utf-16"),
    "an ELF binary": lambda: SONDE.read_bytes()[:4096],
    "a perf.data file": lambda: b"PERFILE2h\0\0\0",
    "gzip data is cut short at byte 40": lambda: gzip.compress(whole())[:40],
    "runs past the end at byte 30": lambda: whole()[:30],
    "90000 frames, more than the limit": deep_by_inlining,
    "frames of all stacks to more than the limit": vast_by_inlining,
    "inflates to more than the limit of 512 MiB": lambda: gzip.compress(bytes(1 << 20)) * 2000,
    "add up to more than 2^62":
        lambda: MadeUp().add("a", 1, 2**61).add("b", 1, -2**63).message.SerializeToString(),
}


@pytest.mark.parametrize("words", DAMAGED)
def test_damage_is_named_with_its_place_and_a_remedy(sonde, tmp_path, words):
    (tmp_path / "given").write_bytes(DAMAGED[words]())
    result = sonde("report", "given", "-o", "a.html").check(1)
    message, remedy = result.stderr.splitlines()
    assert words in message and "given" in message and remedy.endswith(".")
    assert not (tmp_path / "a.html").exists()


def test_missing_file_says_what_to_do(sonde):
    assert "Name a file" in sonde("report", "absent").check(1).stderr
    assert "Name the agent's --dir, or the files" in sonde("report", ".").check(1).stderr
    assert "sonde record" in sonde("report").check(1).stderr


def test_deepest_stack_goes_through_every_view(report, tmp_path):
    (tmp_path / "deep").write_text("f;g;" * 32768 + " 1\n")
    report("deep", "-o", "a.html", "-o", "a.svg", "-o", "a.pb.gz", "-o", "a.txt", "--tree", "-n", 9)
    assert figures(report("a.pb.gz")) == {"g": (1, 1), "f": (0, 1)}
