"""Which of MCP's tools each caller gets, those that are off by default, and the registry's."""

import json
import socket
import tempfile
from pathlib import Path

import jsonschema
import pytest

from callers import with_key, with_token
from fixtures import finish
from harness import Daemon, Session, wait_for
from mcp_tools import ALL_ON, Model, model_in
from mcp_wire import STATELESS, live_sessions
from rendering import picture
from tools import Tool

FOR_A_TOKEN = {"bash_tool", "execute_code", "view", "create_file", "str_replace", "apply_patch",
               "terminal"}
SWITCHED = {"create_session", "destroy_session", "publish_tool"}
INVALID_PARAMS = -32602
DOUBLE = {"name": "double", "description": "Doubles n.", "language": "python",
          "code": "def run(input):\n    return 2 * input['n']\n",
          "input_schema": {"type": "object", "properties": {"n": {"type": "number"}}},
          "tests": [{"input": {"n": 1}, "output": 2}]}


@pytest.fixture(scope="module")
def admin(scratch):
    """A client of a daemon that has all tools on."""
    directory = Path(tempfile.mkdtemp(dir=scratch))
    (directory / "secret").write_text("only-for-the-upstream")
    (directory / "secret").chmod(0o600)
    with socket.create_server(("127.0.0.1", 0)) as server:
        upstream = {"name": "service", "url": f"http://127.0.0.1:{server.getsockname()[1]}",
                    "secret_file": str(directory / "secret"), "header": {"name": "x-key"}}
        started = Daemon(directory, f"{ALL_ON}upstreams: {json.dumps([upstream])}").start()
        yield started.api
        finish(started)


@pytest.fixture
def agent(admin, request):
    """An agent in a tenant of its own."""
    return with_key(admin, "agent", request.node.name[5:40])


def is_unknown(model, name):
    return model.error("tools/call", {"name": name})["code"] == INVALID_PARAMS


def test_the_default_tools(api):
    model = Model(api)
    assert set(model.tools()) == FOR_A_TOKEN | {"share"}
    assert api.call("GET", "/v1/sessions").ok()["sessions"] == []
    for name in [*SWITCHED, "no_such_tool", "", "_", "_view", "view\0", "x" * 5000, 5, None]:
        assert is_unknown(model, name)
    assert model.error("tools/call", {"name": "view", "arguments": []})["code"] == INVALID_PARAMS
    assert model.result("tools/call", {"name": "view"})["isError"]


def test_each_tool_describes_itself(agent):
    model = Model(agent)
    tools = model.tools()
    assert set(tools) == FOR_A_TOKEN | SWITCHED | {"share"}
    assert [name for name in tools if tools[name]["annotations"]["readOnlyHint"]] == ["view"]
    for name, tool in tools.items():
        schema = tool["inputSchema"]
        assert tool["title"] and 0 < len(tool["description"]) < 400
        assert {"session", "description"} <= set(schema["properties"])
        assert "session" not in schema["required"]
        assert all(each["description"] for each in schema["properties"].values())
        known = model.refused("invalid_argument", name, unheard_of=1).split("known fields are ")[1]
        assert known.split(".")[0].split(", ") == list(schema["properties"])
    jsonschema.validate(DOUBLE, tools["publish_tool"]["inputSchema"])


def test_the_session_argument(admin, agent):
    one, other, foreign = agent.create(), agent.create(name="other"), admin.create()
    model = model_in(one)
    assert model.ok("create_file", path="f", file_text="x", session="other")["session"] == other.id
    assert other.read("f") == b"x"
    assert model.fails("view", path="f", session="")["session"] == one.id
    for name in ["missing", foreign.id]:
        model.refused("not_found", "bash_tool", command="true", session=name)
        model.refused("not_found", "destroy_session", session=name)
    model_in(foreign).refused("not_found", "destroy_session", session=one.id)


