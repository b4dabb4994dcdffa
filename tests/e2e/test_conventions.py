"""What all routes share: keys, origins, strict bodies, errors, and retries."""

import http.client
import json
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Client, Reply, Session, wait_for


@pytest.fixture
def key():
    return {"Idempotency-Key": str(uuid.uuid4())}


@pytest.mark.parametrize("given", [None, "wrong", "x" * 5000])
def test_a_key_is_required(api, given):
    stranger = Client(api.port, given)
    for route in ["/v1/info", "/v1/sessions", "/v1/openapi.json", "/no/such/route"]:
        reply = stranger.call("GET", route)
        reply.error(401, "unauthenticated")
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    for route in ["/healthz", "/readyz"]:
        assert stranger.call("GET", route).ok() == {"status": "ok"}


def test_the_admin_key_is_roots_alone(daemon):
    assert (daemon.state / "admin.key").stat().st_mode & 0o777 == 0o600
    assert daemon.api.key not in daemon.log


def test_the_unix_socket_serves_the_same_api(daemon):
    def status(headers):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(daemon.state / "hutch.sock"))
        connection.request("GET", "/v1/info", headers=headers)
        return Reply(connection.getresponse()).status

    assert (status({}), status({"Authorization": f"Bearer {daemon.api.key}"})) == (401, 200)


def test_a_foreign_origin_is_refused(api):
    def status(**headers):
        return api.call("GET", "/v1/info", headers=headers).status

    assert status(Origin=f"http://127.0.0.1:{api.port}") == 200
    assert status(Origin="http://localhost:1", Host="localhost:1") == 200
    for origin in ["http://evil.test", "null", "http://127.0.0.1:1", ""]:
        assert status(Origin=origin) == 403
    assert status(Origin="http://rebound.test", Host="rebound.test") == 403


def test_every_reply_has_a_request_id_of_its_own(api):
    replies = [api.call("GET", route) for route in ["/healthz", "/v1/info", "/nothing"]]
    assert len({reply.headers["X-Request-Id"] for reply in replies}) == 3


def test_unknown_routes_methods_and_parameters(api):
    api.call("GET", "/v1/nothing").error(404, "not_found")
    api.call("GET", "/v1/sessions/nobody").error(404, "not_found")
    reply = api.call("GET", "/v1/run")
    reply.error(405, "invalid_argument")
    assert reply.headers["Allow"] == "POST"
    assert "label" in api.call("GET", "/v1/sessions", lable="a=b").error(
        400, "invalid_argument")["message"]


def test_info(api):
    api.create()
    info = api.call("GET", "/v1/info").ok()
    assert info["node"] == socket.gethostname() and info["capacity"]["sessions"] == 1
    assert info["limits"]["json_body_bytes"] == 10 << 20


def test_an_unknown_field_is_named_with_the_nearest(api):
    error = api.call("POST", "/v1/run", {"comand": "true"}).error(400, "invalid_argument")
    assert "comand" in error["message"] and "command" in error["message"]


@pytest.mark.parametrize("body", [
    b'{"command": "echo \xc3\xa9"}', b'\xef\xbb\xbf{\r\n"command": "echo \\u00e9"\r\n}\r\n',
    b'{"command": "echo \xc3\xa9", "cwd": null, "env": null, "timeout_ms": 5e4}'])
def test_a_body_is_json_whatever_its_type(session, body):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert session.call("POST", "/exec", body, headers).ok()["stdout"] == "é\n"


@pytest.mark.parametrize("body", [None, b"", b" \r\n"])
def test_an_empty_body_is_an_empty_object(api, body):
    api.call("POST", "/v1/sessions", body).ok(201)


@pytest.mark.parametrize("body, words", [
    (b'{"command": secret}', "line 1, column"),
    (b'{"command": "a", "command": "b"}', "duplicate"),
    (b'["true"]', "object"),
    ('{"command": "é"}'.encode("latin-1"), "UTF-8"),
    ('{"command": "true"}'.encode("utf-16"), "UTF-16"),
    ('{"command": "true"}'.encode("utf-16-be"), "UTF-16"),
    (b"[" * 5000, "depth"),
    (b'{"command": 5}', "command"),
])
def test_a_bad_body_names_its_fault(api, body, words):
    reply = api.call("POST", "/v1/run", body)
    assert words in json.dumps(reply.error(400, "invalid_argument")) and b"secret" not in reply.data


