"""Tokens from outside identity providers, made by PyJWT."""

import contextlib
import hmac
import http.server
import json
import os
import ssl
import tempfile
import threading
import time
from pathlib import Path

import jwt
import pytest
import websocket
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from jwt.utils import base64url_encode

import web
from callers import is_known, status_for, with_token
from certificates import SERVER, Certificate
from fixtures import finish
from harness import Client, Daemon, Reply, Session, wait_for
from test_attach import Attachment
from test_processes import Process
from test_startup import attempt
from test_tenants import hold_open, wait_until_cut

MAKERS = {"RS256": lambda: rsa.generate_private_key(65537, 2048),
          "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
          "EdDSA": ed25519.Ed25519PrivateKey.generate}


class Key:
    def __init__(self, kid, algorithm="EdDSA"):
        self.kid, self.algorithm, self.private = kid, algorithm, MAKERS[algorithm]()

    @property
    def jwk(self):
        public = self.private.public_key()
        if self.algorithm != "ES256":
            text = jwt.algorithms.get_default_algorithms()[self.algorithm].to_jwk(public)
            return {**json.loads(text), "kid": self.kid}
        # PyJWT 2.6 drops a coordinate's leading zeroes, which RFC 7518 forbids.
        point = {name: base64url_encode(getattr(public.public_numbers(), name).to_bytes(32, "big"))
                 for name in "xy"}
        return {"kty": "EC", "crv": "P-256", "kid": self.kid,
                **{name: text.decode() for name, text in point.items()}}

    def token(self, **changes):
        return jwt.encode(claims(**changes), self.private, self.algorithm,
                          {"kid": self.kid} if self.kid else None)


def claims(**changes):
    given = {"iss": "https://issuer.test", "aud": "hutch", "sub": "ada",
             "exp": int(time.time()) + 600, **changes}
    return {name: value for name, value in given.items() if value is not None}


def jwks(*keys):
    return json.dumps({"keys": [key.jwk for key in keys]}).encode()


def provider(**fields):
    return {"name": "corp", "issuer": "https://issuer.test", "audience": "hutch", "tenant": "acme",
            "role": "agent", **fields}


def config(*providers):
    return json.dumps({"log_level": "debug", "identity_providers": providers})


def ask(daemon, token):
    return Client(daemon.api.port, token).call("GET", "/v1/sessions")


def wait_for_status(daemon, token, status):
    """Until then, the token cannot be checked."""
    def settled():
        reply = ask(daemon, token)
        assert reply.status in (status, 503), reply.data
        return reply.status == status
    wait_for(settled, f"the status {status}")


class KeyHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer
        self.server.fetches += 1
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def key_server():
    servers = []

    def start(*keys, certificate=None):
        server = http.server.HTTPServer(("127.0.0.1", 0), KeyHandler)
        server.answer, server.fetches = (200, jwks(*keys)), 0
        server.url = f"http://127.0.0.1:{server.server_port}/keys"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.path, certificate.key_path)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.url = f"https://localhost:{server.server_port}/keys"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def keys():
    return {algorithm: Key(algorithm.lower(), algorithm) for algorithm in MAKERS}


@pytest.fixture(scope="module")
def trusting(scratch, keys):
    """A daemon with keys from a file, and an audience for each way to map claims."""
    directory = Path(tempfile.mkdtemp(dir=scratch))
    (directory / "keys.json").write_bytes(b"\xef\xbb\xbf" + jwks(*keys.values()) + b"\r\n")
    ways = {"hutch": {},
            "plain": {"tenant": None, "tenant_claim": "firebase.tenant", "role": None,
                      "role_claim": "https://app.test/access.roles"},
            "mapped": {"tenant": None, "tenant_claim": "groups", "role": "viewer",
                       "tenant_map": {"ops": "default", "red": "acme", "blue": "acme"},
                       "role_claim": "boss", "role_map": {"true": "admin", "no": "agent"}}}
    daemon = Daemon(directory, config(*(
        provider(name=name, audience=name, jwks_file=str(directory / "keys.json"), **fields)
        for name, fields in ways.items()))).start()
    yield daemon
    finish(daemon)


# Tokens


