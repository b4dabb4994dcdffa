"""Volumes: the mount, who has it, the file calls, links, quotas, restarts and backups."""

import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import images
import leftovers
from callers import Tenant
from command_line import Hutch
from fixtures import finish
from harness import Daemon, Session, wait_for
from web import Link

DATA = "/mnt/user-data"


class Volume(Session):
    """It has a session's calls for files and links."""

    def __init__(self, client, name="chat", **fields):
        self.client = client
        self.route = f"/v1/volumes/{name}"
        self.id = self.call("PUT", "", fields).ok()["id"]

    def devices(self):
        return leftovers.loop_devices(self.id)


@pytest.fixture(scope="module")
def daemon(scratch):
    """Not the suite's, whose other tests count sessions: a volume's helper stays for a while."""
    own = Daemon(tempfile.mkdtemp(dir=scratch)).start()
    yield own
    finish(own)
    assert os.listdir(own.state / "volumes") == []


@pytest.fixture
def volume(api):
    return Volume(api, size_mb=32)


def test_a_volume_outlives_its_sessions_and_their_users(api):
    first = api.create(volume="made")
    assert first.get()["volume"] == "made"
    assert api.call("GET", "/v1/volumes/made").ok()["size_mb"] == 4096
    assert first.sh(f"ls {DATA}").split() == ["outputs", "tool-results", "uploads"]
    assert f"{DATA}/outputs" in first.call("GET", "/prompt").data.decode()
    result = first.exec(f"cd {DATA}; mkdir outputs/d; echo 1 >outputs/d/a; echo 2 >tool-results/b",
                        track_changes=True)
    assert result["changes"]["created"] == [f"{DATA}/outputs/d/a", f"{DATA}/tool-results/b"]
    first.delete()
    command = f"cd {DATA}; echo 3 >>outputs/d/a; touch outputs/d/c; cat outputs/d/a tool-results/b"
    for user in ["1234", "4321"]:
        result = api.run(command, session={"volume": "made", "user": user})
        assert result["stderr"] == ""
    assert result["stdout"] == "1\n3\n3\n2\n"


def test_uploads_show_at_once_and_not_even_root_changes_them(api, volume):
    session = api.create(volume="chat")
    session.call("POST", "/pause").ok()
    assert volume.put("uploads/d/a", b"text")["path"] == f"{DATA}/uploads/d/a"
    assert session.get()["state"] == "paused"
    for command in ["touch uploads/b", "rm uploads/d/a", "ln uploads/d/a outputs", "mv uploads u",
                    "rmdir outputs", f"mv {DATA} /mnt/u", "mv /mnt /m"]:
        assert not session.exec(f"cd {DATA} && {command}", user="root")["ok"], command
    assert session.sh(f"cat {DATA}/uploads/d/a") == "text"
    volume.call("DELETE", "/files", path="uploads", recursive=True).error(409, "conflict")
    volume.call("POST", "/files/move", {"from": "uploads", "to": "u"}).error(409, "conflict")
    volume.put("outputs/b", b"1")
    assert session.sh(f"cd {DATA}; printf 2 >>outputs/b; cat uploads/d/a outputs/b") == "text12"
    assert len(volume.devices()) == 1


def test_any_image_and_its_user_will_do(store, volume):
    images.put(store, "bare", images.oci(images.busybox(), User="77")).ok()
    store.run(f"echo 1 >{DATA}/outputs/a", session={"volume": "chat", "image": "bare"})
    assert volume.call("GET", "/files/stat", path="outputs/a").ok()["owner"] == "77"


def test_one_session_at_a_time_has_it(api, volume):
    first = api.create(volume="chat")
    assert volume.get()["session"] == first.id
    for change in ["/reset", "/pause"]:
        first.call("POST", change).ok()
        refusal = api.call("POST", "/v1/sessions", {"volume": "chat"}).error(409, "volume_busy")
        assert first.id in refusal["message"]
        volume.call("DELETE").error(409, "volume_busy")
    first.put("own", b"kept")
    first.call("POST", "/stop").ok()
    second = api.create(volume="chat")
    for change in ["/resume", "/reset"]:
        first.call("POST", change).error(409, "volume_busy")
    second.delete()
    assert first.read("own") == b"kept"
    events = api.call("GET", "/v1/events", session=first.id, type="volume.*").ok()["events"]
    assert [event["type"] for event in events] == [
        "volume.attached", "volume.released", "volume.attached"]


