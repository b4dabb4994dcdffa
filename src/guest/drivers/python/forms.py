"""The forms of a value that are for programs to read: JSON, a table's columns, a chart's data."""

from __future__ import annotations

import sys

from . import TYPE_CHECKING, interrupts
from .protocol import MAX_JSON_DEPTH

if TYPE_CHECKING:
    from typing import Any

    from .protocol import Bundle, Results

JSON = "application/json"
TABLE = "application/vnd.hutch.table+json"
CHART = "application/vnd.hutch.chart+json"


class TooLarge(Exception):
    pass


class Copier:
    """Copies data into JSON's own types, and counts the values."""

    def __init__(self, room_values: int, strict: bool) -> None:
        self.room_values = room_values
        self.strict = strict  # Otherwise what JSON has no type for becomes its str().

    def expect(self, count: int) -> None:
        if count > self.room_values:
            raise TooLarge

    def copy(self, value: Any, depth: int = 2) -> object:
        self.expect(1)
        if type(value).__module__ == "numpy" and hasattr(value, "dtype"):
            self.expect(value.size)
            # A time in nanoseconds would become a number.
            value = (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
        self.room_values -= 1
        if depth > MAX_JSON_DEPTH:
            raise ValueError("nested too deep")
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, dict):
            return {str(key): self.copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.copy(item, depth + 1) for item in value]
        if type(value).__name__ in ("NAType", "NaTType"):
            return None
        if hasattr(type(value), "isoformat"):
            return str(value.isoformat())
        if self.strict:
            raise TypeError("not JSON")
        return str(value)


def is_a(thing: object, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def extract(thing: Any, copier: Copier) -> tuple[str, object]:
    if is_a(thing, "pandas", "DataFrame"):
        copier.expect(thing.size)
        return TABLE, {name: column.tolist() for name, column in thing.items()}
    if is_a(thing, "matplotlib.figure", "Figure"):
        interrupts.preload("charts")
        from . import charts
        copier.expect(charts.count_points(thing))
        return CHART, charts.describe(thing)
    return JSON, thing if isinstance(thing, (dict, list)) else None


def bundle_of(thing: object, results: Results) -> Bundle:
    """The cell did not ask for these, so an object that will not give one costs it nothing."""
    copier = Copier(results.room_values, strict=isinstance(thing, (dict, list)))
    try:
        mime, data = extract(thing, copier)
        bundle = {} if data is None else {mime: copier.copy(data)}
    except TooLarge:
        results.truncated = True
        return {}
    except Exception:
        return {}
    results.room_values = copier.room_values
    return bundle
