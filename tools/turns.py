"""Compares running clusters by short loads in turns, on a machine whose speed drifts."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from deployments import Deployment, cpu_seconds

SEEDS = itertools.count(2)


class Cost(NamedTuple):
    rate: float
    server_cpu_us: float


def in_turns(
    cases: Mapping[str, Callable[[], float]], rounds: int = 5
) -> Iterator[tuple[str, float]]:
    """Each case's mean. They take turns, to and fro, so that the machine's drift falls on all."""
    figures: dict[str, list[float]] = {name: [] for name in cases}
    for number in range(rounds):
        for name in list(cases)[::-1 if number % 2 else 1]:
            figures[name].append(cases[name]())
    return ((name, statistics.mean(values)) for name, values in figures.items())


def settled_run(cluster: Deployment, seconds: float, *flags: object, target: str = "grpc") -> Cost:
    """A load with a new seed, charged for the compactions that it leaves due."""
    def spent() -> float:
        return sum(map(cpu_seconds, cluster.pids.values()))

    before = spent()
    report = cluster.bench(
        *flags, "--no-preload", "--seconds", seconds, "--seed", next(SEEDS), target=target
    )
    ended = time.perf_counter()
    cluster.await_compactions()
    count = report["succeeded"]
    return Cost(count / (report["seconds"] + time.perf_counter() - ended),
                (spent() - before) * 1e6 / count)


def rate(cluster: Deployment, seconds: float, *flags: object, target: str = "grpc") -> float:
    return settled_run(cluster, seconds, *flags, target=target).rate
