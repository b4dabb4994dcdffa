"""Skills for tests, as text, archives and directories."""

import io
import tarfile
import zipfile


def document(name="demo", description="Does it.", body="Body.\n"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}".encode()


def mode_of(path):
    return 0o775 if path.endswith(".sh") else 0o600


def tar(files, compression=""):
    """A value is the file's bytes, or a tar type and a link's target."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for path, content in files.items() if isinstance(files, dict) else files:
            entry = tarfile.TarInfo(path)
            entry.mode = mode_of(path)
            if isinstance(content, tuple):
                entry.type, entry.linkname, content = *content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100000 | mode_of(path)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def write(directory, files):
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content)
        (directory / path).chmod(mode_of(path))
    return directory


def put(client, body, name="demo", **query):
    return client.call("PUT", f"/v1/skills/{name}", body, **query)


def validate(client, body, **query):
    return client.call("POST", "/v1/skills/validate", body, **query).ok()


def pinned(skill):
    return f"{skill['name']}@{skill['digest']}"


def listed(client, **query):
    records = client.call("GET", "/v1/skills", limit=1000, **query).ok()["skills"]
    return {record["name"]: record for record in records}
