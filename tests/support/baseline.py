"""An earlier sonde, built from git's history, that today's must stay compatible with and beat."""

import os
import shutil
from functools import cache

from support import BUILD, REPOSITORY
from support.locks import locked
from support.processes import run

COMMIT = "ef64fc6cb67242f7711304be30c30a9b9cdc38a5"
NAME = COMMIT[:7]
MISSING = f"git's history does not reach {NAME} here"
# Under sudo the repository is another user's.
_GIT = ["git", "-c", f"safe.directory={REPOSITORY}", "-C", REPOSITORY]


@cache
def is_at_hand():
    """A shallow clone or a tarball lacks the commit."""
    return bool(shutil.which("git")) and not run(*_GIT, "cat-file", "-e", COMMIT).status


def build(optimized):
    """The path of the binary, which is kept in the build folder."""
    folder = BUILD / f"baseline-{NAME}-{'optimized' if optimized else 'unoptimized'}"
    with locked(folder):
        if not (folder / "build/sonde").exists():
            sources = run(*_GIT, "archive", COMMIT).check().data
            run("tar", "-x", "--no-same-owner", "-C", folder, input=sources).check()
            run("make", "-C", folder, f"-j{os.cpu_count()}", "O=build", "WERROR=",
                *([] if optimized else ["CFLAGS=-O0"]), env={"MAKEFLAGS": None},
                timeout=900).check()
    return folder / "build/sonde"
