"""A kernel running in QEMU, without KVM or a network, that runs shell scripts for the host."""

import io
import os
import re
import shutil
import socket
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.processes import Process, Result, run
from support.profile import Profile

HERE = Path(__file__).parent
TIMEOUT = 300
BOOT_TIMEOUT = 120
# The bits of /proc/sys/kernel/tainted for an oops and for a warning.
HARMED = 1 << 7 | 1 << 9
# While the kernel patches itself, QEMU can run code that is no longer there: a breakpoint, which
# crashes the guest, or one that it comes back to for ever, at the jump to a tracepoint.
STALE_CODE = re.compile(r" int3: 0000 \[#1]|soft lockup(.*\n){4}"
                        r".*RIP: 0010:syscall_exit_to_user_mode.*\n.*Code: .*<e9>")


@dataclass(repr=False)
class Outcome(Result):
    folder: Path  # what the script left in its working folder

    def text(self, name):
        return (self.folder / name).read_text()

    def profile(self, name="profile.pb.gz", stats="stats.json"):
        stats = self.folder / stats
        profile = Profile.load(self.folder / name, stats if stats.exists() else None)
        profile.stdout, profile.stderr, profile.status = self.stdout, self.stderr, self.status
        return profile


def _write_initramfs(kernel, path):
    """Returns the host's file for each of the guest's."""
    architecture = kernel.architecture
    files = {"/init": HERE / "init.sh", "/functions.sh": HERE / "functions.sh",
             "/bin/busybox": architecture.busybox, "/bin/sonde": architecture.sonde,
             **architecture.c_library}
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        for folder in ("bin", "dev", "lib", "lib64", "mnt", "proc", "sys", "tmp"):
            os.mkdir(f"{root}/{folder}")
        for name, source in files.items():
            shutil.copy(source, root + name)
        shutil.copytree(kernel.folder / "modules", f"{root}/modules")
        names = "".join(f"{name.relative_to(root)}\n" for name in sorted(Path(root).rglob("*")))
        run("cpio", "--create", "--format=newc", "--owner=0:0", "-O", path, input=names,
            cwd=root).check()
    return files


class Guest:
    """Has cgroup v2 alone, busybox and sonde."""

    def __init__(self, kernel, folder, qemu_options=(), cpus=2):
        self.kernel = kernel
        self._cpus = cpus
        self._folder = folder
        self._qemu_options = (*kernel.architecture.qemu_options, *qemu_options)
        self._qemu = None
        self._originals = {}

    def _boot(self):
        architecture = self.kernel.architecture
        self._originals |= _write_initramfs(self.kernel, self._folder / "initramfs")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.settimeout(BOOT_TIMEOUT)
            self._port = ours.makefile("rwb")
            self._qemu = Process(
                f"qemu-system-{architecture.machine}", *self._qemu_options, "-accel", "tcg",
                "-smp", self._cpus, "-m", "1G", "-nodefaults", "-display", "none", "-no-reboot",
                "-serial", "stdio", "-device", "virtio-serial-pci",
                "-chardev", f"socket,id=jobs,fd={theirs.fileno()}",
                "-device", "virtserialport,chardev=jobs",
                "-kernel", self.kernel.folder / "image", "-initrd", self._folder / "initramfs",
                "-append", f"console={architecture.console} loglevel=5 panic=-1 no_timer_check",
                pass_fds=[theirs.fileno()])
            theirs.close()
            if self._port.readline() != b"ready\n":
                raise ConnectionError("it stopped")
            ours.settimeout(TIMEOUT)

    def stop(self):
        """Returns what the console showed. The next script boots it again."""
        if not self._qemu:
            return ""
        with self._qemu as qemu:
            self._qemu = None
            return qemu.stdout[-6000:] + qemu.stderr

    def locate(self, path):
        """The file on the host that the guest's file is a copy of, or ''."""
        return self._originals.get(path, "")

    def _exchange(self, job):
        self._port.write(b"%d\n%s" % (len(job), job))
        self._port.flush()
        size = self._port.readline()
        if not size:
            raise ConnectionError("it stopped")
        return self._port.read(int(size))

    def _ask(self, job, tries=3):
        """A boot that fails is tried again, since nothing of sonde has run by then."""
        has_booted = False
        try:
            if not self._qemu:
                self._boot()
            has_booted = True
            return self._exchange(job)
        except OSError as error:
            console = self._qemu.stdout if self._qemu else ""
            shown = self.stop()
            if tries > 1 and (not has_booted or STALE_CODE.search(console)):
                return self._ask(job, tries - 1)
            failure = "gave no answer" if has_booted else "did not boot"
            raise AssertionError(f"{self.kernel} {failure}: {error}\n{shown}") from None

    def run(self, script, programs=()):
        """Runs the script under `sh -e`, with those programs on its PATH, and gives an Outcome."""
        folder = Path(tempfile.mkdtemp(prefix="job-", dir=self._folder))
        (folder / "script").write_text(script)
        job = io.BytesIO()
        with tarfile.open(fileobj=job, mode="w", format=tarfile.GNU_FORMAT) as archive:
            archive.add(folder / "script", "job/script")
            for program in programs:
                archive.add(program, f"bin/{program.name}")
                self._originals[f"/bin/{program.name}"] = program
        answer = self._ask(job.getvalue())
        run("tar", "-x", "-C", folder, input=answer).check()
        assert not int((folder / "tainted").read_text()) & HARMED, (
            f"the kernel warned or oopsed:\n{self.stop()}")
        leftovers = (folder / "leftovers").read_text()
        assert not leftovers, f"{leftovers}\n{self.stop()}"
        return Outcome(["sh", "-ec", script], int((folder / "status").read_text()),
                       (folder / "stdout").read_bytes(),
                       (folder / "stderr").read_text(errors="backslashreplace"), folder)
