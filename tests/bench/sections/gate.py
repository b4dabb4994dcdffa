"""What a gate costs a session, and that a session with no rule has none.

Each round creates one session of each kind, in a shuffled order, and runs `true` in it. The
descriptors and sockets are then counted for idle sessions.
"""

import os
import re
from pathlib import Path

import report
from timing import Timer, elapsed_ms, interleave

PLAIN, RULED = "no rule", "one rule"
REQUESTS = {PLAIN: {}, RULED: {"network": {"allow": ["bench.test"]}}}
COUNTED_SESSIONS = 20


def start(timer, request):
    created = timer.call("POST", "/v1/sessions", request, 201)
    route = f"/v1/sessions/{created.json['id']}"
    ran = timer.run_true(f"{route}/exec")
    timer.call("DELETE", f"{route}?grace_ms=0", status=204)
    timer.await_teardown()
    return elapsed_ms(created, ran)


def count(daemon, request):
    """The daemon's descriptors for each session, init's, and the session's TCP and UDP sockets."""
    before = daemon.descriptors()
    sessions = [daemon.api.create(**request) for _ in range(COUNTED_SESSIONS)]
    each = round((daemon.descriptors() - before) / COUNTED_SESSIONS)
    init = Path(f"/proc/{daemon.init_pid(sessions[0])}")
    sockets = re.findall(r"^(?:TCP|UDP): inuse (\d+)", (init / "net/sockstat").read_text(), re.M)
    return each, len(os.listdir(init / "fd")), sum(map(int, sockets))


def measure(daemon, options):
    with Timer(daemon) as timer:
        samples = interleave({name: lambda request=request: start(timer, request)
                              for name, request in REQUESTS.items()}, options.rounds)
    print(f"Create and run `true`, {options.rounds} rounds:\n")
    medians = report.latencies(samples)
    print(f"With {RULED} it takes {medians[RULED] / medians[PLAIN]:.2f} times as long.\n")
    counts = {name: count(daemon, request) for name, request in REQUESTS.items()}
    report.table(["", "daemon's descriptors", "init's descriptors", "sockets inside"],
                 [[name, *map(str, found)] for name, found in counts.items()])
    descriptors, _, sockets = counts[PLAIN]
    return [report.at_most(f"the daemon holds, for a session with {PLAIN}", descriptors, 1,
                           "descriptors"),
            report.at_most(f"a session with {PLAIN} has", sockets, 0, "sockets")]
