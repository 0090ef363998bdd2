"""Query, Scan and the batches over gRPC."""

import operator
from decimal import Decimal

import pytest

from api_table import (
    Table, all_items, batch_get, batch_write, invalid, items_of, pages, sized)
from harness import api, fails, from_item, to_item

# Each in DynamoDB's order.
SORT_KEYS = {
    "S": ["\0", "A", "a", "a\0", "a\0b", "aa", "ab", "b", "é", "\uffff", "😀"],
    "N": [Decimal(n) for n in "-9E+125 -10 -9 -1.5 -1E-130 0 1E-130 1 1.5 9 10 9E+125".split()],
    "B": [b"\0", b"\0\0", b"\0\xff", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff\0", b"\xff\xff"],
}
COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt,
               ">=": operator.ge}
IN_P = ("pk = :p", {"p": "p"})


def sort_keys(items):
    return [item["sk"] for item in items]


@pytest.fixture(scope="module")
def numbers(stub):
    """The sort keys 0 to 19 under "p", and one item under each of 60 other partition keys."""
    table = Table(stub, "pk:S", "sk:N")
    table.load({"pk": "p", "sk": n, "odd": n % 2} for n in range(20))
    table.load({"pk": f"p{n}", "sk": n, "odd": n % 2} for n in range(20, 80))
    return table


@pytest.mark.parametrize("kind", SORT_KEYS)
@pytest.mark.parametrize("backward", [False, True])
def test_every_key_comparison(stub, kind, backward):
    keys = SORT_KEYS[kind]
    stored = keys[:3] + keys[4:]  # One operand is no item's key.
    table = Table(stub, f"pk:{kind}", f"sk:{kind}")
    table.load({"pk": pk, "sk": sk} for pk in keys[:3] for sk in stored)

    def check(test, holds, **values):
        found = all_items(table.query, f"pk = :p {test}", {"p": keys[1], **values},
                          backward=backward, limit=4)
        expected = [{"pk": keys[1], "sk": sk} for sk in stored if holds(sk)]
        assert found == (expected[::-1] if backward else expected), (test, values)

    check("", lambda sk: True)
    for i, a in enumerate(keys):
        for sign, compare in COMPARISONS.items():
            check(f"AND sk {sign} :a", lambda sk: compare(sk, a), a=a)
        for b in keys[i::4]:
            check("AND sk BETWEEN :a AND :b", lambda sk: a <= sk <= b, a=a, b=b)
        if kind != "N":
            check("AND begins_with(sk, :a)", lambda sk: sk.startswith(a), a=a)


def test_limit_counts_items_before_the_filter(numbers):
    found = pages(numbers.query, "pk = :p", {"p": "p", "one": 1}, filter_expression="odd = :one",
                  projection_expression="sk", limit=8)
    assert [(page.count, page.scanned_count) for page in found] == [(4, 8), (4, 8), (2, 4)]
    assert items_of(found[2]) == [{"sk": 17}, {"sk": 19}]
    assert from_item(found[0].continuation.last_evaluated_key) == {"pk": "p", "sk": 7}


def test_count_returns_no_items(numbers):
    page = numbers.query(*IN_P, select=api.SELECT_COUNT)
    assert (page.count, page.scanned_count, len(page.items)) == (20, 20, 0)
    page = numbers.scan(select=api.SELECT_COUNT, filter_expression="odd = :v", values={"v": 0})
    assert (page.count, page.scanned_count, len(page.items)) == (40, 80, 0)


def test_offset_counts_matches_after_the_filter(numbers):
    def odd(**request):
        return sort_keys(all_items(numbers.query, "pk = :p", {"p": "p", "one": 1},
                                   filter_expression="odd = :one", **request))

    assert odd(offset=7) == odd(offset=7, limit=1) == [15, 17, 19]
    assert odd(offset=7, backward=True) == [5, 3, 1]
    assert odd(offset=10) == odd(offset=2**64 - 1) == []
    assert sort_keys(items_of(numbers.query(*IN_P, offset=5, limit=2))) == [5, 6]
    assert all_items(numbers.scan, offset=50, limit=7) == numbers.items()[50:]


def test_a_page_ends_at_one_megabyte_and_carries_the_offset(stub):
    table = Table(stub, "pk:S", "sk:S")
    keys = [f"{n:02}" for n in range(25)]
    table.load(sized(100 * 1024, pk="p", sk=sk) for sk in keys)
    for read, arguments in ((table.query, IN_P), (table.scan, ())):
        found = pages(read, *arguments, projection_expression="sk")
        assert [page.count for page in found] == [11, 11, 3]
        found = pages(read, *arguments, offset=23)
        assert [page.continuation.offset for page in found] == [12, 1, 0]
        assert [sort_keys(items_of(page)) for page in found] == [[], [], keys[23:]]


def test_a_scan_page_spans_partitions_up_to_one_megabyte(stub):
    table = Table(stub)
    table.load(sized(100 * 1024, pk=str(n)) for n in range(25))
    assert [page.count for page in pages(table.scan, select=api.SELECT_COUNT)] == [11, 11, 3]


