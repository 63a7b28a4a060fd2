"""Names in the running kernel."""

from bisect import bisect_right
from pathlib import Path

import pytest

from support import SONDE
from support.processes import run
from support.profile import Profile

READ_RANDOM = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=60"]


def in_bpf(sample):
    """In one that the fixture runs. Those of any sonde also run in it, at its exec and exit."""
    return sample.frames[0].module == "[bpf]" and any("test_run" in name for name in sample.names)


def test_kernel_frames_have_the_symbol_that_kallsyms_puts_before_them(record):
    rows = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    starts = sorted(int(row[0], 16) for row in rows if row[1] in "tTwW")
    listed = {(int(row[0], 16), row[2]) for row in rows}
    frames = [each for each in record(*READ_RANDOM).frames
              if each.module == "[kernel.kallsyms]" and not each.inlined]
    assert len(frames) > 10
    for each in frames:
        assert (starts[bisect_right(starts, each.address) - 1], each.system_name) in listed


@pytest.mark.alone
def test_bpf_program_that_came_and_went_keeps_its_name(fixture, record):
    """An address that two programs had has no name. This program is too large to lie among the
    host's others, which the kernel packs into areas of 2 MiB."""
    profile = record(fixture("symbols/bpf_churn.c", extra="-DINSTRUCTIONS=120000"), "alone")
    assert profile.count(in_bpf) > 100, profile
    assert all(sample.names[0].endswith("_alone") for sample in profile.matching(in_bpf)), profile


def test_bpf_programs_that_shared_an_address_never_get_each_others_name(fixture, record):
    profile = record(fixture("symbols/bpf_churn.c"), "first", "second", "third")
    assert profile.share(in_bpf) > 0.5, profile
    for sample in profile.matching(in_bpf):
        name = sample.names[0]
        assert name.endswith("_" + sample.labels["thread"]) or name.startswith("[bpf]+0x"), sample


@pytest.mark.root
def test_hidden_addresses_leave_kernel_frames_unnamed_with_one_warning(tmp_path):
    (tmp_path / "zeros").write_text("0000000000000000 T _stext\n0000000000000000 T vfs_read\n")
    result = run("unshare", "--mount", "sh", "-ec", 'mount --bind zeros /proc/kallsyms; exec "$@"',
                 "sh", SONDE, "record", "--", *READ_RANDOM, cwd=tmp_path).check()
    profile = Profile.load(tmp_path / "profile.pb.gz")
    names = {each.name for each in profile.frames if each.is_kernel and each.module != "[bpf]"}
    assert names and all(name.startswith("[kernel.kallsyms]+0x") for name in names)
    assert result.stderr.count("warning: kernel frames have no names") == 1
    assert "kptr_restrict" in result.stderr


def test_matching_vmlinux_gives_lines_at_the_capture_or_later(record, sonde, tmp_path):
    """Its one function covers the kernel's text, at another address as under KASLR."""
    plain = record(*READ_RANDOM)
    (mapping,) = (each for each in plain.mappings if each.path == "[kernel.kallsyms]")
    leaf = max(plain.samples, key=lambda sample: sample.count).frames[0]
    (tmp_path / "kernel.s").write_text(f"""
        .globl _stext; _stext: .skip {leaf.address - mapping.start}
        .file 1 "/src/random.c"; .loc 1 42
        .type {leaf.system_name}, @function; {leaf.system_name}: nop; .size {leaf.system_name}, 1
        """)

    def lines_with(build_id):
        run("gcc", "-g", "-nostdlib", "-static", "kernel.s", "-o", "vmlinux",
            f"-Wl,--build-id=0x{build_id},-Ttext=0x7000000", cwd=tmp_path).check()
        sonde("symbolize", plain.path, "-o", "later.pb.gz", "--debug-dir", tmp_path).check()
        later = Profile.load(tmp_path / "later.pb.gz")
        return {(each.name, each.file, each.line) for each in later.frames
                if each.is_kernel and each.line}

    assert lines_with("0123456789abcdef") == set()
    assert lines_with(mapping.build_id) == {(leaf.name, "/src/random.c", 42)}
    again = record(*READ_RANDOM, options=["--debug-dir", tmp_path])
    assert str(tmp_path / "vmlinux") in str(again.stats["modules"])
