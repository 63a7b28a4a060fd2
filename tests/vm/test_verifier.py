"""How many instructions the verifier processes for each program. conftest.py prints the counts."""

import re

import pytest

# Every kernel here refuses a program beyond this.
LIMIT = 1_000_000


@pytest.mark.parametrize("capture, options", [("cpu", ""), ("off-cpu", "--off-cpu")],
                         ids=["cpu", "off-cpu"])
def test_each_program_reports_its_count(guest, record_property, capture, options):
    said = guest.run(f"sonde record -v {options} -- true").check().stderr
    counts = {name: int(count) for name, count
              in re.findall(r"loaded BPF program (\w+): (\d+) instructions verified", said)}
    for name, count in counts.items():
        record_property("verified", (str(guest.kernel), capture, name, count))
    assert counts and all(0 < count <= LIMIT for count in counts.values()), said[-3000:]
