"""envd's process.Process, frame by frame."""

import base64
import json
import struct

from e2b_control import call
from harness import Client

STREAM_TYPE = {"Content-Type": "application/connect+json"}


def frame(message, flags=0):
    data = message if isinstance(message, bytes) else json.dumps(message).encode()
    return struct.pack(">BI", flags, len(data)) + data


def encode(data):
    return base64.b64encode(data).decode()


class Stream:
    """The answer of a streaming call. `ending` is its last frame, once that has been read."""

    def __init__(self, connection):
        self.connection = connection
        self.response = connection.getresponse()
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["Content-Type"] == STREAM_TYPE["Content-Type"]
        self.ending = None

    def __iter__(self):
        return self

    def __next__(self):
        flags, size = struct.unpack(">BI", self.response.read(5))
        message = json.loads(self.response.read(size))
        if not flags:
            return message.get("event", message)
        assert (flags, self.response.read()) == (2, b"")
        self.ending = message
        self.close()
        raise StopIteration

    def close(self):
        self.response.close()
        self.connection.close()

    def started(self):
        self.pid = next(self)["start"]["pid"]
        return self

    def output(self):
        """Reads to the end, which must be the process's, and returns what it printed."""
        events = list(self)
        assert self.ending == {}
        self.end = events[-1]["end"]
        return b"".join(base64.b64decode(event.get("data", {}).get("stdout", ""))
                        for event in events)

    def refusal(self, code):
        list(self)
        assert self.ending["error"]["code"] == code, self.ending
        return self.ending["error"]["message"]


class Processes:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.client = Client(sandbox.control.api.port, None)

    def send(self, method, body, headers=None):
        return self.client.send("POST", f"/process.Process/{method}", body,
                                {**self.sandbox.headers, **STREAM_TYPE, **(headers or {})})

    def stream(self, method, body, headers=None):
        return Stream(self.send(method, body, headers))

    def unary(self, method, headers=None, **body):
        return call(self.client.port, "POST", f"/process.Process/{method}", body,
                    {**self.sandbox.headers, "Content-Type": "application/json", **(headers or {})})

    def try_start(self, script, headers=None, **fields):
        process = {"cmd": "bash", "args": ["-c", script]}
        return self.stream("Start", frame({"process": process, **fields}), headers)

    def start(self, script, headers=None, **fields):
        return self.try_start(script, headers, **fields).started()

    def connect(self, headers=None, **selector):
        return self.stream("Connect", frame({"process": selector}), headers)

    def type(self, data, **selector):
        return self.unary("SendInput", process=selector, input={"stdin": encode(data)})

    def list(self):
        return self.unary("List").ok()["processes"]
