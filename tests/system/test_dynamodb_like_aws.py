"""Where the JSON protocol follows AWS into its corners, and gRPC keeps its plainer rules."""

import itertools
import operator

import pytest

from api_table import Table, index, items_of, pages, provisioned
from harness import api
from http_harness import RawConnection, request, table_definition

INVALID = "One or more parameter values were invalid: "
ONE_ERROR = "1 validation error detected: "
TOO_LARGE = "Attribute name is too large, must be less than 65536 bytes"
OUTSIDE_RANGE = "The provided starting key does not match the range key predicate"
OUTSIDE_QUERY = "The provided starting key is outside query boundaries based on provided conditions"
NO_START = "The provided exclusive start key is invalid"
NO_RESTART = "The query can return at most one row and cannot be restarted"
STREAM_ON = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
KEY = {"pk": {"S": "k"}}
SORT_KEYS = ["b", "c", "ca", "d", "e"]


@pytest.fixture(scope="module")
def post(dev):
    with RawConnection(dev) as connection:
        def send(name, table=None, api_name="DynamoDB", **body):
            body |= {"TableName": table.name} if table else {}
            target = {"X-Amz-Target": f"{api_name}_20120810.{name}"}
            return connection.call(request(name, body, target)).json

        yield send


@pytest.fixture(scope="module")
def plain(stub):
    return Table(stub)


@pytest.fixture(scope="module")
def ranged(stub):
    table = Table(stub, range_key="sk:S", indexes=[
        index("local", "pk:S", "alt:S", api.INDEX_KIND_LOCAL),
        index("wide", "h1:S h2:S", "r1:S r2:S r3:S")])
    table.load({"pk": "k", "sk": key, "alt": "same"} for key in SORT_KEYS)
    return table


def strings(prefix="", **texts):
    return {prefix + name: {"S": text} for name, text in texts.items()}


def query(post, table, condition, start=None, options=None, **values):
    body = {"ExclusiveStartKey": strings(**start)} if start else {}
    return post("Query", table, KeyConditionExpression=condition, **body, **options or {},
                ExpressionAttributeValues=strings(":", **values))


# Each has the keys on which it ends forward and backward.
RANGES = [
    ("sk = :c", operator.eq, "c", "c"),
    ("sk <= :c", operator.le, "c", None),
    ("sk >= :c", operator.ge, None, "c"),
    ("sk < :c", operator.lt, None, None),
    ("sk > :c", operator.gt, None, None),
    ("begins_with(sk, :c)", str.startswith, None, "c"),
    ("sk BETWEEN :c AND :d", lambda key, _: "c" <= key <= "d", "d", "c"),
]


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize("test, holds, last, first", RANGES, ids=[each[0] for each in RANGES])
def test_a_key_on_the_bound_neither_ends_a_page_nor_starts_one(
        post, ranged, test, holds, last, first, forward):
    values = {name: name for name in "kcd" if name == "k" or f":{name}" in test}
    matching = sorted((key for key in SORT_KEYS if holds(key, "c")), reverse=not forward)
    bound = last if forward else first

    def page(start=None, **options):
        return query(post, ranged, "pk = :k AND " + test, start and {"pk": "k", "sk": start},
                     {"ScanIndexForward": forward, **options}, **values)

    for count, key in enumerate(matching, 1):
        ends_with = page(Limit=count).get("LastEvaluatedKey")
        if key == bound:
            assert ends_with is None
            assert page(key)["message"] == {
                operator.eq: NO_START, str.startswith: OUTSIDE_QUERY}.get(holds, OUTSIDE_RANGE)
        else:
            assert ends_with == strings(pk="k", sk=key)
            assert [item["sk"]["S"] for item in page(key)["Items"]] == matching[count:]
    over_grpc = pages(ranged.query, "pk = :k AND " + test, values, limit=1, backward=not forward)
    assert [[item["sk"] for item in items_of(each)] for each in over_grpc] == [
        *([key] for key in matching), []]


def test_entries_of_an_index_are_paged_past_its_bound(post, ranged):
    found, options = [], {"IndexName": "local", "Limit": 1}
    for _ in SORT_KEYS:
        page = query(post, ranged, "pk = :k AND alt = :a", None, options, k="k", a="same")
        found += [item["sk"]["S"] for item in page["Items"]]
        options["ExclusiveStartKey"] = page["LastEvaluatedKey"]
    assert found == SORT_KEYS


def test_a_table_without_a_sort_key_has_no_second_page(post, plain):
    plain.put({"pk": "only"})
    page = query(post, plain, "pk = :k", None, {"Limit": 1}, k="only")
    assert page["Count"] == 1 and "LastEvaluatedKey" not in page
    for start in ("only", "other"):
        assert query(post, plain, "pk = :k", {"pk": start}, k="only")["message"] == NO_START


