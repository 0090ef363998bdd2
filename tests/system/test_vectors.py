"""Vector indexes and searches, through DynamoDB's API, gRPC and the command line."""

import itertools
import json
import math
import random
import re
import struct

import pytest

from api_table import mark
from harness import api, connect, create_table, fails, from_item, to_item
from http_harness import call, request, sdk_environment, table_definition
from local_cluster import dev_server, wait_until
from test_sdks import call_current_boto3

INVALID = "One or more parameter values were invalid"
SCHEMA = [{"AttributeName": "tenant", "SearchSchemaElementType": "HASH"},
          {"AttributeName": "kind", "SearchSchemaElementType": "INLINE_FILTER"}]
COMPASS = {"same": [0, 2, 0], "close": [0, 0.8, 0.6], "across": [3, 0, 0], "away": [0, -1, 0]}

_numbers = itertools.count()


class Door:
    """DynamoDB's API in plain JSON, which no SDK checks first."""

    def __init__(self, server):
        self.server = server

    def __call__(self, operation, **body):
        response = call(self.server, request(operation, body))
        assert response.status == 200, response.body
        return response.json

    def refusal(self, operation, error="ValidationException", **body):
        response = call(self.server, request(operation, body))
        assert response.outcome == (400, error), response.body
        return response.json.get("message") or response.json["Message"]

    def create(self, *indexes, **more):
        body = definition(*indexes, **more)
        self("CreateTable", **body)
        return body["TableName"]

    def put(self, table, pk, vector=None, **strings):
        return self("PutItem", TableName=table, Item=item(pk, vector, **strings),
                    ReturnConsumedCapacity="INDEXES")["ConsumedCapacity"]

    def search(self, table, vector, index="near", **more):
        return self("SearchVectors", **query(table, vector, index, **more))["SearchResults"]

    def keys(self, *arguments, **more):
        return [result["Item"]["pk"]["S"] for result in self.search(*arguments, **more)]

    def describe(self, table):
        return self("DescribeTable", TableName=table)["Table"]

    def await_active(self, table):
        wait_until(lambda: self.describe(table)["TableStatus"] == "ACTIVE", "the table")


@pytest.fixture(scope="module")
def door(dev):
    return Door(dev)


def numbers(vector):
    return [{"N": str(number)} for number in vector]


def item(pk, vector=None, **strings):
    plain = {name: {"S": value} for name, value in ({"pk": pk} | strings).items()}
    return plain | ({"e": {"L": numbers(vector)}} if vector else {})


def index(name="near", attribute="e", projection="ALL", **more):
    return {"IndexName": name, "VectorAttribute": {"AttributeName": attribute}, "Dimensions": 3,
            "DistanceFunction": "COSINE", "Projection": {"ProjectionType": projection}} | more


def definition(*indexes, **more):
    body = table_definition(f"vectors{next(_numbers)}") | {"VectorIndexes": list(indexes)}
    names = {each["AttributeName"] for one in indexes for each in one.get("SearchSchema", ())}
    body["AttributeDefinitions"] += [
        {"AttributeName": name, "AttributeType": "S"} for name in sorted(names - {"pk"})]
    return body | more


def query(table, vector, index="near", where=None, **more):
    body = {"TableName": table, "IndexName": index, "SearchVector": numbers(vector), "TopK": 100}
    if where:
        body["SearchConditionExpression"] = " AND ".join(f"{name} = :{name}" for name in where)
        body["ExpressionAttributeValues"] = {f":{n}": {"S": value} for n, value in where.items()}
    return body | more


def f32(number):
    return struct.unpack("f", struct.pack("f", float(number)))[0]


@pytest.fixture(scope="module")
def compass(door):
    """A table that no test changes, with an index for each distance and one with a schema."""
    table = door.create(
        index(), index("straight", DistanceFunction="EUCLIDEAN"),
        index("dot", DistanceFunction="DOT_PRODUCT", projection="KEYS_ONLY"),
        index("scoped", SearchSchema=SCHEMA))
    for pk, vector in COMPASS.items():
        door.put(table, pk, vector, note="hello", tenant="ours" if pk != "close" else "theirs",
                 **({"kind": "odd"} if pk == "away" else {}))
    door.put(table, "no vector", tenant="ours")
    return table


