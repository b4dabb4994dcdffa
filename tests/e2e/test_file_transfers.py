"""Uploads and downloads."""

import hashlib
import http.client
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SANITIZED, Reply, Session, wait_for

MIB = 1 << 20


def begin_upload(session, path, size, first_bytes):
    """Sends the start of an upload. Once more is sent than any buffer holds, the file is open."""
    headers = {"Transfer-Encoding": "chunked"} if size is None else {"Content-Length": str(size)}
    connection = session.send("PUT", "/files", None, headers, path=path)
    connection.send(b"%x\r\n%b\r\n" % (len(first_bytes), first_bytes) if size is None
                    else first_bytes)
    return connection


def workers(session):
    """The processes of a session that runs no command, but for its init."""
    return [process["pid"] for process in session.call("GET", "/top").ok()["processes"]
            if process["pid"] != 1]


def tree(session):
    return session.sh("find . -mindepth 1 | sort").split()


@pytest.mark.parametrize("chunked", [False, True])
def test_bytes_come_back_equal(session, chunked):
    for size in [0, 1, 20_000, 65_536, 65_537, 3 * MIB + 1]:
        data = random.randbytes(size)
        body = (data[at:at + 7001] for at in range(0, size, 7001)) if chunked else data
        assert session.put("a/b/data", body)["size_bytes"] == size
        assert session.sh("sha256sum a/b/data").split()[0] == hashlib.sha256(data).hexdigest()
        reply = session.call("GET", "/files", path="/workspace/a/b/data")
        assert (reply.status, reply.data) == (200, data)
        assert reply.headers["Content-Length"] == str(size)
        assert reply.headers["Content-Type"] == "application/octet-stream"


def test_a_gibibyte_goes_up_and_down_without_being_held(own_daemon):
    daemon = own_daemon()
    session = daemon.api.create(limits={"memory_mb": 256})
    session.put("warm", b"up")
    session.read("warm")
    peak_kb = daemon.memory_kb("VmHWM")
    filler = random.randbytes(MIB - 4)

    def block(index):
        return index.to_bytes(4, "big") + filler

    assert session.put("big", map(block, range(1024)))["size_bytes"] == 1024 * MIB
    connection = session.send("GET", "/files", path="big")
    response = connection.getresponse()
    assert [index for index in range(1024) if response.read(MIB) != block(index)] == []
    assert response.read() == b""
    connection.close()
    # The sanitizer holds freed memory back.
    assert daemon.memory_kb("VmHWM") - peak_kb < (128 if SANITIZED else 8) * 1024


def test_ranges(session):
    for size in [1000, MIB]:
        data = random.randbytes(size)
        session.put("data", data)
        for header, first, end in [("0-0", 0, 1), ("10-19", 10, 20), ("900-", 900, size),
                                   ("-7", size - 7, size), ("5-99999999", 5, size)]:
            reply = session.call("GET", "/files", headers={"Range": f"bytes={header}"}, path="data")
            assert (reply.status, reply.data) == (206, data[first:end])
            assert reply.headers["Content-Range"] == f"bytes {first}-{end - 1}/{size}"
        reply = session.call("GET", "/files", headers={"Range": f"bytes={size}-"}, path="data")
        reply.error(416, "invalid_argument")
        assert reply.headers["Content-Range"] == f"bytes */{size}"
        for headers in [{"Range": "bytes=0-1,5-6"}, {"Range": "bytes=0-1", "If-Range": '"old"'}]:
            reply = session.call("GET", "/files", headers=headers, path="data")
            assert (reply.status, reply.data) == (200, data)


def test_a_part_cannot_be_uploaded(session):
    session.put("data", b"whole")
    reply = session.call("PUT", "/files", b"x", {"Content-Range": "bytes 0-0/5"}, path="data")
    reply.error(400, "invalid_argument")
    assert session.read("data") == b"whole"


@pytest.mark.parametrize("size", [64 * MIB, None])
def test_an_upload_that_is_cut_off_changes_nothing(session, size):
    session.put("old", b"before")
    for path in ["old", "new/deep/file"]:
        connection = begin_upload(session, path, size, bytes(24 * MIB))
        assert workers(session)
        assert session.read("old") == b"before"
        connection.close()
        wait_for(lambda: not workers(session), "the worker to end")
        assert tree(session) == ["./old"]
        assert session.read("old") == b"before"


def test_the_daemons_death_does_not_complete_an_upload(own_daemon):
    daemon = own_daemon()
    session = daemon.api.create()
    session.put("old", b"before")
    connection = begin_upload(session, "old", None, bytes(24 * MIB))
    daemon.restart(signal.SIGKILL)
    connection.close()
    session = Session(daemon.api, session.id)
    wait_for(lambda: not workers(session), "the worker to end")
    assert tree(session) == ["./old"]
    assert session.read("old") == b"before"


def test_a_failed_upload_does_not_take_anothers_directory(session):
    failing = begin_upload(session, "new/a", None, bytes(24 * MIB))
    lasting = begin_upload(session, "new/b", 24 * MIB + 1, bytes(24 * MIB))
    failing.close()
    wait_for(lambda: len(workers(session)) == 1, "the first worker to end")
    lasting.send(b"!")
    assert Reply(lasting.getresponse()).ok()["size_bytes"] == 24 * MIB + 1
    lasting.close()
    assert tree(session) == ["./new", "./new/b"]


