"""Reads back what a matplotlib figure shows, in the shape that E2B's clients call a chart."""

from __future__ import annotations

import math
import re
from typing import Any, Dict

from matplotlib import dates

Chart = Dict[str, Any]


def is_kind(thing: object, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(thing).__mro__)


def name_of(artist: Any, word: str) -> str:
    """matplotlib numbers those that were given no label."""
    label = str(artist.get_label())
    numbered = re.fullmatch(r"_[a-z]+(\d+)", label)
    return f"{word} {numbered[1]}" if numbered else label


def scale_of(axis: Any) -> str:
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    if "Date" in type(converter).__name__:
        return "datetime"
    return "categorical" if is_kind(converter, "StrCategoryConverter") else str(axis.get_scale())


def values_at(axis: Any, positions: Any) -> list[Any]:
    if scale_of(axis) == "datetime":
        return [dates.num2date(at).isoformat() if math.isfinite(at) else None for at in positions]
    return [float(at) for at in positions]


def labels_at(axis: Any, positions: list[float]) -> list[str]:
    """Where the ticks have names, each thing belongs to the nearest."""
    locator, ticks = axis.get_major_locator(), axis.get_majorticklocs()
    if len(ticks) and (is_kind(locator, "FixedLocator") or is_kind(locator, "StrCategoryLocator")):
        names = [label.get_text() for label in axis.get_majorticklabels()]
        return [names[abs(ticks - at).argmin()] for at in positions]
    return [at if isinstance(at, str) else f"{at:.12g}" for at in values_at(axis, positions)]


def describe_labels(x_axis: Any, y_axis: Any) -> Chart:
    chart: Chart = {}
    for name, axis in (("x", x_axis), ("y", y_axis)):
        label = axis.get_label_text()
        unit = re.search(r"(?<=\s\()[^)]+(?=\))|(?<=\[)[^]]+(?=])", label)
        chart.update({f"{name}_label": label or None, f"{name}_unit": unit and unit[0]})
    return chart


def describe_plane(axes: Any, kind: str, elements: list[Chart]) -> Chart:
    chart = {"type": kind, "elements": elements, **describe_labels(axes.xaxis, axes.yaxis)}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        chart[f"{name}_scale"] = scale_of(axis)
        chart[f"{name}_ticks"] = values_at(axis, axis.get_majorticklocs())
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_majorticklabels()]
    return chart


def data_lines(axes: Any) -> list[Any]:
    """Without the rules of axhline() and the like, and the empty lines that a legend may need."""
    return [line for line in axes.lines
            if line.get_transform() == axes.transData and len(line.get_xydata())]


def read_lines(axes: Any) -> Chart | None:
    if axes.patches or any(is_kind(marks, "PathCollection") for marks in axes.collections):
        return None
    elements = [{"label": name_of(line, "Line"),
                 "points": list(zip(line.get_xdata(), line.get_ydata()))}
                for line in data_lines(axes)]
    return describe_plane(axes, "line", elements) if elements else None


def read_scatter(axes: Any) -> Chart | None:
    if (axes.patches or data_lines(axes) or not axes.collections or
            not all(is_kind(marks, "PathCollection") for marks in axes.collections)):
        return None
    elements = []
    for marks in axes.collections:
        # A masked coordinate comes as None.
        points = [point for point in marks.get_offsets().tolist() if None not in point]
        elements.append({"label": name_of(marks, "Group"),
                         "points": list(zip(values_at(axes.xaxis, [x for x, _ in points]),
                                            values_at(axes.yaxis, [y for _, y in points])))})
    return describe_plane(axes, "scatter", elements)


