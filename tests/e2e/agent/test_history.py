"""What the agent's page has of its store."""

import json
import re

import pytest

from support.agents import put_window, window_name, windows
from support.made_up import MadeUp

pytestmark = pytest.mark.root

START = 1_700_000_000


def about(running, query):
    reply = running.get(f"/?{query}")
    assert reply.status == 200, reply
    return json.loads(re.search(rb'id="about".*?>(.*?)</script>', reply.body)[1])


def window(number, stack="main serve"):
    return MadeUp().tick(stack, range(0, 10000, 100)).lasting(10000, 1000 * (START + 10 * number))


@pytest.fixture
def start(agent, store):
    return lambda *options: agent("--dir", store, *options)


def test_page_has_the_range_that_was_asked_and_says_what_it_lacks(start, store):
    paths = [put_window(store, window(number, f"in_{number}"), number) for number in range(4)]
    paths[3].write_bytes(b"damaged")
    running = start()
    page = about(running, f"since={START + 9.5}&until={START + 10.25}")
    assert page["store"]["ranges"] == [{"since": 1000 * START + 9500,
                                        "until": 1000 * START + 10250}]
    assert page["sides"][0]["summary"].startswith("80.00ms cpu in 8 samples")
    assert {"in_0", "in_1"} < set(page["texts"]) and page["store"]["note"] == ""
    assert page["store"]["covered"]["since"] == 1000 * START
    assert page["store"]["peaks"][0] == 10**5 and page["store"]["means"][1] == -1
    note = about(running, f"since={START - 60}&until={START + 40}")["store"]["note"]
    assert "1 of 4 windows are left out" in note and "nothing from the first 60.00s" in note
    assert len(about(running, f"seconds=1&base_since={START}&base_until={START + 1}")["sides"]) == 2
    for query, status, text in [("since=1&until=2", 404, "Its first begins at 2023-11-1"),
                                ("since=nan", 400, "seconds since 1970"),
                                ("since=2&until=1", 400, "must be before"),
                                ("base_since=1", 400, "go together"),
                                ("since=1&seconds=1", 400, "give one")]:
        reply = running.get(f"/?{query}")
        assert (reply.status, text in reply.body.decode()) == (status, True), reply


def test_without_a_store_the_page_says_how_little_it_has(agent):
    assert "with --dir it keeps more" in about(agent(), "seconds=3600")["store"]["note"]


def test_a_long_range_is_an_estimate_with_the_right_total(start, store):
    store.mkdir(mode=0o700)
    for number in range(500):
        window(number).save(store / window_name(window(number), number))
    page = about(start(), f"since={START}&until={START + 5000}")
    assert page["sides"][0]["summary"].startswith("500.00s cpu")
    assert "an estimate from one window in 2" in page["store"]["note"]


def test_more_stacks_than_fit_are_thinned(start, store):
    for number in range(10):
        busy = MadeUp()
        for time in range(5000):
            busy.tick(f"main in_{number} a{time % 71} b{time % 73}", [time])
        put_window(store, busy.lasting(10000, 1000 * (START + 10 * number)), number)
    page = about(start("--max-memory", "64M"), f"since={START}&until={START + 100}")
    seconds, samples = map(float, re.match(r"(.*)s cpu in (\d+) samples",
                                           page["sides"][0]["summary"]).groups())
    assert "one sample stands for" in page["store"]["note"] and page["store"]["isReduced"]
    assert samples < 50000 and abs(seconds / 500 - 1) < 6 / samples**0.5


def test_windows_have_times_and_scrapes_have_none(agent, work, store):
    running = agent("--dir", store)
    work()
    scraped = running.get("/debug/pprof/profile?seconds=1").profile
    running.stop()
    assert scraped.total and not scraped.message.HasField("timeline")
    assert {each.message.timeline.resolution for each in windows(store)} == {1}
