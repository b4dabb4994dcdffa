"""Starting the daemon: its checks, its configuration, and what it says when it cannot start."""

import contextlib
import re
import sqlite3
import subprocess
import tempfile

import pytest

import leftovers
from harness import BUILD, ROOT, Daemon


@pytest.fixture
def unstarted(scratch):
    return Daemon(tempfile.mkdtemp(dir=scratch))


def attempt(daemon, *flags, wrapper=()):
    """Runs a daemon that is expected to exit by itself. Returns its code and all that it said."""
    done = subprocess.run([*wrapper, *daemon.arguments(), *flags], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=120)
    return done.returncode, done.stdout


def test_check_passes_here_and_changes_nothing(unstarted):
    code, said = attempt(unstarted, "--check")
    assert code == 0 and "cgroups" in said and "MISSING" not in said
    assert not unstarted.state.exists()


def in_private_mounts(script):
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


@pytest.mark.parametrize("flags", [[], ["--check"]], ids=["start", "check"])
@pytest.mark.parametrize("wrapper, cause, fix", [
    (["setpriv", "--bounding-set=-sys_admin"], "CAP_SYS_ADMIN", "privileged"),
    (["setarch", "--uname-2.6"], "too old", "6.1"),
    (in_private_mounts("mount -t tmpfs none /dev"), "/dev/loop-control", "modprobe loop"),
    (in_private_mounts("umount -R /sys/fs/cgroup"), "cgroup v2", "mount"),
], ids=["unprivileged container", "old kernel", "no loop devices", "no cgroups"])
def test_a_host_that_lacks_something_is_told_the_cause_and_the_fix(unstarted, flags, wrapper, cause,
                                                                   fix):
    code, said = attempt(unstarted, *flags, wrapper=wrapper)
    assert code == 1 and cause in said and fix in said and "listening" not in said


def test_without_root_it_says_so():
    with open(BUILD / "hutchd") as program:
        done = subprocess.run([f"/proc/self/fd/{program.fileno()}", "--config", "/dev/null"],
                              pass_fds=[program.fileno()], user=65534, cwd="/", text=True,
                              capture_output=True)
    assert done.returncode == 1 and "as root" in done.stderr and "sudo" in done.stderr


@pytest.mark.parametrize("flags, words", [
    (["--listen", "7420"], "HOST:PORT"),
    (["--cgroup", "/no/such/cgroup"], "/no/such/cgroup"),
    (["--config", "/no/such/file"], "/no/such/file"),
    (["--state-dir", "/usr/local/hutch"], "sessions see"),
    (["--nonsense"], "--help"),
])
def test_a_bad_flag(unstarted, flags, words):
    code, said = attempt(unstarted, *flags)
    assert code != 0 and words in said


@pytest.mark.parametrize("text, line, words", [
    ("log_level: info\n\nlisen: 127.0.0.1:1\n", 3, "listen"),
    ("capacity:\n  # comment\n  max_sessions: many\n", 3, "capacity.max_sessions"),
    ("session_defaults:\n  limits:\n    memory_mb: 1\n", 3, "memory_mb"),
    ("state_dir: relative\n", 1, "absolute"),
    ("allowed_origins:\n  - https://a.test\n  - b.test\n", 3, "scheme"),
    ("log_level: info\nlog_level: debug\n", 2, "log_level"),
])
def test_a_wrong_configuration_names_the_file_the_line_and_the_cause(unstarted, text, line, words):
    unstarted.config_path.write_text(text)
    for flags in [[], ["--check"]]:
        code, said = attempt(unstarted, *flags)
        assert code == 1 and f"{unstarted.config_path}:{line}: " in said and words in said


def test_the_shipped_configuration_states_the_true_defaults(own_daemon, daemon, session):
    text = (ROOT / "config/hutch.yaml").read_text()
    configured = own_daemon(re.sub(r"(?m)^#(?=[a-z]|  )", "", text))
    records = [configured.api.create().get(), session.get()]
    for name in ["limits", "user", "workdir", "idle_timeout_s", "on_idle", "lifetime_s",
                 "keep_stopped_s"]:
        assert records[0][name] == records[1][name]
    infos = [each.api.call("GET", "/v1/info").ok() for each in [configured, daemon]]
    assert infos[0]["capacity"]["max_sessions"] == infos[1]["capacity"]["max_sessions"]


def test_reload_takes_a_good_configuration_and_keeps_the_old_for_a_bad_one(own_daemon):
    daemon = own_daemon()
    earlier = daemon.api.create()
    origin = {"Origin": "https://console.test"}
    daemon.config_path.write_bytes(
        b"\xef\xbb\xbfallowed_origins: [https://console.test]\r\n"
        b"session_defaults:\r\n  env: {SITE: 1}\r\n  limits: {pids: 77}\r\n")
    for _ in range(2):
        daemon.reload()
        later = daemon.api.create()
        assert later.sh("echo $SITE") == "1\n" and later.get()["limits"]["pids"] == 77
        daemon.api.call("GET", "/v1/info", headers=origin).ok()
        daemon.config_path.write_text("capacity: none\n")
    assert f"{daemon.config_path}:1: " in daemon.log
    assert earlier.get()["limits"]["pids"] == 1024


def test_the_printed_curl_line_works_when_pasted(daemon):
    line = re.search(r"^ +(curl .*)$", daemon.log, re.M)[1]
    done = subprocess.run(["bash", "-c", 'sudo() { "$@"; }; ' + line], capture_output=True)
    assert b'"stdout":"Linux sandbox' in done.stdout


def test_a_second_daemon_on_the_same_state_or_port_is_refused(daemon, session, unstarted):
    code, said = attempt(daemon)
    assert code == 1 and "another hutchd" in said
    unstarted.api.port = daemon.api.port
    code, said = attempt(unstarted)
    assert code == 1 and "Address already in use" in said
    unstarted.cgroups.update((unstarted.state / "cgroups").read_text().splitlines())
    assert leftovers.cgroups(unstarted) == []
    assert session.sh("echo alive") == "alive\n"


def test_a_state_directory_that_others_can_write_is_refused(unstarted):
    unstarted.state.mkdir()
    unstarted.state.chmod(0o777)
    code, said = attempt(unstarted)
    assert code == 1 and "chmod" in said


def test_a_database_from_a_later_version_is_left_alone(own_daemon):
    daemon = own_daemon()
    daemon.stop()

    def set_version(version):
        with contextlib.closing(sqlite3.connect(daemon.state / "loop/hutch.db")) as db:
            earlier = db.execute("PRAGMA user_version").fetchone()[0]
            db.execute(f"PRAGMA user_version = {version}")
        return earlier

    real = set_version(999)
    code, said = attempt(daemon)
    assert code == 1 and "newer hutch" in said and set_version(real) == 999
