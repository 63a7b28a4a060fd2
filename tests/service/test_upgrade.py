"""The package installed over one whose service had a dynamic user, and then removed."""

from service.installed import (STATE, UNIT, service_property, start_service, stored_samples,
                               wait_until_sampling)
from support import FIXTURES
from support.agents import window_paths
from support.processes import run
from support.profile import parse_folded


def make_earlier_package(system, tree):
    """Today's program under the earlier unit. It has no scripts, and so makes no user."""
    run("dpkg-deb", "--extract", system.path("/root/sonde.deb"), tree).check()
    (tree / "usr/lib/sysusers.d/sonde.conf").unlink()
    (tree / "usr/lib/systemd/system" / UNIT).write_text(
        (FIXTURES / "service/dynamic-user.service").read_text())
    (tree / "DEBIAN").mkdir(0o755)
    (tree / "DEBIAN/control").write_text("Package: sonde\nVersion: 0\nArchitecture: all\n"
                                         "Maintainer: none\nDescription: earlier\n")
    run("dpkg-deb", "-Znone", "--build", tree, system.path("/root/earlier.deb")).check()
    return "/root/earlier.deb"


def contents(system):
    return {path.name: path.read_bytes() for path in window_paths(system.path(STATE))}


def reported(system, *as_user):
    """The names of the processes that have samples in hot()."""
    result = system.run(*as_user, "sonde", "report", STATE, "-f", "folded").check()
    return {stack[0] for stack in parse_folded(result.stdout) if "hot" in stack}


def test_stored_windows_outlive_an_upgrade_and_a_removal(system, fixture, tmp_path):
    def store_samples_of(name):
        system.copy_in(fixture("spin"), f"/srv/{name}")
        system.run(f"/srv/{name}", 500).check()
        stored_samples(system, STATE, name, 100)

    start_service(system, make_earlier_package(system, tmp_path / "earlier"))
    store_samples_of("before")
    assert system.path(STATE).is_symlink(), "systemd did not keep the folder private"
    earlier = contents(system)

    system.run("dpkg", "--install", "/root/sonde.deb").check()
    agent = service_property(system, "MainPID")
    assert system.run("stat", "-c", "%U", f"/proc/{agent}").stdout == "sonde\n"
    wait_until_sampling(system)
    store_samples_of("after")
    assert earlier.items() < contents(system).items()
    assert set(system.run("find", STATE, "-printf", "%u:%g\n").stdout.split()) == {"sonde:sonde"}
    member = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--groups=sonde"]
    assert reported(system, *member) == {"before", "after"}
    stranger = system.run(*member[:-1], "--clear-groups", "sonde", "report", STATE)
    assert stranger.status and "Permission denied" in stranger.stderr, stranger

    system.run("dpkg", "--remove", "sonde").check()
    assert service_property(system, "ActiveState") == "inactive"
    assert not list(system.path("/etc/systemd").rglob(UNIT))
    assert earlier.items() < contents(system).items()
