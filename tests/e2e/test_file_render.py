"""files/render, with poppler. apps/test_render_office.py has LibreOffice and Chromium."""

import base64
import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from harness import wait_for
from rendering import COLOURS, ask, colour, files, picture, render

PDF = picture("PDF", (72, 144), pages=12)
# Its check of the empty password fails.
LOCKED_PDF = PDF.replace(b"/Root", b"/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O (%s) "
                         b"/U (%s)>> /ID [(a) (a)] /Root" % (b"o" * 32, b"u" * 32))


def with_program(api, name, script, **fields):
    session = api.create(env={"PATH": "/workspace/own:/usr/bin"}, **fields)
    session.put(f"own/{name}", f"#!/bin/sh\n{script}\n".encode(), mode="0755")
    return session


def test_the_pages_of_a_pdf(session):
    session.put("a.pdf", PDF)
    pages, total = render(session, "a.pdf")
    assert (list(pages), total, pages[1].size) == (list(range(1, 11)), 12, (96, 192))
    assert [colour(pages[n]) for n in (1, 2, 3)] == COLOURS
    pages, _ = render(session, "a.pdf", pages=[12, 2, 12], dpi=200)
    assert [(n, page.size, colour(page)) for n, page in pages.items()] == [
        (12, (200, 400), COLOURS[2]), (2, (200, 400), COLOURS[1])]
    error = ask(session, "a.pdf", pages=[1, 13]).error(400, "invalid_argument")
    assert "page 13" in error["message"] and "12 pages" in error["message"]


def test_a_poster_gets_a_lower_dpi(session):
    session.put("a.pdf", picture("PDF", (7200, 72)))
    assert 4990 < render(session, "a.pdf")[0][1].width <= 5000


def test_a_jpeg_keeps_its_size_up_to_a_limit(session):
    for size, shown, options in [((40, 30), (40, 30), {}),
                                 ((4000, 100), (2000, 50), {"progressive": True})]:
        session.put("photo", picture("JPEG", size, **options))
        pages, total = render(session, "photo")
        assert (total, pages[1].size, colour(pages[1])) == (1, shown, COLOURS[0])


def test_a_png_needs_no_program_and_the_rest_name_theirs(api):
    session = api.create(env={"PATH": "/nowhere", "LARGE": "x" * 100000})
    session.put("a.png", picture("PNG"))
    assert base64.b64decode(ask(session, "a.png").ok()["pages"][0]["png"]) == picture("PNG")
    for name, data, program in [("a.pdf", PDF, "pdftoppm"), ("a.docx", b"PK\3\4", "soffice"),
                                ("a.html", b"<p>", "soffice")]:
        session.put(name, data)
        error = ask(session, name).error(501, "unsupported")
        assert program in error["message"] and '"office" template' in error["hint"]


def test_awkward_names_at_once_leave_nothing(session):
    names = ["-r", "a b%41#?.pdf", "новый\n'\"$(x)😀.PDF", "x" * 251 + ".pdf"]
    for name in names:
        session.put(name, PDF)
    before = files(session)
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda name: render(session, name, pages=[2]), names)
    assert [colour(pages[2]) for pages, _ in results] == [COLOURS[1]] * len(names)
    assert files(session) == before


def test_bad_files_are_refused_with_the_cause(session):
    cases = [("a.pdf", PDF[:100], "damaged"), ("b.pdf", LOCKED_PDF, "password"),
             ("c.pdf", b"", "empty"), ("a.png", picture("PNG")[:50], "damaged"),
             ("b.png", b"text", "damaged"), ("a.jpg", picture("JPEG")[:30], "damaged"),
             ("a.docx", b"text", "damaged"), ("a.doc", b"text", "damaged"),
             ("a.xlsx", b"\xd0\xcf\x11\xe0", "password"), ("a.bin", b"text", "type is not known")]
    for name, data, words in cases:
        session.put(name, data)
        message = ask(session, name).error(400, "invalid_argument")["message"]
        assert name in message and words in message, message
    ask(session, "missing.pdf").error(404, "not_found")
    session.sh("mkfifo pipe.pdf")
    assert "FIFO" in ask(session, "pipe.pdf").json["error"]["message"]
    assert session.sh("ls -A /tmp") == ""


@pytest.mark.parametrize("fields", [{"pages": []}, {"pages": [0]}, {"pages": [1] * 51},
                                    {"dpi": 301}])
def test_fields_past_their_limits(session, fields):
    ask(session, "a.pdf", **fields).error(400, "invalid_argument")


def test_it_has_the_users_rights(session):
    session.put("/etc/secret.pdf", PDF, user="root", mode="0600")
    ask(session, "/etc/secret.pdf").error(403, "forbidden")
    assert render(session, "/etc/secret.pdf", user="root", pages=[1])[1] == 12


def test_the_size_of_a_reply_is_bounded(api):
    noise = io.BytesIO()
    Image.frombytes("L", (3000, 3000), os.urandom(9000000)).save(noise, "PNG", compress_level=0)
    session = with_program(api, "pdftoppm", "cp /workspace/noise.png page.png")
    session.put("noise.png", noise.getvalue())
    session.put("a.pdf", PDF)
    page = ask(session, "a.pdf", pages=[1]).ok()["pages"][0]
    assert base64.b64decode(page["png"]) == noise.getvalue()
    assert "16 MiB" in ask(session, "a.pdf").error(413, "too_large")["message"]


def test_what_is_not_a_png_is_not_passed_on(api):
    session = with_program(api, "pdftoppm", "(echo '<script>'; cat /workspace/a.png) >page.png")
    session.put("a.png", picture("PNG"))
    session.put("a.pdf", PDF)
    ask(session, "a.pdf", pages=[1]).error(500, "internal")


def test_the_memory_limit_is_named(api):
    session = with_program(api, "pdfinfo", "tail /dev/zero", limits={"memory_mb": 64})
    session.put("a.pdf", PDF)
    assert "memory limit" in ask(session, "a.pdf").error(429, "quota_exceeded")["message"]


def test_hanging_up_cancels(api):
    session = with_program(api, "pdfinfo", "sleep 777 & wait")
    session.put("a.pdf", PDF)
    before = files(session)
    connection = session.send("POST", "/files/render", {"path": "a.pdf"})
    wait_for(lambda: "sleep 777" in session.commands(), "the program")
    connection.close()
    wait_for(lambda: "sleep 777" not in session.commands() and files(session) == before, "its end")


def test_the_next_call_removes_what_a_killed_one_left(session):
    session.sh("mkdir -p /tmp/.hutch-render-killed/x; touch -d '-1 min' /tmp/.hutch-render-killed")
    session.put("a.pdf", PDF)
    render(session, "a.pdf", pages=[1])
    assert session.sh("ls -A /tmp") == ""
