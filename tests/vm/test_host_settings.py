"""Hosts that are set up in ways that a shared machine cannot be."""

import re

import pytest

from vm.captures import (ANY_KERNEL, CHAIN, OLDEST_AND_NEWEST, RATE_HZ, RECORD, assert_whole,
                         capture, share_once_started)

WRITE_TO_RAM_DISK = """
    timeout 2 sh -c 'while :; do dd if=/dev/zero of=/dev/ram0 bs=1M count=4 oflag=direct; done' \
        2>/dev/null || true"""


@pytest.mark.parametrize("steps", [
    pytest.param(("load_module brd", f"start_record -a -F {RATE_HZ}"), marks=ANY_KERNEL),
    (f"start_record -a -F {RATE_HZ}", "load_module brd"),
], ids=["before", "during"])
def test_module_is_named_and_mapped(guest, steps):
    outcome = guest.run("\n".join([*steps, WRITE_TO_RAM_DISK, "stop_record",
                                   r"grep '\[brd\]' /proc/kallsyms >symbols"])).check()
    profile = outcome.profile()
    symbols = sorted((int(address, 16), name) for address, kind, name, _
                     in map(str.split, outcome.text("symbols").splitlines()) if kind in "tT")
    # The kernel drops this function once it has run. sonde has its name if it looked just then.
    frames = [frame for frame in profile.frames
              if frame.module == "[brd]" and frame.name not in ("brd_init", "init_module")]
    assert "brd_submit_bio" in {frame.name for frame in frames}, profile
    for frame in frames:
        start = max(address for address, _ in symbols if address <= frame.address)
        assert (start, frame.system_name) in symbols, frame


@OLDEST_AND_NEWEST
def test_hidden_kernel_addresses_leave_kernel_frames_unnamed_with_one_warning(guest, program):
    profile = capture(guest, f"""
        sysctl kernel.kptr_restrict=2
        {RECORD} -- awkward syscall $ms""", program("vm/awkward"))
    assert_whole(guest, profile)
    assert share_once_started(profile, ["read_random", "main"]) > 0.7, profile
    names = {frame.name for frame in profile.frames if frame.is_kernel}
    assert names and all(not name or "0x" in name for name in names), names
    assert len(re.findall("warning: .*kptr_restrict", profile.stderr)) == 1, profile.stderr


@OLDEST_AND_NEWEST
def test_lowered_depth_limit_does_not_cut_walked_stacks(guest, program):
    # The limit does hold for the kernel's own frames.
    profile = capture(guest, f"""
        sysctl kernel.perf_event_max_stack=16
        {RECORD} --user-only -- awkward deep $ms""", program("vm/awkward"))
    assert_whole(guest, profile)
    assert share_once_started(profile, [*["descend"] * 300, "main"]) > 0.7, profile


def test_frame_pointer_stack_at_a_lowered_depth_limit_is_marked(guest, program):
    awkward = program("vm/awkward", extra="-fno-omit-frame-pointer")
    profile = capture(guest, f"""
        sysctl kernel.perf_event_max_stack=16
        {RECORD} --unwind fp -- awkward deep $ms""", awkward)
    assert profile.count(["descend"] * 10) > 50, profile
    deep = profile.matching(["descend"] * 10)
    assert all(sample.truncated and sample.names[-1] == "[truncated]" for sample in deep), profile


@ANY_KERNEL
def test_rate_above_a_lowered_cap_is_refused_with_the_remedy(guest):
    outcome = guest.run("""
        sysctl kernel.perf_event_max_sample_rate=500
        sonde record -F 501 -- touch ran""").check(1)
    assert "500 Hz" in outcome.stderr and "perf_event_max_sample_rate" in outcome.stderr
    assert not (outcome.folder / "ran").exists()


@OLDEST_AND_NEWEST
def test_rate_at_a_lowered_cap_gives_the_true_total_or_a_warning(guest, program):
    profile = guest.run("""
        sysctl kernel.perf_event_max_sample_rate=250
        sonde record -F 250 -- spin 2000""", [program("spin")]).check().profile()
    assert profile.period == 4_000_000 and share_once_started(profile, CHAIN) > 0.8, profile
    assert profile.nanoseconds > 1.5e9 or "throttled" in profile.stderr, profile


SMALL_DISK = "mount -t tmpfs -o size=64k none /mnt; echo old >/mnt/out.pb.gz"
FILL_DISK = "cat /dev/zero >/mnt/filler 2>/dev/null || true"
SHOW_DISK = "ls -A /mnt >files; cp /mnt/out.pb.gz kept"


@ANY_KERNEL
def test_full_disk_is_refused_before_the_command_runs(guest):
    outcome = guest.run(f"""
        {SMALL_DISK}; {FILL_DISK}
        trap '{SHOW_DISK}' EXIT
        sonde record -o /mnt/out.pb.gz -- touch ran""").check(1)
    assert re.search("/mnt/out.pb.gz.*No space left", outcome.stderr), outcome
    assert not (outcome.folder / "ran").exists()
    assert outcome.text("kept") == "old\n"
    assert outcome.text("files").split() == ["filler", "out.pb.gz"]


@ANY_KERNEL
def test_disk_that_fills_during_the_capture_costs_only_that_output(guest, program):
    outcome = guest.run(f"""
        {SMALL_DISK}
        trap '{SHOW_DISK}' EXIT
        {RECORD} -o /mnt/out.pb.gz -o profile.pb.gz -- sh -c '{FILL_DISK}; spin 500'""",
                        [program("spin")]).check(1)
    assert re.search("/mnt/out.pb.gz.*No space left", outcome.stderr), outcome
    assert outcome.text("kept") == "old\n"
    assert outcome.text("files").split() == ["filler", "out.pb.gz"]
    assert outcome.profile().count(CHAIN)


HIDE_BTF = """
    cp /sys/kernel/btf/vmlinux /tmp/kernel.btf
    unshare -m sh -ec 'mount -t tmpfs none /sys/kernel/btf; exec "$@"' sh"""


@ANY_KERNEL
def test_kernel_without_btf_is_refused_with_the_remedy(guest):
    outcome = guest.run(f"{HIDE_BTF} {RECORD} -- true").check(1)
    assert "CONFIG_DEBUG_INFO_BTF" in outcome.stderr and "--btf" in outcome.stderr


@OLDEST_AND_NEWEST
def test_btf_file_stands_in_for_the_kernels_own(guest, program):
    profile = capture(guest, f"{HIDE_BTF} {RECORD} --btf /tmp/kernel.btf -- spin $ms",
                      program("spin"))
    assert_whole(guest, profile)
    assert share_once_started(profile, CHAIN) > 0.8, profile


@ANY_KERNEL
@pytest.mark.parametrize("kib", [8, 4096])
def test_low_limit_on_locked_memory_is_named_as_the_cause(guest, program, kib):
    outcome = guest.run(f"ulimit -l {kib}; no_sys_resource sonde record -- true",
                        [program("vm/no_sys_resource")]).check(1)
    assert f"locked memory, and the limit on that is {kib} KiB" in outcome.stderr, outcome


@pytest.mark.only_on("6.12-amd64")
def test_ring_of_process_records_that_nearly_filled_is_no_gap(guest):
    # Each of these execs writes 400 to 500 bytes. Past 12 KiB a record might not have fitted.
    profile = guest.run("""
        start_record -a --map-size events=16k
        kill -STOP $recorder
        taskset 1 sh -c 'for _ in $(seq 33); do /bin/true; done'
        kill -CONT $recorder
        stop_record""").check().profile()
    assert profile.stats["process_record_gaps"] == 0, profile.stats
