"""MCP's tools that run things: bash_tool, execute_code and terminal."""

import base64
import json

import pytest

from harness import wait_for
from mcp_tools import model_in
from mcp_wire import events
from rendering import COLOURS, colour, picture


@pytest.fixture
def model(session):
    return model_in(session)


def test_the_shell_keeps_its_state(model, session):
    first = model.ok("bash_tool", command="cd /tmp; x=6; f() { echo $((x * 7)) $PWD; }",
                     description="Set things up")
    assert (first["session"], first["exit_code"], first["text"]) == (session.id, 0, "")
    assert model.bash("f") == "42 /tmp\n"
    assert model.bash("id -un; pwd", user="root") == "root\n/workspace\n"
    assert model.bash("f", user="user") == "42 /tmp\n"
    left = model.fails("bash_tool", command="exit 3")
    assert left["state_lost"] and "[exit code 3]" in left["text"]
    assert "state is gone" in left["text"]
    assert model.bash("pwd") == "/workspace\n"


def test_a_failure_shows_its_output_exit_code_and_hint(model):
    failure = model.fails("bash_tool", command="printf out; no-such-program")
    assert failure["exit_code"] == 127 and "not on PATH" in failure["hint"]
    assert failure["text"].startswith("out\n[stderr]\n")
    assert failure["text"].endswith(f"not found\n[exit code 127]\n[hint: {failure['hint']}]\n")


def test_a_timeout_names_the_tools_own_argument(model, session):
    failure = model.fails("bash_tool", command="x=kept; sleep 600", timeout_s=1)
    assert failure["status"] == "timeout" and "[exit code 130: timeout]" in failure["text"]
    assert "raise timeout_s" in failure["hint"] and "sleep 600" not in session.commands()
    assert model.bash("echo $x") == "kept\n"


@pytest.mark.parametrize("limits, command, ending", [
    ({"memory_mb": 64}, "python3 -c 'bytearray(1 << 30)'", "so use less memory."),
    ({"pids": 32}, "python3 -c 'import subprocess as s; [s.Popen([\"sleep\", \"600\"]) "
                   "for _ in range(40)]'", "so start fewer."),
    ({"disk_mb": 64}, "fallocate -l 100M big", "so delete files.")], ids=["memory", "pids", "disk"])
def test_a_hint_offers_no_limit_to_raise(api, limits, command, ending):
    failure = model_in(api.create(limits=limits)).fails("bash_tool", command=command)
    assert failure["hint"].endswith(ending)


def test_bytes_that_are_not_text(model):
    assert model.bash(r"printf 'a\xff\0b\xe2\x82'") == "a\ufffd\0b\ufffd"


@pytest.mark.parametrize("character", ["x", "é", "😀"])
def test_long_text_is_cut_by_characters_and_saved(model, session, character):
    def run(count):
        return model.call("execute_code", code=f"print('<' + '{character}' * {count} + '>'); 1/0")

    assert "truncated" not in run(29000)
    cut = run(40000)
    head, mark, tail = cut["text"].split("\n", 2)
    assert head == "<" + character * (len(head) - 1) and len(head) > 14500
    assert tail.startswith(character * 14000) and "ZeroDivisionError" in tail
    assert tail.endswith("[exit code 1]\n") and cut["full_text_path"] in mark
    assert session.read(cut["full_text_path"]).decode().startswith(f"<{character * 40000}>\n")


def test_output_past_what_a_session_keeps(model, session):
    cut = model.ok("bash_tool", command="echo first; yes | head -c 20000000; echo last")
    assert cut["text"].startswith("first\ny\n") and "y\nlast\n" in cut["text"]
    saved = session.read(cut["full_text_path"])
    assert len(saved) + cut["stdout_dropped_bytes"] == 20000011 and len(saved) == 8 << 20
    assert "not kept" in cut["text"] and "max_output_bytes" not in cut["text"]


def test_long_text_goes_to_the_volume(api):
    cut = model_in(api.create(volume="results")).ok("bash_tool", command="seq 20000")
    assert cut["full_text_path"].startswith("/mnt/user-data/tool-results/")
    reply = api.call("GET", "/v1/volumes/results/files",
                     path=cut["full_text_path"].removeprefix("/mnt/user-data/"))
    assert reply.data.split() == [b"%d" % n for n in range(1, 20001)]


def test_text_that_cannot_be_saved_is_still_shown(model):
    cut = model.ok("bash_tool", command="touch /tmp/tool-results; seq 20000")
    assert cut["full_text_path"] is None and "could not be saved: " in cut["text"]
    assert cut["text"].endswith("\n20000\n")


