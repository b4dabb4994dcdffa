"""What E2B's JavaScript SDK cannot show of the code interpreter."""

import json
from contextlib import closing

import pytest

from e2b_control import Answer, Control, call
from harness import Client, wait_for


@pytest.fixture
def sandbox(api):
    return Control(api).create()


def ask(sandbox, method, route, body=None, headers=None):
    return call(sandbox.control.api.port, method, route, body, headers or sandbox.headers)


def execute(sandbox, code, **fields):
    """The last line of each type."""
    reply = ask(sandbox, "POST", "/execute", {"code": code, **fields})
    assert (reply.status, reply.lines[-1]) == (200, {"type": "end_of_execution"}), reply.data
    return {line["type"]: line for line in reply.lines}


def begin(sandbox, code, **fields):
    """Returns the reply once the cell has printed something."""
    connection = Client(sandbox.control.api.port, None).send(
        "POST", "/execute", {"code": code, **fields}, {**sandbox.headers, "Connection": "close"})
    response = connection.getresponse()
    while json.loads(response.readline())["type"] != "stdout":
        pass
    return response


def test_the_nulls_of_the_python_sdk_mean_nothing(sandbox):
    lines = execute(sandbox, "6 * 7", context_id=None, language=None, env_vars=None)
    assert lines["result"] == {"type": "result", "is_main_result": True, "text": "42", "extra": {}}


def test_bad_requests_are_refused(sandbox):
    for body, status, words in [({}, 400, "code"), ({"code": "\0"}, 400, ""),
                                ({"code": "", "context_id": "python", "language": "js"},
                                 400, "only one"),
                                ({"code": "", "context_id": "none"}, 404, "none"),
                                ({"code": "", "language": "jupyter:../x"}, 400, "language"),
                                ({"code": "", "env_vars": {"A=": ""}}, 400, "A=")]:
        assert words in ask(sandbox, "POST", "/execute", body).refusal(status)
    ask(sandbox, "POST", "/contexts", {"cwd": "x" * 4095}).refusal(400)
    assert [one["id"] for one in ask(sandbox, "GET", "/contexts").ok()] == ["python"]


def test_the_token_for_traffic_manages_contexts_but_runs_no_code(api, sandbox):
    bare = {"E2b-Sandbox-Id": sandbox.id}
    name = "E2B-Traffic-Access-Token"
    traffic = {**bare, name: sandbox.headers[name]}
    made = ask(sandbox, "POST", "/contexts", {}, traffic).ok()["id"]
    ask(sandbox, "POST", "/execute", {"code": "1"}, traffic).refusal(401)
    for headers in bare, {**Control(api).create().headers, **bare}, {**bare, name: "wrong"}:
        for method, route in [("GET", "/contexts"), ("POST", "/contexts"), ("POST", "/execute"),
                              ("POST", f"/contexts/{made}/restart"),
                              ("DELETE", f"/contexts/{made}")]:
            ask(sandbox, method, route, None, headers).refusal(401)
    ask(sandbox, "DELETE", f"/contexts/{made}", None,
        {**bare, "X-Access-Token": sandbox.headers["X-Access-Token"]}).ok()


def test_a_hang_up_interrupts_the_cell_and_keeps_the_state(sandbox):
    begin(sandbox, "import time\ntry: print(); time.sleep(600)\n"
          "except KeyboardInterrupt: heard = 1").close()
    assert execute(sandbox, "heard")["result"]["text"] == "1"


@pytest.mark.parametrize("method, route", [("POST", "/restart"), ("DELETE", "")])
def test_a_running_cell_learns_that_its_context_has_gone(sandbox, method, route):
    made = ask(sandbox, "POST", "/contexts", {"cwd": "/tmp"}).ok()
    with begin(sandbox, "print(); import time; time.sleep(600)", context_id=made["id"]) as reply:
        ask(sandbox, method, f"/contexts/{made['id']}{route}").ok()
        error, end = map(json.loads, reply.read().splitlines()[-2:])
    assert (error["name"], end["type"]) == ("ExecutionAborted", "end_of_execution")
    assert (made in ask(sandbox, "GET", "/contexts").ok()) == bool(route)
    if route:
        assert "stderr" not in execute(sandbox, "1", context_id=made["id"])


def test_a_context_that_was_starting_does_not_undo_a_stop(sandbox):
    session = sandbox.session
    session.sh("site=$(python3 -m site --user-site); mkdir -p $site; echo 'import time; "
               "open(\"/tmp/began\", \"w\"); time.sleep(600)' > $site/usercustomize.py")
    with closing(Client(sandbox.control.api.port, None).send(
            "POST", "/contexts", {}, sandbox.headers)) as connection:
        wait_for(lambda: session.exec("test -e /tmp/began")["ok"], "the interpreter")
        session.call("POST", "/stop").ok()
        assert "is paused" in Answer(connection.getresponse()).refusal(502)
    assert session.get()["state"] == "stopped"
    session.call("POST", "/resume").ok()
    assert session.call("GET", "/contexts").ok()["contexts"] == []


def test_a_slow_reader_holds_the_cell_back_and_misses_nothing(sandbox):
    code = "import os; print(os.getpid()); input = open('/tmp/fifo').read()\n" \
           "for _ in range(30): print('x' * 999999)\nopen('/tmp/done', 'w').close()"
    session = sandbox.session
    session.sh("mkfifo /tmp/fifo")
    with begin(sandbox, code) as reply:
        session.sh(": > /tmp/fifo")
        pid = session.call("GET", "/contexts").ok()["contexts"][0]["pid"]
        count = f"sleep 0.1; grep wchar /proc/{pid}/io"
        wait_for(lambda: session.sh(count) == session.sh(count), "it to be held back")
        assert not session.exec("test -e /tmp/done")["ok"]
        assert sum(json.loads(line).get("text", "").count("x") for line in reply) == 30 * 999999


def test_rest_shares_the_contexts_and_gets_no_data_forms(sandbox):
    assert execute(sandbox, "x = [1]; x")["result"]["json"] == [1]
    assert sandbox.session.code("x")["value"] == {"text/plain": "[1]"}


def test_rest_does_not_call_a_new_context_lost(sandbox):
    made = ask(sandbox, "POST", "/contexts", {}).ok()["id"]
    [listed] = sandbox.session.call("GET", "/contexts").ok()["contexts"]
    assert (listed["name"], listed["state"], listed["pid"]) == (made, "idle", None)


def test_contexts_outlive_the_daemon_and_a_stop_keeps_their_directories(own_daemon):
    daemon = own_daemon()
    sandbox = Control(daemon.api).create()
    made = ask(sandbox, "POST", "/contexts", {"language": "bash", "cwd": "/usr"}).ok()
    execute(sandbox, "x=kept", context_id=made["id"])
    daemon.restart()
    assert made in ask(sandbox, "GET", "/contexts").ok()
    assert execute(sandbox, "echo $x", context_id=made["id"])["stdout"]["text"] == "kept\n"
    sandbox.session.call("POST", "/stop").ok()
    sandbox.session.call("POST", "/resume").ok()
    lines = execute(sandbox, "echo $x $PWD", context_id=made["id"])
    assert lines["stdout"]["text"] == "/usr\n"
    assert "lost the state" in lines["stderr"]["text"]
