"""Prints figures, as Markdown tables that can go into the docs as they are."""

import math
from collections import namedtuple
from statistics import median

Target = namedtuple("Target", "what measured goal met")


def at_most(what, value, limit, unit):
    return Target(what, f"{value:.2f} {unit}", f"at most {limit} {unit}", value <= limit)


def at_least(what, value, limit, unit):
    return Target(what, f"{value:.2f} {unit}", f"at least {limit} {unit}", value >= limit)


def percentile(values, percent):
    """By nearest rank, so always a value that was measured."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def table(header, rows):
    """The first column is set to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    for first, *others in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        print(f"| {' | '.join(cells)} |")
    print()


def latencies(samples):
    """Prints {name: [milliseconds]}, and returns {name: median}."""
    table(["", "median, ms", "p99, ms"],
          [[name, f"{median(values):.3f}", f"{percentile(values, 99):.3f}"]
           for name, values in samples.items()])
    return {name: median(values) for name, values in samples.items()}


def targets(results):
    table(["", "measured", "target", "met"],
          [[target.what, target.measured, target.goal, "yes" if target.met else "NO"]
           for target in results])
