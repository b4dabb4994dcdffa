"""Creates, reads, edits, draws and checks PowerPoint decks."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

from officekit import Problem, charts, cli, content, inputs, layout, ooxml
from officekit.ooxml import first, paragraph_text, related, select, tag
from officekit.rendering import render

from docx.opc.constants import RELATIONSHIP_TYPE as RT

import pptx_blank
import pptx_faults
from pptx_slides import add_slides, layouts, slides


def save(deck: Any, output: Path) -> None:
    with cli.replacing(output, ".pptx") as draft:
        deck.package.save(str(draft))


def create(spec: Path, output: Path) -> None:
    """Make a deck from a JSON description."""
    value = inputs.fields(inputs.read_spec(spec), "the deck", "slides", lang=str, slides=list)
    deck = pptx_blank.blank(value.get("lang", "en-US"))
    add_slides(deck, value["slides"])
    save(deck, output)


def forget_sections(deck: Any) -> None:
    """Sections list every slide in order, and PowerPoint takes a wrong list for damage."""
    for extension in select(deck.element, "p:extLst/p:ext[*[local-name()='sectionLst']]"):
        extension.getparent().remove(extension)
        cli.note("the deck's sections were removed")


def append(file: Path, slides: Path, output: Path) -> None:
    """Add a JSON list of slides to the end, in the deck's own layouts."""
    deck = ooxml.open_main(file, "pptx")
    add_slides(deck, inputs.read_spec(slides))
    forget_sections(deck)
    save(deck, output)


def replace(file: Path, changes: Path, output: Path) -> None:
    """Replace text, given a JSON object of old texts and new ones."""
    deck = ooxml.open_main(file, "pptx")
    ooxml.replace_text([part for slide in slides(deck) for part in [
        slide, *related(slide, RT.NOTES_SLIDE), *related(slide, RT.CHART)]], changes)
    save(deck, output)


def keep(file: Path, numbers: str, output: Path) -> None:
    """Keep only these slides, in this order, such as 1,4,2-3."""
    deck = ooxml.open_main(file, "pptx")
    entries, parts = select(deck.element, "p:sldIdLst/p:sldId"), slides(deck)
    wanted = cli.page_numbers(numbers, len(entries))
    if len(set(wanted)) < len(wanted):
        raise Problem("a slide can be kept only once")
    dropped = [part for number, part in enumerate(parts, 1) if number not in wanted]
    for number in wanted:
        if any(target in dropped for target in related(parts[number - 1], RT.SLIDE)):
            raise Problem(f"slide {number} links to a slide that would go")
    for entry, part in zip(entries, parts):
        if part in dropped:
            key = entry.get(tag("r:id"))
            del deck.rels[key]
            for use in select(deck.element, f"p:custShowLst//p:sld[@r:id='{key}']"):
                use.getparent().remove(use)
    first(deck.element, "p:sldIdLst")[:] = [entries[number - 1] for number in wanted]
    forget_sections(deck)
    save(deck, output)


def slide_markdown(slide: Any) -> Iterator[str]:
    shapes = "//p:sp[not(*/p:nvPr/p:ph[@type='sldNum'])]|//p:pic|//a:tbl|//c:chart"
    for shape in select(slide.element, f"({shapes})[not(ancestor::mc:Fallback)]"):
        if shape.tag == tag("c:chart"):
            yield charts.describe(slide.related_parts[shape.get(tag("r:id"))])
        elif shape.tag == tag("a:tbl"):
            yield content.markdown_table([
                ["\n".join(map(paragraph_text, select(cell, ".//a:p")))
                 for cell in select(row, "a:tc")] for row in select(shape, "a:tr")])
        elif shape.tag == tag("p:pic"):
            yield f"[picture: {first(shape, '*/p:cNvPr/@descr', '')}]"
        else:
            for line in select(shape, ".//a:p[.//a:t!='']"):
                yield "  " * int(first(line, "a:pPr/@lvl", 0)) + paragraph_text(line)


def read(file: Path) -> None:
    """Print the text, tables, chart data and notes of each slide."""
    deck = ooxml.open_main(file, "pptx")
    print(f"[layouts: {', '.join(layouts(deck))}]")
    for number, slide in enumerate(slides(deck), 1):
        print(f"\n## Slide {number}" + " (hidden)" * (slide.element.get("show") in ("0", "false")))
        print("\n".join(slide_markdown(slide)))
        for notes in related(slide, RT.NOTES_SLIDE):
            print(f"[notes: {' '.join(slide_markdown(notes))}]")


def check(file: Path, png: str = "") -> int:
    """Lay the slides out and list their faults. --png DIRECTORY also draws them."""
    parts = slides(ooxml.open_main(file, "pptx"))
    pages = layout.lay_out(file, png)
    if len(pages) != len(parts):
        raise Problem(f"{file} has {len(parts)} slides, but LibreOffice drew {len(pages)}")
    return cli.verdict([fault for slide, page in zip(parts, pages)
                        for fault in pptx_faults.slide_faults(slide, page)], len(pages))


if __name__ == "__main__":
    cli.main(create, read, replace, append, keep, check, render)
