"""Loads a tool and calls its run(). src/core/tools/sandbox.h describes the job and the answer."""

from __future__ import annotations

import json
import os
import site
import sys
import types
from typing import Any

MAX_TEXT = 8000


class ToolError(Exception):
    """The tool does not keep the rules of tools."""


def cut(text: str) -> str:
    text = text.encode("utf-8", "replace").decode()
    half = MAX_TEXT // 2
    return text if len(text) <= MAX_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def describe(error: BaseException) -> dict[str, Any]:
    import traceback
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") != "tool":
        frames = frames.tb_next
    # What eval() runs has the tool's globals too, but lines of its own.
    lines = [line for frame, line in traceback.walk_tb(frames)
             if frame.f_globals.get("__name__") == "tool"
             and frame.f_code.co_filename == frame.f_globals.get("__file__")]
    text = "".join(traceback.format_exception(type(error), error, frames))
    return {"exception": {"name": cut(type(error).__name__), "message": cut(str(error)),
                          "traceback": cut(text), "line": lines[-1] if lines else None}}


def use_packages(directory: str) -> None:
    """They come before the image's, also for the programs that the tool starts."""
    if not os.path.isdir(directory):
        return
    sys.path.insert(0, directory)
    site.addsitedir(directory)
    for name, place in ("PYTHONPATH", directory), ("PATH", f"{directory}/bin"):
        os.environ[name] = os.pathsep.join(filter(None, [place, os.environ.get(name)]))


def load(directory: str, code: str) -> Any:
    """The file is there for tracebacks, and for the children that multiprocessing spawns."""
    module = sys.modules["tool"] = types.ModuleType("tool")
    module.__file__ = path = f"{directory}/tool.py"
    with open(path, "w", encoding="utf-8") as file:
        file.write(code)
    sys.path.insert(0, directory)
    use_packages(f"{directory}/packages")
    exec(compile(code, path, "exec", dont_inherit=True), vars(module))
    run = getattr(module, "run", None)
    if not callable(run):
        raise ToolError("the code must define run(input) at its top level")
    return run


async def wait_for(awaitable: Any) -> Any:
    return await awaitable


def to_plain(value: Any) -> Any:
    """NumPy's arrays and numbers are what a tool most often returns by accident."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def perform(job: dict[str, Any]) -> bytes:
    run = load(job["directory"], job["code"].lstrip("\ufeff"))
    output = run(job["input"]) if "input" in job else None
    if hasattr(output, "__await__"):
        import asyncio
        output = asyncio.run(wait_for(output))
    try:
        return json.dumps({"output": output}, allow_nan=False, ensure_ascii=False,
                          separators=(",", ":"), default=to_plain).encode()
    except (TypeError, ValueError) as error:
        raise ToolError(f"what run() returned is not JSON: {error}") from None


def main() -> None:
    job = json.loads(sys.stdin.buffer.read())
    os.makedirs(job["directory"], exist_ok=True)
    pid, code = os.getpid(), 0
    try:
        answer = perform(job)
    except BaseException as error:
        failure = describe(error)
        answer, code = json.dumps(failure).encode(), 1
        os.write(2, failure["exception"]["traceback"].encode())
    if os.getpid() == pid:
        with open(job["answer"], "wb") as file:
            file.write(answer)
    # A thread that the tool has left must not hold up the reply.
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)


main()
