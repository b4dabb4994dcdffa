"""`hutch skill`."""

import os
import tempfile
from pathlib import Path

import pytest

from callers import Tenant
from command_line import Hutch
from skills import document, listed, pinned, put, tar, write, zipped

FILES = {"SKILL.md": document(), "scripts/run.sh": b"echo ran\n", "ü/" + "x" * 150: b"x"}


@pytest.fixture
def agent(api):
    return Tenant(api).agent


@pytest.fixture
def hutch(daemon, agent, scratch):
    return Hutch(Path(tempfile.mkdtemp(dir=scratch)), HUTCH_URL=daemon.url, HUTCH_KEY=agent.key)


def test_a_directory_an_archive_and_a_file_are_added_listed_and_removed(hutch, agent):
    place = hutch.directory
    write(place / "demo", {**FILES, ".git/big": bytes(17 << 20)})
    write(place, {"packed.zip": zipped(FILES), "notes/SKILL.md": b"Takes notes.\n"})
    reference = pinned(put(agent, tar(FILES)).ok()) + "\n"
    for path in ["demo", "demo/", "demo/scripts/..", "packed.zip"]:
        assert hutch.ok("skill", "add", path) == reference
    assert hutch.ok("skill", "add", "-", stdin=tar(FILES, "gz")) == reference
    (place / "demo/link").symlink_to("SKILL.md")
    assert "link" in [file["path"] for file in hutch.json("skill", "add", "demo")["files"]]
    out, err = hutch.call("skill", "add", "notes/SKILL.md")
    assert out.startswith(b"notes@sha256:") and b"warning: SKILL.md:1: there is no front" in err
    assert hutch.json("skill", "add", "--name", "other", "demo")["name"] == "other"

    row = next(line for line in hutch.ok("skill", "ls").splitlines() if line.startswith("notes "))
    assert row.split()[1:3] == ["own", "api"] and row.endswith("Takes notes.")
    assert reference.strip().partition("@")[2] in hutch.ok("skill", "ls", "demo")
    assert hutch.ok("skill", "rm", "notes", "other", reference.strip()) == ""
    assert [name for name, skill in listed(agent).items() if not skill["shared"]] == ["demo"]
    assert len(hutch.json("skill", "ls", "demo")["versions"]) == 1
    assert "no skill" in hutch.fails("skill", "rm", "notes")
    assert "admin" in hutch.fails("skill", "add", "--shared", "demo")


def test_check_gives_its_findings_and_bad_input_its_cause(hutch, agent):
    place = hutch.directory
    write(place / "demo", FILES)
    write(place / "loose", {"SKILL.md": document(description="Use when: asked")})
    write(place / "broken", {"SKILL.md": document("broken", '"open')})
    assert hutch.ok("skill", "check", "demo") == "demo is valid\n"
    assert hutch.ok("skill", "check", "loose", code=1).splitlines() == [
        'error: SKILL.md:3: the value of "description" has a colon, so it needs quotes',
        'error: SKILL.md:2: the name "demo" differs from the directory\'s, "loose"',
        "loose breaks the specification, but would load"]
    assert hutch.ok("skill", "check", "broken", code=1).endswith("broken cannot be loaded\n")
    assert hutch.json("skill", "check", "loose", code=1)["valid"] is False
    assert "demo" not in listed(agent)

    assert "SKILL.md:3: " in hutch.fails("skill", "add", "broken")
    assert "No such file" in hutch.fails("skill", "add", "missing")
    assert "--name" in hutch.fails("skill", "add", "-", stdin=b"Nameless.", code=2)
    os.mkfifo(place / "demo/pipe")
    assert "demo/pipe is a device, a FIFO" in hutch.fails("skill", "add", "demo")
