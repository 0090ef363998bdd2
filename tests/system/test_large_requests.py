"""Small or valid requests that come to far more inside the cluster. None may end a process."""

import pytest

from http_harness import call, request, table_definition
from local_cluster import is_sanitized, wait_until

KEY = {"pk": {"S": "a"}, "sk": {"S": "a"}}
# Each element counts as one byte, and is stored in three.
# A sanitized build is too slow to write the largest within a request's deadline.
DENSE = {"L": [{"SS": [""]}] * (40_000 if is_sanitized() else 409_000)}


@pytest.fixture
def send(cluster):
    """Repeats what a busy machine has not answered in time, as an SDK would."""
    def send(operation, **body):
        def answer():
            headers = {"amz-sdk-invocation-id": "retried"}
            response = call(cluster.routers[0], request(operation, body, headers))
            busy = response.status >= 500 or response.outcome[1] in (
                "ThrottlingException", "TransactionInProgressException")
            return None if busy else response
        return wait_until(answer, f"an answer to {operation}")
    return send


def key_schema(*names):
    return [{"AttributeName": name, "KeyType": kind}
            for name, kind in zip(names, ("HASH", "RANGE"))]


def indexes(prefix, count, *names):
    return [{"IndexName": f"{prefix}{i}", "KeySchema": key_schema(*names),
             "Projection": {"ProjectionType": "ALL"}} for i in range(count)]


@pytest.mark.parametrize("transacted", [False, True])
def test_the_largest_write_succeeds(send, transacted):
    assert send("CreateTable", **table_definition("wide") | {
        "KeySchema": key_schema("pk", "sk"),
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"}
                                 for name in ("pk", "sk", "g")],
        "GlobalSecondaryIndexes": indexes("global", 20, "g"),
        "LocalSecondaryIndexes": indexes("local", 5, "pk", "g"),
        "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    }).status == 200
    assert send("PutItem", TableName="wide", Item=KEY | {"v": DENSE}).status == 200
    values = {"TableName": "wide", "ExpressionAttributeValues": {":g": {"S": "g"}}}
    update = values | {"Key": KEY, "UpdateExpression": "SET g = :g"}
    if transacted:
        assert send("TransactWriteItems", TransactItems=[{"Update": update}]).status == 200
    else:
        assert send("UpdateItem", **update, ReturnValues="UPDATED_NEW").status == 200

    def indexed():
        query = {"IndexName": "global19", "KeyConditionExpression": "g = :g"}
        return send("Query", **values, **query).json["Items"]

    assert wait_until(indexed, "the index to catch up") == [KEY | {"g": {"S": "g"}, "v": DENSE}]


def test_a_batch_of_long_lists_ends_at_32_mebibytes_of_text(send):
    assert send("CreateTable", **table_definition("lists")).status == 200
    keys = [{"pk": {"S": str(number)}} for number in range(16)]
    for key in keys:
        item = key | {"v": {"L": [{"BOOL": False}] * 200_000}}
        assert send("PutItem", TableName="lists", Item=item).status == 200
    answer = send("BatchGetItem", RequestItems={"lists": {"Keys": keys, "ConsistentRead": True}})
    assert len(answer.body) < 36 << 20
    found, left = answer.json["Responses"]["lists"], answer.json["UnprocessedKeys"]["lists"]["Keys"]
    assert found and len(found) + len(left) == len(keys)


def test_a_statement_that_joins_a_list_to_itself_stops_at_the_size_of_an_item(cluster, send):
    assert send("CreateTable", **table_definition("lists")).status == 200
    item = {"pk": {"S": "a"}, "v": {"L": [{"S": ""}] * 400_000}}
    assert send("PutItem", TableName="lists", Item=item).status == 200
    joined = "v"
    for _ in range(8):
        joined = f"list_append({joined},{joined})"
    refusal = send("ExecuteStatement", Statement=f"UPDATE lists SET v = {joined} WHERE pk = 'a'")
    assert "Item size to update has exceeded" in refusal.json["message"]
    assert max(node.peak_bytes() for node in cluster.nodes) < 2 << 30


def test_a_transaction_that_repeats_its_values_stops_at_its_limit(cluster, send):
    check = {
        "TableName": "any", "ConditionExpression": f"v IN ({','.join([':v'] * 100)})",
        "ExpressionAttributeValues": {":v": {"L": [{"S": ""}] * 10_000}},
    }
    actions = [{"ConditionCheck": check | {"Key": {"pk": {"S": str(i)}}}} for i in range(100)]
    assert "larger than 12 MB" in send("TransactWriteItems", TransactItems=actions).json["message"]
    assert cluster.routers[0].peak_bytes() < (2 << 30 if is_sanitized() else 200 << 20)
