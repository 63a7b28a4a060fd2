"""Running programs so that none can hang the run or outlive it."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TIMEOUT = 120

# Background jobs and nohup start with these ignored, and every program here would inherit that.
for _number, _handler in {signal.SIGINT: signal.default_int_handler,
                          signal.SIGHUP: lambda *_: None,
                          signal.SIGQUIT: signal.SIG_DFL}.items():
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, _handler)


@dataclass
class Result:
    command: list
    status: int  # negative for a signal
    data: bytes  # standard output
    stderr: str

    @property
    def stdout(self):
        return self.data.decode(errors="backslashreplace")

    def check(self, status=0):
        assert self.status == status, f"expected status {status}: {self!r}"
        return self

    def __repr__(self):
        return (f"`{shlex.join(self.command)}` ended with {self.status}\n"
                f"{self.stdout[-2000:]}\n{self.stderr[-6000:]}")


def wait_for(condition, what, timeout=TIMEOUT):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return value


def _contents(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


class Process:
    """A program in a process group of its own, which `end` or leaving a `with` block kills.

    Its output goes to files, so it never blocks. `env` adds to the environment, and None in it
    removes a variable. Other options go to Popen.
    """

    def __init__(self, *command, input=None, env=None, **options):
        self.command = [os.fsdecode(word) if isinstance(word, bytes) else str(word)
                        for word in command]
        self._stdout, self._stderr = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items()
                       if value is not None}
        with tempfile.TemporaryFile() as stdin:
            stdin.write(input.encode() if isinstance(input, str) else input or b"")
            stdin.seek(0)
            options = {"stdin": stdin, "stdout": self._stdout, "stderr": self._stderr, **options}
            self.popen = subprocess.Popen(self.command, env=environment, start_new_session=True,
                                          **options)
        self.pid = self.popen.pid

    @property
    def running(self):
        # It is left a zombie, so that its id stays ours until `end` has killed the group.
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return self.popen.returncode is None and not os.waitid(os.P_PID, self.pid, flags)

    @property
    def stdout(self):
        return _contents(self._stdout).decode(errors="backslashreplace")

    @property
    def stderr(self):
        return _contents(self._stderr).decode(errors="backslashreplace")

    def open_files(self):
        """Where its descriptors lead. They may come and go meanwhile."""
        return run("find", f"/proc/{self.pid}/fd", "-printf", "%l\n").stdout.split("\n")

    def children(self):
        """Their ids. They and its threads may come and go meanwhile."""
        return [int(pid) for pid in run("pgrep", "--parent", self.pid).stdout.split()]

    def send(self, signal_number):
        if self.running:
            os.kill(self.pid, signal_number)

    def wait_for_output(self, text, timeout=TIMEOUT):
        """Until the text is on its standard output or error."""
        def seen():
            return text in self.stdout or text in self.stderr

        wait_for(lambda: seen() or not self.running, f"{self.command} to print {text!r}", timeout)
        assert seen(), f"{text!r} was never printed: {self.end()!r}"

    def wait(self, timeout=TIMEOUT):
        try:
            wait_for(lambda: not self.running, "the end", timeout)
        except AssertionError:
            raise AssertionError(f"killed after {timeout} s: {self.end()!r}") from None
        return self.end()

    def end(self):
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait(TIMEOUT)
        return Result(self.command, self.popen.returncode, _contents(self._stdout), self.stderr)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.end()
        self._stdout.close()
        self._stderr.close()


def run(*command, timeout=TIMEOUT, **options):
    """Runs to the end, whatever the status; `.check()` the Result to require success."""
    with Process(*command, **options) as process:
        return process.wait(timeout)


def proc_text(pid, name):
    """A file of the process in /proc, or '' if it has gone, which it may do during the read."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def cpu_seconds(pid):
    user, system = proc_text(pid, "stat").rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def has_ended(pid):
    return not re.search(r"^State:\t[^ZX]", proc_text(pid, "status"), re.M)


def wait_until_asleep(process, states="S"):
    def states_now():
        return {path.read_text().rpartition(")")[2].split()[0]
                for path in Path(f"/proc/{process.pid}/task").glob("*/stat")}

    wait_for(lambda: states_now() == set(states), "all of its threads to wait")
