"""A sandbox's timeout when the sandbox has stopped without being asked to."""

import contextlib
import signal
import sqlite3

import pytest

from e2b_control import Control
from harness import PATIENCE, wait_for

TIMEOUT_S = int(3 * PATIENCE)


def lose_power(daemon, sandboxes):
    daemon.stop(signal.SIGKILL)
    for sandbox in sandboxes:
        daemon.kill_init(sandbox.session)
    with contextlib.closing(sqlite3.connect(daemon.state / "loop/hutch.db")) as db, db:
        db.execute("UPDATE sessions SET boot_id = 'an earlier boot'")
    daemon.start()


def crash(daemon, sandboxes):
    for sandbox in sandboxes:
        daemon.kill_init(sandbox.session)


def shut_down(daemon, _):
    daemon.restart(signal.SIGPWR)


def interrupt(daemon, _):
    daemon.restart(signal.SIGINT)


@pytest.mark.parametrize("mishap", [lose_power, crash, shut_down, interrupt])
def test_it_still_kills_but_spares_what_was_paused(own_daemon, mishap):
    daemon = own_daemon()
    control = Control(daemon.api)
    paused, stopped, lasting, doomed = (control.create() for _ in range(4))
    pausing = control.create(autoPause=True)
    end_at = lasting.end_at()
    for sandbox, memory in [(paused, True), (stopped, False)]:
        sandbox.call("POST", "/timeout", {"timeout": TIMEOUT_S}).ok(204)
        sandbox.call("POST", "/pause", {"memory": memory}).ok(204)
    for sandbox in (pausing, doomed):
        sandbox.call("POST", "/timeout", {"timeout": TIMEOUT_S}).ok(204)
    mishap(daemon, [paused, lasting, pausing, doomed])
    wait_for(lambda: doomed.call("GET").status == 404, "the timeout")
    assert (lasting.info()["state"], lasting.end_at()) == ("paused", end_at)
    for sandbox in (paused, stopped, lasting, pausing):
        control.connect(sandbox.id, 201).health().ok(204)
