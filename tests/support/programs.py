"""Compiles the programs in tests/fixtures."""

import shlex
import tempfile
from pathlib import Path

from support import BUILD, FIXTURES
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
    def __init__(self, folder):
        self._folder = folder
        self._built = {}

    def build(self, name, flags=None, compiler=None, extra=(), output=None):
        """The path of the program, built once; copy it before changing it.

        `flags` replace the language's defaults and `extra` adds to them; each is a list or one
        string. The file is called `output`, or else after its source.
        """
        source = _source(name)
        default_compiler, default_flags = LANGUAGES[source.suffix]
        compiler = _words(compiler or default_compiler)
        flags = _words(default_flags if flags is None else flags) + _words(extra)
        key = (source, compiler, flags, output)
        if key not in self._built:
            folder = Path(tempfile.mkdtemp(prefix=f"{source.stem}-", dir=self._folder))
            folder.chmod(0o755)
            program = folder / (output or source.stem)
            if source.suffix == ".go":
                command = [*compiler, "build", "-o", program, *flags, source]
            else:
                command = [*compiler, source, "-o", program, *flags]
            run(*command, cwd=folder, env=GO_ENVIRONMENT, timeout=300).check()
            self._built[key] = program
        return self._built[key]
