"""What an import makes of each form of archive, and what it refuses."""

import bz2
import json
import lzma
import os
import subprocess
import tarfile

import pytest

import images
from images import (MTIME, Layout, busybox, digest_of, directory, entry, file, gzipped, hard_link,
                    named, oci, put, runtime, saved, symlink, tar, zstd)

LOWER = tar(file("t/kept", b"1"), file("t/gone", b"2"))
UPPER = tar(file("t/.wh.gone"), file("t/new", b"3"))


def unpacked(daemon, archive, **query):
    """What is beneath /t once the archive is imported."""
    put(daemon.api, "image", archive, **query).ok()
    [tree] = images.trees(daemon)
    found = images.describe(tree / "t")
    daemon.api.call("DELETE", "/v1/images/image").ok(204)
    return found


def refusal(daemon, archive, status=400, code="invalid_argument", **query):
    error = put(daemon.api, "bad", archive, **query).error(status, code)
    assert images.trees(daemon) == images.listed(daemon.api) == []
    return error["message"] + " " + error.get("hint", "")


def in_layout(compress=None, top=""):
    layout = Layout()
    return layout.pack(layout.image([LOWER, UPPER], compress), top=top)


def in_new_docker_save(has_index):
    layout = Layout()
    image = layout.image([LOWER, UPPER])
    manifest = json.loads(layout.blobs[image["digest"]])
    config, *layers = (f"blobs/sha256/{part['digest'][7:]}"
                       for part in [manifest["config"], *manifest["layers"]])
    return tar(*layout.entries(*[named(image, "latest")] * has_index),
               file("manifest.json", json.dumps([{"Config": config, "Layers": layers}]).encode()))


def in_nested_indexes():
    """As a pull of one platform leaves it: the others' blobs are missing."""
    layout = Layout()
    ours = {**layout.image([LOWER, UPPER]),
            "platform": {"os": "linux", "architecture": images.ARCHITECTURE}}
    others = [{**ours, "digest": digest_of(name.encode()),
               "platform": {"os": system, "architecture": name}}
              for system, name in [("linux", "s390x"), ("unknown", "unknown"),
                                   ("windows", images.ARCHITECTURE)]]
    return layout.pack(layout.index(layout.index(*others, ours)))


