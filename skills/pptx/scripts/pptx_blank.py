"""An empty 16:9 deck: a theme, a master, and the layouts that slides are made from."""

from __future__ import annotations

from html import escape
from typing import Any

from officekit.content import BAND, DARK, FONT, INK, PALETTE, cjk_font
from officekit.ooxml import EMU_PER_POINT, first, new_part, related, xml

from docx.opc.constants import CONTENT_TYPE as CT, RELATIONSHIP_TYPE as RT
from docx.opc.package import OpcPackage

ACCENTS = [f"accent{number}" for number in range(1, 7)]
COLOUR_MAP = ('<p:clrMap bg1="lt1" tx1="dk1" bg2="lt2" tx2="dk2" hlink="hlink" folHlink="folHlink" '
              + " ".join(f'{name}="{name}"' for name in ACCENTS) + "/>")
NUMBER_FIELD = ('<a:p><a:fld id="{5B1C7E52-3A0D-4C6F-9E21-7D48A6F0C913}" type="slidenum">'
                "<a:t>#</a:t></a:fld></a:p>")
# Masters and layouts share one range of ids, which starts here.
FIRST_MASTER_ID = 2 ** 31


def fill(name: str) -> str:
    return f'<a:solidFill><a:schemeClr val="{name}"/></a:solidFill>'


def position(left: float, top: float, right: float, bottom: float) -> str:
    x, y, cx, cy = (int(n * EMU_PER_POINT) for n in (left, top, right - left, bottom - top))
    return f'<a:off x="{x}" y="{y}"/><a:ext cx="{cx}" cy="{cy}"/>'


def placeholder(number: int, role: str, paragraphs: str = "<a:p/>", box: tuple[int, ...] = (),
                look: str = "<a:bodyPr/>") -> str:
    """`role` is the attributes of its p:ph."""
    place = f'<a:xfrm>{position(*box)}</a:xfrm><a:prstGeom prst="rect"/>' if box else ""
    return (f'<p:sp><p:nvSpPr><p:cNvPr id="{number}" name="Text {number}"/><p:cNvSpPr>'
            f'<a:spLocks noGrp="1"/></p:cNvSpPr><p:nvPr><p:ph {role}/></p:nvPr></p:nvSpPr>'
            f"<p:spPr>{place}</p:spPr><p:txBody>{look}{paragraphs}</p:txBody></p:sp>")


def canvas(shapes: str, name: str = "", background: str = "") -> str:
    if background:
        background = f"<p:bg><p:bgPr>{fill(background)}<a:effectLst/></p:bgPr></p:bg>"
    return (f'<p:cSld name="{name}">{background}<p:spTree><p:nvGrpSpPr><p:cNvPr id="1" name=""/>'
            f"<p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr><p:grpSpPr/>{shapes}</p:spTree></p:cSld>")


def level(depth: int, size_pt: int, colour: str, font: str = "mn", attributes: str = "",
          marker: str = "<a:buNone/>") -> str:
    return (f'<a:lvl{depth}pPr {attributes}>{marker}'
            f'<a:defRPr sz="{size_pt * 100}" b="{int(font == "mj")}">{fill(colour)}'
            f'<a:latin typeface="+{font}-lt"/><a:ea typeface="+{font}-ea"/>'
            f'<a:cs typeface="+{font}-cs"/></a:defRPr></a:lvl{depth}pPr>')


def text_look(anchor: str, style: str = "") -> str:
    return f'<a:bodyPr anchor="{anchor}"><a:noAutofit/></a:bodyPr><a:lstStyle>{style}</a:lstStyle>'


def add_theme(owner: Any, lang: str) -> Any:
    colours = dict(zip(["dk1", "lt1", "dk2", "lt2", *ACCENTS, "hlink", "folHlink"],
                       [INK, "FFFFFF", DARK, BAND, *PALETTE, PALETTE[0], PALETTE[4]]))
    scheme = "".join(f'<a:{name}><a:srgbClr val="{rgb}"/></a:{name}>'
                     for name, rgb in colours.items())
    fonts = (f'<a:latin typeface="{FONT}"/><a:ea typeface="{cjk_font(lang)}"/>'
             '<a:cs typeface="Arial"/>')
    plain = fill("phClr")
    line, effect = f'<a:ln w="9525">{plain}</a:ln>', "<a:effectStyle><a:effectLst/></a:effectStyle>"
    theme = new_part(owner.package, "/ppt/theme/theme%d.xml", CT.OFC_THEME, (
        f'<a:theme name="Plain"><a:themeElements><a:clrScheme name="Plain">{scheme}</a:clrScheme>'
        f'<a:fontScheme name="Plain"><a:majorFont>{fonts}</a:majorFont><a:minorFont>{fonts}'
        f'</a:minorFont></a:fontScheme><a:fmtScheme name="Plain"><a:fillStyleLst>{plain * 3}'
        f"</a:fillStyleLst><a:lnStyleLst>{line * 3}</a:lnStyleLst><a:effectStyleLst>{effect * 3}"
        f"</a:effectStyleLst><a:bgFillStyleLst>{plain * 3}</a:bgFillStyleLst></a:fmtScheme>"
        "</a:themeElements></a:theme>"))
    owner.relate_to(theme, RT.THEME)
    return theme


