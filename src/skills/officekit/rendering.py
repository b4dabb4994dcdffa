"""Runs LibreOffice and poppler."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from . import Problem
from .cli import page_numbers

TIMEOUT_S = 180
# Left alone, LibreOffice trusts the results that a workbook has stored.
SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>0</value></prop></item></oor:items>"""
# With hidden slides, a page's number is its slide's.
SLIDES_AS_PDF = 'pdf:impress_pdf_Export:{"ExportHiddenSlides":{"type":"boolean","value":"true"}}'


def run(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        raise Problem(f"{command[0]} is not installed; this skill needs the office image")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, start_new_session=True, encoding="utf-8",
                          errors="replace") as process:
        try:
            output, errors = process.communicate(timeout=TIMEOUT_S)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise Problem(f"{command[0]} did not finish within {TIMEOUT_S} s") from None
    if process.returncode:
        raise Problem(f"{command[0]} failed ({process.returncode}): {errors.strip()[-500:]}")
    return output


@contextlib.contextmanager
def converted(path: Path, target: str) -> Iterator[Path]:
    """A temporary copy of `path` in the format `target`."""
    path.open("rb").close()
    profile = Path(tempfile.gettempdir(), f"officekit-{os.getuid()}")
    (profile / "user").mkdir(parents=True, exist_ok=True)
    # LibreOffice's web view, which would open it otherwise, can lose the first paragraph.
    reader = ["--infilter=HTML (StarWriter)"] if path.suffix.lower() in (".html", ".htm") else []
    with tempfile.TemporaryDirectory() as directory:
        # A second LibreOffice on one profile would leave its work to the first, and exit.
        with (profile / "turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            settings = profile / "user/registrymodifications.xcu"
            if not settings.exists():
                settings.write_text(SETTINGS)
            run("soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore",
                *reader, "--convert-to", target, "--outdir", directory, path.absolute())
        result = next(Path(directory).glob(f"*.{target.split(':')[0]}"), None)
        if not result:
            raise Problem(f"LibreOffice cannot open {path}: it is damaged or has a password")
        yield result


@contextlib.contextmanager
def as_pdf(path: Path) -> Iterator[Path]:
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        yield path
    else:
        with converted(path, SLIDES_AS_PDF if suffix == ".pptx" else "pdf") as pdf:
            yield pdf


def page_count(pdf: Path) -> int:
    return int(re.findall(r"^Pages: +(\d+)$", run("pdfinfo", pdf.absolute()), re.M)[-1])


def write_pngs(pdf: Path, directory: Path, pages: str = "", dpi: int = 80) -> None:
    if not 20 <= dpi <= 600:
        raise Problem("--dpi must be from 20 to 600")
    total = page_count(pdf)
    numbers = page_numbers(pages, total)
    if not pages and total > 30:
        numbers = numbers[:30]
        print(f"drawing 30 of {total} pages; `render --pages` draws others")
    directory.mkdir(parents=True, exist_ok=True)
    # A page that an earlier, longer version left would be taken for part of this one.
    for old in directory.glob("page-*.png"):
        if old.stem[5:].isdecimal() and int(old.stem[5:]) > total:
            old.unlink()
    for number in map(str, numbers):
        run("pdftoppm", "-png", "-singlefile", "-cropbox", "-r", str(dpi), "-f", number,
            "-l", number, pdf.absolute(), directory.absolute() / f"page-{number}")
        print(directory / f"page-{number}.png")


def render(file: Path, directory: Path, pages: str = "", dpi: int = 80) -> None:
    """Draw pages as DIRECTORY/page-N.png."""
    with as_pdf(file) as pdf:
        write_pngs(pdf, directory, pages, dpi)
