"""Debian's packages of any release and architecture, unpacked without touching the system."""

import os
import tempfile
from pathlib import Path

from support import BUILD
from support.locks import locked
from support.processes import run

CACHE = Path(os.environ.get("SONDE_VM_CACHE", BUILD / "vm")).resolve()
KEYRINGS = ("/usr/share/keyrings/debian-archive-keyring.gpg",
            "/usr/share/keyrings/debian-archive-removed-keys.gpg")
DOWNLOAD_TIMEOUT = 900


def cached(name, fill):
    """The cache's folder of that name; `fill(folder)` makes it the first time."""
    folder = CACHE / name
    with locked(CACHE / ".locks" / name):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE, prefix=".partial-") as scratch:
                partial = Path(scratch, name)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def _known_mirror(label):
    urls = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").stdout
    return next(iter(urls.split()), "").rstrip("/")


def _variable_for(release):
    return "DEBIAN_MIRROR_" + release.upper().replace("-", "_")


def _mirror(release):
    if chosen := os.environ.get(_variable_for(release)):
        return chosen
    main = os.environ.get("DEBIAN_MIRROR", "").rstrip("/") or _known_mirror("Debian")
    assert main, ("apt knows no Debian mirror, and the test kernels come from one. On Debian, "
                  "run `apt-get update`; elsewhere, set DEBIAN_MIRROR to a mirror's URL.")
    if release.endswith("-security"):
        return _known_mirror("Debian-Security") or f"{main}-security"
    return main


class Archive:
    """An apt of its own for one release and architecture, with freshly fetched lists."""

    def __init__(self, release, architecture):
        self._state = tempfile.TemporaryDirectory(prefix="sonde-apt-")
        self._root = root = Path(self._state.name)
        for folder in ("etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt"):
            (root / folder).mkdir(parents=True)
        (root / "etc/apt/sources.list").write_text(
            f"deb [target=Packages signed-by={','.join(KEYRINGS)}] {_mirror(release)} "
            f"{release} main\n")
        # The system's settings, such as its proxy, still hold; its hooks must not run.
        (root / "apt.conf").write_text(f"""
            Dir "{root}"; Dir::State::status "/dev/null"; Debug::NoLocking "true";
            APT::Architecture "{architecture}"; APT::Sandbox::User "root";
            #clear APT::Architectures;
            #clear APT::Update;
            APT::Architectures {{ "{architecture}"; }};
            Acquire::Retries "3";
            """)
        result = self._apt("apt-get", "--error-on=any", "update")
        assert result.status == 0, (f"{result!r}\nIf that mirror does not have {release}, set "
                                    f"{_variable_for(release)} to one that does.")

    def _apt(self, program, *arguments, **options):
        return run(program, "-c", self._root / "apt.conf", "-q", *arguments, env={"LC_ALL": "C"},
                   timeout=DOWNLOAD_TIMEOUT, **options)

    def current(self, metapackage):
        """The package that it stands for today."""
        lines = self._apt("apt-cache", "depends", metapackage).check().stdout.splitlines()
        return next(line.split()[-1] for line in lines if line.split()[0] == "Depends:")

    def unpack(self, packages, folder):
        """Those packages alone, without what they depend on."""
        with tempfile.TemporaryDirectory(dir=self._root) as downloads:
            self._apt("apt-get", "download", *packages, cwd=downloads).check()
            for package in Path(downloads).glob("*.deb"):
                run("dpkg-deb", "--extract", package, folder).check()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._state.cleanup()
