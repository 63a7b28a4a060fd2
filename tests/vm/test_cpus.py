"""A CPU is sampled whenever it is online."""

import pytest

from vm.captures import ANY_KERNEL, CHAIN, OLDEST_AND_NEWEST, RATE_HZ, capture
from vm.guest import Guest

ENOUGH = RATE_HZ // 4


def spinning(profile):
    """Samples in the chain, by the name under which `spin` ran."""
    counts = profile.by(lambda sample: sample.has(CHAIN) and sample.labels["comm"])
    del counts[False]
    return counts


def run_as(name, cpu):
    return f"cp /bin/spin /tmp/{name}; taskset -c {cpu} /tmp/{name} $ms"


@pytest.fixture
def assert_sampled(guest, program):
    def check(names, script):
        profile = capture(guest, script, program("spin"))
        assert min(spinning(profile)[name] for name in names) > ENOUGH, spinning(profile)
        return profile

    return check


def test_cpu_offline_throughout_does_not_stop_the_capture(assert_sampled):
    assert_sampled(["spin"], f"set_cpu 1 offline; sonde record -F {RATE_HZ} -- spin $ms")


@OLDEST_AND_NEWEST
def test_cpu_offline_at_the_start_is_sampled_once_online(assert_sampled):
    assert_sampled(["first", "second"], f"""
        set_cpu 1 offline
        start_record -a -F {RATE_HZ}
        {run_as("first", cpu=0)}
        set_cpu 1 online
        sleep 2
        {run_as("second", cpu=1)}
        stop_record""")


def test_cpu_taken_away_and_brought_back_is_sampled_again(assert_sampled):
    assert_sampled(["before", "between", "after", "at_once"], f"""
        start_record -a -F {RATE_HZ}
        {run_as("before", cpu=1)}
        set_cpu 1 offline
        {run_as("between", cpu=0)}
        set_cpu 1 online
        sleep 2
        {run_as("after", cpu=1)}
        set_cpu 1 offline
        set_cpu 1 online
        sleep 2
        {run_as("at_once", cpu=1)}
        stop_record""")


@ANY_KERNEL
def test_cpu_list_leaves_the_others_out(assert_sampled):
    profile = assert_sampled(["inside"], f"""
        start_record -a -C 1 -F {RATE_HZ}
        {run_as("outside", cpu=0)}
        {run_as("inside", cpu=1)}
        stop_record""")
    assert not spinning(profile)["outside"], profile


@pytest.mark.only_on("6.1-amd64")
def test_cpu_whose_clock_moves_in_ticks_is_not_taken_for_offline(guest, started, tmp_path):
    coarse = Guest(guest.kernel, tmp_path, ["-cpu", "Nehalem,-tsc"])
    started.callback(coarse.stop)
    outcome = coarse.run("grep -cw tsc /proc/cpuinfo || true; "
                         "sonde record --stats stats.json -- sleep 4").check()
    assert outcome.stdout == "0\n" and outcome.profile().stats["process_record_gaps"] == 0
