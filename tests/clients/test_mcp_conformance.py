"""Every server scenario of MCP's two conformance suites, and the official client for skills."""

import json
import re
import subprocess

import pytest

import skills
from harness import PATIENCE
from key_proxy import key_proxy

OLD, NEW = "@modelcontextprotocol/conformance", "conformance-2026"

# Each must pass in full, with at least this many checks of its own. None: OLD does not have it.
PASSING = {
    "server-initialize": (1, 2), "ping": (1, 1), "logging-set-level": (1, 1),
    "completion-complete": (1, 1), "tools-list": (1, 1), "resources-list": (1, 1),
    "prompts-list": (1, 1), "dns-rebinding-protection": (2, 2),
    "server-sse-multiple-streams": (1, 1), "server-session-lifecycle": (None, 3),
    "server-stateless": (None, 21), "caching": (None, 7), "http-header-validation": (None, 13),
    "sep-2164-resource-not-found": (None, 3), "sep-2640-skills-directory": (None, 6),
    "sep-2640-skills-enumeration": (None, 31), "sep-2640-skills-manifest": (None, 5),
    "input-required-result-unsupported-methods": (None, 1),
}

# The tool, prompt or resource that a server would have to have for the scenario's sake alone. Some
# of these pass without it, because its absence is an error. Those are not counted as passes.
NEEDS = {
    "tools-call-simple-text": "test_simple_text",
    "tools-call-image": "test_image_content",
    "tools-call-audio": "test_audio_content",
    "tools-call-embedded-resource": "test_embedded_resource",
    "tools-call-mixed-content": "test_multiple_content_types",
    "tools-call-with-logging": "test_tool_with_logging",
    "tools-call-error": "test_error_handling",
    "tools-call-with-progress": "test_tool_with_progress",
    "tools-call-sampling": "test_sampling",
    "tools-call-elicitation": "test_elicitation",
    "json-schema-2020-12": "json_schema_2020_12_tool",
    "elicitation-sep1034-defaults": "test_elicitation_sep1034_defaults",
    "elicitation-sep1330-enums": "test_elicitation_sep1330_enums",
    "server-sse-polling": "test_reconnection",
    "resources-read-text": "test://static-text",
    "resources-read-binary": "test://static-binary",
    "resources-templates-read": "test://template/123/data",
    "resources-subscribe": "test://watched-resource",
    "resources-unsubscribe": "test://watched-resource",
    "prompts-get-simple": "test_simple_prompt",
    "prompts-get-with-args": "test_prompt_with_arguments",
    "prompts-get-embedded-resource": "test_prompt_with_embedded_resource",
    "prompts-get-with-image": "test_prompt_with_image",
    "http-custom-header-server-validation": "tool with x-mcp-header",
    "tasks-lifecycle": "slow_compute",
    "tasks-capability-negotiation": "slow_compute",
    "tasks-wire-fields": "slow_compute",
    "tasks-request-state-removal": "slow_compute",
    "tasks-mrtr-input": "confirm_delete",
    "tasks-request-headers": "slow_compute",
    "tasks-dispatch-and-envelope": "failing_job",
    "tasks-required-task-error": "failing_job",
    "tasks-mrtr-composition": "test_tool_with_task",
    **{f"input-required-result-{scenario}": f"test_input_required_result_{tool}"
       for scenario, tool in {
           "basic-elicitation": "elicitation", "basic-sampling": "sampling",
           "basic-list-roots": "list_roots", "request-state": "request_state",
           "multiple-input-requests": "multiple_inputs", "multi-round": "multi_round",
           "missing-input-response": "elicitation", "non-tool-request": "prompt",
           "result-type": "elicitation", "tampered-state": "tampered_state",
           "capability-check": "capabilities", "ignore-extra-params": "elicitation",
           "validate-input": "elicitation"}.items()},
}

# The suite skips this one for every server, and sends nothing.
EMPTY = "tasks-status-notifications"

