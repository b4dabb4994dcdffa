"""`hutch image pull`, with skopeo, from a registry on loopback."""

import base64
import json
import os
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import images
from command_line import Hutch
from harness import wait_for

KEY = ec.generate_private_key(ec.SECP256R1())
BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
OCI = {"index": images.OCI + "index.v1+json", "manifest": images.OCI + "manifest.v1+json",
       "config": images.OCI + "config.v1+json", "layer": images.OCI + "layer.v1.tar+gzip"}
DOCKER = {"index": "application/vnd.docker.distribution.manifest.list.v2+json",
          "manifest": "application/vnd.docker.distribution.manifest.v2+json",
          "config": "application/vnd.docker.container.image.v1+json",
          "layer": "application/vnd.docker.image.rootfs.diff.tar.gzip"}


class Repository:
    """Each method that pushes returns a descriptor."""

    def __init__(self, address, name, types=OCI):
        self.reference = f"{address}/{name}"
        self.url = f"http://{address}/v2/{name}"
        self.types = types

    def send(self, method, url, data=b"", media_type="application/octet-stream"):
        request = urllib.request.Request(url, data, {"Content-Type": media_type}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.headers["Location"]

    def blob(self, media_type, data):
        place = self.send("POST", f"{self.url}/blobs/uploads/")
        self.send("PUT", f"{place}&digest={images.digest_of(data)}", data)
        return {"mediaType": media_type, "digest": images.digest_of(data), "size": len(data)}

    def document(self, kind, tag, **fields):
        media_type = self.types[kind]
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        self.send("PUT", f"{self.url}/manifests/{tag}", data, media_type)
        return {"mediaType": media_type, "digest": images.digest_of(data), "size": len(data)}

    def manifest(self, tag, config, layer):
        return self.document("manifest", tag, layers=[layer],
                             config=self.blob(self.types["config"], json.dumps(config).encode()))

    def image(self, tag, architecture=images.ARCHITECTURE):
        layer = images.tar(*images.busybox(), images.file("tag", tag.encode()))
        made = self.manifest(tag, images.configuration([layer], architecture, Env=["A=b"]),
                             self.blob(self.types["layer"], images.gzipped(layer)))
        return {**made, "platform": {"os": "linux", "architecture": architecture}}

    def sign(self, digest):
        claim = json.dumps({"critical": {"type": "cosign container image signature",
                                         "image": {"docker-manifest-digest": digest}}}).encode()
        proof = base64.b64encode(KEY.sign(claim, ec.ECDSA(hashes.SHA256()))).decode()
        layer = self.blob("application/vnd.dev.cosign.simplesigning.v1+json", claim)
        self.types, own = OCI, self.types
        self.manifest(digest.replace(":", "-") + ".sig", images.configuration([claim], ""),
                      {**layer, "annotations": {"dev.cosignproject.cosign/signature": proof}})
        self.types = own

    def sign_with_bundle(self, digest):
        """As cosign 3 does where a registry has no referrers API."""
        kind = b"application/vnd.in-toto+json"
        payload = json.dumps({"subject": [{"digest": {"sha256": digest[7:]}}],
                              "predicateType": "https://sigstore.dev/cosign/sign/v1"}).encode()
        proof = KEY.sign(b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload),
                         ec.ECDSA(hashes.SHA256()))
        envelope = {"payload": base64.b64encode(payload).decode(), "payloadType": kind.decode(),
                    "signatures": [{"sig": base64.b64encode(proof).decode()}]}
        self.types, own = OCI, self.types
        referrer = self.document(
            "manifest", "bundle", artifactType=BUNDLE,
            config=self.blob("application/vnd.oci.empty.v1+json", b"{}"),
            layers=[self.blob(BUNDLE, json.dumps({"dsseEnvelope": envelope}).encode())])
        self.document("index", digest.replace(":", "-"),
                      manifests=[{**referrer, "artifactType": BUNDLE}])
        self.types = own


@pytest.fixture(scope="module")
def registry(scratch):
    """Its address."""
    place = Path(tempfile.mkdtemp(dir=scratch))
    (place / "config.yml").write_text(json.dumps({
        "version": "0.1", "storage": {"filesystem": {"rootdirectory": str(place)}},
        "http": {"addr": "127.0.0.1:0"}}))
    with open(place / "log", "w") as log, subprocess.Popen(
            ["docker-registry", "serve", place / "config.yml"], stdout=log, stderr=log) as server:
        try:
            yield wait_for(lambda: re.search(r"listening on ([\d.:]+)", Path(log.name).read_text()),
                           "the registry to listen", 60)[1]
        finally:
            server.kill()


def command_for(daemon, tmp_path):
    return Hutch(tmp_path, HUTCH_STATE_DIR=daemon.state, TMPDIR=tmp_path, HOME=daemon.directory)


@pytest.mark.parametrize("types", [OCI, DOCKER], ids=["oci", "docker"])
def test_a_pull_keeps_the_digest_of_this_machines_image(registry, own_daemon, tmp_path, types):
    hutch = command_for(own_daemon(), tmp_path)
    repository = Repository(registry, "team/tool", types)
    ours, other = repository.image("ours"), repository.image("other", "s390x")
    index = repository.document("index", "latest", manifests=[other, ours])
    for words, name in [([repository.reference + ":ours"], "tool"),
                        ([repository.reference, "second"], "second"),
                        ([f"docker://{repository.reference}:x@{index['digest']}", "3"], "3")]:
        record = hutch.json("image", "pull", "--insecure", *words)
        assert (record["name"], record["digest"]) == (name, ours["digest"])
        assert hutch.ok("run", "--image", name, "cat /tag; echo $A") == "oursb\n"
    assert "s390x" in hutch.fails("image", "pull", "--insecure", repository.reference + ":other")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("signed", ["index", "manifest"])
@pytest.mark.parametrize("sign", [Repository.sign, Repository.sign_with_bundle])
def test_signatures_come_along(registry, own_daemon, tmp_path, signed, sign):
    (tmp_path / "key.pub").write_bytes(KEY.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
    hutch = command_for(own_daemon(f"images: {{public_key_files: [{tmp_path}/key.pub]}}"), tmp_path)
    repository = Repository(registry, f"{signed}/{sign.__name__}", DOCKER)
    image = repository.image("ours")
    index = repository.document("index", "latest", manifests=[image])
    refusal = hutch.fails("image", "pull", "--insecure", repository.reference)
    assert "must be signed" in refusal and "was fetched" not in refusal
    sign(repository, {"index": index, "manifest": image}[signed]["digest"])
    assert hutch.json("image", "pull", "--insecure", repository.reference)["signed"]


def test_a_pull_that_fails_says_why(registry, daemon, tmp_path):
    hutch = command_for(daemon, tmp_path)
    assert "manifest unknown" in hutch.fails("image", "pull", "--insecure", f"{registry}/none")
    assert "give --insecure" in hutch.fails("image", "pull", f"{registry}/none")
    assert "is no URL" in hutch.fails("image", "pull", f"https://{registry}/none", code=2)
    assert os.listdir(tmp_path) == []
