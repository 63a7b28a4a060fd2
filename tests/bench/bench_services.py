"""Real servers: choosing them by name, launching them, and splitting their time by request."""

import http.client
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from bench.profilers import run_parts
from support import SONDE
from support.fpm import Pool
from support.processes import Process, run, wait_for
from support.profile import Profile
from support.recording import Recording

NGINX = """daemon off; user root; worker_processes 2; pid nginx.pid; error_log stderr notice;
events {{}}
http {{
    access_log off; gzip on; gzip_types *; gzip_comp_level 9;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            fastcgi_pass unix:{folder}/fpm.sock;
            fastcgi_param SCRIPT_FILENAME {folder}/page.php;
            fastcgi_param REQUEST_METHOD GET;
        }}
    }}
}}
"""
PAGE = "<?php function render() { for ($i = 0; $i < 9000; $i++) echo md5($i); } render();"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(port, path="/"):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
    answer = connection.getresponse()
    assert answer.status == 200, answer.status
    return answer.read()


@contextmanager
def sampling(bench, *options):
    with Recording(folder=bench.folder, options=["-F", 999, *options]) as recording:
        recording.wait_until_sampling()
        yield recording


def reload(bench, figures):
    figures.heading("--comm nginx --comm 'php-fpm*', with a reload of both in the middle")
    port = free_port()
    (bench.folder / "nginx.conf").write_text(NGINX.format(port=port, folder=bench.folder))
    (bench.folder / "page.php").write_text(PAGE)

    def serve_a_while():
        for _ in range(200):
            get(port)
        return {"nginx": set(nginx.children()), "php-fpm": set(map(int, pool.pids()))}

    def are_replaced(old, master):
        return len(now := set(master.children())) == len(old) and not now & old

    with Pool(bench.folder, True) as pool, \
            Process("nginx", "-p", bench.folder, "-c", "nginx.conf", "-e", "stderr") as nginx:
        pool.pids()
        nginx.wait_for_output("start worker process ")
        with sampling(bench, "--comm", "nginx", "--comm", "php-fpm*") as recording:
            before = serve_a_while()
            nginx.send(signal.SIGHUP)
            pool.send(signal.SIGUSR2)
            wait_for(lambda: are_replaced(before["nginx"], nginx)
                     and are_replaced(before["php-fpm"], pool), "new workers")
            after = serve_a_while()
            profile = recording.stop()
        for master in (nginx, pool):
            master.send(signal.SIGTERM)
            master.wait()
    for name, function in [("nginx", "deflate"), ("php-fpm", "render")]:
        for when, workers in [("before", before[name]), ("after", after[name])]:
            own = profile.matching(lambda sample, pids=workers: sample.labels.get("pid") in pids)
            count = sum(sample.count for sample in own)
            found = sum(sample.count for sample in own if sample.has(function))
            figures.judge(f"{name}'s workers {when}", count, found > count / 2,
                          f"most in {function}", f"{found} in it")
    whole = 1 - profile.share(lambda sample: sample.truncated)
    figures.share_at_least("whole stacks", whole, 0.99)


def postgres(bench, figures):
    figures.heading("sudo sonde record --run-as nobody -- postgres")
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        shutil.chown(folder, "nobody")
        run("sudo", "-u", "nobody", tools / "initdb", "-U", "bench", "-N", "-D", folder,
            cwd="/").check()
        record = ["sudo", SONDE, "record", "-F", 999, "-o", bench.folder / "postgres.pb.gz"]
        server = ["--", tools / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", ""]
        refused = run(*record, *server, cwd="/").stderr
        figures.judge("without the flag", "refused", "add --run-as" in refused, "names the flag")
        client = [tools / "pgbench", "-h", "127.0.0.1", "-p", port, "-U", "bench"]
        with Process(*record, "--run-as", "nobody", *server, cwd="/") as recording:
            recording.wait_for_output("ready to accept connections")
            run(*client, "-i", "postgres").check()
            run(*client, "-S", "-T", 2, "postgres").check()
            run("sudo", "-u", "nobody", tools / "pg_ctl", "stop", "-D", folder, cwd="/").check()
            recording.wait().check()
    profile = Profile.load(bench.folder / "postgres.pb.gz")
    share = profile.share("PostgresMain")
    figures.judge("samples in PostgresMain", f"{share:.0%}", share > 0.5, "most",
                  f"of {profile.total}")
    figures.share_at_least("whole stacks", 1 - profile.share(lambda each: each.truncated), 0.99)


def judge_split(bench, figures, program, key, turns):
    """Two clients for each name, all at once. The server says what each request took."""
    def ask(name):
        used = 0
        while time.monotonic() < end:
            used += int(get(port, f"/{name}/{turns[name]}"))
        return Counter({name: used})

    with Process(program) as server:
        server.wait_for_output("\n")
        port = int(server.stdout)
        with sampling(bench, "-p", server.pid) as recording, ThreadPoolExecutor(4) as clients:
            end = time.monotonic() + 10
            truth = sum(clients.map(ask, [*turns] * 2), Counter())
            seen = recording.stop().by(key)
    labelled = sum(seen[name] for name in turns)
    for name in turns:
        share = truth[name] / sum(truth.values())
        points = 100 * (seen[name] / labelled - share)
        figures.judge(f"{key}={name[:8]}", f"{points:+.2f}", abs(points) <= 2, "within 2 points",
                      f"of {share:.1%}")
    figures.show("labelled time against the server's", f"{labelled / 999e-9 / truth.total():.1%}",
                 f"{labelled} samples")


def tenants(bench, figures):
    figures.heading("a stripped Go server with two tenants")
    program = bench.programs.build("bench/tenant_server", flags=["-ldflags=-s -w"])
    judge_split(bench, figures, program, "tenant", {"acme": 90000, "zenith": 15000})


def traces(bench, figures):
    figures.heading("a C server with two traces")
    program = bench.programs.build("bench/trace_server", extra="-pthread")
    judge_split(bench, figures, program, "trace_id",
                {"aa" + "0" * 30: 90000, "bb" + "0" * 30: 15000})


if __name__ == "__main__":
    sys.exit(run_parts(reload, postgres, tenants, traces))
