"""What `make install` and `make deb` deliver, and the set-up on systems without apt."""

import os
import pty
import re
import select
import shutil

import pytest

from support import BUILD, REPOSITORY
from support.package import build_package
from support.processes import run, wait_for

pytestmark = pytest.mark.unsanitized

COMPLETIONS = REPOSITORY / "packaging/completions"
SETUP = REPOSITORY / "packaging/setup.sh"
ON_PATH = {"PATH": f"{BUILD}:{os.environ['PATH']}"}


def make(*arguments, folder=BUILD):
    return run("make", "-C", REPOSITORY, f"O={folder}", *arguments, timeout=600)


def files_under(folder):
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o777
            for path in folder.rglob("*") if path.is_file()}


def test_install_puts_each_file_under_the_prefix_and_uninstall_takes_it_away(tmp_path):
    where = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/tools"]
    make("install", *where).check()
    assert files_under(tmp_path / "a stage/opt/tools") == {
        "bin/sonde": 0o755, "share/man/man1/sonde.1": 0o644,
        "share/bash-completion/completions/sonde": 0o644, "share/zsh/site-functions/_sonde": 0o644,
        "lib/systemd/system/sonde-agent.service": 0o644, "lib/sysusers.d/sonde.conf": 0o644}
    unit = (tmp_path / "a stage/opt/tools/lib/systemd/system/sonde-agent.service").read_text()
    assert "\nExecStart=/opt/tools/bin/sonde agent\n" in unit
    make("uninstall", *where).check()
    assert not files_under(tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg")
def test_package_has_the_binarys_version_and_declares_its_libraries(tmp_path, tmp_path_factory):
    run("dpkg-deb", "--raw-extract", build_package(tmp_path_factory), tmp_path).check()
    control = dict(re.findall(r"^(\S+): (.*)", (tmp_path / "DEBIAN/control").read_text(), re.M))
    assert run(tmp_path / "usr/bin/sonde", "--version").stdout == f"sonde {control['Version']}\n"
    assert all(name in control["Depends"] for name in ("libbpf", "libdw", "libcapstone"))
    assert (tmp_path / "usr/share/man/man1/sonde.1.gz").exists()
    assert (tmp_path / "usr/lib/systemd/system/sonde-agent.service").exists()


def test_missing_tool_is_named_with_the_command_that_installs_it(tmp_path):
    result = make("PROTOC_C=no-such-protoc", folder=tmp_path).check(2)
    assert "missing: the program no-such-protoc" in result.stderr
    assert "apt-get install protobuf-c-compiler" in result.stderr


@pytest.fixture
def shell(request, spawn, tmp_path):
    """shell(text) types the text and a tab into a real shell, and gives the line that results."""
    (tmp_path / "functions").mkdir()
    shutil.copy(COMPLETIONS / "sonde.zsh", tmp_path / "functions/_sonde")
    (tmp_path / "symbols").mkdir()
    (tmp_path / "symptom.pb.gz").touch()
    command, preparation = {
        "bash": (["bash", "--norc", "-i"], f". {COMPLETIONS}/sonde.bash"),
        "zsh": (["zsh", "-f", "-i"],
                "bindkey -e; fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D"),
    }[request.param]
    master, terminal = pty.openpty()
    spawn(*command, stdin=terminal, stdout=terminal, stderr=terminal,
          env={**ON_PATH, "TERM": "xterm", "HOME": tmp_path})

    def answered(name):
        while select.select([master], [], [], 0)[0]:
            os.read(master, 4096)
        return (tmp_path / name).exists()

    def type_line(text):
        os.write(master, f"{text}; mv line ready\n".encode())
        wait_for(lambda: answered("ready"), f"{command[0]} to answer", timeout=30)
        line = (tmp_path / "ready").read_text()
        (tmp_path / "ready").unlink()
        return line.strip().rstrip("/")

    type_line(f"{preparation}; touch line")
    # Control-A and control-E go to the line's start and end.
    yield lambda text: type_line(f"{text}\t\x01echo \x05 >line")
    os.close(master)
    os.close(terminal)


@pytest.mark.parametrize("shell", ["bash", "zsh"], indirect=True)
def test_completion_knows_commands_options_and_values(shell):
    for typed, rest in [("sonde rec", "ord"), ("sonde record --user", "-only"),
                        ("sonde record --unwind co", "py"), ("sonde record -f fo", "lded"),
                        ("sonde record --debug-dir sym", "bols"),
                        ("sonde record -o symp", "tom.pb.gz"), ("sonde addr2line --js", "on"),
                        ("sonde record -a -- sha256s", "um")]:
        assert shell(typed) == typed + rest


@pytest.mark.parametrize("manager, query, install, wanted", [
    ("dnf", "rpm", "-y install", {"elfutils-devel", "binutils-devel", "gcc-c++", "clang"}),
    ("apk", "apk", "add", {"elfutils-dev", "musl-dev", "linux-headers", "g++", "clang"}),
])
def test_setup_asks_other_package_managers_for_what_is_missing(tmp_path, manager, query, install,
                                                               wanted):
    """The package manager is a stand-in, on which only gcc is installed."""
    for name in ("dirname", "sed", "sort", "tr"):
        (tmp_path / name).symlink_to(shutil.which(name))
    stand_in = f'case "$*" in "{install} "*) echo "ran $*" ;; *" gcc") ;; *) exit 1 ;; esac'
    for name, script in {manager: stand_in, query: stand_in, "id": "echo 0"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    stderr = run(SETUP, "build", "demo", env={"PATH": tmp_path}).check().stderr
    asked = set(re.search(f"^ran {install} (.*)", stderr, re.M)[1].split())
    assert wanted <= asked and not asked & {"gcc", "libdw-dev", "zlib1g-dev"}
