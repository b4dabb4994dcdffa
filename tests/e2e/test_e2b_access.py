"""Every route of E2B's front, tried by everyone who must not have it. No document lists them, so
they are read from the front's tables."""

import base64
import hashlib
import json
import re
import struct

import pytest

from callers import Tenant, with_token
from e2b_control import Control, call
from harness import ROOT, Client
from web import PORT, start_server

SOURCES = {path.name: path.read_text() for path in (ROOT / "src/api/e2b").glob("*.c")}
ROW = re.compile(r'\{"(?P<method>[A-Z]+)", "(?P<path>/[^"]*)"|(?P<macro>\w+)\("(?P<name>[^"]+)"')


def routes_in(source):
    """(method, path) for each row of each table. A row that is not understood fails."""
    for table in re.findall(r"struct api_route \w+\[\] = \{(.*?)\n    \{0\},", source, re.DOTALL):
        for row in re.split(r"\n    (?=\S)", table)[1:]:
            found = ROW.match(row.removeprefix("{") if row[1] != '"' else row)
            if found["macro"] == "REFUSED":
                yield "GET", found["name"]
            elif found["macro"]:
                method, prefix = re.search(rf'#define {found["macro"]}\(\w+\) "(\w+)", "(.*)"',
                                           source).groups()
                yield method, prefix + found["name"]
            else:
                yield found["method"], found["path"]


CONTROL_TABLES = re.findall(r"(e2b_\w+_routes),", SOURCES["control.c"])
CONTROL_FILES = {name for name, source in SOURCES.items()
                 if any(f"{table}[] =" in source for table in CONTROL_TABLES)}
REFUSED = set(routes_in(SOURCES["unsupported.c"]))
CONTROL = {route for name in CONTROL_FILES for route in routes_in(SOURCES[name])}
# A browser's preflight has no credential, and its answer is the same for all.
INSIDE = {route for name in SOURCES.keys() - CONTROL_FILES
          for route in routes_in(SOURCES[name])} - {("OPTIONS", "/files")}
NAMING = {route for route in CONTROL - REFUSED if "{" in route[1]}
BODIES = {"/sandboxes": {"templateID": "base"}, "/v2/sandboxes": {"templateID": "base"},
          "/sandboxes/{session}/timeout": {"timeout": 0}}


class Victim:
    def __init__(self, api):
        self.port = api.port
        self.tenant = Tenant(api)
        self.control = Control(self.tenant.agent)
        self.sandbox = self.control.create(metadata={"a": "b"})
        self.sandbox.session.put("secret", b"text")
        self.snapshot = self.sandbox.call("POST", "/snapshots").ok(201)["snapshotID"]
        self.before = self.state()

    def state(self):
        return (self.sandbox.info(), self.control.ids(), self.sandbox.session.read("secret"),
                self.control.call("GET", "/snapshots").ok())

    def attempt(self, route, headers, **query):
        """The status. That of a stream of Connect's is in its last frame."""
        names = {"session": self.sandbox.id, "snapshot": self.snapshot}
        path = re.sub(r"\{(\w+)\}", lambda match: names.get(match[1], "x"), route[1])
        body = BODIES.get(route[1], {}) if route[0] in ("POST", "PUT") else None
        reply = call(self.port, route[0], path, body,
                     {"Content-Type": "application/json", **headers}, **query)
        if reply.status == 200 and reply.data[:1] == b"\2":
            assert struct.unpack("!I", reply.data[1:5])[0] == len(reply.data) - 5
            code = json.loads(reply.data[5:])["error"]["code"]
            return {"unauthenticated": 401, "invalid_argument": 400}[code]
        return reply.status

    def expect(self, routes, headers, status):
        assert routes
        assert {route: self.attempt(route, headers) for route in routes} \
            == dict.fromkeys(routes, status)


@pytest.fixture
def victim(api):
    made = Victim(api)
    yield made
    assert made.state() == made.before


def key(client):
    return {"X-API-KEY": client.key}


def test_the_routes_that_were_read_are_those_that_are_served(victim):
    assert {path.split("/")[1] for _, path in INSIDE} == {
        "health", "files", "process.Process", "filesystem.Filesystem", "execute", "contexts"}
    victim.expect(REFUSED, key(victim.tenant.agent), 501)
    # A query is checked once the caller has been admitted and the route found.
    assert {victim.attempt(route, victim.sandbox.headers, unknown=1) for route in INSIDE} == {400}


def test_the_control_plane_without_a_good_key(api, victim):
    revoked = victim.tenant.key("admin")
    api.call("DELETE", f"/v1/keys/{revoked.record['id']}").ok(204)
    for headers in ({}, key(revoked), victim.sandbox.headers,
                    {"X-API-KEY": victim.sandbox.record["envdAccessToken"]}):
        victim.expect(CONTROL, headers, 401)


