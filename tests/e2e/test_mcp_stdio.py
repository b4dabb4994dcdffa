"""`hutch mcp`, driven as a desktop client drives it."""

import contextlib
import json
import os
import select
import signal
import subprocess

import pytest

from callers import with_key, with_token
from command_line import Hutch
from harness import PATIENCE, Session, wait_for
from mcp_wire import REVISIONS, STATEFUL, STATELESS, Mcp, is_running, live_sessions, text_of


class Stdio(Mcp):
    def __init__(self, process, revision):
        super().__init__(None, revision)
        self.process = process
        self.unread = b""

    def write(self, message):
        data = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def read(self):
        """The next message. Whatever else is on standard output fails the test."""
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 60 * PATIENCE)[0]
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, self.process.stderr.read()
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\n")
        return json.loads(line)

    def ask(self, method, params=None):
        message = self.message(method, params)
        self.write(message)
        answer = self.read()
        assert answer["id"] == message["id"]
        return answer

    def greet(self):
        if self.revision == STATELESS:
            return self.result("server/discover")
        greeting = self.result("initialize", {"protocolVersion": self.revision})
        self.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return greeting

    def start(self, command, **meta):
        message = self.bash_call(command, **meta)
        self.write(message)
        return message["id"]

    def cancel(self, request_id):
        self.write({"jsonrpc": "2.0", "method": "notifications/cancelled",
                    "params": {"requestId": request_id}})

    def finish(self, code=0):
        """Ends its input, and returns its standard error."""
        out, err = self.process.communicate(timeout=60 * PATIENCE)
        assert (self.process.returncode, self.unread + out) == (code, b""), err
        return err.decode()


@pytest.fixture
def hutch(api, daemon, tmp_path):
    return Hutch(tmp_path, HUTCH_URL=daemon.url, HUTCH_KEY=api.key)


@pytest.fixture
def serve(hutch):
    with contextlib.ExitStack() as stack:
        def start(*words, revision=STATEFUL, command=hutch):
            process = stack.enter_context(command.start("mcp", *words, stdin=subprocess.PIPE))
            stack.callback(process.kill)
            return Stdio(process, revision)

        yield start


def session_of(api, stdio):
    return Session(api, stdio.result("hutch/session")["session"]["id"])


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_run_has_one_session_which_stops_at_the_exit(api, serve, revision):
    stdio, other = serve(revision=revision), serve(revision=revision)
    assert "Linux sandbox" in stdio.greet()["instructions"]
    assert live_sessions(api) == []
    stdio.sh("echo kept-$((6*7)) > note")
    assert "kept-42" in stdio.sh("cat note")
    other.greet()
    assert other.tool("bash_tool", command="cat note")["isError"]
    session = session_of(api, stdio)
    assert stdio.finish() == ""
    wait_for(lambda: session.get()["state"] == "stopped", "the session to stop")
    assert session_of(api, other).get()["state"] == "running"
    assert session.read("note") == b"kept-42\n"


@pytest.mark.parametrize("words", [("--session", "desk"), ("--volume", "desk")])
def test_a_name_or_a_volume_keeps_the_session_for_the_next_run(api, serve, words):
    first = serve(*words)
    first.sh("echo kept-$((6*7)) > note")
    first.finish()
    assert "kept-42" in serve(*words, revision=STATELESS).sh("cat note")
    assert [record["state"] for record in live_sessions(api)] == ["running"]


@pytest.mark.parametrize("revision", [STATEFUL, STATELESS])
def test_a_long_call_sends_progress_lets_others_by_and_is_cancelled(api, serve, revision):
    stdio = serve(revision=revision)
    stdio.greet()
    session = session_of(api, stdio)
    request_id = stdio.start("sleep 7001", progressToken="p")
    assert stdio.read()["params"]["progressToken"] == "p"
    wait_for(lambda: is_running(session, "sleep 7001"), "the command")
    quick = stdio.message("resources/templates/list")
    stdio.write(quick)
    while (message := stdio.read()).get("id") != quick["id"]:
        assert message["method"] == "notifications/progress"
    stdio.cancel(request_id)
    wait_for(lambda: not is_running(session, "sleep 7001"), "the command to end")
    out, _ = stdio.process.communicate(timeout=60 * PATIENCE)
    assert not any("id" in json.loads(line) for line in (stdio.unread + out).splitlines())


