"""With public keys configured, only what cosign has signed with one of them is imported."""

import base64
import json
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

import images
from harness import Daemon
from images import Layout, file, named, put, tar

KEYS = {"ecdsa": ec.generate_private_key(ec.SECP256R1()),
        "rsa": rsa.generate_private_key(65537, 2048)}
STRANGER = ec.generate_private_key(ec.SECP256R1())
KEY = KEYS["ecdsa"]


def pem_of(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM,
                                         serialization.PublicFormat.SubjectPublicKeyInfo)


def sign(key, data):
    how = ([ec.ECDSA(hashes.SHA256())] if isinstance(key, ec.EllipticCurvePrivateKey)
           else [padding.PKCS1v15(), hashes.SHA256()])
    return base64.b64encode(key.sign(data, *how)).decode()


def simple(layout, key, digest, sent_digest=None):
    """As the tag sha256-HEX.sig holds it."""
    def payload(subject):
        return json.dumps({"critical": {
            "identity": {"docker-reference": "example.org/app"},
            "image": {"docker-manifest-digest": subject},
            "type": "cosign container image signature"}, "optional": None}).encode()

    layer = layout.blob("application/vnd.dev.cosign.simplesigning.v1+json",
                        payload(sent_digest or digest))
    layer["annotations"] = {"dev.cosignproject.cosign/signature": sign(key, payload(digest))}
    return layout.manifest({"architecture": "", "rootfs": {"diff_ids": [layer["digest"]]}}, [layer])


def bundle(layout, key, digest, predicate="https://sigstore.dev/cosign/sign/v1"):
    kind = b"application/vnd.in-toto+json"
    payload = json.dumps({"subject": [{"digest": {"sha256": digest[7:]}}],
                          "predicateType": predicate}).encode()
    signature = sign(key, b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload))
    layer = layout.blob("application/vnd.dev.sigstore.bundle.v0.3+json", {"dsseEnvelope": {
        "payload": base64.b64encode(payload).decode(), "payloadType": kind.decode(),
        "signatures": [{"sig": signature}]}})
    return layout.blob(images.OCI + "manifest.v1+json", {
        "config": layout.blob("application/vnd.oci.empty.v1+json", {}), "layers": [layer]})


@pytest.fixture(scope="module")
def strict(scratch):
    directory = Path(tempfile.mkdtemp(dir=scratch))
    for name, key in KEYS.items():
        (directory / name).write_bytes(pem_of(key))
    paths = json.dumps([str(directory / name) for name in KEYS])
    daemon = Daemon(directory, f"images: {{public_key_files: {paths}}}").start()
    yield daemon
    daemon.down()


def new_image():
    layout = Layout()
    return layout, layout.image([tar(file("a"))])


@pytest.mark.parametrize("form", [simple, bundle])
@pytest.mark.parametrize("key", KEYS)
def test_a_signed_image_is_taken(strict, form, key):
    layout, image = new_image()
    signatures = [form(layout, signer, image["digest"]) for signer in [STRANGER, KEYS[key]]]
    record = put(strict.api, "app", layout.pack(*signatures, image)).ok()
    assert (record["digest"], record["signed"]) == (image["digest"], True)
    images.delete_all(strict.api)


def test_an_index_signs_for_its_images_alone(strict):
    layout, image = new_image()
    index = layout.index(image)
    bundle(layout, KEY, index["digest"])
    other = layout.image([tar(file("b"))])
    put(strict.api, "app", layout.pack(index, named(other, "image"))).error(403, "forbidden")
    assert put(strict.api, "app", layout.pack(index)).ok()["digest"] == image["digest"]
    images.delete_all(strict.api)


OTHER = images.digest_of(b"another image")
FAULTS = {
    "unsigned": (lambda layout, digest: None, "holds no signature"),
    "a stranger's": (lambda layout, digest: simple(layout, STRANGER, digest), "the host's keys"),
    "a stranger's bundle": (lambda layout, digest: bundle(layout, STRANGER, digest), "host's keys"),
    "another's": (lambda layout, digest: simple(layout, KEY, OTHER), "of another image"),
    "another's bundle": (lambda layout, digest: bundle(layout, KEY, OTHER), "of another image"),
    "rewritten": (lambda layout, digest: simple(layout, KEY, OTHER, digest), "the host's keys"),
    "an attestation": (
        lambda layout, digest: bundle(layout, KEY, digest, "https://spdx.dev/Document"),
        "holds no signature"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_any_other_is_refused(strict, case):
    layout, image = new_image()
    add, cause = FAULTS[case]
    add(layout, image["digest"])
    assert cause in put(strict.api, "app", layout.pack(image)).error(403, "forbidden")["message"]
    assert images.trees(strict) == images.listed(strict.api) == []


def test_forms_that_cannot_be_signed_are_refused(strict):
    for archive in [tar(file("etc/motd")), tar(*images.saved(tar(file("a"))))]:
        put(strict.api, "app", archive).error(403, "forbidden")


def test_a_signature_covers_nothing_but_what_was_signed(strict):
    layout, image = new_image()
    simple(layout, KEY, image["digest"])
    posing = json.dumps([{"Config": f"blobs/sha256/{image['digest'][7:]}", "Layers": []}]).encode()
    put(strict.api, "app", tar(*layout.entries(), file("manifest.json", posing))).error(
        400, "invalid_argument")
    layout.blobs[images.digest_of(tar(file("a")))] = tar(file("b"))
    put(strict.api, "app", layout.pack(image)).error(400, "invalid_argument")


def test_keys_come_with_a_reload_and_a_bad_one_is_named(own_daemon):
    daemon = own_daemon()
    layout, image = new_image()
    assert not put(daemon.api, "app", layout.pack(simple(layout, KEY, OTHER), image)).ok()["signed"]
    path = daemon.directory / "cosign.pub"
    daemon.config_path.write_text(f"images: {{public_key_files: [{path}]}}")
    for text, cause in [(b"text", "not a public key"), (pem_of(KEY) * 2, "a file of its own"),
                        (pem_of(rsa.generate_private_key(65537, 1024)), "at least 2048 bits"),
                        (pem_of(ed25519.Ed25519PrivateKey.generate()), "neither ECDSA nor RSA")]:
        path.write_bytes(text)
        daemon.reload()
        assert f"{path}: " in daemon.log.splitlines()[-1] and cause in daemon.log.splitlines()[-1]
    path.write_bytes(b"\xef\xbb\xbf" + pem_of(KEY).replace(b"\n", b"\r\n"))
    daemon.reload()
    put(daemon.api, "again", layout.pack(image)).error(403, "forbidden")
    assert put(daemon.api, "again", layout.pack(simple(layout, KEY, image["digest"]), image)).ok()
    assert [record["signed"] for record in images.listed(daemon.api)] == [True, True]
