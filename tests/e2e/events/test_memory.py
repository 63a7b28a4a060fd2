"""-e memory."""

import re
import signal
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from support import FIXTURES
from support.events import by_label, leak_until, total
from support.processes import wait_until_asleep

MIB = 1 << 20
# In MiB: what each function of pages.c touches, and what it keeps.
WAYS = {"kept": (8, 8), "unmapped": (8, 0), "advised": (8, 0), "mapped_over": (8, 0),
        "shrunk": (8, 2), "huge": (8, 8), "huge_in_part": (8, 7), "shared": (8, 8),
        "only_read": (0, 0), "populated": (8, 8), "in_break": (8, 0), "moved": (8, 4),
        "of_file": (8, 8)}


def in_mib(profile, name):
    return tuple(round(total(profile, each, name) / MIB)
                 for each in ("touched_space", "inuse_space"))


def test_each_way_of_getting_and_giving_back_pages_is_followed(record, fixture):
    profile = record(fixture("events/pages"), options=["-e", "memory", "-c", "32K"])
    assert profile.sample_types == [("touched_space", "bytes"), ("inuse_space", "bytes")]
    # 256 samples of 8 MiB have a standard error of half a MiB.
    for name, expected in WAYS.items():
        seen = [total(profile, each, name) / MIB for each in ("touched_space", "inuse_space")]
        assert all(abs(a - b) <= (2.5 if b else 0.2) for a, b in zip(seen, expected)), (name, seen)
    for name, kind in {"kept": "anonymous", "of_file": "file", "shared": "shared"}.items():
        assert by_label(profile, "inuse_space", "memory", name).most_common(1)[0][0] == kind
    if "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        assert in_mib(profile, "huge_in_part") == (8, 7), "a huge page is always sampled"


def test_the_total_agrees_with_the_kernels_and_pages_lost_unseen_are_not_in_use(
        start_record, spawn, fixture):
    """It is attached to, since a command would be ended before the capture is."""
    process = spawn(fixture("events/pages"), "stay")
    wait_until_asleep(process, "T")
    recording = start_record(options=["-e", "memory", "-c", 1, "-p", process.pid])
    process.send(signal.SIGCONT)
    process.wait_for_output("ready")
    profile = recording.stop()
    assert {name: in_mib(profile, name) for name in WAYS} == WAYS
    assert in_mib(profile, "cut_off_file") == (8, 0)
    ours, kernels = re.search(r"([\d.]+) MiB sampled as new .* grew by ([\d.]+) MiB",
                              profile.stderr).groups()
    assert abs(float(ours) - float(kernels)) < 1 and "has no stack" not in profile.stderr


@pytest.mark.parametrize("language", ["c", "python"])
def test_a_slow_leak_comes_first_beside_much_that_is_soon_freed(
        spawn, start_record, fixture, language):
    command = ([fixture("events/leak.c"), "mapped"] if language == "c"
               else [sys.executable, FIXTURES / "events/leak.py", "small"])
    program = spawn(*command, stdin=PIPE)

    leak_until(program, MIB // 2)
    recording = start_record(options=["-e", "memory", "-p", program.pid])
    leak_until(program, leak_until(program, 0) + 2 * MIB)
    profile = recording.stop()
    if language == "c":
        assert total(profile, "touched_space", "churn") > 50 * total(profile, "inuse_space")
    assert total(profile, "inuse_space", "leak") > total(profile, "inuse_space") / 2, profile