@pytest.mark.parametrize("name, expected", [
    ("near", {"same": 0, "close": 0.2, "across": 1, "away": 2}),
    ("straight", {"close": math.sqrt(0.4), "same": 1, "away": 2, "across": math.sqrt(10)}),
    ("dot", {"same": 2, "close": 0.8, "across": 0, "away": -1}),
])
def test_scores_are_floats_and_the_best_is_first(door, compass, name, expected):
    results = door.search(compass, [0, 1, 0], name)
    assert [result["Item"]["pk"]["S"] for result in results] == list(expected)
    for result, score in zip(results, expected.values()):
        assert result["Score"] == f32(result["Score"])
        assert result["Score"] == (score if score % 1 == 0 else pytest.approx(score, abs=1e-6))
    assert door.keys(compass, [0, 1, 0], name, TopK=1) == list(expected)[:1]


def test_a_current_sdk_searches_and_describes(dev, compass):
    body = query(compass, [0, 1, 0], "dot", TopK=1, ReturnConsumedCapacity="TOTAL")
    answer = call_current_boto3(dev.http_address, "SearchVectors", body)
    assert answer["SearchResults"] == [{"Item": item("same"), "Score": 2}]
    assert answer["ConsumedCapacity"] == {"VectorSearchRequestBytes": 1024}
    table = call_current_boto3(dev.http_address, "DescribeTable", {"TableName": compass})["Table"]
    assert table["VectorIndexes"][3].items() >= index("scoped", SearchSchema=SCHEMA).items()


def test_results_have_what_the_index_and_the_request_project(door, compass):
    def best(name="near", **more):
        return door.search(compass, [0, 1, 0], name, **more)[0]["Item"]

    assert sorted(best()) == ["note", "pk", "tenant"]
    assert best("dot") == item("same")
    assert best("dot", ProjectionExpression="pk, note, e") == item("same", [0, 2, 0])
    assert best(ProjectionExpression="#e[1]", ExpressionAttributeNames={"#e": "e"}) == {
        "e": {"L": numbers([2])}}
    assert list(door("SearchVectors", **query(compass, [0, 1, 0]))) == ["SearchResults"]


def test_the_table_keeps_every_digit_and_the_index_a_float(door):
    table = door.create(index())
    assert door.search(table, [1, 0, 0]) == []
    exact = ["0.3", "33554433", "0.50000000000000000001"]
    door.put(table, "a", exact)
    assert door("GetItem", TableName=table, Key=item("a"))["Item"] == item("a", exact)
    [result] = door.search(table, exact, ProjectionExpression="e")
    assert result == {"Item": {"e": {"L": numbers(["0.3", "33554432", "0.5"])}}, "Score": 0}


def test_a_condition_tests_the_hash_and_the_filters(door, compass):
    def keys(**where):
        return door.keys(compass, [0, 1, 0], "scoped", where=where)

    assert keys(tenant="ours") == ["same", "across", "away"]
    assert keys(tenant="theirs") == ["close"]
    assert keys(kind="odd", tenant="ours") == ["away"]
    assert keys(kind="odd", tenant="theirs") == []


def test_the_tables_own_partition_key_can_be_the_hash(door):
    table = door.create(index(SearchSchema=[SCHEMA[0] | {"AttributeName": "pk"}]))
    for pk, vector in COMPASS.items():
        door.put(table, pk, vector)
    assert [door.keys(table, [1, 1, 1], where={"pk": pk}) for pk in COMPASS] == [
        [pk] for pk in COMPASS]


def test_every_kind_of_write_is_seen_by_the_next_search(door):
    table = door.create(index(), index("scoped", SearchSchema=SCHEMA))

    def found():
        return door.keys(table, [1, 0, 0]), door.keys(
            table, [1, 0, 0], "scoped", where={"tenant": "t"})

    door.put(table, "a", [1, 0, 0])
    door("BatchWriteItem", RequestItems={
        table: [{"PutRequest": {"Item": item("b", [1, 1, 0], tenant="t")}}]})
    assert found() == (["a", "b"], ["b"])
    door("UpdateItem", TableName=table, Key=item("a"),
         UpdateExpression="SET tenant = :t, e[0] = :x",
         ExpressionAttributeValues={":t": {"S": "t"}, ":x": {"N": "-1"}})
    assert found() == (["b", "a"], ["b", "a"])
    door("TransactWriteItems", TransactItems=[
        {"Delete": {"TableName": table, "Key": item("b")}},
        {"Put": {"TableName": table, "Item": item("c", [0, 1, 0])}}])
    assert found() == (["c", "a"], ["a"])
    door("UpdateItem", TableName=table, Key=item("a"), UpdateExpression="REMOVE e")
    assert found() == (["c"], [])


