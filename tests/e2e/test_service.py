"""Drain, reload, and what the daemon tells a service manager. tests/vm has the real systemd."""

import os
import signal
import socket

import pytest

from command_line import Hutch
from harness import PATIENCE, wait_for


def test_a_draining_host_serves_its_sessions_and_takes_no_new_one(own_daemon, tmp_path):
    daemon = own_daemon()
    api, hutch = daemon.api, Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    running, stopped = api.create(), api.create()
    stopped.call("POST", "/stop").ok()
    assert api.call("GET", "/v1/info").ok()["draining"] is False
    for body in [{}, {"enabled": "yes"}]:
        assert "enabled" in api.call("POST", "/v1/drain", body).error(
            400, "invalid_argument")["message"]
    assert hutch.ok("drain") == "Draining. Sessions running: 1\n"
    assert hutch.json("drain") == {"enabled": True, "sessions": 1}
    api.call("GET", "/v1/events").ok()  # This waits for the log to be written.

    for _ in ["before a crash", "and after"]:
        for request in [("GET", "/readyz"), ("POST", "/v1/sessions", {"name": "new"}),
                        ("POST", "/v1/run", {"command": "true"}),
                        ("POST", f"{running.route}/fork", {})]:
            assert "draining" in api.call(*request).error(503, "unavailable")["message"]
        api.call("GET", "/healthz").ok()
        assert api.call("GET", "/v1/info").ok()["draining"] is True
        assert running.sh("echo a") + stopped.sh("echo b") == "a\nb\n"
        daemon.restart(signal.SIGKILL)
    assert "still draining" in daemon.log

    assert hutch.ok("drain", "--off") == "Taking new sessions. Sessions running: 2\n"
    daemon.restart()
    api.call("GET", "/readyz").ok()
    api.create(name="new")
    events = api.call("GET", "/v1/events", type="daemon.drain_changed").ok()["events"]
    assert [event["data"] for event in events] == [{"enabled": True}, {"enabled": False}]


def test_a_reload_reports_its_outcome(own_daemon, tmp_path):
    daemon = own_daemon()
    hutch = Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    daemon.config_path.write_text("listen: 127.0.0.1:1\ncapacity: {max_sessions: 7}\n")
    assert daemon.api.call("POST", "/v1/reload").ok() == {
        "needs_restart": ["listen"], "warnings": []}
    assert b'"listen" takes effect at the next start' in hutch.call("reload")[1]
    daemon.config_path.write_text("""capacity: {max_sessions: 7}
identity_providers:
  - {name: a, issuer: a, audience: a, jwks_url: "%s/keys", tenant: a, role: agent}
""" % daemon.url)
    assert hutch.json("reload") == {"needs_restart": ["jwks_url"], "warnings": []}
    daemon.config_path.write_text("capacity:\n  max_sesions: 8\n")
    daemon.api.call("POST", "/v1/reload").error(400, "invalid_argument")
    assert f"{daemon.config_path}:2:" in hutch.fails("reload")
    assert daemon.api.call("GET", "/v1/info").ok()["capacity"]["max_sessions"] == 7


def test_sigpwr_stops_the_sessions_for_a_reboot(own_daemon):
    daemon = own_daemon()
    session = daemon.api.create()
    script = "trap 'echo farewell >last; exit' TERM; touch ready; sleep 9999 & wait"
    session.call("POST", "/processes", {"command": script}).ok(201)
    wait_for(lambda: session.exec("test -e ready")["ok"], "the trap to be set")
    daemon.restart(signal.SIGPWR)
    record = session.get()
    assert (record["state"], record["state_reason"]) == ("stopped", "host_reboot")
    assert session.sh("cat last") == "farewell\n"


@pytest.mark.parametrize("abstract", [False, True])
def test_a_service_manager_hears_of_readiness_and_the_watchdog(own_daemon, abstract):
    daemon = own_daemon()
    daemon.stop()
    name = f"@{daemon.directory}" if abstract else f"{daemon.directory}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(20 * PATIENCE)
        daemon.wrapper = ["env", f"NOTIFY_SOCKET={name}", "WATCHDOG_USEC=40000"]
        daemon.start()
        assert manager.recv(999).startswith(b"READY=1\n")
        assert [manager.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        # Its queue is short, and a manager that does not read must not hold up the loop.
        assert daemon.api.run("sleep 0.2; echo a")["stdout"] == "a\n"
        daemon.api.call("GET", "/healthz").ok()
        daemon.stop()
    daemon.wrapper = []


@pytest.mark.parametrize("is_journal", [True, False])
def test_lines_for_the_journal_have_a_priority_and_no_time(own_daemon, is_journal):
    daemon = own_daemon()
    daemon.stop()
    status = os.stat(daemon.log_path if is_journal else daemon.config_path)
    daemon.wrapper = ["env", f"JOURNAL_STREAM={status.st_dev}:{status.st_ino}"]
    daemon.start()
    daemon.config_path.write_text("mistake: 1\n")
    daemon.reload()
    listening, refusal = daemon.log.splitlines()[-2:]
    assert listening.startswith("<6>listening on ") == is_journal
    assert refusal.startswith("<3>the configuration stays") == is_journal
