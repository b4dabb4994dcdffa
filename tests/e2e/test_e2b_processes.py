"""What E2B's JavaScript SDKs cannot show of process.Process."""

import base64
import hashlib
import http.client
import os
import signal
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from e2b_control import Answer, Control
from e2b_process import Processes, Stream, encode, frame
from harness import wait_for

TRUE = {"process": {"cmd": "true"}}
MIB = 1 << 20


@pytest.fixture
def processes(api):
    return Processes(Control(api).create())


def wait_until_held(session, pid):
    """Until the process has stopped writing. Returns how much it wrote."""
    def written():
        return int(session.sh(f"sleep 0.1; awk '/^wchar/ {{print $2}}' /proc/{pid}/io"))
    return wait_for(lambda: (count := written()) == written() and count, "it to be held back")


def test_a_tag_selects_a_process_for_each_call(processes):
    first = processes.start("cat", tag="a é")
    other = processes.start("sleep 600", tag="other")
    assert [(one["pid"], one["tag"]) for one in processes.list()] == [
        (first.pid, "a é"), (other.pid, "other")]
    second = processes.connect(tag="a é").started()
    assert second.pid == first.pid
    processes.type(b"\0\xff", tag="a é").ok()
    processes.unary("CloseStdin", process={"tag": "a é"}).ok()
    assert first.output() == second.output() == b"\0\xff"
    assert first.end == {"exitCode": 0, "exited": True, "status": "exit status 0"}

    processes.unary("SendSignal", process={"tag": "other"}, signal="SIGNAL_SIGTERM").ok()
    other.output()
    assert other.end == {"exitCode": -1, "exited": False, "status": "signal: terminated",
                         "error": "signal: terminated"}
    assert processes.list() == []
    assert '"none"' in processes.connect(tag="none").refusal("not_found")
    assert processes.type(b"x", tag="other").ok(404)["code"] == "not_found"


def test_a_process_that_has_ended_still_tells_its_end(processes):
    first = processes.start("echo gone; exit 4", tag="used twice")
    first.output()
    late = processes.connect(pid=first.pid).started()
    assert (late.output(), late.end["exitCode"]) == (b"", 4)
    second = processes.start("cat", tag="used twice")
    processes.unary("CloseStdin", process={"tag": "used twice"}).ok()
    assert second.output() == b""


def test_a_signal_that_is_handled_does_not_cut_off_the_output(processes):
    stream = processes.start("trap 'echo bye; exit 5' TERM; echo; while :; do read -t 1; done")
    next(stream)
    processes.unary("SendSignal", process={"pid": stream.pid}, signal="SIGNAL_SIGTERM").ok()
    assert (stream.output(), stream.end["exitCode"]) == (b"bye\n", 5)


def test_a_missing_program_exits_as_in_a_shell(processes):
    stream = processes.stream("Start", frame({"process": {"cmd": "no-such-program"}})).started()
    assert (stream.output(), stream.end["exitCode"]) == (b"", 127)


def test_a_config_too_large_to_keep_is_listed_in_part(processes):
    stream = processes.start("cat #" + "é" * 40000)
    assert processes.list()[0]["config"] == {"cmd": "bash", "args": ["-c", "cat #" + "é" * 197]}
    stream.close()


def test_a_config_of_many_arguments_is_listed_whole(processes):
    config = {"cmd": "bash", "args": ["-c", "read", *[""] * 1350]}
    with closing(processes.stream("Start", frame({"process": config})).started()):
        assert processes.list()[0]["config"] == config


def test_streamed_input_keeps_its_order_however_it_is_cut(processes):
    pieces = [b"", b"a", os.urandom(3 * MIB), b"z"]
    one, two = processes.start("sha256sum"), processes.start("cat", tag="two")
    body = b"".join([
        frame({"start": {"process": {"pid": one.pid}}}), frame({"keepalive": {}}),
        *(frame({"data": {"input": {"stdin": encode(piece)}}}) for piece in pieces),
        frame({"start": {"process": {"tag": "two"}}}),
        frame({"data": {"input": {"stdin": encode(b"second")}}})])
    answer = processes.stream("StreamInput", [*(bytes([byte]) for byte in body[:200]), body[200:]])
    assert (list(answer), answer.ending) == ([{}], {})
    for stream in one, two:
        processes.unary("CloseStdin", process={"pid": stream.pid}).ok()
    assert one.output().split()[0].decode() == hashlib.sha256(b"".join(pieces)).hexdigest()
    assert two.output() == b"second"


