"""docs/openapi.yaml against the running daemon. contract.py validates the replies."""

import contextlib
import copy
import http.server
import json
import re
import threading

import jsonschema
import pytest

import contract
import desktops
import harness
import images
from agents import FAKE, UPSTREAM
from contract import DOCUMENT, OPERATIONS
from rendering import picture
from web import PORT, start_server


def walk(value):
    """Every mapping in a part of the document."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from walk(item)


def example_of(method, path):
    return OPERATIONS[method, path]["requestBody"]["content"]["application/json"]["example"]


def test_the_daemon_serves_the_document(api):
    assert api.call("GET", "/v1/openapi.json").ok() == DOCUMENT
    assert api.call("GET", "/v1/info").ok()["version"] == DOCUMENT["info"]["version"]


def test_the_schemas_are_valid_and_strict_and_accept_their_examples():
    parts = list(walk(list(OPERATIONS.values())))
    schemas = {json.dumps(part["schema"]) for part in parts if "schema" in part}
    for schema in schemas:
        jsonschema.Draft202012Validator.check_schema(json.loads(schema))
    for part in parts:
        if "properties" in part:
            assert part["additionalProperties"] is False, part
            assert set(part.get("required", [])) <= set(part["properties"])
        if "example" in part:
            contract.validate(part["example"], part["schema"])
        if "default" in part and "type" in part:
            contract.validate(part["default"], part)


def test_operations_have_their_own_names_and_declare_their_path_parameters():
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)
    for path, item in DOCUMENT["paths"].items():
        declared = [parameter["name"] for parameter in contract.expand(item.get("parameters", []))]
        assert declared == re.findall(r"\{(\w+)\}", path)


def test_the_documented_defaults_are_those_of_a_new_session(session):
    def compare(schema, record):
        for name, field in schema["properties"].items():
            if "default" in field:
                assert record[name] == field["default"], name
            elif "properties" in field:
                compare(field, record[name])

    compare(contract.expand(DOCUMENT["components"]["schemas"]["CreateRequest"]), session.get())


@contextlib.contextmanager
def empty_bucket(daemon):
    """Configures an S3 that answers every request with an empty list."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<ListBucketResult></ListBucketResult>")

    secret = daemon.directory / "secret"
    secret.write_text("never-checked")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        daemon.config_path.write_text(json.dumps({"s3": {
            "endpoint": f"http://127.0.0.1:{server.server_port}", "bucket": "empty",
            "key_id": "name", "secret_file": str(secret)}}))
        yield
        server.shutdown()


