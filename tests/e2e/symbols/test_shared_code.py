"""Functions that a linker or a compiler folded into one."""

import re

import pytest

from support.processes import run
from support.symbols.examples import SOURCES, bytes_of, keep_debug, marked, strip
from support.symbols.oracle import addr2line, functions

SIGN = " [and identical functions]"
LINKERS = ["lld", "gold", "mold"]
PAIRS = ["near", "far", "static", "far_static"]


def icf(linker):
    # gold and mold compare unwind entries too, and clang pads the last one of each file.
    return (f"-ffunction-sections -fuse-ld={linker} -Wl,--icf=all -fno-exceptions "
            "-fno-asynchronous-unwind-tables")


def build(fixture, flags, compiler="gcc", other=SOURCES / "twins_other.c"):
    return fixture("symbols/twins.c", compiler=compiler, extra=[other, *flags.split()])


def folded_bytes(program, pattern):
    """Of the one piece of code that is left of the functions whose symbols match."""
    (code,) = {range(symbol.start, symbol.start + symbol.size) for symbol in functions(program)
               if re.fullmatch(pattern, symbol.name)}
    return code


def names(program, addresses):
    return {frames[-1].function for frames in addr2line(program, addresses)[0]}


def assert_in_own_lines(frame):
    name = re.sub("<.*", "", frame.function.removesuffix(SIGN))
    source = frame.file.rpartition("/")[2]
    first, last = marked(source, name)[1], marked(source, f"end-{name}")[1]
    assert frame.start_line == first and (first <= frame.line <= last or not frame.line), frame


def assert_signed_with_own_lines(program, pattern, symbols=None):
    """Returns the chains of names."""
    answers, _ = addr2line(program, folded_bytes(symbols or program, pattern))
    assert len({frames[-1].function for frames in answers}) == 1
    assert any(frames[0].line for frames in answers)
    for frames in answers:
        assert frames[-1].function.endswith(SIGN), frames
        assert re.fullmatch(pattern, frames[-1].linkage_name), frames
        for frame in frames:
            assert_in_own_lines(frame)
    return {tuple(frame.function.removesuffix(SIGN) for frame in frames) for frames in answers}


@pytest.mark.parametrize("form", ["gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gsplit-dwarf",
                                  "clang -gdwarf-4", "clang -gdwarf-5"])
@pytest.mark.parametrize("linker", LINKERS)
def test_folded_code_has_one_functions_name_and_lines_and_the_sign(fixture, linker, form):
    compiler, flags = form.split()
    flags += " -fno-ipa-icf" if compiler == "gcc" else ""
    program = build(fixture, f"{flags} {icf(linker)}", compiler)
    chains = {pair: assert_signed_with_own_lines(program, pair + "_[12]") for pair in PAIRS}
    assert chains["near"] & {("helper_1", "near_1"), ("helper_2", "near_2")}
    assert names(program, bytes_of(program, "single")) == {"single"}
    assert names(program, bytes_of(program, "__internal")) == {"public"}


@pytest.mark.parametrize("flags, pairs", [("", ["static"]), ("-gdwarf-4", ["static"]),
                                          ("-flto", ["static", "far", "far_static"])])
def test_functions_that_gcc_folded(fixture, flags, pairs):
    program = build(fixture, f"-fipa-icf {flags}")
    for pair in pairs:
        assert_signed_with_own_lines(program, pair + "_[12]")
    assert names(program, bytes_of(program, "single")) == {"single"}


@pytest.mark.parametrize("compiler", ["g++ -fno-ipa-icf", "clang++"])
@pytest.mark.parametrize("linker", LINKERS)
def test_instances_of_a_template_are_folded_but_a_constructor_is_not(fixture, tmp_path, linker,
                                                                     compiler):
    program = fixture("symbols/twins_template.cpp", compiler=compiler, extra=icf(linker))
    chains = assert_signed_with_own_lines(program, "_Z4walk.*")
    assert chains & {("First::step", "walk<First>"), ("Second::step", "walk<Second>")}
    bare = strip(program, tmp_path / "bare", how="--strip-debug")
    assert names(bare, folded_bytes(program, "_Z4walk.*")) == {"walk<First>" + SIGN}
    for path in (program, bare):
        assert names(path, folded_bytes(program, "_ZN5BuiltC[12]El")) == {"Built::Built"}


@pytest.mark.parametrize("flags, pair", [*((icf(linker), "far") for linker in LINKERS),
                                         (icf("lld"), "far_static"), ("-fipa-icf", "static")])
def test_symbols_alone_give_the_sign(fixture, flags, pair):
    program = build(fixture, f"-g0 {flags}")
    assert names(program, folded_bytes(program, pair + "_[12]")) == {f"{pair}_1{SIGN}"}
    assert names(program, bytes_of(program, "__internal")) == {"public"}


def test_stripped_program_whose_linker_left_no_mark(fixture, tmp_path):
    program = build(fixture, icf("lld"))
    run("objcopy", "--remove-section=.comment", program, tmp_path / "plain").check()
    debug = keep_debug(tmp_path / "plain", tmp_path / "twins.debug")
    stripped = strip(tmp_path / "plain", tmp_path / "twins", link=debug)
    assert_signed_with_own_lines(stripped, "far_[12]", symbols=program)


def test_aliases_that_gcc_and_the_c_library_make_get_no_sign(fixture):
    program = fixture("symbols/twins_template.cpp",
                      extra="-static -fuse-ld=lld -fno-ipa-icf -fabi-compat-version=2")
    starts = [symbol.start for symbol in functions(program)]
    assert len(starts) - len(set(starts)) > 100
    assert sum(symbol.name.startswith("_Z3sum") for symbol in functions(program)) == 2
    assert not [name for name in names(program, starts) if name.endswith(SIGN)]


def test_copies_of_a_template_in_two_units_get_no_sign(fixture):
    flags = "-fno-ipa-icf -fabi-compat-version=2 -fuse-ld=gold".split()
    other = fixture("symbols/twins_template.cpp", output="other.o",
                    extra=[*flags, "-c", "-Dmain=other_main", "-DBuilt=OtherBuilt"])
    program = fixture("symbols/twins_template.cpp", extra=[other, *flags])
    (name,) = names(program, folded_bytes(program, "_Z3sum.*"))
    assert name.startswith("sum<") and not name.endswith(SIGN)


def test_twin_without_dwarf_does_not_get_the_others_file(fixture):
    other = fixture("symbols/twins_other.c", output="other.o",
                    extra="-g0 -c -ffunction-sections")
    program = build(fixture, icf("lld"), other=other)
    (frames,), _ = addr2line(program, folded_bytes(program, "far_[12]")[:1])
    assert (frames[-1].function, frames[-1].file) == ("far_2", str(SOURCES / "twins.c"))
