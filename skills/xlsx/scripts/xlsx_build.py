"""Builds a workbook from its JSON description."""

from __future__ import annotations

import datetime
import re
import warnings
from pathlib import Path
from typing import Any

from officekit import Problem, charts, content
from officekit.content import BAND, DARK, PALETTE, RULE
from officekit.inputs import expect, fields, one_of, read_values

import xlsxwriter
from xlsxwriter.utility import quote_sheetname, xl_cell_to_rowcol, xl_col_to_name

CELL = r"\$?[A-Z]{1,3}\$?[1-9]\d*"
HEADER = {"bold": True, "font_color": "white", "bg_color": f"#{DARK}"}
TOTAL = {"bold": True, "bg_color": f"#{BAND}", "top": 1}
WIDEST = 50
LINE_PT = 15
SHORT_ROWS = 25


class Formula(str):
    """Only a description's own rows can hold one. In a CSV file, "=1+1" is text."""


def typed(value: Any, formulas: bool) -> Any:
    if isinstance(value, str) and formulas and value.startswith("="):
        return Formula(value)
    if isinstance(value, str) and re.fullmatch(r"(19|[2-9]\d)\d\d-\d\d-\d\d", value):
        try:
            return datetime.date.fromisoformat(value)
        except ValueError:
            pass
    return value


def sheet_rows(spec: dict[str, Any], where: str) -> list[list[Any]]:
    rows = []
    if "csv" in spec:
        values = read_values(Path(spec["csv"]), spec.get("encoding", ""), spec.get("decimal", ""))
        rows = [[typed(cell, False) for cell in row] for row in values]
    if "rows" in spec or not rows:
        rows += [[typed(cell, True) for cell in row] for row in content.cell_rows(spec, where)]
    width = max(map(len, rows))
    if len(rows) > 1048576 or width > 16384:
        raise Problem(f"{where}: a sheet holds at most 1,048,576 rows and 16,384 columns")
    return [row + [None] * (width - len(row)) for row in rows]


def shown_width(value: Any) -> int:
    if isinstance(value, Formula):
        return 12
    if isinstance(value, (int, float)):
        return len(f"{value:,.2f}")
    return content.text_width(str(value or ""))


