"""The files that go into and come out of POST /v1/run."""

import base64
import random

import pytest


def collected(api, command, *globs):
    return [file["path"] for file in api.run(command, collect=list(globs))["files"]]


def test_files_go_in_and_come_out(api):
    binary = base64.b64encode(b"\xff\x00" + random.randbytes(3_000_000)).decode()
    text = "\ufeffhéllo\r\n\0🐇"
    result = api.run("./copy.sh", collect=["out/*", "copy.sh"], files=[
        {"path": "in/text", "content": text},
        {"path": "/tmp/binary", "content": binary, "encoding": "base64"},
        {"path": "in/empty", "content": ""},
        {"path": "copy.sh", "content": "mkdir out; cp in/* /tmp/binary out", "mode": "0755"},
    ])
    assert result["ok"], result["stderr"]
    script, *outputs = result["files"]
    assert (script["path"], script["mode"]) == ("copy.sh", "0755")
    assert outputs == [{"path": "out/binary", "content": binary, "encoding": "base64"},
                       {"path": "out/empty", "content": "", "encoding": "utf8"},
                       {"path": "out/text", "content": text, "encoding": "utf8"}]


def test_files_belong_to_the_user_and_follow_the_workdir(api):
    result = api.run("stat -c '%U %n' $PWD $PWD/d $PWD/d/a", session={"workdir": "/srv/job"},
                     files=[{"path": "d/a", "content": "x"}], collect=["d/a"])
    assert result["stdout"] == "user /srv/job\nuser /srv/job/d\nuser /srv/job/d/a\n"
    assert [file["content"] for file in result["files"]] == ["x"]


@pytest.mark.parametrize("globs, paths", [
    (["*.png"], ["a.png"]),
    (["**/*.png"], ["a.png", "out/b.png", "out/deep/c.png"]),
    (["./out/*.{png,csv}", "out/b*"], ["out/b.png", "out/t.csv"]),
    (["out/deep"], ["out/deep/c.png"]),
    (["out/deep/"], ["out/deep/c.png"]),
    (["/tmp/*.log", "../tmp/x.log"], ["../tmp/x.log", "/tmp/x.log"]),
    (["link*", "into/b.png"], ["into/b.png", "link"]),
    (["fifo", "dangling", "missing", "missing/**", "a.png/*"], []),
])
def test_globs(api, globs, paths):
    command = """mkdir -p out/deep; touch a.png out/b.png out/t.csv out/deep/c.png /tmp/x.log
        mkfifo fifo; ln -s a.png link; ln -s nowhere dangling; ln -s out into; ln -s . out/loop"""
    assert collected(api, command, *globs) == paths


def test_files_are_collected_after_a_failure(api):
    assert collected(api, "echo partial >log; exit 3", "log") == ["log"]


def test_collect_has_limits(api):
    assert len(collected(api, "seq 1000 | xargs touch", "*")) == 1000
    [file] = api.run("yes | head -c 16M >big", collect=["big"])["files"]
    assert len(file["content"]) == 16 << 20
    for command, limit in [("seq 1001 | xargs touch", "1000 files"),
                           ("truncate -s 16M a; echo >b", "16 MiB"),
                           ("truncate -s 1T a", "16 MiB")]:
        result = api.run(f"{command}; echo kept", collect=["*"])
        assert (result["stdout"], result["files"]) == ("kept\n", []) and result["hint"]
        assert result["collect_error"]["code"] == "too_large"
        assert limit in result["collect_error"]["message"]


@pytest.mark.parametrize("files, status, code, words", [
    ([{"path": ".bashrc", "content": ""}, {"path": "a/.ssh/id", "content": ""}],
     403, "protected_path", "/workspace/.bashrc, /workspace/a/.ssh/id"),
    ([{"path": "/etc/new", "content": ""}], 403, "forbidden", "/etc/new"),
    ([{"path": "a", "content": ""}, {"path": "a/b", "content": ""}],
     409, "conflict", "/workspace/a"),
    ([{"path": "a", "content": ""}, {"path": "b", "content": "!", "encoding": "base64"}],
     400, "invalid_argument", "files[1].content"),
    ([{"path": "a"}], 400, "invalid_argument", "files[0].content"),
    ([{"path": "a", "content": ""}] * 1001, 400, "invalid_argument", "1000"),
])
def test_bad_files_are_refused(api, files, status, code, words):
    reply = api.call("POST", "/v1/run", {"command": "true", "files": files})
    assert words in reply.error(status, code)["message"]
