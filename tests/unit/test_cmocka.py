"""Runs each cmocka program, as built plainly and under ASan and UBSan."""

import re
from pathlib import Path

import pytest

from support import BUILD
from support.processes import run

HERE = Path(__file__).parent
PROGRAMS = sorted(str(source.relative_to(HERE).with_suffix(""))
                  for source in HERE.rglob("*_test.c"))
BUILDS = {"plain": BUILD, "sanitized": BUILD / "sanitized"}


@pytest.mark.parametrize("build", [
    "plain", pytest.param("sanitized", marks=pytest.mark.sanitized_build)])
@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program, build, tmp_path):
    """The program starts in an empty folder of its own."""
    path = BUILDS[build] / "tests" / "unit" / program
    assert path.exists(), f"{path} is not built; `make test` builds it"
    result = run(path, cwd=tmp_path,
                 env={"CMOCKA_MESSAGE_OUTPUT": "stdout", "UBSAN_OPTIONS": "print_stacktrace=1"})
    result.check()
    assert "[       OK ]" in result.stdout, f"no test ran: {result!r}"
    if skipped := re.findall(r"^\[  SKIPPED \] (\w+)$", result.stdout, re.MULTILINE):
        pytest.skip(f"{program} skipped {', '.join(skipped)}")
