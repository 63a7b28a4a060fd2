"""Pushing to a stand-in for an OTLP receiver, through its faults and the agent's restarts."""

import gzip
import socket
import time
from collections import Counter
from email.utils import formatdate

import pytest

from support import otlp
from support.agents import spool_up, window_paths, windows
from support.containers import new_id, write_docker_file
from support.made_up import MadeUp
from support.processes import run, wait_for
from support.receiver import Answer, Receiver

PREFIX = "OTEL_EXPORTER_OTLP_"


@pytest.fixture
def spooled(tmp_path):
    """spooled(count) or spooled(window) gives the options of a spool with those windows."""
    def make(what=1):
        made_up = [what] if isinstance(what, MadeUp) else [
            MadeUp().add("main work", 3, comm="app") for _ in range(what)]
        return spool_up(tmp_path / "spool", *made_up, option="--otlp-spool")

    return make


@pytest.mark.threads
def test_both_servers_get_the_stored_windows_once_across_an_outage_and_a_restart(
        agent, work, receiver, store, started, tmp_path):
    container = new_id()
    write_docker_file(tmp_path, container, "web", "shop:2")
    process = work("nginx", f"/docker/{container}")
    pyroscope = started.enter_context(Receiver()).listen()
    options = ["--dir", store, "--otlp", receiver.url, "--push", pyroscope.url,
               "--host-root", tmp_path, "--label", "region=eu"]
    running = agent(*options).wait_until_named("nginx")
    running.wait_for_metric("otlp_spool_windows", 4)
    running.wait_for_metric("push_windows_total:sent", 2)
    running.stop()
    process.end()
    receiver.listen()
    running = agent(*options)
    wait_for(lambda: not running.metrics()["otlp_spool_windows"], "the spool to empty")
    running.stop()
    stored = windows(store)
    for column, sample_type in enumerate(["samples", "cpu"]):
        expected = Counter()
        for window in stored:
            for sample in window.samples:
                expected[window.time_ns, tuple(filter(None, sample.names))] += sample.values[column]
        assert otlp.totals(receiver.points, lambda point: (point.window, point.stack),
                           sample_type) == expected
    assert sum(each.profile.total for each in pyroscope.taken) == sum(each.total for each in stored)
    assert not window_paths(store / "otlp-spool")
    assert all(point.time and not point.neighbours for point in receiver.points)
    point = next(point for point in receiver.points if point.stack[:1] == ("hot",))
    assert point.resource.pop("process.linux.cgroup").endswith(container)
    assert point.resource.pop("host.arch") in ("amd64", "arm64")
    assert point.resource == {
        "service.name": "web", "sonde.service.is_derived": True, "region": "eu", "os.type": "linux",
        "host.name": socket.gethostname(), "process.executable.name": "nginx",
        "process.pid": process.pid, "container.id": container, "container.name": "web",
        "container.image.name": "shop", "container.image.tags": ["2"]}
    assert point.attributes == {"thread.name": "nginx"}
    assert {(push.path, push.headers["Content-Type"], push.headers["Content-Encoding"])
            for push in receiver.pushes} == {(otlp.PATH, "application/x-protobuf", "gzip")}


