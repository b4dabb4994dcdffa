"""Passes, which E2B's front hands out as a sandbox's tokens."""

import contextlib
import http.client
import json

import pytest

from audit import events
from callers import Tenant
from e2b_control import Control, call
from harness import Client, wait_for
from web import PORT, start_server


def secrets_of(sandbox):
    record = sandbox.record
    return [record["envdAccessToken"], record["trafficAccessToken"], record["domain"].split(".")[0]]


def test_each_key_has_its_own_which_ends_with_it(api):
    tenant = Tenant(api)
    first = Control(tenant.agent).create()
    second = Control(tenant.key("agent")).connect(first.id)
    assert secrets_of(first.control.connect(first.id)) == secrets_of(first)
    assert len({*secrets_of(first), *secrets_of(second)}) == 6
    start_server(second.session)
    request = Client(api.port, None).send("GET", "/events", headers={"Host": first.host(PORT)})
    with contextlib.closing(request):
        stream = request.getresponse()
        assert stream.readline() == b"data: first\n"
        api.call("DELETE", f"/v1/keys/{tenant.agent.record['id']}").ok(204)
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            stream.read()
    first.health().refusal(401)
    first.visit(PORT).refusal(403)
    second.health().ok(204)
    second.visit(PORT).ok()


def test_it_expires_with_its_key(api):
    tenant = Tenant(api)
    sandbox_id = Control(tenant.agent).create().id
    sandbox = Control(tenant.key("agent", ttl_s=2)).connect(sandbox_id)

    def is_refused():
        with contextlib.suppress(ConnectionError):
            return sandbox.health().status == 401
    wait_for(is_refused, "the key to expire")


def test_no_secret_does_the_work_of_another_or_of_a_key(api):
    sandbox = Control(api).create()
    work, traffic, name = secrets_of(sandbox)
    bare = f"{PORT}-{sandbox.id}.localhost"
    for secret in (traffic, name, work[:-1], work + "0", ""):
        call(api.port, "GET", "/health",
             headers={**sandbox.headers, "X-Access-Token": secret}).refusal(401)
    for secret in (work, name):
        sandbox.visit(PORT, Host=bare, **{"E2B-Traffic-Access-Token": secret}).refusal(403)
    for secret in (work, traffic):
        sandbox.visit(PORT, Host=f"{PORT}-{sandbox.id}.{secret}.localhost").refusal(403)
    for secret in (work, traffic, name):
        Client(api.port, secret).call("GET", sandbox.session.route).error(401, "unauthenticated")


def test_a_server_in_the_sandbox_is_not_told_the_token(api):
    sandbox = Control(api).create(network={"allowPublicTraffic": False})
    start_server(sandbox.session)
    token = sandbox.record["trafficAccessToken"]
    assert token not in json.dumps(sandbox.visit(PORT, **{"E2B-Traffic-Access-Token": token}).ok())


def test_one_too_many_ends_the_oldest(api):
    tenant = Tenant(api)
    oldest = Control(tenant.agent).create()
    others = [Control(tenant.key("agent")).connect(oldest.id) for _ in range(63)]
    oldest.health().ok(204)
    Control(tenant.key("agent")).connect(oldest.id).health().ok(204)
    oldest.health().refusal(401)
    others[0].health().ok(204)


def test_its_calls_count_towards_the_tenants_rate(api):
    tenant = Tenant(api)
    sandbox = Control(tenant.agent).create()
    tenant.limit(requests_per_s=1)
    wait_for(lambda: sandbox.health().status == 429, "the rate to be passed")


def test_it_is_audited_and_never_written_down(own_daemon):
    daemon = own_daemon()
    sandbox = Control(daemon.api).create()
    sandbox.health().ok(204)
    sandbox.visit(PORT).refusal(502)
    [event] = wait_for(lambda: events(daemon.api, type="pass.created"), "the event")
    assert event["data"]["id"].startswith("pass_")
    daemon.stop()
    paths = [daemon.log_path, *daemon.state.glob("loop/**/*")]
    written = b"".join(path.read_bytes() for path in paths if path.is_file())
    assert event["data"]["id"].encode() in written
    assert [secret for secret in secrets_of(sandbox) if secret.encode() in written] == []


def test_it_ends_with_the_signing_key_or_the_admin_key(own_daemon):
    daemon = own_daemon()
    control = Control(daemon.api)
    first = control.create()
    daemon.api.call("POST", "/v1/signing-key/rotate").ok()
    first.health().ok(204)
    daemon.api.call("POST", "/v1/signing-key/rotate", {"revoke_tokens": True}).ok()
    first.health().refusal(401)
    second = control.connect(first.id)
    second.health().ok(204)
    daemon.stop()
    (daemon.state / "admin.key").unlink()
    daemon.start()
    second.health().refusal(401)
    control.connect(first.id).health().ok(204)
