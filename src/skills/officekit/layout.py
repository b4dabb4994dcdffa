"""Finds where each character of a PDF is drawn, and the faults that any page can have.

pdfminer is used because poppler leaves out the text that is off the page.
"""

from __future__ import annotations

import itertools
import logging
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from pdfminer.pdfdevice import PDFTextDevice
from pdfminer.pdffont import PDFUnicodeNotDefined
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.utils import apply_matrix_pt

from . import Problem, fonts
from .cli import excerpt
from .rendering import as_pdf, page_count, write_pngs

SLACK_PT = 2
# The height of a capital, as a part of the size of its font.
CAPITAL = 0.7
LEFTOVER = re.compile(r"\{\{[^{}]{1,40}\}\}|Lorem ipsum|Error[!:] Reference source not found")

logging.getLogger("pdfminer").setLevel(logging.ERROR)


class Box(NamedTuple):
    """In points from the page's top left corner."""
    left: float
    top: float
    right: float
    bottom: float

    def excess(self, inner: Box) -> float:
        """How far `inner` sticks out."""
        return max(0, self.left - inner.left, self.top - inner.top, inner.right - self.right,
                   inner.bottom - self.bottom)

    def shared(self, other: Box) -> float:
        """The part of the smaller box that lies in the other."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        if width <= 0 or height <= 0:
            return 0
        return width * height / min((b.right - b.left) * (b.bottom - b.top) for b in (self, other))


class Glyph(NamedTuple):
    text: str
    box: Box
    font: str
    upright: bool
    missing: bool


class Page(NamedTuple):
    number: int
    box: Box
    glyphs: list[Glyph]
    drawings: int

    @property
    def text(self) -> str:
        return "".join(glyph.text for glyph in self.glyphs)


class Recorder:
    """Takes a pdfminer device's calls for one page."""

    def __init__(self, device: Any, height: float) -> None:
        self.height = height
        self.glyphs: list[Glyph] = []
        self.drawings = 0
        device.render_char = self.on_character
        device.paint_path = device.render_image = self.on_drawing
        self.render_string, device.render_string = device.render_string, self.on_string

    def on_string(self, state: Any, strings: Any, *rest: Any) -> None:
        """Text in a legacy CJK encoding gives no characters, but the page is not blank."""
        before = len(self.glyphs)
        self.render_string(state, strings, *rest)
        if len(self.glyphs) == before and any(strings):
            self.drawings += 1

    def on_drawing(self, *_: Any) -> None:
        self.drawings += 1

    def on_character(self, matrix: Any, font: Any, size: float, scaling: float, rise: float,
                     code: int, *_: Any) -> float:
        try:
            text = font.to_unichr(code)
        except PDFUnicodeNotDefined:
            text = ""
        advance: float = font.char_width(code) * size * scaling
        # From the baseline to the height of a capital, so that close lines do not touch.
        xs, ys = zip(*(apply_matrix_pt(matrix, (x, rise + y))
                       for x in (0, advance) for y in (0, CAPITAL * size)))
        box = Box(min(xs), self.height - max(ys), max(xs), self.height - min(ys))
        name = str(font.fontname).split("+")[-1]
        # ReportLab draws a square of ZapfDingbats for what one of its built-in fonts lacks.
        missing = (code == 0 and (text in ("", "\0") or font.is_multibyte())
                   or name == "ZapfDingbats" and code == ord("n"))
        self.glyphs.append(Glyph(text, box, name, abs(matrix[1]) < 1e-3, missing))
        return advance


def in_reading_order(glyphs: list[Glyph]) -> list[Glyph]:
    """Within a line, LibreOffice draws what comes from a fallback font last."""
    lines = itertools.groupby(glyphs, lambda g: round(g.box.bottom) if g.upright else None)
    return [glyph for baseline, line in lines
            for glyph in (line if baseline is None else sorted(line, key=lambda g: g.box.left))]


