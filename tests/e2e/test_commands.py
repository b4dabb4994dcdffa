"""Running a command and getting its result."""

import base64
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Reply, wait_for


def test_a_result_has_every_field(session):
    result = session.exec("echo hi")
    assert result.pop("duration_ms") > 0 and result.pop("cpu_ms") > 0
    assert result.pop("max_rss_bytes") > 100_000
    assert result == {"ok": True, "status": "exited", "exit_code": 0, "signal": None,
                      "stdout": "hi\n", "stderr": "", "stdout_dropped_bytes": 0,
                      "stderr_dropped_bytes": 0, "hint": None}


@pytest.mark.parametrize("fields, status, code, signal", [
    ({"command": "exit 3"}, "exited", 3, None),
    ({"command": "exit 137"}, "exited", 137, None),
    ({"command": "kill -SEGV $$"}, "signaled", 139, "SIGSEGV"),
    ({"command": "kill -KILL $$"}, "signaled", 137, "SIGKILL"),
    ({"command": "no-such-program"}, "exited", 127, None),
    ({"argv": ["no-such-program"]}, "exited", 127, None),
    ({"argv": ["/etc/passwd"]}, "exited", 126, None),
    ({"argv": ["/tmp"]}, "exited", 126, None),
    ({"command": "echo \"abc"}, "exited", 2, None),
    ({"command": "sleep 300", "timeout_ms": 50}, "timeout", 137, "SIGKILL"),
])
def test_endings(session, fields, status, code, signal):
    result = session.exec(**fields)
    assert (result["ok"], result["status"], result["exit_code"], result["signal"]) == (
        False, status, code, signal)


def test_argv_is_not_read_by_a_shell(session):
    assert session.sh(None, argv=["printf", "%s|", "$HOME", "a b", "", "*"]) == "$HOME|a b||*|"


def test_a_script_may_be_empty_or_begin_with_a_dash(session):
    assert session.exec("")["ok"]
    assert "-x: command not found" in session.exec("-x")["stderr"]


def test_a_background_child_lives_on_and_does_not_delay_the_reply(session):
    assert session.sh("sleep 300 & echo hi") == "hi\n"
    wait_for(lambda: "sleep 300" in session.commands(), "the child")


def test_a_background_child_can_go_on_writing(session):
    session.sh("mkfifo go; (read < go; head -c 3000000 /dev/zero && touch done) &")
    session.sh("echo > go; until [ -e done ]; do sleep 0.01; done")


@pytest.mark.parametrize("user", ["user", "root", "nobody", "1234"])
def test_any_user_can_open_its_streams_by_name(session, user):
    result = session.exec("cat /dev/stdin >/dev/stdout; echo x >/dev/stderr", user=user, stdin="in")
    assert (result["stdout"], result["stderr"]) == ("in", "x\n")


def test_input_is_at_its_end_unless_given(session):
    assert session.sh("cat; echo done") == "done\n"


def test_input_is_exact_and_need_not_be_read(session):
    data = os.urandom(3_000_000)
    fields = {"stdin": base64.b64encode(data).decode(), "encoding": "base64"}
    assert base64.b64decode(session.sh("cat", max_output_bytes=4_000_000, **fields)) == data
    assert session.exec("true", **fields)["ok"]
    assert session.sh("od -An -c; [ -p /dev/stdin ]", stdin="a\0é").split() == [
        "a", "\\0", "303", "251"]


def test_a_megabyte_on_each_channel_comes_whole(session):
    result = session.exec("head -c 1000000 /dev/zero | tr '\\0' e >&2; seq 158730")
    assert result["stderr"] == "e" * 1_000_000
    assert result["stdout"] == "".join(f"{n}\n" for n in range(1, 158731))


def test_a_timeout_ends_all_that_the_command_started_and_nothing_else(session):
    session.sh("sleep 301 &")
    result = session.exec("setsid sh -c 'trap \"\" TERM; sleep 300' & wait", timeout_ms=1000)
    assert result["status"] == "timeout" and "timeout_ms" in result["hint"]
    assert session.commands() == ["hutch-init", "sleep 301"]
    assert session.sh("echo next") == "next\n"