def test_a_description_repeats_the_definition(door):
    given = index(SearchSchema=SCHEMA, Dimensions=4096, Projection={
        "ProjectionType": "INCLUDE", "NonKeyAttributes": ["note"]})
    table = door.describe(door.create(given))
    assert table["VectorIndexes"] == [given | {
        "IndexStatus": "ACTIVE", "ItemCount": 0, "IndexSizeBytes": 0,
        "IndexArn": table["TableArn"] + "/index/near"}]
    assert [each["AttributeName"] for each in table["AttributeDefinitions"]] == [
        "kind", "pk", "tenant"]
    assert "LocalSecondaryIndexes" not in table


PROVISIONED = {"BillingMode": "PROVISIONED",
               "ProvisionedThroughput": {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1}}


@pytest.mark.parametrize("body, message", [
    (definition(index(), **PROVISIONED),
     f"{INVALID}: Vector indexes are only supported for PAY_PER_REQUEST tables"),
    (definition(VectorIndexes=[index(SearchSchema=SCHEMA)]),
     f"{INVALID}: One element in SearchSchema is not defined in attribute definitions"),
    (definition(index(Dimensions=4097)),
     f"{INVALID}: Number of dimensions must be between 1 and 4096 inclusive."),
    (definition(index(Dimensions=2**32 + 3)), "between 1 and 4096 inclusive."),
    (definition(*(index(f"near{n}") for n in range(6))),
     f"{INVALID}: VectorIndex count exceeds the per-table limit of 5"),
    (definition(index(), index("other", Dimensions=2)),
     f"{INVALID}: Conflicting attribute definition for 'e'. All VectorIndexes on the same vector "
     "attribute must use the same dimensions."),
    (definition(index(Dimensions=0)), "Member must have value greater than or equal to 1"),
    (definition(index("no")), "Member must have length greater than or equal to 3"),
    (definition(index(), index()), "Duplicate index name: near"),
    (definition(index(attribute="pk")), "The vector attribute pk cannot also be a key or a filter"),
    (definition(index(SearchSchema=[SCHEMA[0], SCHEMA[0] | {"AttributeName": "kind"}])),
     "one HASH element, 18 INLINE_FILTER elements and no range key: near"),
])
def test_a_bad_definition_is_refused(door, body, message):
    assert door.refusal("CreateTable", **body).endswith(message)


def test_a_table_with_a_vector_index_stays_on_demand(door, compass):
    assert "PAY_PER_REQUEST" in door.refusal("UpdateTable", TableName=compass, **PROVISIONED)


@pytest.mark.parametrize("attributes, message", [
    ({"e": {"L": numbers([1, 2, 3, 4])}},
     f"{INVALID}. Invalid size for parameter e, Expected: 3, Actual: 4 IndexName: near"),
    ({"e": {"L": [*numbers([1, 2]), {"BOOL": True}]}},
     f"{INVALID}. Invalid type for parameter e[2], Expected: 32-bit floating point number, "
     "Actual: BOOL. IndexName: near"),
    ({"e": {"L": numbers([1, "1e39", 3])}},
     f"{INVALID}. Invalid type for parameter e[1], Expected: 32-bit floating point number, "
     "Actual: N. IndexName: near"),
    ({"e": {"NS": ["1", "2", "3"]}},
     f"{INVALID}. Invalid type for parameter e, Expected: 32-bit floating point number list "
     "IndexName: near"),
    ({"tenant": {"S": ""}},
     "One or more parameter values are not valid. A value specified for a secondary index key is "
     "not supported. The AttributeValue for a key attribute cannot contain an empty string value. "
     "IndexName: scoped, IndexKey: tenant"),
    ({"kind": {"N": "1"}},
     f"{INVALID}: Type mismatch for Index Key kind Expected: S Actual: N IndexName: scoped"),
])
def test_a_write_that_does_not_fit_is_refused(door, compass, attributes, message):
    assert door.refusal("PutItem", TableName=compass, Item=item("bad") | attributes) == message
    [(name, value)] = attributes.items()
    door.refusal("UpdateItem", TableName=compass, Key=item("bad"),
                 UpdateExpression=f"SET {name} = :v", ExpressionAttributeValues={":v": value})
    assert door("GetItem", TableName=compass, Key=item("bad")) == {}


