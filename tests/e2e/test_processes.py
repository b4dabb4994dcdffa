"""Background processes and terminals."""

import base64
import hashlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from command_line import Hutch
from harness import wait_for


class Process:
    def __init__(self, session, command=None, **fields):
        self.session = session
        self.record = session.call("POST", "/processes", {"command": command, **fields}).ok(201)
        self.id = self.record["id"]

    def call(self, method, route="", body=None, **query):
        return self.session.call(method, f"/processes/{self.id}{route}", body, **query)

    def wait(self):
        return self.call("GET", wait_ms=60000).ok()

    def type(self, text, **query):
        self.call("POST", "/input", text.encode(), **query).ok(204)

    def output(self, **query):
        """All of a channel, up to its end."""
        data, page = b"", {"closed": False, "next_offset": 0}
        while not page["closed"]:
            page = self.call("GET", "/output", offset=page["next_offset"], wait_ms=60000,
                             encoding="base64", **query).ok()
            data += base64.b64decode(page["data"])
        return data

    def screen(self):
        return self.call("GET", "/screen").ok()

    def shows(self, text):
        """Waits until a line has the text, and returns the screen."""
        def look():
            screen = self.screen()
            return any(text in line for line in screen["lines"]) and screen

        return wait_for(look, f"the screen to show {text!r}")


@pytest.fixture
def shell(session):
    terminal = Process(session, terminal={})
    terminal.shows("user@sandbox:/workspace$")
    return terminal


def test_a_process_runs_on_and_is_listed_until_and_after_its_end(session):
    session.sh("mkfifo go")
    process = Process(session, "echo $$; read < go; echo oops >&2; exit 3")
    assert (process.record["status"], process.record["exit_code"]) == ("running", None)
    other = Process(session, argv=["echo", "é" * 99])
    session.sh("echo > go")
    assert (process.wait()["status"], process.wait()["exit_code"]) == ("exited", 3)
    assert process.output() == b"%d\n" % process.record["pid"]
    assert process.output(channel="stderr") == b"oops\n"
    first = session.call("GET", "/processes", limit=1).ok()
    second = session.call("GET", "/processes", cursor=first["next_cursor"]).ok()
    assert [each["id"] for each in first["processes"]] == [process.id]
    assert [each["command"] for each in second["processes"]] == ["echo " + "é" * 47]
    assert second["next_cursor"] is None and other.wait()["ok"]


def test_commands_do_not_push_out_a_finished_process(session):
    process = Process(session, "echo kept")
    process.wait()
    for _ in range(260):
        session.exec(argv=["true"])
    assert process.output() == b"kept\n"


def test_a_full_list_fits_in_one_answer(session):
    for _ in range(256):
        Process(session, argv=["true", "x" * 200])
    assert len(session.call("GET", "/processes").ok()["processes"]) == 256


def test_several_readers_each_get_every_byte(session):
    process = Process(session, "read; seq 100000", open_stdin=True)
    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(process.output) for _ in range(5)]
        process.type("\n")
        assert {reader.result() for reader in readers} == {
            "".join(f"{n}\n" for n in range(1, 100001)).encode()}


def test_the_last_mebibyte_is_kept(session):
    process = Process(session, "head -c 5M /dev/zero; echo end")
    process.wait()
    assert process.call("GET", "/output").ok()["dropped_bytes"] == (4 << 20) + 4
    assert process.output() == bytes((1 << 20) - 4) + b"end\n"


def test_input_is_exact_in_order_and_ends_with_eof(session):
    data = os.urandom(5_000_000)
    process = Process(session, "sha256sum", open_stdin=True, stdin="first")
    process.call("POST", "/input", data).ok(204)
    process.call("POST", "/input", iter([data[:10], data[10:]]), eof=True).ok(204)
    assert process.output().split()[0].decode() == hashlib.sha256(b"first" + data * 2).hexdigest()
    process.call("POST", "/input", b"more").error(409, "conflict")


def test_input_that_is_not_read_ends_with_the_process_or_the_client(session):
    process = Process(session, "sleep 300", open_stdin=True)
    route = f"/processes/{process.id}/input"
    session.send("POST", route, bytes(100_000)).close()
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(process.call, "POST", "/input", bytes(100_000))
        process.call("DELETE").ok(204)
        stuck.result().error(409, "conflict")


