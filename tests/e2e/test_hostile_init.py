"""A forged, oversized or endless message from an init harms only its own session.

The daemon reconnects to each init by its socket, so the tests put a socket of their own there."""

import contextlib
import itertools
import os
import socket
import struct
import threading

import pytest

from e2b_control import Control
from e2b_process import Processes
from harness import Reply, wait_for

OK, ERROR, HELLO, SPAWN, FIND_TASK = 1, 2, 16, 17, 69
UNSUPPORTED = 12


def message(kind, tag, body=b""):
    return struct.pack("II", kind, tag) + body


def report(status=1, total=0, data=b""):
    channel = struct.pack("QI", total, len(data)) + data + b"\0"
    return struct.pack("=5I5Q", status, 2, 0, 0, 0, 0, 0, 0, 0, 0) + channel * 2 + bytes(13)


def endless(connection, tag):
    for _ in range(1_000_000):
        connection.send(message(OK, tag, report()))


def with_descriptor(connection, tag):
    with open(os.devnull) as null, contextlib.suppress(PermissionError):
        socket.send_fds(connection, [message(OK, tag, report())], [null.fileno()])
    connection.shutdown(socket.SHUT_WR)


ATTACKS = {
    "unknown type": lambda connection, tag: connection.send(message(999, tag)),
    "unknown tag": lambda connection, tag: connection.send(message(OK, tag + 7, report())),
    "second greeting": lambda connection, tag: connection.send(message(HELLO, 0, b"\1\0\0\0")),
    "too short": lambda connection, tag: connection.send(b"\1"),
    "cut off": lambda connection, tag: connection.send(message(OK, tag, report()[:30])),
    "oversized": lambda connection, tag: connection.send(message(OK, tag, bytes(150_000))),
    "bad status": lambda connection, tag: connection.send(message(OK, tag, report(status=99))),
    "lying length": lambda connection, tag: connection.send(
        message(OK, tag, report()[:68] + struct.pack("I", 0xffffffff) + b"x")),
    "more data than total": lambda connection, tag: connection.send(
        message(OK, tag, report(total=1, data=b"abc"))),
    "bad error code": lambda connection, tag: connection.send(
        message(ERROR, tag, struct.pack("II", 999, 0) + b"\0" + struct.pack("I", 0) + b"\0")),
    "descriptor": with_descriptor,
    "endless": endless,
}


def impersonate(listener, attack):
    with listener, listener.accept()[0] as connection, contextlib.suppress(OSError):
        connection.send(message(HELLO, 0, struct.pack("I", 1)))
        # A request with no tag wants no answer, so any answer to it would be a breach.
        while not (tag := struct.unpack("II", connection.recv(8, socket.MSG_PEEK))[1]):
            connection.recv(100_000)
        attack(connection, tag)
        while connection.recv(100_000):
            pass


def replace_init(daemon, session, attack):
    directory = os.open(daemon.state / "sockets", os.O_PATH)
    path = f"/proc/self/fd/{directory}/{session.id}"
    os.unlink(path)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(path)
    os.chmod(path, 0o666)
    os.close(directory)
    listener.listen()
    thread = threading.Thread(target=impersonate, args=(listener, attack), daemon=True)
    thread.start()
    return thread


def test_each_breach_crashes_its_own_session_and_no_other(own_daemon):
    daemon = own_daemon()
    neighbour = daemon.api.create()
    victims = {name: daemon.api.create() for name in ATTACKS}
    daemon.stop()
    threads = [replace_init(daemon, victims[name], attack) for name, attack in ATTACKS.items()]
    daemon.start()
    for name, victim in victims.items():
        Reply(victim.send("POST", "/exec", {"command": "true"}).getresponse())
        wait_for(lambda: victim.get()["state_reason"] == "crashed", f"a crash after: {name}")
        victim.call("POST", "/exec", {"command": "true"}).error(409, "session_crashed")
        assert neighbour.sh("echo fine") == "fine\n"
    for thread in threads:
        thread.join()
    victim.call("POST", "/resume").ok()
    assert victim.sh("echo back") == "back\n"