def condition(text, value={"S": "ours"}):
    return {"IndexName": "scoped", "SearchConditionExpression": text,
            "ExpressionAttributeValues": {":v": value}}


BAD_COMPARATOR = (
    "Invalid SearchConditionExpression: Invalid comparator used in SearchConditionExpression")
BAD_VECTOR = ("Search vector contains invalid values. All values in the search vector must be a "
              "32-bit floating-point number attribute")


@pytest.mark.parametrize("change, message", [
    ({"TopK": 101}, "Provided TopK value '101' is out of valid range. The value must be between 1 "
     "and 100 inclusive"),
    ({"TopK": 0}, "Member must have value greater than or equal to 1"),
    ({"IndexName": "absent"}, "The table does not have the specified index: absent"),
    ({"SearchVector": numbers([1])},
     "Input search vector dimension 1 does not match vector index dimension 3"),
    ({"SearchVector": [{"L": numbers([1, 2, 3])}]}, BAD_VECTOR),
    ({"SearchVector": numbers([1, 2, "1e39"])}, BAD_VECTOR),
    ({"SearchVector": numbers([1, 2, "NaN"])}, BAD_VECTOR),
    ({"IndexName": "scoped"},
     "SearchConditionExpression must be provided when SearchSchema has a HASH key"),
    (condition("kind = :v"), "must test the HASH key of the SearchSchema: tenant"),
    (condition("tenant >= :v"), BAD_COMPARATOR),
    (condition("tenant = :v AND begins_with(kind, :v)"), BAD_COMPARATOR),
    (condition("tenant = :v OR kind = :v"),
     "Invalid operator used in SearchConditionExpression: OR"),
    (condition("tenant.part = :v"), "must compare a top-level attribute with a value"),
    (condition("tenant = :v AND :v = tenant"), "only one condition for each attribute"),
    (condition("tenant = :v", {"N": "1"}), "Condition parameter type does not match schema type"),
    (condition("note = :v"), "SearchConditionExpression must not contain any attributes that is "
     "not in SearchSchema. Invalid attribute: note"),
])
def test_a_bad_search_is_refused(door, compass, change, message):
    assert door.refusal("SearchVectors", **query(compass, [1, 0, 0]) | change).endswith(message)


def test_a_search_is_parsed_strictly(door):
    body = query("absent", [1])
    door.refusal("SearchVectors", "ResourceNotFoundException", **body)
    kinds = {"TableName": "a string", "IndexName": "a string", "SearchVector": "a sequence",
             "TopK": "i32"}
    for name, kind in kinds.items():
        bad = body | {name: None}
        assert door.refusal("SearchVectors", "SerializationException", **bad) == (
            f"invalid type: null, expected {kind} at line 1 column "
            f"{json.dumps(bad).index('null') + 4}")
    del body["TableName"]
    assert re.fullmatch(r"missing field `TableName` at line 1 column \d+",
                        door.refusal("SearchVectors", **body | {"IndexName": "no"}))


def test_only_a_search_reads_a_vector_index(door, compass):
    unsupported = "operation not supported on this index type"
    target = {"TableName": compass, "IndexName": "near"}
    assert door.refusal("Scan", **target) == f"Scan {unsupported}"
    assert door.refusal("Query", **target, KeyConditionExpression="pk = :a",
                        ExpressionAttributeValues={":a": {"S": "a"}}) == f"Query {unsupported}"
    select = f'SELECT e FROM "{compass}"'
    assert door.refusal("ExecuteStatement", Statement=select + '."near"') == f"Scan {unsupported}"
    assert door("ExecuteStatement", Statement=select + " WHERE pk = 'same'")["Items"] == [
        {"e": {"L": numbers(COMPASS["same"])}}]