def test_bad_streamed_input_is_refused_and_what_came_before_it_is_kept(processes):
    stream = processes.start("cat")
    data = frame({"data": {"input": {"stdin": encode(b"x")}}})
    good = frame({"start": {"process": {"pid": stream.pid}}}) + data
    assert "before" in processes.stream("StreamInput", data).refusal("invalid_argument")
    cases = [(data[:3], "not whole"), (data[:-1], "not whole"), (frame(b""), "JSON object"),
             (frame(b"[1"), "JSON object"), (frame({"other": {}}), "other"),
             (frame({"data": {"input": {}}}), "exactly one"),
             (frame({"data": {"input": {"stdin": "!"}}}), "base64"),
             (struct.pack(">BI", 0, 0xffffffff), "at most")]
    for bad, words in cases:
        assert words in processes.stream("StreamInput", good + bad).refusal("invalid_argument")
    processes.stream("StreamInput", good + frame({}, flags=1)).refusal("unimplemented")
    processes.unary("CloseStdin", process={"pid": stream.pid}).ok()
    assert stream.output() == b"x" * (len(cases) + 1)


def test_a_client_that_hangs_up_on_waiting_input_leaves_the_process_usable(processes):
    stream = processes.start("read -n 1; touch began; until [ -e go ]; do sleep 0.01; done; "
                             "tail -c 4")
    session = processes.sandbox.session
    connection = processes.send("StreamInput", frame({"start": {"process": {"pid": stream.pid}}}) +
                                frame({"data": {"input": {"stdin": encode(b"x" * MIB)}}}))
    wait_for(lambda: session.exec("test -e began")["ok"], "the first byte")
    connection.close()
    session.sh("touch go")
    processes.type(b"last", pid=stream.pid).ok()
    processes.unary("CloseStdin", process={"pid": stream.pid}).ok()
    assert stream.output() == b"last"


def test_input_waits_only_so_long_for_a_process_that_does_not_read(processes):
    stream = processes.start("read -n 1; echo; sleep 600")
    selector, brief = {"pid": stream.pid}, {"Connect-Timeout-Ms": "50"}
    much = {"process": selector, "input": {"stdin": encode(b"x" * MIB)}}
    with closing(processes.send("SendInput", much, {"Content-Type": "application/json"})):
        next(stream)
        assert processes.unary("SendInput", brief, **much).ok(400) == {
            "code": "failed_precondition", "message": "the process did not read its input in time"}
        closed = processes.unary("CloseStdin", brief, process=selector)
        assert "in time" in closed.ok(400)["message"]
    stream.close()