@pytest.mark.parametrize("revision", [STATEFUL, STATELESS])
def test_a_cancel_right_behind_its_call_is_not_lost(api, serve, revision):
    stdio = serve("--session", "quick", revision=revision)
    session = session_of(api, stdio)
    call = stdio.bash_call("sleep 7002", padding="x" * 3_000_000)
    stdio.write(call)
    stdio.cancel(call["id"])
    assert stdio.finish() == ""
    wait_for(lambda: not is_running(session, "sleep 7002"), "the command to end")


@pytest.mark.parametrize("end", [lambda process: process.send_signal(signal.SIGTERM),
                                 lambda process: process.stdout.close()])
def test_a_signal_or_a_closed_output_ends_its_calls(api, serve, end):
    stdio = serve("--session", "ended")
    session = session_of(api, stdio)
    stdio.start("sleep 7003")
    wait_for(lambda: is_running(session, "sleep 7003"), "the command")
    end(stdio.process)
    assert stdio.process.wait(60 * PATIENCE) == 0
    wait_for(lambda: not is_running(session, "sleep 7003"), "the command to end")


def test_input_from_a_file_is_answered_whatever_its_line_ends(hutch):
    lines = [{"jsonrpc": "2.0", "id": 1, "method": "initialize",
              "params": {"protocolVersion": "2025-03-26"}},
             [{"jsonrpc": "2.0", "id": n, "method": "ping"} for n in (2, 3)],
             {"jsonrpc": "2.0", "id": "last", "method": "ping"}]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))
    first, *rest = map(json.loads, hutch.ok("mcp", stdin=text.encode()).splitlines())
    assert first["result"]["protocolVersion"] == "2025-03-26"
    batch, single = sorted(rest, key=lambda message: isinstance(message, dict))
    assert ([answer["id"] for answer in batch], single["id"]) == ([2, 3], "last")


def test_bad_lines_get_errors_and_it_goes_on(serve):
    stdio = serve()
    for line, code in [(b"{nope\n", -32700), (b'"\xe9"\n', -32700), (b"[]\n", -32600),
                       (b"7\n", -32600), (b"x" * (65 << 20) + b"\n", -32600)]:
        stdio.write(line)
        answer = stdio.read()
        assert (answer["id"], answer["error"]["code"]) == (None, code)
    assert "10 MiB" in stdio.error("ping", {"padding": "x" * (11 << 20)})["message"]
    assert stdio.error("no/such")["code"] == -32601
    assert stdio.result("ping") == {}


def test_any_name_reaches_the_stateless_revision(api, serve):
    stdio = serve("--volume", "names", revision=STATELESS)
    session_of(api, stdio).put("/mnt/user-data/outputs/é ü.txt", b"x" * 3_000_000)
    contents, = stdio.result("resources/read",
                             {"uri": "file:///mnt/user-data/outputs/é ü.txt"})["contents"]
    assert contents["text"] == "x" * 3_000_000
    assert stdio.error("tools/call", {"name": "a\r\nX-Chat-Id: b"})["code"] == -32602


def test_a_wrong_key_is_named(daemon, serve, tmp_path):
    stdio = serve(command=Hutch(tmp_path, HUTCH_URL=daemon.url, HUTCH_KEY="hutch_00"))
    error = stdio.error("initialize", {"protocolVersion": STATEFUL})
    assert "refused the key" in error["message"] and "HUTCH_KEY" in error["message"]
    assert "refused the key" in stdio.finish(code=125)


