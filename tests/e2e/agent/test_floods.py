"""The kernel's records of processes slow those that cause them, so a flood pauses them."""

import os
from subprocess import DEVNULL

import pytest

from support.agents import windows
from support.processes import proc_text, wait_for


def ring_count(agent):
    return proc_text(agent.pid, "maps").count("[perf_event]")


@pytest.mark.alone
def test_flood_pauses_the_records_for_a_while(agent, work, spawn, fixture, store):
    running = agent("--dir", store, may_pause=True)
    flooder = spawn(fixture("bench/loops", extra="-pthread"), input=b"mprotect\n" * 1000,
                    stdout=DEVNULL)
    running.wait_for_output("starts threads or changes its code so often")
    wait_for(lambda: ring_count(running) == os.cpu_count(), "one of each CPU's two rings to go")
    flooder.end()
    worker = work()
    running.wait_until_named()
    worker.end()
    wait_for(lambda: ring_count(running) == 2 * os.cpu_count(), "the rings to be back")
    running.stop()
    hot = [sample for window in windows(store) for sample in window.matching("hot")]
    assert hot and not any(sample.truncated == "unknown_mapping" for sample in hot), hot
