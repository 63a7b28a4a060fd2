"""A FUSE filesystem that nobody serves, so that whatever touches it waits for ever."""

import sys

_MOUNT_AND_RUN = """
import ctypes, os, stat, sys
path = sys.argv[1]
device = os.open("/dev/fuse", os.O_RDWR)
os.set_inheritable(device, True)
options = f"fd={device},rootmode={stat.S_IFMT(os.stat(path).st_mode):o},user_id=0,group_id=0"
assert ctypes.CDLL(None).mount(b"dead", path.encode(), b"fuse", 0, options.encode()) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def with_dead_mount(path):
    """Goes before a command. Only that sees the mount, which may be on a file or a folder."""
    return ["unshare", "--mount", sys.executable, "-c", _MOUNT_AND_RUN, path]