# The checks of server-stateless that need a test tool, and those that are only for a server that
# announces changes to its lists.
CHECK_NEEDS = {
    "sep-2575-server-rejects-undeclared-capability": "test_missing_capability",
    "sep-2575-missing-capability-http-400": "test_missing_capability",
    "sep-2575-http-server-no-independent-requests-on-stream": "test_streaming_elicitation",
    "sep-2575-server-no-log-without-loglevel": "test_logging_tool",
}
FOR_SUBSCRIPTIONS = {
    "sep-2575-server-sends-subscription-ack", "sep-2575-server-tags-subscription-id",
    "sep-2575-server-honors-notification-filter",
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
    "sep-2575-server-sends-tools-list-changed-on-subscription",
}

FILES = {"SKILL.md": skills.document(), "references/a b.md": "naïve\r\n".encode(),
         "scripts/run.sh": b"echo ran\n", "logo.bin": b"\0\xff"}


@pytest.fixture
def route(api):
    """Where there are skills and files, so that no list is empty."""
    skills.put(api, skills.tar(FILES)).ok()
    names = ["demo", *(name for name, skill in skills.listed(api).items() if skill["shared"])]
    assert len(names) > 1
    api.call("PUT", "/v1/templates/skilled", {"skills": names}).ok()
    session = api.create(volume="files")
    session.put("/mnt/user-data/outputs/a.txt", b"text")
    session.delete()
    yield "/mcp?template=skilled&volume=files"
    api.call("DELETE", "/v1/templates/skilled").ok(204)


def is_fine(check):
    if check["id"] in CHECK_NEEDS:
        return f"'{CHECK_NEEDS[check['id']]}'" in check["errorMessage"]
    return check["status"] in ("SUCCESS", "INFO") or \
        (check["status"] == "SKIPPED" and check["id"] in FOR_SUBSCRIPTIONS)


def count_passes(checks):
    return sum(check["status"] == "SUCCESS" and check["id"] != "wire-schema-valid"
               for check in checks)


@pytest.mark.parametrize("package, revision", [
    (OLD, None), (NEW, None), (NEW, "2025-06-18"), (NEW, "2025-11-25"), (NEW, "2026-07-28")])
def test_conformance(runtimes, api, route, tmp_path, package, revision):
    program = ["node", f"node_modules/{package}/dist/index.js"]
    listing = re.findall(r"^  - (\S+) \[(.*)\]$", runtimes.run(api, *program, "list", "--server"),
                         re.MULTILINE)
    wanted = {name for name, revisions in listing if not revision or revision in revisions}
    passing = {name: counts[package == NEW] for name, counts in PASSING.items() if name in wanted}
    assert wanted - set(passing) - set(NEEDS) - {EMPTY} == set()
    if (package, revision) == (NEW, None):
        assert wanted == {*PASSING, *NEEDS, EMPTY}

    with key_proxy(api) as (url, requests):
        done = subprocess.run(
            [*program, "server", "--url", url + route, "--suite", "all", "-o", tmp_path,
             *(["--spec-version", revision] if revision else [])], cwd=runtimes.directory,
            env=runtimes.environment(api), capture_output=True, text=True, timeout=300 * PATIENCE)
    results = {re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", path.parent.name)[1]:
               json.loads(path.read_text()) for path in tmp_path.glob("*/checks.json")}
    assert set(results) == wanted, done.stdout + done.stderr

    for name, least in passing.items():
        assert [check for check in results[name] if not is_fine(check)] == []
        assert count_passes(results[name]) >= least, name
    for name in wanted & set(NEEDS):
        assert NEEDS[name] in json.dumps(results[name]) or \
            any(f'"{NEEDS[name]}"'.encode() in request for request in requests), name
    assert all(check["status"] == "SKIPPED" for check in results.get(EMPTY, []))
    assert [check for checks in results.values() for check in checks
            if check["id"] == "wire-schema-valid" and check["status"] != "SUCCESS"] == []


def test_the_skills_client(runtimes, api, route):
    runtimes.node_tests(api, "mcp/skills.test.mjs", MCP_ROUTE=route,
                        SKILLS=",".join(sorted(skills.listed(api))))
