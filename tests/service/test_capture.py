"""What the service stores, from the package and under systemd, against an agent that root runs."""

import os
from dataclasses import dataclass
from typing import Callable

from service.installed import (FAST, STATE, service_log, service_property, start_service,
                               stored_samples)
from support import FIXTURES, roots
from support.containers import install
from support.processes import run
from support.sampling import tolerance
from support.symbols.oracle import build_id, build_id_path

ROOTS_FOLDER = "/root/windows"
SAMPLES = 1000
WARM_UP = 300
# The rest is for samples in a prologue, in a fork, or in the timer's interrupt.
LEAST_SHARE = 0.99


@dataclass
class Workload:
    comm: str
    is_named: Callable
    labels: dict
    locate: Callable = str  # as for roots.fault_of()


def split_debug_file(program, stripped, debug_file):
    debug_file.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, debug_file).check()
    run("objcopy", "--strip-all", program, stripped).check()


def start_container(system, program, folder):
    """Its program is stripped, calls generated code, and runs as a user that is not root. Only the
    image has the debug file, and only root may read that."""
    image = folder / "image"
    debug_file = build_id_path(image / "usr/lib/debug", program)
    split_debug_file(program, folder / "web", debug_file)
    debug_file.chmod(0o600)
    install(image, "/web", folder / "web")
    (image / "tmp").mkdir()
    (image / "tmp").chmod(0o1777)
    run("tar", "-C", image, "-cf", system.path("/root/image.tar"), ".").check()

    podman = ["podman", "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
    system.run(*podman, "import", "/root/image.tar", "localhost/shop:1").check()
    started = system.run(*podman, "run", "--detach", "--name=shop", "--user=1000", "--network=none",
                         "--pids-limit=-1", "--ulimit=nofile=1024", "--ulimit=nproc=1024",
                         "localhost/shop:1", "/web", "write @ 20 compiled\n", "first 600000")
    container_id = started.check().stdout.strip()
    return Workload(
        "web", lambda sample: sample.has(["first", "compiled", "main"]),
        {"container": "shop", "image": "localhost/shop:1", "container_id": container_id,
         "cgroup": f"/libpod_parent/libpod-{container_id}"}, lambda path: f"{image}{path}")


def start_forking_python(system):
    system.copy_in(FIXTURES / "service/jobs.py", "/srv/jobs.py")
    system.copy_in(FIXTURES / "service/jobs.service", "/etc/systemd/system/jobs.service")
    system.run("systemctl", "start", "jobs.service").check()
    return Workload("jobs.py", lambda sample: sample.has(["serve", "<module>"]),
                    {"cgroup": "/system.slice/jobs.service", "container": None})


def start_program_of_debuginfod(system, program):
    """It is stripped, and /srv stands in for the server that has its debug file."""
    split_debug_file(program, system.path("/srv/spin"),
                     system.path(f"/srv/buildid/{build_id(program)}/debuginfo"))
    system.run("systemd-run", "--unit=spin", "/srv/spin", 600000).check()
    return Workload("spin", lambda sample: sample.has(["hot", "mid", "outer", "main"]),
                    {"cgroup": "/system.slice/spin.service"},
                    lambda path: program if path == "/srv/spin" else path)


def shares(profile, workload):
    """Each is a share of the samples that have a user stack, as an exiting process has not."""
    def has_stack(sample):
        return sample.user_frames or not roots.is_in_exec_or_exit(sample.kernel_names)

    qualities = {
        "whole": lambda sample: not roots.fault_of(sample, workload.locate),
        "named": workload.is_named,
        "labelled": lambda sample: all(sample.labels.get(key) == value
                                       for key, value in workload.labels.items())}
    total = profile.count(has_stack)
    return total, {name: profile.count(lambda sample: has_stack(sample) and test(sample)) / total
                   for name, test in qualities.items()}


def assert_as_good_as_roots(system, workload):
    """Returns the service's samples."""
    by_service, by_root = (stored_samples(system, folder, workload.comm, SAMPLES, WARM_UP)
                           for folder in (STATE, ROOTS_FOLDER))
    (count, seen), (roots_count, roots_seen) = (shares(profile, workload)
                                                for profile in (by_service, by_root))
    for name in seen:
        result = (f"{workload.comm} is {name} in {seen[name]:.1%} of the service's {count} samples "
                  f"and {roots_seen[name]:.1%} of root's {roots_count}")
        print(result)
        # The two agents sample apart, so their variances add.
        allowed = tolerance((seen[name] + roots_seen[name]) / 2, 1 / (1 / count + 1 / roots_count))
        assert seen[name] >= roots_seen[name] - allowed, f"{result}: {by_service!r}"
        assert seen[name] >= LEAST_SHARE - tolerance(LEAST_SHARE, count), (
            f"{result}: {by_service!r}")
    return by_service


def test_profile_is_as_whole_named_and_labelled_as_roots(system, spawn, fixture, tmp_path):
    """The Python service is older than the agents, and the other workloads are younger."""
    python = start_forking_python(system)
    start_service(system, DEBUGINFOD_URLS="file:///srv")
    log_at_start = service_log(system)
    settings = [f"{name}={value}" for name, value in FAST.items()]
    spawn(*system.inside("env", *settings, "DEBUGINFOD_URLS=file:///srv", "sonde", "agent", "--dir",
                         ROOTS_FOLDER)).wait_for_output("Sampling ")
    container = start_container(system, fixture("runtimes/generated"), tmp_path)
    stripped = start_program_of_debuginfod(system, fixture("spin"))

    profile = assert_as_good_as_roots(system, container)
    assert {os.path.basename(frame.file) for sample in profile.samples for frame in sample.frames
            if frame.name == "first"} == {"generated.c"}

    profile = assert_as_good_as_roots(system, python)
    assert len(profile.by("pid")) > 10 and profile.share(["job", "serve"]) > 0.5, profile
    assert profile.count(lambda sample: "do_syscall_64" in sample.kernel_names
                         or "el0_svc" in sample.kernel_names), profile

    assert_as_good_as_roots(system, stripped)
    assert system.path(f"/var/cache/sonde/{build_id(fixture('spin'))}/debuginfo").is_file()
    assert "warning" not in log_at_start


def test_process_that_ended_before_the_service_saw_it_has_its_cgroup(system, fixture):
    """The cgroup is older than the agent, so only open_by_handle_at() can give its path."""
    system.copy_in(fixture("spin"), "/srv/spin")
    system.run("mkdir", "/sys/fs/cgroup/brief").check()
    start_service(system)
    system.run("sh", "-ec", "kill -STOP $0; sh -ec 'echo $$ >/sys/fs/cgroup/brief/cgroup.procs; "
                            "exec /srv/spin 300'; kill -CONT $0",
               service_property(system, "MainPID")).check()
    assert set(stored_samples(system, STATE, "spin", 50).by("cgroup")) == {"/brief"}
