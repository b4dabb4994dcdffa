"""E2B's signed URLs."""

import base64
import hashlib
import time

import pytest

from e2b_control import call
from e2b_files import BYTES, Files


@pytest.fixture
def files(api):
    made = Files(api)
    made.sh("printf A > a; printf B > b")
    return made


def sign(files, path, operation="read", user=None, expiry=None, secret="X-Access-Token"):
    """The query of a signed URL."""
    words = [path, operation, user or "", files.sandbox.headers[secret], expiry]
    digest = hashlib.sha256(":".join(str(word) for word in words if word is not None).encode())
    query = {"path": path, "username": user, "signature_expiration": expiry,
             "signature": "v1_" + base64.b64encode(digest.digest()).decode().rstrip("=")}
    return {name: value for name, value in query.items() if value is not None}


def get(files, query, headers=None):
    return call(files.port, "GET", "/files", None, headers, **query)


def post(files, query, headers=None):
    return call(files.port, "POST", "/files", b"new", {**BYTES, **(headers or {})}, **query)


def test_a_signature_covers_all_of_its_url(files):
    expiry = int(time.time()) + 600
    good = sign(files, "a", expiry=expiry)
    assert get(files, good).data == b"A"
    for change in [{"path": "b"}, {"path": "./a"}, {"path": ["b", "a"]}, {"username": "root"},
                   {"signature_expiration": expiry + 1}, {"signature_expiration": []},
                   {"signature_expiration": ""}, {"signature_expiration": "9" * 30},
                   {"signature": ""}, {"signature": "v1_"}, {"signature": "v1_" + "A" * 43},
                   {"signature": good["signature"][:-1]}, {"signature": good["signature"] + "AAAA"},
                   {"signature": good["signature"].replace("v1_", "v2_")}]:
        assert "invalid signature" in get(files, {**good, **change}).refusal(401), change
    for change in [{"path": ["a", "b"]}, {"path": "a\0b"}, {"username": ["", "root"]}]:
        get(files, {**good, **change}).refusal(400)
    get(files, {**good, "signature": []}).refusal(401)
    get(files, sign(files, "a", secret="E2B-Traffic-Access-Token")).refusal(401)


def test_a_signature_is_for_one_operation(files):
    post(files, sign(files, "a")).refusal(401)
    get(files, sign(files, "a", "write")).refusal(401)
    post(files, {**sign(files, "", "write"), "path": "a"}).refusal(401)
    # Both give the text "a:write::read::TOKEN".
    post(files, {**sign(files, "a:write:"), "path": "a", "username": ":read:"}).refusal(401)
    call(files.port, "POST", "/filesystem.Filesystem/Remove", {"path": "a"},
         {"E2b-Sandbox-Id": files.sandbox.id}, **sign(files, "a", "write")).ok(401)
    assert files.get("a").data == b"A"


def test_only_a_genuine_signature_is_called_expired(files):
    late = sign(files, "a", expiry=int(time.time()) - 2)
    assert get(files, late).refusal(401) == "signature is already expired"
    assert "invalid signature" in get(files, {**late, "path": "b"}).refusal(401)


def test_headers_do_not_lead_a_signature_elsewhere(api, files):
    other = Files(api)
    assert get(files, sign(files, "a"), {"E2b-Sandbox-Id": other.sandbox.id}).data == b"A"
    get(files, sign(files, "a"), {**files.sandbox.headers, "X-Access-Token": "wrong"}).refusal(401)


def test_a_url_outlasts_a_pause_and_a_restart(own_daemon):
    daemon = own_daemon()
    files = Files(daemon.api)
    post(files, sign(files, "a", "write")).ok()
    files.sandbox.call("POST", "/pause").ok(204)
    assert "paused" in get(files, sign(files, "a")).refusal(502)
    daemon.restart()
    files.sandbox.control.connect(files.sandbox.id, 201)
    assert get(files, sign(files, "a")).data == b"new"


def test_only_a_page_of_an_allowed_origin_may_use_a_url(own_daemon):
    files = Files(own_daemon("allowed_origins: [https://app.test]").api)
    query = sign(files, "a", "write")
    page = {"Origin": "https://app.test"}
    asking = {**page, "Access-Control-Request-Method": "POST",
              "Access-Control-Request-Headers": "content-type"}
    preflight = call(files.port, "OPTIONS", "/files", None, asking, **query)
    assert preflight.headers["Access-Control-Allow-Headers"] == "content-type"
    for reply, status in [(preflight, 204), (post(files, query, page), 200),
                          (get(files, sign(files, "a"), page), 200),
                          (get(files, query, page), 401)]:
        assert reply.status == status
        assert reply.headers.get_all("Access-Control-Allow-Origin") == ["https://app.test"]
    foreign = post(files, query, {"Origin": "https://other.test"})
    assert "Access-Control-Allow-Origin" not in foreign.headers
    foreign.refusal(403)
