"""The store of images, and sessions that run on them."""

import contextlib
import os
import shutil
import signal
import stat

import pytest

import audit
import images
import skills
import small_disk
from callers import Tenant, with_key
from harness import Reply, wait_for
from images import busybox, directory, file, gzipped, oci, put, runtime, symlink, tar

ACCOUNTS = [file("etc/passwd", b"app:x:500:501::/srv/app:/bin/sh\n"),
            file("etc/group", b"app:x:501:\nstaff:x:50:app\naudio:x:29:\n")]


def version(text):
    return tar(*busybox(), file("version", text.encode()))


def small(text):
    return tar(file("version", text.encode()))


def test_an_image_is_stored_once_under_any_number_of_names(daemon, store):
    start = audit.head(store)
    first = put(store, "one", small("1")).ok()
    digest = first["digest"]
    assert digest == images.digest_of(small("1")) and first["size_bytes"] > 0
    assert put(store, "app:1.0", gzipped(small("1"))).ok() == {**first, "name": "app:1.0"}
    assert put(store, digest, small("1")).ok() == {**first, "name": None}
    assert store.call("GET", f"/v1/images/{digest}").ok() == {**first, "name": None}
    assert len(images.trees(daemon)) == 1
    page = store.call("GET", "/v1/images", limit=2).ok()
    assert [record["name"] for record in page["images"]] == ["app:1.0", "host"]
    assert store.call("GET", "/v1/images", cursor=page["next_cursor"]).ok()["images"] == [first]
    store.call("DELETE", "/v1/images/app:1.0").ok(204)
    assert images.listed(store) == [first]
    store.call("DELETE", "/v1/images/one").ok(204)
    assert images.trees(daemon) == []
    store.call("DELETE", f"/v1/images/{digest}").error(404, "not_found")
    assert [(event["type"], event["data"]["image"]) for event in audit.events(store)
            if event["id"] > start] == [
        ("image.imported", "one"), ("image.imported", "app:1.0"), ("image.imported", None),
        ("image.unnamed", "app:1.0"), ("image.deleted", "one")]


def test_two_imports_of_one_image_at_once(daemon, store):
    connections = [store.send("PUT", f"/v1/images/n{n}", small("1")) for n in range(3)]
    for connection in connections:
        with contextlib.closing(connection):
            Reply(connection.getresponse()).ok()
    assert len(images.listed(store)) == 3 and len(images.trees(daemon)) == 1


def test_names(store):
    assert store.call("GET", "/v1/images/host").ok()["digest"] is None
    put(store, "host", small("1")).error(409, "conflict")
    store.call("DELETE", "/v1/images/host").error(409, "conflict")
    for name in ["-a", "a%2Fb", "a" * 129, "sha256:abc", "sha256:" + "0" * 64]:
        put(store, name, small("1")).error(400, "invalid_argument")
    assert images.listed(store) == []


def test_a_missing_image_says_how_to_get_it(store):
    def hint(**fields):
        return store.call("POST", "/v1/sessions", fields).error(404, "not_found")["hint"]

    assert "`hutch image build office`" in hint(image="office")
    assert "`hutch image import`" in hint(image="other")


def test_all_may_read_and_only_the_hosts_admins_change(store):
    record = put(store, "shared", oci([], Env=["TOKEN=secret"])).ok()
    assert record["env"] == ["TOKEN"]
    for client in [Tenant(store).key("admin"), with_key(store, "agent")]:
        assert images.listed(client) == [record]
        put(client, "shared", small("1")).error(403, "forbidden")
        client.call("DELETE", "/v1/images/shared").error(403, "forbidden")


def test_an_image_in_use_stays(store):
    def refusal():
        return store.call("DELETE", "/v1/images/used").error(409, "conflict")["message"]

    put(store, "used", version("1")).ok()
    session = Tenant(store).agent.create(image="used")
    snapshot = session.snapshot()
    session.call("POST", "/stop", {}).ok()
    assert f"1 session ({session.id}) and 1 snapshot ({snapshot['id']})" in refusal()
    session.delete()
    assert "session" not in refusal()
    store.call("DELETE", f"/v1/snapshots/{snapshot['id']}").ok(204)
    store.call("DELETE", "/v1/images/used").ok(204)


def test_a_session_that_is_being_made_keeps_its_image(own_daemon):
    daemon = own_daemon()
    put(daemon.api, "used", version("1")).ok()
    launcher = daemon.launcher_pid()
    with open(f"/proc/{launcher}/task/{launcher}/children") as children:
        held = [launcher, *map(int, children.read().split())]
    for pid in held:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    try:
        connection = daemon.api.send("POST", "/v1/sessions", {"image": "used"})
        wait_for(lambda: daemon.api.call("GET", "/v1/info").ok()["capacity"]["sessions"],
                 "its start")
        daemon.api.call("DELETE", "/v1/images/used").error(409, "conflict")
    finally:
        for pid in held:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
    with contextlib.closing(connection):
        Reply(connection.getresponse()).ok(201)


