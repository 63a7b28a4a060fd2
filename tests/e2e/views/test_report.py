"""`sonde report` beside `go tool pprof`, on a real capture, and without privileges."""

import re

import pytest

from support import SONDE
from support.made_up import At, MadeUp
from support.processes import run
from support.reports import boxes, disagreements, figures, pprof_rows, rows


def test_pprof_reads_converted_folded_stacks(report, tmp_path):
    report("-", "-o", "a.pb.gz", input="db;[truncated];query 10\ndb;main;query 15\n")
    assert pprof_rows(tmp_path / "a.pb.gz")["main"] == (0, 0, 15, 60)


def test_figures_equal_pprofs_for_gos_own_profiles(report, fixture, tmp_path):
    run(fixture("views/own_profiles"), cwd=tmp_path).check()
    for name, unit, kind in [("cpu", "ns", None), ("heap", "B", None),
                             ("heap", "count", "alloc_objects")]:
        path = tmp_path / f"{name}.pprof"
        expected = pprof_rows(path, f"-unit={unit}", f"-sample_index={kind or ''}")
        assert "main.churn" in expected
        assert not disagreements(report(path, "--raw", *["--sample-type", kind] * bool(kind)),
                                 expected)


def test_figures_equal_pprofs_with_filters_bare_addresses_and_negative_values(report, tmp_path):
    path = (MadeUp().add(["main", At("", module="/lib/libz.so")], 30).add("main a b a", -20)
            .add("main b", 7).add("main never", 0).add("main a skip", 3).save(tmp_path / "a.pb.gz"))
    assert not disagreements(report(path, "--raw"), pprof_rows(path, "-unit=ns"))
    assert not disagreements(report(path, "--raw", "--focus", "^[ab]$", "--ignore", "skip"),
                             pprof_rows(path, "-unit=ns", "-focus=^[ab]$", "-ignore=skip"))


@pytest.mark.root
def test_recording_leads_to_a_line_of_source(sonde, report, fixture, tmp_path):
    sonde("record", "-o", "a.pb.gz", "-o", "a.txt", "-o", "a.svg", "--", fixture("spin")).check()
    assert rows((tmp_path / "a.txt").read_text())[0][-1] == "hot"
    assert "hot" in boxes(tmp_path / "a.svg")
    assert re.search(r"(9\d|100)\.\d\d% +\d+ +hot\(ms\);", report("a.pb.gz", "--source", "^mid$"))
    expected = pprof_rows(tmp_path / "a.pb.gz", "-unit=ns")
    assert not disagreements(report("a.pb.gz", "--raw"), expected)


@pytest.mark.root
def test_reading_needs_no_privileges():
    with open(SONDE, "rb") as program:
        result = run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                     f"/proc/self/fd/{program.fileno()}", "report", "-", input="main;work 3",
                     cwd="/", pass_fds=[program.fileno()])
    assert figures(result.check().stdout) == {"main": (0, 3), "work": (3, 3)}
