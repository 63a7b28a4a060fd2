"""The kernels that the tests boot."""

import lzma
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vm.architectures import AMD64, ARM64, Architecture
from vm.archive import Archive, cached

# With what they depend on, these go into the guest as /modules/NAME.ko, unless built in.
MODULES = ("virtio_pci", "virtio_console", "brd", "overlay")


def _copy_module(name, available, folder):
    """Leaves beside it NAME.needs, with the modules to load first."""
    if name not in available:
        return
    path = available[name]
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    listed = re.search(rb"\0depends=([\w,-]*)\0", data)[1].decode()
    needs = listed.replace("-", "_").replace(",", " ")
    (folder / f"{name}.ko").write_bytes(data)
    (folder / f"{name}.needs").write_text(needs)
    for other in needs.split():
        _copy_module(other, available, folder)


@dataclass(frozen=True)
class Kernel:
    series: str
    architecture: Architecture
    release: str  # Debian's
    metapackage: str
    walks_in_kernel: bool = True  # it has bpf_loop

    def __str__(self):
        return f"{self.series}-{self.architecture.name}"

    def _fetch(self, folder):
        with Archive(self.release, self.architecture.name) as archive, \
                tempfile.TemporaryDirectory(dir=folder) as unpacked:
            archive.unpack([archive.current(self.metapackage)], unpacked)
            shutil.copy(next(Path(unpacked).glob("boot/vmlinuz-*")), folder / "image")
            available = {path.name.split(".")[0].replace("-", "_"): path
                         for path in Path(unpacked).rglob("*.ko*")}
            (folder / "modules").mkdir()
            for name in MODULES:
                _copy_module(name, available, folder / "modules")

    @cached_property
    def folder(self):
        """Holds `image` and `modules`."""
        return cached("-".join(["linux", str(self), *MODULES]), self._fetch)


# The slowest comes first, so that the others run beside it.
KERNELS = [
    Kernel("6.1", ARM64, "bookworm-security", "linux-image-cloud-arm64"),
    Kernel("5.10", AMD64, "bullseye", "linux-image-cloud-amd64", walks_in_kernel=False),
    Kernel("6.12", AMD64, "bookworm-security", "linux-image-6.12-cloud-amd64"),
    Kernel("6.1", AMD64, "bookworm-security", "linux-image-cloud-amd64"),
]
