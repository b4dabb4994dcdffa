"""Templates: from files and by the API, their maximum, root, and the host's directories."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from callers import Tenant, with_key
from harness import Session

SMALL = "description: Für kleine Jobs\nlimits:\n  memory_mb: 128\nenv:\n  MODE: small\n"


@pytest.fixture
def operator(own_daemon):
    """A daemon with `write(name, text)`, which puts a template beside its configuration."""
    daemon = own_daemon()
    directory = daemon.directory / "templates"
    directory.mkdir()

    def write(name, text):
        path = directory / f"{name}.yaml"
        if text is None:
            path.unlink()
        else:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return daemon.api.call("POST", "/v1/reload").ok()["warnings"]

    daemon.write = write
    return daemon


@pytest.fixture
def put(api):
    """Adds templates to the shared daemon for one test."""
    names = set()

    def add(name, **fields):
        record = api.call("PUT", f"/v1/templates/{name}", fields).ok()
        names.add(name)
        return record

    yield add
    for name in names:
        api.call("DELETE", f"/v1/templates/{name}").ok(204)


@pytest.fixture
def shown(scratch):
    directory = Path(tempfile.mkdtemp(dir=scratch))
    directory.chmod(0o777)
    (directory / "open.txt").write_text("for all")
    (directory / "open.txt").chmod(0o666)
    (directory / "private.txt").write_text("for root")
    (directory / "private.txt").chmod(0o600)
    return directory


def mounting(source, target):
    return f"mounts:\n  - {{source: {source}, target: {target}}}\n"


def refusal(client, status, code, **fields):
    return client.call("POST", "/v1/sessions", fields).error(status, code)["message"]


def test_four_ship_and_a_missing_image_names_its_command(own_daemon):
    api = own_daemon().api
    first = api.call("GET", "/v1/templates", limit=2).ok()
    rest = api.call("GET", "/v1/templates", cursor=first["next_cursor"]).ok()
    assert [(each["name"], each["source"], each["image"])
            for each in first["templates"] + rest["templates"]] == [
        ("base", "shipped", "base"), ("default", "shipped", "host"),
        ("desktop", "shipped", "desktop"), ("office", "shipped", "office")]
    assert rest["next_cursor"] is None
    error = api.call("POST", "/v1/sessions", {"template": "office"}).error(404, "not_found")
    assert "hutch image build office" in " ".join(error.values())


def test_a_request_goes_over_its_template_and_that_over_the_defaults(api, put):
    record = put("small", limits={"memory_mb": 128}, env={"A": "template", "B": "hush"},
                 labels={"kind": "small"}, workdir="/srv/job", idle_timeout_s=60)
    assert (record["env"], record["user"], record["limits"]["pids"]) == (["A", "B"], None, 1024)
    assert b"hush" not in api.call("GET", "/v1/templates").data
    session = api.create(template="small", env={"A": "session"}, limits={"pids": 50})
    assert session.sh("echo $A $B $PWD") == "session hush /srv/job\n"
    made = session.get()
    assert made["limits"] == {"memory_mb": 128, "cpus": 2, "pids": 50, "disk_mb": 4096}
    assert (made["template"], made["labels"]) == ("small", {"kind": "small"})
    session.call("PATCH", body={"idle_timeout_s": 5}).ok()
    assert session.call("PATCH", body={"idle_timeout_s": None}).ok()["idle_timeout_s"] == 60


def test_max_binds_all_but_the_admins_of_the_host(api, put):
    put("capped", max={"limits": {"memory_mb": 256, "cpus": 0.5}, "lifetime_s": 600})
    tenant = Tenant(api)
    for client in [tenant.agent, tenant.key("admin"), with_key(api, "agent")]:
        assert '"limits.memory_mb" of at most 256' in refusal(
            client, 403, "forbidden", template="capped", limits={"memory_mb": 257})
    assert "0 means never" in refusal(tenant.agent, 403, "forbidden", template="capped",
                                      lifetime_s=0)
    session = tenant.agent.create(template="capped", limits={"memory_mb": 256})
    assert (session.get()["limits"]["cpus"], session.get()["lifetime_s"]) == (0.5, 600)
    session.call("PATCH", body={"limits": {"cpus": 1}}).error(403, "forbidden")
    session.call("POST", "/fork", {"lifetime_s": 601}).error(403, "forbidden")
    assert session.call("PATCH", body={"lifetime_s": None}).ok()["lifetime_s"] == 600
    tenant.agent.call("POST", "/v1/run", {"command": "true", "session": {
        "template": "capped", "limits": {"cpus": 2}}}).error(403, "forbidden")
    assert api.create(template="capped", lifetime_s=0).get()["lifetime_s"] == 0


def test_a_default_restored_by_a_patch_stays_within_the_max_of_a_deleted_template(api):
    api.call("PUT", "/v1/templates/brief", {"max": {"lifetime_s": 600}}).ok()
    session = Tenant(api).agent.create(template="brief")
    api.call("DELETE", "/v1/templates/brief").ok(204)
    assert session.call("PATCH", body={"lifetime_s": None}).ok()["lifetime_s"] == 600


def test_the_configuration_can_bound_every_template(own_daemon):
    api = own_daemon("session_defaults:\n  max: {limits: {pids: 100}}\n").api
    agent = with_key(api, "agent")
    refusal(agent, 403, "forbidden", limits={"pids": 101})
    for limits in [{"memory_mb": 64}, {"pids": None}, None]:
        record = api.call("PUT", "/v1/templates/other", {"max": {"limits": limits}}).ok()
        refusal(agent, 403, "forbidden", template="other", limits={"pids": 101})
        assert record["max"]["limits"]["pids"] == 100


def test_a_copied_disk_is_held_to_max(api, put):
    put("capped", max={"limits": {"disk_mb": 64}})
    agent = with_key(api, "agent")
    large = agent.create(limits={"disk_mb": 128})
    large.snapshot(name="large")
    assert '"limits.disk_mb" of at most 64' in refusal(agent, 403, "forbidden", template="capped",
                                                       snapshot="large")
    large.call("POST", "/fork", {"template": "capped"}).error(403, "forbidden")
    assert api.create(template="capped", snapshot="large").get()["limits"]["disk_mb"] == 128


def test_a_max_that_is_set_later_binds_what_older_sessions_ask_for(api, put):
    put("capped")
    session = with_key(api, "agent").create(template="capped")
    put("capped", max={"limits": {"pids": 2000}})
    session.call("PATCH", body={"limits": {"pids": 2001}}).error(403, "forbidden")
    session.call("POST", "/fork", {"limits": {"pids": 2001}}).error(403, "forbidden")
    assert session.fork(limits={"pids": 2000})[0].get()["limits"]["pids"] == 2000


def test_without_allow_root_nothing_runs_as_uid_0(api, put):
    put("humble", allow_root=False, workdir="/srv/made/by/root")
    assert "does not allow root" in refusal(api, 403, "forbidden", template="humble", user="root")
    session = api.create(template="humble")
    assert session.sh("touch x; id -u") == "1000\n"
    for each in [session, *session.fork()]:
        for user in ["root", "0", "00"]:
            for route, body in [("/exec", {"command": "id"}), ("/code", {"code": "1"}),
                                ("/processes", {"command": "id"}),
                                ("/files/mkdir", {"path": "/x"})]:
                each.call("POST", route, {**body, "user": user}).error(403, "forbidden")
    assert session.code("6 * 7")["value"]["text/plain"] == "42"


def test_a_fork_may_take_another_template_and_keeps_the_disk(api, put):
    put("humble", allow_root=False, env={"A": "1"}, limits={"disk_mb": 64})
    parent = api.create(env={"B": "2"})
    parent.put("kept", b"")
    [child] = parent.fork(template="humble")
    assert child.sh("echo $A $B *") == "1 2 kept\n"
    child.call("POST", "/exec", {"command": "id", "user": "root"}).error(403, "forbidden")


@pytest.mark.parametrize("name, fields, cause", [
    ("x", {"mounts": [{"source": "/etc", "target": "/x"}]}, "only a template in a file"),
    ("x", {"limits": {"pids": 9}, "max": {"limits": {"pids": 8}}}, "at most 8"),
    ("x", {"imag": "base"}, '"image"'),
    ("-x", {}, "start with a letter"),
    ("x" * 129, {}, "128 bytes"),
])
def test_a_bad_template_is_refused(api, name, fields, cause):
    route = f"/v1/templates/{name}"
    assert cause in api.call("PUT", route, fields).error(400, "invalid_argument")["message"]
    api.call("GET", route).error(404, "not_found")


def test_a_file_hides_the_api_which_hides_what_ships(operator):
    api = operator.api

    def source():
        record = api.call("GET", "/v1/templates/default").ok()
        return record["source"], api.run("echo $BY")["stdout"]

    api.call("DELETE", "/v1/templates/default").error(409, "conflict")
    api.call("PUT", "/v1/templates/default", {"env": {"BY": "api"}}).ok()
    operator.restart(signal.SIGKILL)
    assert source() == ("api", "api\n")
    operator.write("default", "env: {BY: file}")
    assert source() == ("file", "file\n")
    assert "default.yaml" in api.call("PUT", "/v1/templates/default").error(409,
                                                                            "conflict")["message"]
    api.call("DELETE", "/v1/templates/default").ok(204)
    operator.write("default", None)
    assert source() == ("shipped", "\n")


def test_a_broken_template_is_reported_and_the_others_load(operator):
    operator.write("good", SMALL)
    [warning] = operator.write("default", "allow_root: false\nlimits:\n  memory: 5\n")
    assert "default.yaml:3:" in warning and "memory_mb" in warning
    assert "default.yaml:3:" in refusal(operator.api, 409, "conflict")
    assert "default.yaml:3:" in operator.api.call("GET", "/v1/templates/default").ok()["error"]
    checked = subprocess.run([*operator.arguments(), "--check"], capture_output=True, text=True)
    assert f"WARNING  {warning}" in checked.stdout
    operator.restart()
    assert operator.log.count("default.yaml:3:") == 2
    assert operator.api.create(template="good").sh("echo $MODE") == "small\n"


def test_files_load_as_people_save_them(operator):
    windows = SMALL.replace("\n", "\r\n")
    for data in [windows.encode("utf-8-sig"), windows.encode("utf-16"), f"---\n{SMALL}...\n"]:
        assert operator.write("small", data) == []
        record = operator.api.call("GET", "/v1/templates/small").ok()
        assert (record["description"], record["limits"]["memory_mb"]) == ("Für kleine Jobs", 128)
    assert "UTF-8" in operator.write("small", SMALL.encode("latin-1"))[0]
    operator.write("small", None)
    (operator.directory / "templates/.#small.yaml").symlink_to("nowhere")
    (operator.directory / os.fsdecode(b"templates/caf\xe9.yaml")).write_text("")
    [warning] = operator.write("empty", "")
    assert "a template's name" in warning
    assert len(operator.api.call("GET", "/v1/templates").ok()["templates"]) == 5


def test_a_mount_is_read_only_and_shows_only_what_anyone_may_read(operator, shown):
    operator.write("data", mounting(shown, "/external/deep") +
                   f"  - {{source: {shown}/open.txt, target: /etc/one.txt}}\n")
    session = operator.api.create(template="data")
    assert session.sh("cat /external/deep/open.txt /etc/one.txt") == "for all" * 2
    for command in ["echo > /external/deep/open.txt", "touch /external/deep/new",
                    "echo > /etc/one.txt", "cat /external/deep/private.txt",
                    "rm /external/deep/open.txt"]:
        assert not session.exec(command, user="root")["ok"], command
    assert not operator.api.run("ls /external")["ok"]
    mounts = with_key(operator.api, "agent").call("GET", "/v1/templates/data").ok()["mounts"]
    assert mounts == [{"target": "/external/deep"}, {"target": "/etc/one.txt"}]


def test_a_mount_comes_back_with_its_session_until_it_is_withdrawn(operator, shown):
    operator.write("data", mounting(shown, "/external"))
    session = operator.api.create(template="data")
    session.call("POST", "/stop").ok()
    operator.restart()
    session = Session(operator.api, session.id)
    for each in [session, *session.fork()]:
        assert each.read("/external/open.txt") == b"for all"
    operator.write("data", None)
    session.call("POST", "/stop").ok()
    assert session.sh("ls /external") == ""


def test_a_symlink_in_the_session_steers_no_mount(operator, shown):
    operator.write("data", mounting(shown, "/opt/in/here"))
    session = operator.api.create(template="data")
    session.sh("mv /opt/in /opt/out && ln -s /etc /opt/in", user="root")
    session.call("POST", "/stop").ok()
    assert session.sh("ls /opt/in/here; test ! -e /etc/here") == "open.txt\nprivate.txt\n"
    assert session.sh("readlink /opt/in.moved_*") == "/etc\n"


@pytest.mark.parametrize("source, target, cause", [
    ("/nowhere", "/external", "/nowhere"),
    ("/etc/skel", "/lib/here", "symlink"),
    ("/etc/skel", "/usr/not-there", "Read-only"),
])
def test_a_mount_that_cannot_be_made_says_why(operator, source, target, cause):
    operator.write("data", mounting(source, target))
    reply = operator.api.call("POST", "/v1/sessions", {"template": "data"})
    assert cause in " ".join(reply.error(409, "conflict").values())


def test_some_paths_cannot_be_mounted(operator):
    for source, target in [("/", "/x"), ("/proc/1", "/x"), ("/srv/../dev", "/x"), ("srv", "/x"),
                           ("/srv", "/"), ("/srv", "/mnt"), ("/srv", "/mnt/skills/x"),
                           ("/srv", "/dev/x")]:
        [warning] = operator.write("data", mounting(source, target))
        assert "data.yaml:2:" in warning
    assert "would hide" in operator.write(
        "data", mounting("/srv", "/a/b") + "  - {source: /opt, target: /a}\n")[0]
    assert operator.write("data", mounting("/etc/skel/", "/external/")) == []
    assert operator.api.create(template="data").sh("ls -A /external")


def test_a_directory_where_a_file_is_mounted_is_moved_aside(operator, shown):
    operator.write("data", mounting(shown / "open.txt", "/opt/in/one.txt"))
    session = operator.api.create(template="data")
    session.sh("mv /opt/in /opt/out && mkdir -p /opt/in/one.txt/kept", user="root")
    session.call("POST", "/stop").ok()
    assert session.sh("cat /opt/in/one.txt; ls /opt/in/one.txt.moved_*") == "for allkept\n"
