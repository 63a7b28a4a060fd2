"""--cgroup, --container and --pod take in their own tasks, and no others."""

import re
import signal
from pathlib import Path

import pytest

from support.containers import cgroup_mounts, new_id, remove_cgroup, write_docker_file
from support.processes import wait_for

FAST = ["-F", 999]
FOREVER = 600000


def docker(container_id):
    return f"/docker/{container_id}"


@pytest.fixture
def busy(spawn, cgroups, program):
    """busy(CGROUP, NAME) keeps a process of that name running there."""
    def start(path, name, **options):
        process = spawn(*cgroups.command(path, program(name), "once", FOREVER, **options))
        wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == f"{name}\n", "the exec")
        return process

    return start


def workers(profile):
    return set(profile.by("comm")) - {"sh"}


@pytest.mark.parametrize("hierarchy", sorted(cgroup_mounts()))
@pytest.mark.parametrize("form", ["path", "folder"])
def test_cgroup_in_one_hierarchy(record, cgroups, busy, hierarchy, form):
    busy("/chosen/below", "in_a", hierarchies=[hierarchy])
    busy("/chosen-not", "in_b")
    folder, = cgroups.make("/chosen", [hierarchy])
    target = folder if form == "folder" else f"{cgroups.top}/chosen/"
    profile = record(options=[*FAST, "--cgroup", target, "-d", "300ms"])
    assert workers(profile) == {"in_a"} and profile.share(["hot", "in_a", "once", "main"]) > 0.9


def test_descendants_made_later_are_included(start_record, spawn, cgroups, program):
    cgroups.make("/chosen")
    recording = start_record(options=[*FAST, "--cgroup", f"{cgroups.top}/chosen"])
    spawn(*cgroups.command("/chosen/new/deeper", program(), "once", 500)).wait().check()
    profile = recording.stop()
    assert {s.labels["cgroup"] for s in profile.matching("hot")} == {
        f"{cgroups.top}/chosen/new/deeper"}
    assert "charged by the kernel" in profile.stderr and "warning" not in profile.stderr
    assert profile.stats["target_cpu_seconds"] == pytest.approx(cgroups.cpu_ns("/chosen") / 1e9,
                                                                rel=0.02)


def test_cgroup_that_is_made_anew_is_followed(start_record, spawn, cgroups, program):
    cgroups.make("/service")
    recording = start_record(options=[*FAST, "--cgroup", f"{cgroups.top}/service"])
    remove_cgroup(f"{cgroups.top}/service")
    spawn(*cgroups.command("/service", program(), "once", 500)).wait().check()
    assert recording.stop().count("hot") > 100


def test_targets_can_be_repeated_and_mixed(record, host, cgroups, busy):
    named, by_id, other = new_id(), new_id(), new_id()
    write_docker_file(host, named, "web")
    write_docker_file(host, other, "web-2")
    busy(docker(named), "in_a")
    busy(docker(by_id), "in_b")
    busy("/plain", "in_c")
    busy(docker(other), "in_d")
    process = busy("/elsewhere", "in_e")
    profile = record(options=[*FAST, "-d", "700ms", "--host-root", host, "--container", "web",
                              "--container", by_id[:8], "--cgroup", f"{cgroups.top}/plain",
                              "-p", process.pid])
    assert workers(profile) == {"in_a", "in_b", "in_c", "in_e"}
    assert f"web ({named[:12]})" in profile.stderr and "(no container)" in profile.stderr


