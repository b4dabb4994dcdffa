"""How the console's files are served. tests/clients/console has the pages themselves."""

import contextlib
import re
import socket

import pytest

from e2b_control import Control
from harness import PATIENCE, SANITIZED, Client
from test_http import Wire
from web import PORT, Link, start_server


@pytest.fixture
def stranger(api):
    return Client(api.port, None)


def policy_of(reply):
    parts = [part.split() for part in reply.headers["Content-Security-Policy"].split(";")]
    return {name: sources for name, *sources in parts}


def test_the_page_needs_no_key_and_has_a_strict_policy(stranger):
    for route in ["/", "/console/"]:
        reply = stranger.call("GET", route)
        assert reply.status == 200 and b"/console/main.js" in reply.data
        assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Cross-Origin-Opener-Policy"] == "same-origin"
        assert policy_of(reply) == {
            **dict.fromkeys(["default-src", "base-uri", "form-action", "frame-ancestors",
                             "trusted-types"], ["'none'"]),
            **dict.fromkeys(["script-src", "style-src", "font-src"], ["'self'"]),
            "connect-src": ["'self'", "http://*.localhost:*"],
            "img-src": ["'self'", "data:", "blob:"], "media-src": ["blob:"],
            "frame-src": ["http://*.localhost:*"], "require-trusted-types-for": ["'script'"]}


def test_frames_follow_the_origin_of_links(own_daemon):
    reply = own_daemon("link_origin: https://*.preview.test:8443").api.call("GET", "/")
    assert policy_of(reply)["frame-src"] == ["https://*.preview.test:8443"]
    assert policy_of(reply)["connect-src"] == ["'self'", "https://*.preview.test:8443"]


def test_every_module_that_is_named_is_served(stranger):
    def text_of(name):
        reply = stranger.call("GET", f"/console/{name}")
        assert reply.status == 200, name
        assert reply.headers.get_content_type() == \
            ("text/css" if name.endswith(".css") else "text/javascript")
        return reply.data.decode()

    names = re.findall(r"module: '(.*?)'", text_of("routes.js"))
    assert len(names) > 10
    for name in names:
        assert re.search(r"export (async )?function mount\(", text_of(name)), name
    for name in ["xterm.mjs", "xterm.css", "addon-fit.mjs", "marked.mjs", "novnc/core/rfb.js"]:
        assert "sourceMappingURL" not in text_of(f"vendor/{name}")
    licences = stranger.call("GET", "/console/vendor/licenses.txt").data.decode()
    for words in ["xterm.js authors", "Mozilla Public License", "MarkedJS", "Open Font License"]:
        assert words in licences


def test_an_unchanged_file_is_not_sent_again(api, stranger):
    first, other = (stranger.call("GET", f"/console/{name}") for name in ["main.js", "routes.js"])
    tag = first.headers["ETag"]
    assert first.headers.get_all("Cache-Control") == ["no-cache"]
    assert stranger.call("GET", "/console/main.js",
                         headers={"If-None-Match": other.headers["ETag"]}).data == first.data
    with Wire(api) as wire:
        for known in [tag, f'"old", W/{tag}', "*"]:
            reply = wire.send("GET /console/main.js", f"If-None-Match: {known}").reply()
            assert (reply.status, reply.headers["ETag"]) == (304, tag)
            assert policy_of(reply) == policy_of(first)
        wire.assert_reusable()
    head = stranger.call("HEAD", "/console/main.js")
    assert (head.data, int(head.headers["Content-Length"])) == (b"", len(first.data))


def test_strangers_who_do_not_read_are_held_no_copy_of_a_file(own_daemon):
    daemon, count = own_daemon(), 200
    size_kb = len(daemon.api.call("GET", "/console/vendor/xterm.mjs").data) // 1024
    before_kb = daemon.memory_kb()
    with contextlib.ExitStack() as clients:
        for _ in range(count):
            client = clients.enter_context(socket.socket())
            # Otherwise the kernel takes the whole file at once.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.settimeout(20 * PATIENCE)
            client.connect(("127.0.0.1", daemon.api.port))
            client.sendall(b"GET /console/vendor/xterm.mjs HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 200"
        assert (daemon.memory_kb() - before_kb) / count < size_kb / (2 if SANITIZED else 4)


def test_nothing_else_is_there(api, stranger):
    for name in ["none.js", "lib", "lib/", "/main.js", "../console/main.js", "lib/../main.js",
                 "%2e%2e/admin.key", "vendor/xterm.d.mts", "x" * 5000]:
        stranger.call("GET", f"/console/{name}").error(404, "not_found")
    stranger.call("GET", "/main.js").error(401, "unauthenticated")
    assert api.call("POST", "/").status == api.call("PUT", "/console/main.js").status == 405


def test_a_foreign_origin_gets_the_files_but_may_not_read_them(stranger):
    reply = stranger.call("GET", "/console/main.js", headers={"Origin": "http://named.test"})
    assert reply.status == 200 and "Access-Control-Allow-Origin" not in reply.headers
    assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_it_is_never_on_the_host_of_a_link_or_a_sandbox(api):
    sandbox = Control(api).create()
    start_server(sandbox.session)
    link = Link(sandbox.session, port=PORT)
    for target in ["/", "/console/main.js"]:
        assert link.get(target).ok()["target"] == target
        assert sandbox.visit(PORT, target).ok()["target"] == target
        link.get(target, Host=f"link-{'0' * 32}.localhost").error(404, "not_found")
        assert sandbox.visit(PORT, target, Host=f"{PORT}-{sandbox.id}.localhost").status == 403


def test_info_says_who_is_calling(api, session):
    key = api.call("POST", "/v1/keys", {"tenant": "acme", "role": "viewer"}).ok(201)
    token = session.call("POST", "/tokens").ok(201)
    for secret, caller in [(api.key, ["admin", "default", "admin", None]),
                           (key["key"], [key["id"], "acme", "viewer", None]),
                           (token["token"], [token["id"], "default", "agent", session.id])]:
        assert Client(api.port, secret).call("GET", "/v1/info").ok()["caller"] == \
            dict(zip(["id", "tenant", "role", "session"], caller))
    api.call("DELETE", f"/v1/keys/{key['id']}").ok(204)
