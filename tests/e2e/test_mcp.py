"""The transport at /mcp, and the messages of each revision."""

import base64
import json

import pytest

from audit import events as audit_events
from audit import head
from callers import Tenant, with_key
from harness import Client, Reply
from mcp_wire import REVISIONS, STATEFUL, STATELESS, Mcp, events, live_sessions

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
MISMATCH, UNSUPPORTED, REFUSED = -32020, -32022, -31000
BATCHING = "2025-03-26"


def refusal(reply):
    assert reply.json["jsonrpc"] == "2.0" and reply.json["error"]["message"]
    return reply.status, reply.json["error"]["code"]


@pytest.mark.parametrize("revision", REVISIONS[:-1])
def test_initialize_agrees_to_each_revision_and_makes_no_session(api, revision):
    mcp = Mcp(api, revision).initialize()
    assert mcp.greeting["protocolVersion"] == revision
    assert mcp.greeting["serverInfo"]["version"] == api.call("GET", "/v1/info").ok()["version"]
    assert set(mcp.greeting["capabilities"]) == {"tools", "resources", "prompts", "completions",
                                                 "logging", "extensions"}
    assert mcp.result("ping") == {}
    for method in ("tools", "resources", "prompts", "skills"):
        assert list(mcp.result(f"{method}/list")) == [method]
    assert live_sessions(api) == []
    assert "42" in mcp.sh("echo $((6 * 7))")


@pytest.mark.parametrize("asked", ["1999-01-01", "2099-01-01", STATELESS, ""])
def test_initialize_offers_its_newest_for_any_other(api, asked):
    mcp = Mcp(api, headers={"MCP-Protocol-Version": None})
    assert mcp.result("initialize", {"protocolVersion": asked})["protocolVersion"] == STATEFUL
    assert mcp.error("initialize")["code"] == INVALID_PARAMS


def test_the_stateless_revision(api):
    mcp = Mcp(api, STATELESS)
    reply = mcp.post(mcp.message("server/discover"))
    assert "Mcp-Session-Id" not in reply.headers
    found = reply.ok()["result"]
    assert found["supportedVersions"] == REVISIONS[::-1] and "logging" not in found["capabilities"]
    for result in (found, mcp.result("tools/list"), mcp.result("resources/templates/list")):
        assert (result["resultType"], result["ttlMs"], result["cacheScope"]) == \
            ("complete", 0, "private")
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "hutch"
    called = mcp.tool("bash_tool", command="true")
    assert called["resultType"] == "complete" and "ttlMs" not in called


def test_the_instructions_are_the_sessions_prompt(api):
    api.call("PUT", "/v1/templates/small", {"limits": {"memory_mb": 123}}).ok()
    mcp = Mcp(api, template="small").initialize()
    before = mcp.greeting["instructions"]
    assert "123" in before
    assert before == mcp.session().call("GET", "/prompt").data.decode()
    assert before == Mcp(api, STATELESS, template="small").result("server/discover")["instructions"]
    named = Mcp(api, headers={"X-Hutch-Session": api.create(limits={"memory_mb": 234}).id})
    assert "234" in named.initialize().greeting["instructions"]


def test_a_method_that_the_revision_lacks(api):
    for method in ("server/discover", "resources/subscribe", "", "tools/list "):
        assert Mcp(api).error(method)["code"] == NO_METHOD
    mcp = Mcp(api, STATELESS)
    for method in ("initialize", "ping", "logging/setLevel", "nothing"):
        assert refusal(mcp.post(mcp.message(method))) == (404, NO_METHOD)


def test_the_logging_level(api):
    assert Mcp(api).result("logging/setLevel", {"level": "emergency"}) == {}
    for level in ("loud", 3, None):
        assert Mcp(api).error("logging/setLevel", {"level": level})["code"] == INVALID_PARAMS


@pytest.mark.parametrize("name", [0, -1, 2 ** 53 + 1, "", "é\n\0"])
def test_an_id_comes_back_as_it_was(api, name):
    assert Mcp(api).post({"jsonrpc": "2.0", "id": name, "method": "ping"}).ok() == \
        {"jsonrpc": "2.0", "id": name, "result": {}}


