"""Debug files from debuginfod servers on loopback."""

import http.server
import os
import signal
import socket
import threading

import pytest

from support import SONDE
from support.processes import run, wait_for
from support.symbols.examples import build_chain, bytes_of, chains_in, copy, keep_debug, strip
from support.symbols.oracle import as_input, build_id


@pytest.fixture
def stripped(fixture, tmp_path):
    return strip(build_chain(fixture), tmp_path / "chain", how="--strip-debug")


def client_of(port, tmp_path, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache", **more}


@pytest.fixture
def mock():
    """A server that answers everything with its `status` and `body`, and notes the paths."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(server.status)
            self.send_header("Content-Length", len(server.body))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.status, server.body = [], 404, b""
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.root
def test_debians_server_supplies_a_debug_file_and_its_dwz_file(fixture, stripped, spawn, tmp_path):
    served = tmp_path / "served"
    debug_files = [keep_debug(build_chain(fixture), served / name) for name in "ab"]
    run("dwz", "-m", served / "shared", "-M", "/nowhere/shared", *debug_files).check()
    # It listens on every address that it has, so it gets a network that has only loopback.
    server = spawn("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh",
                   "debuginfod", "-p", 8002, "-d", tmp_path / "index", "-F", served,
                   env={"DEBUGINFOD_URLS": None})
    server.wait_for_output("started http server")

    def has_inlined_calls():
        run("rm", "-rf", tmp_path / "cache").check()
        result = run("nsenter", f"--net=/proc/{server.pid}/ns/net", SONDE, "addr2line", "-v", "-e",
                     stripped, input=as_input(bytes_of(stripped, "hot")),
                     env=client_of(8002, tmp_path)).check()
        return "inlined in burn" in result.stdout and result

    said = wait_for(has_inlined_calls, "the server to index its files", timeout=30).stderr
    assert "DWARF in a file from debuginfod" in said


def test_servers_are_asked_only_for_what_is_not_here(fixture, stripped, mock, tmp_path):
    environment = client_of(mock.server_port, tmp_path)
    chains_in(build_chain(fixture), "hot", env=environment)
    assert mock.paths == []
    assert "debuginfod: it has none" in chains_in(stripped, "hot", env=environment)[1]
    assert mock.paths == [f"/buildid/{build_id(stripped)}/debuginfo"]


def test_library_is_not_even_loaded_without_the_variable(stripped, mock, tmp_path):
    def loaded(environment):
        return "libdebuginfod" in run(SONDE, "addr2line", "-e", stripped, "1000",
                                      env={**environment, "LD_DEBUG": "files"}).check().stderr

    assert loaded(client_of(mock.server_port, tmp_path))
    assert not loaded({"DEBUGINFOD_URLS": None})
    assert not loaded({"DEBUGINFOD_URLS": ""})


def test_launched_command_gets_only_the_users_own_limits(record):
    profile = record("env", env={"DEBUGINFOD_TIMEOUT": 7, "DEBUGINFOD_RETRY_LIMIT": None})
    assert "DEBUGINFOD_TIMEOUT=7\n" in profile.stdout and "RETRY_LIMIT" not in profile.stdout


def test_file_of_another_build_from_a_server_is_refused(fixture, stripped, mock, tmp_path):
    mock.status, mock.body = 200, copy(fixture("spin"), tmp_path / "other").read_bytes()
    chains, said = chains_in(stripped, "hot", env=client_of(mock.server_port, tmp_path))
    assert chains == [[("hot", "", 0, 0)]] and "it sent another file" in said


@pytest.mark.parametrize("variable, folder", [
    ("DEBUGINFOD_CACHE_PATH", "/proc/self"), ("DEBUGINFOD_CACHE_PATH", "/proc/absent/cache"),
    ("HOME", "/proc/absent")])
def test_cache_that_cannot_be_written_is_named(stripped, mock, tmp_path, variable, folder):
    environment = {**client_of(mock.server_port, tmp_path, XDG_CACHE_HOME=None),
                   "DEBUGINFOD_CACHE_PATH": None, variable: folder}
    said = chains_in(stripped, "hot", env=environment)[1]
    assert f"cannot write to its cache folder {folder}" in said and "DEBUGINFOD_CACHE_PATH" in said
    assert "it has none" not in said


def test_progress_is_shown_on_a_terminal(stripped, spawn, tmp_path):
    screen, terminal = os.openpty()
    with socket.create_server(("127.0.0.1", 0)) as silent, open(screen, "rb", 0) as shown:
        spawn(SONDE, "addr2line", "-e", stripped, "1000", stderr=terminal,
              env=client_of(silent.getsockname()[1], tmp_path, TERM="xterm", NO_COLOR=None))
        os.close(terminal)
        seen = b""
        while f"debuginfod: asking for {build_id(stripped)[:12]}".encode() not in seen:
            seen += shown.read(100)  # which fails once sonde has ended


def test_file_that_cost_a_worker_is_read_again_without_dwarf(fixture, stripped, spawn, tmp_path):
    """The download holds the worker still, in the middle of its request."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        process = spawn(SONDE, "addr2line", "-v", "-e", stripped,
                        hex(bytes_of(stripped, "hot").start),
                        env=client_of(server.getsockname()[1], tmp_path))
        server.settimeout(30)
        with server.accept()[0] as connection:
            [worker] = process.children()
            os.kill(worker, signal.SIGKILL)
            body = build_chain(fixture).read_bytes()
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
            result = process.wait().check()
    assert result.stdout.endswith(": hot\n")
    assert "worker died (Killed)" in result.stderr and "cannot be used" in result.stderr


def test_server_that_never_answers_costs_the_timeout_and_a_warning(stripped, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = client_of(silent.getsockname()[1], tmp_path, DEBUGINFOD_TIMEOUT=1)
        chains, said = chains_in(stripped, "hot", env=environment)
    assert chains == [[("hot", "", 0, 0)]]
    assert "timed out" in said and "DEBUGINFOD_TIMEOUT" in said
