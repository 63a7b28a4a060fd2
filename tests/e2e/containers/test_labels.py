"""Samples are labelled with their cgroup, and with what its runtime's files say."""

import json
import os
import signal

import pytest

from support import SONDE
from support.containers import new_id, remove_cgroup, write_docker_file, write_json
from support.processes import run
from support.profile import Profile
from support.sampling import assert_share

KEYS = ("container_id", "container", "image", "pod", "namespace")
SLICE = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1234_ab.slice"
IN_POD = {"container": "app", "image": "shop:2", "pod": "shop-1", "namespace": "prod"}


def docker(host, container_id):
    write_docker_file(host, container_id, "web", "nginx:1")
    return {"container": "web", "image": "nginx:1"}


def moved_docker(host, container_id):
    write_json(host / "etc/docker/daemon.json", {"data-root": "/srv/docker"})
    write_json(host / f"srv/docker/containers/{container_id}/config.v2.json", {"Name": "/web"})
    return {"container": "web"}


def containerd(host, container_id, state="run/containerd"):
    write_json(host / f"{state}/io.containerd.runtime.v2.task/k8s.io/{container_id}/config.json",
               {"annotations": {f"io.kubernetes.cri.{key}": value for key, value in zip(
                   ["container-name", "image-name", "sandbox-name", "sandbox-namespace"],
                   IN_POD.values())}})
    return IN_POD


def k3s(host, container_id):
    return containerd(host, container_id, "run/k3s/containerd")


def crio(host, container_id):
    write_json(
        host / f"run/containers/storage/overlay-containers/{container_id}/userdata/config.json",
        {"annotations": {f"io.kubernetes.{key}": value for key, value in zip(
            ["container.name", "cri-o.ImageName", "pod.name", "pod.namespace"], IN_POD.values())}})
    return IN_POD


def kubelet(host, container_id):
    logs = host / "var/log/containers"
    logs.mkdir(parents=True, exist_ok=True)
    (logs / f"shop-1_prod_my-app-{container_id}.log").symlink_to("/var/log/pods/gone")
    return {"container": "my-app", "pod": "shop-1", "namespace": "prod"}


def nothing(host, container_id):
    return {}


LAYOUTS = [
    ("/docker/{}", docker), ("/system.slice/docker-{}.scope", docker),
    ("/docker/{}/system.slice/a:b.service", docker), ("/docker/" + "0" * 64 + "/docker/{}", docker),
    ("/kubepods/besteffort/pod12-34/{}", containerd), ("/kubepods/pod12-34/{}", k3s),
    (SLICE + "/cri-containerd-{}.scope", containerd),
    ("/system.slice/containerd.service/kubepods-pod12.slice:cri-containerd:{}", containerd),
    ("/kubepods/pod12-34/crio-{}", crio), (SLICE + "/crio-{}.scope/container", crio),
    (SLICE + "/docker-{}.scope", kubelet), ("/system.slice/nerdctl-{}.scope", nothing),
    ("/machine.slice/libpod-{}.scope/container", nothing),
]
NAMED_BY_PATH = [
    ("/lxc.payload.db1/init.scope", "db1"), ("/lxc/db2", "db2"),
    ("/machine.slice/systemd-nspawn@build.service/payload/system.slice", "build"),
    ("/machine.slice/machine-my\\x2dbox.scope/payload", "my-box"),
]
NO_CONTAINER = [
    "/system.slice/ssh.service", "/machine.slice/libpod-conmon-" + "a" * 64 + ".scope",
    SLICE + "/crio-conmon-" + "b" * 64 + ".scope", "/lxc.monitor.db1", "/docker/" + "c" * 63,
    "/machine.slice/systemd-nspawn@build.service/supervisor", "/x" + "d" * 64,
]


def labels_by_cgroup(profile, top):
    found = {}
    for sample in profile.matching("hot"):
        labels = {key: sample.labels[key] for key in KEYS if key in sample.labels}
        assert found.setdefault(sample.labels["cgroup"].removeprefix(top), labels) == labels
    return found


@pytest.fixture
def run_in_each(start_record, spawn, cgroups, host, program):
    def capture(paths, **where):
        cgroups.make("")
        recording = start_record(options=["-F", 999, "--host-root", host, "--cgroup", cgroups.top])
        for path in paths:
            spawn(*cgroups.command(path, program(), "once", 25, **where)).wait().check()
        return recording.stop()

    return capture


