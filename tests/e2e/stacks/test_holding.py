"""When files are opened, and when they are let go of."""

import shutil
import signal
from pathlib import Path

import pytest

from support.processes import wait_for


@pytest.fixture
def lives(fixture):
    return fixture("stacks/lives", extra="-pthread", output="work")


def test_no_freed_memory_is_used(record, lives):
    spoiled = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0", "MALLOC_PERTURB_": 165}
    assert record(lives, "forks", 5, 40, env=spoiled).count(["hot", "work", "in_child"])


@pytest.mark.parametrize("count", [900, 20000])
@pytest.mark.alone
def test_unmapped_files_do_not_hold_up_the_samples(record, lives, stacks, count):
    profile = record(lives, "churns", 1200, count)
    stacks(profile, "hot", lives).assert_whole(["hot", "work", "once", "churns", "main"])


def test_generated_code_in_a_file_that_keeps_changing(record, lives, unwind, stacks):
    stacks(record(lives, "writes_code", options=unwind), "hot", lives).assert_whole(
        ["hot", "work", "[anon]", "writes_code", "main"])


def test_child_that_was_gone_does_not_spoil_its_parent(spawn, start_record, lives, tmp_path):
    program = Path(shutil.copy(lives, tmp_path))
    process = spawn(program, "child_first")
    process.wait_for_output("forking")
    program.unlink()
    recording = start_record(options=["-F", 999, "-p", process.pid])
    recording.send(signal.SIGSTOP)
    (tmp_path / "forking").touch()
    process.wait_for_output("ready")
    recording.send(signal.SIGCONT)
    for word in ("ready", "done"):
        (tmp_path / word).touch()
    assert recording.finish().count(["hot", "work", "paused", "child_first", "main"]) > 100


def test_parent_does_not_hold_its_childs_root(spawn, start_record, lives, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    process = spawn(lives, "child_chroots", 500, root)
    process.wait_for_output("forking")
    # The child is then nearly sure to be sampled before its parent, which only waits.
    recording = start_record(options=["-F", 19, "-p", process.pid])
    (tmp_path / "forking").touch()
    process.wait_for_output("done")
    wait_for(lambda: str(root) not in recording.open_files(), "sonde to let go", 20)
    (tmp_path / "done").touch()
    assert recording.finish().count(["hot", "work", "in_child"])


def test_unloaded_library_is_let_go_of(start_record, lives, fixture, tmp_path):
    library = Path(shutil.copy(fixture("stacks/plugin", extra="-shared -fPIC -DNAME=in_a",
                                       output="in_a.so"), tmp_path))
    recording = start_record(lives, "unloads", 400, library)
    wait_for(lambda: str(library) in recording.open_files(), "sonde to open the library")
    library.unlink()
    wait_for(lambda: f"{library} (deleted)" not in recording.open_files(), "sonde to let go", 20)
    (tmp_path / "done").touch()
    assert recording.finish().count(["in_a", "run", "plugins"]) > 200
