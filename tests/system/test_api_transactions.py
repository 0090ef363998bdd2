"""TransactWriteItems and TransactGetItems over gRPC."""

import random
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from api_table import Table, fields, index, invalid, items_of, nested, sized
from harness import api, error_detail, fails, from_item, to_item

NONE = api.CANCELLATION_CODE_NONE
CHECK_FAILED = api.CANCELLATION_CODE_CONDITIONAL_CHECK_FAILED


def put(table, item, **more):
    return api.TransactWrite(table_name=table.name, put_item=to_item(item), **fields(**more))


def delete(table, pk, **more):
    return api.TransactWrite(table_name=table.name, delete_key=key(pk), **fields(**more))


def check(table, pk, condition, **more):
    return api.TransactWrite(
        table_name=table.name, check_key=key(pk), condition_expression=condition, **fields(**more))


def add(table, pk, amount, **more):
    return api.TransactWrite(table_name=table.name, update_key=key(pk), **fields(
        update_expression="ADD n :n", values={"n": amount}, **more))


def get(table, pk, **more):
    return api.TransactGet(table_name=table.name, key=key(pk), **fields(**more))


def key(pk):
    return to_item({"pk": str(pk)})


def write(stub, *writes, **request):
    return stub.TransactWriteItems(api.TransactWriteItemsRequest(writes=writes, **request))


def read(stub, *gets):
    response = stub.TransactGetItems(api.TransactGetItemsRequest(gets=gets))
    return [from_item(each.item) if each.HasField("item") else None for each in response.results]


def codes(failure):
    return [reason.code for reason in failure.detail.cancellation_reasons]


@pytest.fixture
def table(stub):
    return Table(stub)


def test_every_action_across_tables(stub, table):
    other = Table(stub)
    table.load([{"pk": "gone"}, {"pk": "checked", "n": 1}])
    deep = {"pk": "new", "deep": nested(32)}
    write(stub, put(other, deep, condition_expression="attribute_not_exists(pk)"),
          delete(table, "gone"), add(table, "added", 5),
          check(table, "checked", "#n = :n", values={"n": 1}, names={"#n": "n"}))
    assert read(stub, get(table, "gone"), get(other, "new"), get(table, "checked"),
                get(table, "added", projection_expression="#n", names={"#n": "n"})
                ) == [None, deep, {"pk": "checked", "n": 1}, {"n": 5}]


def test_a_cancelled_transaction_changes_nothing_and_gives_a_reason_for_each_item(stub):
    table = Table(stub, indexes=[index("by-g", "g:S")])
    held = {"pk": "held", "n": "text"}
    table.put(held)
    puts = [put(table, {"pk": str(n), "g": "g"}) for n in range(10)]

    with fails("TransactionCanceledException") as failure:
        write(stub, *puts, check(table, "held", "attribute_not_exists(n)",
                                 return_item_on_condition_failure=True))
    assert codes(failure) == [NONE] * 10 + [CHECK_FAILED]
    assert from_item(failure.detail.cancellation_reasons[-1].item) == held
    assert failure.code == grpc.StatusCode.FAILED_PRECONDITION
    assert not (failure.detail.retryable or failure.detail.outcome_unknown)

    with fails("TransactionCanceledException") as failure:
        write(stub, add(table, "held", 1), *puts)
    assert codes(failure) == [api.CANCELLATION_CODE_VALIDATION_ERROR] + [NONE] * 10
    assert failure.detail.cancellation_reasons[0].message
    assert table.items() == [held]
    assert items_of(table.scan(index_name="by-g")) == []

    write(stub, *puts)
    assert table.scan(index_name="by-g").count == 10


def test_a_hundred_reasons_fit_a_trailer(stub, table):
    table.load(sized(1000, pk=str(n)) for n in range(100))
    with fails("TransactionCanceledException") as failure:
        write(stub, *(check(table, n, "attribute_not_exists(pk)",
                            return_item_on_condition_failure=True) for n in range(100)))
    assert codes(failure) == [CHECK_FAILED] * 100
    for reason in failure.detail.cancellation_reasons:
        assert reason.item_omitted != reason.HasField("item")