@pytest.mark.parametrize("algorithm", MAKERS)
def test_each_algorithm_runs_a_command_and_cannot_be_forged(trusting, keys, algorithm):
    key = keys[algorithm]
    assert Client(trusting.api.port, key.token()).run("echo a")["stdout"] == "a\n"
    ask(trusting, key.token(aud=["other", "hutch"])).ok()
    ask(trusting, jwt.encode(claims(), key.private, algorithm)).ok()
    ask(trusting, Key(key.kid, algorithm).token()).error(401, "unauthenticated")
    head, _, signature = key.token().split(".")
    altered = ".".join([head, key.token(sub="eve").split(".")[1], signature])
    ask(trusting, altered).error(401, "unauthenticated")


@pytest.mark.parametrize("changes, words", [
    ({"exp": 1000}, "expired"), ({"exp": None}, "exp"), ({"nbf": 1 << 33}, "yet"),
    ({"aud": "other"}, "audience"), ({"aud": None}, "audience"), ({"aud": ["other"]}, "audience"),
    ({"iss": "https://issuer.test/"}, "issuer"), ({"iss": None}, "issuer"),
    ({"sub": None}, "subject"),
])
def test_a_signed_token_with_a_wrong_claim(trusting, keys, changes, words):
    reply = ask(trusting, keys["RS256"].token(**changes))
    assert words in reply.error(401, "unauthenticated")["message"]


def test_the_token_does_not_choose_the_algorithm(trusting, keys):
    public = keys["RS256"].private.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    # PyJWT refuses to use a public key as a secret, so the signature is replaced.
    signed = jwt.encode(claims(), "x", "HS256", {"kid": "rs256"}).rpartition(".")[0]
    signature = hmac.digest(public, signed.encode(), "sha256")
    confused = signed + "." + base64url_encode(signature).decode()
    for token in [confused, jwt.encode(claims(), None, "none", {"kid": "rs256"}),
                  jwt.encode(claims(), keys["EdDSA"].private, "EdDSA", {"kid": "rs256"}),
                  jwt.encode(claims(), keys["RS256"].private, "PS256", {"kid": "rs256"}),
                  Key("unknown").token()]:
        ask(trusting, token).error(401, "unauthenticated")


def test_what_a_token_holds_open_ends_when_it_expires(trusting, keys):
    session = Client(trusting.api.port, keys["EdDSA"].token()).create()
    process = Process(session, "sleep 300")
    for left_s in (0.5, 10):  # The second is for a machine too slow to connect within the first.
        token = keys["EdDSA"].token(exp=time.time() - 30 + left_s)
        process.session = Session(Client(trusting.api.port, token), session.id)
        with contextlib.suppress(websocket.WebSocketBadStatusException):
            attachment = Attachment(process)
            break
    wait_until_cut(attachment)
    assert "expired" in ask(trusting, token).error(401, "unauthenticated")["message"]
    session.delete()


def plain(tenant, roles):
    return {"aud": "plain", "firebase": {"tenant": tenant}, "https://app.test/access":
            {"roles": roles}}


@pytest.mark.parametrize("changes, tenant", [
    ({"tenant": "other"}, "acme"),
    (plain("blue", ["x", "viewer", "agent"]), "blue"),
    ({"aud": "mapped", "groups": ["x", "red", "blue"], "boss": "no"}, "acme"),
    ({"aud": "mapped", "groups": "ops", "boss": True}, "default"),
])
def test_claims_choose_the_tenant(trusting, keys, changes, tenant):
    session = Client(trusting.api.port, keys["EdDSA"].token(**changes)).create()
    assert session.get()["tenant"] == tenant
    session.delete()


@pytest.mark.parametrize("changes, statuses", [
    (plain("blue", "viewer"), [403, 403]),
    (plain("blue", ["admin", "agent", "viewer"]), [201, 403]),
    ({"aud": "mapped", "groups": "red", "boss": "admin"}, [403, 403]),
    ({"aud": "mapped", "groups": "red", "boss": ["no", True]}, [201, 200]),
])
def test_claims_choose_the_role(trusting, keys, changes, statuses):
    client = Client(trusting.api.port, keys["EdDSA"].token(**changes))
    replies = [client.call("POST", "/v1/sessions"), client.call("GET", "/v1/keys")]
    assert [reply.status for reply in replies] == statuses
    client.call("POST", "/v1/shutdown").error(403, "forbidden")


