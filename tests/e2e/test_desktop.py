"""The daemon's side of a desktop, against a stand-in. tests/clients/test_desktop_image.py has the
real one."""

import base64
import contextlib
import json
import os
import struct
import tempfile
import threading

import pytest
import websocket

from audit import events
from callers import with_key, with_token
from command_line import Hutch
from desktops import GREETING, PNG, Stream, add_stand_in, connect, handshake
from fixtures import finish
from harness import Daemon, Session, wait_for
from mcp_tools import Model

HELLO = GREETING + b"\x01\x01"
UPDATE = struct.pack("!BB4H", 3, 1, 0, 0, 40, 30)
LOOKING = [b"\0" * 20, struct.pack("!BxH2i", 2, 2, 4, 5), b"\x96" + UPDATE[1:],
           struct.pack("!B3xIB", 248, 0, 3) + b"\4\5\6", UPDATE]
TOUCHING = [struct.pack("!BBxxI", 4, 1, 97), struct.pack("!BBHH", 5, 1, 3, 3),
            struct.pack("!B3xI", 6, 10) + UPDATE, struct.pack("!B3xi", 6, -10) + UPDATE,
            struct.pack("!BxHHBx", 251, 9, 9, 1) + b"\3" * 16, b"\xff\0" + UPDATE]


@pytest.fixture(scope="module")
def daemon(scratch):
    started = add_stand_in(Daemon(tempfile.mkdtemp(dir=scratch)).start())
    descriptors = started.descriptors()
    yield started
    try:
        wait_for(lambda: started.descriptors() <= descriptors, "the daemon's descriptors to close")
    finally:
        finish(started)


@pytest.fixture
def desktop(api):
    return api.create(template="stand-in")


def act(session, action, **fields):
    return session.call("POST", "/desktop", {"action": action, **fields})


def test_only_a_session_with_a_desktop_has_its_calls_tool_and_prompt(api, session, desktop):
    for reply in [act(session, "screenshot"), handshake(session, "/cdp"),
                  handshake(session, "/vnc")]:
        error = reply.error(501, "unsupported")
        assert "no desktop" in error["message"] and '"template": "desktop"' in error["hint"]
    cases = [(session, False), (desktop, True), (desktop.fork()[0], True),
             (desktop.fork(template="default")[0], False)]
    for each, has in cases:
        assert each.get()["desktop"] is has
        assert (b"There is a desktop" in each.call("GET", "/prompt").data) is has
        assert ("computer" in Model(api, headers={"X-Hutch-Session": each.id}).tools()) is has
    Model(api).refused("unsupported", "computer", action="screenshot", session=session.id)
    api.call("POST", "/v1/sessions", {"desktop": True}).error(400, "invalid_argument")


def test_a_desktop_outlives_the_daemon(own_daemon):
    daemon = add_stand_in(own_daemon())
    desktop = daemon.api.create(template="stand-in")
    with Stream(desktop) as screen:
        screen.read(12)
        daemon.restart()
    assert base64.b64decode(act(desktop, "screenshot").ok()["png"]) == PNG


@pytest.mark.parametrize("action, fields, cause", [
    ("wave", {}, "screenshot"), ("move", {}, 'needs "x"'), ("click", {"x": 1}, "go together"),
    ("drag", {"x": 1, "y": 1, "to_x": 1}, 'needs "to_y"'), ("scroll", {}, 'needs "direction"'),
    ("type", {"text": "a", "x": 1, "y": 1}, 'takes no "x"'), ("key", {"text": "a"}, 'no "text"'),
    ("click", {"x": -1, "y": 0}, "from 0"), ("click", {"modifiers": ["fn"]}, "ctrl"),
    ("click", {"count": 101}, "100"), ("type", {"text": "é" * 5001}, "10000")])
def test_a_malformed_action_never_reaches_the_session(desktop, action, fields, cause):
    assert cause in act(desktop, action, **fields).error(400, "invalid_argument")["message"]
    assert not desktop.exec("test -e /tmp/asked")["ok"]


def test_text_goes_in_as_data_and_into_no_event(api, desktop):
    text = "$(touch /tmp/ran) '\"\\ --help pässword\n"
    assert act(desktop, "type", text=text).ok() == {
        "width": 40, "height": 30, "pointer": {"x": 1, "y": 2}}
    assert json.loads(desktop.read("/tmp/asked"))["text"] == text
    assert not desktop.exec("test -e /tmp/ran")["ok"]
    [event] = events(api, session=desktop.id, type="desktop.*")
    assert (event["type"], event["data"]) == ("desktop.acted", {"action": "type", "error": None})
    assert "ssword" not in json.dumps(events(api, session=desktop.id))


