"""`sonde report` on the agent's folder. The names here are those that every release must read."""

import os
from datetime import datetime, timedelta, timezone

import pytest

from support.made_up import MadeUp

NIGHT = datetime(2026, 1, 31, 3, 11, 50, tzinfo=timezone.utc)


def put_window(folder, start, number, function):
    folder.mkdir(exist_ok=True)
    window = MadeUp().add(function, 1)
    window.message.time_nanos = int(start.timestamp()) * 10**9
    window.message.duration_nanos = 10**10
    return window.save(folder / f"sonde-{start:%Y%m%dT%H%M%S}.000Z-10000ms-{number}.pb.gz")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def night(store):
    return [put_window(store, NIGHT + timedelta(seconds=10 * number), number, function)
            for number, function in enumerate(["before", "backup", "vacuum", "after"])]


@pytest.fixture
def found(sonde):
    def report(*arguments, zone="UTC"):
        result = sonde("report", *arguments, "-f", "folded", env={"TZ": zone}).check()
        return {line.split()[0] for line in result.stdout.splitlines()}

    return report


def test_windows_that_overlap_the_time_are_added_up(found, night, store):
    (store / "profile.pb.gz").write_text("not the agent's")
    assert found(store) == {"before", "backup", "vacuum", "after"}
    assert found(store, "--until", "2026-01-31T03:12:00Z") == {"before"}
    stretch = ["--since", "2026-01-31 04:12:05", "--until", "04:12:20"]
    assert found(store, *stretch, zone="CET-1") == {"backup", "vacuum"}
    assert found(*night, *stretch, zone="CET-1") == {"backup", "vacuum"}


def test_time_ago_and_clock_time_over_several_folders(found, night, store, tmp_path):
    now = datetime.now(timezone.utc)
    put_window(tmp_path / "other", now - timedelta(minutes=40), 1, "earlier")
    put_window(tmp_path / "other", now - timedelta(minutes=5), 2, "lately")
    assert found(store, "other", "--since", "15m") == {"lately"}
    assert found("other", "--since", "2d", "--until", "30m") == {"earlier"}
    assert found("other", "--since", f"{now - timedelta(minutes=6):%H:%M}") == {"lately"}


@pytest.mark.parametrize("option, expected", [("--since", "after 1\nbackup 1\nvacuum 1\n"),
                                              ("--until", "before 1\n")])
def test_file_with_no_time_is_left_out_with_a_warning(sonde, night, store, option, expected):
    result = sonde("report", store, "-", option, "2026-01-31T03:12Z", "-f", "folded",
                   input="timeless 1").check()
    assert result.stdout == expected and "standard input does not say when" in result.stderr


def test_damaged_window_is_left_out_with_a_warning(sonde, night, store):
    night[0].write_bytes(night[0].read_bytes()[:30])
    night[1].unlink()
    os.mkfifo(night[1])
    result = sonde("report", store).check()
    assert result.stdout.startswith("2 windows: 20.00ms cpu in 2 samples over 20.00s")
    assert result.stderr.count("it is left out") == 2 and night[0].name in result.stderr


def test_time_with_no_windows_says_what_there_is(sonde, night, store, tmp_path):
    stderr = sonde("report", store, "--until", "2025-01-01", env={"TZ": "UTC"}).check(1).stderr
    assert "begins at 2026-01-31 03:11:50 UTC" in stderr and "2026-01-31 03:12:30 UTC" in stderr
    assert "no windows of `sonde agent`" in sonde("report", tmp_path).check(1).stderr
    assert "no profile is from" in sonde("report", night[0], "--since", "1m").check(1).stderr
    assert "such as 03:12" in sonde("report", store, "--since", "yesterday").check(2).stderr
