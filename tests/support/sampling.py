"""How far a sampled share may be from the true one."""

import math

# A correct profiler fails one such check in about 1.7 million.
SIGMAS = 5


def tolerance(share, samples):
    """The binomial error of `share` (0 to 1) in that many samples.

    The second term covers shares near 0 and 1, where the distribution is far from normal.
    """
    assert samples > 0, "no samples"
    return SIGMAS * math.sqrt(share * (1 - share) / samples) + SIGMAS**2 / (6 * samples)


def assert_share(profile, wanted, expected, clustered=0):
    """`wanted` is as for Profile.share. Up to `clustered` samples may all fall on one side."""
    allowed = tolerance(expected, profile.total) + clustered / profile.total
    assert allowed < max(expected, 1 - expected) / 2, f"too few samples to tell: {profile!r}"
    seen = profile.share(wanted)
    assert abs(seen - expected) <= allowed, (
        f"{wanted} has {seen:.1%}, not {expected:.1%} ± {allowed:.1%}, of {profile!r}")


def assert_rare(samples, total, rate=0):
    """Those samples are no more than chance allows, if each of `total` is one at that rate."""
    seen, allowed = sum(sample.count for sample in samples), total * (rate + tolerance(rate, total))
    assert seen <= allowed, f"{seen} of {total}, and chance allows {allowed:.1f}: {samples[:10]}"


def assert_nearly_all(profile, wanted):
    """For a program that spends 1% of its time on starting and ending, at most."""
    inside = set(map(id, profile.matching(wanted)))
    assert profile.total >= 50, f"too few samples to tell: {profile!r}"
    assert_rare([sample for sample in profile.samples if id(sample) not in inside], profile.total,
                0.01)