def test_the_limits_on_a_body(session):
    def padded(size):
        return b'{"command": "true", "stdin": "' + b"x" * (size - 32) + b'"}'

    assert session.call("POST", "/exec", padded(10 << 20)).ok()["ok"]
    session.call("POST", "/exec", padded((10 << 20) + 1)).error(413, "too_large")
    session.call("POST", "/exec", iter([padded(11 << 20)])).error(413, "too_large")
    assert session.exec(argv=["true"] + [""] * 99_996)["ok"]
    session.call("POST", "/exec", {"argv": ["true"] + [""] * 99_998}).error(413, "too_large")


@pytest.mark.parametrize("route, body", [
    ("/v1/sessions", {"name": "once"}),
    ("/v1/run", {"command": "cat /proc/sys/kernel/random/uuid; seq 100000"}),
    ("/v1/run", {"command": "cat /proc/sys/kernel/random/uuid", "stream": True}),
])
def test_a_repeat_gets_the_first_result(api, key, route, body):
    first = api.call("POST", route, body, key)
    again = api.call("POST", route, dict(reversed(body.items())), key)
    assert first.status in (200, 201) and (again.status, again.data) == (first.status, first.data)
    api.call("POST", route, {**body, "user": "root"}, key).error(409, "conflict")


def test_repeats_at_once_run_it_once(session, key):
    body = {"command": "echo x >> count; sleep 0.3; cat count"}
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda _: session.call("POST", "/exec", body, key).ok(), range(6))
        assert [reply["stdout"] for reply in replies] == ["x\n"] * 6


def test_a_repeat_is_answered_after_its_session_has_ended(session, key):
    first = session.call("POST", "/exec", {"command": "echo hi"}, key).ok()
    session.delete()
    assert session.call("POST", "/exec", {"command": "echo hi"}, key).ok() == first


def test_a_key_is_free_again_after_a_bad_request(session, key):
    session.call("POST", "/exec", {"command": "pwd", "cwd": "/missing"}, key).error(
        400, "invalid_argument")
    assert session.call("POST", "/exec", {"command": "pwd"}, key).ok()["ok"]
    session.call("POST", "/exec", {"command": "pwd"}, {"Idempotency-Key": "k" * 256}).error(
        400, "invalid_argument")


@pytest.mark.parametrize("interruption", ["hang up", "kill the daemon"])
def test_an_interrupted_command_goes_on_for_its_repeat(own_daemon, key, interruption):
    daemon = own_daemon()
    session = daemon.api.create()
    session.sh("mkfifo go")
    body = {"command": "echo ran >> count; cat go count"}
    connection = session.send("POST", "/exec", body, key)
    wait_for(lambda: "cat go count" in session.commands(), "the command to start")
    connection.close()
    if interruption == "kill the daemon":
        daemon.restart(signal.SIGKILL)
    session.sh(": > go")
    result = session.call("POST", "/exec", body, key).ok()
    assert (result["ok"], result["stdout"]) == (True, "ran\n")
    daemon.restart(signal.SIGKILL)
    assert session.call("POST", "/exec", body, key).ok() == result


def test_a_command_whose_fate_is_unknown_is_not_run_twice(own_daemon, key):
    daemon = own_daemon()
    session = daemon.api.create()
    body = {"command": "echo ran >> count; exec sleep 300"}
    connection = session.send("POST", "/exec", body, key)
    wait_for(lambda: "sleep 300" in session.commands(), "the command to start")
    daemon.restart()
    connection.close()
    session.call("POST", "/stop").ok()
    for _ in range(2):
        session.call("POST", "/exec", body, key).error(409, "conflict")
    assert session.read("count") == b"ran\n"


def test_a_run_that_a_restart_cut_off_starts_again(own_daemon, key):
    def started():
        return [Session(daemon.api, each["id"])
                for each in daemon.api.call("GET", "/v1/sessions").ok()["sessions"]
                if "cat go" in Session(daemon.api, each["id"]).commands()]

    daemon = own_daemon()
    body = {"command": "mkfifo go; cat go"}
    connection = daemon.api.send("POST", "/v1/run", body, key)
    wait_for(started, "the run")
    daemon.restart()
    Reply(connection.getresponse()).error(503, "unavailable")
    connection = daemon.api.send("POST", "/v1/run", body, key)
    wait_for(started, "the run again")[0].call("POST", "/exec", {"command": "echo hi > go"})
    assert Reply(connection.getresponse()).ok()["stdout"] == "hi\n"
