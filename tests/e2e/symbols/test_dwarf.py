"""Lines and inline chains from every form of DWARF."""

import pytest

from support.processes import run
from support.symbols import large_files
from support.symbols.examples import (HOT_LOOP, SOURCES, build_chain, bytes_of, chains_in, copy,
                                      frame, marked)
from support.symbols.oracle import describe, disagreements, functions, section, seeded_addresses

FORMS = [
    "gcc -gdwarf-2", "gcc -gdwarf-3", "gcc -gdwarf-4",
    "gcc -gdwarf-5", "gcc -gdwarf64", "gcc -gz", "gcc -gz=zlib-gnu", "gcc -flto", "gcc -g3 -O0",
    "gcc -gsplit-dwarf", "gcc -gsplit-dwarf -gdwarf-4", "gcc -gsplit-dwarf -ffunction-sections",
    "gcc -gsplit-dwarf -gz", "gcc -fdebug-types-section -gdwarf-4",
    "clang -gdwarf-2", "clang -gdwarf-4", "clang -gdwarf-5", "clang -gline-tables-only",
    "clang -flto -fuse-ld=lld", "clang -flto=thin -fuse-ld=lld", "clang -gsplit-dwarf",
    "clang -gsplit-dwarf -gdwarf-4", "clang -gsplit-dwarf -ffunction-sections",
    *(f"gcc -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}"
      for linker in ("bfd", "gold", "lld", "mold")),
]
OTHER_LOOP = ("step", *marked("chain.h", "step-body"))


def assert_whole_chains(program, *options, symbols=None):
    chains, said = chains_in(program, "hot", *options, symbols=symbols)
    assert HOT_LOOP in chains, said
    assert "cannot be used" not in said
    chains, _ = chains_in(program, "other_entry", *options, symbols=symbols)
    assert any(chain[0][:3] == OTHER_LOOP and len(chain) == 2 for chain in chains), chains


def assert_as_llvm(program, reference=None):
    names = {symbol.name for symbol in functions(program)}
    addresses = [address for name in names & {"hot", "hot.cold", "mid", "main", "other_entry"}
                 for address in bytes_of(program, name)]
    assert len(addresses) > 100
    kinds = disagreements(program, addresses, reference)
    assert not kinds, describe(kinds)


@pytest.mark.parametrize("form", FORMS)
def test_each_frame_has_its_file_its_calls_line_and_its_start(fixture, form):
    compiler, flags = form.split(" ", 1)
    if "line-tables-only" in flags:
        flags += " -fdebug-info-for-profiling"  # for the start lines
    program = build_chain(fixture, flags, compiler)
    assert_whole_chains(program)
    # LLVM 14 misreads split units' ranges and takes a discarded function for real. It gets the same
    # code without those.
    if "-gsplit-dwarf" in flags:
        assert_as_llvm(program, build_chain(fixture, flags + " -gno-split-dwarf", compiler))
    elif "--gc-sections" in flags:
        assert_as_llvm(program, build_chain(fixture, flags + " -DNOTHING_TO_DISCARD", compiler))
    else:
        assert_as_llvm(program)


def test_strict_dwarf_2_has_lines_outside_the_one_range_of_its_unit(fixture):
    chains, _ = chains_in(build_chain(fixture, "-gdwarf-2 -gstrict-dwarf"), "main")
    assert ("main", *marked("chain.c", "main-calls")) in [chain[0][:3] for chain in chains]


def test_gcc_and_clang_objects_together_though_only_one_has_aranges(fixture):
    other = fixture("symbols/chain_other.c", compiler="clang", extra="-c", output="other.o")
    assert ".debug_aranges" not in run("readelf", "-SW", other).stdout
    program = fixture("symbols/chain.c", extra=[other])
    assert_whole_chains(program)
    assert_as_llvm(program)


@pytest.mark.parametrize("form", ["gcc -flto", "clang -flto -fuse-ld=lld"])
def test_function_inlined_from_another_unit_has_that_units_file(fixture, form):
    compiler, flags = form.split(" ", 1)
    chains, _ = chains_in(build_chain(fixture, flags, compiler), "mid")
    assert [frame("from_other_file", "chain_other.c", "other-body", "other"),
            frame("mid", "chain.c", "mid-calls-other", "mid")] in chains


