"""The programs that the benchmarks profile."""

import socket
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Callable

from support import FIXTURES
from support.processes import run, wait_for

TIMEOUT = 900


@dataclass
class Workload:
    name: str
    command: list
    # Called with the profiler's Process once it has started, to be the command's client.
    drive: Callable = nullcontext


def compiler():
    return Workload("clang++ -O2",
                    ["clang++", "-O2", "-c", FIXTURES / "heavy.cpp", "-o", "/dev/null"])


def compiler_for_ever():
    loop = 'while "$@"; do :; done'
    return Workload("clang++ -O2", ["sh", "-c", loop, "sh", *compiler().command])


def python(seconds):
    return Workload("python3", ["/usr/bin/python3", FIXTURES / "bench/orders.py", seconds])


def redis(requests):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ["-h", "127.0.0.1", "-p", port]

    def drive(profiler):
        # Its own word, so that nothing is sent to another program that took the port meanwhile.
        wait_for(lambda: "eady to accept" in profiler.stdout or not profiler.running, "redis")
        assert profiler.running, profiler.end()
        run("redis-benchmark", *address, "-q", "-n", requests, "-r", 100000, "-t",
            "set,get,incr,lpush,lpop,sadd,hset,zadd", timeout=TIMEOUT).check()
        run("redis-cli", *address, "shutdown", "nosave").check()

    server = f"exec redis-server --bind 127.0.0.1 --port {port} --save ''"
    return Workload("redis-server", ["sh", "-c", server], drive)


def short_processes(programs):
    loop = 'i=0; while [ $i -lt 500 ]; do "$0" $((5 + i % 16)); i=$((i + 1)); done'
    return Workload("500 processes of 5 to 20 ms", ["sh", "-c", loop, programs.build("spin")])
