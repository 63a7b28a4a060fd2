"""Each sample is named by what its process had mapped at that moment."""

import os
import shutil
import signal

import pytest

from support import SONDE, roots
from support.dead_mount import with_dead_mount
from support.processes import run, wait_for
from support.profile import Profile, parse_folded
from support.sampling import assert_share

SAME_ADDRESSES = "-no-pie -Wl,--build-id=none"


@pytest.fixture
def lives(fixture):
    return lambda name="work", extra="": fixture(
        "stacks/lives", extra=f"-pthread -DNAME={name} {extra}", output=name)


@pytest.fixture
def plugin(fixture):
    return lambda name: fixture("stacks/plugin", extra=f"-shared -fPIC -DNAME={name}",
                                output=f"{name}.so")


@pytest.fixture
def resume(tmp_path):
    """Lets a process go on from the pause at which it says that word."""
    def go_on(process, word):
        process.wait_for_output(word)
        (tmp_path / word).touch()

    return go_on


def assert_halves(profile, first, second):
    assert_share(profile, first, 0.5)
    assert_share(profile, second, 0.5)


@pytest.mark.parametrize("case", ["then_exec", "thread_execs"])
def test_exec_at_the_same_addresses(record, lives, unwind, case):
    a, b = lives("in_a", SAME_ADDRESSES), lives("in_b", SAME_ADDRESSES)
    profile = record(a, case, 300, b, "once", 300, options=unwind)
    assert_halves(profile, ["hot", "in_a", "then_exec"], ["hot", "in_b", "once", "main"])
    for name in ("in_a", "in_b"):
        assert {sample.labels["comm"] for sample in profile.matching(name)} == {name}


def test_reused_pid(record, lives, unwind):
    a, b = lives("in_a", SAME_ADDRESSES), lives("in_b", SAME_ADDRESSES)
    profile = record(lives(), "same_pid", 300, a, b, options=unwind)
    assert_halves(profile, ["hot", "in_a", "once", "main"], ["hot", "in_b", "once", "main"])
    assert len({sample.labels["pid"] for sample in profile.matching("hot")}) == 1


def test_another_library_in_the_same_place(record, lives, plugin, unwind):
    profile = record(lives(), "plugins", 300, plugin("in_a"), plugin("in_b"), options=unwind)
    assert len(set(profile.stdout.split())) == 1, "the libraries lay in different places"
    assert_halves(profile, ["in_a", "run", "plugins"], ["in_b", "run", "plugins"])


def test_swap_that_sonde_sleeps_through_is_never_misnamed(start_record, lives, plugin, unwind,
                                                          resume):
    recording = start_record(lives(), "plugins", 200, plugin("in_a"), "-swap", plugin("in_b"),
                             "-done", options=unwind)
    recording.wait_for_output("swap")
    recording.send(signal.SIGSTOP)
    resume(recording, "swap")
    resume(recording, "done")
    recording.send(signal.SIGCONT)
    profile = recording.finish()
    assert_halves(profile, "in_a",
                  lambda sample: sample.has("in_b") or sample.truncated == "stale_mapping")


def test_children_that_only_fork(record, lives, unwind, stacks):
    profile = record(lives(), "forks", 5, 40, options=unwind)
    stacks(profile, "hot", lives()).assert_whole(["hot", "work", "in_child", "forks", "main"])
    assert len(profile.by("pid")) > 30


def test_processes_of_5_ms_are_whole_and_named(record, fixture, unwind, stacks):
    spin = fixture("spin")
    profile = record("sh", "-c", f"for i in $(seq 60); do {spin} 5; done", options=unwind)
    stacks(profile, "hot", spin).assert_whole(["hot", "mid", "outer", "main"])
    roots.assert_whole(profile)


@pytest.fixture
def record_asleep(start_record, unwind, resume):
    """Records a script that runs from its start to its end while sonde is stopped."""
    def capture(script):
        recording = start_record(
            "sh", "-c", f"echo go; until [ -e go ]; do sleep 0.01; done; {script}; echo done",
            options=unwind)
        recording.wait_for_output("go\n")
        recording.send(signal.SIGSTOP)
        resume(recording, "go")
        wait_for(lambda: "done" in recording.stdout, "the script to end")
        recording.send(signal.SIGCONT)
        return recording.finish()

    return capture


