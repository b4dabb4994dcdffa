"""A session's gate: its life, its name server, its variables, and what a model is told."""

import contextlib
import ctypes
import ipaddress
import os
import signal
import socket
import socketserver
import struct
from pathlib import Path

import pytest

from audit import events
from harness import PATIENCE, wait_for
from world import CLONE_NEWNET, PUBLIC, libc

RULES = {"allow": ["one.test", "*.many.test"]}
STAND_INS = ipaddress.ip_network("198.18.0.0/15")
PROXY = "http://127.0.0.1:9111"
DOORS = [("127.0.0.1", port) for port in [53, 9111, 9112, 9113]]
A, AAAA, MX, PTR = 1, 28, 15, 12
NO_SUCH_NAME = 3
SYS_PIDFD_GETFD = 438


class Greeter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(self.request.getsockname()[0].removeprefix("::ffff:").encode())


@pytest.fixture(scope="module")
def port(world):
    world.names.update({"one.test": [PUBLIC], "a.many.test": [PUBLIC]})
    return world.serve(Greeter)


@pytest.fixture(scope="module")
def daemon(world):
    return world.daemon("session_defaults: {grace_ms: 0}\n"
                        "network_groups: {pair: [left.test, 'right.test:22']}\n")


@pytest.fixture
def session(api):
    return api.create(network=RULES)


def socket_in(daemon, session, kind=socket.SOCK_STREAM, family=socket.AF_INET):
    """A socket in the session's network, which takes no process there."""
    with open("/proc/thread-self/ns/net") as home, \
            open(f"/proc/{daemon.init_pid(session)}/ns/net") as there:
        assert libc.setns(there.fileno(), CLONE_NEWNET) == 0
        try:
            made = socket.socket(family, kind)
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0
    made.settimeout(20 * PATIENCE)
    return made


def query(name, kind=A):
    labels = name.encode().split(b".") if isinstance(name, str) else name
    return (struct.pack("!6H", 7, 0x100, 1, 0, 0, 0)
            + b"".join(bytes([len(label)]) + label for label in labels)
            + struct.pack("!BHH", 0, kind, 1))


def outcome(answer):
    """The code, and the address if there is one."""
    return answer[3] & 15, socket.inet_ntoa(answer[-4:]) if answer[7] else None


def look_up(daemon, session, name, kind=A):
    with socket_in(daemon, session, socket.SOCK_DGRAM) as channel:
        channel.sendto(query(name, kind), DOORS[0])
        return outcome(channel.recv(512))


def fetch(daemon, session, name, port):
    with socket_in(daemon, session) as connection:
        connection.connect((look_up(daemon, session, name)[1], port))
        return connection.recv(100).decode()


def allow(session, rules):
    return session.call("PATCH", "", {"network": {"allow": rules}})


def test_the_gate_is_there_after_every_kind_of_start(daemon, session, port):
    assert fetch(daemon, session, "one.test", port) == PUBLIC
    assert fetch(daemon, session.fork()[0], "one.test", port) == PUBLIC
    session.call("POST", "/reset").ok()
    assert fetch(daemon, session, "one.test", port) == PUBLIC
    session.call("POST", "/stop").ok()
    session.call("POST", "/resume").ok()
    assert fetch(daemon, session, "one.test", port) == PUBLIC


def test_a_service_has_the_network_from_its_start(api, port):
    command = f"(echo $https_proxy; cat </dev/tcp/one.test/{port}) >a && mv a got; sleep 999"
    service = {"name": "s", "command": command, "ready": {"path": "/workspace/got"}}
    api.call("PUT", "/v1/templates/early", {"network": RULES, "services": [service]}).ok()
    assert api.create(template="early").read("got").decode() == f"{PROXY}\n{PUBLIC}"


@pytest.mark.parametrize("first, state", [("/resume", "running"), ("/pause", "paused")])
def test_the_first_rule_can_come_later(daemon, api, port, first, state):
    session = api.create()
    session.call("POST", first).ok()
    assert allow(session, ["one.test"]).ok()["state"] == state
    assert fetch(daemon, session, "one.test", port) == PUBLIC


@pytest.mark.parametrize("kind, number", [(socket.SOCK_DGRAM, 53), (socket.SOCK_STREAM, 9112)])
def test_a_port_that_is_taken_changes_nothing(daemon, api, port, kind, number):
    session = api.create()
    with socket_in(daemon, session, kind) as squatter:
        squatter.bind(("0.0.0.0", number))
        patch = {"network": RULES, "labels": {"a": "b"}}
        error = session.call("PATCH", "", patch).error(409, "conflict")
    assert f"port {number} is in use" in error["message"]
    assert [session.get()[name] for name in patch] == [{"allow": []}, {}]
    with socket_in(daemon, session) as connection, pytest.raises(ConnectionRefusedError):
        connection.connect(DOORS[1])
    session.call("PATCH", "", patch).ok()
    assert fetch(daemon, session, "one.test", port) == PUBLIC


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_what_comes_while_no_daemon_runs_waits(daemon, api, session, port, signal_number):
    emptied = api.create(network=RULES)
    allow(emptied, []).ok()
    cached = look_up(daemon, session, "one.test")[1]
    with socket_in(daemon, session) as idle, socket_in(daemon, session) as connection, \
            socket_in(daemon, session, socket.SOCK_DGRAM) as channel:
        idle.connect(DOORS[0])
        daemon.stop(signal_number)
        channel.sendto(query("new.many.test"), DOORS[0])
        connection.connect((cached, port))
        daemon.start()
        assert outcome(channel.recv(512))[1] not in [cached, None]
        assert connection.recv(100).decode() == PUBLIC
    assert look_up(daemon, session, "one.test")[1] == cached
    assert look_up(daemon, emptied, "one.test") == (NO_SUCH_NAME, None)


