"""Sub-agents, with a fake CLI. apps/test_agent_clis.py has the real ones."""

import json
import subprocess
import tempfile

import pytest

from agents import FAKE, OFFERS_FAKE, UPSTREAM
from audit import events
from callers import with_key
from command_line import Hutch
from fixtures import finish
from harness import SANITIZED, Daemon, wait_for
from mcp_tools import Model, model_in
from tools import Tool
from upstreams import BROKER, configuration

SLEEP = "sleep 4321"
LOST = "a line after its last message was too large or not valid JSON"
ECHO = "import json, sys; print(json.dumps({'is': 'say', 'of': sys.stdin.buffer.read().decode()}))"
ADAPTERS = {
    "fake": FAKE,
    "echo": {"upstreams": [{"name": "model"}], "command": ["python3", "-c", ECHO],
             "lines": [{"text": "of"}]},
    "limited": {**FAKE, "max_turns": ["--turns={max_turns}"], "env": {"BASE": "{url}", "A": "1"},
                "upstreams": [{"name": "openai", "env": {"ONE": "{url}"}},
                              {"name": "model", "env": {"TWO": "{url}"}}]},
    "moved": {"extends": "codex", "command": ["/nowhere/codex"], "upstreams": [{"name": "model"}]},
    "opencode": None,
}


@pytest.fixture(scope="module")
def daemon(scratch):
    started = Daemon(tempfile.mkdtemp(dir=scratch), configuration(
        UPSTREAM, {**UPSTREAM, "name": "openai"}, agents=ADAPTERS)).start()
    yield started
    finish(started)


@pytest.fixture
def session(api):
    return api.create(credentials=["model"])


def ask(session, task, cli="fake", **fields):
    return session.call("POST", "/agents", {"cli": cli, "task": task, **fields})


def test_a_task_gives_text_usage_and_events(api, session):
    result = ask(session, """say first; line used [1,2,3]; echo noise; echo; echo warned >&2
        echo hi >made; line used [10,20,30]; printf '{"is": "say", "of": "last"}'""",
                 track_changes=True, model="m").ok()
    usage = {"input_tokens": 33, "cached_input_tokens": None, "output_tokens": 33, "scope": "call"}
    assert result.pop("changes")["created"] == ["/workspace/made"] and result.pop("duration_ms")
    assert result == {
        "ok": True, "status": "completed", "text": "last", "text_dropped_bytes": 0, "hint": None,
        "conversation_id": "talk-1", "usage": usage, "failure": None, "skipped_lines": 1,
        "exit_code": 0, "stderr": "warned\n"}
    started, finished = events(api, session=session.id, type="agent.*")
    assert (started["type"], started["data"]["resumed"]) == ("agent.started", False)
    assert finished["data"] == {"process_id": started["data"]["process_id"], "cli": "fake",
                                "model": "m", "status": "completed", "error": None, "usage": usage}
    assert "noise" not in json.dumps(events(api, session=session.id))


def test_fields_become_arguments_and_variables(api, session):
    assert ask(session, 'say "$* $USER $PWD"', model="a/b[1m]", conversation_id="talk-1",
               user="root", cwd="/tmp").ok()["text"] == \
        f"{BROKER}/model/v1 --model a/b[1m] --resume=talk-1 root /tmp"
    task = 'line turn 0; say "$*,$BASE,$ONE,$TWO,$A"'
    assert ask(session, task, "limited", max_turns=1, env={"A": "2"}).ok()["text"] == \
        f"{BROKER}/model/v1 --turns=1,{BROKER}/model,,{BROKER}/model,2"
    both = api.create(credentials=["model", "openai"])
    assert ask(both, task, "limited").ok()["text"] == \
        f"{BROKER}/openai/v1,{BROKER}/openai,{BROKER}/openai,{BROKER}/model,1"


def test_the_task_stays_text(session):
    for task in ["--help", "$(touch made); `touch made` {url} {model}\r\n\ufeffé😀", "é" * 2 ** 19]:
        assert ask(session, task, "echo").ok()["text"] == task
    assert session.sh("ls") == ""