def test_a_token_has_only_its_session(agent):
    session, other = agent.create(), agent.create()
    model = Model(with_token(session).client)
    assert set(model.tools()) == FOR_A_TOKEN | {"destroy_session"}
    assert model.ok("bash_tool", command="true")["session"] == session.id
    model.refused("not_found", "bash_tool", command="true", session=other.id)
    model.refused("not_found", "destroy_session", session=other.id)
    model.refused("forbidden", "share", path=".")
    model.refused("forbidden", "create_session")
    model.refused("forbidden", "publish_tool", **DOUBLE)


def test_a_viewer_only_looks(admin):
    session = admin.create()
    session.put("doc.pdf", picture("PDF"))
    session.put("image", picture("PNG"))
    session.sh("mkdir wide; cd wide; touch $(printf %0200d {1..400} | fold -w200)")
    terminal = model_in(session).ok("terminal", action="start", command="echo hi; cat")["id"]
    model = model_in(session, with_key(admin, "viewer"))
    assert set(model.tools()) == {"view", "terminal"}
    assert model.ok("view", path="image")["images"]
    assert model.ok("terminal", action="read", id=terminal, wait_for="hi")["found"]
    assert model.ok("view", path="wide")["full_text_path"] is None
    for tool, arguments in [
            ("bash_tool", {"command": "true"}), ("execute_code", {"code": "1"}),
            ("create_file", {"path": "f", "file_text": ""}), ("view", {"path": "doc.pdf"}),
            ("str_replace", {"path": "f", "old_str": "a", "new_str": ""}),
            ("apply_patch", {"patch": "x"}), ("share", {"path": "."}), ("destroy_session", {}),
            ("create_session", {}), ("terminal", {"action": "start"}),
            ("terminal", {"action": "end", "id": terminal}),
            ("terminal", {"action": "type", "id": terminal, "text": "x"})]:
        model.refused("forbidden", tool, **arguments)
    session.call("POST", "/stop").ok()
    model.refused("conflict", "view", path="image")
    assert session.get()["state"] == "stopped"


def test_a_new_session_has_no_more_than_the_models_own(admin):
    admin.call("PUT", "/v1/templates/rich", {
        "network": {"allow": ["allowed.test"]}, "credentials": ["service"]}).ok()
    own = admin.create(template="rich", network={"allow": []}, credentials=[], volume="own",
                       limits={"memory_mb": 256}, lifetime_s=600, env={"A": "b"})
    model = Model(admin, headers={"X-Hutch-Session": own.id}, template="rich", volume="own")
    for name in ["template", "limits", "network", "credentials", "volume", "env"]:
        model.refused("invalid_argument", "create_session", **{name: {}})
    made = Session(admin, model.ok("create_session", name="second")["session"])
    record, original = made.get(), own.get()
    for name in ["template", "limits", "network", "credentials", "lifetime_s", "env"]:
        assert record[name] == original[name]
    assert (record["name"], record["volume"]) == ("second", None)
    model.refused("name_in_use", "create_session", name="second")
    assert model.ok("destroy_session", session="second")["session"] == made.id
    assert made.get()["state"] == "ended" and own.get()["state"] == "running"


def test_destroying_ones_own_session(agent):
    model = Model(agent)
    assert "no session yet" in model.refused("not_found", "destroy_session")
    first = model.ok("create_file", path="f", file_text="")["session"]
    assert model.ok("destroy_session")["session"] == first
    assert model.fails("view", path="f")["session"] not in (first, None)


@pytest.mark.parametrize("less, words", [
    ({"network": {"allow": ["allowed.test:443"]}}, "a wider network"),
    ({"limits": {"pids": 100}}, "higher limits"),
    ({"credentials": []}, "more credentials"),
    ({"env": {"SECRET": None}}, "other variables"),
    ({"template": "rootless"}, "more rights")])
