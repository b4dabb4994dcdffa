"""Each file of cases in console/, in Chromium, with a daemon of its own."""

import contextlib
import http.server
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE

CASES = Path(__file__).with_name("console")
SOURCE = Path(__file__).parents[2] / "src" / "console"
FILES = sorted(path.name.removesuffix(".test.mjs") for path in CASES.glob("*.test.mjs"))
PASSED_ON = ["HUTCH_SCREENSHOTS", "HUTCH_CASE"]


@contextlib.contextmanager
def remote_control(daemon):
    """Gives the URL of a server through which the cases stop, start and configure the daemon."""
    def configure(text):
        daemon.config_path.write_bytes(text)
        daemon.reload()

    orders = {"/stop": lambda _: daemon.stop(), "/kill": lambda _: daemon.stop(signal.SIGKILL),
              "/start": lambda _: daemon.running or daemon.start(), "/configure": configure}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            orders[self.path](self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_cases(runtimes, daemon, path):
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with remote_control(daemon) as control:
        runtimes.node_tests(daemon.api, path, CHROMIUM=chromium,
                            HUTCH_CONTROL=control, HUTCH_BUILD=BUILD, HUTCH_TEST_PATIENCE=PATIENCE,
                            HUTCH_CONSOLE=SOURCE,
                            **{key: os.environ[key] for key in PASSED_ON if key in os.environ})


@pytest.mark.parametrize("name", FILES)
def test_console(runtimes, own_daemon, name):
    config = CASES / f"{name}.yaml"
    daemon = own_daemon(config.read_text() if config.exists() else None)
    run_cases(runtimes, daemon, f"console/{name}.test.mjs")
