"""Local and global indexes over gRPC. `roundel dev` answers a write once its indexes have it."""

import itertools

import pytest

from api_table import (
    Table, all_items, batch_write, index, invalid, items_of, on_demand, provisioned, sized)
from harness import api, fails, from_item
from local_cluster import wait_until

KEY = {"pk": "k", "sk": "s"}
KEYS_ONLY = {"projection": api.PROJECTION_TYPE_KEYS_ONLY}
IN_G = ("g = :g", {"g": "g"})
IN_K = ("pk = :k", {"k": "k"})


def local(name, sort, **more):
    return index(name, "pk:S", sort, kind=api.INDEX_KIND_LOCAL, **more)


def including(*names):
    return {"projection": api.PROJECTION_TYPE_INCLUDE, "non_key_attributes": names}


def indexed(stub, *indexes, **request):
    return Table(stub, "pk:S", "sk:S", indexes=indexes, **request)


def index_units(response):
    return {part.index_name: part.units for part in response.consumed_capacity.indexes}


def test_indexes_are_described_as_they_were_made(stub):
    indexes = [index("global", "a:S b:N", "c:B d:S", throughput=provisioned(3, 4), **KEYS_ONLY),
               local("local", "n:N", **including("x"))]
    table = indexed(stub, *indexes, throughput=provisioned(5, 5))
    table.put({**KEY, "n": 1, "x": "x", "y": "y"})
    response = table.describe()
    described = sorted(response.table.indexes, key=lambda each: each.index.index_name)
    assert [each.index for each in described] == indexes
    assert {each.status for each in described} == {api.INDEX_STATUS_ACTIVE}
    assert [(each.item_count, each.size_bytes) for each in described] == [(0, 0), (1, 11)]
    assert list(response.index_usage) == ["global"]


def test_projections_are_applied(stub):
    table = indexed(stub, index("all", "g:S"), index("keys", "g:S", **KEYS_ONLY),
                    index("some", "g:S", **including("a")))
    keys = {**KEY, "g": "g"}
    table.put({**keys, "a": 1, "b": 2})
    for name, entry in (("all", {**keys, "a": 1, "b": 2}), ("keys", keys),
                        ("some", {**keys, "a": 1})):
        assert items_of(table.query(*IN_G, index_name=name)) == [entry]
        assert items_of(table.scan(index_name=name)) == [entry]
    with invalid("ALL"):
        table.query(*IN_G, index_name="keys", select=api.SELECT_ALL_ATTRIBUTES)
    with invalid("onsistent"):
        table.query(*IN_G, index_name="all", consistent_read=True)


@pytest.mark.parametrize("definition", [index("by-n", "g:S", "n:N"), local("by-n", "n:N")],
                         ids=["global", "local"])
def test_an_index_follows_every_write_and_may_be_sparse(stub, definition):
    table = indexed(stub, definition)

    def entries():
        return [item["n"] for item in all_items(table.scan, index_name="by-n")]

    table.put({**KEY, "g": "g"})
    assert entries() == []
    table.update(KEY, "ADD n :v", {"v": 1})
    table.update(KEY, "ADD n :v", {"v": 1})
    assert entries() == [2]
    for wrong in ("text", None):
        with invalid("by-n"):
            table.put({**KEY, "g": "g", "n": wrong})
        with invalid():
            table.update(KEY, "SET n = :v", {"v": wrong})
    assert entries() == [2]
    table.update(KEY, "REMOVE n")
    assert entries() == []
    table.load([{**KEY, "g": "g", "n": 5}])
    assert entries() == [5]
    table.delete(KEY)
    assert entries() == []


@pytest.mark.parametrize("definition, partition", [
    (index("by-n", "g:S", "n:N"), IN_G), (local("by-n", "n:N"), IN_K)], ids=["global", "local"])
