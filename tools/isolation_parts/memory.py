"""The largest legal requests, many at once, on servers whose memory is capped."""

import collections
import contextlib
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cgroups import memory_cap
from chaos.targets import Figure
from isolation_parts import rig as rigs
from isolation_parts.rig import OK, Json, Rig, encode, key

MIB = 1 << 20
MEMORY_MIB = 256
CAP_MIB = MEMORY_MIB * 3 // 2 + 100
AT_ONCE = 64
ITEMS = 40
LONGEST_REFUSAL_MS = 100
LARGEST_BODY = 16 * MIB

# Each is charged about 400 KB.
VALUES: dict[str, Json] = {
    "strings": {"S": "v" * 400_000},
    "lists": {"L": [{"L": [{"NULL": True}] * 98}] * 2000},
}


def largest_requests(table: str, value: Json) -> dict[str, Json]:
    def items(count: int) -> list[Json]:
        fitting = min(count, LARGEST_BODY // (len(encode(value)) + 200))
        return [key(n) | {"v": value} for n in range(fitting)]

    def selects(count: int) -> list[Json]:
        return [
            {"Statement": f"SELECT * FROM {table} WHERE pk = '{n}' AND sk = '0'"}
            for n in range(count)
        ]

    named = {"TableName": table}
    return {
        "PutItem": named | {"Item": items(1)[0]},
        "UpdateItem": named | {
            "Key": key(0), "UpdateExpression": "SET v = :v", "ReturnValues": "ALL_OLD",
            "ExpressionAttributeValues": {":v": value},
        },
        "BatchWriteItem": {
            "RequestItems": {table: [{"PutRequest": {"Item": item}} for item in items(25)]},
        },
        "TransactWriteItems": {"TransactItems": [{"Put": named | {"Item": i}} for i in items(10)]},
        "GetItem": named | {"Key": key(0)},
        "Query": named | {
            "KeyConditionExpression": "pk = :k", "ExpressionAttributeValues": {":k": {"S": "0"}},
        },
        "Scan": named,
        "BatchGetItem": {"RequestItems": {table: {"Keys": [key(n) for n in range(ITEMS)]}}},
        "TransactGetItems": {
            "TransactItems": [{"Get": named | {"Key": key(n)}} for n in range(10)],
        },
        "ExecuteStatement": {"Statement": f"SELECT * FROM {table}"},
        "BatchExecuteStatement": {"Statements": selects(25)},
        "ExecuteTransaction": {"TransactStatements": selects(10)},
    }


def excessive_requests(table: str) -> dict[str, bytes]:
    named = {"TableName": table}
    large = VALUES["strings"]
    return {
        "PutItem": encode(named | {"Item": key(0) | {"v": large, "w": large}}),
        "TransactWriteItems": encode({
            "TransactItems": [{"Put": named | {"Item": key(n) | {"v": large}}} for n in range(11)]
        }),
        "BatchGetItem": encode({"RequestItems": {table: {"Keys": [key(n) for n in range(101)]}}}),
        "BatchWriteItem": b" " * (LARGEST_BODY + 1),
    }


def send(rig: Rig, operation: str, body: bytes) -> str:
    with rig.connect() as connection:
        return connection.send(operation, body)


def flood(rig: Rig, kind: str, value: Json) -> Iterator[Figure]:
    rig.create_table(kind)
    for item_key in [*map(key, range(ITEMS)), key(0, 1), key(0, 2)]:
        rig.put(kind, item_key | {"v": value})
    unserved = 0
    for operation, request in largest_requests(kind, value).items():
        body = encode(request)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            sent = [pool.submit(send, rig, operation, body) for _ in range(AT_ONCE)]
        outcomes = collections.Counter(future.result() for future in sent)
        print(f"  {operation} of {kind}: {dict(outcomes)}", file=sys.stderr)
        unserved += not outcomes[OK]
    yield Figure(f"Memory, {kind}: operations that never succeeded", unserved, at_most=0)


def refusals(rig: Rig) -> Iterator[Figure]:
    for operation, body in excessive_requests("strings").items():
        began = time.monotonic()
        refused = send(rig, operation, body) != OK
        millis = 1000 * (time.monotonic() - began) if refused else float("inf")
        yield Figure(f"Memory: ms to refuse too large a {operation}", millis, LONGEST_REFUSAL_MS)


def measure(data_dir: Path, _seconds: float) -> Iterator[Figure]:
    flags = ("--memory", f"{MEMORY_MIB}MiB")
    with rigs.start(data_dir, flags) as rig, contextlib.ExitStack() as caps:
        servers = [rig.router, *rig.cluster.nodes]
        for server in servers:
            caps.enter_context(memory_cap(server, CAP_MIB * MIB))
        for kind, value in VALUES.items():
            yield from flood(rig, kind, value)
        yield from refusals(rig)
        killed = sum(server.poll() is not None for server in servers)
        yield Figure("Memory: servers killed", killed, at_most=0)
        if not killed:
            for server in servers:
                peak = server.peak_bytes() / MIB
                yield Figure(f"Memory: peak MiB of {server.log.stem}", peak, CAP_MIB)
