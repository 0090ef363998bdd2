"""What the JSON protocol refuses: its bounds, AWS's wording, and the order of faults."""

import contextlib
import json

import pytest

from http_harness import RawConnection, call, request, table_definition
from local_cluster import is_sanitized

TABLE = "refusals"
KEY = {"pk": {"S": "p"}}
UNREADABLE = "The parameter cannot be converted to a numeric value"
OVERFLOW = (
    "Number overflow. Attempting to store a number with magnitude larger than supported range")
UNDERFLOW = (
    "Number underflow. Attempting to store a number with magnitude smaller than supported range")
UPDATE_TOO_LARGE = "Item size to update has exceeded the maximum allowed size"


@pytest.fixture(scope="module")
def post(dev):
    assert call(dev, request("CreateTable", table_definition(TABLE))).status == 200
    return lambda name, **body: call(dev, request(name, {"TableName": TABLE, **body})).json


def action(kind, **members):
    return {kind: {"TableName": TABLE, "Item" if kind == "Put" else "Key": KEY, **members}}


def test_a_legacy_parameter_has_at_most_1000_names_and_values(post):
    def among(count):
        return {"a": {"ComparisonOperator": "IN", "AttributeValueList": [{"N": "1"}] * count}}

    absent = {f"a{i}": {"ComparisonOperator": "NULL"} for i in range(1001)}
    assert post("Scan", ScanFilter=among(999))["Count"] == 0
    for refused in (post("Scan", ScanFilter=among(1000)), post("Scan", ScanFilter=absent),
                    post("Query", QueryFilter=among(50_000)),
                    post("PutItem", Item=KEY, Expected=among(1000))):
        assert refused["message"] == "A parameter has more than 1000 attribute names and values"


def test_lists_that_no_item_can_hold_are_not_built(make_dev):
    server = make_dev("--nodes", 1, "--threads", 1)

    def put(value, member="Item"):
        body = json.dumps({"TableName": TABLE, "Item": KEY, member: {"a": value}},
                          separators=(",", ":"))
        return call(server, request("PutItem", body.encode()))

    zeros = {"L": [0] * 2_000_000}
    empties = {"L": [{"L": [{}] * 130_000}] * 10}
    for _ in range(2):
        put(zeros, member="Ignored")  # What parsing alone takes.
    before = server.peak_bytes()
    assert put(zeros).json["message"] == "Item size has exceeded the maximum allowed size"
    assert put({"L": [{"L": [0] * 400_000}] * 5}).outcome == (400, "SerializationException")
    assert "AttributeValue is empty" in put(empties).json["message"]
    assert put({"L": [{}, 0]}).outcome == (400, "SerializationException")
    if not is_sanitized():  # It holds on to freed memory.
        assert server.peak_bytes() - before < 30 << 20


def test_a_batch_of_one_key_reserves_room_for_one_item(make_cluster):
    cluster = make_cluster(routers=1, router_flags=("--threads", 1))
    [router] = cluster.routers
    assert call(router, request("CreateTable", table_definition(TABLE))).status == 200
    batch = request("BatchGetItem", {"RequestItems": {TABLE: {"Keys": [KEY]}}})
    assert call(router, batch).status == 200
    for node in cluster.nodes:
        node.stop()
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(RawConnection(router)) for _ in range(20)]
        for connection in connections:
            connection.send(batch)
        # Each holds its share until its time runs out, which is longer than any waits for room.
        errors = {connection.receive().outcome[1] for connection in connections}
    assert "ThrottlingException" not in errors


def test_an_update_that_cannot_fit_is_refused_before_its_condition(post):
    def update(length, condition="attribute_exists(absent)"):
        return {"UpdateExpression": "SET a = :v, b = :v", "ConditionExpression": condition,
                "ExpressionAttributeValues": {":v": {"S": "x" * length}}}

    assert "ConditionalCheckFailed" in post("UpdateItem", Key=KEY, **update(204_799))["__type"]
    assert post("UpdateItem", Key=KEY, **update(204_800))["message"] == UPDATE_TOO_LARGE
    cancelled = post("TransactWriteItems", TransactItems=[
        action("Update", **update(204_800, "attribute_not_exists(absent)"))])
    assert cancelled["CancellationReasons"] == [
        {"Code": "ValidationError", "Message": UPDATE_TOO_LARGE}]


