"""Taking turns with the other processes of a run."""

import fcntl
import os
from contextlib import contextmanager


@contextmanager
def locked(folder, shared=False):
    """Makes the folder if need be."""
    os.makedirs(folder, exist_ok=True)
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)
