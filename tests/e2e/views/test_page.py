"""The flame graph in a real browser."""

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support.made_up import HOSTILE, At, MadeUp, shown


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


def test_the_menu_of_sample_types_shows_each_in_its_unit(show, tmp_path):
    types = [("samples", "count"), ("cpu", "nanoseconds"), (HOSTILE[0], "count"),
             ("inuse_space", "bytes")]
    (MadeUp(types).add("main work", 3, 3 * 10**9, 1, 0).add("main leak", 1, 10**9, 0, 5 << 20)
     .save(tmp_path / "profile.pb.gz"))
    page = show("report")
    page.point_at("leak")
    assert page.text("#tooltip").startswith("leak total 5.00 MiB, 100.00%")
    assert page.run("return [...document.querySelectorAll('#sample-type option')]"
                    ".map(each => each.text)") == ["inuse_space", "cpu", HOSTILE[0]]
    with page.loading():
        Select(page.find("#sample-type")).select_by_visible_text("cpu")
    page.point_at("leak")
    assert page.text("#tooltip").startswith("leak total 1.00 s, 25.00%")
    with page.loading():
        page.driver.back()
    assert page.frame("work") is None


def test_tooltip_has_file_line_time_and_share(page):
    page.point_at("parse")
    assert page.text("#tooltip") == (
        "parse total 550.00 ms, 55.00% self 100.00 ms, 10.00% "
        "at /src/parse.c:4 (73%) /src/parse.c:6 (27%) kind user, in app")


def test_click_zooms_and_back_and_reset_undo_it(page):
    page.point_at("write", click=True)
    assert (share(page, "sys_write"), page.frame("parse")) == (1, None)
    assert [row[2] for row in page.table()] == ["sys_write", "main", "write"]
    page.back()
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


def test_back_undoes_a_search_and_keeps_the_theme(page):
    page.point_at("parse", click=True)
    page.press("/", "lex")
    page.click("#theme")
    page.back()
    assert (page.text("#matched"), share(page, "parse")) == ("", 1)
    assert (page.find("#search").get_attribute("value"), page.text("#theme")) == ("", "Light")


def test_a_key_in_a_menu_is_no_shortcut(page):
    page.find("#filter-thread").send_keys("i")
    page.click("#filter-process")
    page.press("i", Keys.ESCAPE)
    assert page.find("#invert").get_attribute("aria-pressed") == "false"


def test_a_name_is_found_as_it_stands_however_narrow(show, tmp_path):
    (tmp_path / "a").write_text("main;wide 100000\nmain;a;V::operator[] 2\nmain;b;V::operator[] 1\n"
                                "main;V::operator() 5")
    page = show("report", "a")
    page.press("/", "operator[]")
    assert page.text("#place") == "2" and page.frame("V::operator[]") is None
    for place, count in ("1 of 2", 2), ("2 of 2", 1), ("1 of 2", 2):
        page.click("#next")
        assert (page.text("#place"), page.text("#status")) == (
            place, f"{count}, 0.00%: V::operator[]")
        assert page.frame("V::operator[]")["share"] > 0.02


def test_details_have_callers_callees_and_lines_with_their_text(show, server, tmp_path):
    (tmp_path / "parse.c").write_text("".join(f"<b>line {number}\n" for number in range(1, 30)))
    (tmp_path / "lex.c").write_text("private\n" * 20)
    (tmp_path / "lex.c").chmod(0o600)
    page = show("report")
    page.point_at("parse", click=True)
    assert page.table(".callers") == [["55.00%", "main"], ["5.00%", "parse"]]
    assert page.table(".callees") == [["40.00%", "lex"], ["5.00%", "parse"]]
    assert page.table(".source")[3:6] == [["5.00%", "45.00%", "4", "<b>line 4"],
                                          ["", "", "5", "<b>line 5"],
                                          ["10.00%", "15.00%", "6", "<b>line 6"]]
    page.click(".callees tr")
    assert page.table(".source") == [["40.00%", "40.00%", "12", ""]]
    page = show("report", "--no-source")
    assert "line 4" not in (tmp_path / "page.html").read_text()


