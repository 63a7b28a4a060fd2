"""sonde-agent.service in a System, and the samples that an agent stores there."""

from functools import cache

from support.agents import window_paths
from support.processes import wait_for
from support.profile import Profile

UNIT = "sonde-agent.service"
STATE = "/var/lib/sonde"
# So that a few seconds give enough samples.
FAST = {"SONDE_FREQUENCY": 499, "SONDE_INTERVAL": "500ms"}

_load = cache(Profile.load)


def start_service(system, package="/root/sonde.deb", **settings):
    """Follows the steps of docs/deploying.md."""
    system.run("dpkg", "--install", package).check()
    system.write("/etc/default/sonde",
                 "".join(f"{name}={value}\n" for name, value in {**FAST, **settings}.items()))
    system.run("systemctl", "enable", "--now", UNIT).check()
    wait_until_sampling(system)


def wait_until_sampling(system):
    wait_for(lambda: "Sampling " in service_log(system), "the service to sample")


def service_property(system, name):
    return system.run("systemctl", "show", "--value", "-p", name, UNIT).check().stdout.strip()


def service_log(system):
    """What the agent has said since it last started. It must still be running."""
    log = system.run("journalctl", "--output=cat", "--identifier=sonde",
                     f"_SYSTEMD_INVOCATION_ID={service_property(system, 'InvocationID')}").stdout
    assert service_property(system, "SubState") == "running", log
    return log


def stored_samples(system, folder, comm, least, warm_up=0):
    """Waits for that many samples of the process, and gives them as one Profile.

    The windows that hold its first `warm_up` samples are left out. What an agent knows of a
    process so early is a matter of the machine's speed.
    """
    def enough():
        seen, samples = 0, []
        for window in map(_load, window_paths(system.path(folder))):
            own = window.matching(lambda sample: sample.labels.get("comm") == comm)
            samples += own if seen >= warm_up else []
            seen += sum(sample.count for sample in own)
        if sum(sample.count for sample in samples) >= least:
            profile = Profile.load(window.path)
            profile.path, profile.samples = folder, samples
            return profile

    return wait_for(enough, f"{least} samples of {comm} in {folder}")
