"""A key in Sec-WebSocket-Protocol, which is where a browser can put it."""

import json
import urllib.parse

import pytest
import websocket

from callers import with_key, with_token
from harness import PATIENCE
from test_processes import Process
from web import PORT, Link, Way, start_server

HEADER = "Sec-WebSocket-Protocol"


def offer(key):
    return ["hutch", f"hutch.key.{urllib.parse.quote(key, safe='')}"]


def connect(session, route, protocols, **options):
    return websocket.create_connection(
        f"ws://127.0.0.1:{session.client.port}{session.route}{route}", subprotocols=protocols,
        timeout=20 * PATIENCE, http_no_proxy=["127.0.0.1"], **options)


def attach(session, protocols, **options):
    process = Process(session, "cat", open_stdin=True)
    return connect(session, f"/processes/{process.id}/attach", protocols, **options)


def refusal(session, protocols, **options):
    with pytest.raises(websocket.WebSocketBadStatusException) as caught:
        attach(session, protocols, **options)
    return caught.value.status_code


def test_a_key_or_a_token_attaches_and_is_not_repeated(session):
    key = session.client.key
    all_encoded = "hutch.key." + "".join(f"%{byte:02x}" for byte in key.encode())
    for protocols in offer(key), offer(with_token(session).client.key), [all_encoded, "hutch"]:
        socket = attach(session, protocols)
        assert socket.getsubprotocol() == "hutch" and "hutch.key" not in str(socket.getheaders())
        socket.send_binary(b"typed")
        assert socket.recv() == b"typed"
        socket.close()


def test_the_key_keeps_its_role_and_its_revocation_cuts(api, session):
    viewer = with_key(api, "viewer")
    socket = attach(session, offer(viewer.key))
    socket.send_binary(b"typed")
    assert json.loads(socket.recv())["error"]["code"] == "forbidden"
    api.call("DELETE", f"/v1/keys/{viewer.record['id']}").ok(204)
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        socket.recv()
    socket.shutdown()
    assert refusal(session, offer(viewer.key)) == 401


def test_refusals(api, session):
    key = api.key
    assert refusal(session, ["hutch"]) == 401
    assert refusal(session, offer("wrong")) == 401
    assert refusal(session, offer("")) == 401
    assert refusal(session, ["hutch", "hutch.key.%zz"]) == 400
    assert refusal(session, offer(key) + ["hutch.key.second"]) == 400
    assert refusal(session, offer(key), origin="http://elsewhere.example") == 403
    assert refusal(session, offer(key), header={"Authorization": "Bearer wrong"}) == 401
    assert key not in json.dumps(api.call("GET", "/v1/events?limit=1000").ok())


def test_a_server_in_the_session_never_sees_the_key(session):
    start_server(session)
    own = offer(session.client.key)
    proxy = Way(session.client, f"{session.route}/ports/{PORT}", {})
    for way in proxy, Link(session, port=PORT):
        seen = way.get(**{HEADER: ", ".join(["a", *own, "b"])}).ok()["headers"]
        assert seen[HEADER] == "a,b" and session.client.key not in json.dumps(seen)
        assert HEADER not in way.get(**{HEADER: ", ".join(own)}).ok()["headers"]
    for others, chosen in (["chat"], "chat"), ([], "hutch"):
        socket = connect(session, f"/ports/{PORT}/socket", own + others)
        assert (socket.getsubprotocol(), socket.recv()) == (chosen, "hello")
        socket.shutdown()
