"""A process over a WebSocket, from an outside client and from `hutch sh`."""

import fcntl
import hashlib
import json
import os
import re
import select
import signal
import struct
import termios

import pytest
import websocket

from command_line import Hutch
from harness import PATIENCE, wait_for
from test_processes import Process


class Attachment:
    def __init__(self, process, query=""):
        api = process.session.client
        route = f"{process.session.route}/processes/{process.id}/attach{query}"
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{api.port}{route}",
            header={"Authorization": f"Bearer {api.key}"}, timeout=20 * PATIENCE,
            http_no_proxy=["127.0.0.1"])
        self.data = b""
        self.events = []

    def order(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def receive(self):
        """Takes one frame, and returns whether the connection is still open."""
        opcode, data = self.socket.recv_data()
        if opcode == websocket.ABNF.OPCODE_BINARY:
            self.data += data
        elif opcode == websocket.ABNF.OPCODE_TEXT:
            self.events.append(json.loads(data))
        return opcode != websocket.ABNF.OPCODE_CLOSE

    def expect(self, text):
        while text not in self.data:
            assert self.receive(), self.events

    def finish(self):
        while self.receive():
            pass
        self.socket.shutdown()
        return self.events[-1]


def test_bytes_events_and_the_result(session):
    attached = Attachment(Process(session, "cat; echo é >&2; exit 4", open_stdin=True))
    attached.socket.send_binary(b"a\0\xff")
    attached.order("eof")
    assert attached.finish()["exit_code"] == 4 and attached.data == b"a\0\xff"
    assert [event["type"] for event in attached.events] == ["stderr", "result"]
    assert attached.events[0] == {"type": "stderr", "data": "é\n", "next_offset": 3}


@pytest.mark.parametrize("verb, state", [("pause", "paused"), ("stop", "stopped")])
def test_a_watcher_that_will_not_resume_leaves_the_session_asleep(session, verb, state):
    process = Process(session, "while :; do echo busy; done")
    attached = Attachment(process, "?resume=false")
    attached.expect(b"busy")
    assert session.call("GET", "/processes", resume=False).ok()["processes"]
    session.call("POST", f"/{verb}").ok()
    one = f"/processes/{process.id}"
    for route in "/processes", one, f"{one}/output", f"{one}/attach", "/services", "/ports", "/vnc":
        session.call("GET", route, resume=False).error(409, "conflict")
    if verb == "stop":
        assert attached.finish()["error"]["code"] == "conflict"
    attached.socket.shutdown()
    assert session.call("GET", "").ok()["state"] == state


def test_input_does_not_resume_what_the_attachment_may_not(session):
    attached = Attachment(Process(session, "cat", open_stdin=True), "?resume=false")
    session.call("POST", "/pause").ok()
    attached.socket.send_binary(b"late")
    assert attached.finish()["error"]["code"] == "conflict"
    assert session.call("GET", "").ok()["state"] == "paused"


def test_much_input_and_much_output_arrive_whole(session):
    data = os.urandom(1 << 20)
    attached = Attachment(Process(session, "sha256sum; seq 150000", open_stdin=True))
    for _ in range(8):
        attached.socket.send_binary(data)
    attached.order("eof")
    assert attached.finish()["ok"]
    assert attached.data.decode() == (hashlib.sha256(data * 8).hexdigest() + "  -\n"
                                      + "".join(f"{n}\n" for n in range(1, 150001)))


def test_replay_from_an_offset_says_what_is_gone(session):
    process = Process(session, "head -c 2M /dev/zero; echo end")
    process.wait()
    late = Attachment(process, f"?offset={2 << 20}")
    whole = Attachment(process)
    assert late.finish()["ok"] and late.data == b"end\n"
    assert whole.finish()["ok"] and len(whole.data) == 1 << 20
    assert whole.events[0] == {"type": "dropped", "channel": "stdout", "dropped_bytes": 1048580}


def test_two_clients_share_a_terminal_and_leaving_ends_nothing(daemon, session):
    shell = Process(session, terminal={})
    descriptors = daemon.descriptors()
    first, second = Attachment(shell), Attachment(shell)
    # Before a prompt, readline reads the size and writes it back, which would undo a resize.
    first.expect(b"$ ")
    first.order("resize", rows=33, cols=99)
    first.socket.send_binary(b"stty size; sleep 300\n")
    second.expect(b"33 99")
    first.socket.shutdown()
    wait_for(lambda: "sleep 300" in session.commands(), "the job")
    second.order("signal", signal="SIGINT")
    wait_for(lambda: "sleep 300" not in session.commands(), "the job to end")
    second.socket.close()
    wait_for(lambda: daemon.descriptors() <= descriptors, "the sockets to close")
    assert shell.call("GET").ok()["status"] == "running"


def test_what_a_client_sent_before_it_left_arrives(session):
    process = Process(session, "cat", open_stdin=True)
    attached = Attachment(process)
    for n in range(10):
        attached.socket.send_binary(b"%d" % n)
    attached.order("eof")
    attached.socket.close()
    assert process.output() == b"0123456789"


def test_a_bad_frame_is_refused_and_the_rest_goes_on(session):
    attached = Attachment(Process(session, "cat", open_stdin=True))
    attached.socket.send("not JSON")
    attached.order("signal", signal="nonsense")
    attached.order("resize", rows=1, cols=1)
    attached.order("eof")
    assert attached.finish()["ok"]
    assert [event["error"]["code"] for event in attached.events[:-1]] == [
        "invalid_argument", "invalid_argument", "conflict"]


def test_a_message_past_the_limit_closes_the_connection(session):
    process = Process(session, "cat", open_stdin=True)
    attached = Attachment(process)
    attached.socket.sock.sendall(b"\x82\xff" + struct.pack(">QI", (1 << 20) + 1, 0) + b"x")
    assert attached.socket.recv_data() == (websocket.ABNF.OPCODE_CLOSE, struct.pack(">H", 1009))
    attached.socket.shutdown()


def test_refusals_come_before_the_upgrade(session):
    process = Process(session, "true")
    assert "WebSocket" in process.call("GET", "/attach").error(400, "invalid_argument")["message"]
    process.id = "proc_" + "0" * 20
    with pytest.raises(websocket.WebSocketBadStatusException, match="404"):
        Attachment(process)


def test_the_end_of_the_session_ends_the_connection(session):
    attached = Attachment(Process(session, "echo ready; sleep 300"))
    attached.expect(b"ready")
    session.delete()
    last = attached.finish()
    assert last.get("status") == "cancelled" or last["error"]["code"] == "session_ended"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_attaching_again_after_a_restart_loses_nothing(own_daemon, how):
    daemon = own_daemon()
    process = Process(daemon.api.create(), "cat", open_stdin=True)
    before = Attachment(process)
    before.socket.send_binary(b"one ")
    before.expect(b"one ")
    daemon.restart(how)
    before.socket.shutdown()
    process.type("two")
    after = Attachment(process, f"?offset={len(before.data)}")
    after.order("eof")
    assert after.finish()["ok"] and after.data == b"two"


class Person:
    """Runs `hutch sh` on a terminal, as a person would."""

    def __init__(self, hutch, *words):
        self.master, self.terminal = os.openpty()
        self.resize(30, 90)
        self.process = hutch.start("sh", *words, stdin=self.terminal, stdout=self.terminal,
                                   stderr=self.terminal)
        self.seen = b""

    def resize(self, rows, cols):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))

    def expect(self, pattern, typing=b""):
        os.write(self.master, typing)
        while not (found := re.search(pattern, self.seen)):
            assert select.select([self.master], [], [], 30 * PATIENCE)[0], self.seen
            self.seen = self.seen[-4096:] + os.read(self.master, 65536)
        return found

    def leave(self):
        code = self.process.wait(30 * PATIENCE)
        assert termios.tcgetattr(self.terminal)[3] & termios.ICANON
        os.close(self.master)
        os.close(self.terminal)
        return code


