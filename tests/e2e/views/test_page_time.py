"""The page's pictures of time, as a file and from the agent."""

import re
import time

import pytest
from selenium.webdriver.common.keys import Keys

from support import made_up
from support.agents import Agent, put_window
from support.processes import wait_for

# Where the burst of made_up.stall() is: across any picture, and down the heat map.
ACROSS, DOWN = 31.5 / 60, 0.5


@pytest.fixture
def page(show, stall):
    return show("report")


def is_match(colour):
    red, green, blue, _ = colour
    return blue > red > green


def drag_over_the_burst(page):
    page.drag(page.place_in("#heat", ACROSS, 0.41), page.place_in("#heat", ACROSS, 0.59))


def test_a_burst_stands_out_and_a_drag_cuts_it_out(page):
    assert page.colour_in("#strip", ACROSS, 0.2)[3] and not page.colour_in("#strip", 0.7, 0.2)[3]
    assert sum(page.colour_in("#heat", ACROSS, DOWN)[:3]) < sum(
        page.colour_in("#heat", 0.7, DOWN + 0.01)[:3]) - 100
    drag_over_the_burst(page)
    assert re.search(r"240.00 ms cpu in 24 samples, .*:11.400 to .*:11.600 UTC\S* \(200 ms\)",
                     page.text("#headings"))
    assert page.table()[0] == ["83.33%", "83.33%", "collect"]
    page.open(page.driver.current_url)
    assert page.table()[0][2] == "collect"
    page.press("]")
    assert page.frame("collect") is None and page.frame("serve")
    page.press(Keys.ESCAPE)
    assert "in 1220 samples" in page.text("#headings")


@pytest.mark.parametrize("with_shift", [True, False])
def test_two_ranges_are_compared(page, with_shift):
    page.drag(page.place_in("#strip", 0.1), page.place_in("#strip", 0.4), shift=with_shift)
    if not with_shift:
        page.click("#compare")
    drag_over_the_burst(page)
    assert page.table()[0] == ["+83.33%", "+83.33%", "collect"]
    assert page.text("#headings").startswith("Before: ")


def test_zoom_to_a_range_gives_the_pictures_that_range(page):
    page.drag(page.place_in("#strip", 0.5), page.place_in("#strip", 0.55))
    page.click("#zoom-time")
    assert page.colour_in("#strip", 0.48, 0.3)[3] and not page.colour_in("#strip", 0.7, 0.3)[3] > 99


def test_a_search_lights_up_when_its_function_ran(page):
    page.press("/", "collect")
    assert is_match(page.colour_in("#heat", ACROSS, DOWN))
    assert is_match(page.colour_in("#strip", ACROSS)) and is_match(
        page.colour_in("#lanes", ACROSS, 0.25))
    assert not is_match(page.colour_in("#heat", 0.7, DOWN + 0.01))


def test_a_click_on_a_lane_chooses_its_process_and_shows_its_threads(page):
    assert page.run("return timeline.lanes.names") == ["web", "db"]
    page.drag(*[page.place_in("#lanes", 0.3, 0.25)] * 2)
    assert page.text("#headings").endswith("with process web")
    assert page.run("return timeline.lanes.names") == ["web", "gc"]


def test_shares_of_a_range_count_what_focus_hides(show, stall):
    page = show("report", "--focus", "collect")
    drag_over_the_burst(page)
    assert page.text("#headings").endswith(": 83.33% of 240.00 ms")


@pytest.mark.root
def test_the_agents_page_browses_its_store_and_its_address_keeps_range_and_zoom(
        browser, started, spawn, tmp_path):
    start_ms = (int(time.time()) - 1200) * 1000
    put_window(tmp_path / "store", made_up.stall(start_ms), 1)
    running = started.enter_context(Agent("-p", spawn("sleep", 600).pid, "--dir",
                                          tmp_path / "store", "--listen", 0))
    browser.open(running.wait_until_sampling().url("/"))
    assert browser.frame("collect") is None
    browser.drag(browser.place_in("#overview", 0.02), browser.place_in("#overview", 0.03))
    wait_for(lambda: "since=" in browser.driver.current_url, "the other range")
    browser.settle()
    browser.point_at("collect", click=True)
    before = browser.text("#headings"), browser.text("#status")
    browser.open(browser.driver.current_url)
    assert (browser.text("#headings"), browser.text("#status")) == before

    browser.open(running.url("/?seconds=3600"))
    assert "nothing from the first" in browser.text("#notice")
    browser.point_at("web", click=True)
    assert re.search(rf"\?since={start_ms // 1000}.000&until=.*#zoom=", browser.driver.current_url)
    assert browser.errors() == []
