"""What listens in a session, and the reverse proxy to it."""

import array
import hashlib
import http.client
import os
import select
import socket
import struct
import urllib.parse

import pytest

from harness import SANITIZED, Reply, wait_for
from test_hostile_init import HELLO, OK, message, replace_init
from web import PORT, Proxy, start_server

MIB = 1024 * 1024
PIECE = bytes(range(256)) * 256
HEAD = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def served(daemon):
    """One session for the first tests. The `api` fixture deletes it, so its users come last."""
    session = daemon.api.create()
    start_server(session)
    yield session
    session.delete()


@pytest.fixture
def proxy(served):
    return Proxy(served)


def fill(connection, piece=PIECE):
    """Sends until the other side holds it back, and returns how much went."""
    sent = 0
    while select.select([], [connection], [], 0.2)[1]:
        sent += connection.send(piece[sent % len(piece):])
        assert sent < 128 * MIB, "nothing holds the sender back"
    return sent


def assert_flat(daemon, before_kb):
    assert SANITIZED or daemon.memory_kb() - before_kb < 8 * 1024


def test_the_request_arrives_as_it_was_sent_but_for_the_key(proxy):
    for method, target in [("GET", "/@a%2fb/../c//?x=a+b%20c&&y=%00&z=100%"), ("PROPFIND", "/"),
                           ("DELETE", "/v1/sessions"), ("OPTIONS", "/?")]:
        reply = proxy.call(method, target, b"body", {"X-Mine": "a, b", "Connection": "X-Hop",
                                                     "X-Hop": "1", "Cookie": "a=b"})
        assert reply.headers["X-Hutch-Port"] == str(PORT)
        assert reply.ok() | {"open": 0} == {
            "method": method, "target": target, "sha256": hashlib.sha256(b"body").hexdigest(),
            "open": 0, "headers": {"Host": f"localhost:{PORT}", "Accept-Encoding": "identity",
                                   "X-Mine": "a, b", "Cookie": "a=b", "Content-Length": "4",
                                   "Connection": "close"}}
    assert [proxy.get(target).ok()["target"] for target in ("", "?a=/b")] == ["/", "/?a=/b"]
    own = proxy.get(**{"X-Hutch-Authorization": "Basic YQ=="}).ok()["headers"]
    assert own["Authorization"] == "Basic YQ==" and "X-Hutch-Authorization" not in own


def test_all_that_the_app_hears_of_its_address_agrees(proxy):
    headers = proxy.get(**{"Origin": f"http://127.0.0.1:{proxy.client.port}",
                           "X-Forwarded-Proto": "https", "X-Forwarded-Port": "443",
                           "X-Forwarded-For": "192.0.2.1"}).ok()["headers"]
    assert headers["Origin"] == "http://" + headers["Host"]
    assert [name for name in headers if "Forwarded" in name] == ["X-Forwarded-For"]


def test_refusals(served, proxy):
    proxy.get(Authorization="Bearer wrong").error(401, "unauthenticated")
    proxy.get(Origin="http://elsewhere.test").error(403, "forbidden")
    proxy.get(Note="a\x01b").error(400, "invalid_argument")
    for port in ("0", "65536", "http", "-1"):
        served.call("GET", f"/ports/{port}/").error(400, "invalid_argument")
    error = served.call("POST", "/ports/9/", bytes(MIB)).error(502, "bad_gateway")
    assert error["message"] == "nothing listens on port 9 in the session"
    assert "port=9&wait_ms" in error["hint"]
    # The daemon's own port is the host's, and means nothing inside.
    served.call("GET", f"/ports/{served.client.port}/healthz").error(502, "bad_gateway")
    served.call("GET", "/ports", cursor="x").error(400, "invalid_argument")


@pytest.mark.parametrize("response, status, body", [
    (HEAD + b"Content-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\n\r\nmore", 200, b"ok"),
    (b"HTTP/1.0 404 No\nA: b\n\nto the end", 404, b"to the end"),
    (HEAD + b"Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nok\r\n0\r\nA: b\r\n\r\n", 200, b"ok"),
    (b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hint\r\nLink: <a>\r\n\r\n" + HEAD + b"\r\nok",
     200, b"ok"),
    (b"HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n", 304, b""),
    (b"HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n", 204, b""),
    (HEAD + b"Empty:\r\nBig: " + b"x" * 15000 + b"\r\n\r\nok", 200, b"ok"),
], ids=range(7))
def test_each_framing_leaves_the_connection_usable(proxy, response, status, body):
    connection = proxy.send("POST", "/raw", response)
    reply = Reply(connection.getresponse())
    assert (reply.status, reply.data, reply.headers["Link"]) == (status, body, None)
    connection.request("HEAD", proxy.prefix + "/", headers=proxy.headers)
    reply = Reply(connection.getresponse())
    assert reply.status == 200 and int(reply.headers["Content-Length"]) > 0
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200


