"""`hutch image build` as far as mmdebstrap, for which a script stands in here. The images that the
real one makes are tested in apps/."""

import os
import signal
from pathlib import Path

import pytest

from command_line import Hutch
from harness import wait_for

# Keeps what it is given. Its last but one argument is the tree, beside which the inputs lie.
STAND_IN = """#!/bin/bash
tree=${*: -2:1}
printf '%s\\n' "$@" > arguments
cat > sources
cat "$tree"/../apt.conf > apt.conf
cat "$tree"/../setup-* > setups
tr '\\0' '\\n' < /proc/1/cmdline > command
mkdir -p "$tree/mounted" && mount --bind kept "$tree/mounted"
if [ -e slow ]; then setsid sleep 300 & touch started; wait; fi
echo 'E: no more' >&2; exit 1
"""


@pytest.fixture
def hutch(tmp_path):
    for name in ["bin", "tmp", "kept"]:
        (tmp_path / name).mkdir()
    (tmp_path / "kept/file").touch()
    (tmp_path / "bin/mmdebstrap").write_text(STAND_IN)
    (tmp_path / "bin/mmdebstrap").chmod(0o755)
    yield Hutch(tmp_path, HUTCH_STATE_DIR=tmp_path / "none", TMPDIR=tmp_path / "tmp",
                PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert os.listdir(tmp_path / "tmp") == [] and os.listdir(tmp_path / "kept") == ["file"]
    assert not (tmp_path / "out.tar").exists()


def build(hutch, recipe):
    return hutch.fails("image", "build", recipe, "-o", "out.tar")


@pytest.mark.parametrize("encoding, ending", [("utf-8", "\n"), ("utf-8-sig", "\r\n"),
                                              ("utf-16", "\r\n")])
def test_a_recipe_adds_to_those_that_it_extends(hutch, tmp_path, encoding, ending):
    (tmp_path / "r").mkdir()
    (tmp_path / "r/team.yaml").write_text(
        "extends: base\npackages: [tmux]\nenv: {A: 1, B: 2}\nsetup: echo team")
    (tmp_path / "r/mine.yaml").write_text(
        "extends: team.yaml\nrelease: trixie\npackages:\n  - vim=2:9.1-1~x\n"
        "env: {A: 'ü $x', B: null}\nsetup: |\n  echo één\n  echo two\n", encoding, newline=ending)
    message = build(hutch, "r/mine.yaml")
    assert "E: no more" in message and "the build of r/mine.yaml failed" in message
    (included,) = [line for line in (tmp_path / "arguments").read_text().splitlines()
                   if line.startswith("--include=")]
    assert ",python3," in included and included.endswith(",tmux,vim=2:9.1-1~x")
    assert {line.split()[-2].split("-")[0]
            for line in (tmp_path / "sources").read_text().splitlines()} == {"trixie"}
    setups = (tmp_path / "setups").read_bytes().decode()
    assert "pip.conf" in setups
    assert setups.endswith("r/team.yaml\necho team" "r/mine.yaml\necho één\necho two\n")
    words = (tmp_path / "command").read_text().splitlines()
    assert words[-2:] == ["LANG=C.UTF-8", "A=ü $x"]


def test_the_hosts_way_to_its_sources_is_used(hutch, tmp_path):
    (tmp_path / "host.conf").write_text('Acquire::http::Proxy "http://u:p@127.0.0.1:9"; Own "x";')
    hutch.variables["APT_CONFIG"] = str(tmp_path / "host.conf")
    build(hutch, "office")
    options = (tmp_path / "apt.conf").read_text()
    assert "http://u:p@127.0.0.1:9" in options and "Own" not in options


@pytest.mark.parametrize("text, message", [
    ("\npakages: [git]", 'r.yaml:2: unknown field "pakages"'),
    ("packages:\n  - git\n  - vim tmux", 'r.yaml:3: packages[1] must be one Debian package'),
    ("packages: [--simulate]", "must be one Debian package"),
    ("packages: git", "r.yaml:1:"),
    ("env:\n  A=B: c", "r.yaml:2:"),
    ("release: '12'", "must be a Debian code name"),
    ("setup: a\n\tb: [", "r.yaml:2:"),
    ("setup: " + "x" * 65537, "65536"),
    ("#" * (2**20 + 1), "limit of 1 MiB"),
    ("\n\nextends: bass", "r.yaml:3: no recipe 'bass' ships"),
    ("\nextends: gone.yaml", "r.yaml:2: read gone.yaml: No such file"),
    ("extends: ./r.yaml", "r.yaml:1: r.yaml extends itself"),
    ("extends: 1.yaml", "more than 8 recipes"),
], ids=lambda text: text[:24])
def test_a_mistake_is_named_before_any_work(hutch, tmp_path, text, message):
    for number in range(1, 10):
        (tmp_path / f"{number}.yaml").write_text(f"extends: {number + 1}.yaml")
    (tmp_path / "r.yaml").write_text(text)
    assert message in build(hutch, "r.yaml")
    assert not (tmp_path / "arguments").exists()


def test_what_is_missing_is_named_before_any_work(hutch, tmp_path):
    assert "These do: base, desktop, office." in build(hutch, "other")
    assert "cannot reach a daemon" in hutch.fails("image", "build", "base")
    assert "No such file" in hutch.fails("image", "build", "base", "-o", "none/out.tar")
    assert "not both" in hutch.fails("image", "build", "base", "-o", "x", "-n", "y", code=2)
    assert not (tmp_path / "arguments").exists()
    hutch.variables["PATH"] = str(tmp_path / "kept")
    assert "apt-get install mmdebstrap" in build(hutch, "base")
    assert "apt-get install skopeo" in hutch.fails("image", "pull", "127.0.0.1:9/a")


def working_in(directory):
    def place(process):
        try:
            return os.readlink(process / "cwd")
        except OSError:
            return None

    return [each.name for each in Path("/proc").glob("[0-9]*") if place(each) == str(directory)]


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupted_build_leaves_nothing(hutch, tmp_path, send, number):
    (tmp_path / "slow").touch()
    with hutch.start("image", "build", "base", "-o", "out.tar", start_new_session=True,
                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        try:
            wait_for((tmp_path / "started").exists, "the build to start")
            assert len(working_in(tmp_path)) > 3
        finally:
            send(process.pid, number)
        assert process.wait(60) == -number
        assert working_in(tmp_path) == []
