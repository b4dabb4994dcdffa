"""Real clients reach an allowed server and no other, with the proxy variables and without."""

import functools
import http.server
import json
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from cryptography import x509

from audit import events
from certificates import SERVER, Certificate
from test_tool_packages import make_wheel, pack
from tools import Tool
from world import PUBLIC

UNSET = "unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy; "
TRUST = dict.fromkeys(["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
                       "npm_config_cafile"], "/workspace/ca.crt")
APT = ("apt-get -o Dir=$PWD -o Dir::State::status=/dev/null -o Acquire::Retries=0 "
       "-o APT::Architecture=amd64")
# Each prints "fetched" once it has what HOST serves. Retries would only repeat a refusal.
CLIENTS = {
    "curl": "curl -fsS https://HOST/text && curl -fsS http://HOST/text",
    "git": "git clone -q https://HOST/repository.git copy && cat copy/text",
    "pip": "pip install -q --retries 0 --disable-pip-version-check --no-cache-dir --target . "
           "--index-url https://HOST/simple demo && python3 -c 'import demo; print(demo.word)'",
    "npm": "npm install --no-audit --no-update-notifier --fetch-retries 0 --cache cache "
           "--registry https://HOST/npm demo && node -p 'require(\"demo\")'",
    "apt": "mkdir -p etc/apt var/lib/apt/lists/partial var/cache/apt/archives/partial && "
           "echo 'deb [trusted=yes] http://HOST/apt ./' >etc/apt/sources.list && "
           f"{APT} update --error-on=any && {APT} download demo && dpkg-deb -f demo*.deb",
    "fetch": "node -e 'fetch(\"https://HOST/text\").then(r => r.text()).then(console.log)'",
}


class Files(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass


def fill(top):
    for name in ["simple/demo", "npm", "apt", "package/DEBIAN"]:
        (top / name).mkdir(parents=True)
    (top / "text").write_text("fetched\n")
    make_wheel(top / "simple/demo", "demo", "word = 'fetched'")
    manifest = {"name": "demo", "version": "1.0.0"}
    (top / "npm/demo.tgz").write_bytes(pack({"package/package.json": json.dumps(manifest),
                                             "package/index.js": "module.exports = 'fetched'"}))
    (top / "npm/demo").write_text(json.dumps({"name": "demo", "versions": {
        "1.0.0": {**manifest, "dist": {"tarball": "https://allowed.test/npm/demo.tgz"}}}}))
    (top / "package/DEBIAN/control").write_text(
        "Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: Test\nDescription: fetched\n")
    subprocess.run("""
        dpkg-deb -b package apt/demo.deb && (cd apt && dpkg-scanpackages . >Packages)
        git init -q && git add text && git -c user.name=t -c user.email=t@a.test commit -qm text
        git clone -q --bare . repository.git && git -C repository.git update-server-info
        """, shell=True, cwd=top, check=True, capture_output=True)


@pytest.fixture(scope="module")
def site(world):
    world.names.update({"allowed.test": [PUBLIC], "denied.test": [PUBLIC]})
    fill(world.directory / "site")
    authority = Certificate(world.directory, "ca")
    server = authority.issue("server", SERVER, names=list(map(x509.DNSName, world.names)))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(server.path, server.key_path)
    handler = functools.partial(Files, directory=world.directory / "site")
    world.serve(handler, 80)
    world.serve(handler, 443, tls)
    return SimpleNamespace(api=world.daemon().api, authority=authority.pem)


@pytest.mark.parametrize("prefix", ["", UNSET], ids=["proxy", "transparent"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reaches_what_is_allowed_and_nothing_else(site, world, client, prefix):
    session = site.api.create(network={"allow": ["allowed.test"]}, env=TRUST)
    session.put("ca.crt", site.authority)

    def run(host):
        return session.exec(f"cd $(mktemp -d); {prefix}{CLIENTS[client].replace('HOST', host)}")

    result = run("allowed.test")
    assert result["ok"] and "fetched" in result["stdout"], result["stderr"]
    for host in ["denied.test", PUBLIC]:
        result = run(host)
        assert not result["ok"] and host in result["hint"] and "rule" in result["hint"], result
    session.delete()

    def logged(kind, field):
        return {event["data"][field].partition(":")[0]
                for event in events(site.api, session=session.id, type=kind)}

    assert logged("network.denied", "destination") == {"denied.test", PUBLIC}
    assert logged("network.allowed", "via") == {
        "transparent" if prefix or client == "fetch" else "proxy"}
    assert "denied.test" not in world.queries


def test_a_tool_installs_its_requirements_through_its_network(site):
    env = {"PIP_INDEX_URL": "http://allowed.test/simple", "PIP_TRUSTED_HOST": "allowed.test"}
    site.api.call("PUT", "/v1/templates/mirror", {"env": env}).ok()
    fields = {"code": "import demo\ndef run(input):\n    return demo.word\n", "template": "mirror",
              "requirements": ["demo"]}
    tool = Tool(site.api)
    [error] = tool.errors(network={"allow": ["other.test"]}, **fields)
    assert error["check"] == "requirements"
    assert tool.ready(network={"allow": ["allowed.test:80"]}, **fields).output() == "fetched"