def test_bad_requests_start_nothing(processes):
    touch = {"process": {"cmd": "touch", "args": ["ran"]}}
    for body, headers, code, words in [
        (b"", {}, "invalid_argument", ""),
        (frame(touch)[:-1], {}, "invalid_argument", "one message"),
        (frame(touch) * 2, {}, "invalid_argument", "one message"),
        (frame(b"{"), {}, "invalid_argument", "JSON"),
        (frame({"process": {}}), {}, "invalid_argument", "cmd"),
        (frame({**touch, "tag": "x" * 257}), {}, "invalid_argument", "tag"),
        (frame({**touch, "pty": {"size": {"cols": -1}}}), {}, "invalid_argument", "cols"),
        (frame(touch, flags=1), {}, "unimplemented", "compressed"),
        (frame(touch), {"Connect-Timeout-Ms": "soon"}, "invalid_argument", "Connect-Timeout-Ms"),
        (frame(touch), {"Authorization": "Basic !"}, "unauthenticated", "base64"),
        (frame(touch), {"Authorization": "Basic " + encode(b"\xff:")}, "unauthenticated", "user"),
        (frame(touch), {"X-Access-Token": "wrong"}, "unauthenticated", ""),
        (frame({"process": {"cmd": "touch", "args": ["ran", "x" * 131072]}}), {},
         "invalid_argument", "131071"),
        (frame({**touch, "other": 1}), {}, "invalid_argument", "other"),
    ]:
        assert words in processes.stream("Start", body, headers).refusal(code), body
    assert not processes.sandbox.session.exec("test -e ran")["ok"]
    assert processes.unary("List", {"Content-Type": "application/proto"}).ok(501)["code"]
    assert "compressed" in processes.unary("List", {"Content-Encoding": "gzip"}).ok(501)["message"]
    for selector in {}, {"pid": 1, "tag": "both"}:
        assert "exactly one" in processes.connect(**selector).refusal("invalid_argument")
    answer = processes.unary("SendSignal", process={"pid": 1}, signal="SIGNAL_UNSPECIFIED")
    assert answer.ok(400)["code"] == "invalid_argument"
    processes.unary("SendSignal", process={"pid": 1}, signal="SIGNAL_SIGKILL").ok(404)


def test_a_token_opens_only_its_own_sandbox(api, processes):
    other = {"X-Access-Token": Control(api).create().headers["X-Access-Token"]}
    for method in "List", "SendInput", "CloseStdin", "SendSignal", "Update":
        assert processes.unary(method, other).ok(401)["code"] == "unauthenticated"
    for method in "Start", "Connect", "StreamInput":
        processes.stream(method, frame(TRUE), other).refusal("unauthenticated")


def test_a_quiet_stream_has_keepalives(processes):
    stream = processes.start("cat", {"Keepalive-Ping-Interval": "1"})
    assert next(stream) == {"keepalive": {}}
    stream.close()


def test_only_the_deadline_of_the_start_kills(processes):
    stream = processes.start("cat")
    processes.connect({"Connect-Timeout-Ms": "50"}, pid=stream.pid).refusal("deadline_exceeded")
    timed = processes.start("sleep 600 & wait", {"Connect-Timeout-Ms": "700"})
    timed.refusal("deadline_exceeded")
    wait_for(lambda: [one["pid"] for one in processes.list()] == [stream.pid], "the kill")
    assert "sleep 600" in processes.sandbox.session.commands()
    stream.close()


def test_a_slow_reader_holds_the_process_back_and_misses_nothing(processes):
    stream = processes.start("exec seq 2000000")
    expected = b"".join(b"%d\n" % number for number in range(1, 2000001))
    assert wait_until_held(processes.sandbox.session, stream.pid) < len(expected)
    assert stream.output() == expected


def test_output_that_a_stop_has_cut_is_not_passed_off_as_whole(processes):
    session = processes.sandbox.session
    slow_to_stop = processes.start("trap 'echo term; sleep 1; exit' TERM; echo; "
                                   "while :; do read -t 0.05; done")
    next(slow_to_stop)
    stream = processes.start("trap 'kill -9 $!; wait; exit 0' USR1; cat /dev/zero & wait")
    wait_until_held(session, int(wait_for(
        lambda: session.sh(f"cat /proc/{stream.pid}/task/*/children"), "the writer")))
    session.sh(f"kill -USR1 {stream.pid}; while kill -0 {stream.pid}; do sleep 0.01; done")
    with closing(session.send("POST", "/stop", {})):
        next(slow_to_stop)
        assert "stopped" in stream.refusal("failed_precondition")
    slow_to_stop.close()


def test_a_reader_that_hangs_up_holds_nobody_back(processes):
    slow = processes.start("read; exec head -c 30M /dev/zero")
    quick = processes.connect(pid=slow.pid).started()
    processes.type(b"\n", pid=slow.pid).ok()
    wait_until_held(processes.sandbox.session, slow.pid)
    slow.close()
    assert len(quick.output()) == 30 * MIB

    alone = processes.start("exec head -c 30M /dev/zero")
    wait_until_held(processes.sandbox.session, alone.pid)
    alone.close()
    wait_for(lambda: not processes.list(), "it to run to its end")