@pytest.mark.parametrize("body, code, name", [
    (b"{", PARSE_ERROR, None), (b'{"a": "\xff"}', PARSE_ERROR, None),
    (b"{} {}", PARSE_ERROR, None), ('{"id": 1}'.encode("utf-16"), PARSE_ERROR, None),
    (b"", INVALID_REQUEST, None), (b"5", INVALID_REQUEST, None), (b"null", INVALID_REQUEST, None),
    ({"id": 1, "method": "ping"}, INVALID_REQUEST, 1),
    ({"jsonrpc": "1.0", "id": 1, "method": "ping"}, INVALID_REQUEST, 1),
    ({"jsonrpc": "2.0", "id": 1}, INVALID_REQUEST, 1),
    ({"jsonrpc": "2.0", "id": 1, "method": "ping\0"}, INVALID_REQUEST, 1),
    ({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": [1]}, INVALID_REQUEST, 1),
    ({"jsonrpc": "2.0", "id": None, "method": "ping"}, INVALID_REQUEST, None),
    ({"jsonrpc": "2.0", "id": 1.5, "method": "ping"}, INVALID_REQUEST, None)])
def test_a_bad_message(api, body, code, name):
    reply = Mcp(api).post(body)
    assert refusal(reply) == (400, code) and reply.json["id"] == name


def test_a_byte_order_mark_and_line_ends_do_not_count(api):
    body = b'\xef\xbb\xbf{"jsonrpc": "2.0",\r\n"id": 1, "method": "ping", "params": null}\r\n'
    assert Mcp(api).post(body).ok()["result"] == {}


def test_a_body_past_the_limit_is_refused_at_once(api):
    reply = Mcp(api).post(None, {"Content-Length": str(10 * 2 ** 20 + 1)})
    assert refusal(reply) == (413, REFUSED) and reply.json["error"]["data"]["code"] == "too_large"


@pytest.mark.parametrize("revision", [STATEFUL, STATELESS])
def test_notifications_get_no_answer_and_do_no_work(api, revision):
    mcp = Mcp(api, revision)
    mcp.notify("notifications/unheard_of")
    mcp.notify("notifications/cancelled")
    mcp.notify("notifications/cancelled", requestId=99)
    mcp.notify("tools/call", name="bash_tool", arguments={"command": "true"})
    assert Mcp(api).post({"jsonrpc": "2.0", "id": 1, "result": {}}).status == 202
    assert live_sessions(api) == []


def test_batches(api):
    mcp = Mcp(api, BATCHING)
    note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = [mcp.bash_call("printf 'a\\nb'"), note, mcp.message("ping"), 7, mcp.message("nothing"),
             mcp.message("initialize", {"protocolVersion": BATCHING})]
    answers = {answer["id"]: answer for answer in mcp.post(batch, {"Accept": None}).ok()}
    assert "a\nb" in answers.pop(1)["result"]["content"][0]["text"]
    assert answers.pop(2)["result"] == {}
    assert {name: answer["error"]["code"] for name, answer in answers.items()} == \
        {None: INVALID_REQUEST, 3: NO_METHOD, 4: INVALID_REQUEST}
    assert mcp.post([note, note]).status == 202
    assert len(mcp.post([mcp.message("ping")] * 32, {"MCP-Protocol-Version": None}).ok()) == 32
    for count in (0, 33):
        assert refusal(mcp.post([mcp.message("ping")] * count)) == (400, INVALID_REQUEST)
    for revision in REVISIONS[2:]:
        assert refusal(Mcp(api, revision).post([note])) == (400, INVALID_REQUEST)


def test_each_request_of_a_batch_counts_against_the_rate(api):
    tenant = Tenant(api)
    tenant.limit(requests_per_s=3)
    mcp = Mcp(tenant.agent, BATCHING)
    answers = mcp.post([mcp.message("ping") for _ in range(32)]).ok()
    assert all("result" in answer for answer in answers[:3])
    assert {answer["error"]["data"]["code"] for answer in answers if "error" in answer} == \
        {"rate_limited"}


def test_an_unsupported_version(api):
    reply = Mcp(api, "2031-01-01").post({"jsonrpc": "2.0", "id": "a", "method": "tools/list"})
    assert refusal(reply) == (400, UNSUPPORTED) and reply.json["id"] == "a"
    assert reply.json["error"]["data"] == {"supported": REVISIONS[::-1], "requested": "2031-01-01"}


@pytest.mark.parametrize("headers", [
    {"MCP-Protocol-Version": None}, {"MCP-Protocol-Version": STATEFUL}, {"Mcp-Method": None},
    {"Mcp-Method": "tools/list"}, {"Mcp-Method": "TOOLS/CALL"}, {"mcp-method": "tools/call"},
    {"Mcp-Name": None}, {"Mcp-Name": "view"}, {"Mcp-Name": "=?base64?dmlldw==?="},
    {"Mcp-Name": "=?base64?!!!!?="}, {"Mcp-Name": "=?base64?="}])
def test_headers_that_differ_from_the_body(api, headers):
    mcp = Mcp(api, STATELESS)
    assert refusal(mcp.post(mcp.bash_call("true"), headers)) == (400, MISMATCH)
    assert live_sessions(api) == []


def test_a_wrapped_name_and_a_missing_meta(api):
    mcp = Mcp(api, STATELESS)
    uri = "skill://é/SKILL.md"
    wrapped = f"=?base64?{base64.b64encode(uri.encode()).decode()}?="
    reply = mcp.post(mcp.message("resources/read", {"uri": uri}), {"Mcp-Name": wrapped})
    assert reply.ok()["error"]["data"]["uri"] == uri
    for missing in ("protocolVersion", "clientCapabilities"):
        message = mcp.message("tools/list")
        del message["params"]["_meta"][f"io.modelcontextprotocol/{missing}"]
        assert refusal(mcp.post(message)) == (400, INVALID_PARAMS)


@pytest.mark.parametrize("accept, kind", [
    (None, "application/json"), ("*/*", "application/json"),
    ("Application/JSON;q=0.9", "application/json"), ("text/event-stream", "text/event-stream")])
def test_the_answer_is_of_a_type_that_the_client_accepts(api, accept, kind):
    mcp = Mcp(api)
    connection = mcp.send(mcp.message("ping"), {"Accept": accept})
    response = connection.getresponse()
    assert response.headers["Content-Type"] == kind
    assert [message["result"] for message in events(response)] == [{}]
    connection.close()


def test_other_types_methods_and_parameters(api):
    mcp = Mcp(api)
    assert refusal(mcp.post(mcp.message("ping"), {"Accept": "text/html"})) == (406, INVALID_REQUEST)
    for method in ("GET", "PUT", "DELETE"):
        reply = mcp.post(None, method=method)
        assert refusal(reply) == (405, INVALID_REQUEST) and "POST" in reply.headers["Allow"]
    for query, word in [({"templat": "a"}, "template"), ({"volume": "../a"}, "volume"),
                        ({"scope": "all"}, "scope"), ({"template": ""}, "template")]:
        reply = Mcp(api, **query).post(mcp.message("ping"))
        assert refusal(reply) == (400, INVALID_REQUEST) and word in reply.json["error"]["message"]


def test_a_slash_may_end_the_path(api):
    connection = api.send("POST", "/mcp/", Mcp(api).message("ping"))
    assert Reply(connection.getresponse()).ok()["result"] == {}
    connection.close()


def test_origins(own_daemon):
    api = own_daemon("allowed_origins: [https://app.test]").api
    mcp = Mcp(api)
    own = f"localhost:{api.port}"
    for origin, host, status in [
            (f"http://127.0.0.1:{api.port}", None, 200), (f"http://{own}", own, 200),
            ("https://app.test", None, 200), (None, "proxied.test", 200),
            ("https://other.test", None, 403), ("null", None, 403), ("http://localhost", own, 403),
            ("http://rebound.test", "rebound.test", 403)]:
        reply = mcp.post(mcp.message("ping"), {"Origin": origin, "Host": host})
        assert reply.status == status, origin
        assert status == 200 or "allowed_origins" in reply.json["error"]["message"]


def test_the_switches_are_reloaded(own_daemon):
    def names():
        return {tool["name"] for tool in Mcp(daemon.api).result("tools/list")["tools"]}

    daemon = own_daemon()
    usual = names()
    for name in ("create_session", "destroy_session", "publish_tool"):
        daemon.config_path.write_text(f"mcp: {json.dumps({name: True})}")
        daemon.reload()
        assert names() - usual == {name}
    daemon.config_path.write_text("mcp: {create_sessions: true}")
    daemon.reload()
    assert "create_sessions" in daemon.log and names() - usual == {"publish_tool"}


def test_calls_and_refusals_are_audited_and_counted(own_daemon):
    # Other tests spend the shared daemon's budget for refusals of callers without a key.
    api = own_daemon().api
    since = head(api)
    agent = with_key(api, "agent")
    mcp = Mcp(agent)
    request = mcp.post(mcp.bash_call("true")).headers["X-Request-Id"]
    assert Mcp(with_key(api, "viewer")).tool("bash_tool", command="true")["isError"]
    assert Mcp(Client(api.port, None)).post(mcp.message("ping")).status == 401
    logged = audit_events(api, since=since)
    assert {(event["type"], event["actor"]) for event in logged
            if event["request_id"] == request} >= \
        {("session.created", agent.record["id"]), ("code.finished", agent.record["id"])}
    assert [(event["data"]["status"], event["data"]["route"]) for event in logged
            if event["type"] == "request.refused"] == [(403, "/mcp"), (401, "/mcp")]
    assert b'method="POST",route="/mcp"' in api.call("GET", "/metrics").data
