"""E2B's control plane and a sandbox's own routes, called as its SDKs call them."""

from datetime import datetime

from harness import Client, Reply, Session


class Answer(Reply):
    def refusal(self, status):
        """Asserts the status, in the body too, and returns the message."""
        body = self.ok(status)
        assert body["code"] == status, body
        return body["message"]


def call(port, method, route, body=None, headers=None, **query):
    connection = Client(port, None).send(method, route, body, headers, **query)
    try:
        return Answer(connection.getresponse())
    finally:
        connection.close()


class Control:
    def __init__(self, api):
        self.api = api

    def call(self, method, route, body=None, headers=None, **query):
        return call(self.api.port, method, route, body,
                    {"X-API-KEY": self.api.key, **(headers or {})}, **query)

    def try_create(self, **fields):
        return self.call("POST", "/v2/sandboxes", {"templateID": "base", **fields})

    def create(self, **fields):
        return Sandbox(self, self.try_create(**fields).ok(201))

    def connect(self, sandbox_id, status=200, **fields):
        return Sandbox(self, self.call("POST", f"/v2/sandboxes/{sandbox_id}/connect",
                                       fields).ok(status))

    def ids(self, **query):
        return [item["sandboxID"] for item in self.call("GET", "/v2/sandboxes", **query).ok()]


class Sandbox:
    def __init__(self, control, record):
        self.control = control
        self.record = record
        self.id = record["sandboxID"]
        self.session = Session(control.api, self.id)
        self.headers = {"E2b-Sandbox-Id": self.id, "X-Access-Token": record["envdAccessToken"],
                        "E2B-Traffic-Access-Token": record["trafficAccessToken"]}

    def call(self, method, route="", body=None, **query):
        return self.control.call(method, f"/sandboxes/{self.id}{route}", body, **query)

    def info(self):
        return self.call("GET").ok()

    def end_at(self):
        return datetime.fromisoformat(self.info()["endAt"].replace("Z", "+00:00")).timestamp()

    def health(self):
        return call(self.control.api.port, "GET", "/health", headers=self.headers)

    def host(self, port):
        return f"{port}-{self.id}.{self.record['domain']}"

    def visit(self, port, path="/", method="GET", body=None, **headers):
        return call(self.control.api.port, method, path, body, {"Host": self.host(port), **headers})
