"""The share of whole user stacks in many languages and toolchains.

PROGRAMS picks some by name. The part `newer` needs OCaml 5 and dotnet on the PATH, and a python3
with the package wasmtime.
"""

import os
import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path

from bench.bench_accuracy import write_inputs
from bench.profilers import run_parts
from bench.workloads import TIMEOUT, Workload
from support import FIXTURES, REPOSITORY, roots
from support.processes import run

LEAST_WHOLE = 0.99
LEAST_SAMPLES = 1000

# Each type of CPU for which OpenBLAS has kernels, and the feature that those need.
CORE_TYPES = {
    "Prescott": "pni", "Core2": "ssse3", "Penryn": "sse4_1", "Dunnington": "sse4_1",
    "Nehalem": "sse4_2", "Atom": "ssse3", "Nano": "ssse3", "Opteron": "3dnow",
    "Opteron_SSE3": "3dnow", "Barcelona": "sse4a", "Bobcat": "sse4a", "Bulldozer": "fma4",
    "Piledriver": "fma4", "Steamroller": "fma4", "Excavator": "fma4", "Sandybridge": "avx",
    "Haswell": "avx2", "Zen": "avx2", "SkylakeX": "avx512vl", "Cooperlake": "avx512_bf16",
}
INPUTS = """
    ffmpeg -v error -y -f lavfi -i testsrc2=s=640x360:d=6,noise=alls=12:allf=t film.y4m
    ffmpeg -v error -y -f lavfi -i anoisesrc=d=100:seed=1 -ac 2 noise.wav
    ffmpeg -v error -y -f lavfi -i testsrc2=s=4000x3000,noise=alls=30 -frames 1 picture.ppm
"""
COUNT_WORDS = "'{ for (i = 1; i <= NF; i++) seen[toupper($i)]++ }'"


def repeated(times, command):
    return "sh -c " + shlex.quote(f"for i in $(seq {times}); do {command}; done")


# The name, the command, and perhaps a command that builds the program first.
PROGRAMS = [
    ("x264", "x264 --quiet --preset slow --frames 30 -o film.264 film.y4m"),
    ("x265", "x265 --log-level none --frames 50 --input film.y4m -o film.265"),
    ("vpxenc", "vpxenc -q --codec=vp9 --cpu-used=4 --passes=1 --limit=30 -o film.webm film.y4m"),
    ("ffmpeg", "ffmpeg -v error -y -stream_loop 2 -i film.y4m -s 1280x720 -c:v mpeg4 film.avi"),
    ("cjpeg", repeated(30, "cjpeg -outfile picture.jpg picture.ppm")),
    ("flac", "flac -s -8 -e -f noise.wav"),
    ("gm", "gm convert picture.ppm -blur 0x4 -resize 50% picture.png"),
    ("7zz", "7zz a -mx1 -psecret words.7z words.txt"),
    ("bzip2", "bzip2 -kf words.txt"),
    ("brotli", "brotli -q 7 -f words.txt"),
    ("gpg", repeated(8, "gpg -q --homedir . --no-autostart --print-mds words.txt")),
    ("gp", "sh -c " + shlex.quote("echo 'factor(2^211 - 1); #Str(7^10^7)' | gp -qf -s 500M")),
    ("stockfish", "/usr/games/stockfish bench 16 1 12"),
    ("bc", "sh -c " + shlex.quote("echo 'scale=3000; 4*a(1)' | bc -l")),
    ("gawk", f"gawk {COUNT_WORDS}" + " words.txt" * 3),
    ("mawk", f"mawk {COUNT_WORDS}" + " words.txt" * 8),
    ("bash", "bash -c 'f() { s=${1//1/x}; }; for ((i = 0; i < 500000; i++)); do f $i; done'"),
    ("tclsh", "sh -c " + shlex.quote(
        "echo 'time {dict incr d [format %x [expr {[incr i] % 10007}]]} 5000000' | tclsh")),
    ("R", "Rscript -e 'while (proc.time()[1] < 2) table(sapply(runif(1e4), format, digits=2))'"),
    ("emacs", "emacs -Q --batch --insert words.txt --eval '(sort-lines nil 1 2000000)'"),
    ("swipl", "swipl tally.prolog"),
    ("clisp", "clisp -q tally.lisp"),
    ("gforth", "gforth -e ': f dup 1 > if 1- dup recurse swap 1- recurse + then ; 41 f bye'"),
    ("gfortran", "./tally", "gfortran -O2 tally.f90 -o tally"),
    ("gnat", "./tally", "gnatmake -f -O2 tally.adb"),
    ("gdc", "./tally", "gdc -O2 tally.d -o tally"),
    ("gccgo", "./tally", "gccgo -O2 tally.go -o tally"),
    ("nim", "./tally", "nim c -d:release --nimcache:nim tally.nim"),
    ("fpc", "./tally", "fpc -O2 tally.pas"),
    ("tcc", "./tally 2", f"tcc {FIXTURES}/bench/words.c -o tally"),
    ("gcc-m32", "./tally 2", f"gcc -m32 -O2 -idirafter /usr/include/x86_64-linux-gnu "
                             f"{FIXTURES}/bench/words.c -o tally"),
    ("chicken", "./tally", "csc -O3 tally.scm"),
    ("gprolog", "./tally", "cp tally.prolog tally.pl && gplc tally.pl"),
    ("ocaml4", "./tally", "/usr/bin/ocamlopt tally.ml -o tally"),
    ("ghc", "./tally", "ghc -O -fforce-recomp tally.hs"),
    ("ghc-threaded", "./tally +RTS -N2", "ghc -O -g -threaded -rtsopts -fforce-recomp tally.hs"),
    ("shellcheck", "shellcheck -S error long.sh",
     "(echo '#!/bin/sh'; yes 'for f in *; do [ -f \"$f\" ] && echo $f; done' |"
     " head -700) >long.sh"),
    ("luajit", "luajit tally.lua"),
    ("pypy3", f"pypy3 {FIXTURES}/bench/orders.py 3"),
    ("mono", "mono tally.exe", "mcs tally.cs"),
    ("mono-with-frames", "env MONO_DEBUG=disable_omit_fp mono tally.exe", "mcs tally.cs"),
    ("guile", "env XDG_CACHE_HOME=. guile tally.scm"),
    ("erlang", "erl -noshell -eval "
               "'[lists:sort([rand:uniform() || _ <- lists:seq(1, 9999)]) "
               "|| _ <- lists:seq(1, 300)], halt().'"),
    ("sbcl", "sbcl --script tally.lisp"),
    ("chezscheme", "chezscheme --script tally.scm"),
    ("polyml", "poly --script tally.sml"),
]
BUILD_DOTNET = ("DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "
                "dotnet build -c Release -o net --disable-build-servers tally.csproj")