def test_a_name_moves_and_prune_takes_what_it_left(daemon, store):
    def prune(client=store, **fields):
        return client.call("POST", "/v1/prune", {"older_than_s": 0, **fields}).ok()

    old = put(store, "app", version("1")).ok()
    session = store.create(image="app")
    new = put(store, "app", version("2")).ok()
    assert images.listed(store) == [new, {**old, "name": None}]
    assert session.sh("cat /version") == "1"
    assert store.run("cat /version", session={"image": "app"})["stdout"] == "2"
    assert prune()["images"] == []
    snapshot = session.snapshot()
    session.call("POST", "/stop", {}).ok()
    assert prune(older_than_s=3600)["images"] == prune(label="a=b")["images"] == []
    assert prune(with_key(store, "agent"), dry_run=True)["images"] == []
    size = old["size_bytes"] + snapshot["size_bytes"] + session.get()["usage"]["disk_bytes"]
    assert prune(dry_run=True) == prune() == {
        "deleted": 3, "freed_bytes": size, "sessions": [session.id], "snapshots": [snapshot["id"]],
        "images": [old["digest"]]}
    assert images.listed(store) == [new] and len(images.trees(daemon)) == 1


def test_prune_spares_an_image_that_a_template_pins(store):
    def prune():
        return store.call("POST", "/v1/prune", {"older_than_s": 0}).ok()["images"]

    digest = images.digest_of(small("1"))
    put(store, digest, small("1")).ok()
    store.call("PUT", "/v1/templates/pinned", {"image": digest}).ok()
    assert prune() == []
    store.call("DELETE", "/v1/templates/pinned").ok(204)
    assert prune() == [digest]


@pytest.mark.parametrize("user, identity, home", [
    ("", "0 0", "/root"), ("app", "500 501 50", "/srv/app"), ("500", "500 501 50", "/srv/app"),
    ("app:audio", "500 29", "/srv/app"), ("app:7", "500 7", "/srv/app"), ("8:staff", "8 50", "/"),
    ("65532:65532", "65532 65532", "/"), ("user", "1000 1000", "/home/user")])
def test_each_form_of_user(store, user, identity, home):
    put(store, "image", oci(busybox() + ACCOUNTS, User=user, WorkingDir="/srv/work")).ok()
    result = store.run("touch mine && echo $(id -u; id -G) $HOME $PWD", session={"image": "image"})
    assert result["stdout"] == f"{identity} {home} /srv/work\n", result


@pytest.mark.parametrize("settings, user, workdir", [
    ({"User": "ghost"}, "user", "/workspace"), ({"User": "app:ghosts"}, "user", "/workspace"),
    ({"User": "100000"}, "user", "/workspace"),
    ({"User": "app", "WorkingDir": "/root/app"}, "app", "/workspace"),
    ({"WorkingDir": "/etc/passwd"}, "root", "/workspace"),
    ({"WorkingDir": "/dev/work"}, "root", "/workspace")])
def test_a_setting_that_cannot_work_gives_way_with_a_warning(store, settings, user, workdir):
    record = put(store, "image", oci(busybox() + ACCOUNTS, **settings)).ok()
    assert (record["user"], record["workdir"], len(record["warnings"])) == (user, workdir, 1)
    assert store.run("touch mine && pwd", session={"image": "image"})["stdout"] == workdir + "\n"


def test_an_image_is_fitted_out(store):
    put(store, "odd", tar(*busybox(), symlink("proc", "/bin"), file("dev"), symlink("mnt", "/"),
                          symlink("etc/resolv.conf", "/run/stub"), directory("etc/hosts"),
                          file("etc/hostname", b"builder\n"))).ok()
    session = store.create(image="odd", user="user")
    read = "cat /etc/hosts /etc/hostname /etc/resolv.conf; stat -c '%F %a' /tmp /sys /mnt/skills"
    assert session.sh(read) == store.run(read)["stdout"]
    session.sh("touch /tmp/a ~/b c && cat /proc/self/status >/dev/null")


def test_a_workdir_is_taken_without_its_dots(store):
    assert put(store, "image", oci(busybox(), WorkingDir="a/../b/")).ok()["workdir"] == "/b"
    assert store.run("pwd", session={"image": "image"})["stdout"] == "/b\n"
    error = put(store, "image", oci([], WorkingDir="/../b")).error(400, "invalid_argument")
    assert "WorkingDir" in error["message"]


def test_skills_can_be_read_whatever_the_mode_of_mnt(store):
    put(store, "image", oci([*busybox(), directory("mnt", 0o700)], User="user")).ok()
    agent = Tenant(store).agent
    skills.put(agent, b"Text.").ok()
    assert agent.run("cat /mnt/skills/demo/SKILL.md",
                     session={"image": "image", "skills": ["demo"]})["stdout"] == "Text."