def test_uploads_at_once_to_one_path_never_mix(session):
    bodies = [bytes([index]) * MIB for index in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda body: session.put("x/y/file", body), bodies))
    assert session.read("x/y/file") in bodies
    assert tree(session) == ["./x", "./x/y", "./x/y/file"]


@pytest.mark.parametrize("path, status, code", [
    (".bashrc", 403, "protected_path"),
    ("/etc/new", 403, "forbidden"),
    ("/workspace", 409, "conflict"),
    ("new/", 400, "invalid_argument"),
    ("new/" + "n" * 256, 400, "invalid_argument"),
    ("new/huge", 507, "disk_full"),
])
def test_a_refusal_comes_before_the_body(session, path, status, code):
    headers = {"Content-Length": str(1 << 40), "Expect": "100-continue"}
    connection = session.send("PUT", "/files", None, headers, path=path)
    Reply(connection.getresponse()).error(status, code)
    connection.close()
    assert tree(session) == []


def test_a_full_disk_keeps_the_old_content(api):
    session = api.create(limits={"disk_mb": 64})
    session.put("old", b"before")
    for body in [bytes(80 * MIB), (bytes(MIB) for _ in range(80))]:
        error = session.call("PUT", "/files", body, path="old").error(507, "disk_full")
        assert "/workspace/old" in error["message"] and "disk_mb" in error["hint"]
        assert session.read("old") == b"before"
        assert tree(session) == ["./old"]
    session.put("fits", bytes(8 * MIB))


@pytest.mark.parametrize("mishap", ["truncate -s 20M big", "kill -KILL {worker}"])
def test_a_broken_download_never_reads_as_success(session, mishap):
    session.sh("truncate -s 200M big")
    connection = session.send("GET", "/files", path="big")
    response = connection.getresponse()
    assert response.status == 200
    [worker] = workers(session)
    session.sh(mishap.format(worker=worker))
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        response.read()
    connection.close()


def test_an_upload_whose_worker_dies_fails(session):
    session.put("old", b"before")
    connection = begin_upload(session, "old", 25 * MIB, bytes(24 * MIB))
    [worker] = workers(session)
    session.sh(f"kill -KILL {worker}")
    connection.send(bytes(MIB))
    assert Reply(connection.getresponse()).status >= 500
    connection.close()
    assert session.read("old") == b"before"


def test_a_download_that_is_abandoned_ends_its_worker(session):
    session.sh("truncate -s 200M big")
    connection = session.send("GET", "/files", path="big")
    assert connection.getresponse().status == 200
    assert workers(session)
    connection.close()
    wait_for(lambda: not workers(session), "the worker to end")


def test_a_download_that_is_held_back_still_heeds_sigterm(session):
    session.sh("truncate -s 200M big")
    connection = session.send("GET", "/files", path="big")
    assert connection.getresponse().status == 200
    [worker] = workers(session)
    wait_for(lambda: b") S " in session.read(f"/proc/{worker}/stat"), "the pipe to fill")
    session.sh(f"kill -TERM {worker}")
    wait_for(lambda: not workers(session), "the worker to end")
    connection.close()


def test_deleting_the_session_breaks_its_transfers(session):
    session.sh("truncate -s 200M big")
    download = session.send("GET", "/files", path="big")
    response = download.getresponse()
    upload = begin_upload(session, "new", 25 * MIB, bytes(24 * MIB))
    session.delete()
    upload.send(bytes(MIB))
    Reply(upload.getresponse()).error(410, "session_ended")
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        response.read()
    download.close()
    upload.close()


def test_only_regular_files_are_read(session):
    session.sh("mkfifo fifo; ln -s loop loop; ln -s nowhere dangling")
    for path, cause in [("fifo", "a FIFO"), ("/dev/zero", "a device"), (".", "a directory"),
                        ("loop", "symbolic links")]:
        for user in ["user", "root"]:
            reply = session.call("GET", "/files", path=path, user=user)
            assert cause in reply.error(400, "invalid_argument")["message"]
    for path in ["/proc/self/fd/3", "/proc/self/fd/1", "/proc/self/exe", "/proc/1/exe"]:
        for user in ["user", "root"]:
            assert session.call("GET", "/files", path=path, user=user).status in (400, 403, 404)
    for path in ["missing", "dangling", "fifo/beneath"]:
        error = session.call("GET", "/files", path=path).error(404, "not_found")
        assert f"/workspace/{path}" in error["message"]
    for path in ["fifo", "/dev/null"]:
        session.call("PUT", "/files", b"x", path=path, user="root").error(400, "invalid_argument")


def test_no_path_leads_to_the_host(session, scratch):
    secret = scratch / f"secret-{os.getpid()}"
    secret.write_text("of the host")
    session.sh(f"ln -s {secret} link; ln -s /etc/shadow shadow")
    for path in ["link", f"../../..{secret}", f"/proc/self/root{secret}"]:
        session.call("GET", "/files", path=path, user="root").error(404, "not_found")
    assert session.call("GET", "/files", path="shadow").status in (403, 404)
    session.put("link", b"of the session", user="root")
    assert session.sh(f"cat {secret}") == "of the session"
    assert secret.read_text() == "of the host"


def test_files_in_proc_are_read_whole(session):
    assert session.read("/proc/version").decode() == session.sh("cat /proc/version")
    reply = session.call("GET", "/files", headers={"Range": "bytes=0-4"}, path="/proc/version")
    assert (reply.status, reply.data) == (206, b"Linux")
