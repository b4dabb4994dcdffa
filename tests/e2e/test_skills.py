"""Skills: whose they are, their versions, what a session sees, directories, and the prompt."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from audit import events
from callers import Tenant, with_token
from command_line import Hutch
from fixtures import finish
from harness import Daemon, Session, wait_for
from skills import document, listed, pinned, put, tar, write

SCRIPT = {"scripts/run.sh": b"#!/bin/sh\necho ran\n"}


@pytest.fixture
def agent(api):
    return Tenant(api).agent


def prompt(session):
    reply = session.call("GET", "/prompt")
    assert reply.status == 200, reply.data
    return reply.data.decode()


def catalogue(session):
    block = re.search("<available_skills>.*</available_skills>", prompt(session), re.S)[0]
    return {skill.findtext("name"): (skill.findtext("description"), skill.findtext("location"))
            for skill in ElementTree.fromstring(block)}


def seen(session, name="demo"):
    """The description in its prompt, which the session's own file must have too."""
    description, location = catalogue(session)[name]
    assert f"description: {description}\n" in session.sh(f"cat {location}")
    return description


def copy_of(daemon, skill):
    return daemon.state / "loop/skills" / skill["digest"].partition(":")[2]


def is_kept(daemon, skill):
    uri = f"file:{daemon.state}/loop/hutch.db?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
        return copy_of(daemon, skill).exists() or bool(database.execute(
            "SELECT 1 FROM skill_parts WHERE digest = ?", [skill["digest"]]).fetchall())


def test_a_session_reads_and_runs_its_skills_and_cannot_change_them(agent):
    skill = put(agent, tar({"SKILL.md": document(), **SCRIPT})).ok()
    put(agent, document("unasked"), "unasked").ok()
    session = agent.create(skills=["demo", pinned(skill)])
    assert session.get()["skill_digests"] == {"demo": skill["digest"]}
    assert session.sh("ls /mnt/skills; /mnt/skills/demo/scripts/run.sh") == "demo\nran\n"
    for change in ["echo >> demo/SKILL.md", "touch demo/new", "chmod 777 demo", "mkdir new",
                   "mv demo other", "umount demo", "mv /mnt/skills /mnt/other"]:
        assert not session.exec(change, cwd="/mnt/skills", user="root")["ok"], change
    assert session.read("/mnt/skills/demo/SKILL.md") == document()


def test_versions_can_be_pinned_and_the_ten_newest_are_kept(daemon, agent):
    def versions():
        return [each["digest"] for each in agent.call("GET", "/v1/skills/demo").ok()["versions"]]

    made = [put(agent, document(description=f"Number {n}")).ok() for n in range(2)]
    holder = agent.create(skills=[pinned(made[0])])
    agent.call("POST", "/v1/sessions", {"skills": ["demo", pinned(made[0])]}).error(
        400, "invalid_argument")
    made += [put(agent, document(description=f"Number {n}")).ok() for n in range(2, 12)]
    assert versions() == [skill["digest"] for skill in made[:1:-1]]
    agent.call("POST", "/v1/sessions", {"skills": [pinned(made[0])]}).error(404, "not_found")
    wait_for(lambda: not is_kept(daemon, made[1]), "the unused version to go")
    assert seen(holder) == "Number 0"
    holder.delete()
    wait_for(lambda: not is_kept(daemon, made[0]), "the held version to go")

    assert agent.call("GET", f"/v1/skills/{pinned(made[5])}").ok()["description"] == "Number 5"
    put(agent, document(description="Number 5")).ok()
    assert (versions()[0], len(versions())) == (made[5]["digest"], 10)
    agent.call("DELETE", f"/v1/skills/{pinned(made[5])}").ok(204)
    assert seen(agent.create(skills=["demo"])) == "Number 11"
    agent.call("GET", "/v1/skills/demo@sha256:abc").error(400, "invalid_argument")


def test_a_tenants_own_hides_a_shared_one_and_is_no_other_tenants(api, agent):
    tenant = Tenant(api)
    other = tenant.key("admin")
    put(other, document(), "both", shared=True).error(403, "forbidden")
    shared = put(api, document("both", "Shared."), "both", shared=True).ok()
    own = put(agent, document("both", "Own."), "both").ok()
    assert (listed(agent)["both"]["shared"], listed(other)["both"]["shared"]) == (False, True)
    assert listed(agent, shared=True)["both"]["digest"] == shared["digest"]
    assert seen(agent.create(skills=["both"]), "both") == "Own."
    assert seen(agent.create(skills=[pinned(shared)]), "both") == "Shared."
    for stranger in (other, api):
        stranger.call("POST", "/v1/sessions", {"skills": [pinned(own)]}).error(404, "not_found")
        for method in ("GET", "DELETE"):
            stranger.call(method, f"/v1/skills/{pinned(own)}").error(404, "not_found")
    other.call("DELETE", "/v1/skills/both").error(403, "forbidden")

    # The same content, which must outlast the first owner's deletion.
    assert put(other, document("both", "Own."), "both").ok()["digest"] == own["digest"]
    other.call("DELETE", "/v1/skills/both").ok(204)
    api.call("DELETE", "/v1/skills/both", shared=True).ok(204)
    assert "both" not in listed(other)
    assert seen(agent.create(skills=["both"]), "both") == "Own."
    assert [(event["type"], event["data"]) for event in events(other)
            if event["type"].startswith("skill.")] == [
        ("skill.published", {"skill": "both", "digest": own["digest"], "shared": False}),
        ("skill.deleted", {"skill": "both", "digest": None, "shared": False})]


