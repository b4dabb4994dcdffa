"""How many new sandboxes can run `true` in a second, without a pause.

Each client starts its next run as soon as it has an answer. hutch's clock stops only when its last
session has been removed. The contenders take turns in five batches each; the median is shown.
"""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import report
import rivals
from timing import Timer, elapsed_ms, interleave

BATCHES = 5
CLIENT_COUNTS = (1, 4)


def batch(timers, runs_each, run, finish=None):
    """Calls run(timer) on all the timers at once, and returns the runs in a second."""
    with ThreadPoolExecutor(len(timers)) as pool:
        lists = pool.map(lambda timer: [run(timer) for _ in range(runs_each)], timers)
        steps = [step for each in lists for step in each]
    last = finish(timers[0]) if finish else max(steps, key=lambda step: step.end_ns)
    return 1000 * len(steps) / elapsed_ms(min(steps, key=lambda step: step.start_ns), last)


def rates(daemon, client_count, runs):
    with contextlib.ExitStack() as stack:
        bundles = [stack.enter_context(rivals.Runc(daemon.directory)) for _ in range(client_count)]
        timers = [stack.enter_context(Timer(daemon)) for _ in range(client_count)]
        bundle_of = dict(zip(timers, bundles))
        one_batch = partial(batch, timers, max(1, runs // BATCHES // client_count))
        samples = interleave({
            "hutch /v1/run": lambda: one_batch(lambda timer: timer.run_true("/v1/run"),
                                               Timer.await_teardown),
            "bubblewrap": lambda: one_batch(rivals.bubblewrap),
            "runc run": lambda: one_batch(lambda timer: bundle_of[timer].run(timer)),
        }, BATCHES, warm_up_rounds=0)
    return {name: median(values) for name, values in samples.items()}


def measure(daemon, options):
    columns = [rates(daemon, count, options.rounds) for count in CLIENT_COUNTS]
    report.table(["runs a second", *(f"{count} at a time" for count in CLIENT_COUNTS)],
                 [[name, *(f"{column[name]:.0f}" for column in columns)] for name in columns[0]])
    return []
