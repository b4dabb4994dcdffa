"""Who may ask for which rules."""

import pytest

from callers import Tenant
from tools import Tool


def allow(*rules):
    return {"network": {"allow": list(rules)}}


def rules_of(session):
    return session.get()["network"]["allow"]


@pytest.fixture
def agent(api):
    api.call("PUT", "/v1/templates/closed", allow("*.own.test")).ok()
    api.call("PUT", "/v1/templates/inner", {"max": allow("10.0.0.0/8:5432", "a.test")}).ok()
    yield Tenant(api).agent
    for name in ["closed", "inner"]:
        api.call("DELETE", f"/v1/templates/{name}").ok(204)


@pytest.mark.parametrize("template, granted, refused", [
    ("default", ["*", "a.test:443", "11.0.0.0/8"], "10.0.0.0/8"),
    ("closed", ["x.own.test:443"], "a.test"),
    ("inner", ["10.1.0.0/16:5432"], "10.1.0.0/16"),
])
def test_a_template_bounds_every_way_to_ask(api, agent, template, granted, refused):
    session = agent.create(template=template, **allow(*granted))
    assert rules_of(session) == granted
    body = {"template": template, **allow(refused)}
    for reply in [agent.call("POST", "/v1/sessions", body), session.call("POST", "/fork", body),
                  session.call("PATCH", "", allow(refused)), Tool(agent).put(**body),
                  agent.call("POST", "/v1/run", {"command": "true", "session": body})]:
        assert refused in reply.error(403, "forbidden")["message"]
    assert rules_of(api.create(**body)) == [refused]


def test_null_goes_back_to_the_template(agent):
    session = agent.create(template="closed")
    for patch in [{"network": None}, {"network": {"allow": None}}]:
        session.call("PATCH", "", allow()).ok()
        assert rules_of(session) == []
        assert session.call("PATCH", "", patch).ok()["network"]["allow"] == ["*.own.test"]


def test_a_fork_keeps_only_what_its_new_template_allows(agent):
    parent = agent.create(**allow("a.test", "b.test"))
    assert rules_of(parent.fork()[0]) == ["a.test", "b.test"]
    assert rules_of(parent.fork(template="inner")[0]) == ["a.test"]
    assert rules_of(parent.fork(template="closed")[0]) == ["*.own.test"]


@pytest.mark.parametrize("rules, cause", [
    (["a.test", "10.0.0.1/8"], "network.allow[1] has bits set"),
    (["a.test\0"], "NUL"),
    (["@absent"], "no group @absent"),
    (["a.test"] * 257, "256"),
])
def test_bad_rules_are_refused(api, rules, cause):
    reply = api.call("POST", "/v1/sessions", allow(*rules))
    assert cause in reply.error(400, "invalid_argument")["message"]
