"""Links to a port, a file or a directory."""

import contextlib
import datetime
import http.client
import re
import signal
import time

import pytest
import websocket

from harness import Reply, Session, wait_for
from web import PORT, Link, Way, start_server


def assert_cut(stream, socket):
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        stream.read()
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        socket.recv()


def test_a_port_link_is_an_origin_of_its_own(api, session):
    start_server(session)
    link, other = Link(session, port=PORT), Link(session, port=PORT)
    assert re.fullmatch(rf"http://link-[0-9a-f]{{32}}\.localhost:{api.port}/", link.url)
    expires = datetime.datetime.fromisoformat(link.record["expires_at"]).timestamp()
    assert 3500 < expires - time.time() <= 3600

    key = f"Bearer {api.key}"
    reply = link.get("/v1/sessions?a=%zz", Authorization=key, Origin=link.origin,
                     Referer=link.url + "page")
    assert reply.ok()["target"] == "/v1/sessions?a=%zz"
    assert reply.json["headers"] == {
        "Host": f"localhost:{PORT}", "Origin": f"http://localhost:{PORT}", "Connection": "close",
        "Referer": f"http://localhost:{PORT}/page", "Accept-Encoding": "identity"}
    assert reply.headers["Referrer-Policy"] == "same-origin"
    assert link.get(Authorization="Bearer own").ok()["headers"]["Authorization"] == "Bearer own"
    for mistaken in (api.key, f"Token {api.key}"):
        assert "Authorization" not in link.get(Authorization=mistaken).ok()["headers"]
    assert link.get(Host=link.host.upper()).ok()
    redirect = f"HTTP/1.1 302 X\r\nLocation: http://localhost:{PORT}/in\r\n\r\n".encode()
    assert link.call("POST", "/raw", redirect).headers["Location"] == link.url + "in"
    cookie = b"HTTP/1.1 200 X\r\nSet-Cookie: a=1; Path=/\r\n\r\n"
    assert link.call("POST", "/raw", cookie).headers["Set-Cookie"] == "a=1; Path=/"

    for origin in (link.origin, "null"):
        api.call("GET", "/v1/sessions", headers={"Origin": origin}).error(403, "forbidden")
        other.get(Origin=origin).error(403, "forbidden")
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        other.websocket(origin=link.origin)
    link.websocket(origin=link.origin).shutdown()

    secret = link.host[5:37]
    api.call("GET", "/v1/sessions", headers={"Authorization": f"Bearer {secret}"}).ok(401)
    for host in [link.host.replace(secret, "0" * 32), f"link-{secret}.example.test",
                 f"link-{secret}.localhost.example.test"]:
        link.get("/healthz", Host=host).error(404, "not_found")


def test_deleting_expiry_and_the_sessions_end_each_cut_a_link(api, session):
    start_server(session)
    deleted, lasting = Link(session, port=PORT), Link(session, port=PORT)
    opened = {link: (link.open("/events?endless"), link.websocket()) for link in (deleted, lasting)}
    stalled = deleted.open("/pieces?100000")
    api.call("DELETE", deleted.route).ok(204)
    assert_cut(*opened[deleted])
    wait_for(lambda: lasting.get().ok()["open"] == 2, "the link's connections to close")
    stalled.close()
    api.call("DELETE", deleted.route).error(404, "not_found")

    def visit_briefly(ttl_s):
        """A loaded machine may need a longer life to open both."""
        link = Link(session, port=PORT, ttl_s=ttl_s)
        try:
            return link, link.open("/events?endless"), link.websocket()
        except (websocket.WebSocketException, ConnectionError):
            assert ttl_s < 16
            return visit_briefly(ttl_s * 2)

    brief, *connections = visit_briefly(1)
    assert_cut(*connections)
    wait_for(lambda: brief.get().status == 404, "the link to expire")
    assert lasting.get().ok()
    session.delete()
    with pytest.raises((websocket.WebSocketConnectionClosedException, ConnectionError)):
        opened[lasting][1].recv()
    for link in (deleted, brief, lasting):
        link.get().error(404, "not_found")


