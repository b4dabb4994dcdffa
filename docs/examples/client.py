"""Uses a session with only the standard library: a file, cells with state, and a stream."""

import json
import os
import urllib.error
import urllib.request
from http.client import HTTPResponse
from typing import Any

URL = os.environ.get("HUTCH_URL", "http://localhost:7420")
HEADERS = {"Authorization": "Bearer " + os.environ["HUTCH_KEY"]}


def send(method: str, route: str, body: bytes = b"") -> HTTPResponse:
    request = urllib.request.Request(f"{URL}/v1/{route}", body, HEADERS, method=method)
    try:
        reply: HTTPResponse = urllib.request.urlopen(request)
    except urllib.error.HTTPError as refusal:
        raise RuntimeError(json.load(refusal)["error"]["message"]) from None
    return reply


def post(route: str, **fields: Any) -> Any:
    with send("POST", route, json.dumps(fields).encode()) as reply:
        return json.load(reply)


session = "sessions/" + post("sessions")["id"]
try:
    send("PUT", f"{session}/files?path=numbers.txt", b"3 4 5").close()

    post(f"{session}/code", code="numbers = [int(n) for n in open('numbers.txt').read().split()]")
    print("sum:", post(f"{session}/code", code="sum(numbers)")["value"]["text/plain"])

    # A stream is one JSON object on each line, and the last is the result.
    command = {"command": "for n in $(cat numbers.txt); do echo item $n; done", "stream": True}
    with send("POST", f"{session}/exec", json.dumps(command).encode()) as lines:
        for event in map(json.loads, lines):
            if event["type"] == "stdout":
                print(event["data"], end="")
            elif event["type"] == "result":
                print("exit code:", event["exit_code"])
finally:
    send("DELETE", session).close()
