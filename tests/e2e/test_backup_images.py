"""Images in backups."""
# flake8 takes the use of an imported fixture for a second definition.
# flake8: noqa: F811

import os
import resource
import struct
import subprocess

import pytest

import images
from command_line import Hutch
from harness import Session
from test_backup import SMALL, backup_of, place, restored, restorer, stalled_backup  # noqa: F401

IMAGE = "images/img_" + "0" * 20
HOSTILE = r"""
printf x > $'\xff\n*' ; printf y > "$(printf 'n%.0s' {1..255})"; : > empty; mkfifo fifo
echo s > setuid; chown 1234:5678 setuid; chmod 6755 setuid; mkdir -m 1777 sticky shut
ln setuid sticky/again; ln setuid shut/thrice; chmod 0 shut; touch -d 1960-01-01T00:00:00.5 empty
ln -s "$0" out; ln -s ../../lock up; ln -P out out-too; chown -h 7:7 up
truncate -s 100G sparse; echo middle | dd of=sparse bs=1G seek=50 conv=notrunc status=none
head -c 17000000 /dev/urandom > large
/usr/bin/python3 -c '
import os
for _ in range(100): os.mkdir("d" * 50); os.chdir("d" * 50)
open("bottom", "w").write("b")'
"""
DESCRIBE = r"""find . -printf '%P %y %m %U %G %T@ %n %l' ! -type d -printf ' %s' , -printf '\0' |
sort -z; sha256sum large setuid n*; dd if=sparse bs=1 skip=50G count=7 status=none
find . -name bottom -execdir cat {} +"""


def bash(script, directory, *words):
    return subprocess.run(["bash", "-ec", script, *words], cwd=directory, check=True,
                          stdout=subprocess.PIPE, env={"PATH": "/usr/bin:/bin"}).stdout


@pytest.fixture
def source(own_daemon, place):
    daemon = own_daemon()
    return daemon, Hutch(place, HUTCH_STATE_DIR=daemon.state)


def test_sessions_come_back_on_their_image_or_once_it_is_imported(source, restored):
    daemon, hutch = source
    archive = images.oci([*images.busybox(), images.file("motd", b"of the image\n")])
    record = images.put(daemon.api, "small", archive).ok()
    session = daemon.api.create(image="small", limits=SMALL)
    session.sh("echo own > /own")
    session.snapshot(name="saved")

    backup, note = hutch.call("backup", "-")
    assert note.endswith(b"1 session, 1 snapshot, 0 volumes and 1 image\n")
    copy = restored(backup)
    assert images.listed(copy.api) == [record]
    for each in (Session(copy.api, session.id), copy.api.create(snapshot="saved")):
        assert each.sh("cat /motd /own") == "of the image\nown\n"

    backup, note = hutch.call("backup", "--no-images", "-")
    assert note.endswith(b"0 images\n") and b"images/img_" not in backup
    copy = restored(backup)
    again = Session(copy.api, session.id)
    assert "image are missing" in again.call("POST", "/resume").error(409, "conflict")["message"]
    images.put(copy.api, "small", archive).ok()
    for each in (again, copy.api.create(snapshot="saved")):
        assert each.sh("cat /motd /own") == "of the image\nown\n"


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))


def test_a_hostile_tree_comes_back_as_it_was(source, restorer, place):
    daemon, hutch = source
    tree, copy, outside = daemon.state / IMAGE, place / "state" / IMAGE, place / "outside"
    tree.mkdir()
    outside.write_text("not of the image")
    before = outside.stat()
    bash(HOSTILE, tree, outside)
    backup = hutch.call("backup", "-", preexec_fn=few_descriptors)[0]
    assert b"not of the image" not in backup and len(backup) < 20 * 2**20
    assert restorer.json("restore", "-", stdin=backup, preexec_fn=few_descriptors)["images"] == 1
    assert bash(DESCRIBE, copy) == bash(DESCRIBE, tree)
    assert (copy / "sparse").stat().st_blocks < 100 and outside.stat() == before
    assert copy.parent.stat().st_mode == 0o40700
    assert "is truncated" in restorer.fails("restore", "--state-dir", "cut", "-",
                                            stdin=backup[:backup.rindex(b"manifest.json")])
    assert not (place / "cut").exists()
    subprocess.run(["rm", "-rf", tree, copy], check=True)


def test_an_image_that_is_deleted_meanwhile_is_left_out_whole(source, restorer, place):
    daemon, hutch = source
    files = [images.file(name, bytes(9 * 2**20)) for name in "abcd"]
    images.put(daemon.api, "doomed", images.tar(*files)).ok()
    with stalled_backup(hutch, "images/img_") as (process, head):
        daemon.api.call("DELETE", "/v1/images/doomed").ok(204)
        backup = head + process.stdout.read()
        assert process.wait() == 0, process.stderr.read()
    assert restorer.json("restore", "-", stdin=backup)["images"] == 0
    assert os.listdir(place / "state/images") == []


def record(kind, name="", size=0, link=0):
    return struct.pack(">cBHIIIQQQ", kind.encode(), len(name), 0o4777, 1, 1, 0, 0, size,
                       link) + name.encode()


def extent(offset=0, data=b""):
    return struct.pack(">QQ", offset, len(data)) + data


def symlink(name, target):
    return record("s", name, len(target)) + target.encode()


END = record("e")
OUT = "../../../../outside"
WRONG = {
    "a path": record("p", OUT + "2") + END,
    "dots": record("d", "..") + record("p", "x") + END + END,
    "a NUL": record("p", "a\0b") + END,
    "past the top": END + record("p", "x"),
    "no end": record("d", "a") + END,
    "into a symlink": symlink("a", "../../../..") + record("d", "a") + record("p", "x") + END + END,
    "over a symlink": symlink("a", OUT) + record("f", "a", 1) + extent(0, b"x") + extent() + END,
    "a link to nothing": record("l", "a", link=1) + END,
    "a device": record("c", "a") + END,
    "past a file's end": record("f", "a", 1) + extent(1, b"x") + extent() + END,
    "a long target": symlink("a", "x" * 5000) + END,
}


@pytest.mark.parametrize("entries, message", [
    *(pytest.param([("last", stream)], "is no tree that a backup has", id=case)
      for case, stream in WRONG.items()),
    ([("1", b""), ("last", END)], "/0 is missing"),
    ([("0", record("p", "a"))], "/1 is missing"),
    ([("last", END), ("last", END)], "comes twice"),
])
def test_a_wrong_tree_is_refused_and_touches_nothing(restorer, place, entries, message):
    (place / "outside").write_text("mine")
    before = (place / "outside").stat()
    backup = backup_of(*((f"{IMAGE}/{part}", stream) for part, stream in entries))
    assert message in restorer.fails("restore", "-", stdin=backup)
    assert os.listdir(place) == ["outside"] and (place / "outside").stat() == before
