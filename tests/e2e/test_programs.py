"""Ordinary programs work on the host image, with no network and no warnings."""

import io
import subprocess
import tarfile

import pytest

from command_line import Hutch
from harness import ROOT


def quietly(session, command=None, **fields):
    """The output of a command that must succeed with nothing on standard error."""
    result = session.exec(command, **fields)
    assert (result["exit_code"], result["stderr"]) == (0, ""), result
    return result["stdout"]


def python(session, code):
    session.put("program.py", code.encode())
    return quietly(session, "python3 program.py")


def test_multiprocessing(session):
    assert python(session, """
import multiprocessing
if __name__ == "__main__":
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
""") == "[1, 2]\n" * 3


def test_asyncio(session):
    assert python(session, """
import asyncio
async def main():
    child = await asyncio.create_subprocess_exec("true")
    print(await asyncio.to_thread(sum, [1, 2]), await child.wait())
asyncio.run(main())
""") == "3 0\n"


def test_a_server_and_a_client_on_loopback(session):
    session.put("page", b"served")
    assert python(session, """
import http.server, socket, threading, urllib.request
http.server.SimpleHTTPRequestHandler.log_message = lambda *_: None
server = http.server.HTTPServer(("", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in ["127.0.0.1", "localhost", socket.gethostname()]:
    print(urllib.request.urlopen(f"http://{host}:8000/page").read().decode())
""") == "served\n" * 3


@pytest.mark.parametrize("user, home", [("user", "/home/user"), ("root", "/root")])
def test_a_user_has_a_name_and_a_home(session, user, home):
    script = """whoami; id -gn; touch ~/x; ls ~/x
                python3 -c 'import os, pwd; print(pwd.getpwuid(os.getuid()).pw_dir)'"""
    assert quietly(session, script, user=user).split() == [user, user, f"{home}/x", home]


def test_everyday_tools(session):
    assert "127." in quietly(session, "hostname -i")
    assert quietly(session, "echo a b | awk '{print $2}'") == "b\n"
    assert quietly(session, "date -d @0") == "Thu Jan  1 00:00:00 UTC 1970\n"
    assert "UTF-8" in quietly(session, "locale")
    assert quietly(session, "locale charmap; printf é | wc -m") == "UTF-8\n1\n"
    assert quietly(session, "perl -e 'print 1'; bash -lc 'echo 2'") == "12\n"


def test_node_in_512_mib(api):
    # The module exports f(), which returns 42. A memory reserves gigabytes of address space.
    script = """
        const code = "0061736d010000000105016000017f03020100070501016600000a06010400412a0b";
        const module = new WebAssembly.Module(Buffer.from(code, "hex"));
        console.log(Object.keys(require("os").networkInterfaces()).join(),
                    new WebAssembly.Instance(module).exports.f(),
                    new WebAssembly.Memory({initial: 1}).buffer.byteLength);"""
    session = api.create(limits={"memory_mb": 512})
    assert quietly(session, argv=["node", "-e", script]) == "lo 42 65536\n"


def test_git_commit(session):
    assert quietly(session, """set -e
        git init -q -b main
        git config --global user.name A; git config --global user.email a@b.test
        echo text > file; git add file; git commit -qm first
        git log --format=%s; git status --short; git fsck""") == "first\n"


def test_a_virtual_environment(session):
    assert "/workspace/env/lib/" in quietly(session, "python3 -m venv env && env/bin/pip --version")


def test_root_unpacks_a_tar_that_another_user_owns(session):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("owned")
        member.uid, member.gid, member.mode = 1234, 2345, 0o2750
        tar.addfile(member)
    session.put("a.tar", archive.getvalue())
    assert quietly(session, "tar xf a.tar && stat -c '%u %g %a' owned", user="root") == (
        "1234 2345 2750\n")


def test_a_c_project_is_built_tested_and_brought_back(daemon, session, tmp_path):
    hutch = Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    hutch.ok("cp", ROOT / "tests/e2e/samples/wordcount", f"{session.id}:")
    assert "2 checks passed" in hutch.ok("exec", session.id, "-w", "wordcount", "make -j2 check")
    hutch.ok("cp", f"{session.id}:wordcount/wordcount", ".")
    assert subprocess.check_output(tmp_path / "wordcount", input=b"a b c d") == b"4\n"


def test_python_over_a_100_mb_csv_file(daemon, api, tmp_path):
    block = "".join(f'{"north" if n % 2 else "south"},{n},"{"a, b " * 18}"\n' for n in range(1000))
    with open(tmp_path / "sales.csv", "w") as file:
        file.writelines(["region,amount,note\n"] + [block] * 1000)
        assert file.tell() > 100e6
    (tmp_path / "sum.py").write_text("""
import collections, csv
totals = collections.Counter()
for row in csv.DictReader(open("sales.csv")):
    totals[row["region"]] += int(row["amount"])
open("totals.txt", "w").write(f"{totals['north']} {totals['south']}")
""")
    hutch = Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state)
    hutch.ok("new", "--name", "data", "--memory", "64m")
    hutch.ok("cp", "sales.csv", "sum.py", "data:")
    (tmp_path / "sales.csv").unlink()
    hutch.ok("exec", "data", "python3", "sum.py")
    assert hutch.ok("cp", "data:totals.txt", "-") == "250000000 249500000"