def test_processes_that_ended_before_sonde_ran_again(record_asleep, fixture, stacks):
    spin = fixture("spin")
    profile = record_asleep(f"for i in $(seq 20); do {spin} 5; done")
    stacks(profile, "hot", spin).assert_whole(["hot", "mid", "outer", "main"])


@pytest.mark.parametrize("fate", ["deleted", "replaced", "kept"])
def test_binary_is_the_running_one(spawn, start_record, lives, unwind, stacks, resume, tmp_path,
                                   fate):
    path = tmp_path / "a program (deleted)" if fate == "kept" else tmp_path / "a program"
    shutil.copy(lives("in_a"), path)
    process = spawn(path, "paused")
    process.wait_for_output("ready")
    if fate != "kept":
        path.unlink()
    if fate == "replaced":
        shutil.copy(lives("in_b"), path)
    recording = start_record(options=[*unwind, "-F", 999, "-p", process.pid])
    resume(process, "ready")
    resume(process, "done")
    profile = recording.finish()
    stacks(profile, "hot", profile.mappings[0].path).assert_complete(
        ["hot", "in_a", "paused", "main"])
    assert profile.mappings[0].path.startswith(str(tmp_path / "a program"))


def test_binary_replaced_after_its_process_ended_gives_no_wrong_names(record_asleep, lives,
                                                                      tmp_path):
    shutil.copy(lives("in_a"), tmp_path / "program")
    profile = record_asleep(f"./program once; rm program; cp {lives('in_b')} program")
    assert not profile.count("in_b") and profile.stats["truncated"]["unreadable_file"] > 100
    assert "its file was deleted, replaced" in profile.stderr


@pytest.mark.parametrize("damage", ["truncated", "overwritten"])
def test_library_damaged_mid_capture_is_left_unnamed(start_record, lives, plugin, unwind, resume,
                                                     tmp_path, damage):
    library = tmp_path / "library.so"
    shutil.copy(plugin("in_a"), library)
    recording = start_record(lives(), "keeps_plugin", 200, library, options=unwind)
    recording.wait_for_output("loaded")
    library.write_bytes(b"" if damage == "truncated" else plugin("in_b").read_bytes())
    resume(recording, "loaded")
    profile = recording.finish()
    names = {frame.name for frame in profile.frames if frame.module == "library.so"}
    assert names and all(name.startswith("library.so+0x") for name in names), names
    assert_share(profile, ["hot", "work", "keeps_plugin", "main"], 0.5)
    assert "overwritten while it was mapped" in profile.stderr


def test_debug_file_truncated_mid_capture(start_record, lives, unwind, resume, tmp_path):
    program, debug = tmp_path / "program", tmp_path / "program.debug"
    run("objcopy", "--only-keep-debug", lives(), debug).check()
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", lives(), program).check()
    recording = start_record(program, "paused", options=unwind)
    resume(recording, "ready")
    recording.wait_for_output("done")
    os.truncate(debug, 2000)
    resume(recording, "done")
    profile = recording.finish()
    assert profile.share(lambda sample: sample.names[0].startswith("program+0x")) > 0.8, profile
    roots.assert_whole(profile)


@pytest.mark.parametrize("attached", ["before", "after"])
def test_worker_outlives_the_main_thread(spawn, start_record, lives, unwind, stacks, resume,
                                         attached):
    process = spawn(lives(), "main_exits", 1300, "leaving")
    options = [*unwind, "-F", 199, "-p", process.pid]
    process.wait_for_output("leaving")
    recording = start_record(options=options) if attached == "before" else None
    resume(process, "leaving")
    wait_for(lambda: ") Z " in open(f"/proc/{process.pid}/stat").read(), "the main thread's exit")
    recording = recording or start_record(options=options)
    resume(process, "ready")
    resume(process, "done")
    stacks(recording.finish(), "hot", lives()).assert_whole(
        ["hot", "work", "paused", "orphaned_worker"])


