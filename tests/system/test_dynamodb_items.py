"""The JSON protocol's operations on items, over plain HTTP, so that no SDK checks a request first.

Messages are AWS's, word for word.
"""

import base64
import itertools

import pytest

import http_harness

INVALID = "One or more parameter values were invalid: "
ONE_TYPE = ", must contain exactly one of the supported datatypes"
KEY = {"pk": {"S": "p"}, "sk": {"N": "1"}}
_numbers = itertools.count(1)


def s(text):
    return {"S": text}


def n(number):
    return {"N": str(number)}


def key(number):
    return {**KEY, "sk": n(number)}


def compare(operator, *values):
    return {"ComparisonOperator": operator, "AttributeValueList": list(values)}


def nested(levels):
    value = s("leaf")
    for _ in range(levels - 1):
        value = {"L": [value]}
    return value


class Table:
    """A new table, with a local index on `near` and a global one on `far`."""

    def __init__(self, connection):
        self.connection = connection
        self.name = f"json{next(_numbers)}"
        self.arn = self.call(
            "CreateTable",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[
                {"AttributeName": name, "AttributeType": kind}
                for name, kind in {"pk": "S", "sk": "N", "near": "S", "far": "S"}.items()],
            KeySchema=self._schema("pk", "sk"),
            LocalSecondaryIndexes=[self._index("local", "pk", "near")],
            GlobalSecondaryIndexes=[self._index("global", "far")],
        )["TableDescription"]["TableArn"]

    def _schema(self, *names):
        return [{"AttributeName": name, "KeyType": role}
                for name, role in zip(names, ("HASH", "RANGE"))]

    def _index(self, name, *keys):
        return {"IndexName": name, "KeySchema": self._schema(*keys),
                "Projection": {"ProjectionType": "ALL"}}

    def post(self, target, body):
        headers = {"X-Amz-Target": target} if "." in target else {}
        response = self.connection.call(http_harness.request(target, body, headers))
        return response.status, response.json

    def call(self, operation, **request):
        status, body = self.post(operation, {"TableName": self.name, **request})
        assert status == 200, body
        return body

    def error(self, operation, kind="ValidationException", **request):
        status, body = self.post(operation, {"TableName": self.name, **request})
        assert (status, body.get("__type", "").partition("#")[2]) == (400, kind), body
        return body

    def refusal(self, operation, **request):
        return self.error(operation, **request)["message"]

    def get(self, item_key=KEY, **request):
        return self.call("GetItem", Key=item_key, ConsistentRead=True, **request).get("Item")


@pytest.fixture
def table(dev):
    with http_harness.RawConnection(dev) as connection:
        yield Table(connection)


def test_every_type_comes_back_normalised(table):
    awkward = "".join(map(chr, range(128))) + "é\U0001f600" + "x" * 100 + '"'
    item = {
        **KEY, awkward: s(awkward), "empty": s(""), "no": {"BOOL": False}, "null": {"NULL": True},
        "bytes": {"B": base64.b64encode(bytes(range(256))).decode()}, "deep": nested(32),
        "strings": {"SS": ["", "a"]}, "binaries": {"BS": ["AA==", "/w=="]},
        "map": {"M": {"list": {"L": []}, "map": {"M": {}}}},
    }
    given = {"number": {"N": "+01.50e2", "S": None, "Unknown": 1}, "set": {"NS": ["10", "9.0"]}}
    assert table.call("PutItem", Item=item | given, Unknown=[], ReturnValues=None) == {}
    assert table.get() == item | {"number": n(150), "set": {"NS": ["9", "10"]}}


