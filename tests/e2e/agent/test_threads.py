"""The agent with all of its threads at work at once."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.agents import windows
from support.containers import new_id, write_docker_file
from support.processes import wait_for
from support.pythons import WORK
from support.receiver import Answer

ROUTES = ["/", "/metrics", "/healthz", "/debug/pprof/profile?seconds=1"]


@pytest.mark.threads
def test_churn_is_stored_served_and_pushed_alike(agent, cgroups, spawn, fixture, receiver, store,
                                                 tmp_path):
    receiver.script = [Answer(500), Answer(), Answer(429)]
    running = agent("--dir", store, "--push", receiver.listen().url, "--host-root", tmp_path,
                    "--interval", "300ms")
    names = [f"job{number}" for number in range(8)]

    def churn():
        """Each round has a new container, a new binary, an interpreter and short processes."""
        for name in names:
            container = new_id()
            write_docker_file(tmp_path, container, name)
            program = shutil.copy(fixture("spin", extra="-Wl,--build-id=none"), tmp_path / name)
            spawn(*cgroups.command(
                f"/docker/{container}", "sh", "-ec",
                '"$0" 60; "$@"; for _ in $(seq 10); do /bin/true; done', program,
                sys.executable, "-BS", WORK, 0.05, "split")).wait().check()
            os.unlink(program)

    def ask(route):
        while not churning.done():
            reply = running.get(route)
            # An agent that is behind with its windows turns pages away first.
            assert reply.status == 200 or b"too many requests" in reply.body, reply
            running.wait_for_more("windows_total", 1)
            yield reply.status

    with ThreadPoolExecutor(1 + len(ROUTES)) as pool:
        churning = pool.submit(churn)
        assert all(200 in statuses for statuses in pool.map(list, map(ask, ROUTES)))
        churning.result()
    running.wait_for_more("store_windows_total:written", 3)
    wait_for(lambda: not running.metrics()["spool_windows"], "the spool to empty")
    running.stop()
    stored = windows(store)
    assert {name for window in stored for name in window.by("container")} >= set(names)
    unsent = sum(window.total for window in windows(store / "spool"))
    assert sum(series.profile.total for series in receiver.taken) + unsent == sum(
        window.total for window in stored)


@pytest.mark.threads_only
def test_race_is_reported(sonde, fixture, sanitizer_reports):
    racing = fixture("agent/race", compiler="clang", extra="-shared -fPIC -fsanitize=thread")
    # The symbolizer would inherit the library, and could not load it.
    sonde("--version", env={"LD_PRELOAD": racing, "TSAN_OPTIONS": "symbolize=0"})
    assert "ThreadSanitizer: data race" in Path(sanitizer_reports.name).read_text()
    sanitizer_reports.truncate(0)
