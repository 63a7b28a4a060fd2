"""The distribution's php-fpm on a socket in a folder, and a FastCGI client for it."""

import socket
import struct
from glob import glob
from pathlib import Path

from support.processes import Process, wait_for

BEGIN, PARAMETERS, INPUT, OUTPUT = 1, 4, 5, 6
WORKERS = 2


def _record(kind, body=b""):
    return struct.pack(">BBHH2x", 1, kind, 1, len(body)) + body


def _pair(name, value):
    return struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value


class Pool(Process):
    def __init__(self, folder, has_opcache, *flags, requests_each=0):
        self._socket = folder / "fpm.sock"
        self._socket.unlink(missing_ok=True)
        (folder / "fpm.conf").write_text(
            f"[global]\nerror_log = {folder}/fpm.log\n[pool]\nuser = root\n"
            f"listen = {self._socket}\npm = static\npm.max_children = {WORKERS}\n"
            f"pm.max_requests = {requests_each}\n")
        opcache = ["-dzend_extension=opcache", "-dopcache.file_update_protection=0"]
        super().__init__(max(glob("/usr/sbin/php-fpm*")), "-FRn", "-y", folder / "fpm.conf",
                         *opcache * has_opcache, *flags)

    def pids(self):
        """Its workers', once they are there."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children")
        wait_for(lambda: len(children.read_text().split()) == WORKERS, "php-fpm's workers")
        return children.read_text().split()

    def get(self, page):
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
            connection.connect(str(self._socket))
            connection.sendall(
                _record(BEGIN, struct.pack(">H6x", 1))
                + _record(PARAMETERS, _pair(b"SCRIPT_FILENAME", bytes(page))
                          + _pair(b"REQUEST_METHOD", b"GET"))
                + _record(PARAMETERS) + _record(INPUT))
            said = answer.read()
        assert said[1] == OUTPUT and b"Status:" not in said and b"error" not in said, said[:1000]
