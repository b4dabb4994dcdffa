"""The programs in docs/examples and the settings in docs/examples.md, as they stand."""

import json
import re
import tomllib

import pytest
from PIL import Image

from harness import ROOT

SETTINGS = re.findall(r"^([\w ]+),.*:\n\n```(json|toml)\n((?s:.*?))```",
                      (ROOT / "docs/examples.md").read_text(), re.MULTILINE)


def sessions(api):
    return {item["id"] for item in api.call("GET", "/v1/sessions").ok()["sessions"]}


def test_curl(runtimes, api):
    before = sessions(api)
    assert runtimes.run(api, "docs/examples/curl.sh").endswith("figs,3\npears,7\nplums,12\n")
    assert sessions(api) == before


def test_python(runtimes, api):
    before = sessions(api)
    # -S leaves out all but the standard library.
    output = runtimes.run(api, "/usr/bin/python3", "-S", "docs/examples/client.py")
    assert output == "sum: 12\nitem 3\nitem 4\nitem 5\nexit code: 0\n"
    assert sessions(api) == before


def bar_heights(path):
    """Of the red bars, from left to right."""
    picture = Image.open(path).convert("RGB")
    columns = [sum(picture.getpixel((x, y)) == (255, 0, 0) for y in range(picture.height))
               for x in range(picture.width)]
    return [now for before, now in zip(columns, columns[1:]) if now and not before]


@pytest.mark.parametrize("tools", ["functions", "mcp", "e2b"])
def test_an_agent_mends_its_program_and_reads_the_chart(runtimes, api, tmp_path, tools):
    before = sessions(api)
    chart = tmp_path / "chart.png"
    output = runtimes.run(api, "node", "--import", "./agents/model.mjs",
                          f"docs/examples/agent-{tools}.mjs", "Chart the stock.",
                          TOOLS=tools, CHART=chart)
    assert output == "Plums lead.\n"
    heights = bar_heights(chart)
    assert [round(12 * height / max(heights)) for height in heights] == [7, 12, 3]
    if tools == "mcp":
        api.call("DELETE", "/v1/sessions/analyst").ok(204)
    assert sessions(api) == before


def test_every_block_of_settings_is_found():
    assert [client for client, _, _ in SETTINGS] == ["Claude Code", "Cursor", "VS Code", "Codex",
                                                     "Claude Desktop"]


@pytest.mark.parametrize("client, form, text", SETTINGS, ids=[item[0] for item in SETTINGS])
def test_settings(runtimes, api, client, form, text):
    text = re.sub(r"\$\{(\w+:)?HUTCH_KEY\}|hutch_\.\.\.", api.key, text)
    text = text.replace("localhost:7420", f"localhost:{api.port}")
    if form == "toml":
        entry = tomllib.loads(text)["mcp_servers"]["hutch"]
        key = runtimes.environment(api)[entry["bearer_token_env_var"]]
        entry["headers"] = {"Authorization": f"Bearer {key}"}
    else:
        entry = json.loads(text)["servers" if client == "VS Code" else "mcpServers"]["hutch"]
    assert "42" in runtimes.run(api, "node", "agents/use-settings.mjs", json.dumps(entry)).split()
