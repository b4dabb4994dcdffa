"""What is uploaded as a skill: the forms that load, and those that are refused."""

import hashlib
import os
import subprocess
import tarfile

import pytest

from callers import Tenant
from harness import Reply
from images import gzipped, zstd
from skills import document, listed, put, tar, validate, zipped

TEXT = "Grüßt 世界 😀."
GOOD = document(description=TEXT)
FILES = {"SKILL.md": GOOD, "scripts/run.sh": b"#!/bin/sh\necho ran\n", "a b/ü.bin": b"\0\xff",
         "empty": b""}
MIB = 1 << 20


@pytest.fixture
def agent(api):
    return Tenant(api).agent


def within(folder, files=FILES):
    return {folder + path: content for path, content in files.items()}


def test_loading_is_lenient_and_validating_is_strict(agent):
    def styled(style):
        return document(description=f"{style}\n  {TEXT}")

    for body, description, fault in [
        (GOOD, TEXT, None),
        (GOOD.replace(b"\n", b"\r\n"), TEXT, None),
        (GOOD.replace(b"---\n", b"---  \n"), TEXT, None),
        (document(description="a --- b"), "a --- b", None),
        *[(styled(style), TEXT, None) for style in ["|", "|-", "|+", ">", ">-", ">+", "|2"]],
        (document(body="x" * 300000), "Does it.", None),
        (b"\xef\xbb\xbf" + GOOD, TEXT, "SKILL.md:1: a byte-order mark"),
        (GOOD.decode().replace("\n", "\r\n").encode("utf-16"), TEXT, "UTF-16"),
        (b"\n\n" + GOOD, TEXT, "blank lines"),
        (document(description=TEXT + "\nversion: 2"), TEXT, 'SKILL.md:4: the key "version"'),
        (document(description=TEXT + "\nallowed-tools: [a, b]"), TEXT, "must be text"),
        (document("other", TEXT), TEXT, 'SKILL.md:2: the name "other" differs'),
        (document(description="語" * 1500), "語" * 1500, "1500 characters"),
        (document(description="Use when: asked"), "Use when: asked", "needs quotes"),
        (f"# Title\n\n{TEXT}\n\nMore.".encode(), TEXT, "no front matter"),
    ]:
        skill, verdict = put(agent, body).ok(), validate(agent, body, name="demo")
        assert (skill["name"], skill["description"]) == ("demo", description)
        assert [fault in warning for warning in skill["warnings"]] == ([True] if fault else [])
        assert verdict["errors"] == skill["warnings"]
        assert (verdict["valid"], verdict["digest"]) == (not fault, skill["digest"])
        assert agent.call("GET", "/v1/skills/demo").ok() == skill


def test_the_digest_is_the_documented_one_however_the_files_came(agent):
    lines = "".join(f"{755 if path.endswith('.sh') else 644} sha256:"
                    f"{hashlib.sha256(FILES[path]).hexdigest()} {path}\n" for path in sorted(FILES))
    digest = "sha256:" + hashlib.sha256(lines.encode()).hexdigest()
    litter = {"__MACOSX/demo/._SKILL.md": b"x", "demo/.DS_Store": b"x", "demo/.git/HEAD": b"x"}
    lower = {path.replace("SKILL", "skill"): content for path, content in FILES.items()}
    zstd = subprocess.run(["zstd"], input=tar(FILES), capture_output=True, check=True).stdout
    for body in [tar(FILES), tar(within("./"), "gz"), tar(within("demo/"), "bz2"), zstd,
                 tar(list(FILES.items())[::-1], "xz"), zipped(FILES),
                 zipped({**within("demo/"), **litter}),
                 zipped({path.replace("/", "\\"): data for path, data in within("demo/").items()})]:
        skill = put(agent, body).ok()
        assert (skill["digest"], skill["warnings"], len(skill["versions"])) == (digest, [], 1)
    skill = put(agent, tar(lower)).ok()
    assert (skill["digest"], skill["warnings"]) == (
        digest, ["skill.md:1: the file should be named SKILL.md"])
    assert [file["path"] for file in skill["files"]] == sorted(FILES)
    assert (skill["body"], skill["front_matter"]["name"]) == ("Body.\n", "demo")
    assert put(agent, GOOD).ok()["digest"] == put(agent, zipped({"SKILL.md": GOOD})).ok()["digest"]
    assert "differs" in validate(agent, tar(within("folder/")))["errors"][0]
    assert validate(agent, tar({"My Notes/SKILL.md": b"Text."}))["name"] == "my-notes"


def test_a_link_to_a_file_of_the_skill_becomes_a_copy(agent):
    put(agent, tar(within("demo/", {**FILES, "bin/soft": (tarfile.SYMTYPE, "../again"),
                                    "again": (tarfile.SYMTYPE, "scripts/run.sh"),
                                    "hard": (tarfile.LNKTYPE, "demo/scripts/run.sh")}))).ok()
    assert agent.run("cd /mnt/skills/demo; bin/soft; ./hard; find -type l",
                     session={"skills": ["demo"]})["stdout"] == "ran\nran\n"


