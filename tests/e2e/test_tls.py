"""The TCP listener with TLS, and with client certificates."""

import contextlib
import json
import os
import socket
import ssl
import subprocess
import tempfile
import urllib.parse

import pytest
import websocket
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import test_http
import web
from certificates import CLIENT, SERVER, Certificate, TlsClient, TlsDaemon
from command_line import Hutch
from fixtures import finish
from harness import PATIENCE, Client, wait_for
from test_http import MIB, Wire
from test_startup import attempt


@pytest.fixture(scope="module")
def daemon(scratch):
    """In this file, the shared daemon has TLS and wants client certificates."""
    shared = TlsDaemon(tempfile.mkdtemp(dir=scratch), checks_clients=True).start()
    descriptors = shared.descriptors()
    yield shared
    try:
        wait_for(lambda: shared.descriptors() == descriptors, "the daemon's descriptors to close")
    finally:
        finish(shared)


@pytest.fixture
def unstarted(scratch):
    made = TlsDaemon(tempfile.mkdtemp(dir=scratch))
    yield made
    if made.process:
        finish(made)


def curl(daemon, url, *arguments, **options):
    return subprocess.run(["curl", "-sS", "--noproxy", "*", "--cacert", daemon.ca.path, "--cert",
                           daemon.user.path, "--key", daemon.user.key_path, *arguments, url],
                          capture_output=True, timeout=20 * PATIENCE, check=True, **options).stdout


def is_refused(client):
    try:
        client.call("GET", "/healthz").ok()
    except (ssl.SSLError, ConnectionError):
        return True
    return False


# What holds for plain HTTP

test_keep_alive = test_http.test_answers_keep_the_connection_whether_they_come_at_once_or_later
test_pipelining = test_http.test_pipelined_requests_are_answered_in_order
test_hang_up = test_http.test_a_hang_up_is_seen_while_the_request_waits
test_stream = test_http.test_a_stream_delivers_each_line_at_once_and_sleeps_in_between
test_slow_reader = test_http.test_a_slow_reader_holds_back_a_download_and_nobody_else
test_early_refusal = test_http.test_a_refusal_does_not_wait_for_a_body_that_never_comes
test_late_reader = test_http.test_a_client_that_sends_everything_before_it_reads_gets_the_refusal


def test_curl_gets_a_refusal_in_the_middle_of_an_endless_body(daemon):
    with open("/dev/zero", "rb") as zeroes:
        said = curl(daemon, daemon.url + "/v1/run", "-X", "POST", "-T", "-", "-H",
                    f"Authorization: Bearer {daemon.api.key}", stdin=zeroes)
    assert json.loads(said)["error"]["code"] == "too_large"


def test_bytes_cross_whole_in_both_directions(session):
    data = os.urandom(16 * MIB + 1)
    session.put("data", data)
    assert session.read("data") == data


def test_a_client_that_leaves_behind_a_stalled_upload_is_let_go(daemon, session):
    with Wire(daemon.api) as wire:
        wire.send(f"PUT {session.route}/files?path=cut", f"Content-Length: {1 << 30}",
                  "Expect: 100-continue")
        assert wire.socket.recv(100).startswith(b"HTTP/1.1 100 ")
        session.sh("kill -STOP -1")
        held = test_http.sockets_of(daemon, wire.socket)
        wire.socket.setblocking(False)
        with pytest.raises(ssl.SSLWantWriteError):
            while True:
                wire.socket.send(bytes(MIB))
        wire.reset()
    wait_for(lambda: not held(), "the daemon to close its end")
    session.sh("kill -CONT -1")
    wait_for(lambda: session.sh("ls -A") == "", "the upload to go")


def test_the_proxy_and_its_tunnel(daemon, session):
    web.start_server(session)
    route = f"{session.route}/ports/{web.PORT}"
    assert daemon.api.call("GET", route + "/").status == 200
    tunnel = websocket.create_connection(
        f"wss://127.0.0.1:{daemon.api.port}{route}/socket", socket=daemon.api.socket(),
        header={"Authorization": f"Bearer {daemon.api.key}"}, origin=daemon.url,
        subprotocols=["chat"])
    with contextlib.closing(tunnel):
        assert tunnel.recv() == "hello"
        for data in [b"a", os.urandom(60000)]:
            tunnel.send_binary(data)
            assert tunnel.recv() == data
    tunnel.shutdown()


