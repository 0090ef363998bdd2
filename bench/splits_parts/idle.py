"""Compares three nodes that have few partitions with three that have many."""

import argparse
import contextlib
import math
import os
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from chaos.client import Patience
from chaos.targets import Figure
from deployments import cpu_seconds
from local_cluster import Cluster, ProcessError, Server
from splits_parts import common

SAMPLE_KEYS = 96
PERSISTENT = Patience(attempt=15, retries=30)
QUIET_PATIENCE = 60
# Failover counts as no slower within this much, as elections begin after random delays.
SLACK_FACTOR, SLACK_MS = 1.25, 100
SCANS = 9

Fault = Callable[[Server], contextlib.AbstractContextManager[None]]


@contextlib.contextmanager
def unharmed(node: Server) -> Iterator[None]:
    yield


@contextlib.contextmanager
def killed(node: Server) -> Iterator[None]:
    node.kill()
    yield
    node.start()


@contextlib.contextmanager
def frozen(node: Server) -> Iterator[None]:
    os.kill(node.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(node.pid, signal.SIGCONT)


def settle(cluster: Cluster) -> bool:
    """Waits until leaderships are spread and every replica is quiet. False if that never comes."""
    cluster.wait_balanced(cluster.nodes)
    deadline = time.monotonic() + QUIET_PATIENCE
    while time.monotonic() < deadline:
        status = common.describe(cluster)
        count = status["partitions"]
        if (all(node["leaders"] >= count // 4 for node in status["nodes"])
                and all(node.metric("roundel_quiet_replicas") >= count for node in cluster.nodes)):
            return True
        time.sleep(0.5)
    return False


def idle_percents(clusters: Sequence[Cluster], seconds: float) -> list[list[float]]:
    """Of a core, for each node of each cluster."""
    before = {node: cpu_seconds(node.pid) for cluster in clusters for node in cluster.nodes}
    time.sleep(seconds)
    return [
        [100 * (cpu_seconds(node.pid) - before[node]) / seconds for node in cluster.nodes]
        for cluster in clusters
    ]


def scan_ms(cluster: Cluster) -> float:
    """To the end of the last page."""
    request: dict[str, Any] = {"TableName": "empty"}
    with common.connect(cluster) as client:
        began = time.monotonic()
        while True:
            reply = client.call("Scan", request)
            if reply.errors:
                raise ProcessError(f"a Scan failed with {reply.errors[0]}")
            if "LastEvaluatedKey" not in reply.body:
                return 1000 * (time.monotonic() - began)
            request["ExclusiveStartKey"] = reply.body["LastEvaluatedKey"]


def failover_ms(cluster: Cluster, fault: Fault, keys: Sequence[str]) -> float:
    """From the fault until a write to each key has succeeded, or infinity if one never does."""
    connected = threading.Semaphore(0)
    struck = threading.Event()

    def write(key: str) -> float:
        with common.connect(cluster, PERSISTENT) as client:
            try:
                client.call("DescribeLimits", {})  # It wakes no partition.
            finally:
                connected.release()
            struck.wait()
            reply = client.call("PutItem", {"TableName": "sample", "Item": common.item(key)})
            return time.monotonic() if reply.outcome == "ok" else math.inf

    leader = cluster.leader()
    with ThreadPoolExecutor(len(keys)) as pool:
        try:
            ends = pool.map(write, keys)
            for _ in keys:
                connected.acquire()
            began = time.monotonic()
            with fault(leader):
                struck.set()
                return 1000 * (max(ends) - began)
        finally:
            struck.set()


def put_rates(clusters: Sequence[Cluster], rounds: int, seconds: float) -> list[list[Any]]:
    """Each cluster's reports. They take turns, to and fro, so that drift falls on both."""
    reports: dict[Cluster, list[Any]] = {cluster: [] for cluster in clusters}
    for number in range(rounds):
        for cluster in clusters[::-1 if number % 2 else 1]:
            with common.Bench(
                cluster, "--workload", "put", "--seed", number + 1,
                "--warmup", seconds / 4, "--seconds", seconds,
            ) as bench:
                reports[cluster].append(bench.result())
    return list(reports.values())


def measure(settings: argparse.Namespace) -> Iterator[Figure]:
    names = [f"{count:,} partitions" for count in settings.partitions]
    keys = common.spread_keys(SAMPLE_KEYS)
    with contextlib.ExitStack() as stack:
        clusters = [
            stack.enter_context(common.start(settings.data_dir, 3, "--partitions", count))
            for count in settings.partitions
        ]
        for cluster in clusters:
            common.create_table(cluster, "empty")
            common.create_table(cluster, "sample")
        settled = [settle(cluster) for cluster in clusters]

        for name, percents in zip(names, idle_percents(clusters, settings.seconds)):
            for number, percent in enumerate(percents, 1):
                yield Figure(f"{name}: idle % of a core, node {number}", percent, at_most=2)

        for name, cluster in zip(names, clusters):
            yield Figure(f"{name}: ms to scan an empty table, first", scan_ms(cluster))
            yield Figure(f"{name}: ms to scan it again, median",
                         statistics.median(scan_ms(cluster) for _ in range(SCANS)))

        for what, fault in (("no fault", unharmed), ("SIGKILL", killed), ("SIGSTOP", frozen)):
            target = None
            for name, cluster in zip(names, clusters):
                pauses = []
                for _ in range(1 if fault is unharmed else settings.trials):
                    settled += map(settle, clusters)
                    pauses.append(failover_ms(cluster, fault, keys))
                median = statistics.median(pauses)
                yield Figure(f"{name}, {what}: ms to write, median", median, target)
                if fault is not unharmed:
                    yield Figure(f"{name}, {what}: ms to write, longest", max(pauses),
                                 at_most=1000 * PERSISTENT.retries)
                    target = SLACK_FACTOR * median + SLACK_MS

        settled += map(settle, clusters)
        yield Figure("Times that a cluster did not go quiet", settled.count(False), at_most=0)
        reports = put_rates(clusters, settings.rounds, settings.round_seconds)
        rates = [statistics.mean(report["throughput"] for report in each) for each in reports]
        for name, rate, each in zip(names, rates, reports):
            yield Figure(f"{name}: puts a second", round(rate))
            yield Figure(f"{name}: failed puts", sum(map(common.failures, each)), at_most=0)
        yield Figure(f"{names[1]}: % of the put rate kept", 100 * rates[1] / rates[0], at_least=70)
