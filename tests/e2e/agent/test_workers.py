"""What the agent's workers inherit."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

from support.processes import wait_for


@pytest.mark.parametrize("refused", [None, "close_range"])
def test_worker_keeps_no_inherited_descriptor(agent, work, fixture, tmp_path, refused):
    """Older container engines have a seccomp filter that refuses close_range."""
    before = [fixture("refuse_call", extra="-lseccomp"), refused, errno.EPERM] if refused else []
    secret = tmp_path / "secret"

    def holds_secret(pid):
        return any(path.resolve() == secret for path in Path(f"/proc/{pid}/fd").iterdir())

    work()
    with open(secret, "wb") as file, os.fdopen(fcntl.fcntl(file, fcntl.F_DUPFD, 500)) as high:
        running = agent(before=before, pass_fds=[file.fileno(), high.fileno()]).wait_until_named()
    worker = wait_for(running.names_worker, "the worker")
    assert holds_secret(running.pid) and not holds_secret(worker)
