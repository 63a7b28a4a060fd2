"""What the tests and the benchmarks share. Nothing here depends on pytest but `verdict`."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures"
BUILD = Path(os.environ.get("SONDE_BUILD", REPOSITORY / "build"))
SONDE = BUILD / "sonde"
