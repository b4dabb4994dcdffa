"""`hutch image import`, `ls` and `rm`."""

import io
import re
import tarfile

import pytest

import images
from callers import Tenant
from command_line import Hutch


@pytest.fixture
def hutch(api, daemon, tmp_path):
    yield Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    images.delete_all(api)


def test_a_file_a_pipe_and_a_directory_give_the_same_image(hutch, tmp_path):
    archive = images.oci([*images.busybox(), images.file("motd", b"hello\n")])
    (tmp_path / "a.tar").write_bytes(archive)
    tarfile.open(fileobj=io.BytesIO(archive)).extractall(tmp_path / "odd [*] name")
    digest = hutch.ok("image", "import", "file", "a.tar")
    assert hutch.ok("image", "import", "pipe", "-", stdin=archive) == digest
    assert hutch.json("image", "import", "dir:1", "odd [*] name/")["digest"] == digest.strip()
    assert hutch.ok("run", "--image", "dir:1", "cat /motd") == "hello\n"
    assert re.search(rf"^pipe +\d+\w +[\d.]+M +no +{digest}", hutch.ok("image", "ls"), re.M)

    assert 'no image "none"' in hutch.fails("image", "rm", "file", "none", "pipe")
    assert hutch.json("image", "rm", "dir:1") == {"deleted": 1}
    assert [each["name"] for each in hutch.json("image", "ls")["images"]] == ["host"]


def test_one_of_several_is_chosen_and_warnings_are_shown(hutch):
    layout = images.Layout()
    plain = layout.image([images.tar(images.file("a"))])
    device = layout.image([images.tar(images.entry("null", tarfile.CHRTYPE, 0o666))])
    archive = layout.pack(images.named(plain, "one"), images.named(device, "two"))
    assert "one, two" in hutch.fails("image", "import", "x", "-", stdin=archive)
    out, notes = hutch.call("image", "import", "--ref", "two", "x", "-", stdin=archive)
    assert out.decode().strip() == device["digest"] and b"hutch: warning: " in notes


def test_what_is_no_image_is_refused(hutch, tmp_path):
    (tmp_path / "text").write_text("hello\n" * 1000)
    assert "No such file" in hutch.fails("image", "import", "x", "none")
    assert "it has no oci-layout" in hutch.fails("image", "import", "x", ".")
    assert hutch.json("image", "import", "x", "text", code=125)["error"]["code"] == \
        "invalid_argument"
    assert "an image's name" in hutch.fails("image", "import", "../x?y", "text")


def test_a_build_that_would_be_refused_does_not_start(hutch, api, tmp_path):
    (tmp_path / "mmdebstrap").write_text("#!/bin/sh\necho started; exit 1")
    (tmp_path / "mmdebstrap").chmod(0o755)
    hutch.variables["PATH"] = f"{tmp_path}:{hutch.variables['PATH']}"
    assert "started" in hutch.fails("image", "build", "base")
    for name, message in [("a b", "an image's name"), ("host", "built in")]:
        refusal = hutch.fails("image", "build", "base", "--name", name)
        assert message in refusal and "started" not in refusal
    hutch.variables["HUTCH_KEY"] = Tenant(api).agent.key
    assert hutch.json("image", "build", "base", code=125)["error"]["code"] == "forbidden"
