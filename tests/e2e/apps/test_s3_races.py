"""Volumes in S3: what happens while a sync is under way."""

import contextlib
import signal
from pathlib import Path

from harness import wait_for
from s3_store import TOP, sync

# It stores to the page all the time, so the page is dirty again as soon as it is written back.
MAPPER = """
import mmap, os
page = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
open("/tmp/ready", "w")
while not os.path.exists("/tmp/finish"):
    page[:3] = b"old"
page[:3] = b"new"
open("/tmp/done", "w")
"""


def is_asked(minio):
    """Whether a request lies unread on one of its connections."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{minio.port:04X}") and row[3] == "01"
               and int(row[4].split(":")[1], 16) for row in rows)


@contextlib.contextmanager
def held_sync(s3, daemon, status=200):
    """A sync that has scanned the volume, and waits for the store's list."""
    s3.minio.process.send_signal(signal.SIGSTOP)
    with contextlib.closing(daemon.api.send("POST", "/v1/volumes/v/sync")) as waiting:
        try:
            wait_for(lambda: is_asked(s3.minio), "rclone to ask for the list")
            yield
        finally:
            s3.minio.process.send_signal(signal.SIGCONT)
        assert waiting.getresponse().status == status


def test_a_file_that_is_replaced_goes_whole(s3):
    daemon = s3.daemon({"size_mb": 16})
    session = daemon.api.create(volume="v", workdir=f"{TOP}/outputs")
    session.sh("echo short > a")
    with held_sync(s3, daemon):
        session.sh("echo a longer text > new; mv new a")
    assert s3.read("outputs/a") == b"a longer text\n"

    session.sh("echo 1 | tee a b")
    with held_sync(s3, daemon, 413):
        session.sh("truncate -s 1G a")
    assert (s3.read("outputs/a"), s3.read("outputs/b")) == (b"a longer text\n", b"1\n")


def test_a_store_to_a_mapped_file_goes_with_the_next_sync(s3):
    daemon = s3.daemon({"size_mb": 128})
    session = daemon.api.create(volume="v", workdir=f"{TOP}/outputs")
    session.sh("printf old > mapped; truncate -s 64M first")
    sync(daemon).ok()
    session.put("/tmp/mapper.py", MAPPER.encode())
    # The scan reads `first` again, and so takes a while to reach `mapped`.
    session.sh("""touch first; setsid python3 /tmp/mapper.py >/dev/null 2>&1 &
                  until [ -e /tmp/ready ]; do sleep 0.01; done""")
    with held_sync(s3, daemon):
        session.sh("touch /tmp/finish; until [ -e /tmp/done ]; do sleep 0.01; done")
    sync(daemon).ok()
    assert s3.read("outputs/mapped") == b"new"


def test_a_forced_delete_ends_the_syncs_that_wait(s3):
    daemon = s3.daemon()
    daemon.api.call("PUT", "/v1/volumes/v/files", b"1", path="outputs/a").ok()
    with held_sync(s3, daemon, 404):
        before = daemon.api.call("GET", "/v1/volumes/v").ok()["last_used_at"]
        with contextlib.closing(daemon.api.send("POST", "/v1/volumes/v/sync")) as second:
            wait_for(lambda: daemon.api.call("GET", "/v1/volumes/v").ok()["last_used_at"] > before,
                     "the second to be taken")
            daemon.api.call("DELETE", "/v1/volumes/v", force=True).ok(204)
            assert second.getresponse().status == 404
    assert s3.read("outputs/a") is None
    assert list((daemon.state / "volumes").iterdir()) == []