def read_pages(pdf: Path) -> Iterator[Page]:
    resources = PDFResourceManager()
    with pdf.open("rb") as file:
        for number, page in enumerate(PDFPage.get_pages(file), 1):
            left, bottom, right, top = page.mediabox
            width, height = (right - left, top - bottom)[::-1 if page.rotate % 180 else 1]
            device = PDFTextDevice(resources)
            recorder = Recorder(device, height)
            PDFPageInterpreter(resources, device).process_page(page)
            yield Page(number, Box(0, 0, width, height), in_reading_order(recorder.glyphs),
                       recorder.drawings)


def lay_out(file: Path, png: str) -> list[Page]:
    """The pages of any document. They are also drawn, if `png` names a directory."""
    with as_pdf(file) as pdf:
        page_count(pdf)  # poppler says best what is wrong with a file.
        if png:
            write_pngs(pdf, Path(png))
        try:
            return list(read_pages(pdf))
        except Exception as error:  # pdfminer raises all kinds on a file that it cannot follow.
            raise Problem(f"{file} cannot be checked: {error!r}") from None


def fold(text: str) -> str:
    """What is left of text whatever its case, ligatures, spacing and hyphenation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def collisions(page: Page) -> list[Glyph]:
    """Letters drawn over other letters. The same letter twice is a shadow, or false bold."""
    cells: dict[tuple[int, int], list[Glyph]] = defaultdict(list)
    found = []
    for glyph in page.glyphs:
        if glyph.upright and glyph.text.isalnum():
            x, y = int(glyph.box.left // 24), int(glyph.box.top // 24)
            if any(other.text != glyph.text and glyph.box.shared(other.box) > 0.4
                   for cell in itertools.product((x - 1, x, x + 1), (y - 1, y, y + 1))
                   for other in cells[cell]):
                found.append(glyph)
            cells[x, y].append(glyph)
    return found


def page_faults(page: Page, unit: str = "page") -> Iterator[str]:
    where = f"{unit} {page.number}"
    outside = "".join(g.text for g in page.glyphs if page.box.excess(g.box) > SLACK_PT)
    if outside.strip():
        yield f"{where}: text is off the {unit}: {excerpt(outside)}"
    overlapping = collisions(page)
    if len(overlapping) >= 3:
        start = page.glyphs.index(overlapping[0])
        text = "".join(glyph.text for glyph in page.glyphs[start:start + 50])
        yield f"{where}: text is drawn over other text: {excerpt(text)}"
    yield from character_faults(page, unit)


def character_faults(page: Page, unit: str = "page") -> Iterator[str]:
    where = f"{unit} {page.number}"
    missing = [index for index, glyph in enumerate(page.glyphs) if glyph.missing]
    if missing:
        before = "".join(glyph.text for glyph in page.glyphs[:missing[0]][-30:])
        yield f"{where}: missing glyphs: {len(missing)} drawn as boxes, after {excerpt(before)}"
    used = {(glyph.font, character) for glyph in page.glyphs for character in glyph.text}
    absent = sorted(pair for pair in used if fonts.lacks(*pair))
    for font, pairs in itertools.groupby(absent, lambda pair: pair[0]):
        names = [f"{character} (U+{ord(character):04X})" for _, character in pairs]
        yield f"{where}: missing glyphs: {font} lacks {', '.join(names[:8])}"
    if "\ufffd" in page.text or re.search("Ã[\xa0-\xbf]|â€", page.text):
        yield f"{where}: garbled characters: some text was read in the wrong encoding"
    for leftover in LEFTOVER.findall(page.text):
        yield f"{where}: leftover text: {excerpt(leftover)}"


def blank_faults(pages: list[Page], furniture: str = "") -> Iterator[str]:
    """Pages with nothing but a number and `furniture`, the text of headers and footers."""
    known = re.sub(r"\d", "", fold(furniture))
    for page in pages:
        if (not page.drawings and re.sub(r"\d", "", fold(page.text)) in known
                and len(page.glyphs) < len(furniture) + 10 and all(g.text for g in page.glyphs)):
            yield f"page {page.number}: the page is blank"
