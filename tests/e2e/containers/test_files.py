"""A container's binaries are read in its own root, which is untrusted, and are let go of."""

import os
import shutil
import stat

import pytest

from support.containers import install, overlay, write_docker_file
from support.cuts import is_over_budget
from support.processes import proc_text, run, wait_for
from support.sampling import tolerance

APP = "/usr/bin/app"
NO_BUILD_ID = "-Wl,--build-id=none"


@pytest.fixture
def recording(start_record, cgroups, host):
    cgroups.make("")
    return start_record(options=["-F", 999, "--host-root", host, "--cgroup", cgroups.top])


def assert_named(profile, container, name, case="once"):
    own = profile.matching(lambda sample: sample.labels.get("container_id") == container.id
                           and sample.labels["comm"] == "app")
    whole = sum(sample.count for sample in own
                if sample.has(["hot", name, case, "main"]) and not sample.truncated)
    total = sum(sample.count for sample in own)
    # The rest is the program's start and exit.
    assert whole > total / 3 and sum(s.count for s in own if s.truncated) < total / 10, own


def test_one_path_holds_a_different_program_in_each(started, runc, program, recording, tmp_path):
    builds = {name: program(name, extra=NO_BUILD_ID) for name in ("in_a", "in_b")}
    builds["in_musl"] = program("in_musl", "musl-gcc")
    containers = {}
    for name, build in builds.items():
        lower = install(tmp_path / f"{name}-image", APP, build)
        root = started.enter_context(overlay(tmp_path / name, lower))
        containers[name] = runc(root, APP, "once", 300)
    for container in containers.values():
        container.wait().check()
    profile = recording.stop()
    for name, container in containers.items():
        assert_named(profile, container, name)


def test_containers_of_one_image_share_a_module_until_one_changes_it(started, runc, program,
                                                                     recording, tmp_path):
    image = install(tmp_path / "image", APP, program("in_a"))
    roots = [started.enter_context(overlay(tmp_path / name, image)) for name in "abc"]
    shutil.copy(program("in_b"), f"{roots[2]}{APP}")
    containers = [runc(root, APP, "once", 150) for root in roots]
    for container in containers:
        container.wait().check()
    profile = recording.stop()
    for container, name in zip(containers, ["in_a", "in_a", "in_b"]):
        assert_named(profile, container, name)
    assert [module["path"] for module in profile.stats["modules"]].count(APP) == 2


def test_container_of_100_ms_whose_files_are_gone_before_the_drain(runc, program, recording,
                                                                   tmp_path):
    with overlay(tmp_path, install(tmp_path / "image", APP, program())) as root:
        container = runc(root, APP, "once", 100)
        container.wait().check()
    shutil.rmtree(tmp_path / "image")
    assert_named(recording.stop(), container, "work")


def test_brief_processes_inside_a_container(started, runc, program, recording, tmp_path):
    image = install(install(tmp_path / "image", APP, program()), "/bin/sh", "/bin/sh")
    container = runc(started.enter_context(overlay(tmp_path, image)), "/bin/sh", "-c",
                     f"{APP} once 5; " * 40)
    container.wait().check()
    assert_named(recording.stop(), container, "work")


def test_filesystem_can_be_unmounted_after_the_exit(runc, program, recording, tmp_path):
    def held_files():
        pids = [recording.pid, *recording.children()]
        device = os.stat(root).st_dev
        mapped = [line for pid in pids for line in proc_text(pid, "maps").split("\n")
                  if f" {os.major(device):02x}:{os.minor(device):02x} " in line]
        opened = run("find", "-L", *(f"/proc/{pid}/fd" for pid in pids), "-maxdepth", 1,
                     "-printf", "%D\n").stdout.split()
        return len(mapped) + opened.count(str(device))

    root = tmp_path / "root"
    root.mkdir()
    run("mount", "-t", "tmpfs", "tmpfs", root).check()
    try:
        container = runc(install(root, APP, program()), APP, "paused", 600)
        (root / "ready").touch()
        container.wait_for_output("done")
        wait_for(held_files, "sonde to open the container's files")
        (root / "done").touch()
        container.wait().check()
        wait_for(lambda: not held_files(), "sonde to let go", 20)
        # Another test's capture of the whole host may have these files open too.
        wait_for(lambda: not run("umount", root).status, "the filesystem to be free", 20)
    finally:
        run("umount", "--lazy", root)
    assert recording.running
    assert_named(recording.stop(), container, "work", "paused")


