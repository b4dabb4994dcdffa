"""The memory of an idle session, the kernel's included.

The figure is the growth of all memory in use on the host, from /proc/meminfo, divided among
sessions that have each run one command. In use is whatever is not free, so the page cache counts;
pages on the per-CPU free lists of /proc/zoneinfo are free. No cache is dropped. Whatever else the
host does meanwhile is counted too, so it must be quiet.
"""

import mmap
import re
import time
from pathlib import Path

import loop_devices
import report
from timing import Timer

# Before the others, whose sandboxes the kernel would still be freeing.
ORDER = -1

CACHE = "page cache (reclaimable)"
# Each row is the sum of these lines of /proc/meminfo.
PARTS = {
    "processes": ["AnonPages", "Shmem"],
    "page tables": ["PageTables"],
    "kernel stacks": ["KernelStack"],
    "per-CPU data": ["Percpu"],
    "slab": ["SUnreclaim"],
    "slab (reclaimable)": ["SReclaimable"],
    CACHE: ["Active(file)", "Inactive(file)"],
}
STEADY_BYTES = 1 << 20


def add_options(parser):
    parser.add_argument("--sessions", type=int, default=1000,
                        help="idle sessions for `memory` (default: %(default)s)")


def read_usage():
    """Returns the bytes in use, and {part: bytes}."""
    lines = {name: int(kib) * 1024 for name, kib in
             re.findall(r"(\S+):\s+(\d+) kB", Path("/proc/meminfo").read_text())}
    listed_pages = sum(map(int, re.findall(r"\bcount:\s+(\d+)",
                                           Path("/proc/zoneinfo").read_text())))
    used = lines["MemTotal"] - lines["MemFree"] - listed_pages * mmap.PAGESIZE
    return used, {part: sum(lines[name] for name in names) for part, names in PARTS.items()}


def steady_usage():
    """The kernel frees much in the background, and brings its counters up to date each second."""
    usage = read_usage()
    for _ in range(10):
        time.sleep(1.5)
        earlier, usage = usage, read_usage()
        if abs(usage[0] - earlier[0]) < STEADY_BYTES:
            return usage
    print("The host's memory did not stay steady, so these figures are rough.\n")
    return usage


def add_sessions(daemon, count):
    with Timer(daemon) as timer:
        for _ in range(count):
            created = timer.call("POST", "/v1/sessions", {}, 201)
            timer.run_true(f"/v1/sessions/{created.json['id']}/exec")


def count_running(api):
    count, query = 0, {}
    while True:
        page = api.call("GET", "/v1/sessions", state="running", limit=1000, **query).ok()
        count += len(page["sessions"])
        if page["next_cursor"] is None:
            return count
        query = {"cursor": page["next_cursor"]}


def measure(daemon, options):
    count = options.sessions
    # The first session pays for what all of them share.
    add_sessions(daemon, 1)
    devices, daemon_kb = loop_devices.existing(), daemon.memory_kb()
    used_before, parts_before = steady_usage()
    add_sessions(daemon, count)
    used, parts = steady_usage()
    daemon_bytes = (daemon.memory_kb() - daemon_kb) * 1024
    assert count_running(daemon.api) == count + 1

    growth = {part: parts[part] - parts_before[part] for part in PARTS}
    growth["other"] = used - used_before - sum(growth.values())
    # A host that is short of free memory makes room by dropping cache, which is no saving of ours.
    growth[CACHE] = max(0, growth[CACHE])
    total = sum(growth.values())
    rows = {**growth, "total": total, "of that, in the daemon": daemon_bytes}
    report.table([f"{count} idle sessions", "kB each"],
                 [[name, f"{size / count / 1e3:.0f}"] for name, size in rows.items()])
    if (reused := count - len(loop_devices.existing() - devices)) > 0:
        print(f"{reused} sessions took a loop device that the host already had. "
              "What an unused one costs is not counted for those.\n")
    return [report.at_most(f"memory of each of {count} idle sessions", total / count / 1e6, 1.5,
                           "MB")]
