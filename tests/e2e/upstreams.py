"""Servers for the broker to call, and a search for their secret in a session."""

import contextlib
import http.server
import json
import os
import re
import ssl
import threading
from pathlib import Path

from harness import PATIENCE

BROKER = "http://127.0.0.1:9112/upstream"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60 * PATIENCE

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.serve

    def serve(self):
        self.server.seen.append(self)
        self.server.answer(self)

    def log_message(self, *_):
        pass

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(pieces)

    def begin(self, status=200, headers=None, size=None):
        """Without a size, the body is sent by chunk(), and an empty one ends it."""
        self.send_response(status)
        framing = {"Transfer-Encoding": "chunked"} if size is None else {"Content-Length": size}
        for name, value in {**framing, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, body=b"", status=200, headers=None):
        self.begin(status, headers, len(body))
        if self.command != "HEAD":
            self.wfile.write(body)


class Server(http.server.ThreadingHTTPServer):
    """`answer` gets each request's Handler. Without a certificate it speaks plain HTTP."""

    request_queue_size = 128

    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.seen = answer, []
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.path, certificate.key_path)
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """The broker hangs up in many tests."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def configuration(*upstreams, **others):
    return json.dumps({"upstreams": upstreams, **others}, default=str)


def memory_of(pid):
    """Yields each mapping that can be written, which is where anything learnt would be."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(),
                                     re.M):
            size = int(end, 16) - int(start, 16)
            # Larger ones are a sanitizer's shadow.
            if size < 1 << 30:
                with contextlib.suppress(OSError):
                    yield os.pread(memory.fileno(), size, int(start, 16))


def places_with(daemon, session, *needles):
    """Where the host finds any of these in a session: "disk", or a process's name."""
    places = set()
    lists = [path for top in daemon.cgroups for path in Path(top, session.id).rglob("cgroup.procs")]
    pids = {int(pid) for path in lists for pid in path.read_text().split()}
    assert daemon.init_pid(session) in pids
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if any(needle in data for data in memory_of(pid) for needle in needles):
                places.add(Path(f"/proc/{pid}/comm").read_text().strip())
    root = f"/proc/{daemon.init_pid(session)}/root"
    for directory, below, names in os.walk(root):
        if directory == root:
            below[:] = set(below) - {"usr", "proc", "sys", "dev"}
        for path in (Path(directory, name) for name in names):
            if not path.is_symlink() and path.is_file():
                data = path.read_bytes()
                places.update("disk" for needle in needles if needle in data)
    return places