FLAT = tar(file("./t/kept", b"1"), file("/t/new", b"3"))
FORMS = {
    "oci": in_layout,
    "gzip layers": lambda: in_layout(gzipped),
    "zstd layers": lambda: in_layout(zstd),
    "in a directory": lambda: in_layout(top="./layout/"),
    "nested indexes": in_nested_indexes,
    "old docker save": lambda: gzipped(tar(*saved(LOWER, UPPER, UPPER))),
    "new docker save": lambda: in_new_docker_save(True),
    "new docker save, untagged": lambda: in_new_docker_save(False),
    "root": lambda: FLAT,
    "root, two gzip members and padding": lambda: gzipped(FLAT[:700]) + gzipped(FLAT[700:]) + b"\0",
    "root, zstd": lambda: zstd(FLAT),
    "root, xz": lambda: lzma.compress(FLAT),
    "root, bzip2": lambda: bz2.compress(FLAT),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_files(daemon, store, form):
    assert unpacked(daemon, FORMS[form]()) == {"kept": ("-rw-r--r--", 0, 0, MTIME, (b"1", 1)),
                                               "new": ("-rw-r--r--", 0, 0, MTIME, (b"3", 1))}


def test_a_root_with_a_manifest_of_its_own_is_still_a_root(daemon, store):
    archive = tar(file("manifest.json"), directory("etc"), file("t/a"))
    assert list(unpacked(daemon, archive)) == ["a"]


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_what_an_entry_keeps(daemon, store, form):
    long = "/".join(["d" * 200] * 3)
    names = [long, "naïve", os.fsdecode(b"caf\xe9")]
    archive = tar(
        directory("t/private", 0o2750, uid=7, gid=8), file("t/private/su", b"x", 0o4755, uid=9),
        hard_link("t/also", "t/private/su"), symlink("t/link", "/" + long, uid=3),
        entry("t/pipe", tarfile.FIFOTYPE, 0o600), file("t/far", uid=70000, gid=65535),
        entry("t/null", tarfile.CHRTYPE, 0o666, devmajor=1, devminor=3),
        hard_link("t/null2", "t/null"), *(file(f"t/{name}") for name in names), form=form)
    assert put(store, "image", archive).ok()["warnings"] == [
        "device nodes that were left out: 1",
        "entries whose owner or group is past 65535 and became 65534: 1"]
    found = unpacked(daemon, archive)
    assert {name: found[name] for name in found if not long.startswith(name + "/")} == {
        "private": ("drwxr-s---", 7, 8, MTIME, None),
        "private/su": ("-rwsr-xr-x", 9, 0, MTIME, (b"x", 2)),
        "also": ("-rwsr-xr-x", 9, 0, MTIME, (b"x", 2)),
        "link": ("lrwxrwxrwx", 3, 0, MTIME, "/" + long),
        "pipe": ("prw-------", 0, 0, MTIME, None),
        "far": ("-rw-r--r--", 65534, 65535, MTIME, (b"", 1)),
        **{name: ("-rw-r--r--", 0, 0, MTIME, (b"", 1)) for name in names}}


def test_holes_stay_and_extended_attributes_do_not(daemon, store, tmp_path):
    with open(tmp_path / "holes", "wb") as holes:
        holes.seek(2**29)
        holes.write(b"middle")
        holes.truncate(2**30)
    sparse = subprocess.check_output(["tar", "-C", tmp_path, "-cS", "holes"])
    marked = directory("d", pax_headers={"SCHILY.xattr.trusted.overlay.redirect": "/etc",
                                         "SCHILY.xattr.user.note": "x"})
    layout = Layout()
    record = put(store, "image", layout.pack(layout.image([sparse, tar(marked)]))).ok()
    [tree] = images.trees(daemon)
    assert record["size_bytes"] < 2**20 and (tree / "holes").stat().st_size == 2**30
    with open(tree / "holes", "rb") as holes:
        assert os.pread(holes.fileno(), 8, 2**29 - 1) == b"\0middle\0"
    assert os.listxattr(tree / "d") == []


def test_symlinks_lead_nowhere_but_into_the_image(daemon, store):
    found = unpacked(daemon, oci(
        [directory("t/usr/lib"), symlink("absolute", "/t/usr/lib"), symlink("up", "../../../t"),
         symlink("dangling", "t/not/yet"), file("t/usr/lib/old"), symlink("t/last", "usr/lib/old")],
        [file("absolute/a"), file("up/b"), file("dangling/c"), file("absolute/.wh.old"),
         hard_link("t/d", "absolute/a"), file("t/last", b"replaced"), file("t/x/../e")]))
    assert sorted(found) == ["b", "d", "e", "last", "not", "not/yet", "not/yet/c", "usr", "usr/lib",
                             "usr/lib/a"]


def test_the_same_files_as_umoci_gives(daemon, store, tmp_path):
    def umoci(*words):
        subprocess.run(["umoci", *words], cwd=tmp_path, check=True)

    def add(*entries):
        (tmp_path / "layer.tar").write_bytes(tar(*entries))
        umoci("raw", "add-layer", "--image", "layout:x", "layer.tar")

    umoci("init", "--layout", "layout")
    umoci("new", "--image", "layout:x")
    add(*runtime(),
        *(directory(f"t/{name}") for name in ["", "lib", "opaque", "opaque/sub", "late"]),
        file("t/opaque/old"), file("t/opaque/sub/old"), file("t/late/old"), file("t/lib/old"),
        symlink("t/link", "/t/lib"), file("t/turns"), file("t/doomed", b"shared"),
        hard_link("t/survivor", "t/doomed"))
    for n in range(1, 37):
        add(directory(f"t/d{n}", 0o700 + n, uid=n, gid=2 * n), file(f"t/d{n}/a", b"a" * n, 0o4711),
            file(f"t/d{n}/b", uid=1000), hard_link(f"t/d{n}/c", f"t/d{n}/a"),
            file(f"t/link/{n % 5}", str(n).encode(), mtime=MTIME + n),
            [directory("t/turns"), file("t/turns"), symlink("t/turns", f"d{n}")][n % 3],
            file([f"t/.wh.d{n - 1}", f"t/d{n - 1}/.wh.b", f"t/d{n - 1}/.wh..wh..opq"][n % 3]))
    add(file("t/late/new"), file("t/late/.wh..wh..opq"), file("t/own"), file("t/.wh.own"),
        file("t/.wh.doomed"), file("t/link/.wh.old"), file("t/.wh.never"))
    (tmp_path / "fresh/sub").mkdir(parents=True)
    (tmp_path / "fresh/sub/new").write_text("the last bytes of a layer that has no end marker")
    umoci("insert", "--image", "layout:x", "--opaque", "fresh", "/t/opaque")
    umoci("insert", "--image", "layout:x", "--whiteout", "/t/d36/a")
    umoci("unpack", "--image", "layout:x", "bundle")
    config = json.loads((tmp_path / "bundle/umoci.json").read_text())
    digest = config["from_descriptor_path"]["descriptor_walk"][0]["digest"]
    manifest = json.loads((tmp_path / "layout/blobs/sha256" / digest[7:]).read_text())
    assert len(manifest["layers"]) == 40

    archive = subprocess.check_output(["tar", "-C", tmp_path / "layout", "-c", "."])
    assert put(store, "layered", archive).ok()["digest"] == digest
    expected = images.describe(tmp_path / "bundle/rootfs/t")
    assert {"opaque/sub/new", "late/new", "own", "survivor", "d3/a", "lib/4"} <= set(expected)
    assert not {"opaque/sub/old", "late/old", "doomed", "d2", "d1/a", "d3/b",
                "d36/a"} & set(expected)
    assert images.seen_by(daemon, store.create(image="layered"), "t") == expected


def test_of_an_index_a_manifest_that_is_there_and_needs_no_newer_processor(store):
    layout = Layout()

    def entry(text, **variant):
        return {**layout.image([tar(file("a", text))]),
                "platform": {"os": "linux", "architecture": images.ARCHITECTURE, **variant}}

    newer, missing, plain = entry(b"1", variant="v9"), entry(b"2"), entry(b"3")
    del layout.blobs[missing["digest"]]
    for offered in [(newer, plain), (missing, plain), (missing, newer)]:
        record = put(store, "app", layout.pack(layout.index(*offered))).ok()
        assert record["digest"] == offered[1]["digest"]
    assert "lacks" in put(store, "app", layout.pack(layout.index(missing))).error(
        400, "invalid_argument")["message"]


def test_one_of_several_images_is_chosen_by_ref(daemon, store):
    layout = Layout()
    one, two = (layout.image([tar(file(f"t/{name}"))]) for name in ["one", "two"])
    both = layout.pack(named(one, "v1"), named(two, "v2"))
    assert "several images" in refusal(daemon, both) and "v1, v2" in refusal(daemon, both, ref="v3")
    assert list(unpacked(daemon, both, ref="v2")) == ["two"]
    assert list(unpacked(daemon, both, ref=one["digest"])) == ["one"]
    assert list(unpacked(daemon, layout.pack(named(one, "v1"), named(two, "image")))) == ["two"]
    assert list(unpacked(daemon, layout.pack(named(one, "v1"), named(one, "latest")))) == ["one"]
    assert "app:1" in refusal(daemon, tar(*saved(LOWER)), ref="app:2")


def with_blob(part, change):
    """A layout in which one blob is not what its name says, or is missing."""
    layout = Layout()
    image = layout.image([LOWER, UPPER])
    config = json.loads(layout.blobs[image["digest"]])["config"]
    digest = {"manifest": image["digest"], "config": config["digest"],
              "layer": digest_of(UPPER)}[part]
    data = change(layout.blobs.pop(digest))
    layout.blobs.update({digest: data} if data else {})
    return layout.pack(image)


def with_layer(data, expands_to):
    layout = Layout()
    layer = layout.blob(images.OCI + "layer.v1.tar", data)
    return layout.pack(layout.manifest(images.configuration(expands_to), [layer]))


def swapped(entries, index, content):
    entries[index] = file(entries[index][0].name, content)
    return tar(*entries)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]