def test_of_many_creates_one_makes_it_and_gets_it(api):
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda _: api.call("POST", "/v1/sessions", {"volume": "new"}), range(6))
    assert sorted(reply.status for reply in replies) == [201] + [409] * 5


def test_it_is_no_part_of_a_snapshot_a_fork_or_a_reset(api, volume):
    session = api.create(volume="chat")
    session.sh(f"echo 1 >{DATA}/outputs/a")
    for copy in [*session.fork(), api.create(snapshot=session.snapshot()["id"])]:
        assert copy.get()["volume"] is None and copy.sh(f"ls {DATA}") == ""
    session.call("POST", "/reset").ok()
    assert session.read(f"{DATA}/outputs/a") == b"1\n"


def test_file_calls_keep_within_the_volume(api, volume):
    volume.put("/outputs/a", b"text")
    api.run(f"cd {DATA}/outputs; ln -s a near; ln -s $PWD/a far; ln -s /etc out",
            session={"volume": "chat"})
    for path in ["outputs/a", f"{DATA}/outputs/a", "outputs/near", "outputs/far"]:
        assert volume.read(path) == b"text"
    for path in ["outputs/out/passwd", "../../etc/passwd"]:
        for method, route in [("GET", "/files"), ("PUT", "/files"), ("DELETE", "/files"),
                              ("GET", "/files/stat"), ("GET", "/files/list")]:
            volume.call(method, route, path=path).error(403, "forbidden")
        volume.call("POST", "/files/move", {"from": path, "to": "b"}).error(403, "forbidden")
    volume.call("GET", "/files", path="/etc/passwd").error(404, "not_found")
    volume.call("POST", "/files/move", {"from": "outputs/a", "to": "uploads/b"}).ok()
    volume.call("DELETE", "/files", path="outputs/out").ok(204)
    entries = volume.call("GET", "/files/list", depth=2).ok()["entries"]
    assert [entry["path"].removeprefix(DATA) for entry in entries] == [
        "/outputs", "/outputs/far", "/outputs/near", "/tool-results", "/uploads", "/uploads/b"]
    assert api.call("GET", "/v1/sessions", tenant="*").ok()["sessions"] == []
    refusals = api.call("GET", "/v1/events", type="request.refused").ok()["events"]
    assert {event["session"] for event in refusals} == {None}
    event = api.call("GET", "/v1/events", type="file.moved").ok()["events"][-1]
    assert (event["tenant"], event["session"], event["data"]["volume"]) == ("default", None, "chat")


def test_a_full_volume_says_so(api, volume):
    refusal = volume.call("PUT", "/files", b"x" * 2**25, path="uploads/a").error(507, "disk_full")
    assert "volume" in refusal["hint"]
    result = api.run(f"cat /dev/zero >{DATA}/outputs/a", session={"volume": "chat"})
    assert "The volume" in result["hint"]
    volume.call("DELETE", "/files", path="outputs/a").ok(204)
    volume.put("uploads/a", b"x" * 2**20)


def test_settings_quota_and_expiry(api):
    tenant = Tenant(api)
    tenant.limit(disk_mb=100)
    volume = Volume(tenant.agent, size_mb=64)
    assert tenant.usage() == (0, 0, 64)
    tenant.agent.call("PUT", "/v1/volumes/more", {"size_mb": 64}).error(429, "quota_exceeded")
    tenant.agent.call("POST", "/v1/sessions", {"volume": "more", "limits": {"disk_mb": 16}}) \
        .error(429, "quota_exceeded")
    volume.call("PUT", "", {"size_mb": 32}).error(409, "conflict")
    for name in [".a", "a" * 129]:
        tenant.agent.call("PUT", f"/v1/volumes/{name}").error(400, "invalid_argument")
    api.call("GET", f"/v1/volumes/{volume.id}/files/list").error(404, "not_found")
    held = Volume(api, size_mb=16)
    api.create(volume="chat")
    assert held.call("PUT", "", {"ttl_s": 1}).ok()["expires_at"] is None
    assert volume.call("PUT", "", {"ttl_s": 1}).ok()["expires_at"]
    wait_for(lambda: volume.call("GET").status == 404, "the volume to expire")
    assert tenant.usage() == (0, 0, 0) and held.get()["ttl_s"] == 1
    held.call("PUT", "", {"ttl_s": 0}).ok()


