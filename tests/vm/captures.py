"""What the tests of captures in a guest share."""

from support import roots

RATE_HZ = 199
RECORD = f"sonde record -F {RATE_HZ} --stats stats.json"
CHAIN = ["hot", "mid", "outer", "main"]


def in_hot(sample):
    return sample.names[0] == "hot"


def is_whole(guest, sample):
    return not roots.fault_of(sample, guest.locate)


def assert_whole(guest, profile, least=0.99):
    stacks = roots.tally(profile, guest.locate)
    assert stacks.total > 50, f"too few samples: {profile!r}"
    assert stacks.share >= least, f"{stacks.whole} whole {stacks}: {profile!r}"