def test_what_is_not_json_of_the_right_types_is_a_serialization_error(table):
    bodies = [b"", b"{", b"[]", b"7", b'{"TableName": "\xff"}', b'{"TableName": "\\ud800"}']
    for body in bodies:
        status, error = table.post("GetItem", body)
        assert (status, error["__type"]) == (400, "com.amazon.coral.service#SerializationException")
    for request, message in [
        ({"TableName": 1}, "NUMBER_VALUE cannot be converted to String"),
        ({"Limit": "1"}, "STRING_VALUE cannot be converted to Integer"),
        ({"ConsistentRead": 1.5}, "DECIMAL_VALUE cannot be converted to Boolean"),
        ({"AttributesToGet": {}}, "Start of structure or map found where not expected"),
        ({"ExclusiveStartKey": {"a": "b"}}, "Unexpected value type in payload"),
        ({"ExclusiveStartKey": {"a": {"B": "AA="}}},
         "Base64 encoded length is expected a multiple of 4 bytes but found: 3"),
        ({"ExclusiveStartKey": {"a": {"B": "AA A"}}},
         "Invalid last non-pad Base64 character dectected"),
        # It comes before every other fault.
        ({"TableName": "", "Select": True}, "TRUE_VALUE cannot be converted to String"),
    ]:
        assert table.error("Scan", "SerializationException", **request)["Message"] == message


def test_absent_and_unknown_operations_are_refused(table):
    for target in ("CreateGlobalTable", "PutResourcePolicy"):
        assert "is not supported" in table.refusal(target)
    for target in ("Nothing", "DynamoDB_20111205.GetItem"):
        assert table.post(target, {}) == (
            400, {"__type": "com.amazon.coral.service#UnknownOperationException"})


def test_values_that_cannot_exist_are_refused(table):
    for value, message in [
        ({}, "Supplied AttributeValue is empty" + ONE_TYPE),
        ({"S": "", "N": "1"}, "Supplied AttributeValue has more than one datatypes set" + ONE_TYPE),
        ({"NULL": False}, INVALID + "Null attribute value types must have the value of true"),
        ({"L": [{"SS": []}]}, INVALID + "An string set  may not be empty"),
        (nested(33), "Nesting Levels have exceeded supported limits: Attributes in the item have "
                     "nested levels beyond supported limit"),
    ]:
        assert table.refusal("PutItem", Item={**KEY, "a": value}) == message
        assert table.refusal(
            "Scan", FilterExpression="a = :v", ExpressionAttributeValues={":v": value},
        ) == f"ExpressionAttributeValues contains invalid value: {message} for key :v"
    status, error = table.post("PutItem", b'{"Item":' + b"[" * 100_000 + b"]" * 100_000 + b"}")
    assert status == 400 and "Nesting Levels" in error["message"]
    assert "more than 100000 parameters" in table.refusal(
        "Scan", ScanFilter={"a": compare("IN", *[n(1)] * 100_001)})


def test_broken_constraints_come_together_and_a_bad_table_name_alone(table):
    faults = {"Item": None, "ReturnConsumedCapacity": "x", "Expected": {"a": {}}}
    assert table.refusal("PutItem", **faults) == (
        "2 validation errors detected: Value null at 'item' failed to satisfy constraint: Member "
        "must not be null; Value 'x' at 'returnConsumedCapacity' failed to satisfy constraint: "
        "Member must satisfy enum value set: [INDEXES, TOTAL, NONE]")
    assert table.refusal("PutItem", TableName="ab", **faults) == (
        "1 validation error detected: Value 'ab' at 'tableName' failed to satisfy constraint: "
        "Member must have length greater than or equal to 3")
    assert "null at 'transactItems.1.member.update.updateExpression'" in table.refusal(
        "TransactWriteItems", TransactItems=[{"Update": {"TableName": "abc", "Key": KEY}}])
    assert "null at 'scanFilter.a.member.comparisonOperator'" in table.refusal(
        "Scan", ScanFilter={"a": {}})


