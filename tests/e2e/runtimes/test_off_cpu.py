"""record --off-cpu, against what the workload's own clocks say."""

import math
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from support import roots
from support.containers import Cgroups
from support.processes import wait_until_asleep
from support.pythons import WORK, line_of, own_names, python_frames
from support.sampling import SIGMAS
from support.waits import measured, time_in

pytestmark = pytest.mark.root

OFF_CPU = ["--off-cpu"]


@pytest.fixture
def waits(fixture):
    return fixture("runtimes/waits", extra="-pthread")


def assert_time(profile, function, sampled_ns=0):
    """Time that a hypervisor takes from a running thread is on neither side of its clocks."""
    own = measured(profile.stdout)[function]
    slack = SIGMAS * math.sqrt(sampled_ns * profile.period) + 3 * profile.period
    seen = time_in(profile, function)
    assert 0.97 * own.off_cpu_ns - 0.2 * sampled_ns - slack <= seen <= own.wall_ns + slack, (
        own, seen, profile)


@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_a_sleep_a_mutex_and_a_pipe_each_get_their_time(record, waits, unwind):
    profile = record(waits, "three", 300, options=[*OFF_CPU, "--unwind", unwind])
    assert profile.sample_types == [("switches", "count"), ("blocked", "nanoseconds")]
    for function, call in ("in_sleep", "nanosleep"), ("in_mutex", "futex"), ("in_pipe", "read"):
        assert_time(profile, function)
        longest = max(profile.matching(function), key=lambda sample: sample.nanoseconds)
        assert (longest.count, longest.labels["state"]) == (1, "blocked"), longest
        assert longest.has([function, "measure"]) and not roots.fault_of(longest), longest
        assert any(call in name for name in longest.kernel_names), longest
    assert "s blocked" in profile.stderr and "warning" not in profile.stderr


def test_frame_pointers_and_user_only_serve_too(record, fixture):
    program = fixture("runtimes/waits", extra="-pthread -fno-omit-frame-pointer")
    profile = record(program, "three", 50, options=[*OFF_CPU, "--unwind", "fp", "--user-only"])
    assert profile.nanoseconds >= 5 * 45e6 and not any(frame.is_kernel for frame in profile.frames)
    assert time_in(profile, "main") >= 45e6, profile


def test_short_waits_are_sampled_and_a_long_one_among_them_is_exact(record, waits):
    profile = record(waits, "naps", 300, options=OFF_CPU)
    assert_time(profile, "in_long_nap")
    assert_time(profile, "in_naps", sampled_ns=300e6)


def test_a_storm_of_switches_is_sampled_without_bias(record, waits):
    profile = record(waits, "ping-pong", 500, options=OFF_CPU)
    own = measured(profile.stdout)["in_ping_pong"]
    assert own.switches > 2e4
    assert own.switches / 3 < profile.count("in_ping_pong") < own.switches * 3, (own, profile)
    assert time_in(profile, "in_ping_pong") > own.off_cpu_ns / 3, (own, profile)
    assert profile.stats["bpf_runs"] < profile.total / 2, profile.stats


def test_being_preempted_is_labelled_apart(record, waits):
    profile = record(waits, "rivals", 300, options=OFF_CPU)
    assert time_in(profile, "in_spin", "preempted") > 0.9 * time_in(profile, "in_spin") > 0
    assert_time(profile, "in_spin", sampled_ns=150e6)


@pytest.mark.parametrize("target", ["-p", "--cgroup"])
def test_threads_asleep_at_the_start_and_at_the_end_count(start_record, spawn, started, waits,
                                                          target):
    cgroups = started.enter_context(Cgroups())
    process = spawn(*cgroups.command("", waits, "lasting", 0))
    bystander = spawn(waits, "lasting", 0)
    for each in process, bystander:
        each.wait_for_output("ready")
        wait_until_asleep(each)
    recording = start_record(options=[*OFF_CPU, target,
                                      process.pid if target == "-p" else cgroups.top])
    time.sleep(0.1)
    process.send(signal.SIGUSR1)
    process.wait_for_output("woken")
    time.sleep(0.1)
    profile = recording.stop()
    assert set(profile.by("pid")) == {process.pid}
    assert [(sample.count, sample.nanoseconds) for sample in profile.matching("for_ever")] == [
        (1, pytest.approx(profile.duration_ns, rel=0.03))], profile
    before, after = time_in(profile, "until_signal"), time_in(profile, "after_signal")
    assert min(before, after) > 0.05e9 and before + after <= profile.duration_ns, profile
    assert roots.tally(profile).share == 1, profile


