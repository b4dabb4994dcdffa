"""Which session an MCP call works in."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from callers import Tenant, with_key, with_token
from harness import wait_for
from mcp_wire import STATELESS, Mcp, live_sessions


def worked_in(mcp, **arguments):
    result = mcp.tool("bash_tool", command="true", **arguments)
    assert not result["isError"], result
    return result["structuredContent"]["session"]


def failure(mcp, **arguments):
    return mcp.tool("bash_tool", command="true", **arguments)["structuredContent"]["error"]


def test_the_order_of_the_clues(api):
    argued, named, scoped = api.create(), api.create(name="named"), api.create()
    mcp = Mcp(api).initialize()
    mcp.headers.update({"X-Hutch-Session": "named", "X-Chat-Id": "chat"})
    assert worked_in(mcp, session=argued.id) == argued.id
    assert worked_in(Mcp(with_token(scoped).client, headers=mcp.headers)) == scoped.id
    assert worked_in(mcp) == named.id
    for header, kind in [("X-Hutch-Session", "chat"), ("X-Chat-Id", "connection"),
                         ("Mcp-Session-Id", "key")]:
        del mcp.headers[header]
        record = mcp.session().get()
        assert (worked_in(mcp), record["labels"]["hutch.home"]) == (record["id"], kind)
    assert len(live_sessions(api)) == 6


def test_a_key_has_one_for_each_template_and_volume(api):
    api.call("PUT", "/v1/templates/marked", {"env": {"MARK": "of-the-template"}}).ok()
    own = worked_in(Mcp(api))
    assert worked_in(Mcp(api, STATELESS)) == worked_in(Mcp(api, template="default")) == own
    assert worked_in(Mcp(api, scope="key").initialize()) == own
    assert "of-the-template" in Mcp(api, template="marked").sh("echo $MARK")
    assert Mcp(api, volume="mine").session().get()["volume"] == "mine"
    assert worked_in(Mcp(with_key(api, "agent"))) != own
    assert len(live_sessions(api)) == 4


def test_a_connection_has_its_own_which_stops_when_it_is_closed(api):
    one, other = Mcp(api).initialize(), Mcp(api).initialize()
    closed, kept = one.session(), other.session()
    assert closed.id != kept.id
    assert worked_in(Mcp(with_key(api, "agent"), headers=one.headers)) != closed.id
    one.close().ok(204)
    wait_for(lambda: closed.get()["state"] == "stopped", "the session to stop")
    assert kept.get()["state"] == "running"
    assert (one.post(one.message("ping")).status, one.close().status) == (404, 404)
    assert worked_in(one.initialize()) != closed.id


def test_connections_with_a_volume_share_its_session(api):
    one, other = (Mcp(api, volume="shared").initialize() for _ in range(2))
    assert worked_in(one) == worked_in(other)
    one.close().ok(204)
    assert other.session().get()["state"] == "running"


def test_a_stateless_client_can_choose_a_connection(api):
    one, other = (Mcp(api, STATELESS, {"X-Hutch-Connection": digit * 32}) for digit in "12")
    assert worked_in(one) == worked_in(one) != worked_in(other)
    assert worked_in(Mcp(api, STATELESS, {"Mcp-Session-Id": "ignored"})) == worked_in(Mcp(api))


@pytest.mark.parametrize("value", ["", "a" * 31, "a" * 33, "g" * 32])
def test_a_connection_that_cannot_be_ours(api, value):
    assert Mcp(api).post(Mcp(api).message("ping"), {"Mcp-Session-Id": value}).status == 404


@pytest.mark.parametrize("chat", ["Chat 1/../é?", "x" * 256])
def test_a_chat_is_the_same_for_all_of_a_tenants_keys(api, chat):
    headers = {"X-Chat-Id": chat.encode()}
    session = Mcp(api, headers=headers).session()
    assert session.get()["labels"]["hutch.chat"] == chat
    assert worked_in(Mcp(with_key(api, "agent"), STATELESS, headers)) == session.id
    assert worked_in(Mcp(Tenant(api).agent, headers=headers)) != session.id
    assert worked_in(Mcp(api, headers={"X-Chat-Id": chat.encode()[:-1]})) != session.id


@pytest.mark.parametrize("header", ["X-Chat-Id", "X-Hutch-Session"])
def test_a_clue_that_is_empty_long_or_not_text(api, header):
    for value in (b"", b"x" * 257, b"\xff"):
        reply = Mcp(api).post(Mcp(api).bash_call("true"), {header: value})
        assert header in reply.ok(400)["error"]["message"]
    assert live_sessions(api) == []


def test_only_a_good_name_in_the_header_is_made(api):
    assert Mcp(api, headers={"X-Hutch-Session": "fresh"}).session().get()["name"] == "fresh"
    assert failure(Mcp(api), session="missing")["code"] == "not_found"
    assert failure(Mcp(api, headers={"X-Hutch-Session": "ses_" + "0" * 20}))["code"] == "not_found"
    error = failure(Mcp(api, headers={"X-Hutch-Session": "not a name"}))
    assert error["code"] == "invalid_argument" and "not a name" in error["message"]
    assert len(live_sessions(api)) == 1


def test_a_missing_template_is_named_at_the_start(api):
    mcp = Mcp(api, template="missing")
    assert "missing" in mcp.error("initialize", {"protocolVersion": mcp.revision})["message"]
    assert "missing" in failure(mcp)["message"]


def test_first_calls_at_once_make_one_session(api):
    with ThreadPoolExecutor(8) as pool:
        found = set(pool.map(lambda _: Mcp(api, headers={"X-Chat-Id": "busy"}).session().id,
                             range(8)))
    assert found == {record["id"] for record in live_sessions(api)} and len(found) == 1


def test_it_is_woken_restarted_or_made_anew(api, daemon):
    mcp = Mcp(api)
    mcp.sh("echo kept > note; sync")
    session = mcp.session()
    for route in ("/pause", "/stop"):
        state = session.call("POST", route).ok()["state"]
        mcp.result("tools/list")
        assert session.get()["state"] == state
        assert "kept" in mcp.sh("cat note")
    daemon.kill_init(session)
    wait_for(lambda: session.get()["state_reason"] == "crashed", "the crash to be seen")
    assert "kept" in mcp.sh("cat note")
    session.delete()
    assert worked_in(mcp) != session.id
    assert failure(Mcp(api, headers={"X-Hutch-Session": session.id}))["code"] == "session_ended"


def test_a_quota_holds(api):
    tenant = Tenant(api)
    tenant.limit(sessions=1)
    worked_in(Mcp(tenant.agent))
    assert failure(Mcp(tenant.agent).initialize())["code"] == "quota_exceeded"
