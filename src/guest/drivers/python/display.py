"""Makes MIME bundles of objects, and is the `display()` that cells call."""

from __future__ import annotations

import os
import sys

from . import TYPE_CHECKING, interrupts
from .protocol import TEXT, to_json

if TYPE_CHECKING:
    from typing import Any, Callable

    from .protocol import Bundle, Results

METHODS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_latex_": "text/latex",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
    "_repr_pdf_": "application/pdf",
    "_repr_json_": "application/json",
    "_repr_javascript_": "application/javascript",
}

# The latest cell's. A forked child has none.
results: Results | None = None


def convert(mime: str, data: object) -> object:
    """Raises if the data is not of the kind that the type calls for."""
    if mime.endswith("json"):
        to_json(data, depth=1)
        return data
    if isinstance(data, (bytes, bytearray, memoryview)):
        if mime.startswith("text/") or mime.endswith("+xml"):
            return bytes(data).decode(errors="replace")
        import binascii
        return binascii.b2a_base64(data, newline=False).decode()
    if not isinstance(data, str):
        raise TypeError(f"{mime} must be str or bytes, not {type(data).__name__}")
    return data.strip() if mime in ("image/png", "image/jpeg") else data


def convert_all(bundle: Bundle) -> Bundle:
    return {mime: convert(mime, data) for mime, data in bundle.items() if data is not None}


def without_metadata(answer: Any) -> Any:
    return answer[0] if isinstance(answer, tuple) and len(answer) == 2 else answer


def attempt(thing: object, method: str, make: Callable[[Any], Bundle]) -> Bundle:
    """A broken method costs its own form of the object, and a line on standard error."""
    # Asking the type leaves out classes, and objects that claim to have every attribute.
    if getattr(type(thing), method, None) is None:
        return {}
    try:
        return convert_all(make(getattr(thing, method)))
    except NotImplementedError:
        pass
    except Exception as error:
        from .tracebacks import message_of
        print(f"{type(thing).__name__}.{method} failed: {type(error).__name__}: "
              f"{message_of(error)}", file=sys.stderr)
    return {}


def data_forms(thing: object) -> Bundle:
    if not results or not os.environ.get("HUTCH_DATA_FORMS"):
        return {}
    interrupts.preload("forms")
    from . import forms
    return forms.bundle_of(thing, results)


def bundle_of(thing: object) -> Bundle:
    bundle = attempt(thing, "_repr_mimebundle_",
                     lambda method: without_metadata(method(include=None, exclude=None)) or {})
    for name, mime in METHODS.items():
        # PIL offers each picture in both formats.
        if mime not in bundle and not (mime == "image/jpeg" and "image/png" in bundle):
            bundle.update(attempt(thing, name, lambda method: {mime: without_metadata(method())}))
    if TEXT not in bundle:
        bundle.update(attempt(thing, "__repr__", lambda _: {TEXT: repr(thing)}) or
                      {TEXT: object.__repr__(thing)})
    return {**data_forms(thing), **bundle}


def publish(data: Bundle, *_: object, **__: object) -> None:
    if results:
        interrupts.hold(results.display, convert_all(data))
    else:
        print(data.get(TEXT, ""))


def display(*objects: Any, raw: bool = False, **_: object) -> None:
    """Adds each object to the cell's displays. With `raw`, each is a MIME bundle already."""
    for thing in objects:
        publish(thing if raw else bundle_of(thing))
