"""What the tests of stacks share."""

from pathlib import Path

import pytest

from support import roots
from support.warm_up import is_over_budget

# On a busy machine sonde may fall behind for a moment. It must then say so, and never be wrong.
NEARLY_ALL = 0.9


@pytest.fixture(params=["auto", "copy"])
def mode(request):
    return request.param


@pytest.fixture
def unwind(mode):
    return ["--unwind", mode]


class Stacks:
    """The samples that have `leaf` in them, seen from there up and in some modules alone."""

    def __init__(self, profile, leaf, *programs):
        self.profile = profile
        self._leaf = leaf
        self._modules = {Path(program).name for program in programs} | {"[anon]"}
        self._names = None
        self._keep(profile.matching(leaf))

    def _keep(self, samples):
        self.samples = samples
        self.total = sum(sample.count for sample in samples)
        assert self.total >= 20, f"too few samples in {self._leaf}: {self.profile!r}"

    def leave_out(self, is_excused):
        """For cuts whose number depends on the machine's speed. Enough others must remain."""
        self._keep([sample for sample in self.samples if not is_excused(sample)])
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
        """No stack may differ from the expected one, but by being cut and saying so."""
        for sample in self.samples:
            chain = self.chain(sample)
            assert chain == (expected[:len(chain)] if sample.truncated else expected), sample
            assert (sample.names[-1] == "[truncated]") == bool(sample.truncated), sample
        wanted = sum(sample.count for sample in self.samples
                     if self.chain(sample) == expected and is_as_wanted(sample))
        assert wanted >= NEARLY_ALL * self.total, self.profile

    def assert_whole(self, expected):
        self._assert(expected, lambda sample: not roots.fault_of(sample))

    def assert_complete(self, expected):
        """For a stack whose first frame is not a thread's."""
        self._assert(expected, lambda sample: not sample.truncated)

    def assert_cut(self, expected, reason):
        self._assert(expected, lambda sample: sample.truncated == reason)

    def assert_whole_or_outside_copy(self, expected):
        for sample in self.samples:
            chain = self.chain(sample)
            assert chain == (expected[:len(chain)] if sample.truncated else expected), sample
            assert sample.truncated in (None, "outside_copy") or is_over_budget(sample), sample


@pytest.fixture
def stacks():
    return Stacks


@pytest.fixture
def assert_all_whole():
    def check(profile, at_least=0.99):
        tally = roots.tally(profile)
        assert tally.total >= 50 and tally.whole + 1 >= at_least * tally.total, (
            tally, [sample for sample in profile.samples if roots.fault_of(sample)][:10])

    return check
