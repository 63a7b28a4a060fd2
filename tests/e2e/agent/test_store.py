"""The windows that the agent writes, and what it survives."""

import os
import re
import signal
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from support.agents import SMALL_WINDOWS, WINDOW_NAME, Agent, window_paths, windows
from support.processes import has_ended, run, wait_for

CHAIN = ["hot", "mid", "outer", "main"]


def test_windows_have_no_gaps_and_add_up_to_the_cpu_time(agent, work, cgroups, store):
    running = agent("--dir", store, "-F", 999)
    process = work(ms=1000)
    running.wait_until_named()
    # Its cuts fall inside windows.
    assert running.get("/debug/pprof/profile?seconds=1").status == 200
    process.wait().check()
    running.wait_for_more("store_windows_total:written", 3)
    counted = running.metrics()["samples_total"]
    running.stop()
    stored = windows(store)
    assert sum(window.total for window in stored) == pytest.approx(counted, rel=0.01)
    # `make bench` holds this to 2%, which a busy machine does not allow in one second.
    assert sum(window.nanoseconds for window in stored) == pytest.approx(
        cgroups.cpu_ns("/work"), rel=0.2)
    assert sum(window.count(CHAIN) for window in stored) > 0.5 * counted
    assert sum(window.duration_ns for window in stored) == pytest.approx(
        stored[-1].time_ns + stored[-1].duration_ns - stored[0].time_ns, rel=0.02)
    for window in stored:
        start, duration, _, _ = WINDOW_NAME.fullmatch(window.path.name).groups()
        start = datetime.strptime(start, "%Y%m%dT%H%M%S.%f").replace(tzinfo=timezone.utc)
        assert round(start.timestamp() * 1000) == window.time_ns // 10**6
        assert abs(int(duration) - window.duration_ns / 10**6) <= 0.5


@pytest.mark.threads
def test_sigterm_flushes_the_open_window_and_ends_a_scrape_early(agent, work, store, sonde):
    running = agent("--dir", store / "new", "--interval", "1h", "--label", "region=eu",
                    env={"SUDO_UID": 1234, "SUDO_GID": 1235})
    scrape = running.ask("/debug/pprof/profile?seconds=600")
    running.wait_for_metric("open_scrapes")
    work()
    running.wait_until_named().stop()
    [window] = windows(store / "new")
    assert window.count(CHAIN) and set(window.by("region")) == {"eu"}, window
    assert scrape().profile.count(CHAIN)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in [store, *store.rglob("*")]} == {
        (1234, 1235)}
    assert not any(path.stat().st_mode & 0o007 for path in store.rglob("*"))
    assert "hot" in sonde("report", store / "new", "--since", "15m").check().stdout


def test_only_its_own_oldest_files_are_deleted_across_restarts(agent, store):
    strangers = ["profile.pb.gz", "sonde-old.pb.gz", "sonde-20200101T000000.000Z-1ms-1.pb.gz.keep"]
    store.mkdir()
    for name in strangers:
        (store / name).write_bytes(b"x" * 20000)
    newest = 0
    for _ in range(2):
        running = agent("--dir", store, "--max-disk", "12K")
        running.wait_for_metric("store_windows_total:written", 4)
        running.stop()
        numbers = [int(WINDOW_NAME.fullmatch(path.name)[3]) for path in window_paths(store)]
        assert numbers == list(range(numbers[0], numbers[0] + 3)) and numbers[0] > newest + 1
        newest = numbers[-1]
    assert set(os.listdir(store)) == {*strangers, *(path.name for path in window_paths(store))}


def test_two_agents_cannot_share_a_folder(agent, store):
    agent("--dir", store)
    assert "another sonde agent" in agent("--dir", store, wait=False).wait().check(1).stderr


def mount_small_disk(started, folder, size):
    folder.mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder).check()
    started.callback(run, "umount", "--lazy", folder)


def test_store_and_spool_go_on_in_a_disk_that_is_mounted_over_them(started, agent, receiver, work,
                                                                   store):
    work()
    running = agent("--dir", store, "--push", receiver.url)
    running.wait_for_metric("spool_windows", 2)
    mount_small_disk(started, store, "16m")
    wait_for(lambda: window_paths(store) and window_paths(store / "spool"), "windows in the mount")
    assert "another sonde agent" in agent("--dir", store, wait=False).wait().check(1).stderr
    running.stop()
    for folder in (store, store / "spool"):
        assert running.stderr.count(f"the folder {folder} was moved, deleted, replaced or") == 1