def test_cold_part_belongs_to_its_function(fixture):
    chains, _ = chains_in(build_chain(fixture), "hot.cold")
    assert [frame("hot", "chain.c", "hot-cold", "hot")] in chains


def test_zstd_sections_are_read_whatever_the_age_of_libdw(fixture, tmp_path):
    program = build_chain(fixture)
    run("objcopy", "--compress-debug-sections=zstd", program, tmp_path / "packed").check()
    assert "ZSTD" in run("readelf", "-tW", tmp_path / "packed").stdout
    assert_whole_chains(tmp_path / "packed")


def test_unknown_compression_leaves_symbols_and_a_warning_with_the_cause(fixture, tmp_path):
    program = copy(build_chain(fixture, "-gz"), tmp_path / "chain")
    with open(program, "r+b") as file:
        file.seek(section(program, ".debug_info", in_file=True).start)
        file.write(b"\x09")
    chains, said = chains_in(program, "hot")
    assert chains == [[("hot", "", 0, 0)]]
    assert "warning" in said and "compression type 9 is not supported" in said


def split_build(folder, compiler, *flags):
    run(compiler, "-O2", "-g", "-gsplit-dwarf", *flags, "-c", SOURCES / "chain.c",
        SOURCES / "chain_other.c", cwd=folder).check()
    run(compiler, "chain.o", "chain_other.o", "-o", "chain", cwd=folder).check()
    return folder / "chain"


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_split_units_are_found_in_a_package(tmp_path, compiler, version, packer):
    program = split_build(tmp_path, compiler, f"-gdwarf-{version}")
    run(packer, "-e", program, "-o", tmp_path / "chain.dwp", cwd=tmp_path).check()
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    assert_whole_chains(program)


def test_split_unit_that_is_missing_or_stale_is_named_and_can_be_supplied(tmp_path):
    program = split_build(tmp_path, "gcc")
    (tmp_path / "moved").mkdir()
    (tmp_path / "chain.dwo").rename(tmp_path / "moved/chain.dwo")
    chains, said = chains_in(program, "hot")
    assert [("hot", *marked("chain.h", "step-body"), 0)] in chains
    assert f"{tmp_path}/chain.dwo is missing" in said and "--debug-dir" in said
    copy(tmp_path / "chain_other.dwo", tmp_path / "chain.dwo")
    assert "chain.dwo is from another build" in chains_in(program, "hot")[1]
    assert_whole_chains(program, "--debug-dir", tmp_path / "moved")


@pytest.mark.parametrize("options", [[], ["--relative"], ["--dwarf-5"]], ids=str)
def test_what_dwz_moved_to_a_shared_file_is_found(fixture, tmp_path, options):
    original = build_chain(fixture)
    programs = [copy(original, tmp_path / "bin" / name) for name in "ab"]
    shared = tmp_path / "shared.debug"
    run("dwz", "-m", shared, *options, *programs).check()
    assert "step" in run("readelf", "-p", ".debug_str", shared).stdout
    assert_whole_chains(programs[0])
    assert_as_llvm(programs[0], original)

    shared.unlink()
    chains, said = chains_in(programs[0], "hot")
    assert [("hot", *marked("chain.c", "hot-calls"))] in [[c[0][:3]] for c in chains]
    assert "dwz file is missing" in said


def test_function_nested_in_another_ones_description_is_found(fixture):
    program = fixture("symbols/templates.cpp")
    (name,) = (each.name for each in functions(program) if "nested" in each.name)
    file, line = marked("templates.cpp", "nested-body")
    chains, _ = chains_in(program, name)
    assert [("shapes::with_local_class(int)::Local::nested", file, line, line - 2)] in chains


@pytest.mark.parametrize("name", ["libc", "libpython", "libstdc++", "rust"])
def test_agrees_with_llvm_symbolizer_on_20000_addresses(fixture, name):
    path = large_files.all_of_them(fixture)[name]()
    kinds = disagreements(path, seeded_addresses(path, 20000))
    assert sum(map(len, kinds.values())) <= 100, describe(kinds)


def test_comparison_with_llvm_notices_a_difference(fixture):
    program = build_chain(fixture)
    kinds = disagreements(program, bytes_of(program, "hot"), build_chain(fixture, "-g0"))
    assert {"depth of inlining", "line"} <= set(kinds)
