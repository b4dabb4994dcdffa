"""The steps of publishing that run nothing of the tool or of its packages.
src/core/tools/sandbox.h describes the job and the answer."""

from __future__ import annotations

import ast
import importlib.util
import json
import os
import subprocess
import sys
import traceback
from typing import Any, Dict, Iterator

Job = Dict[str, Any]
Finding = Dict[str, Any]

MAX_FINDINGS = 50
MAX_TEXT = 4000

# --only-binary does not hold for a dependency that a wheel names by its URL. But pip builds only in
# other processes.
PIP = """
import runpy, sys
def refuse(event, _):
    if event == "subprocess.Popen":
        raise PermissionError("a tool can have only wheels, and nothing that must be built")
sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""

# A name stands for all that is under it, and one that ends with "*" for all that start so.
RISKS = {
    "runs text as code": "eval exec compile __import__ importlib.import_module runpy",
    "starts other programs": "subprocess pty os.system os.popen os.exec* os.spawn* os.posix_spawn* "
                             "os.fork* asyncio.create_subprocess*",
    "uses the network": "socket urllib.request http.client requests httpx aiohttp urllib3 ftplib "
                        "smtplib asyncio.open_connection",
    "can run code that is hidden in data": "pickle.load* marshal.load* shelve yaml.load "
                                           "yaml.unsafe_load",
    "calls native code": "ctypes cffi",
    "deletes files": "shutil.rmtree os.remove* os.unlink os.rmdir",
    "reads the session's variables": "os.environ* os.getenv*",
}


def finding(check: str, line: int | None, message: str, **more: str) -> Finding:
    return {"check": check, "line": line or None, "message": message[:MAX_TEXT],
            **{name: text[-MAX_TEXT:] for name, text in more.items()}}


def risk_of(name: str) -> str | None:
    for risk, names in RISKS.items():
        for known in names.split():
            if (name + ".").startswith(known[:-1] if known.endswith("*") else known + "."):
                return risk
    return None


def imported_names(tree: ast.AST) -> dict[str, str]:
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update({alias.asname: alias.name for alias in node.names if alias.asname})
        elif isinstance(node, ast.ImportFrom):
            names.update({alias.asname or alias.name: f"{node.module}.{alias.name}"
                          for alias in node.names})
    return names


def full_name(node: ast.AST, names: dict[str, str]) -> str:
    if isinstance(node, ast.Attribute):
        return f"{full_name(node.value, names)}.{node.attr}"
    return names.get(node.id, node.id) if isinstance(node, ast.Name) else "?"


def find_risks(tree: ast.AST) -> Iterator[Finding]:
    names = imported_names(tree)
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Call, ast.Subscript)):
            name = full_name(node.func if isinstance(node, ast.Call) else node.value, names)
            found.add((node.lineno, name[9:] if name.startswith("builtins.") else name))
    for line, name in sorted(found):
        if risk_of(name):
            yield finding("risks", line, f"{name} {risk_of(name)}")


def scan(job: Job) -> tuple[list[Finding], list[Finding]]:
    try:
        tree = ast.parse(job["code"], "tool.py")
        compile(tree, "tool.py", "exec", dont_inherit=True)
        return [], list(find_risks(tree))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        message = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        if job["code"].lstrip().startswith("```"):
            message += ". Send the code without its Markdown fence"
        text = "".join(traceback.format_exception_only(type(error), error))
        return [finding("syntax", getattr(error, "lineno", None), message, traceback=text)], []


def install(job: Job) -> tuple[list[Finding], list[Finding]]:
    """Only wheels, since building from source would run a package's code."""
    pip = subprocess.run(
        [sys.executable, "-c", PIP, "install", "--target", f"{job['directory']}/packages",
         "--only-binary", ":all:", "--no-input", "--no-cache-dir", "--disable-pip-version-check",
         "--retries", "2", "--quiet", "--", *job["requirements"]],
        cwd=job["directory"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if pip.returncode == 0:
        return [], []
    return [finding("requirements", None, "pip could not install the requirements. Each needs a "
                    "wheel, from a place that the tool's network or template gives it",
                    stderr=pip.stdout)], []


def find_imports(node: ast.AST, optional: bool = False) -> Iterator[tuple[int, str, bool]]:
    """One that stands under `try` or `if` may be meant to fail, or never be reached."""
    if isinstance(node, ast.Import):
        yield from ((node.lineno, alias.name.partition(".")[0], optional) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield node.lineno, "." * node.level + (node.module or "").partition(".")[0], optional
    for child in ast.iter_child_nodes(node):
        yield from find_imports(child, optional or isinstance(node, (ast.Try, ast.If)))


def imports(job: Job) -> tuple[list[Finding], list[Finding]]:
    sys.path.insert(0, f"{job['directory']}/packages")
    errors: list[Finding] = []
    warnings: list[Finding] = []
    for line, name, optional in find_imports(ast.parse(job["code"])):
        if name.startswith("."):
            message = "a tool is one file, so it can have no relative import"
        elif name not in sys.modules and not importlib.util.find_spec(name):
            message = (f'the module "{name}" is not installed. Add its package to '
                       '"requirements", or do without it')
        else:
            continue
        (warnings if optional else errors).append(finding("imports", line, message))
    return errors, warnings


def main() -> None:
    job = json.loads(sys.stdin.buffer.read())
    job["code"] = job["code"].lstrip("\ufeff")
    os.makedirs(job["directory"], exist_ok=True)
    errors, warnings = {"scan": scan, "install": install, "imports": imports}[job["step"]](job)
    if len(warnings) > MAX_FINDINGS:
        rest = warnings[MAX_FINDINGS - 1:]
        warnings[MAX_FINDINGS - 1:] = [{**rest[0], "message": f"{len(rest)} more from here on"}]
    with open(job["answer"], "w", encoding="utf-8") as file:
        json.dump({"errors": errors[:MAX_FINDINGS], "warnings": warnings}, file)


main()
