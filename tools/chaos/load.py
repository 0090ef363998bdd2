"""Clients that use registers, counters and a bank, and record what they are told."""

import dataclasses
import functools
import itertools
import random
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from chaos import bank
from chaos.client import Client, Patience, Reply
from chaos.history import Operation
from local_cluster import PATIENCE, Cluster, ProcessError, Server, wait_until

TABLE = "chaos"
REGISTERS = [f"register{i}" for i in range(16)]
COUNTERS = [f"counter{i}" for i in range(16)]
# An archive entry is a register that is written once. Entries fill data files and snapshots.
ENTRY_BYTES = 1000
_REGISTER_BYTES = 1000
_DAMAGED = -1  # Stands for a value whose padding is wrong. Nobody writes it.

_Step = Callable[[Client, random.Random], None]


class Load:
    """Makes at most `rate` operations a second for the length of a `with` block.

    At its end it reads every item once more, so that the history shows whatever was lost.
    """

    def __init__(
        self, cluster: Cluster, rate: float, seed: int, writes: Patience, reads: Patience,
        entry_bytes: int = ENTRY_BYTES,
    ) -> None:
        self.history: list[Operation] = []
        self._cluster = cluster
        self._routers = [router.http_address for router in cluster.routers]
        self._seed = seed
        self._entry_bytes = entry_bytes
        self._origin = time.monotonic()
        self._values = itertools.count(1)
        self._last_seen: dict[str, int | None] = {}
        self._entries: list[str] = []
        # Readers have threads of their own, and so go on while every writer waits for a leader.
        self._clients: list[tuple[_Step, Patience]] = [
            *[(self._write_register, writes), (self._add, writes)] * 4,
            *[(self._read_register, reads), (self._count, reads)] * 3,
            *[(functools.partial(self._transfer, teller), writes) for teller in bank.ROUTES],
            (self._audit, reads),
            (self._write_entry, writes),
            (self._read_entry, reads),
        ]
        self._interval = len(self._clients) / rate
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(len(self._clients))
        self._threads: list[Future[None]] = []

    def __enter__(self) -> Self:
        self._cluster.run("table", "create", TABLE, "--hash", "pk:S")
        self._threads = [self._pool.submit(self._work, i) for i in range(len(self._clients))]
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()
        if not failure:
            self._read_everything()

    def use_routers(self, routers: Sequence[Server]) -> None:
        """Requests that begin from now on go to these."""
        self._routers[:] = [router.http_address for router in routers]

    def wait_for_progress(self, operations: int) -> None:
        goal = len(self.history) + operations
        wait_until(lambda: len(self.history) >= goal, f"{operations} more operations")

    def now(self) -> float:
        """The history's clock."""
        return time.monotonic() - self._origin

    def failures(self) -> list[Operation]:
        """The operations that met an error, other than a conflict between transactions."""
        return [op for op in self.history if {*op.errors} - {"TransactionCanceledException"}]

    def _work(self, index: int) -> None:
        step, patience = self._clients[index]
        rng = random.Random(f"{self._seed} {index}")
        client = Client(self._routers, patience, rng)
        while not self._stop.wait(rng.expovariate(1 / self._interval)):
            step(client, rng)
        client.close()

    def _record(self, asked: Operation, reply: Reply, **told: Any) -> None:
        self.history.append(dataclasses.replace(
            asked, end=self.now(), outcome=reply.outcome, errors=reply.errors, **told
        ))

    def _write_register(self, client: Client, rng: random.Random) -> None:
        key = rng.choice(REGISTERS)
        if rng.random() < 0.3:
            self._write(client, key)
        else:
            self._swap(client, key, self._last_seen.get(key))

    def _write_entry(self, client: Client, rng: random.Random) -> None:
        key = f"entry{len(self._entries)}"
        self._entries.append(key)
        self._write(client, key)

    def _write(self, client: Client, key: str) -> None:
        value = next(self._values)
        asked = Operation("write", key, self.now(), 0, wrote=value)
        self._record(asked, client.call("PutItem", self._put(key, value)))

    def _swap(self, client: Client, key: str, expected: int | None) -> None:
        value = next(self._values)
        request = self._put(key, value) | {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
        if expected is None:
            request["ConditionExpression"] = "attribute_not_exists(n)"
        else:
            request["ConditionExpression"] = "n = :n"
            request["ExpressionAttributeValues"] = {":n": {"N": str(expected)}}
        asked = Operation("swap", key, self.now(), 0, saw=expected, wrote=value)
        reply = client.call("PutItem", request)
        if "__type" not in reply.body:
            self._record(asked, reply)
            return
        saw = self._last_seen[key] = self._register(key, reply.body.get("Item"))
        # A condition that fails on the very value that it asks for is as wrong as damage.
        if saw == expected:
            saw = _DAMAGED
        self._record(asked, reply, kind="read", wrote=None, saw=saw)

    def _read_register(self, client: Client, rng: random.Random) -> None:
        key = rng.choice(REGISTERS)
        self._last_seen[key] = self._read(client, key)

    def _read_entry(self, client: Client, rng: random.Random) -> None:
        if self._entries:
            self._read(client, rng.choice(self._entries))

    def _read(self, client: Client, key: str) -> int | None:
        asked = Operation("read", key, self.now(), 0)
        reply = client.call("GetItem", _key(key) | {"ConsistentRead": True})
        saw = self._register(key, reply.body.get("Item"))
        self._record(asked, reply, saw=saw)
        return saw

    def _add(self, client: Client, rng: random.Random) -> None:
        asked = Operation("add", rng.choice(COUNTERS), self.now(), 0)
        reply = client.call("UpdateItem", _addition(asked.key, 1) | {"ReturnValues": "ALL_NEW"})
        saw = _number(reply.body["Attributes"]) if reply.outcome == "ok" else None
        self._record(asked, reply, saw=saw)

    def _count(self, client: Client, rng: random.Random) -> None:
        asked = Operation("count", rng.choice(COUNTERS), self.now(), 0)
        reply = client.call("GetItem", _key(asked.key) | {"ConsistentRead": True})
        saw = _number(reply.body.get("Item")) if reply.outcome == "ok" else None
        self._record(asked, reply, saw=saw)

    def _transfer(self, teller: str, client: Client, rng: random.Random) -> None:
        updates = [{"Update": _addition(*change)} for change in bank.changes(teller).items()]
        request = {"TransactItems": updates, "ClientRequestToken": str(uuid.uuid4())}
        asked = Operation("transfer", teller, self.now(), 0)
        self._record(asked, client.call("TransactWriteItems", request))

    def _audit(self, client: Client, rng: random.Random) -> None:
        gets = [{"Get": _key(key)} for key in bank.ITEMS]
        asked = Operation("audit", "bank", self.now(), 0)
        reply = client.call("TransactGetItems", {"TransactItems": gets})
        counts = [_number(result.get("Item")) for result in reply.body.get("Responses", ())]
        self._record(asked, reply, items=dict(zip(bank.ITEMS, counts)) or None)

    def _read_everything(self) -> None:
        rng = random.Random(self._seed)
        client = Client(self._routers, Patience(attempt=15, retries=PATIENCE), rng)
        self._audit(client, rng)
        if self.history[-1].outcome != "ok":
            raise ProcessError(f"the last audit failed with {self.history[-1].errors[-1]}")
        start = self.now()
        items = _scan(client)
        end = self.now()
        client.close()
        for key in REGISTERS + self._entries:
            saw = self._register(key, items.get(key))
            self.history.append(Operation("read", key, start, end, saw=saw))
        for key in COUNTERS:
            self.history.append(Operation("count", key, start, end, saw=_number(items.get(key))))

    def _put(self, key: str, value: int) -> dict[str, Any]:
        item = {"pk": {"S": key}, "n": {"N": str(value)}, "padding": self._padding(key, value)}
        return {"TableName": TABLE, "Item": item}

    def _register(self, key: str, item: dict[str, Any] | None) -> int | None:
        if not item:
            return None
        value = _number(item)
        return value if item.get("padding") == self._padding(key, value) else _DAMAGED

    def _padding(self, key: str, value: int) -> dict[str, str]:
        size = _REGISTER_BYTES if key in REGISTERS else self._entry_bytes
        return {"S": random.Random(value).randbytes(size // 2).hex()}


def _scan(client: Client) -> dict[str, Any]:
    request: dict[str, Any] = {"TableName": TABLE, "ConsistentRead": True}
    items: dict[str, Any] = {}
    while True:
        page = client.call("Scan", request)
        if page.outcome != "ok":
            raise ProcessError(f"the last scan failed with {page.errors[-1]}")
        items |= {item["pk"]["S"]: item for item in page.body["Items"]}
        if "LastEvaluatedKey" not in page.body:
            return items
        request["ExclusiveStartKey"] = page.body["LastEvaluatedKey"]


def _key(key: str) -> dict[str, Any]:
    return {"TableName": TABLE, "Key": {"pk": {"S": key}}}


def _addition(key: str, amount: int) -> dict[str, Any]:
    values = {":n": {"N": str(amount)}}
    return _key(key) | {"UpdateExpression": "ADD n :n", "ExpressionAttributeValues": values}


def _number(item: dict[str, Any] | None) -> int:
    return int(item["n"]["N"]) if item else 0
