"""A bucket in MinIO, and daemons that keep the volume `v` in it."""

import json
import re
import urllib.parse

TOP = "/mnt/user-data"
PLACE = "/data/hutch/default/v"


class Store:
    def __init__(self, minio, own_daemon):
        self.minio = minio
        self.own_daemon = own_daemon
        self.secret_path = minio.directory / "secret"
        self.secret_path.write_text(minio.secret + "\r\n")
        minio.make_bucket("data")

    def config(self, **changes):
        section = {"endpoint": self.minio.url, "bucket": "data", "prefix": "hutch",
                   "key_id": self.minio.key_id, "secret_file": str(self.secret_path),
                   "sync_interval_s": 3600, **changes}
        return json.dumps({"s3": section})

    def daemon(self, volume=None, **changes):
        daemon = self.own_daemon(self.config(**changes))
        daemon.api.call("PUT", "/v1/volumes/v", {"size_mb": 64, **(volume or {})}).ok()
        return daemon

    def read(self, path):
        status, body = self.minio.call("GET", f"{PLACE}/files/{urllib.parse.quote(path)}")
        return body if status == 200 else None

    def keys(self):
        return re.findall("<Key>(.*?)</Key>", self.minio.call("GET", "/data")[1].decode())


def sync(daemon):
    return daemon.api.call("POST", "/v1/volumes/v/sync")
