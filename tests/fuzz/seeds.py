"""First inputs for each fuzz target, made from the fixtures and from this machine.

Each function is called as its target is, takes `fixture` and an empty folder, and gives bytes.
"""

import platform
import struct
import zlib
from pathlib import Path

from support import FIXTURES, SONDE, made_up, perf_texts
from support.containers import new_id
from support.otlp import foreign_request, partial_success
from support.processes import run
from support.symbols.examples import build_chain, keep_debug, strip
from support.symbols.oracle import section
from support.symbols.toolchains import newest_go, oldest_go

# With no padding between segments, a program is a few kilobytes.
SMALL = "-Wl,-z,noseparate-code,-z,norelro"


def _exporting(*names):
    """Flags that give `main` those names too."""
    return " ".join(f"-Wl,--defsym={name}=main,--export-dynamic-symbol={name}" for name in names)


def _profiles():
    hostile = made_up.MadeUp([("space", "bytes")])
    for name in made_up.HOSTILE:
        hostile.add([made_up.At(name, name, 3), made_up.At("")], 10, comm=name, size=0)
    return [made_up.server(), hostile]


def pprof(fixture, folder):
    yield made_up.server().save(folder / "gzipped").read_bytes()
    yield from (profile.message.SerializeToString() for profile in _profiles())


def folded(fixture, folder):
    yield b"\xef\xbb\xbf# note\r\nmain;f<int>;g_[k] 12\r\n 3\n[truncated];a::b(c) 4.0"
    yield b"// note\nmain;f 12.5\nmain 1.250\n//a:b 3e-7\n"
    for profile in _profiles():
        path = profile.save(folder / "profile.pb.gz")
        yield run(SONDE, "report", path, "-f", "folded", "-o", "-").check().data


def otlp(fixture, folder):
    yield from (foreign_request().SerializeToString(), partial_success(2, "over the quota"))
    for profile in [*_profiles(), made_up.MadeUp().tick(
            "main", [1, 5], trace_id="ab" * 16, span_id="cd" * 8, image="shop:2").lasting(10)]:
        path = profile.save(folder / "profile.pb.gz")
        yield run(SONDE, "report", path, "-f", "otlp", "-o", "-").check().data


def otel_variables(fixture, folder):
    yield from (b"Authorization=Basic%20a%2Cb== , x = y", b"https://localhost:4318/base/", b"1000")


def perf_script(fixture, folder):
    yield from (text.encode() for text in perf_texts.SPELLINGS.values())
    yield from (perf_texts.TWO_EVENTS.encode(), perf_texts.WITH_SOURCE.encode())


def instructions_reply(fixture, folder):
    yield b"".join(struct.pack("<3Q2I", at, at, 64, 2, at == 0) + b"nop\0" for at in (0, 2, 8))


def elf_instructions(fixture, folder):
    yield from (build_chain(fixture, f"{flags} {SMALL}").read_bytes() for flags in ("-g0", "-s"))


def rule_page(fixture, folder):
    """Rows, then rules: offsets, an expression, a signal frame and a root."""
    def location(base, offset, in_memory=0, target=0, operations=0):
        return struct.pack("<4B2i", target, base, in_memory, operations, offset, 0)

    def rule(kind, cfa, locations=(), operations=()):
        return b"".join([struct.pack("<4BI", kind, 0, len(locations), len(operations), 0), cfa,
                         location(17, -8, 1), *locations,
                         *(struct.pack("<2Hi", *each) for each in operations)])

    stub = [(0x92, 7, 8), (0x92, 16, 0), (0x11, 0, 15), (0x1a, 0, 0), (0x11, 0, 11), (0x2a, 0, 0),
            (0x11, 0, 3), (0x24, 0, 0), (0x22, 0, 0)]
    rules = [rule(3, location(6, 16), [location(17, -16, 1, target=6)]), rule(6, location(7, 0)),
             rule(3, location(18, 0, operations=len(stub)), operations=stub),
             rule(1, location(7, 0))]
    rows = [struct.pack("<2H", 1000 * number, number) for number in range(len(rules))]
    yield b"".join([struct.pack("<I", len(rows)), *rows, *rules])


def names_reply(fixture, folder):
    """The header, the strings, two frames, and an answer with both and one with none."""
    yield b"".join([struct.pack("<6I", 3, 2, 0, 1, 0, 0), b"\0main\0a.c\0",
                    2 * struct.pack("<5I", 1, 1, 2, 7, 5), struct.pack("<2IQ", 0, 2, 0),
                    struct.pack("<2IQ", 0, 0, 4096)])


def proc_text(fixture, folder):
    for path in ("self/stat", "self/maps", "self/cgroup", "self/mountinfo", "version",
                 "sys/kernel/osrelease"):
        yield from Path("/proc", path).read_bytes().splitlines(keepends=True)[:40]
    yield from (b"0,2-3\n", b"Ubuntu 6.2.0-20.20-generic 6.2.6", b"#1 SMP Debian 6.1.27-1")


