"""E2B's /files and file RPCs, in what its JavaScript SDKs cannot send."""

import gzip
import json
import random
import subprocess

import pytest

import audit
from e2b_control import Answer
from e2b_files import BYTES, FORM, GZIP, LAST, SERVICE, Files, head, part
from harness import SANITIZED, wait_for

MIB = 1 << 20


@pytest.fixture
def files(api):
    return Files(api)


def paths(entries):
    return [entry["path"].removeprefix("/home/user/") for entry in entries]


def begin_upload(files, headers, first_bytes, **query):
    connection = files.send("/files", None, {**headers, "Transfer-Encoding": "chunked"}, **query)
    connection.send(b"%x\r\n%b\r\n" % (len(first_bytes), first_bytes))
    return connection


def test_curl_sends_a_form(files, tmp_path):
    data = random.randbytes(2 * MIB)
    (tmp_path / 'ü "q".bin').write_bytes(data)
    (tmp_path / "empty").touch()
    headers = [f"-H{name}: {value}" for name, value in files.sandbox.headers.items()]
    reply = subprocess.check_output(
        ["curl", "-sS", "--noproxy", "*", *headers, "-F", "note=no file", "-F", 'file=@ü "q".bin',
         "-F", "file=@empty;filename=/tmp/a/b", f"http://127.0.0.1:{files.port}/files"],
        cwd=tmp_path)
    assert paths(json.loads(reply)) == ['ü "q".bin', "/tmp/a/b"]
    assert (files.get('ü "q".bin').data, files.get("/tmp/a/b").data) == (data, b"")


def test_a_form_may_come_in_any_pieces(files):
    contents = {"a": b"\r\n--cu\r\n--cutter\r\n" * 9, "b": b"", "c": random.randbytes(300)}
    body = b"".join(part(name.encode(), data) for name, data in contents.items()) + LAST + b"after"
    for size in [1, 7, len(body)]:
        pieces = (body[at:at + size] for at in range(0, len(body), size))
        assert paths(files.post(pieces, FORM).ok()) == list(contents)
        assert {name: files.get(name).data for name in contents} == contents
        files.sh("rm a b c")


def test_a_large_form_is_not_held(own_daemon):
    daemon = own_daemon()
    files = Files(daemon.api)
    files.post(part(b"warm", bytes(MIB)) + LAST, FORM).ok()
    peak_kb = daemon.memory_kb("VmHWM")
    filler = [bytes(MIB)] * 64
    files.post(iter([*filler, b"\r\n", head(b"", b"other"), *filler, b"\r\n", head(b"big"), *filler,
                     b"\r\n", LAST, *filler]), FORM).ok()
    assert files.sh("wc -c < big") == f"{64 * MIB}\n"
    # The sanitizer holds freed memory back.
    assert daemon.memory_kb("VmHWM") - peak_kb < (128 if SANITIZED else 8) * 1024


def test_a_bad_upload_is_refused_and_writes_nothing(files):
    whole = part(b"d/f", b"x") + LAST
    packed = gzip.compress(random.randbytes(1000))
    at = {"path": "d/f"}
    for body, headers, query, status, words in [
        (b"", FORM, {}, 400, "before its last boundary"),
        (head(b"d/f") + b"x", FORM, {}, 400, "before its last boundary"),
        (whole[:-4], FORM, {}, 400, "before its last boundary"),
        (whole.replace(b"\r\n", b"\n"), FORM, {}, 400, "CRLF"),
        (b"--cut\r\nA: " + b"a" * MIB, FORM, {}, 400, "at most 16384 bytes"),
        (part(b"f", b"x", b"upload") + LAST, FORM, {}, 400, 'no part named "file"'),
        (part(b"", b"x") + LAST, FORM, {}, 400, "needs a filename"),
        (part(b"caf\xe9", b"x") + LAST, FORM, {}, 400, "UTF-8"),
        (part(b"d/", b"x") + LAST, FORM, {}, 400, "names a directory"),
        (part(b"d/" + b"n" * 256, b"x") + LAST, FORM, {}, 400, "too long"),
        (part(b"d/" * 2100 + b"f", b"x") + LAST, FORM, {}, 400, "path"),
        (whole, {"Content-Type": "multipart/form-data"}, {}, 400, "boundary"),
        (gzip.compress(whole), {**FORM, "Content-Encoding": "gzip"}, {}, 501, "compressed"),
        (whole, FORM, {"username": "no-such-user"}, 401, "no-such-user"),
        (b"x", {"Content-Type": "text/plain"}, at, 400, "Content-Type"),
        (b"x", BYTES, {}, 400, "path is required"),
        (b"x", BYTES, {"path": "d/f\0g"}, 400, "NUL"),
        (b"x", BYTES, {**at, "mode": "755"}, 400, "mode"),
        (b"x", {**BYTES, "Content-Range": "bytes 0-0/2"}, at, 400, "Content-Range"),
        (b"x", {**BYTES, "Content-Encoding": "br"}, at, 400, "must be gzip"),
        (b"x", {**BYTES, "X-Metadata-a": "é"}, at, 400, "printable ASCII"),
        (b"x", {**BYTES, "X-Metadata-": "v"}, at, 400, "a metadata key"),
        (b"", GZIP, at, 400, "gzip"),
        (b"not packed", GZIP, at, 400, "gzip"),
        (packed[:-1], GZIP, at, 400, "gzip"),
        (packed[:-8] + bytes(8), GZIP, at, 400, "gzip"),
        (packed + b"more", GZIP, at, 400, "gzip"),
    ]:
        assert words in files.post(body, headers, **query).refusal(status), body[:100]
    files.settle()
    assert files.tree() == []


