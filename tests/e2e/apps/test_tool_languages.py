"""What the harnesses for Python and JavaScript make of a tool's code."""

import pytest

from callers import Tenant
from tools import Tool, places


@pytest.fixture
def tool(api):
    return Tool(Tenant(api).key("admin"))


@pytest.mark.parametrize("language, code", [
    ("python", "\ufeffimport asyncio\r\nasync def run(input):\r\n    return input\r\n"
               "if __name__ == '__main__':\r\n    raise SystemExit(3)"),
    ("javascript", "#!/usr/bin/env node\nmodule.exports = {run: async (x) => x}; // end"),
    ("javascript", "module.exports = (x) => x; setInterval(() => {}, 1000);"),
    ("javascript", "\ufeffimport fs from 'node:fs';\r\nexport async function run(x) { return x }"),
    ("javascript", "await 0; const os = require('os'); export default (x) => x"),
    ("javascript", "import 'os'; const run = (x) => x"),
])
def test_the_ways_in_which_run_is_written(tool, language, code):
    value = {"text": "é\0😀", "numbers": [0.1 + 0.2, 2 ** 53 - 1, None]}
    assert tool.ready(code, language=language).output(value) == value


@pytest.mark.parametrize("language, code, risks, missing", [
    ("python", """\
        from os import system as go
        import re
        def run(input):
            re.compile("eval(x)")  # exec(x)
            go("true")
            try: import nowhere
            except ImportError: eval("1")
        """, [5, 7], 6),
    ("javascript", """\
        const {exec} = require('node:child_process');
        // require('gone'); eval(x)
        const text = "import x from 'gone'", quote = /"/;
        try { require('nowhere') } catch { eval("1") }
        exports.run = () => {};
        """, [1, 4], 4),
])
def test_risky_calls_and_guarded_imports_only_warn(tool, language, code, risks, missing):
    reply = tool.publish(code, language=language, tests=[{"output": None}])
    assert reply["state"] == "pending"
    assert places(reply["report"]["warnings"]) == [*(("risks", line) for line in risks),
                                                   ("imports", missing)]


@pytest.mark.parametrize("language, code", [("python", "def run(input): pass"),
                                            ("javascript", "function run(input) {}")])
def test_a_markdown_fence_is_named(tool, language, code):
    assert "fence" in tool.errors(f"```\n{code}\n```", language=language)[0]["message"]
