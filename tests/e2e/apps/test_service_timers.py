"""A template's services against the idle timer and a pause."""

from harness import wait_for
from services import await_service, marking, output, put, services


def test_they_do_not_keep_a_session_from_being_idle_but_their_start_does(own_daemon):
    api = own_daemon().api
    put(api, {"name": "busy", "command": "true", "restart_delay_ms": 10, "max_restarts": 1000},
        marking("slow", "sleep 1.1"))
    session = api.create(template="served", idle_timeout_s=1)
    wait_for(lambda: session.get()["state_reason"] == "idle", "the session to be idle")


def test_a_pause_does_not_count_towards_the_delay(own_daemon):
    api = own_daemon().api
    put(api, {"name": "a", "command": "date +%s%3N", "restart_delay_ms": 400, "max_restarts": 1})
    session = api.create(template="served")
    wait_for(lambda: services(session)["a"]["state"] != "ready", "the first run to end")
    session.call("POST", "/pause").ok()
    paused_ms = int(api.run("date +%s%3N; sleep 0.5")["stdout"])
    first, second = map(int, output(session, await_service(session, "a", state="failed")).split())
    # On a loaded machine the restart may have come before the pause.
    assert paused_ms - first >= 400 or second - first >= 700