def test_a_start_key_of_another_partition_is_judged_by_its_sort_key_first(post, ranged):
    def refusal(test, sort_key, **values):
        start = {"pk": "other", "sk": sort_key}
        return query(post, ranged, "pk = :k" + test, start, k="k", **values)["message"]

    assert refusal("", "c") == OUTSIDE_QUERY
    assert refusal(" AND sk <= :c", "b", c="c") == NO_RESTART
    assert refusal(" AND sk = :c", "c", c="c") == NO_RESTART
    assert refusal(" AND sk <= :c", "c", c="c") == OUTSIDE_RANGE
    assert refusal(" AND sk <= :c", "d", c="c") == OUTSIDE_RANGE


@pytest.mark.parametrize("condition, sizes, role", [
    ("h1 = :a AND h2 = :b", {"a": 48, "b": 2000}, "hash"),
    ("h1 = :c AND h2 = :c AND r1 = :a AND r2 > :b", {"c": 1, "a": 24, "b": 1000}, "range"),
    ("h1 = :a AND h2 = :a AND r1 = :a AND r2 BETWEEN :a AND :b", {"a": 24, "b": 1000}, "range"),
])
def test_the_values_for_a_key_of_several_attributes_count_together(
        post, ranged, condition, sizes, role):
    values = {name: name * size for name, size in sizes.items()}
    assert query(post, ranged, condition, None, {"IndexName": "wide"}, **values)["Count"] == 0
    values["b"] += "b"
    assert query(post, ranged, condition, None, {"IndexName": "wide"}, **values)[
        "message"].startswith(f"{INVALID}Aggregated size of all {role} keys")
    assert not ranged.query(condition, values, index_name="wide").items


@pytest.mark.parametrize("condition, message", [
    ("r1 = :v", "HASH key attributes h1, h2 must"),
    ("h1 = :v AND h2 < :v", "HASH key attributes h2 must"),
    ("h1 = :v AND h2 = :v AND r3 = :v", "RANGE key attributes r1, r2 must"),
    ("h1 = :v AND h2 = :v AND r1 < :v AND r2 < :v", "RANGE key attributes r1 must"),
    ("h1 = :v AND h2 = :v AND r1 < :v AND x = :v", "Query condition missed key schema element: r2"),
])
def test_a_refusal_names_the_key_attributes_that_lack_an_equality(post, ranged, condition, message):
    assert query(post, ranged, condition, None, {"IndexName": "wide"}, v="v")[
        "message"].startswith(message)


def test_a_value_inside_a_function_counts_toward_the_size_of_an_update(post, plain):
    plain.put({"pk": "sized", "m": {"kept": "small"}})
    update = "SET m.kept = if_not_exists(m.kept, :v)"

    def send(length):
        return post("UpdateItem", plain, Key=strings(pk="sized"), UpdateExpression=update,
                    ExpressionAttributeValues=strings(":", v="v" * length))

    assert send(409_600 - len("kept")) == {}
    assert send(409_601 - len("kept"))["message"].startswith("Item size to update has exceeded")
    plain.update({"pk": "sized"}, update, {"v": "v" * 450_000})


@pytest.mark.parametrize("wants_item", ["NONE", "ALL_OLD"])
def test_legacy_deletes_create_no_item_and_still_obey_their_condition(post, plain, wants_item):
    key = {"pk": "legacy" + wants_item}

    def delete(expected):
        return post("UpdateItem", plain, Key=strings(**key), Expected=expected,
                    AttributeUpdates={"a": {"Action": "DELETE"}},
                    ReturnValuesOnConditionCheckFailure=wants_item)

    unlocked, locked = {"lock": {"Exists": False}}, {"lock": {"Value": {"S": "on"}}}
    assert delete(unlocked) == {}
    assert "ConditionalCheckFailed" in delete(locked)["__type"]
    assert plain.item(key) is None

    plain.put(key | {"a": "a", "lock": "on"})
    failure = delete(unlocked)
    assert "ConditionalCheckFailed" in failure["__type"]
    assert ("Item" in failure) == (wants_item == "ALL_OLD")
    plain.put(key | {"a": "a"})
    assert delete(unlocked) == {}
    assert plain.item(key) == key


def test_each_kind_of_transaction_has_its_own_tokens(post, plain):
    def put(key):
        return post("TransactWriteItems", ClientRequestToken=plain.name[-36:], TransactItems=[
            {"Put": {"TableName": plain.name, "Item": strings(pk=key)}}])

    def insert(key):
        return post("ExecuteTransaction", ClientRequestToken=plain.name[-36:], TransactStatements=[
            {"Statement": f"""INSERT INTO "{plain.name}" VALUE {{'pk': '{key}'}}"""}])

    for _ in range(2):
        assert (put("put"), insert("inserted")) == ({}, {"Responses": []})
    assert plain.item({"pk": "inserted"})
    for other in (put("other"), insert("other")):
        assert "IdempotentParameterMismatch" in other["__type"]


