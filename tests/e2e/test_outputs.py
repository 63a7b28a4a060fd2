"""Where `sonde record` writes, in what format, and for whom.

Every profile that a test decodes has passed the strict checks of support/wire.py.
"""

import json
import os
import pty
import stat
import time
from collections import Counter

import pytest

from support import SONDE
from support.processes import run
from support.profile import Profile, parse_folded
from support.symbols.toolchains import go_pprof

pytestmark = pytest.mark.root

CHAIN = ["hot", "mid", "outer", "main"]
SUDO = {"SUDO_UID": 4321, "SUDO_GID": 8765}


@pytest.fixture
def spin(fixture):
    return ["--", fixture("spin"), 200]


def assert_is_of_spin(data):
    profile = Profile(data)
    assert profile.share(CHAIN) > 0.8, profile


def test_default_is_pprof_in_the_working_folder(sonde, spin, tmp_path):
    result = sonde("record", *spin).check()
    assert os.listdir(tmp_path) == ["profile.pb.gz"]
    assert_is_of_spin((tmp_path / "profile.pb.gz").read_bytes())
    assert result.data == b"" and "profile.pb.gz" in result.stderr


def test_each_extension_gets_its_format_of_the_same_samples(sonde, spin, tmp_path):
    sonde("record", "-o", "a.pb.gz", "-o", "b.pprof", "-o", "c.folded", *spin).check()
    assert sorted(os.listdir(tmp_path)) == ["a.pb.gz", "b.pprof", "c.folded"]
    assert (tmp_path / "a.pb.gz").read_bytes() == (tmp_path / "b.pprof").read_bytes()

    profile = Profile.load(tmp_path / "a.pb.gz")
    folded = parse_folded((tmp_path / "c.folded").read_text())
    assert sum(folded.values()) == profile.total
    in_hot = sum(count for stack, count in folded.items() if list(stack[:-5:-1]) == CHAIN)
    assert in_hot == profile.count(lambda sample: sample.names[:4] == CHAIN) > 0


def test_named_format_overrides_the_extension(sonde, spin, tmp_path):
    sonde("record", "-f", "folded", "-o", "out.pb.gz", *spin).check()
    assert any("hot" in stack for stack in parse_folded((tmp_path / "out.pb.gz").read_text()))


def test_standard_output_holds_the_profile_and_nothing_else(sonde, spin, tmp_path):
    assert_is_of_spin(sonde("record", "-o", "-", *spin).check().data)
    assert os.listdir(tmp_path) == []


def test_what_the_command_prints_stays_out_of_a_profile_on_standard_output(sonde, spin):
    result = sonde("record", "-o", "-", "--", "sh", "-c", 'echo chatter; exec "$@"', "sh",
                   *spin[1:]).check()
    assert_is_of_spin(result.data)
    assert "chatter" in result.stderr


def test_folded_stacks_go_through_a_pipe(spin, tmp_path):
    result = run("sh", "-c", '"$@" | cat', "sh", SONDE, "record", "-f", "folded", "-o", "-", *spin,
                 cwd=tmp_path).check()
    assert any("hot" in stack for stack in parse_folded(result.stdout))
    assert "\x1b" not in result.stderr and "\r" not in result.stderr


def test_pprof_is_not_poured_onto_a_terminal(tmp_path):
    master, terminal = pty.openpty()
    with open(master, "rb"), open(terminal, "wb") as stdout:
        result = run(SONDE, "record", "-o", "-", "--", "touch", "ran", stdout=stdout, cwd=tmp_path)
    assert "terminal" in result.check(2).stderr
    assert os.listdir(tmp_path) == []