def test_using_the_network_does_not_keep_a_session_awake(daemon, api):
    session = api.create(network=RULES, idle_timeout_s=1, on_idle="pause")

    def paused():
        assert look_up(daemon, session, "one.test")[1]
        return session.get()["state"] == "paused"

    wait_for(paused, "the session to be found idle")


def test_no_command_inherits_a_door(session):
    assert session.sh("ls /proc/$$/fd; true").split() == ["0", "1", "2"]


def test_a_gate_leaves_no_descriptor_behind(daemon, api):
    def held():
        links = []
        for path in Path(f"/proc/{daemon.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(path))
        return {link for link in links if link.startswith(("socket:", "/memfd:names", "anon"))}

    before = held()
    session = api.create(network=RULES)
    assert len(held() - before) >= 7
    session.call("POST", "/stop").ok()
    wait_for(lambda: held() <= before, "the descriptors to close")


def test_gates_count_against_the_limit_on_descriptors(world):
    daemon = world.daemon()
    daemon.stop()
    daemon.wrapper += ["prlimit", "--nofile=140:140"]
    api = daemon.start().api
    api.create(network=RULES)
    refused = api.call("POST", "/v1/sessions", {"network": RULES}).error(503, "no_capacity")
    assert "descriptors" in refused["message"]
    allow(api.create(), ["one.test"]).error(503, "no_capacity")


def test_the_session_keeps_its_own_ports(world, daemon, session, port):
    world.serve(Greeter, 443)
    with socket_in(daemon, session) as server:
        server.bind(("0.0.0.0", 443))
        server.listen()
        assert fetch(daemon, session, "one.test", 443) == PUBLIC
        for address in ["127.0.0.1", "127.0.1.1", "198.18.0.1"]:
            with socket_in(daemon, session) as client:
                client.connect((address, 443))
                with server.accept()[0] as accepted:
                    assert accepted.getsockname()[0] == address
        assert [found["port"] for found in session.call("GET", "/ports").ok()["ports"]] == [443]
    session.call("GET", "/ports/9112/").error(403, "forbidden")
    with socket_in(daemon, session) as client, pytest.raises(ConnectionRefusedError):
        client.connect(("127.0.0.1", 443))


def test_udp_and_ipv6_fail_at_once(daemon, session):
    for address in [PUBLIC, look_up(daemon, session, "one.test")[1]]:
        with socket_in(daemon, session, socket.SOCK_DGRAM) as channel, \
                pytest.raises(OSError, match="unreachable"):
            channel.sendto(b"x", (address, 53))
    with socket_in(daemon, session, family=socket.AF_INET6) as connection, \
            pytest.raises(OSError, match="unreachable|Cannot assign"):
        connection.connect(("2600::1", 80))


def test_answers(world, daemon, session):
    world.queries.clear()
    code, address = look_up(daemon, session, "one.test")
    assert code == 0 and ipaddress.ip_address(address) in STAND_INS
    assert look_up(daemon, session, "ONE.Test") == (0, address)
    assert look_up(daemon, session, "a.many.test")[1] not in [address, None]
    assert look_up(daemon, session, "app.localhost") == (0, "127.0.0.1")
    for kind in [AAAA, MX]:
        assert look_up(daemon, session, "one.test", kind) == (0, None)
    for name, kind in [("evilone.test", A), ("evilone.test", AAAA), ("one.test.evil.test", MX),
                       ([b"one.test"], A), ([b"one", b"test\0", b"evil"], A),
                       ("1.0.0.11.in-addr.arpa", PTR)]:
        assert look_up(daemon, session, name, kind) == (NO_SUCH_NAME, None)
    assert world.queries == []
    denied = events(session.client, session=session.id, type="network.denied")
    assert list(dict.fromkeys(event["data"]["destination"] for event in denied)) == [
        "evilone.test", "one.test.evil.test", None]


def test_a_name_under_home_arpa_is_like_any_other(api, daemon):
    session = api.create(network={"allow": ["nas.home.arpa"]})
    assert look_up(daemon, session, "nas.home.arpa", AAAA) == (0, None)


def test_refused_look_ups_cannot_fill_the_log(daemon, session):
    for number in range(300):
        assert look_up(daemon, session, f"n{number}.test") == (NO_SUCH_NAME, None)
    session.call("POST", "/stop").ok()
    shown, sums = (events(session.client, session=session.id, type=f"network.{kind}")
                   for kind in ["denied", "more"])
    assert 100 <= len(shown) < 300
    assert len(shown) + sum(event["data"]["denied"] for event in sums) == 300


def test_queries_by_tcp_and_bad_ones(daemon, session):
    framed = b"".join(struct.pack("!H", len(data)) + data
                      for data in [query("one.test"), query("one.test")[:20], query("no.test")])
    with contextlib.ExitStack() as stack:
        *crowd, client = [stack.enter_context(socket_in(daemon, session)) for _ in range(20)]
        for connection in [*crowd, client]:
            connection.connect(DOORS[0])
        expected = look_up(daemon, session, "one.test")
        for connection in crowd:
            connection.sendall(b"\xff\xff")
        assert [connection.recv(1) for connection in crowd] == [b""] * len(crowd)
        client.sendall(framed[:1])
        client.sendall(framed[1:])
        reader = stack.enter_context(client.makefile("rb"))
        answers = [reader.read(int.from_bytes(reader.read(2), "big")) for _ in range(3)]
    assert list(map(outcome, answers)) == [expected, (1, None), (NO_SUCH_NAME, None)]


def test_glibc_and_c_ares_agree(session):
    script = """
        dns.resolve4("one.test", (_, found) => console.log(found[0]));
        dns.lookup("one.test", {hints: dns.ADDRCONFIG}, (_, found) => console.log(found))"""
    lines = session.sh('node -e "$S"; RES_OPTIONS=use-vc getent ahosts one.test | cut -d" " -f1',
                       env={"S": script}).split()
    assert len(lines) > 2 and set(lines) == {"198.18.0.2"}


def test_variables_follow_the_rules_and_lie_beneath_the_sessions(api):
    show = 'echo "$HTTP_PROXY,$HTTPS_PROXY,$http_proxy,$https_proxy,${no_proxy%%,*}"'
    session = api.create(env={"HTTP_PROXY": "mine"})
    assert session.sh(show) == "mine,,,,\n"
    allow(session, ["one.test"]).ok()
    expected = f"mine,{PROXY},{PROXY},{PROXY},localhost\n"
    assert session.sh(show) == session.code(show, language="bash")["stdout"] == expected
    process = session.call("POST", "/processes", {"command": show}).ok(201)
    output = session.call("GET", f"/processes/{process['id']}/output", wait_ms=60000).ok()
    assert output["data"] == expected
    assert session.sh("echo ${http_proxy-unset}", env={"http_proxy": None}) == "unset\n"
    allow(session, []).ok()
    assert session.sh(show) == session.code(show, language="bash")["stdout"] == "mine,,,,\n"


def test_hints(api, session):
    attempt = ": </dev/tcp/other.test/80"
    hint = ("The session could not reach other.test (no network rule allows it), so use another "
            "destination or, if a rule is missing, ask for one in network.allow.")
    assert session.exec(attempt)["hint"] == hint
    assert session.code(attempt, language="bash")["hint"] == hint
    assert api.run(attempt, session={"network": RULES})["hint"] == hint
    assert session.exec("false")["hint"] is None
    assert session.exec("getent hosts other.test; true")["hint"] is None
    assert "only what its network.allow lists" in session.exec(f": >/dev/udp/{PUBLIC}/9")["hint"]
    assert "install it if" in session.exec("echo No module named x; false")["hint"]
    closed = api.create()
    assert "no network access" in closed.exec(f"curl http://{PUBLIC}/")["hint"]
    assert closed.exec("curl http://localhost/")["hint"] is None


def test_the_prompt_lists_the_rules(api):
    session = api.create(network={"allow": ["*.many.test", "@pair", "*:443"]})
    prompt = session.call("GET", "/prompt").data.decode()
    assert "TCP: *.many.test, left.test, right.test:22, *:443 (any public address)." in prompt
    assert "no network" not in prompt


def take_from_init(daemon, session, address):
    """A copy of the listener that init holds."""
    pid = daemon.init_pid(session)
    with contextlib.ExitStack() as stack:
        init = os.pidfd_open(pid)
        stack.callback(os.close, init)
        for path in Path(f"/proc/{pid}/fd").iterdir():
            if os.readlink(path).startswith("socket:"):
                fd = libc.syscall(SYS_PIDFD_GETFD, init, int(path.name), 0)
                assert fd >= 0, os.strerror(ctypes.get_errno())
                found = stack.enter_context(socket.socket(fileno=fd))
                if found.type == socket.SOCK_STREAM and found.getsockname() == address:
                    return os.dup(fd)


@pytest.mark.parametrize("address", DOORS, ids=str)
def test_an_init_that_spoils_a_listener_crashes_its_own_session(daemon, session, address):
    with socket.socket(fileno=take_from_init(daemon, session, address)) as listener:
        listener.shutdown(socket.SHUT_RD)
        wait_for(lambda: session.get()["state_reason"] == "crashed", "the crash")
