"""A system that systemd has booted, in a container.

It has this machine's programs and its list of packages, under overlays, and an /etc and a /var of
its own. It sees only its own processes and cgroups, has no network, and can set no sysctl.
"""

import re
import shutil
from pathlib import Path

from support.containers import new_id, write_json
from support.processes import Process, proc_text, run, wait_for

BOOT = Path(__file__).with_name("boot.sh")
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/nsswitch.conf": "hosts: files\n",
    # Without an id systemd takes this for a first boot, and enables every unit.
    "etc/machine-id": f"{'1' * 32}\n",
    "etc/containers/policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}',
}
# In the order of their numbers. Those that act on the whole machine are None.
CAPABILITIES = [
    "CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID",
    "SETPCAP", None, "NET_BIND_SERVICE", None, "NET_ADMIN", "NET_RAW", "IPC_LOCK", "IPC_OWNER",
    None, None, "SYS_CHROOT", "SYS_PTRACE", None, "SYS_ADMIN", None, "SYS_NICE", "SYS_RESOURCE",
    None, None, "MKNOD", None, None, None, "SETFCAP", None, None, "SYSLOG", None, None, None,
    "PERFMON", "BPF", "CHECKPOINT_RESTORE"]


def _capabilities():
    held = int(re.search(r"CapBnd:\t(\w+)", proc_text("self", "status"))[1], 16)
    return [f"CAP_{name}" for bit, name in enumerate(CAPABILITIES) if name and held >> bit & 1]


def _mount(kind, at, *options):
    return {"type": kind, "source": kind, "destination": at, "options": options}


def _overlay(at, folder):
    upper, work = (folder / f"{Path(at).name}-{part}" for part in ("upper", "work"))
    upper.mkdir()
    work.mkdir()
    return _mount("overlay", at, f"lowerdir={at}", f"upperdir={upper}", f"workdir={work}")


def _write_bundle(folder, cgroup):
    namespaces = ("mount", "pid", "network", "ipc", "uts", "cgroup")
    write_json(folder / "config.json", {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "process": {"args": ["/boot.sh"], "cwd": "/", "user": {"uid": 0, "gid": 0},
                    "env": ["container=runc", "PATH=/usr/sbin:/usr/bin"],
                    "capabilities": dict.fromkeys(["bounding", "effective", "permitted"],
                                                  _capabilities())},
        "mounts": [_overlay("/usr", folder), _overlay("/var/lib/dpkg", folder),
                   _mount("proc", "/proc"), _mount("sysfs", "/sys", "ro"),
                   _mount("cgroup2", "/sys/fs/cgroup"),
                   *(_mount("tmpfs", at, "mode=755") for at in ("/dev", "/run", "/usr/local")),
                   _mount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666")],
        "linux": {"cgroupsPath": cgroup, "readonlyPaths": ["/proc/sys"],
                  "namespaces": [{"type": kind} for kind in namespaces]},
    })


class System(Process):
    """`folder` is a new one for its files."""

    def __init__(self, folder, cgroups):
        self._root = folder / "root"
        self._id = new_id()
        self._runc = ["runc", "--root", folder / "runc"]
        self._fill_root()
        _write_bundle(folder, f"{cgroups.top}/system")
        super().__init__(*self._runc, "run", "--bundle", folder, self._id)

    def _fill_root(self):
        for name in ("etc/default", "root", "srv", "tmp", "var/tmp", "var/log"):
            self.path(name).mkdir(parents=True)
        for name in ("tmp", "var/tmp"):
            self.path(name).chmod(0o1777)
        for name in ("bin", "lib", "lib64", "sbin"):
            self.path(name).symlink_to(f"usr/{name}")
        self.path("var/run").symlink_to("../run")
        for name, text in FILES.items():
            self.write(name, text)
        self.copy_in("/etc/ld.so.cache", "/etc/ld.so.cache")
        self.copy_in(BOOT, "/boot.sh")

    def wait_until_booted(self):
        def has_booted():
            assert self.running, self.end()
            return self.run("systemctl", "is-system-running").stdout == "running\n"

        wait_for(has_booted, "systemd to boot")
        return self

    def path(self, path):
        """Where the test finds that file. Those of /usr and /run are not there."""
        return self._root / str(path).lstrip("/")

    def write(self, path, text):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(text)

    def copy_in(self, source, path):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.path(path))

    def inside(self, *command):
        """A command line that runs as root in there."""
        return [*self._runc, "exec", self._id, *command]

    def run(self, *command):
        return run(*self.inside(*command))

    def __exit__(self, *exception):
        run(*self._runc, "delete", "--force", self._id)
        super().__exit__(*exception)
