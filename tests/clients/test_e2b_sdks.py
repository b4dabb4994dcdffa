"""Each file of cases in e2b/, on each generation of the SDK."""

from pathlib import Path

import pytest

FILES = sorted(path.name for path in Path(__file__).with_name("e2b").glob("*.test.mjs"))
# The code interpreter's package brings its own `e2b`, so these run once.
INTERPRETER_FILES = ["charts.test.mjs", "code.test.mjs"]
RUNS = [(name, package) for name in FILES for package in ["e2b", "e2b-2.45"]
        if package == "e2b" or name not in INTERPRETER_FILES]


@pytest.mark.parametrize("name, package", RUNS)
def test_sdk(runtimes, api, name, package):
    runtimes.node_tests(api, f"e2b/{name}", E2B_PACKAGE=package)
