"""The search for a stripped binary's debug file."""

import os

import pytest

from support.processes import run
from support.symbols.examples import HOT_LOOP, build_chain, chains_in, copy, keep_debug, strip
from support.symbols.oracle import build_id, build_id_path, function, functions

NO_ID = "-Wl,--build-id=none"
ONLY_SYMBOLS = [[("hot", "", 0, 0)]]


@pytest.fixture(params=["-Wl,--build-id", NO_ID], ids=["by build ID", "by CRC"])
def linked(request, fixture, tmp_path):
    """The whole program; a copy without DWARF that links to it; its debug file; a stale one."""
    program = build_chain(fixture, request.param)
    good = keep_debug(program, tmp_path / "store/chain.debug")
    stale = keep_debug(build_chain(fixture, request.param + " -O1"), tmp_path / "store/stale")
    return program, strip(program, tmp_path / "bin/chain", good, "--strip-debug"), good, stale


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "debug/{bin}", "debug"])
def test_link_is_followed_to_each_place(linked, tmp_path, place):
    _, stripped, good, _ = linked
    (tmp_path / "debug").mkdir()
    found = copy(good, tmp_path / place.format(bin=str(stripped.parent)[1:]) / good.name)
    chains, said = chains_in(stripped, "hot", "--debug-dir", tmp_path / "debug")
    assert HOT_LOOP in chains and f"DWARF in {found}" in said


@pytest.mark.parametrize("obstacle",
                         ["stale", "dangling", "fifo", "folder", "text", "loop", "zero"])
def test_bad_candidate_is_passed_over(linked, obstacle):
    program, stripped, good, stale = linked
    beside = stripped.parent / good.name
    make, reason = {
        "stale": (lambda: copy(stale, beside), "build ID mismatch" if build_id(program)
                  else "CRC mismatch"),
        "dangling": (lambda: beside.symlink_to("nowhere"), "no debug file chain.debug beside it"),
        "fifo": (lambda: os.mkfifo(beside), "not a regular file"),
        "folder": (beside.mkdir, "not a regular file"),
        "text": (lambda: beside.write_text("words"), "not an ELF file"),
        "loop": (lambda: beside.symlink_to(beside.name), "symbolic link"),
        "zero": (lambda: beside.symlink_to("/dev/zero"), "not a regular file"),
    }[obstacle]
    make()
    chains, said = chains_in(stripped, "hot")
    assert chains == ONLY_SYMBOLS
    assert reason in said and "/usr/lib/debug" in said
    copy(good, stripped.parent / ".debug" / good.name)
    assert HOT_LOOP in chains_in(stripped, "hot")[0]


def test_link_with_the_binarys_own_name_does_not_lead_to_itself(linked, tmp_path):
    program, _, good, _ = linked
    hidden = copy(good, tmp_path / "same/.debug/chain")
    stripped = strip(program, tmp_path / "same/chain", hidden)
    assert HOT_LOOP in chains_in(stripped, "hot", symbols=program)[0]


def test_build_id_comes_before_the_link_and_folders_are_taken_in_order(fixture, tmp_path):
    program = build_chain(fixture)
    stripped = strip(program, tmp_path / "chain", keep_debug(program, tmp_path / "chain.debug"))
    first, second = (keep_debug(program, build_id_path(tmp_path / name, program)) for name in "ab")
    options = ["--debug-dir", tmp_path / "a", "--debug-dir", tmp_path / "b"]
    for expected in (first, second, tmp_path / "chain.debug"):
        chains, said = chains_in(stripped, "hot", *options, symbols=program)
        assert HOT_LOOP in chains and f"DWARF in {expected}" in said
        expected.unlink()


def test_relative_folder_may_hold_links_to_elsewhere(fixture, sonde, tmp_path):
    program = build_chain(fixture)
    link = build_id_path(tmp_path / "links", program)
    link.parent.mkdir(parents=True)
    link.symlink_to(program)
    result = sonde("addr2line", "-e", strip(program, tmp_path / "chain"), "--debug-dir", "links",
                   hex(function(program, "hot").start)).check()
    assert "hot at " in result.stdout


def test_debug_file_of_another_program_with_the_same_build_id_is_refused(fixture, tmp_path):
    same_id = "-Wl,--build-id=0x0123456789abcdef"
    program = build_chain(fixture, same_id)
    keep_debug(fixture("spin", extra=same_id), build_id_path(tmp_path, program))
    chains, said = chains_in(strip(program, tmp_path / "chain", how="--strip-debug"), "hot",
                             "--debug-dir", tmp_path)
    assert chains == ONLY_SYMBOLS and "its code differs" in said


def test_debug_file_of_symbols_alone_still_gives_names(fixture, tmp_path):
    program = build_chain(fixture, "-g0")
    stripped = strip(program, tmp_path / "chain", keep_debug(program, tmp_path / "chain.debug"))
    assert chains_in(stripped, "hot", symbols=program)[0] == ONLY_SYMBOLS


def test_mini_debug_info_gives_static_names_beside_the_exported_ones(fixture, tmp_path):
    program = build_chain(fixture, "-Wl,--export-dynamic-symbol=mid -fuse-ld=lld")
    mini = keep_debug(program, tmp_path / "mini")
    run("objcopy", "--strip-all", "--keep-symbol=hot", mini).check()
    assert [symbol.name for symbol in functions(mini)] == ["hot"]
    run("xz", mini).check()
    stripped = strip(program, tmp_path / "chain")
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", stripped).check()

    chains, said = chains_in(stripped, "hot", symbols=program)
    assert chains == ONLY_SYMBOLS and "MiniDebugInfo" in said
    assert chains_in(stripped, "mid", symbols=program)[0] == [[("mid", "", 0, 0)]]
    unnamed = f"chain+{function(program, 'outer').start:#x}"
    assert chains_in(stripped, "outer", symbols=program)[0] == [[(unnamed, "", 0, 0)]]