@pytest.mark.parametrize("script, status, cause", [
    ("echo noise >&2; echo no such key >&2; exit 3", 400, "no such key"),
    ("echo no display >&2; exit 1", 502, "no display"), ("kill -9 $$", 502, "signaled"),
    ("true", 502, "malformed"), ("echo 1 2 3 -4; printf iVBORw0KGgo", 502, "malformed"),
    ("echo 1 2 3 4; printf PGh0bWw+", 502, "malformed"),
    (r"echo 1 2 3 4; printf 'iVBORw0KGgo\377<'", 502, "malformed"),
    (r"echo 1 2 3 4; printf iVBORw0KGgo; head -c 9M /dev/zero | tr '\0' A", 413, "over")])
def test_what_the_session_answers_is_checked(desktop, script, status, cause):
    desktop.put("/tmp/answer", script.encode())
    assert cause in act(desktop, "screenshot").ok(status)["error"]["message"]


def test_hanging_up_does_not_cut_an_action_short(desktop):
    desktop.put("/tmp/answer", b"until [ -e /tmp/go ]; do sleep 0.01; done; touch /tmp/done")
    connection = desktop.send("POST", "/desktop", {"action": "click"})
    wait_for(lambda: desktop.exec("test -e /tmp/asked")["ok"], "the action to start")
    connection.close()
    desktop.sh("touch /tmp/go")
    wait_for(lambda: desktop.exec("test -e /tmp/done")["ok"], "the action to end")


@pytest.mark.parametrize("as_a_page", [False, True])
def test_the_key_opens_both_sockets_and_stays_outside(api, desktop, as_a_page):
    holder = with_token(desktop)
    browser = connect(holder, "/cdp", as_a_page)
    assert browser.recv() == "{}"
    with Stream(holder, as_a_page=as_a_page) as screen:
        assert screen.read(12) == GREETING
        assert {browser.getsubprotocol(), screen.socket.getsubprotocol()} == {
            "hutch" if as_a_page else None}
        screen.send(b"first")
        assert screen.read(5) == b"first" == desktop.read("/tmp/screen.log")
    browser.shutdown()
    heads = desktop.read("/tmp/browser.log").decode()
    assert "GET /devtools/browser/abc-123 " in heads
    assert holder.client.key not in heads and "hutch" not in heads.lower()
    assert [event["data"] for event in events(api, session=desktop.id, type="desktop.*")] == [
        {"protocol": protocol, "view_only": False} for protocol in ("cdp", "vnc")]


def test_much_goes_both_ways_whole(desktop):
    data = os.urandom(1 << 19)
    with Stream(desktop) as screen:
        sender = threading.Thread(target=lambda: [screen.send(data) for _ in range(40)])
        sender.start()
        assert screen.read(12) == GREETING
        for _ in range(40):
            assert screen.read(len(data)) == data
        sender.join()


def test_a_viewer_only_watches(api, desktop):
    viewed = Session(with_key(api, "viewer"), desktop.id)
    act(viewed, "screenshot").error(403, "forbidden")
    handshake(viewed, "/cdp").error(403, "forbidden")
    sent = GREETING + b"\x01\x00" + b"".join(
        touch + look for touch in TOUCHING for look in LOOKING)
    passed = HELLO + b"".join(LOOKING) * len(TOUCHING)
    for size in (1, 7, len(sent)):
        with Stream(viewed) as screen:
            for at in range(0, len(sent), size):
                screen.send(sent[at:at + size])
            assert screen.read(12 + len(passed)) == GREETING + passed
    assert events(api, session=desktop.id, type="desktop.*")[0]["data"]["view_only"]
    desktop.call("POST", "/pause").ok()
    handshake(viewed, "/vnc").error(409, "conflict")


@pytest.mark.parametrize("start", [b"RFB 003.003\n", GREETING + b"\x02", HELLO + b"\xfa",
                                   HELLO + b"\xff\x01" + bytes(10)])
def test_a_viewer_that_cannot_be_followed_is_dropped(desktop, start):
    with Stream(with_token(desktop, role="viewer")) as screen:
        screen.send(start + TOUCHING[0])
        screen.await_close()
    assert desktop.sh("cat /tmp/screen.log 2>/dev/null || true") == ""


