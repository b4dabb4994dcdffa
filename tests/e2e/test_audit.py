"""The audit log's chain: what survives, what expires, and what `hutch audit verify` finds."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from audit import events, following, head
from command_line import Hutch
from harness import wait_for


def hutch_for(daemon):
    return Hutch(daemon.directory, HUTCH_STATE_DIR=daemon.state)


def verify(daemon, *words, code=0):
    return hutch_for(daemon).json("audit", "verify", *words, code=code)


def tamper(daemon, script):
    with contextlib.closing(sqlite3.connect(daemon.state / "loop/audit.db")) as db:
        db.executescript("DROP TRIGGER IF EXISTS events_never_change;"
                         f"DROP TRIGGER IF EXISTS events_only_expire; {script}")


def kinds(api):
    return [event["type"] for event in events(api) if not event["type"].startswith("session.")]


def test_a_clean_exit_loses_nothing_and_a_crash_is_told(own_daemon):
    daemon = own_daemon()
    session = daemon.api.create()
    daemon.reload()
    session.put("a", b"")
    daemon.restart()
    session.put("b", b"")
    kept = verify(daemon)["head"]
    daemon.restart(signal.SIGKILL)
    assert kinds(daemon.api) == ["daemon.started", "daemon.reloaded", "file.written",
                                 "daemon.stopped", "daemon.started", "file.written",
                                 "daemon.started"]
    assert [event["data"]["after_crash"] for event in events(daemon.api, type="daemon.started")] \
        == [False, False, True]
    assert "is whole" in hutch_for(daemon).ok("audit", "verify", "--head", kept)
    assert "ID:HASH" in hutch_for(daemon).fails("audit", "verify", "--head", kept[:-1], code=2)


def test_turning_it_off_is_on_the_record(own_daemon):
    daemon = own_daemon()
    session = daemon.api.create()
    daemon.config_path.write_text("audit: {enabled: false}\n")
    daemon.reload()
    session.sh("true")
    session.put("a", b"")
    last = events(daemon.api)[-1]
    assert (last["type"], last["data"]["auditing"]) == ("daemon.reloaded", False)


def test_each_kind_of_tampering_is_found_at_its_first_event(own_daemon):
    daemon = own_daemon()
    for _ in range(7):
        daemon.reload()
    log = events(daemon.api)
    kept = verify(daemon)["head"]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"), \
            contextlib.closing(sqlite3.connect(daemon.state / "loop/audit.db")) as db:
        db.execute("DELETE FROM events")
    tamper(daemon, "CREATE TABLE saved AS SELECT * FROM events")
    forged = {**log[3], "actor": "other"}
    del forged["hash"]
    digest = hashlib.sha256(json.dumps(forged, separators=(",", ":")).encode()).hexdigest()
    changes = [f"UPDATE events SET {column} = 'x' WHERE id = 4" for column in
               ["type", "tenant", "session", "actor", "request_id", "trace_id", "data", "hash"]]
    for script, first_bad in [
        *((change, 4) for change in changes),
        ("UPDATE events SET time_ms = time_ms + 1 WHERE id = 4", 4),
        (f"UPDATE events SET actor = 'other', hash = '{digest}' WHERE id = 4", 5),
        ("DELETE FROM events WHERE id IN (3, 6)", 3),
        ("DELETE FROM events WHERE id <= 2", 1),
        ("DELETE FROM events WHERE id >= 7", 7),
        ("DELETE FROM events", 1),
        ("UPDATE events SET id = -id WHERE id IN (3, 4);"
         "UPDATE events SET id = 7 + id WHERE id < 0", 3),
    ]:
        tamper(daemon, script)
        assert verify(daemon, code=1)["first_bad_id"] == first_bad, script
        tamper(daemon, "DELETE FROM events; INSERT INTO events SELECT * FROM saved")
    assert verify(daemon)["head"] == kept

    daemon.stop()
    tamper(daemon, "DELETE FROM events WHERE id >= 7")
    assert "event 7 is missing" in hutch_for(daemon.start()).fails("audit", "verify", code=1)

    # Whoever also winds back the daemon's head is found out only by a head kept elsewhere.
    daemon.stop()
    tamper(daemon, "DELETE FROM events WHERE id >= 7;"
                   f"UPDATE chain SET head_id = 6, head_hash = '{log[5]['hash']}'")
    assert verify(daemon.start())["ok"]
    assert "cut short" in verify(daemon, "--head", kept, code=1)["message"]
    daemon.reload()
    assert "rewritten" in verify(daemon, "--head", kept, code=1)["message"]


def test_expiry_leaves_a_chain_that_can_be_checked(own_daemon):
    daemon = own_daemon()
    kept = verify(daemon)["head"]
    daemon.reload()
    assert events(daemon.api)[0]["data"]["keep_days"] == 90
    daemon.config_path.write_text("audit: {keep_days: 0.00000001}\n")
    daemon.reload()
    [expiry] = wait_for(lambda: events(daemon.api, type="audit.expired"), "the expiry")
    first = events(daemon.api)[0]
    assert first["id"] == expiry["data"]["last_id"] + 1 > 2
    assert first["previous_hash"] == expiry["data"]["last_hash"]
    assert verify(daemon)["ok"]
    assert "expired" in verify(daemon, "--head", kept, code=1)["message"]
    tamper(daemon, f"DELETE FROM events WHERE id = {first['id']}")
    assert not verify(daemon, code=1)["ok"]


def lengthen(daemon, count):
    """Stops the daemon and adds events to its log, with the hashes that the docs describe."""
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "loop/audit.db")) as db, db:
        last, digest = db.execute("SELECT head_id, head_hash FROM chain").fetchone()
        for number in range(last + 1, last + count + 1):
            event = {"id": number, "time": "1970-01-01T00:00:00.000Z", "type": "filler",
                     **dict.fromkeys(["tenant", "session", "actor", "request_id", "trace_id"]),
                     "data": {}, "previous_hash": digest}
            digest = hashlib.sha256(json.dumps(event, separators=(",", ":")).encode()).hexdigest()
            db.execute("INSERT INTO events (id, time_ms, type, data, previous_hash, hash)"
                       " VALUES (?, 0, 'filler', '{}', ?, ?)",
                       (number, event["previous_hash"], digest))
        db.execute("UPDATE chain SET head_id = ?, head_hash = ?", (number, digest))


def test_a_long_log_is_scanned_followed_and_expired_in_pieces(own_daemon):
    daemon = own_daemon("audit: {keep_days: 0}\n")
    lengthen(daemon, 21000)
    api = daemon.start().api
    with following(api, since=0) as stream:
        page = api.call("GET", "/v1/events", type="daemon.started").ok()
        assert [event["id"] for event in page["events"]] == [1, 21003]
        for last, ids in (1, [21003]), (2, [1, 21003]), (3, [1, 21003]):
            page = api.call("GET", "/v1/events", type="daemon.started", last=last).ok()
            assert [event["id"] for event in page["events"]] == ids
        assert [next(stream)[0] for _ in range(21003)] == list(range(1, 21004))
    assert verify(daemon)["events"] == 21003
    daemon.config_path.write_text("audit: {keep_days: 0.00000001}\n")
    daemon.reload()
    wait_for(lambda: not api.call("GET", "/v1/events", type="filler", limit=1).ok()["events"],
             "the expiry")
    assert verify(daemon)["ok"]


def test_a_reader_that_an_expiry_overtakes_is_told_of_it(own_daemon):
    daemon = own_daemon("audit: {keep_days: 0}\n")
    lengthen(daemon, 8000)  # The second batch of an expiry is one that no reader waits for.
    api = daemon.start().api
    since = 7990

    def read():
        expired = 0
        while expired < 8002:
            log = events(api, since=since)
            expired = max([since] + [event["data"].get("last_id", 0) for event in log])
            assert log and log[0]["id"] <= expired + 1

    daemon.config_path.write_text("audit: {keep_days: 0.00000001}\n")
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(3)]
        daemon.reload()
        for reader in readers:
            reader.result()


def on_a_small_disk(daemon):
    """Returns the loop's directory, which is a tmpfs that only the daemon has."""
    daemon.stop()
    daemon.config_path.write_text("capacity: {min_free_disk_mb: 0}\n")
    small = f'mount -t tmpfs -o size=40m none {daemon.state / "loop"} && exec "$@"'
    daemon.wrapper = ["unshare", "--mount", "sh", "-c", small, "sh"]
    return f"/proc/{daemon.start().pid}/root/loop"