def test_the_hosts_reserve_and_the_operators_maximum_hold(own_daemon, scratch):
    templates = Path(tempfile.mkdtemp(dir=scratch))
    (templates / "default.yaml").write_text("max: {limits: {disk_mb: 64}}")
    daemon = own_daemon(f"template_dirs: [{templates}]")
    agent = Tenant(daemon.api).agent
    agent.call("PUT", "/v1/volumes/big", {"size_mb": 65}).error(403, "forbidden")
    volume = Volume(agent)
    assert volume.get()["size_mb"] == 64
    volume.put("uploads/a", b"1")
    daemon.config_path.write_text("capacity: {min_free_disk_mb: 2000000000}")
    daemon.reload()
    volume.call("PUT", "/files", b"2", path="uploads/a").error(507, "disk_full")
    agent.call("PUT", "/v1/volumes/more").error(507, "disk_full")
    assert volume.read("uploads/a") == b"1"


def test_it_survives_a_killed_daemon_and_so_do_its_links(own_daemon):
    daemon = own_daemon()
    volume = Volume(daemon.api, size_mb=32)
    volume.put("outputs/site/index.html", b"page")
    link = Link(volume, path="outputs/site")
    session = daemon.api.create(volume="chat")
    device = volume.devices()
    daemon.stop(signal.SIGKILL)
    half_made = [daemon.state / place / f"vol_{'0' * 20}" for place in ["volumes", "drafts"]]
    for path in half_made:
        path.touch()
    daemon.start()
    wait_for(lambda: not any(map(Path.exists, half_made)), "the sweep")
    daemon.api.call("POST", "/v1/sessions", {"volume": "chat"}).error(409, "volume_busy")
    volume.put("uploads/a", b"later")
    assert session.read(f"{DATA}/uploads/a") == b"later" and volume.devices() == device
    assert link.call("GET", "/").data == b"page"
    daemon.kill_init(session)
    wait_for(lambda: volume.get()["session"] is None, "the crashed session to let go")
    volume.call("DELETE").ok(204)
    assert volume.devices() == [] and os.listdir(daemon.state / "volumes") == []
    Volume(daemon.api).put("outputs/site/index.html", b"another's")
    link.call("GET", "/").error(404, "not_found")


def test_the_end_of_a_hold_counts_as_use_after_a_kill(own_daemon):
    daemon = own_daemon()
    volume = Volume(daemon.api, size_mb=16, ttl_s=3600)
    daemon.api.create(volume="chat").delete()
    expires_at = volume.get()["expires_at"]
    daemon.restart(signal.SIGKILL)
    assert volume.get()["expires_at"] == expires_at


def test_the_verbs_and_a_backup(api, daemon, scratch):
    hutch = Hutch(Path(tempfile.mkdtemp(dir=scratch)), HUTCH_STATE_DIR=daemon.state)
    for name in ["idle", "used"]:
        assert hutch.json("volume", "add", name, "--size", "32m")["size_mb"] == 32
    hutch.call("volume", "put", "idle", "-", "uploads/a", stdin=b"one")
    assert [each["name"] for each in hutch.json("volume", "ls")["volumes"]] == ["idle", "used"]
    session = Session(api, hutch.json("new", "--volume", "used")["id"])
    session.sh(f"printf two >{DATA}/outputs/b")
    copy = Daemon(tempfile.mkdtemp(dir=scratch))
    assert hutch.json("backup", copy.directory / "b.tar")["volumes"] == 2
    session.sh(f"printf three >{DATA}/outputs/b")
    other = Hutch(copy.directory, HUTCH_STATE_DIR=copy.state)
    other.call("restore", "b.tar")
    try:
        copy.start()
        assert other.ok("volume", "get", "idle", "uploads/a") == "one"
        assert Session(copy.api, session.id).read(f"{DATA}/outputs/b") == b"two"
        other.call("volume", "rm", "idle")
        assert len(other.json("volume", "ls", "used", "outputs")["entries"]) == 1
        assert len(other.json("volume", "ls")["volumes"]) == 1
    finally:
        finish(copy)
