"""The frames of Ruby, PHP and Perl, in their place among the native ones."""

import re
import shutil
from pathlib import Path

import pytest

from support import REPOSITORY, roots
from support.agents import Agent
from support.containers import Cgroups, Runc, overlay
from support.cuts import is_over_budget
from support.fpm import Pool
from support.processes import run, wait_for
from support.sampling import assert_rare, tolerance
from support.scripts import in_each_mode, installed, judge_making

pytestmark = pytest.mark.root

ENOUGH = 15
# A family's first samples have no script frames, until sonde has examined its interpreter and
# loaded the programs that read them. That takes it a small part of this much CPU time.
WARM_UP = ["split", 500]
# The share of samples that may be taken while a call's frames are half made.
BETWEEN_FRAMES = 0.003
MAIN = {"ruby": "<main>", "php": "{main}", "perl": "(main)"}
# By case: the frames from the caller of spin_for to the callee of the case.
CHAINS = {
    "ruby": {
        "names": ["Shop::Weighed#重さ", "block (2 levels) in Shop::Cart#total", "Kernel#then",
                  "block in Shop::Cart#total", "Array#each", "Enumerable#each_entry",
                  "Shop::Cart#total", "Shop::Cart.open", "Shop::Shelf#fill"],
        "extension": ["called_back", "block in extension", "Relay.call"],
        "evaluated": ["evaluated", "Kernel#eval"],
        "long": ["long_method"],
    },
    "php": {
        "names": ["Cart::重さ", "Cart::{closure}", "array_filter", "Cart::total", "Cart::open"],
        "extension": ["called_back", "relay"],
        "evaluated": ["require", "eval"],
        "magic": ["Shelf::__toString", "Shelf::label"],
        "generators": ["numbers", "middle", "delegate"],
    },
    "perl": {
        "names": ["Shop::Größe::重さ", "Cart::__ANON__", "(eval)", "Cart::total", "Cart::open"],
        "extension": ["called_back", "__ANON__"],
        "evaluated": ["(eval)"],
    },
}

each_mode = pytest.mark.parametrize("interpreter", in_each_mode(), ids=str)
each_release = pytest.mark.parametrize("interpreter", installed(), ids=str)
each_language = pytest.mark.parametrize("interpreter", {
    each.language: each for each in installed()}.values(), ids=str)


def chain_of(interpreter, sample):
    """From PHP 8.4 a closure's name has its place. Before Ruby 3.4 what eval compiles has the
    name of the method around it."""
    return [re.sub(r"\{closure:.*", "{closure}", name).replace("<compiled>", "evaluated")
            for name in interpreter.names(sample)]


def spinning_in(interpreter, profile, name):
    samples = [sample for sample in profile.samples if name in interpreter.names(sample)
               and interpreter.names(sample)[:2] == ["spin", "spin_for"]]
    assert sum(sample.count for sample in samples) >= ENOUGH, (name, profile)
    return samples


def assert_mostly(samples, test, rate=BETWEEN_FRAMES):
    assert_rare([sample for sample in samples if not test(sample)],
                sum(sample.count for sample in samples), rate)


def is_whole(sample):
    return not roots.fault_of(sample) or is_over_budget(sample)


def with_extension(interpreter, fixture, *cases):
    """Gives the command and its environment."""
    if interpreter.language == "perl":
        return interpreter.work(*cases), {}
    relay = fixture(f"runtimes/{interpreter.language}/relay", output="relay.so",
                    extra=" ".join(["-shared", "-fPIC", *interpreter.headers()]))
    flags = [f"-dextension={relay}"] if interpreter.language == "php" else []
    return interpreter.work(*cases, flags=flags), {"RELAY": relay}


def check_lines(interpreter, profile):
    """A JIT does not say where its innermost frame is."""
    samples = spinning_in(interpreter, profile, "names")
    callers = {interpreter.line_of(f"calls {callee}")
               for callee in ("spin", "weigh", "total", "the case")}
    leaf = {interpreter.line_of("loop"), *[0] * interpreter.has_jit}
    assert_mostly(samples, lambda sample: interpreter.frames(sample)[0].line in leaf, 0.02)
    for sample in samples:
        frames = interpreter.frames(sample)
        assert callers <= {frame.line for frame in frames}, sample
        assert frames[1].file == frames[-1].file == str(interpreter.script)
        if interpreter.language != "perl":
            assert frames[0].start_line == interpreter.line_of("starts spin")
    included = str(interpreter.script.with_name("included.php"))
    for case, place in {"ruby": {"evaluated": ("/made.rb", 7), "long": ("/long.rb", 402)},
                        "php": {"evaluated": (included, 2)},
                        "perl": {"evaluated": ("/made.pl", 7)}}[interpreter.language].items():
        assert {(frame.file, frame.line) for sample in spinning_in(interpreter, profile, case)
                for frame in interpreter.frames(sample)[2:3]} == {place}


