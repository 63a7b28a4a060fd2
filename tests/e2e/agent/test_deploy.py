"""The DaemonSet, and what can be said of the systemd unit without running it."""

import os
import re
import signal
from pathlib import Path

import pytest
import yaml

from support import REPOSITORY, SONDE
from support.agents import windows
from support.containers import Runc, install
from support.processes import has_ended, proc_text, run, wait_for
from support.symbols.oracle import build_id

UNIT = (REPOSITORY / "packaging/sonde-agent.service").read_text()
CAPABILITIES = re.search("^AmbientCapabilities=(.*)", UNIT, re.M)[1].replace("CAP_", "").split()
*_, DAEMON_SET = yaml.safe_load_all((REPOSITORY / "packaging/daemonset.yaml").read_text())
[CONTAINER] = DAEMON_SET["spec"]["template"]["spec"]["containers"]
CAP_SYS_RESOURCE = 24


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / "sonde-agent.service"
    unit.write_text(UNIT.replace("/usr/bin/sonde", str(SONDE)))
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).check().stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=40", unit).check()


def test_manifest_has_the_units_capabilities_and_only_options_that_exist(sonde):
    """The unit has no need of the other four, since systemd sets its user and its limits."""
    assert CONTAINER["securityContext"]["capabilities"] == {
        "drop": ["ALL"], "add": [*CAPABILITIES, "SETUID", "SETGID", "KILL", "SYS_RESOURCE"]}
    assert CONTAINER["image"] == sonde("--version").stdout.strip().replace(" ", ":")
    options = {name.removeprefix("SONDE").lower().replace("_", "-") for each in CONTAINER["env"]
               if (name := each["name"]).startswith("SONDE_")}
    assert options and options <= set(re.findall(r"-(-[\w-]+)", sonde("agent", "--help").stdout))


def test_image_has_every_library_that_the_package_only_recommends_or_suggests():
    wanted = re.findall(r"^(?:Recommends|Suggests): (.*)",
                        (REPOSITORY / "packaging/make-deb.sh").read_text(), re.M)
    names = {choice.split()[0] for line in wanted for choice in line.split(",")}
    assert "libdebuginfod1" in names
    assert names <= set((REPOSITORY / "packaging/Dockerfile").read_text().split())


def pod_capabilities():
    """Less one that this machine may withhold from root, and that only old kernels need."""
    held = int(re.search(r"CapBnd:\t(\w+)", proc_text("self", "status"))[1], 16)
    wanted = [name for name in CONTAINER["securityContext"]["capabilities"]["add"]
              if name != "SYS_RESOURCE" or held >> CAP_SYS_RESOURCE & 1]
    is_paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    return wanted + ["SYS_ADMIN"] * is_paranoid


@pytest.mark.unsanitized
def test_pod_keeps_debug_files_and_has_workers_that_are_not_root(started, spawn, cgroups, fixture,
                                                                 tmp_path):
    """runc stands in for the kubelet, and a folder for the debuginfod server."""
    root = install(tmp_path / "image", "/sonde", SONDE)
    library = re.search(r"libdebuginfod\.so\.1 .*=> (\S+)", run("/sbin/ldconfig", "-p").stdout)[1]
    install(root, library, library)
    served = root / f"served/buildid/{build_id(fixture('spin'))}/debuginfo"
    served.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", fixture("spin"), served).check()
    run("objcopy", "--strip-all", fixture("spin"), tmp_path / "stripped").check()
    process = spawn(tmp_path / "stripped", 600000)

    volumes = {mount["mountPath"]: tmp_path / mount["name"] for mount in CONTAINER["volumeMounts"]
               if not mount.get("readOnly")}
    for folder in volumes.values():
        folder.mkdir()
    settings = {each["name"]: each.get("value") for each in CONTAINER["env"]}
    pod = started.enter_context(Runc(
        tmp_path, cgroups, root, "/sonde", "agent", "-p", process.pid, "-F", 499, "--interval",
        "100ms", profiler_capabilities=pod_capabilities(), volumes=volumes.items(),
        read_only=CONTAINER["securityContext"]["readOnlyRootFilesystem"],
        environment=["DEBUGINFOD_URLS=file:///served", *(
            f"{name}={settings[name]}" for name in ("SONDE_DIR", "DEBUGINFOD_CACHE_PATH"))]))

    def is_named():
        assert pod.running and "debuginfod" not in pod.stderr, pod.end()
        return any(window.count(["hot", "mid", "outer", "main"])
                   for window in windows(volumes[settings["SONDE_DIR"]]))

    wait_for(is_named, "names from the debug file")
    [agent] = pod.children()
    workers = [int(pid) for pid in run("pgrep", "--parent", agent).check().stdout.split()]
    for worker in workers:
        assert "Uid:" + "\t65534" * 4 in proc_text(worker, "status")
    # A stopped worker does not see its socket close, so only the agent's signal can end it.
    os.kill(workers[0], signal.SIGSTOP)
    os.kill(agent, signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, workers)), "the workers' end")