def kallsyms(fixture, folder):
    yield b"""ffffffff81000000 T _stext
ffffffff81000000 t __sched_text_start
ffffffff81000100 W vfs_read
ffffffff81002000 T _etext
ffffffffc0001000 t brd_submit_bio\t[brd]
ffffffffc0003000 d brd_devices\t[brd]
ffffffffc0000100 t bpf_prog_1_f\t[bpf]
"""


def cgroup_path(fixture, folder):
    for path in ("/docker/{}/a", "/kubepods.slice/cri-containerd-{}.scope", "/libpod-conmon-{}",
                 "/lxc.payload.db/init.scope", "/lxc/db", "/machine-my\\x2dbox.scope/payload",
                 "/machine.slice/systemd-nspawn@build.service/payload"):
        yield path.format(new_id()).encode()


def perf_map(fixture, folder):
    yield (b"100 80 JS:*hot /src/a.js:3:12\n0x140 0x10 LazyCompile:~a b node:x:1\r\n"
           b"200 100 void Hot.spin(long)\n180 c0 py::work:/src/work.py\n300 1")


def script_code(fixture, folder):
    """Names, and this Python's line table of this function, read as 3.10's and 3.11's."""
    parts = [("héllo".encode("utf-16-le"), 2), (b"Cart", 0), (b"a.py", 1),
             (script_code.__code__.co_linetable, 0), (bytes(range(208)), 0)]
    for minor in (10, 11):
        yield b"".join(struct.pack("<Q2I2H4xIH2B", 1, 7, 0, minor, 31, len(data), 0, part, width)
                       + data for part, (data, width) in enumerate(parts))


def script_memory(fixture, folder):
    """For each interpreter, words that lead to others or are small numbers."""
    for kind in range(4):
        yield (bytes(8) + bytes([1, 16, 64, 0] * 14) + struct.pack("<Q", kind) + struct.pack(
            "<256Q", *(word * 40 % 2048 if word % 3 else word % 14 for word in range(256))))


def vm_table(fixture, folder):
    """A compiled method with one inlined call."""
    for points_are_ranges in 0, 1:
        yield (struct.pack("<7I2I", 1, 3, 2, 19, 100, 200, points_are_ranges, 150, 2)
               + struct.pack("<" + "I2H" * 3, 0, 0, 0, 11, 0, 0, 22, 2, 1)
               + struct.pack("<6I", 0, 12, 10, 6, 12, 20) + b"outer\0inner\0A.java\0")


def jvm_memory(fixture, folder):
    """Each word is a small address, so that pointers lead somewhere."""
    for step in 8, 24, 40:
        yield struct.pack("<1024Q", *(word * step % 4096 + 1024 for word in range(1024)))


def node_memory(fixture, folder):
    """Two words in three point at others. The layout is Node 22's, with every type that of a map's
    own bytes, so that checks pass."""
    base, kind = 1 << 16, 0
    layout = struct.pack("<2Q20H", 16, 6, 4, 17, 12, kind, kind, 131, 32, 32, 52, 64, 64, 32, 0, 48,
                         52, 8, 64, 0, 10, 3)
    facts = struct.pack("<18H", kind, kind, kind, 154, 128, 16, 3, 8, 16, 12, 16, 16, 24, 16, 32,
                        72, 0, 0)
    for pc in 100, base + 3000:
        registers = struct.pack("<2Q32Q", pc, 2**64 - 1, *[base + 2048] * 6, base + 2200,
                                *[base + 2048] * 22, base + 2200, 0, base + 2048)
        start = registers[:8 * (34 if platform.machine() == "aarch64" else 19)] + layout + facts
        yield start.ljust(1024, b"\0") + struct.pack("<896Q", *(
            base + 1025 + word * 24 % 4096 if word % 3 else 5 << 32 for word in range(896)))


def javascript(fixture, folder):
    yield (FIXTURES / "runtimes/node/work.js").read_bytes()


def query(fixture, folder):
    yield b"seconds=14&label=team%3Da+b&container=web&pid=7"


def spool(fixture, folder):
    yield b"sonde-20260131T093000.250Z-10000ms-42.pending"
    parts = b"sonde parts 1\0" + struct.pack("<3I", 7, 100, 4) + b"part"
    yield parts + struct.pack("<I", zlib.crc32(parts))
    yield from pprof(fixture, folder)


def option_value(fixture, folder):
    yield from (b"1.5s", b"64MiB", b"12,34", b"now", b"@1800000000", b"2026-01-31 09:30:05 +01:00",
                b"09:30 UTC", b"http://[::1]:4040/base", b"https://localhost/")


