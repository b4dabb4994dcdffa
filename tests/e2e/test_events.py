"""What is recorded, and how it is read."""

import hashlib
import json
import signal
from contextlib import closing

import pytest

from audit import events, following, head
from command_line import Hutch
from harness import Client, Reply, wait_for

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def data_of(session, kind):
    return [event["data"] for event in events(session.client, session=session.id, type=kind)]


def endings(session, kind):
    return [(data["status"], data["exit_code"], data["signal"], data["killed_by"])
            for data in data_of(session, kind)]


def start(session, command):
    return session.call("POST", "/processes", {"command": command}).ok(201)["id"]


def test_a_command_leaves_its_hash_its_caller_and_its_trace(api, session):
    reply = session.call("POST", "/exec", {"command": "exit 3", "user": "root"},
                         {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"})
    [event] = events(api, session=session.id, type="exec.finished")
    assert (event["tenant"], event["actor"], event["request_id"], event["trace_id"]) == \
        ("default", "admin", reply.headers["X-Request-Id"], TRACE)
    assert event["data"] == {
        "process_id": event["data"]["process_id"], "command_sha256": sha256(b"exit 3"),
        "user": "root", "status": "exited", "exit_code": 3, "signal": None, "killed_by": None,
        "duration_ms": reply.json["duration_ms"]}
    session.exec(argv=["echo", "a b"])
    assert data_of(session, "exec.finished")[-1]["command_sha256"] == sha256(b"echo\0a b\0")


def test_a_malformed_traceparent_is_ignored(api, session):
    parent = "00f067aa0ba902b7"
    for header in ["", "00", f"00-{TRACE}", f"ff-{TRACE}-{parent}-01", f"00-{'0' * 32}-{parent}-01",
                   f"00-{TRACE.upper()}-{parent}-01", f"00-{TRACE}-{parent}-01-more",
                   f"01-{TRACE}-{parent}-01-more"]:
        session.call("POST", "/exec", {"argv": ["true"]}, {"traceparent": header}).ok()
    assert [event["trace_id"] for event in events(api, session=session.id, type="exec.finished")] \
        == [None] * 7 + [TRACE]


def test_it_says_who_killed_a_command(api):
    session = api.create(limits={"memory_mb": 32})
    session.exec("sleep 60", timeout_ms=1)
    session.exec("kill -9 $$")
    session.exec(argv=["tail", "/dev/zero"])
    session.call("POST", "/exec", {"command": "true", "user": "no-such-user"})
    assert [(status, killer) for status, _, _, killer in endings(session, "exec.finished")] == \
        [("timeout", "hutch"), ("signaled", None), ("out_of_memory", "kernel"), ("failed", None)]


def test_cells_and_runs(api, session):
    session.code("false", language="bash")
    [data] = data_of(session, "code.finished")
    assert (data["status"], data["command_sha256"]) == ("error", sha256(b"false"))
    before = head(api)
    api.run("cat a", files=[{"path": "a", "content": "x"}])
    [written] = events(api, since=before, type="file.*")
    [ran] = events(api, since=before, type="exec.finished")
    assert written["data"]["path"] == "/workspace/a" and written["id"] < ran["id"]
    assert (written["session"], written["request_id"]) == (ran["session"], ran["request_id"])
    [ended] = wait_for(lambda: events(api, session=ran["session"], type="session.ended"), "the end")
    assert (ended["actor"], ended["request_id"]) == ("admin", ran["request_id"])


def test_a_process_s_end_is_recorded_with_nobody_waiting(session):
    start(session, "exit 4")
    wait_for(lambda: data_of(session, "process.finished"), "the end")
    session.call("DELETE", f"/processes/{start(session, 'sleep 600')}").ok(204)
    start(session, "sleep 600")
    session.delete()
    assert len(data_of(session, "process.started")) == 3
    assert [(status, killer) for status, _, _, killer in endings(session, "process.finished")] == \
        [("exited", None), ("cancelled", "hutch"), ("cancelled", "hutch")]


def test_commands_and_processes_across_a_restart(own_daemon):
    daemon = own_daemon()
    session = daemon.api.create()
    session.call("DELETE", f"/processes/{start(session, 'sleep 600')}").ok(204)
    start(session, "until [ -e go ]; do sleep 0.01; done; exit 5")
    waiting = session.send("POST", "/exec", {"command": "sleep 600"})
    wait_for(lambda: data_of(session, "exec.started"), "the start of a long command")
    daemon.restart()
    waiting.close()
    assert endings(session, "exec.finished") == [("cancelled", 137, "SIGKILL", "hutch")]
    session.put("go", b"")
    wait_for(lambda: len(data_of(session, "process.finished")) > 1, "the end")
    _, _, began, ended = events(daemon.api, type="process.*")
    assert ended["data"]["exit_code"] == 5 and ended["request_id"] == began["request_id"]
    assert began["data"].items() <= ended["data"].items()

    start(session, "sleep 600")
    daemon.stop()
    daemon.kill_init(session)
    daemon.start()
    assert endings(session, "process.finished")[2:] == [("lost", None, None, None)]


def test_every_change_to_files(api, session):
    session.put("a", b"one\n")
    session.read("a")
    for route, body in [("edit", {"path": "a", "old": "one", "new": "two"}),
                        ("mkdir", {"path": "d"}), ("copy", {"from": "a", "to": "d/b"}),
                        ("move", {"from": "a", "to": "/tmp/c"}),
                        ("patch", {"patch": "--- a/d/b\n+++ b/d/b\n@@ -1 +1 @@\n-two\n+three\n"})]:
        session.call("POST", f"/files/{route}", body).ok()
    archive = session.call("GET", "/files/archive", path="d").data
    session.call("PUT", "/files/archive", archive, path="e").ok()
    session.call("DELETE", "/files", path="d", recursive=True).ok(204)
    session.call("PUT", "/files", b"", path=".bashrc").error(403, "protected_path")
    session.put(".bashrc", b"", allow_protected=True)
    found = events(api, session=session.id, type="file.*")
    assert [(event["type"][5:], event["data"]["path"].removeprefix("/workspace/"))
            for event in found] == [
        ("written", "a"), ("edited", "a"), ("directory_made", "d"), ("copied", "d/b"),
        ("moved", "/tmp/c"), ("patched", "d/b"), ("unpacked", "e"), ("deleted", "d"),
        ("failed", ".bashrc"), ("written", ".bashrc")]
    assert [event["data"]["allow_protected"] for event in found] == [False] * 9 + [True]
    assert found[0]["data"]["size_bytes"] == 4 and found[4]["data"]["from"] == "/workspace/a"
    assert found[8]["data"]["error"] == data_of(session, "request.refused")[0]["code"]


def test_one_call_s_bulky_events_crowd_out_none(api, session):
    deep = "/".join(["\x01" * 250] * 15)  # Six bytes each in JSON.
    session.call("POST", "/files/mkdir", {"path": deep}).ok()
    before = head(api)
    patch = "".join(f"*** Add File: {number}\n+x\n" for number in range(400))
    session.call("POST", "/files/patch",
                 {"patch": f"*** Begin Patch\n{patch}*** End Patch\n", "cwd": deep}).ok()
    [last] = events(api, since=before + 399, session=session.id)
    assert last["data"]["path"] == f"/workspace/{deep}/399"


def test_no_text_value_content_or_secret_is_stored(own_daemon):
    daemon = own_daemon()
    api = daemon.api
    session = api.create(env={"A": "planted-session-value"})
    session.exec("echo planted-$A; cat", env={"B": "planted-value"}, stdin="planted-input")
    session.exec(argv=["planted-program", "planted-argument"])
    session.code("echo planted-cell", language="bash")
    start(session, "echo planted-process")
    session.put("visible-name", b"planted-content")
    for old in ["planted-content", "planted-mismatch"]:
        session.call("POST", "/files/edit", {"path": "visible-name", "old": old, "new": "planted"})
    api.run("cat a # planted", files=[{"path": "a", "content": "planted"}])
    Client(api.port, "planted-key").call("GET", "/v1/sessions/planted").ok(401)
    link = session.call("POST", "/links", {"port": 80}).ok(201)
    api.call("DELETE", f"/v1/links/{link['id']}").ok(204)
    assert [(event["type"], event["data"]["link_id"]) for event in events(api, type="link.*")] == \
        [("link.created", link["id"]), ("link.deleted", link["id"])]
    daemon.down()
    stored = b"".join(path.read_bytes() for path in daemon.state.glob("loop/*.db*"))
    assert b"visible-name" in stored
    for secret in ["planted", api.key, link["url"].split("//")[1].split(".")[0]]:
        assert secret.encode() not in stored


def test_refusals_are_recorded_up_to_a_budget_and_then_counted(own_daemon):
    daemon = own_daemon("capacity: {max_sessions: 1}\n")
    api = daemon.api
    api.create()
    for _ in range(130):
        Reply(Client(api.port, None).send("GET", "/v1/info").getresponse()).ok(401)
    api.call("GET", "/readyz").ok(503)
    api.call("GET", "/v1/sessions/none").ok(404)
    api.call("POST", "/v1/sessions").ok(503)
    daemon.restart()
    *strangers, known = events(api, type="request.refused")
    assert (known["actor"], known["data"]) == ("admin", {
        "status": 503, "code": "no_capacity", "method": "POST", "route": "/v1/sessions"})
    assert {(event["tenant"], event["data"]["status"]) for event in strangers} == {(None, 401)}
    counted = sum(event["data"]["count"] for event in events(api, type="request.refused_more"))
    assert counted >= 25 and len(strangers) + counted == 130


def test_strangers_do_not_use_up_a_tenant_s_refusals(own_daemon):
    api = own_daemon("capacity: {max_sessions: 1}\n").api
    stopped = api.create()
    stopped.call("POST", "/stop").ok()
    api.create()
    for _ in range(105):
        Reply(Client(api.port, None).send("GET", "/v1/info").getresponse()).ok(401)
    stopped.call("POST", "/exec", {"command": "true"}).error(503, "no_capacity")
    assert [data["code"] for data in data_of(stopped, "session.refused")] == ["no_capacity"]


def test_filters_and_pages(api):
    session = api.create(name="filtered")
    for number in range(5):
        session.put(str(number), b"")
    found = events(api, session=session.id, type="file.written")
    assert len(found) == 5
    query = {"session": "filtered", "type": "file.*"}
    assert events(api, limit=2, **query) == found
    assert events(api, since=found[1]["id"], **query) == found[2:]
    assert events(api, since=found[3]["time"], **query) == \
        [event for event in found if event["time"] >= found[3]["time"]]
    assert events(api, since=found[4]["time"].replace("Z", "+01:00"), **query) == found
    assert events(api, since=found[0]["time"].replace("Z", "-01:00"), **query) == []
    assert events(api, tenant="other", **query) == []
    api.call("GET", "/v1/events", session="no-such-name").error(404, "not_found")


@pytest.mark.parametrize("name, value", [("since", "yesterday"), ("since", "2030-01-01T00:00:00"),
                                         ("since", "9" * 30), ("type", "*.x"), ("cursor", "-1")])
def test_a_bad_filter_is_named(api, name, value):
    error = api.call("GET", "/v1/events", **{name: value}).error(400, "invalid_argument")
    assert name in error["message"]


def test_a_stream_resumes_with_no_gap_or_repeat(api, session):
    session.put("earlier", b"")
    with following(api, session=session.id, type="file.*") as stream:
        session.put("first", b"")
        last, text = next(stream)
    assert json.loads(text)["data"]["path"] == "/workspace/first"
    patch = "".join(f"*** Add File: {number}\n+x\n" for number in range(100))
    session.call("POST", "/files/patch", {"patch": f"*** Begin Patch\n{patch}*** End Patch\n"}).ok()
    with following(api, {"Last-Event-ID": str(last)}, since=0) as stream:
        session.put("later", b"")
        expected = events(api, since=last)
        assert len(expected) > 100
        for event in expected:
            _, text = next(stream)
            assert json.loads(text) == event
            assert sha256(text[:text.rindex(b',"hash":')] + b"}") == event["hash"]


def test_a_stream_cannot_resume_from_an_event_of_another_log(api):
    last = head(api) + 1000
    with closing(api.send("GET", "/v1/events", None, {"Last-Event-ID": str(last)},
                          follow=True)) as connection:
        response = connection.getresponse()
        assert response.status == 400
        assert str(last) in Reply(response).error(400, "invalid_argument")["message"]


def test_streams_are_limited_and_their_places_come_back(api):
    def status():
        connections.append(api.send("GET", "/v1/events", follow=True))
        responses.append(connections[-1].getresponse())
        return responses[-1].status

    connections, responses = [], []
    try:
        for _ in range(64):
            wait_for(lambda: status() == 200, "a place")
        assert status() == 429
        connections[0].close()
        connections[63].close()
        wait_for(lambda: status() == 200, "a place to come back")
    finally:
        for connection in connections:
            connection.close()


def test_the_command_lists_and_follows(daemon, api, session, tmp_path):
    hutch = Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    session.put("a\x1b\n\x9b", b"")
    [event] = events(api, session=session.id, type="file.*")
    line = hutch.ok("events", "--type", "file.*", session.id)
    assert line.startswith(f"{event['id']} {event['time']} file.written default {session.id} admin")
    assert line[:-1].isprintable()
    with hutch.start("events", "-f", "--json", "--since", str(event["id"] - 1), "-t", "file.*",
                     session.id) as process:
        try:
            assert json.loads(process.stdout.readline()) == event
            session.put("b", b"")
            assert json.loads(process.stdout.readline())["data"]["path"] == "/workspace/b"
        finally:
            process.send_signal(signal.SIGTERM)


def test_last_starts_so_many_matching_events_before_the_end(api, session):
    for _ in range(4):
        session.exec("true")
        api.create()
    query = {"session": session.id, "type": "exec.*"}
    ids = [event["id"] for event in events(api, **query)]
    for more, expected in [({"last": 1}, ids[3:]), ({"last": 3, "limit": 2}, ids[1:]),
                           ({"last": 9}, ids), ({"last": 3, "since": ids[1]}, ids[2:])]:
        assert [event["id"] for event in events(api, **query, **more)] == expected
    with following(api, last=2, **query) as stream:
        assert [next(stream)[0], next(stream)[0]] == ids[2:]
        session.exec("true")
        assert next(stream)[0] > ids[3]
    with following(api, {"Last-Event-ID": str(ids[0])}, last=1, **query) as stream:
        assert next(stream)[0] == ids[1]
