"""A change log by id, with a second table that the application keeps as an index by asset.

The index holds only ids, in the order of time. Reading an asset's history is a query for the ids
and a batch get of the changes.
"""

import time
from collections.abc import Iterator

from roundel.v1 import roundel_pb2 as api

from common import Plain, connect, create_empty_table, from_item, put, query, to_item

CHANGES = "example_changes"
BY_ASSET = "example_changes_by_asset"
BATCH_SIZE = 100

stub = connect()
create_empty_table(stub, CHANGES, id=str)
create_empty_table(stub, BY_ASSET, asset=str, time_id=str)


def record(change_id: str, asset: str, at: str, what: str) -> None:
    # The two writes are not atomic. In this order, the index never names a change that is missing,
    # and repeating both completes a record that was interrupted.
    put(stub, CHANGES, id=change_id, asset=asset, at=at, what=what)
    # The id in the range key keeps two changes of the same moment apart.
    put(stub, BY_ASSET, asset=asset, time_id=f"{at}#{change_id}", id=change_id)


def batch_get(ids: list[str | int]) -> Iterator[Plain]:
    keys = [to_item(id=change_id) for change_id in ids]
    wanted = [api.TableKeys(table_name=CHANGES, keys=keys, consistent_read=True)]
    while wanted:
        response = stub.BatchGetItem(api.BatchGetItemRequest(tables=wanted))
        yield from map(from_item, response.tables[0].items)
        # Keys that were throttled come back, to be asked for again.
        wanted = list(response.unprocessed)
        time.sleep(response.retry_after_millis / 1000)


def history(asset: str) -> Iterator[Plain]:
    ids = [row["id"] for row in query(stub, BY_ASSET, "asset = :asset", {":asset": asset})]
    for start in range(0, len(ids), BATCH_SIZE):
        batch = ids[start:start + BATCH_SIZE]
        changes = {change["id"]: change for change in batch_get(batch)}
        yield from (changes[change_id] for change_id in batch)


record("k2", "pump-7", "2024-05-02T14:00Z", "seal replaced")
record("x9", "pump-7", "2024-03-11T09:30Z", "installed")
record("m4", "valve-1", "2024-04-20T11:15Z", "painted")
record("b5", "pump-7", "2024-08-19T16:45Z", "moved to hall B")

print("History of pump-7:")
for change in history("pump-7"):
    print(" ", change["at"], change["id"], change["what"])
