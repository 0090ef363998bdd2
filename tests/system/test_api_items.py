"""Single items over gRPC: types, conditions, return values, request ids and limits."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import grpc
import pytest

from api_table import Table, batch_get, invalid, items_of, nested, sized
from harness import api, fails, from_item, to_item

KEY = {"pk": "k"}
SCALARS_AND_SETS = {
    "s": "naïve ☃ \0", "empty_s": "", "n": Decimal("-12.5"), "b": b"\0\xff", "empty_b": b"",
    "yes": True, "no": False, "nothing": None,
    "ss": {"a", ""}, "ns": {1, Decimal("1E-130")}, "bs": {b"\0", b""},
}


@pytest.fixture
def table(stub):
    return Table(stub)


@pytest.fixture(scope="module")
def untouched(stub):
    """A table for requests that must all be refused."""
    table = Table(stub, "pk:S", "sk:B")
    yield table
    assert table.items() == []


def test_all_ten_types_come_back_as_they_went(table):
    item = {**KEY, **SCALARS_AND_SETS, "l": [*SCALARS_AND_SETS.values(), [], {}],
            "m": {**SCALARS_AND_SETS, "deeper": {"l": [[1]]}}}
    table.put(item)
    assert table.get(KEY, consistent_read=True).item.attributes["yes"].boolean is True
    assert table.item(KEY) == item
    assert table.item({"pk": "absent"}) is None
    assert table.item(KEY, projection_expression="m.deeper.l[0], #n, absent",
                      names={"#n": "n"}) == {"m": {"deeper": {"l": [[1]]}}, "n": item["n"]}


def test_numbers_are_exact_and_come_back_in_one_form(table):
    forms = {"9" * 38: "9" * 38, "+001.500": "1.5", "-0": "0", "1e3": "1000", ".5": "0.5",
             "1E-130": "0." + "0" * 129 + "1", "9.9E+125": "99" + "0" * 124}
    item = to_item(KEY)
    for text in forms:
        item.attributes[text].n = text
    item.attributes["set"].ns.values.extend(["10", "-1", "9.0"])
    table.stub.PutItem(api.PutItemRequest(table_name=table.name, item=item))
    got = table.get(KEY, consistent_read=True).item.attributes
    assert {text: got[text].n for text in forms} == forms
    assert got["set"].ns.values == ["-1", "9", "10"]


def test_equal_numbers_are_one_key(stub):
    table = Table(stub, "pk:N")
    table.put({"pk": Decimal("1.0"), "v": "first"})
    table.put({"pk": Decimal("0.1E1"), "v": "second"})
    assert table.items() == [{"pk": 1, "v": "second"}]


def test_put_and_delete_return_the_old_item(table):
    old = {"return_values": api.RETURN_VALUES_ALL_OLD}
    assert not table.put({**KEY, "a": 1}, **old).HasField("attributes")
    assert from_item(table.put({**KEY, "b": 2}, **old).attributes) == {**KEY, "a": 1}
    assert not table.put({**KEY, "c": 3}).HasField("attributes")
    assert from_item(table.delete(KEY, **old).attributes) == {**KEY, "c": 3}
    assert not table.delete(KEY, **old).HasField("attributes")
    assert table.item(KEY) is None


@pytest.mark.parametrize("wanted, expected", [
    ("NONE", {}),
    ("ALL_OLD", {**KEY, "kept": 0, "changed": 1, "gone": 2}),
    ("UPDATED_OLD", {"changed": 1, "gone": 2}),
    ("ALL_NEW", {**KEY, "kept": 0, "changed": 6, "added": 5}),
    ("UPDATED_NEW", {"changed": 6, "added": 5}),
])
def test_update_returns_what_was_asked_for(table, wanted, expected):
    table.put({**KEY, "kept": 0, "changed": 1, "gone": 2})
    response = table.update(KEY, "SET changed = changed + :v, added = :v REMOVE gone", {"v": 5},
                            return_values=f"RETURN_VALUES_{wanted}")
    assert from_item(response.attributes) == expected


def test_update_creates_the_item_and_applies_every_clause(table):
    table.update(KEY, "")
    assert table.item(KEY) == KEY
    table.put({**KEY, "l": [1, 2], "tags": {"a", "b"}, "m": {}})
    table.update(KEY, "SET l = list_append(l, :l), m.#n = if_not_exists(hits, :n) "
                      "ADD hits :n DELETE tags :a",
                 {"l": [3], "n": Decimal("0.1"), "a": {"a"}}, names={"#n": "a.b"})
    assert table.item(KEY) == {
        **KEY, "l": [1, 2, 3], "tags": {"b"}, "m": {"a.b": Decimal("0.1")}, "hits": Decimal("0.1")}


def test_a_failed_condition_changes_nothing_and_can_return_the_item(table):
    item = {**KEY, "version": 1}
    table.put(item, condition_expression="attribute_not_exists(pk)")
    stale = {"condition_expression": "version = :v", "values": {"v": 0}}
    for write in (lambda **more: table.put(KEY, **stale, **more),
                  lambda **more: table.update(KEY, "REMOVE version", **stale, **more),
                  lambda **more: table.delete(KEY, **stale, **more)):
        with fails("ConditionalCheckFailedException") as failure:
            write()
        assert failure.code == grpc.StatusCode.FAILED_PRECONDITION
        detail = failure.detail
        assert not (detail.retryable or detail.outcome_unknown or detail.HasField("item"))
        with fails("ConditionalCheckFailedException") as failure:
            write(return_item_on_condition_failure=True)
        assert from_item(failure.detail.item) == item
    assert table.item(KEY) == item


def test_an_item_too_large_for_a_trailer_is_left_out_of_the_error(table):
    for size in (4000, 4200, 4300, 4400, 100_000):
        table.put(sized(size, **KEY))
        with fails("ConditionalCheckFailedException") as failure:
            table.delete(KEY, condition_expression="attribute_not_exists(pk)",
                         return_item_on_condition_failure=True)
        assert failure.detail.item_omitted != failure.detail.HasField("item")
        assert failure.detail.item_omitted == (size > 4200)


def add_one(table, **request):
    response = table.update(
        KEY, "ADD n :one", {"one": 1}, return_values=api.RETURN_VALUES_UPDATED_NEW, **request)
    return from_item(response.attributes)["n"]


def test_concurrent_adds_each_get_their_own_value(table):
    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(lambda _: add_one(table), range(200))) == list(range(1, 201))


def test_a_request_id_takes_effect_once_and_returns_its_first_result(table):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: add_one(table, request_id=table.name), range(16))) == {1}
    assert add_one(table) == 2
    assert add_one(table, request_id=table.name) == 1
    with fails("IdempotentParameterMismatchException"):
        table.delete(KEY, request_id=table.name)
    assert table.item(KEY) == {**KEY, "n": 2}


def test_a_request_id_also_repeats_a_failed_condition(table):
    request = {"condition_expression": "attribute_exists(pk)", "request_id": table.name}
    for _ in range(2):
        with fails("ConditionalCheckFailedException"):
            table.put({**KEY, "late": True}, **request)
        table.put(KEY)
    assert table.item(KEY) == KEY


@pytest.mark.parametrize("wrap", [lambda inner: {"m": inner}, lambda inner: [inner]])
def test_items_nest_32_deep_and_no_more(table, wrap):
    item = {**KEY, "deep": nested(32, wrap)}
    table.put(item)
    table.load([item])
    table.update(KEY, "SET deep = :v", {"v": item["deep"]})
    assert table.items() == [item]
    assert items_of(batch_get(table.stub, table.batch_keys([KEY])).tables[0]) == [item]

    for levels in (33, 60):
        request = api.BatchWriteItemRequest(writes=[table.batch_put(KEY)])
        # Built in place, as copying a message may be limited to 100 levels.
        value = request.writes[0].put_item.attributes["deep"]
        for _ in range(levels - 1):
            value = value.l.values.add() if wrap(None) == [None] else value.m.attributes["m"]
        value.null = True
        with invalid("Nesting Levels have exceeded supported limits"):
            table.stub.BatchWriteItem(request)
    table.update(KEY, "SET holder = :v", {"v": {}})
    with invalid("Nesting Levels"):
        table.update(KEY, "SET holder.m = deep")


def test_an_item_may_take_400_kb_and_no_more(table):
    item = sized(400 * 1024, **KEY)
    table.put(item)
    with invalid("Item size"):
        table.put(sized(400 * 1024 + 1, **KEY))
    with invalid("Item size"):
        table.update(KEY, "SET y = :v", {"v": ""})
    assert table.item(KEY) == item


def test_keys_may_take_2048_and_1024_bytes(stub):
    table = Table(stub, "pk:S", "sk:B")
    key = {"pk": "é" * 1024, "sk": b"\0" * 1024}
    table.put(key)
    assert table.item(key) == key


@pytest.mark.parametrize("key", [
    {}, {"pk": "k"}, {"pk": 1, "sk": b"s"}, {"pk": "k", "sk": "s"}, {"pk": None, "sk": b"s"},
    {"pk": "", "sk": b"s"}, {"pk": "k", "sk": b""},
    {"pk": "é" * 1024 + "e", "sk": b"s"}, {"pk": "k", "sk": b"s" * 1025},
], ids=range(9))
def test_a_bad_key_is_refused(untouched, key):
    for call in (untouched.put, untouched.get, untouched.delete,
                 lambda key: untouched.update(key, "REMOVE a")):
        with invalid():
            call(key)


@pytest.mark.parametrize("value, cause", [
    (api.Value(), "AttributeValue is empty"),
    (api.Value(null=False), "Null"),
    (api.Value(n=""), "numeric"),
    (api.Value(n="1,5"), "numeric"),
    (api.Value(n="1" * 39), "38 significant digits"),
    (api.Value(n="1E+126"), "overflow"),
    (api.Value(n="9E-131"), "underflow"),
    (api.Value(ss={}), "empty"),
    (api.Value(ns={}), "empty"),
    (api.Value(bs={}), "empty"),
    (api.Value(ss={"values": ["é" * 5000] * 2}), "duplicates"),
    (api.Value(ns={"values": ["1", "1.0"]}), "duplicates"),
    (api.Value(l={"values": [api.Value()]}), "AttributeValue is empty"),
], ids=range(13))
def test_a_bad_value_is_refused(untouched, value, cause):
    key = {"pk": "k", "sk": b"s"}
    item = to_item(key)
    item.attributes["v"].CopyFrom(value)
    with invalid(cause) as failure:
        untouched.stub.PutItem(api.PutItemRequest(table_name=untouched.name, item=item))
    assert failure.code == grpc.StatusCode.INVALID_ARGUMENT
    assert not (failure.detail.retryable or failure.detail.outcome_unknown)
    with invalid(cause):
        untouched.update(key, "SET v = :v", expression_attribute_values={":v": value})


@pytest.mark.parametrize("expression, request_fields, cause", [
    ("SET a =", {}, "Syntax error"),
    ("SET a = :v", {}, ":v"),
    ("REMOVE a", {"values": {"v": 1}}, "unused"),
    ("REMOVE a", {"names": {"#n": "n"}}, "unused"),
    ("REMOVE status", {}, "reserved keyword"),
    ("REMOVE a, a.b", {}, "overlap"),
    ("REMOVE sk", {}, "part of the key"),
    ("SET a = missing1 + :v", {"values": {"v": 1}}, "does not exist"),
    ("REMOVE a", {"condition_expression": "a ="}, "ConditionExpression"),
    ("REMOVE a", {"return_values": 9}, "return_values"),
    ("REMOVE a", {"request_id": "i" * 129}, "requestId"),
], ids=range(11))
def test_a_bad_update_is_refused(untouched, expression, request_fields, cause):
    with invalid(cause):
        untouched.update({"pk": "k", "sk": b"s"}, expression, **request_fields)


def test_other_bad_requests_are_refused(untouched):
    key = {"pk": "k", "sk": b"s"}
    with invalid("ALL_OLD or NONE"):
        untouched.put(key, return_values=api.RETURN_VALUES_ALL_NEW)
    with invalid("attribute name"):
        untouched.put({**key, "": 1})
    with invalid("key"):
        untouched.get({**key, "extra": 1})
    with fails("ResourceNotFoundException") as failure:
        untouched.stub.PutItem(api.PutItemRequest(table_name="no-such-table", item=to_item(key)))
    assert failure.code == grpc.StatusCode.NOT_FOUND


@pytest.mark.parametrize("limit, request_of", [
    (4096, lambda n: {"expression": "REMOVE a".ljust(n)}),
    (255, lambda n: {"expression": "REMOVE " + "#".ljust(n, "n"),
                     "names": {"#".ljust(n, "n"): "a"}}),
    (300, lambda n: {"expression": "SET " + ",".join(f"a{i}=:v+:v" for i in range(n)),
                     "values": {"v": 1}}),
    (100, lambda n: {"expression": "", "values": {"v": 1},
                     "condition_expression": f"NOT a IN ({','.join([':v'] * n)})"}),
    (20, lambda n: {"expression": "", "values": {f"v{i}": "x" * 100_000 for i in range(n)},
                    "condition_expression": " AND ".join(f"a <> :v{i}" for i in range(n))}),
], ids=["length", "placeholder", "operators", "in", "substitutions"])
def test_expressions_are_taken_up_to_their_limits(table, limit, request_of):
    with invalid():
        table.update(KEY, **request_of(limit + 1))
    assert table.item(KEY) is None
    table.update(KEY, **request_of(limit))
    assert table.item(KEY) is not None