@pytest.mark.parametrize("target, response, cause", [
    ("raw", b"", "without a word"),
    ("raw", b"SSH-2.0-x\r\n", "invalid"),
    ("raw", HEAD + b"A: b", "too soon"),
    ("raw", b"HTTP/1.1 999 X\r\n\r\n", "status"),
    ("raw", b"HTTP/1.1 101 X\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n", "unasked"),
    ("raw", HEAD + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "content-length"),
    ("raw", HEAD + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "content-length"),
    ("raw", HEAD + b"Content-Length: 10000000000000000000\r\n\r\n", "too large"),
    ("raw", HEAD + b"Transfer-Encoding: gzip\r\n\r\n", "transfer-encoding"),
    ("raw", HEAD + b"Content-Length : 1\r\n\r\na", "header"),
    ("raw", HEAD + b"A: b\0c\r\n\r\n", "header"),
    ("repeat", HEAD + b"A: |b", "16 kib"),
    ("repeat", HEAD + b"|A: b\r\n", "200 headers"),
    ("repeat", b"|HTTP/1.1 100 Go\r\n\r\n", "16 kib"),
    ("repeat", b"|\r\n", "16 kib"),
], ids=range(15))
def test_a_hostile_head_is_a_502_that_names_the_cause(proxy, target, response, cause):
    reply = proxy.call("POST", f"/{target}?{urllib.parse.quote(response)}",
                       response if target == "raw" else None)
    assert cause in reply.error(502, "bad_gateway")["message"].lower()
    assert "X-Hutch-Port" not in reply.headers


@pytest.mark.parametrize("target", [
    b"say?" + HEAD + b"Content-Length: 9\r\n\r\nshort",
    b"say?" + HEAD + b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n",
    b"repeat?" + HEAD + b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n|A: b\r\n",
], ids=range(3))
def test_a_broken_body_never_reads_as_whole(proxy, target):
    try:
        assert proxy.get("/" + urllib.parse.quote(target, "?")).status == 502
    except (http.client.IncompleteRead, ConnectionError):
        assert proxy.get().ok()


@pytest.mark.parametrize("name, largest", [("Cookie", 9000), ("Note", 20000)])
def test_two_large_heads_are_passed_or_refused_but_never_dropped(proxy, name, largest):
    response = HEAD + b"Big: " + b"x" * 16000 + b"\r\n\r\nok"
    replies = [proxy.call("POST", "/raw", response, {name: "a=" + "b" * size})
               for size in range(0, largest, 500)]
    assert {reply.status for reply in replies} == {200, 502}
    assert "together over 30 KiB" in replies[-1].error(502, "bad_gateway")["message"]


def test_the_app_cannot_speak_for_the_api(proxy):
    headers = proxy.call("POST", "/raw", HEAD + b"X-Request-Id: forged\r\nX-Hutch-Port: 1\r\n"
                         b"X-Accel-Redirect: /v1\r\nClear-Site-Data: \"*\"\r\nCache-Control: public"
                         b"\r\nSet-Cookie: a=1; Domain=localhost; Path=/\r\nSet-Cookie: b=2\r\n"
                         b"Content-Security-Policy: default-src *\r\n\r\n").headers
    assert [value[:4] for value in headers.get_all("X-Request-Id")] == ["req_"]
    assert headers.get_all("X-Hutch-Port") == [str(PORT)]
    assert headers.get_all("Cache-Control") == ["public"]
    assert headers.get_all("Set-Cookie") == [f"a=1; Path={proxy.prefix}", "b=2"]
    assert headers.get_all("Content-Security-Policy") == ["sandbox allow-scripts allow-forms",
                                                          "default-src *"]
    assert "X-Accel-Redirect" not in headers and "Clear-Site-Data" not in headers


