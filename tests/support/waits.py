"""What tests/fixtures/runtimes/waits.c measured, and what a capture off the CPU says of it."""

from collections import namedtuple

Measured = namedtuple("Measured", "off_cpu_ns wall_ns switches")


def measured(stdout):
    """By function."""
    rows = map(str.split, stdout.splitlines())
    return {row[0]: Measured(*map(int, row[1:])) for row in rows if len(row) == 4}


def time_in(profile, wanted, state=None):
    return sum(sample.nanoseconds for sample in profile.matching(wanted)
               if state in (None, sample.labels.get("state")))