def test_an_image_with_no_shell(store):
    put(store, "bare", tar(*runtime(), busybox()[1])).ok()
    session = store.create(image="bare")
    session.put("note", b"text")
    assert session.exec(argv=["/bin/busybox", "cat", "note"])["stdout"] == "text"
    assert session.exec("true")["exit_code"] == 127


def test_the_order_of_variables(store):
    put(store, "image", oci(busybox(), Env=[*(f"{name}=image" for name in "ABCD"), "E=a=b", "bare",
                                            "PATH=/bin"])).ok()
    template = {"image": "image", "env": dict.fromkeys("BCD", "template")}
    store.call("PUT", "/v1/templates/layered", template).ok()
    session = store.create(template="layered", env=dict.fromkeys("CD", "session"))
    store.call("DELETE", "/v1/templates/layered").ok(204)
    assert session.sh("echo $A $B $C $D $E $PATH", env={"D": "call"}) == (
        "image template session call a=b /bin\n")


def test_a_session_keeps_its_image_through_everything(own_daemon):
    daemon = own_daemon()
    api = daemon.api
    put(api, "app", oci([*busybox(), file("version", b"1"), file("doomed")], Env=["A=a"])).ok()
    session = api.create(image="app")
    session.sh("rm /doomed; echo 2 >mine")
    snapshot = session.snapshot()
    put(api, "app", version("new")).ok()
    look = "echo $A $(cat /version mine; ls /doomed)"
    daemon.restart(signal.SIGKILL)
    assert session.sh(look) == "a 12\n"
    session.call("POST", "/stop", {}).ok()
    daemon.restart()
    for each in [session, *session.fork(), api.create(snapshot=snapshot["id"])]:
        assert each.sh(look) == "a 12\n"
    session.call("POST", "/reset", {}).ok()
    assert session.sh(look) == "a 1/doomed\n"
    for route, body in [("/v1/sessions", {"snapshot": snapshot["id"], "image": "app"}),
                        ("/v1/sessions", {"snapshot": snapshot["id"], "image": "host"}),
                        (session.route + "/fork", {"image": "host"}),
                        (api.create(image="app").route + "/reset", {"snapshot": snapshot["id"]})]:
        assert snapshot["image"] in api.call("POST", route, body).error(
            400, "invalid_argument")["message"]


def test_importing_again_brings_back_lost_files(daemon, store):
    put(store, "app", version("1")).ok()
    session = store.create(image="app")
    session.call("POST", "/stop", {}).ok()
    shutil.rmtree(*images.trees(daemon))
    assert "again" in session.call("POST", "/resume", {}).error(409, "conflict")["hint"]
    put(store, "app", version("1")).ok()
    assert session.sh("cat /version") == "1"


def begin_upload(daemon):
    """Sends half of an archive, and waits until that is being stored."""
    connection = daemon.api.send("PUT", "/v1/images/half", bytes(2**20),
                                 {"Content-Length": str(2**21)})
    wait_for(lambda: any((tree / "archive").exists() for tree in images.trees(daemon)), "a draft")
    return connection


def test_an_upload_that_is_given_up_leaves_nothing(daemon, store):
    connection = begin_upload(daemon)
    assert store.call("GET", "/v1/sessions", tenant="*").ok()["sessions"] == []
    connection.close()
    wait_for(lambda: not images.trees(daemon), "the draft to go")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_a_daemon_that_ends_during_an_import_leaves_nothing(own_daemon, signal_number):
    daemon = own_daemon()
    kept = put(daemon.api, "kept", tar(file("su", mode=0o4755, uid=7))).ok()
    [tree] = images.trees(daemon)
    with contextlib.closing(begin_upload(daemon)):
        daemon.stop(signal_number)
    # A tree that got no row or has just lost it, and a draft that has outlived its session's disk.
    for name in ["img_" + "0" * 20, "ses_" + "0" * 20]:
        (tree.parent / name / "a/b").mkdir(parents=True)
        (tree.parent / name / "a/link").symlink_to(tree)
    daemon.start()
    wait_for(lambda: images.trees(daemon) == [tree], "the sweep")
    assert images.listed(daemon.api) == [kept] and (tree / "su").stat().st_uid == 7
    assert not tree.parent.stat().st_mode & (stat.S_IXGRP | stat.S_IRWXO)


def test_an_import_leaves_the_host_its_reserve(scratch):
    with small_disk.daemon_on(small_disk.make_image(scratch, "ext4", 64)) as daemon:
        large = [file("a", bytes(48 * 2**20))]
        for archive in [tar(*large), gzipped(tar(*large)), oci(large, compress=gzipped)]:
            error = put(daemon.api, "large", archive).error(507, "disk_full")
            assert "keeps free" in error["message"] and images.trees(daemon) == []
        put(daemon.api, "small", small("1")).ok()