def test_a_search_reports_bytes_and_no_units(door, compass):
    def consumed(detail):
        body = query(compass, [1, 0, 0], ReturnConsumedCapacity=detail)
        return door("SearchVectors", **body).get("ConsumedCapacity")

    assert consumed("TOTAL") == consumed("INDEXES") == {"VectorSearchRequestBytes": 1024}
    assert consumed("NONE") is None


def test_a_write_reports_the_entries_that_it_changes(door):
    table = door.create(index(), index("keys", projection="KEYS_ONLY"))

    def charged(*arguments, **strings):
        indexes = door.put(table, *arguments, **strings).get("VectorIndexes", {})
        return {name: cost["VectorWriteRequestBytes"] for name, cost in indexes.items()}

    assert door.put(table, "a", [1, 2, 3]) == {
        "TableName": table, "CapacityUnits": 1, "Table": {"CapacityUnits": 1},
        "VectorIndexes": {name: {"VectorWriteRequestBytes": 1024} for name in ("near", "keys")}}
    assert charged("a", [1, 2, 3]) == charged("plain") == {}
    entry = len("pk" + "a") + len("e") + 3 * 4 + len("pad")
    assert charged("a", [1, 2, 3], pad="x" * 2000) == {"near": entry + 2000}
    assert charged("a", [1, 2, 4], pad="x" * 2000) == {"near": entry + 2000, "keys": 1024}
    total = door("PutItem", TableName=table, Item=item("b", [1, 2, 3]),
                 ReturnConsumedCapacity="TOTAL")
    assert total["ConsumedCapacity"] == {"TableName": table, "CapacityUnits": 1}


def test_only_writes_count_a_vector_at_four_bytes_a_dimension(door):
    table = door.create(index())
    long = ["9" * 38] * 3
    charged = len("pk" + "a") + len("e") + 3 * 4 + len("pad")
    stored = charged - 3 * 4 + 3 + 3 * (1 + 20)
    assert door.put(table, "a", long, pad="x" * (1024 - charged))["CapacityUnits"] == 1
    assert door.put(table, "a", long, pad="x" * (1025 - charged))["CapacityUnits"] == 2

    door.put(table, "a", long, pad="x" * (4096 - charged))
    read = door("GetItem", TableName=table, Key=item("a"), ConsistentRead=True,
                ReturnConsumedCapacity="TOTAL")
    assert read["ConsumedCapacity"]["CapacityUnits"] == 5  # Of 1 KB each, by default.
    door.put(table, "a", long, pad="x" * (409_600 - stored))
    assert "Item size has exceeded" in door.refusal(
        "PutItem", TableName=table, Item=item("a", long, pad="x" * (409_601 - stored)))


def test_results_of_over_16_mb_are_refused(door):
    table = door.create(index())
    for n in range(43):
        door.put(table, f"{n:02}", [1, n, 0], pad="x" * 400_000)
    assert "more than 16 MB" in door.refusal("SearchVectors", **query(table, [1, 0, 0]))
    assert len(door.keys(table, [1, 0, 0], ProjectionExpression="pk")) == 43
    door("DeleteTable", TableName=table)


def test_an_added_index_goes_through_the_phases_and_can_be_removed(door):
    table = door.create()
    for pk, vector in COMPASS.items():
        door.put(table, pk, vector)
    door.put(table, "unfit", [1, 2])
    two = [{"Create": index()}, {"Create": index("other")}]
    assert "Only 1 online index" in door.refusal(
        "UpdateTable", "LimitExceededException", TableName=table, VectorIndexUpdates=two)

    def state_of(description):
        [near] = description["VectorIndexes"]
        return description["TableStatus"], near["IndexStatus"], near.get("Backfilling")

    added = door("UpdateTable", TableName=table, VectorIndexUpdates=two[:1])
    states = [state_of(added["TableDescription"])]
    wait_until(lambda: states.append(state_of(door.describe(table))) or states[-1][1] == "ACTIVE",
               "the index")
    assert [state for state, _ in itertools.groupby(states)] == [
        ("UPDATING", "CREATING", False), ("ACTIVE", "CREATING", True), ("ACTIVE", "ACTIVE", None)]
    assert door.keys(table, [0, 1, 0]) == list(COMPASS)
    assert door.describe(table)["VectorIndexes"][0]["ItemCount"] == len(COMPASS)
    door("UpdateItem", TableName=table, Key=item("unfit"), UpdateExpression="REMOVE note")

    removed = door("UpdateTable", TableName=table,
                   VectorIndexUpdates=[{"Delete": {"IndexName": "near"}}])
    assert state_of(removed["TableDescription"]) == ("ACTIVE", "DELETING", None)
    wait_until(lambda: "VectorIndexes" not in door.describe(table), "the index to go")
    assert door("Scan", TableName=table)["Count"] == len(COMPASS) + 1