@pytest.mark.parametrize("remote", [False, True])
def test_hutch_sh_detaches_and_attaches_again(daemon, session, tmp_path, remote):
    hutch = (Hutch(tmp_path, HUTCH_URL=daemon.url, HUTCH_KEY=daemon.api.key) if remote
             else Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state))
    person = Person(hutch, session.id)
    person.expect(rb"workspace\$ ")
    person.expect(b"30 90", b"kept=7; stty size\r")
    shell = person.expect(rb"hutch sh \S+ (proc_\w+)\r\n", b"\x1d")[1].decode()
    assert person.leave() == 0

    person = Person(hutch, session.id, shell)
    person.expect(b"30 90")
    person.resize(40, 100)
    person.process.send_signal(signal.SIGWINCH)
    wait_for(lambda: session.call("GET", f"/processes/{shell}").ok()["terminal"]["rows"] == 40,
             "the new size")
    person.expect(b"logout", b"exit $kept\r")
    assert person.leave() == 7


def test_hutch_sh_hears_the_keyboard_through_endless_output(daemon, session, tmp_path):
    person = Person(Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state), session.id)
    person.expect(rb"workspace\$ ")
    person.expect(b"y\r\ny\r\n", b"yes\r")
    os.write(person.master, b"\x03")

    def read_slowly():
        if select.select([person.master], [], [], 0)[0]:
            os.read(person.master, 4096)
        return "yes" not in session.commands()

    wait_for(read_slowly, "Ctrl-C to end the job")
    person.expect(b"logout", b"exit 5\r")
    assert person.leave() == 5


def test_hutch_sh_takes_piped_input(daemon, session, tmp_path):
    hutch = Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    script = b"sleep 0.1; echo uid $UID\necho oops >&2; (exit 3)"
    assert hutch.call("sh", "-u", "root", session.id, stdin=script, code=3) == (
        b"uid 0\n", b"oops\n")
    assert "no process" in hutch.fails("sh", session.id, "proc_1")
