"""Adds a key to the requests of a client that cannot send one, and changes nothing else."""

import contextlib
import re
import selectors
import socketserver
import threading


def relay(one, other, traffic):
    with selectors.DefaultSelector() as selector, contextlib.suppress(ConnectionError):
        selector.register(one, selectors.EVENT_READ, other)
        selector.register(other, selectors.EVENT_READ, one)
        while True:
            for key, _ in selector.select():
                if not (data := key.fileobj.recv(65536)):
                    return
                if key.fileobj is one:
                    traffic += data
                key.data.sendall(data)


@contextlib.contextmanager
def key_proxy(client):
    """Gives its URL, and a list that fills with the requests. Each has a connection of its own."""
    requests = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            received = b""
            while b"\r\n\r\n" not in received:
                if not (data := self.request.recv(65536)):
                    return
                received += data
            head, body = received.split(b"\r\n\r\n", 1)
            head = re.sub(rb"(?i)\r\nconnection:[^\r]*", b"", head)
            added = f"\r\nAuthorization: Bearer {client.key}\r\nConnection: close\r\n\r\n"
            requests.append(traffic := bytearray(received))
            with client.socket() as daemon:
                daemon.sendall(head + added.encode() + body)
                relay(self.request, daemon, traffic)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", requests
        finally:
            server.shutdown()
            thread.join()