@pytest.mark.parametrize("changes, words", [
    (plain("default", "agent"), "no tenant"), (plain("../a b", "agent"), "no tenant"),
    (plain("x" * 64, "agent"), "no tenant"), (plain(None, "agent"), "no tenant"),
    (plain("blue", "admin"), "no role"), (plain("blue", []), "no role"),
    ({"aud": "mapped", "groups": "acme"}, "no tenant"),
    ({"aud": "mapped", "groups": ["ops", "red"]}, "more than one tenant"),
])
def test_a_claim_alone_gives_neither_the_hosts_tenant_nor_an_admin(trusting, keys, changes, words):
    assert words in ask(trusting, keys["EdDSA"].token(**changes)).error(403, "forbidden")["message"]


# Keys from a URL


def test_an_unknown_key_is_fetched_but_not_at_every_token(own_daemon, key_server):
    old, new = Key("old"), Key("new")
    server = key_server(old)
    daemon = own_daemon(config(provider(jwks_url=server.url)))
    wait_for(lambda: "got the keys" in daemon.log, "the first fetch")
    ask(daemon, old.token()).ok()
    server.answer = 200, jwks(new)
    assert ask(daemon, new.token()).headers["Retry-After"]
    wait_for_status(daemon, new.token(), 200)
    started = time.monotonic()
    for number in range(30):
        ask(daemon, Key(f"k{number}").token()).error(503, "unavailable")
    ask(daemon, old.token()).error(503, "unavailable")
    assert 2 <= server.fetches <= 2 + (time.monotonic() - started + 5) // 10


def test_keys_are_refreshed_and_outlast_an_outage_and_a_reload(own_daemon, key_server):
    old, new = Key("old"), Key("new")
    server = key_server(old)
    server.answer = 500, b""
    daemon = own_daemon(config(provider(jwks_url=server.url, refresh_s=1)))
    wait_for(lambda: "status 500" in daemon.log, "the failure")
    ask(daemon, old.token()).error(503, "unavailable")
    ask(daemon, old.token(exp=1000)).error(401, "unauthenticated")
    server.answer = 200, jwks(old)
    wait_for_status(daemon, old.token(), 200)
    for status, body, words in [(302, jwks(new), "status 302"), (200, b"<html>", "not JSON"),
                                (200, b" " * 300000 + jwks(new), "is over 262144")]:
        server.answer = status, body
        daemon.reload()
        wait_for(lambda: words in daemon.log, words)
        ask(daemon, old.token()).ok()
    server.answer = 200, jwks(new)
    wait_for(lambda: status_for(Client(daemon.api.port, old.token())) != 200, "the refresh")
    ask(daemon, new.token()).ok()
    wait_for_status(daemon, old.token(), 401)


def test_a_token_that_cannot_be_checked_yet_is_kept_from_a_links_app(own_daemon, key_server):
    key, server = Key("a"), key_server()
    server.answer = 500, b""
    session = own_daemon(config(provider(jwks_url=server.url))).api.create()
    web.start_server(session)
    link = web.Link(session, port=web.PORT)
    for token, arrives in [(key.token(), False), (key.token(aud="the-app"), True)]:
        heard = link.get("/report", Authorization=f"Bearer {token}").ok()["headers"]
        assert ("Authorization" in heard) == arrives


def test_the_providers_certificate_is_verified(own_daemon, key_server, tmp_path):
    key, ca, other_ca = Key("a"), Certificate(tmp_path, "ca"), Certificate(tmp_path, "other")
    good = key_server(key, certificate=ca.issue("good", SERVER))
    misnamed = key_server(key, certificate=ca.issue("bad", SERVER, names=[x509.DNSName("a.test")]))
    ways = {"good": (good, str(ca.path)), "misnamed": (misnamed, str(ca.path)),
            "other": (good, str(other_ca.path)), "system": (good, None)}
    daemon = own_daemon(config(*(
        provider(name=name, audience=name, jwks_url=server.url, ca_file=path)
        for name, (server, path) in ways.items())))
    wait_for_status(daemon, key.token(aud="good"), 200)
    for name in ["misnamed", "other", "system"]:
        line = wait_for(lambda: [line for line in daemon.log.splitlines()
                                 if f"provider {name} from" in line], "the failure")[0]
        assert ("does not match" if name == "misnamed" else "trusted CA") in line
        ask(daemon, key.token(aud=name)).error(503, "unavailable")
    assert sorted(os.listdir(f"/proc/{daemon.pid}/root/etc")) == ["hosts", "resolv.conf"]
    assert "libcurl" in Path(f"/proc/{daemon.pid}/maps").read_text()
    assert "libcurl" not in Path(f"/proc/{daemon.launcher_pid()}/maps").read_text()


