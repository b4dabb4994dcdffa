"""Entries, listings, rights, and the calls that rearrange files."""

import datetime

import pytest

from harness import wait_for

ODD_NAMES = ["🐇.txt", "漢字", "a b", "100%", "%41", "a+b", "line\nbreak", "-rf", "q?&#=", "back\\",
             "\"'$(x)", "n" * 255]


def stat(session, path, **query):
    return session.call("GET", "/files/stat", path=path, **query).ok()


def listed(session, **query):
    """The paths of all pages of a listing, without the workdir."""
    paths = []
    while True:
        page = session.call("GET", "/files/list", **query).ok()
        assert len(page["entries"]) <= query.get("limit", 100)
        paths += [entry["path"].removeprefix("/workspace/") for entry in page["entries"]]
        if page["next_cursor"] is None:
            return paths
        query["cursor"] = page["next_cursor"]


def relocate(session, verb, source, to, **fields):
    return session.call("POST", f"/files/{verb}", {"from": source, "to": to, **fields})


def describe(session, directory):
    """All that a faithful copy of the tree keeps."""
    return session.sh(f"cd {directory} && find . -printf '%p %y %m %l\\n' | sort && "
                      "find . -type f -exec sha256sum {} + | sort")


def test_entries(session):
    assert listed(session) == []
    entry = session.put("notes/a.txt", b"hello")
    assert entry == stat(session, "notes/../notes/./a.txt")
    age = (datetime.datetime.now(datetime.timezone.utc)
           - datetime.datetime.fromisoformat(entry.pop("modified_at")))
    assert abs(age.total_seconds()) < 600
    assert entry == {"path": "/workspace/notes/a.txt", "name": "a.txt", "type": "file",
                     "size_bytes": 5, "mode": "0644", "owner": "user"}
    session.sh("ln -s notes link; mkfifo fifo; touch -d '1969-07-20 20:17:40.5 UTC' fifo")
    assert [stat(session, "link")[key] for key in ["type", "link_target"]] == ["symlink", "notes"]
    assert stat(session, "link/")["type"] == "directory"
    assert stat(session, "fifo")["type"] == "other"
    assert stat(session, "fifo")["modified_at"] == "1969-07-20T20:17:40.500Z"
    assert [stat(session, "/")[key] for key in ["name", "owner"]] == ["/", "root"]
    assert stat(session, "~")["path"] == "/home/user"
    session.call("GET", "/files/stat", path="missing").error(404, "not_found")


def test_odd_names_agree(session):
    for name in ODD_NAMES:
        assert session.put(name, name.encode())["name"] == name
    assert listed(session, limit=1) == sorted(ODD_NAMES)
    assert sorted(session.sh("find . -type f -printf '%f/'").split("/")[:-1]) == sorted(ODD_NAMES)
    for name in ODD_NAMES:
        assert session.read(name) == name.encode()
        relocate(session, "move", name, f"moved/{name}").ok()
        session.call("DELETE", "/files", path=f"moved/{name}").ok(204)
    assert listed(session, depth=2) == ["moved"]


def test_names_that_are_not_utf8_are_listed_and_copied(session):
    session.sh(r"mkdir d; touch d/$'a\xfe' d/$'a\xff'; ln -s $'\xff' d/link")
    assert listed(session, path="d", limit=1) == ["d/a\ufffd", "d/a\ufffd", "d/link"]
    assert stat(session, "d/link")["link_target"] == "\ufffd"
    relocate(session, "copy", "d", "e").ok()
    session.sh("diff -r --no-dereference d e")


def test_modes_and_owners(session):
    assert session.put("run", b"#!/bin/sh\necho one", mode="755")["mode"] == "0755"
    assert session.sh("./run") == "one\n"
    assert session.put("run", b"#!/bin/sh\necho two")["mode"] == "0755"
    assert session.put("run", b"three", mode="0666")["mode"] == "0666"
    entry = session.put("run", b"four", user="root")
    assert (entry["mode"], entry["owner"]) == ("0666", "user")
    assert session.put("new", b"", user="root")["owner"] == "root"
    for mode in ["999", "rwx", "17777", ""]:
        reply = session.call("PUT", "/files", b"", path="x", mode=mode)
        assert "mode" in reply.error(400, "invalid_argument")["message"]


