"""The bank of the transfers, which the clients and the checker share.

Each teller always moves the same sum between the same two accounts, and counts the transfer in an
item of its own in the same transaction. So the tellers' counts determine every balance.
"""

from typing import NamedTuple


class Route(NamedTuple):
    source: str
    target: str
    amount: int


ROUTES = {
    "teller0": Route("account0", "account1", 7),
    "teller1": Route("account1", "account2", 5),
    "teller2": Route("account3", "account0", 3),
}
ACCOUNTS = sorted({account for route in ROUTES.values() for account in route[:2]})
ITEMS = [*ACCOUNTS, *ROUTES]


def changes(teller: str) -> dict[str, int]:
    """What one transfer adds to each of its items."""
    source, target, amount = ROUTES[teller]
    return {source: -amount, target: amount, teller: 1}