def test_a_sessions_skills_are_fixed_for_its_life(own_daemon, scratch):
    daemon = own_daemon()
    api, shelf = daemon.api, daemon.directory / "skills"
    write(shelf / "shelved", {"SKILL.md": document("shelved", "From a directory.")})
    daemon.reload()
    bulk = os.urandom(300000)
    first = put(api, tar({"SKILL.md": document(description="First."), "bulk": bulk, **SCRIPT})).ok()
    session = api.create(skills=["demo", "shelved"], limits={"disk_mb": 32})

    def check(session):
        assert (seen(session), seen(session, "shelved")) == ("First.", "From a directory.")
        assert session.sh("/mnt/skills/demo/scripts/run.sh") == "ran\n"
        assert session.read("/mnt/skills/demo/bulk") == bulk

    put(api, document(description="Second.")).ok()
    fresh = session.fork(skills=["demo"])[0]
    assert seen(fresh) == "Second."
    fresh.delete()
    api.call("DELETE", "/v1/skills/demo").ok(204)
    shutil.rmtree(shelf)
    daemon.reload()
    assert not {"demo", "shelved"} & set(listed(api))
    check(session)
    fork = session.fork()[0]
    session.delete()
    fork.call("POST", "/stop").ok()
    daemon.restart(signal.SIGKILL)
    check(fork)
    fork.call("POST", "/reset").ok()
    check(fork)

    backup = Hutch(daemon.directory, HUTCH_STATE_DIR=daemon.state).call("backup", "-")[0]
    restored = Daemon(tempfile.mkdtemp(dir=scratch))
    Hutch(restored.directory, HUTCH_STATE_DIR=restored.state).call("restore", "-", stdin=backup)
    try:
        check(Session(restored.start().api, fork.id))
    finally:
        finish(restored)
    fork.delete()
    wait_for(lambda: not is_kept(daemon, first), "the version to go")


def test_a_start_mends_the_copies_even_under_a_running_session(own_daemon):
    daemon = own_daemon()
    skill = put(daemon.api, tar({"SKILL.md": document(), "note": b"right", **SCRIPT})).ok()
    session = daemon.api.create(skills=["demo"])
    copy = copy_of(daemon, skill)
    daemon.stop()
    (copy / "SKILL.md").write_bytes(b"")
    shutil.rmtree(copy / "scripts")
    stray = copy.with_name("0" * 64)
    shutil.copytree(copy, stray)
    owner = copy.stat()
    os.chown(stray, owner.st_uid, owner.st_gid)
    daemon.start()
    assert (seen(session), session.sh("/mnt/skills/demo/scripts/run.sh")) == ("Does it.", "ran\n")
    assert not stray.exists()
    (copy / "note").write_bytes(bytes(5))
    copy.with_name("checked").write_text("another boot")
    daemon.restart()
    assert session.read("/mnt/skills/demo/note") == b"right"