def test_the_sessions_end_cuts_a_visitor_who_is_not_reading(own_daemon):
    daemon = own_daemon()
    before = daemon.descriptors()
    session = daemon.api.create()
    start_server(session)
    session.sh("truncate -s 1G large")
    with Link(session, port=PORT).open("/pieces?100000"), Link(session, path="large").open("/"):
        # A later download's end shows that these two have had the time to fill their buffers.
        assert len(Link(session, port=PORT).get("/pieces?500").data) == 500 * 65536
        session.delete()
        wait_for(lambda: daemon.descriptors() <= before, "the visits to be cut")


def test_links_survive_a_restart_under_a_configured_domain(own_daemon):
    daemon = own_daemon("link_origin: https://*.preview.test\n"
                        "allowed_origins: ['https://app.test']\n")
    session = daemon.api.create()
    start_server(session)
    link, deleted = Link(session, port=PORT), Link(session, path=".")
    assert re.fullmatch(r"https://link-\w+\.preview\.test/", link.url)
    daemon.api.call("DELETE", deleted.route).ok(204)
    for how in (signal.SIGKILL, signal.SIGTERM):
        connections = link.open("/events?endless"), link.websocket()
        daemon.restart(how)
        assert_cut(*connections)
    assert link.get(Origin=link.origin).ok() and link.get(Origin="https://app.test").ok()
    link.get(Origin=f"http://{link.host}").error(403, "forbidden")
    deleted.get().error(404, "not_found")
    secret = link.host[5:37].encode()
    for path in [daemon.log_path, *daemon.state.glob("*/hutch.db*")]:
        assert secret not in path.read_bytes()

    daemon.config_path.write_text("link_origin: preview.test\n")
    daemon.reload()
    assert "like https://*.example.net" in daemon.log
    daemon.config_path.write_text("")
    daemon.reload()
    assert ".localhost:" in Link(session, port=PORT).url
    link.get().error(404, "not_found")


def test_a_directory_link_serves_its_tree_and_nothing_else(session):
    session.sh("""mkdir -p site/docs site/bare/sub; echo secret >secret; cd site
        echo home >index.html; echo docs >docs/index.html; echo 0123456789 >'a b.JS'
        touch 'bare/<i>"&.txt' closed; chmod 0 closed; mkfifo fifo
        ln -s ../secret up; ln -s /workspace/secret absolute; ln -s .. parent
        ln -s /proc/self/root/workspace magic; ln -s ../index.html docs/inside.html
        mkdir trap; ln -s ../../secret trap/index.html""")
    link = Link(session, path="site")
    for target, media_type, data in [("/", "text/html", b"home\n"),
                                     ("/docs/?a=b", "text/html", b"docs\n"),
                                     ("/docs/inside.html", "text/html", b"home\n"),
                                     ("/a%20b.JS", "text/javascript", b"0123456789\n")]:
        reply = link.get(target)
        assert (reply.status, reply.data) == (200, data)
        assert reply.headers.get_content_type() == media_type
    assert link.call("HEAD", "/").headers["Content-Length"] == "5"
    part = link.get("/a%20b.JS", Range="bytes=2-4")
    assert (part.status, part.headers["Content-Range"], part.data) == (206, "bytes 2-4/11", b"234")
    assert link.get("/", Range="bytes=9-").status == 416
    assert link.get("/docs?a=b").headers["Location"] == "docs/?a=b"
    listing = link.get("/bare/").data
    assert b'<a href="%3Ci%3E%22%26.txt">&#60;i&#62;"&#38;.txt</a>' in listing
    assert b'<a href="sub/">' in listing
    assert b"secret" not in link.get("/trap/").data

    for target in ["/../secret", "/%2e%2e/secret", "/..%2fsecret", "/docs/../../secret", "/up",
                   "/absolute", "/parent/secret", "/parent/", "/magic/secret", "/fifo", "/missing",
                   "/trap/index.html", "/a/" + "b" * 5000, "/v1/sessions"]:
        assert "workspace" not in link.get(target).error(404, "not_found")["message"]
    link.get("/index.html%00").error(400, "invalid_argument")
    link.get("/closed").error(403, "forbidden")
    link.call("PUT", "/index.html", b"x").error(405, "invalid_argument")

    session.call("POST", "/stop").ok()
    assert link.get().data == b"home\n"
    session.sh("mv site old; ln -s . site")
    link.get("/secret").error(404, "not_found")


