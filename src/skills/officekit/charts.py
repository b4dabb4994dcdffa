"""Native charts for documents and slides. Each carries a workbook, so its data can be edited."""

from __future__ import annotations

import io
from html import escape
from typing import Any

import xlsxwriter
from docx.opc.constants import CONTENT_TYPE as CT, RELATIONSHIP_TYPE as RT
from docx.opc.part import Part
from xlsxwriter.utility import xl_col_to_name

from . import Problem
from .content import INK, PALETTE, RULE, markdown_table
from .inputs import expect, fields, one_of
from .ooxml import NS, first, free_name, new_part, select, xml

TYPES = ["column", "bar", "line", "pie"]


def parse(value: Any, where: str) -> dict[str, Any]:
    chart = fields(value, where, "type", "categories", "series", type=str, title=str, x_title=str,
                   y_title=str, categories=list, series=dict, format=str, stacked=bool)
    one_of(chart["type"], f"{where}.type", TYPES)
    chart["categories"] = [str(name) for name in chart["categories"]]
    count = len(chart["categories"])
    if not count or not chart["series"] or chart["type"] == "pie" and len(chart["series"]) > 1:
        raise Problem(f"{where} needs categories and a series, and a pie has only one series")
    for name, values in chart["series"].items():
        if len(expect(values, f"{where}.series.{name}", list)) != count:
            raise Problem(f"{where}.series.{name} has {len(values)} values for {count} categories")
        for number in values:
            expect(number, f"a value of {where}.series.{name}", float, type(None))
    return chart


def workbook(chart: dict[str, Any]) -> bytes:
    data = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(data, options) as book:
        sheet = book.add_worksheet("Data")
        sheet.write_column(1, 0, chart["categories"])
        for column, (name, values) in enumerate(chart["series"].items(), 1):
            sheet.write_column(0, column, [name, *values])
    return data.getvalue()


def flags(**values: object) -> str:
    return "".join(f'<c:{name} val="{value}"/>' for name, value in values.items())


def fill(colour: str) -> str:
    return f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>'


