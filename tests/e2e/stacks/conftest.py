"""What the tests of stacks share."""

from pathlib import Path

import pytest

from support import roots
from support.cuts import is_cut_copy, is_over_budget, is_unready

# The CPU time of a capture in which the kernel must walk most stacks. sonde needs a small part of
# this to install the rules, and the scheduler gives it no less than it gives the target.
WALKED_MS = 1000


@pytest.fixture(params=["auto", "copy"])
def mode(request):
    return request.param


@pytest.fixture
def unwind(mode):
    return ["--unwind", mode]


@pytest.fixture
def record_walked(record):
    """As `record`. `command(milliseconds)` gives a command that uses that much CPU time.

    Under --unwind auto the kernel must have walked most stacks. The profile has the others too.
    """
    def capture(command, options=(), **more):
        is_copied = "copy" in options
        profile = record(*command(300 if is_copied else WALKED_MS), options=options, **more)
        assert is_copied or profile.stats["walked_in_kernel"] > profile.total / 2, profile.stats
        return profile

    return capture


class Stacks:
    """The samples that have `leaf` in them, seen from there up and in some modules alone."""

    def __init__(self, profile, leaf, *programs):
        self.profile = profile
        self._leaf = leaf
        self._modules = {Path(program).name for program in programs} | {"[anon]"}
        self._names = None
        self._keep(profile.matching(leaf))
        # A sample that sonde was not ready for may lack the leaf's name too.
        comms = {sample.labels["comm"] for sample in self.samples}
        self._nameless = profile.matching(lambda sample: is_unready(sample) and not sample.has(leaf)
                                          and (sample.lost or sample.labels["comm"] in comms))

    def _keep(self, samples):
        self.samples = samples
        self.total = sum(sample.count for sample in samples)
        assert self.total >= 20, f"too few samples in {self._leaf}: {self.profile!r}"

    def leave_out(self, is_excused):
        """For cuts whose number depends on the machine's speed. Enough others must remain."""
        self._keep([sample for sample in self.samples if not is_excused(sample)])
        self._nameless = [sample for sample in self._nameless if not is_excused(sample)]
        return self

    def only(self, names):
        """For a program that has the C library in it."""
        self._names = names

    def chain(self, sample):
        frames = sample.user_frames[sample.user_names.index(self._leaf):]
        return ["[anon]" if frame.module == "[anon]" else frame.name for frame in frames
                if frame.module in self._modules and not frame.inlined
                and frame.name not in ("_start", "_start_c")
                and (not self._names or frame.name in self._names)]

    def _assert(self, expected, is_as_wanted):
        """Every sample must be right, the first ones included."""
        assert not self._nameless, (self._nameless, self.profile)
        for sample in self.samples:
            assert self.chain(sample) == expected and is_as_wanted(sample), (sample, self.profile)
            assert (sample.names[-1] == "[truncated]") == bool(sample.truncated), sample

    def assert_whole(self, expected):
        self._assert(expected, lambda sample: not roots.fault_of(sample))

    def assert_complete(self, expected):
        """For a stack whose first frame is not a thread's."""
        self._assert(expected, lambda sample: not sample.truncated)

    def assert_cut(self, expected, reason):
        self._assert(expected, lambda sample: sample.truncated == reason)

    def assert_whole_or_outside_copy(self, expected):
        """For a stack that no copy holds. Only those that the kernel did not walk may be cut."""
        walked = self.profile.stats["walked_in_kernel"]
        assert self.profile.count(is_cut_copy) <= self.profile.total - walked, self.profile
        for sample in self.samples:
            chain = self.chain(sample)
            assert chain == (expected[:len(chain)] if sample.truncated else expected), sample
            assert sample.truncated in (None, "outside_copy") or is_over_budget(sample), sample


@pytest.fixture
def stacks():
    return Stacks
