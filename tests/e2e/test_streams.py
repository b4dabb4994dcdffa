"""Streamed output, and coming back to it by offset."""

import base64
import json

import pytest

from harness import wait_for

NUMBERS = "".join(f"{n}\n" for n in range(1, 2_000_001))


def stream(session, command, **fields):
    reply = session.call("POST", "/exec", {"command": command, "stream": True, **fields})
    assert reply.status == 200 and reply.headers["Content-Type"] == "application/x-ndjson"
    return reply.lines


def begin(session, command, headers=None, **fields):
    """Returns the connection, its response and the process's route."""
    body = {"command": command, "stream": True, **fields}
    connection = session.send("POST", "/exec", body, headers)
    response = connection.getresponse()
    return connection, response, "/processes/" + json.loads(response.readline())["process_id"]


def data_of(lines, channel="stdout"):
    return [line["data"] for line in lines if line["type"] == channel]


def test_a_stream_is_a_start_then_output_then_one_result(session):
    lines = stream(session, "echo $$; echo err >&2; exit 4")
    assert sorted(line["type"] for line in lines[1:-1]) == ["stderr", "stdout"]
    assert lines[0]["type"] == "start" and data_of(lines) == [f"{lines[0]['pid']}\n"]
    assert [lines[-1][name] for name in ["type", "exit_code", "stderr"]] == ["result", 4, "err\n"]


def test_output_arrives_while_the_command_runs(session):
    _, response, _ = begin(session, "mkfifo go; echo early; read < go; echo late")
    assert json.loads(response.readline()) == {"type": "stdout", "data": "early\n"}
    session.sh("echo > go")
    assert data_of(map(json.loads, response.read().splitlines())) == ["late\n"]


def test_a_character_is_never_split(session):
    assert data_of(stream(session, r"printf '\342\202'; sleep 0.3; printf '\254'")) == ["€"]
    assert "".join(data_of(stream(session, r"printf 'a\342\202'"))) == "a\ufffd"


def test_exact_bytes(session):
    lines = stream(session, r"printf 'a\0\342'; sleep 0.1; printf '\377'", encoding="base64")
    assert b"".join(map(base64.b64decode, data_of(lines))) == b"a\0\xe2\xff"


def test_a_slow_reader_holds_the_command_back_and_loses_nothing(session):
    _, response, process = begin(session, "seq 2000000; touch finished")
    sizes = []

    def stalled():
        sizes.append(session.call("GET", process, wait_ms=100).ok()["stdout_bytes"])
        return sizes[-1] and sizes[-2:-1] == sizes[-1:]

    wait_for(stalled, "the command to be held back")
    assert not session.exec("ls finished")["ok"]
    lines = [json.loads(line) for line in response.read().splitlines()]
    assert "".join(data_of(lines)) == NUMBERS
    assert lines[-1]["ok"] and lines[-1]["stdout_dropped_bytes"] == len(NUMBERS) - (1 << 20)


def test_a_quiet_stream_gets_pings(session):
    connection, response, _ = begin(session, "sleep 300")
    assert json.loads(response.readline()) == {"type": "ping"}
    connection.close()


def test_hanging_up_cancels_and_the_output_stays(session):
    connection, response, process = begin(session, "echo so far; sleep 300")
    response.readline()
    connection.close()
    response.close()
    assert session.call("GET", process, wait_ms=60000).ok()["status"] == "cancelled"
    assert session.call("GET", process + "/output", offset=3).ok() == {
        "data": "far\n", "offset": 3, "next_offset": 7, "dropped_bytes": 0, "closed": True}


@pytest.mark.parametrize("count, drops", [(100_000, False), (2_000_000, True)])
def test_coming_back_at_an_offset_gives_every_byte_once_or_a_count(session, count, drops):
    whole = NUMBERS[:NUMBERS.index(f"\n{count}\n")] + f"\n{count}\n"
    connection, response, process = begin(session, f"mkfifo go; seq 9; read < go; seq 10 {count}",
                                          {"Idempotency-Key": f"{session.id}"})
    offset = len(json.loads(response.readline())["data"])
    connection.close()
    response.close()
    session.sh("echo > go")
    assert session.call("GET", process, wait_ms=60000).ok()["ok"]
    dropped = 0
    while offset < len(whole):
        page = session.call("GET", process + "/output", offset=offset).ok()
        assert page["offset"] == offset + page["dropped_bytes"]
        assert page["data"] == whole[page["offset"]:page["next_offset"]]
        offset, dropped = page["next_offset"], dropped + page["dropped_bytes"]
    assert page["closed"] and bool(dropped) == drops and dropped <= max(len(whole) - (1 << 20), 0)


def test_a_read_waits_for_whole_characters(session):
    script = r"printf '\342'; sleep 0.3; printf '\202\254'; sleep 300"
    connection, _, process = begin(session, script)
    assert session.call("GET", process + "/output", wait_ms=60000).ok()["data"] == "€"
    assert session.call("GET", process + "/output", offset=3, wait_ms=10).ok()["data"] == ""
    connection.close()


def test_an_unknown_process_is_not_found(session):
    for name in ["nonsense", "proc_" + "0" * 20]:
        session.call("GET", f"/processes/{name}").error(404, "not_found")
        session.call("GET", f"/processes/{name}/output").error(404, "not_found")


def test_a_crash_ends_the_stream_with_an_error(daemon, session):
    _, response, _ = begin(session, "sleep 300")
    daemon.kill_init(session)
    last = json.loads(response.read())
    assert (last["type"], last["error"]["code"]) == ("error", "session_crashed")


def test_deleting_the_session_cancels_the_stream(session):
    _, response, _ = begin(session, "trap 'echo bye; exit 9' TERM; echo ready; sleep 300 & wait")
    response.readline()
    session.call("DELETE").ok(204)
    lines = [json.loads(line) for line in response.read().splitlines()]
    assert lines[-1]["status"] == "cancelled" and data_of(lines) == ["bye\n"]


def test_a_run_can_stream(api):
    lines = api.call("POST", "/v1/run", {"command": "echo hi", "stream": True}).lines
    assert [line["type"] for line in lines] == ["start", "stdout", "result"]
