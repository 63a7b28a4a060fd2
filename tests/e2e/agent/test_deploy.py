"""The systemd unit and the DaemonSet."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml

from support import REPOSITORY, SONDE
from support.agents import windows
from support.processes import run

UNIT = (REPOSITORY / "packaging/sonde-agent.service").read_text()
CAPABILITIES = re.search("^AmbientCapabilities=(.*)", UNIT, re.M)[1].replace("CAP_", "").split()
NOBODY = 65534


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / "sonde-agent.service"
    unit.write_text(UNIT.replace("/usr/bin/sonde", str(SONDE)))
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).check().stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=40", unit).check()


def test_manifest_has_the_units_capabilities_and_only_options_that_exist(sonde):
    *_, daemon_set = yaml.safe_load_all((REPOSITORY / "packaging/daemonset.yaml").read_text())
    [container] = daemon_set["spec"]["template"]["spec"]["containers"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": CAPABILITIES}
    assert container["image"] == sonde("--version").stdout.strip().replace(" ", ":")
    options = {name.removeprefix("SONDE").lower().replace("_", "-") for each in container["env"]
               if (name := each["name"]).startswith("SONDE_")}
    assert options and options <= set(re.findall(r"-(-[\w-]+)", sonde("agent", "--help").stdout))


@pytest.mark.unsanitized
def test_the_units_capabilities_are_enough_for_another_user(started, agent, work, receiver):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        capabilities = [*CAPABILITIES, "SYS_ADMIN"]
    else:
        capabilities = CAPABILITIES
    folder = Path(started.enter_context(tempfile.TemporaryDirectory()))
    shutil.chown(folder, NOBODY)
    held = ",".join(["-all", *(f"+{name.lower()}" for name in capabilities)])
    work()
    running = agent("--dir", folder, "--push", receiver.listen().url, before=[
        "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs",
        f"--inh-caps={held}", f"--ambient-caps={held}", f"--bounding-set={held}"])
    running.wait_until_named().wait_for_metric("push_windows_total:sent")
    running.stop()
    assert any(window.count(["hot", "mid", "outer", "main"]) for window in windows(folder))
    assert receiver.taken and "CAP_" not in running.stderr
