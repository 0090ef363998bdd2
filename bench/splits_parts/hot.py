"""Puts load on one partition's keys in a cluster of six nodes, and then on one key."""

import argparse
import bisect
import collections
import math
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaos.client import Client
from chaos.targets import Figure
from local_cluster import Cluster
from splits_parts import common

NODES = 6
KEYS = 2000
# Items in each request, at one unit each. Python could not send as many requests as units.
BATCH = 20
CLIENTS = 32
# A node's fair part of the load, as a multiple of an even part.
LEAST_FAIR, MOST_FAIR = 0.5, 1.5
# The only key of `roundel bench --keys 1`.
HOT_KEY = "key0000000000"


class Sample(NamedTuple):
    seconds: float
    ring: list[common.Partition]
    # What the nodes say that they serve, a second.
    units: int


def watch(cluster: Cluster, seconds: float) -> list[Sample]:
    began = time.monotonic()
    samples: list[Sample] = []
    while not samples or samples[-1].seconds < seconds:
        time.sleep(1)
        status = common.describe(cluster)
        units = sum(node["units_per_second"] for node in status["nodes"])
        samples.append(Sample(time.monotonic() - began, common.ring_of(status), units))
    return samples


def shares(cluster: Cluster, sample: Sample, tokens: Sequence[int]) -> list[float]:
    """The part of these sorted hashes that each node leads."""
    led: collections.Counter[str | None] = collections.Counter()
    for each in sample.ring:
        led[each.leader] += bisect.bisect(tokens, each.last) - bisect.bisect(tokens, each.first - 1)
    return [led[node.address] / len(tokens) for node in cluster.nodes]


def first_time(samples: Sequence[Sample], holds: Sequence[bool]) -> float:
    return next((sample.seconds for sample, held in zip(samples, holds) if held), math.inf)


def growth(name: str, before: int, samples: Sequence[Sample]) -> Iterator[Figure]:
    yield Figure(f"{name}: partitions at first", before)
    for place in sorted({math.ceil(len(samples) * step / 8) - 1 for step in range(1, 9)}):
        sample = samples[place]
        yield Figure(f"{name}: partitions after {sample.seconds:.0f} s", len(sample.ring))
    late = samples[len(samples) * 2 // 3:]
    yield Figure(f"{name}: new partitions in the last third",
                 len(late[-1].ring) - len(late[0].ring), at_most=0)
    yield Figure(f"{name}: units a second by status, in the last third",
                 statistics.mean(sample.units for sample in late))


def hot_range(cluster: Cluster, seconds: float, units: float) -> Iterator[Figure]:
    ring = common.ring_of(common.describe(cluster))
    hot = ring[len(ring) // 2]
    keys = common.spread_keys(KEYS, hot.first, hot.last)
    tokens = [common.token_of(key) for key in keys]
    errors: list[str] = []
    served: list[int] = []

    def send(client: Client, number: int) -> None:
        items = [common.item(common.scattered(keys, number * BATCH + i)) for i in range(BATCH)]
        if number % 2:
            gets = {"Keys": items, "ConsistentRead": True}
            reply = client.call("BatchGetItem", {"RequestItems": {"hot": gets}})
        else:
            puts = [{"PutRequest": {"Item": each | {"n": {"N": str(number)}}}} for each in items]
            reply = client.call("BatchWriteItem", {"RequestItems": {"hot": puts}})
        if reply.errors:
            errors.extend(reply.errors)
        elif reply.body.get("UnprocessedKeys") or reply.body.get("UnprocessedItems"):
            errors.append("unprocessed items")
        else:
            served.append(number)

    common.create_table(cluster, "hot")
    with common.paced(cluster, units / BATCH, CLIENTS, send):
        samples = watch(cluster, seconds)
    for error, count in collections.Counter(errors).items():
        print(f"{count} batches failed with {error}", file=sys.stderr)

    parts = [shares(cluster, sample, tokens) for sample in samples]
    fair = [all(LEAST_FAIR <= share * NODES <= MOST_FAIR for share in each) for each in parts]
    yield Figure("Range: units a second", BATCH * len(served) / samples[-1].seconds)
    yield Figure("Range: failed requests", len(errors), at_most=0)
    yield Figure("Range: seconds until every node leads some of it",
                 first_time(samples, [all(each) for each in parts]))
    yield Figure("Range: seconds until every node leads a fair part",
                 first_time(samples, fair), at_most=60)
    yield Figure("Range: nodes that lead a fair part at the end",
                 sum(LEAST_FAIR <= share * NODES <= MOST_FAIR for share in parts[-1]),
                 at_least=NODES)
    for number, share in enumerate(parts[-1], 1):
        yield Figure(f"Range: % led by node {number} at the end", 100 * share)
    yield from growth("Range", len(ring), samples)


def hot_key(cluster: Cluster, seconds: float, units: float) -> Iterator[Figure]:
    before = common.describe(cluster)["partitions"]
    with common.Bench(
        cluster, "--workload", "get", "--keys", 1, "--value-bytes", 100,
        "--rate", units, "--seconds", seconds + 2,
    ) as bench:
        samples = watch(cluster, seconds)
        load = bench.result()

    token = common.token_of(HOT_KEY)
    alone = [any(each.first == token == each.last for each in sample.ring) for sample in samples]
    yield Figure("Key: units a second", load["read_units"] / load["seconds"])
    yield Figure("Key: failed requests", common.failures(load), at_most=0)
    yield Figure("Key: seconds until its partition has no other hash",
                 first_time(samples, alone), at_most=seconds)
    yield from growth("Key", before, samples)


def measure(settings: argparse.Namespace) -> Iterator[Figure]:
    with common.start(settings.data_dir, NODES) as cluster:
        cluster.wait_balanced(cluster.nodes)
        yield from hot_range(cluster, settings.seconds, settings.units)
        yield from hot_key(cluster, settings.key_seconds, settings.units)
