"""The kernel makes loop devices on demand and keeps them, with their memory, once they are unused.

Left there, a thousand of them would make the next run's sessions look smaller than they are.
"""

import errno
import fcntl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LOOP_CTL_REMOVE = 0x4C81


def existing():
    return {path.name for path in Path("/sys/block").glob("loop*")}


def remove(names):
    """One that someone else has taken meanwhile stays."""
    def remove_one(name):
        try:
            fcntl.ioctl(control, LOOP_CTL_REMOVE, int(name.removeprefix("loop")))
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENODEV):
                raise

    # Each removal waits for several RCU grace periods, which those made at once can share.
    with open("/dev/loop-control", "rb") as control, ThreadPoolExecutor(32) as pool:
        list(pool.map(remove_one, names))