def test_a_name_of_65536_bytes_is_refused_wherever_it_stands(post, plain):
    name = "é" * 32_768
    named = {"ConditionExpression": "attribute_not_exists(#n)",
             "ExpressionAttributeNames": {"#n": name}}
    inside = {"L": [{"M": {name: {"NULL": True}}}]}
    valued = {"ConditionExpression": "a <> :v", "ExpressionAttributeValues": {":v": inside}}

    def transact(**members):
        return post("TransactWriteItems", TransactItems=[
            {"Delete": {"TableName": plain.name, "Key": KEY, **members}}])

    for refused, message in [
        (post("DeleteItem", plain, Key=KEY, **named), f"{ONE_ERROR}{TOO_LARGE} for key #n"),
        (post("DeleteItem", plain, Key=KEY, **valued), ONE_ERROR + TOO_LARGE),
        (post("PutItem", plain, Item=KEY | {"a": inside}), ONE_ERROR + TOO_LARGE),
        (post("UpdateItem", plain, Key=KEY, AttributeUpdates={name: {"Action": "DELETE"}}),
         ONE_ERROR + TOO_LARGE),
        (post("GetItem", plain, Key=KEY, AttributesToGet=[name]), TOO_LARGE),
        (transact(**named),
         f"ExpressionAttributeNames contains invalid value: {TOO_LARGE} for key #n"),
        (transact(**valued),
         f"ExpressionAttributeValues contains invalid value: {TOO_LARGE} for key :v"),
    ]:
        assert refused["message"] == message
    named["ExpressionAttributeNames"] = {"#n": "n" * 65_535}
    assert post("DeleteItem", plain, Key=KEY, **named) == {}
    plain.delete({"pk": "k"}, condition_expression="attribute_not_exists(#n)", names={"#n": name})


CHANGES = {
    "class": {"TableClass": "STANDARD"},
    "protection": {"DeletionProtectionEnabled": False},
    "stream": {"StreamSpecification": STREAM_ON},
    "ceiling": {"OnDemandThroughput": {"MaxReadRequestUnits": 9}},
    "warm": {"WarmThroughput": {"ReadUnitsPerSecond": 20_000}},
    "provision": {"ProvisionedThroughput": {"ReadCapacityUnits": 9, "WriteCapacityUnits": 9}},
    "billing": {"BillingMode": "PAY_PER_REQUEST"},
    "delete": {"GlobalSecondaryIndexUpdates": [{"Delete": {"IndexName": "old"}}]},
}


def test_update_table_takes_only_the_pairs_of_changes_that_aws_does(post):
    def reaches_the_table(one, two):
        answer = post("UpdateTable", TableName="nowhere", **CHANGES[one], **CHANGES[two])
        return "ResourceNotFound" in answer["__type"]

    assert {pair for pair in itertools.combinations(CHANGES, 2) if reaches_the_table(*pair)} == {
        ("stream", "billing"), ("ceiling", "billing"), ("billing", "delete"),
        # The table's billing mode refuses one of these two.
        ("ceiling", "provision")}


def test_grpc_makes_changes_together(stub):
    changed = Table(stub).alter(throughput=provisioned(9, 9),
                                enable_stream=api.STREAM_VIEW_KEYS_ONLY)
    assert changed.throughput.read_units == 9 and changed.HasField("latest_stream")


def test_billing_mode_has_another_name(post):
    definition = table_definition("other_name") | {"TableThroughputMode": "PROVISIONED"}
    created = post("CreateTable", **definition)["TableDescription"]
    assert created["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    changed = post("UpdateTable", TableName="other_name", TableThroughputMode="PROVISIONED",
                   **CHANGES["provision"])["TableDescription"]
    assert changed["BillingModeSummary"]["BillingMode"] == "PROVISIONED"


def test_an_update_of_an_index_that_changes_nothing_is_refused(post, stub):
    for rates, cause in [({}, "The only Updates for index: far when"),
                         ({"throughput": provisioned(9, 9)}, "One of ProvisionedThroughput,")]:
        table = Table(stub, indexes=[index("far", "a:S", **rates)], **rates)
        assert post("UpdateTable", table, GlobalSecondaryIndexUpdates=[
            {"Update": {"IndexName": "far"}}])["message"].startswith(INVALID + cause)
        assert "GlobalSecondaryIndexes" not in post("DeleteTable", table)["TableDescription"]