@pytest.mark.parametrize("hierarchy", ["", "cpu"], ids=["v2", "v1"])
def test_every_layout(run_in_each, cgroups, host, hierarchy):
    expected = {path: {} for path in NO_CONTAINER}
    for path, name in NAMED_BY_PATH:
        expected[path] = {"container_id": name, "container": name}
    for path, write in LAYOUTS:
        container_id = new_id()
        expected[path.format(container_id)] = {"container_id": container_id,
                                               **write(host, container_id)}
    profile = run_in_each(expected, hierarchies=[hierarchy if hierarchy in cgroups.mounts else ""])
    assert labels_by_cgroup(profile, cgroups.top) == expected


def test_docker_with_another_folder(run_in_each, cgroups, host):
    container_id = new_id()
    expected = {"container_id": container_id, **moved_docker(host, container_id)}
    profile = run_in_each([f"/docker/{container_id}"])
    assert list(labels_by_cgroup(profile, cgroups.top).values()) == [expected]


def test_container_is_found_where_the_other_hierarchy_is_deeper(spawn, record, cgroups, program):
    container_id = new_id()
    process = spawn(program(), "once", 600000)
    cgroups.enter("/user.slice/a/b/c/session.scope", process.pid, [""])
    other = "cpu" if "cpu" in cgroups.mounts else ""
    cgroups.enter(f"/docker/{container_id}", process.pid, [other])
    profile = record(options=["-p", process.pid, "-F", 999, "-d", "300ms"])
    assert set(profile.by("container_id")) == {container_id}


def test_damaged_and_hostile_files_cost_only_names(run_in_each, cgroups, host):
    def config(container_id):
        path = host / f"var/lib/docker/containers/{container_id}/config.v2.json"
        path.parent.mkdir(parents=True)
        return path

    secret = host.parent / "secret.json"
    secret.write_text(json.dumps({"Name": "secret"}))
    ids = [new_id() for _ in range(7)]
    os.mkfifo(config(ids[0]))
    config(ids[1]).symlink_to(secret)
    config(ids[2]).write_text('{"Name": "cut')
    config(ids[3]).write_text("[" * 100000)
    config(ids[4]).write_text('{"Name": 5, "Config": [], "Labels": null}')
    config(ids[5]).write_bytes(b'{"Name": "/\xff\\u001b[2J"}')
    config(ids[6]).write_text(json.dumps({"Name": "n" * 1000000}))
    profile = run_in_each([f"/docker/{container_id}" for container_id in ids])
    names = {labels["container_id"]: labels.get("container")
             for labels in labels_by_cgroup(profile, cgroups.top).values()}
    assert [names[each] for each in ids] == [None] * 5 + ["\ufffd\x1b[2J", "n" * 512]
    assert "\x1b" not in profile.stderr


def test_names_are_found_on_the_host_by_default(cgroups, host, program, tmp_path):
    container_id = new_id()
    docker(host, container_id)
    run("unshare", "--mount", "sh", "-c", f'mount --bind {host}/var/lib /var/lib && exec "$@"',
        "sh", SONDE, "record", "--",
        *cgroups.command(f"/docker/{container_id}", program(), "once", 100), cwd=tmp_path).check()
    profile = Profile.load(tmp_path / "profile.pb.gz")
    assert {sample.labels["container"] for sample in profile.matching("hot")} == {"web"}


def test_process_that_moves_is_labelled_by_where_it_was(start_record, cgroups, program, fixture,
                                                        tmp_path):
    library = fixture("stacks/plugin", extra="-shared -fPIC -DNAME=in_a", output="in_a.so")
    recording = start_record(*cgroups.command("/first", program(), "plugins", 300, library,
                                              "-moving", library, "-done"))
    recording.wait_for_output("moving")
    recording.send(signal.SIGSTOP)
    pid = int((cgroups.make("/first")[0] / "cgroup.procs").read_text())
    cgroups.enter("/second", pid)
    (tmp_path / "moving").touch()
    recording.wait_for_output("done")
    # Both cgroups are gone before sonde can ask about the second.
    cgroups.enter("", pid)
    for path in ("/first", "/second"):
        remove_cgroup(cgroups.top + path)
    recording.send(signal.SIGCONT)
    (tmp_path / "done").touch()
    profile = recording.finish()
    for path in ("/first", "/second"):
        assert_share(profile, lambda sample: sample.labels.get("cgroup") == cgroups.top + path, 0.5)
