"""A large file up to a session and down again, and what that does to the daemon's memory.

curl moves random bytes from a file and to a file, over loopback TCP. Both copies are compared with
the original. The plain copy is `dd` on the same filesystem, with and without an fsync at its end.
"""

import hashlib
import os

import report
import rivals
from timing import Timer, elapsed_ms

MIB = 1 << 20
# A daemon that kept even a hundredth of a 1 GiB file would be over this.
FLAT_MB = 8


def add_options(parser):
    parser.add_argument("--file-mib", type=int, default=1024,
                        help="size of the file for `transfer` (default: %(default)s)")


def write_random(path, size_mib):
    """Returns the file's SHA-256."""
    digest = hashlib.sha256()
    with open(path, "wb") as file:
        for _ in range(size_mib):
            block = os.urandom(MIB)
            digest.update(block)
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()


def measure(daemon, options):
    original, copy, header = (daemon.directory / name for name in ("original", "copy", "header"))
    digest = write_random(original, options.file_mib)
    header.write_text(f"Authorization: Bearer {daemon.api.key}")
    session = daemon.api.create(limits={"disk_mb": max(4096, 2 * options.file_mib)})
    curl = [rivals.find("curl"), "--silent", "--show-error", "--fail", "--header", f"@{header}",
            f"{daemon.url}{session.route}/files?path=large"]
    dd = [rivals.find("dd"), f"if={original}", f"of={copy}", "bs=1M", "status=none"]
    rows = []

    def timed(name, *arguments):
        with Timer(daemon) as timer:
            seconds = elapsed_ms(timer.spawn(*arguments)) / 1000
        rows.append([name, f"{seconds:.2f}", f"{options.file_mib * MIB / seconds / 1e6:.0f}",
                     f"{daemon.memory_kb('VmHWM') * 1024 / 1e6:.1f}"])

    timed("plain copy", *dd)
    copy.unlink()
    timed("plain copy, synced", *dd, "conv=fsync")
    copy.unlink()

    peak_before_kb = daemon.memory_kb("VmHWM")
    timed("up", *curl, "--upload-file", original)
    assert session.sh("sync large && sha256sum <large", timeout_ms=0).split()[0] == digest
    timed("down", *curl, "--output", copy)
    with open(copy, "rb") as file:
        assert hashlib.file_digest(file, "sha256").hexdigest() == digest
    growth_mb = (daemon.memory_kb("VmHWM") - peak_before_kb) * 1024 / 1e6

    report.table([f"{options.file_mib} MiB", "seconds", "MB/s", "daemon's peak RSS after, MB"],
                 rows)
    return [report.at_most(f"growth of the daemon's peak RSS, {options.file_mib} MiB up and down",
                           growth_mb, FLAT_MB, "MB")]