def test_every_operation_succeeds_in_every_documented_way(own_daemon, monkeypatch):
    daemon = desktops.add_stand_in(own_daemon())
    seen = set()

    def note(method, target, reply):
        media_type = reply.headers.get_content_type() if reply.data else None
        media_type = "*/*" if "X-Hutch-Port" in reply.headers and reply.status > 101 else media_type
        seen.add((contract.find_operation(method, target), str(reply.status), media_type))

    def call(method, route, body=None, headers=None, **query):
        """A JSON body is the document's own example, with the given fields added."""
        takes_json = "application/json" in OPERATIONS[method, route].get(
            "requestBody", {}).get("content", {})
        if takes_json:
            body = {**example_of(method, route), **(body or {})}
        reply = daemon.api.call(method, route.format(**names), body, headers, **query)
        assert reply.status < 300, reply.data
        return reply

    monkeypatch.setattr(harness, "reply_checks", [*harness.reply_checks, note])
    names = {}
    one = "/v1/sessions/{session}"
    names["session"] = call("POST", "/v1/sessions").json["name"]
    for path in ["/healthz", "/readyz", "/v1/info", "/v1/openapi.json", "/v1/sessions", one,
                 one + "/top"]:
        call("GET", path)
    call("GET", "/")
    for names["path"] in ["", "main.js", "styles/base.css", "icon.svg", "vendor/licenses.txt",
                          "vendor/inter.woff2"]:
        call("GET", "/console/{path}")
    for stream in (False, True):
        call("POST", "/v1/run", {"stream": stream})
        call("POST", one + "/code", {"stream": stream})
        lines = call("POST", one + "/exec", {"stream": stream}).lines
    names["context"] = call("GET", one + "/contexts").json["contexts"][0]["name"]
    call("POST", one + "/contexts/{context}/interrupt")
    call("DELETE", one + "/contexts/{context}")
    names["process"] = lines[0]["process_id"]
    call("GET", one + "/processes/{process}")
    call("GET", one + "/processes/{process}/output")
    names["process"] = call("POST", one + "/processes").json["id"]
    call("GET", one + "/processes")
    for path in ["/input", "/signal", "/resize"]:
        call("POST", one + "/processes/{process}" + path)
    call("GET", one + "/processes/{process}/screen")
    call("GET", one + "/processes/{process}/attach", headers={
        "Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "=="})
    call("DELETE", one + "/processes/{process}")
    call("PUT", one + "/files", b"text", path="draft.txt")
    for path, headers in [("", None), ("", {"Range": "bytes=1-"}), ("/stat", None),
                          ("/view", None)]:
        call("GET", f"{one}/files{path}", headers=headers, path="draft.txt")
    call("POST", one + "/files/edit")
    call("POST", one + "/files/patch")
    call("GET", one + "/files/search", pattern="text")
    call("PUT", one + "/files", picture("PNG"), path="plot.png")
    call("POST", one + "/files/render", {"path": "plot.png"})
    call("GET", one + "/services")
    for kind in ["tar", "tar.gz", "zip"]:
        archive = call("GET", one + "/files/archive", format=kind).data
    call("PUT", one + "/files/archive", archive, path="unpacked")
    watched = f"/v1/sessions/{names['session']}/files/watch"
    with contextlib.closing(daemon.api.send("GET", watched, path="unpacked")) as connection:
        response = connection.getresponse()
        call("DELETE", one + "/files", path="unpacked", recursive=True)
        reply = harness.Reply(response)
    for check in harness.reply_checks:
        check("GET", watched, reply)
    for path in ["/files/mkdir", "/files/copy", "/files/move", "/stop", "/resume"]:
        call("POST", one + path)
    call("GET", one + "/files/list")
    call("DELETE", one + "/files", path="backup.txt")
    start_server(harness.Session(daemon.api, names["session"]))
    names.update(port=PORT, path="a/b", link=call("POST", one + "/links").json["id"])
    call("GET", one + "/ports/{port}/{path}")
    call("GET", one + "/links")
    call("DELETE", "/v1/links/{link}")
    names["snapshot"] = call("POST", one + "/snapshots").json["id"]
    for path in ["/pause", "/reset", "/fork"]:
        call("POST", one + path)
    call("GET", "/v1/snapshots")
    call("GET", "/v1/snapshots/{snapshot}")
    call("DELETE", "/v1/snapshots/{snapshot}")
    call("POST", "/v1/prune")
    names["volume"], volume = "chat", "/v1/volumes/{volume}"
    call("POST", "/v1/backup/volume", {"volume": call("PUT", volume).json["id"]})
    call("PUT", volume + "/files", b"text", path="draft.txt")
    for path, headers in [("", None), ("", {"Range": "bytes=1-"}), ("/stat", None)]:
        call("GET", f"{volume}/files{path}", headers=headers, path="draft.txt")
    for path in ["/files/move", "/links"]:
        call("POST", volume + path)
    for path in ["/v1/volumes", volume, volume + "/files/list"]:
        call("GET", path)
    call("DELETE", volume + "/files", path="out", recursive=True)
    call("DELETE", volume)
    names["image"] = "tiny"
    call("PUT", "/v1/images/{image}", images.tar(images.file("etc/motd")))
    call("GET", "/v1/images/{image}")
    call("GET", "/v1/images")
    call("DELETE", "/v1/images/{image}")
    names["template"] = "small"
    for method in ["PUT", "GET", "DELETE"]:
        call(method, "/v1/templates/{template}")
    call("GET", "/v1/templates")
    call("GET", "/v1/upstreams")
    names["tool"] = "add"
    for method, path in [("PUT", ""), ("POST", "/approve"), ("POST", "/call"), ("GET", "")]:
        call(method, "/v1/tools/{tool}" + path)
    call("GET", "/v1/tools")
    call("DELETE", "/v1/tools/{tool}")
    names["skill"] = "notes"
    call("POST", "/v1/skills/validate", b"Takes notes.")
    call("PUT", "/v1/skills/{skill}", b"Takes notes.")
    for path in ["/v1/skills", "/v1/skills/{skill}", one + "/prompt"]:
        call("GET", path)
    call("DELETE", "/v1/skills/{skill}")
    names.update(tenant="acme", key=call("POST", "/v1/keys").json["id"])
    call("PUT", "/v1/tenants/{tenant}")
    for path in ["/v1/keys", "/v1/tenants", "/v1/tenants/{tenant}"]:
        call("GET", path)
    call("DELETE", "/v1/keys/{key}")
    call("POST", one + "/tokens")
    call("POST", "/v1/signing-key/rotate")
    call("GET", "/v1/events")
    call("GET", "/metrics")
    with contextlib.closing(daemon.api.send("GET", "/v1/events", follow=True)) as connection:
        response = connection.getresponse()
        seen.add((("GET", "/v1/events"), str(response.status), response.headers.get_content_type()))
    call("POST", "/v1/backup/databases")
    call("POST", "/v1/backup/disk", {"session": call("GET", one).json["id"]})
    call("PATCH", one)
    call("DELETE", one)
    call("DELETE", "/v1/sessions", label="job=42")
    daemon.config_path.write_text(json.dumps({"upstreams": [UPSTREAM], "agents": {"fake": FAKE}}))
    call("POST", "/v1/reload")
    names["session"] = daemon.api.create(credentials=["model"]).id
    for stream in (False, True):
        call("POST", one + "/agents", {"cli": "fake", "task": "say hi", "stream": stream})
    with empty_bucket(daemon):
        call("POST", "/v1/reload")
        call("PUT", volume)
        call("POST", volume + "/sync")
    desktop = daemon.api.create(template="stand-in")
    names["session"] = desktop.id
    call("POST", one + "/desktop")
    for path in ["/cdp", "/vnc"]:
        desktops.handshake(desktop, path).ok(101)
    call("POST", "/v1/drain")
    daemon.down()

    assert seen == {(key, status, media_type) for key, operation in OPERATIONS.items()
                    for status, response in operation["responses"].items() if status < "300"
                    for media_type in response.get("content", [None])}


@pytest.mark.parametrize("stream, status, old, new", [
    (False, 200, b'"ok":true', b'"ok":1'),
    (False, 200, b'"ok":true', b'"ok":true,"more":1'),
    (False, 200, b'"ok":true,', b""),
    (False, 202, b"", b""),
    (False, 500, b"", b""),
    (True, 200, b'"data"', b'"text"'),
    (True, 200, b'"type":"stdout"', b'"type":"other"'),
    (True, 200, b'"hint":null}\n', b'"hint":null}\n{"type":"ping"}\n'),
])
def test_a_reply_that_strays_from_the_document_fails_any_test(session, stream, status, old, new):
    reply = copy.copy(session.call("POST", "/exec", {"command": "echo a", "stream": stream}))
    reply.status, reply.data = status, reply.data.replace(old, new)
    with pytest.raises(AssertionError, match="disagrees with docs/openapi.yaml"):
        for check in harness.reply_checks:
            check("POST", session.route + "/exec", reply)