def test_parameters_that_do_not_go_together_are_refused(table):
    for operation, request, message in [
        ("UpdateItem", {"Expected": {}, "AttributeUpdates": {}, "UpdateExpression": ""},
         "Non-expression parameters: {AttributeUpdates, Expected} Expression parameters: "
         "{UpdateExpression}"),
        ("GetItem", {"ExpressionAttributeNames": {}}, "only be specified when using expressions"),
        ("UpdateItem", {"ExpressionAttributeValues": {}},
         "UpdateExpression and ConditionExpression are null"),
        ("Scan", {"FilterExpression": "a = b", "ExpressionAttributeValues": {}},
         "ExpressionAttributeValues must not be empty"),
        ("Scan", {"ConditionalOperator": "OR"}, "cannot be used without Filter or Expected"),
        ("Scan", {"ConditionalOperator": "OR", "ScanFilter": {"a": compare("NULL")}},
         "has two or more elements"),
        ("Scan", {"AttributesToGet": ["a", "a"]}, "Duplicate value in attribute name: a"),
        ("Scan", {"AttributesToGet": ["a"], "Select": "COUNT"},
         "Cannot specify the AttributesToGet when choosing to get only the Count"),
        ("Scan", {"ScanFilter": {"a": compare("BETWEEN", n(1))}},
         "Invalid number of argument(s) for the BETWEEN ComparisonOperator"),
        ("Scan", {"ScanFilter": {"a": compare("BETWEEN", n(2), n(1))}}, "than the upper bound"),
        ("Scan", {"ScanFilter": {"a": compare("IN", n(1), s("1"))}}, "must be of same type"),
        ("Scan", {"ScanFilter": {"a": compare("BEGINS_WITH", n(1))}},
         "BEGINS_WITH is not valid for N AttributeValue type"),
        ("Query", {"KeyConditions": {"pk": compare("NULL")}}, "is not an indexable operation"),
        ("Query", {"KeyConditions": {"pk": compare("EQ", s("p"))},
                   "QueryFilter": {"sk": compare("NULL")}},
         "QueryFilter can only contain non-primary key attributes: Primary key attribute: sk"),
        ("DeleteItem", {"Expected": {"a": {"Exists": True}}},
         "Value must be provided when Exists is true for Attribute: a"),
        ("DeleteItem", {"Expected": {"a": {"Exists": False, "Value": n(1)}}},
         "Value cannot be used when Exists is false for Attribute: a"),
        ("UpdateItem", {"AttributeUpdates": {"a": {"Action": "ADD", "Value": s("x")}}},
         "ADD action is not supported for the type S"),
    ]:
        assert table.refusal(operation, Key=KEY, **request).endswith(message)


def test_key_attributes_stay_scalar_and_of_their_types(table):
    def update(expression, value):
        return {"TableName": table.name, "Key": KEY, "UpdateExpression": expression,
                "ExpressionAttributeValues": {":v": value}}

    for operation, request, message in [
        ("GetItem", {"Key": KEY, "ProjectionExpression": "pk[0]"}, "are not allowed: Key: pk"),
        ("Scan", {"FilterExpression": "a = size(far.b)"}, "are not allowed: IndexKey: far"),
        ("UpdateItem", update("SET near.a = :v", n(1)), "are not allowed: IndexKey: near"),
        ("UpdateItem", update("SET far = :v", n(1)) | {"ConditionExpression": "a = b"},
         "Type mismatch for Index Key far Expected: S Actual: N IndexName: global"),
        ("TransactWriteItems", {"TransactItems": [{"Update": update("SET far = :v", s(""))}]},
         "not supported. The AttributeValue for a key attribute cannot contain an empty string "
         "value."),
        ("BatchWriteItem", {"RequestItems": {table.name: [{"PutRequest": {"Item": {"pk": n(1)}}}]}},
         "The provided key element does not match the schema"),
        ("Query", {"KeyConditions": {"other": compare("NULL")}, "ExclusiveStartKey": {}},
         "The provided starting key is invalid"),
    ]:
        assert table.refusal(operation, **request).endswith(message)
    assert table.error("TransactWriteItems", "TransactionCanceledException", TransactItems=[
        {"Update": update("SET far = :v", n(1))},
    ])["CancellationReasons"][0]["Code"] == "ValidationError"


