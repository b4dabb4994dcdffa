"""Shows matplotlib's figures as a notebook does: as PNG, and closed once they have been shown."""

from __future__ import annotations

import io
import sys
import weakref
from typing import Any

from . import display

rendered: weakref.WeakSet[Any] = weakref.WeakSet()


def render(figure: Any) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight")
    rendered.add(figure)
    # Any change to the figure sets this again.
    figure.stale = False
    return picture.getvalue()


def show(figure: Any, *_: object, **__: object) -> None:
    display.publish({"image/png": render(figure), "text/plain": repr(figure),
                     **display.data_forms(figure)})


def show_all(*_: object, **__: object) -> None:
    """Displays each open figure that is not blank and has not been seen as it is, and closes it."""
    pyplot = sys.modules["matplotlib.pyplot"]
    try:
        for number in pyplot.get_fignums():
            figure = pyplot.figure(number)
            is_blank = figure.get_children() == [figure.patch]
            if not is_blank and (figure.stale or figure not in rendered):
                show(figure)
    finally:
        pyplot.close("all")


def finish_cell(wanted: bool) -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and wanted:
        show_all()
    elif pyplot:
        pyplot.close("all")
