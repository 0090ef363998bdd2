"""Article revisions, under the hash key `slug` and the range key `saved_at`.

The revisions of one article are stored together in the order of time, so both its history and its
latest text are one query.
"""

from common import connect, create_empty_table, put, query

TABLE = "example_revisions"

stub = connect()
create_empty_table(stub, TABLE, slug=str, saved_at=int)

put(stub, TABLE, slug="otters", saved_at=1700000300, revision_id="c07", body="Otters hold hands.")
put(stub, TABLE, slug="otters", saved_at=1700000100, revision_id="f3a", body="Otters.")
put(stub, TABLE, slug="otters", saved_at=1700000200, revision_id="91d", body="Otters float.")
put(stub, TABLE, slug="herons", saved_at=1700000400, revision_id="5be", body="Herons wait.")

# The projection keeps the bodies off the network. The query still pays for reading them.
history = query(
    stub, TABLE, "slug = :slug", {":slug": "otters"}, projection_expression="revision_id"
)
print("Revisions:", *history)

# Backwards and with a limit of 1, it reads one item however long the history is.
latest = next(query(stub, TABLE, "slug = :slug", {":slug": "otters"}, backward=True, limit=1))
print("Latest:", latest["revision_id"], latest["body"])
