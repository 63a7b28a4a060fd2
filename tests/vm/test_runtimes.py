"""Language runtimes' frames, generated code and time off the CPU, on each kernel."""

import re
import tarfile
import tempfile
from pathlib import Path

import pytest

from support import nodes
from support.cuts import is_over_budget
from support.javas import classes, java_names
from support.processes import run
from support.sampling import assert_rare
from support.waits import measured, time_in
from vm.architectures import RELEASE
from vm.archive import Archive, cached
from vm.captures import OLDEST_AND_NEWEST, RECORD, is_whole

PACKAGES = ["python3.11-minimal", "libpython3.11-minimal", "libexpat1", "zlib1g"]
JOB = """
import _signal, sys, time
_signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGUSR1])
open("ready", "w").close()
_signal.sigwait([_signal.SIGUSR1])
def inner():
    for _ in range(20000):
        pass
def numbers():
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        yield inner()
def nap():
    time.sleep(1000)
sum(1 for _ in numbers())
open("asleep", "w").close()
nap()
"""


def pack(guest, name, packages, libraries, files):
    """An archive of parts of Debian's packages. `files(root)` gives each file and its new place."""
    architecture = guest.kernel.architecture

    def fill(folder):
        with Archive(RELEASE, architecture.name) as archive, \
                tempfile.TemporaryDirectory() as root, \
                tarfile.open(folder / f"{name}.tar", "w", dereference=True) as tar:
            archive.unpack(packages, root)
            for path, place in files(Path(root)):
                tar.add(path, place)
            for library in libraries:
                path = next(Path(root).rglob(library))
                tar.add(path, f"lib/{path.name}")
            tar.add(run(architecture.compiler, "-print-file-name=libm.so.6").stdout.strip(),
                    "lib/libm.so.6")

    return cached(f"{name}-{architecture.name}", fill) / f"{name}.tar"


def in_place(*names):
    return lambda root: [(root / "usr" / name, f"usr/{name}") for name in names]


@pytest.fixture
def python(guest):
    """The least of Debian's Python that runs."""
    return pack(guest, "python", PACKAGES, ["libexpat.so.1", "libz.so.1"], in_place(
        "bin/python3.11", "lib/python3.11/os.py",
        *(f"lib/python3.11/encodings/{each}.py"
          for each in ("__init__", "aliases", "ascii", "utf_8"))))


@pytest.mark.only_on("5.10-amd64", "6.12-amd64", "6.1-arm64")
def test_python_frames_on_and_off_the_cpu(guest, python):
    outcome = guest.run(f"""
        tar -x -C / -f /bin/python.tar
        /usr/bin/python3.11 -S -c '{JOB}' {3 * guest.kernel.architecture.walked_ms / 1000} &
        until [ -e ready ]; do sleep 0.2; done
        {RECORD} -p $! -- sh -c 'kill -USR1 $0; until [ -e asleep ]; do sleep 0.5; done' $!
        sonde record --off-cpu -p $! -d 200ms -o off.pb.gz""", [python]).check()
    profile, asleep = outcome.profile(), outcome.profile("off.pb.gz")
    chain = ["inner", "numbers", "<genexpr>", "<module>"]
    assert profile.count(chain) > 20, profile
    assert any(not sample.truncated for sample in profile.matching(chain)), profile
    assert time_in(asleep, ["nap", "<module>"]) > 0.9 * asleep.duration_ns, asleep


# Each works until there is a file `stop`, and then sleeps.
SCRIPTS = {
    "ruby": ("ruby3.1 --disable-gems -e", ["Cart#inner", "Object#outer", "<main>"], """
        class Cart; def inner = (at = 0; at += 1 while at < 20000); end
        def outer = (Cart.new.inner until File.exist?("stop"))
        def nap = (File.write("asleep", ""); sleep)
        File.write("ready", ""); outer; nap"""),
    "php": ("php8.2 -n -r", ["Cart::inner", "outer", "{main}"], """
        class Cart { static function inner() { for ($at = 0; $at < 20000; $at++); } }
        function outer() { while (!file_exists("stop")) Cart::inner(); }
        function nap() { touch("asleep"); sleep(1000); }
        touch("ready"); outer(); nap();"""),
    "perl": ("perl -e", ["Cart::inner", "main::outer", "(main)"], """
        sub Cart::inner { my $at; $at++ while $at < 20000 }
        sub outer { Cart::inner() until -e "stop" }
        sub nap { open my $file, ">asleep"; sleep }
        open my $file, ">ready"; outer(); nap()"""),
}


@pytest.fixture
def interpreters(guest):
    """The least of Debian's Ruby, PHP and Perl that runs."""
    libraries = {
        "libruby3.1": "libruby-3.1.so.3.1", "libgmp10": "libgmp.so.10", "zlib1g": "libz.so.1",
        "libcrypt1": "libcrypt.so.1", "libxml2": "libxml2.so.2", "libssl3": "libssl.so.3",
        "libpcre2-8-0": "libpcre2-8.so.0", "libsodium23": "libsodium.so.23",
        "libargon2-1": "libargon2.so.1", "libicu72": "libicuuc.so.72", "liblzma5": "liblzma.so.5",
        "libstdc++6": "libstdc++.so.6", "libgcc-s1": "libgcc_s.so.1"}
    return pack(guest, "interpreters", ["ruby3.1", "php8.2-cli", "perl-base", *libraries],
                [*libraries.values(), "libcrypto.so.3", "libicudata.so.72"],
                in_place("bin/ruby3.1", "bin/php8.2", "bin/perl"))


