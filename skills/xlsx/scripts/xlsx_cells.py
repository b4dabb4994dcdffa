"""Changes cells in a workbook's own XML. Saving it through openpyxl or LibreOffice instead would
lose or restyle charts and whatever else they do not model."""

from __future__ import annotations

import re
from html import escape
from pathlib import Path
from typing import Any

from officekit import Problem, cli, inputs, ooxml, rendering
from officekit.ooxml import first, select, tag

from docx.opc.constants import RELATIONSHIP_TYPE as RT
from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, rows_from_range


def sheet_data(book: Any) -> dict[str, Any]:
    """The sheetData of each worksheet by name, with every row and cell given its address."""
    sheets = {}
    for entry in select(book.element, "x:sheets/x:sheet"):
        relation = book.rels[entry.get(tag("r:id"))]
        if relation.reltype.endswith("/worksheet"):
            data = sheets[entry.get("name")] = first(relation.target_part.element, "x:sheetData")
            for row in select(data, "x:row[not(@r)]"):
                row.set("r", str(int(first(row, "preceding-sibling::*[1]/@r", 0)) + 1))
            for cell in select(data, "x:row/x:c[not(@r)]"):
                before = cell.getprevious()
                column = 1 if before is None else coordinate_to_tuple(before.get("r"))[1] + 1
                cell.set("r", get_column_letter(column) + cell.getparent().get("r"))
    return sheets


def child(parent: Any, name: str, address: str, key: Any) -> Any:
    """Finds a row or cell, or makes it in its place."""
    found = first(parent, f"{name}[@r='{address}']")
    if found is None:
        found = etree.Element(tag(name), r=address)
        parent.insert(sum(key(other) < key(address) for other in select(parent, f"{name}/@r")),
                      found)
    return found


def unshare(data: Any, master: Any) -> None:
    """Gives their own formulas to the cells that borrow that of `master`, which is to go."""
    translator = Translator("=" + master.text, master.getparent().get("r"))
    for formula in select(data, f"x:row/x:c/x:f[@t='shared'][@si='{int(master.get('si'))}']"):
        formula.text = translator.translate_formula(formula.getparent().get("r"))[1:]
        formula.attrib.clear()


def set_cell(data: Any, address: str, value: Any) -> None:
    number, column = coordinate_to_tuple(address)
    row = child(data, "x:row", str(number), int)
    row.attrib.pop("spans", None)
    cell = child(row, "x:c", address, coordinate_to_tuple)
    if not len(cell) and "s" not in cell.attrib and number > 2:
        cell.set("s", first(data, f"x:row/x:c[@r='{get_column_letter(column)}{number - 1}']/@s",
                            "0"))
    for master in select(cell, "x:f[@t='shared'][@ref]"):
        unshare(data, master)
    del cell[:]
    for attribute in ("t", "cm", "vm"):
        cell.attrib.pop(attribute, None)
    if isinstance(value, str) and value.startswith("="):
        etree.SubElement(cell, tag("x:f")).text = value[1:]
    elif isinstance(value, str):
        cell.set("t", "inlineStr")
        cell.append(ooxml.xml(f'<x:is><x:t xml:space="preserve">{escape(value)}</x:t></x:is>'))
    elif value is not None:
        cell.set("t", "b" if isinstance(value, bool) else "n")
        etree.SubElement(cell, tag("x:v")).text = str(value + 0)


def set_cells(book: Any, changes: Any) -> None:
    sheets = sheet_data(book)
    for place, value in inputs.expect(changes, "the changes", dict).items():
        name, _, address = place.rpartition("!")
        if not name or not re.fullmatch(r"[A-Z]{1,3}[1-9]\d{0,6}", address):
            raise Problem(f"{place!r} is not a cell such as Sheet1!B2")
        row, column = coordinate_to_tuple(address)
        if row > 1048576 or column > 16384:
            raise Problem(f"{place} is beyond XFD1048576, the last cell")
        data = sheets[inputs.one_of(name.strip("'"), f"the sheet of {place}", sheets)]
        set_cell(data, address, inputs.expect(value, place, str, float, bool, type(None)))
        # Both are optional, and wrong ones mislead readers.
        for dimension in select(data, "../x:dimension"):
            dimension.getparent().remove(dimension)
    for key in [key for key, rel in book.rels.items() if rel.reltype == RT.CALC_CHAIN]:
        del book.rels[key]


def store_results(data: Any, fresh: Any, name: str) -> None:
    results = {cell.get("r"): cell for cell in select(fresh, "x:row/x:c[x:v][not(@t='s')]")}
    arrays = {address for cells in select(data, "x:row/x:c/x:f[@t='array']/@ref")
              for row in rows_from_range(cells) for address in row}
    for cell in select(data, "x:row/x:c"):
        result = results.get(cell.get("r"))
        if result is None or cell.find(tag("x:f")) is None and cell.get("r") not in arrays:
            continue
        text, stored = result.findtext(tag("x:v")), cell.find(tag("x:v"))
        if text == "#NAME?" and stored is not None and stored.text not in (None, "0", text):
            cli.note(f"{name}!{cell.get('r')} keeps its old result: LibreOffice cannot compute it")
            continue
        if stored is None:
            stored = etree.SubElement(cell, tag("x:v"))
        stored.text = text
        cell.set("t", result.get("t", "n"))


def recalculate(path: Path) -> None:
    """Stores the result of every formula, for readers that compute nothing."""
    book = ooxml.open_main(path, "xlsx")
    sheets = sheet_data(book)
    if any(select(data, "x:row/x:c/x:f") for data in sheets.values()):
        with rendering.converted(path, "xlsx") as copy:
            fresh = sheet_data(ooxml.open_main(copy, "xlsx"))
        for name, data in sheets.items():
            store_results(data, fresh[name], name)
        book.package.save(str(path))