def test_writing_through_a_symlink_writes_its_target(session):
    session.sh("mkdir d; echo old >d/real; ln -s d/real link; ln -s ../made/new d/dangling")
    assert session.put("link", b"new")["path"] == "/workspace/d/real"
    session.put("d/dangling", b"made")
    assert session.sh("readlink link; cat d/real made/new") == "d/real\nnewmade"


def test_calls_have_their_users_rights(session):
    session.sh("mkdir -m 700 /private; echo key >/private/key; echo root >theirs", user="root")
    session.put("locked", b"mine", mode="0444")
    for reply in [session.call("GET", "/files", path="/private/key"),
                  session.call("GET", "/files/stat", path="/private/key"),
                  session.call("GET", "/files/list", path="/private"),
                  session.call("PUT", "/files", b"x", path="/etc/passwd"),
                  session.call("PUT", "/files", b"x", path="theirs"),
                  session.call("PUT", "/files", b"x", path="locked"),
                  session.call("DELETE", "/files", path="/private", recursive=True),
                  session.call("DELETE", "/files", path="/workspace", recursive=True),
                  session.call("POST", "/files/mkdir", {"path": "/new"}),
                  relocate(session, "move", "/etc/passwd", "passwd"),
                  relocate(session, "move", "/etc/passwd", "/dev/shm/passwd"),
                  relocate(session, "copy", "/private", "copy")]:
        assert "root" in reply.error(403, "forbidden")["hint"]
    assert session.sh("ls -A . /dev/shm; cat theirs locked").split() == [
        ".:", "locked", "theirs", "/dev/shm:", "root", "mine"]
    assert "/private" in listed(session, path="/", glob="priv*/**")
    assert session.read("/private/key", user="root") == b"key\n"
    assert session.call("POST", "/files/mkdir", {"path": "/a", "user": "root"}).ok()
    assert session.call("POST", "/files/mkdir", {"path": "/b"}, user="root").ok()
    reply = session.call("POST", "/files/mkdir", {"path": "/c", "user": "user"}, user="root")
    reply.error(400, "invalid_argument")
    reply = session.call("PUT", "/files", b"x", path="/usr/bin/new", user="root")
    assert "read-only" in reply.error(403, "forbidden")["hint"]
    reply = session.call("GET", "/files", path="locked", user="stranger")
    assert "stranger" in reply.error(400, "invalid_argument")["message"]


def test_relative_paths_start_at_the_workdir_even_if_it_is_gone(api):
    session = api.create(workdir="/tmp/job/work")
    assert [stat(session, ".")[key] for key in ["path", "owner"]] == ["/tmp/job/work", "user"]
    session.call("DELETE", "/files", path=".", user="root").ok(204)
    session.call("GET", "/files/stat", path="etc").error(404, "not_found")
    assert session.put("a", b"", user="root")["path"] == "/tmp/job/work/a"


def test_a_file_call_resumes_a_stopped_session(session):
    session.put("kept", b"data")
    session.call("POST", "/stop").ok()
    assert session.read("kept") == b"data"
    assert session.get()["state"] == "running"


def test_listing(session):
    session.sh("mkdir -p a/b/c a.d; touch .h a/x.py a/b/y.py a/b/c/z.txt a-1 top.py; ln -s a link")
    everything = [".h", "a", "a/b", "a/b/c", "a/b/c/z.txt", "a/b/y.py", "a/x.py", "a-1", "a.d",
                  "link", "top.py"]
    for limit in [1, 2, 11, 1000]:
        assert listed(session, depth=9, limit=limit) == everything
    assert listed(session) == [path for path in everything if "/" not in path]
    assert listed(session, depth=2) == [path for path in everything if path.count("/") < 2]
    assert listed(session, path="link") == ["a/b", "a/x.py"]
    assert listed(session, glob="*.py") == ["top.py"]
    assert listed(session, glob="*.py", depth=2) == ["a/x.py", "top.py"]
    assert listed(session, glob="**/*.py", limit=1) == ["a/b/y.py", "a/x.py", "top.py"]
    assert listed(session, path="a", glob="b/**/*.{py,txt}") == ["a/b/c/z.txt", "a/b/y.py"]
    session.call("GET", "/files/list", path="missing").error(404, "not_found")
    for query in [{"path": "top.py"}, {"cursor": "junk"}, {"depth": 0}, {"limit": 1001},
                  {"glob": "/a"}, {"glob": "{a,b}" * 7}]:
        session.call("GET", "/files/list", **query).error(400, "invalid_argument")


