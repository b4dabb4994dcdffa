"""The transport at /mcp, and the messages of each revision."""

from mcp_wire import STATELESS, Mcp


def test_both_generations_are_served(api):
    assert "Linux sandbox" in Mcp(api).initialize().greeting["instructions"]
    assert "Linux sandbox" in Mcp(api, STATELESS).result("server/discover")["instructions"]
    assert "tools" in Mcp(api, STATELESS).result("tools/list")
    assert Mcp(api).result("ping") == {}