def test_many_processes_are_each_followed_from_the_start(record, spawn, waits):
    sleepers = [spawn(waits, "lasting", 0) for _ in range(30)]
    napper = spawn(waits, "naps", 10**6)
    for sleeper in sleepers:
        sleeper.wait_for_output("ready")
    pids = ",".join(str(process.pid) for process in [*sleepers, napper])
    profile = record(options=[*OFF_CPU, "-p", pids, "-d", "200ms"])
    assert time_in(profile, "for_ever") == pytest.approx(30 * profile.duration_ns, rel=0.03)
    assert time_in(profile, "in_naps") > profile.duration_ns / 2, profile


def test_a_thread_that_is_stopped_outside_a_system_call_has_its_stack(start_record, spawn, waits):
    process = spawn(waits, "stopped", 0)
    wait_until_asleep(process, "T")
    recording = start_record(options=[*OFF_CPU, "-p", process.pid])
    time.sleep(0.1)
    process.send(signal.SIGCONT)
    process.wait_for_output("woken")
    assert time_in(recording.stop(), "in_stop", "blocked") >= 0.1e9


def test_only_waits_that_began_on_the_chosen_cpus_count(record, waits):
    cpus = sorted(os.sched_getaffinity(0))
    for chosen in {cpus[0], cpus[-1]}:
        profile = record("taskset", "-c", cpus[0], waits, "three", 20,
                         options=[*OFF_CPU, "-C", chosen])
        assert (time_in(profile, "in_sleep") >= 20e6) == (chosen == cpus[0]), profile


def test_waits_that_find_no_room_keep_their_time(start_record, spawn, waits):
    process = spawn("sh", "-c", f"kill -STOP $$; exec {waits} naps 300")
    wait_until_asleep(process, "T")
    recording = start_record(options=[*OFF_CPU, "-p", process.pid, "--map-size", "ring=4K"])
    recording.send(signal.SIGSTOP)
    process.send(signal.SIGCONT)
    own = measured(process.wait().check().stdout)
    recording.send(signal.SIGCONT)
    profile = recording.finish()
    assert profile.stats["lost"]["ring_full"] == profile.count("[lost]") > 0
    assert profile.nanoseconds > own["in_long_nap"].off_cpu_ns + own["in_naps"].off_cpu_ns / 2


def test_python_threads_have_their_frames_asleep_or_awake(start_record, spawn):
    process = spawn(sys.executable, "-B", WORK, 0, "sleeps")
    process.wait_for_output("ready")
    wait_until_asleep(process)
    recording = start_record(options=[*OFF_CPU, "-p", process.pid])
    time.sleep(0.1)
    process.send(signal.SIGUSR1)
    process.wait_for_output("woken")
    time.sleep(0.1)
    profile = recording.stop()
    for ending in "sigwait([signal.SIGUSR1])", "sleep(1000)":
        assert time_in(profile, lambda sample: own_names(sample) == ["sleeps", "<module>"]
                       and python_frames(sample)[-2].line == line_of(ending)) > 0.05e9, profile
    assert time_in(profile, lambda sample: ["threading.py"] * 5 == [
        Path(frame.file).name for frame in python_frames(sample)]) > 300 * 0.2e9, profile


def test_the_first_sleep_of_a_python_program_has_its_frames(record):
    profile = record(sys.executable, "-B", WORK, 1, "nap", options=OFF_CPU)
    assert time_in(profile, ["nap", "<module>"]) > 0.97e9, profile