def test_a_process_has_at_most_64_listeners(processes):
    streams = [processes.start("cat", tag="t")]
    streams += [processes.connect(tag="t").started() for _ in range(63)]
    assert "64" in processes.connect(tag="t").refusal("resource_exhausted")
    processes.type(b"all", tag="t").ok()
    processes.unary("CloseStdin", process={"tag": "t"}).ok()
    assert {stream.output() for stream in streams} == {b"all"}


def test_a_process_goes_on_after_a_pause(processes):
    sandbox = processes.sandbox
    first = processes.start("read word; echo $word")
    sandbox.call("POST", "/pause", {}).ok(204)
    assert "was not found" in processes.unary("List").refusal(502)
    again = Processes(sandbox.control.connect(sandbox.id, 201))
    second = again.connect(pid=first.pid).started()
    again.type(b"awake\n", pid=first.pid).ok()
    assert first.output() == second.output() == b"awake\n"


def test_input_that_was_streaming_does_not_undo_a_pause(processes):
    stream = processes.start("cat")
    data = frame({"data": {"input": {"stdin": encode(b"x")}}})

    def body():
        yield frame({"start": {"process": {"pid": stream.pid}}}) + data
        next(stream)
        processes.sandbox.call("POST", "/pause", {}).ok(204)
        yield data

    with closing(processes.send("StreamInput", body())) as connection:
        assert "is paused" in Answer(connection.getresponse()).refusal(502)
    assert processes.sandbox.info()["state"] == "paused"
    stream.close()


@pytest.mark.parametrize("method, fields", [("SendSignal", {"signal": "SIGNAL_SIGTERM"}),
                                            ("Update", {"pty": {"size": {"cols": 9, "rows": 9}}})])
def test_calls_that_race_a_pause_do_not_undo_it(processes, method, fields):
    sandbox = processes.sandbox
    stream = processes.start("trap '' TERM; echo; exec sleep 600", pty={})
    next(stream)

    def send(_):
        return processes.unary(method, process={"pid": stream.pid}, **fields).status

    for _ in range(15):
        with ThreadPoolExecutor(4) as pool:
            statuses = pool.map(send, range(24))
            sandbox.call("POST", "/pause", {}).ok(204)
        assert set(statuses) <= {200, 502}
        assert sandbox.info()["state"] == "paused"
        sandbox.control.connect(sandbox.id, 201)
    stream.close()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_processes_outlive_the_daemon(own_daemon, how):
    daemon = own_daemon()
    processes = Processes(Control(daemon.api).create())
    piped = processes.start("read word; echo $word; exit 3", tag="kept")
    terminal = processes.start("read; stty size", pty={"size": {"cols": 90, "rows": 9}})
    before = processes.list()
    held = processes.start("exec head -c 30M /dev/zero")
    wait_until_held(processes.sandbox.session, held.pid)
    daemon.restart(how)
    with pytest.raises(http.client.IncompleteRead):
        next(piped)
    for stream in piped, terminal, held:
        stream.close()
    wait_for(lambda: processes.list() == before, "the one that was held back to end")

    piped, terminal = (processes.connect(pid=one.pid).started() for one in (piped, terminal))
    processes.type(b"after\n", tag="kept").ok()
    assert (piped.output(), piped.end["exitCode"]) == (b"after\n", 3)
    selector = {"pid": terminal.pid}
    processes.unary("Update", process=selector, pty={"size": {"cols": 70, "rows": 7}}).ok()
    processes.unary("SendInput", process=selector, input={"pty": encode(b"\n")}).ok()
    assert b"7 70" in b"".join(base64.b64decode(event["data"]["pty"])
                               for event in terminal if "data" in event)


def test_a_client_that_leaves_before_the_start_leaks_nothing(processes):
    for _ in range(20):
        processes.send("Start", frame({"process": {"cmd": "seq", "args": ["500000"]}})).close()
    assert Stream(processes.send("Start", frame(TRUE))).started().output() == b""
    wait_for(lambda: not processes.list(), "each to run to its end")
