"""The proxy and the transparent relay, in a world of their own."""

import concurrent.futures
import contextlib
import http.client
import os
import re
import select
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import websocket

from egress import (PROXY, CompanyProxy, Echo, Inside, Web, answer, client_hello, expect, fetch,
                    request, rest_of)
from harness import wait_for
from tools import Tool
from world import LINK_LOCAL, OTHER_PUBLIC, PRIVATE, PUBLIC, PUBLIC_V6, libc

TUNNELS = ["tunnel", "transparent"]
WAYS = ["proxy", *TUNNELS]
NO_ROUTE = "2600::9"
SYS_PIDFD_GETFD = 438


@pytest.fixture(scope="module")
def net(world):
    world.names.update({
        "allowed.test": [PUBLIC], "other.test": [OTHER_PUBLIC], "six.test": [PUBLIC_V6],
        "denied.test": [PUBLIC], "private.test": [PRIVATE], "loopback.test": ["127.0.0.1"],
        "link.test": [LINK_LOCAL], "mapped.test": ["::ffff:127.0.0.1"], "zero.test": ["0.0.0.0"],
        "mixed.test": [PRIVATE, PUBLIC], "two.test": [PUBLIC, OTHER_PUBLIC], "silent.test": None})
    daemon = world.daemon()
    return SimpleNamespace(daemon=daemon, web=world.serve(Web), echo=world.serve(Echo),
                           shared=Inside(daemon, "allowed.test", "other.test"))


@contextlib.contextmanager
def configured(daemon, config):
    daemon.config_path.write_text(config)
    daemon.api.call("POST", "/v1/reload").ok()
    try:
        yield
    finally:
        daemon.config_path.write_text("")
        daemon.api.call("POST", "/v1/reload").ok()


@pytest.mark.parametrize("way", WAYS)
def test_requests_arrive_unchanged_on_one_connection(net, way):
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made:
        first = fetch(made, base + "/@a%2fb/../c?d=%00", "Allowed.Test.", "x-ODD: a  b")
        made.sendall(request(base + "/", "allowed.test", method="HEAD"))
        assert answer(made, "HEAD") == (200, b"")
        assert fetch(made, base + "/", "allowed.test")["from"] == first["from"]
    assert first["path"] == "/@a%2fb/../c?d=%00"
    assert first["headers"] == {"Host": "Allowed.Test.", "x-ODD": "a  b"}


