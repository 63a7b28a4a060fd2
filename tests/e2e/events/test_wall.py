"""-e wall, and the causes of waits."""

import re
import signal
import sys
from subprocess import PIPE

import pytest

from support import SONDE
from support.events import by_label, measured_times, total
from support.processes import wait_for
from support.profile import Profile
from support.sampling import SIGMAS

MS = 1_000_000
CAUSES = {"on_socket": "network", "in_mutex": "lock", "in_fsync": "disk", "asleep": "sleep"}


@pytest.fixture
def times(fixture):
    return fixture("events/times")


def test_a_threads_time_is_split_by_cause_and_adds_up_to_its_life(record, times):
    profile = record(times, 1.5, options=["-e", "wall"])
    assert profile.sample_types == [("samples", "count"), ("wall", "nanoseconds")]
    truth = measured_times(profile.stdout)
    # Ticks and short waits are sampled, once in each millisecond.
    for name, (wall_ns, _) in truth.items():
        seen = total(profile, "wall", "work" if name == "lifetime" else name, thread="worker")
        assert abs(seen - wall_ns) <= SIGMAS * (wall_ns * MS) ** 0.5, (name, seen, wall_ns)
    for name, cause in CAUSES.items():
        causes = by_label(profile, "wall", "wait", name)
        assert causes[cause] and set(causes) <= {cause, "cpu", None}, (name, causes)
    running = total(profile, "wall", "on_cpu", state="running")
    assert abs(running - truth["on_cpu"][1]) <= SIGMAS * (truth["on_cpu"][1] * MS) ** 0.5
    assert abs(total(profile, "samples") * profile.period - total(profile, "wall")) < 2 * MS


def test_a_pool_of_idle_threads_is_set_apart(record, times, sonde):
    profile = record(times, 0.5, 20, options=["-e", "wall"])
    pool = total(profile, "wall", "wait_for_work", idle="true", wait="poll")
    assert pool > 19 * 500 * MS and not total(profile, "wall", "in_mutex", idle="true")
    assert re.search(r"\d% +[\d.]+ s  on locks +most in in_mutex, woken by partner\n",
                     profile.stderr), profile.stderr
    assert re.search(r"idle +[\d.]+ s  waiting for events +most in wait_for_work", profile.stderr)
    heading = sonde("report", profile.path).check().stdout.splitlines()[0]
    assert "idle, which --label idle= leaves out" in heading
    busy = sonde("report", profile.path, "--label", "idle=", "--by", "wait").check().stdout
    assert "lock" in busy and "poll" not in busy


def test_a_wait_has_the_name_of_the_task_that_ended_it_and_on_request_its_stack(record, times):
    profile = record(times, 0.5, options=["--off-cpu", "--waker-stacks"])
    waits = [each for each in profile.matching("in_mutex") if each.labels["wait"] == "lock"]
    assert {each.labels.get("waker") for each in waits} == {"partner"}, waits
    longest = max(waits, key=lambda sample: sample.nanoseconds).names
    order = [longest.index(name) for name in ("partner", "release_mutex", "[woken by]", "in_mutex")]
    assert order == sorted(order), longest
    # A timer's interrupt ends a sleep, whichever task it finds running.
    assert set(by_label(profile, "blocked", "waker", "asleep")) == {None}


def test_a_python_lock_is_a_lock_and_a_queue_is_idle(record):
    profile = record(sys.executable, "-c", """if 1:
        import queue, threading, time
        lock, work = threading.Lock(), queue.Queue()
        def wants_lock(): lock.acquire()
        def wants_work(): work.get()
        def start(run): threading.Thread(target=run).start()
        for _ in range(10): time.sleep(0.05)
        lock.acquire(); start(wants_lock); start(wants_work)
        time.sleep(0.3); lock.release(); work.put(1)
        def wants_interpreter(): sum(i for i in range(3_000_000))
        start(wants_interpreter); wants_interpreter(); time.sleep(0.1)
        """, options=["-e", "wall"])
    assert total(profile, "wall", "wants_lock", wait="lock", idle=None) > 200 * MS, profile
    assert total(profile, "wall", "wants_work", wait="poll", idle="true") > 200 * MS, profile
    causes = by_label(profile, "wall", "wait", "wants_interpreter")
    assert causes["lock"] and not causes["poll"], causes


def test_a_thread_that_never_wakes_is_idle(spawn, record):
    reader = spawn("sh", "-c", "echo ready; read line", stdin=PIPE)
    reader.wait_for_output("ready")
    profile = record(options=["-e", "wall", "-p", reader.pid, "-d", "0.3"])
    assert total(profile, "wall", wait="pipe", idle="true") > 290 * MS, profile
    assert "never woke" in profile.stderr


def test_folded_waits_can_be_weighed_by_time(record, tmp_path):
    counted = record("sleep", 0.2, options=["--off-cpu", "-o", "counted.folded"])
    record("sleep", 0.2, options=["--off-cpu", "--sample-type", "blocked", "-o", "timed.folded"])
    sums = [sum(int(line.split()[-1]) for line in (tmp_path / name).read_text().splitlines())
            for name in ("counted.folded", "timed.folded")]
    assert sums[0] == counted.total and sums[1] > 200 * MS
    assert "--sample-type blocked weighs them by time" in counted.stderr


def test_each_window_of_the_agent_has_its_part_of_a_long_wait(spawn, tmp_path):
    sleeper = spawn("sh", "-c", "echo ready; read line", stdin=PIPE)
    sleeper.wait_for_output("ready")
    agent = spawn(SONDE, "agent", "-e", "wall", "-e", "memory", "-F", 99, "-p", sleeper.pid,
                  "--interval", "300ms", "--dir", "store")
    wait_for(lambda: len(list((tmp_path / "store").rglob("*.pb.gz"))) >= 5, "five windows")
    agent.send(signal.SIGTERM)
    agent.wait().check()
    windows = [Profile.load(path) for path in sorted((tmp_path / "store").rglob("*.pb.gz"))]
    whole_ns = sum(window.duration_ns for window in windows)
    assert abs(sum(total(window, "wall") for window in windows) - whole_ns) < MS
    # The first stack waits for its rules, and its time goes into a later window.
    for window in windows[3:5]:
        assert abs(total(window, "wall", event="wall") - window.duration_ns) < MS, window
        assert total(window, "wall", "read", idle="true") == total(window, "wall"), window
