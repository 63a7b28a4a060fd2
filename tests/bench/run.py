"""usage: run.py [NAME]...

Runs each bench_NAME.py beside this file, or those named. One that misses a target exits with 1.
"""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}")


def main(names):
    benchmarks = {path.stem.removeprefix("bench_"): path
                  for path in sorted(HERE.glob("bench_*.py"))}
    if unknown := set(names) - set(benchmarks):
        return f"no benchmark '{min(unknown)}'. BENCH takes any of: {' '.join(benchmarks)}"
    failed = []
    for name in names or benchmarks:
        print(f"\n=== {name}: {describe_machine()}", flush=True)
        if subprocess.call([sys.executable, benchmarks[name]],
                           env={**os.environ, "PYTHONPATH": str(HERE.parent)}):
            failed.append(name)
    return f"\nmissed a target or failed: {' '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
