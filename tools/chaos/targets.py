"""What the benchmarks of faults share: figures with targets, and a strict load."""

import collections
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple, NoReturn

from chaos import checker
from chaos.client import Patience
from chaos.load import Load
from local_cluster import FAILURES, Cluster


class Figure(NamedTuple):
    name: str
    value: float
    # Its target, if it has one.
    at_most: float | None = None
    at_least: float | None = None


def strict_load(cluster: Cluster, rate: float) -> Load:
    """Sends each request once, so that no retry hides a failure."""
    once = Patience(attempt=15)
    return Load(cluster, rate, seed=1, writes=once, reads=once)


def load_figures(name: str, load: Load) -> Iterator[Figure]:
    """Of a load that has ended. The causes of a miss go to standard error."""
    errors = collections.Counter(op.errors[0] for op in load.failures())
    violations = checker.check(load.history)
    for cause in [*(f"{count} {error}" for error, count in errors.items()), *violations]:
        print(cause, file=sys.stderr)
    yield Figure(f"{name}: requests", len(load.history))
    yield Figure(f"{name}: failed requests", errors.total(), at_most=0)
    yield Figure(f"{name}: items stale, lost or doubled", len(violations), at_most=0)


def report(figures: Iterable[Figure]) -> NoReturn:
    """Prints each figure as it is measured, and exits with 1 if any misses its target."""
    missed = False
    try:
        for name, value, at_most, at_least in figures:
            verdict = ""
            if at_most is not None:
                missed |= value > at_most
                verdict = f"  {'MISSED' if value > at_most else 'holds'}: at most {at_most:,.5g}"
            if at_least is not None:
                missed |= value < at_least
                verdict = f"  {'MISSED' if value < at_least else 'holds'}: at least {at_least:,.5g}"
            print(f"{name:<56}{round(value, 2):>10,.7g}{verdict}", flush=True)
    except FAILURES as failure:
        sys.exit(f"{sys.argv[0]}: {failure}")
    sys.exit(1 if missed else 0)
