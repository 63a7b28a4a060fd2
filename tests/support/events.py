"""The values of a profile that has any sample types."""

import os
from collections import Counter

from support.processes import wait_for


def total(profile, sample_type, wanted=lambda sample: True, **labels):
    """`wanted` is as for Profile.matching."""
    column = [name for name, _ in profile.sample_types].index(sample_type)
    return sum(sample.values[column] for sample in profile.matching(wanted)
               if all(sample.labels.get(key) == value for key, value in labels.items()))


def by_label(profile, sample_type, key, wanted):
    column = [name for name, _ in profile.sample_types].index(sample_type)
    sums = Counter()
    for sample in profile.matching(wanted):
        sums[sample.labels.get(key)] += sample.values[column]
    return sums


def measured_times(stdout):
    """What fixtures/events/times.c printed: by name, its wall time and its CPU time."""
    return {name: (int(wall), int(cpu)) for name, wall, cpu in map(str.split, stdout.splitlines())}


def ask_leak(program):
    """The bytes that one of the programs called leak has leaked, and the turns that it has made."""
    lines = program.stdout.count("\n")
    os.write(program.popen.stdin.fileno(), b"\n")
    wait_for(lambda: program.stdout.count("\n") > lines, "an answer")
    return tuple(map(int, program.stdout.split()[-2:]))


def leak_until(program, enough):
    wait_for(lambda: ask_leak(program)[0] >= enough, "a leak")
    return ask_leak(program)[0]