def test_a_timeout_keeps_the_output(session):
    result = session.exec("printf a; printf b >&2; sleep 300", timeout_ms=1000)
    assert (result["stdout"], result["stderr"], result["status"]) == ("a", "b", "timeout")


def test_the_cpu_budget_counts_every_process_and_no_sleep(session):
    result = session.exec("for i in 1 2 3; do while :; do :; done & done; wait", cpu_limit_ms=300)
    assert result["status"] == "cpu_limit" and "cpu_limit_ms" in result["hint"]
    assert result["cpu_ms"] >= 300
    assert session.commands() == ["hutch-init"]
    assert session.exec(argv=["sleep", "0.6"], cpu_limit_ms=500)["ok"]


def test_orphans_leave_no_zombies(session):
    session.sh("for i in $(seq 500); do sh -c 'sleep 0.1 &'; done")
    wait_for(lambda: session.sh("ps -eo stat=,comm= | grep -c -e ^Z -e sleep; true") == "0\n",
             "the orphans to be reaped")


def test_cgroups_do_not_pile_up(daemon, session):
    for _ in range(30):
        session.sh("sleep 0.01 &")
    wait_for(lambda: session.commands() == ["hutch-init"], "the children to end")
    for _ in range(30):
        session.sh("true")
    jobs = [f"{top}/{session.id}/jobs" for top in daemon.cgroups]
    assert sum(len(list(os.walk(path))) for path in jobs) <= 6


def test_a_script_of_any_length_runs(session):
    text = "a line with $HOME, 'quotes' and \\ é\n" * 30_000
    script = f"cat > big <<'END'\n{text}END\necho $0 $# $LINENO; cat"
    assert session.sh(script, stdin="input") == "bash 0 30003\ninput"
    assert session.read("big") == text.encode()


def test_bytes_that_are_not_text(session):
    command = r"printf 'a\0b\377c'"
    assert session.sh(command) == "a\0b\ufffdc"
    assert base64.b64decode(session.sh(command, encoding="base64")) == b"a\0b\xffc"


def test_endless_output_keeps_its_head_and_tail_and_little_memory(daemon, session):
    session.exec("seq 2000000")
    before_kb = daemon.memory_kb("VmHWM")
    result = session.exec("echo first; yes", timeout_ms=2000, max_output_bytes=1000)
    assert result["status"] == "timeout" and result["stdout"].startswith("first\ny\n")
    assert len(result["stdout"]) == 1000 and result["stdout_dropped_bytes"] > 2_000_000
    assert daemon.memory_kb("VmHWM") - before_kb < 2000