@pytest.mark.parametrize("count", [1, 10])
def test_a_request_id_takes_effect_once(stub, table, count):
    adds = [add(table, n, 1) for n in range(count)]
    assert [write(stub, *adds, request_id=table.name).replayed for _ in range(2)] == [False, True]
    with fails("IdempotentParameterMismatchException"):
        write(stub, *(add(table, n, 2) for n in range(count)), request_id=table.name)
    with fails("IdempotentParameterMismatchException"):
        write(stub, add(table, "another item", 1), request_id=table.name)
    assert [item["n"] for item in table.items()] == [1] * count


def test_items_cost_double_and_their_index_entries_do_not(stub):
    table = Table(stub, indexes=[index("by-g", "g:S")])
    [cost] = write(stub, put(table, sized(1025, pk="a", g="g")),
                   put(table, sized(100, pk="b"))).consumed_capacity
    assert (cost.table_name, cost.units, cost.indexes[0].units) == (table.name, 4 + 2 + 2, 2)
    request = api.TransactGetItemsRequest(gets=[get(table, pk) for pk in "abc"])
    [cost] = stub.TransactGetItems(request).consumed_capacity
    assert (cost.units, cost.bytes) == (4 + 2 + 2, 1125)


def test_a_transaction_takes_100_items_and_4_megabytes(stub, table):
    large = [put(table, sized(400 * 1024, pk=str(n))) for n in range(11)]
    for writes in ([add(table, n, 1) for n in range(101)], large):
        with invalid():
            write(stub, *writes)
    with invalid():
        read(stub, *(get(table, n) for n in range(101)))
    assert table.items() == []

    write(stub, *(add(table, n, 1) for n in range(100)))
    assert [item["n"] for item in read(stub, *(get(table, n) for n in range(100)))] == [1] * 100
    write(stub, *large[:10])


def test_a_bad_transaction_writes_nothing(stub, table):
    for bad in (delete(table, "good"), put(table, {"pk": ""}), check(table, "a", ""),
                check(table, "a", "a ="), delete(table, "a", values={"unused": 1}),
                delete(table, "a", update_expression="REMOVE a"),
                api.TransactWrite(table_name=table.name),
                api.TransactWrite(table_name=table.name, update_key=key("a"))):
        with invalid():
            write(stub, add(table, "good", 1), bad)
    with fails("TransactionCanceledException") as failure:
        write(stub, add(table, "good", 1), put(table, {"pk": 1}))
    assert codes(failure) == [NONE, api.CANCELLATION_CODE_VALIDATION_ERROR]
    with fails("ResourceNotFoundException"):
        write(stub, add(table, "good", 1), api.TransactWrite(table_name="absent", put_item=key(1)))
    for call in (lambda: write(stub), lambda: read(stub),
                 lambda: read(stub, get(table, "a"), get(table, "a"))):
        with invalid():
            call()
    assert table.items() == []


def despite_conflicts(call):
    while True:
        try:
            return call()
        except grpc.RpcError as error:
            detail = error_detail(error)
            reasons = {reason.code for reason in detail.cancellation_reasons} - {NONE}
            assert reasons == {api.CANCELLATION_CODE_TRANSACTION_CONFLICT}, detail
            assert detail.retryable and not detail.outcome_unknown


def test_concurrent_transfers_keep_the_total(stub, table):
    accounts = range(8)
    table.load({"pk": str(n), "n": 100} for n in accounts)

    def balances():
        gets = [get(table, n) for n in accounts]
        return [item["n"] for item in despite_conflicts(lambda: read(stub, *gets))]

    def transfer(pair):
        despite_conflicts(lambda: write(stub, add(table, pair[0], -1), add(table, pair[1], 1)))
        assert sum(balances()) == 800

    choose = random.Random(1).sample
    pairs = [choose(accounts, 2) for _ in range(100)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(transfer, pairs))
    assert balances() == [100 + sum((to == n) - (of == n) for of, to in pairs) for n in accounts]
