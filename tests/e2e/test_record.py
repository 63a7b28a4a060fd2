"""`sonde record`: its targets, its endings and its errors."""

import os
import pty
import re
import signal
import threading
from pathlib import Path

import pytest

from support import SONDE
from support.cuts import is_over_budget
from support.processes import Process, cpu_seconds, has_ended, proc_text, run, wait_for
from support.profile import Profile
from support.sampling import assert_nearly_all

pytestmark = pytest.mark.root

CHAIN = ["hot", "mid", "outer", "main"]


@pytest.fixture
def spin(fixture):
    return fixture("spin")


def pids(profile):
    return set(profile.by("pid"))


def test_command_is_sampled_from_its_exec_and_alone(record, spawn, spin):
    spawn(spin, 60000)
    profile = record("sh", "-c", f"echo $$; exec {spin} 300")
    assert pids(profile) == {int(profile.stdout)} and "sonde" not in profile.by("comm")
    assert_nearly_all(profile, CHAIN)
    assert profile.period == 1_000_000_000 // 999
    assert profile.mappings[0].path == str(spin)
    labels = profile.matching(CHAIN)[0].labels
    assert set(labels) == {"comm", "thread", "pid", "cgroup"}
    assert f":{labels['cgroup']}\n" in Path("/proc/self/cgroup").read_text()


def test_summary_gives_the_figures_and_the_hottest_functions(record, spin):
    profile = record(spin, 300)
    assert f"{profile.path}: {profile.total} samples in " in profile.stderr
    assert re.search(r"[\d.]+% of stacks complete, [\d.]+% of frames named, 0 samples lost",
                     profile.stderr)
    self_share = float(re.search(r"function\n +([\d.]+)% +[\d.]+%  hot\n", profile.stderr)[1])
    assert self_share == pytest.approx(100 * profile.share(lambda s: s.names[0] == "hot"), abs=0.06)
    assert "\x1b" not in profile.stderr and "\r" not in profile.stderr


def test_stats_agree_with_the_profile(record, spin):
    profile = record(spin, 300)
    stats = profile.stats
    frames = [(sample.count, location) for sample in profile.samples
              for location in sample.locations if location.address]
    assert stats["samples"] == profile.total
    assert stats["frames"] == sum(count for count, _ in frames)
    assert stats["frames_named"] == sum(count for count, location in frames
                                        if "+0x" not in location.frames[0].name)
    assert stats["walked_in_kernel"] + stats["finished_in_userspace"] <= profile.total
    assert all(stats[key] > 0 for key in
               ("bpf_ns_per_sample", "bpf_map_bytes", "cpu_seconds", "peak_rss_bytes"))
    own = next(module for module in stats["modules"] if module["path"] == str(spin))
    assert own["samples"] == profile.count(lambda s: "spin" in (f.module for f in s.frames))
    assert own["build_id"] in run("readelf", "-n", spin).stdout and "DWARF" in own["symbols"]


def test_pid_includes_new_children_but_no_others(spawn, start_record, spin, tmp_path):
    outsider = spawn(spin, 60000)
    shell = spawn("sh", "-c", f"{spin} 60000 & echo old; until [ -e go ]; do sleep 0.01; done; "
                  f"{spin} 300 & echo $!; wait $!")
    shell.wait_for_output("old")
    recording = start_record(options=["-p", shell.pid])
    (tmp_path / "go").touch()
    profile = recording.finish()
    assert {s.labels["pid"] for s in profile.matching("hot")} == {int(shell.stdout.split()[1])}
    assert outsider.pid not in pids(profile) and profile.period == 1_000_000_000 // 99


def test_several_pids(spawn, record, spin):
    first, second, outsider = (spawn(spin, 60000) for _ in range(3))
    profile = record(options=["-p", f"{first.pid},{second.pid}", "-F", 999, "-d", "500ms"])
    assert pids(profile) == {first.pid, second.pid} and outsider.running
    assert 0.5e9 <= profile.duration_ns and profile.share(CHAIN) > 0.9


@pytest.mark.parametrize("target", [[], ["-a"]])
def test_whole_host(spawn, start_record, spin, target):
    process = spawn(spin, 60000)
    recording = start_record(options=[*target, "-F", 499])
    end = cpu_seconds(process.pid) + 1
    wait_for(lambda: cpu_seconds(process.pid) >= end, "a second of CPU time")
    profile = recording.stop()
    # Other processes can use up the room for copies.
    own = profile.matching(lambda sample: sample.labels.get("pid") == process.pid
                           and not is_over_budget(sample))
    assert sum(sample.count for sample in own) >= 50, profile
    assert all(sample.has(CHAIN) and not sample.truncated for sample in own), own


def test_target_is_sampled_for_as_long_as_a_command_runs(spawn, record, spin):
    process = spawn(spin, 60000)
    profile = record("sh", "-c", "sleep 0.5; exit 3", options=["-p", process.pid, "-F", 999],
                     status=3)
    assert pids(profile) == {process.pid}


def test_cpu_list(spawn, record, spin):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    first, second = (spawn("taskset", "-c", cpu, spin, 60000) for cpu in cpus[:2])
    for process in (first, second):
        wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "spin\n", "the exec")
    profile = record(options=["-p", f"{first.pid},{second.pid}", "-C", cpus[1], "-F", 999, "-d",
                              "500ms"])
    assert pids(profile) == {second.pid}


def test_user_only_gives_system_calls_to_their_callers(record, fixture):
    profile = record(fixture("stacks/frames", extra="-pthread"), "random_bytes", 300,
                     options=["--user-only"])
    assert not any(frame.is_kernel for frame in profile.frames)
    assert profile.count(["random_bytes", "main"]) > 200


