"""Compares where a slide's shapes are with where their text was drawn."""

from __future__ import annotations

import itertools
import re
from typing import Any, Iterator

from officekit import layout
from officekit.cli import excerpt
from officekit.content import RIGHT_TO_LEFT
from officekit.layout import SLACK_PT, Box, Page, fold
from officekit.ooxml import first, paragraph_text, select, tag

from pptx_slides import HOLDERS, shape_box

SMALLEST_PT = 9
# A turned shape is not in its box.
STRAIGHT = "[not(.//a:xfrm[@rot != 0])][not(*/p:cNvPr[@hidden='1'])]"


class Drawn:
    """The letters of a page. Each can be claimed by one paragraph."""

    def __init__(self, page: Page) -> None:
        letters = [(letter, glyph.box) for glyph in page.glyphs for letter in fold(glyph.text)]
        self.text = "".join(letter for letter, _ in letters)
        self.boxes = [box for _, box in letters]

    def claim(self, text: str, near: Box) -> list[Box] | None:
        """The letters of the copy of `text` that lies nearest, or None if it was not drawn."""
        key = fold(text)
        # Right-to-left text is drawn in another order than it is stored, so it is not followed.
        if not key or re.search(f"[{RIGHT_TO_LEFT}]", text):
            return []
        spans = [match.span() for match in re.finditer(re.escape(key), self.text)]
        if not spans:
            return None
        start, end = min(spans, key=lambda span: near.excess(self.boxes[span[0]]))
        self.text = self.text[:start] + " " * len(key) + self.text[end:]
        return self.boxes[start:end]


def label(shape: Any) -> str:
    text = " ".join(map(paragraph_text, select(shape, ".//a:p"))).strip()
    return repr(first(shape, "*/p:cNvPr/@name", "")) + (f" ({excerpt(text)})" if text else "")


def text_faults(shape: Any, box: Box, letters: list[Box], lost: bool) -> Iterator[str]:
    excess = max(map(box.excess, letters), default=0)
    if excess > SLACK_PT and not select(shape, "p:txBody/a:bodyPr[@wrap='none']|.//a:tbl"):
        yield f"text overflows {label(shape)} by {excess:.0f} pt"
    elif lost:
        yield f"some text of {label(shape)} is not on the slide"
    sizes = sorted((letter.bottom - letter.top) / layout.CAPITAL for letter in letters)
    if sizes and sizes[len(sizes) // 2] < SMALLEST_PT - 0.5 and not select(shape, ".//*[@vert]"):
        yield f"the text of {label(shape)} is under {SMALLEST_PT} pt"


def union(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def shape_faults(slide: Any, page: Page) -> Iterator[str]:
    drawn, solid = Drawn(page), []
    for shape in select(slide.element, f"p:cSld/p:spTree/*{STRAIGHT}"):
        box = shape_box(slide, shape)
        if box is None:
            continue
        claims = [drawn.claim(paragraph_text(paragraph), box)
                  for paragraph in select(shape, "(p:txBody|a:graphic//a:tc)//a:p[not(a:fld)]")]
        letters = [letter for claim in claims for letter in claim or []]
        yield from text_faults(shape, box, letters, None in claims)
        if shape.tag == tag("p:graphicFrame"):
            # A table's rows grow with their text, whatever height is stored.
            box = union([box, *letters])
            solid.append((shape, box))
        elif letters:
            solid.append((shape, union(letters)))
        # Decoration may run off the edge on purpose.
        if page.box.excess(box) > SLACK_PT and (letters or shape.tag != tag("p:sp")):
            yield f"{label(shape)} is off the slide by {page.box.excess(box):.0f} pt"
    for (one, box), (other, other_box) in itertools.combinations(solid, 2):
        if box.shared(other_box) > 0.1:
            yield f"{label(one)} overlaps {label(other)}"


def slide_faults(slide: Any, page: Page) -> Iterator[str]:
    yield from layout.page_faults(page, "slide")
    for fault in shape_faults(slide, page):
        yield f"slide {page.number}: {fault}"
    unfilled = "[not(@type='dt' or @type='ftr' or @type='sldNum')]/ancestor::p:sp[not(.//a:t!='')]"
    for shape in select(slide.element, HOLDERS + unfilled):
        yield f"slide {page.number}: the placeholder {label(shape)} is empty"
