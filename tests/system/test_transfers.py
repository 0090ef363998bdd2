"""Transfers between accounts, while real nodes and routers are killed."""

import itertools
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from api_table import fields
from harness import api, connect, create_table, error_detail, from_item, to_item
from local_cluster import PATIENCE, start_all, wait_until

ACCOUNTS = [f"account{i}" for i in range(16)]
OPENING_BALANCE = 100


class Bank:
    """Threads that transfer money and audit the total, for the length of a `with` block.

    Each repeats a failed request under the same token, so at the end every one is acknowledged.
    """

    def __init__(self, cluster):
        self.stubs = [connect(router) for router in cluster.routers]
        self.table = create_table(self.stubs[0])
        self.transfers = []  # Pairs of payer and payee.
        self.audits = []  # The balances that each transactional read saw.
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(4)

    def __enter__(self):
        opening = [self._add(account, OPENING_BALANCE) for account in ACCOUNTS]
        self.stubs[0].TransactWriteItems(api.TransactWriteItemsRequest(writes=opening))
        self._threads = [self._pool.submit(self._work, random.Random(i)) for i in range(4)]
        self.wait_for_progress()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def wait_for_progress(self):
        start = len(self.audits)

        def audited():
            for thread in filter(lambda thread: thread.done(), self._threads):
                thread.result()
            return len(self.audits) >= start + 20

        wait_until(audited, "more transfers")

    def balances(self, first_router=0):
        gets = [api.TransactGet(table_name=self.table, key=to_item({"pk": a})) for a in ACCOUNTS]
        response = self._persist(
            "TransactGetItems", api.TransactGetItemsRequest(gets=gets), first_router)
        return {item["pk"]: item["n"] for item in (from_item(r.item) for r in response.results)}

    def _add(self, account, amount):
        return api.TransactWrite(
            table_name=self.table, update_key=to_item({"pk": account}),
            **fields(update_expression="ADD n :n", values={"n": amount}))

    def _work(self, chance):
        while not self._stop.is_set():
            payer, payee = chance.sample(ACCOUNTS, 2)
            request = api.TransactWriteItemsRequest(
                writes=[self._add(payer, -1), self._add(payee, 1)], request_id=str(uuid.uuid4()))
            self._persist("TransactWriteItems", request, chance.randrange(2))
            self.transfers.append((payer, payee))
            self.audits.append(self.balances(chance.randrange(2)))

    def _persist(self, method, request, first_router):
        give_up = time.monotonic() + PATIENCE
        for attempt in itertools.count(first_router):
            try:
                return getattr(self.stubs[attempt % 2], method)(request, timeout=10)
            except grpc.RpcError as error:
                detail = error_detail(error)
                if (detail and not detail.retryable) or time.monotonic() > give_up:
                    raise
            time.sleep(0.005)


def check_books(transfers, audits, closing):
    """No read saw half a transfer, and each transfer was made once."""
    assert {sum(audit.values()) for audit in audits} == {OPENING_BALANCE * len(closing)}
    assert closing == {
        account: OPENING_BALANCE + sum((to == account) - (of == account) for of, to in transfers)
        for account in closing
    }


@pytest.mark.parametrize("audit, closing", [
    ({"a": 99, "b": 100}, {"a": 99, "b": 101}),  # Seen half made.
    ({"a": 99, "b": 101}, {"a": 98, "b": 102}),  # Made twice.
    ({"a": 99, "b": 101}, {"a": 100, "b": 100}),  # Lost.
])
def test_the_check_of_the_books_can_fail(audit, closing):
    with pytest.raises(AssertionError):
        check_books([("a", "b")], [audit], closing)


def test_transfers_keep_the_total_while_nodes_and_routers_are_killed(cluster):
    first, second, third = cluster.nodes
    with Bank(cluster) as bank:
        for victims in ([first], cluster.routers[:1], [second, cluster.routers[1]]):
            for victim in victims:
                victim.kill()
            bank.wait_for_progress()
            start_all(victims)
            cluster.wait_healthy()

        everyone = [*cluster.routers, first, second, third]
        for server in everyone:
            server.kill()
        start_all(everyone)
        bank.wait_for_progress()
    check_books(bank.transfers, bank.audits, bank.balances())
