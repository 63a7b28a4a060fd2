"""A capture says when each sample was taken."""

from collections import Counter

import pytest

from support import wire

pytestmark = pytest.mark.root

# Times are rounded down to the millisecond, by sonde and by the fixture.
ROUNDING_MS = 2


def spans_of(profile, function):
    return [(start, start + length) for start, length, sample, _ in wire.spans(profile.message)
            if profile.samples[sample].has(function)]


@pytest.mark.parametrize("mode", ["auto", "copy", "fp"])
def test_each_sample_has_its_own_time(record, fixture, mode):
    profile = record(fixture("burst"), 600, 100, 600, options=["--unwind", mode])
    began, ended = map(int, profile.stdout.split())
    spans = spans_of(profile, "burst")
    assert began - ROUNDING_MS <= min(spans)[0] and max(spans)[1] <= ended + ROUNDING_MS
    assert not [start for start, _ in spans_of(profile, "calm")
                if began + ROUNDING_MS < start < ended - ROUNDING_MS]
    weights = Counter()
    for _, length, sample, weight in wire.spans(profile.message):
        weights[sample] += weight if length == 1 else 0
    assert [weights[index] for index, _ in enumerate(profile.samples)] == [
        sample.nanoseconds for sample in profile.samples]


def test_a_wait_spans_its_time(record):
    profile = record("sleep", "0.3", options=["--off-cpu"])
    longest = max(length for _, length, *_ in wire.spans(profile.message))
    assert 300 - ROUNDING_MS <= longest <= profile.duration_ns / 1e6 + ROUNDING_MS


def test_no_timeline_leaves_the_times_out(record, fixture):
    profile = record(fixture("spin"), 100, options=["--no-timeline"])
    assert profile.count("hot") and not profile.message.HasField("timeline")
