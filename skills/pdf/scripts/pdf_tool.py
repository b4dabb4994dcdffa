"""Creates, reads, edits, draws and checks PDF files."""

from __future__ import annotations

import io
import math
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator

from officekit import Problem, cli, content, inputs, layout, rendering, word
from officekit.rendering import render

import pypdf
from pypdf.generic import BooleanObject, NameObject, TextStringObject
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas

STAMP_FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans-Bold.ttf"
# What a reader has without the file's help.
STANDARD_FONTS = re.compile(r"(Helvetica|Times|Courier)(-\w+)?|Symbol|ZapfDingbats")


def open_pdf(file: Path) -> Any:
    try:
        reader = pypdf.PdfReader(io.BytesIO(file.read_bytes()))
        if reader.is_encrypted and not reader.decrypt(""):
            raise Problem(f"{file} has a password; pypdf.PdfReader(file, password=...) opens it")
        len(reader.pages)
    except (pypdf.errors.PyPdfError, ValueError) as error:
        raise Problem(f"{file} is damaged or is not a PDF: {error}") from None
    return reader


def editable(reader: Any) -> Any:
    """A copy with the bookmarks and the form, which pypdf's own copy leaves behind."""
    writer = pypdf.PdfWriter()
    writer.append(reader)
    root = reader.trailer["/Root"]
    if "/AcroForm" in root:
        writer._root_object[NameObject("/AcroForm")] = root["/AcroForm"].clone(writer)
    writer.add_metadata({key: value for key, value in (reader.metadata or {}).items()
                         if isinstance(value, str)})
    return writer


def save(writer: Any, output: Path) -> None:
    with cli.replacing(output, ".pdf") as draft:
        writer.write(str(draft))


def convert(file: Path, output: Path) -> None:
    """Make a PDF of a docx, xlsx, pptx, OpenDocument, HTML or image file."""
    with cli.replacing(output, ".pdf") as draft, rendering.as_pdf(file) as pdf:
        shutil.copyfile(pdf, draft)


def create(spec: Path, output: Path) -> None:
    """Make a PDF from a JSON description."""
    with tempfile.TemporaryDirectory() as directory:
        document = Path(directory, "document.docx")
        word.build(inputs.read_spec(spec)).save(str(document))
        convert(document, output)


