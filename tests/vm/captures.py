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


def share_once_started(profile, wanted):
    """Leaves out exec, exit and the dynamic loader, which emulation makes long, and the stacks that
    it made too costly to walk."""
    def is_overhead(sample):
        frames = sample.user_frames
        return sample.truncated == "time_budget" or not (sample.truncated or sample.lost) and (
            not frames or frames[-1].module.startswith("ld-linux"))

    started = profile.total - profile.count(is_overhead)
    assert started > 50, f"too few samples: {profile!r}"
    return profile.count(wanted) / started


def is_whole(guest, sample):
    return not roots.fault_of(sample, guest.locate)


def assert_whole(guest, profile, least=0.99):
    stacks = roots.tally(profile, guest.locate)
    del stacks.broken["time_budget"]
    assert stacks.total > 50, f"too few samples: {profile!r}"
    assert stacks.share >= least, f"{stacks.whole} whole {stacks}: {profile!r}"
