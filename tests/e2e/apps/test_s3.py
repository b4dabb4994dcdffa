"""Volumes in S3: real rclone and MinIO, and daemons with state directories of their own."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from command_line import Hutch
from harness import BUILD, Daemon, wait_for
from s3_store import PLACE, TOP, sync

SYNC = """curl -sS -X POST http://127.0.0.1:9112/files/sync -H "Authorization: Bearer $(
    curl -sS http://127.0.0.1:9112/token | grep -oP '"token": ?"\\K[^"]+')" """
# All that a copy is to keep.
SURVEY = f"""cd {TOP}; export LC_ALL=C
    (find . -mindepth 2 -printf '%p %y %m %U %l\\0'; find . -type f -printf '%p %Ts\\0'
     find . -type f -exec md5sum -z {{}} +) | sort -z | od -c"""


def work(daemon, script):
    session = daemon.api.create(volume="v", workdir=f"{TOP}/outputs")
    output = session.sh(f"set -e; {script}")
    session.delete()
    return output


def state(daemon):
    return daemon.api.call("GET", "/v1/volumes/v").ok()["s3"]


def put(daemon, path, data):
    daemon.api.call("PUT", "/v1/volumes/v/files", data, path=path).ok()


def metric(daemon, name):
    text = daemon.api.call("GET", "/metrics").data.decode()
    return float(re.search(rf"^hutch_s3_{name} (.*)", text, re.M)[1])


def test_files_go_to_a_second_daemon_and_changes_come_back(s3):
    first, second = s3.daemon(), s3.daemon(endpoint=f"http://localhost:{s3.minio.port}")
    put(first, "uploads/given.txt", b"given")
    before = work(first, r"""
        mkdir -p empty a/b was-directory/x; mkdir -m 700 private
        for name in 'a b+c%20&=?#' '%25' $'new\nline' $'\xff\xfe' '日本😀' ' . ' 'back\slash' '␊‛．' \
            x.rclonelink -dash a/b/c was-file was-directory/x/y gone kept; do
            echo "$name" > "./$name"; done
        : > nothing; echo true > run; chmod 750 run; cp run plain; chmod 600 plain
        touch -d 2001-02-03 kept; head -c 9M /dev/urandom > big
        ln -s /proc/self/environ environ; ln -s ../uploads up; ln -s nowhere was-link
        """ + SURVEY)
    assert s3.read("outputs/a b+c%20&=?#") == b"a b+c%20&=?#\n"
    assert s3.read("uploads/given.txt") == b"given"
    assert s3.read("outputs/environ") is None
    assert (state(first)["unsent"], state(first)["error"]) == (False, None)
    assert work(second, SURVEY) == before

    after = work(second, """
        rm -r gone was-* empty a/b; mkdir was-file was-link; echo 1 | tee was-file/x was-link/x
        echo 2 > was-directory; echo more >> run; chmod 666 plain; chmod 400 kept; mv big bigger
        ln -sfn elsewhere up; """ + SURVEY)
    assert s3.read("outputs/gone") is None
    assert work(first, SURVEY) == after[len("1\n"):]
    assert sync(second).ok() == {"sent": 0, "fetched": 0, "removed": 0, "conflicts": 0}


def test_changes_on_both_sides_are_both_kept(s3):
    first, second = s3.daemon(), s3.daemon()
    work(first, "echo 0 | tee both edited removed")
    session = first.api.create(volume="v", workdir=f"{TOP}/outputs")
    session.sh("echo 1 | tee both edited own clash; rm removed")
    work(second, "mkdir clash; echo 2 | tee both removed other clash/in; rm edited")
    assert json.loads(session.sh(SYNC))["conflicts"] == 1
    session.delete()
    show = "grep -r . | LC_ALL=C sort | sed -E 's/conflict-[0-9a-f]{8}/conflict/'"
    expected = ["both.conflict:2", "both:1", "clash.conflict-dir/in:2", "clash:1", "edited:1",
                "other:2", "own:1", "removed:2"]
    assert work(second, show).split() == expected
    assert work(first, show).split() == expected
    assert metric(first, "conflicts_total") == 1


def test_a_change_that_outweighs_a_removal_keeps_its_mode(s3):
    first, second = s3.daemon(), s3.daemon()
    work(first, "echo 0 | tee a b; chmod 700 a b")
    session = first.api.create(volume="v", workdir=f"{TOP}/outputs")
    session.sh("echo 1 > a; rm b")
    work(second, "rm a; echo 2 > b")
    session.delete()
    for daemon in [first, second]:
        assert work(daemon, "cat a b; stat -c %a a b").split() == ["1", "2", "700", "700"]