def test_signals(session):
    process = Process(session, "trap 'echo caught' USR1; echo ready; while :; do sleep 300; done")
    process.call("GET", "/output", wait_ms=60000).ok()
    wait_for(lambda: "sleep 300" in session.commands(), "the child")
    process.call("POST", "/signal", {"signal": "SIGUSR1"}).ok(204)
    assert process.call("GET", "/output", offset=6, wait_ms=60000).ok()["data"] == "caught\n"
    process.call("POST", "/signal", {"signal": "SIGTERM"}).ok(204)
    assert process.wait()["signal"] == "SIGTERM"
    process.call("POST", "/signal", {"signal": "SIGTERM"}).error(409, "conflict")
    process.call("POST", "/signal", {"signal": "TERM"}).error(400, "invalid_argument")


@pytest.mark.parametrize("ending, status", [("wait", "cancelled"), ("exit 0", "exited")])
def test_delete_ends_all_that_it_started(session, ending, status):
    process = Process(session, f"setsid sh -c 'trap \"\" TERM; sleep 300' & {ending}")
    wait_for(lambda: "sleep 300" in session.commands(), "the child")
    for _ in range(2):
        process.call("DELETE").ok(204)
        assert session.commands() == ["hutch-init"]
    assert process.wait()["status"] == status


def test_a_timeout_applies_only_if_asked_for(session):
    assert Process(session, "sleep 300", timeout_ms=50).wait()["status"] == "timeout"


def test_a_running_process_keeps_its_session_awake(api):
    busy, idle = api.create(idle_timeout_s=1), api.create(idle_timeout_s=2)
    process = Process(busy, "sleep 300")
    wait_for(lambda: idle.get()["state"] == "stopped", "the other session to be stopped")
    assert busy.get()["state"] == "running"
    process.call("DELETE").ok(204)
    wait_for(lambda: busy.get()["state"] == "stopped", "the session to be stopped")


def test_a_repeat_starts_nothing(session):
    body, key = {"command": "sleep 300"}, {"Idempotency-Key": session.id}
    assert len({session.call("POST", "/processes", body, key).ok(201)["id"] for _ in "12"}) == 1
    assert len(session.call("GET", "/processes").ok()["processes"]) == 1


@pytest.mark.parametrize("body, words", [
    ({}, "exactly one"), ({"command": "true", "stream": True}, "stream"),
    ({"terminal": {"rows": 501}}, "terminal.rows"),
    ({"terminal": {}, "cwd": "/missing"}, "/missing")])
def test_a_bad_start_names_its_fault_and_leaves_no_record(session, body, words):
    error = session.call("POST", "/processes", body).error(400, "invalid_argument")
    assert words in error["message"]
    assert session.call("GET", "/processes").ok()["processes"] == []


def test_calls_that_need_a_terminal_or_an_open_input_say_so(session):
    process = Process(session, "sleep 300")
    for method, route, body in [("GET", "/screen", None), ("POST", "/input", b"x"),
                                ("POST", "/resize", {"rows": 1, "cols": 1})]:
        process.call(method, route, body).error(409, "conflict")


def test_a_login_shell_on_a_terminal_of_its_own(shell):
    shell.type("clear; echo $TERM $(stty size) $(stat -c %U $(tty)) 日本 > /dev/tty\n")
    screen = shell.shows("24 80")
    assert len(screen["lines"]) == 24 and screen["lines"][0] == "xterm-256color 24 80 user 日本"
    wait_for(lambda: shell.screen()["cursor"] == {"row": 1, "col": 25}, "the next prompt")
    shell.type("", eof=True)
    assert shell.wait()["ok"]


def test_job_control(session, shell):
    shell.type("sleep 300\n")
    wait_for(lambda: "sleep 300" in session.commands(), "the job")
    shell.type("\x1a")
    shell.shows("Stopped")
    shell.type("fg; echo status $?\n")
    wait_for(lambda: session.sh("ps -o stat= -C sleep") == "S+\n", "the job to go on")
    shell.call("POST", "/signal", {"signal": "SIGINT"}).ok(204)
    wait_for(lambda: "sleep 300" not in session.commands(), "the job to end")
    shell.type("echo still $((6 * 7))\n")
    shell.shows("still 42")