def check_extension(interpreter, profile):
    """The script calls C, which calls the script."""
    inner, outer = {"ruby": ("block in Object#extension", "Relay.call"),
                    "php": ("called_back", "relay"),
                    "perl": ("main::__ANON__", "main::extension")}[interpreter.language]
    for sample in filter(lambda each: not each.truncated,
                         spinning_in(interpreter, profile, "extension")):
        between = sample.frames[sample.names.index(inner) + 1:sample.names.index(outer)]
        assert between and {frame.module for frame in between} <= {"relay.so", "Util.so"}, sample


@each_mode
@pytest.mark.parametrize("unwind", ["auto", "copy"])
def test_frames_have_their_names_lines_and_places(record, fixture, interpreter, unwind):
    chains = CHAINS[interpreter.language]
    command, env = with_extension(interpreter, fixture, *WARM_UP,
                                  *(word for case in chains for word in (case, 100)))
    profile = record(*command, env=env, options=["--unwind", unwind])
    assert profile.stats["runtimes"][interpreter.language]["version"] == interpreter.release
    for case, chain in chains.items():
        samples = spinning_in(interpreter, profile, case)
        for sample in samples:
            assert chain_of(interpreter, sample) == [
                "spin", "spin_for", *chain, case, MAIN[interpreter.language]], sample
        assert_mostly(samples, is_whole)
    check_lines(interpreter, profile)
    check_extension(interpreter, profile)


@each_mode
def test_shares_by_function_and_line_are_true(record, interpreter):
    profile = record(*interpreter.work("split", 1000))
    seen = profile.by(lambda sample: interpreter.names(sample)[:3:2] == ["spin", "split"]
                      and interpreter.frames(sample)[1].line)
    lines = {interpreter.line_of("half"): 0.5, interpreter.line_of("a quarter"): 0.25,
             interpreter.line_of("the other quarter"): 0.25}
    total = sum(seen[line] for line in lines)
    assert set(seen) == {False, *lines} and total > 400, seen
    for line, share in lines.items():
        assert abs(seen[line] / total - share) <= tolerance(share, total), seen


@each_mode
def test_code_that_is_made_and_dropped_never_has_anothers_name(record, interpreter):
    profile = record(*interpreter.work("made", 1000), options=["-F", 1999])
    judged, wrong = judge_making(interpreter, profile)
    assert judged > 100 and not wrong, (wrong, profile)


def has_case(interpreter, case):
    if case == "threads":
        return interpreter.language == "ruby" or (
            interpreter.language == "perl" and interpreter.ask(
                "use Config; print $Config{useithreads}"))
    return interpreter.language == "ruby" or (interpreter.language == "php"
                                              and interpreter.version >= (8, 1))


@pytest.mark.parametrize("interpreter, case", [
    (each, case) for each in installed() for case in ("threads", "fibers") if has_case(each, case)
], ids=str)
def test_threads_and_fibers_have_their_own_frames(record, interpreter, case):
    profile = record(*interpreter.work(*WARM_UP, case, 200))
    samples = spinning_in(interpreter, profile, f"in_{case[:-1]}")
    outer = {"ruby": [f"block in {case}"], "php": [], "perl": ["(eval)", "(main)"]}
    for sample in samples:
        assert interpreter.names(sample)[3:] == outer[interpreter.language], sample
    assert_mostly(samples, lambda sample: not sample.truncated or is_over_budget(sample))


@each_language
def test_each_fork_has_its_frames_from_its_first_sample(record, interpreter):
    profile = record(*interpreter.work(*WARM_UP, "forks", 400))
    parent = profile.by("pid").most_common(1)[0][0]
    forked = profile.matching(lambda sample: sample.labels["pid"] != parent)
    assert sum(sample.count for sample in forked if "job" in interpreter.names(sample)) > 50
    assert_mostly(forked, lambda sample: sample.truncated != "no_script_frames")


@each_language
def test_recursion_is_whole_up_to_the_limit_and_marked_beyond(record, interpreter):
    profile = record(*interpreter.work(*WARM_UP, "deep", 400, "too_deep", 400),
                     options=["-F", 199])
    assert {len(interpreter.frames(sample))
            for sample in spinning_in(interpreter, profile, "deep")} == {905}
    cut = [sample for sample in spinning_in(interpreter, profile, "descend")
           if "deep" not in interpreter.names(sample)]
    assert {(len(interpreter.frames(sample)), sample.truncated)
            for sample in cut} == {(1024, "depth_limit")}


@each_release
@pytest.mark.parametrize("nap_ms", [20, 1000000], ids=["often", "throughout"])
def test_waits_have_their_frames(record, spawn, interpreter, nap_ms):
    work = spawn(*interpreter.work("nap", nap_ms))
    work.wait_for_output("napping")
    profile = record(options=["--off-cpu", "-p", work.pid, "-d", 1])
    dozing = [sample for sample in profile.samples if "doze" in interpreter.names(sample)]
    assert dozing, profile
    for sample in dozing:
        assert interpreter.names(sample)[-2:] == ["nap", MAIN[interpreter.language]], sample


