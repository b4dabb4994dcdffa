"""The time to run `true`, in a running sandbox and in a new one.

A client in C times each contender once a round, in a shuffled order. hutch is called over loopback
TCP with keep-alive and `argv`. /v1/run answers before its session's disk and cgroups are removed,
so nothing else is timed until they are, and the rows "until removed" include that wait.
"""

import report
import rivals
from timing import Timer, elapsed_ms, interleave

SPAWN = "bare spawn"
EXEC = "hutch exec"
RUNC_EXEC = "runc exec"
RUN = "hutch /v1/run"
RUNC_RUN = "runc run"


def run_until_answered(timer):
    step = timer.run_true("/v1/run")
    timer.await_teardown()
    return elapsed_ms(step)


def run_until_removed(timer):
    return elapsed_ms(timer.run_true("/v1/run"), timer.await_teardown())


def create_exec_delete(timer):
    created = timer.call("POST", "/v1/sessions", {}, 201)
    route = f"/v1/sessions/{created.json['id']}"
    timer.run_true(f"{route}/exec")
    timer.call("DELETE", route, status=204)
    return elapsed_ms(created, timer.await_teardown())


def measure(daemon, options):
    session = daemon.api.create()
    with rivals.Runc(daemon.directory) as fresh, Timer(daemon) as timer, \
            rivals.running_runc(daemon.directory, timer) as running:
        samples = interleave({
            SPAWN: lambda: elapsed_ms(timer.spawn(rivals.TRUE)),
            EXEC: lambda: elapsed_ms(timer.run_true(f"{session.route}/exec")),
            RUNC_EXEC: lambda: elapsed_ms(running.exec(timer)),
            RUN: lambda: run_until_answered(timer),
            f"{RUN}, until removed": lambda: run_until_removed(timer),
            "hutch create, exec and delete, until removed": lambda: create_exec_delete(timer),
            "bubblewrap": lambda: elapsed_ms(rivals.bubblewrap(timer)),
            RUNC_RUN: lambda: elapsed_ms(fresh.run(timer)),
        }, options.rounds)
    print(f"{options.rounds} rounds:\n")
    medians = report.latencies(samples)

    def ratio(slower, faster):
        return f"{slower} / {faster}", medians[slower] / medians[faster]

    return [report.at_most(*ratio(EXEC, SPAWN), 2, "times"),
            report.at_least(*ratio(RUNC_EXEC, EXEC), 15, "times"),
            report.at_least(*ratio(RUNC_RUN, RUN), 3, "times")]
