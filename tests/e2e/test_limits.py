"""Hogs meet small limits: the API answers, the limit is named, and neighbours go on."""

import os

import pytest

from harness import wait_for

EAT_MEMORY = "dd if=/dev/zero of=/dev/null bs=200M count=1"


@pytest.fixture
def confined(api):
    """Makes sessions with the limits given. Each must still be deletable at the end."""
    neighbour = api.create()
    made = []

    def create(**limits):
        made.append(api.create(limits=limits))
        return made[-1]

    yield create
    assert api.call("GET", "/healthz").ok() == {"status": "ok"}
    assert neighbour.sh("python3 -c 'import os; os.openpty()' && echo fine | tee file") == "fine\n"
    for session in made:
        session.delete()


@pytest.mark.parametrize("command", [EAT_MEMORY, f"{EAT_MEMORY}; exit $?"])
def test_memory(confined, command):
    session = confined(memory_mb=64)
    result = session.exec(command)
    assert (result["status"], result["exit_code"]) == ("out_of_memory", 137)
    assert "64 MB" in result["hint"]
    assert session.get()["usage"]["oom_kills"] == 1
    assert session.exec("kill -9 $$")["status"] == "signaled"


def test_memory_can_be_raised_and_lowered_while_it_runs(confined):
    session = confined(memory_mb=64)
    session.call("PATCH", "", {"limits": {"memory_mb": 512}}).ok()
    assert session.exec(EAT_MEMORY)["ok"]
    session.call("PATCH", "", {"limits": {"memory_mb": 100}}).ok()
    assert session.exec(EAT_MEMORY)["status"] == "out_of_memory"
    session.call("POST", "/stop").ok()
    assert session.exec(EAT_MEMORY)["status"] == "out_of_memory"
    assert session.get()["usage"]["oom_kills"] == 2


def test_shared_memory_leaves_room_to_delete_it(confined):
    session = confined(memory_mb=64)
    assert "/dev/shm" in session.exec("dd if=/dev/zero of=/dev/shm/hog bs=1M")["hint"]
    session.sh("rm /dev/shm/hog")


def test_cpu(confined):
    session = confined(cpus=0.1)
    result = session.exec("for i in 1 2; do while :; do :; done & done; wait", timeout_ms=1500)
    # A tenth of each 100 ms period, and as much again for the kernel's granularity.
    assert result["cpu_ms"] <= 0.2 * result["duration_ms"]


def test_processes(confined):
    session = confined(pids=20)
    result = session.exec(argv=["sh", "-c", "for i in $(seq 50); do sleep 300 & done"])
    assert not result["ok"] and "20 processes" in result["hint"]
    assert len(session.commands()) <= 21
    session.call("PATCH", "", {"limits": {"pids": 100}}).ok()
    assert session.sh("for i in $(seq 50); do sleep 300 & done; echo room") == "room\n"


def test_a_fork_bomb(confined):
    session = confined(pids=50, cpus=0.5)
    result = session.exec("f() { f | f & wait; }; f", timeout_ms=1500)
    assert "50 processes" in result["hint"]
    wait_for(lambda: session.commands() == ["hutch-init"], "the bomb to be gone")


@pytest.mark.parametrize("command", [
    "cat /dev/zero > hog", "cat /dev/zero > /tmp/hog", "mkdir hog; cd hog; touch $(seq 4200)"])
def test_disk(daemon, confined, command):
    session = confined(disk_mb=32)
    result = session.exec(command)
    assert not result["ok"] and "32 MB" in result["hint"]
    assert os.stat(daemon.state / "disks" / session.id).st_size == 32 << 20
    assert session.sh("rm -rf hog /tmp/hog; echo room > file; cat file") == "room\n"


def test_terminals(confined):
    session = confined()
    script = "import os, pty\nwhile True: pty.openpty(); print(end='.', flush=True)"
    result = session.exec(argv=["python3", "-c", script])
    assert result["stdout"] == "." * 64 and "terminals" in result["hint"]


def test_inotify_instances_are_the_sessions_own(confined):
    hog = """if True:
        import ctypes, os, time
        while ctypes.CDLL(None).inotify_init() >= 0: pass
        if os.fork() == 0: time.sleep(300)"""
    session = confined()
    session.sh(None, argv=["python3", "-c", hog])
    watch = ["python3", "-c", "import ctypes; assert ctypes.CDLL(None).inotify_init() >= 0"]
    assert not session.exec(argv=watch)["ok"]
    assert confined().exec(argv=watch)["ok"]
    assert os.spawnvp(os.P_WAIT, "python3", watch) == 0


def test_all_sessions_together_have_a_cap(own_daemon):
    session = own_daemon("capacity: {memory_mb: 128}\n").api.create(limits={"memory_mb": 1024})
    result = session.exec(EAT_MEMORY)
    assert result["status"] == "out_of_memory" and "the host" in result["hint"]


def test_a_hog_at_the_shared_cap_cannot_have_inits_killed_in_its_place(own_daemon):
    api = own_daemon("capacity: {memory_mb: 192}\n").api
    sessions = [api.create() for _ in range(3)]
    # None ends by itself, and only three fit.
    sessions[0].exec("echo 0 > /proc/self/oom_score_adj; echo -1000 > /proc/self/oom_score_adj; "
                     "for i in 1 2 3 4 5 6; do dd if=/dev/zero of=/dev/null bs=50M & done; "
                     "while [ $(jobs -rp | wc -l) -gt 3 ]; do sleep 0.05; done; "
                     "kill $(jobs -rp); wait")
    assert sessions[0].get()["usage"]["oom_kills"] > 0
    assert [each.sh("echo alive") for each in sessions] == ["alive\n"] * 3


def test_a_full_host_refuses_until_there_is_room(own_daemon):
    api = own_daemon("capacity: {max_sessions: 2}\n").api
    first, _ = api.create(), api.create()
    for method, route, body in [("POST", "/v1/sessions", {}), ("GET", "/readyz", None),
                                ("POST", "/v1/run", {"command": "true"})]:
        reply = api.call(method, route, body)
        assert "max_sessions" in reply.error(503, "no_capacity")["message"]
        assert reply.headers["Retry-After"]
    first.call("POST", "/stop").ok()
    third = api.create()
    first.call("POST", "/exec", {"command": "true"}).error(503, "no_capacity")
    third.delete()
    assert first.exec("true")["ok"]


@pytest.mark.parametrize("what", ["memory", "disk"])
def test_a_host_short_of_memory_or_disk_refuses(own_daemon, what):
    api = own_daemon(f"capacity: {{min_free_{what}_mb: 2000000000}}\n").api
    assert what in api.call("POST", "/v1/sessions").error(503, "no_capacity")["message"]
    api.call("GET", "/healthz").ok()
