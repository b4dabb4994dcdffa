"""files/render with LibreOffice and Chromium, on the host image."""

from concurrent.futures import ThreadPoolExecutor

from harness import wait_for
from rendering import COLOURS, ask, colour, files, picture, render

OFFICE = "soffice --headless -env:UserInstallation=file:///tmp/own"
FLAT = """<?xml version="1.0"?><office:document office:version="1.2"
 office:mimetype="application/vnd.oasis.opendocument.{kind}" {spaces}>
<office:automatic-styles>{styles}</office:automatic-styles>
<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"""
SPACES = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{urn}:1.0"'
                  for name, urn in [("office", "office"), ("text", "text"), ("table", "table"),
                                    ("style", "style"), ("draw", "drawing"),
                                    ("fo", "xsl-fo-compatible")])
STYLES = """<style:style style:name="new" style:family="paragraph">
<style:paragraph-properties fo:break-before="page"/></style:style>
<style:style style:name="red" style:family="table-cell">
<style:table-cell-properties fo:background-color="#ff0000"/></style:style>"""


def save_as(session, name, kind, body):
    """Has LibreOffice make that file from a flat OpenDocument one."""
    stem, extension = name.split(".")
    source = f"/tmp/{stem}.fod{kind[0]}"
    session.put(source, FLAT.format(kind=kind, spaces=SPACES, styles=STYLES, body=body).encode())
    session.sh(f"{OFFICE} --convert-to {extension} {source} && test -e {name}")


def area(image, wanted):
    return sum(count for count, found in image.getcolors(1 << 24) if found == wanted)


def test_documents_at_once_beside_an_open_libreoffice(session):
    save_as(session, "a.docx", "text",
            '<text:p>one</text:p><text:p text:style-name="new">two</text:p>')
    save_as(session, "a.pptx", "presentation", "<draw:page/>" * 3)
    awkward = "-a b%41#?\n'😀.DOCX"
    session.put(awkward, session.read("a.docx"))
    session.put("cut.docx", session.read("a.docx")[:2000])
    opened = session.call("POST", "/processes", {"command": "soffice --headless a.docx"}).ok(201)
    wait_for(lambda: ".~lock.a.docx#" in files(session), "LibreOffice to open the file", 60)

    def outside_its_own():
        return [path for path in files(session).splitlines()
                if not path.startswith(("/home/user/.config/libreoffice", "/tmp/lu"))]

    before = outside_its_own()
    with ThreadPoolExecutor() as pool:
        cut = pool.submit(ask, session, "cut.docx")
        results = list(pool.map(lambda name: render(session, name), ["a.docx", awkward, "a.pptx"]))
    assert [total for _, total in results] == [2, 2, 3]
    assert area(results[0][0][2], (0, 0, 0)) > 0
    assert "damaged" in cut.result().error(400, "invalid_argument")["message"]
    assert outside_its_own() == before
    assert session.call("GET", f"/processes/{opened['id']}").ok()["status"] == "running"


def test_wide_and_long_sheets_keep_their_size(session):
    def sheet(rows, columns):
        cell = '<table:table-cell {}><text:p>cell</text:p></table:table-cell>'
        last = cell.format("") * (columns - 1) + cell.format('table:style-name="red"')
        lines = [cell.format("") * columns] * (rows - 1) + [last]
        return "<table:table>%s</table:table>" % "".join(
            f"<table:table-row>{line}</table:table-row>" for line in lines)

    save_as(session, "a.xlsx", "spreadsheet", sheet(2, 2) + sheet(2, 30) + sheet(100, 1))
    pages, total = render(session, "a.xlsx")
    red = [area(page, COLOURS[0]) for page in pages.values()]
    assert (total, pages[2].width) == (5, 2000)
    assert [round(count / red[0]) for count in red] == [1, 0, 1, 0, 1]
    session.put("cut.xlsx", session.read("a.xlsx")[:2000])
    assert "damaged" in ask(session, "cut.xlsx").error(400, "invalid_argument")["message"]


def test_html_with_chromium_and_without(session):
    session.put("a #1/red.png", picture("PNG"))
    session.put("a #1/page.html", b"<img src=red.png><script>document.write('<p style=\"height: "
                b"50px; background: #00f\">')</script>")
    session.sh("mkdir few; for name in soffice pdfinfo pdftoppm dirname basename sed grep ls uname "
               "expr; do ln -s /usr/bin/$name few; done")
    before = files(session)
    page = render(session, "a #1/page.html")[0][1]
    assert area(page, COLOURS[0]) > 1000 and area(page, COLOURS[2]) > 1000
    session.call("PATCH", body={"env": {"PATH": "/workspace/few"}}).ok()
    page = render(session, "a #1/page.html")[0][1]
    assert area(page, COLOURS[0]) > 1000 and area(page, COLOURS[2]) == 0
    session.call("PATCH", body={"env": None}).ok()
    assert files(session) == before


def test_a_cancelled_libreoffice_leaves_nothing(session):
    session.put("a.gif", picture("GIF"))
    before = files(session)
    connection = session.send("POST", "/files/render", {"path": "a.gif"})
    wait_for(lambda: "OSL_PIPE" in session.sh("ls /tmp"), "LibreOffice's socket", 60)
    connection.close()
    wait_for(lambda: not any(
        "office" in command or "worker" in command for command in session.commands()), "its end")
    assert files(session) == before
    assert colour(render(session, "a.gif")[0][1]) == COLOURS[0]
