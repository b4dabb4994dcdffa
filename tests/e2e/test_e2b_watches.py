"""E2B's watches on the wire: the polled ones of Python's sync client, and a stream's frames."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from e2b_files import BYTES, SERVICE, Files
from harness import wait_for


@pytest.fixture
def files(api):
    return Files(api)


def create(files, path=".", **fields):
    return files.rpc("CreateWatcher", path=path, **fields).ok()["watcherId"]


def poll(files, watcher):
    return files.rpc("GetWatcherEvents", watcherId=watcher)


def lines(files, watcher):
    return [f"{event['type'].removeprefix('EVENT_TYPE_')} {event['name']}"
            for event in poll(files, watcher).ok()["events"]]


def test_a_poll_has_every_change_before_it_once(files):
    watcher = create(files)
    assert lines(files, watcher) == []
    for number in range(10):
        files.post(b"x", BYTES, path=f"f{number}").ok()
        assert lines(files, watcher) == [f"{kind} f{number}"
                                         for kind in ["CREATE", "CHMOD", "WRITE"]]
    files.sh("mv f0 g; rm f1; mv g /tmp")
    assert lines(files, watcher) == ["RENAME f0", "CREATE g", "REMOVE f1", "RENAME g"]
    assert lines(files, watcher) == []
    assert files.rpc("RemoveWatcher", watcherId=watcher).ok() == {}
    files.settle()
    for method in ["GetWatcherEvents", "RemoveWatcher"]:
        assert files.rpc(method, watcherId=watcher).ok(404)["code"] == "not_found"


def test_a_watcher_may_be_recursive_and_have_entries(files):
    files.sh("mkdir -p a/b")
    watcher = create(files, "a", recursive=True, includeEntry=True)
    entry = files.rpc("MakeDir", path="a/b/c").ok()["entry"]
    assert poll(files, watcher).ok() == {
        "events": [{"name": "b/c", "type": "EVENT_TYPE_CREATE", "entry": entry}]}


def test_a_watcher_belongs_to_its_sandbox(api, files):
    watcher = create(files)
    other = Files(api)
    poll(other, watcher).ok(404)
    other.rpc("RemoveWatcher", watcherId=watcher).ok(404)
    assert lines(files, watcher) == []


def test_watchers_have_a_limit_and_end_with_their_sandbox(daemon, api):
    descriptors = daemon.descriptors()
    files = Files(api)
    assert files.rpc("CreateWatcher", path="missing").ok(404)["code"] == "not_found"
    assert files.rpc("CreateWatcher", path="/etc/passwd").ok(400)["code"] == "invalid_argument"
    watchers = [create(files) for _ in range(32)]
    error = files.rpc("CreateWatcher", path=".").ok(429)
    assert (error["code"], "at most 32" in error["message"]) == ("resource_exhausted", True)
    files.rpc("RemoveWatcher", watcherId=watchers[0]).ok()
    create(files)
    files.sandbox.call("DELETE").ok(204)
    assert "was not found" in poll(files, watchers[1]).refusal(502)
    wait_for(lambda: daemon.descriptors() <= descriptors, "the descriptors to close")


def test_events_that_are_not_read_wait_until_they_overflow(files):
    watcher = create(files)
    connection, messages = files.watch(path=".")
    queued = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    # The kernel merges an event with an equal one before it, so two files take turns.
    files.sh(f"""python3 -c 'if 1:
        import os
        files = [os.open(name * 250, os.O_CREAT | os.O_WRONLY) for name in "ab"]
        for count in range({queued} + 60000):
            os.utime(files[count % 2])'""")
    count = 0
    while (reply := poll(files, watcher)).status == 200:
        assert len(reply.data) < 2.1 * 2**20 and reply.json["events"]
        count += len(reply.json["events"])
    assert count >= queued
    *_, last = messages
    connection.close()
    for failure in [reply.json, poll(files, watcher).json, last["end"]["error"]]:
        # To the SDKs, "unavailable" would mean that the sandbox cannot be reached.
        assert (failure["code"], "some are lost" in failure["message"]) == ("internal", True)
    files.rpc("RemoveWatcher", watcherId=watcher).ok()


def test_polls_at_once_share_the_events(files):
    watcher = create(files)
    files.sh("seq 2000 | xargs mkdir")
    with ThreadPoolExecutor(8) as pool:
        seen = sum(pool.map(lambda _: lines(files, watcher), range(8)), [])
    assert sorted(seen + lines(files, watcher)) == sorted(f"CREATE {n + 1}" for n in range(2000))


def test_a_worker_that_is_stopped_or_killed_does_not_hang_a_poll(files):
    watcher = create(files)
    wait_for(lambda: len(files.workers()) == 1, "the watcher's worker to be the only one")
    [worker] = files.workers()
    files.sh(f"kill -STOP {worker}; mkdir /home/user/d", user="root")
    assert lines(files, watcher) == []
    files.sh(f"kill -CONT {worker}", user="root")
    assert lines(files, watcher) == ["CREATE d"]
    files.sh(f"kill -KILL {worker}", user="root")
    assert poll(files, watcher).status >= 500


def test_a_watcher_of_a_directory_that_has_gone_is_quiet(files):
    files.sh("mkdir d")
    watcher = create(files, "d")
    files.sh("rmdir d")
    assert [lines(files, watcher), lines(files, watcher)] == [["REMOVE ."], []]
    files.settle()


def test_a_watcher_outlasts_a_pause_but_not_the_daemon(own_daemon):
    daemon = own_daemon()
    files = Files(daemon.api)
    watcher = create(files)
    files.sh("mkdir before")
    files.sandbox.call("POST", "/pause").ok(204)
    poll(files, watcher).refusal(502)
    files.sandbox.control.connect(files.sandbox.id, 201)
    files.sh("mkdir after")
    assert lines(files, watcher) == ["CREATE before", "CREATE after"]
    daemon.restart()
    poll(files, watcher).ok(404)
    files.settle()


def test_a_stream_has_keepalives_and_a_deadline(files):
    connection, messages = files.watch({"Keepalive-Ping-Interval": "1"}, path=".")
    assert [next(messages), next(messages)] == [{"start": {}}, {"keepalive": {}}]
    messages.close()
    connection.close()
    connection, messages = files.watch({"Connect-Timeout-Ms": "50"}, path=".")
    start, end = messages
    assert (start, end["end"]["error"]["code"]) == ({"start": {}}, "deadline_exceeded")
    connection.close()
    files.settle()


def test_a_stream_that_is_refused_has_only_its_end(files):
    for headers, path, code in [({}, "missing", "not_found"),
                                ({"Connect-Timeout-Ms": "soon"}, ".", "invalid_argument")]:
        connection, messages = files.watch(headers, path=path)
        assert [message["end"]["error"]["code"] for message in messages] == [code]
        connection.close()


def test_a_client_that_leaves_before_the_answer_leaves_no_watcher(files):
    files.sh("seq 3000 | xargs mkdir")
    files.send(SERVICE + "CreateWatcher", {"path": ".", "recursive": True}, {}).close()
    files.rpc("Stat", path=".").ok()
    files.settle()