def test_legacy_conditions_select_what_their_expressions_would(table):
    for number, value in enumerate([s("ant"), s("bee"), n(5), {"SS": ["an"]}]):
        table.call("PutItem", Item={**key(number), "a.b": value})
    table.call("PutItem", Item=key(4))

    def query(**request):
        page = table.call("Query", ConsistentRead=True, **request,
                          KeyConditions={"pk": compare("EQ", s("p")), "sk": compare("LT", n(9))})
        return [int(item["sk"]["N"]) for item in page["Items"]]

    for condition, expected in [
        (compare("EQ", s("ant")), [0]), (compare("NE", s("ant")), [1, 2, 3, 4]),
        (compare("LT", s("bee")), [0]), (compare("LE", s("bee")), [0, 1]),
        (compare("GT", s("ant")), [1]), (compare("GE", n(5)), [2]),
        (compare("NULL"), [4]), (compare("NOT_NULL"), [0, 1, 2, 3]),
        (compare("CONTAINS", s("an")), [0, 3]), (compare("NOT_CONTAINS", s("an")), [1, 2, 4]),
        (compare("BEGINS_WITH", s("b")), [1]), (compare("IN", s("bee"), s("x")), [1]),
        (compare("BETWEEN", n(1), n(5)), [2]),
    ]:
        assert query(QueryFilter={"a.b": condition}) == expected, condition
    both = {"a.b": compare("NULL"), "other": compare("NULL")}
    assert query(QueryFilter=both, AttributesToGet=["sk"]) == [4]
    assert query(QueryFilter=both, ConditionalOperator="OR") == [0, 1, 2, 3, 4]
    assert query(FilterExpression="attribute_exists(other_one)") == []


def test_attribute_updates(table):
    def update(**updates):
        return table.call("UpdateItem", Key=KEY, AttributeUpdates=updates, ReturnValues="ALL_NEW")

    def add(value):
        return {"Action": "ADD", "Value": value}

    assert update(a={"Action": "DELETE"}) == {}
    assert table.get() is None
    additions = {"list": add({"L": [n(1)]}), "sum": add(n(2)), "set": add({"NS": ["1", "2"]})}
    update(a={"Value": s("x")}, **additions)
    update(**additions)
    assert update(a={"Action": "DELETE"}, set={"Action": "DELETE", "Value": {"NS": ["1"]}}) == {
        "Attributes": {**KEY, "list": {"L": [n(1), n(1)]}, "sum": n(4), "set": {"NS": ["2"]}}}
    assert table.refusal("UpdateItem", Key=KEY, AttributeUpdates={"list": add(n(1))}) == (
        "Type mismatch for attribute to update")


def test_a_failed_condition_returns_the_item_only_if_asked(table):
    table.call("PutItem", Item=KEY)
    request = {"Key": KEY, "Expected": {"pk": {"Exists": False}}}
    assert table.error("DeleteItem", "ConditionalCheckFailedException", **request) == {
        "__type": "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException",
        "message": "The conditional request failed"}
    assert table.error("DeleteItem", "ConditionalCheckFailedException", **request,
                       ReturnValuesOnConditionCheckFailure="ALL_OLD")["Item"] == KEY


def test_pages_leave_out_what_they_lack(table):
    table.call("PutItem", Item=KEY)
    assert table.call("Scan", ConsistentRead=True, Select="COUNT") == {
        "Count": 1, "ScannedCount": 1}
    assert table.call("Scan", ConsistentRead=True, Limit=1, AttributesToGet=["none"]) == {
        "Count": 1, "ScannedCount": 1, "Items": [{}], "LastEvaluatedKey": KEY}
    assert table.call("Scan", ExclusiveStartKey=KEY) == {"Count": 0, "ScannedCount": 0, "Items": []}


