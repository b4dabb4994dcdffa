"""One TCP stream through egress, beside the same over plain loopback.

A Python client moves one HTTP body to or from a Python server, in calls of 1 MiB, and neither looks
at the bytes. Through egress the client is in a session; for the direct connection it is beside the
server. The ways take turns, and each figure is the median of five.
"""

import contextlib
import socketserver
import subprocess
import sys
from statistics import median

import report
from world import PUBLIC, World, new_network

MIB = 1 << 20
TURNS = 5
WAYS = {"direct": "direct", "proxy": "proxy, a URL", "tunnel": "proxy, CONNECT",
        "transparent": "transparent"}

CLIENT = r"""
import socket, sys, time
way, method, host, port, mib = *sys.argv[1:4], *map(int, sys.argv[4:])
block = bytearray(1 << 20)
link = socket.create_connection(("127.0.0.1", 9111) if way in ("proxy", "tunnel") else (host, port))
if way == "tunnel":
    link.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
    assert b" 200 " in link.recv(1000)
base = f"http://{host}:{port}" if way == "proxy" else ""
up = mib if method == "PUT" else 0
start = time.perf_counter()
link.sendall(f"{method} {base}/{mib} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n"
             f"Content-Length: {up << 20}\r\n\r\n".encode())
for _ in range(up):
    link.sendall(block)
with link.makefile("rb", 0) as head:
    assert b" 200 " in head.readline()
    while head.readline() != b"\r\n":
        pass
assert sum(iter(lambda: link.recv_into(block), 0)) == (mib - up) << 20
print(time.perf_counter() - start)
"""


class Server(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        method, path, _ = self.rfile.readline().split()
        while self.rfile.readline() != b"\r\n":
            pass
        mib, block = int(path[1:]), bytearray(MIB)
        left, down = (mib * MIB, 0) if method == b"PUT" else (0, mib)
        while left:
            count = self.request.recv_into(block)
            assert count
            left -= count
        self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (down * MIB))
        for _ in range(down):
            self.request.sendall(block)


def add_options(parser):
    parser.add_argument("--stream-mib", type=int, default=1024,
                        help="size of the body for `egress` (default: %(default)s)")


def time_all(session, port, mib):
    """Gives {(way, method): [MB/s]}."""
    rates = {(way, method): [] for method in ("GET", "PUT") for way in WAYS}
    for _ in range(TURNS):
        for (way, method), values in rates.items():
            host = PUBLIC if way == "direct" else "allowed.test"
            argv = [sys.executable, "-c", CLIENT, way, method, host, str(port), str(mib)]
            seconds = subprocess.check_output(argv) if way == "direct" else \
                session.sh(None, argv=argv)
            values.append(mib * MIB / float(seconds) / 1e6)
    return rates


def measure(daemon, options):
    with new_network(), contextlib.closing(World(daemon.directory)) as world:
        world.names["allowed.test"] = [PUBLIC]
        own = world.daemon()
        try:
            session = own.api.create(network={"allow": ["allowed.test"]})
            rates = time_all(session, world.serve(Server), options.stream_mib)
        finally:
            own.down()
    rate = {key: median(values) for key, values in rates.items()}
    share = {(way, method): value / rate["direct", method] for (way, method), value in rate.items()}
    report.table([f"{options.stream_mib} MiB", "down, MB/s", "of direct", "up, MB/s", "of direct"],
                 [[name, *(text for method in ("GET", "PUT") for text in
                           (f"{rate[way, method]:.0f}", f"{share[way, method]:.2f}"))]
                  for way, name in WAYS.items()])
    return [report.at_least("throughput through egress, the slowest way", min(share.values()), 0.5,
                            "of direct")]
