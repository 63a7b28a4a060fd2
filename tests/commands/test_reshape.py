"""The options that take frames out of stacks, and the filter by cgroup."""

import pytest

from support.made_up import At, MadeUp
from support.reports import figures

STACKS = "main;run;lock;wait 1\nmain;run;a;run;b 2\nmain;idle 4\n"


@pytest.mark.parametrize("options, expected", [
    ("--hide ^(run|wait)$", "main;a;b 2|main;idle 4|main;lock 1"),
    ("--show ^(main|b)$", "main 5|main;b 2"),
    ("--show-from ^run$", "run;a;run;b 2|run;lock;wait 1"),
    ("--prune-from ^run$", "main;idle 4|main;run 1|main;run;a;run 2"),
    ("--focus ^lock$ --hide ^lock$", "main;run;wait 1"),
    ("--hide .", "[no stack] 7"),
])
def test_frames_go_and_samples_stay(report, options, expected):
    assert report("-", "-f", "folded", *options.split(), input=STACKS).splitlines() == (
        expected.split("|"))


def test_shares_from_a_function_are_of_the_whole(report):
    assert "42.86%  run" in report("-", "--show-from", "^run$", input=STACKS)


def test_only_whole_repetitions_are_folded(report):
    stacks = "m;f;f;f;x 1\nm;f;x 2\nm;a;b;a;b;a;y 4\nm;a;b;c;a 8\n"
    assert report("-", "-f", "folded", "--fold-recursion", input=stacks) == (
        "m;a;b;a;y 4\nm;a;b;c;a 8\nm;f;x 3\n")


def test_inlined_function_is_hidden_without_its_caller(report, server):
    rows = figures(report("--hide", "^lex$", "--sample-type", "samples"))
    assert rows["parse"] == (55, 55) and "lex" not in rows


def test_namesakes_in_two_files_are_no_recursion(report, tmp_path):
    MadeUp().add([At("f", "a.c"), At("f", "b.c")], 1).save(tmp_path / "a")
    assert report("a", "-f", "folded", "--fold-recursion") == "f;f 1\n"


def test_time_survives(report, stall):
    assert figures(report("--hide", "collect", "--since", "+31.4s", "--until", "+31.6s",
                          "--sample-type", "samples"))["main"] == (20, 24)


@pytest.mark.parametrize("wanted, expected", [
    ("/system.slice", 7), ("system.slice/web/", 3), ("/system.slice/web/a", 2), ("/", 15)])
def test_cgroup_stands_for_those_below_it(report, tmp_path, wanted, expected):
    profile = MadeUp([("samples", "count")])
    for power, path in enumerate(["/system.slice/web", "/system.slice/web/a", "/system.slice/web2",
                                  "/user.slice"]):
        profile.add("f", 2**power, cgroup=path)
    assert figures(report(profile.save(tmp_path / "a"), "--label", f"cgroup={wanted}")) == {
        "f": (expected, expected)}
