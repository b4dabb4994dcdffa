"""One tab of the shared Chromium, over its DevTools protocol."""

import http.client
import json
import time
from typing import Any, Dict, List, Optional

import websocket

PORT = 9222
SETTLE_S = 0.3


class Failure(Exception):
    """What the caller is told, with no traceback."""


def ask(route: str, method: str = "GET") -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=30)
    try:
        connection.request(method, "/json/" + route)
        return connection.getresponse().read()
    except OSError as error:
        raise Failure(f"the browser does not answer on port {PORT} ({error}). It runs in sessions "
                      "of the desktop template, and one that was closed comes back") from None
    finally:
        connection.close()


def tabs() -> List[Dict[str, str]]:
    """The one that was used last comes first."""
    return [target for target in json.loads(ask("list")) if target["type"] == "page"]


def new_tab() -> Dict[str, str]:
    return dict(json.loads(ask("new?about:blank", "PUT")))


class Tab:
    def __init__(self, target: Dict[str, str], timeout_s: float, accepts: bool) -> None:
        self.id = target["id"]
        self.timeout_s = timeout_s
        self.accepts = accepts
        self.is_loading = False
        self.last_id = 0
        self.socket = websocket.create_connection(
            target["webSocketDebuggerUrl"], timeout_s, suppress_origin=True, http_no_proxy=["*"])
        self.call("Page.enable")
        self.call("Page.bringToFront")

    def send(self, method: str, **params: Any) -> int:
        self.last_id += 1
        self.socket.send(json.dumps({"id": self.last_id, "method": method, "params": params}))
        return self.last_id

    def receive(self, deadline: float) -> Optional[Dict[str, Any]]:
        self.socket.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            message: Dict[str, Any] = json.loads(self.socket.recv())
        except websocket.WebSocketTimeoutException:
            return None
        except (websocket.WebSocketException, ConnectionError, ValueError):
            raise Failure("the tab was closed") from None
        event, params = message.get("method"), message.get("params", {})
        if event == "Page.javascriptDialogOpening":
            # Only a connection that saw it open can answer it.
            accept = self.accepts or params["type"] == "alert"
            print(f"dialog ({'accepted' if accept else 'cancelled'}): {params['message']}")
            self.send("Page.handleJavaScriptDialog", accept=accept,
                      promptText=params.get("defaultPrompt", ""))
        elif event in ("Page.frameStartedLoading", "Page.frameStoppedLoading"):
            if params["frameId"] == self.id:
                self.is_loading = event == "Page.frameStartedLoading"
        return message

    def call(self, method: str, **params: Any) -> Any:
        sent, deadline = self.send(method, **params), time.monotonic() + self.timeout_s
        while time.monotonic() < deadline:
            message = self.receive(deadline) or {}
            if message.get("id") == sent and "error" in message:
                raise Failure(message["error"]["message"])
            if message.get("id") == sent:
                return message["result"]
        raise Failure(f"the page did not answer in {self.timeout_s:g} s. It may be busy or show a "
                      "dialog: look at the screen")

    def evaluate(self, script: str, by_value: bool = True) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=by_value,
                          awaitPromise=True, userGesture=True)
        if "exceptionDetails" in reply:
            thrown = reply["result"]
            raise Failure(str(thrown.get("description", thrown.get("value"))).split("\n    at ")[0])
        return reply["result"].get("value" if by_value else "objectId")

    def settle(self) -> None:
        """Gives the page a moment to start loading another, and then waits for that."""
        began = time.monotonic()
        while True:
            deadline = began + (self.timeout_s if self.is_loading else SETTLE_S)
            if time.monotonic() >= deadline:
                break
            self.receive(deadline)
        if self.is_loading:
            print(f"note: the page is still loading after {self.timeout_s:g} s")