@pytest.mark.parametrize("limit", [0, 1, 1001, 100_000, 1 << 20, 8 << 20])
def test_output_past_the_limit_is_counted_exactly(session, limit):
    whole = "".join(f"{n}\n" for n in range(1, 1_500_001))
    result = session.exec("seq 1500000", max_output_bytes=limit)
    assert result["stdout"] == whole[:limit // 2] + whole[len(whole) - (limit - limit // 2):]
    assert result["stdout_dropped_bytes"] == len(whole) - limit
    assert "max_output_bytes" in result["hint"]


def test_the_cut_splits_no_character(session):
    result = session.exec("printf '€%.0s' $(seq 1000)", max_output_bytes=100)
    assert result["stdout"] == "€" * 32 and result["stdout_dropped_bytes"] == 3000 - 96


def test_a_command_that_closes_its_output_is_still_waited_for(session):
    result = session.exec("exec >&- 2>&-; sleep 1; exit 7")
    assert result["exit_code"] == 7 and result["duration_ms"] >= 1000


def test_hanging_up_ends_all_that_the_command_started(session):
    connection = session.send("POST", "/exec", {"command": "setsid sleep 300 & sleep 300"})
    wait_for(lambda: session.commands().count("sleep 300") == 2, "the command to start")
    connection.close()
    wait_for(lambda: session.commands() == ["hutch-init"], "the command to be killed")


def test_commands_at_once_never_cross(session):
    with ThreadPoolExecutor(40) as pool:
        outputs = pool.map(lambda n: session.sh(f"yes {n} | head -n 20000"), range(40))
        assert list(outputs) == [f"{n}\n" * 20000 for n in range(40)]


def test_past_256_commands_at_once_the_limit_is_named(session):
    waiting = [session.send("POST", "/exec", {"argv": ["sleep", "300"]}) for _ in range(256)]
    wait_for(lambda: len(session.commands()) == 257, "all to start")
    reply = session.call("POST", "/exec", {"command": "true"})
    assert "256" in reply.error(429, "quota_exceeded")["message"] and reply.headers["Retry-After"]
    session.delete()
    assert {Reply(each.getresponse()).ok()["status"] for each in waiting} == {"cancelled"}


def test_init_bounds_its_logs(session):
    for _ in range(12):
        session.exec("head -c 9M /dev/zero", max_output_bytes=0)
        session.exec("head -c 9M /dev/zero | tr '\\0' x", max_output_bytes=4 << 20)
    status = session.sh("grep -e VmData -e VmSize /proc/1/status")
    if int(status.split()[1]) > 1 << 30:
        pytest.skip("a sanitized init's memory is the sanitizer's")
    assert int(status.split()[4]) < 36 * 1024


def test_directory_user_and_variables(api):
    session = api.create(env={"A": "session", "B": "session", "C": "session"})
    session.sh("mkdir sub")
    assert session.sh("pwd; echo $HOME $USER") == "/workspace\n/home/user user\n"
    assert session.sh("pwd", cwd="sub") == "/workspace/sub\n"
    assert session.sh("pwd; id -u; echo $HOME", cwd="/tmp", user="root") == "/tmp\n0\n/root\n"
    env = {"B": "call", "C": None, "HOME": "/x"}
    assert session.sh("echo $A $B ${C-unset} $HOME", env=env) == "session call unset /x\n"
    assert "HOME" not in session.sh(None, argv=["env"], env={"HOME": None})


def test_an_account_that_root_adds_can_be_used(session):
    session.sh("echo 'ada:x:2000:2000::/tmp:/bin/sh' >> /etc/passwd; "
               "echo 'staff:x:50:ada' >> /etc/group", user="root")
    assert session.sh("id -u; id -G; echo $HOME", user="ada") == "2000\n2000 50\n/tmp\n"


@pytest.mark.parametrize("fields, words", [
    ({}, "exactly one of"),
    ({"command": "true", "argv": ["true"]}, "exactly one of"),
    ({"argv": []}, "argv"),
    ({"command": "a\0b"}, "NUL"),
    ({"command": "true", "cwd": "/missing"}, "/missing"),
    ({"command": "true", "cwd": "/root"}, "Permission denied"),
    ({"command": "true", "cwd": "/missing", "stream": True}, "/missing"),
    ({"command": "true", "user": "ghost"}, "ghost"),
    ({"command": "true", "env": {"A=B": "c"}}, "env"),
    ({"command": "true", "stdin": "%", "encoding": "base64"}, "base64"),
    ({"command": "true", "timeout_ms": -1}, "timeout_ms"),
    ({"command": "true", "max_output_bytes": (8 << 20) + 1}, "max_output_bytes"),
])
def test_a_bad_request_names_its_fault(session, fields, words):
    assert words in session.call("POST", "/exec", fields).error(400, "invalid_argument")["message"]


@pytest.mark.parametrize("command, words", [
    ("no-such-program", "not installed"),
    ("python3 -c 'import no_such_module'", "module"),
    ("curl -sS http://example.test/", "network"),
    ("touch /usr/x", "read-only"),
    ("false", None),
    ("echo 'command not found'", None),
])
def test_hints(session, command, words):
    hint = session.exec(command)["hint"]
    assert words in hint if words else hint is None


def test_a_run_has_a_session_of_its_own_that_is_gone_afterwards(api):
    result = api.run("echo $A | tee file; id -un", session={"env": {"A": "1"}, "name": "once"})
    assert (result["stdout"], result["files"]) == ("1\nuser\n", [])
    assert api.run("ls -A", session={"name": "once"})["stdout"] == ""
    assert api.call("GET", "/v1/sessions").ok()["sessions"] == []


def test_hanging_up_on_a_run_ends_its_session(api):
    def listed():
        return api.call("GET", "/v1/sessions").ok()["sessions"]

    connection = api.send("POST", "/v1/run", {"command": "sleep 300"})
    wait_for(listed, "the run's session")
    connection.close()
    wait_for(lambda: not listed(), "the run's session to end")