def test_the_control_plane_with_another_tenants_key(api, victim):
    stranger = Control(Tenant(api).key("admin"))
    victim.expect(NAMING, key(stranger.api), 404)
    for method, path in CONTROL - REFUSED - NAMING:
        if method == "GET":
            assert stranger.call(method, path).ok() == []
        else:
            stranger.call(method, path, {"templateID": victim.snapshot}).refusal(404)
    assert stranger.ids(metadata="a=b") == []
    for query in ({"name": victim.snapshot}, {"sandboxID": victim.sandbox.id}):
        assert stranger.call("GET", "/snapshots", **query).ok() == []


def test_the_hosts_admin_cannot_go_inside(api, victim):
    routes = {route for route in NAMING if route[0] not in ("GET", "DELETE")}
    assert {victim.attempt(route, key(api)) for route in routes} <= {403, 404}
    Control(api).try_create(templateID=victim.snapshot).refusal(404)
    assert Control(api).ids() == []


def test_a_viewer_only_reads_and_gets_no_token(victim):
    viewer = Control(victim.tenant.key("viewer"))
    victim.expect({route for route in CONTROL if route[0] != "GET"}, key(viewer.api), 403)
    for route in ("/v2/sandboxes", f"/sandboxes/{victim.sandbox.id}"):
        text = viewer.call("GET", route).data.decode()
        assert victim.sandbox.id in text and not re.search("[0-9a-f]{32}", text)


def test_a_session_token_gets_no_other_sandbox_and_no_pass(api, victim):
    token = with_token(Control(api).create().session).client
    for route in CONTROL - REFUSED:
        assert victim.attempt(route, key(token)) in (403, 404), route
    own = with_token(victim.sandbox.session).client
    victim.expect({route for route in NAMING if route[1].endswith(("connect", "fork"))}, key(own),
                  403)


def strangers(api, victim):
    """Sandboxes of another tenant, of the same key, and forked from the victim's."""
    fork = victim.sandbox.call("POST", "/fork").ok(201)[0]["sandbox"]["sandboxID"]
    made = [Control(Tenant(api).agent).create(), victim.control.create(),
            victim.control.connect(fork)]
    victim.before = victim.state()
    return made


def test_a_sandboxs_routes_without_its_token(api, victim):
    named = {"E2b-Sandbox-Id": victim.sandbox.id}
    victim.expect(INSIDE, {}, 401)
    victim.expect(INSIDE, named, 401)
    for other in strangers(api, victim):
        victim.expect(INSIDE, {**other.headers, **named}, 401)
        traffic = {"E2B-Traffic-Access-Token": other.record["trafficAccessToken"]}
        victim.expect(INSIDE, {**traffic, **named}, 401)
    for client in (Tenant(api).key("admin"), victim.tenant.agent, api):
        victim.expect(INSIDE, {**named, **key(client), "Authorization": f"Bearer {client.key}",
                               "X-Access-Token": client.key}, 401)


def test_the_traffic_token_opens_only_ports_and_contexts(victim):
    headers = {**victim.sandbox.headers}
    del headers["X-Access-Token"]
    victim.expect({route for route in INSIDE if not route[1].startswith("/contexts")}, headers, 401)


def test_a_signature_is_for_the_sandbox_that_made_it(api, victim):
    def read(signer):
        signed = f"/home/user/secret:read::{signer.record['envdAccessToken']}".encode()
        signature = "v1_" + base64.b64encode(hashlib.sha256(signed).digest()).decode().rstrip("=")
        return call(api.port, "GET", "/files", headers={"E2b-Sandbox-Id": victim.sandbox.id},
                    path="/home/user/secret", signature=signature)

    assert read(victim.sandbox).data == b"text"
    assert read(Control(Tenant(api).agent).create()).status in (401, 404)


def test_a_port_without_its_secret(api, victim):
    sandbox = victim.sandbox
    start_server(sandbox.session)
    sandbox.visit(PORT).ok()
    bare = f"{PORT}-{sandbox.id}.localhost"
    sandbox.visit(PORT, Host=bare).refusal(403)
    sandbox.visit(PORT, Host=bare, Authorization=f"Bearer {api.key}", **key(api)).refusal(403)
    for other in strangers(api, victim):
        sandbox.visit(PORT, Host=bare, **other.headers).refusal(403)
        sandbox.visit(PORT, Host=f"{PORT}-{sandbox.id}.{other.record['domain']}").refusal(403)
    page = {"Origin": f"http://{sandbox.host(PORT)}"}
    Client(api.port, api.key).call("GET", "/v1/info", headers=page).error(403, "forbidden")
