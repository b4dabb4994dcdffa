"""Which characters the installed fonts can draw."""

from __future__ import annotations

import functools
import unicodedata

from .rendering import run


@functools.lru_cache(maxsize=None)
def charsets() -> dict[str, str]:
    """The ranges that each font has, by the PostScript name that a PDF knows it by."""
    lines = run("fc-list", "--format", "%{postscriptname}\t%{charset}\n").splitlines()
    return {name: ranges for name, _, ranges in (line.partition("\t") for line in lines)}


@functools.lru_cache(maxsize=None)
def coverage(font: str) -> bytearray:
    covered = bytearray(0x110000)
    for span in charsets()[font].split():
        low, _, high = span.partition("-")
        start, end = int(low, 16), int(high or low, 16) + 1
        covered[start:end] = b"\1" * (end - start)
    return covered


def lacks(font: str, character: str) -> bool:
    """Of a font that is not installed, nothing is known."""
    # Bullets come from the private use area, which LibreOffice maps by itself.
    if (font not in charsets() or "\ufe00" <= character <= "\ufe0f"
            or unicodedata.category(character) in ("Cc", "Cf", "Co", "Zs", "Zl", "Zp")):
        return False
    # A letter can be put together from its parts.
    return not any(all(coverage(font)[ord(part)] for part in form)
                   for form in (character, unicodedata.normalize("NFKD", character)))
