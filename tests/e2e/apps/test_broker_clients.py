"""Stock clients, unchanged in a session, through the broker."""

import base64
import json
import shlex
import shutil
import threading
import urllib.parse
import zlib

import pytest

from certificates import SERVER, Certificate
from harness import BUILD, PATIENCE, SANITIZED, wait_for
from upstreams import BROKER, Server, configuration, places_with

KEYS = {"anthropic": "sk-ant-the-real-0ne-4711", "openai": "sk-proj-the-real-0ne-0815"}
AWKWARD = ["a b", "a+b=c&d", "(1)!*'~", "100%", "%41", "ü/日本語/😀", "q?x#y", "a;b:c,@$", "a\\b.."]

MODELS = """
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
const messages = [{ role: "user", content: "Hello" }];
await new Anthropic().messages.stream({ model: "m", max_tokens: 9, messages })
    .on("text", (text) => console.log(text)).finalMessage();
const stream = await new OpenAI().chat.completions.create({ model: "m", messages, stream: true });
for await (const chunk of stream) console.log(chunk.choices[0].delta.content);
console.log("end");
setInterval(() => {}, 1000);
"""

STORAGE = """
import * as s3 from "@aws-sdk/client-s3";
import { strictEqual } from "node:assert";
import { createReadStream } from "node:fs";
const client = new s3.S3(), Bucket = "work", keys = JSON.parse(process.env.KEYS);
const read = async (Key) => (await client.getObject({ Bucket, Key })).Body.transformToString();
for (const Key of keys) {
    await client.putObject({ Bucket, Key, Body: Key, Metadata: { a: "x  y", "a-b": "z" } });
    strictEqual(await read(Key), Key);
    const page = await client.listObjectsV2({ Bucket, Prefix: Key, MaxKeys: 1 });
    strictEqual(page.Contents[0].Key, Key);
}
await client.copyObject({ Bucket, Key: "copy", CopySource: "work/a%20b" });
strictEqual(await read("copy"), "a b");
await client.putObject({ Bucket, Key: "stream", Body: createReadStream("numbers") });
const Key = "parts", { UploadId } = await client.createMultipartUpload({ Bucket, Key });
const { ETag } = await client.uploadPart({ Bucket, Key, UploadId, PartNumber: 1, Body: "part" });
await client.completeMultipartUpload({ Bucket, Key, UploadId,
    MultipartUpload: { Parts: [{ ETag, PartNumber: 1 }] } });
strictEqual(await read(Key), "part");
"""


def with_sdks(session):
    session.put("sdks.tar", (BUILD / "sdks.tar").read_bytes())
    session.sh("tar xf sdks.tar && rm sdks.tar")
    return session


def anthropic_events(words):
    usage = {"input_tokens": 1, "output_tokens": 1}
    for event in [
        {"type": "message_start", "message": {"id": "1", "type": "message", "role": "assistant",
                                              "content": [], "model": "m", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}}
          for word in words),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]:
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def openai_events(words):
    for word in words:
        yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': word}}]})}\n\n"
    yield "data: [DONE]\n\n"


def test_model_clients_stream_and_never_hold_the_key(own_daemon, tmp_path):
    turn = threading.Semaphore(0)
    apis = {"/v1/messages": ("x-api-key", KEYS["anthropic"], anthropic_events),
            "/v1/chat/completions": ("Authorization", f"Bearer {KEYS['openai']}", openai_events)}

    def model(request):
        header, key, stream = apis[request.path]
        if not json.loads(request.body())["stream"] or request.headers.get_all(header) != [key]:
            return request.reply(b"{}", 401)
        request.begin(200, {"Content-Type": "text/event-stream", "X-Key": key})
        for event in stream(["first", key.split()[-1]]):
            request.chunk(event.encode())
            if "first" in event:
                turn.acquire(timeout=120 * PATIENCE)
        request.chunk(b"")

    ca = Certificate(tmp_path, "ca")
    for name, key in KEYS.items():
        (tmp_path / name).write_text(key + "\n")
    with Server(model, ca.issue("server", SERVER)) as server:
        common = {"url": server.url, "ca_file": ca.path}
        daemon = own_daemon(configuration(
            {"name": "anthropic", **common, "secret_file": tmp_path / "anthropic",
             "header": {"name": "x-api-key"},
             "env": {"ANTHROPIC_BASE_URL": "{url}", "ANTHROPIC_API_KEY": "placeholder"}},
            {"name": "openai", **common, "secret_file": tmp_path / "openai",
             "header": {"name": "Authorization", "prefix": "Bearer"},
             "env": {"OPENAI_BASE_URL": "{url}/v1", "OPENAI_API_KEY": "placeholder"}}))
        session = with_sdks(daemon.api.create(credentials=list(KEYS)))
        session.put("models.mjs", MODELS.encode())
        session.call("POST", "/processes", {"command": "node models.mjs >out 2>&1"}).ok(201)
        masked = ["*" * len(key) for key in KEYS.values()]
        lines = ["first", masked[0], "first", masked[1], "end"]
        for count in (1, 3, 5):
            wait_for(lambda: session.exec("cat out")["stdout"].split() == lines[:count],
                     f"{count} lines", 60)
            turn.release()
    assert places_with(daemon, session, b"upstream/anthropic") >= {"node", "hutch-init"}
    assert places_with(daemon, session, *(key.encode() for key in KEYS.values())) == set()
    assert not any(key in session.sh("env") + daemon.log for key in KEYS.values())