def test_a_stop_under_a_visit_is_not_taken_for_a_directory(session):
    session.put("page", b"text")
    link = Link(session, path=".")
    for _ in range(4):
        assert link.get("/page").data == b"text"
        visits = [link.send("GET", "/page", headers={"Connection": "close"}) for _ in range(20)]
        session.call("POST", "/stop").ok()
        for visit in visits:
            with contextlib.closing(visit), contextlib.suppress(http.client.IncompleteRead):
                assert Reply(visit.getresponse()).status != 302


def test_a_file_link_serves_only_that_file(session):
    session.sh("mkdir out; ln -s out alias; echo one >'out/é.pdf'; echo secret >out/other")
    link = Link(session, path="alias/é.pdf")
    reply = link.get()
    assert (reply.data, reply.headers["Content-Type"]) == (b"one\n", "application/pdf")
    assert reply.headers["Content-Disposition"] == "inline; filename*=UTF-8''%C3%A9.pdf"
    session.put("out/é.pdf", b"two")
    assert link.get("/%C3%A9.pdf").data == b"two"
    for target in ["/other", "/../other", "/%C3%A9.pdf/x"]:
        link.get(target).error(404, "not_found")
    for swap in ["ln -s other", "mkdir"]:
        session.sh(f"rm out/é.pdf; {swap} out/é.pdf")
        link.get().error(404, "not_found")


def test_what_a_link_cannot_be_made_for(api, session):
    session.sh("ln -s . alias; mkfifo fifo")
    for fields, cause in [({}, "either"), ({"port": 1, "path": "."}, "either"),
                          ({"port": 65536}, "port"), ({"port": 1, "ttl_s": 0}, "ttl_s"),
                          ({"path": "alias"}, "symlink"), ({"path": "fifo"}, "neither")]:
        error = session.call("POST", "/links", fields).error(400, "invalid_argument")
        assert cause in error["message"]
    session.call("POST", "/links", {"path": "missing"}).error(404, "not_found")
    Session(api, "missing").call("POST", "/links", {"port": 1}).error(404, "not_found")


def test_the_limits_on_links_and_on_files_under_way(api, session):
    session.sh("truncate -s 1G large")
    link = Link(session, path="large")
    downloads = [link.open("/") for _ in range(64)]
    link.get().error(429, "quota_exceeded")
    assert session.sh("echo fine") == "fine\n"
    for download in downloads:
        download.close()
    wait_for(lambda: link.call("HEAD", "/").status == 200, "the downloads to end")

    unchecked = Way(api, session.route, {"Authorization": f"Bearer {api.key}"})
    for _ in range(999):
        unchecked.call("POST", "/links", {"port": 1}).ok(201)
    session.call("POST", "/links", {"port": 1}).error(429, "quota_exceeded")
    api.call("DELETE", link.route).ok(204)
    Link(session, port=1)


def test_a_sessions_links_are_listed_without_their_secrets(api, session):
    Link(api.create(), port=1)
    made = [Link(session, port=PORT), Link(session, path="."), Link(session, port=2)]
    api.call("DELETE", made.pop().route).ok(204)
    session.call("POST", "/stop").ok()
    expected = sorted(
        ({"id": link.record["id"], "expires_at": link.record["expires_at"], **target}
         for link, target in zip(made, [{"port": PORT, "path": None},
                                        {"port": None, "path": "/workspace"}])),
        key=lambda link: link["id"])
    assert session.call("GET", "/links").ok() == {"links": expected, "next_cursor": None}
    first = session.call("GET", "/links", limit=1).ok()
    rest = session.call("GET", "/links", cursor=first["next_cursor"]).ok()
    assert (first["links"], rest["links"]) == (expected[:1], expected[1:])
    assert session.call("GET", "").ok()["state"] == "stopped"
