"""Pushing to a stand-in for Pyroscope, through its faults and the agent's restarts."""

import fcntl
import gzip
import os
import socket
import termios
from collections import Counter

import pytest

from support.agents import SMALL_WINDOWS, spool_up, window_paths, windows
from support.containers import new_id, write_docker_file
from support.made_up import MadeUp, server
from support.processes import run, wait_for
from support.receiver import API_PATH, Answer

CHAIN = ["hot", "mid", "outer", "main"]
SECRET = "dG9wLXNlY3JldA=="


def one_stack():
    return MadeUp().add("main work", 3, comm="app")


def totals_by_time(profiles):
    totals = Counter()
    for profile in profiles:
        totals[profile.time_ns] += profile.total
    return +totals


def test_each_container_and_service_is_one_series(agent, work, receiver, tmp_path):
    container = new_id()
    write_docker_file(tmp_path, container, "web", "shop:2")
    agent("--push", receiver.listen().url + "/behind/", "--host-root", tmp_path,
          "--label", "region=eu", env={"STATE_DIRECTORY": tmp_path})
    for process in [work("nginx", f"/docker/{container}", 150),
                    work("postgres", "/system.slice/db@15-main.service", 150),
                    work("backup", "/system.slice/db@15-main.service", 150),
                    work("loose", ms=150)]:
        process.wait()

    def seen():
        return {(tuple(sorted(series.labels.items())), sample.names[-1])
                for series in receiver.taken for sample in series.profile.samples
                if any(frame.module == sample.names[-1] != "sh" for frame in sample.user_frames)}

    def series(process, **labels):
        shared = {"__name__": "process_cpu", "host": socket.gethostname(), "region": "eu"}
        return tuple(sorted({**shared, **labels}.items())), process

    wait_for(lambda: len(seen()) >= 4, "four processes to arrive")
    assert seen() == {series("nginx", service_name="web", container="web", image="shop:2"),
                      series("postgres", service_name="db"), series("backup", service_name="db"),
                      series("loose", service_name="loose")}
    assert not any(sample.labels for each in receiver.taken for sample in each.profile.samples)
    assert {(push.path, push.headers["Content-Type"]) for push in receiver.pushes} == {
        ("/behind" + API_PATH, "application/proto")}
    assert len(list(tmp_path.glob("spool-*"))) == 1


@pytest.mark.threads
def test_every_window_arrives_once_after_an_outage_and_a_restart(agent, work, receiver, store):
    process = work()
    options = ["--dir", store, "--push", receiver.url]
    running = agent(*options).wait_until_named()
    running.wait_for_metric("spool_windows", 4)
    running.wait_for_metric("push_requests_total:no_answer", 2)
    assert running.stop().stderr.count("cannot push to") == 1
    assert "wait in" in running.stderr and len(window_paths(store / "spool")) >= 4
    process.end()
    receiver.listen()
    running = agent(*options)
    wait_for(lambda: not running.metrics()["spool_windows"], "the spool to empty")
    running.stop()
    arrived = [series.profile for series in receiver.taken]
    assert any(each.count(CHAIN) for each in arrived) and not window_paths(store / "spool")
    assert totals_by_time(arrived) == totals_by_time(windows(store))
    assert [each.time_ns for each in arrived] == sorted(each.time_ns for each in arrived)