def test_on_a_disk_smaller_than_the_limit_the_oldest_make_way(started, agent, store):
    mount_small_disk(started, store, "12k")
    running = agent("--dir", store)
    running.wait_for_metric("store_deleted_total", 2)
    assert not running.metrics()["store_windows_total:disk_full"]
    running.stop()
    assert len(windows(store)) == 3


@pytest.mark.threads
def test_full_disk_stops_neither_sampling_nor_pushing(started, agent, work, receiver, store):
    mount_small_disk(started, store, "256k")
    (store / "filler").write_bytes(bytes(256 << 10))
    work()
    running = agent("--dir", store, "--push", receiver.listen().url)
    running.wait_for_metric("store_windows_total:disk_full", 3)
    running.wait_for_metric("push_windows_total:sent")
    assert running.metrics()["spool_write_failures_total"] and not window_paths(store)
    (store / "filler").unlink()
    running.wait_for_output("Windows are being stored again")
    assert running.stop().stderr.count("a window is lost") == 1
    assert "No space left on device. Free some space." in running.stderr and windows(store)


@pytest.mark.unsanitized
def test_stalled_disk_and_clock_step_do_not_stop_sampling(agent, work, fixture, store, tmp_path):
    faults = fixture("agent/faults", extra="-shared -fPIC")
    work()
    running = agent("--dir", store, "--max-disk", "16K", *SMALL_WINDOWS,
                    env={"LD_PRELOAD": faults})
    running.wait_for_metric("store_windows_total:written", 4)
    (tmp_path / "stall").touch()
    written = running.metrics()["store_windows_total:written"]
    running.wait_for_more("windows_total", 4)
    running.wait_for_more("samples_total", 20)
    assert running.metrics()["store_windows_total:written"] <= written + 1
    (tmp_path / "step").touch()
    (tmp_path / "stall").unlink()
    yesterday = f"sonde-{datetime.now(timezone.utc) - timedelta(days=1):%Y%m%d}"
    wait_for(lambda: sum(path.name < yesterday for path in window_paths(store)) >= 4,
             "windows from a year ago")
    running.stop()
    # What came last is kept, though it looks older than what was deleted.
    ages = [datetime.now().timestamp() - window.time_ns / 1e9 for window in windows(store)]
    assert [round(age / 86400) for age in ages] == [365] * 4


@pytest.mark.threads
def test_names_come_back_after_the_workers_were_killed(agent, work, store):
    first = work("first")
    running = agent("--dir", store)
    running.wait_until_named("first")
    first.end()
    workers = running.children()
    assert running.names_worker() in workers and len(workers) >= 2
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    work("second")
    wait_for(lambda: any(window.count(lambda sample: sample.has(CHAIN)
                                      and sample.labels["comm"] == "second")
                         for window in windows(store)), "names for the second program")


def test_sigkill_leaves_nothing_in_the_kernel_and_no_damaged_file(agent, work, store):
    work()
    running = agent("--dir", store)
    running.wait_until_named()
    wait_for(lambda: any(window.total for window in windows(store)), "a window with samples")
    details = run("sh", "-c", f"cat /proc/{running.pid}/fdinfo/*").stdout
    objects = set(re.findall(r"^(prog|map)_id:\s*(\d+)", details, re.M))
    workers = running.children()
    assert {kind for kind, _ in objects} == {"prog", "map"} and workers

    def left():
        return {(kind, number) for kind in ("prog", "map") for number in re.findall(
            r"^(\d+):", run("bpftool", kind, "show").stdout, re.M)} & objects

    assert left() == objects
    running.send(signal.SIGKILL)
    running.wait()
    wait_for(lambda: not left(), "the programs and maps to go")
    wait_for(lambda: all(map(has_ended, workers)), "the workers to go")
    assert sum(window.total for window in windows(store)) > 0


