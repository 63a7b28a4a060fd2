"""Shares are true, and every run of the BPF program is accounted for."""

import re
import signal
import sys
import time

import pytest

from support.sampling import assert_share, tolerance

TINY = [word for name in "counts chunks traces processes mappings pages rules rows ring".split()
        for word in ("--map-size", f"{name}=1")]


@pytest.fixture
def shares(fixture):
    return fixture("stacks/shares")


def assert_accounted(profile):
    stats = profile.stats
    truncated, lost = sum(stats["truncated"].values()), sum(stats["lost"].values())
    assert stats["bpf_runs"] == stats["complete"] + truncated + lost == profile.total, stats
    assert profile.count(lambda sample: sample.lost) == lost
    assert {why: count for why, count in profile.by("truncated").items() if why} == (
        stats["truncated"])
    assert profile.nanoseconds == profile.total * profile.period
    assert (f"Samples: {profile.total} = {stats['complete']} complete + {truncated} truncated + "
            f"{lost} lost") in profile.comments


def assert_matches_cpu_time(profile):
    expected = profile.stats["target_cpu_seconds"] * 1e9 / profile.period
    allowed = 5 * expected**0.5 + 0.03 * expected
    # Where sonde shares the target's CPU it runs between ticks, so the target gets its time too.
    own = profile.stats["cpu_seconds"] * 1e9 / profile.period
    woken_often = profile.stats["walked_in_kernel"] < 0.9 * profile.total
    assert -allowed <= profile.total - expected <= allowed + (own if woken_often else 0), profile


@pytest.mark.parametrize("split", [(75, 25), (90, 9, 1)])
def test_known_split(record, shares, unwind, split):
    profile = record(shares, "split", 1000, *split, options=[*unwind, "-F", 2999])
    used = [int(word) for word in profile.stdout.split()]
    for name, part in zip(["first", "second", "third"], used):
        assert_share(profile, name, part / sum(used))
    assert profile.count("third") > 0 or len(split) == 2
    assert_accounted(profile)
    assert_matches_cpu_time(profile)