def test_nothing_is_lost_when_the_store_and_the_daemon_die_in_mid_write(s3):
    first = s3.daemon({"size_mb": 256})
    session = first.api.create(volume="v", workdir=f"{TOP}/outputs")
    session.sh("echo safe > early")
    assert sync(first).ok()["sent"] == 1
    session.sh("for n in $(seq 200); do head -c 50K /dev/urandom > f$n; done")
    waiting = first.api.send("POST", "/v1/volumes/v/sync")
    objects = s3.minio.directory / f"data{PLACE}/files/outputs"
    wait_for(lambda: len(os.listdir(objects)) > 2, "the upload to begin")
    s3.minio.stop()
    reply = waiting.getresponse()
    assert reply.status == 503 and "cannot send to S3" in json.load(reply)["error"]["message"]
    waiting.close()

    digests = session.sh("for n in $(seq 200); do echo again >> f$n; done; md5sum *")
    assert "not safe in S3" in session.call("DELETE").error(503, "unavailable")["message"]
    assert session.get()["state"] == "ended"
    error = first.api.call("DELETE", "/v1/volumes/v").error(503, "unavailable")
    assert "force=true" in error["hint"]
    first.api.call("PUT", "/v1/volumes/v", {"ttl_s": 1}).ok()
    wait_for(lambda: "was not deleted" in first.log, "its expiry to be refused")
    first.api.call("PUT", "/v1/volumes/v", {"ttl_s": 0}).ok()
    first.restart(signal.SIGKILL)
    wait_for(lambda: state(first)["error"], "the copy to be tried again")
    assert state(first)["unsent"]
    assert metric(first, "unsent_volumes") == metric(first, "failing_volumes") == 1

    second = s3.daemon()
    error = second.api.call("POST", "/v1/sessions", {"volume": "v"}).error(503, "unavailable")
    assert "could not be copied in" in error["message"]
    s3.minio.start()
    wait_for(lambda: not state(first)["unsent"], "the copy to go on by itself", 60)
    assert work(second, "md5sum *") == digests


def test_a_copy_in_that_stops_short_removes_nothing(s3):
    first, small = s3.daemon(), s3.daemon({"size_mb": 16})
    work(first, "for name in a b c; do head -c 7M /dev/urandom > $name; chmod 700 $name; done")
    keys = s3.keys()
    small.api.call("POST", "/v1/sessions", {"volume": "v"}).error(507, "disk_full")
    small.api.call("DELETE", "/v1/volumes/v").ok(204)
    assert s3.keys() == keys


def test_an_emptied_bucket_is_filled_again_and_a_purge_empties_it(s3):
    daemon = s3.daemon(sync_interval_s=1)
    put(daemon, "uploads/a", b"1")
    assert state(daemon)["unsent"]
    wait_for(lambda: not state(daemon)["unsent"], "the periodic copy")
    for key in s3.keys():
        s3.minio.call("DELETE", f"/data/{key}")
    s3.minio.call("PUT", f"{PLACE}/files/uploads/foreign", b"2")
    assert sync(daemon).ok() == {"sent": 1, "fetched": 1, "removed": 0, "conflicts": 0}
    daemon.api.call("DELETE", "/v1/volumes/v").ok(204)
    daemon.api.call("PUT", "/v1/volumes/v", {"size_mb": 16}).ok()
    assert daemon.api.call("GET", "/v1/volumes/v/files", path="uploads/a").data == b"1"
    daemon.api.call("DELETE", "/v1/volumes/v", purge=True).ok(204)
    assert s3.keys() == []


def test_an_older_copy_in_another_place_removes_nothing(s3):
    daemon = s3.daemon()
    work(daemon, "echo 1 > edited")
    for key in s3.keys():
        s3.minio.call("PUT", f"/data/moved/{key}", s3.minio.call("GET", f"/data/{key}")[1])
    work(daemon, "echo 2 | tee edited later")
    daemon.config_path.write_text(s3.config(prefix="moved/hutch"))
    daemon.reload()
    assert work(daemon, "cat edited later edited.conflict-*").split() == ["2", "2", "1"]


def test_hard_links_follow_changes_like_other_files(s3):
    first, second = s3.daemon(), s3.daemon()
    work(first, "echo 1 | tee a c; ln a b; ln c d")
    work(second, "rm a b; echo 2 | tee c d")
    assert work(first, "grep -r . | sort").split() == ["c:2", "d:2"]