@pytest.fixture
def stripped(program, tmp_path):
    """A root with a stripped program, and its debug file outside it."""
    root, debug = tmp_path / "root", tmp_path / "app.debug"
    built = program("in_a")
    install(root, APP, built)
    run("objcopy", "--only-keep-debug", built, debug).check()
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", f"{root}{APP}").check()
    return root, debug


@pytest.mark.parametrize("place", ["usr/bin", "usr/lib/debug/usr/bin", "linked"])
def test_debug_file_is_found_in_the_containers_root(runc, recording, stripped, place):
    root, debug = stripped
    (root / place).mkdir(parents=True, exist_ok=True)
    shutil.move(debug, root / place)
    if place == "linked":
        (root / "usr/bin/app.debug").symlink_to("/linked/app.debug")
    container = runc(root, APP, "once", 200)
    container.wait().check()
    assert_named(recording.stop(), container, "in_a")


@pytest.mark.parametrize("trap", ["absolute", "climbing", "through-proc", "fifo", "device", "loop"])
def test_debug_link_cannot_lead_to_the_host_or_hang(runc, recording, stripped, trap):
    root, debug = stripped
    link = root / "usr/bin/app.debug"
    if trap == "fifo":
        os.mkfifo(link)
    elif trap == "device":
        os.mknod(link, stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
    else:
        link.symlink_to({"absolute": debug, "climbing": "../" * 20 + str(debug), "loop": link.name,
                         "through-proc": f"/proc/self/root{debug}"}[trap])
    runc(root, APP, "once", 200).wait().check()
    profile = recording.stop()
    assert not profile.count("in_a")
    assert profile.count(lambda sample: sample.names[0].startswith("app+0x")) > 100, profile


def test_totals_match_each_containers_own_account(start_record, spawn, runc, cgroups, host, program,
                                                  tmp_path):
    def start(name, milliseconds):
        container = runc(install(tmp_path / name, APP, program()), APP, "paused", milliseconds)
        write_docker_file(host, container.id, name)
        container.wait_for_output("ready")
        return container

    spawn(program("outsider"), "once", 600000)
    containers = {"one": start("one", 300), "two": start("two", 900)}
    everything = start_record(options=["-a", "-F", 999, "--host-root", host])
    filtered = start_record(options=["-F", 999, "--host-root", host, "--container", "two"])
    containers["three"] = start("three", 600)
    # Their pauses are left out: those last as long as sonde takes to start, and the kernel charges
    # more for each waking than a sampler can see.
    charged_ns = {name: -cgroups.cpu_ns(each.cgroup) for name, each in containers.items()}
    for name in containers:
        (tmp_path / name / "ready").touch()
    for name in ("one", "three", "two"):
        containers[name].wait_for_output("done")
        charged_ns[name] += cgroups.cpu_ns(containers[name].cgroup)
    profile, alone = everything.stop(), filtered.stop()
    for name, container in containers.items():
        expected = charged_ns[name] / profile.period
        counted = profile.count(lambda sample: sample.labels.get("container_id") == container.id
                                and (sample.has("work") or is_over_budget(sample)))
        share = expected / profile.total
        assert abs(counted - expected) <= 0.03 * expected + profile.total * tolerance(
            share, profile.total), (name, counted, expected)
        assert container.id[:12] in profile.stderr
    assert set(alone.by("container")) == {"two"} and alone.count("hot") > 600
