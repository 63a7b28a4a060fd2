"""Cgroups, root filesystems and real containers for tests. Each removes what it made."""

import json
import os
import re
import secrets
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

from support.processes import Process, run, wait_for


def cgroup_mounts():
    """The folder of each hierarchy, by its first controller; version 2 has ''."""
    mounts = {}
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options = line.split()[:4]
        if kind in ("cgroup", "cgroup2"):
            names = options.split(",") if kind == "cgroup" else [""]
            for name in {"", "cpu", "cpuacct", "pids", "name=systemd"}.intersection(names):
                mounts.setdefault(name, Path(folder))
    return mounts


def remove_cgroup(path):
    """In every hierarchy, with its children. Its tasks have been killed."""
    def is_gone():
        tops = [Path(line.split()[1] + path) for line in Path("/proc/self/mounts").read_text()
                .splitlines() if line.split()[2] in ("cgroup", "cgroup2")]
        for top in tops:
            for folder, _, _ in os.walk(top, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
        return not any(top.exists() for top in tops)

    wait_for(is_gone, f"the cgroup {path} to go", 30)


def new_id():
    return secrets.token_hex(32)


class Cgroups:
    """Cgroups under one of their own. `hierarchies` are keys of cgroup_mounts()."""

    def __init__(self):
        self.top = f"/sonde-test-{secrets.token_hex(4)}"
        self.mounts = cgroup_mounts()
        self.usual = [name for name in ("", "cpu", "cpuacct") if name in self.mounts]

    def make(self, path, hierarchies=None):
        folders = [Path(f"{self.mounts[name]}{self.top}{path}")
                   for name in hierarchies or self.usual]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        return folders

    def enter(self, path, pid, hierarchies=None):
        for folder in self.make(path, hierarchies):
            (folder / "cgroup.procs").write_text(str(pid))

    def command(self, path, *command, hierarchies=None):
        """A command line that runs in that cgroup."""
        files = [folder / "cgroup.procs" for folder in self.make(path, hierarchies)]
        return ["sh", "-c", 'until [ "$1" = -- ]; do echo $$ >"$1"; shift; done; shift; exec "$@"',
                "sh", *files, "--", *command]

    def cpu_ns(self, path):
        if "cpuacct" in self.mounts:
            return int(Path(f"{self.mounts['cpuacct']}{self.top}{path}/cpuacct.usage").read_text())
        account = Path(f"{self.mounts['']}{self.top}{path}/cpu.stat").read_text()
        return 1000 * int(account.split()[1])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        remove_cgroup(self.top)


def install(root, path, program):
    """Copies a program into a root filesystem, with its loader and libraries."""
    loader = re.search(r"interpreter: (\S+)]", run("readelf", "-l", program).stdout)
    needed = re.findall(r"=> (/\S+)", run("ldd", program).stdout)
    for source, target in [(program, path), *((file, file) for file in needed),
                           *([(loader[1], loader[1])] if loader else [])]:
        target = Path(f"{root}{target}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    for folder in ("proc", "dev", "sys"):
        (root / folder).mkdir(exist_ok=True)
    return root


@contextmanager
def overlay(folder, lower):
    merged, upper, work = (folder / name for name in ("merged", "upper", "work"))
    for part in (merged, upper, work):
        part.mkdir(parents=True)
    run("mount", "-t", "overlay", "overlay", "-o",
        f"lowerdir={lower},upperdir={upper},workdir={work}", merged).check()
    try:
        yield merged
    finally:
        run("umount", "--lazy", merged)


def write_bundle(folder, root, command, cgroup, profiler_capabilities=(), read_only=False,
                 environment=(), volumes=()):
    """Describes a container with no network to runc, in a new folder under that one.

    One with `profiler_capabilities` also shares the host's process ids, and has /sys. `volumes`
    are pairs of a folder inside and one outside.
    """
    capabilities = [f"CAP_{name.upper()}" for name in profiler_capabilities]
    mounts = {"/proc": "proc", "/dev": "tmpfs", **({"/sys": "sysfs"} if capabilities else {})}
    namespaces = ["mount", "network", *([] if capabilities else ["pid"])]
    bundle = folder / f"bundle-{new_id()[:8]}"
    write_json(bundle / "config.json", {
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": read_only},
        "process": {"args": list(map(str, command)), "cwd": "/", "user": {"uid": 0, "gid": 0},
                    "env": list(environment),
                    "capabilities": dict.fromkeys(["bounding", "effective", "permitted"],
                                                  capabilities)},
        "mounts": [*({"destination": at, "type": kind, "source": kind}
                     for at, kind in mounts.items()),
                   *({"destination": at, "source": str(source), "options": ["bind"]}
                     for at, source in volumes)],
        "linux": {"cgroupsPath": cgroup, "namespaces": [{"type": kind} for kind in namespaces]},
    })
    return bundle


class Runc(Process):
    """In the cgroup that Docker's systemd driver would give it. Options go to write_bundle()."""

    def __init__(self, folder, cgroups, root, *command, **options):
        self.id = new_id()
        self.cgroup = f"/system.slice/docker-{self.id}.scope"
        self._runc = ["runc", "--root", folder / "runc"]
        bundle = write_bundle(folder, root, command, cgroups.top + self.cgroup, **options)
        super().__init__(*self._runc, "run", "--bundle", bundle, self.id)

    def __exit__(self, *exception):
        run(*self._runc, "delete", "--force", self.id)
        super().__exit__(*exception)


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_docker_file(host, container_id, name, image="demo:1", labels=None):
    write_json(host / "var/lib/docker/containers" / container_id / "config.v2.json",
               {"ID": container_id, "Name": f"/{name}",
                "Config": {"Image": image, "Labels": labels}})