def test_pages_pass_through_equal_keys_both_ways(stub, definition, partition):
    table = indexed(stub, definition)
    table.load({"pk": "k", "sk": str(i), "g": "g", "n": i % 3 * 5} for i in range(21))
    whole = all_items(table.query, *partition, index_name="by-n")
    assert [item["n"] for item in whole] == [0] * 7 + [5] * 7 + [10] * 7
    assert len({item["sk"] for item in whole}) == 21

    paged = {"index_name": "by-n", "limit": 2}
    assert all_items(table.query, *partition, **paged) == whole
    assert all_items(table.query, *partition, **paged, backward=True) == whole[::-1]
    assert all_items(table.query, *partition, **paged, offset=9) == whole[9:]
    assert all_items(table.scan, **paged) == whole
    assert sum((all_items(table.scan, **paged, segment=i, total_segments=3) for i in range(3)),
               []) == whole
    for sign, expected in (("<", whole[:7]), ("<=", whole[:14]), ("=", whole[7:14]),
                           (">=", whole[7:]), (">", whole[14:])):
        condition = (f"{partition[0]} AND n {sign} :n", {**partition[1], "n": 5})
        assert all_items(table.query, *condition, **paged) == expected
        assert all_items(table.query, *condition, **paged, backward=True) == expected[::-1]


def test_keys_of_several_attributes(stub):
    table = Table(stub, indexes=[index("wide", "a:S b:N", "c:N d:S")])
    rows = list(itertools.product("xy", (1, 2), (9, 10), ("p", "pq", "q")))
    table.load({"pk": str(row), **dict(zip("abcd", row))} for row in rows)

    def found(test="", **values):
        items = all_items(table.query, f"a = :a AND b = :b {test}", {"a": "x", "b": 2, **values},
                          index_name="wide", limit=2)
        return [(item["c"], item["d"]) for item in items]

    assert found() == [row[2:] for row in rows[:6]]
    assert found("AND c > :c", c=9) == [(10, "p"), (10, "pq"), (10, "q")]
    assert found("AND c = :c AND begins_with(d, :d)", c=9, d="p") == [(9, "p"), (9, "pq")]
    with invalid():
        found("AND d = :d", d="p")
    with invalid():
        found("AND c > :c AND d = :d", c=9, d="p")
    with invalid():
        table.query("a = :a", {"a": "x"}, index_name="wide")


def test_a_local_index_fetches_what_it_does_not_hold(stub):
    table = indexed(stub, local("by-n", "n:S", **KEYS_ONLY))
    item = sized(3000, **KEY, n="n")
    table.put(item)
    read = {"index_name": "by-n", "consistent_read": True}
    held = table.query(*IN_K, **read)
    assert (items_of(held), held.consumed_capacity.units) == ([{**KEY, "n": "n"}], 1)
    fetched = table.query(*IN_K, **read, select=api.SELECT_ALL_ATTRIBUTES)
    assert (items_of(fetched), fetched.consumed_capacity.units) == ([item], 4)
    assert index_units(fetched) == {"by-n": 1}
    assert items_of(table.query(*IN_K, **read, projection_expression="x")) == [{"x": item["x"]}]


def test_writes_report_their_item_collection(stub):
    table = indexed(stub, local("by-n", "n:N"))
    first = table.put(sized(500, **KEY)).item_collection
    assert (first.table_name, from_item(first.partition_key)) == (table.name, {"pk": "k"})
    [second] = batch_write(stub, table.batch_put(sized(300, pk="k", sk="t"))).item_collections
    assert (first.size_bytes, second.size_bytes) == (500, 800)
    assert table.delete(KEY).item_collection.size_bytes == 300
    assert not indexed(stub, index("global", "g:S")).put(KEY).HasField("item_collection")


