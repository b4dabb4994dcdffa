"""Servers for sessions to reach, and sockets that start inside a session."""

import base64
import contextlib
import hashlib
import http.client
import http.server
import json
import queue
import select
import socket
import socketserver
import ssl
import struct

from audit import events
from harness import PATIENCE, wait_for
from world import CLONE_NEWNET, PUBLIC, libc

PROXY = ("127.0.0.1", 9111)
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Web(http.server.BaseHTTPRequestHandler):
    """Answers with what it was asked, but for a few paths. /events sends what is put in `feed`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    seen = []
    feed = queue.Queue()

    def log_message(self, *_):
        pass

    def read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def send_chunks(self, chunks):
        self.begin(200, Transfer_Encoding="chunked")
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def echo_frame(self):
        key = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode()).digest()
        self.begin(101, Upgrade="websocket", Connection="Upgrade",
                   Sec_WebSocket_Accept=base64.b64encode(key).decode())
        kind, size, *mask = self.rfile.read(6)
        payload = [byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size & 127))]
        self.wfile.write(bytes([kind, size & 127, *payload]))
        self.close_connection = True

    def do_GET(self):
        body = self.read_body()
        self.seen.append(self.path)
        if self.path == "/websocket":
            return self.echo_frame()
        if self.path == "/events":
            return self.send_chunks(iter(self.feed.get, None))
        if self.path == "/chunks":
            return self.send_chunks([body[:7], body[7:]])
        if self.path != "/mirror":
            body = json.dumps({"path": self.path, "headers": dict(self.headers),
                               "at": self.connection.getsockname()[0].removeprefix("::ffff:"),
                               "from": self.client_address[1]}).encode()
        twice = {"content_length": len(body)} if self.path == "/two-lengths" else {}
        self.begin(200, Content_Length=len(body), **twice)
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_POST = do_HEAD = do_GET


class Echo(socketserver.BaseRequestHandler):
    """Speaks first, and again once the client has finished. It resets when told to."""

    def handle(self):
        self.request.sendall(b"hello\n")
        while data := self.request.recv(1 << 20):
            self.request.sendall(data)
            if data == b"reset\n":
                at_once = struct.pack("ii", 1, 0)
                self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
                return self.request.close()
        self.request.sendall(b"bye\n")


class CompanyProxy(Web):
    """Takes every tunnel to PUBLIC, and answers a request for a URL itself."""

    asked = []

    def parse_request(self):
        if not super().parse_request():
            return False
        self.asked.append(f"{self.command} {self.path}")
        given = self.headers["Proxy-Authorization"] or ""
        if given == "Basic " + base64.b64encode(b"me:s3cret").decode():
            return True
        self.send_error(407, explain=given)
        return False

    def do_CONNECT(self):
        with socket.create_connection((PUBLIC, int(self.path.rpartition(":")[2]))) as server:
            self.begin(200)
            peers = {server: self.connection, self.connection: server}
            while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)
        self.close_connection = True


class Inside:
    """A session with these rules, whose connections the test makes itself."""

    def __init__(self, daemon, *rules):
        self.daemon = daemon
        self.session = daemon.api.create(network={"allow": rules})
        self.addresses = {}

    def connect(self, address):
        with open("/proc/thread-self/ns/net") as home, \
                open(f"/proc/{self.daemon.init_pid(self.session)}/ns/net") as there:
            assert libc.setns(there.fileno(), CLONE_NEWNET) == 0
            made = socket.socket()
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0
        made.settimeout(20 * PATIENCE)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made.connect(address)
        return made

    def transparent(self, host, port):
        if host not in self.addresses:
            self.addresses[host] = self.session.sh(f"getent ahostsv4 {host}").split()[0]
        return self.connect((self.addresses[host], port))

    def ask_for_tunnel(self, authority):
        made = self.connect(PROXY)
        made.sendall(f"CONNECT {authority} HTTP/1.1\r\n\r\n".encode())
        return made

    def tunnel(self, host, port):
        made = self.ask_for_tunnel(f"{host}:{port}")
        expect(made, b"HTTP/1.1 200 Connection established\r\n\r\n")
        return made

    def refusal(self, authority):
        """The status and the text with which the proxy refuses a tunnel."""
        with self.ask_for_tunnel(authority) as made:
            status, body = answer(made)
        return status, body.decode()

    def reach(self, way, host, port):
        """A connection, and what comes before the path in its requests."""
        if way == "proxy":
            return self.connect(PROXY), f"http://{host}:{port}"
        return getattr(self, way)(host, port), ""

    def allow(self, *rules):
        self.session.call("PATCH", "", {"network": {"allow": rules}}).ok()

    def events(self, kind, count=1):
        def found():
            listed = events(self.daemon.api, session=self.session.id, type=f"network.{kind}")
            return len(listed) >= count and [event["data"] for event in listed]
        return wait_for(found, f"{count} events")


def expect(connection, wanted):
    data = b""
    while len(data) < len(wanted) and (more := connection.recv(len(wanted) - len(data))):
        data += more
    assert data == wanted


def rest_of(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def answer(connection, method="GET"):
    with http.client.HTTPResponse(connection, method=method) as response:
        response.begin()
        return response.status, response.read()


def request(target, host, *headers, method="GET"):
    return "\r\n".join([f"{method} {target} HTTP/1.1", f"Host: {host}", *headers, "", ""]).encode()


def fetch(connection, target, host, *headers):
    """What Web saw of the request."""
    connection.sendall(request(target, host, *headers))
    status, body = answer(connection)
    assert status == 200, body
    return json.loads(body)


def client_hello(name, record_bytes):
    """A real one, in records of that size."""
    out = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), out, server_hostname=name).do_handshake()
    message = out.read()[5:]
    pieces = [message[at:at + record_bytes] for at in range(0, len(message), record_bytes)]
    return b"".join(struct.pack("!BHH", 22, 0x301, len(piece)) + piece for piece in pieces)