def test_progress_shows_the_last_line(model, session):
    _, connection = model.start("printf 'one\\ntwo\\n'; until [ -e go ]; do sleep 0.05; done; "
                                "yes | head -c 3000000; echo end", progressToken="p")
    messages = events(connection.getresponse())
    assert any(message["params"]["message"] == "two" for message in messages)
    session.put("go", b"")
    *_, answer = messages
    connection.close()
    text = session.read(answer["result"]["structuredContent"]["full_text_path"])
    assert text == b"one\ntwo\n" + b"y\n" * 1500000 + b"end\n"


@pytest.mark.parametrize("tool, arguments", [
    ("bash_tool", {"command": "sleep 601"}),
    ("execute_code", {"code": "import subprocess; subprocess.run(['sleep', '601'])"}),
    ("terminal", {"action": "start", "command": "sleep 601", "wait_s": 600}),
])
def test_cancelling_ends_the_work(model, session, tool, arguments):
    connection = model.begin(tool, **arguments)
    wait_for(lambda: "sleep 601" in session.commands(), "the work to start")
    connection.close()
    wait_for(lambda: "sleep 601" not in session.commands(), "the work to end")


def test_a_session_that_ends_during_a_call(model, session):
    connection = model.begin("bash_tool", command="trap '' TERM; sleep 602")
    wait_for(lambda: "sleep 602" in session.commands(), "the command to start")
    session.delete()
    *_, answer = events(connection.getresponse())
    connection.close()
    assert answer["result"]["isError"]
    assert answer["result"]["structuredContent"]["session"] == session.id
    model.refused("session_ended", "bash_tool", command="true")


def test_code_keeps_its_state_and_shows_values(model):
    model.ok("execute_code", code="x = 6")
    assert model.ok("execute_code", code="print('a', end=''); x * 7")["text"] == "a\n42"
    assert model.ok("execute_code", code="echo $((6 * 7))", language="bash")["text"] == "42\n"
    failure = model.fails("execute_code", code="import no_such_module")
    assert "ModuleNotFoundError" in failure["text"] and "not installed" in failure["hint"]
    assert "jupyter:" in model.refused("invalid_argument", "execute_code", code="1", language="c")


def show(model, *encoded):
    return model.ok("execute_code", code=f"for data in {json.dumps(encoded)}:\n"
                                         "    display({'image/png': data}, raw=True)")


def test_only_sound_images_reach_the_model(model):
    png = picture("PNG")
    shown = show(model, base64.encodebytes(png).decode(), "not base64!",
                 *(base64.b64encode(data).decode() for data in [
                     png[:-20], picture("PNG", (8001, 1)), picture("JPEG")]))
    assert [(image.format, colour(image.convert("RGB"))) for image in shown["images"]] == [
        ("PNG", COLOURS[0]), ("JPEG", COLOURS[0])]
    for words in ["image 2 is left out: it is not", "image 3 is left out: it is damaged",
                  "image 4 is left out: it has a side"]:
        assert words in shown["text"]


def test_a_result_has_at_most_twenty_images(model):
    shown = show(model, *[base64.b64encode(picture("PNG")).decode()] * 30)
    assert len(shown["images"]) == 20 and "10 images in all are left out" in shown["text"]


def test_a_background_command_has_the_shells_surroundings(model, session):
    model.bash("cd /tmp; export A=$'two\\nlines=x'; unexported=1; set -eu; IFS=,; "
               "while :; do echo noise=1; sleep 0.001; done &")
    command = 'echo "$PWD|$A|$unexported|$noise"; read -r line; echo got $line >&2'
    started = model.ok("bash_tool", command=command, background=True)
    assert started["status"] == "running"
    seen = model.ok("terminal", action="read", id=started["id"], wait_for="|\n")
    assert seen["text"].startswith("/tmp|two\nlines=x||\n") and seen["found"]
    ended = model.ok("terminal", action="type", id=started["id"], text="it", keys=["Enter"],
                     cursor=seen["cursor"], wait_s=60)
    assert ended["text"].startswith("[stderr]\ngot it\n") and ended["exit_code"] == 0
    record = session.call("GET", f"/processes/{started['id']}").ok()
    assert record["command"].startswith("echo")


def test_a_busy_job_writes_into_no_variable_of_a_background_command(model):
    model.bash(r"""export LC_ALL=C EMPTY= LONG=$(printf '😀é \3n %%s \\ & %s\n' {1..2000})
                   printf %s "$LONG" >wanted
                   while :; do printf x; for _ in {1..50}; do :; done; done &""")
    command = 'printf %s "$LONG" | cmp - wanted && echo "$LC_ALL ${EMPTY-unset}."'
    for _ in range(5):
        started = model.ok("bash_tool", command=command, background=True)
        ended = model.ok("terminal", action="read", id=started["id"], wait_s=60)
        assert ended["text"].startswith("C .")