def test_a_cursor_outlasts_changes(session):
    session.sh("mkdir big; cd big; seq -w 2500 | xargs touch")
    page = session.call("GET", "/files/list", depth=2, limit=1000).ok()
    assert page["entries"][-1]["name"] == "0999"
    session.sh("rm big/0999 big/0001 big/1000; touch big/0000")
    rest = listed(session, depth=2, limit=1000, cursor=page["next_cursor"])
    assert rest == [f"big/{number}" for number in range(1001, 2501)]


def test_mkdir(session):
    for _ in range(2):
        entry = session.call("POST", "/files/mkdir", {"path": "a/b/"}).ok()
        assert [entry[key] for key in ["path", "type", "mode"]] == [
            "/workspace/a/b", "directory", "0755"]
    session.put("file", b"")
    for reply in [session.call("POST", "/files/mkdir", {"path": "file"}),
                  session.call("POST", "/files/mkdir", {"path": "file/a/b"}),
                  session.call("PUT", "/files", b"", path="file/a")]:
        assert "/workspace/file" in reply.error(409, "conflict")["message"]


def test_delete(session):
    session.sh("mkdir -p keep tree/sub empty; touch keep/a tree/sub/b file; "
               "ln -s ../keep tree/link; ln -s keep link; mkdir -m 0 tree/shut")
    error = session.call("DELETE", "/files", path="tree").error(409, "conflict")
    assert "recursive" in error["hint"]
    for path, recursive in [("file", False), ("empty", False), ("link/", True), ("tree", True)]:
        session.call("DELETE", "/files", path=path, recursive=recursive).ok(204)
        session.call("DELETE", "/files", path=path, recursive=recursive).error(404, "not_found")
    for path in ["/", "/tmp/..", ""]:
        reply = session.call("DELETE", "/files", path=path, recursive=True, user="root")
        reply.error(400, "invalid_argument")
    assert listed(session, depth=9) == ["keep", "keep/a"]


@pytest.mark.parametrize("verb", ["move", "copy"])
@pytest.mark.parametrize("place", ["/workspace/new", "/dev/shm/new"])
def test_a_git_tree_is_moved_or_copied_faithfully(session, verb, place):
    session.sh("""git init -q repo && cd repo && mkdir -p src/empty locked &&
        echo one >src/a.c && printf '#!/bin/sh' >run && chmod +x run && touch locked/file &&
        ln -s src/a.c link && ln -s nowhere dangling && git add . &&
        git -c user.name=a -c user.email=a@a.test commit -qm first && mkfifo .git/fifo""")
    if verb == "copy":
        session.sh("chmod 555 repo/locked")
    before = describe(session, "repo")
    assert relocate(session, verb, "repo", f"{place}/repo").ok()["path"] == f"{place}/repo"
    assert describe(session, f"{place}/repo") == before
    assert session.sh(f"git -C {place}/repo status --porcelain; ls -A {place}") == "repo\n"
    assert session.exec("test -e repo")["ok"] == (verb == "copy")


