"""An old Go and a new one."""

import functools
import glob
import json
import re
import shutil
import tempfile

from support import BUILD
from support.processes import run
from support.programs import GO_ENVIRONMENT

# Fetched as a module, which Go checks against its checksum database.
FETCHED = "golang.org/toolchain@v0.0.1-go1.24.4.linux-{}"


def minor_version(go):
    said = run(go, "version", env={"GOTOOLCHAIN": "local"}).check().stdout
    return int(re.search(r"go1\.(\d+)", said)[1])


@functools.cache
def _installed():
    found = {*glob.glob("/usr/lib/go-1.*/bin/go"), shutil.which("go")} - {None}
    assert found, "no Go: install golang-go"
    return sorted(found, key=minor_version)


def oldest_go():
    """The distribution's, as a rule."""
    return _installed()[0]


def go_pprof(*arguments):
    """The distribution's Go has it ready, while a new Go would spend a minute building it."""
    return run(oldest_go(), "tool", "pprof", *arguments, env=GO_ENVIRONMENT,
               timeout=300).check().stdout


@functools.cache
def fetched_go():
    go = _installed()[-1]
    module = FETCHED.format(run(go, "env", "GOARCH").check().stdout.strip())
    with tempfile.TemporaryDirectory() as folder:
        result = run(go, "mod", "download", "-json", module, cwd=folder, timeout=600,
                     env={"GOPATH": BUILD / "go-path", "GOFLAGS": "-modcacherw"}).check()
    root = json.loads(result.stdout)["Dir"]
    run("chmod", "-R", "+x", f"{root}/bin", f"{root}/pkg/tool").check()
    return f"{root}/bin/go"


def newest_go():
    """One that has profile-guided optimization."""
    go = _installed()[-1]
    return go if minor_version(go) >= 21 else fetched_go()
