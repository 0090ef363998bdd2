"""Runs a cluster under real faults, and checks what its clients were told.

The exit status is 1 if a result was stale, lost or doubled, a server exited without cause, the
cluster did not heal, or its replicas differ. docs/fault-testing.md has the details.
"""

import argparse
import collections
import random
import sys
from collections.abc import Sequence
from pathlib import Path

from chaos import checker, history, timeline
from chaos.client import RETRYABLE, Patience
from chaos.faults import DEAD_AFTER_SECONDS, KINDS, Event, Faults
from chaos.history import Operation
from chaos.hosts import Network, enter_sandbox
from chaos.load import ENTRY_BYTES, Load
from local_cluster import BINARY, BUILD_DIR, FAILURES, Cluster, encryption_flags

# Attempts are shorter than most faults, so that clients retry, and not only routers.
WRITES = Patience(attempt=2, retries=30)
READS = Patience(attempt=1)
PARTITIONS = 8


def make_cluster(settings: argparse.Namespace, network: Network, split_size: str) -> Cluster:
    return Cluster(
        settings.out,
        # Little memory and a short log, so that data reaches files and travels in snapshots.
        node_flags=("--threads", settings.threads, "--memory", "64MiB", "--log-retention", "64KiB",
                    *encryption_flags(settings.out, settings.encrypted)),
        router_flags=("--threads", settings.threads),
        init_flags=("--partitions", PARTITIONS, "--split-size", split_size,
                    "--dead-after", DEAD_AFTER_SECONDS, "--scrub-every", 15),
        make_host=network.add_host,
    )


def run(settings: argparse.Namespace) -> list[str]:
    """Returns what went wrong. A run that is cut short is still checked and drawn."""
    network = Network(small_disks=True)
    # With an even seed, partitions outgrow their size within a few minutes, during any fault.
    split_size, entry_bytes = ("256MiB", ENTRY_BYTES) if settings.seed % 2 else ("1MiB", 8000)
    cluster = make_cluster(settings, network, split_size).__enter__()
    load = Load(cluster, settings.rate, settings.seed, WRITES, READS, entry_bytes)
    faults = Faults(cluster, network, settings.seed, load.now)
    problems = []
    try:
        with load:
            faults.strike(settings.faults, until=settings.minutes * 60)
            seconds = load.now()
        faults.verify()
        partitions = len(cluster.ring())
        cluster.stop()
    except (*FAILURES, KeyboardInterrupt) as failure:
        seconds = load.now()
        problems.append(str(failure) or "interrupted")
        partitions = len(cluster.ring())
        status = cluster.run("status", "--ring", check=False)
        (settings.out / "status.txt").write_text(status.stdout)

    history.save(load.history, settings.out / "history.jsonl")
    title = f"Roundel under faults, seed {settings.seed}"
    drawing = timeline.draw(load.history, faults.events, seconds, title)
    (settings.out / "timeline.svg").write_text(drawing)
    summarise(load.history, faults.events)
    if partitions:
        print(f"Splits: {partitions - PARTITIONS}, from {PARTITIONS} partitions to {partitions}, "
              f"with --split-size {split_size}")
    return problems + judge(load.history)


def judge(operations: Sequence[Operation]) -> list[str]:
    errors = {error for op in operations for error in op.errors}
    answered = {op.kind for op in operations if op.outcome == "ok"}
    return [
        *checker.check(operations),
        *(f"a client got {error}, which no fault explains" for error in errors - RETRYABLE),
        *(f"no {kind} succeeded" for kind in ("swap", "add", "transfer") if kind not in answered),
    ]


def summarise(operations: Sequence[Operation], events: Sequence[Event] = ()) -> None:
    rows: dict[str, Sequence[str]] = {
        "Faults": [event.kind for event in events],
        "Operations": [op.outcome for op in operations],
        "Answered": [op.kind for op in operations if op.outcome == "ok"],
        "Failed attempts": [error for op in operations for error in op.errors],
    }
    for label, names in rows.items():
        if counts := collections.Counter(names).most_common():
            print(f"{label}: " + ", ".join(f"{count:,} {name}" for name, count in counts))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=5, help="after which no new fault begins; 5 by default")
    add("--seed", type=int, help="of the faults and the requests; random by default")
    add("--out", type=Path, help="an empty folder for the results; build/chaos/SEED by default")
    add("--rate", type=float, default=150, help="the most operations a second; 150 by default")
    add("--threads", type=int, default=3, help="loops in each server; 3 by default")
    add("--faults", nargs="+", choices=KINDS, default=[*KINDS], metavar="KIND",
        help=f"only these, of: {', '.join(KINDS)}")
    add("--encrypted", action="store_true", help="give the nodes a key")
    add("--check", type=Path, metavar="HISTORY", help="only check an earlier run's history.jsonl")
    settings = parser.parse_args()
    if not (0 < settings.minutes <= 600 and 1 <= settings.rate <= 10_000):
        parser.error("--minutes must be above 0 and at most 600, and --rate from 1 to 10000")
    if settings.seed is None:
        settings.seed = random.randrange(1_000_000)
    settings.out = settings.out or BUILD_DIR / "chaos" / str(settings.seed)
    return settings


def main() -> None:
    settings = parse_arguments()
    if settings.check:
        try:
            operations = history.load(settings.check)
        except (OSError, ValueError, TypeError, KeyError) as error:
            sys.exit(f"scripts/chaos: cannot read a history from {settings.check}: {error}")
        summarise(operations)
        problems = judge(operations)
    else:
        if not BINARY.exists():
            sys.exit(f"scripts/chaos: {BINARY} is missing; run scripts/build")
        enter_sandbox()
        try:
            settings.out.mkdir(parents=True, exist_ok=True)
            if any(settings.out.iterdir()):
                sys.exit(f"scripts/chaos: {settings.out} is not empty; give another --out")
            print(f"Seed {settings.seed}; results in {settings.out}", flush=True)
            problems = run(settings)
        except FAILURES as failure:
            sys.exit(f"scripts/chaos: {failure}")
    for problem in problems:
        print(f"FAILED: {problem}")
    if problems:
        sys.exit(1)
    print("Passed: nothing was stale, lost or doubled.")


if __name__ == "__main__":
    main()
