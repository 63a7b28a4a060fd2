"""Names without DWARF: aliases, PLT stubs, stripped code and mangled names."""

import re

import pytest

from support.processes import run
from support.symbols.examples import build_library, bytes_of, copy, strip
from support.symbols.oracle import addr2line, function, functions, section

BARE = "-nostdlib -fuse-ld=lld"


def names_in(path, addresses):
    return {frames[-1].function for frames in addr2line(path, addresses)[0]}


def test_static_function_of_a_stripped_library_is_known_by_its_start(fixture, tmp_path):
    library = build_library(fixture, "-fno-toplevel-reorder")
    export, hidden = function(library, "small_export"), function(library, "hidden_hot")
    assert 0 <= hidden.start - (export.start + export.size) < 32
    stripped = strip(library, tmp_path / library.name)
    for name in ("hidden_hot", "hidden_cool"):
        assert names_in(stripped, bytes_of(library, name)) == {
            f"libsample.so+{function(library, name).start:#x}"}
    assert names_in(stripped, bytes_of(library, "small_export")) == {"small_export"}
    said = addr2line(stripped, [hidden.start])[1]
    assert "stripped" in said and "--debug-dir" in said


def test_exports_are_found_without_section_headers(fixture, tmp_path):
    library = build_library(fixture)
    bare = copy(library, tmp_path / "bare.so")
    run("llvm-objcopy", "--strip-sections", bare).check()
    assert names_in(bare, bytes_of(library, "entry")) == {"entry"}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_alias_that_a_programmer_calls_wins_with_and_without_dwarf(fixture, tmp_path, linker):
    library = build_library(fixture, f"-fuse-ld={linker}")
    for path in (library, strip(library, tmp_path / "stripped.so")):
        assert names_in(path, bytes_of(library, "__library_fetch")) == {"fetch"}


def test_ifunc_does_not_name_its_resolver(fixture):
    library = build_library(fixture)
    assert function(library, "chosen").start == function(library, "choose").start
    assert names_in(library, bytes_of(library, "choose")) == {"choose"}
    assert names_in(library, bytes_of(library, "fastest")) == {"fastest"}


@pytest.mark.parametrize("form", [
    "gcc -fuse-ld=bfd", "gcc -fuse-ld=gold", "gcc -fuse-ld=lld", "gcc -fuse-ld=mold",
    "gcc -Wl,-z,now", "gcc -fcf-protection -Wl,-z,ibtplt", f"gcc -m32 {BARE}",
    f"clang --target=aarch64-linux-gnu {BARE}",
    f"clang --target=aarch64-linux-gnu {BARE} -mbranch-protection=standard"])
def test_each_stub_is_named_after_what_it_leads_to(fixture, form):
    compiler, flags = form.split(" ", 1)
    library = build_library(fixture, flags, compiler)
    code = run("llvm-objdump", "--disassemble-symbols=call_through_stubs", library).check().stdout
    stubs = [int(target, 16) for target in re.findall(r"\t(?:call.?|bl)\t0x(\w+) <(?!__x86|call_)",
                                                      code)]
    answers, _ = addr2line(library, [stub + into for stub in stubs for into in (0, 4)])
    expected = ["second_import@plt", "chosen@plt", "first_import@plt"]
    if "-m32" in flags:  # its relocations keep the resolver's address elsewhere
        del expected[1], answers[2:4]
    elif compiler == "clang" and len(stubs) == 2:  # a new one calls the only choice directly
        del expected[1]
    assert [frames[0].function for frames in answers[::2]] == expected
    assert answers[::2] == answers[1::2]
    assert "_init" not in names_in(library, section(library, ".plt"))


def test_vdso_export_that_is_one_jump_names_its_target(fixture, tmp_path):
    def name_of_target(soname):
        library = build_library(fixture, f"-foptimize-sibling-calls -Wl,-soname,{soname}")
        return names_in(strip(library, tmp_path / "image"), bytes_of(library, "jumped_to")).pop()

    assert name_of_target("linux-vdso.so.1") == "only_jumps"
    assert name_of_target("libother.so").startswith("image+0x")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_are_readable_and_the_raw_ones_are_kept(fixture, compiler):
    program = fixture("symbols/templates.cpp", compiler=compiler)
    (raw,) = (each.name for each in functions(program) if "3hot" in each.name)
    answers, _ = addr2line(program, bytes_of(program, raw))
    assert {(frames[-1].function, frames[-1].linkage_name) for frames in answers} == {
        ("shapes::(anonymous namespace)::Box<long>::hot", raw)}
    (inlined,) = {frames[0].function for frames in answers if len(frames) > 1}
    assert re.fullmatch(r"shapes::\(anonymous namespace\)::Box<long.*>::hot.*::operator\(\)",
                        inlined)
