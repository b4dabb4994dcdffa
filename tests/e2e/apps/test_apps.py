"""Large applications on the host image. `make test-apps` installs them and runs these tests."""

PAGE = b"<p id=answer></p><script>answer.textContent = 'computed ' + 6 * 7</script>"


def test_headless_chromium(session):
    session.put("page.html", PAGE)
    # Chromium's own sandbox needs new namespaces, which a session may not make.
    chromium = "chromium --headless --no-sandbox --disable-background-networking"
    session.sh(f"{chromium} --screenshot=page.png --window-size=320,200 page.html")
    assert session.read("page.png").startswith(b"\x89PNG")
    session.sh(f"{chromium} --print-to-pdf=page.pdf page.html")
    assert "computed 42" in session.sh("pdftotext page.pdf -")


def test_libreoffice_makes_a_pdf(session):
    session.put("letter.txt", "Grüße from a session\n".encode())
    session.sh("soffice --headless --convert-to docx letter.txt")
    session.sh("soffice --headless --convert-to pdf letter.docx")
    assert session.read("letter.pdf").startswith(b"%PDF-")
    assert "Grüße from a session" in session.sh("pdftotext letter.pdf -")
