"""Which of the requests that share an invocation id take effect, for each kind of write."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from http_harness import call, request, table_definition
from local_cluster import Cluster

KEY = {"pk": {"S": "a"}}
_numbers = itertools.count()


def attempt(number, invocation="id"):
    return {"amz-sdk-invocation-id": invocation, "amz-sdk-request": f"attempt={number}; max=20"}


@pytest.fixture(scope="module")
def routers(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("invocations")) as cluster:
        yield cluster.routers


@pytest.fixture
def send(routers):
    """send(operation, body, headers) goes through each router in turn."""
    turns = itertools.cycle(routers)
    return lambda *arguments: call(next(turns), request(*arguments))


@pytest.fixture
def table(send):
    name = f"invoked{next(_numbers)}"
    assert send("CreateTable", table_definition(name)).status == 200
    assert send("PutItem", {"TableName": name, "Item": KEY | {"n": {"N": "0"}}}).status == 200
    return name


def count(send, table):
    found = send("GetItem", {"TableName": table, "Key": KEY, "ConsistentRead": True}).json
    return int(found["Item"]["n"]["N"])


def increments(table):
    add = {"TableName": table, "Key": KEY, "UpdateExpression": "ADD n :one",
           "ExpressionAttributeValues": {":one": {"N": "1"}}}
    statement = {"Statement": f"UPDATE {table} SET n = n + 1 WHERE pk = 'a'"}
    return {
        "UpdateItem": add,
        "TransactWriteItems": {"TransactItems": [{"Update": add}]},
        "ExecuteStatement": statement,
        "BatchExecuteStatement": {"Statements": [statement]},
        "ExecuteTransaction": {"TransactStatements": [statement]},
    }


def counts_after(send, table, operation, all_headers, **more):
    counts = []
    for headers in all_headers:
        assert send(operation, increments(table)[operation] | more, headers).status == 200
        counts.append(count(send, table))
    return counts


@pytest.mark.parametrize("operation", increments(""))
def test_first_attempts_each_count_and_retries_do_not(send, table, operation):
    in_order = [attempt(number) for number in (1, 1, 2, 10, 1)]
    assert counts_after(send, table, operation, in_order) == [1, 2, 2, 2, 3]
    overtaken = [attempt(number, "other") for number in (2, 1, 3, 1)]
    assert counts_after(send, table, operation, overtaken) == [4, 4, 4, 5]


@pytest.mark.parametrize("operation", ["TransactWriteItems", "ExecuteTransaction"])
def test_a_token_makes_one_transaction_of_two_first_attempts(send, table, operation):
    twice = [attempt(1), attempt(1, "other")]
    assert counts_after(send, table, operation, twice, ClientRequestToken=table) == [1, 1]


def test_forked_workers_all_count(routers, send, table):
    def work(worker):
        add = increments(table)["UpdateItem"]
        return [call(routers[worker % 2], request("UpdateItem", add, attempt(1, i))).status
                for i in range(25)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[200] * 25] * 4
    assert count(send, table) == 100


@pytest.mark.parametrize("id_header, header, first, retry", [
    ("amz-sdk-invocation-id", "amz-sdk-request", "ttl=20260101T000000Z; attempt=1", "attempt=12"),
    ("amz-sdk-invocation-id", "amz-sdk-request", "attempt=1;max=3", "max=1"),
    ("aws-sdk-invocation-id", "aws-sdk-retry", "0/0", "1/50"),
])
def test_each_sdk_says_it_in_its_own_way(send, table, id_header, header, first, retry):
    attempts = [{id_header: "id", header: value} for value in (first, retry, first)]
    assert counts_after(send, table, "UpdateItem", [*attempts, {id_header: "id"}]) == [1, 1, 2, 2]


def test_a_batch_is_written_again_only_by_a_first_attempt(send, table):
    reset = {"RequestItems": {table: [{"PutRequest": {"Item": KEY | {"n": {"N": "0"}}}}]}}
    for number, expected in [(1, 0), (2, 1), (1, 0)]:
        assert send("UpdateItem", increments(table)["UpdateItem"]).status == 200
        assert send("BatchWriteItem", reset, attempt(number)).json["UnprocessedItems"] == {}
        assert count(send, table) == expected


def test_changes_to_the_catalog(send, table):
    outcomes = [send("CreateTable", table_definition("invoked"), attempt(number)).outcome[1]
                for number in (1, 2, 1)]
    assert outcomes == [None, None, "ResourceInUseException"]
    backup = {"TableName": table, "BackupName": "nightly"}
    first, retried, second = (send("CreateBackup", backup, attempt(number)).json["BackupDetails"]
                              for number in (1, 2, 1))
    assert first["BackupArn"] == retried["BackupArn"] != second["BackupArn"]