def accent(index: int) -> str:
    """After the palette come its lighter forms."""
    light = '<a:lumMod val="50000"/><a:lumOff val="50000"/>' * (index // len(PALETTE) % 2)
    return (f'<a:solidFill><a:srgbClr val="{PALETTE[index % len(PALETTE)]}">{light}</a:srgbClr>'
            '</a:solidFill>')


def reference(kind: str, cells: str, values: list[Any]) -> str:
    points = "".join(f'<c:pt idx="{index}"><c:v>{escape(str(value))}</c:v></c:pt>'
                     for index, value in enumerate(values) if value is not None)
    return (f"<c:{kind}Ref><c:f>Data!{cells}</c:f><c:{kind}Cache>{flags(ptCount=len(values))}"
            f"{points}</c:{kind}Cache></c:{kind}Ref>")


def title(text: str, size_pt: int, bold: bool = False) -> str:
    return text and (
        f'<c:title><c:tx><c:rich><a:bodyPr/><a:p><a:r><a:rPr sz="{size_pt * 100}" b="{bold:d}">'
        f'{fill(INK)}</a:rPr><a:t>{escape(text)}</a:t></a:r></a:p></c:rich></c:tx>'
        f'{flags(overlay=0)}</c:title>')


def series(chart: dict[str, Any], index: int, name: str) -> str:
    count, column = len(chart["categories"]), xl_col_to_name(index + 1, True)
    look, end = f"<c:spPr>{accent(index)}</c:spPr>{flags(invertIfNegative=0)}", ""
    if chart["type"] == "line":
        marker = flags(symbol="circle", size=6) if count <= 24 else flags(symbol="none")
        look = (f'<c:spPr><a:ln w="28575">{accent(index)}</a:ln></c:spPr>'
                f'<c:marker>{marker}<c:spPr>{accent(index)}</c:spPr></c:marker>')
        end = flags(smooth=0)
    elif chart["type"] == "pie":
        look = "".join(f"<c:dPt>{flags(idx=point)}<c:spPr>{accent(point)}</c:spPr></c:dPt>"
                       for point in range(count))
        look += "<c:dLbls>" + flags(dLblPos="outEnd", showLegendKey=0, showVal=0, showCatName=0,
                                    showSerName=0, showPercent=1, showBubbleSize=0) + "</c:dLbls>"
    values = reference("num", f"{column}$2:{column}${count + 1}", chart["series"][name])
    return (f"<c:ser>{flags(idx=index, order=index)}"
            f"<c:tx>{reference('str', f'{column}$1', [name])}</c:tx>{look}"
            f"<c:cat>{reference('str', f'$A$2:$A${count + 1}', chart['categories'])}</c:cat>"
            f"<c:val>{values}</c:val>{end}</c:ser>")


def axes(chart: dict[str, Any], size_pt: int) -> str:
    lying = chart["type"] == "bar"
    rule = f"<c:spPr><a:ln>{fill(RULE)}</a:ln></c:spPr>"
    ticks = flags(majorTickMark="none", minorTickMark="none", tickLblPos="low")
    # Bars are drawn from zero, or their lengths would mislead.
    positive = all((n or 0) >= 0 for values in chart["series"].values() for n in values)
    floor = flags(min=0) if positive and chart["type"] != "line" else ""
    return (
        f"<c:catAx>{flags(axId=1)}<c:scaling>{flags(orientation='maxMin' if lying else 'minMax')}"
        f"</c:scaling>{flags(delete=0, axPos='l' if lying else 'b')}"
        f"{title(chart.get('x_title', ''), size_pt)}{ticks}{rule}"
        f"{flags(crossAx=2, crosses='autoZero')}</c:catAx>"
        f"<c:valAx>{flags(axId=2)}<c:scaling>{flags(orientation='minMax')}{floor}</c:scaling>"
        f"{flags(delete=0, axPos='b' if lying else 'l')}<c:majorGridlines>{rule}</c:majorGridlines>"
        f"{title(chart.get('y_title', ''), size_pt)}"
        f'<c:numFmt formatCode="{escape(chart.get("format", "General"))}" sourceLinked="0"/>'
        f"{ticks.replace('low', 'nextTo')}<c:spPr><a:ln><a:noFill/></a:ln></c:spPr>"
        f"{flags(crossAx=1, crosses='max' if lying else 'autoZero', crossBetween='between')}"
        "</c:valAx>")


def plot(chart: dict[str, Any], size_pt: int) -> str:
    drawn = "".join(series(chart, index, name) for index, name in enumerate(chart["series"]))
    stacked = chart.get("stacked", False)
    if chart["type"] == "pie":
        return f"<c:pieChart>{flags(varyColors=1)}{drawn}{flags(firstSliceAng=0)}</c:pieChart>"
    if chart["type"] == "line":
        kind, tail = "lineChart", flags(marker=1)
        head = flags(grouping="stacked" if stacked else "standard")
    else:
        kind, tail = "barChart", flags(gapWidth=80, overlap=100 if stacked else 0)
        head = flags(barDir=chart["type"][:3], grouping="stacked" if stacked else "clustered")
    return (f"<c:{kind}>{head}{flags(varyColors=0)}{drawn}{tail}{flags(axId=1)}{flags(axId=2)}"
            f"</c:{kind}>{axes(chart, size_pt)}")


def add(owner: Any, value: Any, where: str, size_pt: int) -> str:
    """Adds a chart to the part `owner`, and returns the graphic that shows it."""
    chart = parse(value, where)
    heading = title(chart.get("title", ""), size_pt + 2, bold=True)
    legend = f"<c:legend>{flags(legendPos='b', overlay=0)}</c:legend>"
    if len(chart["series"]) == 1 and chart["type"] != "pie":
        legend = ""
    root, package = owner.partname.split("/")[1], owner.package
    part = new_part(package, f"/{root}/charts/chart%d.xml", CT.DML_CHART, (
        f"<c:chartSpace>{flags(roundedCorners=0)}<c:chart>{heading}"
        f"{flags(autoTitleDeleted=int(not heading))}<c:plotArea>{plot(chart, size_pt)}</c:plotArea>"
        f"{legend}{flags(plotVisOnly=1, dispBlanksAs='gap')}</c:chart>"
        "<c:spPr><a:noFill/><a:ln><a:noFill/></a:ln></c:spPr><c:txPr><a:bodyPr/><a:p><a:pPr>"
        f'<a:defRPr sz="{size_pt * 100}">{fill(INK)}</a:defRPr></a:pPr></a:p></c:txPr>'
        "</c:chartSpace>"))
    data = Part(free_name(package, f"/{root}/embeddings/data%d.xlsx"), CT.SML_SHEET,
                workbook(chart), package)
    part.element.append(xml(f'<c:externalData r:id="{part.relate_to(data, RT.PACKAGE)}"/>'))
    return (f'<a:graphic><a:graphicData uri="{NS["c"]}">'
            f'<c:chart r:id="{owner.relate_to(part, RT.CHART)}"/></a:graphicData></a:graphic>')


def describe(part: Any) -> str:
    """A chart's title, and the data that it has cached."""
    rows: dict[int, list[str]] = {}
    drawn = select(part.element, "//c:ser")
    for column, one in enumerate(drawn, 1):
        for place, path in [(0, "c:cat|c:xVal"), (column, "c:val|c:yVal")]:
            for point in select(one, f"({path})//c:pt"):
                row = rows.setdefault(int(point.get("idx")), [""] * (len(drawn) + 1))
                row[place] = first(point, "c:v/text()", "")
    header = ["", *(first(one, "c:tx//c:v/text()", "") for one in drawn)]
    name = "".join(select(part.element, "c:chart/c:title//a:t/text()"))
    return f"[chart: {name}]\n" + markdown_table([header, *(rows[key] for key in sorted(rows))])