NEWER_PROGRAMS = [
    ("ocaml5", "./effects 3", "ocamlopt -g effects.ml -o effects"),
    *((f"wasmtime-{way}", f"python3 wasm.py {way}")
      for way in ("perfmap", "jitdump", "precompiled")),
    ("dotnet", "env DOTNET_PerfMapEnabled=3 dotnet net/tally.dll", BUILD_DOTNET),
    ("dotnet-jitdump", "env DOTNET_PerfMapEnabled=1 dotnet net/tally.dll", BUILD_DOTNET),
]


def is_wanted(name):
    return name in os.environ.get("PROGRAMS", name).split()


def shell(bench, script):
    run("sh", "-ec", script, cwd=bench.folder, timeout=TIMEOUT).check()


def prepare(bench):
    run(REPOSITORY / "packaging/setup.sh", "survey", timeout=TIMEOUT).check()
    shutil.copytree(FIXTURES / "survey", bench.folder, dirs_exist_ok=True)


def judge(bench, figures, name, command):
    measured = bench.sonde(Workload(name, shlex.split(command)))
    stacks = measured.stacks
    if stacks.total < LEAST_SAMPLES:
        return figures.judge(name, str(stacks.total), False, f"{LEAST_SAMPLES} samples")
    named = measured.profile.stats["frames_named"] / measured.profile.stats["frames"]
    figures.share_at_least(name, stacks.share, LEAST_WHOLE, f"{stacks}; {named:.0%} named")
    ends = Counter()
    for sample in measured.profile.matching(lambda one: one.user_frames and roots.fault_of(one)):
        ends[sample.user_frames[-1].name or sample.user_frames[-1].module] += sample.count
    if stacks.share < LEAST_WHOLE:
        figures.show("  most end in", "", ", ".join(name for name, _ in ends.most_common(4)))


def judge_each(bench, figures, programs):
    for name, command, *builds in programs:
        if is_wanted(name):
            shell(bench, "".join(builds))
            judge(bench, figures, name, command)


def debian(bench, figures):
    figures.heading("user stacks that reach the root, in Debian's programs and from its compilers")
    prepare(bench)
    write_inputs(bench.folder)
    shell(bench, INPUTS)
    judge_each(bench, figures, PROGRAMS)


def newer(bench, figures):
    figures.heading("the same with runtimes that Debian 12 lacks")
    prepare(bench)
    judge_each(bench, figures, NEWER_PROGRAMS)


def openblas(bench, figures):
    figures.heading("the same in numpy, with each set of OpenBLAS's kernels that this CPU can run")
    prepare(bench)
    features = Path("/proc/cpuinfo").read_text().split()
    for core, feature in CORE_TYPES.items():
        for job in ("product", "factorization") if feature in features and is_wanted(core) else ():
            judge(bench, figures, f"{core}: {job}",
                  f"env OPENBLAS_CORETYPE={core} /usr/bin/python3 algebra.py {job} 2")


if __name__ == "__main__":
    sys.exit(run_parts(debian, openblas, on_request=[newer]))