PLAIN = level(1, 18, "tx1")
TITLE = placeholder(2, 'type="title"', box=(48, 24, 912, 104), look=text_look("ctr"))
NUMBER = placeholder(9, 'type="sldNum" idx="9"', NUMBER_FIELD, (832, 502, 912, 528),
                     text_look("ctr", level(1, 12, "accent6", attributes='algn="r"')))


def body(index: int, left: int, right: int, role: str = "") -> str:
    return placeholder(2 + index, f'{role} idx="{index}"', box=(left, 116, right, 496),
                       look=text_look("t"))


LAYOUTS = {
    "title": canvas(
        placeholder(2, 'type="ctrTitle"', box=(72, 130, 888, 290),
                    look=text_look("b", level(1, 44, "bg1", "mj")))
        + placeholder(3, 'type="subTitle" idx="1"', box=(72, 300, 888, 420),
                      look=text_look("t", level(1, 24, "bg2", attributes='marL="0" indent="0"'))),
        "Title Slide", "tx2"),
    "obj": canvas(TITLE + body(1, 48, 912) + NUMBER, "Title and Content"),
    "twoObj": canvas(TITLE + body(1, 48, 468) + body(2, 492, 912) + NUMBER, "Two Content"),
}


def add_master(deck: Any, lang: str) -> None:
    levels = "".join(
        level(depth, size, "tx1", attributes=f'marL="{depth * 320000}" indent="-320000"',
              marker='<a:spcBef><a:spcPts val="1000"/></a:spcBef><a:buFont typeface="Arial"/>'
                     f'<a:buChar char="{bullet}"/>')
        for depth, size, bullet in [(1, 24, "•"), (2, 20, "–"), (3, 18, "•")])
    shapes = TITLE + body(1, 48, 912, 'type="body"') + NUMBER
    heading = level(1, 32, "tx2", "mj", 'algn="l"')
    master = new_part(deck.package, "/ppt/slideMasters/slideMaster%d.xml", CT.PML_SLIDE_MASTER, (
        f"<p:sldMaster>{canvas(shapes, background='bg1')}{COLOUR_MAP}<p:sldLayoutIdLst/>"
        f"<p:txStyles><p:titleStyle>{heading}</p:titleStyle><p:bodyStyle>{levels}</p:bodyStyle>"
        f"<p:otherStyle>{PLAIN}</p:otherStyle></p:txStyles></p:sldMaster>"))
    key = deck.relate_to(master, RT.SLIDE_MASTER)
    first(deck.element, "p:sldMasterIdLst").append(xml(
        f'<p:sldMasterId id="{FIRST_MASTER_ID}" r:id="{key}"/>'))
    deck.relate_to(add_theme(master, lang), RT.THEME)
    for number, (kind, shapes) in enumerate(LAYOUTS.items(), FIRST_MASTER_ID + 1):
        layout = new_part(deck.package, "/ppt/slideLayouts/slideLayout%d.xml", CT.PML_SLIDE_LAYOUT,
                          f'<p:sldLayout type="{kind}" preserve="1">{shapes}</p:sldLayout>')
        layout.relate_to(master, RT.SLIDE_MASTER)
        first(master.element, "p:sldLayoutIdLst").append(xml(
            f'<p:sldLayoutId id="{number}" r:id="{master.relate_to(layout, RT.SLIDE_LAYOUT)}"/>'))


def notes_master(deck: Any) -> Any:
    """The deck's master for speaker's notes, which is made if it has none."""
    if not related(deck, RT.NOTES_MASTER):
        shapes = (placeholder(2, 'type="sldImg" idx="2"', box=(54, 54, 486, 297))
                  + placeholder(3, 'type="body" idx="1"', box=(54, 320, 486, 666)))
        master = new_part(deck.package, "/ppt/notesMasters/notesMaster%d.xml", CT.PML_NOTES_MASTER,
                          f"<p:notesMaster>{canvas(shapes)}{COLOUR_MAP}</p:notesMaster>")
        key = deck.relate_to(master, RT.NOTES_MASTER)
        add_theme(master, "")
        first(deck.element, "p:sldMasterIdLst").addnext(xml(
            f'<p:notesMasterIdLst><p:notesMasterId r:id="{key}"/></p:notesMasterIdLst>'))
    return related(deck, RT.NOTES_MASTER)[0]


def blank(lang: str) -> Any:
    package = OpcPackage()
    deck = new_part(package, "/ppt/presentation.xml", CT.PML_PRESENTATION_MAIN, (
        '<p:presentation><p:sldMasterIdLst/><p:sldIdLst/><p:sldSz cx="12192000" cy="6858000"/>'
        '<p:notesSz cx="6858000" cy="9144000"/><p:defaultTextStyle><a:defPPr>'
        f'<a:defRPr lang="{escape(lang)}"/></a:defPPr>{PLAIN}</p:defaultTextStyle>'
        "</p:presentation>"))
    package.relate_to(deck, RT.OFFICE_DOCUMENT)
    deck.relate_to(new_part(package, "/ppt/presProps.xml", CT.PML_PRES_PROPS,
                            "<p:presentationPr/>"), RT.PRES_PROPS)
    add_master(deck, lang)
    return deck