@pytest.mark.parametrize("verb", ["move", "copy"])
@pytest.mark.parametrize("place", ["/workspace", "/dev/shm"])
def test_nothing_is_overwritten_unasked(session, verb, place):
    session.sh(f"echo new >a; mkdir d; echo old >{place}/b; mkdir {place}/e")
    assert "overwrite" in relocate(session, verb, "a", f"{place}/b").error(409, "conflict")["hint"]
    relocate(session, verb, "d", f"{place}/e").error(409, "conflict")
    relocate(session, verb, "a", f"{place}/e", overwrite=True).error(409, "conflict")
    relocate(session, verb, "d", f"{place}/b", overwrite=True).error(409, "conflict")
    relocate(session, verb, "missing", "made/x").error(404, "not_found")
    for source, to in [("a", "./a"), ("d", "d/in/side"), ("a", "made/")]:
        relocate(session, verb, source, to, overwrite=True).error(400, "invalid_argument")
    assert session.sh(f"test ! -e made && cat {place}/b") == "old\n"
    relocate(session, verb, "a", f"{place}/b", overwrite=True).ok()
    assert session.read(f"{place}/b") == b"new\n"


def test_a_copy_merges_directories_and_a_move_does_not(session):
    session.sh("""mkdir -p from/both from/only to/both; echo new | tee from/both/same from/only/a
        echo new >from/link; echo old | tee to/both/same to/both/kept outside
        ln -s ../outside to/link; chmod 600 to/both/same""")
    relocate(session, "move", "from", "to", overwrite=True).error(409, "conflict")
    relocate(session, "copy", "from", "to", overwrite=True).ok()
    assert session.sh("cat to/both/same to/only/a to/link to/both/kept outside").split() == [
        "new", "new", "new", "old", "old"]
    assert stat(session, "to/both/same")["mode"] == "0600"


def test_a_move_across_mounts_keeps_owners_and_times(session):
    session.sh("mkdir d; touch d/a; touch -d 2001-02-03 d/a d")
    before = [stat(session, path) for path in ["d", "d/a"]]
    relocate(session, "move", "d", "/dev/shm/d", user="root").ok()
    for old, new in zip(before, [stat(session, path) for path in ["/dev/shm/d", "/dev/shm/d/a"]]):
        assert (new["owner"], new["modified_at"]) == ("user", old["modified_at"])


def test_a_directory_of_the_image_can_be_moved(session):
    before = listed(session, path="/etc/alternatives", limit=1000)
    relocate(session, "move", "/etc", "/settings", user="root").ok()
    after = listed(session, path="/settings/alternatives", limit=1000)
    assert before and after == [path.replace("/etc", "/settings", 1) for path in before]


def test_a_copy_that_fails_leaves_nothing(api):
    session = api.create(limits={"disk_mb": 64})
    session.sh("mkdir -p d/a; touch d/a/file; chmod 555 d/a; head -c 30M /dev/zero >d/big")
    for source in ["d", "d/big"]:
        relocate(session, "copy", source, "new/copy").error(507, "disk_full")
        assert session.sh("ls -A") == "d\n"


def test_a_copy_that_is_cancelled_leaves_nothing(session):
    session.sh("mkdir d; head -c 64M /dev/zero >d/0; for n in $(seq 50); do ln d/0 d/$n; done")
    connection = session.send("POST", "/files/copy", {"from": "d", "to": "new/copy"})
    wait_for(lambda: listed(session, glob="new/.hutch_*/0"), "the copy to begin")
    connection.close()
    wait_for(lambda: listed(session) == ["d"], "the partial copy to go")


def test_a_copy_keeps_holes(api):
    session = api.create(limits={"disk_mb": 64})
    session.sh("truncate -s 100M sparse; echo middle >>sparse; truncate -s 200M sparse")
    relocate(session, "copy", "sparse", "copy").ok()
    session.sh("cmp sparse copy")


def test_a_very_deep_tree(session):
    session.sh("python3 -c \"import os\nfor _ in range(3000): os.mkdir('dd'); os.chdir('dd')\n"
               "open('end', 'w')\"")
    relocate(session, "copy", "dd", "copy").ok()
    assert session.sh("find copy -name end -printf %d") == "3000"
    assert len(listed(session, path="copy", depth=1000, limit=1000)) == 1000
    for path in ["dd", "copy"]:
        session.call("DELETE", "/files", path=path, recursive=True).ok(204)
    assert listed(session) == []
