"""One table for all that an organisation has: its profile, its products and its locations.

The range key begins with the item's kind. Each kind has attributes of its own, and what would be a
join is one query.
"""

from collections.abc import Iterable

from common import Plain, connect, create_empty_table, put, query

TABLE = "example_organisations"


def show(title: str, items: Iterable[Plain]) -> None:
    print(title)
    for item in items:
        details = (f"{name}={item[name]}" for name in sorted(item.keys() - {"org", "kind_id"}))
        print(" ", item["kind_id"], *details)


stub = connect()
create_empty_table(stub, TABLE, org=str, kind_id=str)

put(stub, TABLE, org="bakery", kind_id="profile#main", owner="Ines", founded=1987)
put(stub, TABLE, org="bakery", kind_id="product#rye", cents=450)
put(stub, TABLE, org="bakery", kind_id="product#bagel", cents=120)
put(stub, TABLE, org="bakery", kind_id="location#quay", city="Porto")
put(stub, TABLE, org="dairy", kind_id="product#butter", cents=300)

by_kind = "org = :org AND begins_with(kind_id, :kind)"
show("Its products:", query(stub, TABLE, by_kind, {":org": "bakery", ":kind": "product#"}))
show("Its locations:", query(stub, TABLE, by_kind, {":org": "bakery", ":kind": "location#"}))
show("All of it:", query(stub, TABLE, "org = :org", {":org": "bakery"}))
