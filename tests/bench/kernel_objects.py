"""The BPF programs and maps of any profiler's processes, as bpftool describes them."""

import json
import re
from contextlib import suppress
from pathlib import Path

from support.processes import run


def _bpftool(*words):
    return json.loads(run("bpftool", "--json", *words).check().stdout)


def _held(pids, kind):
    """The ids that their descriptors show. That of a link shows its program's."""
    ids = set()
    for path in (path for pid in pids for path in Path(f"/proc/{pid}/fdinfo").glob("*")):
        with suppress(FileNotFoundError, ProcessLookupError):
            ids.update(map(int, re.findall(rf"^{kind}_id:\s*(\d+)$", path.read_text(), re.M)))
    return ids


def programs(pids):
    """By id. The kernel adds the time of a tail call to the program that made it."""
    ids = _held(pids, "prog")
    return {each["id"]: each for each in _bpftool("prog", "show") if each["id"] in ids}


def _inner_ids(outer):
    for entry in _bpftool("map", "dump", "id", outer):
        entry = entry.get("formatted", entry)
        if "inner_map_id" in entry:
            yield entry["inner_map_id"]
        elif "error" not in entry["value"]:
            yield int.from_bytes(bytes(int(byte, 16) for byte in entry["value"]), "little")


def map_bytes(pids):
    """With the maps that only a program or another map holds, as a profiler's unwind tables."""
    sizes = {each["id"]: each for each in _bpftool("map", "show")}
    ids = _held(pids, "map").union(*(each.get("map_ids", ()) for each in programs(pids).values()))
    for outer in [each for each in ids & sizes.keys()
                  if str(sizes[each]["type"]).endswith("_of_maps")]:
        ids.update(_inner_ids(outer))
    return sum(sizes[each]["bytes_memlock"] for each in ids & sizes.keys())
