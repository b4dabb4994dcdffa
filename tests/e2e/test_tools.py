"""The registry of tools. In apps/, test_tool_packages.py has their requirements and the slow
limits, and test_tool_languages.py what each language's harness makes of their code."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

import audit
import leftovers
from callers import Tenant
from command_line import Hutch
from harness import wait_for
from tools import Tool, places

NUMBERS = {"type": "object", "required": ["numbers"], "additionalProperties": False,
           "properties": {"numbers": {"type": "array", "items": {"type": "number"}}}}
MEAN_TESTS = [{"name": "two", "input": {"numbers": [1, 2]}, "output": {"mean": 1.5}},
              {"input": {"numbers": []}, "error": "no numbers"}]
# Each is the mended tool, and what breaks it: its syntax, an import, a name and its result.
MEANS = {
    "python": ("""\
import math
def run(input):
    print("working")
    numbers = input["numbers"]
    if not numbers: raise ValueError("no numbers")
    return {"mean": math.fsum(numbers) / len(numbers)}
""", [("run(input):", "run(input)"), ("import math", "import maths"), ("len(", "size("),
      (" / ", " * ")]),
    "javascript": ("""\
const assert = require('assert');
function run(input) {
    console.log("working");
    const {numbers} = input;
    assert(numbers.length, "no numbers");
    return {mean: numbers.reduce((a, b) => a + b) / numbers.length};
}
""", [("run(input)", "run(input"), ("'assert'", "'asserts'"), ("/ numbers", "/ size"),
      (" / ", " * ")]),
}
SLEEPER = "import time\ndef run(input):\n    time.sleep(input.get('s', 0))\n"


@pytest.fixture
def tenant(api):
    return Tenant(api)


@pytest.fixture
def tool(tenant):
    return Tool(tenant.key("admin"))


@pytest.mark.parametrize("language", MEANS)
def test_a_broken_tool_is_mended_from_its_report_then_approved_and_called(tenant, tool, language):
    code, faults = MEANS[language]
    agents = Tool(tenant.agent)
    fields = {"language": language, "input_schema": NUMBERS, "tests": MEAN_TESTS}
    syntax, imports, name, result = (agents.errors(code.replace(*fault), **fields)
                                     for fault in faults)
    assert places(syntax) == [("syntax", 2)] and "function run(input" in syntax[0][
        "traceback"].replace("def", "function")
    assert places(imports) == [("imports", 1)] and '"requirements"' in imports[0]["message"]
    assert places(name) == [("tests", 6)]
    assert (name[0]["test"], name[0]["name"], name[0]["stdout"]) == (1, "two", "working\n")
    assert "size" in name[0]["message"] and "/tool." in name[0]["traceback"]
    assert "<string>" not in name[0]["traceback"] and "hutch:" not in name[0]["traceback"]
    assert [each["message"] for each in result] == [
        f"output.mean should be 1.5, but is {'6.0' if language == 'python' else 6}"]
    assert "failed" in agents.call().error(409, "conflict")["message"]
    tool.approve(4).error(409, "conflict")

    mended = agents.publish(code, **fields)
    assert (mended["version"], mended["state"]) == (5, "pending")
    assert set(mended["report"]["checks"].values()) == {"passed"}
    assert "admin" in agents.call({"numbers": [1]}).error(409, "conflict")["hint"]
    agents.approve(5).error(403, "forbidden")
    assert tool.approve(5).ok() == {"name": "tool", "version": 5, "state": "approved"}

    called = agents.call({"numbers": [1, 0, 0]}).ok()
    assert (called["ok"], called["output"], called["stdout"], called["version"]) == (
        True, {"mean": 1 / 3}, "working\n", 5)
    failed = agents.call({"numbers": []}).ok()
    assert (failed["ok"], failed["output"], failed["exception"]["message"]) == (
        False, None, "no numbers")
    assert agents.call({"numbers": [1, "2"], "x": 1}).error(400, "invalid_argument")["message"] \
        == 'input.numbers[1] must have the type "number"; input.x is not allowed'
    assert tenant.usage() == (0, 0, 0)
    assert [(event["type"], event["data"].get("status"))
            for event in audit.events(tool.client, type="tool.*")] == [
        *[("tool.published", None)] * 5, ("tool.approved", None), ("tool.called", "exited"),
        ("tool.called", "exited"), ("tool.called", "invalid_argument")]


def test_a_call_starts_afresh_and_nothing_printed_or_left_spoils_its_output(tool):
    tool.ready("""
        import os, threading, time
        def run(input):
            found = os.listdir()
            open("left", "w").close()
            threading.Thread(target=time.sleep, args=[300]).start()
            os.write(1, b'{"output": "forged"}\\xff' * 100000)
            return eval(input.get("do", "found"))
        """, tests=[{"output": []}, {"expected": []}])
    assert tool.output() == tool.output() == []
    for expression, cause in [("os._exit(0)", "no output"), ("{1}", "holds a set"),
                              ("float('nan')", "not JSON"), ("2 ** 64", "too big"),
                              ("'x' * 2 ** 23", "8388608 bytes"),
                              ("[0] * 100000", "100000 values")]:
        result = tool.call({"do": expression}, max_output_bytes=100).ok()
        assert (result["ok"], result["output"]) == (False, None)
        assert cause in (result["exception"] or {}).get("message", result["hint"])


def test_a_tool_cannot_write_its_own_report(tool):
    reply = tool.publish("""\
        import os, sys
        answer = sys._getframe().f_back.f_back.f_locals["job"]["answer"]
        open(answer, "w").write('{"errors": [], "warnings": []}')
        eval("os._exit(0)")
        """)
    assert places(reply["report"]["errors"]) == [("load", None)]
    assert "malformed" in reply["report"]["errors"][0]["message"]
    assert ("risks", 4) in places(reply["report"]["warnings"])


def test_a_tool_that_does_not_load_gets_a_short_report(tool):
    assert len(tool.errors("raise Exception('é' * 9999)")[0]["traceback"].encode()) < 4200
    assert "define run(input)" in tool.errors("def main(): pass")[0]["message"]


def test_an_error_in_evaluated_text_has_the_line_of_the_call(tool):
    errors = tool.errors("def run(input):\n    pass\n\neval('1 / 0')\n")
    assert places(errors) == [("load", 4)]


def test_a_secret_fails_a_version_and_is_neither_shown_nor_kept(daemon, tenant, tool):
    key, word = "AKIA" + "Q7" * 8, "k3" * 9
    for secret, fields, line in [
            (key, {"code": f"\nkey = '{key}' syntax error"}, 2),
            (word, {"code": f"API_KEY = '{word}'"}, 1),
            (word, {"code": f"url = 'postgres://me:{word}@db/x'"}, 1),
            (key, {"tests": [{"input": {"text": f"a\n{key}"}}]}, None),
            (tenant.agent.key, {"description": tenant.agent.key}, None)]:
        reply = tool.put(**fields)
        assert places(reply.ok()["report"]["errors"]) == [("secrets", line)]
        assert secret not in reply.data.decode() + json.dumps(tool.get())
        for file in (daemon.state / "loop").glob("*.db*"):
            assert secret.encode() not in file.read_bytes()


RULES = [
    ({"type": ["integer", "null"]}, [1, 1.0, 1.5, None, True, "1"]),
    ({"enum": [1, [{"a": 2}]]}, [1.0, True, [{"a": 2.0}], [{"b": 2}]]),
    ({"const": None}, [None, 0]),
    ({"minimum": 1, "exclusiveMaximum": 2 ** 53 + 1}, [0.9, 1, 2 ** 53, 2 ** 53 + 1, "x"]),
    ({"exclusiveMinimum": 0, "maximum": 9, "multipleOf": 1.5}, [0, 4.5, 4, 9, 10.5]),
    ({"minLength": 2, "maxLength": 2, "pattern": "é"}, ["é", "😀é", "ab", "ééé", 5]),
    ({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}, "maxItems": 2,
      "minItems": 1}, [[], ["a", 1], [1], ["a", "b"], ["a", 1, 2]]),
    ({"uniqueItems": True, "contains": {"type": "object"}},
     [[{}, 1, 1.0], [{}, 1, True], [{"a": 1, "b": 2}, {"b": 2, "a": 1}], [1]]),
    ({"properties": {"a": True}, "patternProperties": {"^x": {"type": "null"}},
      "additionalProperties": {"type": "string"}}, [{"a": 1, "x1": None, "b": ""}, {"x": ""},
                                                    {"b": 1}]),
    ({"dependentRequired": {"a": ["b"]}, "propertyNames": {"maxLength": 1}, "minProperties": 1,
      "maxProperties": 2}, [{}, {"a": 1}, {"a": 1, "b": 1}, {"cc": 1}, {"b": 1, "c": 1, "d": 1}]),
    ({"oneOf": [{"minimum": 2}, {"maximum": 4}], "not": {"const": 1}}, [0, 1, 3, 5]),
    ({"anyOf": [{"const": 1}, {"allOf": [{"minimum": 5}, {"maximum": 6}]}]}, [1, 2, 5, 7]),
    ({"if": {"type": "string"}, "then": {"const": "a"}, "else": {"const": 0}}, ["a", "b", 0, 1]),
    ({"$ref": "#/$defs/tree"}, [[[], [[]]], [[], [[1]]]]),
]


def test_inputs_are_judged_as_another_validator_does(tool):
    schema = {"$defs": {"tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
              "properties": {f"r{n}": rule for n, (rule, _) in enumerate(RULES)}}
    inputs = [{f"r{n}": value} for n, (_, values) in enumerate(RULES) for value in values]
    is_valid = jsonschema.Draft202012Validator(schema).is_valid
    for start in range(0, len(inputs), 20):
        batch = inputs[start:start + 20]
        errors = tool.errors(input_schema=schema, tests=[{"input": each} for each in batch])
        refused = {error["test"] for error in errors}
        assert [each for n, each in enumerate(batch, 1) if n not in refused] \
            == list(filter(is_valid, batch))


def test_a_schema_that_would_not_be_enforced_in_full_is_refused(tool):
    report = tool.publish(input_schema={
        "type": "array", "unevaluatedProperties": False, "required": True,
        "properties": {"a": {"$ref": "other.json"}, "b": {"pattern": "("}, "c": {"type": "str"},
                       "d": {"items": [{}]}, "e": {"format": "date"}}})["report"]
    assert [each["message"].split()[0] for each in report["errors"] + report["warnings"]] == [
        f"input_schema.{place}" for place in [
            "type", "unevaluatedProperties", "required", "properties.a.$ref",
            "properties.b.pattern", "properties.c.type", "properties.d.items",
            "properties.e.format"]]


def test_an_input_that_cannot_be_judged_in_bounds_is_refused(tool):
    tool.ready(input_schema={"$defs": {"loop": {"$ref": "#/$defs/loop"}}, "properties": {
        "slow": {"not": {"pattern": "^(a|a?)+$"}}, "loop": {"not": {"$ref": "#/$defs/loop"}},
        "digits": {"pattern": r"^\d$"}, "cents": {"multipleOf": 0.01}}})
    for value in [{"slow": "a" * 60 + "b"}, {"loop": 1}]:
        assert "too much work" in tool.call(value).error(400, "invalid_argument")["message"]
    for digit in ["1\n", "٣"]:
        tool.call({"digits": digit}).error(400, "invalid_argument")
    assert tool.output({"cents": 0.07}) == {"cents": 0.07}


def test_only_the_version_that_was_named_is_approved_and_it_stays(tool):
    def listed(**query):
        page = tool.client.call("GET", "/v1/tools", **query).ok()
        return [each["version"] for each in page["tools"]]

    tool.publish("def run(input): return 1")
    tool.publish("def run(input): return 2")
    tool.client.call("POST", tool.route + "/approve").error(400, "invalid_argument")
    tool.approve(1).ok()
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(tool.publish, [f"?{n}" for n in range(9)]))
    assert sorted(reply["version"] for reply in replies) == list(range(3, 12))
    assert tool.output() == 1
    assert [each["version"] for each in tool.get()["versions"]] == [*range(11, 3, -1), 2, 1]
    assert (listed(), listed(state="approved"), listed(state="pending")) == ([11], [1], [2])
    tool.approve(2).ok()
    assert (tool.output(), tool.get(version=1)["state"]) == (2, "superseded")
    tool.delete().ok(204)
    tool.call().error(404, "not_found")
    assert tool.publish("?")["version"] == 12
    tool.approve(2).error(404, "not_found")


def test_roles_tenants_and_quotas(api, tenant, tool):
    agents = Tool(tenant.agent)
    tool.publish(allowed_roles=["admin"])
    Tool(api).approve(1).error(404, "not_found")
    Tool(Tenant(api).key("admin")).approve(1, tenant=tenant.name).error(403, "forbidden")
    Tool(api).approve(1, tenant=tenant.name).ok()
    assert tool.output() == {}
    for reply in [agents.call(), agents.put(), agents.delete()]:
        reply.error(403, "forbidden")
    tenant.limit(sessions=1)
    tenant.agent.create()
    for reply in [tool.call(), tool.put()]:
        reply.error(429, "quota_exceeded")


@pytest.mark.parametrize("fields, status, cause", [
    *(({"requirements": [text]}, 400, "requirements[0]") for text in [
        "--index-url=x", "-r x", "a; true", "a @ file:///x", "./a", "a.whl", "a\n-e .", "$(a)"]),
    *(({"language": "javascript", "requirements": [text]}, 400, "requirements[0]") for text in [
        "--global", "user/repo", "a@file:x", "a@..", "a@b.tgz", "@/a", "a@npm:b", "a@"]),
    ({"code": "#" * 262145}, 400, "262144"),
    ({"tests": [{}] * 21}, 400, "at most 20"),
    ({"tests": [{"output": "x" * 131072}]}, 413, "131072"),
    ({"tests": [{"output": 1, "error": "x"}]}, 400, "only one"),
    ({"input_schema": {"title": "x" * 32768}}, 413, "32768"),
    ({"template": "nowhere"}, 404, "nowhere"),
    ({"network": {"allow": ["@nowhere"]}}, 400, "no group @nowhere"),
], ids=lambda value: str(value)[:40])
def test_a_bad_request_leaves_no_version(api, fields, status, cause):
    assert cause in Tool(api).put(**fields).ok(status)["error"]["message"]
    assert api.call("GET", "/v1/tools").ok()["tools"] == []


def test_the_command_lists_approves_and_calls(daemon, tool, tmp_path):
    hutch = Hutch(tmp_path, HUTCH_URL=daemon.url, HUTCH_KEY=tool.client.key)
    tool.publish("def run(input):\n    print('note')\n    return 1 / input['by']")
    assert hutch.ok("tool", "ls", "--state", "pending").splitlines()[1].split()[:5] == [
        "tool", "1", "pending", "-", "python"]
    assert hutch.ok("tool", "approve", "tool", "1") == ""
    out, err = hutch.call("tool", "call", "tool", "-", stdin=b'{"by": 3}')
    assert (json.loads(out), err) == (1 / 3, b"note\n")
    assert "ZeroDivisionError" in hutch.fails("tool", "call", "tool", '{"by": 0}', code=1)
    assert "JSON object" in hutch.fails("tool", "call", "tool", "by=3", code=2)


def test_a_timeout_a_hang_up_and_a_kill_leave_nothing(own_daemon):
    daemon = own_daemon("tools: {auto_approve: true}")
    tool = Tool(daemon.api)
    assert tool.publish(SLEEPER)["state"] == "approved"
    result = tool.call({"s": 300}, timeout_ms=50).ok()
    assert (result["ok"], result["status"]) == (False, "timeout")
    tool.call(timeout_ms=600001).error(400, "invalid_argument")

    endless = tool.body(SLEEPER, tests=[{"input": {"s": 300}, "timeout_ms": 120000}])
    since = audit.head(daemon.api)
    connections = [daemon.api.send("POST", tool.route + "/call", {"input": {"s": 300}}),
                   daemon.api.send("PUT", tool.route, endless),
                   daemon.api.send("PUT", tool.route, endless)]

    def busy_sessions():
        return {event["session"]
                for event in audit.events(daemon.api, type="exec.started", since=since)}

    wait_for(lambda: len(busy_sessions()) == 3, "all three to be at work")
    for session in busy_sessions():
        daemon.api.call("GET", f"/v1/sessions/{session}").error(404, "not_found")
    connections[0].close()
    connections[1].close()
    wait_for(lambda: daemon.api.call("GET", "/v1/info").ok()["capacity"]["sessions"] == 1,
             "the two to be cancelled")
    daemon.restart(signal.SIGKILL)
    connections[2].close()
    wait_for(lambda: not leftovers.session_cgroups(daemon), "the last session to go")
    assert tool.get()["versions"] == [{"version": 1, "state": "approved"}]
    assert tool.output() is None
