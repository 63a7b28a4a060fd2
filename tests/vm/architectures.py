"""For each architecture: how to emulate it, and sonde, busybox and the C library built for it."""

import os
import platform
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support import BUILD, REPOSITORY
from support.locks import locked
from support.processes import run
from vm.archive import Archive, cached

RELEASE = "bookworm"


@dataclass(frozen=True)
class Architecture:
    name: str  # Debian's
    machine: str  # as `uname -m` has it
    qemu_options: tuple
    console: str
    loader: str
    hardening: str  # the compiler's flag that protects return addresses
    walked_ms: int  # how long a program runs so that the kernel walks many of its stacks

    @property
    def triple(self):
        return f"{self.machine}-linux-gnu"

    @property
    def compiler(self):
        return f"{self.triple}-gcc"

    @cached_property
    def busybox(self):
        def fill(folder):
            with Archive(RELEASE, self.name) as archive:
                archive.unpack(["busybox-static"], folder)

        return cached(f"busybox-{self.name}", fill) / "bin/busybox"

    @cached_property
    def c_library(self):
        """The files that a dynamically linked fixture needs, by their paths in the guest."""
        def find(name):
            return Path(run(self.compiler, f"-print-file-name={name}").check().stdout.strip())

        return {self.loader: find(Path(self.loader).name), "/lib/libc.so.6": find("libc.so.6")}

    def _cross_settings(self):
        needed = run(REPOSITORY / "packaging/setup.sh", "--list", "build", "static").check()
        # The C library comes with the cross compiler.
        libraries = sorted({name for name in needed.stdout.split() if name.endswith("-dev")}
                           - {"libc6-dev"})

        def fill(folder):
            with Archive(RELEASE, self.name) as archive:
                archive.unpack(libraries, folder)

        root = cached(f"libraries-{self.name}-{zlib.crc32(str(libraries).encode()):08x}", fill)
        search = f"{root}/usr/lib/{self.triple}/pkgconfig:{root}/usr/share/pkgconfig"
        return [f"CROSS_COMPILE={self.triple}-", f"CPPFLAGS=-isystem {root}/usr/include",
                f"PKG_CONFIG=env PKG_CONFIG_LIBDIR={search} pkg-config",
                f"LDFLAGS=-L{root}/usr/lib/{self.triple}"]

    @cached_property
    def sonde(self):
        """The static binary, brought up to date."""
        folder = BUILD / f"static-{self.name}"
        cross = self._cross_settings() if self.machine != platform.machine() else []
        with locked(folder):
            run("make", "-C", REPOSITORY, f"-j{os.cpu_count()}", f"O={folder}", "STATIC=1",
                "CFLAGS=-O2", *cross, env={"MAKEFLAGS": None}, timeout=900).check()
        return folder / "sonde"


AMD64 = Architecture("amd64", "x86_64", ("-machine", "q35", "-cpu", "Nehalem"), "ttyS0",
                     "/lib64/ld-linux-x86-64.so.2", "-fcf-protection", 1500)
# This processor signs return addresses, with an algorithm that is cheap to emulate.
ARM64 = Architecture("arm64", "aarch64",
                     ("-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"), "ttyAMA0",
                     "/lib/ld-linux-aarch64.so.1", "-mbranch-protection=standard", 4000)
