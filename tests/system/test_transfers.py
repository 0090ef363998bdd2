"""Transfers between accounts, while real nodes and routers are killed."""

import random
import uuid

import pytest

from api_table import fields
from harness import api, from_item, to_item
from local_cluster import start_all
from workers import Workers

ACCOUNTS = [f"account{i}" for i in range(16)]
OPENING_BALANCE = 100


class Bank(Workers):
    """Threads that transfer money and audit the total, for the length of a `with` block.

    Each repeats a failed request under the same token, so at the end every one is acknowledged.
    """

    def __init__(self, cluster):
        super().__init__(cluster, threads=4, timeout=10, pause=0.005)
        self.transfers = []  # Pairs of payer and payee.
        self.audits = []  # The balances that each transactional read saw.
        opening = [self._add(account, OPENING_BALANCE) for account in ACCOUNTS]
        self.stubs[0].TransactWriteItems(api.TransactWriteItemsRequest(writes=opening))

    def wait_for_progress(self):
        start = len(self.audits)
        self._wait_until(lambda: len(self.audits) >= start + 20, "more transfers")

    def balances(self, first_router=0):
        gets = [api.TransactGet(table_name=self.table, key=to_item({"pk": a})) for a in ACCOUNTS]
        response = self._persist(
            "TransactGetItems", api.TransactGetItemsRequest(gets=gets), first_router)
        return {item["pk"]: item["n"] for item in (from_item(r.item) for r in response.results)}

    def _add(self, account, amount):
        return api.TransactWrite(
            table_name=self.table, update_key=to_item({"pk": account}),
            **fields(update_expression="ADD n :n", values={"n": amount}))

    def _work(self, index):
        chance = random.Random(index)
        while not self._stop.is_set():
            payer, payee = chance.sample(ACCOUNTS, 2)
            request = api.TransactWriteItemsRequest(
                writes=[self._add(payer, -1), self._add(payee, 1)], request_id=str(uuid.uuid4()))
            self._persist("TransactWriteItems", request, chance.randrange(2))
            self.transfers.append((payer, payee))
            self.audits.append(self.balances(chance.randrange(2)))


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