@pytest.mark.parametrize("hz, periods", [(1000, 1), (999, 1), (1000, 2), (1000, 0.5)])
def test_cycle_in_step_with_the_timer(record, shares, unwind, hz, periods):
    cycle_ns = int(1_000_000_000 // hz * periods)
    profile = record(shares, "in_step", 2000, cycle_ns, options=[*unwind, "-F", hz])
    # One timer can be in step for one stretch by chance, which is about 40 ticks.
    assert_share(profile, "quarter", 0.25, clustered=40)


def test_kernels_share_is_what_getrusage_says(record, shares):
    profile = record(shares, "udp", 4000, options=["-F", 1999])
    user_us, system_us = map(int, profile.stdout.split())
    expected = system_us / (user_us + system_us)
    # The kernel's own split comes from sampling too, at its tick of 100 Hz or more.
    allowed = tolerance(expected, 400) + tolerance(expected, profile.total)
    assert 0.2 < expected < 0.8
    assert abs(profile.share(lambda sample: sample.kernel_names) - expected) <= allowed, profile
    assert profile.count(lambda sample: sample.has("net_rx_action") and sample.has(["udp", "main"]))


def test_many_different_stacks_and_then_a_hot_one(record, shares, unwind, stacks):
    profile = record(shares, "many_stacks", 200, 250000, options=[*unwind, "-F", 9999])
    assert len(profile.samples) > 1000
    stacks(profile, "hot", shares).assert_whole(["hot", "many_stacks", "main"])
    assert_accounted(profile)
    assert_matches_cpu_time(profile)


@pytest.mark.parametrize("unwinder", ["auto", "copy", "fp"])
@pytest.mark.parametrize("sizes", [TINY, TINY[:6], TINY[6:16], TINY[16:]],
                         ids=["all", "stores", "tables", "ring"])
def test_tiny_maps_lose_no_count(record, shares, unwinder, sizes):
    profile = record(shares, "many_stacks", 100, 50000, options=["--unwind", unwinder, *sizes])
    assert_accounted(profile)
    assert_matches_cpu_time(profile)
    for sample in profile.matching("hot"):
        assert sample.truncated or sample.has(["hot", "many_stacks", "main"]), sample


def test_evicted_rules_and_tables_come_back(record, fixture, stacks):
    spin = fixture("spin")
    profile = record("sh", "-c", f"{spin} 300 & {spin} 300 & {spin} 300; wait", options=[
        "--map-size", "pages=2", "--map-size", "processes=1", "--map-size", "mappings=12"])
    stacks(profile, "hot", spin).assert_whole(["hot", "mid", "outer", "main"])


@pytest.mark.parametrize("sizes", [[], TINY], ids=["default", "tiny"])
def test_sonde_stopped_for_seconds(start_record, shares, unwind, sizes):
    recording = start_record("sh", "-c", f"echo go; exec {shares} many_stacks 500 250000",
                             options=[*unwind, *sizes])
    recording.wait_for_output("go\n")
    recording.send(signal.SIGSTOP)
    time.sleep(2.5)
    recording.send(signal.SIGCONT)
    profile = recording.finish()
    assert_accounted(profile)
    assert_matches_cpu_time(profile)
    assert not sizes or (profile.stats["lost"] and "see --map-size" in profile.stderr)


@pytest.mark.parametrize("unwinder", ["auto", "copy", "fp"])
def test_20000_hz(record, shares, unwinder):
    profile = record(shares, "split", 500, 75, 25, options=["--unwind", unwinder, "-F", 20000])
    assert_accounted(profile)
    assert profile.total > 5000


def test_total_is_printed_beside_the_kernels(record, fixture):
    profile = record(fixture("spin"), 500)
    line = re.search(r"CPU time: (\S+) s sampled, (\S+) s charged by the kernel", profile.stderr)
    assert line[0] in profile.comments and "warning" not in profile.stderr
    assert float(line[1]) == pytest.approx(profile.nanoseconds / 1e9, abs=0.001)
    assert float(line[2]) == pytest.approx(0.5, abs=0.03)


def test_total_of_an_attached_process_is_checked(spawn, record, fixture):
    process = spawn(fixture("spin"), 60000)
    assert_matches_cpu_time(record(options=["-p", process.pid, "-F", 999, "-d", 1]))


@pytest.mark.root
@pytest.mark.unsanitized
def test_slow_letting_go_adds_to_neither_the_duration_nor_the_account(spawn, record, fixture):
    process = spawn(fixture("spin"), 600000)
    slow = fixture("stacks/slow_close", extra="-shared -fPIC", output="slow_close.so")
    profile = record(options=["-p", process.pid, "-F", 999, "-d", "500ms"],
                     env={"LD_PRELOAD": slow})
    assert_matches_cpu_time(profile)
    assert profile.time_ns + profile.duration_ns <= int(profile.stdout.split()[0]) - 10**9 // 2


def test_time_that_the_kernel_charged_to_nobody_is_warned_of(record, fixture):
    # Children of a process that ignores SIGCHLD vanish with their account.
    profile = record(sys.executable, "-c", "import signal, subprocess; "
                     "signal.signal(signal.SIGCHLD, signal.SIG_IGN); "
                     f"subprocess.run(['{fixture('spin')}', '400'])")
    assert "more CPU time than the kernel charged" in profile.stderr, profile
    assert any("more CPU time" in comment for comment in profile.comments)


def test_too_few_samples_are_warned_of(record):
    profile = record("sleep", "0.01")
    assert "too few to conclude anything" in profile.stderr
    assert any("too few" in comment for comment in profile.comments)


def test_kernel_threads_are_shown_as_they_are(start_record, spawn):
    recording = start_record(options=["-a", "-F", 4999])
    # Making and dropping network namespaces is work for the kernel's own threads.
    spawn("sh", "-c", "for i in $(seq 60); do unshare --net true; done").wait().check()
    profile = recording.stop()
    workers = profile.matching("kthread")
    assert workers, profile
    for sample in workers:
        assert not sample.user_frames and not sample.truncated, sample
    for sample in profile.matching(lambda each: each.labels.get("comm", "").startswith("swapper/")):
        assert any("softirq" in name or "irq" in name for name in sample.names), sample
