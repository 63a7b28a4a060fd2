"""A CPU is sampled whenever it is online."""

from vm.captures import ANY_KERNEL, CHAIN, OLDEST_AND_NEWEST, RATE_HZ

# Each spins for a second, and a host that is busy costs an emulated timer some of its ticks.
ENOUGH = RATE_HZ // 4


def spinning(profile):
    """Samples in the chain, by the name under which `spin` ran."""
    counts = profile.by(lambda sample: sample.has(CHAIN) and sample.labels["comm"])
    del counts[False]
    return counts


def run_as(name, cpu):
    return f"cp /bin/spin /tmp/{name}; taskset -c {cpu} /tmp/{name} 1000"


def test_cpu_offline_throughout_does_not_stop_the_capture(guest, program):
    profile = guest.run(f"""
        set_cpu 1 offline
        sonde record -F {RATE_HZ} -- spin 1000""", [program("spin")]).check().profile()
    assert spinning(profile)["spin"] > ENOUGH, profile


@OLDEST_AND_NEWEST
def test_cpu_offline_at_the_start_is_sampled_once_online(guest, program):
    profile = guest.run(f"""
        set_cpu 1 offline
        start_record -a -F {RATE_HZ}
        {run_as("first", cpu=0)}
        set_cpu 1 online
        sleep 2
        {run_as("second", cpu=1)}
        stop_record""", [program("spin")]).check().profile()
    assert min(spinning(profile)[name] for name in ("first", "second")) > ENOUGH, profile


def test_cpu_taken_away_and_brought_back_is_sampled_again(guest, program):
    profile = guest.run(f"""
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
        stop_record""", [program("spin")]).check().profile()
    counts = spinning(profile)
    assert min(counts[name] for name in ("before", "between", "after", "at_once")) > ENOUGH, counts


@ANY_KERNEL
def test_cpu_list_leaves_the_others_out(guest, program):
    profile = guest.run(f"""
        start_record -a -C 1 -F {RATE_HZ}
        {run_as("outside", cpu=0)}
        {run_as("inside", cpu=1)}
        stop_record""", [program("spin")]).check().profile()
    assert spinning(profile)["inside"] > ENOUGH and not spinning(profile)["outside"], profile
