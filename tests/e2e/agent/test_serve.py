"""The agent's HTTP server, with real clients and with rude ones."""

import base64
import os
import signal
import socket
from contextlib import suppress

import pytest

from support.processes import TIMEOUT, run, wait_for
from support.symbols.toolchains import go_pprof

CHAIN = ["hot", "mid", "outer", "main"]
PROFILE = "/debug/pprof/profile"


def connect(started, running, first_bytes):
    client = started.enter_context(socket.create_connection(("127.0.0.1", running.port), TIMEOUT))
    with suppress(ConnectionError):
        client.sendall(first_bytes)
    return client


def first_answer(client):
    """Empty if the server hung up, which is a reset if it had not read everything."""
    with suppress(ConnectionResetError):
        return client.recv(10)
    return b""


def test_go_tool_pprof_and_promtool_take_what_it_serves(agent, work, receiver, store, tmp_path,
                                                        monkeypatch):
    work()
    running = agent("--dir", store, "--push", receiver.listen().url).wait_until_named()
    assert "Listening on http://127.0.0.1:" in running.stderr and "reach" not in running.stderr
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    top = go_pprof("-top", "-seconds", 1, running.url(PROFILE))
    assert "Type: cpu" in top and top.split("cum%\n")[1].split("\n")[0].endswith(" hot"), top
    reply = running.get("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    run("promtool", "check", "metrics", input=reply.body).check()
    running.wait_for_metric("push_windows_total:sent")
    metrics = running.metrics()
    assert all(metrics[name] > 0 for name in (
        "samples_total", "cpu_seconds_total", "bpf_seconds_total", "resident_memory_bytes",
        "bpf_map_bytes", "push_requests_total:ok")), metrics
    assert {"samples_truncated_total:depth_limit", "samples_lost_total:counts_full"} <= set(metrics)
    assert running.get("/healthz").body == b"ok\n"


@pytest.mark.threads
def test_scrapes_that_overlap_each_get_their_own_period_and_labels(agent, work):
    web = work("web")
    work("db")
    running = agent("--interval", "300ms", "--label", "region=eu")
    running.wait_until_named("web").wait_until_named("db")
    long = running.ask(f"{PROFILE}?seconds=600")
    running.wait_for_metric("open_scrapes")
    running.wait_for_more("windows_total", 1)
    asked = {query: running.ask(f"{PROFILE}?seconds=1&{query}") for query in (
        "comm=web", f"label=pid%3D{web.pid}", "comm=web&comm=db&label=region=eu", "comm=none")}
    profiles = {query: reply().profile for query, reply in asked.items()}
    assert [set(profile.by("comm")) for profile in profiles.values()] == [
        {"web"}, {"web"}, {"web", "db"}, set()]
    assert all(profile.duration_ns >= 10**9 for profile in profiles.values())
    running.stop()
    whole, part = long().profile, profiles["comm=web"]
    assert whole.duration_ns > part.duration_ns and whole.time_ns < part.time_ns
    assert whole.share(CHAIN) > 0.9 and part.share(CHAIN) > 0.9, whole


@pytest.mark.threads
def test_scrape_does_not_wait_for_a_symbolizer_that_hangs(agent, work, cgroups):
    """No window ends, so the scrape is the first to ask for the names of the second program."""
    work("first", "/first")
    running = agent("--interval", "1h").wait_until_named("first")
    work("cold")
    wait_for(lambda: cgroups.cpu_ns("/work") > 0.5e9, "time enough to make its rules")
    os.kill(running.names_worker(), signal.SIGSTOP)
    profile = running.get(f"{PROFILE}?seconds=1&comm=cold").profile
    assert profile.count(lambda sample: sample.names[0].startswith("cold+0x")), profile
    assert running.metrics()["names_shed_total"] and "naming had fallen behind" in running.stderr


def test_page_has_the_ended_windows_and_the_open_one_and_keeps_names_as_text(agent, work):
    running = agent()
    early = work("<b>early")
    running.wait_until_named("<b>early")
    early.end()
    running.wait_for_more("windows_total", 2)
    reply = running.get("/")
    assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
    assert b'"\\u003cb>early"' in reply.body and b"<b>" not in reply.body
    assert b'"outer"' in reply.body and b'"outer"' not in running.get("/?comm=other").body
    running = agent("--interval", "1h")
    work()
    assert not running.wait_until_named().metrics()["windows_total"]


def test_bad_requests_are_told_what_is_wrong(started, agent):
    running = agent()
    for path, options, status, text in [
            (f"{PROFILE}?seconds=601", {}, 400, "from 1 to 600"),
            (f"{PROFILE}?%1b[2J=1", {}, 400, "no parameter '\\x1b[2J'"),
            ("/debug/pprof/heap", {}, 404, PROFILE),
            ("/metrics", {"method": "POST"}, 405, "only GET"),
            ("/metrics", {"headers": {"Content-Length": 1 << 30}}, 400, "no body")]:
        reply = running.get(path, **options)
        assert (reply.status, text in reply.body.decode()) == (status, True), reply
        assert reply.headers["Content-Type"].startswith("text/plain")
    for request in (b"GET /" + b"a" * 20000 + b" HTTP/1.1\r\n\r\n",
                    b"GET / HTTP/1.1\r\nX: " + b"a" * 20000 + b"\r\n\r\n", b"\xff ?\r\n\r\n"):
        assert first_answer(connect(started, running, request)) in (b"HTTP/1.1 4", b"")
    assert running.metrics()["http_requests_total:bad_request"] == 3
    taken = agent("--listen", running.port, wait=False).wait().check(1)
    assert "Address already in use" in taken.stderr and "another port" in taken.stderr


def test_query_is_decoded_and_a_malformed_escape_is_refused(agent):
    running = agent()
    for query, text in [("&comm=&&a+b%26c%3d=1&", "no parameter 'a b&c='"),
                        ("seconds", "from 1 to 600, not ''"), ("seconds=+1", "not ' 1'"),
                        ("comm=%", "'%' stands for no character"), ("comm=%41%4", "'%4' stands"),
                        ("comm=a%00b", "'%00' stands")]:
        reply = running.get(f"{PROFILE}?{query}")
        assert (reply.status, text in reply.body.decode()) == (400, True), reply
    assert running.get(f"{PROFILE}?&seconds=%31&pod=&").status == 200


@pytest.mark.threads
def test_slow_and_greedy_clients_keep_nobody_out(started, agent):
    running = agent()
    waiting = [running.ask(f"{PROFILE}?seconds=600") for _ in range(16)]
    running.wait_for_metric("open_scrapes", 16)
    slow = [connect(started, running, b"GET /metrics HTTP/1.1\r\nHost:") for _ in range(200)]
    assert running.get("/healthz").status == 200
    running.wait_for_metric("http_connections_cut_total", 150)
    assert first_answer(slow[0]) == b""
    refused = running.get(f"{PROFILE}?seconds=1")
    assert refused.status == 503 and refused.headers["Retry-After"]
    waiting.pop().hang_up()
    wait_for(lambda: running.get(f"{PROFILE}?seconds=1").status == 200, "the freed place")
    running.stop()
    assert [reply().status for reply in waiting] == [200] * 15


def test_token_guards_all_but_health(agent, tmp_path):
    (tmp_path / "token").write_text("s3cret\r\n")
    (tmp_path / "token").chmod(0o644)
    running = agent("--token-file", "token", "-v")

    def status(path, authorization):
        return running.get(path, headers={"Authorization": authorization}).status

    for wrong in ("", "Bearer ", "Bearer s3cre", "Bearer s3crets3cret", "s3cret", "Basic !"):
        assert [status(path, wrong) for path in ("/", "/metrics", PROFILE, "/healthz")] == [
            401, 401, 401, 200]
    assert status("/metrics", "Bearer s3cret") == 200
    assert status("/", "Basic " + base64.b64encode(b"any:s3cret").decode()) == 200
    stderr = running.stop().stderr
    assert "s3cret" not in stderr and "every user may read token" in stderr


def test_listening_beyond_loopback_without_a_token_is_warned_of(agent):
    """It has a network of its own, with no way in."""
    running = agent("--listen", "0.0.0.0:7071", before=["unshare", "--net"])
    assert "warning: whoever can reach 0.0.0.0:7071" in running.stderr