@pytest.mark.only_on("5.10-amd64", "6.1-arm64", unless_brief="5.10-amd64")
def test_ruby_php_and_perl_frames_on_and_off_the_cpu(guest, interpreters, record_property):
    """The programs that read them are loaded in the background, which takes an emulator long."""
    starts = "".join(f"""
        mkdir {name}; (cd {name}; exec /usr/bin/{command} '{script}') &
        pids="$pids,$!"
        until [ -e {name}/ready ]; do sleep 0.2; done"""
                     for name, (command, _, script) in SCRIPTS.items())
    outcome = guest.run(f"""
        tar -x -C / -f /bin/interpreters.tar && rm /bin/interpreters.tar
        {starts}
        pids=${{pids#,}}
        sonde record -v -F 49 --map-size ring=32M --stats stats.json -p "$pids" 2>on.txt -- sh -c '
            until grep -qE "sample_and_read|copied|cannot load" on.txt; do sleep 0.5; done; sleep 5'
        for name in {" ".join(SCRIPTS)}; do
            touch $name/stop
            until [ -e $name/asleep ]; do sleep 0.2; done
        done
        sonde record -v --off-cpu -p "$pids" -o off.pb.gz 2>off.txt -- sh -c '
            until grep -qE "leave_and_read|copied|cannot load" off.txt; do sleep 0.5; done'
        kill $(echo $pids | tr , ' '); wait
        rm /usr/bin/ruby3.1 /usr/bin/php8.2 /lib/libicu*""", [interpreters]).check()
    said = outcome.text("on.txt") + outcome.text("off.txt")
    assert "warning: cannot load" not in said, said[-3000:]
    for name, count in re.findall(r"program (\w+_and_read): (\d+) instructions", said):
        record_property("verified", (str(guest.kernel), "readers", name, int(count)))
    profile, asleep = outcome.profile(), outcome.profile("off.pb.gz")
    for _, chain, _ in SCRIPTS.values():
        assert any(not sample.truncated for sample in profile.matching(chain)), profile
        assert time_in(asleep, [chain[1].replace("outer", "nap"), chain[2]]), asleep


