"""What the tests and the benchmarks share. Nothing here depends on pytest but the plugins
that conftest.py lists."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures"
BUILD = Path(os.environ.get("SONDE_BUILD", REPOSITORY / "build"))
IS_SANITIZED = bool(os.environ.get("SONDE_SANITIZED"))
SONDE = BUILD / ("sanitized/sonde" if IS_SANITIZED else "sonde")