def test_a_restore_keeps_the_indexes_that_its_override_names(door, compass):
    created = door("CreateBackup", TableName=compass, BackupName="kept")
    backup = created["BackupDetails"]["BackupArn"]

    def described():
        return door("DescribeBackup", BackupArn=backup)["BackupDescription"]

    wait_until(lambda: described()["BackupDetails"]["BackupStatus"] == "AVAILABLE", "the backup")
    saved = described()["SourceTableFeatureDetails"]["VectorIndexes"]
    assert saved[3] == index("scoped", SearchSchema=SCHEMA)

    def restored(**override):
        name = f"vectors{next(_numbers)}"
        door("RestoreTableFromBackup", BackupArn=backup, TargetTableName=name, **override)
        door.await_active(name)
        return name, [each["IndexName"] for each in door.describe(name).get("VectorIndexes", ())]

    assert restored()[1] == ["near", "straight", "dot", "scoped"]
    assert restored(VectorIndexOverride=[])[1] == []
    table, names = restored(VectorIndexOverride=saved[3:])
    assert names == ["scoped"]
    assert door.keys(table, [0, 1, 0], "scoped", where={"tenant": "theirs"}) == ["close"]
    assert "does not match" in door.refusal(
        "RestoreTableFromBackup", BackupArn=backup, TargetTableName="never",
        VectorIndexOverride=[index(DistanceFunction="EUCLIDEAN")])


def test_searches_follow_a_restore_to_a_time_a_rewind_and_a_backup_in_a_folder(
        door, roundel, tmp_path):
    table = door.create(index(), index("other"))
    roundel("table", "update", table, "--recovery", "1d")
    door.put(table, "a", [1, 0, 0])
    door.put(table, "b", [0, 1, 0])
    then = mark() / 1e6
    door("DeleteItem", TableName=table, Key=item("a"))
    door.put(table, "c", [1, 1, 0])

    door("RestoreTableToPointInTime", SourceTableName=table, TargetTableName=f"{table}_then",
         RestoreDateTime=then, VectorIndexOverride=[index()])
    door.await_active(f"{table}_then")
    assert len(door.describe(f"{table}_then")["VectorIndexes"]) == 1
    assert door.keys(f"{table}_then", [1, 0, 0]) == ["a", "b"]

    assert door.keys(table, [1, 0, 0]) == ["c", "b"]
    roundel("table", "rewind", table, "--to", f"{then:.6f}", "--yes")
    assert door.keys(table, [1, 0, 0]) == ["a", "b"]

    roundel("backup", "--to", tmp_path / "saved", "--table", f"{table}_then")
    door("DeleteTable", TableName=f"{table}_then")
    roundel("restore", "--from", tmp_path / "saved")
    assert door.keys(f"{table}_then", [1, 0, 0]) == ["a", "b"]


def test_a_copy_has_the_sources_indexes(door, dev, roundel, compass, tmp_path):
    roundel("copy", "copied", "--source-endpoint", f"http://{dev.http_address}",
            "--source-table", compass, "--state-dir", tmp_path,
            env=sdk_environment(dev.http_address) | {"ROUNDEL_ENDPOINT": dev.address})
    assert door.keys("copied", [0, 1, 0], "dot") == list(COMPASS)
    assert door.keys("copied", [0, 1, 0], "scoped", where={"tenant": "ours", "kind": "odd"}) == [
        "away"]