def test_a_background_command_that_fails(model):
    started = model.call("bash_tool", command="echo no >&2; exit 5", background=True)
    ended = model.fails("terminal", action="read", id=started["id"], wait_s=60)
    assert "no\n" in ended["text"] and "[exit code 5]" in ended["text"]
    model.refused("conflict", "terminal", action="type", id=started["id"], text="x")


def test_a_background_command_in_a_directory_that_is_gone(model):
    model.bash("mkdir gone; cd gone; rmdir ../gone")
    assert "cd to another" in model.refused("invalid_argument", "bash_tool", command="true",
                                            background=True)


def test_control_keys_work_without_a_terminal(model):
    def start():
        return model.ok("bash_tool", command="echo ready; exec cat", background=True)["id"]

    closed = model.ok("terminal", action="type", id=start(), text="a", keys=["C-d"], wait_s=60)
    assert closed["text"].startswith("ready\na\n") and closed["status"] == "exited"
    cut = model.fails("terminal", action="type", id=start(), keys=["c-C"], wait_s=60)
    assert "[exit code 130: SIGINT]" in cut["text"]


def test_a_cursor_pages_through_output(model):
    started = model.ok("bash_tool", command="printf a; printf '€%.0s' {1..10000}", background=True)
    last = model.ok("terminal", action="read", id=started["id"], wait_s=60)
    assert last["text"].startswith("€" * 4000 + "\n") and "18001 earlier bytes" in last["text"]
    text, page = "", {"cursor": "0:0", "text": "there is more"}
    while "there is more" in page["text"]:
        page = model.ok("terminal", action="read", id=started["id"], cursor=page["cursor"])
        text += page["text"].split("\n")[0]
    assert text == "a" + "€" * 10000


def test_a_terminal(model, session):
    assert "no terminals" in model.ok("terminal", action="list")["text"]
    terminal = model.ok("terminal", action="start", rows=10, cols=50, wait_for="$")["id"]

    def type_in(**arguments):
        facts = model.ok("terminal", action="type", id=terminal, **arguments)
        assert facts["found"], facts
        return facts["text"]

    type_in(text="stty size\r\n", wait_for="\n10 50\n")
    type_in(text="clear; echo $((6 * 8", keys=["Backspace"], wait_for="6 *")
    assert type_in(text="7))\n", wait_for="42\n").startswith("42\n")
    type_in(keys=["Up"], wait_for="6 * 7")
    type_in(text="; sleep 603\n", wait_for="42\n")
    wait_for(lambda: "sleep 603" in session.commands(), "the job to start")
    type_in(keys=["C-c"], wait_for="^C")
    wait_for(lambda: "sleep 603" not in session.commands(), "the job to end")
    missed = model.ok("terminal", action="read", id=terminal, wait_for="never", wait_s=0)
    assert not missed["found"] and "not in the output" in missed["text"]
    assert f"{terminal} (terminal, running)" in model.ok("terminal", action="list")["text"]
    model.ok("terminal", action="end", id=terminal)
    assert not [command for command in session.commands() if "bash" in command]


def test_cancelling_a_read_leaves_the_process(model, session):
    started = model.ok("terminal", action="start", command="sleep 604", wait_s=0)
    model.begin("terminal", action="read", id=started["id"], wait_s=600).close()
    assert model.ok("terminal", action="read", id=started["id"])["status"] == "running"


@pytest.mark.parametrize("tool, arguments, words", [
    ("bash_tool", {}, "command is required"),
    ("bash_tool", {"cmd": "ls"}, "The known fields are command, "),
    ("bash_tool", {"command": "a\0b"}, "NUL"),
    ("bash_tool", {"command": "ls", "timeout_s": "5"}, "timeout_s must be a number from 1"),
    ("bash_tool", {"command": "ls", "user": "a b"}, "user must be"),
    ("bash_tool", {"command": "ls", "session": 5}, "session must be a string"),
    ("terminal", {"action": "poke"}, '"start", "type", "read", "end" or "list"'),
    ("terminal", {"action": "read"}, "needs an id"),
    ("terminal", {"action": "type", "id": "x"}, "needs text or keys"),
    ("terminal", {"action": "type", "id": "x", "command": "ls"}, "takes no command"),
    ("terminal", {"action": "start", "text": "ls"}, "takes no text"),
    ("terminal", {"action": "type", "id": "x", "keys": ["Return"]}, "one of Enter"),
    ("terminal", {"action": "read", "id": "x", "cursor": "5"}, "cursor must"),
])
def test_bad_arguments_are_explained(model, session, tool, arguments, words):
    failure = model.fails(tool, **arguments)
    assert failure["error"]["code"] == "invalid_argument" and words in failure["text"]
    assert failure["session"] == session.id
