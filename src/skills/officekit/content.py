"""The parts of a JSON description that documents, slides and workbooks share, and their look."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from . import Problem
from .inputs import CONTROLS, NUMBERS, expect, fields, one_of, read_csv

INK, DARK, RULE, BAND = "222222", "1F3A5F", "C9D1DB", "F1F4F8"
PALETTE = ["2F6DB0", "E08A2E", "3C9A78", "B5495B", "7B68AE", "6B7785"]
FONT = "Calibri"
RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"


class Run(NamedTuple):
    text: str
    bold: bool = False
    italic: bool = False


class Table(NamedTuple):
    rows: list[list[str]]
    shares: list[float]
    numeric: list[bool]
    total: bool


def cjk_font(lang: str) -> str:
    """Han characters take different shapes in each of these."""
    forms = {"ja": "JP", "ko": "KR", "zh-tw": "TC", "zh-hant": "TC", "zh-hk": "HK"}
    form = next((form for tag, form in forms.items() if lang.lower().startswith(tag)), "SC")
    return f"Noto Sans CJK {form}"


def is_right_to_left(text: str) -> bool:
    strong = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return next(strong, "L") != "L"


def text_width(text: str) -> int:
    """Roughly, in the widths of a digit."""
    return max(sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)
               for line in text.split("\n"))


def runs(value: Any, where: str) -> list[Run]:
    """A string, or a list of strings, {"bold": text} and {"italic": text}."""
    result = []
    for item in [value] if isinstance(value, str) else expect(value, where, str, list):
        if isinstance(item, str):
            result.append(Run(item))
        else:
            result += [Run(text, style == "bold", style == "italic")
                       for style, text in fields(item, where, bold=str, italic=str).items()]
    return result


def list_items(value: Any, where: str, level: int = 0) -> list[tuple[int, list[Run]]]:
    """Each item with its depth. {"items": [...]} goes one deeper."""
    if level > 2:
        raise Problem(f"{where}: lists go at most 3 deep")
    result = []
    for index, item in enumerate(expect(value, where, list)):
        if isinstance(item, dict):
            nested = fields(item, f"{where}[{index}]", "items", items=list)["items"]
            result += list_items(nested, f"{where}[{index}].items", level + 1)
        else:
            result.append((level, runs(item, f"{where}[{index}]")))
    return result


def kind_of(block: Any, where: str, kinds: Any) -> tuple[str, Any, str]:
    """Splits an object of one key into that key, its value and the value's place."""
    if len(expect(block, where, dict)) != 1:
        raise Problem(f"{where} must have exactly one key of {', '.join(kinds)}")
    (kind, value), = block.items()
    return one_of(kind, f"the key of {where}", kinds), value, f"{where}.{kind}"


def cell_rows(spec: dict[str, Any], where: str) -> list[list[Any]]:
    if not spec.get("rows") or not spec["rows"][0]:
        raise Problem(f"{where} needs 'csv', or 'rows' that begin with a header")
    for index, row in enumerate(spec["rows"]):
        for cell in expect(row, f"{where}.rows[{index}]", list):
            expect(cell, f"a cell of {where}.rows[{index}]", str, float, bool, type(None))
    return list(spec["rows"])


def looks_numeric(text: str) -> bool:
    bare = re.sub(r"[%$€£¥()]", "", text).strip()
    return any(pattern.fullmatch(bare) for pattern in NUMBERS.values())


def table(value: Any, where: str) -> Table:
    spec = fields(value, where, rows=list, csv=str, encoding=str, widths=list, total=bool)
    cells = read_csv(Path(spec["csv"]), spec.get("encoding", "")) if "csv" in spec else []
    cells += cell_rows(spec, where) if "rows" in spec or not cells else []
    rows = [["" if cell is None else CONTROLS.sub(" ", str(cell)) for cell in row] for row in cells]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise Problem(f"{where}: row {number} has {len(row)} cells, "
                          f"and the header {len(rows[0])}")
    columns = list(zip(*rows))
    widths = spec.get("widths") or [min(max(map(text_width, c)), 36) + 5 for c in columns]
    if len(widths) != len(columns) or min(expect(w, f"{where}.widths", float) for w in widths) <= 0:
        raise Problem(f"{where}.widths needs {len(columns)} positive numbers")
    numeric = [2 * sum(map(looks_numeric, c[1:])) > sum(map(bool, c[1:])) for c in columns]
    return Table(rows, [w / sum(widths) for w in widths], numeric, spec.get("total", False))


def fit_image(path: str, width: int, height: int) -> tuple[int, int, str]:
    """The largest size of a picture within a box, and its format."""
    with Image.open(path) as image:
        if image.format not in ("PNG", "JPEG", "GIF"):
            raise Problem(f"{path} is {image.format}; convert it to PNG or JPEG")
        scale = min(width / image.width, height / image.height)
        return int(image.width * scale), int(image.height * scale), image.format.lower()


def markdown_table(rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|").replace("\n", "<br>") for cell in row)
             + " |" for row in rows]
    return "\n".join(lines[:1] + ["|" + "---|" * len(row) for row in rows[:1]] + lines[1:])