def test_the_screens_socket_ends_with_the_key_and_with_the_session(api, desktop):
    watcher = with_key(api, "viewer")
    with Stream(Session(watcher, desktop.id)) as screen:
        screen.read(12)
        api.call("DELETE", f"/v1/keys/{watcher.record['id']}").ok(204)
        with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
            screen.read(1)
    with Stream(desktop) as screen:
        desktop.call("POST", "/stop").ok()
        screen.await_close()
    with Stream(desktop) as screen:
        assert screen.read(12) == GREETING


def test_sockets_say_why_they_do_not_open(desktop):
    for route in "/cdp", "/vnc":
        assert "WebSocket" in desktop.call("GET", route).error(400, "invalid_argument")["message"]
    for version in ["", "[]", " " * 20000,
                    json.dumps({"webSocketDebuggerUrl": "/devtools/browser/a HTTP/1.1\r\nX: y"})]:
        desktop.put("/tmp/version", version.encode())
        assert "not Chromium" in handshake(desktop, "/cdp").error(502, "bad_gateway")["message"]
    [service] = desktop.call("GET", "/services").ok()["services"]
    desktop.call("DELETE", f"/processes/{service['process_id']}").ok(204)
    for route, part in ("/cdp", "browser"), ("/vnc", "screen"):
        error = handshake(desktop, route).error(502, "bad_gateway")
        assert f"{part} does not answer" in error["message"] and "/services" in error["hint"]


def test_the_browser_says_nothing_in_the_apis_name(desktop, session):
    """Playwright follows a redirect, key and all."""
    browser = connect(desktop, "/cdp")
    headers = browser.getheaders()
    browser.shutdown()
    desktop.put("/tmp/refusal", f"HTTP/1.1 307 \r\nLocation: {session.route}/cdp\r\n\r\n".encode())
    reply = handshake(desktop, "/cdp")
    assert "Location" not in reply.headers and "set-cookie" not in headers
    assert "status 307" in reply.error(502, "bad_gateway")["message"]


def test_a_handshake_with_a_body_is_refused(desktop):
    assert "no body" in handshake(desktop, "/cdp", {}).error(400, "invalid_argument")["message"]


def test_viewers_leave_connections_to_those_who_work(desktop):
    viewed = with_token(desktop, role="viewer")
    with contextlib.ExitStack() as screens:
        for _ in range(128):
            screens.enter_context(Stream(viewed)).read(12)
        with pytest.raises(websocket.WebSocketBadStatusException, match="429"):
            screens.enter_context(Stream(viewed))
        assert screens.enter_context(Stream(desktop)).read(12) == GREETING


def test_a_client_that_reads_nothing_holds_up_no_stop_and_no_end(desktop):
    for end in lambda: desktop.call("POST", "/stop").ok(), desktop.delete:
        with Stream(desktop) as screen:
            screen.socket.settimeout(1)
            with pytest.raises(websocket.WebSocketTimeoutException):
                for _ in range(1000):
                    screen.send(bytes(1 << 19))
            end()


def test_the_command(daemon, desktop, session):
    hutch = Hutch(daemon.directory, HUTCH_STATE_DIR=daemon.state)
    assert hutch.call("desktop", desktop.id, "screenshot", "-")[0] == PNG
    assert hutch.json("desktop", desktop.id, "screenshot", "a.png")["width"] == 40
    assert (daemon.directory / "a.png").read_bytes() == PNG
    for words, fields in [
            (["click", "--button", "right", "--hold", "ctrl", "--count", "2"],
             {"button": "right", "modifiers": ["ctrl"], "count": 2}),
            (["drag", "1", "2", "3", "4"], {"x": 1, "y": 2, "to_x": 3, "to_y": 4}),
            (["scroll", "up", "5", "6"], {"direction": "up", "x": 5, "y": 6}),
            (["type", "--", "-12"], {"text": "-12"}), (["key", "ctrl+l"], {"key": "ctrl+l"})]:
        assert hutch.ok("desktop", desktop.id, *words) == ""
        assert json.loads(desktop.read("/tmp/asked")) == {"action": words[0], **fields}
    for words, cause in [(["wave"], "no action"), (["click", "1"], "[X Y]"),
                         (["move", "a", "1"], "pixels"), (["screenshot"], "FILE")]:
        assert cause in hutch.fails("desktop", desktop.id, *words, code=2)
    assert "no desktop" in hutch.fails("desktop", session.id, "screenshot", "b.png")
    assert not (daemon.directory / "b.png").exists()