@pytest.mark.parametrize("keeps_id", [True, False])
@pytest.mark.parametrize("sleeps", [False, True])
def test_name_is_followed_across_a_restart(start_record, spawn, host, cgroups, busy, program,
                                           keeps_id, sleeps):
    old, stranger = new_id(), new_id()
    new = old if keeps_id else new_id()
    write_docker_file(host, old, "web")
    write_docker_file(host, stranger, "db")
    before = busy(docker(old), "in_a")
    # With the smallest ring and sonde asleep, the news of the new cgroup finds no room.
    recording = start_record(options=[*FAST, "--host-root", host, "--container", "web",
                                      *(["--map-size", "ring=1"] if sleeps else [])])
    recording.send(signal.SIGSTOP if sleeps else signal.SIGCONT)
    before.end()
    remove_cgroup(cgroups.top + docker(old))
    write_docker_file(host, new, "web")
    busy(docker(stranger), "in_c")
    after = spawn(*cgroups.command(docker(new), program("in_b"), "once", 1600 if sleeps else 400))
    recording.send(signal.SIGCONT)
    after.wait().check()
    profile = recording.stop()
    assert profile.by("comm")["in_b"] > 100 and workers(profile) <= {"in_a", "in_b"}
    assert set(profile.by("container")) == {"web"}


def test_name_that_comes_after_its_cgroup_is_followed(start_record, spawn, host, cgroups, busy,
                                                      program):
    old, new = new_id(), new_id()
    write_docker_file(host, old, "web")
    cgroups.make(docker(old))
    recording = start_record(options=[*FAST, "--host-root", host, "--container", "web"])
    busy(docker(new), "in_b")
    spawn(program(), "once", 200).wait()
    write_docker_file(host, new, "web")
    spawn(program(), "once", 2200).wait()
    profile = recording.stop()
    assert profile.by("comm")["in_b"] and set(profile.by("container")) == {"web"}


def test_pod_has_all_its_containers_and_later_ones(start_record, spawn, host, cgroups, busy,
                                                   program):
    def container(name, pod, namespace):
        container_id = new_id()
        write_docker_file(host, container_id, f"k8s_{name}_{pod}", labels={
            "io.kubernetes.container.name": name, "io.kubernetes.pod.name": pod,
            "io.kubernetes.pod.namespace": namespace})
        return f"/kubepods/burstable/pod{namespace}{pod}/{container_id}"

    busy(container("app", "shop-1", "prod"), "in_a")
    busy(container("app", "shop-1", "test"), "in_b")
    recording = start_record(options=[*FAST, "--host-root", host, "--pod", "prod/shop-1"])
    later = container("side", "shop-1", "prod")
    spawn(*cgroups.command(later, program("in_c"), "once", 300)).wait()
    profile = recording.stop()
    assert workers(profile) == {"in_a", "in_c"} and set(profile.by("container")) == {"app", "side"}
    assert "prod/shop-1/side" in profile.stderr


def test_unknown_and_ambiguous_names_list_the_candidates(sonde, host, cgroups):
    first, second = "abc1" + new_id()[4:], "abc2" + new_id()[4:]
    for container_id, pod in ((first, "one"), (second, "two")):
        cgroups.make(docker(container_id))
        write_docker_file(host, container_id, "x", labels={
            "io.kubernetes.container.name": "app\x1b", "io.kubernetes.pod.name": pod,
            "io.kubernetes.pod.namespace": "prod"})
    both = [f"app\\x1b ({first[:12]} in prod/one)", f"app\\x1b ({second[:12]} in prod/two)"]
    for option, text, words in [
        ("--container", "wbe", ["no running container 'wbe'", *both]),
        ("--container", "abc", ["more than one", *both]),
        ("--container", "app\x1b", ["more than one", *both]),
        ("--pod", "prod/three", ["no running pod 'prod/three'", "prod/one, prod/two"]),
        ("--cgroup", "/no/such", ["no cgroup /no/such", "/proc/PID/cgroup"]),
        ("--cgroup", "/../../../etc", ["no cgroup"]),
    ]:
        stderr = sonde("record", "--host-root", host, option, text).check(1).stderr
        # The list is short, and the host's other containers may fill it.
        is_crowded = text == "wbe" and re.search(r" and \d+ more", stderr)
        assert all(word in stderr for word in words[:1 if is_crowded else None]), stderr
    assert "NAMESPACE/NAME" in sonde("record", "--pod", "one").check(2).stderr
    assert "needs a value" in sonde("record", "--container", "").check(2).stderr
