"""The flame graph in a real browser."""

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support.browser import Browser
from support.made_up import HOSTILE, MadeUp, shown
from support.processes import wait_for


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture
def show(browser, sonde, tmp_path):
    def open_page(*arguments):
        sonde(*arguments, "-o", "page.html").check()
        browser.prefer("light")
        browser.open((tmp_path / "page.html").as_uri())
        return browser

    yield open_page
    assert browser.errors() == []


@pytest.fixture
def page(show, server):
    return show("report")


def share(page, name):
    return round(page.frame(name)["share"], 2)


def strongest_channel(page, name):
    return "RGB"[max(range(3), key=page.frame(name)["colour"].__getitem__)]


def test_frames_are_to_scale_and_kinds_have_their_colours(page):
    shares = {"web": 0.75, "parse": 0.55, "lex": 0.4, "sys_write": 0.2}
    assert {name: share(page, name) for name in shares} == shares
    assert [strongest_channel(page, name) for name in ("parse", "lex", "sys_write")] == list("RGB")
    red, green, blue, _ = page.frame("[truncated]")["colour"]
    assert green < min(red, blue)
    assert page.text("#legend").startswith("user inlined kernel truncated")
    assert page.table()[0] == ["40.00%", "40.00%", "lex"]
    assert page.run("return performance.getEntriesByType('resource')") == []


def test_fractions_of_a_count_read_as_they_were_given(show, tmp_path):
    (tmp_path / "given").write_text("main;parse 12.5\nmain;emit 7.25\nmain 0.25\n")
    page = show("report", "given")
    page.point_at("parse")
    assert page.text("#tooltip").startswith("parse total 12.50, 62.50%")


def test_tooltip_has_file_line_time_and_share(page):
    page.point_at("parse")
    assert page.text("#tooltip") == (
        "parse total 550.00 ms, 55.00% self 100.00 ms, 10.00% "
        "at /src/parse.c:4 (73%) /src/parse.c:6 (27%) kind user, in app")


def test_click_zooms_and_back_and_reset_undo_it(page):
    page.point_at("write", click=True)
    assert (share(page, "sys_write"), page.frame("parse")) == (1, None)
    assert [row[2] for row in page.table()] == ["sys_write", "main", "write"]
    page.driver.back()
    wait_for(lambda: not page.find("#reset").is_enabled(), "the page to go back")
    page.settle()
    assert share(page, "write") == 0.2
    page.point_at("parse", click=True)
    page.click("#reset")
    assert share(page, "parse") == 0.55


def test_search_counts_each_stack_once(page):
    plain = page.frame("parse")["colour"]
    page.click("#search")
    page.press("^(parse|lex)$")
    assert page.text("#matched") == "Matched 55.00% (550.00 ms)"
    assert page.frame("parse")["colour"] == page.frame("lex")["colour"] != plain
    assert [row[2] for row in page.table()] == ["lex", "parse"]
    page.press(Keys.ESCAPE, "/", "[trunc")
    assert page.text("#matched").startswith("Matched 10.00%")


def test_table_sorts_and_finds_a_function(page):
    page.click("th:nth-child(2) button")
    assert page.table()[1] == ["15.00%", "55.00%", "parse"]
    page.click("tbody tr:nth-child(2)")
    assert page.text("#matched").startswith("Matched 55.00%")


def test_inverted_graph_starts_from_the_leaves(page):
    page.click("#invert")
    assert (share(page, "query"), page.frame("query")["depth"]) == (0.25, 1)
    assert share(page, "parse") == 0.15


@pytest.mark.parametrize("menu, value, name, expected", [
    ("container", "shop", "lex", 0.53), ("process", "db", "[truncated]", 0.4),
    ("thread", "logger", "sys_write", 1)])
def test_menus_filter(page, menu, value, name, expected):
    Select(page.find(f"#filter-{menu}")).select_by_value(value)
    page.settle()
    assert share(page, name) == expected


def test_keyboard_alone(page):
    page.press(*[Keys.DOWN] * 4, Keys.RIGHT)
    assert page.text("#status") == "200.00 ms, 20.00%: write"
    assert page.text("#tooltip").startswith("write total")
    page.press(Keys.ENTER)
    assert share(page, "write") == 1
    page.press(Keys.BACKSPACE)
    assert share(page, "write") == 0.27
    page.press(Keys.ESCAPE, "/", "query", Keys.ENTER, "n")
    assert page.text("#status") == "100.00 ms, 10.00%: query"
    page.press("?")
    assert "invert" in page.text("#help")
    page.press(Keys.ESCAPE, "t")
    assert not page.find("#functions").is_displayed()


def test_address_brings_the_view_back(page):
    Select(page.find("#filter-process")).select_by_value("web")
    page.click("#invert")
    page.point_at("sys_write", click=True)
    page.press("d", "/", "wri")
    address = page.driver.current_url
    page.open(address)
    assert (share(page, "write"), page.frame("write")["depth"]) == (1, 2)
    assert page.text("#matched") == "Matched 26.67% (200.00 ms), 100.00% of the zoom"
    assert page.text("#theme") == "Light"
    page.open(address.partition("#")[0] + "#zoom=zz.%25&sort=constructor&process=absent")
    assert page.find("#empty").is_displayed()


def test_colours_follow_the_system(page):
    def brightness():
        paper = page.find("body").value_of_css_property("background-color")
        return int(paper[5:].split(",")[0]), sum(page.frame("parse")["colour"][:3]) // 3

    assert min(brightness()) > 150
    page.prefer("dark")
    page.open(page.driver.current_url)
    assert max(brightness()) < 110


def test_hostile_names_stay_text(show, hostile):
    page = show("report", hostile)
    assert {row[2] for row in page.table()} == set(map(shown, HOSTILE))
    page.point_at(HOSTILE[0])
    assert page.text("#tooltip").startswith(HOSTILE[0])
    Select(page.find("#filter-thread")).select_by_value(HOSTILE[5])
    page.click("tbody tr")
    assert page.text("#matched").startswith("Matched 100.00%")
    assert page.run("return [window.broken, document.scripts.length, document.images.length]") == [
        None, 2, 0]


def test_deep_stack_scrolls(show, tmp_path):
    page = show("report", MadeUp().add("f " * 5000 + "leaf", 1).save(tmp_path / "a.pb.gz"))
    page.press("/", "leaf", Keys.ENTER)
    page.point_at("leaf", click=True)
    assert page.text("#status").endswith(": leaf") and page.frame("leaf")["colour"][3] == 255


def test_comparison_is_red_blue_and_grey(show, tmp_path):
    (tmp_path / "a").write_text("main;parse 2000\nmain;steady 7000\nmain;gone 1000")
    (tmp_path / "b").write_text("main;parse 5900\nmain;steady 14100")
    page = show("diff", "a", "b")
    assert page.table()[:3] == [["-10.00%", "-10.00%", "gone"], ["+9.50%", "+9.50%", "parse"],
                                ["~+0.50%", "~+0.50%", "steady"]]
    assert [strongest_channel(page, name) for name in ("parse", "gone")] == ["R", "B"]
    assert page.frame("steady")["colour"] == page.frame("main")["colour"]
    page.point_at("steady")
    assert "before 7000, 70.00% after 14100, 70.50% change ~+0.50%, within" in page.text("#tooltip")
