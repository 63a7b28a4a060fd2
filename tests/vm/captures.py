"""What the tests of captures in a guest share."""

import pytest

from support import roots

RATE_HZ = 199
# Under emulation sonde may be seconds behind, so the ring has room for a whole capture's copies.
RECORD = f"sonde record -F {RATE_HZ} --map-size ring=32M --stats stats.json"
CHAIN = ["hot", "mid", "outer", "main"]

# For a test that only needs a machine to change, and for one that may depend on the kernel's age.
ANY_KERNEL = pytest.mark.only_on("5.10-amd64")
OLDEST_AND_NEWEST = pytest.mark.only_on("5.10-amd64", "6.12-amd64")


def in_hot(sample):
    return sample.names[0] == "hot"


def walked_in_hot(profile):
    """Less the stacks that emulation made too costly to walk."""
    return [sample for sample in profile.matching("hot") if sample.truncated != "time_budget"]


def is_overhead(sample):
    """What comes before main and after it, which emulation makes long, and the stacks that it made
    too costly to walk."""
    if sample.truncated or sample.lost:
        return sample.truncated == "time_budget"
    frames = sample.user_frames
    return (not frames or frames[-1].module.startswith("ld-linux")
            or frames[-1].name == "_start" and not sample.has("main"))


def _count_started(profile):
    return profile.total - profile.count(is_overhead)


def capture(guest, script, program, milliseconds=1000):
    """The profile of a script whose workload runs for `$ms`."""
    return guest.run(f"ms={milliseconds}; {script}", [program]).check().profile()


def share_once_started(profile, wanted):
    assert _count_started(profile) > 100, f"too few samples: {profile!r}"
    return profile.count(wanted) / _count_started(profile)


def is_whole(guest, sample):
    return not roots.fault_of(sample, guest.locate)


def assert_whole(guest, profile):
    roots.assert_whole(profile, locate=guest.locate,
                       excused=lambda sample: sample.truncated == "time_budget")
