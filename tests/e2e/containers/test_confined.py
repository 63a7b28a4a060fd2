"""sonde itself in namespaces, and without full root."""

import errno
import shutil

import pytest

from support import SONDE
from support.containers import install, write_docker_file
from support.processes import run, wait_for
from support.profile import Profile

pytestmark = pytest.mark.root

CHAIN = ["hot", "work", "once", "main"]
TO_SAMPLE = ["bpf", "perfmon"]
TO_NAME = ["sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog"]


def test_in_its_own_namespaces_it_sees_its_own_pids(spawn, cgroups, program, tmp_path):
    spawn(program("outsider"), "once", 600000)
    script = f"""
        {program("near")} once 600000 & echo $!
        unshare --pid --fork {program("nested")} once 600000 &
        until pid=$(grep -lx nested /proc/[0-9]*/comm); do sleep 0.01; done; echo $pid | tr -dc 0-9
        {SONDE} record -a -F 999 -d 600ms"""
    result = run(*cgroups.command("/box", "unshare", "--pid", "--fork", "--kill-child",
                                  "--mount-proc", "--cgroup", "sh", "-c", script), cwd=tmp_path)
    profile = Profile.load(tmp_path / "profile.pb.gz")
    near, nested = map(int, result.check().stdout.split())
    seen = {(sample.labels["comm"], sample.labels["pid"]) for sample in profile.matching("hot")}
    assert seen == {("near", near), ("nested", nested)}
    assert profile.count(["once", "main"]) > 0.9 * profile.count("hot")
    assert "outsider" not in profile.by("comm")
    assert {sample.labels["cgroup"] for sample in profile.matching("hot")} == {"/"}


def test_command_and_its_children_in_a_pid_namespace(program, tmp_path):
    run("unshare", "--pid", "--fork", "--mount-proc", SONDE, "record", "--", "unshare", "--pid",
        "--fork", program(), "forks", 20, 10, cwd=tmp_path).check()
    profile = Profile.load(tmp_path / "profile.pb.gz")
    pids = {sample.labels["pid"] for sample in profile.matching(["hot", "work", "in_child"])}
    assert len(pids) == 10 and max(pids) < 1000


def test_in_a_container_with_the_hosts_processes(spawn, runc, cgroups, program, tmp_path):
    process = spawn(*cgroups.command("/service", program(), "once", 600000))
    root = install(tmp_path / "root", "/sonde", SONDE)
    container = runc(root, "/sonde", "record", "-p", process.pid, "-F", 999, "-d", "500ms",
                     profiler_capabilities=TO_SAMPLE + TO_NAME)
    container.wait().check()
    profile = Profile.load(root / "profile.pb.gz")
    assert profile.share(lambda sample: sample.has(CHAIN) and not sample.truncated) > 0.9, profile
    assert {sample.labels["cgroup"] for sample in profile.matching(CHAIN)} == {
        f"{cgroups.top}/service"}


@pytest.fixture
def refusing(fixture):
    """refusing(call) starts a command line that runs under such a filter as older engines have."""
    return lambda call: [fixture("refuse_call", extra="-lseccomp"), call, errno.EPERM]


def test_names_are_found_without_openat2(refusing, runc, program, host, tmp_path):
    root = install(tmp_path / "root", "/app", program())
    run("objcopy", "--only-keep-debug", root / "app", root / "app.debug").check()
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={root}/app.debug", root / "app").check()
    (root / "app.debug").rename(root / "kept")
    (root / "app.debug").symlink_to("/../kept")
    container = runc(root, "/app", "paused", 600000)
    write_docker_file(host, container.id, "web")
    container.wait_for_output("ready")
    (root / "ready").touch()
    profile = Profile(run(*refusing("openat2"), SONDE, "record", "--host-root", host, "--container",
                          "web", "-F", 999, "-d", "300ms", "-o", "-").check().data)
    assert profile.count(["hot", "work", "paused"]) and set(profile.by("container")) == {"web"}


def test_output_that_is_a_mount_point_is_refused_without_openat2(refusing, tmp_path):
    (tmp_path / "out").touch()
    result = run("unshare", "--mount", "sh", "-c", 'mount --bind out out && exec "$@"', "sh",
                 *refusing("openat2"), SONDE, "record", "-o", "out", "--", "touch", "ran",
                 cwd=tmp_path).check(1)
    assert "mount point" in result.stderr and not (tmp_path / "ran").exists()


def test_label_that_is_lost_without_open_by_handle_at_is_warned_of(refusing, cgroups, program):
    """The program ends while sonde is stopped, so nothing else can tell its cgroup's path."""
    result = run(*refusing("open_by_handle_at"), SONDE, "record", "-o", "-", "--", "sh", "-c",
                 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh",
                 *cgroups.command("/brief", program(), "once", 100)).check()
    assert result.stderr.count("open_by_handle_at is refused") == 1, result


@pytest.fixture
def as_nobody(tmp_path):
    """Records with those capabilities alone. Gives the result and the profile, if there is one."""
    def capture(capabilities, *options):
        listed = ",".join(f"+{name}" for name in capabilities)
        with open(SONDE, "rb") as binary:
            result = run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                         f"--inh-caps={listed}", f"--ambient-caps={listed}",
                         f"/proc/self/fd/{binary.fileno()}", "record", "-F", 999, "-d", "500ms",
                         "-o", "-", *options, pass_fds=[binary.fileno()], cwd="/")
        return result, Profile(result.data) if result.data else None

    return capture


@pytest.mark.parametrize("without", [None, *TO_SAMPLE, *TO_NAME])
def test_each_capability_of_the_least_set_is_needed(as_nobody, spawn, program, fixture, tmp_path,
                                                    without):
    # Root's own process, whose library has been deleted and whose program only root may read.
    main = shutil.copy(program(), tmp_path)
    library = shutil.copy(fixture("stacks/plugin", extra="-shared -fPIC -DNAME=in_a",
                                  output="in_a.so"), tmp_path)
    (tmp_path / "work").chmod(0o700)
    process = spawn(main, "keeps_plugin", 600000, library)
    wait_for(lambda: "in_a.so" in open(f"/proc/{process.pid}/maps").read(), "the library")
    (tmp_path / "in_a.so").unlink()
    in_kernel = spawn("dd", "if=/dev/urandom", "of=/dev/null")
    result, profile = as_nobody([name for name in TO_SAMPLE + TO_NAME if name != without],
                                "-p", f"{process.pid},{in_kernel.pid}")
    if without in TO_SAMPLE:
        assert f"lacks CAP_{without.upper()}" in result.check(1).stderr
        return
    has_stacks = (profile.count(["in_a", "run", "keeps_plugin", "main"])
                  > 0.9 * profile.by("pid")[process.pid])
    # BPF programs that are loaded meanwhile bring their own names.
    has_kernel = any(frame.module == "[kernel.kallsyms]" and "+0x" not in frame.name
                     for frame in profile.frames)
    assert (has_stacks, has_kernel) == (without in (None, "syslog"), without != "syslog"), result
    assert not without or f"CAP_{without.upper()}" in result.stderr, result
