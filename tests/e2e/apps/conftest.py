"""Clients of the shared daemon once it has the images that `make test-apps` builds."""

import subprocess
import tempfile
from pathlib import Path

import pytest

import leftovers
from command_line import Hutch
from harness import BUILD, wait_for


@pytest.fixture(scope="session")
def throwaway_store(daemon, scratch):
    """Keeps the daemon's images on a filesystem in one file, mounted in its own namespace. Where a
    disk discards what is freed, deleting the images' 100,000 files one by one takes minutes."""
    disk = Path(tempfile.mkdtemp(dir=scratch)) / "store"
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", disk, "16G"], check=True)
    daemon.wrapper = ["unshare", "--mount", "sh", "-ec",
                      'mount -o loop,nobarrier "$0" "$1"; shift; exec "$@"', disk,
                      daemon.state / "images"]
    daemon.restart()
    yield
    daemon.wrapper = []
    daemon.restart()
    wait_for(lambda: not leftovers.loop_devices(disk.parent), "the store to be unmounted", 120)


@pytest.fixture(scope="session")
def built_image(daemon, throwaway_store):
    """Imports an image by its name, the first time that it is asked for."""
    imported = set()

    def need(name):
        archive = BUILD / f"images/{name}.tar"
        assert archive.exists(), f"{archive} is missing: `make test-apps` builds it"
        if name not in imported:
            hutch = Hutch(daemon.directory, HUTCH_STATE_DIR=daemon.state)
            with hutch.start("image", "import", name, archive) as process:
                complaint = process.communicate()[1]
            assert process.returncode == 0, complaint
            imported.add(name)

    return need


@pytest.fixture
def base_api(api, built_image):
    built_image("base")
    return api


@pytest.fixture
def office_api(api, built_image):
    built_image("office")
    return api