def test_named_pipe_is_written_in_place(sonde, spawn, spin, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = spawn("cat", "pipe")
    sonde("record", "-o", "pipe", *spin).check()
    assert_is_of_spin(reader.wait().check().data)
    assert stat.S_ISFIFO((tmp_path / "pipe").stat().st_mode)


@pytest.fixture
def device(tmp_path):
    """Makes a twin of a node in /dev, so that no fault of sonde's can replace the real one."""
    def make(name):
        os.mknod(tmp_path / name, stat.S_IFCHR | 0o666, os.stat(f"/dev/{name}").st_rdev)
        if os.statvfs(tmp_path).f_flag & os.ST_NODEV:
            pytest.skip(f"{tmp_path} is mounted nodev")
        return tmp_path / name

    return make


def test_device_is_written_in_place_and_keeps_its_owner(sonde, spin, device):
    null = device("null")
    sonde("record", "-o", null, *spin, env=SUDO).check()
    assert stat.S_ISCHR(null.stat().st_mode) and null.stat().st_uid == 0


def test_output_that_fails_late_is_an_error_and_spares_the_others(sonde, spin, device, tmp_path):
    result = sonde("record", "-o", device("full"), "-o", "good.pb.gz", *spin).check(1)
    assert "No space left" in result.stderr
    assert_is_of_spin((tmp_path / "good.pb.gz").read_bytes())


def test_symbolic_link_is_followed_and_kept(sonde, spin, tmp_path):
    (tmp_path / "latest.pb.gz").symlink_to("real.pb.gz")
    sonde("record", "-o", "latest.pb.gz", *spin).check()
    assert (tmp_path / "latest.pb.gz").is_symlink()
    assert_is_of_spin((tmp_path / "real.pb.gz").read_bytes())


@pytest.mark.parametrize("options, status, words", [
    (["-o", "missing/out.pb.gz"], 1, ["missing/out.pb.gz", "No such file", "Create the folder"]),
    (["-o", "folder.pb.gz"], 1, ["folder.pb.gz", "Is a directory"]),
    (["-o", "file/out.pb.gz"], 1, ["file/out.pb.gz", "Not a directory"]),
    (["-o", "/proc/out.pb.gz"], 1, ["/proc/out.pb.gz"]),
    (["--stats", "missing/stats.json"], 1, ["missing/stats.json", "No such file"]),
    (["-o", "out.xyz"], 2, ["out.xyz", ".pb.gz", ".folded"]),
    (["-f", "xyz"], 2, ["xyz", "pprof", "folded"]),
    (["-o", ""], 2, ["empty"]),
    (["-o", "out.pb.gz", "-o", "./out.pb.gz"], 2, ["same file"]),
    (["-o", "out.pb.gz", "--stats", "out.pb.gz"], 2, ["same file"]),
], ids=lambda value: " ".join(value) if isinstance(value, list) and value[0][0] == "-" else "")
def test_bad_output_is_refused_before_the_command_runs(sonde, tmp_path, options, status, words):
    (tmp_path / "folder.pb.gz").mkdir()
    (tmp_path / "file").touch()
    result = sonde("record", *options, "--", "touch", "ran").check(status)
    assert all(word in result.stderr for word in words), result
    assert sorted(os.listdir(tmp_path)) == ["file", "folder.pb.gz"]


def test_failed_run_leaves_the_old_file_whole(sonde, tmp_path):
    (tmp_path / "profile.pb.gz").write_text("old")
    sonde("record", "--", "./no-such-program").check(127)
    assert os.listdir(tmp_path) == ["profile.pb.gz"]
    assert (tmp_path / "profile.pb.gz").read_text() == "old"


def test_killed_run_leaves_the_old_file_whole(spawn, tmp_path):
    (tmp_path / "profile.pb.gz").write_text("old")
    recorder = spawn(SONDE, "record", "--", "sh", "-c", "echo started; sleep 60")
    recorder.wait_for_output("started\n")
    recorder.end()
    assert os.listdir(tmp_path) == ["profile.pb.gz"]
    assert (tmp_path / "profile.pb.gz").read_text() == "old"


def test_old_file_is_replaced_by_rename_and_keeps_its_mode(sonde, spin, tmp_path):
    path = tmp_path / "profile.pb.gz"
    path.write_text("old")
    path.chmod(0o640)
    with path.open() as reader:
        sonde("record", *spin).check()
        assert reader.read() == "old"
    assert_is_of_spin(path.read_bytes())
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize("environment, owner", [(SUDO, (4321, 8765)), ({}, (0, os.getegid()))],
                         ids=["sudo", "root"])
def test_outputs_belong_to_whoever_ran_sudo(sonde, spin, tmp_path, environment, owner):
    sonde("record", "-o", "a.pb.gz", "-o", "b.folded", "--stats", "c.json", *spin,
          env=environment).check()
    owners = {path.name: (path.stat().st_uid, path.stat().st_gid) for path in tmp_path.iterdir()}
    assert owners == dict.fromkeys(["a.pb.gz", "b.folded", "c.json"], owner)


def test_stats_agree_with_the_profile(sonde, spin, tmp_path):
    stats = json.loads(sonde("record", "--stats", "-", *spin).check().stdout)
    profile = Profile.load(tmp_path / "profile.pb.gz")
    assert stats["samples"] == profile.total
    assert stats["complete"] == profile.count(lambda sample: not (sample.truncated or sample.lost))
    assert Counter(stats["truncated"]) == profile.by("truncated") - Counter({None: profile.total})
    assert 0 < stats["frames_named"] <= stats["frames"]
    assert stats.keys() >= {"lost", "walked_in_kernel", "finished_in_userspace", "modules",
                            "bpf_ns_per_sample", "bpf_map_bytes", "cpu_seconds", "peak_rss_bytes"}


def test_header_has_types_period_and_time(record, spin):
    before = time.time_ns()
    profile = record(*spin[1:], options=["-F", 500])
    assert profile.sample_types == [("samples", "count"), ("cpu", "nanoseconds")]
    assert (profile.period_type, profile.period) == (("cpu", "nanoseconds"), 2_000_000)
    assert before <= profile.time_ns <= time.time_ns() - profile.duration_ns
    assert profile.duration_ns >= 190_000_000


def test_main_binary_is_the_first_mapping_and_says_what_it_has(record, fixture):
    program = fixture("spin")
    profile = record(program, 200)
    main = profile.mappings[0]
    assert main.path == str(program)
    assert main.build_id and f"Build ID: {main.build_id}\n" in run("readelf", "-n", program).stdout
    assert main.has_functions and main.has_filenames and main.has_line_numbers


def test_mapping_without_debug_information_claims_no_lines(record, fixture):
    main = record(fixture("spin", extra="-g0"), 200).mappings[0]
    assert main.has_functions and not main.has_filenames and not main.has_line_numbers


def test_capture_with_no_samples_is_still_a_valid_profile(record, spawn):
    sleeper = spawn("sh", "-c", "echo ready; kill -STOP $$")
    os.waitid(os.P_PID, sleeper.pid, os.WSTOPPED)
    profile = record(options=["-p", sleeper.pid, "-d", "100ms"])
    assert profile.total == 0
    assert "Duration" in go_pprof("-raw", profile.path)


def test_go_pprof_shows_our_names_and_counts_without_the_binary(record, fixture, tmp_path):
    program = tmp_path / "gone"
    program.write_bytes(fixture("spin").read_bytes())
    program.chmod(0o755)
    profile = record(program, 300)
    program.unlink()

    top = go_pprof("-top", "-sample_index=samples", "-nodefraction=0", profile.path)
    rows = {words[5]: (int(words[0]), int(words[3])) for words in map(str.split, top.splitlines())
            if len(words) == 6 and words[0].isdigit()}
    assert "File: gone" in top
    assert rows["hot"][0] == profile.count(lambda sample: sample.names[0] == "hot") > 0
    for name in CHAIN:
        assert rows[name][1] == profile.count(name), top
    assert "spin.c:" in go_pprof("-top", "-lines", profile.path)
