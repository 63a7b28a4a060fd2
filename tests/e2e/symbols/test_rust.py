"""Names in what rustc builds."""

import re

import pytest

from support.symbols.examples import chains_in
from support.symbols.oracle import addr2line, functions


@pytest.mark.parametrize("mangling", ["default", "v0"])
def test_rust_names_are_readable_and_have_no_hash(fixture, mangling):
    extra = "-C symbol-mangling-version=v0" if mangling == "v0" else ""
    program = fixture("symbols/generics.rs", extra=extra)
    (raw,) = (each.name for each in functions(program) if "3hot" in each.name)
    assert raw.startswith("_R") or mangling == "default"
    chains, _ = chains_in(program, raw)
    assert {chain[-1][0] for chain in chains} == {
        "<generics::shapes::Counter<u32>>::hot" if raw.startswith("_R")
        else "generics::shapes::Counter<T>::hot"}
    everything = addr2line(program, [each.start for each in functions(program)])[0]
    unreadable = [frame.function for frames in everything for frame in frames
                  if re.search(r"^_ZN|^_R[A-Z]|::h[0-9a-f]{16}|\$LT\$|\.llvm\.", frame.function)]
    assert not unreadable
