"""Why a stack may be cut, and what a test should make of each reason."""

# sonde gives these when it has not yet read a process's mappings, files or interpreter, or has
# no room. They fall on a process's first samples, so no tolerance may cover them.
UNREADY = ("unknown_mapping", "stale_mapping", "unreadable_file", "no_script_frames",
           "outside_copy", "copy_budget", "memory_budget")


def is_unready(sample):
    return sample.lost or sample.truncated in UNREADY


def is_cut_copy(sample):
    """Its stack was larger than a copy, lay in two places, or came while sonde was behind."""
    return sample.truncated in ("outside_copy", "copy_budget")


def is_over_budget(sample):
    """Cut to spare the host, as costly stacks are on a machine that is slow or busy."""
    return sample.truncated in ("copy_budget", "time_budget")
