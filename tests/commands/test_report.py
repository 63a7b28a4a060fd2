"""What `sonde report` prints and writes."""

import fcntl
import os
import pty
import re
import struct
import termios

import pytest

from support import SONDE, wire
from support.made_up import HOSTILE, At, MadeUp, shown
from support.processes import run
from support.profile import parse_folded
from support.reports import boxes, figures, rows

COUNTS = ("--raw", "--sample-type", "samples")
LONG_NAME = ("std::vector<std::pair<std::basic_string<char, std::char_traits<char>>, int>, "
             "std::allocator<std::pair<int, int>>>::push_back(std::pair<int, int> const&)")


def on_terminal(*arguments, columns):
    master, terminal = pty.openpty()
    with open(master, "rb", buffering=0) as screen, open(terminal, "wb") as output:
        fcntl.ioctl(output, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        run(SONDE, "report", *arguments, stdout=output, env={"LC_ALL": "C.UTF-8"}).check()
        os.write(terminal, b"\0")
        data = b""
        while not data.endswith(b"\0"):
            data += screen.read(4096)
    return data[:-1].decode().replace("\r\n", "\n")


def test_table_has_self_and_total_time_and_counts_recursion_once(report, server):
    assert report() == """\
profile.pb.gz: 1.00s cpu in 100 samples over 1.00s, 2096-10-02 07:06 UTC

     self   self%     total  total%  function
 400.00ms  40.00%  400.00ms  40.00%  lex
 250.00ms  25.00%  250.00ms  25.00%  query
 200.00ms  20.00%  200.00ms  20.00%  sys_write
 150.00ms  15.00%  550.00ms  55.00%  parse
        0   0.00%  900.00ms  90.00%  main
        0   0.00%  200.00ms  20.00%  write
        0   0.00%  100.00ms  10.00%  [truncated]
"""
    assert [row[-1] for row in rows(report("--sort", "total", "-n", "2"))] == ["main", "parse"]


@pytest.mark.parametrize("by, expected", [
    ("line", {"parse /src/parse.c:4": (5, 45), "parse /src/parse.c:6": (10, 15)}),
    ("file", {"/src/parse.c": (15, 55), "/src/lex.c": (40, 40)}),
    ("module", {"app": (80, 100), "libc.so.6": (0, 20), "[kernel.kallsyms]": (20, 20)}),
    ("process", {"web": (75,), "db": (25,)}),
    ("pid", {"10": (75,), "20": (25,)}),
    ("container", {"shop": (75,), "[none]": (25,)}),
])
def test_rows_by_anything(report, server, by, expected):
    assert figures(report(*COUNTS, "--by", by)).items() >= expected.items()


def tree(text):
    return [(int(match[1]), match[2]) for match in re.finditer(r"(\d+) +\S+%  (?! *\d)(.*)", text)]


def test_tree_from_the_roots_and_from_the_leaves(report, server):
    assert tree(report(*COUNTS, "--tree", "--label", "comm=web")) == [
        (75, "main"), (55, "  parse"), (40, "    lex"), (5, "    parse"), (20, "  write"),
        (20, "    sys_write")]
    assert tree(report(*COUNTS, "--tree", "-n", "3")) == [
        (75, "web"), (75, "  main"), (55, "    parse")]
    assert tree(report(*COUNTS, "--tree", "--invert", "--min-percent", "25")) == [
        (40, "lex"), (40, "  parse"), (40, "    main"), (40, "      web"), (25, "query")]


def test_tree_on_a_terminal_indents_only_at_branches(server):
    text = on_terminal(server, *COUNTS, "--tree", "--label", "comm=web", columns=80)
    assert [name for _, name in tree(text)] == [
        "main", "|-parse", "| |-lex", "| `-parse", "`-write", "  sys_write"]


@pytest.mark.parametrize("options, samples, share", [
    (["--focus", "^lex$"], 40, "40.00%"),
    (["--focus", "lex", "--focus", r"libc\.so"], 60, "60.00%"),
    (["--focus", r"parse\.c", "--ignore", "lex"], 15, "15.00%"),
    (["--label", "pid=20"], 15, "60.00%"),
    (["--label", "container="], 15, "60.00%"),
    (["--label", "thread=db", "--label", "thread=logger"], 35, "77.78%"),
    (["--label", "process=web", "--label", "thread=logger"], 20, "100.00%"),
])
def test_filters(report, server, options, samples, share):
    by_name = {row[-1]: row for row in rows(report(*COUNTS, *options))}
    assert by_name["main"][2:4] == [str(samples), share]


def test_filter_that_leaves_nothing_says_so(sonde, server):
    result = sonde("report", "--focus", "absent", "-o", "-", "-o", "a.svg", "-f", "txt").check()
    assert "no samples that pass the filters" in result.stderr
    assert "0.00% of 1.00s" in result.stdout


def test_files_are_added_up_in_the_types_that_all_have(report, server, tmp_path):
    report(server, server, "-o", "sum.pb.gz")
    merged = wire.decode((tmp_path / "sum.pb.gz").read_bytes())
    assert (len(merged.sample), len(merged.location), merged.duration_nanos) == (6, 8, 2 * 10**9)
    assert figures(report("sum.pb.gz", "--raw"))["parse"] == (300_000_000, 1_100_000_000)
    assert figures(report(server, "-", input="main;parse 7"))["parse"] == (22, 62)


@pytest.mark.parametrize("options", [[], ["--tree"], ["-f", "folded"], ["--by", "module"],
                                     ["--by", "line"], ["--by", "pid"], ["--label", "pid=20"]])
def test_view_of_a_sum_has_all_the_detail_that_it_needs(report, server, options):
    """A sum that is only shown by function leaves out lines and pids. A saved one has all."""
    report(server, server, "-o", "sum.pb.gz")
    direct, saved = (report(*inputs, *options).replace("2 files", "sum.pb.gz")
                     for inputs in ([server, server], ["sum.pb.gz"]))
    assert direct == saved and direct.count("\n") > 1


def test_conversions_keep_the_filtered_samples(report, server, tmp_path):
    assert report("--label", "comm=db", "-o", "a.pb.gz", "-o", "a.folded", "-o", "a.txt") == ""
    assert (tmp_path / "a.folded").read_text() == "db;[truncated];query 10\ndb;main;query 15\n"
    assert rows((tmp_path / "a.txt").read_text()) == rows(report("a.pb.gz"))
    assert figures(report("a.pb.gz", *COUNTS))["query"] == (25, 25)
    assert "db;main;query 150000000\n" in report("-f", "folded", "--sample-type", "cpu")


def test_svg_is_to_scale_and_tells_kinds_apart(report, server, tmp_path):
    report("-o", "a.svg")
    found = boxes(tmp_path / "a.svg")
    whole = float(found["all"]["width"])
    assert float(found["lex"]["width"]) / whole == pytest.approx(0.4, abs=0.002)
    assert float(found["sys_write"]["x"]) - float(found["all"]["x"]) == pytest.approx(
        0.55 * whole, abs=1)
    assert int(found["lex"]["y"]) < int(found["web"]["y"]) < int(found["all"]["y"])
    strongest = {name: max(range(3), key=bytes.fromhex(box["fill"][1:]).__getitem__)
                 for name, box in found.items()}
    assert [strongest[name] for name in ("write", "lex", "sys_write")] == [0, 1, 2]


def test_hostile_names_stay_text(report, hostile, tmp_path):
    names = {shown(name) for name in HOSTILE}
    for by in ("function", "thread"):
        assert set(figures(report(hostile, "--raw", "--by", by))) == names
    for options in ([], ["--tree"], ["--by", "line"], ["--source", "."], ["-f", "folded"]):
        assert not re.search("[\0-\t\v-\x1f\u202e]", report(hostile, *options))
    assert "\x1b" not in on_terminal(hostile, columns=60)
    folded = parse_folded(report(hostile, "-f", "folded"))
    assert folded == {(name.replace(";", ":"),) * 2: 10 for name in names}
    report(hostile, "-o", "a.svg")
    assert set(boxes(tmp_path / "a.svg")) == {
        "all", *(name.replace("\uffff", "\ufffd") for name in names)}


def test_long_names_fit_a_terminal_and_are_whole_in_a_pipe(report, tmp_path):
    profile = MadeUp().add([LONG_NAME], 100).add(["語" * 60], 90)
    for number in range(40):
        profile.add(f"f{number}", 1)
    path = profile.save(tmp_path / "a.pb.gz")
    lines = on_terminal(path, columns=80).splitlines()
    assert lines[3].endswith("  std::vector<..>::push_back(..)")
    assert 78 <= len(lines[4]) + lines[4].count("語") <= 80
    assert lines[33:] == ["and 12 more; -n 0 shows them all"]
    piped = rows(report(path))
    assert (piped[0][-1], len(piped)) == (LONG_NAME, 42)


def test_reader_that_leaves_early_is_no_failure(server):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert run(SONDE, "report", server, stdout=pipe).check().stderr == ""


def test_source_has_the_time_of_each_line(report, server, tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/parse.c").write_bytes(b"one\r\ntwo\r\nthree\r\n\tfour\r\nfive\r\nsix\x1b")
    text = report(*COUNTS, "--source", "^parse$", "--source-dir", "tree")
    assert [line.split() for line in text.split("\n\n")[-1].splitlines()] == [
        ["15", "15.00%", "55", "55.00%", "parse"], ["tree/parse.c"], ["2", "two"], ["3", "three"],
        ["5", "5.00%", "45", "45.00%", "4", "four"], ["5", "five"],
        ["10", "10.00%", "15", "15.00%", "6", r"six\x1b"]]
    text = report(*COUNTS, "--source", "^parse$")
    assert "/src/parse.c is not here" in text and "45.00%     4\n" in text


def test_source_that_is_no_plain_file_or_has_changed(report, tmp_path):
    os.mkfifo(tmp_path / "pipe.c")
    (tmp_path / "short.c").write_text("one\n")
    profile = MadeUp()
    for name, line in ("pipe.c", 1), ("/dev/zero", 1), ("short.c", 4 * 10**9), ("./short.c", 1):
        profile.add([At("f", name, line, 1)], 1)
    profile.message.time_nanos = 1
    text = report(profile.save(tmp_path / "a.pb.gz"), "--source", "f")
    for note in "pipe.c is not here", "/dev/zero is not here", "(too short", "(newer than":
        assert note in text


@pytest.mark.parametrize("options, status, words", [
    (["--focus", "f("], 2, "--focus: 'f(' is no regular expression"),
    (["--ignore", r"f\d"], 2, "[0-9]"),
    (["--label", "comm"], 2, "KEY=VALUE"),
    (["-n", "-1"], 2, "whole number"),
    (["--min-percent", "nan"], 2, "from 0 to 100"),
    (["--tree", "--by", "line"], 2, "pick one"),
    (["-", "-"], 2, "only once"),
    (["-o", "a.png"], 2, ".html"),
    (["--by", "color"], 1, "The labels are: comm,"),
    (["--label", "color=red"], 1, "no sample has the label 'color'"),
    (["--sample-type", "bytes"], 1, "samples (count), cpu (nanoseconds)"),
    (["--source", "absent"], 1, "no function with samples matches"),
])
def test_bad_request_is_explained(sonde, server, options, status, words):
    result = sonde("report", *options).check(status)
    assert words in result.stderr and not result.stdout
