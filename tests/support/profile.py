"""A decoded profile, in the terms that tests assert on. Stacks run from the leaf to the root."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Optional

from support import wire

KERNEL_START = 1 << 63


@dataclass(frozen=True)
class Mapping:
    path: str
    build_id: str
    start: int
    limit: int
    file_offset: int
    has_functions: bool
    has_filenames: bool
    has_line_numbers: bool
    has_inline_frames: bool


@dataclass(frozen=True)
class Frame:
    """One function of a location. A location with no lines has one frame, whose name is ''."""

    address: int
    mapping: Optional[Mapping] = field(repr=False)
    name: str = ""
    system_name: str = ""
    file: str = ""
    line: int = 0
    start_line: int = 0
    inlined: bool = False

    @property
    def module(self):
        return Path(self.mapping.path).name if self.mapping else ""

    @property
    def is_kernel(self):
        return self.address >= KERNEL_START


@dataclass(frozen=True)
class Location:
    address: int
    mapping: Optional[Mapping]
    frames: tuple  # the innermost first


@dataclass
class Sample:
    locations: list
    labels: dict
    values: list

    @property
    def count(self):
        return self.values[0]

    @property
    def nanoseconds(self):
        return self.values[1]

    @cached_property
    def frames(self):
        return [frame for location in self.locations for frame in location.frames]

    @cached_property
    def names(self):
        return [frame.name for frame in self.frames]

    @property
    def user_frames(self):
        """Without kernel frames and markers such as [truncated]."""
        return [frame for frame in self.frames if frame.address and not frame.is_kernel]

    @property
    def user_names(self):
        return [frame.name for frame in self.user_frames]

    @property
    def kernel_names(self):
        return [frame.name for frame in self.frames if frame.is_kernel]

    @property
    def truncated(self):
        """The reason, or None."""
        return self.labels.get("truncated")

    @property
    def lost(self):
        return self.names == ["[lost]"]

    def has(self, chain):
        """Whether those names follow one another somewhere in the stack."""
        chain = [chain] if isinstance(chain, str) else list(chain)
        starts = (at for at, name in enumerate(self.names) if name == chain[0])
        return any(self.names[at:at + len(chain)] == chain for at in starts)

    def __repr__(self):
        names = self.names if len(self.names) <= 24 else [*self.names[:12], "…", *self.names[-11:]]
        return f"{self.count:6} {' < '.join(name[:60] for name in names)} {self.labels}"


class Profile:
    """`stats`, `stdout`, `stderr` and `status` are those of the run that wrote it, if known."""

    def __init__(self, data):
        self.path = self.stats = self.stdout = self.stderr = self.status = None
        self.message = message = wire.decode(data)
        self._text = text = list(message.string_table)
        self.sample_types = [(text[each.type], text[each.unit]) for each in message.sample_type]
        self.period_type = (text[message.period_type.type], text[message.period_type.unit])
        self.period = message.period
        self.time_ns = message.time_nanos
        self.duration_ns = message.duration_nanos
        self.comments = [text[index] for index in message.comment]
        self.mappings = [
            Mapping(text[m.filename], text[m.build_id], m.memory_start, m.memory_limit,
                    m.file_offset, m.has_functions, m.has_filenames, m.has_line_numbers,
                    m.has_inline_frames)
            for m in message.mapping
        ]
        self.locations = [self._location(location) for location in message.location]
        self.samples = [self._sample(sample) for sample in message.sample]

    @classmethod
    def load(cls, path, stats=None):
        profile = cls(Path(path).read_bytes())
        profile.path = Path(path)
        if stats:
            profile.stats = json.loads(Path(stats).read_text(encoding="utf-8"))
        return profile

    def _location(self, location):
        text = self._text
        mapping = self.mappings[location.mapping_id - 1] if location.mapping_id else None
        frames = []
        for depth, line in enumerate(location.line, 1):
            function = self.message.function[line.function_id - 1]
            frames.append(Frame(location.address, mapping, text[function.name],
                                text[function.system_name], text[function.filename], line.line,
                                function.start_line, inlined=depth < len(location.line)))
        frames = frames or [Frame(location.address, mapping)]
        return Location(location.address, mapping, tuple(frames))

    def _sample(self, sample):
        text = self._text
        labels = {text[at.key]: text[at.str] if at.str else at.num for at in sample.label}
        locations = [self.locations[index - 1] for index in sample.location_id]
        return Sample(locations, labels, list(sample.value))

    @property
    def total(self):
        return sum(sample.count for sample in self.samples)

    @property
    def nanoseconds(self):
        return sum(sample.nanoseconds for sample in self.samples)

    @property
    def frames(self):
        return [frame for location in self.locations for frame in location.frames]

    def matching(self, wanted):
        """`wanted` is a name, a chain of names (the leaf end first), or a test of a Sample."""
        test = wanted if callable(wanted) else lambda sample: sample.has(wanted)
        return [sample for sample in self.samples if test(sample)]

    def count(self, wanted):
        return sum(sample.count for sample in self.matching(wanted))

    def share(self, wanted):
        """From 0 to 1, of all samples, the lost ones included."""
        assert self.total, f"no samples in {self!r}"
        return self.count(wanted) / self.total

    def by(self, key):
        """Sample counts by a label's value, or by a function of a Sample."""
        counts = Counter()
        for sample in self.samples:
            counts[key(sample) if callable(key) else sample.labels.get(key)] += sample.count
        return counts

    def __repr__(self):
        hottest = sorted(self.samples, key=lambda sample: -sample.count)[:12]
        return "\n".join([f"{self.total} samples in {self.path}; the hottest:",
                          *map(repr, hottest), self.stderr or ""])


def parse_folded(text):
    """Sample counts by stack, each a tuple of names from the root to the leaf."""
    assert not text or text.endswith("\n"), "the last line is not ended"
    counts = {}
    for line in text.split("\n")[:-1]:
        stack, count = line.rsplit(" ", 1)
        names = tuple(stack.split(";"))
        assert all(names) and names not in counts and int(count) > 0, f"bad line: {line!r}"
        counts[names] = int(count)
    return counts
