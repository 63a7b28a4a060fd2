"""Events other than CPU time, and targets by name, on each kernel."""

import platform
import re

import pytest

from support.events import measured_times, total
from vm.captures import RECORD

MIB = 1 << 20
# sys/sdt.h is the same for every architecture, and is installed for only this one.
OWN_HEADERS = f"-idirafter /usr/include/{platform.machine()}-linux-gnu"


def test_faults_calls_tracepoints_and_probes_are_counted(guest, program):
    events = ("-e faults -e syscalls -e syscalls:sys_enter_getppid -e uprobe:./counts:probed "
              "-e usdt:./counts:shop:sale")
    script = "for what in faults syscalls probes; do ./counts $what 8; done"
    profile = guest.run(f"{RECORD} -c 1 {events} -- sh -c '{script}'",
                        [program("events/counts", extra=OWN_HEADERS)]).check().profile()
    seen = {name: total(profile, name, "often") for name, _ in profile.sample_types[:6]}
    assert seen.pop("syscall") > 0 and list(seen.values()) == [8] * 5, (seen, profile)


def test_memory_is_followed_by_the_kernels_own_counts(guest, program):
    profile = guest.run(f"mkdir -p /var/tmp; {RECORD} -e memory -c 256K -- ./pages",
                        [program("events/pages")]).check().profile()
    # Sums of several functions, which have enough samples between them.
    for names, kept in [(["kept", "huge", "shared", "populated", "of_file"], 40),
                        (["unmapped", "advised", "mapped_over", "in_break", "only_read"], 0)]:
        in_use = sum(total(profile, "inuse_space", name) for name in names) / MIB
        assert abs(in_use - kept) <= kept * 0.4, (names, in_use, profile)
    assert total(profile, "touched_space", "only_read") < MIB
    assert total(profile, "touched_space", "unmapped") > MIB


def test_allocations_are_counted_by_the_library_and_by_probes(guest, program):
    heap = program("events/heap.c", extra="-pthread")
    launched = guest.run(f"{RECORD} -e alloc -c 1 -- ./heap 5", [heap]).check().profile()
    attached = guest.run(f"""
        mkfifo go; ./heap 5 wait <go >said & pid=$!; exec 7>go
        until [ -s said ]; do sleep 0.1; done
        {RECORD} -e alloc -c 1 -d 200 -p $pid 2>log &
        until grep -q Recording log || ! kill -0 $!; do sleep 0.1; done
        echo >&7; wait $! || cat log >&2""", [heap]).check().profile()
    for profile in (launched, attached):
        assert [total(profile, each, name) for name in ("freed", "leaked")
                for each in ("alloc_space", "inuse_space")] == [5000, 0, 5000, 5000], profile


def test_waits_have_causes_and_wakers_and_targets_can_go_by_name(guest, program):
    options = "-e wall --waker-stacks --comm 'tim*'"
    result = guest.run(f"mkdir -p /var/tmp; {RECORD} {options} -- ./times 1",
                       [program("events/times", extra="-pthread")]).check()
    profile = result.profile()
    assert "lifetime" in measured_times(result.stdout) and set(profile.by("comm")) == {"times"}
    assert total(profile, "wall", "on_socket", wait="network", waker="partner"), profile
    assert total(profile, "wall", "asleep", wait="sleep", waker=None), profile
    assert total(profile, "wall", "[woken by]"), profile


@pytest.mark.only_on("6.1-arm64")
def test_a_hardware_counter(guest, program):
    """The emulator has a counter of cycles."""
    assert re.search(r"^cycles ", guest.run("sonde events cycles").check().stdout, re.M)
    profile = guest.run(f"{RECORD} -e cycles -c 20M -- ./spin 1000",
                        [program("spin")]).check().profile()
    assert profile.sample_types == [("samples", "count"), ("events", "count")]
    assert profile.count("hot") > 5
    assert total(profile, "events") == profile.total * 20 * MIB