def test_it_outlives_the_daemon(own_daemon, serve, tmp_path):
    daemon = own_daemon()
    stdio = serve(command=Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state))
    stdio.greet()
    stdio.sh("echo kept-$((6*7)) > note")
    session = session_of(daemon.api, stdio)
    request_id = stdio.start("sleep 7004")
    wait_for(lambda: is_running(session, "sleep 7004"), "the command")
    daemon.stop()
    answer = stdio.read()
    assert answer["id"] == request_id and "lost the daemon" in answer["error"]["message"]
    assert str(daemon.state) in stdio.error("ping")["message"]
    daemon.start()
    assert "kept-42" in text_of(stdio.tool("view", path="note"))


def test_a_revoked_key_ends_its_call_with_an_error(api, daemon, serve, tmp_path):
    agent = with_key(api, "agent")
    stdio = serve(command=Hutch(tmp_path, HUTCH_URL=daemon.url, HUTCH_KEY=agent.key))
    session = session_of(api, stdio)
    request_id = stdio.start("sleep 7005")
    wait_for(lambda: is_running(session, "sleep 7005"), "the command")
    api.call("DELETE", f"/v1/keys/{agent.record['id']}").ok(204)
    answer = stdio.read()
    assert answer["id"] == request_id and "error" in answer


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/sub").mkdir(parents=True)
    (tmp_path / "project/sub/é.csv").write_bytes(b"a,b\r\n")
    (tmp_path / "project/run.sh").write_text("#!/bin/sh\necho ran-$((6*7))\n")
    (tmp_path / "project/run.sh").chmod(0o700)
    (tmp_path / "secret").write_text("of the host")
    (tmp_path / "project/link").symlink_to(tmp_path / "secret")
    os.mkfifo(tmp_path / "project/pipe")
    (tmp_path / "notes.txt").write_text("first")
    return tmp_path


@pytest.mark.parametrize("revision", [STATEFUL, STATELESS])
def test_external_files_are_read_only_copies(api, serve, project, revision):
    stdio = serve("--external-files", "project/", "--external-files", "notes.txt",
                  revision=revision)
    assert "/external: project, notes.txt" in stdio.greet()["instructions"]
    (project / "notes.txt").write_text("second")
    assert "ran-42" in stdio.sh("/external/project/run.sh")
    session = session_of(api, stdio)
    assert session.read("/external/project/sub/é.csv") == b"a,b\r\n"
    for command in ["echo x >> notes.txt", "rm -f notes.txt", "touch project/new", "touch new",
                    "chmod u+w notes.txt", "mv /external /tmp/moved", "cat project/link"]:
        assert not session.exec(command, cwd="/external")["ok"], command
    session.delete()
    stdio.sh("true")
    assert session_of(api, stdio).read("/external/notes.txt") == b"first"
    assert "project/pipe is left out" in stdio.finish()


def test_external_files_replace_older_copies_in_a_tokens_session(daemon, session, serve, project):
    command = Hutch(project / "project", HUTCH_URL=daemon.url,
                    HUTCH_KEY=with_token(session).client.key)
    serve("--external-files", ".", command=command).sh("test -e /external/project/run.sh")
    (project / "project/run.sh").unlink()
    serve("--external-files", ".", command=command).sh("true")
    assert session.sh("ls /external/project").split() == ["link", "sub"]


def test_external_files_that_cannot_be_given_are_refused(hutch, serve, project):
    assert "--external-max" in hutch.fails("mcp", "--external-files", "notes.txt",
                                           "--external-max", "4b")
    hutch.ok("mcp", "--external-files", "notes.txt", "--external-max", "5b")
    assert "cannot read missing" in hutch.fails("mcp", "--external-files", "missing")
    assert "two external files" in hutch.fails("mcp", "--external-files", "notes.txt",
                                               "--external-files", project / "notes.txt")
    assert "need --external-files" in hutch.fails("mcp", "--external-max", "1m", code=2)
    (project / "project/.gitmodules").write_text("")
    error = serve("--external-files", "project").error("tools/call", {"name": "view"})
    assert ".gitmodules" in error["message"] and "--allow-protected" in error["message"]
    serve("--external-files", "project", "--allow-protected").sh(
        "cat /external/project/.gitmodules")