def test_what_index_writes_cost(stub):
    table = indexed(stub, index("whole", "g:S"), local("keys", "g:S", **KEYS_ONLY))
    assert index_units(table.put(sized(2000, **KEY))) == {}
    added = table.update(KEY, "SET g = :v", {"v": "g"})
    assert (index_units(added), added.consumed_capacity.units) == ({"whole": 2, "keys": 1}, 5)
    parts = added.consumed_capacity.indexes
    assert [part.index_name for part in parts if part.is_global] == ["whole"]
    assert index_units(table.update(KEY, "SET y = :v", {"v": "y"})) == {"whole": 2}
    assert index_units(table.update(KEY, "SET y = :v", {"v": "y"})) == {}
    assert index_units(table.query(*IN_G, index_name="whole")) == {"whole": 1}
    assert index_units(table.update(KEY, "SET g = :v", {"v": "h"})) == {"whole": 4, "keys": 2}
    assert index_units(table.delete(KEY)) == {"whole": 2, "keys": 1}


def test_a_global_index_without_capacity_throttles_its_table(stub):
    table = indexed(stub, index("poor", "g:S", throughput=provisioned(1, 1)),
                    throughput=provisioned(40_000, 40_000))
    with fails("ProvisionedThroughputExceededException"):
        for n in range(100):
            table.put(sized(400 * 1024, **KEY, g=str(n)))
    wait_until(lambda: table.describe().index_usage["poor"].write.units >= 400, "a usage report")
    raised = api.IndexThroughput(index_name="poor", throughput=provisioned(7, 9))
    assert table.alter(index_throughputs=[raised]).indexes[0].index.throughput == raised.throughput


def test_an_index_is_added_to_a_full_table_and_removed(stub):
    table = Table(stub)
    items = [{"pk": str(n), "g": "g", "n": n} for n in range(200)]
    table.load([*items, {"pk": "sparse"}, {"pk": "wrong type", "g": 1, "n": 1}])

    [added] = table.alter(add_indexes=[index("late", "g:S", "n:N")]).indexes
    assert added.index == index("late", "g:S", "n:N", throughput=on_demand())
    table.delete({"pk": "0"})
    wait_until(lambda: table.describe().table.indexes[0].status == api.INDEX_STATUS_ACTIVE,
               "the backfill")
    assert all_items(table.query, *IN_G, index_name="late") == items[1:]
    with invalid():
        table.alter(add_indexes=[index("late", "other:S")])

    table.alter(remove_indexes=["late"])
    with invalid("late"):
        table.scan(index_name="late")
    wait_until(lambda: not table.describe().table.indexes, "the index to go")
    with fails("ResourceNotFoundException"):
        table.alter(remove_indexes=["late"])
    with invalid():
        table.alter(add_indexes=[local("local", "n:N")])


def test_a_table_takes_5_local_and_20_global_indexes_and_100_projected_attributes(stub):
    indexes = [local(f"local{n}", f"l{n}:S") for n in range(5)]
    indexes += [index(f"global{n}", f"g{n}:S", **including(*"abcde")) for n in range(20)]
    assert len(indexed(stub, *indexes).drop().indexes) == 25
    for too_many in ([*indexes, local("local5", "l5:S")], [*indexes, index("global20", "g:S")],
                     [local("local0", "l0:S", **including("f")), *indexes[1:]]):
        with invalid():
            indexed(stub, *too_many)


@pytest.mark.parametrize("indexes", [
    [index("ab", "g:S")],
    [index("same", "g:S"), local("same", "n:N")],
    [index("no-kind", "g:S", kind=api.INDEX_KIND_UNSPECIFIED)],
    [index("no-key", "")],
    [index("five", "a:S b:S c:S d:S e:S")],
    [index("five", "g:S", "a:S b:S c:S d:S e:S")],
    [index("twice", "g:S", "g:S")],
    [index("other-type", "sk:N")],
    [index("string", "g:S"), index("number", "g:N")],
    [index("not-included", "g:S", non_key_attributes=["a"])],
    [index("other-billing", "g:S", throughput=provisioned(1, 1))],
    [index("other-partition", "g:S", "n:N", kind=api.INDEX_KIND_LOCAL)],
    [local("no-sort", "")],
    [local("two-sorts", "a:S b:S")],
    [local("throughput", "n:N", throughput=on_demand())],
], ids=lambda indexes: indexes[0].index_name)
def test_a_bad_index_is_refused(stub, indexes):
    with invalid():
        indexed(stub, *indexes)
