"""-e alloc."""

import glob
import os
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from support.events import total
from support.sampling import SIGMAS

TIMES = 200
TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
# The bytes of each call of a function of heap.c, and whether they stay in use.
IN_C = {"freed": (1000, False), "leaked": (1000, True), "zeroed": (1000, True),
        "aligned": (1000, False), "before_growing": (1000, False), "grown": (2000, True),
        "handed_over": (1000, False)}
IN_CPP = {**IN_C, "with_new": (1000, True), "deleted": (1000, False)}
BUILDS = {
    "glibc": (IN_C, {}),
    "musl": (IN_C, {"compiler": "musl-gcc"}),
    "c++": (IN_CPP, {"compiler": "g++ -x c++"}),
    "jemalloc": (IN_CPP, {"compiler": "g++ -x c++",
                          "extra": "-Wl,--no-as-needed -l:libjemalloc.so.2"}),
}


def assert_sites(profile, sites, times=TIMES):
    for name, (size, stays) in sites.items():
        seen = [total(profile, each, lambda sample, leaf=name: sample.names[0] == leaf)
                for each in TYPES]
        assert seen == [times, times * size, times * stays, times * size * stays], (name, profile)


@pytest.mark.parametrize("build", BUILDS)
def test_a_launched_command_has_every_call_and_what_was_never_freed(record, fixture, build):
    sites, options = BUILDS[build]
    profile = record(fixture("events/heap.c", **options), TIMES, options=["-e", "alloc", "-c", 1])
    assert [name for name, _ in profile.sample_types] == TYPES
    assert_sites(profile, {**sites, "in_child": (1000, True)})
    assert total(profile, "alloc_objects", ["leaked", "main"]) == TIMES
    assert "warning" not in profile.stderr
    libraries = [each.path for each in profile.mappings if "sonde-alloc" in each.path]
    assert not any(Path(path).exists() for path in libraries)


@pytest.mark.parametrize("build", ["glibc", "musl", "jemalloc"])
def test_a_running_process_is_probed_after_a_warning(spawn, start_record, fixture, build):
    sites, options = BUILDS[build]
    program = spawn(fixture("events/heap.c", **options), TIMES, "wait", stdin=PIPE)
    program.wait_for_output("ready")
    recording = start_record(options=["-e", "alloc", "-c", 1, "-p", program.pid])
    os.write(program.popen.stdin.fileno(), b"\n")
    profile = recording.finish()
    program.wait().check()
    assert "many times slower" in profile.stderr.split("Recording")[0]
    if build == "jemalloc":
        sites = {**sites, "with_new": (1000, False)}
        assert "operator new cannot be followed" in profile.stderr
    assert_sites(profile, sites)


def test_calls_are_sampled_by_their_bytes(record, fixture):
    profile = record(fixture("events/heap.c"), 20_000, options=["-e", "alloc", "-c", "64K"])
    assert profile.stats["samples"] < 4000
    for name in ("freed", "leaked", "grown"):
        size, stays = IN_C[name]
        allowed = SIGMAS * (20_000 * size * 65536) ** 0.5
        assert abs(total(profile, "alloc_space", name) - 20_000 * size) < allowed
        assert abs(total(profile, "alloc_objects", name) - 20_000) < allowed / size
        assert total(profile, "inuse_space", name) == stays * total(profile, "alloc_space", name)


def test_a_flood_from_many_sites_leaves_none_with_too_long_a_period(record, fixture):
    profile = record(fixture("events/sites"), options=["-e", "alloc"])
    sizes = [sample.values[1] for sample in profile.matching("main")]
    assert profile.stats["thinned"] and max(sizes) < (4 << 30) / 10, profile
    assert abs(sum(sizes) / (4 << 30) - 1) < 5 / len(sizes)**0.5, profile


def test_rust(record, fixture):
    profile = record(fixture("events/heap.rs"), options=["-e", "alloc", "-c", 1])
    seen = [total(profile, each, name) for name in ("heap::dropped", "heap::forgotten")
            for each in ("alloc_space", "inuse_space")]
    assert seen == [500_000, 0, 500_000, 500_000], profile


def test_a_program_that_loads_cpp_later_keeps_its_operators(record):
    profile = record(sys.executable, "-c", """if 1:
        import ctypes
        ctypes.CDLL("libstdc++.so.6")
        new = ctypes.CDLL(None)._Znwm
        new.restype = ctypes.c_void_p
        assert new(ctypes.c_size_t(50 << 20))
        """, options=["-e", "alloc"])
    assert total(profile, "inuse_space") >= 50 << 20


def test_a_command_that_cannot_be_preloaded_is_told_so(record, fixture):
    static = fixture("events/heap.c", extra="-static")
    assert "heap could not be preloaded" in record(static, 1, options=["-e", "alloc"]).stderr
    jemalloc, = glob.glob("/usr/lib/*/libjemalloc.so.2")
    own = record("sh", "-c", f"LD_PRELOAD={jemalloc}:$LD_PRELOAD /bin/true",
                 options=["-e", "alloc"])
    assert "true has a malloc of its own" in own.stderr
