"""The share of whole user stacks on installed programs of different make."""

import random
import shutil
import sys

from bench import workloads
from bench.figures import Figures
from bench.profilers import workbench
from bench.workloads import Workload

LEAST_WHOLE = 0.995
LEAST_SAMPLES = 1000

QUERY = """
    CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 700000)
        SELECT i, i * 7919 % 100003 AS k, hex(i * i) AS v FROM n;
    CREATE INDEX by_k ON t(k);
    SELECT count(DISTINCT a.v) FROM t a JOIN t b ON a.k = b.i WHERE b.v LIKE '%31%';
"""
PERL = r"""
    for (1..2) { open my $in, "<", "words.txt"; my %seen;
        while (<$in>) { $seen{lc $1}++ while /(\w+)/g }
        my @top = sort { $seen{$b} <=> $seen{$a} or $a cmp $b } keys %seen }
"""
LUA = """
    for round = 1, 12 do
        local t = {}
        for i = 1, 100000 do t[i] = ("%x"):format(i * 7919 % 100003):rep(2):gsub("a", "b") end
        table.sort(t, function(a, b) return a < b end)
    end
"""
JQ = "[range(400000) | {k: (. % 997), v: tostring}] | group_by(.k) | map(map(.v) | add) | length"


def write_inputs(folder):
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfwypé", k=rng.randint(2, 10)))
             for _ in range(50000)]
    lines = (" ".join(rng.choices(words, k=12)) + "\n" for _ in range(200000))
    (folder / "words.txt").write_text("".join(lines), encoding="utf-8")
    function = "func f%d(a,b int)(s int){for i:=0;i<a;i++{if i>b{s+=g(i,[]int{a,b,i})}};return}\n"
    (folder / "big.go").write_text("package big\n" + "".join(function % n for n in range(50000)))


def installed_programs():
    yield "C", Workload("sort", ["env", "LC_ALL=C.UTF-8", "sort", "-R", "-o", "/dev/null",
                                 "words.txt"])
    yield "C", Workload("jq", ["jq", "-n", JQ])
    yield "C++", workloads.compiler()
    yield "C++", Workload("g++ -O2", ["g++", "-DKINDS=1", *workloads.compiler().command[1:]])
    yield "Rust", Workload("ripgrep", ["rg", "-c", "-i", r"\b(\w+é\w*)\s+(\w{7,})\b\s+\w+z?$",
                                       *["words.txt"] * 3])
    yield "Go", Workload("gofmt", [shutil.which("gofmt"), "-l", *["big.go"] * 2])
    yield "interpreter", workloads.python(seconds=3)
    yield "interpreter", Workload("perl", ["perl", "-e", PERL])
    yield "interpreter", Workload("lua", ["lua5.4", "-e", LUA])
    yield "database", Workload("sqlite3", ["sqlite3", ":memory:", QUERY])
    yield "database", workloads.redis(requests=40000)
    yield "compressor", Workload("xz", ["xz", "-1", "-T2", "-kf", "words.txt"])
    yield "compressor", Workload("zstd", ["zstd", "-q", "-13", "-T2", "-f", "words.txt"])
    for algorithm in ("-evp aes-256-gcm", "-evp chacha20-poly1305", "sha256", "rsa2048",
                      "ecdsap256"):
        yield "cryptography", Workload(f"openssl {algorithm.split()[-1]}", [
            "openssl", "speed", "-seconds", 4, "-bytes", 16384, *algorithm.split()])


def main():
    figures = Figures()
    with workbench() as bench:
        write_inputs(bench.folder)
        on_musl = bench.programs.build("bench/words", compiler="musl-gcc")
        figures.heading("user stacks that reach the root")
        for make, workload in [*installed_programs(), ("C", Workload("on musl", [on_musl, 3]))]:
            stacks = bench.sonde(workload).stacks
            name = f"{make}: {workload.name}"
            if stacks.total < LEAST_SAMPLES:
                figures.judge(name, str(stacks.total), False, f"{LEAST_SAMPLES} samples")
            else:
                figures.share_at_least(name, stacks.share, LEAST_WHOLE, str(stacks))
    return figures.finish()


if __name__ == "__main__":
    sys.exit(main())