def test_what_cannot_be_read_is_refused_with_its_cause(agent):
    def also(path, content=b"x"):
        return tar([*FILES.items(), (path, content)])

    bomb = "".join(f"\nk{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(12))
    for body, cause in [
        (b"", "no description"),
        (document(description='"open'), "SKILL.md:3: "),
        (document(description="Grüße").decode().encode("latin-1"), "SKILL.md:3: the text is not"),
        (document(description="x\nk0: &k0 x" + bomb), "alias"),
        (document(description="x\na: " + "[" * 30000), "SKILL.md:4: nested"),
        (document(description="x" * 17000), "over 16 KiB"),
        (document(description="x\n#" + "x" * 33000), "over 32 KiB"),
        (zipped({}), "no SKILL.md"),
        (tar({"a/SKILL.md": GOOD, "b/SKILL.md": GOOD}), "no SKILL.md"),
        (tar(FILES, "gz")[:-20], "broken"),
        (tar(FILES, "xz")[:-20], "broken"),
        (zipped(FILES)[:-20], "broken"),
        (also("../out"), "leads outside"),
        (also("/out"), "leads outside"),
        (also("a\\..\\..\\out"), "leads outside"),
        (also("new\nline"), "control character"),
        (also("caf\udce9"), "not UTF-8"),
        (also("./empty"), "twice"),
        (also("empty/below"), "both a file and a directory"),
        (also("pipe", (tarfile.FIFOTYPE, "")), "FIFO"),
        *[(also("link", (tarfile.SYMTYPE, target)), "no file of the skill")
          for target in ["/etc/passwd", "../empty", "scripts", "link"]],
    ]:
        verdict = validate(agent, body)
        assert (verdict["valid"], verdict["digest"]) == (False, None), cause
        assert cause in verdict["errors"][0]
    assert "outside" in put(agent, also("../out")).error(400, "invalid_argument")["message"]
    for name in ["-a", ".a", "a%2Fb", "a@b", "x" * 65]:
        put(agent, GOOD, name).error(400, "invalid_argument")
    assert not any(not skill["shared"] for skill in listed(agent).values())


def test_each_limit_on_size_is_exact(agent):
    def sized(size):
        return zipped({"SKILL.md": GOOD, "big": bytes(size - len(GOOD))})

    def counted(count):
        return zipped({"SKILL.md": GOOD, **{str(n): b"" for n in range(count - 1)}})

    for make, most in [(sized, 16 * MIB), (counted, 1000),
                       (lambda size: GOOD.ljust(size, b"x"), MIB),
                       (lambda size: tar({"SKILL.md": GOOD, "x" * size: b""}), 255),
                       (lambda parts: tar({"SKILL.md": GOOD, "/".join("x" * parts): b""}), 16)]:
        assert validate(agent, make(most))["valid"]
        put(agent, make(most + 1)).error(413, "too_large")
    copies = {str(n): (tarfile.SYMTYPE, "big") for n in range(16)}
    put(agent, tar({"SKILL.md": GOOD, "big": bytes(MIB), **copies})).error(413, "too_large")
    put(agent, bytes(20 * MIB + 1)).error(413, "too_large")
    assert "upload" in put(agent, iter([bytes(MIB)] * 21)).error(413, "too_large")["message"]


@pytest.mark.parametrize("compress", [gzipped, zstd])
def test_what_is_left_out_counts_towards_the_decompressed_size(agent, compress):
    def littered(size_mib):
        """Compressed pieces can be joined, so one serves for all the zeroes."""
        litter = tarfile.TarInfo(".git/pack")
        litter.size = size_mib * MIB
        start = tar({"SKILL.md": GOOD})[:2 * tarfile.BLOCKSIZE] + litter.tobuf()
        return compress(start) + compress(bytes(MIB)) * size_mib + compress(bytes(1024))

    assert validate(agent, littered(255))["valid"]
    assert "256 MiB" in put(agent, littered(256)).error(413, "too_large")["message"]


def test_a_large_skill_arrives_whole(agent):
    data = os.urandom(3 * MIB + 1)
    put(agent, tar({"SKILL.md": GOOD, "data": data})).ok()
    result = agent.run("sha256sum < /mnt/skills/demo/data", session={"skills": ["demo"]})
    assert result["stdout"].split()[0] == hashlib.sha256(data).hexdigest()


def test_stalled_uploads_hold_up_only_their_tenant_and_only_until_they_are_cut_off(api, agent):
    stalled = [agent.send("PUT", "/v1/skills/cut", b"Half", {"Content-Length": "100"})
               for _ in range(3)]
    waiting = [agent.send("PUT", f"/v1/skills/s{n}", tar(FILES)) for n in range(4)]
    put(Tenant(api).agent, GOOD).ok()
    assert "s0" not in listed(agent)
    for connection in stalled:
        connection.close()
    for connection in waiting:
        Reply(connection.getresponse()).ok()
        connection.close()
    assert [name for name, skill in listed(agent).items() if not skill["shared"]] == [
        "s0", "s1", "s2", "s3"]
