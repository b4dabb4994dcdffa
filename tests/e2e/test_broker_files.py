"""A session's volume through the broker, with curl inside the session."""

import base64
import json
import shlex

import pytest

from harness import Client, wait_for

TOP = "/mnt/user-data"


class Inside:
    def __init__(self, session):
        self.session = session
        self.token = None
        self.token = self.ok("POST", "/token")["token"]

    def call(self, method, target, body=None, token=None):
        token = self.token if token is None else token
        words = ["curl", "-sS", "-X", method, "-w", "%{http_code}",
                 f"http://127.0.0.1:9112{target}"]
        words += ["-H", f"Authorization: Bearer {token}"] if token else []
        words += [] if body is None else ["--data-binary", "@-"]
        text = json.dumps(body) if isinstance(body, dict) else body
        output = self.session.sh(shlex.join(words), stdin=text)
        return int(output[-3:]), output[:-3]

    def ok(self, *arguments, **options):
        status, text = self.call(*arguments, **options)
        assert status in (200, 204), text
        return json.loads(text) if text else None

    def refusal(self, *arguments, **options):
        status, text = self.call(*arguments, **options)
        assert status >= 400, text
        return status, json.loads(text)["error"]["message"]


@pytest.fixture
def enter(api):
    sessions = {}

    def make(name):
        api.call("PUT", f"/v1/volumes/{name}", {"size_mb": 64})
        sessions[name] = api.create(volume=name)
        return Inside(sessions[name])

    yield make
    for name, session in sessions.items():
        session.delete()
        api.call("DELETE", f"/v1/volumes/{name}").ok(204)


def decode(part):
    return json.loads(base64.urlsafe_b64decode(part + "=="))


def encode(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def test_each_operation_works_on_the_volume(api, enter):
    inside = enter("mine")
    entry = inside.ok("PUT", "/files?path=outputs/a/b%20c.txt", "hello")
    assert (entry["path"], entry["owner"]) == (f"{TOP}/outputs/a/b c.txt", "user")
    assert inside.call("GET", f"/files?path={TOP}/outputs/a/b%20c.txt") == (200, "hello")
    assert inside.ok("GET", "/files/stat?path=/outputs/a/b%20c.txt")["size_bytes"] == 5
    inside.ok("POST", "/files/move", {"from": "outputs/a/b c.txt", "to": "tool-results/d"})
    assert inside.session.sh(f"cat {TOP}/tool-results/d") == "hello"
    inside.ok("DELETE", "/files?path=outputs/a")
    assert [entry["name"] for entry in inside.ok("GET", "/files/list?depth=2")["entries"]] == [
        "outputs", "tool-results", "d", "uploads"]
    events = api.call("GET", "/v1/events", session=inside.session.id, type="file.moved").ok()
    assert [event["actor"] for event in events["events"]] == [
        decode(inside.token.split(".")[1])["jti"]]
    inside.session.sh(f"""set -e; head -c 20M /dev/urandom > big
        url='http://127.0.0.1:9112/files?path=outputs/big'
        key='Authorization: Bearer {inside.token}'
        curl -fsS -H "$key" -T - "$url" < big; curl -fsS -H "$key" "$url" | cmp - big""")
    assert inside.refusal("POST", "/files/sync") == (501, "S3 is not configured")


def test_it_has_only_the_rights_of_the_session(api, enter):
    inside = enter("mine")
    api.call("PUT", "/v1/volumes/mine/files", b"given", path="uploads/in").ok()
    inside.session.sh(f"echo own > note; ln -s /workspace {TOP}/outputs/out")
    assert inside.call("GET", "/files?path=uploads/in") == (200, "given")
    for call in [("PUT", "/files?path=uploads/in", "x"), ("DELETE", "/files?path=uploads/in"),
                 ("POST", "/files/move", {"from": "uploads/in", "to": "outputs/in"}),
                 ("PUT", "/files?path=outputs/.bashrc", "x"),
                 ("PUT", "/files?path=outputs/.bashrc&allow_protected=true", "x"),
                 ("PUT", "/files?path=outputs/x&user=root", "x"),
                 ("GET", "/files?path=../../workspace/note"),
                 ("GET", "/files?path=outputs/out/note"), ("GET", "/files/list?path=outputs/out"),
                 ("PUT", "/files?path=outputs/out/note", "x")]:
        assert inside.refusal(*call)[0] == 403, call
    left = inside.session.sh(f"cat note {TOP}/uploads/in; ls -A {TOP}/outputs")
    assert left == "own\ngivenout\n"
    assert inside.refusal("GET", "/files?path=a&in_volume=false")[0] == 400
    assert inside.refusal("POST", "/token", " " * 40000)[0] == 413
    assert inside.refusal("GET", "/v1/sessions")[0] == 404


def test_a_token_is_good_only_as_it_was_given(api, enter):
    inside, other = enter("mine"), enter("theirs")
    header, claims, signature = inside.token.split(".")
    facts = decode(claims)
    assert decode(header)["alg"] == "EdDSA"
    assert (facts["session"], facts["tenant"], facts["volume"]) == (
        inside.session.id, "default", "mine")
    assert facts["exp"] - facts["iat"] == 900
    assert inside.refusal("POST", "/token", {"ttl_s": 901})[0] == 400
    assert inside.refusal("POST", "/token", {"operations": ["exec"]})[0] == 400

    assert other.refusal("GET", "/files/list", token=inside.token) == (
        401, "the token is another session's")
    moved = encode({**facts, "session": other.session.id, "volume": "theirs"})
    api_token = other.session.call("POST", "/tokens", {"ttl_s": 60}).ok(201)["token"]
    for token in ["", "junk", f"{header}.{moved}.{signature}", api_token, api.key,
                  f"{encode({**decode(header), 'alg': 'none'})}.{moved}."]:
        assert other.refusal("GET", "/files/list", token=token)[0] == 401, token
    Client(api.port, inside.token).call("GET", inside.session.route).error(401, "unauthenticated")

    reader = inside.ok("GET", "/token?operations=list&operations=get")["token"]
    inside.ok("GET", "/files/list", token=reader)
    for call in [("PUT", "/files?path=outputs/x", "x"), ("DELETE", "/files?path=outputs/x"),
                 ("GET", "/files/stat?path=outputs"), ("POST", "/files/sync"),
                 ("POST", "/files/move", {"from": "a", "to": "b"})]:
        status, message = inside.refusal(*call, token=reader)
        assert status == 403 and "does not have the operation" in message
    brief = inside.ok("POST", "/token", {"ttl_s": 1})["token"]
    wait_for(lambda: "expired" in inside.call("GET", "/files/list", token=brief)[1], "its end")


def test_a_token_outlives_a_restart_and_a_rotation_but_not_a_revocation(own_daemon):
    daemon = own_daemon()
    inside = Inside(daemon.api.create(volume="mine"))
    daemon.api.call("POST", "/v1/signing-key/rotate", {}).ok()
    daemon.restart()
    inside.ok("GET", "/files/list")
    daemon.api.call("POST", "/v1/signing-key/rotate", {"revoke_tokens": True}).ok()
    assert inside.refusal("GET", "/files/list")[0] == 401
    Inside(inside.session).ok("GET", "/files/list")
