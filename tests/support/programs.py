"""Compiles the programs in tests/fixtures."""

import hashlib
import shlex
from pathlib import Path

from support import BUILD, FIXTURES
from support.locks import locked
from support.processes import run

C_FLAGS = ("-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")

# By extension: the compiler and the default flags.
LANGUAGES = {
    ".c": ("gcc", C_FLAGS),
    ".cpp": ("g++", C_FLAGS),
    ".go": ("go", ()),
    ".rs": ("rustc", ("-O", "-g")),
}

# Go works offline, and needs no home folder.
GO_ENVIRONMENT = {"GOCACHE": BUILD / "go-cache", "GOPATH": BUILD / "go-path", "GOFLAGS": None,
                  "GOTOOLCHAIN": "local", "GOPROXY": "off"}


def _words(flags):
    return tuple(shlex.split(flags) if isinstance(flags, str) else map(str, flags))


def _source(name):
    found = [path for path in (FIXTURES / name, *(FIXTURES / (name + end) for end in LANGUAGES))
             if path.is_file()]
    assert len(found) == 1, f"{len(found)} fixtures are called {name}"
    return found[0]


class Programs:
    """Several processes may share the folder."""

    def __init__(self, folder):
        self._folder = folder

    def build(self, name, flags=None, compiler=None, extra=(), output=None):
        """The path of the program, built once; copy it before changing it.

        `flags` replace the language's defaults and `extra` adds to them; each is a list or one
        string. The file is called `output`, or else after its source.
        """
        source = _source(name)
        default_compiler, default_flags = LANGUAGES[source.suffix]
        compiler = _words(compiler or default_compiler)
        flags = _words(default_flags if flags is None else flags) + _words(extra)
        key = hashlib.sha256(repr((source, compiler, flags, output)).encode()).hexdigest()[:10]
        folder = Path(self._folder, f"{source.stem}-{key}")
        program = folder / (output or source.stem)
        if source.suffix == ".go":
            command = [*compiler, "build", "-o", program, *flags, source]
        else:
            command = [*compiler, source, "-o", program, *flags]
        with locked(folder):
            if not program.exists():
                folder.chmod(0o755)
                run(*command, cwd=folder, env=GO_ENVIRONMENT, timeout=300).check()
        return program