def read_bars(axes: Any) -> Chart | None:
    groups = [group for group in axes.containers if is_kind(group, "BarContainer")]
    if not groups:
        return None
    lying = getattr(groups[0], "orientation", None) == "horizontal"
    across, along = (axes.yaxis, axes.xaxis) if lying else (axes.xaxis, axes.yaxis)
    elements = []
    for group in groups:
        middles = [bar.get_y() + bar.get_height() / 2 if lying else
                   bar.get_x() + bar.get_width() / 2 for bar in group]
        elements += [{"label": label, "group": name_of(group, "Group"),
                      "value": float(bar.get_width() if lying else bar.get_height())}
                     for label, bar in zip(labels_at(across, middles), group)]
    return {"type": "bar", "elements": elements, **describe_labels(across, along)}


def read_pie(axes: Any) -> Chart | None:
    wedges = [patch for patch in axes.patches if not is_kind(patch, "Shadow")]
    if not wedges or not all(is_kind(wedge, "Wedge") for wedge in wedges):
        return None
    return {"type": "pie", "elements": [
        {"label": wedge.get_label(), "angle": round(abs(float(wedge.theta2 - wedge.theta1)), 4),
         "radius": wedge.r} for wedge in wedges]}


def read_box(corners: Any, lines: list[Any], across: int) -> tuple[float, Chart] | None:
    """Where the box stands, and its numbers. `across` is the coordinate that tells boxes apart."""
    along = 1 - across
    left, right = corners[:, across].min(), corners[:, across].max()
    low, high = corners[:, along].min(), corners[:, along].max()
    ends, bars, marks = [], [], []
    for line in lines:
        points = line.get_xydata()
        if abs(points[:, across].mean() - (left + right) / 2) > (right - left) / 100:
            continue
        width = abs(points[-1, across] - points[0, across])
        if line.get_linestyle() == "None":
            marks += points[:, along].tolist()
        elif not width and points[0, along] in (low, high):
            ends.append(points[-1, along])
        elif width and low <= points[0, along] <= high:
            bars.append((width, points[0, along]))
    if len(ends) != 2 or not bars:
        return None
    # The median is wider than the cap of a whisker that has no length.
    median = max(bars, key=lambda bar: float(bar[0]))[1]
    return (left + right) / 2, {
        "min": min(ends), "first_quartile": low, "median": median, "third_quartile": high,
        "max": max(ends), "outliers": [at for at in marks if not min(ends) <= at <= max(ends)]}


def read_boxes(axes: Any) -> Chart | None:
    if not axes.patches or not all(is_kind(patch, "PathPatch") for patch in axes.patches):
        return None
    lines, both = data_lines(axes), (axes.xaxis, axes.yaxis)
    for across in (0, 1):
        # The last vertex only closes the path.
        found = [read_box(box.get_path().vertices[:-1], lines, across) for box in axes.patches]
        boxes = [box for box in found if box]
        if len(boxes) == len(found):
            labels = labels_at(both[across], [middle for middle, _ in boxes])
            return {"type": "box_and_whisker", **describe_labels(both[across], both[1 - across]),
                    "elements": [{"label": label, **box} for label, (_, box) in zip(labels, boxes)]}
    return None


def describe_axes(axes: Any) -> Chart:
    is_plain = axes.name == "rectilinear" and not axes.images
    readers = (read_bars, read_pie, read_boxes, read_scatter, read_lines) if is_plain else ()
    chart = next(filter(None, (read(axes) for read in readers)), None)
    return {"type": "unknown", "title": axes.get_title() or None, "elements": [], **(chart or {})}


def count_points(figure: Any) -> int:
    return sum(sum(len(line.get_xydata()) for line in axes.lines) +
               sum(len(marks.get_offsets()) for marks in axes.collections) for axes in figure.axes)


def describe(figure: Any) -> Chart | None:
    was_stale = figure.stale
    try:
        charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    finally:
        # Reading the ticks counts as a change, and a changed figure would be shown again.
        figure.stale = was_stale
    if len(charts) <= 1:
        return charts[0] if charts else None
    title = getattr(figure, "_suptitle", None)
    return {"type": "superchart", "title": title and title.get_text(), "elements": charts}