def test_a_form_that_fails_says_how_far_it_got(files):
    for rest, status in [(head(b"b") + b"cut short", 400),
                         (part(b"/home/user/a", b"2") + LAST, 400),
                         (part(b".bashrc", bytes(MIB)) + part(b"c", b"3") + LAST, 403)]:
        message = files.post(part(b"a", b"1") + rest, FORM).refusal(status)
        assert "only the first 1 of the files was written" in message
        files.settle()
        assert (files.tree(), files.get("a").data) == (["a"], b"1")
    body = part(b"x", b"1") + part(b"y", b"2") + LAST
    assert "a second file" in files.post(body, FORM, path="a").refusal(400)


def test_a_form_has_a_limit(files):
    directory = b"/".join([b"d" * 250] * 15)
    body = b"".join(part(b"%b/%d" % (directory, number), b"") for number in range(1000)) + LAST
    message = files.post(body, {**FORM, "X-Metadata-a": "v" * 3900}).refusal(413)
    count = int(files.sh("find . -type f | wc -l"))
    assert f"only the first {count} of the files" in message and "8 MiB" in message


def test_gzip_may_have_several_members(files):
    files.post(gzip.compress(bytes(MIB)) + gzip.compress(b"") + gzip.compress(b"end"), GZIP,
               path="f").ok()
    assert files.get("f").data == bytes(MIB) + b"end"


def test_a_full_disk_is_507_and_keeps_the_old_content(own_daemon):
    files = Files(own_daemon("session_defaults: {limits: {disk_mb: 64}}").api)
    files.post(b"before", BYTES, path="old").ok()
    for body, headers in [(bytes(80 * MIB), BYTES), (part(b"old", bytes(80 * MIB)) + LAST, FORM),
                          (gzip.compress(bytes(16 * MIB)) * 1000, GZIP)]:
        assert "/home/user/old" in files.post(body, headers, path="old").refusal(507)
        files.settle()
        assert (files.tree(), files.get("old").data) == (["old"], b"before")
    files.post(bytes(8 * MIB), BYTES, path="fits").ok()


def test_a_hang_up_leaves_nothing(daemon, files):
    files.post(b"before", BYTES, path="old").ok()
    files.settle()
    descriptors = daemon.descriptors()
    for path in ["old", "new/file"]:
        for headers, start in [(FORM, head(b"f") + b"x"), (FORM, head(b"f") + bytes(8 * MIB)),
                               (BYTES, b"x"), (GZIP, gzip.compress(b"whole, but for the body"))]:
            connection = begin_upload(files, headers, start, path=path)
            wait_for(files.workers, "the worker to start")
            connection.close()
            files.settle()
            begin_upload(files, headers, start, path=path).close()
    wait_for(lambda: daemon.descriptors() <= descriptors, "the descriptors to close")
    files.settle()
    assert (files.tree(), files.get("old").data) == (["old"], b"before")


def test_a_kill_ends_a_form(files):
    within = begin_upload(files, FORM, head(b"a") + b"x")
    between = begin_upload(files, FORM, part(b"b", b"x") + b"--cut\r\n")
    wait_for(lambda: "b" in files.tree(), "the first file")
    files.sandbox.call("DELETE").ok(204)
    for connection in [within, between]:
        rest = part(b"c", b"x").removeprefix(b"--cut\r\n") + LAST
        connection.send(b"%x\r\n%b\r\n0\r\n\r\n" % (len(rest), rest))
        assert "was not found" in Answer(connection.getresponse()).refusal(502)
        connection.close()


def test_the_rest_of_a_form_does_not_undo_a_pause(files):
    connection = begin_upload(files, FORM, part(b"a", b"x") + b"--cut\r\n")
    wait_for(lambda: "a" in files.tree(), "the first file")
    files.settle()
    files.sandbox.call("POST", "/pause").ok(204)
    rest = part(b"b", b"x").removeprefix(b"--cut\r\n") + LAST
    connection.send(b"%x\r\n%b\r\n0\r\n\r\n" % (len(rest), rest))
    assert "is paused" in Answer(connection.getresponse()).refusal(502)
    connection.close()
    assert files.sandbox.info()["state"] == "paused"


