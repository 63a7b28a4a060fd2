"""Runs each fuzz target on its seeds, and then for SONDE_FUZZ_SECONDS on inputs of its own."""

import os
import re
import time
from pathlib import Path

import pytest

from fuzz import seeds
from support import BUILD
from support.processes import TIMEOUT, run

TARGETS = sorted(path.stem.removesuffix("_fuzz") for path in Path(__file__).parent.glob("*_fuzz.c"))
SECONDS = int(os.environ.get("SONDE_FUZZ_SECONDS", 0))
# The sanitized build has no coverage to steer by, but it can run given inputs.
FOLDER = BUILD / ("fuzz" if SECONDS else "sanitized")
IN_A_WORKER = {"elf_instructions", "elf_names", "elf_probes", "elf_rules", "go_table"}
LIMITS = ["-timeout=20", "-rss_limit_mb=3072", "-malloc_limit_mb=2560"]


def is_in_elfutils(report):
    """Whether the innermost frame that is not the C library's or a sanitizer's is elfutils'."""
    for frame in re.findall(r"^ +#\d+ .*", report, re.MULTILINE):
        if re.search(r"/lib(dw|elf)\b", frame):
            return True
        if re.search(r"\b(user|tests)/[\w/]+\.[ch]:", frame):
            return False
    return False


def test_only_a_fault_below_all_of_our_frames_is_put_down_to_elfutils():
    ours, theirs = "  #1 0x1 in f /src/user/dwarf/a.c:3:9\n", "  #0 0x2 (/lib/libdw.so.1+0x2)\n"
    assert is_in_elfutils(theirs + ours)
    assert not is_in_elfutils(ours + theirs) and not is_in_elfutils("out of memory")


@pytest.mark.parametrize("target", TARGETS)
def test_fuzz(target, fixture, tmp_path):
    program = FOLDER / "tests/fuzz" / f"{target}_fuzz"
    first = []
    for content in getattr(seeds, target)(fixture, tmp_path):
        first.append(tmp_path / f"seed-{len(first)}")
        first[-1].write_bytes(content)
    replay = run(program, *LIMITS, *first, cwd=tmp_path).check()
    assert replay.stderr.count("Executed ") == len(first) > 0
    if not SECONDS:
        return

    corpus, findings = FOLDER / "corpus" / target, FOLDER / "findings" / target
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    end, runs, contained = time.monotonic() + SECONDS, 0, 0
    while (left := round(end - time.monotonic())) > 0:
        result = run(program, *LIMITS, f"-max_total_time={left}", "-print_final_stats=1",
                     "-close_fd_mask=2", f"-artifact_prefix={findings}/",
                     "-seed_inputs=" + ",".join(map(str, first)), corpus, timeout=left + TIMEOUT)
        (findings / f"report-{contained}.txt").write_text(result.stderr)
        if target not in IN_A_WORKER or not is_in_elfutils(result.stderr):
            result.check()
        runs += int(re.search(r"number_of_executed_units: (\d+)", result.stderr)[1])
        contained += result.status != 0
    assert runs, "it never ran"
    print(f"{target}: {runs} inputs in {SECONDS} s"
          + f"; {contained} faults inside elfutils, in {findings}" * (target in IN_A_WORKER))