@pytest.fixture
def storage(own_daemon, minio):
    """A session with the upstream s3, which may use the bucket `work` and not `private`."""
    minio.make_bucket("work")
    minio.make_bucket("private")
    (minio.directory / "secret").write_text(minio.secret)
    daemon = own_daemon(configuration({
        "name": "s3", "url": minio.url, "secret_file": minio.directory / "secret",
        "sigv4": {"access_key_id": minio.key_id, "region": minio.region, "service": "s3"},
        "paths": ["/work/**"],
        "env": {"AWS_ENDPOINT_URL_S3": "{url}", "AWS_REGION": "eu-north-1",
                "AWS_ACCESS_KEY_ID": "placeholder", "AWS_SECRET_ACCESS_KEY": "placeholder",
                "AWS_SESSION_TOKEN": "placeholder"}}))
    session = daemon.api.create(credentials=["s3"], env={"KEYS": json.dumps(AWKWARD)})
    session.daemon = daemon
    return session


def stored(minio, key):
    status, body = minio.call("GET", "/work/" + urllib.parse.quote(key))
    assert status == 200, body
    return body


def test_the_aws_sdk_with_awkward_keys(storage, minio):
    with_sdks(storage).put("storage.mjs", STORAGE.encode())
    storage.sh("seq 100000 >numbers && node storage.mjs")
    assert [stored(minio, key).decode() for key in AWKWARD] == AWKWARD
    assert stored(minio, "stream") == storage.read("numbers")


def test_rclone(storage, minio):
    if not shutil.which("rclone", path="/usr/bin"):
        pytest.skip("rclone is not installed")
    for key in AWKWARD:
        storage.put(f"up/{key}", key.encode())
    storage.sh("""set -e; head -c 12000000 /dev/urandom >up/large
        export RCLONE_S3_ENDPOINT=$AWS_ENDPOINT_URL_S3 RCLONE_S3_ENV_AUTH=true \\
            RCLONE_S3_PROVIDER=Minio RCLONE_S3_UPLOAD_CUTOFF=5M RCLONE_RETRIES=1
        rclone copy up :s3:work; rclone copy :s3:work down; diff -r up down""")
    assert stored(minio, "a+b=c&d") == b"a+b=c&d"


def test_requests_that_no_sdk_has_tidied(storage, minio):
    def curl(target, options=""):
        url = shlex.quote(f"{BROKER}/s3{target}")
        text = storage.sh(f"curl -sSg -w '%{{http_code}}' {options} {url}")
        return int(text[-3:]), text[:-3]

    assert curl("/work/a+b=(c)%2fd", "-X PUT -d raw")[0] == 200
    assert stored(minio, "a+b=(c)/d") == b"raw"
    assert "<KeyCount>1<" in curl("/work?prefix=a%2Bb=(c)/&list-type=2&X-Amz-Signature=0")[1]
    assert curl("/work/x?uploads", "-X POST")[0] == 200
    minio.call("PUT", "/private/x", b"hidden")
    for source in ["private/x", "/work/../private/x"]:
        status, text = curl("/work/x", f"-X PUT -H 'x-amz-copy-source: {source}'")
        assert status in (400, 403) and "x-amz-copy-source" in json.loads(text)["error"]["message"]

    # The SDKs for Java and MinIO's own sign each chunk when they speak plain HTTP.
    signature = "0" * 64
    checksum = base64.b64encode(zlib.crc32(b"hello").to_bytes(4, "big")).decode()
    trailer = f"x-amz-checksum-crc32:{checksum}\r\nx-amz-trailer-signature:{signature}\r\n"
    for suffix, end, length, status in [("", "", 5, 200), ("-TRAILER", trailer, 5, 200),
                                        ("", "", 4, 400)]:
        storage.put("body", (f"5;chunk-signature={signature}\r\nhello\r\n"
                             f"0;chunk-signature={signature}\r\n{end}\r\n").encode())
        reply = curl(f"/work/chunks{suffix}",
                     f"-T body -H x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD{suffix} "
                     f"-H x-amz-decoded-content-length:{length} -H content-encoding:aws-chunked "
                     + ("-H x-amz-trailer:x-amz-checksum-crc32" if suffix else ""))
        assert reply[0] == status, reply
        assert stored(minio, f"chunks{suffix}") == b"hello"


def test_a_gibibyte_with_flat_memory(storage):
    url = f"{BROKER}/s3/work/large"
    storage.sh(f"echo start >large; curl -sf -T large {url}; truncate -s 1G large; "
               "printf end | dd of=large bs=1 seek=1073741821 conv=notrunc")
    before_kb = storage.daemon.memory_kb("VmHWM")
    storage.sh(f"curl -sSf -T large {url} && curl -sSf {url} | cmp - large", timeout_ms=0)
    grown_kb = storage.daemon.memory_kb("VmHWM") - before_kb
    print(f"the daemon's peak grew by {grown_kb} KiB")
    assert SANITIZED or grown_kb < 8192
