"""A tenant's bytes of skills, which take half a gigabyte of disk to reach."""

from callers import Tenant
from skills import document, pinned, put, zipped


def test_a_tenants_versions_are_at_most_256_mib(own_daemon):
    def full(number):
        text = document(description=f"Number {number}")
        return zipped({"SKILL.md": text, "big": bytes((16 << 20) - len(text))})

    api = own_daemon().api
    agent = Tenant(api).agent
    made = [put(agent, full(number), f"s{number % 2}").ok() for number in range(16)]
    assert "256 MiB" in put(agent, b"Text.").error(429, "quota_exceeded")["message"]
    put(agent, full(0), "s0").ok()
    put(api, b"Text.").ok()
    holder = agent.create(skills=[pinned(made[1])])
    agent.call("DELETE", f"/v1/skills/{pinned(made[1])}").ok(204)
    put(agent, b"Text.").error(429, "quota_exceeded")
    holder.delete()
    agent.call("DELETE", f"/v1/skills/{pinned(made[2])}").ok(204)
    put(agent, b"Text.").ok()
