"""The help, the manual, and what `sonde record` says to a wrong command line."""

import re

import pytest

from support import REPOSITORY, SONDE
from support.processes import run


def test_manual_has_every_command_and_option():
    manual = re.sub(r"\\f[BIP]|\\", "", (REPOSITORY / "docs/sonde.1").read_text())
    commands = re.findall(r"^  (\w+)  ", run(SONDE, "--help").check().stdout, re.M)
    assert "record" in commands
    offered = {"--help", "--version"}
    for command in commands:
        assert f'.SH "SONDE {command.upper()}"' in manual
        offered |= set(re.findall(r"--\w[\w-]+", run(SONDE, command, "--help").check().stdout))
    assert set(re.findall(r"--\w[\w-]+", manual)) == offered


@pytest.mark.parametrize("arguments, cause", [
    (["-F", "0"], "-F"), (["-F", "fast"], "'fast'"), (["-d", "soon"], "'soon'"),
    (["-p", "x"], "-p"), (["-a", "-p", "1"], "cannot go with"), (["-C", "1-"], "list of CPUs"),
    (["--unwind", "dwarf"], "auto, copy or fp"), (["--map-size", "ring"], "NAME=SIZE"),
    (["--map-size", "heap=1"], "no map 'heap'"), (["--debug-dir", "absent"], "absent"),
    (["--frobnicate"], "--frobnicate"), (["-o"], "needs a value"),
])
def test_bad_usage(sonde, arguments, cause):
    first, *remedy = sonde("record", *arguments).check(2).stderr.splitlines()
    assert cause in first and "--help" in remedy[-1]


@pytest.mark.parametrize("arguments, advice", [
    (["recrod"], "Did you mean record?"), (["list"], "Use `sonde events`."),
    (["record", "--contianer", "web"], "Did you mean --container?"),
    (["report", "--focsu=main"], "Did you mean --focus?"),
    (["record", "-t", "1"], "--label tid=TID"), (["top", "-g"], "always takes whole stacks"),
    (["report", "-i", "a.pb.gz"], "Name the file without an option."),
    (["record", "--children"], "--children goes with -p"),
    (["record", "--run-as", "no such user", "true"], "there is no user"),
    (["record", "--run-as", "root"], "--run-as goes with a command"),
    (["record", "--comm", "sixteen-letters?*"], "can match no process"),
    (["agent", "-e", "alloc"], "only in `sonde record`"),
    (["record", "-e", "alloc", "-p", "1", "-d", "1h"], "at most 5m"),
])
def test_a_slip_or_a_habit_of_perfs_gets_advice(sonde, arguments, advice):
    assert advice in sonde(*arguments).check(2).stderr