def test_capacity_and_collections_are_reported_under_the_name_or_arn_given(table):
    item = {**KEY, "near": s("n"), "far": s("f")}
    one = {"CapacityUnits": 1}
    collection = {"ItemCollectionKey": {"pk": s("p")}, "SizeEstimateRangeGB": [0, 1]}
    assert table.call("PutItem", Item=item, ReturnConsumedCapacity="INDEXES",
                      ReturnItemCollectionMetrics="SIZE") == {
        "ConsumedCapacity": {
            "TableName": table.name, "CapacityUnits": 3, "Table": one,
            "LocalSecondaryIndexes": {"local": one}, "GlobalSecondaryIndexes": {"global": one}},
        "ItemCollectionMetrics": collection}
    writes = {table.arn: [{"PutRequest": {"Item": key(2)}}]}
    assert table.call("BatchWriteItem", RequestItems=writes,
                      ReturnConsumedCapacity="TOTAL", ReturnItemCollectionMetrics="SIZE") == {
        "UnprocessedItems": {}, "ConsumedCapacity": [{"TableName": table.arn, **one}],
        "ItemCollectionMetrics": {table.arn: [collection]}}
    assert table.call("BatchGetItem", RequestItems={
        table.arn: {"Keys": [key(2), key(3)], "ConsistentRead": True},
    }) == {"Responses": {table.arn: [key(2)]}, "UnprocessedKeys": {}}
    assert table.get(TableName=table.arn) == item


def test_unprocessed_keys_can_be_sent_again_as_they_are(table):
    for number in range(45):
        table.call("PutItem", Item={**key(number), "text": s("x" * 400_000), "hidden": n(1)})
    left = {table.name: {"Keys": [key(number) for number in range(45)], "ConsistentRead": True,
                         "AttributesToGet": ["sk", "text"]}}
    batches = []
    while left:
        response = table.call("BatchGetItem", RequestItems=left)
        batches.append(response["Responses"][table.name])
        left = response["UnprocessedKeys"]
    items = sum(batches, [])
    assert len(batches) > 1
    assert sorted(int(item["sk"]["N"]) for item in items) == list(range(45))
    assert {tuple(sorted(item)) for item in items} == {("sk", "text")}


def test_transactions(table):
    at = {"TableName": table.name, "Key": KEY}
    count = {"Update": {**at, "UpdateExpression": "ADD hits :one",
                        "ExpressionAttributeValues": {":one": n(1)}}}
    request = {"TransactItems": [count], "ClientRequestToken": table.name,
               "ReturnConsumedCapacity": "TOTAL"}
    assert table.call("TransactWriteItems", **request)["ConsumedCapacity"] == [
        {"TableName": table.name, "CapacityUnits": 2, "WriteCapacityUnits": 2}]
    assert "ReadCapacityUnits" in table.call("TransactWriteItems", **request)["ConsumedCapacity"][0]
    table.error("TransactWriteItems", "IdempotentParameterMismatchException",
                TransactItems=[{"Delete": at}], ClientRequestToken=table.name)

    item = {**KEY, "hits": n(1)}
    assert table.error("TransactWriteItems", "TransactionCanceledException", TransactItems=[
        {"Put": {"TableName": table.name, "Item": key(2)}},
        {"ConditionCheck": {**at, "ConditionExpression": "attribute_not_exists(pk)",
                            "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}},
    ])["CancellationReasons"] == [
        {"Code": "None"},
        {"Code": "ConditionalCheckFailed", "Message": "The conditional request failed",
         "Item": item}]
    assert table.call("TransactGetItems", TransactItems=[
        {"Get": {**at, "Key": key(2)}}, {"Get": at}]) == {"Responses": [{}, {"Item": item}]}
    assert "only contain one of" in table.refusal(
        "TransactWriteItems", TransactItems=[{**count, "Delete": at}])
