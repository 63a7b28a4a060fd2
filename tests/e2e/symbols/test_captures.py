"""Names in real captures, where an address must first become an offset in the right file."""

import pytest

from support.processes import run, wait_for
from support.sampling import assert_nearly_all
from support.symbols.examples import (HOT_LOOP, build_chain, build_library, copy, keep_debug,
                                      marked, strip)
from support.symbols.oracle import build_id, build_id_path, function
from support.symbols.toolchains import go_pprof

CHAIN = ["hot", "mid", "outer", "main"]


def link_with(library):
    return [library, f"-Wl,-rpath,{library.parent}"]


def assert_chain(profile):
    """Of the samples in the program's own code."""
    in_hot = profile.matching("hot")
    assert_nearly_all(profile, CHAIN)
    assert not profile.count("decoy"), profile
    assert all(sample.has(CHAIN) for sample in in_hot), profile
    expected = [*HOT_LOOP, ("mid", *marked("chain.c", "mid-calls")),
                ("outer", *marked("chain.c", "outer-calls"))]
    assert any(all((each.name, each.file, each.line, each.start_line)[:len(wanted)] == wanted
                   for each, wanted in zip(sample.frames, expected)) for sample in in_hot), profile


@pytest.mark.parametrize("linker, form", [
    (linker, form) for linker in ("bfd", "gold", "lld", "mold")
    for form in ("-pie", "-no-pie", "-static", "-static-pie", "-shared")
    if (linker, form) != ("gold", "-static-pie")])  # which gold cannot link
def test_chain_from_each_linker(fixture, record, linker, form):
    flags = f"-fuse-ld={linker} -fno-toplevel-reorder {form}"
    if form == "-shared":
        library = build_chain(fixture, flags + " -fPIC -DAS_LIBRARY", output="libchain.so")
        assert_chain(record(fixture("symbols/chain_caller.c", extra=link_with(library))))
    else:
        assert_chain(record(build_chain(fixture, flags)))


def test_mapping_has_the_build_id_and_says_what_it_has(fixture, record, tmp_path):
    def flags_of(program):
        mapping = record(program).mappings[0]
        assert mapping.build_id == build_id(program)
        return mapping.has_functions, mapping.has_filenames, mapping.has_line_numbers

    program = build_chain(fixture)
    assert flags_of(program) == (True, True, True)
    assert flags_of(strip(program, tmp_path / "a", how="--strip-debug")) == (True, False, False)
    assert flags_of(strip(program, tmp_path / "b")) == (False, False, False)


def test_stripped_code_groups_by_function_and_the_summary_says_why(fixture, record, tmp_path):
    library = build_library(fixture, "-fno-toplevel-reorder")
    link = keep_debug(library, tmp_path / "store/libsample.debug")
    stripped = strip(library, tmp_path / library.name, link)
    program = fixture("symbols/library_caller.c", extra=link_with(stripped))
    profile = record(program, "static")
    unnamed = f"libsample.so+{function(library, 'hidden_hot').start:#x}"
    assert_nearly_all(profile, [unnamed, "entry", "main"])
    assert not profile.count("small_export")
    assert profile.stats["frames_named"] < profile.stats["frames"]
    (module,) = (each for each in profile.stats["modules"] if each["path"] == str(stripped))
    assert "no debug file libsample.debug" in str(module)
    assert "stripped" in profile.stderr and "--debug-dir" in profile.stderr

    named = record(program, "static", options=["--debug-dir", link.parent])
    assert_nearly_all(named, ["hidden_hot", "entry", "main"])


@pytest.mark.parametrize("build_ids", ["none", "0x0123456789abcdef"])
def test_two_programs_that_no_build_id_tells_apart_keep_their_own_names(
        fixture, record, tmp_path, build_ids):
    first = fixture("spin", extra=f"-Wl,--build-id={build_ids}", output="first")
    second = tmp_path / "second"
    run("objcopy", "--redefine-sym", "hot=two", first, second).check()
    profile = record("sh", "-c", f"{first} 100; {second} 100")
    seen = profile.by(lambda sample: (sample.labels["comm"], *{"hot", "two"} & set(sample.names)))
    assert {key for key in seen if len(key) > 1} == {("first", "hot"), ("second", "two")}


def test_loop_through_a_stub(fixture, record):
    program = fixture("symbols/library_caller.c", extra=link_with(build_library(fixture)))
    profile = record(program, "stub")
    assert profile.count(["small_export@plt", "call_stub", "main"]), profile
    assert not profile.count(["_init", "call_stub"])


def test_loop_in_the_vdso(fixture, record):
    program = fixture("symbols/library_caller.c", extra=link_with(build_library(fixture)))
    profile = record(program, "clock")
    in_vdso = profile.matching(lambda sample: sample.has("read_clock") and
                               sample.user_frames[0].module == "[vdso]")
    assert sum(sample.count for sample in in_vdso) > profile.total / 3, profile
    assert all(sample.has(["clock_gettime", "read_clock", "main"]) for sample in in_vdso), profile
    assert any(sample.user_names[0] == "clock_gettime" for sample in in_vdso), profile


def test_pprof_shows_cpp_names_whole(fixture, record):
    profile = record(fixture("symbols/templates.cpp"))
    name = "shapes::(anonymous namespace)::Box<long>::hot"
    (frame,) = {(each.name, each.system_name[:3]) for each in profile.frames if each.name == name}
    assert frame == (name, "_ZN")
    top = go_pprof("-top", profile.path)
    assert name in top and "shapes::run<long>" in top


@pytest.mark.alone
def test_5000_short_lived_binaries_are_named_and_none_stays_open(fixture, start_record, tmp_path):
    image = fixture("symbols/brief.c", extra="-nostdlib -static -mgeneral-regs-only").read_bytes()
    for number in range(5000):
        path = tmp_path / f"brief-{number}"
        path.write_bytes(image.replace(b"work_00000", b"work_%05d" % number))
        path.chmod(0o755)
    recording = start_record("sh", "-ec", "for each in brief-*; do ./$each; done; touch ran; "
                             "while [ ! -e finish ]; do sleep 0.1; done",
                             options=["-F", 2499])  # each runs for about a millisecond
    wait_for((tmp_path / "ran").exists, "the programs to run")

    def open_files():
        return [name for name in recording.open_files() if "brief-" in name]

    # A few that keep no mount busy may linger, in case they run again, until they are deleted.
    wait_for(lambda: len(open_files()) <= 256, "most files to be closed", timeout=30)
    for path in tmp_path.glob("brief-*"):
        path.unlink()
    wait_for(lambda: not open_files(), "the files to be closed", timeout=30)
    (tmp_path / "finish").touch()
    profile = recording.finish()
    named = {(frame.module, frame.name) for frame in profile.frames
             if frame.module.startswith("brief-") and frame.name not in ("_start", "call_kernel")}
    assert all(name == f"work_{int(module[6:]):05d}" for module, name in named)
    assert len(named) > 4500


def test_targets_own_root_is_searched_and_its_links_stay_inside(fixture, record, tmp_path):
    program = build_chain(fixture, "-static")
    root = tmp_path / "root"
    strip(program, root / "chain")
    on_host = keep_debug(program, tmp_path / "store/chain.debug")
    link = build_id_path(root / "usr/lib/debug", program)
    link.parent.mkdir(parents=True)
    link.symlink_to(on_host)
    assert not record("chroot", root, "/chain", 300).count("hot")
    copy(on_host, root / on_host.relative_to("/"))
    assert record("chroot", root, "/chain", 300).count(["step", "burn", "hot", "mid"])
