"""How much is answered in time when far more is offered than can be."""

import contextlib
import itertools
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cgroups import cpu_cap
from chaos.targets import Figure
from isolation_parts import rig as rigs
from isolation_parts.rig import Json, Rig

DEADLINE_SECONDS = 1
LEAST_PERCENT = 80
DOORS = ("http", "grpc", "stream")


class Work(NamedTuple):
    name: str
    flags: tuple[object, ...]
    concurrency: int  # At which it peaks.
    router_cores: float
    node_cores: float
    warm_ups: int = 1  # Empty write buffers take more than can be kept up.


WORKS = (
    Work("small puts", ("--table", "small", "--workload", "put"), 512, 0.7, 0.03),
    Work("large puts", ("--table", "large", "--workload", "put", "--keys", 200,
                        "--value-bytes", 400_000), 8, 0.7, 0.08, warm_ups=3),
    Work("Queries", ("--table", "ordered", "--workload", "query"), 32, 0.3, 0.2),
)


def overload(rig: Rig, work: Work, door: str, seconds: float) -> Iterator[Figure]:
    flags = (*work.flags, "--no-preload", "--seconds", seconds)

    def closed_loop() -> float:
        report = rig.bench(*flags, "--concurrency", work.concurrency, target=door)
        return float(report["throughput"])

    def open_loop(rate: int) -> Json:
        return dict(rig.bench(
            *flags, "--rate", rate, "--timeout", DEADLINE_SECONDS,
            "--concurrency", min(2 * rate * DEADLINE_SECONDS, 16_000), target=door,
        ))

    for _ in range(work.warm_ups):
        closed_loop()
    # The peak drifts as compactions come and go, so each overload is set between two measures.
    after = closed_loop()
    yield Figure(f"{door}, {work.name}: peak a second", after)
    for factor in (3, 10):
        before, report, after = after, open_loop(round(factor * after)), closed_loop()
        peak = (before + after) / 2
        name = f"{door}, {work.name}, {factor} times"
        sent = report["succeeded"] + report["throttled"] + report["failed"]
        yield Figure(f"{name}: offered over peak", sent / seconds / peak)
        answered = report["throughput"]
        yield Figure(f"{name}: % of peak answered", 100 * answered / peak, at_least=LEAST_PERCENT)


def measure(data_dir: Path, seconds: float) -> Iterator[Figure]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for work, door in itertools.product(WORKS, DOORS):
        with rigs.start(data_dir) as rig, contextlib.ExitStack() as caps:
            rig.preload(*work.flags)
            caps.enter_context(cpu_cap(rig.router, work.router_cores))
            for node in rig.cluster.nodes:
                caps.enter_context(cpu_cap(node, work.node_cores))
            yield from overload(rig, work, door, seconds)
