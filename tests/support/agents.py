"""A running `sonde agent`, and what it stores and serves."""

import http.client
import os
import re
import signal
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote

from support import SONDE
from support.processes import TIMEOUT, Process, proc_text, run, wait_for
from support.profile import Profile

WINDOW_NAME = re.compile(r"sonde-(\d{8}T\d{6}\.\d{3})Z-(\d+)ms-(\d+)\.(pb\.gz|pending)")
# With these a window of spin.c fits one block of 4 KiB, however long it is and whatever interrupts.
SMALL_WINDOWS = ["--user-only"]


def window_paths(folder):
    """In the order of writing."""
    found = [path for path in Path(folder).glob("sonde-*") if WINDOW_NAME.fullmatch(path.name)]
    return sorted(found, key=lambda path: int(WINDOW_NAME.fullmatch(path.name)[3]))


def windows(folder):
    return [Profile.load(path) for path in window_paths(folder)]


def clean_environment():
    """Nothing of the caller's chooses the agent's options, or sends its pushes elsewhere."""
    return {name: None for name in os.environ
            if name.startswith("SONDE_") and name != "SONDE_BUILD"
            or name.startswith("OTEL_") or name.lower().endswith("_proxy")}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def profile(self):
        assert self.status == 200, self
        return Profile(self.body)


class Agent(Process):
    """It is sampling once `wait_until_sampling` returns. `before` is a command that runs it."""

    def __init__(self, *options, before=(), env=None, program=SONDE, may_pause=False, **popen):
        # Otherwise another test's flood of threads or mappings would pause this agent's records.
        ring = [] if may_pause else ["--map-size", "events=256k"]
        super().__init__(*before, program, "agent", *ring, *options,
                         env={**clean_environment(), **(env or {})}, **popen)

    def wait_until_sampling(self):
        self.wait_for_output("Sampling ")
        return self

    @property
    def port(self):
        return int(re.search(r"Listening on http://.*:(\d+)/", self.stderr)[1])

    def url(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def ask(self, path, method="GET", **options):
        """Sends a request, and gives a function that waits for its Reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        connection.request(method, path, **options)

        def reply():
            response = connection.getresponse()
            answer = Reply(response.status, response.headers, response.read())
            connection.close()
            return answer

        reply.hang_up = connection.close
        return reply

    def get(self, path, **options):
        return self.ask(path, **options)()

    def metrics(self):
        """By name without `sonde_`, and with a label's value after a colon."""
        lines = re.findall(r'^sonde_(\w+)(?:\{\w+="(.*)"\})? (\S+)$',
                           self.get("/metrics").body.decode(), re.M)
        return {f"{name}:{label}" if label else name: float(value) for name, label, value in lines}

    def wait_for_metric(self, name, least=1):
        wait_for(lambda: self.metrics()[name] >= least, f"{name} to reach {least}")

    def wait_for_more(self, name, more):
        self.wait_for_metric(name, self.metrics()[name] + more)

    def wait_until_named(self, process="spin"):
        """Until it has had rules and names for that copy of spin.c, however slow the machine."""
        wait_for(lambda: b'"outer"' in self.get(f"/?comm={quote(process)}").body,
                 f"names for {process}")
        return self

    def wait_until_sent(self, store, *exporters):
        """Until each exporter, such as "push", has sent all that was sampled up to now."""
        now = time.time_ns()
        wait_for(lambda: any(Profile.load(path).time_ns > now for path in window_paths(store)[-1:]),
                 "a later window")
        count = len(window_paths(store))
        for name in exporters:
            results = [f"{name}_windows_total:{result}" for result in ("sent", "empty")]
            wait_for(lambda: sum(map(self.metrics().get, results)) >= count, f"{name} to send all")

    def names_worker(self):
        """Its pid, or None."""
        return next((pid for pid in self.children() if "names" in proc_text(pid, "cmdline")), None)

    def stop(self):
        self.send(signal.SIGTERM)
        return self.wait().check()


def spool_up(folder, *made_up, option="--spool"):
    """As the first release wrote a spool, which every later one must send."""
    folder.mkdir()
    for number, window in enumerate(made_up, 1):
        window.message.time_nanos = number * 10**10
        window.save(folder / f"sonde-19700101T0000{number}0.000Z-1000ms-{number}.pending")
    return [option, folder, "--interval", "1h"]


def window_name(window, number):
    """For a MadeUp."""
    start_ms, length_ms = window.message.time_nanos // 10**6, window.message.duration_nanos // 10**6
    start = datetime.fromtimestamp(start_ms // 1000, timezone.utc)
    return f"sonde-{start:%Y%m%dT%H%M%S}.{start_ms % 1000:03}Z-{length_ms}ms-{number}.pb.gz"


def put_window(folder, window, number):
    """Stores a MadeUp as the agent does. `sonde report` adds the summary to its header."""
    path = folder / window_name(window, number)
    folder.mkdir(exist_ok=True, mode=0o700)
    path.write_bytes(run(SONDE, "report", "-", "-o", "-", "-f", "pprof",
                         input=window.message.SerializeToString()).check().data)
    return path
