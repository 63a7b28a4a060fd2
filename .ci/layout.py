"""Checks that each folder includes only what it may, that libraries stay in their folders, and
that the core names no runtime or source."""

import re
import sys
from pathlib import Path

BELOW_CAPTURE = "worker elf proc container profile dwarf unwind symbolize sampler include"
BELOW_CAPTURE += " runtime source labels"

# What a folder may include besides itself. Those under user/ may also include base and os.
MAY_INCLUDE = {
    "vmlinux": "",
    "include": "",
    "bpf": "include vmlinux runtime source",
    "user/base": "",
    "user/os": "",
    "user/worker": "",
    "user/elf": "",
    "user/proc": "",
    "user/container": "",
    "user/profile": "",
    "user/dwarf": "elf",
    "user/unwind": "elf worker include",
    "user/symbolize": "elf dwarf worker",
    "user/format": "profile",
    "user/sampler": "include",
    "user/source": "include sampler runtime profile proc worker elf symbolize",
    "user/runtime": "elf worker proc unwind symbolize sampler include",
    "user/labels": "elf worker proc profile runtime sampler include",
    "user/capture": BELOW_CAPTURE,
    "user/store": "profile format",
    "user/http": "format",
    "user/export": "profile format store http",
    "user/agent": "capture profile format store http export",
    "user/top": "profile format",
    "user/cli": BELOW_CAPTURE + " format capture store agent top",
}

# Headers of libraries and generated code, and the only folders that may include them.
CONFINED = {
    r"<(curses|term)\.h>": "user/top",
    r"<bpf/.*>": "bpf user/sampler user/source",
    r'["<][\w/]+\.skel\.h.': "user/source",
    r'["<]\w+\.pb-c\.h.|<protobuf-c/.*>': "user/format user/export user/labels",
    r"<microhttpd\.h>|<curl/.*>": "user/http",
    r"<(gelf|libelf)\.h>|<elfutils/.*>": "user/elf user/dwarf user/unwind user/symbolize",
}

# Each runtime and source is known only in its own folders and in the list of its kind.
CORE = ("bpf/", "include/", "user/sampler/", "user/capture/", "user/runtime/", "user/source/")
PLUGGED_IN = {
    "python": ("bpf/runtime/python.h", "user/runtime/python/", "include/runtimes.h"),
    **{rf"(?<![a-z]){name}": (f"bpf/runtime/{name}.h", f"user/runtime/{name}/",
                              "include/runtimes.h", "user/runtime/perf_map/")
       for name in ("ruby", "php", "perl")},
    "jvm|java(?!script)|hotspot": ("bpf/runtime/jvm.h", "user/runtime/jvm/", "include/runtimes.h",
                                   "user/runtime/perf_map/"),
    r"\bnode|\bv8|javascript": ("bpf/runtime/node.h", "user/runtime/node/", "include/runtimes.h",
                                "user/runtime/perf_map/"),
    "perf.map": ("user/runtime/perf_map/", "include/runtimes.h"),
    "off.?(the.)?cpu": ("bpf/source/off_cpu/", "user/source/off_cpu/", "user/source/events.c"),
}
# This has the names of the functions in which each language waits.
KNOW_ALL = ("user/source/off_cpu/cause.c",)

INCLUDE = re.compile(r'\s*#\s*include\s*("[^"]+"|<[^>]+>)')


def fault_in(folder, header):
    for pattern, folders in CONFINED.items():
        if re.fullmatch(pattern, header):
            return None if folder in folders.split() else f"only for {folders}"
    if header.startswith("<"):
        return None
    target, slash, rest = header.strip('"').partition("/")
    if not slash or ".." in rest:
        return 'write it as "folder/file.h"'
    allowed = [Path(folder).name, *MAY_INCLUDE[folder].split()]
    if folder.startswith("user/"):
        allowed += ["base"] if folder == "user/base" else ["base", "os"]
    return None if target in allowed else f"{folder} may include only {', '.join(allowed)}"


def misplaced_names(path, line):
    for pattern, places in PLUGGED_IN.items():
        match = re.search(pattern, line, re.IGNORECASE)
        if match and path.startswith(CORE) and not path.startswith(places + KNOW_ALL):
            yield f"'{match[0]}' belongs only in {', '.join(places)}"


def faults():
    for top in ("vmlinux", "include", "bpf", "user"):
        for path in sorted(Path(top).rglob("*.[ch]")):
            folder = "/".join(path.parts[:2]) if top == "user" else top
            if folder not in MAY_INCLUDE:
                yield f"{path}: add {folder} to the table in .ci/layout.py"
                continue
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                for fault in misplaced_names(str(path), line):
                    yield f"{path}:{number}: {fault}"
                match = INCLUDE.match(line)
                if match and (fault := fault_in(folder, match[1])):
                    yield f"{path}:{number}: {match[1]}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
