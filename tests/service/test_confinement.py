"""What the unit takes from the service and its workers, and that they still do their work."""

import re

from service.installed import STATE, service_property, start_service, stored_samples
from support import FIXTURES
from support.processes import wait_for
from support.profile import Profile

CHAIN = ["hot", "mid", "outer", "main"]


def start_spinning(system, fixture, name):
    system.copy_in(fixture("spin", output=name), f"/srv/{name}")
    system.run("systemd-run", f"/srv/{name}", 600000).check()


def workers_of(system, agent):
    return system.run("pgrep", "--parent", agent).stdout.split()


def test_workers_have_no_capabilities_and_their_death_spares_the_service(system, fixture):
    start_service(system)
    agent = service_property(system, "MainPID")
    start_spinning(system, fixture, "first")
    stored_samples(system, STATE, "first", 100)
    workers = workers_of(system, agent)
    assert workers
    for worker in workers:
        status = system.run("cat", f"/proc/{worker}/status").check().stdout
        assert re.findall(r"^Cap(?:Prm|Eff|Amb):\t(\w+)", status, re.M) == ["0" * 16] * 3, status
        assert system.run("cat", f"/proc/{worker}/oom_score_adj").stdout == "1000\n"

    system.run("kill", "-KILL", *workers).check()
    start_spinning(system, fixture, "second")
    wait_for(lambda: stored_samples(system, STATE, "second", 1).count(CHAIN), "new names")
    assert service_property(system, "MainPID") == agent


def test_service_serves_and_pushes(system, spawn, fixture):
    """Each loads a library as it runs. The ports are those of the system's own network."""
    system.copy_in(FIXTURES / "service/accept_pushes.py", "/srv/accept_pushes.py")
    server = spawn(*system.inside("python3", "/srv/accept_pushes.py", 4040))
    server.wait_for_output("listening")
    start_service(system, SONDE_LISTEN=7071, SONDE_PUSH="http://localhost:4040")
    start_spinning(system, fixture, "spin")
    server.wait_for_output("POST /push.v1.PusherService/Push")
    fetch = ("import shutil, sys, urllib.request;"
             "shutil.copyfileobj(urllib.request.urlopen(sys.argv[1]), sys.stdout.buffer)")
    stored_samples(system, STATE, "spin", 100)
    scraped = system.run("python3", "-c", fetch,
                         "http://127.0.0.1:7071/debug/pprof/profile?seconds=1&comm=spin").check()
    assert Profile(scraped.data).count(CHAIN)
