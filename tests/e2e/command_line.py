"""Runs the hutch command, always pointed at a daemon that a test started."""

import json
import os
import subprocess

from harness import BUILD, PATIENCE


class Hutch:
    def __init__(self, directory, **variables):
        assert "HUTCH_STATE_DIR" in variables or "HUTCH_URL" in variables
        self.directory = directory
        self.variables = {"PATH": os.environ["PATH"], **{k: str(v) for k, v in variables.items()}}

    def start(self, *words, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "umask": 0o022, **options}
        return subprocess.Popen([BUILD / "hutch", *words], cwd=self.directory, env=self.variables,
                                **options)

    def call(self, *words, code=0, stdin=b"", **options):
        """Asserts the exit code, and returns standard output and standard error."""
        with self.start(*words, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=120 * PATIENCE)
            finally:
                process.kill()
        assert process.returncode == code, (out[-2000:], err[-2000:])
        assert b"Sanitizer" not in err, err
        return out, err

    def ok(self, *words, **options):
        """Asserts success with nothing on standard error, and returns the output as text."""
        out, err = self.call(*words, **options)
        assert err == b""
        return out.decode()

    def fails(self, *words, code=125, **options):
        """Asserts a failure with no output, and returns the message."""
        out, err = self.call(*words, code=code, **options)
        assert out == b""
        return err.decode()

    def json(self, *words, **options):
        return json.loads(self.call("--json", *words, **options)[0])