def test_too_many_stacks_shed_detail_and_keep_the_total(agent, cgroups, spawn, fixture, store):
    running = agent("--dir", store, "--interval", "1h", "--max-memory", "64M", "-F", 1999)
    spawn(*cgroups.command("/work", fixture("agent/wander")))
    scrape = running.ask("/debug/pprof/profile?seconds=600")
    # Each page cuts a slice, and so it is the sums that fill.
    wait_for(lambda: running.get("/?comm=none").status == 200
             and all(running.metrics()[f"samples_shed_total:{kind}"]
                     for kind in ("window", "scrape")), "the window and the scrape to fill")
    metrics = running.metrics()
    running.send(signal.SIGTERM)
    # It may be more than the socket holds, so it is read before the agent has gone.
    scraped = scrape().profile
    running.wait().check()
    [window] = windows(store)
    assert "more stacks than fit" in running.stderr and window.total >= metrics["samples_total"]
    for profile in (window, scraped):
        shed = profile.matching(lambda sample: sample.truncated == "memory_budget")
        assert shed and all(len(sample.locations) == 2 for sample in shed), profile
        assert profile.count("main")


def test_window_that_outgrows_its_share_sheds_detail(agent, cgroups, spawn, fixture):
    running = agent("--interval", "1h", "--max-memory", "64M", "-F", 1999)
    spawn(*cgroups.command("/work", fixture("agent/wander")))
    wait_for(lambda: cgroups.cpu_ns("/work") > 4e9, "8,000 stacks")
    running.get("/?comm=none")
    assert running.metrics()["samples_truncated_total:memory_budget"]
    assert "samples lost their stacks" in running.stderr, running.stderr
    assert "raise --max-memory" in running.stderr


@pytest.mark.root
def test_with_no_output_named_it_stores_until_its_target_ends(started, spawn, fixture, tmp_path):
    target = spawn(fixture("spin"), 600000)
    running = started.enter_context(Agent("-p", target.pid, env={"STATE_DIRECTORY": tmp_path}))
    running.wait_until_sampling()
    assert "at 19 Hz, in windows of 10 s" in running.stderr
    mapped = Path(f"/proc/{running.pid}/maps").read_text()
    assert "libcurl" not in mapped and "libmicrohttpd" not in mapped
    assert f"pid={running.pid}," not in run("ss", "-Hltnp").check().stdout
    target.end()
    assert "The target has ended" in running.wait().check().stderr
    assert windows(tmp_path)[0].period == 10**9 // 19


def test_variables_are_options_and_the_command_line_comes_first(started, work, store):
    process = work()
    running = started.enter_context(Agent("-p", process.pid, "-F", 500, env={
        "SONDE_DIR": store, "SONDE_LABEL": "a=1, b=x=y", "SONDE_THREADS": "true", "SONDE_PUSH": "",
        "SONDE_USER_ONLY": 0, "SONDE_INTERVAL": "100ms", "SONDE_LISTEN": ":0",
        "SONDE_FREQUENCY": 7, "SONDE_CONTAINER": "none"}))
    running.wait_until_sampling().wait_for_metric("samples_total")
    running.stop()
    window = max(windows(store), key=lambda each: each.total)
    assert window.period == 2 * 10**6
    assert {"a": "1", "b": "x=y", "tid": process.pid}.items() <= window.samples[0].labels.items()


@pytest.mark.parametrize("options, variables, target", [
    ("--cgroup {top}", {"SONDE_COMM": "none", "SONDE_UNIT": "none", "SONDE_CHILDREN": 1}, "{top}"),
    ("--comm only-this", {"SONDE_PID": "{pid}"}, "only-this"),
    ("--children", {"SONDE_PID": "{pid}"}, "process {pid} and its descendants"),
    ("", {"SONDE_COMM": "only-this, or-that"}, "2 targets")])
def test_a_target_on_the_command_line_replaces_those_of_variables(
        started, cgroups, work, options, variables, target):
    known = {"top": cgroups.top, "pid": work("only-this").pid}
    running = started.enter_context(Agent(*options.format(**known).split(), "--listen", 0, env={
        name: str(value).format(**known) for name, value in variables.items()}))
    line = running.wait_until_sampling().stderr.partition("Sampling ")[2].partition(" at ")[0]
    assert target.format(**known) in line, line