def test_user_only_counts_what_it_leaves_out(record):
    profile = record("sh", "-c", "for i in $(seq 300); do /bin/true; done", options=["--user-only"])
    left_out = profile.stats["left_out_by_user_only"]
    assert left_out and f"{(profile.total + left_out) * profile.period / 1e9:.3f} s sampled" in (
        profile.stderr)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_stops_the_capture_and_still_writes_it(spawn, start_record, spin, number):
    process = spawn(spin, 60000)
    recording = start_record(options=["-p", process.pid, "-F", 999])
    spawn(spin, 200).wait()
    assert recording.stop(number).count(CHAIN) and process.running


def test_signal_is_passed_on_to_the_command(start_record, spin):
    recording = start_record("sh", "-c", f"{spin} 100; echo spun; exec sleep 60")
    recording.wait_for_output("spun\n")
    assert recording.stop(signal.SIGTERM, status=128 + signal.SIGTERM).count(CHAIN)


def test_duration_ends_the_command(record, spin):
    profile = record(spin, 60000, options=["-d", "300ms"])
    assert profile.count(CHAIN) and not Path(f"/proc/{max(pids(profile))}").exists()


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_status_is_the_commands(record, script, status):
    assert record("sh", "-c", script, status=status).status == status


def test_command_starts_as_it_would_without_sonde(record, spawn):
    script = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n"
    assert record("sh", "-c", script).stdout == spawn("sh", "-c", script).wait().stdout


@pytest.mark.parametrize("command, status, cause", [
    ("no-such-program", 127, "No such file"), ("/etc/passwd", 126, "Permission denied")])
def test_command_that_cannot_start(sonde, tmp_path, command, status, cause):
    (tmp_path / "profile.pb.gz").write_text("old")
    result = sonde("record", "--", command).check(status)
    assert f"run {command}: {cause}" in result.stderr
    assert (tmp_path / "profile.pb.gz").read_text() == "old"


def test_terminal_gets_a_status_line_and_ctrl_c_ends_both(spin, tmp_path):
    master, slave = pty.openpty()
    seen = bytearray()

    def read_until(text):
        while text not in seen:
            seen.extend(os.read(master, 4096))

    with Process("setsid", "--ctty", "--wait", SONDE, "record", "--", spin, 60000, cwd=tmp_path,
                 stdin=slave, stderr=slave, env={"TERM": "xterm", "NO_COLOR": None}) as process:
        os.close(slave)
        read_until(b" lost\x1b[K")
        os.write(master, b"\x03")
        read_until(b"hot")
        process.wait().check(128 + signal.SIGINT)
    os.close(master)
    assert Profile.load(tmp_path / "profile.pb.gz").count(CHAIN)


def test_nothing_outlives_a_killed_sonde(spawn, start_record, spin):
    process = spawn(spin, 60000)
    recording = start_record(options=["-p", process.pid, "-F", 999])
    worker = wait_for(recording.children, "a worker")[0]
    wait_for(lambda: "Seccomp:\t2" in proc_text(worker, "status"), "the sandbox")
    status = proc_text(worker, "status")
    assert "Uid:\t0" not in status and "CapEff:\t" + "0" * 16 in status
    recording.send(signal.SIGKILL)
    wait_for(lambda: has_ended(worker), "the worker's end")


def assert_error(result, status, *words):
    result.check(status)
    assert all(word in result.stderr for word in words), result
    assert len(result.stderr.splitlines()) >= 2, f"no remedy: {result!r}"


def test_no_privileges(tmp_path):
    result = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", SONDE, "record", "--",
                 "touch", "ran", cwd=tmp_path)
    assert_error(result, 1, "CAP_BPF", "CAP_PERFMON", "sudo")
    assert not list(tmp_path.iterdir())


def test_no_btf(tmp_path):
    result = run("unshare", "--mount", "sh", "-c",
                 f"mount -t tmpfs none /sys/kernel/btf && exec {SONDE} record -- true",
                 cwd=tmp_path)
    assert_error(result, 1, "no BTF", "CONFIG_DEBUG_INFO_BTF", "--btf")


def test_refusal_by_the_verifier_has_its_log_behind_v(sonde, tmp_path):
    # Without the kernel's types no field is found, and the verifier meets libbpf's poison.
    (tmp_path / "empty.c").write_text("struct task_struct { int nothing; } task;")
    run("clang", "-target", "bpf", "-g", "-c", "empty.c", cwd=tmp_path).check()
    quiet = sonde("record", "--btf", "empty.o", "--", "true")
    assert_error(quiet, 1, "refused", "-v shows the verifier's log")
    assert "PROG LOAD LOG" not in quiet.stderr
    assert "PROG LOAD LOG" in sonde("record", "-v", "--btf", "empty.o", "--", "true").stderr


def test_proc_of_another_namespace(tmp_path):
    result = run("unshare", "--pid", "--fork", SONDE, "record", "--", "true", cwd=tmp_path)
    assert_error(result, 1, "another pid namespace", "--mount-proc")


def test_rate_above_the_cap(sonde):
    assert_error(sonde("record", "-F", 1000000, "--", "true"), 1, "1000000 Hz", "cap", "Use -F")


def test_no_such_process(sonde):
    assert_error(sonde("record", "-p", 4194303), 1, "no process 4194303")


def test_thread_is_not_a_process(sonde):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    result = sonde("record", "-p", thread.native_id)
    done.set()
    assert_error(result, 1, f"is a thread of process {os.getpid()}", "--threads")


def test_no_such_cpu(sonde):
    assert_error(sonde("record", "-C", 8000, "-d", 1), 1, "no CPU 8000")
