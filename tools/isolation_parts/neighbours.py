"""A small table's latency beside the heaviest uses of another."""

import contextlib
import itertools
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chaos.targets import Figure
from isolation_parts import rig as rigs
from isolation_parts.rig import AS_LOAD, MEASURING_NICENESS, OK, Json, Rig, encode, key
from local_cluster import BINARY, ProcessError, environment

MOST_SLOWDOWN = 5
CLIENTS = 16
BYSTANDER = ("--table", "bystander", "--workload", "a", "--keys", 1000, "--value-bytes", 100)
FILLED = ("--table", "filled", "--workload", "get", "--keys", 100_000)
LONGEST_EXPRESSION = 4096

Neighbour = contextlib.AbstractContextManager[None]


def p99s(rig: Rig, seconds: float) -> dict[str, float]:
    """In milliseconds, of reads and of updates."""
    report = rig.bench(
        *BYSTANDER, "--no-preload", "--rate", 500, "--warmup", 0.5, "--seconds", seconds,
        niceness=MEASURING_NICENESS,
    )
    if report["failed"] or report["throttled"]:
        raise ProcessError(f"the bystander's requests failed: {report['errors']}")
    return {kind: part["latency_ms"]["p99"] for kind, part in report["operations"].items()}


@contextlib.contextmanager
def requests(rig: Rig, operation: str, *variants: Json) -> Iterator[None]:
    bodies = itertools.cycle([encode(request) for request in variants])
    with rig.crowd(CLIENTS, operation, lambda: next(bodies)) as outcomes:
        yield
    if not outcomes[OK]:
        raise ProcessError(f"no {operation} succeeded: {dict(outcomes)}")


@contextlib.contextmanager
def repeated(job: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            job()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()


def scans(rig: Rig) -> Neighbour:
    return requests(rig, "Scan", *({
        "TableName": "filled", "Segment": segment, "TotalSegments": CLIENTS,
        "FilterExpression": "attribute_exists(absent)",
    } for segment in range(CLIENTS)))


def large_writes(rig: Rig) -> Neighbour:
    rig.create_table("large")
    return requests(rig, "PutItem", *(
        {"TableName": "large", "Item": key(n) | {"v": {"S": "v" * 400_000}}} for n in range(64)
    ))


def costly_filters(rig: Rig) -> Neighbour:
    """Each term searches 200,000 values for another one, so that no result can be used again."""
    rig.create_table("costly")
    for n in range(3):
        rig.put("costly", key("k", n) | {"l": {"L": [{"NULL": True}] * 200_000}})
    count = min(150, LONGEST_EXPRESSION // len("contains(l,:000) OR "))
    names = [f":{n}" for n in range(count)]
    return requests(rig, "Query", {
        "TableName": "costly", "KeyConditionExpression": "pk = :k",
        "FilterExpression": " OR ".join(f"contains(l,{name})" for name in names),
        "ExpressionAttributeValues": {":k": {"S": "k"}} | {name: {"S": name} for name in names},
    })


def run_as_load(rig: Rig, *arguments: str) -> None:
    command = [*AS_LOAD, str(BINARY), *arguments, "--endpoint", rig.router.address]
    subprocess.run(command, env=environment(), capture_output=True, check=True)


def backfill(rig: Rig) -> Neighbour:
    def add_and_remove_index() -> None:
        update = ("table", "update", "filled", "--wait")
        run_as_load(rig, *update, "--add-index", "again,hash=pk:S")
        run_as_load(rig, *update, "--remove-index", "again")

    return repeated(add_and_remove_index)


def backup(rig: Rig) -> Neighbour:
    folder = rig.folder / "backup"

    def back_up() -> None:
        run_as_load(rig, "backup", "--table", "filled", "--to", str(folder))
        shutil.rmtree(folder)

    return repeated(back_up)


NEIGHBOURS = {
    "Scans": scans,
    "Large writes": large_writes,
    "Costly filters": costly_filters,
    "Backfill": backfill,
    "Backup": backup,
}


def measure(data_dir: Path, seconds: float) -> Iterator[Figure]:
    with rigs.start(data_dir) as rig:
        rig.preload(*BYSTANDER)
        rig.preload(*FILLED)
        time.sleep(seconds)  # For the flushes of what was loaded.
        runs = [p99s(rig, seconds / 2) for _ in range(3)]
        quiet = {kind: statistics.median(run[kind] for run in runs) for kind in runs[0]}
        for kind, p99 in quiet.items():
            yield Figure(f"Quiet: p99 ms of {kind}s", p99)
        for name, neighbour in NEIGHBOURS.items():
            failovers = rig.failovers()
            with neighbour(rig):
                beside = p99s(rig, seconds)
            for kind, p99 in beside.items():
                yield Figure(f"{name}: p99 of {kind}s over quiet", p99 / quiet[kind], MOST_SLOWDOWN)
            yield Figure(f"{name}: failovers", rig.failovers() - failovers, at_most=0)