def know_no_gate(connection, tag):
    texts = b"".join(struct.pack("I", len(text)) + text + b"\0" for text in [b"older", b""])
    connection.send(message(ERROR, tag, struct.pack("I", UNSUPPORTED) + texts))


def forge_doors(connection, tag):
    channel = socket.socket(fileno=socket.recv_fds(connection, 100_000, 1)[1][0])
    with channel, socket.socket() as other:
        socket.send_fds(channel, [message(OK, tag)], [other.fileno()] * 6)
    connection.send(message(OK, tag, struct.pack("I", 1)))


def test_an_init_that_knows_no_gate_and_one_that_forges_its_doors(own_daemon):
    daemon = own_daemon()
    old, forger = daemon.api.create(), daemon.api.create()
    daemon.stop()
    threads = [replace_init(daemon, old, know_no_gate), replace_init(daemon, forger, forge_doors)]
    daemon.start()
    patch = {"network": {"allow": ["one.test"]}}
    old.call("PATCH", "", patch).error(501, "unsupported")
    assert (old.get()["state"], old.get()["network"]) == ("running", {"allow": []})
    assert "listeners" in forger.call("PATCH", "", patch).error(500, "internal")["message"]
    wait_for(lambda: forger.get()["state_reason"] == "crashed", "the forger's crash")
    old.delete()
    for thread in threads:
        thread.join()


def test_an_init_that_knows_no_tasks_is_asked_to_run_none(own_daemon):
    kinds = []

    def refuse_all(connection, _):
        while request := connection.recv(100_000):
            kind, tag = struct.unpack_from("II", request)
            kinds.append(kind)
            if tag:
                know_no_gate(connection, tag)

    daemon = own_daemon()
    processes = Processes(Control(daemon.api).create())
    session = processes.sandbox.session
    daemon.stop()
    thread = replace_init(daemon, session, refuse_all)
    daemon.start()
    assert "older" in processes.try_start("true").refusal("unimplemented")
    assert "older" in processes.connect(pid=2).refusal("unimplemented")
    assert processes.unary("List").ok(501)["code"] == "unimplemented"
    assert SPAWN not in kinds
    assert session.get()["state"] == "running"
    session.delete()
    thread.join()


def test_a_forged_and_endless_list_of_tasks_is_bounded(own_daemon):
    notes = itertools.cycle([b'{"cmd":"kept"}', b"\xff", b'{"cmd":1}',
                             b'{"cmd":"x","args":[%s""]}' % (b'"",' * 10000)])

    def string(text):
        return struct.pack("I", len(text)) + text + b"\0"

    def list_for_ever(connection, _):
        while request := connection.recv(100_000):
            kind, tag = struct.unpack_from("II", request)
            if kind == FIND_TASK:
                connection.send(message(OK, tag, string(b"proc_" + b"0" * 20) + report(status=0) +
                                        string(b"") + string(next(notes))))
            elif tag:
                know_no_gate(connection, tag)

    daemon = own_daemon()
    processes = Processes(Control(daemon.api).create())
    daemon.stop()
    thread = replace_init(daemon, processes.sandbox.session, list_for_ever)
    daemon.start()
    assert [one["config"] for one in processes.list()] == [{"cmd": "kept"}, {}, {}, {}] * 64
    processes.sandbox.session.delete()
    thread.join()


@pytest.mark.parametrize("how", ["delete", "stop"])
def test_a_silent_init_cannot_keep_its_session_alive(own_daemon, how):
    daemon = own_daemon("session_defaults: {grace_ms: 0}\n")
    session = daemon.api.create()
    daemon.stop()
    heard = threading.Event()
    thread = replace_init(daemon, session, lambda connection, tag: heard.set())
    daemon.start()
    waiting = session.send("POST", "/exec", {"command": "true"})
    wait_for(heard.is_set, "the request to reach the false init")
    session.delete() if how == "delete" else session.call("POST", "/stop").ok()
    assert Reply(waiting.getresponse()).status == (410 if how == "delete" else 409)
    thread.join()
