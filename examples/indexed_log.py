"""The change log again, with global indexes by asset, by user and by both.

One write keeps all three up to date. They follow it by a moment; `roundel dev` waits for them
before it answers, and so does `roundel router --wait-for-indexes`.
"""

from roundel.v1 import roundel_pb2 as api

from common import Plain, connect, create_empty_table, put, query

CHANGES = "example_indexed_changes"


def index_by(*attributes: str) -> api.Index:
    """Changes of the same moment may share a key in an index, so the time alone is its sort key."""
    return api.Index(
        index_name="by_" + "_and_".join(attributes),
        kind=api.INDEX_KIND_GLOBAL,
        partition_key=[{"name": name, "type": api.KEY_TYPE_STRING} for name in attributes],
        sort_key=[{"name": "changed", "type": api.KEY_TYPE_STRING}],
    )


stub = connect()
create_empty_table(
    stub, CHANGES, [index_by("asset"), index_by("login"), index_by("asset", "login")], id=str
)


def record(change_id: str, asset: str, login: str, changed: str, what: str) -> None:
    put(stub, CHANGES, id=change_id, asset=asset, login=login, changed=changed, what=what)


def show(title: str, index: str, key_condition: str, values: Plain) -> None:
    print(title)
    for row in query(stub, CHANGES, key_condition, values, index_name=index):
        print(" ", row["changed"], row["id"], row["asset"], row["login"], row["what"])


record("k2", "pump-7", "night-shift", "2024-05-02T14:00Z", "seal replaced")
record("x9", "pump-7", "day-shift", "2024-03-11T09:30Z", "installed")
record("m4", "valve-1", "day-shift", "2024-04-20T11:15Z", "painted")
record("b5", "pump-7", "day-shift", "2024-08-19T16:45Z", "moved to hall B")

show("History of pump-7:", "by_asset", "asset = :asset", {":asset": "pump-7"})
show(
    "By day-shift since April:", "by_login", "login = :login AND changed >= :since",
    {":login": "day-shift", ":since": "2024-04"},
)
show(
    "By day-shift to pump-7:", "by_asset_and_login", "asset = :asset AND login = :login",
    {":asset": "pump-7", ":login": "day-shift"},
)
