"""Reading and writing the text of `perf script`."""

import json
import re

import pytest

from support.made_up import HOSTILE, PERIOD, START_MS, MadeUp
from support.perf_texts import SPELLINGS, TWO_EVENTS, WITH_SOURCE, printed, without_stacks
from support.reports import figures

COUNTS = ["--sample-type", "samples"]
PARSE = "Reader::parse(int, char*)"
EXPECTED = {"vfs_read": (2, 2), PARSE: (1, 3), "main": (0, 3)}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_options_change_no_stack_and_no_thread(report, spelling):
    assert report("-", "-f", "folded", "--label", "comm=web worker 2", "--label", "tid=4257",
                  input=SPELLINGS[spelling]).replace("web worker 2;", "") == (
        f"main;{PARSE} 1\nmain;{PARSE};vfs_read 2\n")


def test_stacks_without_headings(report):
    assert figures(report("-", input=printed(""))) == EXPECTED


@pytest.mark.parametrize("after", ["", " insn: 48 39 c8", " ABI:2    AX:0x1 ", " 0x1/0x2/P/-/-/0"])
def test_samples_without_stacks(report, after):
    assert figures(report("-", *COUNTS, input=without_stacks(after))) == {
        "vfs_read": (2, 2), PARSE: (1, 1)}


def test_periods_modules_and_times(report):
    assert figures(report("-", "--raw", "--by", "module", input=SPELLINGS["-F +dsoff"])) == {
        "[kernel.kallsyms]": (500_000, 500_000), "web": (250_000, 750_000)}
    assert figures(report("-", *COUNTS, "--since", "+0.25s", "--until", "+1.5s", input=printed())
                   )["main"] == (0, 1)
    timeline = report("-", "--timeline", input=printed())
    assert re.search(r"\n 100\.250 +\+0\.000s +250\.00us", timeline) and "local" not in timeline


def test_events_are_never_added_up(sonde, report):
    result = sonde("report", "-", input=TWO_EVENTS).check()
    assert figures(result.stdout) == {"g": (3000, 3000), "f": (1000, 1000)}
    assert "picks another: instructions" in result.stderr
    assert figures(report("-", "--sample-type", "instructions", input=TWO_EVENTS)) == {
        "g": (30, 30)}


def test_source_lines_and_inlined_calls(report):
    assert figures(report("-", *COUNTS, "--by", "line", input=WITH_SOURCE)) == {
        "lex lex.c:12": (1, 1), "parse parse.c:4": (0, 1), "libz.so+0x7000": (0, 1)}


def test_lost_records_get_a_warning(sonde):
    text = printed() + "web     7   102.000000: PERF_RECORD_LOST lost 41\n"
    assert "perf lost 41 records" in sonde("report", "-", input=text).check().stderr


def test_folded_stacks_that_resemble_it_stay_folded(report):
    assert figures(report("-", input="job 12 1.5: start;f 3\n"))["f"] == (3, 3)


@pytest.mark.parametrize("text, words", [
    (printed()[:-30], "line 13 is cut short"),
    (printed().partition("\n")[2], "line 1 is a frame that follows no heading"),
    ("Warning:\n" + printed(), "line 1 is no heading and no frame: 'Warning:'"),
    (printed() + SPELLINGS["-F -period"], "some samples of one event have a period"),
    (printed().replace("250000", "9" * 18) * 2, "more than 2^62"),
    ("web     7     0.000000: PERF_RECORD_COMM: web:7/7\n", "has no samples"),
    ("PERFILE2h\0\0\0", "perf script -i given > out.perf"),
], ids=lambda value: value[:20])
def test_damage_is_named(sonde, tmp_path, text, words):
    (tmp_path / "given").write_text(text)
    assert words in sonde("report", "given").check(1).stderr


def test_each_tick_is_written_at_its_time(report, tmp_path):
    MadeUp().tick("main f", [0, 30], comm="web", pid=7).tick("main g", [20], comm="db", pid=8
                                                             ).lasting(40).save(tmp_path / "a")
    records = [record.split("\n") for record in report("a", "-f", "perf-script").split("\n\n")]
    assert [(*lines[0].split(), lines[1].split()[1]) for lines in records[:-1]] == [
        (comm, ids, f"{START_MS // 1000}.0{ms}000:", str(PERIOD), "cpu-clock:", leaf)
        for comm, ids, ms, leaf in [("web", "7/7", "00", "f"), ("db", "8/8", "20", "g"),
                                    ("web", "7/7", "30", "f")]]


def test_what_is_written_is_read_back(sonde, report, server):
    assert "are made up" in sonde("report", "-o", "a.perf").check().stderr
    for options in [], COUNTS, ["--by", "module"], ["--by", "comm"]:
        assert figures(report("a.perf", "--raw", *options)) == figures(report("--raw", *options))


def test_bytes_keep_their_sum(report, tmp_path):
    MadeUp([("space", "bytes")]).add("f", 10**12 + 1).add("g", 5).save(tmp_path / "a")
    text = report("a", "-f", "perf-script")
    assert text.count("space:") == 2
    assert figures(report("-", "--raw", input=text)) == figures(report("a", "--raw"))


def test_no_name_starts_a_line_or_a_sample(report, hostile):
    text = report(hostile, "-f", "perf-script")
    assert text.count("\n") == 3 * 10 * len(HOSTILE) and "\x1b" not in text
    assert [row["self"] for row in json.loads(report("-", "-f", "json", input=text))["rows"]] == [
        10 * PERIOD] * len(HOSTILE)
