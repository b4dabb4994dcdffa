"""A store for large images that is quick to throw away."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

import leftovers
from harness import wait_for


@contextlib.contextmanager
def throwaway_store(daemon):
    """Keeps the daemon's images on a filesystem in one file, mounted in its own namespace. Where a
    disk discards what is freed, deleting the images' 100,000 files one by one takes minutes."""
    disk = Path(tempfile.mkdtemp(dir=daemon.directory)) / "store"
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", disk, "16G"], check=True,
                   capture_output=True)
    before = daemon.wrapper
    daemon.wrapper = [*before, "unshare", "--mount", "sh", "-ec",
                      'mount -o loop,nobarrier "$0" "$1"; shift; exec "$@"', disk,
                      daemon.state / "images"]
    daemon.restart()
    yield
    daemon.wrapper = before
    daemon.restart()
    wait_for(lambda: not leftovers.loop_devices(disk.parent), "the store to be unmounted", 120)