def test_a_model_gains_nothing_by_destroying_its_session(admin, less, words):
    rich = {"network": {"allow": ["allowed.test"]}, "credentials": ["service"],
            "env": {"SECRET": "s"}}
    admin.call("PUT", "/v1/templates/remade", rich).ok()
    admin.call("PUT", "/v1/templates/rootless", {**rich, "allow_root": False}).ok()
    own = admin.create(**{"name": "own", "template": "remade", **less})
    model = Model(admin, headers={"X-Hutch-Session": "own"}, template="remade")
    for named in ["", "own", own.id]:
        assert words in model.refused("forbidden", "destroy_session", session=named)
    assert own.get()["state"] == "running"
    model_in(own).ok("destroy_session")
    admin.create(name="own", template="remade", network={"allow": ["*.test"]})
    model.ok("destroy_session")


def test_a_variable_that_was_withheld_stays_so(admin):
    admin.call("PUT", "/v1/templates/secret", {"env": {"SECRET": "s", "OPEN": "o"}}).ok()
    for value in [None, "lesser"]:
        model = model_in(admin.create(template="secret", env={"SECRET": value}))
        made = model.ok("create_session")["session"]
        assert model.bash("echo $OPEN-$SECRET", session=made) == f"o-{value or ''}\n"
        assert "other variables" in model.refused("forbidden", "publish_tool", **DOUBLE)


@pytest.mark.parametrize("gain", ["root", "mount"])
def test_what_a_template_has_gained_since_is_out_of_reach(own_daemon, scratch, gain):
    daemon = own_daemon(ALL_ON)
    shown = Path(tempfile.mkdtemp(dir=scratch))
    shown.chmod(0o755)
    (daemon.directory / "templates").mkdir()

    def write(**fields):
        (daemon.directory / "templates/grown.yaml").write_text(json.dumps(fields))
        assert daemon.api.call("POST", "/v1/reload").ok()["warnings"] == []

    write(allow_root=False)
    model = Model(daemon.api, template="grown")
    model.bash("true")
    write(allow_root=gain == "root",
          mounts=[{"source": str(shown), "target": "/shown"}] * (gain == "mount"))
    for tool, arguments in [("create_session", {}), ("destroy_session", {}),
                            ("publish_tool", DOUBLE)]:
        assert "more rights" in model.refused("forbidden", tool, **arguments)


def test_a_failed_creation_names_no_session_that_does_not_exist(agent):
    agent.create(name="taken")
    failure = Model(agent).fails("create_session", name="taken")
    assert (failure["error"]["code"], failure["session"]) == ("name_in_use", None)


def count_events(client, kind):
    return len(client.call("GET", "/v1/events", type=kind, limit=1000).ok()["events"])


def test_a_session_whose_creation_is_cancelled_is_removed(admin):
    owner = with_key(admin, "admin", "cancelled-creation")
    model = Model(owner, "2025-03-26")
    call = model.message("tools/call", {"name": "create_session"})
    reply = model.post([call, {"jsonrpc": "2.0", "method": "notifications/cancelled",
                               "params": {"requestId": call["id"]}}])
    assert b"data:" not in reply.data
    wait_for(lambda: count_events(owner, "session.ended") == 1, "the session to end")
    wait_for(lambda: not live_sessions(owner), "the session to go")


def test_cancelling_a_publication_ends_its_tests_and_stores_nothing(admin):
    owner = with_key(admin, "admin", "cancelled-publication")
    connection = Model(owner, STATELESS).begin(
        "publish_tool", **{**DOUBLE, "code": "import time\ndef run(input):\n    time.sleep(600)\n"})
    connection.getresponse().close()
    wait_for(lambda: count_events(owner, "session.created"), "the tests to start")
    connection.close()
    wait_for(lambda: count_events(owner, "session.ended") == count_events(owner, "session.created"),
             "the tests to end")
    assert owner.call("GET", "/v1/tools").ok()["tools"] == []


