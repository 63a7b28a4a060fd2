"""`sonde symbolize` names a profile later, elsewhere and without root."""

import shutil
import tempfile
from pathlib import Path

import pytest

from support import SONDE
from support.processes import run
from support.profile import Profile
from support.symbols.examples import build_chain, copy, keep_debug, strip
from support.symbols.oracle import build_id_path

CHAIN = ["step", "burn", "hot", "mid", "outer", "main"]


@pytest.fixture
def symbolize(sonde, tmp_path):
    def name(profile, *options):
        result = sonde("symbolize", profile.path, "-o", "named.pb.gz", *options).check()
        named = Profile.load(tmp_path / "named.pb.gz")
        named.stderr = result.stderr
        assert named.total == profile.total
        return named

    return name


def by_place(profile):
    """The frames at each offset of each file."""
    return {(at.mapping.path, at.address - at.mapping.start + at.mapping.file_offset):
            [(each.name, each.system_name, each.file, each.line, each.start_line)
             for each in at.frames] for at in profile.locations if at.mapping}


def test_result_equals_naming_at_the_capture(fixture, record, symbolize, tmp_path):
    """A capture's own names are taken away, so that both are of the same samples."""
    stripped = strip(build_chain(fixture), tmp_path / "stripped")
    captured = record("sh", "-c", f"{build_chain(fixture)}; {stripped}; "
                      f"{fixture('symbols/templates.cpp')}", options=["--user-only"])
    blank = type(captured.message).FromString(captured.message.SerializeToString())
    for location in blank.location:
        if location.mapping_id:
            del location.line[:]
    captured.path.write_bytes(blank.SerializeToString())
    named = symbolize(captured)
    assert by_place(named) == by_place(captured)
    assert named.by(lambda each: tuple(each.names)) == captured.by(lambda each: tuple(each.names))


def test_no_symbolize_leaves_user_frames_to_a_user_without_root(fixture, record):
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        raw = record(copy(build_chain(fixture), folder), options=["--no-symbolize"])
        assert not raw.count("hot") and not raw.mappings[0].has_functions
        for name, source in (("sonde", SONDE), ("raw.pb.gz", raw.path)):
            shutil.copy(source, Path(folder, name))
        run("./sonde", "symbolize", "raw.pb.gz", "-o", "named.pb.gz", cwd=folder,
            user="nobody").check()
        named = Profile.load(Path(folder, "named.pb.gz"))
    assert named.count(CHAIN) and named.mappings[0].has_line_numbers


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("supplied", ["binary", "debug file", "debug file by name"])
def test_another_machine_needs_only_a_file_with_the_build_id(
        fixture, record, symbolize, tmp_path, supplied, linker):
    program = build_chain(fixture, f"-fuse-ld={linker}")
    profile = record(strip(program, tmp_path / "bin/chain"))
    copy(fixture("spin"), tmp_path / "bin/chain")
    refused = symbolize(profile)
    assert not refused.count("hot") and by_place(refused) == by_place(profile)
    assert "build ID mismatch" in refused.stderr and "--debug-dir" in refused.stderr

    if supplied == "binary":
        copy(program, tmp_path / "store/chain")
    else:
        keep_debug(program, tmp_path / "store/chain.debug" if supplied.endswith("name")
                   else build_id_path(tmp_path / "store", program))
    assert symbolize(profile, "--debug-dir", tmp_path / "store").count(CHAIN)


def test_names_are_kept_when_their_files_are_gone(fixture, record, symbolize, tmp_path):
    program = strip(build_chain(fixture), tmp_path / "chain", how="--strip-debug")
    profile = record(program)
    program.unlink()
    assert by_place(symbolize(profile)) == by_place(profile)


def test_file_without_a_build_id_is_used_with_a_warning(fixture, record, symbolize):
    program = build_chain(fixture, "-Wl,--build-id=none")
    named = symbolize(record(program, options=["--no-symbolize"]))
    assert named.count(CHAIN) and "has no build ID" in named.stderr


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "name one profile"),
    (["words"], 2, "-o FILE is missing"),
    (["words", "-o", "out.unknown"], 2, "out.unknown"),
    (["absent", "-o", "out.pb.gz"], 1, "absent"),
    (["words", "-o", "out.pb.gz"], 1, "words"),
    (["words", "-o", "out.pb.gz", "--debug-dir", "absent"], 2, "--debug-dir absent"),
])
def test_bad_input_is_explained_and_writes_nothing(sonde, tmp_path, arguments, status, message):
    (tmp_path / "words").write_text("not a profile")
    assert message in sonde("symbolize", *arguments).check(status).stderr
    assert not (tmp_path / "out.pb.gz").exists()
