"""A stand-in for Pyroscope or an OTLP receiver on loopback, which fails on request."""

import gzip
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import otlp
from support.profile import Profile

API_PATH = "/push.v1.PusherService/Push"


def _fields(data, wanted):
    """The contents of each field of that number, in a message whose fields all have a length."""
    at, found = 0, []
    while at < len(data):
        number, kind = divmod(data[at], 8)
        assert kind == 2, f"field {number} has wire type {kind}"
        length = shift = 0
        while data[at := at + 1] & 0x80:
            length, shift = length | (data[at] & 0x7f) << shift, shift + 7
        start = at + 1
        at = start + (length | data[at] << shift)
        assert at <= len(data), "the message is cut short"
        found += [data[start:at]] * (number == wanted)
    return found


@dataclass
class Series:
    labels: dict
    data: bytes

    @cached_property
    def profile(self):
        return Profile(self.data)


@dataclass
class Push:
    time: float
    path: str
    headers: dict
    body: bytes
    status: int  # None if it got no answer

    @cached_property
    def series(self):
        return [Series({_fields(pair, 1)[0].decode(): _fields(pair, 2)[0].decode()
                        for pair in _fields(series, 1)}, _fields(sample, 1)[0])
                for series in _fields(self.body, 1) for sample in _fields(series, 2)]

    @cached_property
    def points(self):
        """Of an OTLP request."""
        is_gzip = self.headers.get("Content-Encoding") == "gzip"
        return otlp.decode(gzip.decompress(self.body) if is_gzip else self.body)


@dataclass
class Answer:
    status: int = 200  # None for no answer at all
    headers: tuple = ()
    text: str = ""
    data: bytes = b""  # in place of the text


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = receiver.script.pop(0) if receiver.script else receiver.usual
        receiver.pushes.append(
            Push(time.monotonic(), self.path, dict(self.headers), body, answer.status))
        with suppress(OSError):
            if answer.status is None:
                self.rfile.read()
                return
            data = answer.data or answer.text.encode()
            self.send_response(answer.status)
            for header in [("Content-Length", len(data)), *answer.headers]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class Receiver:
    """It keeps its port from the start, and refuses connections until `listen`.

    It gives the Answers of `script` in turn, and then `usual`.
    """

    def __init__(self):
        self.script, self.usual, self.pushes = [], Answer(), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.socket.bind(("127.0.0.1", 0))
        self._server.receiver = self
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01])
        self.port = self._server.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def listen(self, certificate=None, key=None, clients=None):
        """With `clients`, a client must show a certificate that this file vouches for."""
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            if clients:
                context.load_verify_locations(clients)
                context.verify_mode = ssl.CERT_REQUIRED
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._server.socket.listen(socket.SOMAXCONN)
        self._thread.start()
        return self

    @property
    def taken(self):
        """Every Series of the pushes that it answered with 200."""
        return [series for push in list(self.pushes) if push.status == 200
                for series in push.series]

    @property
    def points(self):
        """Every Point of the OTLP requests that it answered with 200."""
        return [point for push in list(self.pushes) if push.status == 200 for point in push.points]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()
