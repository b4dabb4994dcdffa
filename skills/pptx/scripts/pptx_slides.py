"""Finds the slides of a deck and the places of their shapes, and adds slides from its layouts."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import Any

from officekit import Problem, charts, content
from officekit.content import RULE, Run
from officekit.inputs import expect, fields
from officekit.layout import Box
from officekit.ooxml import (EMU_PER_POINT, SCHEMAS, first, free_name, new_part, related, select,
                             xml)

from docx.opc.constants import CONTENT_TYPE as CT, RELATIONSHIP_TYPE as RT
from docx.opc.part import Part

from pptx_blank import NUMBER_FIELD, canvas, fill, notes_master, placeholder, position

ITEMS = ["text", "bullets", "table", "chart", "image"]
HOLDERS = "p:cSld/p:spTree/*/*/p:nvPr/p:ph"
TITLES = "[@type='title' or @type='ctrTitle']"
BODIES = "[not(@type) or @type='obj' or @type='body' or @type='subTitle']"
ROW_HEIGHT_PT = 36


def slides(deck: Any) -> list[Any]:
    return [deck.related_parts[key] for key in select(deck.element, "p:sldIdLst/p:sldId/@r:id")]


def family(holder: Any) -> str:
    kind = holder.get("type", "body").replace("ctrTitle", "title")
    return str(kind) if kind in ("title", "dt", "ftr", "sldNum") else "body"


def shape_box(part: Any, shape: Any) -> Box | None:
    """A placeholder that has no place of its own takes its layout's, and that its master's."""
    frame = first(shape, "(p:spPr/a:xfrm|p:grpSpPr/a:xfrm|p:xfrm)[a:off][a:ext]")
    if frame is not None:
        x, y, width, height = (int(first(frame, path)) / EMU_PER_POINT
                               for path in ("a:off/@x", "a:off/@y", "a:ext/@cx", "a:ext/@cy"))
        return Box(x, y, x + width, y + height)
    holder = first(shape, "*/p:nvPr/p:ph")
    if holder is None:
        return None
    above = {CT.PML_SLIDE: RT.SLIDE_LAYOUT, CT.PML_SLIDE_LAYOUT: RT.SLIDE_MASTER}
    for parent in related(part, above.get(part.content_type, "")):
        alike = [other for other in select(parent.element, HOLDERS)
                 if family(other) == family(holder)]
        # Decks that LibreOffice saved have no idx.
        for other in sorted(alike, key=lambda each: bool(each.get("idx") != holder.get("idx"))):
            return shape_box(parent, first(other, "../../.."))
    return None


def paragraph(runs: list[Run], attributes: str = "", marker: str = "", size_pt: int = 0,
              colour: str = "") -> str:
    if content.is_right_to_left("".join(run.text for run in runs)):
        attributes += ' rtl="1"' + ("" if "algn" in attributes else ' algn="r"')
    else:
        # LibreOffice would carry the direction of the paragraph before into this one.
        attributes += ' rtl="0"'
    size = f' sz="{size_pt * 100}"' if size_pt else ""
    text = ""
    for run in runs:
        look = size + ' b="1"' * run.bold + ' i="1"' * run.italic
        text += "<a:br/>".join(
            f"<a:r><a:rPr{look}>{colour and fill(colour)}</a:rPr><a:t>{escape(line)}</a:t></a:r>"
            for line in run.text.split("\n"))
    return f"<a:p><a:pPr {attributes}>{marker}</a:pPr>{text}<a:endParaRPr{size}/></a:p>"


def table_cell(text: str, numeric: bool, header: bool, total: bool) -> str:
    words = paragraph([Run(text, header or total)], 'algn="r"' * numeric, size_pt=18,
                      colour="bg1" if header else "tx1")
    rules = "".join(f'<a:ln{side} w="0"><a:noFill/></a:ln{side}>' for side in "LR")
    rules += "".join(f'<a:ln{side} w="9525">{charts.fill(RULE)}</a:ln{side}>' for side in "TB")
    shade = fill("tx2") if header else fill("bg2") if total else "<a:noFill/>"
    return (f'<a:tc><a:txBody><a:bodyPr/>{words}</a:txBody>'
            f'<a:tcPr anchor="ctr">{rules}{shade}</a:tcPr></a:tc>')


def table_graphic(table: content.Table, width_pt: float) -> str:
    grid = "".join(f'<a:gridCol w="{int(share * width_pt * EMU_PER_POINT)}"/>'
                   for share in table.shares)
    last = len(table.rows) - 1
    rows = "".join(
        f'<a:tr h="{ROW_HEIGHT_PT * EMU_PER_POINT}">'
        + "".join(table_cell(text, numeric, index == 0, table.total and index == last)
                  for text, numeric in zip(row, table.numeric)) + "</a:tr>"
        for index, row in enumerate(table.rows))
    return (f'<a:graphic><a:graphicData uri="{SCHEMAS}/drawingml/2006/table"><a:tbl>'
            f'<a:tblPr firstRow="1"/><a:tblGrid>{grid}</a:tblGrid>{rows}</a:tbl>'
            "</a:graphicData></a:graphic>")


def graphic_frame(number: int, name: str, role: str, box: Box, graphic: str) -> str:
    return (f'<p:graphicFrame><p:nvGraphicFramePr><p:cNvPr id="{number}" name="{name} {number}"/>'
            f"<p:cNvGraphicFramePr/><p:nvPr><p:ph {role}/></p:nvPr></p:nvGraphicFramePr>"
            f"<p:xfrm>{position(*box)}</p:xfrm>{graphic}</p:graphicFrame>")


def picture(slide: Any, number: int, box: Box, value: Any, where: str) -> str:
    image = fields(value, where, "path", path=str, alt=str)
    width, height, kind = content.fit_image(image["path"], int(box.right - box.left),
                                            int(box.bottom - box.top))
    part = Part(free_name(slide.package, f"/ppt/media/image%d.{kind}"), f"image/{kind}",
                Path(image["path"]).read_bytes(), slide.package)
    left, top = (box.left + box.right - width) / 2, (box.top + box.bottom - height) / 2
    return (f'<p:pic><p:nvPicPr><p:cNvPr id="{number}" name="Picture {number}" '
            f'descr="{escape(image.get("alt", ""))}"/><p:cNvPicPr/><p:nvPr/></p:nvPicPr>'
            f'<p:blipFill><a:blip r:embed="{slide.relate_to(part, RT.IMAGE)}"/>'
            "<a:stretch><a:fillRect/></a:stretch></p:blipFill>"
            f"<p:spPr><a:xfrm>{position(left, top, left + width, top + height)}</a:xfrm>"
            '<a:prstGeom prst="rect"/></p:spPr></p:pic>')


def role_of(holder: Any) -> str:
    return " ".join(f'{key}="{escape(holder.get(key))}"' for key in ("type", "idx")
                    if key in holder.attrib)


def item_shape(slide: Any, number: int, holder: Any, item: Any, where: str) -> str:
    kind, value, where = content.kind_of(item, where, ITEMS)
    role = role_of(holder)
    if kind == "text":
        return placeholder(number, role, paragraph(content.runs(value, where),
                                                   'marL="0" indent="0"', "<a:buNone/>"))
    if kind == "bullets":
        return placeholder(number, role, "".join(
            paragraph(runs, f'lvl="{level}"')
            for level, runs in content.list_items(value, where)) or "<a:p/>")
    box = shape_box(related(slide, RT.SLIDE_LAYOUT)[0], first(holder, "../../.."))
    if box is None:
        raise Problem(f"{where}: the layout gives its placeholder no position")
    if kind == "image":
        return picture(slide, number, box, value, where)
    if kind == "chart":
        return graphic_frame(number, "Chart", role, box, charts.add(slide, value, where, 16))
    table = content.table(value, where)
    box = box._replace(bottom=box.top + ROW_HEIGHT_PT * len(table.rows))
    return graphic_frame(number, "Table", role, box, table_graphic(table, box.right - box.left))


def layouts(deck: Any) -> dict[str, Any]:
    return {first(layout.element, "p:cSld/@name") or str(layout.partname): layout
            for master in reversed(related(deck, RT.SLIDE_MASTER))
            for layout in related(master, RT.SLIDE_LAYOUT)}


def choose_layout(deck: Any, spec: dict[str, Any], needed: int, where: str) -> Any:
    usable = {name: layout for name, layout in layouts(deck).items()
              if select(layout.element, HOLDERS + TITLES)
              and len(select(layout.element, HOLDERS + BODIES)) >= needed}
    kind = ["title", "obj", "twoObj", ""][min(len(spec.get("content", [])), 3)]
    for name, layout in usable.items():
        if name == spec["layout"] if "layout" in spec else layout.element.get("type") == kind:
            return layout
    raise Problem(f"{where} needs a 'layout' with a title and {needed} other places; "
                  f"this deck has {', '.join(map(repr, usable)) or 'none'}")


def add_notes(deck: Any, slide: Any, text: str) -> None:
    words = "".join(paragraph([Run(line)]) for line in text.split("\n"))
    shapes = placeholder(2, 'type="body" idx="1"', words)
    master = notes_master(deck)
    notes = new_part(deck.package, "/ppt/notesSlides/notesSlide%d.xml", CT.PML_NOTES_SLIDE,
                     f"<p:notes>{canvas(shapes)}</p:notes>")
    notes.relate_to(master, RT.NOTES_MASTER)
    notes.relate_to(slide, RT.SLIDE)
    slide.relate_to(notes, RT.NOTES_SLIDE)


def new_slide(deck: Any, layout: Any) -> Any:
    slide = new_part(deck.package, "/ppt/slides/slide%d.xml", CT.PML_SLIDE,
                     f"<p:sld>{canvas('')}</p:sld>")
    slide.relate_to(layout, RT.SLIDE_LAYOUT)
    if not select(deck.element, "p:sldIdLst"):
        first(deck.element, "p:sldSz").addprevious(xml("<p:sldIdLst/>"))
    order = first(deck.element, "p:sldIdLst")
    number = max(map(int, select(order, "*/@id")), default=255) + 1
    order.append(xml(f'<p:sldId id="{number}" r:id="{deck.relate_to(slide, RT.SLIDE)}"/>'))
    return slide


def add_slide(deck: Any, value: Any, where: str) -> None:
    spec = fields(value, where, "title", title=str, subtitle=str, content=list, notes=str,
                  layout=str)
    if "subtitle" in spec and "content" in spec:
        raise Problem(f"{where} may have 'subtitle' or 'content', but not both")
    items = [{"text": spec["subtitle"]}] if "subtitle" in spec else spec.get("content", [])
    layout = choose_layout(deck, spec, len(items), where)
    slide = new_slide(deck, layout)
    shapes = [placeholder(2, role_of(first(layout.element, HOLDERS + TITLES)),
                          paragraph([Run(spec["title"])]))]
    for index, (holder, item) in enumerate(zip(select(layout.element, HOLDERS + BODIES), items)):
        shapes.append(item_shape(slide, index + 3, holder, item, f"{where}.content[{index}]"))
    for holder in select(layout.element, HOLDERS + "[@type='sldNum']"):
        shapes.append(placeholder(len(shapes) + 2, role_of(holder), NUMBER_FIELD))
    first(slide.element, "p:cSld/p:spTree").extend(map(xml, shapes))
    if spec.get("notes"):
        add_notes(deck, slide, spec["notes"])


def add_slides(deck: Any, values: Any) -> None:
    if not expect(values, "slides", list):
        raise Problem("there are no slides")
    for index, value in enumerate(values):
        add_slide(deck, value, f"slides[{index}]")
