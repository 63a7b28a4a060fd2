"""Programs that an overlay has copied up. The mmap records of 6.1 name the upper file's inode."""

import pytest

from vm.captures import CHAIN, RATE_HZ, capture

NAMES = ("running", "ended", "covered")

# Each of the three is spin.c. The first outlives the capture. The other two end while sonde is
# stopped, so only their paths are left, and by then another file covers the last. They are copied
# up in an earlier mount, because some kernels record no path for a fresh copy.
SCRIPT = f"""
    load_module overlay
    mount -t tmpfs layers /mnt
    trap 'umount -l /mnt' EXIT
    mkdir /mnt/lower /mnt/upper /mnt/work /mnt/root
    cp -a /lib /lib64 /bin/busybox /mnt/lower
    for name in {" ".join(NAMES)}; do cp /bin/spin /mnt/lower/$name; done
    layers=lowerdir=/mnt/lower,upperdir=/mnt/upper,workdir=/mnt/work
    mount -t overlay -o $layers none /mnt/root
    chown 1 /mnt/root/ended /mnt/root/covered
    umount /mnt/root
    mount -t overlay -o $layers none /mnt/root
    chown 1 /mnt/root/running
    [ $(stat -c %i /mnt/root/ended) != $(stat -c %i /mnt/upper/ended) ]

    chroot /mnt/root /busybox sh -ec "
        kill -STOP \\$\\$; /ended $ms; /covered $ms; kill -STOP \\$\\$; /running 600000; :" &
    shell=$!
    wait_for_shell() {{ until grep -q '^State:.T' /proc/$shell/status; do sleep 0.1; done; }}
    wait_for_shell
    start_record -F {RATE_HZ} --map-size ring=32M -p $shell
    kill -STOP $recorder
    kill -CONT $shell
    wait_for_shell
    mount --bind /mnt/root/ended /mnt/root/covered
    kill -CONT $recorder
    kill -CONT $shell
    spin $ms
    stop_record"""


@pytest.mark.only_on("6.1-amd64")
def test_copied_up_program_is_found_and_no_other_is_taken_for_it(guest, program):
    def comms(samples):
        return {sample.labels["comm"] for sample in samples}

    profile = capture(guest, SCRIPT, program("spin"))
    assert all(profile.by("comm")[name] > 50 for name in NAMES), profile
    unreadable = profile.matching(lambda sample: sample.truncated == "unreadable_file")
    assert comms(unreadable) == {"covered"}, profile
    assert comms(profile.matching("hot")) == comms(profile.matching(CHAIN)) == {"running", "ended"}
