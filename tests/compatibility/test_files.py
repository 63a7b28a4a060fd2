"""Today's binary reads the profile, the store and the spool that the baseline writes."""

import shutil
from collections import Counter

import pytest

from support import SONDE
from support.agents import Agent, window_paths, windows
from support.containers import Cgroups
from support.processes import Process, run, wait_for
from support.profile import Profile, parse_folded
from support.receiver import Receiver

pytestmark = pytest.mark.root

CHAIN = ["hot", "mid", "outer", "main"]


def contents(*profiles):
    """Each value of each stack with its labels, added up."""
    values = Counter()
    for profile in profiles:
        for sample in profile.samples:
            stack = tuple((frame.name, frame.file, frame.line, frame.module)
                          for frame in sample.frames)
            for kind, value in zip(profile.sample_types, sample.values, strict=True):
                values[stack, frozenset(sample.labels.items()), kind] += value
    return +values


def assert_read_alike(old, source, written, tmp_path):
    """`written` are the Profiles in that file or folder."""
    run(SONDE, "report", source, "-o", tmp_path / "again.pb.gz").check()
    assert contents(Profile.load(tmp_path / "again.pb.gz")) == contents(*written)
    before, now = (parse_folded(run(program, "report", source, "-f", "folded").check().stdout)
                   for program in (old, SONDE))
    assert now == before and now


@pytest.mark.parametrize("options, comm", [([], "spin"), (["--off-cpu"], "sleep")],
                         ids=["cpu", "off-cpu"])
def test_profile_has_the_same_totals_and_stacks(old, fixture, tmp_path, options, comm):
    path = tmp_path / "old.pb.gz"
    run(old, "record", "-o", path, "--threads", *options, "--", "sh", "-c",
        f"{fixture('spin')} 200; sleep 0.1").check()
    written = Profile.load(path)
    assert written.by("comm")[comm], written
    assert_read_alike(old, path, [written], tmp_path)


def test_profile_without_names_is_named_alike(old, fixture, tmp_path):
    run(old, "record", "--no-symbolize", "--user-only", "-o", "raw.pb.gz", "--", fixture("spin"),
        200, cwd=tmp_path).check()

    def named_by(program):
        run(program, "symbolize", "raw.pb.gz", "-o", "named.pb.gz", cwd=tmp_path).check()
        return Profile.load(tmp_path / "named.pb.gz")

    now = named_by(SONDE)
    assert now.count(CHAIN) and contents(now) == contents(named_by(old))


@pytest.fixture(scope="module")
def old_store(old, fixture, tmp_path_factory):
    """The folder of an agent of the baseline whose server was down, with its spool inside."""
    store = tmp_path_factory.mktemp("old") / "store"
    with Cgroups() as cgroups, Receiver() as down, \
            Process(*cgroups.command("/system.slice/db.service", fixture("spin"), 600000)), \
            Process(*cgroups.command("/work", fixture("spin", output="loose"), 600000)), \
            Agent("--cgroup", cgroups.top, "-F", 499, "--interval", "200ms", "--dir", store,
                  "--push", down.url, "--label", "region=eu", program=old) as agent:
        agent.wait_until_sampling()
        wait_for(lambda: sum({sample.labels["comm"] for sample in window.matching(CHAIN)}
                             == {"spin", "loose"} for window in windows(store)) >= 3,
                 "three windows with both programs")
        agent.stop()
    return store


@pytest.fixture
def idle(spawn):
    """Options for an agent that is to sample nothing."""
    return ["-p", spawn("sleep", 600).pid, "--interval", "1h"]


def test_store_has_the_same_totals_and_stacks(old, old_store, tmp_path):
    assert_read_alike(old, old_store, windows(old_store), tmp_path)


def test_agent_adds_to_the_store(old_store, idle, tmp_path):
    store = shutil.copytree(old_store, tmp_path / "store")
    with Agent(*idle, "--dir", store) as agent:
        agent.wait_until_sampling().stop()
    *kept, added = window_paths(store)
    assert [(path.name, path.read_bytes()) for path in kept] == [
        (path.name, path.read_bytes()) for path in window_paths(old_store)]
    assert Profile.load(added).time_ns > Profile.load(kept[-1]).time_ns


def test_spool_is_pushed_whole(old, old_store, idle, tmp_path):
    spooled = windows(old_store / "spool")
    totals = +Counter({window.time_ns: window.nanoseconds for window in spooled})
    assert len(totals) >= 3

    def pushed_by(program, name):
        """By the time and the labels of each series."""
        store = shutil.copytree(old_store, tmp_path / name)
        with Receiver() as receiver, Agent(*idle, "--dir", store, "--push", receiver.listen().url,
                                           "--label", "region=eu", program=program) as agent:
            agent.wait_until_sampling()
            wait_for(lambda: not window_paths(store / "spool"), "the spool to empty")
            taken = receiver.taken
        arrived = Counter()
        for series in taken:
            arrived[series.profile.time_ns] += series.profile.nanoseconds
        assert arrived == totals, agent.command
        return {(series.profile.time_ns, frozenset(series.labels.items())): contents(series.profile)
                for series in taken}

    now = pushed_by(SONDE, "now")
    assert {dict(labels)["service_name"] for _, labels in now} >= {"db", "loose"}
    assert now == pushed_by(old, "before")


def test_the_baseline_reads_a_profile_with_times(old, fixture, tmp_path):
    path = tmp_path / "new.pb.gz"
    run(SONDE, "record", "-o", path, "--", fixture("spin"), 200).check()
    written = Profile.load(path)
    assert written.message.timeline.sample
    assert_read_alike(old, path, [written], tmp_path)