def fill(directory):
    with pytest.raises(OSError), open(f"{directory}/filler", "wb", 0) as filler:
        while True:
            filler.write(bytes(65536))


def test_on_a_full_disk_events_wait_and_those_that_cannot_are_counted(own_daemon):
    daemon = own_daemon()
    directory = on_a_small_disk(daemon)
    session = daemon.api.create()
    before = head(daemon.api)
    fill(directory)
    deep = "/".join(["d" * 250] * 15)
    session.sh(f"mkdir -p {deep}")
    sent = 0
    while "queue is full" not in daemon.log:
        patch = "".join(f"*** Add File: {sent + number}\n+x\n" for number in range(100))
        session.call("POST", "/files/patch",
                     {"patch": f"*** Begin Patch\n{patch}*** End Patch\n", "cwd": deep}).ok()
        sent += 100
        assert sent < 5000
    assert events(daemon.api, since=before) == []
    assert b"\nhutch_audit_failing 1\n" in daemon.api.call("GET", "/metrics").data
    os.unlink(f"{directory}/filler")
    [gap] = wait_for(lambda: events(daemon.api, type="audit.gap"), "the gap's event")
    written = events(daemon.api, type="file.patched")
    assert len(written) + gap["data"]["count"] == sent and written[-1]["id"] + 1 == gap["id"]
    assert verify(daemon)["ok"]


def test_an_exit_on_a_full_disk_still_writes_what_waits(own_daemon, tmp_path):
    daemon = own_daemon()
    directory = os.open(on_a_small_disk(daemon), os.O_RDONLY)
    held = f"/proc/self/fd/{directory}"
    try:
        head(daemon.api)
        fill(held)
        daemon.reload()
        wait_for(lambda: "events wait in memory" in daemon.log, "the write to fail")
        daemon.stop()
        for name in os.listdir(held):
            if name.startswith("audit.db"):
                shutil.copy(f"{held}/{name}", tmp_path)
    finally:
        os.close(directory)
    with contextlib.closing(sqlite3.connect(tmp_path / "audit.db")) as db:
        assert db.execute("SELECT type FROM events ORDER BY id").fetchall() == \
            [("daemon.started",), ("daemon.reloaded",), ("daemon.stopped",)]