@pytest.mark.parametrize("total", [1, 3, 16])
def test_segments_cover_the_table_once(numbers, total):
    segments = [all_items(numbers.scan, segment=i, total_segments=total, limit=7)
                for i in range(total)]
    assert sorted(sort_keys(sum(segments, []))) == list(range(80))
    assert sum(map(bool, segments)) > total / 2


def test_bad_page_requests_are_refused(numbers):
    def start(key):
        return {"continuation": api.Continuation(last_evaluated_key=to_item(key))}

    for request in ({"limit": 0}, {"select": 9}, {"select": api.SELECT_SPECIFIC_ATTRIBUTES},
                    {"select": api.SELECT_COUNT, "projection_expression": "a"},
                    {"select": api.SELECT_ALL_PROJECTED_ATTRIBUTES}, {"index_name": "absent"},
                    {"filter_expression": "odd ="}, start({}), start({"pk": "p", "sk": "1"})):
        with invalid():
            numbers.query(*IN_P, **request)
        with invalid():
            numbers.scan(**request)
    for condition, values in (("", {}), ("sk = :v", {"v": 1}), ("pk > :v", {"v": "p"}),
                              ("pk = :v", {"v": 1}), ("pk = :v AND odd = :v", {"v": "p"}),
                              ("pk = :v OR pk = :v", {"v": "p"}),
                              ("pk = :v AND sk BETWEEN :b AND :a", {"v": "p", "a": 1, "b": 2})):
        with invalid():
            numbers.query(condition, values)
    with invalid("starting key"):
        numbers.query(*IN_P, **start({"pk": "other", "sk": 1}))
    with invalid("primary key"):
        numbers.query(*IN_P, filter_expression="attribute_exists(sk)")
    for request in ({"segment": 0}, {"total_segments": 2}, {"segment": 2, "total_segments": 2},
                    {"segment": 0, "total_segments": 0},
                    {"segment": 0, "total_segments": 1_000_001}):
        with invalid("egment"):
            numbers.scan(**request)
    numbers.scan(segment=999_999, total_segments=1_000_000)


def test_batches_span_tables(stub):
    a, b = Table(stub), Table(stub, "id:N")
    a.put({"pk": "old"})
    response = batch_write(stub, a.batch_delete({"pk": "old"}), a.batch_put({"pk": "new", "v": 1}),
                           *(b.batch_put({"id": n, "v": n}) for n in range(23)))
    assert not response.unprocessed
    assert {c.table_name: c.units for c in response.consumed_capacity} == {a.name: 2, b.name: 23}

    response = batch_get(
        stub, b.batch_keys([{"id": n} for n in range(97, -1, -1)], consistent_read=True,
                           projection_expression="#v", names={"#v": "v"}),
        a.batch_keys([{"pk": "old"}, {"pk": "new"}], consistent_read=True))
    assert [(table.table_name, items_of(table)) for table in response.tables] == [
        (b.name, [{"v": n} for n in range(22, -1, -1)]), (a.name, [{"pk": "new", "v": 1}])]
    assert not response.unprocessed


def test_a_batch_get_leaves_what_is_past_16_megabytes_unprocessed(stub):
    table = Table(stub)
    keys = [{"pk": str(n)} for n in range(45)]
    table.load(sized(400 * 1024, **key) for key in keys)
    first = batch_get(stub, table.batch_keys(keys, consistent_read=True))
    assert len(first.tables[0].items) == 40
    assert list(first.unprocessed) == [table.batch_keys(keys[40:], consistent_read=True)]
    rest = batch_get(stub, *first.unprocessed)
    assert len(rest.tables[0].items) == 5 and not rest.unprocessed


def test_a_batch_with_a_request_id_is_written_once(stub):
    table = Table(stub)
    writes = [table.batch_put({"pk": pk}) for pk in "ab"]
    batch_write(stub, writes[1], request_id=table.name)
    table.delete({"pk": "b"})
    batch_write(stub, *writes, request_id=table.name)
    assert table.items() == [{"pk": "a"}]


def test_a_bad_batch_writes_nothing(stub):
    table = Table(stub)
    good = [table.batch_put({"pk": str(n)}) for n in range(24)]
    for bad in ([table.batch_put({"pk": pk}) for pk in "ab"], [table.batch_delete({"pk": "0"})],
                [table.batch_put({"pk": 1})], [table.batch_put(sized(400 * 1024 + 1, pk="a"))],
                [api.WriteRequest(table_name=table.name)]):
        with invalid():
            batch_write(stub, *good, *bad)
    with fails("ResourceNotFoundException"):
        batch_write(stub, *good, api.WriteRequest(table_name="absent", put_item=good[0].put_item))
    with invalid():
        batch_write(stub)
    assert table.items() == []

    one = table.batch_keys([{"pk": "a"}])
    for tables in ([], [table.batch_keys([])], [one, one], [table.batch_keys([{"pk": "a"}] * 2)],
                   [table.batch_keys([{"pk": str(n)} for n in range(101)])]):
        with invalid():
            batch_get(stub, *tables)
