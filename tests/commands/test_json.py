"""`report` and `diff` for scripts, and for pasting."""

import json

from support.made_up import HOSTILE, PERIOD, START_MS, shown


def test_table(report, server, tmp_path):
    report("-n", 2, "-o", "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == {
        "sample_type": "cpu", "unit": "nanoseconds", "total": 100 * PERIOD, "whole": 100 * PERIOD,
        "samples": 100, "time_ns": START_MS * 10**6, "duration_ns": 10**9,
        "rows": [{"name": "lex", "self": 40 * PERIOD, "total": 40 * PERIOD},
                 {"name": "query", "self": 25 * PERIOD, "total": 25 * PERIOD}]}


def test_lines_of_a_part(report, server):
    result = json.loads(report("-f", "json", "--by", "line", "--focus", "lex", "--sample-type",
                               "samples"))
    assert (result["total"], result["whole"]) == (40, 100)
    assert result["rows"][0] == {"name": "lex /src/lex.c:12", "self": 40, "total": 40,
                                 "function": "lex", "file": "/src/lex.c", "line": 12}


def test_tree(report):
    rows = json.loads(report("-", "-f", "json", "--tree", input="a;b 2\na 1\nc 1\n"))["rows"]
    assert [(row["depth"], row["name"], row["self"], row["total"]) for row in rows] == [
        (0, "a", 1, 3), (1, "b", 2, 2), (0, "c", 1, 1)]


def test_comparison(sonde, tmp_path):
    (tmp_path / "before").write_text("a 1000\nb 3000\n")
    result = json.loads(sonde("diff", "before", "-", "-f", "json", input="a 1000\nb 1000\n"
                              ).check().stdout)
    assert (result["before"]["total"], result["total"]) == (4000, 2000)
    assert result["rows"][0] == {"name": "a", "self": 1000, "total": 1000, "change": 25,
                                 "before": {"self": 1000, "total": 1000}, "verdict": "more"}


def test_no_samples_give_no_rows(report, server):
    assert json.loads(report("-f", "json", "--focus", "absent"))["rows"] == []


def test_names_stay_text(report, hostile):
    names = {row["name"] for row in json.loads(report(hostile, "-f", "json"))["rows"]}
    assert names == set(map(shown, HOSTILE))
    lines = report("-", "-f", "markdown", input="```` 1\n").splitlines()
    assert lines[0] == lines[-1] == "`````"


def test_views_without_json_are_refused(sonde, stall):
    assert "no JSON form" in sonde("report", "--timeline", "-f", "json").check(1).stderr
