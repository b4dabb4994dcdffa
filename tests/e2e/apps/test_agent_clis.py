"""The real coding CLIs, with the adapters that ship, against a scripted model. No session here has
a network rule, so the broker is all that they can reach."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from audit import events
from fixtures import finish
from harness import BUILD, PATIENCE, Daemon
from scripted_model import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Model
from upstreams import Server, configuration, places_with

SECRET = "sk-the-real-0ne-4711"
TASK = "/context --help $(touch shell) and add a line to notes.txt"
WRITE = [("I will add it.", "echo written >>notes.txt"), ("It is there.", None)]
# The packages' install scripts would make the last two links, but they run the program too.
LINKS = """set -e; mkdir -p /opt/bin; cd /opt/clis/node_modules
ln -s $PWD/.bin/codex /opt/bin
ln -s $(ls -d $PWD/opencode-linux-*/bin/opencode | grep -v musl | head -1) /opt/bin
ln -s $(ls -d $PWD/@anthropic-ai/claude-code-linux-*/claude | grep -v musl) /opt/bin"""


@pytest.fixture(scope="module")
def rig(scratch):
    packages = BUILD / "agent-clis"
    assert (packages / "installed").exists(), f"`make test-apps` installs the CLIs in {packages}"
    directory = Path(tempfile.mkdtemp(dir=scratch))
    (directory / "secret").write_text(SECRET)
    (directory / "templates").mkdir()
    (directory / "templates/clis.yaml").write_text(json.dumps({
        "mounts": [{"source": str(packages.resolve()), "target": "/opt/clis"}],
        "env": {"PATH": "/opt/bin:/usr/local/bin:/usr/bin:/bin"}}))
    model = Model(SECRET)
    with Server(model) as server:
        common = {"url": server.url, "secret_file": directory / "secret"}
        daemon = Daemon(directory, configuration(
            {"name": "anthropic", **common, "header": {"name": "x-api-key"},
             "paths": ["/v1/messages/**"]},
            {"name": "openai", **common, "header": {"name": "Authorization", "prefix": "Bearer"},
             "paths": ["/v1/responses/**"]}))
        yield daemon.start(), model
        finish(daemon)
    shutil.rmtree(directory)


class Bench:
    def __init__(self, daemon, model, cli, upstream):
        self.model, self.cli = model, cli
        self.session = daemon.api.create(template="clis", credentials=[upstream])
        self.session.sh(LINKS, user="root")

    def ask(self, steps, task=TASK, **fields):
        self.model.steps, self.model.turns = list(steps), []
        return self.session.call("POST", "/agents", {
            "cli": self.cli, "task": task, "timeout_ms": int(100000 * PATIENCE), **fields})

    def heard(self, turn):
        return json.dumps(self.model.turns[turn])


@pytest.fixture
def bench(rig):
    made = []

    def make(cli, upstream):
        made.append(Bench(*rig, cli, upstream))
        return made[-1]

    yield make
    for one in made:
        one.session.delete()


def usage(turns, scope):
    return {"input_tokens": INPUT_TOKENS * turns, "cached_input_tokens": CACHED_TOKENS * turns,
            "output_tokens": OUTPUT_TOKENS * turns, "scope": scope}


@pytest.mark.parametrize("cli, upstream, model, scope", [
    ("claude", "anthropic", "claude-sonnet-4-6", "call"),
    ("codex", "openai", "gpt-5.5", "conversation"),
    ("opencode", "openai", "openai/gpt-5.5", "call"),
])
def test_a_task_is_done_and_resumed(rig, bench, cli, upstream, model, scope):
    at = bench(cli, upstream)
    start, *progress, first = (line for line in at.ask(WRITE, stream=True, model=model).lines
                               if line["type"] != "ping")
    assert (start["type"], first["type"]) == ("start", "result"), first
    assert (first["ok"], first["text"]) == (True, "It is there."), first
    assert at.session.sh("ls; cat notes.txt") == "notes.txt\nwritten\n"
    assert TASK in at.heard(0) and first["usage"] == usage(2, scope)
    assert [line["kind"] for line in progress] == ["conversation", "message", "tool", "message"]
    assert progress[0]["text"] == first["conversation_id"]
    assert "echo written" in progress[2]["text"]

    at.session.call("POST", "/stop").ok()
    second = at.ask([("As I said.", None)], "What did you do?", model=model,
                    conversation_id=first["conversation_id"]).ok()
    assert (second["ok"], second["text"]) == (True, "As I said."), second
    assert second["conversation_id"] == first["conversation_id"]
    assert all(said in at.heard(0) for said in [TASK, "echo written", "It is there.", "What did"])
    assert at.model.turns[0]["model"] == model.split("/")[-1]
    assert second["usage"] == usage(1 if scope == "call" else 3, scope)
    assert places_with(rig[0], at.session, SECRET.encode()) == set()
    assert events(rig[0].api, session=at.session.id, type="upstream.refused") == []


@pytest.mark.parametrize("cli", ["claude", "opencode"])
def test_the_turn_limit_as_root_and_then_a_models_error(bench, cli):
    at = bench(cli, "anthropic")
    steps = [("One.", "echo 1 >>turns"), ("Two.", "echo 2 >>turns"), ("", "sleep 9; rm turns")]
    cut = at.ask(steps, max_turns=2, user="root").ok()
    assert (cut["ok"], cut["status"], cut["text"]) == (False, "max_turns", "Two."), cut
    assert at.session.read("turns") == b"1\n2\n" and cut["usage"] == usage(2, "call")
    failed = at.ask([], "Go on.", conversation_id=cut["conversation_id"], user="root").ok()
    assert failed["status"] == "failed" and "the script has ended" in failed["failure"], failed
    assert "echo 2" in at.heard(0)


def test_codexs_default_model_and_what_it_cannot_do(bench):
    at = bench("codex", "openai")
    assert at.ask(WRITE).ok()["ok"] and at.session.read("notes.txt") == b"written\n"
    assert "max_turns" in at.ask(WRITE, max_turns=1).error(400, "invalid_argument")["message"]
    at.ask([("", "sleep 9")], conversation_id="unknown").error(404, "not_found")
    failed = at.ask([]).ok()
    assert failed["status"] == "failed" and "the script has ended" in failed["failure"], failed
