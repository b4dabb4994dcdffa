"""A web server for a session to run. Its arguments are a port and an address."""

import base64
import hashlib
import json
import socket
import sys
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIECE = bytes(range(256)) * 256
released = threading.Event()
under_way = set()


class Handler(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.dispatch
        raise AttributeError(name)

    def log_message(self, *args):
        pass

    def dispatch(self):
        path, _, query = self.path.partition("?")
        self.argument = urllib.parse.unquote_to_bytes(query)
        under_way.add(self)
        try:
            getattr(self, "serve_" + path[1:], self.serve_report)()
        except OSError:
            pass
        finally:
            under_way.remove(self)

    def pieces(self):
        if "Transfer-Encoding" in self.headers:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        left = int(self.headers.get("Content-Length", 0))
        while left and (piece := self.rfile.read(min(left, 65536))):
            left -= len(piece)
            yield piece

    def begin(self, status=200, *headers):
        self.wfile.write("\r\n".join([f"HTTP/1.1 {status} X", *headers, "\r\n"]).encode())

    def serve_report(self):
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        body = json.dumps({"method": self.command, "target": self.requestline.split()[1],
                           "headers": dict(self.headers), "sha256": digest.hexdigest(),
                           "open": len(under_way) - 1}).encode()
        moved = ["Location: login"] if self.argument == b"login" else []
        self.begin(302 if moved else 200, f"Content-Length: {len(body)}",
                   "Content-Type: application/json", *moved)
        self.wfile.write(body)

    def serve_raw(self):
        self.wfile.write(b"".join(self.pieces()))

    def serve_say(self):
        self.wfile.write(self.argument)

    def serve_repeat(self):
        start, _, rest = self.argument.partition(b"|")
        self.wfile.write(start)
        while True:
            self.wfile.write(rest * 1000)

    def serve_release(self):
        released.set()
        self.begin(204)

    def serve_held(self):
        released.wait()
        self.serve_report()

    def serve_events(self):
        self.begin(200, "Content-Type: text/event-stream")
        self.wfile.write(b"data: first\n\n")
        self.rfile.read(1) if self.argument else released.wait()
        self.wfile.write(b"data: second\n\n")

    def serve_pieces(self):
        self.begin(200, "Transfer-Encoding: chunked")
        for _ in range(int(self.argument)):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(PIECE), PIECE))
        self.wfile.write(b"0\r\n\r\n")

    def serve_echo(self):
        self.begin()
        for piece in self.pieces():
            self.wfile.write(piece)

    def serve_socket(self):
        """Greets in the same packet as the handshake, and then sends each byte back."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        offered = "chat" in self.headers.get("Sec-WebSocket-Protocol", "")
        self.wfile.write(b"HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
                         b"Sec-WebSocket-Protocol: chat\r\n" * offered +
                         b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n\x81\x05hello")
        while data := self.rfile.read1(65536):
            self.wfile.write(data)


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[2] else socket.AF_INET
    request_queue_size = 512


Server((sys.argv[2], int(sys.argv[1])), Handler).serve_forever()
