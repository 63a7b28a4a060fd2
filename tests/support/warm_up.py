"""Captures whose outcome does not depend on how soon the kernel gets its rules.

Until it has them, stacks are copied, and a copy may be cut. How long that lasts is a matter of
the machine's speed and load, so no test may fix it.
"""

LONGEST_MS = 30_000


def lengthen_until(condition, capture, milliseconds):
    """The first of ever longer captures that meets it. `capture(milliseconds)` gives a Profile."""
    while not condition(profile := capture(milliseconds)):
        milliseconds *= 3
        assert milliseconds <= LONGEST_MS, f"none was long enough: {profile.stats} {profile!r}"
    return profile


def once_warm(capture, milliseconds, share=0.5):
    """A capture in which the kernel walked that share of the stacks, if it was to walk any."""
    def is_warm(profile):
        stats = profile.stats
        return stats["unwind"] != "auto" or stats["walked_in_kernel"] > share * stats["samples"]

    return lengthen_until(is_warm, capture, milliseconds)


def is_cut_copy(sample):
    """Its stack was larger than a copy, lay in two places, or came while sonde was behind."""
    return sample.truncated in ("outside_copy", "copy_budget")


def is_over_budget(sample):
    """Cut to spare the host, as costly stacks are on a machine that is slow or busy."""
    return sample.truncated in ("copy_budget", "time_budget")
