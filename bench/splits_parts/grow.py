"""Loads one partition on three nodes, while three more nodes join."""

import argparse
import collections
import contextlib
import math
import re
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from chaos.client import Client
from chaos.targets import Figure
from local_cluster import Cluster, is_balanced
from splits_parts import common

# The parts of the load's planned time after which a node joins.
JOINS = (0.2, 0.4, 0.6)
# Seconds around the proposal of a split.
BEFORE, AFTER = 0.5, 1.0
PROBE_CLIENTS = 64
PROBE_KEYS = 4096
# Sizes reach the catalog late, so one balanced status proves little.
BALANCED_POLLS = 5
PROGRESS_SECONDS = 30

_SPLIT_LINE = re.compile(r"^(\S+) \w+: .*partition (\d+) splits off partition (\d+),", re.MULTILINE)


class Write(NamedTuple):
    token: int
    # Unix times, as in the logs.
    start: float
    end: float


class Split(NamedTuple):
    moment: float
    # The parent's hashes until then.
    first: int
    last: int
    child: int

    def is_during(self, write: Write) -> bool:
        return write.start <= self.moment + AFTER and write.end >= self.moment - BEFORE

    def touches(self, write: Write) -> bool:
        return self.first <= write.token <= self.last and self.is_during(write)


def logged_splits(cluster: Cluster, ring: Sequence[common.Partition]) -> list[Split]:
    """A partition keeps its first hash, and once had all those of its descendants."""
    by_id = {partition.id: partition for partition in ring}

    def last_at_birth(ancestor: int) -> int:
        children = (last_at_birth(each.id) for each in ring if each.parent == ancestor)
        return max(children, default=by_id[ancestor].last)

    return [
        Split(datetime.fromisoformat(moment).timestamp(), by_id[int(parent)].first,
              last_at_birth(int(child)), int(child))
        for node in cluster.nodes
        for moment, parent, child in _SPLIT_LINE.findall(node.output())
        if int(child) in by_id
    ]


def latencies(name: str, writes: Sequence[Write], at_most: float | None = None) -> Iterator[Figure]:
    millis = sorted(1000 * (write.end - write.start) for write in writes)
    yield Figure(f"{name}: writes", len(millis), at_least=1 if at_most else None)
    if millis:
        yield Figure(f"{name}: p99 ms", millis[math.ceil(0.99 * len(millis)) - 1])
        yield Figure(f"{name}: longest ms", millis[-1], at_most)


def waits(writes: Sequence[Write], splits: Sequence[Split], children: int) -> Iterator[Figure]:
    touched, beside, others = [], [], []
    probed: set[int] = set()
    for write in writes:
        during = [split for split in splits if split.is_during(write)]
        if touching := [split.child for split in during if split.touches(write)]:
            probed.update(touching)
            touched.append(write)
        else:
            others.append(write)
            if during:
                beside.append(write)
    yield Figure("Splits found in the logs and probed", len(probed), at_least=children)
    yield from latencies("In a splitting partition", touched, at_most=250)
    yield from latencies("All others", others)
    yield from latencies("Of those, during a split elsewhere", beside)


def disk_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # A compaction has removed it.
            total += path.stat().st_blocks * 512
    return total


def sizes(name: str, nodes: Sequence[int], at_most: float | None = None) -> Iterator[Figure]:
    for number, size in enumerate(nodes, 1):
        yield Figure(f"MB {name}: node {number}", size / 1e6)
    spread = 100 * (max(nodes) / min(nodes) - 1) if min(nodes) else math.inf
    yield Figure(f"MB {name}: % by which most exceeds least", spread, at_most)


def await_balance(cluster: Cluster, patience: float) -> float:
    """The seconds until it is balanced and stays so, or infinity."""
    began = since = time.monotonic()
    polls = 0
    while polls < BALANCED_POLLS:
        if is_balanced(common.describe(cluster), cluster.nodes):
            polls += 1
        else:
            polls, since = 0, time.monotonic()
            if since - began > patience:
                return math.inf
        time.sleep(1)
    return since - began


def add_nodes_during(load: common.Bench, cluster: Cluster, planned_seconds: float) -> None:
    began = time.monotonic()
    joins = [part * planned_seconds for part in JOINS]
    progress_at = PROGRESS_SECONDS
    while load.running():
        elapsed = time.monotonic() - began
        if joins and elapsed >= joins[0]:
            del joins[0]
            cluster.add_node().start()
        if elapsed >= progress_at:
            progress_at += PROGRESS_SECONDS
            status = common.describe(cluster)
            megabytes = " ".join(f"{node['bytes'] / 1e6:.0f}" for node in status["nodes"])
            print(f"{elapsed:.0f} s: {status['partitions']} partitions, MB on nodes: {megabytes}",
                  file=sys.stderr)
        time.sleep(0.1)


def measure(settings: argparse.Namespace) -> Iterator[Figure]:
    items = math.ceil(settings.gigabytes * 1e9 / settings.item_bytes)
    planned_seconds = settings.gigabytes * 1000 / settings.rate
    keys = common.spread_keys(PROBE_KEYS)
    writes: list[Write] = []
    errors: list[str] = []

    def probe(client: Client, number: int) -> None:
        key = common.scattered(keys, number)
        request = {"TableName": "probes", "Item": common.item(key) | {"n": {"N": str(number)}}}
        start = time.time()
        errors.extend(client.call("PutItem", request).errors)
        writes.append(Write(common.token_of(key), start, end=time.time()))

    split_size = ("--split-size", settings.split_size) if settings.split_size else ()
    with common.start(settings.data_dir, 3, "--partitions", 1, *split_size) as cluster:
        common.create_table(cluster, "probes")
        with common.paced(cluster, settings.probes, PROBE_CLIENTS, probe):
            probed_from = time.time()
            # Among so many keys, hardly any is written twice.
            with common.Bench(
                cluster, "--workload", "put", "--keys", 10**9, "--value-bytes", settings.item_bytes,
                "--operations", items, "--rate", items / planned_seconds,
                "--seconds", 3 * planned_seconds + 10,
            ) as bench:
                add_nodes_during(bench, cluster, planned_seconds)
                load = bench.result()
            balance_seconds = await_balance(cluster, settings.patience)
            status = common.describe(cluster)
        for error, count in collections.Counter(errors).items():
            print(f"{count} probes failed with {error}", file=sys.stderr)

        yield Figure("GB loaded", load["succeeded"] * settings.item_bytes / 1e9)
        yield Figure("Items not loaded", items - load["succeeded"], at_most=0)
        yield Figure("Seconds of load", load["seconds"])
        yield Figure("Seconds more until balanced", balance_seconds, at_most=settings.patience)
        yield Figure("Failed requests", common.failures(load) + len(errors), at_most=0)
        yield Figure("Partitions at the end", status["partitions"])
        held = {node["address"]: node["bytes"] for node in status["nodes"]}
        yield from sizes("by status", [held.get(node.address, 0) for node in cluster.nodes], 20)
        yield from sizes("on disk", [disk_bytes(folder) for folder in cluster.data_dirs])

        ring = common.ring_of(status)
        splits = logged_splits(cluster, ring)
        # A new cluster splits at once to have a partition for each loop, maybe before any probe.
        early = {split.child for split in splits if split.moment < probed_from}
        splits = [split for split in splits if split.child not in early]
        yield from waits(writes, splits, len(ring) - 1 - len(early))
