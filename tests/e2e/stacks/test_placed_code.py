"""Code that was copied to anonymous pages, and ELF files that lie inside other files."""

import re
import signal

import pytest

from support.processes import run, wait_until_asleep

pytestmark = pytest.mark.root

PAGE = 4096
LIBRARY = "-DLIBRARY -fPIC -DNAME="


@pytest.fixture
def placed(fixture):
    return fixture("stacks/placed")


@pytest.fixture
def library(fixture):
    return lambda name: fixture("stacks/placed",
                                extra=f"{LIBRARY}{name} -shared -nostdlib -e entry").read_bytes()


def padded(data):
    return data + bytes(-len(data) % PAGE)


def test_moved_code_is_the_binarys_own(record_walked, placed, stacks, unwind):
    profile = record_walked(lambda ms: [placed, "moved", ms], options=unwind)
    stacks(profile, "hot", placed).assert_whole(["hot", "victim", "moved", "main"])


def test_code_that_was_moved_to_a_file_in_memory(record, placed, stacks):
    profile = record(placed, "moved_to_file", 300)
    stacks(profile, "hot", placed).assert_whole(["hot", "victim", "moved_to_file", "main"])


@pytest.mark.parametrize("linking", ["", "-no-pie", "-fuse-ld=lld"])
def test_code_that_was_moved_before_the_capture(start_record, spawn, fixture, stacks, linking):
    program = fixture("stacks/placed", extra=linking)
    process = spawn(program, "moved_earlier", 300)
    wait_until_asleep(process, "T")
    recording = start_record(options=["-F", 999, "-p", process.pid])
    process.send(signal.SIGCONT)
    stacks(recording.finish(), "hot", program).assert_whole(
        ["hot", "victim", "moved_earlier", "main"])


@pytest.mark.parametrize("case", ["changed", "changed_later"])
def test_other_code_at_a_binarys_addresses_lacks_its_names(record, placed, stacks, case):
    profile = record(placed, case, 300)
    stacks(profile, "hot", placed).assert_whole(["hot", "[anon]", case, "main"])
    if case == "changed_later":
        stacks(profile, "before", placed).assert_whole(["before", "victim", case, "main"])


def test_a_copy_that_stays_writable_is_not_trusted(record, placed):
    profile = record(placed, "changed_unseen", 150)
    assert profile.total > 100 and not profile.count("victim"), profile


def test_a_library_inside_an_archive(record_walked, placed, library, stacks, unwind, tmp_path):
    (tmp_path / "archive").write_bytes(b"PK".ljust(3 * PAGE) + library("inner"))
    profile = record_walked(lambda ms: [placed, "bundled", ms, "archive", 3 * PAGE, 3 * PAGE],
                            options=unwind)
    stacks(profile, "hot", placed, "archive!0x3000").assert_whole(
        ["hot", "inner", "entry", "bundled", "main"])


def test_two_libraries_in_one_mapping_keep_their_names(record, placed, library, stacks, tmp_path):
    first = bytes(PAGE) + padded(library("one"))
    (tmp_path / "archive").write_bytes(first + library("two"))
    profile = record(placed, "bundled", 150, "archive", 0, PAGE, len(first))
    for leaf, name, start in ("before", "one", PAGE), ("hot", "two", len(first)):
        stacks(profile, leaf, placed, f"archive!{start:#x}").assert_whole(
            [leaf, name, "entry", "bundled", "main"])


def test_a_library_that_a_program_carries(record, placed, library, stacks, tmp_path):
    launcher = padded(placed.read_bytes())
    bundle = tmp_path / "bundle"
    bundle.write_bytes(launcher + library("inner"))
    bundle.chmod(0o755)
    profile = record(bundle, "bundled", 300, bundle, len(launcher), len(launcher))
    stacks(profile, "hot", bundle, f"bundle!{len(launcher):#x}").assert_whole(
        ["hot", "inner", "entry", "bundled", "main"])


def test_an_object_file_that_is_run_as_it_is(record, placed, fixture, stacks):
    """This is the form of wasmtime's precompiled modules."""
    module = fixture("stacks/placed", extra=f"{LIBRARY}inner -c -falign-functions={PAGE}")
    text = int(re.search(r"\.text +PROGBITS +\w+ (\w+)",
                         run("readelf", "-SW", module).check().stdout)[1], 16)
    inner = int(re.search(r"(\w+) t inner", run("nm", module).check().stdout)[1], 16)
    profile = record(placed, "unlinked", 200, module, text + inner)
    stacks(profile, "hot", placed, module).assert_whole(["hot", "inner", "unlinked", "main"])