def test_details_stay_in_reach_on_a_phone(page):
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    try:
        page.open(page.driver.current_url)
        page.point_at("parse", click=True)
        assert page.text("#details").startswith("parse total 550.00 ms, 55.00%")
        assert page.run("return document.documentElement.scrollWidth") <= 375
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_heading_and_shares_follow_the_menus_under_focus(show, server):
    page = show("report", "--focus", "lex|query")
    Select(page.find("#filter-process")).select_by_value("web")
    page.settle()
    assert page.text("#headings").endswith("400.00 ms cpu in 40 samples, with --focus lex|query, "
                                           "process web: 53.33% of 750.00 ms")
    assert page.table()[0] == ["53.33%", "53.33%", "lex"]


def test_namesakes_are_told_apart(show, tmp_path):
    profile = MadeUp()
    for file, count, tid in ("/src/a.c", 3, 11), ("/src/b.c", 1, 12):
        profile.add([At("helper", file, 3)], count, comm="app", thread="worker", tid=tid)
    page = show("report", profile.save(tmp_path / "a.pb.gz"))
    assert [row[2] for row in page.table()] == ["helper (a.c)", "helper (b.c)"]
    assert page.text("#filter-tid") == "All tids 11 worker (75.0%) 12 worker (25.0%)"
    page = show("report", MadeUp().add("main sort", 1, comm="sort").add("main", 1, comm="cat")
                .save(tmp_path / "b.pb.gz"))
    assert page.frame("sort [process]")["depth"] == 1 and page.frame("sort")["depth"] == 3


@pytest.mark.parametrize("name, short", [
    ("ns::run(int)::{lambda(std::pair<int, int> const&)#2}::operator()(std::pair<int, int> const&)"
     " const", "run::λ2"),
    ("auto A::f() const::{lambda(auto:1)#1}::operator()<int>(int) const", "f::λ1"),
    ("std::sort<int*, main()::<lambda()>::<lambda(int, int)> >", "std::sort‹›"),
    ("main::{lambda}::operator()", "main::λ"),
    ("main::$_0::operator()(int) const", "main::λ0"),
    ("Box<int>::operator<<(Stream&)", "Box‹›::operator<<"),
    ("std::less<int>::operator()(int const&, int const&) const", "less‹›::operator()")])
def test_lambdas_and_operators_have_readable_short_names(page, name, short):
    assert page.run("return shorterNames(arguments[0]).pop()", name) == short


def test_off_cpu_has_a_menu_of_states(show, tmp_path):
    profile = (MadeUp((("switches", "count"), ("blocked", "nanoseconds")))
               .add("read", 1, 3 * 10**9, state="blocked").add("hot", 1, 10**9, state="preempted"))
    page = show("report", profile.save(tmp_path / "a.pb.gz"))
    Select(page.find("#filter-state")).select_by_value("preempted")
    page.settle()
    assert page.text("#headings").endswith("1.00 s off the CPU, with state preempted")


def test_comparison_of_builds_with_other_names_leads_with_the_dominant_function(show, tmp_path):
    for name, hot in ("old", 950), ("new", 1900):
        (MadeUp().add("main hot", hot, comm=name).add("main rest", 25, comm=name)
         .add("log", 25, comm="logger").save(tmp_path / name))
    page = show("diff", "old", "new")
    assert page.text("#notice").startswith("hot went from 9.50 s to 19.00 s (+100%)")
    assert page.table()[0] == ["+9.50 s", "+9.50 s", "hot"]
    assert share(page, "old → new") > 0.95 and strongest_channel(page, "hot") == "R"
    page.click("#absolute")
    assert ["+2.44%", "+2.44%", "hot"] in page.table()