def test_a_reload_brings_a_file_but_not_libcurl(own_daemon, key_server, tmp_path):
    key, path = Key("a"), tmp_path / "keys.json"
    server = key_server(key)
    path.write_bytes(jwks(key))
    daemon = own_daemon()
    ask(daemon, key.token()).error(401, "unauthenticated")
    daemon.config_path.write_text(config(provider(jwks_file=str(path)),
                                         provider(name="far", audience="far", jwks_url=server.url)))
    daemon.reload()
    ask(daemon, key.token()).ok()
    assert "provider far takes effect at the next start" in daemon.log
    assert "restarted" in ask(daemon, key.token(aud="far")).error(503, "unavailable")["message"]
    assert "libcurl" not in Path(f"/proc/{daemon.pid}/maps").read_text()
    daemon.restart()
    wait_for_status(daemon, key.token(aud="far"), 200)
    daemon.config_path.write_text("")
    daemon.reload()
    ask(daemon, key.token(aud="far")).error(401, "unauthenticated")


@pytest.mark.parametrize("removed", ["provider", "key in a file", "key at a URL"])
def test_a_removal_voids_the_tokens_and_connections_that_came_of_it(own_daemon, key_server,
                                                                    tmp_path, removed):
    gone, kept, path = Key("gone"), Key("kept"), tmp_path / "keys.json"
    server = key_server(gone, kept)
    path.write_bytes(jwks(gone, kept))
    source = {"jwks_url": server.url} if "URL" in removed else {"jwks_file": str(path)}
    other = provider(name="other", audience="other", **source)
    daemon = own_daemon(config(provider(**source), other))
    tokens = [gone.token(), kept.token(aud="other")]

    def wait_until_known(keys):
        for key in keys:
            wait_for(lambda: Client(daemon.api.port, key).call("GET", "/v1/info").status == 200,
                     "the provider's keys")

    wait_until_known(tokens)
    sessions = [Client(daemon.api.port, token).create() for token in tokens]
    held = [with_token(session) for session in sessions]
    daemon.restart()
    wait_until_known(session.client.key for session in held)
    cuts = [hold_open(sessions[0]), hold_open(held[0])]
    bystander = held[1].send("POST", "/exec", {"command": "until [ -e go ]; do sleep 0.01; done"})
    wait_for(lambda: any("until" in line or "sleep" in line for line in held[1].commands()),
             "the command to start")
    if removed == "provider":
        daemon.config_path.write_text(config(other))
    else:
        server.answer = 200, jwks(Key("gone"), kept)
        path.write_bytes(server.answer[1])
    daemon.reload()
    wait_for(lambda: not is_known(held[0].client), "the session token to be void")
    for wait in cuts:
        wait()
    held[1].put("go", b"")
    assert Reply(bystander.getresponse()).ok()["ok"]
    bystander.close()


# The configuration


@pytest.mark.parametrize("fields, text, words", [
    ({"jwks_file": None}, b"", "either jwks_url or jwks_file"),
    ({"jwks_url": "http://keys.test/"}, b"", "on loopback"),
    ({"jwks_url": "http://127.0.0.1.keys.test/"}, b"", "on loopback"),
    ({"jwks_url": "http://localhost:1@keys.test/"}, b"", "no user"),
    ({"issuer": "hutch"}, b"", "that of session tokens"),
    ({"role": None}, b"", "give role or role_claim"),
    ({"tenant_map": {"a": "b"}}, b"", "tenant_map needs tenant_claim"),
    ({}, b'{"keys":\n[}', "keys.json: it is not JSON: line 2"),
    ({}, b'{"jwks_uri": "x"}', "keys.json: it is not a JWKS"),
    ({}, b'{"keys": [{"kty": "oct", "k": "AA"}]}', "keys.json: it has no key for"),
    ({}, b'{"keys": [{"kty": "RSA", "n": "!", "e": "AQAB"}]}', "keys.json: keys[0]"),
])
def test_check_names_the_mistake(scratch, tmp_path, fields, text, words):
    (tmp_path / "keys.json").write_bytes(text)
    given = provider(**{"jwks_file": str(tmp_path / "keys.json"), **fields})
    code, said = attempt(Daemon(tempfile.mkdtemp(dir=scratch), config(given)), "--check")
    assert code == 1 and words in said
