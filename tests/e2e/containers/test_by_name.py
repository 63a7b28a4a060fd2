"""--comm, --unit, --children and --run-as, and the advice that leads to them."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from support.containers import new_id, remove_cgroup
from support.processes import wait_for

FOREVER = 600000


@pytest.fixture
def name():
    """One that no other process has."""
    return "w" + new_id()[:8]


def wait_for_name(pid, name):
    wait_for(lambda: Path(f"/proc/{pid}/comm").read_text() == f"{name[:15]}\n", "the exec")


def test_comm_takes_those_that_run_and_those_that_start_later(spawn, start_record, program, name,
                                                              tmp_path):
    def start(called, milliseconds):
        return spawn(shutil.copy(program(), tmp_path / called), "once", milliseconds)

    long_name = f"{name}-with-a-long-name"
    for called in (f"{name}.1", f"{name}.x"):
        wait_for_name(start(called, FOREVER).pid, called)
    recording = start_record(options=["-F", 999, "--comm", f"{name}.[0-9]*", "--comm", long_name])
    for called in (f"{name}.22", long_name):
        start(called, 50).wait().check()
    profile = recording.stop()
    assert set(profile.by("comm")) == {f"{name}.1", f"{name}.22", long_name[:15]}, profile
    assert f"no process is called {long_name} now" in profile.stderr
    assert profile.count(lambda sample: sample.labels["comm"] == f"{name}.22" and sample.has("hot"))


def test_a_unit_is_followed_across_a_restart_and_names_its_service(
        spawn, start_record, cgroups, program, name):
    def start(path, milliseconds):
        process = spawn(*cgroups.command(path, program(), "once", milliseconds))
        wait_for_name(process.pid, "work")
        return process

    unit = f"/system.slice/{name}@main.service"
    start(f"/system.slice/{name}x.service", FOREVER)
    first = start(unit, FOREVER)
    recording = start_record(options=["-F", 999, "--unit", name])
    first.end()
    remove_cgroup(cgroups.top + unit)
    second = start(unit, 300)
    second.wait().check()
    profile = recording.stop()
    assert second.pid in set(profile.by("pid")) <= {first.pid, second.pid}
    assert set(profile.by("unit")) == {f"{name}@main.service"}
    assert set(profile.by("service")) == {name}


def test_a_wrong_unit_or_cgroup_gets_the_right_one(sonde, cgroups, name):
    cgroups.make(f"/system.slice/{name}.service")
    assert f"Did you mean {name}?" in sonde("record", "--unit", name[:-1] + "_").check(1).stderr
    assert (f"Did you mean {cgroups.top}/system.slice/{name}.service?"
            in sonde("record", "--cgroup", f"{name}.service").check(1).stderr)


def test_children_takes_the_descendants_that_run_already(spawn, record, program):
    master = spawn("sh", "-c", f"({program()} once {FOREVER}; true) & wait")
    middle = wait_for(master.children, "the child")[0]
    worker = int(wait_for(Path(f"/proc/{middle}/task/{middle}/children").read_text, "the worker"))
    wait_for_name(worker, "work")
    alone = record(options=["-p", master.pid, "-d", "0.1"])
    assert not alone.total and "2 descendants" in alone.stderr and "Add --children" in alone.stderr
    whole = record(options=["-p", master.pid, "--children", "-F", 999, "-d", "0.5"])
    assert set(whole.by("pid")) == {worker} and "--children" not in whole.stderr


def test_run_as_gives_the_command_that_users_ids_and_home(record):
    user = pwd.getpwnam("nobody")
    groups = " ".join(map(str, os.getgrouplist("nobody", user.pw_gid)))
    profile = record("sh", "-c", 'echo $(id -u) $(id -G) $HOME $USER',
                     options=["--run-as", "nobody"])
    assert profile.stdout == f"{user.pw_uid} {groups} {user.pw_dir} nobody\n"
    refusing = ["sh", "-c", "test $(id -u) != 0"]
    assert "add --run-as USER" in record(*refusing, status=1).stderr
    assert "--run-as" not in record(*refusing, options=["--run-as", user.pw_uid]).stderr


def test_another_user_can_load_the_library_of_alloc(record, fixture):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        heap = shutil.copy(fixture("events/heap.c"), folder)
        profile = record(heap, 10, options=["--run-as", "nobody", "-e", "alloc", "-c", 1])
    assert profile.count("leaked") == 10


@pytest.mark.root
def test_the_default_output_keeps_the_one_that_it_replaces(sonde, tmp_path):
    (tmp_path / "profile.pb.gz").write_text("earlier")
    (tmp_path / "profile.pb.gz.old").write_text("earliest")
    sonde("record", "-g", "--call-graph", "dwarf", "--", "true").check()
    assert (tmp_path / "profile.pb.gz.old").read_text() == "earlier"
    sonde("record", "-o", "profile.pb.gz", "--", "true").check()
    assert (tmp_path / "profile.pb.gz.old").read_text() == "earlier"
    sonde("report").check()
