"""Ranges of time in `report` and `diff`, and `report --timeline`."""

import pytest

from support import made_up
from support.agents import put_window
from support.made_up import START_MS, MadeUp
from support.profile import Profile, parse_folded
from support.reports import bursts, pprof_rows

STALL = ["--since", "+31.4s", "--until", "+31.6s"]


@pytest.fixture
def counts(report):
    def by_leaf(*arguments):
        text = report(*arguments, "-f", "folded", env={"TZ": "UTC"})
        return {line.split(";")[-1].split()[0]: int(line.split()[-1]) for line in text.splitlines()}

    return by_leaf


def test_a_file_is_cut_to_the_millisecond(counts, stall):
    assert counts(*STALL) == {"serve": 2, "query": 2, "collect": 20}
    assert counts("--since", "+31401ms", "--until", "+31.451s") == {"query": 1, "collect": 5}
    assert counts("--since", "2096-10-02 07:07:11.41", "--until", "07:07:11.43") == {"collect": 2}
    assert counts("--since", f"@{START_MS // 1000 + 59}.901") == {"query": 1}


def test_times_outlast_filters_and_conversion(report, counts, stall):
    report("--label", "comm=web", "--ignore", "serve", "--since", "+30s", "-o", "part.pb.gz")
    assert counts("part.pb.gz", "--until", "+1.5s") == {"collect": 10}


def test_a_store_is_cut_across_its_windows(counts, tmp_path):
    for number in range(3):
        put_window(tmp_path / "store", MadeUp().tick(f"in_{number}", range(0, 1000, 10))
                   .lasting(1000, START_MS + 1000 * number), number)
    assert counts("store", "--since", "+0.95s", "--until", "+2.02s") == {
        "in_0": 5, "in_1": 100, "in_2": 2}


def test_a_file_with_no_times_counts_whole_and_says_so(sonde, server):
    result = sonde("report", "--since", "+0.5s").check()
    assert "in 100 samples" in result.stdout and "so all of it is used" in result.stderr
    assert "does not say when" in sonde("report", "--timeline").check(1).stderr


def test_a_range_outside_the_file_is_refused_with_the_files_own(sonde, stall):
    error = sonde("report", "--since", "+2m", env={"TZ": "UTC"}).check(1).stderr
    assert "begin at 2096-10-02 07:06:40 UTC, and end at 2096-10-02 07:07:40 UTC" in error
    assert "is not before" in sonde("report", "--since", "+2s", "--until", "+1s").check(2).stderr


def test_timeline_has_the_total_and_names_the_burst(report, stall):
    text = report("--timeline", "--raw", "--sample-type", "samples", "-n", 6)
    totals = [int(line.split()[2]) for line in text.split("\n\n")[1].splitlines()[1:]]
    assert totals == [200, 200, 200, 220, 200, 200]
    assert bursts(report("--timeline")) == [("+31.400s", "+31.591s", "collect")]
    assert "No burst" in report("--timeline", "--ignore", "collect")


def test_diff_compares_two_ranges(sonde, stall):
    text = sonde("diff", stall, *STALL, "--base-since", "+0s", "--base-until", "+10s", "-f",
                 "folded").check().stdout
    assert {line.split(";")[-1] for line in text.splitlines()} == {
        "collect 0 20", "serve 100 2", "query 100 2"}


def test_a_dominant_function_that_doubled_is_the_headline(sonde, tmp_path):
    for name, hot in ("a", 950), ("b", 1900):
        MadeUp().add("main hot", hot).add("main rest", 50).save(tmp_path / name)
    assert "hot went from 9.50s to 19.00s (+100%)" in sonde("diff", "a", "b").check().stdout
    MadeUp().add("main hot", 9500).add("main rest", 500).save(tmp_path / "longer")
    assert "went from" not in sonde("diff", "a", "longer").check().stdout


def test_preempted_time_is_not_called_blocked(report, tmp_path):
    (MadeUp((("switches", "count"), ("blocked", "nanoseconds")))
     .add("read", 1, 3 * 10**9, state="blocked").add("hot", 1, 10**9, state="preempted")
     .save(tmp_path / "profile.pb.gz"))
    assert "4.00s off the CPU (3.00s blocked, 1.00s preempted)" in report()


def test_pprof_reads_the_same_figures_with_times_as_without(report, stall, tmp_path):
    report("-o", "timed.pb.gz")
    assert Profile.load(tmp_path / "timed.pb.gz").message.timeline.sample
    bare = made_up.stall()
    bare.message.ClearField("timeline")
    assert pprof_rows(tmp_path / "timed.pb.gz", "-unit=ns") == pprof_rows(
        bare.save(tmp_path / "bare.pb.gz"), "-unit=ns")


@pytest.mark.parametrize("field, value", [("length", 100), ("weight_unit", 0), ("resolution", 0),
                                          ("start", -1), ("length", 2**62)])
def test_a_damaged_timeline_is_refused(sonde, tmp_path, field, value):
    profile = made_up.stall()
    setattr(profile.message.timeline, field, value)
    assert "timeline is damaged" in sonde("report", profile.save(tmp_path / "a")).check(1).stderr


def test_times_of_samples_that_another_program_has_changed_are_not_used(sonde, tmp_path):
    profile = made_up.stall()
    del profile.message.sample[0]
    result = sonde("report", profile.save(tmp_path / "a"), "-f", "folded").check()
    assert sum(parse_folded(result.stdout).values()) == 620 and "left out" in result.stderr


def test_ranges_of_different_lengths_make_no_headline(sonde, tmp_path):
    MadeUp().tick("hot", range(0, 10000, 10)).lasting(10000).save(tmp_path / "a")
    assert "went from" not in sonde("diff", "a", "--since", "+9s", "--base-until",
                                    "+9s").check().stdout


def test_a_cut_through_coarse_cells_keeps_the_total_and_says_that_it_estimates(sonde, tmp_path):
    profile = MadeUp()
    for number in range(100):
        profile.add(f"f{number}", 1)
    profile.save(tmp_path / "a")
    profile.message.time_nanos += 3600 * 10**9
    sonde("report", "a", profile.save(tmp_path / "b"), "-o", "sum.pb.gz").check()
    result = sonde("report", "sum.pb.gz", "--until", "+0.4s").check()
    assert "400.00ms cpu in 40 samples" in result.stdout and "is an estimate" in result.stderr
    assert "over 2.00s" in sonde("report", "sum.pb.gz", "--since", "+1ms").check().stdout


def test_times_in_different_units_are_not_added_up(sonde, stall, tmp_path):
    MadeUp((("samples", "count"),)).add("main serve", 900).save(tmp_path / "counts")
    assert "does not say when" in sonde("report", stall, "counts", "--timeline").check(1).stderr
