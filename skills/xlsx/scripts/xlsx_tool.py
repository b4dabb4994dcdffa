"""Creates, reads, edits, recalculates, draws and checks Excel workbooks."""

from __future__ import annotations

import datetime
import io
import math
import warnings
from pathlib import Path
from typing import Any, Iterator

from officekit import cli, content, inputs, layout, ooxml, rendering
from officekit.rendering import render

import openpyxl
from openpyxl.cell.cell import TIME_TYPES
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel

import xlsx_build
import xlsx_cells


def load(file: Path, results: bool) -> Any:
    with warnings.catch_warnings():
        # They are about what saving would lose, and this copy is never saved.
        warnings.simplefilter("ignore")
        return openpyxl.load_workbook(io.BytesIO(file.read_bytes()), data_only=results)


def filled(sheet: Any) -> list[Any]:
    """iter_rows() would make every cell up to the farthest, which may be a million rows down."""
    return [cell for _, cell in sorted(sheet._cells.items()) if cell.value is not None]


def create(spec: Path, output: Path) -> None:
    """Make a workbook from a JSON description."""
    with cli.replacing(output, ".xlsx") as draft:
        xlsx_build.build(inputs.read_spec(spec), draft)
        xlsx_cells.recalculate(draft)


def save(book: Any, file: Path, output: Path) -> None:
    with cli.replacing(output, ".xlsm" if file.suffix.lower() == ".xlsm" else ".xlsx") as draft:
        book.package.save(str(draft))
        xlsx_cells.recalculate(draft)


def edit(file: Path, changes: Path, output: Path) -> None:
    """Set cells, given a JSON object such as {"Sheet1!B2": 5}, and recalculate."""
    book = ooxml.open_main(file, "xlsx")
    xlsx_cells.set_cells(book, inputs.read_spec(changes))
    save(book, file, output)


def recalc(file: Path, output: Path) -> None:
    """Compute every formula and store its result."""
    save(ooxml.open_main(file, "xlsx"), file, output)


def shown(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def read(file: Path, sheet: str = "", start: int = 1, rows: int = 100) -> None:
    """Print the cells of each sheet, with formulas and their stored results."""
    ooxml.open_main(file, "xlsx")
    book, results = load(file, False), load(file, True)
    names = [each.title for each in book.worksheets]
    for name in [inputs.one_of(sheet, "--sheet", names)] if sheet else names:
        page = book[name]
        print(f"## {name} ({page.dimensions}, {page.sheet_state}, charts: {len(page._charts)})")
        cells = [cell for cell in filled(page) if start <= cell.row < start + rows]
        columns = sorted({cell.column for cell in cells})
        lines: dict[int, dict[int, str]] = {}
        for cell in cells:
            text = shown(cell.value)
            if cell.data_type == "f":
                result = results[name][cell.coordinate].value
                text += " → " + ("(empty)" if result is None else shown(result))
            lines.setdefault(cell.row, {})[cell.column] = text
        print(content.markdown_table([["", *map(get_column_letter, columns)], *(
            [str(row), *(line.get(c, "") for c in columns)] for row, line in lines.items())]))
        if page.max_row >= start + rows:
            print(f"[more rows: --start {start + rows}]")


def differ(old: Any, new: Any) -> bool:
    # LibreOffice gives a date's format to what is computed from a date.
    old, new = (to_excel(value) if isinstance(value, TIME_TYPES) else value for value in (old, new))
    if isinstance(old, (int, float)) and isinstance(new, (int, float)):
        return not math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-9)
    return bool((old or "") != (new or "")) or old is None and new == 0


def formula_faults(sheet: Any, stored: Any, fresh: Any) -> Iterator[str]:
    stale = []
    cells = filled(sheet)
    volatile = any(name in str(cell.value).upper() for cell in cells if cell.data_type == "f"
                   for name in ("NOW(", "TODAY(", "RAND"))
    for cell in cells:
        place, result = f"{sheet.title}!{cell.coordinate}", fresh[cell.coordinate]
        if result.data_type == "e" or cell.data_type == "e":
            yield f"{place}: {cell.value} gives {result.value}"
        elif cell.data_type == "f" and differ(stored[cell.coordinate].value, result.value):
            stale.append(place)
    if stale and not volatile:
        yield f"{stale[0]}: the stored result is missing or old ({len(stale)} cells); run `recalc`"


def column_width(sheet: Any, column: int) -> float:
    for span in sheet.column_dimensions.values():
        if span.min and span.min <= column <= span.max:
            return math.inf if span.hidden else float(span.width)
    return float(sheet.sheet_format.defaultColWidth or 8.43)


def text_faults(sheet: Any) -> Iterator[str]:
    cells = filled(sheet)
    taken = {(cell.row, cell.column) for cell in cells}
    numeric = {cell.column for cell in cells if cell.data_type == "n"}
    for cell in (cell for cell in cells if cell.data_type == "s"):
        place = f"{sheet.title}!{cell.coordinate}"
        if cell.row > 1 and cell.column in numeric and content.looks_numeric(cell.value):
            yield f"{place}: {cell.value!r} is a number stored as text, which sums leave out"
        look = cell.alignment
        # Letters are narrower than the digits by which columns are measured.
        needed = 0.85 * content.text_width(cell.value) * (cell.font.sz or 11) / 11
        if ((cell.row, cell.column + 1) in taken and needed > column_width(sheet, cell.column)
                and not (look.wrap_text or look.shrink_to_fit or look.text_rotation)):
            yield f"{place}: {cli.excerpt(cell.value)} is cut off; widen the column or wrap it"


def check(file: Path, png: str = "") -> int:
    """Recalculate, print, and list the faults. --png DIRECTORY also draws the pages."""
    ooxml.open_main(file, "xlsx")
    book, stored = load(file, False), load(file, True)
    with rendering.converted(file, "xlsx") as copy:
        fresh = load(copy, True)
    faults: list[str] = []
    for sheet in book.worksheets:
        faults += formula_faults(sheet, stored[sheet.title], fresh[sheet.title])
        faults += text_faults(sheet)
    pages = layout.lay_out(file, png)
    for page in pages:
        faults += layout.character_faults(page)
        if "###" in page.text:
            faults.append(f"page {page.number}: a column is too narrow for a number, shown as ###")
    return cli.verdict(faults, len(pages))


if __name__ == "__main__":
    cli.main(create, read, edit, recalc, check, render)
