"""A template whose desktop is a stand-in, for tests of the daemon's side that need no screen.

Its servers note what they get in /tmp, and its browser answers a handshake with /tmp/refusal if
that is there. Its /usr/bin/python3 notes an action's request in /tmp/asked, and then runs
/tmp/answer if that is there."""

import base64
import json
import os

import websocket

from harness import PATIENCE
from rendering import picture

PNG = picture("PNG")
GREETING = b"RFB 003.008\n"

PYTHON = f"""#!/bin/sh
[ "$1" = -I ] || exec /stand-in/python "$@"
cat >/tmp/asked
[ -e /tmp/answer ] && exec sh /tmp/answer
printf '40 30 1 2\\n{base64.b64encode(PNG).decode()}'
"""

SERVERS = r"""
import base64, hashlib, json, os, re, socketserver, threading

class Screen(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"RFB 003.008\n")
        while data := self.request.recv(65536):
            with open("screen.log", "ab") as log:
                log.write(data)
            self.request.sendall(data)

class Browser(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n") if self.rfile.peek() else [])
        with open("browser.log", "ab") as log:
            log.write(head)
        key = re.search(rb"(?i)Sec-WebSocket-Key: (\S+)", head)
        if key and os.path.exists("/tmp/refusal"):
            self.wfile.write(open("/tmp/refusal", "rb").read())
        elif key:
            digest = hashlib.sha1(key[1] + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
            self.wfile.write(b"HTTP/1.1 101 \r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                             b"Set-Cookie: planted=1; Path=/v1\r\n"
                             b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(digest))
            self.wfile.write(b"\x81\x02{}")
            self.rfile.read(1)
        elif head:
            self.wfile.write(b"HTTP/1.1 200 \r\n\r\n" + open("/tmp/version", "rb").read())

with open("/tmp/version", "w") as file:
    json.dump({"webSocketDebuggerUrl": "ws://localhost/devtools/browser/abc-123"}, file)
socketserver.TCPServer.allow_reuse_address = True
threading.Thread(target=socketserver.ThreadingTCPServer(("", 5900), Screen).serve_forever).start()
socketserver.ThreadingTCPServer(("", 9222), Browser).serve_forever()
"""


def add_stand_in(daemon, name="stand-in", **fields):
    program = daemon.directory / "stand-in-python"
    program.write_text(PYTHON)
    program.chmod(0o755)
    python = os.path.realpath("/usr/bin/python3")
    (daemon.directory / "templates").mkdir(exist_ok=True)
    (daemon.directory / f"templates/{name}.yaml").write_text(json.dumps({
        "desktop": True,
        "mounts": [{"source": python, "target": "/stand-in/python"},
                   {"source": str(program), "target": python}],
        "services": [{"name": "servers", "argv": ["python3", "-c", SERVERS], "cwd": "/tmp",
                      "ready": {"port": 9222}, "restart": "never"}], **fields}))
    assert daemon.api.call("POST", "/v1/reload").ok()["warnings"] == []
    return daemon


def connect(session, route, as_a_page=False):
    api = session.client
    key = ({"subprotocols": ["hutch", f"hutch.key.{api.key}"]} if as_a_page
           else {"header": {"Authorization": f"Bearer {api.key}"}})
    return websocket.create_connection(f"ws://127.0.0.1:{api.port}{session.route}{route}",
                                       timeout=20 * PATIENCE, http_no_proxy=["127.0.0.1"], **key)


def handshake(session, route, body=None):
    return session.call("GET", route, body, headers={
        "Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "=="})


class Stream:
    """The bytes of a WebSocket's binary messages."""

    def __init__(self, session, **options):
        self.socket = connect(session, "/vnc", **options)
        self.send = self.socket.send_binary
        self.unread = bytearray()

    def read(self, size):
        while len(self.unread) < size:
            opcode, data = self.socket.recv_data()
            assert opcode == websocket.ABNF.OPCODE_BINARY, "the connection is closed"
            self.unread += data
        data, self.unread = self.unread[:size], self.unread[size:]
        return bytes(data)

    def await_close(self):
        while self.socket.recv_data()[0] != websocket.ABNF.OPCODE_CLOSE:
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.shutdown()