@pytest.mark.parametrize("cookie, passed", [
    ("a=1;path = /admin/ ; HttpOnly", "a=1; Path={}/admin/; HttpOnly"),
    ("; Path=/v1", "; Path={}/v1"),
    ('Path=/; Path="/"', "Path=/; Path={}"),
    ("a=1; Path; Path=; Path=v1; Secure", "a=1; Secure"),
], ids=range(4))
def test_a_cookie_goes_back_only_to_its_own_app(proxy, cookie, passed):
    reply = proxy.call("POST", "/raw", HEAD + f"Set-Cookie: {cookie}\r\n\r\n".encode())
    assert reply.headers["Set-Cookie"] == passed.format(proxy.prefix)


def test_a_redirect_cannot_lead_the_key_to_another_route(proxy):
    def redirect(location):
        headers = proxy.call("POST", "/raw",
                             f"HTTP/1.1 307 X\r\nLocation: {location}\r\n\r\n".encode()).headers
        return headers["Location"], headers["X-Hutch-Location"]

    assert redirect("/v1/run?a=../b") == (proxy.prefix + "/v1/run?a=../b", None)
    assert redirect(f"http://localhost:{PORT}") == (proxy.prefix + "/", None)
    assert redirect("next/a..b") == ("next/a..b", None)
    for location in ["../../exec", "/%2e%2E/x", "/a/.%2e", "\\v1", "//127.0.0.1/v1/run",
                     f"http://127.0.0.1:{proxy.client.port}/v1/run", "http:/v1/run",
                     f"http://localhost:{PORT}/../x", f"http://localhost:{PORT}@a/"]:
        assert redirect(location) == (None, location)


def test_a_relative_redirect_from_the_bare_port_stays_in_the_app(proxy):
    assert proxy.get("?login").headers["Location"] == proxy.prefix + "/login"
    assert proxy.get("/?login").headers["Location"] == "login"


def test_a_download_is_held_back_and_arrives_whole(daemon, proxy):
    before_kb = daemon.memory_kb()
    response = proxy.open("/pieces?1600")
    assert response.read(len(PIECE)) == PIECE
    assert proxy.get().ok()["open"] >= 1
    assert sum(response.read(len(PIECE)) == PIECE for _ in range(1599)) == 1599
    assert response.read() == b""
    assert_flat(daemon, before_kb)


def test_an_answer_that_begins_early_still_gets_the_whole_request(proxy):
    body = os.urandom(50_000)
    assert proxy.call("POST", "/echo", iter([body, body])).data == body * 2


def test_an_early_refusal_reaches_a_client_that_is_still_sending(proxy):
    refusal = urllib.parse.quote("HTTP/1.1 413 X\r\nContent-Length: 2\r\n\r\nno")
    connection = proxy.send("POST", f"/say?{refusal}", b"start", {"Content-Length": str(1 << 40)})
    reply = Reply(connection.getresponse())
    assert (reply.status, reply.data) == (413, b"no")


