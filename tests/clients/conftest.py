import shutil

import pytest

pytest.register_assert_rewrite("fixtures")

from fixtures import api, daemon, own_daemon, scratch, session, world  # noqa: E402, F401
from harness import ROOT  # noqa: E402
from runtimes import INSTALLED, Runtimes  # noqa: E402


@pytest.fixture(scope="session")
def runtimes(scratch):  # noqa: F811
    """Node.js and Python with the clients, on a copy of the tests and of the examples."""
    if not (INSTALLED / "node_modules").exists():
        pytest.skip(f"{INSTALLED} is missing: `make test-clients` installs it with micromamba")
    # A module finds its packages only in a directory above its own.
    top = scratch / "clients"
    shutil.copytree(ROOT / "tests/clients", top)
    shutil.copytree(ROOT / "docs", top / "docs")
    (top / "node_modules").symlink_to(INSTALLED / "node_modules")
    return Runtimes(top)