@pytest.mark.parametrize("way", WAYS)
def test_large_bodies_and_pipelined_requests_keep_their_bounds(net, way):
    body = os.urandom(3_000_000)
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made:
        made.sendall(request(base + "/mirror", "allowed.test", f"Content-Length: {len(body)}",
                             "Expect: 100-continue", method="POST"))
        expect(made, b"HTTP/1.1 100 Continue\r\n\r\n")
        made.sendall(body)
        assert answer(made) == (200, body)
        made.sendall(request(base + "/chunks", "allowed.test", "Transfer-Encoding: chunked",
                             method="POST") + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
        assert answer(made) == (200, body)
        made.sendall(request(base + "/1", "allowed.test") + request(base + "/2", "allowed.test"))
        made.shutdown(socket.SHUT_WR)
        assert rest_of(made).count(b"200 OK") == 2


@pytest.mark.parametrize("way", WAYS)
def test_requests_go_on_after_an_answer_that_cannot_be_parsed(net, way):
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made:
        for path in ["/two-lengths", "/next", "/last"]:
            assert fetch(made, base + path, "allowed.test")["path"] == path
        made.sendall(request(base + "/unchecked", "other.test"))
        with pytest.raises(ConnectionResetError):
            made.recv(1)
    assert "/unchecked" not in Web.seen


def test_a_request_that_cannot_go_on_ends_its_connection(net):
    with net.shared.connect(PROXY) as made:
        fetch(made, f"http://allowed.test:{net.web}/two-lengths", "allowed.test")
        made.sendall(request(f"http://other.test:{net.web}/", "other.test"))
        assert rest_of(made) == b""


@pytest.mark.parametrize("way", WAYS)
def test_events_are_not_held_back(net, way):
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made, http.client.HTTPResponse(made) as response:
        made.sendall(request(base + "/events", "allowed.test"))
        response.begin()
        for line in [b"data: 1\n", b"data: 2\n"]:
            Web.feed.put(line)
            assert response.readline() == line
        Web.feed.put(None)
        assert response.read() == b""


@pytest.mark.parametrize("way", WAYS)
def test_a_websocket_echoes(net, way):
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made:
        made.sendall(request(base + "/websocket", "allowed.test", "Connection: Upgrade",
                             "Upgrade: websocket", "Sec-WebSocket-Key: a2V5"))
        assert answer(made) == (101, b"")
        made.sendall(websocket.ABNF.create_frame("hi", websocket.ABNF.OPCODE_TEXT).format())
        assert rest_of(made) == b"\x81\x02hi"


@pytest.mark.parametrize("way", TUNNELS)
def test_any_tcp_with_half_close_and_reset(net, way):
    data = b"\0" + os.urandom(8_000_000)
    with net.shared.reach(way, "allowed.test", net.echo)[0] as made, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        expect(made, b"hello\n")
        made.sendall(b"ping")
        expect(made, b"ping")
        pool.submit(lambda: (made.sendall(data), made.shutdown(socket.SHUT_WR)))
        assert rest_of(made) == data + b"bye\n"
    with net.shared.reach(way, "allowed.test", net.echo)[0] as made:
        made.sendall(b"reset\n")
        expect(made, b"hello\nreset\n")
        with pytest.raises(ConnectionResetError):
            made.recv(1)


def test_urgent_data_does_not_end_a_stream(net):
    with Inside(net.daemon, PUBLIC).connect((PUBLIC, net.echo)) as made:
        made.sendall(b"a!", socket.MSG_OOB)
        made.sendall(b"b")
        made.shutdown(socket.SHUT_WR)
        assert rest_of(made) == b"hello\nabbye\n"


def test_each_request_to_the_proxy_has_its_own_target(net):
    with net.shared.connect(PROXY) as made:
        for host, address in [("allowed.test", PUBLIC), ("other.test", OTHER_PUBLIC)]:
            seen = fetch(made, f"http://{host}:{net.web}?q", host, "Proxy-Authorization: x")
            assert (seen["at"], seen["path"], seen["headers"]) == (address, "/?q", {"Host": host})
        made.sendall(request(f"http://denied.test:{net.web}/", "denied.test"))
        assert answer(made) == (
            403, f"hutch: denied.test:{net.web}: no network rule allows it\n".encode())
        assert rest_of(made) == b""


def test_denied_names_are_never_looked_up(net, world):
    world.queries.clear()
    for host in ["denied.test", "allowed.test.evil.test", "evilallowed.test", PUBLIC]:
        assert net.shared.refusal(f"{host}:{net.web}")[0] == 403
    assert net.shared.refusal(f"allowed.test\0.evil.test:{net.web}")[0] == 400
    assert not net.shared.session.exec("getent hosts denied.test")["ok"]
    with pytest.raises(ConnectionResetError):
        net.shared.connect((PUBLIC, net.echo)).recv(1)
    assert world.queries == []
    status, text = Inside(net.daemon, "absent.test").refusal("absent.test:80")
    assert (status, "no address" in text, set(world.queries)) == (502, True, {"absent.test"})


def test_special_addresses_need_a_range(net):
    inside = Inside(net.daemon, "*")
    for host in ["private.test", "loopback.test", "link.test", "mapped.test", "zero.test", PRIVATE,
                 "localhost", "0x7f.1", "[::1]", "[::ffff:10.9.0.1]", "[64:ff9b::a09:1]", "0"]:
        status, text = inside.refusal(f"{host}:{net.web}")
        assert status == 403 and "no range rule" in text, host

    def reached(host):
        with inside.tunnel(host, net.web) as made:
            return fetch(made, "/", host)["at"]

    assert [reached(host) for host in ["mixed.test", "six.test", "in-hosts.test"]] == [
        PUBLIC, PUBLIC_V6, PUBLIC]
    inside.allow("private.test", f"10.9.0.0/16:{net.web}")
    assert reached("private.test") == reached(PRIVATE) == PRIVATE
    assert inside.refusal(f"private.test:{net.echo}")[0] == 403


def test_the_next_address_is_tried(net):
    inside = Inside(net.daemon, "two.test")
    for address in [PUBLIC, OTHER_PUBLIC]:
        with socket.create_server((address, 0)) as server:
            port = server.getsockname()[1]
            inside.tunnel("two.test", port).close()
    status, text = inside.refusal(f"two.test:{port}")
    assert status == 502 and "Connection refused" in text


@pytest.mark.parametrize("other", [NO_ROUTE, PRIVATE])
def test_an_address_that_cannot_be_tried_does_not_hide_the_cause(net, world, other):
    world.names["half.test"] = [PUBLIC, other]
    inside = Inside(net.daemon, "half.test")
    assert "Connection refused" in inside.refusal("half.test:1")[1]
    assert inside.events("allowed")[0]["address"] == PUBLIC


def test_a_slow_address_is_kept_if_no_other_can_be_tried(net, world):
    world.names["half.test"] = [PUBLIC, NO_ROUTE]
    inside = Inside(net.daemon, "half.test")
    with socket.create_server((PUBLIC, 0), backlog=0) as server, \
            socket.create_connection(server.getsockname()), \
            inside.ask_for_tunnel(f"half.test:{server.getsockname()[1]}") as made:
        assert not select.select([made], [], [], 2.8)[0], made.recv(1000)
        server.accept()[0].close()
        expect(made, b"HTTP/1.1 200 ")


def test_the_daemon_is_out_of_reach_whatever_the_rules(net):
    inside = Inside(net.daemon, "*", "0.0.0.0/0", "::/0")
    for host in ["127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]", "loopback.test", PUBLIC,
                 f"[{PUBLIC_V6}]", PRIVATE, "[64:ff9b::b00:1]"]:
        status, text = inside.refusal(f"{host}:{net.daemon.api.port}")
        assert status == 403 and "daemon's own" in text, host
    assert inside.refusal(f"0.0.0.0:{net.daemon.api.port}")[0] == 403
    assert "unreachable" in inside.refusal(f"11.0.0.9:{net.daemon.api.port}")[1]
    inside.tunnel("127.0.0.1", net.echo).close()


@pytest.mark.parametrize("way", TUNNELS)
@pytest.mark.parametrize("record_bytes", [3, 16384])
def test_a_tls_name_must_agree(net, way, record_bytes):
    for name in ["ALLOWED.test", "other.test"]:
        hello = client_hello(name, record_bytes)
        with net.shared.reach(way, "allowed.test", net.echo)[0] as made:
            expect(made, b"hello\n")
            for at in range(0, len(hello), 50):
                made.sendall(hello[at:at + 50])
                time.sleep(0.001)
            expect(made, hello if name != "other.test" else bytes([21, 3, 3, 0, 2, 2, 49]))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("rest, status", [
    ("Host: other.test\r\n\r\n", 403),
    ("Host: allowed.test\r\nhost: other.test\r\n\r\n", 400),
    ("Host : other.test\r\n\r\n", 400),
    ("Host: allowed.test\r\n .evil.test\r\n\r\n", 400),
    ("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    ("Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n\r\n0\r\n\r\n", 400),
    ("A: " + "a" * 70000 + "\r\n\r\n", 400),
], ids=lambda value: str(value)[:30])
def test_a_later_request_is_checked_too(net, way, rest, status):
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made:
        fetch(made, base + "/", "allowed.test", "Connection: Upgrade", "Upgrade: declined")
        made.sendall(f"GET {base}/smuggled HTTP/1.1\r\n{rest}".encode())
        assert answer(made)[0] == status
    assert "/smuggled" not in Web.seen


@pytest.mark.parametrize("way", WAYS)
def test_chunks_need_http_1_1(net, way):
    made, base = net.shared.reach(way, "allowed.test", net.web)
    with made:
        made.sendall(f"POST {base}/ HTTP/1.0\r\nHost: allowed.test\r\nConnection: keep-alive\r\n"
                     "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n".encode())
        assert answer(made)[0] == 400


def test_a_request_in_pieces_or_for_a_url_is_checked(net):
    with net.shared.tunnel("allowed.test", net.echo) as made:
        made.sendall(b"GET / HT")
        expect(made, b"hello\nGET / HT")
        made.sendall(b"TP/1.1\r\nHost: other.test\r\n\r\n")
        assert answer(made)[0] == 403
    with net.shared.tunnel("allowed.test", net.web) as made:
        made.sendall(request("http://other.test/", "allowed.test"))
        assert answer(made)[0] == 403


def test_an_address_is_allowed_under_any_name(net):
    with Inside(net.daemon, PUBLIC).connect((PUBLIC, net.web)) as made:
        assert fetch(made, "/", "denied.test")["at"] == PUBLIC


def test_a_patch_or_a_reload_cuts_what_is_no_longer_allowed(net):
    with configured(net.daemon, "network_groups: {some: [two.test]}"):
        inside = Inside(net.daemon, "allowed.test", "other.test", "private.test", PRIVATE, "@some")
        kept, grouped, *cut = made = [
            inside.tunnel("allowed.test", net.echo), inside.tunnel("two.test", net.echo),
            inside.transparent("other.test", net.echo), inside.tunnel("private.test", net.echo)]
        for connection in made:
            expect(connection, b"hello\n")
        inside.allow("allowed.test", "private.test", "@some")
        grouped.sendall(b"1")
        expect(grouped, b"1")
    for connection in [*cut, grouped]:
        with connection, pytest.raises(ConnectionResetError):
            connection.recv(1)
    assert [event["reason"] for event in inside.events("denied", 3)] == ["revoked"] * 3
    with kept:
        kept.sendall(b"1")
        expect(kept, b"1")
        inside.allow()
        assert inside.refusal(f"allowed.test:{net.echo}")[0] == 403


def test_decisions_are_events_and_floods_are_summed_up(net):
    inside = Inside(net.daemon, "allowed.test")
    with inside.transparent("allowed.test", net.echo) as made:
        made.sendall(b"secret\n")
        made.shutdown(socket.SHUT_WR)
        rest_of(made)
    [event] = inside.events("allowed")
    assert event == {"destination": f"allowed.test:{net.echo}", "address": PUBLIC,
                     "via": "transparent", "upstream_proxy": False, "reason": "closed",
                     "sent_bytes": 7, "received_bytes": 17, "duration_ms": event["duration_ms"]}
    for _ in range(200):
        inside.refusal("denied.test:1")
    inside.session.delete()
    skipped = sum(event["denied"] for event in inside.events("more"))
    assert skipped and len(inside.events("denied")) + skipped == 200
    metrics = net.daemon.api.call("GET", "/metrics").data.decode()
    assert 'hutch_egress_connections_total{via="proxy",reason="no_rule"}' in metrics
    assert 'hutch_egress_bytes_total{direction="sent"}' in metrics


def test_a_hint_says_why(net):
    result = net.shared.session.exec("curl -fsS http://denied.test/")
    assert "denied.test:80" in result["hint"] and "no network rule" in result["hint"]


def test_a_tool_has_its_network_and_no_more(net):
    tool = Tool(net.daemon.api).ready(f"""
        import socket
        def run(input):
            return socket.create_connection((input["host"], {net.echo})).recv(5).decode()
        """, network={"allow": ["allowed.test"]})
    assert tool.output({"host": "allowed.test"}) == "hello"
    assert not tool.call({"host": "other.test"}).ok()["ok"]


def test_connections_are_bounded_for_one_and_for_all(net):
    one, other = Inside(net.daemon, "*"), Inside(net.daemon, "*")
    with configured(net.daemon, "egress: {max_session_connections: 2}"), \
            one.tunnel(PUBLIC, net.echo), one.tunnel(PUBLIC, net.echo):
        assert one.refusal(f"{PUBLIC}:{net.echo}")[0] == 503
        with other.tunnel(PUBLIC, net.echo), configured(net.daemon, "egress: {max_connections: 3}"):
            assert other.refusal(f"{PUBLIC}:{net.echo}")[0] == 503


def test_a_connection_past_the_limit_is_reported_by_its_name(net):
    inside = Inside(net.daemon, "allowed.test")
    with configured(net.daemon, "egress: {max_session_connections: 1}"), \
            inside.tunnel("allowed.test", net.echo), pytest.raises(ConnectionResetError):
        inside.transparent("allowed.test", net.echo).recv(1)
    [event] = inside.events("denied")
    assert (event["destination"], event["reason"]) == (f"allowed.test:{net.echo}", "too_many")


def test_a_socket_that_outlives_its_connection_is_not_watched(net):
    """A program that looks into the daemon's descriptors holds each for a moment."""
    inside = Inside(net.daemon, "allowed.test")
    proc = Path(f"/proc/{net.daemon.pid}")

    def watched():
        found = set()
        for path in (proc / "fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.update(re.findall(r"^tfd: *(\d+) .* ino:(\w+)", path.read_text(), re.M))
        return found

    with socket.create_server((PUBLIC, 0)) as server, contextlib.ExitStack() as stack:
        stack.enter_context(inside.tunnel("allowed.test", server.getsockname()[1]))
        peer = stack.enter_context(server.accept()[0]).getpeername()
        [inode] = [int(row[9]) for row in map(str.split, (proc / "net/tcp").open())
                   if row[1].endswith(f":{peer[1]:04X}") and row[3] == "01"]
        [entry] = wait_for(lambda: [e for e in watched() if int(e[1], 16) == inode], "the socket")
        daemon = os.pidfd_open(net.daemon.pid)
        stack.callback(os.close, daemon)
        stack.enter_context(open(libc.syscall(SYS_PIDFD_GETFD, daemon, int(entry[0]), 0)))
        inside.allow("other.test")
        assert entry not in watched()


def test_a_reader_that_stalls_holds_up_the_sender_alone(net):
    before_kb = net.daemon.memory_kb()
    with net.shared.tunnel("allowed.test", net.echo) as made:
        made.settimeout(0.2)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                made.sendall(bytes(1 << 20))
        assert net.daemon.memory_kb() - before_kb < 16 * 1024
        net.shared.tunnel("allowed.test", net.echo).close()


def test_silent_look_ups_hold_up_no_other_session(net, world):
    hog = Inside(net.daemon, "silent.test")
    waiting = [hog.ask_for_tunnel("silent.test:80") for _ in range(40)]
    wait_for(lambda: "silent.test" in world.queries, "a query")
    net.shared.tunnel("allowed.test", net.echo).close()
    assert len(os.listdir(f"/proc/{net.daemon.pid}/task")) < 20
    hog.session.delete()
    for made in waiting:
        with made, pytest.raises(ConnectionResetError):
            made.recv(1)


@pytest.fixture
def company(net, world, tmp_path):
    port = world.serve(CompanyProxy)
    CompanyProxy.asked.clear()

    def configure(more="", credentials=b"\xef\xbb\xbfme:s3cret\r\n"):
        (tmp_path / "credentials").write_bytes(credentials)
        settings = f"url: 'http://private.test:{port}', credentials_file: {tmp_path}/credentials"
        return configured(net.daemon, f"egress: {{upstream_proxy: {{{settings}, {more}}}}}")
    return configure


def test_an_upstream_proxy_carries_all_but_its_exceptions(net, company):
    inside = Inside(net.daemon, "*")
    with company("except: [other.test]"):
        for way, host in [("tunnel", "outside.test"), ("transparent", "allowed.test"),
                          ("tunnel", "other.test")]:
            with inside.reach(way, host, net.echo)[0] as made:
                expect(made, b"hello\n")
        with inside.connect(PROXY) as made, inside.transparent("allowed.test", 80) as plain:
            fetch(made, "http://allowed.test:81/a", "allowed.test")
            fetch(plain, "/b", "allowed.test")
            made.sendall(request("http://allowed.test:81/", "allowed.test", method="TRACE"))
            assert answer(made)[0] == 400
        for authority in ["mixed.test:1", f"{PRIVATE}:1", f"outside.test:{net.daemon.api.port}"]:
            assert inside.refusal(authority)[0] == 403
    assert CompanyProxy.asked == [
        f"CONNECT outside.test:{net.echo}", f"CONNECT allowed.test:{net.echo}",
        "GET http://allowed.test:81/a", "GET http://allowed.test/b"]


def test_an_upstream_proxy_is_given_addresses_or_names(net, world, company):
    with company("names: pinned"):
        net.shared.tunnel("allowed.test", net.echo).close()
    world.queries.clear()
    with company("names: unchecked"):
        net.shared.tunnel("allowed.test", net.echo).close()
    assert CompanyProxy.asked == [f"CONNECT {host}:{net.echo}" for host in [PUBLIC, "allowed.test"]]
    assert "allowed.test" not in world.queries


def test_bytes_that_come_with_an_upstream_proxys_answer_are_counted(net):
    inside = Inside(net.daemon, PUBLIC)
    with socket.create_server((PRIVATE, 0)) as server, configured(
            net.daemon,
            f"egress: {{upstream_proxy: {{url: 'http://{PRIVATE}:{server.getsockname()[1]}'}}}}"):
        with inside.connect((PUBLIC, 22)) as made, server.accept()[0] as proxy:
            assert proxy.recv(1000).startswith(b"CONNECT ")
            proxy.sendall(b"HTTP/1.1 200 OK\r\n\r\nhello\n")
            expect(made, b"hello\n")
    assert inside.events("allowed")[0]["received_bytes"] == 6


def test_an_upstream_proxy_cannot_quote_the_credentials(net, company):
    with company(credentials=b"me:wrong"), net.shared.connect(PROXY) as made:
        made.sendall(request("http://allowed.test:81/", "allowed.test"))
        text = "hutch: allowed.test:81: the upstream proxy refused it: status 407\n"
        assert answer(made) == (502, text.encode())
        assert net.shared.refusal("allowed.test:81") == (502, text)
    with pytest.raises(AssertionError, match="one line of UTF-8"), \
            company(credentials="me:s3cret".encode("utf-16")):
        pass