def widgets(pdf: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each box of a form: its field's full name, the field and the box."""
    for page in pdf.pages:
        for box in (item.get_object() for item in (page["/Annots"] if "/Annots" in page else [])):
            chain = [box]
            while "/Parent" in chain[-1] and len(chain) < 32:
                chain.append(chain[-1]["/Parent"])
            named = [link for link in chain if "/T" in link]
            if box.get("/Subtype") == "/Widget" and named:
                yield ".".join(link["/T"] for link in reversed(named)), named[0], box


def states(box: Any) -> list[str]:
    """The values of a check box or radio button. Other boxes have none."""
    return [name[1:] for name in box["/AP"]["/N"]] if "/AS" in box and "/AP" in box else []


def read(file: Path, pages: str = "") -> None:
    """Print the text of each page, and the fields of a form."""
    reader = open_pdf(file)
    numbers = cli.page_numbers(pages, len(reader.pages))
    texts = rendering.run("pdftotext", "-layout", "-f", str(min(numbers)), "-l", str(max(numbers)),
                          file.absolute(), "-").split("\f")
    for number in numbers:
        print(f"--- page {number} of {len(reader.pages)} ---")
        print(texts[number - min(numbers)].rstrip() or "[no text: if it is a scan, render it]")
    for name, field, box in widgets(reader):
        choices = f" (one of {', '.join(states(box))})" if states(box) else ""
        print(f"[field {name!r} = {str(field.get('/V', ''))!r}{choices}]")


def join(output: Path, files: list[str], rotate: int = 0) -> None:
    """Make a PDF of the pages of others, each given as FILE or FILE:PAGES."""
    if rotate % 90:
        raise Problem("--rotate must be a multiple of 90")
    writer = pypdf.PdfWriter()
    # pypdf tells readers apart by their addresses, so each must outlive the writer's use.
    readers = []
    for item in files:
        name, _, pages = (item, "", "") if Path(item).exists() else item.rpartition(":")
        readers.append(open_pdf(Path(name or item)))
        numbers = cli.page_numbers(pages, len(readers[-1].pages))
        writer.append(readers[-1], pages=[number - 1 for number in numbers])
    for page in writer.pages:
        page.rotate(rotate)
    save(writer, output)


def watermark(page: Any, text: str) -> Any:
    box, data = page.cropbox, io.BytesIO()
    width, height = float(box.width), float(box.height)
    size = min(90, 0.7 * math.hypot(width, height) / pdfmetrics.stringWidth(text, "Stamp", 1))
    canvas = Canvas(data, (float(box.right), float(box.top)))
    canvas.translate(float(box.left) + width / 2, float(box.bottom) + height / 2)
    sides = (width, height) if page.rotation % 180 else (height, width)
    canvas.rotate(page.rotation + math.degrees(math.atan2(*sides)))
    canvas.setFont("Stamp", size)
    canvas.setFillColorRGB(0.5, 0.5, 0.5, alpha=0.25)
    canvas.drawCentredString(0, -size / 3, text)
    canvas.save()
    return pypdf.PdfReader(data).pages[0]


def stamp(file: Path, text: str, output: Path) -> None:
    """Write a pale watermark across every page."""
    font = ttfonts.TTFont("Stamp", STAMP_FONT)
    if (not text.strip() or re.search(f"[{content.RIGHT_TO_LEFT}]", text)
            or any(ord(c) not in font.face.charToGlyph for c in text)):
        raise Problem("a stamp is one line of Latin, Greek or Cyrillic text")
    pdfmetrics.registerFont(font)
    reader = open_pdf(file)
    marks = [watermark(page, text) for page in reader.pages]
    for page, mark in zip(reader.pages, marks):
        page.merge_page(mark)
        page.compress_content_streams()
    save(editable(reader), output)


def fill_field(name: str, boxes: list[tuple[Any, Any]], value: str) -> None:
    choices = sorted({state for _, box in boxes for state in states(box)})
    if choices:
        inputs.one_of(value, name, sorted({*choices, "Off"}))
    elif value.encode("cp1252", "replace").decode("cp1252") != value:
        cli.note(f"the font of {name!r} may lack these letters; render the page and look")
    for field, box in boxes:
        field[NameObject("/V")] = NameObject(f"/{value}") if choices else TextStringObject(value)
        if choices:
            box[NameObject("/AS")] = NameObject(f"/{value}" if value in states(box) else "/Off")
        else:
            box.pop("/AP", None)


def fill(file: Path, values: Path, output: Path) -> None:
    """Fill a form from a JSON object of field names and values."""
    writer = editable(open_pdf(file))
    form: dict[str, list[tuple[Any, Any]]] = {}
    for name, field, box in widgets(writer):
        form.setdefault(name, []).append((field, box))
    if not form or "/AcroForm" not in writer._root_object:
        raise Problem(f"{file} has no form fields")
    for name, value in inputs.expect(inputs.read_spec(values), "the values", dict).items():
        fill_field(name, form[inputs.one_of(name, "a field's name", form)],
                   inputs.expect(value, name, str))
    writer._root_object["/AcroForm"][NameObject("/NeedAppearances")] = BooleanObject(True)
    save(writer, output)


def font_faults(file: Path) -> Iterator[str]:
    for line in rendering.run("pdffonts", file.absolute()).splitlines()[2:]:
        name, *_, embedded, _, _, _, _ = line.split()
        if embedded == "no" and not STANDARD_FONTS.fullmatch(name):
            yield f"the font {name} is not embedded, so its text may not show elsewhere"


def check(file: Path, png: str = "") -> int:
    """List the faults of the pages. --png DIRECTORY also draws them."""
    open_pdf(file)
    pages = layout.lay_out(file, png)
    return cli.verdict([*(fault for page in pages for fault in layout.page_faults(page)),
                        *layout.blank_faults(pages), *font_faults(file)], len(pages))


if __name__ == "__main__":
    cli.main(create, convert, read, join, stamp, fill, check, render)
