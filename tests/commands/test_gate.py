"""`sonde diff` on several runs a side. tests/bench/bench_gate.py tries it on real captures."""

import json
import random

import pytest

from support.made_up import MadeUp

USUAL = {"parse": 40_000, "emit": 30_000, "sort": 20_000, "hash": 10_000}


def runs(speeds=(1, 1, 1, 1, 1), **factors):
    return [{name: USUAL.get(name, 1) * factors.get(name, 1) * speed
             for name in {**USUAL, **factors}} for speed in speeds]


@pytest.fixture
def gate(sonde, tmp_path):
    def compare(before, after, *options, limit=5):
        arguments = []
        for side, profiles in ("before", before), ("after", after):
            arguments.append(f"--{side}")
            for number, profile in enumerate(profiles):
                arguments.append(path := tmp_path / f"{side}{number}")
                if isinstance(profile, MadeUp):
                    profile.save(path)
                else:
                    path.write_text("".join(f"main;{name} {round(count)}\n"
                                            for name, count in profile.items()))
        return sonde("diff", *arguments, "--fail-above", limit, *options)

    return compare


@pytest.fixture
def changes(gate):
    """The verdict of each row that is not noise. That of the whole is under ""."""
    def judge(*arguments, **options):
        result = gate(*arguments, "-f", "json", **options)
        report = json.loads(result.stdout)
        found = {row.get("name", ""): row["verdict"] for row in [report, *report["rows"]]
                 if row["verdict"] != "noise"}
        result.check(3 if "fail" in found.values() else 0)
        assert report["failed"] == bool(result.status)
        return found

    return judge


def test_table_for_a_review(gate):
    lines = gate(runs(), runs(sort=1.1, hash=0.8)).check(3).stdout.splitlines()
    assert lines[0] == "**Failed:** 1 row grew by more than 5% and beyond its noise."
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "|" in line]
    assert rows[0] == ["verdict", "before", "after", "change", "noise", "function"]
    assert [row[:4] + row[5:] for row in rows[2:5]] == [
        ["noise", "100000", "100000", "+0.0%", "all"],
        ["**fail**", "20000", "22000", "+10.0%", "`sort`"],
        ["less", "10000", "8000", "-20.0%", "`hash`"]]


def test_growth_up_to_the_limit_passes(changes):
    assert changes(runs(), runs(sort=1.1), limit="10%") == {"": "more", "sort": "more"}


def test_slow_machine_neither_hides_a_regression_nor_is_one(changes, gate):
    before, slower = runs([1, 1.3, 0.8, 1.1, 0.9]), [1.4, 1, 1.2, 0.9, 1.3]
    assert changes(before, runs(slower)) == {}
    assert changes(before, runs(slower, sort=1.1)) == {"sort": "fail"}
    assert changes(before, runs(slower, parse=0.8)) == {"parse": "less"}
    assert "+10.0%^" in gate(before, runs(slower, sort=1.1)).stdout
    blurred = gate(before, runs(slower, sort=1.1), "--absolute").check()
    assert "In 5 of 5 rows the noise is larger than that limit" in blurred.stdout


def test_growth_of_everything_is_not_put_down_to_the_machine(changes):
    speeds = [1, 1.01, 0.99, 1.02, 0.98]
    before, after = runs(speeds), runs([1.1 * speed for speed in speeds])
    assert changes(before, after) == dict.fromkeys(["", *USUAL], "fail")
    assert changes(after, before) == dict.fromkeys(["", *USUAL], "less")


def test_one_erratic_function_blurs_no_other(changes):
    before, after = ([{**run, "parse": run["parse"] * luck} for run, luck in
                      zip(runs(**factors), [1, 2, 0.5, 1.5, 0.7])]
                     for factors in ({}, {"sort": 1.1}))
    assert changes(before, after) == {"sort": "fail"}


def test_rates_of_alarms_on_a_made_up_noisy_machine(changes):
    chance = random.Random(1)

    def side(**factors):
        return [{name: count * chance.gauss(1, 0.02) for name, count in run.items()}
                for run in runs([chance.gauss(1, 0.1) for _ in range(5)], **factors)]

    assert sum("fail" in changes(side(), side()).values() for _ in range(40)) <= 2
    assert sum(changes(side(), side(emit=1.1)).get("emit") == "fail" for _ in range(20)) >= 19


def test_runs_that_agree_by_luck_still_have_the_noise_of_sampling(changes):
    assert changes([{"f": 20}] * 5, [{"f": 24}] * 5) == {}


def test_new_function_fails_unless_it_is_small(changes, gate):
    assert changes(runs(), runs(log=3000))["log"] == "fail"
    assert "new" in gate(runs(), runs(log=3000)).stdout
    assert "log" not in changes(runs(), runs(log=500))
    assert changes(runs(), runs(log=500), "--min-percent", 0.1)["log"] == "fail"


def test_sides_of_different_sizes_compare_means(changes):
    assert changes(runs([1, 1]), runs([1] * 7)) == {}


def test_callers_are_judged_by_their_totals_on_request(changes):
    assert changes(runs(), runs(parse=1.5), "--sort", "total", "--focus", "parse") == {
        "": "fail", "main": "fail", "parse": "fail"}


def test_bytes_have_no_noise_of_sampling(changes):
    def heap(size):
        return [MadeUp([("space", "bytes")]).add("f", size)] * 2

    assert changes(heap(100), heap(106)) == {"": "fail", "f": "fail"}


def test_name_cannot_leave_its_cell(gate):
    name = "a|b`@me"
    assert "| `` a\\|b`@me `` |" in gate(runs(), runs(**{name: 3000})).stdout


def test_single_runs_get_a_warning(gate):
    assert "Give several" in gate(runs([1]), runs([1], sort=2)).check(3).stderr


def test_benchmark_that_did_not_run_does_not_pass(gate):
    ran = MadeUp().add("f", 100)
    assert "run 2 of --after has no samples" in gate([ran, ran], [ran, MadeUp()]).check(1).stderr
    misspelt = gate(runs(), runs(), "--focus", "prase").check(1)
    assert "no run has samples that pass" in misspelt.stderr


@pytest.mark.parametrize("arguments, words", [
    ("--before a b", "--after FILE... is missing"), ("a --before b --after a", "follows neither"),
    ("--before --after a", "--before needs a file"), ("--before a ./a --after b", "twice"),
    ("a b --fail-above -1", "from 0 to")])
def test_bad_usage(sonde, tmp_path, arguments, words):
    (tmp_path / "a").write_text("f 1\n")
    assert words in sonde("diff", *arguments.split()).check(2).stderr
