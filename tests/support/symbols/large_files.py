"""Real files with much DWARF, from the distribution's debug packages."""

import glob

from support.symbols.oracle import build_id_path


def _installed(pattern, package):
    found = sorted(glob.glob(pattern))
    assert found, f"no {pattern}: install {package}"
    return found[-1]


def libc():
    return build_id_path("/usr/lib/debug", _installed("/lib/*-linux-gnu/libc.so.6", "libc6"))


def libpython():
    return _installed("/usr/lib/*/libpython3.*d.so.1.0", "libpython3-dbg")


def libstdcxx():
    return _installed("/usr/lib/*/debug/libstdc++.so.6", "libstdc++6-12-dbg")


def all_of_them(build):
    """By name, a function that gives the path. `build` is Programs.build."""
    return {"libc": libc, "libpython": libpython, "libstdc++": libstdcxx,
            "rust": lambda: build("symbols/generics.rs")}
