"""Faults, system calls, tracepoints and probes."""

import re
from pathlib import Path

import pytest

from support.events import total
from support.sampling import SIGMAS

# The event, what the program does, and the sample type that counts it.
EVENTS = [
    ("faults", "faults", "faults"),
    ("major-faults", "major-faults", "faults"),
    ("syscalls", "syscalls", "calls"),
    ("syscalls:sys_enter_getppid", "syscalls", "events"),
    ("uprobe:{}:probed", "probes", "events"),
    ("usdt:{}:shop:sale", "probes", "events"),
]


@pytest.fixture
def counts(fixture):
    return fixture("events/counts")


@pytest.mark.parametrize("event, what, sample_type", EVENTS, ids=[each[0] for each in EVENTS])
def test_every_event_is_counted_with_a_period_of_one(record, counts, event, what, sample_type):
    # Through a shell, since the children of a command count too.
    profile = record("sh", "-c", f"{counts} {what} 400; true",
                     options=["-e", event.format(counts), "-c", 1])
    assert (sample_type, "count") in profile.sample_types
    assert total(profile, sample_type, ["happen", "often", "main"]) == 400, profile
    assert total(profile, sample_type, ["happen", "seldom", "main"]) == 100, profile
    assert not profile.stats["thinned"] and "thinned" not in profile.stderr


def test_a_system_call_is_the_leaf_and_has_its_time(record, counts):
    profile = record(counts, "syscalls", 4, 200, options=["-e", "syscalls"])
    assert profile.sample_types == [("calls", "count"), ("syscall", "nanoseconds")]
    leaves = profile.by(lambda sample: sample.names[0])
    assert (leaves["getppid"], leaves["clock_nanosleep"], leaves["exit_group"]) == (5, 1, 1), leaves
    assert 200e6 <= total(profile, "syscall", "usleep") <= profile.duration_ns


def test_a_period_takes_some_and_scales_them_up(record, counts):
    profile = record(counts, "syscalls", 100_000, options=["-e", "syscalls", "-c", 100])
    assert abs(total(profile, "calls", "often") - 100_000) < SIGMAS * 100 * 1000**0.5, profile
    assert profile.stats["bpf_runs"] < 2000


def test_a_flood_is_thinned_and_rare_events_beside_it_are_not_lost(record, counts):
    profile = record(counts, "syscalls", 4_000_000, options=["-e", "syscalls"])
    assert "-e syscalls was thinned, to keep its samples within 1% of each CPU" in profile.stderr
    assert any("thinned" in comment for comment in profile.comments)
    assert profile.stats["bpf_runs"] < 100_000 and total(profile, "calls", "exit_group") >= 1
    # Weights vary, by at most a few times their mean while the flood lasts.
    error = 3 * 5_000_000 / profile.stats["thinned"] ** 0.5
    assert abs(total(profile, "calls", "getppid") - 5_000_000) < SIGMAS * error, profile


def test_several_events_share_a_profile_and_each_has_its_own_types(record, counts, sonde):
    events = ["faults", "cpu", "major-faults", "syscalls:sys_enter_getppid", "off-cpu"]
    profile = record(counts, "faults", 400, 50,
                     options=[word for event in events for word in ("-e", event)] +
                     ["-c", 1, "--sample-type", "faults"])
    assert [name for name, _ in profile.sample_types] == [
        "faults", "samples", "cpu", "faults_major_faults", "events", "switches", "blocked"]
    assert total(profile, "faults", "often") == total(profile, "faults", "often", event="faults")
    assert total(profile, "faults", "often") == 400 and not total(profile, "events")
    assert total(profile, "blocked", "usleep") >= 50e6
    assert re.search(r": \d+ faults over", sonde("report", profile.path).check().stdout)


def test_a_probe_in_a_library_that_others_use_is_only_in_the_target(record, counts):
    libc = re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    profile = record(counts, "syscalls", 400, options=["-e", f"uprobe:{libc}:syscall", "-c", 1])
    assert "the probe is only in the target itself" in profile.stderr
    assert total(profile, "events", "happen") == 500


@pytest.mark.root
def test_the_list_has_what_works_here(sonde, counts):
    names = [line.split()[0] for line in sonde("events").check().stdout.splitlines()]
    assert {"cpu", "wall", "memory", "alloc", "syscalls", "sched:sched_switch"} <= set(names)
    assert sonde("events", counts).check().stdout == f"usdt:{counts}:shop:sale\n"
    counter = sonde("record", "-e", "cycles", "--", "true")
    assert (counter.status == 0) == ("cycles" in names)
    assert counter.status == 0 or "this host has no hardware counter 'cycles'" in counter.stderr


@pytest.mark.root
@pytest.mark.parametrize("options, said", [
    (["-e", "memroy"], "Did you mean memory?"),
    (["-e", "sched_switch"], "Did you mean sched:sched_switch"),
    (["-e", "sched:sched_swich"], "Did you mean sched:sched_switch"),
    (["-e", "sched:../../id"], "no tracepoint"),
    (["-e", "lock:contention_begin"], "could hang the kernel"),
    (["-e", "uprobe:{}:probd"], "Did you mean probed?"),
    (["-e", "usdt:{}:shop:sail"], "Did you mean shop:sale?"),
    (["-e", "uprobe:{}"], "is not of the form uprobe:PATH:SYMBOL"),
    (["-e", "uprobe:/etc/passwd:main"], "it is no program or library"),
    (["-c", "10"], "-F sets its rate"),
    (["-e", "faults", "-c", "0"], "-c takes a number from 1"),
    (["-e", "faults", "--sample-type", "cpu"], "--sample-type takes one of: faults."),
    (["--waker-stacks"], "goes with -e wall"),
    (["-e", "alloc", "-a"], "-e memory works with every target"),
], ids=lambda each: " ".join(each) if isinstance(each, list) else "")
def test_a_wrong_event_is_refused_before_the_command_runs(sonde, counts, tmp_path, options, said):
    result = sonde("record", *(word.format(counts) for word in options), "--", "touch", "ran")
    assert result.status in (1, 2) and said in result.stderr, result
    assert not list(tmp_path.iterdir())