@pytest.mark.parametrize("fields, said", [
    ({"cli": "opencode"}, "This daemon has: claude, codex, fake, echo, limited, moved."),
    ({"task": " \n"}, "blank"),
    ({"task": "x" * (2 ** 20 + 1)}, "1048576"),
    ({"model": "--help"}, "must start with a letter"),
    ({"conversation_id": "a b"}, "conversation_id"),
    ({"max_turns": 0}, "max_turns"),
    ({"cli": "echo", "model": "m"}, 'echo cannot honour "model"'),
    ({"cli": "echo", "conversation_id": "c"}, 'echo cannot honour "conversation_id"'),
    ({"cli": "moved", "max_turns": 1}, "bound the work with timeout_ms"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_honoured_is_refused(session, fields, said):
    error = ask(session, **{"task": "touch made", **fields}).error(400, "invalid_argument")
    assert said in error["message"] + error.get("hint", "") and session.sh("ls") == ""


def test_a_missing_upstream_or_program_says_what_to_do(session):
    assert '"credentials": ["openai"]' in ask(session, "x", "codex").error(403, "forbidden")["hint"]
    error = ask(session, "x", "claude", stream=True).error(403, "forbidden")
    assert "anthropic" in error["message"] and '"upstreams"' in error["hint"]
    error = ask(session, "x", "moved").error(501, "unsupported")
    assert "not installed" in error["message"] and "/nowhere/codex" in error["message"]
    assert "npm install --global @openai/codex" in error["hint"]
    assert ask(session, "x", "moved", stream=True).lines[-1]["error"] == error
    session.delete()
    ask(session, "x").error(410, "session_ended")


@pytest.mark.parametrize("task, failure", [
    ("say half; line fail '\"no quota\"'", "no quota"),
    ("say half; line fail 5", "it gave no cause"),
    ("say half; no-such-program", "it exited with 127"),
    ("say half; kill -SEGV $$", "it was killed by SIGSEGV"),
    ("echo plain text", "it printed no answer that its adapter can read"),
    ("say half; printf '{\"is\": \"say\", \"of\": \"cut'", LOST),
    ("say half; printf '{\"is\": \"say\", \"of\": \"%9000000s\"}\\n'; line used [1]", LOST),
])
def test_failures(session, task, failure):
    result = ask(session, task).ok()
    assert (result["ok"], result["status"], result["failure"]) == (False, "failed", failure)


def test_what_is_lost_before_the_answer_or_is_no_json_fails_nothing(session):
    result = ask(session, "echo '{'; say done; echo bye; printf '%9000000s\\n' x | tr ' ' x").ok()
    assert (result["ok"], result["text"], result["skipped_lines"]) == (True, "done", 3)


def test_half_of_a_surrogate_pair_does_not_lose_its_line(session):
    """JavaScript prints one where it has cut a string within an emoji."""
    task = r"say half; say '\ud83d\ude00 \ud83d \uDE00\ud83d\ud83d\uDE00 \\ud83d \ud83d'"
    assert ask(session, task).ok()["text"] == "😀 \ufffd \ufffd\ufffd😀 \\ud83d \ufffd"
    failed = ask(session, r"""say half; line fail '"no \ud83d"'""").ok()
    assert (failed["status"], failed["failure"]) == ("failed", "no \ufffd")
    assert ask(session, r"""printf %s '{"\ud83d\ud' """).ok()["skipped_lines"] == 1


def test_limits_and_a_lost_conversation_end_the_work(session):
    cut = ask(session, f"say 1; line turn 0; say 2; line turn 0; say 3; {SLEEP}", max_turns=2).ok()
    assert (cut["status"], cut["text"], cut["conversation_id"]) == ("max_turns", "2", "talk-1")
    assert ask(session, "line turn 0; line spent '\"true\"'; say 2", max_turns=2).ok()["ok"]
    assert ask(session, "line spent true").ok()["status"] == "max_turns"
    late = ask(session, f"line note '\"retrying\"'; setsid {SLEEP} & {SLEEP}", timeout_ms=2000).ok()
    assert (late["status"], late["failure"]) == ("timeout", "retrying")
    assert "conversation_id" in late["hint"]
    lost = ask(session, SLEEP, conversation_id="other").error(404, "not_found")
    assert 'no conversation "other"' in lost["message"]
    wait_for(lambda: SLEEP not in session.commands(), "the work to end")


def test_progress_comes_as_it_is_made(session):
    connection = session.send("POST", "/agents", {"cli": "fake", "stream": True, "task": """
        line tools '[{"name": "ls", "words": ["-l"]}, {"name": "x", "hidden": 1}, {"name": "pwd"}]'
        until [ -e go ]; do sleep 0.02; done; say done"""})
    lines = (line for line in map(json.loads, connection.getresponse()) if line["type"] != "ping")
    assert next(lines)["type"] == "start"
    for kind, text in [("conversation", "talk-1"), ("tool", "ls: -l"), ("tool", "pwd")]:
        assert next(lines) == {"type": "progress", "kind": kind, "text": text}
    session.put("go", b"")
    assert [(line["type"], line["text"]) for line in lines] == [("progress", "done"),
                                                                ("result", "done")]
    connection.close()


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_ends_the_work(api, session, stream):
    connection = session.send("POST", "/agents", {
        "cli": "fake", "stream": stream, "task": f"{SLEEP} & yes \"$(say more)\""})
    wait_for(lambda: SLEEP in session.commands(), "the work to start")
    connection.close()
    finished, = wait_for(lambda: events(api, session=session.id, type="agent.finished"), "its end")
    assert finished["data"]["status"] == "cancelled"
    wait_for(lambda: SLEEP not in session.commands(), "the work to end")


def test_the_end_of_the_session_ends_the_stream(session):
    connection = session.send("POST", "/agents", {"cli": "fake", "stream": True, "task": SLEEP})
    wait_for(lambda: SLEEP in session.commands(), "the work to start")
    session.delete()
    last = json.loads(connection.getresponse().read().splitlines()[-1])
    assert last["type"] in ("result", "error") and not last.get("ok")
    connection.close()


def test_hostile_output_is_bounded(daemon, session):
    before_kb = daemon.memory_kb("VmHWM")
    *progress, result = ask(session, r"""
        head -c 200M /dev/zero; echo
        line say "$(printf '[%.0s' {1..50000})"; line say "[$(seq -s, 200000)]"; echo 7
        line tools "[$(yes '{"name": "t"},' | head -9999 | tr -d '\n') 0]"
        line used '[9007199254740991, 9223372036854775807, -1]'; line used '["1", 1.5, null]'
        line id '"talk-2"'; line say 5; seq 100000 >&2
        say "$(printf '\377')\u0000$(yes é | head -9999 | tr -d '\n')"
        """, stream=True, max_output_bytes=9).lines[1:]
    assert (result["text"], result["text_dropped_bytes"]) == ("\ufffd\0éé", 19994)
    assert (result["conversation_id"], result["skipped_lines"]) == ("talk-1", 4)
    usage = result["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (2 ** 53 - 1, None)
    assert len(result["stderr"]) <= 4096 and len(progress) < 300
    assert progress[-1]["text"] == "\ufffd\0" + "é" * 1022
    assert SANITIZED or daemon.memory_kb("VmHWM") - before_kb < 64 * 1024


@pytest.mark.parametrize("change, said", [
    ({"comand": ["x"]}, '"command"'),
    ({"command": None}, '"command" is required'),
    ({"extends": "cursor"}, "no such adapter ships"),
    ({"command": ["x", "{task}"]}, "the task is standard input"),
    ({"upstreams": [{"name": "a", "env": {"A": "{uri}"}}]}, "{uri}"),
    ({"model": ["--model"]}, '"model" must have {model}'),
    ({"lines": [{"text": "a"}]}, '"resume" needs a rule'),
    ({"lines": [{"conversation_id": "a"}]}, '"message" or "text"'),
    ({"lines": [{"when": {"a": 1}}]}, '"lines[0]" takes nothing'),
    ({"lines": [{"text": "a", "where": {}}]}, 'without "each"'),
    ({"lines": [{"text": "a..b"}]}, "like item.text"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_wrong_adapter_is_reported_and_changes_nothing(daemon, session, change, said):
    good = daemon.config_path.read_text()
    daemon.config_path.write_text(configuration(UPSTREAM, agents={"fake": {**FAKE, **change}}))
    try:
        checked = subprocess.run([*daemon.arguments(), "--check"], capture_output=True, text=True)
        message = daemon.api.call("POST", "/v1/reload").error(400, "invalid_argument")["message"]
    finally:
        daemon.config_path.write_text(good)
    assert said in message and "fake" in message
    assert checked.returncode != 0 and message in checked.stdout + checked.stderr
    assert ask(session, "say still").ok()["ok"]


def test_a_task_outlasts_a_reload_and_not_a_restart(own_daemon):
    daemon = own_daemon(configuration(UPSTREAM, agents={"codex": FAKE}))
    session = daemon.api.create(credentials=["model"])
    connection = session.send("POST", "/agents", {
        "cli": "codex", "task": "touch began; until [ -e go ]; do sleep 0.02; done; say old"})
    session.sh("until [ -e began ]; do sleep 0.02; done")
    daemon.config_path.write_text(
        configuration(UPSTREAM, agents={"codex": ADAPTERS["echo"], "fake": FAKE}))
    (daemon.directory / "templates").mkdir()
    (daemon.directory / "templates/odd.yaml").write_text("agents: [codex, kodex]")
    warning, = daemon.api.call("POST", "/v1/reload").ok()["warnings"]
    assert "odd" in warning and "kodex" in warning
    session.put("go", b"")
    assert json.load(connection.getresponse())["text"] == "old"
    connection.close()
    assert ask(session, "new", "codex").ok()["text"] == "new"

    offering = daemon.api.create(template="odd")
    connection = session.send("POST", "/agents", {"cli": "fake", "task": SLEEP})
    wait_for(lambda: SLEEP in session.commands(), "the work to start")
    daemon.restart()
    connection.close()
    wait_for(lambda: SLEEP not in session.commands(), "the work to end")
    cli = model_in(offering).tools()["sub_agent"]["inputSchema"]["properties"]["cli"]
    assert cli["enum"] == ["codex"]


def test_mcp_offers_what_the_template_names(api, session):
    assert "sub_agent" not in model_in(session).tools()
    model_in(session).refused("unsupported", "sub_agent", task="say no")
    api.call("PUT", "/v1/templates/team", {**OFFERS_FAKE, "agents": ["fake", "codex"]}).ok()
    offering = api.create(template="team")
    model = model_in(offering)
    assert "fake: It runs its task." in json.dumps(model.tools()["sub_agent"])
    done = model.ok("sub_agent", task='say "$2 $3 $4"', model="m", conversation_id="talk-1")
    assert done["text"].startswith("--model m --resume=talk-1\n")
    assert "conversation_id: talk-1" in done["text"] and done["usage"]["scope"] == "call"
    failed = model.fails("sub_agent", task="echo why >&2; exit 3")["text"]
    assert "exited with 3" in failed and "why" in failed
    assert "raise timeout_s" in model.fails("sub_agent", task=SLEEP, timeout_s=1)["hint"]
    unlisted = model.refused("invalid_argument", "sub_agent", task="x", cli="echo")
    assert '["fake", "codex"]' in unlisted
    model.refused("forbidden", "sub_agent", task="x", cli="codex")
    assert "sub_agent" in model_in(offering.fork()[0]).tools()
    assert "sub_agent" not in model_in(offering.fork(template="default")[0]).tools()


def test_a_long_answer_does_not_undo_a_stop(api):
    api.call("PUT", "/v1/templates/team", OFFERS_FAKE).ok()
    session = api.create(template="team")
    connection = model_in(session).begin("sub_agent", task=f"say $(seq -s, 20000); {SLEEP}")
    wait_for(lambda: SLEEP in session.commands(), "the work to start")
    session.call("POST", "/stop").ok()
    answer = connection.getresponse().read().decode()
    connection.close()
    assert session.get()["state"] == "stopped"
    assert "19999,20000" in answer and "paused or stopped" in answer


def test_a_registry_tool_keeps_its_name_where_the_built_in_one_is_not_offered(api):
    owner = with_key(api, "admin", "named")
    for name in ["sub_agent", "computer"]:
        Tool(owner, name).ready()
        model = Model(owner)
        assert model.tools()[name]["description"] == "For a test."
        assert f"_{name}" not in model.tools()
        assert model.ok(name, n=1)["output"] == model.ok(f"_{name}", n=1)["output"] == {"n": 1}
    api.call("PUT", "/v1/templates/team", {**OFFERS_FAKE, "agents": ["fake", "fake"]}).ok()
    offering = owner.create(template="team")
    model = model_in(offering)
    assert model.tools()["sub_agent"]["inputSchema"]["properties"]["cli"]["enum"] == ["fake"]
    assert "_sub_agent" in model.tools() and model.ok("_sub_agent", n=1)["output"] == {"n": 1}
    assert Model(owner).ok("sub_agent", task="say hi", session=offering.id)["status"] == "completed"
    model.refused("unsupported", "sub_agent", task="say hi", session=owner.create().id)


def test_the_command(daemon, session):
    hutch = Hutch(daemon.directory, HUTCH_STATE_DIR=daemon.state)
    out, err = hutch.call("agent", session.id, "--model", "m", "fake", "-",
                          stdin=rb'say "\u001b[2J"; say "$3\nend"')
    assert out == b"m\nend\n" and err.endswith(b"hutch: message: m\nhutch: message: end\n")
    assert b"conversation: talk-1" in err and b"[2J" in err and b"\x1b" not in err
    assert "failed: it exited with 3" in hutch.fails("agent", session.id, "fake", "exit 3", code=1)
    assert hutch.json("agent", session.id, "echo", "hello")["text"] == "hello"
    assert len(hutch.call("agent", session.id, "fake", 'say "$(printf %2000000s)"')[0]) == 2000001
    assert "npm install" in hutch.fails("agent", session.id, "moved", "x")
