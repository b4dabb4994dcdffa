"""What E2B's JavaScript SDKs cannot show of the control plane. Python's SDK matches exact statuses,
and fails on a record that lacks a field."""

import signal
import time

import pytest

import images
from callers import Tenant
from e2b_control import Control, call
from harness import Client, wait_for
from web import PORT, start_server

CONNECTED = {"templateID", "sandboxID", "clientID", "envdVersion"}
LISTED = CONNECTED | {"startedAt", "endAt", "state", "cpuCount", "memoryMB", "diskSizeMB"}
METRIC = {"timestamp", "timestampUnix", "cpuCount", "cpuUsedPct", "memUsed", "memTotal", "memCache",
          "diskUsed", "diskTotal"}


@pytest.fixture
def control(api):
    return Control(api)


@pytest.mark.parametrize("version", ["", "/v2"])
def test_each_call_has_its_status_and_fields(control, version):
    record = control.call("POST", f"{version}/sandboxes", {"templateID": "base"}).ok(201)
    assert set(record) >= CONNECTED
    route = f"/sandboxes/{record['sandboxID']}"
    assert set(control.call("GET", route).ok()) >= LISTED
    assert set(control.call("GET", f"{version}/sandboxes").ok()[0]) >= LISTED
    assert set(control.call("GET", f"{route}/metrics").ok()[0]) == METRIC
    assert control.call("POST", f"{version}{route}/connect", {"timeout": 9}).ok(200) == record
    control.call("POST", f"{route}/timeout", {"timeout": 600}).ok(204)
    control.call("PUT", f"{route}/network", {}).ok(204)
    assert set(control.call("POST", f"{route}/fork", {}).ok(201)[0]["sandbox"]) >= CONNECTED
    snapshot = control.call("POST", f"{route}/snapshots", {}).ok(201)
    assert control.call("GET", "/snapshots").ok() == [snapshot]
    control.call("DELETE", f"/templates/{snapshot['snapshotID']}").ok(204)
    control.call("POST", f"{route}/pause").ok(204)
    control.call("POST", f"{route}/pause").refusal(409)
    assert len(control.call("GET", f"{version}/sandboxes").ok()) == (2 if version else 1)
    assert control.call("POST", f"{version}{route}/connect", {}).ok(201) == record
    control.call("DELETE", route).ok(204)
    control.call("DELETE", route).refusal(404)


def test_a_key_has_both_spellings(api):
    for key in (api.key, Tenant(api).agent.key):
        for spelling in (key, "e2b_" + key.removeprefix("hutch_")):
            assert Control(Client(api.port, spelling)).ids() == []
    for headers in ({}, {"X-API-KEY": ""}, {"X-API-KEY": "e2b_"}, {"X-API-KEY": "e2b_" + "0" * 64}):
        assert "E2B_API_KEY" in call(api.port, "GET", "/v2/sandboxes", headers=headers).refusal(401)


@pytest.mark.parametrize("fields, status, cause", [
    ({"templateID": None}, 400, "templateID"),
    ({"timeout": -1}, 400, "timeout"),
    ({"metadata": {"a": 1}}, 400, "metadata"),
    ({"envVars": {"A=": "1"}}, 400, "envVars"),
    ({"gpu": True}, 400, "gpu"),
    ({"autoPauseMemory": False, "autoResume": {"enabled": True}}, 400, "autoResume"),
    ({"iam": {"tokens": {"a": {}}}}, 501, "iam"),
    ({"network": {"httpsPorts": [443]}}, 501, "httpsPorts"),
    ({"network": {"dnsServers": ["11.0.0.1"]}}, 501, "dnsServers"),
    ({"network": {"allowOut": ["a b"], "denyOut": ["0.0.0.0/0"]}}, 400, "allowOut[0]"),
])
def test_a_refused_create_makes_nothing(control, fields, status, cause):
    assert cause in control.try_create(**fields).refusal(status)
    assert control.ids() == []


@pytest.mark.parametrize("query", [
    {"metadata": "a"}, {"metadata": "a=%zz"}, {"metadata": "a=%00"}, {"metadata": "a=%ff"},
    {"metadata": "a%3Db=c"}, {"state": "ended"}, {"startedAfter": "today"}, {"order": "up"},
    {"limit": 0}, {"colour": "red"}])
def test_a_bad_filter_is_named(control, query):
    assert next(iter(query)) in control.call("GET", "/v2/sandboxes", **query).refusal(400)


def test_a_repeated_create_gives_the_same_sandbox(control):
    first, second = (control.call("POST", "/v2/sandboxes", {"templateID": "base"},
                                  {"Idempotency-Key": "once"}).ok(201) for _ in range(2))
    assert first == second and control.ids() == [first["sandboxID"]]


def test_a_sandbox_is_a_session_and_a_session_is_a_sandbox(api, control):
    assert control.create(metadata={"a": "1"}).session.get()["labels"] == {"a": "1"}
    session = api.create(labels={"a": "2"})
    assert control.ids(metadata="a=2") == [session.id]
    sandbox = control.connect(session.id)
    session.call("POST", "/stop").ok()
    sandbox.health().ok(204)
    assert session.get()["state"] == "running"


def test_only_a_connect_resumes_a_session_that_has_crashed(own_daemon):
    daemon = own_daemon()
    sandbox = Control(daemon.api).connect(daemon.api.create().id)
    daemon.kill_init(sandbox.session)
    wait_for(lambda: sandbox.session.get()["state_reason"] == "crashed", "the crash to be seen")
    assert "has crashed" in sandbox.health().refusal(502)
    sandbox.control.connect(sandbox.id, 201).health().ok(204)