@pytest.mark.parametrize("text, newer, older", [
    ("x", UNREADABLE + ": x", UNREADABLE + ": x"),
    ("", UNREADABLE + ": ", UNREADABLE),
    ("2e200", OVERFLOW, OVERFLOW),
    ("2e2147483646", OVERFLOW, OVERFLOW),
    ("20e2147483646", OVERFLOW, UNDERFLOW),
    ("2e3000000000", OVERFLOW, UNREADABLE + ": 2e3000000000"),
    ("2e-3000000000", UNDERFLOW, UNREADABLE + ": 2e-3000000000"),
])
def test_each_operation_words_a_bad_number_as_on_aws(post, text, newer, older):
    bad = {"L": [{"NS": ["1", text]}]}
    values = {"ExpressionAttributeValues": {":v": bad}}
    for write in (post("PutItem", Item={"a": bad}), post("DeleteItem", Key={"pk": bad}),
                  post("UpdateItem", Key=KEY, UpdateExpression="SET a = :v", **values)):
        assert write["message"] == "1 validation error detected: " + newer
    for read in (post("GetItem", Key={"pk": bad}),
                 post("BatchGetItem", RequestItems={TABLE: {"Keys": [{"pk": bad}]}}),
                 post("Query", KeyConditionExpression="pk = :v", **values)):
        assert read["message"] == newer
    for other in (
            post("BatchWriteItem", RequestItems={TABLE: [{"PutRequest": {"Item": {"a": bad}}}]}),
            post("ExecuteStatement", Statement=f"DELETE FROM {TABLE} WHERE a = ?",
                 Parameters=[bad])):
        assert other["message"] == older
    assert post("Scan", FilterExpression="a = :v", **values)["message"] == (
        f"ExpressionAttributeValues contains invalid value: {older} for key :v")


def test_only_some_operations_name_the_placeholder_of_a_repeated_member(post):
    values = {"ExpressionAttributeValues": {":v": {"NS": ["1", "1.0"]}}}
    cause = "One or more parameter values were invalid: Input collection contains duplicates."
    assert post("Query", KeyConditionExpression="pk = :v", **values)["message"] == cause
    assert post("DeleteItem", Key=KEY, ConditionExpression="a = :v", **values)["message"] == (
        "1 validation error detected: " + cause)
    assert post("Scan", FilterExpression="a = :v", **values)["message"] == (
        "ExpressionAttributeValues contains invalid value: Input collection contains duplicates "
        "for key :v")


def test_a_batch_of_gets_quotes_a_bad_table_name_as_json(post):
    assert post("BatchGetItem", RequestItems={"?": {"Keys": [KEY]}})["message"].startswith(
        """1 validation error detected: Value '{"?":{"Keys":[{"pk":{"S":"p"}}]}}' at """)


def test_a_transaction_reports_its_first_faulty_action(post):
    def refusal(*actions):
        return post("TransactWriteItems", TransactItems=actions)["message"]

    bad = {"pk": {"N": "x"}}
    faults = [
        (action("Put", Item=bad), UNREADABLE),
        (action("Put", Item={**bad, "": {"S": ""}}), "Empty attribute name"),
        (action("Put", Item=bad, ConditionExpression="("), UNREADABLE),
        (action("Delete", Key=bad), UNREADABLE),
        (action("Delete", Key=bad, ConditionExpression="("), "Invalid ConditionExpression: Syntax"),
        (action("Update", UpdateExpression="SET"), "Invalid UpdateExpression: Syntax"),
        (action("Update", UpdateExpression="SET a = :v", ExpressionAttributeValues={":v": {}}),
         "ExpressionAttributeValues contains invalid value"),
        ({}, "TransactItems can only contain one of"),
    ]
    for first, message in faults:
        for second, _ in faults:
            assert refusal(action("Delete"), first, second).startswith(message), (first, second)
    assert refusal(action("Update", UpdateExpression="REMOVE " + "a" * 4096)) == (
        "Invalid UpdateExpression: Expression size has exceeded the maximum allowed size;")


def test_an_integer_beyond_64_bits_is_read_and_digits_in_strings_are_left_alone(post):
    item = {"pk": {"S": '\\"' + "9" * 30}, "n": {"N": "9" * 30}}
    assert post("PutItem", Item=item, Ignored=[10**30, 0.1**30]) == {}
    assert item in post("Scan", Limit=2**64, ConsistentRead=True)["Items"]
    assert "greater than or equal to 1" in post("Scan", Limit=-2**64)["message"]
    assert post("Scan", Limit=10**400)["__type"].endswith("#SerializationException")


def test_one_character_is_too_short_for_base64(post):
    assert post("GetItem", Key={"pk": {"B": "A"}})["Message"] == (
        "Buffer is too short for base64 encoding")


def test_a_definition_that_no_new_index_uses_changes_no_type(post):
    changed = post("UpdateTable", DeletionProtectionEnabled=False,
                   AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "N"}])
    assert changed["TableDescription"]["AttributeDefinitions"] == [
        {"AttributeName": "pk", "AttributeType": "S"}]
