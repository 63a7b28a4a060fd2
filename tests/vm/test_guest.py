"""The guests are what the other tests take them for."""


def test_guest_runs_the_kernel_and_the_architecture_asked_for(guest):
    release, machine = guest.run("uname -r -m").check().stdout.split()
    assert release.startswith(guest.kernel.series + ".")
    assert machine == guest.kernel.architecture.machine


def test_static_binary_starts(guest):
    assert "usage: sonde" in guest.run("sonde --help").check().stdout


def test_files_and_status_come_back_and_changes_do_not_last(guest, program):
    outcome = guest.run("""
        spin 10
        set_cpu 1 offline
        sysctl kernel.kptr_restrict=2
        load_module brd
        ls /dev/ram0 >seen
        for layer in lower upper; do mount -t tmpfs $layer /mnt; touch /mnt/$layer; done
        exit 7""", [program("spin")]).check(7)
    assert outcome.text("seen") == "/dev/ram0\n"
    assert guest.run("ls /mnt").check().stdout == "", "the reset gave up after one try"
    after = guest.run("cat /sys/devices/system/cpu/online /proc/sys/kernel/kptr_restrict; ls /dev")
    assert after.stdout.split()[:2] == ["0-1", "0"] and "ram0" not in after.stdout
