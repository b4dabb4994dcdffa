"""Viewing and editing text, in files as people save them."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

MIB = 1024 * 1024
# Each charset with what starts a file in it.
FORMS = [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16le", "\ufeff"), ("utf-16be", "\ufeff"),
         ("latin-1", "")]


def view(session, path="f", **query):
    return session.call("GET", "/files/view", path=path, **query)


def edit(session, old, new, path="f", **fields):
    return session.call("POST", "/files/edit", {"path": path, "old": old, "new": new, **fields})


def test_a_view_has_true_line_numbers_in_every_charset(session):
    for charset, mark in FORMS:
        session.put("f", f"{mark}café\r\n\n\ta\rb\f\nlast".encode(charset))
        assert view(session).ok() == {
            "text": "     1\tcafé\n     2\t\n     3\t\ta\rb\f\n     4\tlast\n",
            "total_lines": 4, "truncated": False, "charset": charset}
    assert view(session, start_line=2, end_line=2).ok()["text"] == "     2\t\n"
    assert view(session, start_line=4, end_line=99).ok()["text"] == "     4\tlast\n"
    assert "has 4 lines" in view(session, start_line=5).error(400, "invalid_argument")["message"]
    view(session, start_line=3, end_line=2).error(400, "invalid_argument")
    session.put("f", b"")
    assert view(session).ok() == {"text": "", "total_lines": 0, "truncated": False,
                                  "charset": "utf-8"}
    session.put("f", "é漢".encode() + b"\xff\n")
    assert view(session).ok()["text"] == "     1\té漢\ufffd\n"


def test_a_view_is_bounded_and_says_so(session):
    session.put("f", ("漢" * 2000 + "\nnext\n").encode())
    page = view(session).ok()
    assert page["truncated"]
    assert page["text"] == f"     1\t{'漢' * 1365} [1905 more bytes]\n     2\tnext\n"
    session.sh("seq 50000 > f")
    text = ""
    while page["truncated"]:
        page = view(session, start_line=text.count("\n") + 1).ok()
        assert len(page["text"]) <= 256 * 1024 and page["total_lines"] == 50000
        text += page["text"]
    assert text == session.sh("cat -n f", max_output_bytes=MIB)


def test_what_is_not_text_is_refused_with_the_cause(session):
    for data, cause in [(b"a\0b", "binary"), ("a".encode("utf-16le"), "UTF-16"),
                        ("a".encode("utf-32"), "UTF-32"), (b"\xff\xfea\0b", "UTF-16"),
                        (b"\xff\xfea\0\0\xd8", "UTF-16"), (b"\xfe\xff\0a\xdc\0", "UTF-16")]:
        session.put("f", data)
        for reply in [view(session), edit(session, "a", "b")]:
            assert cause in reply.error(400, "invalid_argument")["message"]
        assert session.read("f") == data
    session.sh("mkfifo fifo; truncate -s 33M big")
    for path, status, code in [("fifo", 400, "invalid_argument"), (".", 400, "invalid_argument"),
                               ("/dev/zero", 400, "invalid_argument"), ("big", 413, "too_large"),
                               ("missing", 404, "not_found")]:
        view(session, path).error(status, code)
        edit(session, "a", "b", path).error(status, code)


def test_new_text_takes_the_form_of_the_file(session):
    for before, old, new, after in [
        (b"a\r\nb\r\n\tc\r\n", "a\nb", "x\ny", b"x\r\ny\r\n\tc\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\r\nb\nc\r\n", "a\nb\n", "1\n2\n3\n", b"1\r\n2\n3\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a", "a", "", b""),
        (b"\xef\xbb\xbfa\n", "\ufeffa", "\ufeffb", b"\xef\xbb\xbfb\n"),
        (b"caf\xe9\n", "é", "ü", b"caf\xfc\n"),
        (b"\xc3\xa9 \xff a", "a", "é", b"\xc3\xa9 \xff \xc3\xa9"),
    ]:
        session.put("f", before)
        assert edit(session, old, new).ok() == {"replaced": 1}
        assert session.read("f") == after


def test_a_refused_edit_says_why_and_changes_nothing(session):
    data = b"# caf\xe9\n" + b"pass\n" * 30 + b"def total(items):\n\treturn sum(items)\naaa\n"
    session.put("f", data)
    message = edit(session, "def total(items):\n    return sum(items)", "").error(
        409, "no_match")["message"]
    assert "    33\t\treturn sum(items)\n" in message and "café" not in message
    assert "no line is like it" in edit(session, "%%", "").error(409, "no_match")["message"]
    message = edit(session, "items", "x").error(409, "ambiguous_match")["message"]
    assert message.endswith("2 times, at:\n    32\tdef total(items):\n"
                            "    33\t\treturn sum(items)\n")
    assert "30 times" in edit(session, "pass", "").error(409, "ambiguous_match")["message"]
    edit(session, "aa", "b").error(409, "ambiguous_match")
    message = edit(session, "aaa", "€").error(400, "invalid_argument")["message"]
    assert "Latin-1" in message and "U+20AC" in message
    for old, new in [("", "a"), ("aaa", "\0"), ("aaa", "x" * (MIB + 1))]:
        edit(session, old, new).error(400, "invalid_argument")
    edit(session, "s", "x" * MIB, all=True).error(413, "too_large")
    assert session.read("f") == data
    assert session.sh("ls -A") == "f\n"


def test_an_edit_keeps_mode_owner_and_symlink_and_respects_rights(session):
    session.sh("echo a > f; chmod 750 f; ln -s f link; echo a > .bashrc; ln -s .bashrc rc")
    edit(session, "a", "b" * MIB, "link", user="root").ok()
    assert session.sh("stat -c '%a %U %s' f; readlink link") == f"750 user {MIB + 1}\nf\n"
    session.sh("echo a > f; chmod 444 f")
    edit(session, "a", "b").error(403, "forbidden")
    for path in [".bashrc", "rc"]:
        edit(session, "a", "b", path).error(403, "protected_path")
    assert session.sh("cat f .bashrc") == "a\na\n"
    edit(session, "a", "b", ".bashrc", allow_protected=True).ok()
    assert session.read(".bashrc") == b"b\n"


def test_edits_at_the_same_time_all_count(session):
    filler = "filler\n" * 50000
    session.put("f", ("".join(f"<{i}>" for i in range(12)) + filler).encode())
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda i: edit(session, f"<{i}>", f"[{i}]").ok(), range(12)))
    assert session.read("f").decode() == "".join(f"[{i}]" for i in range(12)) + filler


@pytest.mark.parametrize("charset, mark", FORMS)
def test_no_byte_outside_a_match_changes(session, charset, mark):
    rng = random.Random(charset + mark)
    letters = ["a", "b", " ", "\t", "é", "\rx"] + ([] if charset == "latin-1" else ["漢", "🐇"])
    for _ in range(60):
        ends = rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        parts = ["é"] + rng.choices(letters + ends * 2, k=rng.randrange(60))
        start = rng.randrange(len(parts))
        old = "".join(parts[start:start + rng.randint(1, 6)]).replace("\r\n", "\n")
        new = "".join(rng.choices(letters + ["\n"] * 2, k=rng.randrange(6)))
        text = "".join(parts)
        session.put("f", (mark + text).encode(charset))
        outside = re.split("\r?\n".join(map(re.escape, old.split("\n"))), text)
        assert edit(session, old, new, all=True).ok() == {"replaced": len(outside) - 1}
        end = "|".join(set(re.findall("\r?\n", text))) or "\n"
        inside = f"(?:{end})".join(map(re.escape, new.split("\n")))
        after = session.read("f").decode(charset)
        assert re.fullmatch(mark + inside.join(map(re.escape, outside)), after), (text, old, new)
