"""Transactions that all want the same few items."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from chaos.targets import Figure
from isolation_parts import rig as rigs
from isolation_parts.rig import OK, Rig, encode, key

ACCOUNTS = 10
CLIENTS = 64


def transfer(accounts: list[int]) -> bytes:
    return encode({"TransactItems": [{"Update": {
        "TableName": "accounts", "Key": key(account), "UpdateExpression": "ADD balance :amount",
        "ExpressionAttributeValues": {":amount": {"N": str(1 if place else 1 - len(accounts))}},
    }} for place, account in enumerate(accounts)]})


def commits_a_second(rig: Rig, clients: int, items: int, seconds: float) -> float:
    rng = random.Random(1)
    transfers = [transfer(rng.sample(range(ACCOUNTS), items)) for _ in range(1000)]
    began = time.monotonic()
    with rig.crowd(clients, "TransactWriteItems", lambda: rng.choice(transfers)) as outcomes:
        time.sleep(seconds)
    return outcomes[OK] / (time.monotonic() - began)


def measure(data_dir: Path, seconds: float) -> Iterator[Figure]:
    with rigs.start(data_dir) as rig:
        rig.create_table("accounts")
        for items in (2, 5):
            alone = commits_a_second(rig, 1, items, seconds)
            together = commits_a_second(rig, CLIENTS, items, seconds)
            name = f"Contention, {items} items"
            yield Figure(f"{name}: commits a second of one client", alone)
            yield Figure(f"{name}: {CLIENTS} clients over one", together / alone, at_least=1)
