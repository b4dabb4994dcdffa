"""The VM is what users have. If it were not, the other tests in it would prove nothing."""

import os
import re
import subprocess
from pathlib import Path


def output(*arguments):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def test_the_kernel_is_the_one_that_debian_ships():
    release = os.uname().release
    assert output("dpkg-query", "-W", "-f", "${Status}", f"linux-image-{release}") == \
        "install ok installed"
    assert "Debian" in os.uname().version


def test_there_is_only_cgroup_v2():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    (cgroup,) = [mount for mount in mounts if mount[2].startswith("cgroup")]
    assert cgroup[1:3] == ["/sys/fs/cgroup", "cgroup2"]
    assert "nsdelegate" in cgroup[3].split(",")


def test_the_tests_run_in_a_login_session_that_is_shared_and_not_delegated():
    cgroup = Path("/proc/self/cgroup").read_text().strip().removeprefix("0::")
    assert re.fullmatch(r"/user\.slice/user-0\.slice/session-\w+\.scope", cgroup)
    assert output("systemctl", "show", "--value", "-p", "Delegate", Path(cgroup).name) == "no"
    assert str(os.getppid()) in Path(f"/sys/fs/cgroup{cgroup}/cgroup.procs").read_text().split()
