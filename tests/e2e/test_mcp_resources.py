"""MCP's resources, skills, prompts and completion."""

import base64
import hashlib

import pytest

import skills
from mcp_wire import STATEFUL, STATELESS, Mcp, live_sessions

INVALID_PARAMS, NO_RESOURCE = -32602, -32002
VOLUME = "file:///mnt/user-data"
SKILL_TEMPLATE = "skill://{name}/{+path}"
FILE_TEMPLATE = VOLUME + "/{+path}{?session}"
FILES = {"SKILL.md": skills.document(), "references/a b#é.md": b"text\r\n", "logo.png": b"\0\xff"}


def with_skills(api, *names, revision=STATEFUL):
    api.call("PUT", "/v1/templates/with-skills", {"skills": names}).ok()
    return Mcp(api, revision, template="with-skills")


@pytest.fixture
def publish(api):
    """Publishes skills, which are deleted after the test."""
    names = set()

    def put(name, body):
        names.add(name)
        return skills.put(api, body, name).ok()

    yield put
    api.call("DELETE", "/v1/templates/with-skills")
    for name in names:
        api.call("DELETE", f"/v1/skills/{name}").ok(204)


@pytest.fixture
def skilled(api, publish):
    publish("demo", skills.tar(FILES))
    publish("unheld", skills.document("unheld"))
    return with_skills(api, "demo")


@pytest.fixture
def stocked(api):
    mcp = Mcp(api, volume="stock")
    mcp.sh("cd /mnt/user-data/outputs; mkdir deep; printf '\\0\\377' > deep/b.bin;"
           "printf 'caf\\303\\251\\r\\n' > 'a b?%.txt'; echo private > /workspace/private")
    return mcp


def read(mcp, uri):
    content, = mcp.result("resources/read", {"uri": uri})["contents"]
    assert content["uri"] == uri
    return content["text"].encode() if "text" in content else base64.b64decode(content["blob"])


def pages(mcp, method, field, **params):
    found = [mcp.result(method, params)]
    while "nextCursor" in found[-1]:
        found.append(mcp.result(method, {**params, "cursor": found[-1]["nextCursor"]}))
    return [page[field] for page in found]


def complete(mcp, template, name, value, /, **context):
    return mcp.result("completion/complete", {
        "ref": {"type": "ref/resource", "uri": template}, "context": {"arguments": context},
        "argument": {"name": name, "value": value}})["completion"]


def test_files_in_the_volume(stocked):
    listed = {entry["name"]: entry for entry in stocked.result("resources/list")["resources"]}
    assert {name: (entry["mimeType"], entry["size"], read(stocked, entry["uri"]))
            for name, entry in listed.items()} == {
        "outputs/a b?%.txt": ("text/plain", 7, "café\r\n".encode()),
        "outputs/deep/b.bin": ("application/octet-stream", 2, b"\0\xff")}
    children, = pages(stocked, "resources/directory/read", "resources", uri=VOLUME + "/outputs/")
    assert {entry["name"]: entry["mimeType"] for entry in children} == \
        {"a b?%.txt": "text/plain", "deep": "inode/directory"}
    assert [entry["uriTemplate"] for entry in
            stocked.result("resources/templates/list")["resourceTemplates"]] == \
        [FILE_TEMPLATE, SKILL_TEMPLATE]


def test_a_uri_can_name_its_session(api, stocked):
    query = f"?session={stocked.session().id}"
    children, = pages(Mcp(api), "resources/directory/read", "resources",
                      uri=f"{VOLUME}/outputs/deep{query}")
    assert [read(Mcp(api), entry["uri"]) for entry in children] == [b"\0\xff"]
    assert "?volume=" in Mcp(api).error("resources/read", {"uri": VOLUME + "/a"})["message"]
    assert len(live_sessions(api)) == 1


def test_what_is_no_resource(api, stocked):
    stocked.sh("cd /mnt/user-data/outputs; ln -s /workspace/private link; mkfifo pipe")
    for uri in ["", "https://a.test/", "file:///workspace/private", VOLUME + "-other/a",
                VOLUME + "/missing", VOLUME + "/a%00", VOLUME + "/%ff", VOLUME + "/a?x=1",
                VOLUME + "/a?session=missing", "skill://", "skill://missing/SKILL.md"]:
        error = stocked.error("resources/read", {"uri": uri})
        assert (error["code"], error["data"]["uri"]) == (NO_RESOURCE, uri)
    for path in ["/../../workspace/private", "/%2e%2e/%2e%2e/workspace/private", "/outputs/link",
                 "/outputs/pipe", "/outputs"]:
        stocked.error("resources/read", {"uri": VOLUME + path})
    assert Mcp(api, STATELESS).error("resources/read", {"uri": "a:b"})["code"] == INVALID_PARAMS
    for method, params in [("resources/read", {}), ("resources/read", {"uri": 1}),
                           ("resources/list", {"cursor": 1}), ("skills/list", {"cursor": []}),
                           ("tools/list", {"cursor": "a"}), ("completion/complete", {})]:
        assert stocked.error(method, params)["code"] == INVALID_PARAMS


def test_a_resource_has_at_most_8_mib(stocked):
    stocked.sh("cd /mnt/user-data/outputs; truncate -s 8M most; truncate -s 8388609 over; >empty")
    assert read(stocked, VOLUME + "/outputs/most") == bytes(8 << 20)
    assert read(stocked, VOLUME + "/outputs/empty") == b""
    error = stocked.error("resources/read", {"uri": VOLUME + "/outputs/over"})
    assert error["data"]["code"] == "too_large" and "8 MiB" in error["message"]