def test_faults_are_retried_with_backoff_and_only_an_invalid_window_is_dropped(agent, receiver,
                                                                               tmp_path):
    invalid = '{"code":"invalid_argument","message":"too old\x1b[2J"}'
    receiver.script = [Answer(500), Answer(404), Answer(), Answer(400, text=invalid),
                       Answer(400, text="<h1>Bad Request</h1>"), Answer(408), Answer(),
                       Answer(429, [("Retry-After", 1)])]
    running = agent("--push", receiver.listen().url,
                    *spool_up(tmp_path / "spool", *(one_stack() for _ in range(4))))
    running.wait_for_metric("push_windows_total:sent", 3)
    pushes = receiver.pushes
    assert [(push.series[0].profile.time_ns // 10**10, push.status) for push in pushes] == [
        (1, 500), (1, 404), (1, 200), (2, 400), (3, 400), (3, 408), (3, 200), (4, 429), (4, 200)]
    waits = [later.time - earlier.time for earlier, later in zip(pushes, pushes[1:])]
    assert waits[0] >= 0.05 and waits[1] >= 0.1 and waits[7] >= 1, waits
    metrics = running.metrics()
    assert {name: value for name, value in metrics.items() if value and ":" in name
            and name.startswith("push_")} == {
        "push_windows_total:sent": 3, "push_windows_total:rejected": 1,
        "push_requests_total:ok": 3, "push_requests_total:rejected": 3,
        "push_requests_total:throttled": 1, "push_requests_total:server_error": 1,
        "push_requests_total:no_answer": 1}
    assert 'too old\\x1b[2J"}. That window is dropped.' in running.stderr


def test_request_that_times_out_is_tried_again(agent, receiver, tmp_path):
    receiver.usual = Answer(None)
    running = agent("--push", receiver.listen().url, "--push-timeout", "100ms",
                    *spool_up(tmp_path / "spool", one_stack()))
    wait_for(lambda: len(receiver.pushes) >= 2, "a second try")
    metrics = running.metrics()
    assert metrics["push_requests_total:no_answer"] and metrics["spool_windows"] == 1
    assert "cannot push to" in running.stderr


@pytest.mark.threads
def test_server_that_hangs_holds_up_nothing_and_the_spool_keeps_to_its_size(agent, work, receiver,
                                                                            store):
    receiver.usual = Answer(None)
    work()
    running = agent("--push", receiver.listen().url, "--push-timeout", "1h", "--dir", store,
                    "--max-spool", "12K", *SMALL_WINDOWS)
    wait_for(lambda: receiver.pushes, "the push that hangs")
    running.wait_for_metric("push_windows_total:spool_full", 2)
    running.stop()
    assert "the spool is full" in running.stderr and len(receiver.pushes) == 1
    assert [path.stem for path in window_paths(store / "spool")][-1].split("ms-")[0] == (
        window_paths(store)[-1].name.split("ms-")[0])
    assert len(window_paths(store / "spool")) == 3


def test_large_window_is_sent_within_the_servers_limits(agent, receiver, tmp_path):
    big = MadeUp().add(["main", *["deep"] * 1020, "leaf"], 100, comm="deep")
    big.add("main", 100, comm="x", container="c" * 3000, namespace="prod", pod="shop-1")
    for number in range(300):
        big.add("main", 1, comm=f"job{number}")
    for number in range(17000):
        big.add([f"f{number // 150}", f"g{number % 150}"], 1, comm="wide")
    for number in range(50):
        big.add(["main", f"{number}" + "n" * 50000], 1, comm="wordy")
    options = spool_up(tmp_path / "spool", big, one_stack(), server())
    damaged = window_paths(tmp_path / "spool")[1]
    damaged.write_bytes(damaged.read_bytes()[:-9])
    running = agent("--push", receiver.listen().url, *options)
    running.wait_for_metric("push_windows_total:sent", 2)
    assert running.metrics()["push_windows_total:damaged"] == 1 and "cut short" in running.stderr
    assert all(sum(len(gzip.decompress(series.data)) for series in push.series) <= 1 << 20
               for push in receiver.pushes)
    sent = [series for series in receiver.taken if series.profile.time_ns < 2 * 10**10]
    assert sum(series.profile.total for series in sent) == 17550
    assert max(len(series.profile.samples) for series in sent) <= 16000
    keys = [(series.labels["service_name"], series.profile.time_ns // 10**6) for series in sent]
    assert len(set(keys)) == len(keys) and len({service for service, _ in keys}) == 256
    by_service = {series.labels["service_name"][:6]: series for series in sent}
    assert len(by_service["prod/c"].labels["container"]) <= 2048
    assert by_service["other"].profile.total == 304 - 255
    names = by_service["deep"].profile.samples[0].names
    assert (len(names), names[0], names[-2:]) == (1000, "leaf", ["[truncated]", "deep"])


@pytest.mark.threads
def test_headers_come_from_their_file_and_stay_out_of_the_log(agent, receiver, tmp_path):
    headers = tmp_path / "headers"
    headers.write_text(f"\ufeff# ours\r\nAuthorization: Basic {SECRET}\r\n\r\nX-Scope-OrgID: a\r\n")
    receiver.script = [Answer(401, text=f"who is Basic {SECRET}?"),
                       Answer(307, [("Location", receiver.url + "/elsewhere")])]
    receiver.usual = Answer(429)
    running = agent("--push", receiver.listen().url, "--push-headers", headers, "-v",
                    *spool_up(tmp_path / "spool", *(one_stack() for _ in range(3))))
    running.wait_for_metric("push_requests_total:rejected")
    headers.write_text("")
    running.wait_for_output("the earlier headers stay in use")
    assert all(SECRET in push.headers["Authorization"] for push in list(receiver.pushes))
    headers.write_text("X-Scope-OrgID: b\n")
    wait_for(lambda: receiver.pushes[-1].headers["X-Scope-OrgID"] == "b", "the new headers")
    first = receiver.pushes[0].headers
    assert (first["Authorization"], first["X-Scope-OrgID"]) == (f"Basic {SECRET}", "a")
    assert {push.path for push in receiver.pushes} == {API_PATH}
    assert SECRET not in running.stderr and "Check the credentials" in running.stderr


def test_headers_that_come_through_a_pipe_in_pieces_are_all_sent(agent, receiver, tmp_path):
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb", buffering=0) as pipe:
        pipe.write(b"X-Scope-OrgID: te")
        agent("--push", receiver.listen().url, "--push-headers", f"/dev/fd/{reader}",
              *spool_up(tmp_path / "spool", one_stack()), wait=False, pass_fds=[reader])
        wait_for(lambda: not any(fcntl.ioctl(reader, termios.FIONREAD, bytes(4))), "a first read")
        pipe.write(b"am\nAuthorization: Bearer b\n")
    headers = wait_for(lambda: receiver.pushes, "a push")[0].headers
    assert (headers["X-Scope-OrgID"], headers.get("Authorization")) == ("team", "Bearer b")


def test_certificate_and_its_name_are_verified(agent, receiver, tmp_path):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out",
        "cert", cwd=tmp_path).check()
    receiver.listen(tmp_path / "cert", tmp_path / "key")
    options = spool_up(tmp_path / "spool", one_stack())
    for host, trust, warning in [("127.0.0.1", [], "certificate"),
                                 ("localhost", ["--push-ca", "cert"], "subject name")]:
        running = agent("--push", f"https://{host}:{receiver.port}", *trust, *options)
        running.wait_for_output("cannot push to")
        assert warning in running.stop().stderr and not receiver.pushes
    running = agent("--push", f"https://127.0.0.1:{receiver.port}", "--push-ca", "cert", *options)
    running.wait_for_metric("push_windows_total:sent")
    assert receiver.taken[0].profile.total == 3


def test_the_label_service_names_the_series(agent, receiver, tmp_path):
    window = (MadeUp().add("main a", 2, comm="app", container="web", service="checkout")
              .add("main b", 3, comm="app", container="web"))
    agent("--push", receiver.listen().url,
          *spool_up(tmp_path / "spool", window)).wait_for_metric("push_windows_total:sent")
    assert {each.labels["service_name"]: each.profile.total for each in receiver.taken} == {
        "checkout": 2, "web": 3}