def test_what_is_retried_and_what_is_dropped(agent, receiver, spooled):
    receiver.script = [
        Answer(502), Answer(401), Answer(), Answer(400, data=otlp.status("bad dictionary")),
        Answer(500), Answer(413), Answer(429, [("Retry-After", 1)]), Answer(504)]
    running = agent("--otlp", receiver.listen().url, *spooled(5))
    running.wait_for_metric("otlp_windows_total:sent", 2)
    pushes = receiver.pushes
    assert [(push.points[0].window // 10**10, push.status) for push in pushes] == [
        (1, 502), (1, 401), (1, 200), (2, 400), (3, 500), (4, 413), (5, 429), (5, 504), (5, 200)]
    assert pushes[7].time - pushes[6].time >= 1
    metrics = running.metrics()
    assert metrics["otlp_windows_total:rejected"] == 3
    assert metrics["otlp_bytes_total"] == len(pushes[2].body) + len(pushes[8].body)
    assert "answered 400: bad dictionary" in running.stderr


def test_retry_after_may_be_a_date(agent, receiver, spooled):
    due = int(time.time()) + 2
    receiver.script = [Answer(503, [("Retry-After", formatdate(due, usegmt=True))])]
    running = agent("--otlp", receiver.listen().url, *spooled())
    running.wait_for_metric("otlp_windows_total:sent")
    assert running.metrics()["otlp_last_success_timestamp_seconds"] >= due


def test_a_partial_success_is_counted_and_logged_but_not_retried(agent, receiver, spooled):
    receiver.script = [Answer(data=otlp.partial_success(2, "key hunter2 is over its quota")),
                       Answer(data=otlp.partial_success(0, "this route will move")),
                       Answer(data=otlp.partial_success(1, "long" * 10000)),
                       Answer(data=otlp.partial_success(0, ""))]
    running = agent("--otlp", receiver.listen().url, *spooled(4),
                    env={PREFIX + "HEADERS": "key=hunter2"})
    running.wait_for_metric("otlp_windows_total:sent", 2)
    assert running.metrics()["otlp_windows_total:rejected"] == 2 and len(receiver.pushes) == 4
    stderr = running.stop().stderr
    assert "rejected profiles: 2. key ******* is over its quota" in stderr
    assert "this route will move" in stderr


def test_variables_set_the_exporter_up(agent, receiver, spooled, tmp_path):
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate,
        "-keyout", key).check()
    receiver.script = [Answer(None)]
    url = receiver.listen(certificate, key, clients=certificate).url.replace("http:", "https:")
    window = MadeUp().add("main", 3, comm="app", service="own", team="own")
    running = agent(*spooled(window), "--label", "region=eu", env={
        PREFIX + "ENDPOINT": url + "/base/", PREFIX + "CERTIFICATE": certificate,
        PREFIX + "CLIENT_CERTIFICATE": certificate, PREFIX + "PROFILES_CLIENT_KEY": key,
        PREFIX + "HEADERS": "x-lost=1", PREFIX + "PROTOCOL": "grpc", PREFIX + "TIMEOUT": "1000",
        PREFIX + "PROFILES_HEADERS": "Authorization=Basic%20a%2Cb== , x-tenant = t",
        PREFIX + "PROFILES_PROTOCOL": "http/protobuf", PREFIX + "COMPRESSION": "none",
        "OTEL_RESOURCE_ATTRIBUTES": "team=x,team=a%3Db,host.name=n1,region=us,service.name=all"})
    running.wait_for_metric("otlp_windows_total:sent")
    assert "timed out after 10" in running.stderr
    push = receiver.pushes[-1]
    assert push.path == "/base" + otlp.PATH
    assert [push.headers.get(name) for name in (
        "Authorization", "x-tenant", "x-lost", "Content-Encoding")] == [
        "Basic a,b==", "t", None, None]
    assert push.points[0].resource.items() >= {
        "team": "a=b", "host.name": "n1", "region": "eu", "service.name": "all"}.items()
    assert push.points[0].attributes == {"team": "own"}


@pytest.mark.parametrize("option, path", [(False, "/exact/"), (True, "/option" + otlp.PATH)])
def test_the_option_wins_over_the_profiles_endpoint_and_that_over_the_general_one(
        agent, receiver, spooled, option, path):
    url = receiver.listen().url
    agent(*spooled(), *["--otlp", url + "/option"] * option, env={
        PREFIX + "ENDPOINT": url, PREFIX + "PROFILES_ENDPOINT": url + "/exact/"
    }).wait_for_metric("otlp_windows_total:sent")
    assert receiver.pushes[0].path == path


def test_a_large_window_takes_several_requests(agent, receiver, spooled):
    window = MadeUp()
    for number in range(300):
        window.add(["main", f"{number:05}" * 1000], number + 1, pid=number % 7 + 1)
    agent("--otlp", receiver.listen().url,
          *spooled(window)).wait_for_metric("otlp_windows_total:sent")
    assert max(len(gzip.decompress(push.body)) for push in receiver.pushes) <= 1 << 20
    assert otlp.totals(receiver.points, lambda point: int(point.stack[0][:5])) == {
        number: number + 1 for number in range(300)}


def test_traces_become_links_and_a_fixed_label_replaces_the_programs_own(
        agent, receiver, store, cgroups, spawn, fixture):
    program = fixture("events/traces", extra="-DOWN_VARIABLE")
    running = agent("--dir", store, "--otlp", receiver.listen().url, "--label", "service=fixed")
    spawn(*cgroups.command("/work", program), env={"OTEL_SERVICE_NAME": "own"}).wait().check()
    running.wait_until_sent(store, "otlp")
    running.stop()
    stored = sum((window.by(lambda sample: (sample.labels.get("trace_id", ""),
                                            sample.labels.get("span_id", "")))
                  for window in windows(store)), Counter())
    assert len(stored.keys() - {("", "")}) == 2
    assert otlp.totals(receiver.points, lambda point: point.link) == stored
    assert {point.resource["service.name"] for point in receiver.points} == {"fixed"}
    assert {key for point in receiver.points for key in point.attributes} <= {
        "thread.name", "truncated", "unit"}