@pytest.mark.root
@pytest.mark.parametrize("entry", ["stat", "maps"])
def test_process_whose_proc_entry_never_answers_holds_up_no_other(spawn, fixture, tmp_path, entry):
    """Both wait for an exec, which may itself wait for a filesystem."""
    stuck, other = (spawn(fixture("spin"), 600000) for _ in range(2))
    # LeakSanitizer would wait for ever to stop the thread that is left in that filesystem.
    run(*with_dead_mount(f"/proc/{stuck.pid}/{entry}"), SONDE, "record", "-F", 999,
        "-p", f"{stuck.pid},{other.pid}", "--", fixture("spin"), 1000,
        cwd=tmp_path, env={"LSAN_OPTIONS": "detect_leaks=0"}).check()
    profile = Profile.load(tmp_path / "profile.pb.gz")
    named = {sample.labels["pid"] for sample in profile.matching(["hot", "mid", "outer", "main"])}
    assert named == {other.pid} and profile.by("pid")[stuck.pid], profile


def test_thread_names_are_valid_text_everywhere(record, lives, unwind, tmp_path):
    cut_letter = ("a" * 14 + "é").encode()
    profile = record(lives(), "named", 60, b"\xff\xfe", cut_letter, "a;b\n\x1b[2J",
                     options=[*unwind, "--threads", "-o", "out.folded"])
    workers = profile.matching("named_worker")
    assert {sample.labels["thread"] for sample in workers} >= {
        "\ufffd\ufffd", "a" * 14 + "\ufffd", "a;b\n\x1b[2J"}
    assert {sample.labels["comm"] for sample in workers} == {"work"}
    assert len({sample.labels["tid"] for sample in workers}) == 3
    folded = parse_folded((tmp_path / "out.folded").read_bytes().decode("utf-8"))
    assert sum(folded.values()) == profile.total and "\x1b" not in profile.stderr


@pytest.mark.alone
def test_ten_thousand_threads(record, lives, unwind):
    profile = record(lives(), "many_threads", 0, 10000, options=[*unwind, "--threads"])
    assert len(profile.by("tid")) > 50
    roots.assert_whole(profile)


@pytest.mark.parametrize("attached", ["before", "after"])
@pytest.mark.alone
def test_a_hundred_thousand_mappings(spawn, start_record, lives, unwind, mode, stacks, resume,
                                     attached):
    # Reading the list of mappings is paced, and takes sonde a quarter of a second each time.
    command = [lives(), "many_mappings", 2500 if mode == "auto" else 1500, 100000]
    if attached == "before":
        process = recording = start_record(*command, options=[*unwind, "-F", 199])
    else:
        process = spawn(*command)
        process.wait_for_output("ready")
        recording = start_record(options=[*unwind, "-F", 199, "-p", process.pid])
    for word in "ready", "done":
        resume(process, word)
    profile = recording.finish()
    assert mode == "copy" or profile.stats["walked_in_kernel"] > profile.total / 10, profile.stats
    stacks(profile, "hot", lives()).assert_whole(
        ["hot", "work", "paused", "many_mappings", "main"])


def test_code_that_was_moved(record, lives, unwind, stacks):
    stacks(record(lives(), "moves_code", options=unwind), "hot", lives()).assert_whole(
        ["hot", "work", "[anon]", "moves_code", "main"])


def test_lost_records_are_counted_and_made_up_for(start_record, lives, unwind, stacks, resume):
    recording = start_record(
        "sh", "-c", "echo go; until [ -e go ]; do sleep 0.01; done; "
        f"for i in $(seq 100); do /bin/true; done; exec {lives()} paused",
        options=[*unwind, "--map-size", "events=8k"])
    recording.wait_for_output("go\n")
    recording.send(signal.SIGSTOP)
    resume(recording, "go")
    recording.wait_for_output("ready")
    recording.send(signal.SIGCONT)
    resume(recording, "ready")
    resume(recording, "done")
    profile = recording.finish()
    stacks(profile, "hot", lives()).assert_whole(["hot", "work", "paused", "main"])
    assert profile.stats["process_record_gaps"] and profile.stats["process_records_lost"] > 100
    assert "dropped records of processes" in profile.stderr
