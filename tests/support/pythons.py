"""The CPythons installed here whose frames sonde reads, and those frames in a sample."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from glob import glob
from pathlib import Path

from support import FIXTURES

WORK = FIXTURES / "runtimes/work.py"
MINORS = range(8, 16)
DESCRIBE = ("import json, sys, sysconfig as c; print(json.dumps([sys.executable, "
            "sys.version_info[1:3], c.get_path('include'), c.get_config_var('Py_GIL_DISABLED')]))")


@dataclass(frozen=True)
class Python:
    path: str
    minor: int
    patch: int
    headers: str
    is_free_threaded: bool

    def __str__(self):
        return f"3.{self.minor}.{self.patch}" + "t" * self.is_free_threaded


@cache
def installed():
    """This one, those of the system and of pyenv, and any in SONDE_PYTHONS, which is as PATH."""
    pyenv = os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")
    paths = [sys.executable, *filter(None, os.environ.get("SONDE_PYTHONS", "").split(":"))]
    for minor in MINORS:
        for folder in ("/usr/bin", "/usr/local/bin", f"{pyenv}/versions/3.{minor}.*/bin"):
            paths += sorted(glob(f"{folder}/python3.{minor}"))
    found = {}
    for path in dict.fromkeys(map(os.path.realpath, paths)):
        program, version, headers, is_free_threaded = json.loads(
            subprocess.check_output([path, "-I", "-c", DESCRIBE]))
        python = Python(program, *version, headers, bool(is_free_threaded))
        if python.minor in MINORS:
            found.setdefault(str(python), python)
    return list(found.values())


def python_frames(sample):
    return [frame for frame in sample.frames if frame.module == "[python]"]


def own_names(sample):
    """Those of work.py, from the leaf. Before 3.11 a function's name has no class in it."""
    return [frame.name.rpartition(".")[2] for frame in python_frames(sample)
            if frame.file == str(WORK)]


def line_of(text):
    """The number of the one line of work.py that ends so."""
    lines = WORK.read_text(encoding="utf-8").splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(text)]
    return number