def test_a_connect_with_no_time_does_not_kill_what_was_paused(control):
    sandbox = control.create()
    control.connect(sandbox.id, timeout=0)
    sandbox.call("POST", "/pause").ok(204)
    assert "timeout" in sandbox.call("POST", "/connect", {"timeout": 0}).refusal(400)
    assert sandbox.info()["state"] == "paused"


def test_only_a_snapshot_of_this_front_is_replaced_by_name(api, control):
    sandbox = control.create()
    kept = sandbox.session.snapshot(name="kept")
    assert kept["id"] in sandbox.call("POST", "/snapshots", {"name": "kept"}).refusal(409)
    for _ in range(2):
        sandbox.call("POST", "/snapshots", {"name": "moving:default"}).ok(201)
    listed = api.call("GET", "/v1/snapshots").ok()["snapshots"]
    assert [record["name"] for record in listed] == ["kept", "moving"]
    assert "name" in sandbox.call("POST", "/snapshots", {"name": "a b"}).refusal(400)


def test_a_timeout_can_keep_only_the_files(control):
    sandbox = control.create(timeout=1, autoPause=True, autoPauseMemory=False)
    wait_for(lambda: sandbox.session.get()["state"] == "stopped", "the timeout")
    assert "was not found" in sandbox.health().refusal(502)
    control.connect(sandbox.id, 201).health().ok(204)


def test_a_sandbox_is_sampled_while_nobody_asks(control):
    sandbox = control.create()

    def samples():
        """Asking measures a sandbox that is running, so it is asked while paused."""
        control.connect(sandbox.id, 201).session.sh("sleep 0.2")
        sandbox.call("POST", "/pause").ok(204)
        return sandbox.call("GET", "/metrics").ok()

    sandbox.call("POST", "/pause").ok(204)
    assert wait_for(samples, "a round of sampling")[0]["memUsed"] > 0
    sandbox.call("GET", "/metrics", start=2, end=1).refusal(400)


def test_a_visit_is_passed_on_whole(control):
    sandbox = control.create(autoPause=True, autoResume={"enabled": True})
    start_server(sandbox.session)
    sandbox.call("POST", "/pause").ok(204)
    seen = sandbox.visit(PORT, "/v1/sessions/%zz?a=b", "PUT", b"body", Authorization="Own 1").ok()
    assert (seen["method"], seen["target"]) == ("PUT", "/v1/sessions/%zz?a=b")
    assert seen["headers"]["Authorization"] == "Own 1"
    assert seen["headers"]["Host"] == f"localhost:{PORT}"
    sandbox.visit(PORT, Origin=f"http://{sandbox.host(3000)}").ok()
    sandbox.visit(PORT, Origin="http://elsewhere.test").refusal(403)
    sandbox.visit(PORT, Host=f"{PORT}-{sandbox.id}.elsewhere.test").refusal(404)
    sandbox.visit(70000).refusal(400)


def test_names_stand_for_templates_which_bound_the_sandbox(own_daemon):
    daemon = own_daemon("e2b: {templates: {base: small, broken: absent}}")
    daemon.api.call("PUT", "/v1/templates/small", {
        "limits": {"memory_mb": 256}, "workdir": "/tmp", "max": {"lifetime_s": 100}}).ok()
    control = Control(Tenant(daemon.api).agent)
    sandbox = control.create()
    assert (sandbox.info()["templateID"], sandbox.info()["memoryMB"]) == ("base", 256)
    assert sandbox.session.sh("pwd") == "/tmp\n"
    assert sandbox.info()["allowInternetAccess"] is False
    assert "100" in control.try_create(timeout=101).refusal(400)
    assert "100" in sandbox.call("POST", "/timeout", {"timeout": 101}).refusal(400)
    assert control.connect(sandbox.id, timeout=1000).end_at() <= time.time() + 100
    control.try_create(allow_internet_access=False, network={"allowOut": ["a.test"]}).refusal(403)
    assert "e2b.templates" in control.try_create(templateID="broken").refusal(404)
    assert control.create(templateID="code-interpreter-v1").session.get()["template"] == "default"

    snapshot = sandbox.call("POST", "/snapshots").ok(201)["snapshotID"]
    daemon.config_path.write_text("")
    daemon.reload()
    assert control.create().session.get()["template"] == "default"
    assert control.create(templateID=snapshot).session.get()["template"] == "small"


def test_the_usual_names_take_the_best_image_that_is_there(own_daemon):
    api = own_daemon().api
    control = Control(api)

    def templates():
        return [control.create(templateID=name).session.get()["template"]
                for name in ("base", "code-interpreter-v1")]

    assert templates() == ["default", "default"]
    for name, wanted in [("base", ["base", "base"]), ("office", ["base", "office"])]:
        images.put(api, name, images.oci(images.busybox(), User="user")).ok()
        assert templates() == wanted
    assert control.create().session.get()["workdir"] == "/home/user"


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_sandboxes_and_their_tokens_outlive_the_daemon(own_daemon, signal_number):
    daemon = own_daemon()
    control = Control(daemon.api)
    running, paused, brief = (control.create(metadata={"a": "b"}) for _ in range(3))
    start_server(running.session)
    running.call("POST", "/timeout", {"timeout": 1000}).ok(204)
    paused.call("POST", "/pause").ok(204)
    before = [running.info(), paused.info()]
    brief.call("POST", "/timeout", {"timeout": 1}).ok(204)
    daemon.restart(signal_number)
    assert [running.info(), paused.info()] == before
    running.health().ok(204)
    running.visit(PORT).ok()
    assert running.session.sh("echo $E2B_SANDBOX_ID") == running.id + "\n"
    paused.health().refusal(502)
    assert control.connect(paused.id, 201).record == paused.record
    wait_for(lambda: brief.call("GET").status == 404, "the timeout")