def line_count(text: str) -> int:
    return sum(1 + content.text_width(line) // (WIDEST - 4) for line in text.split("\n"))


def write_cell(sheet: Any, row: int, column: int, value: Any, look: Any) -> None:
    if isinstance(value, str) and not isinstance(value, Formula):
        if sheet.write_string(row, column, value, look):
            raise Problem(f"{sheet.name}!{xl_col_to_name(column)}{row + 1}: "
                          "a cell holds at most 32,767 characters")
    else:
        sheet.write(row, column, str(value) if isinstance(value, Formula) else value, look)


def write_column(book: Any, sheet: Any, column: int, cells: Any, spec: dict[str, Any]) -> None:
    width = max(map(shown_width, cells)) + 4
    wrap = any(type(cell) is str and line_count(cell) > 1 for cell in cells)
    look: dict[str, Any] = {"valign": "vcenter", "text_wrap": wrap}
    body = [cell for cell in cells[1:] if cell is not None]
    if 2 * sum(type(cell) is not str for cell in body) > len(body):
        look["align"] = "right"
    else:
        look.update(align="left", indent=1)
    chosen = spec.get("formats", {}).get(xl_col_to_name(column))
    if chosen:
        look["num_format"] = chosen
    rows: list[Any] = [HEADER, {}, TOTAL if spec.get("total") else {}]
    plain = [book.add_format({**look, **extra}) for extra in rows]
    dated = [book.add_format({"num_format": "yyyy-mm-dd", **look, **extra}) for extra in rows]
    sheet.set_column(column, column, min(width, WIDEST))
    for row, value in enumerate(cells):
        looks = dated if isinstance(value, datetime.date) else plain
        write_cell(sheet, row, column, value, looks[row and 1 + (row == len(cells) - 1)])


def cell_range(book: Any, sheet: Any, text: Any, where: str) -> str:
    name, _, cells = expect(text, where, str).rpartition("!")
    name = name.strip("'").replace("''", "'") or sheet.name
    if not re.fullmatch(f"{CELL}(:{CELL})?", cells) or not book.get_worksheet_by_name(name):
        raise Problem(f"{where}: {text!r} is not a range of this workbook, such as B2:B5")
    return f"={quote_sheetname(name)}!" + re.sub(r"\$?([A-Z]+)\$?(\d+)", r"$\1$\2", cells)


def series_look(kind: str, index: int) -> dict[str, Any]:
    colour = {"color": f"#{PALETTE[index % len(PALETTE)]}"}
    if kind == "pie":
        return {"points": [{"fill": {"color": f"#{each}"}} for each in PALETTE],
                "data_labels": {"percentage": True, "position": "outside_end"}}
    if kind in ("line", "scatter"):
        marker = {"type": "circle", "size": 6, "fill": colour, "border": colour}
        return {"marker": marker, **({"line": colour} if kind == "line" else {})}
    return {"fill": colour, "gap": 80}


def add_chart(book: Any, sheet: Any, value: Any, where: str, place: tuple[int, int]) -> None:
    spec = fields(value, where, "type", "categories", "series", type=str, title=str, x_title=str,
                  y_title=str, categories=str, series=dict, format=str, stacked=bool, at=str,
                  y_min=float)
    kind = one_of(spec["type"], f"{where}.type", [*charts.TYPES, "scatter"])
    if not spec["series"] or not re.fullmatch(CELL, spec.get("at", "A1")):
        raise Problem(f"{where} needs a series, and its 'at' is a cell such as G2")
    chart = book.add_chart({"type": kind, "subtype": "stacked"} if spec.get("stacked") else
                           {"type": kind})
    for index, (name, cells) in enumerate(spec["series"].items()):
        chart.add_series({
            "name": name, "values": cell_range(book, sheet, cells, f"{where}.series.{name}"),
            "categories": cell_range(book, sheet, spec["categories"], f"{where}.categories"),
            **series_look(kind, index)})
    chart.set_title({"name": spec["title"], "name_font": {"size": 13}} if spec.get("title") else
                    {"none": True})
    rule = {"color": f"#{RULE}"}
    names = {"name": spec.get("x_title"), "name_font": {"bold": False}, "line": rule,
             **({"reverse": True, "crossing": "max"} if kind == "bar" else {})}
    values = {"name": spec.get("y_title"), "name_font": {"bold": False}, "line": {"none": True},
              "major_gridlines": {"visible": True, "line": rule}, "min": spec.get("y_min")}
    if "format" in spec:
        values["num_format"] = spec["format"]
    chart.set_x_axis(values if kind == "bar" else names)
    chart.set_y_axis(names if kind == "bar" else values)
    several = len(spec["series"]) > 1 or kind == "pie"
    chart.set_legend({"position": "bottom" if several else "none"})
    chart.set_chartarea({"border": rule})
    chart.set_size({"width": 600, "height": 320})
    sheet.insert_chart(*(xl_cell_to_rowcol(spec["at"]) if "at" in spec else place), chart)


def fill_sheet(book: Any, sheet: Any, spec: dict[str, Any], where: str) -> None:
    rows = sheet_rows(spec, where)
    letters = [xl_col_to_name(column) for column in range(len(rows[0]))]
    for letter, code in spec.get("formats", {}).items():
        one_of(letter, f"a key of {where}.formats", letters)
        expect(code, f"{where}.formats.{letter}", str)
    for column, cells in enumerate(zip(*rows)):
        write_column(book, sheet, column, cells, spec)
    # LibreOffice does not fit the heights of these rows when it opens the file.
    sheet.set_default_row(LINE_PT + 4)
    for number, row in enumerate(rows):
        lines = max((line_count(cell) for cell in row if type(cell) is str), default=1)
        if lines > 1:
            sheet.set_row(number, min(LINE_PT * lines + 4, 409))
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_paper(9)
    short = len(rows) <= SHORT_ROWS
    # On one page, no chart is cut in two.
    sheet.fit_to_pages(1, int(short))
    if len(letters) > 7:
        sheet.set_landscape()
    top, left = (len(rows) + 1, 0) if short else (1, len(letters) + 1)
    for index, chart in enumerate(spec.get("charts", [])):
        add_chart(book, sheet, chart, f"{where}.charts[{index}]", (top + 14 * index, left))


def build(value: Any, path: Path) -> None:
    specs = [fields(sheet, f"sheets[{index}]", "name", name=str, rows=list, csv=str, encoding=str,
                    decimal=str, formats=dict, total=bool, charts=list)
             for index, sheet in enumerate(fields(value, "the workbook", "sheets",
                                                  sheets=list)["sheets"])]
    book = xlsxwriter.Workbook(str(path), {"use_future_functions": True})
    try:
        # XlsxWriter only warns of what it leaves out.
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            sheets = [book.add_worksheet(spec["name"]) for spec in specs]
            for index, (sheet, spec) in enumerate(zip(sheets, specs)):
                fill_sheet(book, sheet, spec, f"sheets[{index}]")
            book.close()
    except (xlsxwriter.exceptions.XlsxWriterException, UserWarning) as error:
        raise Problem(str(error)) from None