def test_many_files_come_in_pages(stocked):
    stocked.sh("cd /mnt/user-data/outputs/deep; touch f{1000..2099}")
    for method, count in [("resources/list", 1102), ("resources/directory/read", 1101)]:
        found = pages(stocked, method, "resources", uri=VOLUME + "/outputs/deep")
        uris = [entry["uri"] for page in found for entry in page]
        assert (len(found), len(uris), len(set(uris))) == (2, count, count)
    offered = complete(stocked, FILE_TEMPLATE, "path", "outputs/deep/f")
    assert (len(offered["values"]), offered["hasMore"]) == (100, True)


def test_paths_are_completed(stocked):
    for typed, values in [("ou", ["outputs/"]), ("outputs/d", ["outputs/deep/"]),
                          ("outputs/deep/", ["outputs/deep/b.bin"]), ("missing/a", [])]:
        assert complete(stocked, FILE_TEMPLATE, "path", typed) == \
            {"values": values, "hasMore": False}
    assert stocked.error("completion/complete", {
        "ref": {"type": "ref/resource", "uri": FILE_TEMPLATE},
        "argument": {"name": "path", "value": "../../workspace/"}})["data"]["code"] == "forbidden"


def test_a_skill_is_served_without_a_session(api, skilled):
    entry, = skilled.result("skills/list")["skills"]
    assert entry["frontmatter"] == {"name": "demo", "description": "Does it."}
    assert skilled.result("skills/get", {"uri": "skill://demo/SKILL.md"})["skill"] == entry
    assert {read(skilled, file["uri"]): (file["digest"], file["size"])
            for file in entry["resources"]} == \
        {data: ("sha256:" + hashlib.sha256(data).hexdigest(), len(data)) for data in FILES.values()}
    assert [each["uri"] for each in skilled.result("resources/list")["resources"]] == [entry["uri"]]
    children, = pages(skilled, "resources/directory/read", "resources", uri="skill://demo")
    assert {each["name"]: each["mimeType"] for each in children} == \
        {"SKILL.md": "text/markdown", "logo.png": "image/png", "references": "inode/directory"}
    assert complete(skilled, SKILL_TEMPLATE, "name", "")["values"] == ["demo"]
    assert complete(skilled, SKILL_TEMPLATE, "path", "lo", name="demo")["values"] == ["logo.png"]
    assert complete(skilled, SKILL_TEMPLATE, "path", "", name="unheld")["values"] == []
    assert live_sessions(api) == []


def test_only_the_files_of_the_sessions_own_skills(skilled):
    for uri in ["skill://unheld/SKILL.md", "skill://demo/../unheld/SKILL.md", "skill://demo",
                "skill://demo/references", "skill://demo/%2e%2e/%2e%2e/admin.key",
                "skill://demo//SKILL.md", "skill://../SKILL.md"]:
        assert skilled.error("resources/read", {"uri": uri})["code"] == NO_RESOURCE, uri
        assert skilled.error("skills/get", {"uri": uri})["code"] == INVALID_PARAMS
    for uri in ["skill://unheld", "skill://demo/logo.png", "skill://demo/ref"]:
        assert skilled.error("resources/directory/read", {"uri": uri})["code"] == INVALID_PARAMS


def test_a_session_keeps_the_version_that_it_has(skilled, publish):
    skilled.session()
    publish("demo", skills.document(body="Changed.\n"))
    assert read(skilled, "skill://demo/SKILL.md") == FILES["SKILL.md"]


def test_many_skills_come_in_pages(api, publish):
    names = [publish(f"s{n:02}", skills.document(f"s{n:02}"))["name"] for n in range(18)]
    found = pages(with_skills(api, *reversed(names)), "skills/list", "skills")
    assert [[entry["frontmatter"]["name"] for entry in page] for page in found] == \
        [names[:16], names[16:]]


@pytest.mark.parametrize("body, words", [
    (b"No front matter.", "front matter"), (skills.document("Other Name"), "its name"),
    (skills.document("odd", "x" * 1025), "too long"),
    (skills.document("odd", "Use when: asked"), "YAML"),
    (skills.document("odd", "Fine.\nmetadata: {a: [1]}"), "metadata")])
def test_a_skill_that_the_extension_forbids_is_still_a_resource(api, publish, body, words):
    publish("odd", body)
    mcp = with_skills(api, "odd")
    assert mcp.result("skills/list")["skills"] == []
    assert words in mcp.error("skills/get", {"uri": "skill://odd/SKILL.md"})["message"]
    assert read(mcp, "skill://odd/SKILL.md") == body
    assert [prompt["name"] for prompt in mcp.result("prompts/list")["prompts"]] == ["odd"]


def test_each_skill_is_a_prompt(skilled):
    prompt, = skilled.result("prompts/list")["prompts"]
    assert (prompt["name"], prompt["description"]) == ("demo", "Does it.")
    assert len(skilled.result("prompts/get", {"name": "demo"})["messages"]) == 1
    got = skilled.result("prompts/get", {"name": "demo", "arguments": {"task": "Do %s"}})
    skill, task = (message["content"]["text"] for message in got["messages"])
    assert "/mnt/skills/demo" in skill and skill.strip().endswith("Body.") and task == "Do %s"
    for params in [{}, {"name": "unheld"}, {"name": "demo", "arguments": []},
                   {"name": "demo", "arguments": {"tusk": "a"}}]:
        assert skilled.error("prompts/get", params)["code"] == INVALID_PARAMS