@pytest.fixture
def java(guest):
    """The least of Debian's JVM that runs. Its classes suit every architecture."""
    def files(root):
        [home] = root.glob("usr/lib/jvm/java-17-*")
        libraries = "java jli jimage nio net management management_ext".split()
        for name in ("bin/java", "lib/modules", "lib/server/libjvm.so", "lib/server/classes.jsa",
                     *(f"lib/lib{each}.so" for each in libraries)):
            yield home / name, f"jvm/{name}"
        yield next(root.glob("etc/java-17-*/jvm-*.cfg")), "jvm/lib/jvm.cfg"
        yield (next(root.glob("etc/java-17-*/security/java.security")),
               "jvm/conf/security/java.security")

    return pack(guest, "java", ["openjdk-17-jre-headless", "libstdc++6", "libgcc-s1", "zlib1g"],
                ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"], files)


def record_stepped(guest, start, files, record_property, remove):
    """`start` runs a program that says "ready". Gives its profiles on and off the CPU."""
    outcome = guest.run(f"""
        for tar in /bin/*.tar; do tar -x -C / -f $tar && rm $tar; done
        {start} >said &
        until grep -q ready said; do kill -0 $!; sleep 0.5; done
        # Each waits until the programs that step have been loaded, if they can be.
        sonde record -v -F 49 --map-size ring=32M --stats stats.json -p $! 2>on.txt -- sh -c '
            until grep -qE "sample_and_step|copied|cannot load" on.txt; do sleep 0.5; done; sleep 6'
        sonde record -v --off-cpu --map-size ring=32M -p $! -o off.pb.gz 2>off.txt -- sh -c '
            until grep -qE "leave_and_step|copied|cannot load" off.txt; do sleep 0.5; done; sleep 1'
        kill $!; wait; rm -r {remove}""", files).check()
    said = outcome.text("on.txt") + outcome.text("off.txt")
    assert "warning: cannot load" not in said, said[-3000:]
    for name, count in re.findall(r"program (\w+_and_step): (\d+) instructions", said):
        record_property("verified", (str(guest.kernel), "steppers", name, int(count)))
    profile = outcome.profile()
    assert (profile.stats["walked_in_kernel"] > 50) == guest.kernel.walks_in_kernel, profile.stats
    return profile, outcome.profile("off.pb.gz")


@pytest.mark.only_on("5.10-amd64", "6.12-amd64", "6.1-arm64", unless_brief="5.10-amd64")
def test_java_frames_on_and_off_the_cpu(guest, java, record_property):
    profile, asleep = record_stepped(
        guest, "/jvm/bin/java -Xmx64m -XX:+UseSerialGC -XX:-UsePerfData -cp /bin "
        "Work rest 0 calls 9999999", [java, *classes().glob("[CW]*.class")], record_property,
        "/jvm")
    samples = [sample for sample in profile.matching("Work.descend") if not is_over_budget(sample)]
    total = sum(sample.count for sample in samples)
    assert total > 50, profile
    assert_rare([sample for sample in samples if not sample.has("JavaMain")], total, 0.01)
    assert all(sample.truncated or java_names(sample)[-3:] == [
        "Work.descend", "Work.calls", "Work.main"] for sample in samples), profile
    assert time_in(asleep, "Work.pause") > 0.8 * asleep.duration_ns, asleep


@pytest.fixture
def node(guest):
    """Debian's Node 18, whose V8 is in a stripped library."""
    packages = ("nodejs libnode108 libstdc++6 libgcc-s1 zlib1g libuv1 libbrotli1 libc-ares2 "
                "libssl3 libnghttp2-14 libicu72 node-acorn node-cjs-module-lexer "
                "node-undici").split()
    libraries = ("node.so.108 stdc++.so.6 gcc_s.so.1 z.so.1 uv.so.1 brotlidec.so.1 brotlienc.so.1 "
                 "brotlicommon.so.1 cares.so.2 nghttp2.so.14 crypto.so.3 ssl.so.3 icui18n.so.72 "
                 "icuuc.so.72 icudata.so.72").split()
    return pack(guest, "node", packages, [f"lib{each}" for each in libraries], in_place(
        "bin/node", "share/nodejs/cjs-module-lexer", "share/nodejs/undici/undici-fetch.js",
        "share/nodejs/acorn/dist/acorn.js", "share/nodejs/acorn-walk/dist/walk.js"))


@pytest.mark.only_on("5.10-amd64", "6.1-arm64", unless_brief="6.1-arm64")
def test_node_frames_on_and_off_the_cpu(guest, node, record_property):
    profile, asleep = record_stepped(
        guest, "/usr/bin/node --no-turbo-inlining /bin/work.js rest 0 calls 9999999",
        [node, nodes.WORK], record_property, "/usr/share/nodejs /lib/libnode.so.108")
    samples = [sample for sample in profile.matching("calls") if not is_over_budget(sample)]
    total = sum(sample.count for sample in samples)
    assert total > 50, profile
    assert_rare([sample for sample in samples if not sample.has("node::Start")], total, 0.01)
    chain = [*["descend", "step"] * 4, "descend", "calls", "main"]
    for sample in samples:
        names = [name for name in sample.names if name in chain]
        assert nodes.is_flawed(sample) or names == chain[-len(names):], sample
    assert time_in(asleep, ["nap", "main"]) > 0.8 * asleep.duration_ns, asleep


@pytest.mark.only_on("5.10-amd64", "6.1-arm64")
def test_generated_code_is_crossed_and_named(guest, program):
    generated = program("runtimes/generated", extra="-fno-omit-frame-pointer")
    profile = guest.run(f"{RECORD} -- generated 'write @ 20 made\n' 'first 500'",
                        [generated]).check().profile()
    assert profile.count(["first", "made", "main"]) > 20, profile
    assert all(sample.has(["first", "made", "main"]) and is_whole(guest, sample)
               for sample in profile.matching("first") if not is_over_budget(sample)), profile


@pytest.fixture
def waits(program):
    return program("runtimes/waits", extra="-pthread", measures=True)


def test_waits_have_their_time_and_both_stacks(guest, waits):
    profile = guest.run("sonde record --off-cpu -- sh -c 'waits three 300; waits rivals 200'",
                        [waits]).check().profile()
    own = measured(profile.stdout)
    for function, call in ("in_sleep", "nanosleep"), ("in_mutex", "futex"), ("in_pipe", "read"):
        assert 0.9 * own[function].off_cpu_ns < time_in(profile, function) <= (
            own[function].wall_ns + 3 * profile.period), (own, profile)
        longest = max(profile.matching(function), key=lambda sample: sample.nanoseconds)
        assert is_whole(guest, longest) and any(call in name for name in longest.kernel_names)
    assert time_in(profile, "in_spin", "preempted") > own["in_spin"].off_cpu_ns / 2, profile


@OLDEST_AND_NEWEST
def test_tasks_that_are_preempted_as_they_exit_do_no_harm(guest, waits):
    """They have no address space by then. The guest fails any test after an oops.

    The rival runs only while sonde is attached: QEMU can keep a stale copy of a tracepoint's site
    if one CPU is busy in it while the other patches it.
    """
    profile = guest.run("""
        sonde record --off-cpu -- taskset 1 sh -c '
            waits naps 1000000 &
            for i in $(seq 120); do /bin/true; done
            kill $!; wait'
        """, [waits]).check().profile()
    assert profile.count("do_exit") and not profile.count("[lost]"), profile