def test_a_link_is_an_https_origin(daemon, session):
    session.put("page.txt", b"words")
    url = session.call("POST", "/links", {"path": "page.txt"}).ok(201)["url"]
    host = urllib.parse.urlsplit(url).netloc
    assert url == f"https://{host}/" and host.endswith(f".localhost:{daemon.api.port}")
    with Wire(daemon.api) as wire:
        wire.socket.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\nOrigin: https://{host}\r\n\r\n"
                            f"GET / HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n"
                            "Connection: close\r\n\r\n".encode())
        text = wire.rest()
    assert text.startswith(b"HTTP/1.1 200 ") and b"wordsHTTP/1.1 403 " in text


@pytest.mark.parametrize("host, origin, status", [
    ("hutch.test:7420", "https://hutch.test:7420", 200),
    ("hutch.test:7420", "https://other.test:7420", 403),
    ("127.0.0.1:7420", "http://127.0.0.1:7420", 403),
])
def test_only_the_daemons_own_https_origin_is_not_foreign(api, host, origin, status):
    assert api.call("GET", "/v1/info", headers={"Host": host, "Origin": origin}).status == status


# The handshake


def test_the_greeting_has_a_command_that_works(daemon):
    command = next(line for line in daemon.log.splitlines() if "curl " in line)
    said = subprocess.check_output(["sh", "-c", command.replace("sudo ", "") + " -sS"])
    assert json.loads(said)["ok"] and f"listening on {daemon.url} " in daemon.log


def test_plain_http_is_told_to_use_tls(daemon):
    with Wire(Client(daemon.api.port, None)) as wire:
        reply = wire.send("GET /healthz").reply()
    assert "https://" in reply.error(400, "invalid_argument")["hint"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version", ["TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3"])
def test_tls_1_2_is_the_oldest(daemon, version):
    context = daemon.ca.trusted(daemon.user)
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
    if version >= "TLSv1_2":
        daemon.client(context).call("GET", "/v1/info").ok()
    else:
        with pytest.raises(ssl.SSLError, match="ALERT"):
            daemon.client(context).socket()


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_client_needs_a_good_certificate_and_a_key(daemon, tmp_path, version):
    def context(own):
        made = daemon.ca.trusted(own)
        made.maximum_version = version
        return made

    for own in [None, Certificate(tmp_path, "ca").issue("stranger", CLIENT),
                daemon.ca.issue("expired", CLIENT, days=-1), daemon.ca.issue("web", SERVER)]:
        assert is_refused(daemon.client(context(own)))
    keyless = TlsClient(daemon.api.port, None, context(daemon.user))
    keyless.call("GET", "/v1/info").error(401, "unauthenticated")


def test_clients_that_stall_or_babble_hold_up_nobody(daemon):
    with contextlib.ExitStack() as stack:
        for start in [b"", b"\x16\x03\x01\x02\x00\x01", b"\x16\x03\x01\x00\x02\xff\xff", b"\0"] * 8:
            sock = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.api.port)))
            sock.sendall(start)
        daemon.api.call("GET", "/v1/info").ok()


def test_a_stranger_cannot_make_the_daemon_gather_an_endless_hello(unstarted):
    def record(data):
        return b"\x16\x03\x03" + len(data).to_bytes(2, "big") + data

    with open(unstarted.config_path, "a") as config:
        config.write("\nlog_level: debug\n")
    daemon = unstarted.start()
    with socket.create_connection(("127.0.0.1", daemon.api.port)) as stranger:
        with contextlib.suppress(ConnectionError):
            stranger.sendall(record(b"\x01\xf0\0\0" + bytes(15996)) + record(bytes(16000)) * 5)
        wait_for(lambda: "handshake failed" in daemon.log, "the refusal")
    assert "handshake failed: it is too long" in daemon.log


def test_the_daemon_stops_cleanly_with_connections_in_each_state(unstarted):
    daemon = unstarted.start()
    session = daemon.api.create()
    with Wire(daemon.api) as waiting, Wire(daemon.api) as idle, Client.socket(daemon.api):
        waiting.post(session.route + "/exec", argv=["sleep", "600"], stream=True)
        idle.assert_reusable()
        wait_for(lambda: "sleep 600" in session.commands(), "the command to start")
        daemon.stop()
        assert b'"ok":true' not in waiting.rest() and idle.rest() == b""


