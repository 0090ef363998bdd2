"""A cluster with one table of known items, for tests of what must not lose them."""

import json
import random

from local_cluster import run

ITEMS = [{"pk": f"key{i}", "text": random.Random(i).randbytes(500).hex()} for i in range(40)]


def client(cluster, *arguments, stdin=""):
    endpoint = cluster.routers[0].address
    return run(*arguments, "--endpoint", endpoint, "--timeout", 90, stdin=stdin).stdout


def put_all(cluster, items):
    client(cluster, "put", "items", stdin="\n".join(map(json.dumps, items)))


def fill(cluster, items=ITEMS):
    client(cluster, "table", "create", "items", "--hash", "pk:S")
    put_all(cluster, items)
    return cluster


def assert_whole(cluster, items=ITEMS):
    """Every item is there, and all replicas agree."""
    found = map(json.loads, client(cluster, "scan", "items", "--all", "--consistent").splitlines())
    assert {item["pk"]: item for item in found} == {item["pk"]: item for item in items}
    cluster.run("verify")


def identity(status, node):
    [found] = (n for n in status["nodes"] if (n["address"], n["state"]) == (node.address, "up"))
    return found["id"]