def test_a_websocket_is_held_back_both_ways(daemon, proxy):
    before_kb = daemon.memory_kb()
    connection = proxy.websocket()
    assert connection.getsubprotocol() == "chat"
    connection.send("ping")
    assert connection.recv() == "ping"
    sent = fill(connection.sock)
    assert_flat(daemon, before_kb)
    expected = (PIECE * (sent // len(PIECE) + 1))[:sent]
    with connection.sock.makefile("rb") as stream:
        assert stream.read(sent) == expected
    connection.shutdown()
    wait_for(lambda: proxy.get().ok()["open"] == 0, "the server to see the close")


def test_a_hang_up_at_any_moment_leaves_nothing(daemon, proxy):
    before = daemon.descriptors()
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
               "Sec-WebSocket-Key": "A" * 22 + "=="}
    for step in range(20):
        for request in [("PUT", "/echo", PIECE, {"Content-Length": str(MIB)}),
                        ("GET", "/pieces?100000"), ("GET", "/socket", None, upgrade)]:
            connection = proxy.send(*request)
            select.select([connection.sock], [], [], step / 10000)
            connection.close()
    wait_for(lambda: proxy.get().ok()["open"] == 0 and daemon.descriptors() <= before,
             "both sides of each connection to close")


def test_connections_are_bounded_and_a_hang_up_frees_one(proxy):
    wait_for(lambda: proxy.get().ok()["open"] == 0, "earlier connections to close")
    streams = [proxy.open("/events?endless") for _ in range(256)]
    assert "256 connections" in proxy.get().error(429, "quota_exceeded")["message"]
    streams.pop().close()
    wait_for(lambda: proxy.get().status == 200, "a connection to be freed")
    for stream in streams:
        stream.close()
    wait_for(lambda: proxy.get().json.get("open") == 0, "the server to see each close")


def test_events_come_at_once_and_an_upload_is_held_back(daemon, session):
    start_server(session)
    proxy = Proxy(session)
    before_kb = daemon.memory_kb()
    events = proxy.open("/events")
    assert events.read(13) == b"data: first\n\n"
    upload = proxy.send("PUT", "/held", headers={"Content-Length": str(128 * MIB)})
    sent = fill(upload.sock)
    assert proxy.get("/release").status == 204
    assert events.read() == b"data: second\n\n"
    body = PIECE * (128 * MIB // len(PIECE))
    upload.sock.sendall(memoryview(body)[sent:])
    assert Reply(upload.getresponse()).ok()["sha256"] == hashlib.sha256(body).hexdigest()
    assert_flat(daemon, before_kb)


def test_the_list_waits_and_every_kind_of_address_is_reached(session):
    assert session.call("GET", "/ports", wait_ms=30).ok() == {"ports": [], "next_cursor": None}
    waiting = session.send("GET", "/ports", port=3004, wait_ms=600_000)
    session.send("GET", "/ports", port=9, wait_ms=600_000).close()
    servers = [(3001, "127.0.0.1"), (3002, "::1"), (3003, "::"), (3004, "0.0.0.0")]
    for port, address in servers:
        start_server(session, port, address)
        assert Proxy(session, port).get().ok()["headers"]["Host"] == f"localhost:{port}"
    listed = [{"port": port, "addresses": [address]} for port, address in servers]
    assert Reply(waiting.getresponse()).ok()["ports"] == listed[3:]
    start_server(session, 3001, "::1")
    listed[0]["addresses"].append("::1")
    wait_for(lambda: session.call("GET", "/ports").ok()["ports"] == listed, "the second address")
    page = session.call("GET", "/ports", limit=3).ok()
    assert page["ports"] == listed[:3]
    assert session.call("GET", "/ports", cursor=page["next_cursor"]).ok()["ports"] == listed[3:]
    waiting = session.send("GET", "/ports", port=9, wait_ms=600_000)
    session.delete()
    Reply(waiting.getresponse()).error(410, "session_ended")


def test_a_connection_keeps_its_session_awake_and_a_request_resumes_it(api):
    session = api.create()
    start_server(session)
    connection = Proxy(session).websocket()
    session.call("PATCH", "", {"idle_timeout_s": 1}).ok()
    unused = api.create(idle_timeout_s=1)
    wait_for(lambda: unused.get()["state"] == "stopped", "a later session to be idle")
    connection.send("still there")
    assert connection.recv() == "still there"
    connection.shutdown()
    wait_for(lambda: session.get()["state_reason"] == "idle", "it to be idle too")
    session.call("PATCH", "", {"idle_timeout_s": 0}).ok()
    Proxy(session).get().error(502, "bad_gateway")
    assert session.get()["state"] == "running"


def forge(listener, forged):
    """Plays an init that answers a request for a connection with another descriptor."""
    with listener, listener.accept()[0] as connection:
        connection.send(message(HELLO, 0, struct.pack("I", 1)))
        fds = []
        while not fds:
            request, fds, _, _ = socket.recv_fds(connection, 100, 1)
            assert request
        with socket.socket(fileno=fds[0]) as channel:
            channel.sendmsg([message(OK, 0)], [
                (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", forged))] if forged else [])
        connection.send(message(OK, struct.unpack("II", request[:8])[1], bytes(4)))
        connection.recv(100)


def test_only_a_tcp_socket_is_taken_from_init(own_daemon, monkeypatch):
    monkeypatch.setattr("test_hostile_init.impersonate", forge)
    daemon = own_daemon()
    with open(os.devnull) as null, socket.socket(socket.AF_UNIX) as local, \
            socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket() as tcp:
        victims = [(daemon.api.create(), [file.fileno() for file in files])
                   for files in [[], [null], [local], [udp], [tcp, tcp]]]
        daemon.stop()
        threads = [replace_init(daemon, session, forged) for session, forged in victims]
        daemon.start()
        for session, _ in victims:
            Proxy(session).get().error(503, "unavailable")
            wait_for(lambda: session.get()["state_reason"] == "crashed", "the breach to count")
        for thread in threads:
            thread.join()