# The operator's files


def test_a_reload_renews_all_three_files_and_keeps_connections(unstarted):
    daemon = unstarted.start()
    old_ca, new_ca = daemon.ca, Certificate(daemon.directory, "new-ca")
    anonymous = daemon.client(old_ca.trusted())
    with Wire(anonymous) as wire:
        wire.assert_reusable()
        new_ca.issue("server", SERVER, key=rsa.generate_private_key(65537, 2048))
        daemon.configure(client_ca=new_ca)
        daemon.reload()
        daemon.api = daemon.client(new_ca.trusted(new_ca.issue("new-user", CLIENT)))
        wire.assert_reusable()
    assert is_refused(anonymous) and is_refused(daemon.client(new_ca.trusted(daemon.user)))
    assert not is_refused(daemon.api)

    daemon.server.key_path.write_bytes(daemon.user.private_pem())
    daemon.reload()
    assert f"stays as it was: {daemon.config_path}: tls: {daemon.server.key_path}" in daemon.log
    daemon.config_path.write_text("")
    daemon.reload()
    assert "on or off takes effect at the next start" in daemon.log
    assert not is_refused(daemon.api)


@pytest.mark.parametrize("name, spoil, words", [
    ("server.crt", None, "No such file"),
    ("server.crt", lambda d: b"", "is empty"),
    ("server.crt", lambda d: d.server.private_pem(), "holds no certificate"),
    ("server.crt", lambda d: d.server.pem[:100] + d.server.pem[300:], "damaged certificate"),
    ("server.crt", lambda d: d.server.pem.decode().encode("utf-16"), "UTF-16"),
    ("server.crt", lambda d: d.ca.pem + d.server.pem, "first certificate"),
    ("server.key", lambda d: d.server.pem, "holds no private key"),
    ("server.key", lambda d: d.user.private_pem(), "is not the key"),
    ("server.key", lambda d: d.server.private_pem(serialization.BestAvailableEncryption(b"a")),
     "passphrase"),
    ("ca.crt", lambda d: b"words", "holds no certificate"),
])
def test_check_names_the_file_and_the_cause(unstarted, name, spoil, words):
    unstarted.configure(client_ca=unstarted.ca)
    path = unstarted.directory / name
    path.write_bytes(spoil(unstarted)) if spoil else path.unlink()
    code, said = attempt(unstarted, "--check")
    assert code == 1 and str(path) in said and words in said


def test_files_from_windows_pass_and_an_expired_certificate_is_a_warning(unstarted):
    server = unstarted.ca.issue("server", SERVER, days=-1)
    for path in [server.path, server.key_path]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    code, said = attempt(unstarted, "--check")
    assert code == 0 and f"{server.path} expired at" in said


# The hutch command


def test_the_command_takes_its_files_from_options_or_variables(daemon, session, tmp_path):
    where = {"HUTCH_URL": daemon.url, "HUTCH_KEY": daemon.api.key}
    ca = ["--tls-ca", daemon.ca.path]
    own = ["--tls-cert", daemon.user.path, "--tls-key", daemon.user.key_path]
    bare = Hutch(tmp_path, **where)
    assert bare.ok(*ca, *own, "exec", session.id, "echo a") == "a\n"
    assert "--tls-ca" in bare.fails(*own, "ls")
    assert "--tls-cert" in bare.fails(*ca, "ls")
    assert "cannot read absent.pem" in bare.fails("--tls-ca", "absent.pem", "ls")
    assert "https://" in Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state).fails(*ca, "ls")

    hutch = Hutch(tmp_path, **where, HUTCH_TLS_CA=daemon.ca.path, HUTCH_TLS_CERT=daemon.user.path,
                  HUTCH_TLS_KEY=daemon.user.key_path)
    process = session.call("POST", "/processes", {"argv": ["cat"], "open_stdin": True}).ok(201)
    data = os.urandom(MIB // 2)
    assert hutch.call("sh", session.id, process["id"], stdin=data)[0] == data
