"""`sonde doctor`, and what sonde does on a kernel that reading stacks could freeze."""

import re

import pytest

from support import SONDE
from support.processes import run

pytestmark = pytest.mark.root


def findings(result):
    """The worst verdict on each subject, and all that was said of it."""
    found = {}
    for verdict, subject, text in re.findall(r"^(ok|warning|FAILED) +(\w+) +(.*(?:\n {21}.*)?)",
                                             result.stdout, re.M):
        worst, said = found.get(subject, ("ok", ""))
        found[subject] = (worst if verdict == "ok" else verdict, said + text)
    return found


def test_fit_host(sonde):
    found = findings(sonde("doctor").check())
    assert set(found) == {"kernel", "BTF", "privileges", "lockdown", "sysctl", "cgroups",
                          "unwinding", "sampling"}
    assert found["sampling"][0] == "ok" and found["unwinding"][1].startswith("auto:")


@pytest.mark.parametrize("dropped, status, verdict, words", [
    ("-all", 1, "FAILED", ["CAP_BPF", "sudo"]), ("-syslog", 0, "warning", ["CAP_SYSLOG"]),
    ("-kill", 0, "warning", ["keep user id 0", "CAP_KILL"])])
def test_missing_privileges(dropped, status, verdict, words):
    found = findings(run("setpriv", f"--bounding-set={dropped}", "--inh-caps=-all", SONDE,
                         "doctor").check(status))
    assert found["privileges"][0] == verdict
    assert all(word in found["privileges"][1] for word in words)


def test_kernel_without_btf_takes_a_file(tmp_path):
    def without_btf(command):
        return run("unshare", "--mount", "sh", "-c", "cp /sys/kernel/btf/vmlinux types && "
                   f"mount -t tmpfs none /sys/kernel/btf && exec {SONDE} {command}", cwd=tmp_path)

    verdict, text = findings(without_btf("doctor").check(1))["BTF"]
    assert verdict == "FAILED" and "--btf" in text
    assert findings(without_btf("doctor --btf types").check())["sampling"][0] == "ok"
    busy = "sh -c 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done'"
    summary = without_btf(f"record --btf types -- {busy}").check().stderr
    assert float(re.search(r"([\d.]+)% of stacks complete", summary)[1]) > 90


def test_modules_of_a_process(sonde, spawn, fixture):
    def modules(program):
        process = spawn(program, "paused")
        process.wait_for_output("ready")
        return sonde("doctor", "-p", process.pid).check().stdout

    usual = fixture("stacks/lives", extra="-pthread")
    assert re.search(rf"\n{usual}\n  unwinding: .eh_frame for \d+%.*\n  symbols: +DWARF\n",
                     modules(usual))
    bare = fixture("stacks/lives", extra="-pthread -fno-asynchronous-unwind-tables")
    assert re.search(rf"\n{bare}\n  unwinding: .*\.debug_frame for [5-9]\d%", modules(bare))
    on_musl = modules(fixture("stacks/lives", compiler="musl-gcc", extra="-s"))
    assert "no tables, so by reading the instructions" in on_musl and "--debug-dir" in on_musl


def test_no_such_process(sonde):
    assert "no process 4194303" in sonde("doctor", "-p", 4194303).check(1).stderr


@pytest.fixture
def release(fixture):
    library = fixture("other_release", extra="-shared -fPIC")
    return lambda name: {"LD_PRELOAD": library, "RELEASE": name}


@pytest.mark.parametrize("name, options, unwind", [
    ("6.1.35", [], "fp"), ("6.2.0", ["--unwind", "copy"], "fp"), ("6.1.36", [], "auto"),
    ("6.1.35", ["--assume-usercopy-fix"], "auto")])
def test_stacks_are_not_read_where_that_could_freeze_the_host(record, fixture, release, name,
                                                              options, unwind):
    profile = record(fixture("spin"), 100, options=options, env=release(name))
    assert profile.stats["unwind"] == unwind and profile.count("hot")
    assert ("can freeze this kernel" in profile.stderr) == (unwind == "fp")
    assert unwind != "fp" or not profile.stats["finished_in_userspace"]


def test_doctor_tells_of_a_kernel_that_could_freeze(sonde, release):
    verdict, text = findings(sonde("doctor", env=release("6.0.5")).check())["unwinding"]
    assert verdict == "warning" and text.startswith("fp:") and "--assume-usercopy-fix" in text