def test_an_import_fills_the_index_and_counts_the_items_that_do_not_fit(s3, owned, tmp_path):
    door = Door(owned(dev_server(tmp_path, "--nodes", 1)).set_variables(s3.env).start())
    bucket = s3.new_bucket()
    items = [item(pk, vector) for pk, vector in (COMPASS | {"unfit": [1]}).items()]
    s3.client.put_object(Bucket=bucket, Key="items", Body="\n".join(
        json.dumps({"Item": each}) for each in items).encode())
    table = definition(index())
    arn = door("ImportTable", S3BucketSource={"S3Bucket": bucket}, InputFormat="DYNAMODB_JSON",
               TableCreationParameters=table)["ImportTableDescription"]["ImportArn"]

    def job():
        return door("DescribeImport", ImportArn=arn)["ImportTableDescription"]

    wait_until(lambda: job()["ImportStatus"] != "IN_PROGRESS", "the import")
    assert (job()["ImportedItemCount"], job()["ErrorCount"]) == (len(COMPASS), 1)
    assert job()["TableCreationParameters"]["VectorIndexes"] == [index()]
    assert door.keys(table["TableName"], [0, 1, 0]) == list(COMPASS)


def test_the_command_line_defines_searches_and_reports(roundel):
    roundel("table", "create", "sounds", "--hash", "title:S",
            "--vector-index", "near,vector=e:2,distance=euclidean,filter=genre:S")
    roundel("put", "sounds", '{"title": "a", "genre": "soul", "e": [0, 0]}')
    roundel("put", "sounds", '{"title": "b", "genre": "jazz", "e": [3, 4]}')

    def search(*arguments, **more):
        return roundel("search", "sounds", *arguments, **more).stdout.splitlines()

    assert search("near", "[3, 4]", "--projection", "title") == [
        '{"score":0,"item":{"title":"b"}}', '{"score":5,"item":{"title":"a"}}']
    assert search("near", "-", "--where", '{"genre": "soul"}', stdin="[3, 4]\n") == [
        '{"score":5,"item":{"genre":"soul","title":"a"}}']
    for bad in ('["3", 4]', "[3, 1e39]", '[1], "x": [2]', "{}"):
        assert "JSON array" in roundel("search", "sounds", "near", bad, check=False).stderr

    roundel("table", "update", "sounds", "--add-vector-index", "late,vector=e:2", "--wait")
    assert len(search("late", "[1, 0]", "--top", 1)) == 1
    assert "e (2 dimensions, cosine)" in roundel("table", "describe", "sounds").stdout
    near = json.loads(roundel("table", "describe", "sounds", "--json").stdout)["indexes"][0]
    assert near.items() >= {"kind": "vector", "vector": "e", "dimensions": 2, "items": 2,
                            "distance": "euclidean", "filters": ["genre:S"]}.items()
    wait_until(lambda: re.search(r"sounds/near +\S+ +[12] +0 .* ready", roundel("status").stdout),
               "the status to show the index")


def test_searches_over_grpc_stay_exact_through_a_kill(cluster):
    stub = connect(cluster.routers[0])
    near = api.Index(index_name="near", kind=api.INDEX_KIND_VECTOR, vector={
        "attribute": "e", "dimensions": 8, "distance": api.VECTOR_DISTANCE_EUCLIDEAN})
    table = create_table(stub, indexes=[near])
    dice = random.Random(1)
    vectors = {str(n): [dice.randrange(1000) for _ in range(8)] for n in range(100)}
    for pk, vector in vectors.items():
        cost = stub.PutItem(api.PutItemRequest(
            table_name=table, item=to_item({"pk": pk, "e": vector}))).consumed_capacity
    assert [(part.is_vector, part.units, part.bytes) for part in cost.indexes] == [(True, 0, 1024)]

    def search(vector):
        return stub.SearchVectors(api.SearchVectorsRequest(
            table_name=table, index_name="near", search_vector=vector, top_k=10)).results

    def check():
        for target in dice.sample(list(vectors.values()), 5):
            nearest = sorted(vectors, key=lambda pk: math.dist(vectors[pk], target))[:10]
            assert [from_item(result.item)["pk"] for result in search(target)] == nearest

    check()
    with fails("ValidationException", "invalid values"):
        search([math.nan] * 8)
    cluster.leader().kill()
    check()
    wait_until(lambda: sum(each["vectors"] for each in cluster.status()["vector_indexes"]
                           if each["state"] == "ready") == 100, "the survivors to hold them all")
    check()