CUT = tar(file("a", b"x" * 2000))[:2400]
REFUSED = {
    "nothing": (lambda: b"", "not a tar"),
    "text": (lambda: b"FROM debian\n" * 100, "not a tar"),
    "an empty tar": (tar, "empty"),
    "cut in a file": (lambda: CUT, "the tar is broken"),
    "cut between files": (lambda: LOWER[:1024], "ends too soon"),
    "cut gzip": (lambda: gzipped(LOWER)[:-4], "gzip data ends too soon"),
    "gzip's checksum": (lambda: flipped(gzipped(LOWER), -6), "gzip data is damaged"),
    "cut zstd": (lambda: zstd(LOWER)[:-1], "zstd data ends too soon"),
    "a changed layer": (lambda: with_blob("layer", lambda data: data.replace(b"3", b"4")),
                        f"layer 2 of 2: {digest_of(UPPER)} is corrupt"),
    "a changed config": (lambda: with_blob("config", lambda data: data + b" "), "is corrupt"),
    "a changed manifest": (lambda: with_blob("manifest", lambda data: data + b" "), "is corrupt"),
    "a missing layer": (lambda: with_blob("layer", lambda data: None), "lacks blobs/sha256/"),
    "a wrong diff_id": (lambda: with_layer(gzipped(LOWER), [UPPER]), "its diff_id is"),
    "too few diff_ids": (lambda: with_layer(LOWER, []), "0 diff_ids"),
    "a layer that is cut": (lambda: with_layer(CUT, [CUT]), "ends too soon"),
    "a saved layer changed": (lambda: swapped(saved(LOWER), 0, UPPER), "its diff_id is"),
    "a saved config changed": (lambda: swapped(saved(LOWER), 1, b"{}"), "is corrupt"),
    "a broken list": (lambda: swapped(saved(LOWER), 2, b"[{"), "manifest.json is not valid JSON"),
    "no image": (lambda: Layout().pack(), "holds no image"),
    "a path for a digest": (lambda: Layout().pack({"digest": "sha256:../../x"}), "not a SHA-256"),
    "another platform": (lambda: oci([], architecture="s390x"), "is for linux/s390x"),
    "another, saved": (lambda: tar(*saved(LOWER, architecture="s390x")), "is for linux/s390x"),
    "a name that climbs": (lambda: oci([file("a")], [file("a/../../x")]), "leads out"),
    "the same in a root": (lambda: tar(file("a"), file("../x")), "leads out"),
    "a link that climbs": (lambda: oci([hard_link("a", "../archive")]), "leads out"),
    "a link out by a symlink": (
        lambda: oci([symlink("s", "/mnt/draft"), hard_link("a", "s/archive")]), "No such file"),
    "a whiteout of ..": (lambda: oci([file("a")], [file(".wh...")]), "names no file"),
    "a loop": (lambda: oci([symlink("a", "a"), file("a/b")]), "symbolic links"),
    "beneath a file": (lambda: oci([file("a"), file("a/b")]), "Not a directory"),
    "a long name": (lambda: oci([file("n" * 256)]), "too long"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_archive_is_refused_and_leaves_nothing(daemon, store, case):
    make, cause = REFUSED[case]
    assert cause in refusal(daemon, make())


def test_a_corrupt_copy_of_a_known_image_is_refused_too(store):
    before = put(store, "good", in_layout()).ok()
    put(store, "good", with_blob("layer", lambda data: data + b"x")).error(400, "invalid_argument")
    assert images.listed(store) == [before]


def test_the_limits(own_daemon):
    daemon = own_daemon("images: {max_mb: 1, max_entries: 50}")
    large = file("a", bytes(600_000))
    for archive, key in [(bytes(2**20 + 1), "max_mb"), (gzipped(tar(large, large)), "max_mb"),
                         (oci([large], [large, file("b")], compress=gzipped), "max_mb"),
                         (tar(*[file("a")] * 51), "max_entries"),
                         (tar(file("d/" * 50 + "a")), "max_entries")]:
        assert f"images.{key}" in refusal(daemon, archive, 413, "too_large")
    assert "1000 layers" in refusal(daemon, oci(*[[]] * 1001), 413, "too_large")
    assert "Env" in refusal(daemon, oci([], Env=["A=" + "x" * 2**17]), 413, "too_large")
    put(daemon.api, "fits", tar(large, *[file("b")] * 40)).ok()


def test_a_large_archive_is_not_held(own_daemon):
    daemon = own_daemon()
    put(daemon.api, "small", tar(*busybox())).ok()
    before = daemon.memory_kb("VmHWM")
    put(daemon.api, "large", iter([LOWER, *[bytes(2**20)] * 128])).ok()
    assert daemon.memory_kb("VmHWM") - before < 16 * 1024
