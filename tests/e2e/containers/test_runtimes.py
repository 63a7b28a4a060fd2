"""Real podman and containerd, each with its state under a root of the test's own."""

import shutil
import tempfile
from pathlib import Path

import pytest

from support.containers import install, new_id
from support.processes import run, wait_for

APP = "/app"
CHAIN = ["hot", "work", "once", "main"]
FAST = ["-F", 999]


@pytest.fixture
def host(started):
    # A short path, since sockets go in it.
    folder = Path(tempfile.mkdtemp(prefix="sonde-"))
    started.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


@pytest.fixture
def image(program, tmp_path):
    return install(tmp_path / "image", APP, program())


@pytest.fixture
def podman(started, host, cgroups):
    def call(*arguments):
        return run("podman", "--root", host / "var/lib/containers/storage", "--runroot",
                   host / "run", "--tmpdir", host / "tmp", "--network-config-dir", host / "net",
                   "--runtime", "runc", "--storage-driver", "overlay", "--cgroup-manager",
                   "cgroupfs", "--events-backend", "none", *arguments,
                   env={"TMPDIR": host}).check().stdout.strip()

    started.callback(run, "umount", "--recursive", host / "var/lib/containers/storage/overlay")
    # Each container's monitor starts podman once more, which mounts the store again.
    started.callback(wait_for, lambda: run("pgrep", "--full", host).status, "podman to finish")
    started.callback(call, "rm", "--all", "--force", "--time", 0)
    return call


def test_podman(podman, start_record, spawn, host, cgroups, image, program, tmp_path):
    def start(name):
        return podman("run", "--detach", "--name", name, "--network", "none", "--pull", "never",
                      "--cgroup-parent", cgroups.top, "--ulimit", "nofile=1024:1024", "--ulimit",
                      "nproc=1024:1024", "localhost/demo:1", APP, "once", 600000)

    run("tar", "-C", image, "-cf", tmp_path / "image.tar", ".").check()
    podman("import", tmp_path / "image.tar", "localhost/demo:1")
    first = start("web")
    start("db")
    recording = start_record(options=[*FAST, "--host-root", host, "--container", "web"])
    spawn(program(), "once", 200).wait()
    podman("rm", "--force", "--time", 0, "web")
    second = start("web")
    spawn(program(), "once", 200).wait()
    profile = recording.stop()
    labels = {tuple(sample.labels.get(key) for key in ("container_id", "container", "image"))
              for sample in profile.samples}
    assert labels == {(each, "web", "localhost/demo:1") for each in (first, second)}
    assert {sample.labels["container_id"] for sample in profile.matching(CHAIN)} == {first, second}


@pytest.fixture
def ctr(started, spawn, host, cgroups):
    namespace, socket = cgroups.top[1:], host / "socket"
    (host / "config.toml").write_text(
        'version = 2\n'
        'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n')
    spawn("containerd", "--config", host / "config.toml", "--root", host / "data", "--state",
          host / "run/containerd", "--address", socket).wait_for_output("successfully booted")

    def call(*arguments):
        return run("ctr", "--address", socket, "--namespace", namespace, *arguments).check().stdout

    def remove_all():
        for name in call("task", "list", "--quiet").split():
            call("task", "delete", "--force", name)
        for name in call("container", "list", "--quiet").split():
            call("container", "delete", name)

    started.callback(remove_all)
    return call


@pytest.mark.parametrize("in_pod", [True, False])
def test_containerd(ctr, record, host, image, in_pod):
    container_id = new_id() if in_pod else "web"
    names = {"container-name": "web", "sandbox-name": "shop-1", "sandbox-namespace": "prod"}
    annotations = [f"--annotation=io.kubernetes.cri.{key}={value}" for key, value in names.items()]
    for each, extra in ((container_id, annotations if in_pod else []), (new_id(), [])):
        ctr("run", "--detach", "--null-io", "--runc-root", host / "runc", *extra, "--rootfs", image,
            each, APP, "once", 600000)
    wait_for(lambda: ctr("task", "list").count("RUNNING") == 2, "the tasks to run")
    target = ["--pod", "prod/shop-1"] if in_pod else ["--container", "web"]
    profile = record(options=[*FAST, "-d", "400ms", "--host-root", host, *target])
    assert profile.share(CHAIN) > 0.9, profile
    assert set(profile.by("container_id")) == {container_id}
    assert set(profile.by("container")) == {"web"}
    assert set(profile.by("namespace")) == {"prod" if in_pod else None}