def test_a_restored_volume_sends_what_it_had_and_undoes_nothing(s3):
    first = s3.daemon()
    put(first, "outputs/old", b"1")
    hutch = Hutch(first.directory, HUTCH_STATE_DIR=first.state)
    assert hutch.json("volume", "sync", "v")["sent"] == 1
    put(first, "outputs/unsent", b"2")
    hutch.call("backup", "b.tar")
    first.api.call("DELETE", "/v1/volumes/v/files", path="outputs/unsent").ok(204)
    put(first, "outputs/old", b"3")
    hutch.ok("volume", "sync", "v")
    put(first, "outputs/dropped", b"4")
    hutch.ok("volume", "rm", "--force", "v")
    first.down()
    shutil.rmtree(first.state)
    hutch.call("restore", "b.tar")
    first.start()
    wait_for(lambda: not state(first)["unsent"], "the copy")
    assert [s3.read(f"outputs/{name}") for name in ["old", "unsent", "dropped"]] == [
        b"3", b"2", None]


def test_what_cannot_go_is_named_and_the_rest_goes(s3):
    daemon = s3.daemon({"size_mb": 16})
    session = daemon.api.create(volume="v", workdir=f"{TOP}/outputs")
    session.sh("truncate -s 1G hole; mkfifo pipe; echo 1 > small")
    assert "outputs/hole" in sync(daemon).error(413, "too_large")["message"]
    assert s3.read("outputs/small") == b"1\n"
    session.sh("rm hole; ! cat /dev/zero > full")
    sync(daemon).ok()
    session.sh("echo 2 > small")
    daemon.down()
    assert s3.read("outputs/small") == b"2\n"


def holders(secret):
    """The command lines of the processes that have it in their variables or arguments."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            line = (process / "cmdline").read_bytes()
            if secret.encode() in line + (process / "environ").read_bytes():
                found.append(line)
        except OSError:
            pass
    return found


def test_the_key_stays_in_the_helper_and_rotates(s3):
    daemon = s3.daemon(timeout_s=2)
    secret = s3.minio.secret
    session = daemon.api.create(volume="v")
    session.sh(f"echo 1 > {TOP}/outputs/a")
    s3.minio.process.send_signal(signal.SIGSTOP)
    waiting = daemon.api.send("POST", "/v1/volumes/v/sync")
    lines = wait_for(lambda: [line for line in holders(secret) if b"rclone" in line], "rclone")
    assert not any(secret.encode() in line for line in lines)
    seen = session.sh("cat /proc/[0-9]*/{environ,cmdline} 2>&1; ls /mnt; "
                      "find /etc /tmp /run /mnt /home /workspace -type f -exec cat {} +",
                      user="root")
    assert secret not in seen and "rclone" not in seen and "volume-state\n" not in seen
    assert b"silent for 2 s" in waiting.getresponse().read()
    waiting.close()
    s3.minio.process.send_signal(signal.SIGCONT)

    s3.secret_path.write_text("not-the-right-secret")
    daemon.reload()
    assert "SignatureDoesNotMatch" in sync(daemon).error(503, "unavailable")["message"]
    s3.secret_path.write_text(secret)
    daemon.reload()
    sync(daemon).ok()
    assert s3.read("outputs/a") == b"1\n"
    events = daemon.api.call("GET", "/v1/events", limit=1000).data.decode()
    assert "volume.sync_failed" in events and secret not in events + daemon.log
    assert not any(secret.encode() in path.read_bytes()
                   for path in (daemon.state / "loop").rglob("*") if path.is_file())


@pytest.mark.parametrize("section, words", [
    ({"endpoint": "s3.example.org"}, "must begin with https://"),
    ({"prefix": "a/../b"}, "s3.prefix"),
    ({"secret_file": None}, "secret_file or secret_credential is required"),
    ({"key_id_file": "/dev/null"}, "more than one way"),
    ({"secret_file": "/nonexistent"}, "/nonexistent"),
])
def test_check_names_what_is_wrong(scratch, section, words):
    daemon = Daemon(tempfile.mkdtemp(dir=scratch), json.dumps({"s3": {
        "endpoint": "http://127.0.0.1:1", "bucket": "data", "key_id": "name",
        "secret_file": str(BUILD / "hutchd"), **section}}))
    done = subprocess.run([*daemon.arguments(), "--check"], capture_output=True, text=True)
    assert done.returncode != 0 and words in done.stdout + done.stderr


def test_check_names_a_missing_rclone(scratch):
    daemon = Daemon(tempfile.mkdtemp(dir=scratch), json.dumps(
        {"s3": {"endpoint": "http://127.0.0.1:1", "bucket": "data"}}))
    daemon.wrapper = ["unshare", "--mount", "sh", "-c",
                      'mount --bind /dev/null /usr/bin/rclone && exec "$@"', "sh"]
    done = subprocess.run([*daemon.arguments(), "--check"], capture_output=True, text=True)
    assert done.returncode != 0 and "apt-get install rclone" in done.stdout + done.stderr
