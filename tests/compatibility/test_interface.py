"""What scripts use of the baseline is still there. Each list comes from the baseline's output."""

import json
import re

import pytest

from support import SONDE
from support.agents import Agent
from support.processes import run
from support.receiver import Receiver
from support.symbols.oracle import function

# These have a key for each reason that came up in that run. The metrics list all reasons.
BY_REASON = ("truncated", "lost")


def assert_kept(listed_by, old, least):
    """`listed_by(program)` gives a set, which for the baseline must have that many members."""
    before = listed_by(old)
    assert len(before) >= least, before
    assert before - listed_by(SONDE) == set()


def test_commands_and_flags(old):
    def flags(program):
        commands = re.findall(r"^  (\w+)  ", run(program, "--help").check().stdout, re.M)
        return {(command, short, long, bool(value)) for command in commands
                for short, long, value in re.findall(r"^  (-\w|  ),? +(--[\w-]+)( \S)?",
                                                     run(program, command, "--help").check().stdout,
                                                     re.M)
                # A flag may gain a short form.
                for short in {short.strip(), ""}}

    assert_kept(flags, old, 100)


def test_names_of_maps(old):
    def maps(program):
        said = run(program, "record", "--map-size", "none=1").check(2).stderr
        return set(re.split(", | and ", re.search(r"The maps are ([^.]*)\.", said)[1]))

    assert_kept(maps, old, 10)


def keys(value, path=()):
    """The path and the type of everything in a JSON value."""
    found = {(*path, type(value).__name__)}
    if isinstance(value, list):
        found.update(*(keys(item, (*path, "[]")) for item in value))
    elif isinstance(value, dict) and not set(path) & set(BY_REASON):
        found.update(*(keys(item, (*path, key)) for key, item in value.items()))
    return found


@pytest.mark.root
@pytest.mark.parametrize("options", [[], ["--off-cpu"]], ids=["cpu", "off-cpu"])
def test_keys_of_stats(old, fixture, tmp_path, options):
    def stats(program):
        run(program, "record", "--stats", "stats.json", *options, "--", "sh", "-c",
            f"{fixture('spin')} 100; sleep 0.1", cwd=tmp_path).check()
        return keys(json.loads((tmp_path / "stats.json").read_text()))

    assert_kept(stats, old, 25)


def test_keys_of_addr2line(old, fixture):
    spin = fixture("spin")
    address = hex(function(spin, "hot").start)
    assert_kept(lambda program: keys(json.loads(
        run(program, "addr2line", "--json", "-e", spin, address).check().stdout)), old, 9)


@pytest.fixture
def agent_of(started, spawn, fixture, tmp_path_factory):
    """agent_of(program) stores, serves and pushes."""
    target = spawn(fixture("spin"), 600000)
    receiver = started.enter_context(Receiver()).listen()
    return lambda program: started.enter_context(Agent(
        "-p", target.pid, "--listen", 0, "--dir", tmp_path_factory.mktemp("store"), "--push",
        receiver.url, program=program)).wait_until_sampling()


@pytest.mark.root
def test_routes(old, agent_of):
    def answers(agent):
        replies = {path: agent.get(path + "?seconds=1" * ("pprof" in path)) for path in routes}
        return {path: (reply.status, reply.headers["Content-Type"])
                for path, reply in replies.items()}

    earlier = agent_of(old)
    routes = re.findall(r" (/[\w/]*)", earlier.get("/none").body.decode())
    before = answers(earlier)
    assert len(routes) >= 4 and {status for status, _ in before.values()} == {200}, before
    assert answers(agent_of(SONDE)) == before


@pytest.mark.root
def test_metrics_with_their_types_and_labels(old, agent_of):
    def metrics(program):
        text = agent_of(program).get("/metrics").body.decode()
        # The version is the one label whose value may change.
        text = re.sub(r'version="[^"]*"', "version", text)
        return {*re.findall(r"^# TYPE .*", text, re.M), *re.findall(r"^(\w.*) \S+$", text, re.M)}

    assert_kept(metrics, old, 60)