def test_a_partition_key_of_another_type_finds_nothing_beside_a_range(post, ranged):
    def select(where):
        return post("ExecuteStatement", Statement=f'SELECT sk FROM "{ranged.name}" WHERE {where}')

    assert select("pk = 1 AND sk > 'a' AND sk < 'c'") == {"Items": []}
    assert select("pk IN [1, 'k'] AND sk > 'a' AND sk < 'c'") == {"Items": [strings(sk="b")]}
    assert "data type should match" in select("pk = 1 AND sk > 'a'")["message"]


def test_the_streams_api_words_its_refusals_its_own_way(post, stub):
    def streams(name, **body):
        return post(name, api_name="DynamoDBStreams", **body)

    table = Table(stub, stream_view=api.STREAM_VIEW_KEYS_ONLY)
    [arn] = [each["StreamArn"] for each in streams("ListStreams", table=table)["Streams"]]
    assert streams("ListStreams", TableName="nowhere") == {"Streams": []}
    assert streams("DescribeStream", StreamArn=arn + "/more")["message"] == "Invalid StreamArn"
    assert streams("GetRecords", ShardIterator="i", Limit=0)["message"].startswith(
        ONE_ERROR + "Value at 'limit' failed")
    shard = {"ShardId": "s" * 28, "ShardIteratorType": "AFTER_SEQUENCE_NUMBER"}
    assert streams("GetShardIterator", StreamArn=arn, **shard)["message"] == (
        INVALID + "SequenceNumber cannot be null")
    shard["ShardIteratorType"] = "LATEST"
    assert streams("GetShardIterator", StreamArn=arn + "0", **shard)["message"] == (
        f"Requested resource not found: Stream: {arn}0 not found")


@pytest.mark.parametrize("operation, parameter, name, faults", [
    ("DescribeTable", "TableName", "🎲" * 2, ["pattern"]),
    ("DescribeTable", "TableName", "🎲" * 128, ["less", "pattern"]),
    ("ListTables", "ExclusiveStartTableName", "🎲" * 2, ["pattern", "greater"]),
    ("UpdateItem", "TableName", "🎲" * 2, ["pattern", "greater"]),
    ("Scan", "TableName", "🎲" * 2, ["greater"]),
    ("Scan", "TableName", "🎲" * 255, ["pattern"]),
], ids=lambda value: str(value)[:20].encode("ascii", "ignore").decode())
def test_each_operation_measures_a_name_as_on_aws(post, operation, parameter, name, faults):
    reported = post(operation, **{parameter: name})["message"].split("; ")
    assert len(reported) == len(faults)
    assert all(name in each and fault in each for each, fault in zip(reported, faults))


def test_the_faults_of_expressions_come_in_the_order_of_aws(post, plain):
    both = {"Key": KEY, "UpdateExpression": "SET", "ConditionExpression": "NOT"}
    transaction = [{"Update": {"TableName": plain.name, **both}}]
    for refused, first in [
        (post("UpdateItem", plain, **both), ONE_ERROR + "Invalid Condition"),
        (post("TransactWriteItems", TransactItems=transaction), "Invalid Update"),
        (post("Query", plain, KeyConditionExpression="NOT", FilterExpression="NOT"),
         "Invalid Filter"),
        (post("Query", plain, KeyConditionExpression="NOT", ProjectionExpression="a",
              Select="COUNT"), ONE_ERROR + "Cannot specify the Projection"),
    ]:
        assert refused["message"].startswith(first + "Expression")


def test_a_faulty_set_is_described_as_on_aws(post, plain):
    def refusal(value):
        return post("UpdateItem", plain, Key=KEY, UpdateExpression="ADD a :v",
                    ExpressionAttributeValues={":v": value})["message"]

    for value, cause in [
        ({"SS": ["z", "y", "z", "x"]}, 'Input collection ["y", "z", "z", "x"] contains'),
        ({"BS": ["+w==", "Ag==", "Ag=="]}, 'Input collection ["Ag==","+w==","Ag=="]of type BS'),
        ({"NS": []}, "An number set  may not be empty"),
        ({"NS": ["1", None]}, "A number set may not have a null"),
    ]:
        assert refusal(value).startswith(ONE_ERROR + INVALID + cause)
    assert post("PutItem", plain, Item=KEY | {"a": {"SS": ["z", "y", "z"]}})["message"] == (
        INVALID + "Input collection [z, y, z] contains duplicates.")


def test_a_batch_reports_collections_when_asked_even_if_there_are_none(post, plain):
    answer = post("BatchWriteItem", ReturnItemCollectionMetrics="SIZE",
                  RequestItems={plain.name: [{"DeleteRequest": {"Key": KEY}}]})
    assert answer["ItemCollectionMetrics"] == {}