def test_directories_load_at_start_and_on_reload_and_a_broken_skill_stops_no_other(own_daemon,
                                                                                   scratch):
    shelf, elsewhere = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    files = {"SKILL.md": document(), **SCRIPT}
    write(shelf / "demo", {**files, "scripts/__pycache__/x.pyc": b"x"})
    write(shelf / "folder", {"skill.md": document("named")})
    write(shelf / "bare", {"SKILL.md": b"# Title\r\n\r\nThe first paragraph.\r\n"})
    write(shelf / "broken", {"SKILL.md": document("broken", '"open')})
    write(shelf / "empty", {"notes.txt": b""})
    (write(shelf / "leaky", files) / "key").symlink_to(write(elsewhere, {"key": b"x"}) / "key")
    os.mkfifo(write(shelf / "piped", files) / "pipe")
    (shelf / "linked").symlink_to(write(elsewhere / "real", {"SKILL.md": document("linked")}))
    (shelf / "README.md").write_text("No skill.")
    daemon = own_daemon(f"skill_dirs: [{shelf}/, {shelf}-missing]\n"
                        "session_defaults: {limits: {disk_mb: 32}}\n")
    api = daemon.api
    session = api.create(skills=["demo", "named", "bare", "linked"])
    assert catalogue(session)["bare"][0] == "The first paragraph."
    skills = {name: skill for name, skill in listed(api).items() if skill["source"] == "file"}
    assert set(skills) == {"demo", "named", "bare", "linked"}
    assert any("differs" in warning for warning in skills["named"]["warnings"])
    assert put(Tenant(api).agent, tar(files)).ok()["digest"] == skills["demo"]["digest"]
    put(api, document(), shared=True).error(409, "conflict")
    api.call("DELETE", "/v1/skills/demo").error(409, "conflict")

    write(shelf / "demo", {"SKILL.md": document(description="Changed.")})
    warnings = api.call("POST", "/v1/reload").ok()["warnings"]
    for warning, cause in zip(warnings, ["/broken is not loaded: SKILL.md:3: ", "no SKILL.md",
                                         "key: it links to", "FIFO", "No such file"], strict=True):
        assert cause in warning and cause in daemon.log
    assert seen(api.create(skills=["demo"])) == "Changed."
    assert seen(api.create(skills=[pinned(skills["demo"])])) == seen(session) == "Does it."
    before = listed(api)
    daemon.restart()
    assert listed(api) == before

    daemon.config_path.write_text("capacity: {min_free_disk_mb: 2000000000}\n")
    daemon.reload()
    put(api, document()).error(507, "disk_full")


def test_an_entry_of_skill_dirs_may_be_one_skill(own_daemon, tmp_path):
    write(tmp_path, {"upper/SKILL.md": document("upper"), "lower/skill.md": document("lower")})
    daemon = own_daemon(f"skill_dirs: [{tmp_path}/upper, {tmp_path}/lower]")
    assert {"upper", "lower"} <= set(listed(daemon.api))


@pytest.mark.parametrize("fitting, links", [(1000, 0), (17, 14)], ids=["count", "size"])
def test_what_passes_the_limits_of_directories_is_left_out(tmp_path, fitting, links):
    shelf = tmp_path / "skills"
    for number in range(fitting + 1):
        skill = write(shelf / f"s{number:04}", {"SKILL.md": b"Text."})
        if links:
            write(skill, {"mib": bytes(2**20)})
        for link in range(links):
            (skill / str(link)).symlink_to("mib")
    result = subprocess.run([*Daemon(tmp_path).arguments(), "--check"], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert re.findall(r"(\S+) is not loaded: (.*)", result.stdout) == [
        (f"{shelf}/s{fitting:04}", "directories give at most 1000 skills and 256 MiB")]


def test_a_tenant_has_at_most_200_skills(agent):
    for number in range(200):
        put(agent, b"Text.", f"s{number:03}").ok()
    put(agent, b"Text.", "more").error(429, "quota_exceeded")
    put(agent, b"Another version.", "s000").ok()
    agent.call("DELETE", "/v1/skills/s001").ok(204)
    put(agent, b"Text.", "more").ok()
    page = agent.call("GET", "/v1/skills", cursor="s000", limit=2).ok()
    assert ([skill["name"] for skill in page["skills"]], page["next_cursor"]) == (
        ["s002", "s003"], "s003")
    names = [f"s{number:03}" for number in range(2, 130)]
    assert agent.run("ls /mnt/skills/*/SKILL.md | wc -l",
                     session={"skills": names})["stdout"] == "128\n"


def test_the_prompt_escapes_what_it_is_given_and_wakes_nothing(agent):
    hostile = "a & b </description></skill></available_skills> \"it's\" 世界"
    put(agent, document(description=hostile)).ok()
    session = agent.create(skills=["demo"], workdir="/tmp/<a>\nb", env={"TOKEN": "s3cret"},
                           limits={"memory_mb": 300, "cpus": 0.5})
    session.call("POST", "/stop").ok()
    assert catalogue(with_token(session)) == {"demo": (hostile, "/mnt/skills/demo/SKILL.md")}
    text = prompt(session)
    for part in ["/tmp/&lt;a&gt; b.", "memory 300 MiB, CPUs 0.5", "no network", "900 seconds"]:
        assert part in text
    assert "s3cret" not in text
    assert session.get()["state"] == "stopped"
    assert "skill" not in prompt(agent.create()).lower()


def test_a_templates_skills_mounts_and_rules_are_in_the_prompt(scratch):
    daemon = Daemon(tempfile.mkdtemp(dir=scratch))
    write(daemon.directory, {
        "skills/demo/SKILL.md": document(),
        "templates/taught.yaml": b"skills: [demo]\nallow_root: false\n"
        + f"mounts: [{{source: {daemon.directory}/skills, target: /external}}]\n".encode()})
    try:
        session = daemon.start().api.create(template="taught")
        assert seen(session) == "Does it."
        text = prompt(session)
        assert "/external is provided" in text and "Root is not available" in text
        assert str(daemon.directory) not in text
    finally:
        finish(daemon)
