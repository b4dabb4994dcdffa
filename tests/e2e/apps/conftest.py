"""Clients of the shared daemon once it has the images that `make test-apps` builds."""

import shutil
import tempfile

import pytest

from command_line import Hutch
from harness import BUILD
from image_store import throwaway_store
from minio import PROGRAM as MINIO_PROGRAM, Minio
from s3_store import Store


@pytest.fixture(scope="session")
def built_image(daemon):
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

    with throwaway_store(daemon):
        yield need


@pytest.fixture
def base_api(api, built_image):
    built_image("base")
    return api


@pytest.fixture
def office_api(api, built_image):
    built_image("office")
    return api


@pytest.fixture
def minio(scratch):
    """A running S3 server with no bucket."""
    if not MINIO_PROGRAM.exists():
        pytest.skip(f"{MINIO_PROGRAM} is missing: `make test-apps` installs it with micromamba")
    server = Minio(tempfile.mkdtemp(dir=scratch))
    try:
        yield server.start()
    finally:
        server.stop()
        shutil.rmtree(server.directory)


@pytest.fixture
def s3(minio, own_daemon):
    return Store(minio, own_daemon)
