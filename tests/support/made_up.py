"""Profiles with known contents, encoded by Google's protobuf library."""

import gzip
from dataclasses import dataclass

from support.wire import ProfileMessage

CPU = (("samples", "count"), ("cpu", "nanoseconds"))
PERIOD = 10_000_000
START_MS = 4 * 10**12
KERNEL = "[kernel.kallsyms]"
HOSTILE = ["</script><script>window.broken=1</script>", "<!--<script>", "a;b", "two\nlines 5",
           "\x1b[2J\x1b]0;title\x07", "<img src=x onerror=window.broken=1>", "&amp;\"']]>\uffff",
           "%s%n@SCRIPT@", "__proto__", "\u202eright"]


def shown(name):
    """As sonde prints it."""
    def escape(character):
        is_safe = character >= " " and character != "\u202e"
        return character if is_safe else "".join(f"\\x{byte:02x}" for byte in character.encode())

    return "".join(map(escape, name))


@dataclass(frozen=True)
class At:
    """A frame. With no name it is a bare address."""
    name: str
    file: str = ""
    line: int = 0
    start_line: int = 0
    module: str = "/bin/app"
    inlined: bool = False


class MadeUp:
    def __init__(self, types=CPU):
        self.message = ProfileMessage(string_table=[""], period=PERIOD, duration_nanos=10**9,
                                      time_nanos=START_MS * 10**6)
        self._ticks = []
        self._strings, self._mappings, self._functions, self._locations = {"": 0}, {}, {}, {}
        for name, unit in types:
            self.message.sample_type.add(type=self.string(name), unit=self.string(unit))
        self.message.period_type.CopyFrom(self.message.sample_type[-1])

    @classmethod
    def load(cls, path):
        """To be saved again. Nothing can be added to it."""
        profile = cls()
        profile.message.ParseFromString(gzip.decompress(path.read_bytes()))
        return profile

    def string(self, text):
        if text not in self._strings:
            self._strings[text] = len(self._strings)
            self.message.string_table.append(text)
        return self._strings[text]

    @staticmethod
    def _id(table, known, key, fields):
        if key not in known:
            known[key] = len(known) + 1
            table.add(id=known[key], **fields())
        return known[key]

    def _line(self, at):
        function = self._id(self.message.function, self._functions, (at.name, at.file), lambda: {
            "name": self.string(at.name), "filename": self.string(at.file),
            "start_line": at.start_line})
        return {"function_id": function, "line": at.line}

    def location(self, *frames):
        """The id of the location with those frames, innermost first."""
        module = frames[-1].module
        mapping = self._id(self.message.mapping, self._mappings, module, lambda: {
            "filename": self.string(module), "memory_limit": 1 << 32, "has_functions": True})
        return self._id(self.message.location, self._locations, frames, lambda: {
            "mapping_id": mapping, "address": 16 * len(self._locations),
            "line": [self._line(at) for at in frames if at.name]})

    def add(self, stack, *values, **labels):
        """The stack runs from the root: names with spaces between, or a list of names and `At`.

        For a CPU profile one value, the count, is enough.
        """
        groups = []
        for frame in stack.split() if isinstance(stack, str) else stack:
            at = At(frame) if isinstance(frame, str) else frame
            groups.append((at, *groups.pop()) if at.inlined else (at,))
        return self.add_locations([self.location(*group) for group in groups], *values, **labels)

    def add_locations(self, ids, *values, **labels):
        if len(values) < len(self.message.sample_type):
            values = (values[0], values[0] * PERIOD)
        sample = self.message.sample.add(location_id=ids[::-1], value=values)
        for key, value in labels.items():
            content = {"num": value} if isinstance(value, int) else {"str": self.string(value)}
            sample.label.add(key=self.string(key), **content)
        return self

    def tick(self, stack, times, **labels):
        """As `add`, with a sample at each of those milliseconds from the start."""
        self._ticks += [(time, len(self.message.sample)) for time in times]
        return self.add(stack, len(times), **labels)

    def lasting(self, milliseconds, start_ms=START_MS):
        """Ends a profile that was made by `tick`."""
        times, samples = zip(*sorted(self._ticks))
        self.message.time_nanos = start_ms * 10**6
        self.message.duration_nanos = milliseconds * 10**6
        self.message.timeline.MergeFrom(type(self.message.timeline)(
            start=start_ms, length=milliseconds, resolution=1, weight_unit=PERIOD,
            sample_count=len(self.message.sample), sample=samples,
            gap=[later - earlier for earlier, later in zip((0, *times), times)]))
        return self

    def save(self, path):
        path.write_bytes(gzip.compress(self.message.SerializeToString(), compresslevel=4))
        return path


def server():
    """100 samples of a made-up machine, which many tests know by heart."""
    main = At("main", "/src/main.c", 7, 5)
    parse, later = At("parse", "/src/parse.c", 4, 2), At("parse", "/src/parse.c", 6, 2)
    web = {"comm": "web", "pid": 10, "container": "shop", "thread": "worker"}
    return (MadeUp()
            .add([main, parse, At("lex", "/src/lex.c", 12, 10, inlined=True)], 40, **web)
            .add([main, later], 10, **web)
            .add([main, later, parse], 5, **web)
            .add([main, At("write", module="/lib/libc.so.6"), At("sys_write", module=KERNEL)], 20,
                 **{**web, "thread": "logger"})
            .add([main, "query"], 15, comm="db", pid=20, thread="db")
            .add(["[truncated]", "query"], 10, comm="db", pid=20, thread="db"))


def stall(start_ms=START_MS):
    """A minute of a fifth of a CPU, in which `collect` takes another whole one for 200 ms."""
    return (MadeUp()
            .tick("main serve", range(0, 60000, 100), comm="web", pid=10, thread="web")
            .tick("main query", range(50, 60000, 100), comm="db", pid=20, thread="db")
            .tick("main collect", range(31400, 31600, 10), comm="web", pid=10, thread="gc")
            .lasting(60000, start_ms))