def test_publishing(admin):
    model = model_in(admin.create())
    failed = model.fails("publish_tool", **{**DOUBLE, "tests": [{"input": {}}]})
    assert "Error (tests, test 1, line 2): KeyError" in failed["text"]
    published = model.ok("publish_tool", **DOUBLE)
    assert published["state"] == "pending" and "once an admin approves" in published["text"]
    assert "double" not in model.tools() and is_unknown(model, "double")
    Tool(admin, "double").approve(published["version"]).ok()
    assert model.tools()["double"]["description"] == "Doubles n."
    assert model.ok("double", n=21)["output"] == 42
    assert "built-in" in model.refused("invalid_argument", "publish_tool",
                                       **{**DOUBLE, "name": "view"})
    Tool(admin, "double").delete().ok(204)


def test_a_published_tool_has_no_more_than_the_models_session(admin):
    admin.call("PUT", "/v1/templates/open", {"network": {"allow": ["allowed.test"]}}).ok()
    admin.call("PUT", "/v1/templates/trusted", {"credentials": ["service"]}).ok()
    model = model_in(admin.create(template="open", network={"allow": []}))
    for name in ["template", "network", "allowed_roles"]:
        model.refused("invalid_argument", "publish_tool", **DOUBLE, **{name: "x"})
    model.ok("publish_tool", **DOUBLE)
    record = Tool(admin, "double").get()
    assert (record["template"], record["network"]) == ("open", {"allow": []})
    Tool(admin, "double").delete().ok(204)
    for fields, words in [({"limits": {"pids": 100}}, "higher limits"),
                          ({"template": "trusted", "credentials": []}, "more credentials")]:
        assert words in model_in(admin.create(**fields)).refused("forbidden", "publish_tool",
                                                                 **DOUBLE)


def test_registry_tools(admin):
    owner = with_key(admin, "admin", "registry")
    Tool(owner, "view").ready("""
        import time
        def run(input):
            print("printed")
            time.sleep(input.get("wait", 0))
            return {"long": "x" * 40000} if input.get("long") else {**input, "r": 1 / input["n"]}
        """, input_schema={"$schema": "http://json-schema.org/draft-04/schema#",
                           "additionalProperties": False,
                           "properties": {"n": {"type": "integer"}, "long": True, "wait": True,
                                          "never": False, "description": {"type": "string"}}})
    Tool(owner, "secret").ready(allowed_roles=["admin"])
    agent = with_key(admin, "agent", "registry")
    session = agent.create()
    model = model_in(session)
    tools = model.tools()
    assert tools["view"]["annotations"]["readOnlyHint"] and "secret" not in tools
    schema = tools["_view"]["inputSchema"]
    assert schema["type"] == "object" and schema["properties"]["long"] == {}
    assert schema["properties"]["never"] == {"not": {}} and "session" in schema["properties"]

    called = model.ok("_view", n=3, description="mine", session=session.id)
    assert called["session"] == session.id and called["output"]["description"] == "mine"
    assert called["text"].endswith(f'"r":{1 / 3}}}\n[stdout]\nprinted\n')
    assert Model(owner).ok("secret", description="ignored")["output"] == {}
    failure = model.fails("_view", n=0)
    assert failure["text"].count("ZeroDivisionError") == 1 and "[exit code 1]" in failure["text"]
    assert "integer" in model.refused("invalid_argument", "_view", n="3")
    model.refused("not_found", "_view", n=1, session="missing")
    cut = Model(agent).ok("_view", long=True)
    assert "output" not in cut
    assert b"x" * 40000 in Session(agent, cut["session"]).read(cut["full_text_path"])

    model.refused("forbidden", "secret")
    model_in(session, with_key(admin, "viewer", "registry")).refused("forbidden", "_view", n=1)
    for stranger in [with_token(session).client, with_key(admin, "agent", "stranger")]:
        assert "_view" not in Model(stranger).tools() and is_unknown(Model(stranger), "_view")

    made, calls = count_events(owner, "session.created"), count_events(owner, "tool.called")
    connection = model.begin("_view", n=1, wait=600)
    wait_for(lambda: count_events(owner, "session.created") > made, "the tool to start")
    connection.close()
    wait_for(lambda: count_events(owner, "tool.called") > calls, "the tool to end")