def _shrink_go_table(program, count=32):
    """Its first functions alone, in an ELF file of one segment. Inline trees read the names."""
    place = section(program, ".gopclntab", in_file=True)
    table = program.read_bytes()[place.start:place.stop]
    *starts, functions = struct.unpack_from("<5Q", table, 32)
    parts = [table[start:start + size] for start, size in zip(starts, (2000, 400, 1000, 3000))]
    index = list(struct.iter_unpack("<2I", table[functions:functions + 8 * (count + 1)]))
    shift = index[0][1] - 8 * len(index)
    parts.append(b"".join(struct.pack("<2I", start, record - shift) for start, record in index)
                 + table[functions + index[0][1]:functions + index[-1][1]])
    offsets = [72 + sum(map(len, parts[:number])) for number in range(len(parts))]
    module = [0] * 52
    table_at = 4096 + 120 + 8 * len(module)
    module[0], module[22] = table_at, 0x401000
    module[1] = module[38] = module[40] = table_at + offsets[0]
    body = b"".join([struct.pack("<52Q", *module), table[:8],
                     struct.pack("<8Q", count, 0, 0x401000, *offsets), *parts])
    size = 120 + len(body)
    return (struct.pack("<16s2HI3QI6H", b"\x7fELF\2\1\1", 2, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
            + struct.pack("<2I6Q", 1, 6, 0, 4096, 4096, size, size, 8) + body)


def go_table(fixture, folder):
    for go in (oldest_go(), newest_go()):
        yield _shrink_go_table(fixture("symbols/gopher.go", compiler=go, flags=[]))


def elf_names(fixture, folder):
    for form in ("gcc -gdwarf-2", "gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gz", "gcc -gsplit-dwarf",
                 "clang -gdwarf-5"):
        compiler, flags = form.split(" ", 1)
        yield build_chain(fixture, f"{flags} {SMALL}", compiler).read_bytes()
    yield fixture("symbols/templates.cpp", extra=f"-g1 {SMALL}").read_bytes()
    python = _exporting("Py_GetVersion", "Py_Version", "_PyEval_EvalFrameDefault", "Py_Main")
    yield build_chain(fixture, f"-s {python} {SMALL}").read_bytes()
    others = _exporting("ruby_api_version", "rb_iseq_eval", "zend_execute_ex", "execute_ex",
                        "Perl_runops_standard", "PL_version", "PL_current_context")
    yield build_chain(fixture, f"-s {others} {SMALL}").read_bytes()
    program = build_chain(fixture, SMALL)
    debug = keep_debug(program, folder / "chain.debug")
    stripped = strip(program, folder / "chain", debug)
    run("xz", debug).check()
    run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", stripped).check()
    yield stripped.read_bytes()


def elf_probes(fixture, folder):
    yield fixture("events/counts", extra=SMALL).read_bytes()
    yield fixture("events/traces", extra=f"-DOWN_VARIABLE {SMALL}").read_bytes()
    yield fixture("events/traces", extra=f"-DLIBRARY -shared -fPIC {SMALL}").read_bytes()
    yield fixture("events/tenants", flags=["-ldflags=-s -w"]).read_bytes()


def labels(fixture, folder):
    yield b"\n\x1c\n\x1a\n\x0cservice.name\x12\x0a\n\x08checkout"
    yield b"".join(struct.pack("B47sB79s", *slot) for slot in [
        (3, b"pid", 1, b"1"), (6, b"tenant", 80, b"x" * 79), (255, b"", 0, b"\1" * 24)])


def sframe(fixture, folder):
    program = fixture("stacks/opaque", extra=f"{SMALL} -Wa,--gsframe")
    run("objcopy", "-O", "binary", "-j", ".sframe", program, folder / "sframe").check()
    section = (folder / "sframe").read_bytes()
    for version in (1, 2, 3):
        yield section[:2] + bytes([version]) + section[3:]


def elf_rules(fixture, folder):
    yield fixture("stacks/narrow", extra=f"-m32 -pthread -s {SMALL}").read_bytes()
    yield fixture("stacks/conventions", extra=f"-s {SMALL}").read_bytes()
    no_tables = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
    for name in ("stacks/assembly", "spin"):
        for flags in ("-s", f"-s {no_tables}", f"-g1 {no_tables}"):
            yield fixture(name, extra=f"-pthread {SMALL} {flags}").read_bytes()
    v8 = _exporting("_ZN2v87Isolate3NewEv")
    yield fixture("stacks/lives", extra=f"-pthread -O0 -s {SMALL} {no_tables} {v8}").read_bytes()


def jitdump(fixture, folder):
    def record(kind, time, body):
        return struct.pack("<2IQ", kind, 16 + len(body), time) + body

    def load(time, addr, size, name):
        return record(0, time, struct.pack("<5Q", 0, addr, addr, size, 0) + name + bytes(1 + size))

    lines = struct.pack("<3Q2I", 0x100, 2, 0x100, 7, 0) + b"a.c\0"
    lines += struct.pack("<Q2I", 0x110, 8, 0) + b"\xff\0"
    yield (struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) + record(2, 1, lines)
           + load(2, 0x100, 32, b"_Z4worki") + load(3, 0x180, 16, b"JS:*hot /a.js:3:1")
           + record(1, 4, struct.pack("<6Q", 0, 0x170, 0x100, 0x170, 32, 0)) + record(3, 5, b""))


def code_search(fixture, folder):
    library = fixture("stacks/placed", extra="-DLIBRARY -DNAME=inner -fPIC -shared -nostdlib -s")
    yield library.read_bytes()
    yield bytes(4096) + library.read_bytes()