def test_resize(shell):
    shell.call("POST", "/resize", {"rows": 30, "cols": 100}).ok(204)
    shell.type("stty size\n")
    assert len(shell.shows("30 100")["lines"]) == 30
    assert shell.call("GET").ok()["terminal"] == {"rows": 30, "cols": 100}


def test_a_terminal_gives_all_that_was_written_before_the_exit(session):
    expected = "".join(f"{n}\r\n" for n in range(1, 20001)).encode()
    for _ in range(5):
        assert Process(session, "seq 20000", terminal={}).output() == expected


@pytest.mark.parametrize("noise", [
    r"\033[5b", r"e\314\201\033[5b", r"\033[" + "1;" * 30 + "m", r"\033[" + "1:" * 30 + "m"])
def test_sequences_that_upset_libvterm_do_not_break_the_screen(session, noise):
    process = Process(session, rf"printf '{noise}\r\033[Ka\033[3b'", terminal={})
    process.wait()
    assert process.screen()["lines"][0] == "aaaa"


def test_vim(session, shell):
    shell.type("vim.tiny -N notes.txt\n")
    shell.shows('"notes.txt" [New]')
    shell.type("ifirst\nsecond\x1bggA line\x1b")
    assert shell.shows("first line")["lines"][:3] == ["first line", "second", "~"]
    shell.type(":wq\n")
    assert "second" not in shell.shows("vim.tiny -N notes.txt")["lines"]
    assert session.read("notes.txt") == b"first line\nsecond\n"


def test_top(session):
    top = Process(session, argv=["top"], terminal={"rows": 12, "cols": 100})
    lines = top.shows("hutch-init")["lines"]
    assert lines[0].startswith("top - ") and lines[6].split()[:2] == ["PID", "USER"]
    top.type("q")
    assert top.wait()["ok"]


def test_pythons_prompt(session):
    python = Process(session, argv=["python3", "-q"], terminal={})
    python.shows(">>>")
    python.type("6 * 8\x7f7\n")
    assert python.shows("42")["lines"][:2] == [">>> 6 * 7", "42"]


def test_past_the_last_terminal_the_limit_is_named(session):
    for _ in range(64):
        Process(session, argv=["cat"], terminal={})
    reply = session.call("POST", "/processes", {"terminal": {}})
    assert "terminal" in reply.error(429, "quota_exceeded")["message"]


def test_stopping_hangs_up_a_terminal(session):
    script = "trap '' TERM; trap ': > hung-up; exit' HUP; echo ready; while :; do read -t1; done"
    shell = Process(session, script, terminal={})
    shell.shows("ready")
    session.call("POST", "/stop").ok()
    assert session.sh("ls") == "hung-up\n"
    shell.call("GET").error(404, "not_found")


def test_a_terminal_survives_the_daemons_death(own_daemon):
    daemon = own_daemon()
    shell = Process(daemon.api.create(), terminal={})
    shell.type("kept=$((6 * 7)); echo before $kept\n")
    shell.shows("before 42")
    daemon.restart(signal.SIGKILL)
    shell.type("echo after $kept\n")
    assert "before 42" in shell.shows("after 42")["lines"]


def test_ps_and_logs(daemon, session, tmp_path):
    hutch = Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    script = "printf 'a\\377\\n'; echo e >&2; read; echo b # \x1b"
    process = Process(session, script, open_stdin=True)
    with hutch.start("logs", "-f", session.id, process.id) as follower:
        assert follower.stdout.readline() == b"a\xff\n"
        row = hutch.ok("ps", session.id).splitlines()[1]
        assert row.split()[:3] == [process.id, str(process.record["pid"]), "running"]
        assert row.endswith("\\x1b")
        assert hutch.json("logs", session.id, process.id)["data"] == "a\ufffd\n"
        process.type("\n")
        assert follower.communicate() == (b"b\n", b"") and follower.returncode == 0
    assert hutch.ok("logs", "--stderr", session.id, process.id) == "e\n"
    assert hutch.json("ps", session.id)["processes"][0]["ok"]
    assert "no process" in hutch.fails("logs", session.id, "proc_1")
