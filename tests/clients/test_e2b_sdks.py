"""Each file of cases in e2b/, on each generation of the SDK."""

from pathlib import Path

import pytest

FILES = sorted(path.name for path in Path(__file__).with_name("e2b").glob("*.test.mjs"))


@pytest.mark.parametrize("package", ["e2b", "e2b-2.45"])
@pytest.mark.parametrize("name", FILES)
def test_sdk(runtimes, api, name, package):
    runtimes.node_tests(api, f"e2b/{name}", E2B_PACKAGE=package)
