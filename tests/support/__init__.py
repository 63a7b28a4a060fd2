"""What the tests and the benchmarks share. Nothing here depends on pytest but the plugins
that conftest.py lists."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures"
BUILD = Path(os.environ.get("SONDE_BUILD", REPOSITORY / "build"))
# `all` or `brief` for ASan and UBSan, or `threads` for ThreadSanitizer.
SANITIZED = os.environ.get("SONDE_SANITIZED", "")
SONDE = BUILD / {"": "sonde", "threads": "threads/sonde"}.get(SANITIZED, "sanitized/sonde")
