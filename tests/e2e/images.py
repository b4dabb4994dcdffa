"""Makes small images, in each of the forms that the daemon takes."""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import re
import stat
import subprocess
import tarfile
from pathlib import Path

from harness import BUILD, SANITIZED

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
OCI = "application/vnd.oci.image."
MTIME = 1_600_000_000


def entry(name, kind, mode, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.size, info.mtime = kind, mode, len(content), MTIME
    for key, value in fields.items():
        setattr(info, key, value)
    return info, content


def file(name, content=b"", mode=0o644, **fields):
    return entry(name, tarfile.REGTYPE, mode, content, **fields)


def directory(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode, **fields)


def symlink(name, target, **fields):
    return entry(name, tarfile.SYMTYPE, 0o777, linkname=target, **fields)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, 0o644, linkname=target)


def tar(*entries, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form, errors="surrogateescape") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


@functools.cache
def runtime():
    """A sanitized init and worker are linked dynamically, so an image must have their libraries."""
    if not SANITIZED:
        return []
    programs = [BUILD / "hutch-init", BUILD / "hutch-worker"]
    listing = subprocess.check_output(["ldd", *programs], text=True)
    paths = sorted(set(re.findall(r"(/\S+) \(0x", listing)))
    return [file(path[1:], Path(path).read_bytes(), 0o755) for path in paths]


@functools.cache
def busybox():
    """The entries of a root that has a shell, but no bash and no accounts."""
    programs = "sh cat env id ls pwd readlink rm stat touch".split()
    return [directory("bin"), file("bin/busybox", Path("/bin/busybox").read_bytes(), 0o755),
            *(symlink(f"bin/{name}", "busybox") for name in programs), *runtime()]


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def gzipped(data):
    return gzip.compress(data, 1, mtime=0)


def zstd(data):
    return subprocess.run(["zstd", "-1"], input=data, capture_output=True, check=True).stdout


def configuration(layers, architecture=ARCHITECTURE, **settings):
    return {"os": "linux", "architecture": architecture, "config": settings,
            "rootfs": {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]}}


class Layout:
    """An OCI layout. Each method that adds to it returns a descriptor."""

    def __init__(self):
        self.blobs = {}

    def blob(self, media_type, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blobs[digest_of(data)] = data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def manifest(self, config, layers):
        return self.blob(OCI + "manifest.v1+json", {
            "schemaVersion": 2, "config": self.blob(OCI + "config.v1+json", config),
            "layers": layers})

    def image(self, layers, compress=None, **settings):
        suffix = {None: "", gzipped: "+gzip", zstd: "+zstd"}[compress]
        return self.manifest(configuration(layers, **settings), [
            self.blob(OCI + "layer.v1.tar" + suffix, compress(layer) if compress else layer)
            for layer in layers])

    def index(self, *descriptors):
        return self.blob(OCI + "index.v1+json", {"schemaVersion": 2, "manifests": descriptors})

    def entries(self, *descriptors, top=""):
        index = {"schemaVersion": 2, "manifests": descriptors}
        return [*(file(f"{top}blobs/sha256/{key[7:]}", data) for key, data in self.blobs.items()),
                file(top + "index.json", json.dumps(index).encode()),
                file(top + "oci-layout", b'{"imageLayoutVersion": "1.0.0"}')]

    def pack(self, *descriptors, top=""):
        return tar(*self.entries(*descriptors, top=top))


def named(descriptor, name):
    return {**descriptor, "annotations": {"org.opencontainers.image.ref.name": name}}


def oci(*layers, **settings):
    """A packed layout with one image. Each layer is a list of entries."""
    layout = Layout()
    return layout.pack(layout.image([tar(*layer) for layer in layers], **settings))


def saved(*layers, tags=("app:1",), **settings):
    """The entries of an old `docker save` file, which links a layer that comes twice."""
    config = json.dumps(configuration(layers, **settings)).encode()
    paths = [f"{number:064x}/layer.tar" for number in range(len(layers))]
    manifest = {"Config": digest_of(config)[7:] + ".json", "RepoTags": tags, "Layers": paths}
    return [*(file(path, layer) if layers.index(layer) == number
              else symlink(path, "../" + paths[layers.index(layer)])
              for number, (path, layer) in enumerate(zip(paths, layers))),
            file(manifest["Config"], config),
            file("manifest.json", json.dumps([manifest]).encode())]


def put(api, name, archive, **query):
    return api.call("PUT", f"/v1/images/{name}", archive, **query)


def listed(api):
    """The records of all but `host`."""
    records = api.call("GET", "/v1/images", limit=1000).ok()["images"]
    return [record for record in records if record["name"] != "host"]


def delete_all(api):
    for record in api.call("GET", "/v1/sessions", limit=1000, tenant="*").ok()["sessions"]:
        api.call("DELETE", f"/v1/sessions/{record['id']}", grace_ms=0).ok(204)
    for record in api.call("GET", "/v1/snapshots", limit=1000, tenant="*").ok()["snapshots"]:
        api.call("DELETE", f"/v1/snapshots/{record['id']}").ok(204)
    for digest in {record["digest"] for record in listed(api)}:
        api.call("DELETE", f"/v1/images/{digest}").ok(204)


def trees(daemon):
    """The directories of images and of drafts."""
    top = daemon.state / "images"
    return [top / name for name in os.listdir(top) if not name.startswith("host-")]


def describe(top, first_id=0):
    """Each path beneath `top`, with its mode, owner, group, time, and content or target."""
    found = {}
    for parent, directories, files in os.walk(top):
        for path in (Path(parent, name) for name in directories + files):
            status = path.lstat()
            content = (os.readlink(path) if path.is_symlink()
                       else (path.read_bytes(), status.st_nlink) if path.is_file() else None)
            found[str(path.relative_to(top))] = (
                stat.filemode(status.st_mode), status.st_uid - first_id, status.st_gid - first_id,
                int(status.st_mtime), content)
    return found


def seen_by(daemon, session, top):
    """The same for a directory as a running session has it."""
    root = Path(f"/proc/{daemon.init_pid(session)}/root")
    return describe(root / top, root.stat().st_uid)
