"""What `sonde diff` calls a change."""

import random
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.made_up import At, MadeUp

BEFORE = "main;parse 2000\nmain;emit 5000\nmain;steady 2000\nmain;gone 1000\n"
# Twice as long a recording.
AFTER = "main;parse 10000\nmain;emit 5900\nmain;steady 4100\n"


@pytest.fixture
def diff(sonde, tmp_path):
    def compare(before, after, *options, status=0):
        for name, content in ("before", before), ("after", after):
            if isinstance(content, MadeUp):
                content.save(tmp_path / name)
            else:
                (tmp_path / name).write_text(content)
        return sonde("diff", "before", "after", *options).check(status)

    return compare


def table(result):
    return [line.split() for line in result.stdout.split("\n\n")[-1].splitlines()[1:]]


def test_shares_are_compared_and_noise_comes_last(diff):
    assert table(diff(BEFORE, AFTER)) == [
        ["20.00%", "50.00%", "+30.00%", "slower", "+30.00%", "parse"],
        ["50.00%", "29.50%", "-20.50%", "faster", "-20.50%", "emit"],
        ["10.00%", "0.00%", "-10.00%", "faster", "-10.00%", "gone"],
        ["20.00%", "20.50%", "+0.50%~", "noise", "+0.50%~", "steady"],
        ["0.00%", "0.00%", "0.00%", "same", "0.00%", "main"]]


def test_values_are_compared_on_request(diff):
    rows = table(diff(BEFORE, AFTER, "--absolute", "--sort", "total", "-o", "-"))
    assert rows[0] == ["10000", "20000", "+10000", "slower", "0", "main"]
    assert ["2000", "4100", "+2100", "slower", "+2100", "steady"] in rows


def test_same_shares_are_noise_in_few_samples_and_a_change_in_many(diff):
    assert table(diff("a 10\nb 10", "a 14\nb 6"))[0][3] == "noise"
    assert table(diff("a 1000\nb 1000", "a 1400\nb 600"))[0][3] == "slower"


def test_noise_goes_by_samples_not_nanoseconds(diff):
    before, after = MadeUp().add("a", 10).add("b", 10), MadeUp().add("a", 14).add("b", 6)
    assert table(diff(before, after))[0][3] == "noise"
    assert table(diff(before, after, "--absolute"))[0][2:4] == ["+40.00ms~", "noise"]


def test_two_draws_from_one_workload_rarely_differ(diff):
    chance = random.Random(1)

    def draw(samples):
        counts = Counter(chance.choices(range(1000), [1 / (n + 1) for n in range(1000)], k=samples))
        return "".join(f"f{name} {count}\n" for name, count in counts.items())

    verdicts = Counter(row[3] for row in table(diff(draw(30_000), draw(90_000))))
    assert verdicts["noise"] > 950 and verdicts["slower"] + verdicts["faster"] <= 10


def test_values_that_are_not_sampled_have_no_noise(diff):
    heap = [("space", "bytes")]
    result = diff(MadeUp(heap).add("a", 2048), MadeUp(heap).add("a", 2049), "--absolute")
    assert table(result) == [["2.00KiB", "2.00KiB", "+1B", "more", "+1B", "a"]]
    assert "noise is not marked" in result.stdout


def test_names_match_across_rebuilds_and_formats(diff):
    before = (MadeUp().add("parse.isra.0", 50, comm="old")
              .add(["app::run::h0123456789abcdef"], 50, comm="old"))
    after = "parse.constprop.3 400\nparse.cold 100\napp::run::hfedcba9876543210 500"
    assert [row[3::2] for row in table(diff(before, after))] == [
        ["same", "app::run"], ["same", "parse"]]


def checkout(top, moved=0, hot=100):
    def at(name, file, line, start):
        return At(name, file, line + moved, start + moved)

    return (MadeUp().add([at("parse", f"{top}/src/parse.c", 14, 10)], hot)
            .add([at("init", f"{top}/a/setup.c", 3, 1)], 200)
            .add([at("init", f"{top}/b/setup.c", 3, 1)], 400)
            .add([At("memcpy", "/usr/include/string.h", 5, 4)], 300))


@pytest.mark.parametrize("old, new, moved", [
    ("/ci/base", "/home/me/pr-7", 0), ("/ci/x", "/ci/x/worktree", 0), (".", "/ci", 0),
    ("/ci", "/ci", 5), ("/ci/base", "/ci/head", 5)])
def test_lines_match_across_checkouts(diff, old, new, moved):
    rows = table(diff(checkout(old), checkout(new, moved, hot=500), "--by", "line", "--absolute"))
    assert [row[3] for row in rows] == ["slower", "same", "same", "same"]
    assert rows[0][-1] == f"{new}/src/parse.c:{14 + moved}"


def test_lines_of_namesakes_in_one_file_are_left_alone(diff):
    before = MadeUp().add([At("f", "a.c", 11, 10)], 5).add([At("g", "a.c", 21, 20)], 5)
    before.message.function[1].name = before.string("f")
    rows = table(diff(before, MadeUp().add([At("f", "a.c", 31, 30)], 5), "--by", "line"))
    assert sorted(row[-1] for row in rows) == ["a.c:11", "a.c:21", "a.c:31"]


def test_label_picks_the_whole_and_focus_does_not(diff):
    before = MadeUp().add("a", 100, comm="web").add("b", 300, comm="web").add("c", 1, comm="db")
    after = MadeUp().add("a", 300, comm="web").add("b", 100, comm="web").add("c", 900, comm="db")
    assert table(diff(before, after, "--label", "comm=web", "--focus", "^a$")) == [
        ["25.00%", "75.00%", "+50.00%", "slower", "+50.00%", "a"]]
    assert table(diff(before, after, "--by", "comm"))[0][2:] == ["+68.98%", "slower", "db"]


def test_picture_is_red_blue_and_grey_and_keeps_what_has_gone(diff, tmp_path):
    diff(BEFORE, AFTER, "-o", "a.svg", "-o", "a.folded")
    colours = {group[0].text.split()[0]: bytes.fromhex(group[1].get("fill")[1:])
               for group in ElementTree.parse(tmp_path / "a.svg").findall("{*}g")}
    warmth = {name: round((red - blue) / 50) for name, (red, _, blue) in colours.items()}
    assert warmth["parse"] > 0 == warmth["steady"] > warmth["gone"] >= warmth["emit"]
    assert "main;gone 1000 0\nmain;parse 2000 10000\n" in (tmp_path / "a.folded").read_text()


def test_what_cannot_be_compared_is_refused(diff, sonde):
    heap = MadeUp([("space", "bytes")]).add("a", 1)
    assert "space (bytes) against samples (count)" in diff(heap, AFTER, status=1).stderr
    assert "cannot show a comparison" in diff(BEFORE, AFTER, "-o", "a.pb.gz", status=2).stderr
    assert "two profiles" in sonde("diff", "before").check(2).stderr