def test_a_download_has_its_type_and_is_no_page(files):
    files.post(b"<script>0</script>", BYTES, path='ü"\r\n.html').ok()
    reply = files.get('ü"\r\n.html', {"Range": "bytes=1-6", "Accept-Encoding": "gzip"})
    assert (reply.status, reply.data) == (206, b"script")
    assert reply.headers["Content-Type"].startswith("text/html")
    assert reply.headers["Content-Disposition"] == \
        "attachment; filename*=UTF-8''%C3%BC%22%0D%0A.html"
    assert "sandbox" in reply.headers["Content-Security-Policy"]
    files.get('ü"\r\n.html', {"Range": "bytes=99-"}).refusal(416)
    files.get("").refusal(400)
    files.get("/dev/zero").refusal(400)


def test_odd_files_do_not_spoil_a_listing(files):
    files.sh(r"""python3 -c 'if 1:
        import os
        for number in range(1100):
            open(b"\xff%04d" % number, "w").close()
        os.symlink(b"\xfe", "link")
        os.symlink("loop", "loop")
        os.mkfifo("pipe")
        open("tagged", "w").close()
        os.setxattr("tagged", b"user.e2b.\xff", b"\0\xff")
        os.setxattr("tagged", "user.other", b"x")
        os.utime("tagged", (0, -1.5))'""")
    entries = files.rpc("ListDir", path="").ok()["entries"]
    assert paths(entries) == ["link", "loop", "pipe", "tagged",
                              *(f"\ufffd{number:04}" for number in range(1100))]
    assert [entry.get("type") for entry in entries[:4]] == [
        "FILE_TYPE_SYMLINK", "FILE_TYPE_SYMLINK", None, "FILE_TYPE_FILE"]
    assert entries[3]["modifiedTime"].startswith("1969-12-31T23:59:58.5")
    assert list(entries[3].get("metadata", {})) == ["\ufffd"]
    assert "/proc/self" in paths(files.rpc("ListDir", path="/", depth=2).ok()["entries"])


def test_a_listing_has_a_limit(files):
    files.sh("d=$(printf '%0250d/' $(seq 15)); mkdir -p $d; cd $d; seq 9000 | xargs touch")
    error = files.rpc("ListDir", path=".", depth=20).ok(400)
    assert (error["code"], "at most 32 MiB" in error["message"]) == ("invalid_argument", True)


def test_a_bad_rpc_is_refused(files):
    for method, fields in [("Stat", {"path": 1}), ("Stat", {"path": "a\0b"}), ("Remove", {}),
                           ("Move", {"source": "a"}), ("ListDir", {"depth": -1}),
                           ("Remove", {"path": "a", "dryRun": True})]:
        assert files.rpc(method, **fields).ok(400)["code"] == "invalid_argument", fields
    reply = files.call("POST", SERVICE + "Stat", b"\n\1a", {"Content-Type": "application/proto"})
    assert reply.ok(501)["code"] == "unimplemented"


def test_what_is_not_supported_says_so(files):
    assert files.rpc("Chmod", path="a").ok(501)["code"] == "unimplemented"
    assert "compose" in files.call("POST", "/files/compose", {"destination": "a"}).refusal(501)


def test_without_root_a_call_has_its_users_rights(own_daemon):
    files = Files(own_daemon("session_defaults: {allow_root: false}").api)
    files.post(b"x", BYTES, path="own").ok()
    files.post(b"x", BYTES, path="/opt/new").refusal(403)
    files.post(b"x", BYTES, path="own", username="root").refusal(403)
    assert files.rpc("Remove", path="/etc/passwd").ok(403)["code"] == "permission_denied"


def test_changes_are_audited(api, files):
    files.post(part(b"a", b"1") + part(b"b", b"2") + LAST, FORM).ok()
    files.rpc("Move", source="a", destination="c").ok()
    files.rpc("Remove", path="b").ok()
    types = [event["type"] for event in audit.events(api, session=files.sandbox.id)]
    assert [name for name in types if name.startswith("file.")] == [
        "file.written", "file.written", "file.moved", "file.deleted"]


def test_every_call_needs_the_sandboxs_own_token(api, files):
    for token in ["", api.key, Files(api).sandbox.headers["X-Access-Token"],
                  files.sandbox.headers["E2B-Traffic-Access-Token"]]:
        wrong = {"X-Access-Token": token}
        files.get("/etc/passwd", wrong).refusal(401)
        files.post(b"x", {**BYTES, **wrong}, path="f").refusal(401)
        for method in ["Stat", "MakeDir", "Move", "ListDir", "Remove", "WatchDir", "CreateWatcher",
                       "GetWatcherEvents", "RemoveWatcher"]:
            reply = files.call("POST", SERVICE + method, {"path": "f"}, wrong)
            assert reply.ok(401)["code"] == "unauthenticated"
    assert files.tree() == []