@pytest.mark.parametrize("interpreter", installed("perl"), ids=str)
def test_a_perl_sub_never_has_the_line_of_its_caller_or_callee(record, interpreter):
    profile = record(*interpreter.work(*WARM_UP, "calls", 500), options=["-F", 4999])
    seen = {(name, frame.line) for sample in profile.samples
            for name, frame in zip(interpreter.names(sample), interpreter.frames(sample))
            if name in ("tiny", "calls") and frame.line}
    assert seen == {("tiny", interpreter.line_of("tiny")),
                    ("calls", interpreter.line_of("calls tiny"))}


@pytest.mark.parametrize("interpreter", installed("php", "perl"), ids=str)
def test_the_layout_agrees_with_the_headers(fixture, interpreter, tmp_path):
    # An old Perl may have been built for a C library that had this header.
    (tmp_path / "xlocale.h").touch()
    program = fixture(f"runtimes/{interpreter.language}/layout", flags=[
        *interpreter.headers(), "-O2", "-D_GNU_SOURCE",
        f"-I{REPOSITORY / 'user'}", f"-I{tmp_path}"])
    rows = [line.split() for line in run(program).check().stdout.splitlines()]
    assert len(rows) > 30 and [row for row in rows if row[1] != row[2]] == []


def test_an_interpreter_is_found_by_its_exports_whatever_its_name(record, tmp_path):
    [perl, *_] = installed("perl")
    renamed = shutil.copy("/usr/bin/perl", tmp_path / "app-server")
    profile = record(renamed, perl.script, *WARM_UP, "names", 100)
    spinning_in(perl, profile, "names")


@pytest.mark.parametrize("running", ["perl", "ruby"])
def test_of_two_interpreters_the_one_that_runs_has_its_frames(record, running):
    [perl], [ruby] = (Path("/usr/lib").glob(f"*/lib{name}")
                      for name in ("perl.so", "ruby-*[0-9].so"))
    interpreter = installed(running)[0]
    profile = record("env", f"LD_PRELOAD={ruby if running == 'perl' else perl}",
                     f"/usr/bin/{running}", interpreter.script, *WARM_UP, "names", 100)
    spinning_in(interpreter, profile, "names")


@each_language
@pytest.mark.threads
def test_the_agent_names_an_interpreter_in_a_container(started, tmp_path, interpreter):
    cgroups = started.enter_context(Cgroups())
    cgroups.make("")
    agent = started.enter_context(Agent("-F", 499, "--cgroup", cgroups.top, "--listen", 0))
    agent.wait_until_sampling()
    root = started.enter_context(overlay(tmp_path / "image", "/"))
    shutil.copy(interpreter.script, root / "app")
    started.enter_context(Runc(tmp_path, cgroups, root, interpreter.path, *interpreter.flags,
                               "/app", "names", 10**6))
    wait_for(lambda: b"spin_for" in agent.get("/").body, "a script frame")
    spinning_in(interpreter, agent.get("/debug/pprof/profile?seconds=1").profile, "names")
    agent.stop()


@pytest.mark.parametrize("has_opcache", [False, True], ids=["plain", "opcache"])
def test_short_requests_under_php_fpm_have_their_own_names(start_record, started, tmp_path,
                                                           has_opcache):
    """Without opcache, each request's functions take the addresses of the last one's. With
    it, a new worker runs code that another has compiled."""
    pages = [tmp_path / f"page{number}.php" for number in range(3)]
    for number, page in enumerate(pages):
        page.write_text(f"<?php\nfunction render{number}() {{\n"
                        "for ($end = hrtime(true) + 2e6; hrtime(true) < $end;);\n}\n"
                        f"render{number}();")
    pool = started.enter_context(Pool(tmp_path, has_opcache, requests_each=10))
    recording = start_record(options=["-F", 999, "-p", ",".join([str(pool.pid), *pool.pids()])])
    for page in pages * 150:
        pool.get(page)
    profile = recording.stop()
    rendering = [sample for sample in profile.samples
                 if any(name.startswith("render") for name in sample.names)]
    assert {tuple((frame.name, frame.file, frame.line) for frame in sample.frames
                  if frame.module == "[php]")[-2:] for sample in rendering} <= {
        ((f"render{number}", str(page), line), ("{main}", str(page), 5))
        for number, page in enumerate(pages) for line in (2, 3, 4)}
    assert sum(sample.count for sample in rendering) > 100, profile
    assert_mostly(rendering, is_whole)


@each_release
def test_doctor_says_which_release_it_found(sonde, spawn, interpreter):
    work = spawn(*interpreter.work("nap", 1000))
    work.wait_for_output("napping")
    assert f"{interpreter.release}, whose frames are read" in sonde("doctor", "-p", work.pid).stdout


@pytest.mark.parametrize("language, known", [("ruby", "3.1 to 4.0"), ("php", "7.4 to 8.5"),
                                             ("perl", "5.32 to 5.44")])
def test_an_unknown_release_keeps_its_native_frames_and_says_so(record, fixture, language, known):
    profile = record(fixture("runtimes/future_script", output=language,
                             extra=f"-rdynamic -DFUTURE_{language.upper()}"))
    hot = profile.matching("hot")
    assert sum(sample.count for sample in hot) > ENOUGH and profile.stderr.count(known) == 1
    assert {sample.truncated for sample in hot} == {"no_script_frames"}, profile
