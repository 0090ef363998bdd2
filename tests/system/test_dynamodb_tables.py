"""The JSON protocol's operations on tables, sent raw so that no SDK checks a request first."""

import itertools
import time
import uuid

import pytest

from http_harness import RawConnection, request
from local_cluster import wait_until

ARN = "arn:aws:dynamodb:us-east-1:123456789012:table/"
ON_DEMAND = {"BillingMode": "PAY_PER_REQUEST"}
_numbers = itertools.count(1)


def attributes(**types):
    return [{"AttributeName": name, "AttributeType": kind} for name, kind in types.items()]


def key(partition, sort=""):
    """Each side is the attributes' names, which have one letter."""
    return [{"AttributeName": name, "KeyType": role}
            for names, role in ((partition, "HASH"), (sort, "RANGE")) for name in names]


def index(name, partition="a", sort="", projection="ALL", include=None, **more):
    return {"IndexName": name, "KeySchema": key(partition, sort), **more,
            "Projection": {"ProjectionType": projection, "NonKeyAttributes": include}}


def including(name, count):
    return index(name, projection="INCLUDE", include=[f"extra{i}" for i in range(count)])


def rates(reads, writes):
    return {"ProvisionedThroughput": {"ReadCapacityUnits": reads, "WriteCapacityUnits": writes}}


def provisioned(reads, writes):
    return {"BillingMode": "PROVISIONED", **rates(reads, writes)}


def ceilings(reads, writes):
    both = {"MaxReadRequestUnits": reads, "MaxWriteRequestUnits": writes}
    return {"OnDemandThroughput": {k: units for k, units in both.items() if units is not None}}


def warm(reads, writes, **more):
    return {"WarmThroughput": {"ReadUnitsPerSecond": reads, "WriteUnitsPerSecond": writes, **more}}


def rates_of(described):
    units = described["ProvisionedThroughput"]
    return units["ReadCapacityUnits"], units["WriteCapacityUnits"]


def tags(**pairs):
    return [{"Key": name, "Value": value} for name, value in pairs.items()]


def with_global(*indexes):
    return {"AttributeDefinitions": attributes(p="S", a="S"), "GlobalSecondaryIndexes": indexes}


def with_local(*indexes):
    return {"AttributeDefinitions": attributes(p="S", s="S", a="S"), "KeySchema": key("p", "s"),
            "LocalSecondaryIndexes": indexes}


def updates(*actions, **types):
    return {"GlobalSecondaryIndexUpdates": actions,
            "AttributeDefinitions": attributes(**types) or None}


def removal(name):
    return {"Delete": {"IndexName": name}}


def rerating(name, **given):
    return {"Update": {"IndexName": name, **given}}


class Table:
    """A name that no table has yet, and requests about it."""

    def __init__(self, connection):
        self._connection = connection
        self.name = f"control{next(_numbers)}"
        self.arn = ARN + self.name

    def send(self, operation, given):
        body = {"ResourceArn": self.arn} if "Resource" in operation else {"TableName": self.name}
        if operation == "CreateTable":
            body |= {"AttributeDefinitions": attributes(p="S"), "KeySchema": key("p"), **ON_DEMAND}
        return self._connection.call(request(operation, body | given))

    def call(self, operation, **given):
        response = self.send(operation, given)
        assert response.status == 200, response.body
        return response.json

    def fails(self, operation, cause, error="ValidationException", **given):
        response = self.send(operation, given)
        assert response.outcome == (400, error), response.body
        assert cause in response.json.get("message", response.json.get("Message"))

    def create(self, **given):
        return self.call("CreateTable", **given)["TableDescription"]

    def update(self, **given):
        return self.call("UpdateTable", **given)["TableDescription"]

    def describe(self):
        return self.call("DescribeTable")["Table"]

    def await_indexes(self, *names):
        def settled():
            found = self.describe().get("GlobalSecondaryIndexes", [])
            return [(i["IndexName"], i["IndexStatus"]) for i in found] == [
                (name, "ACTIVE") for name in names]
        wait_until(settled, f"the indexes to be {names}")


@pytest.fixture
def table(dev):
    with RawConnection(dev) as connection:
        yield Table(connection)


def test_a_description_is_complete(table):
    created = table.create(
        AttributeDefinitions=attributes(s="N", p="S", b="B", a="S"), KeySchema=key("p", "s"),
        LocalSecondaryIndexes=[index("near", "p", "a", "KEYS_ONLY")],
        GlobalSecondaryIndexes=[index("far", "ab", "s", "INCLUDE", ["x"], **ceilings(7, None))],
        TableClass="STANDARD_INFREQUENT_ACCESS", DeletionProtectionEnabled=True,
        StreamSpecification={"StreamEnabled": False}, SSESpecification={"Enabled": False},
        **ceilings(10, 20), **warm(13000, None))
    born = created["CreationDateTime"]
    assert abs(born - time.time()) < 3600 and uuid.UUID(created["TableId"]).version == 4
    unprovisioned = {"ProvisionedThroughput": {
        "NumberOfDecreasesToday": 0, "ReadCapacityUnits": 0, "WriteCapacityUnits": 0}}
    assert created == table.describe() == {
        "TableName": table.name, "TableArn": table.arn, "TableId": created["TableId"],
        "TableStatus": "ACTIVE", "CreationDateTime": born, "TableSizeBytes": 0, "ItemCount": 0,
        "AttributeDefinitions": attributes(a="S", b="B", p="S", s="N"), "KeySchema": key("p", "s"),
        "BillingModeSummary": {**ON_DEMAND, "LastUpdateToPayPerRequestDateTime": born},
        "TableClassSummary": {"TableClass": "STANDARD_INFREQUENT_ACCESS"},
        "DeletionProtectionEnabled": True,
        **unprovisioned, **ceilings(10, 20), **warm(13000, 4000, Status="ACTIVE"),
        "LocalSecondaryIndexes": [{
            "IndexName": "near", "IndexArn": table.arn + "/index/near", "KeySchema": key("p", "a"),
            "Projection": {"ProjectionType": "KEYS_ONLY"}, "IndexSizeBytes": 0, "ItemCount": 0}],
        "GlobalSecondaryIndexes": [{
            **index("far", "ab", "s", "INCLUDE", ["x"]), "IndexArn": table.arn + "/index/far",
            "IndexStatus": "ACTIVE", "IndexSizeBytes": 0, "ItemCount": 0,
            **unprovisioned, **ceilings(7, None), **warm(12000, 4000, Status="ACTIVE")}]}


def test_items_and_entries_are_counted(table):
    table.create(**with_global(index("sparse", projection="KEYS_ONLY")))
    for name in "0123456789":
        indexed = {"a": {"S": name}} if name < "3" else {}
        table.call("PutItem", Item={"p": {"S": name}, "more": {"S": "123456"}, **indexed})
    described = table.describe()
    assert (described["ItemCount"], described["TableSizeBytes"]) == (10, 10 * 12 + 3 * 2)
    entries = described["GlobalSecondaryIndexes"][0]
    assert (entries["ItemCount"], entries["IndexSizeBytes"]) == (3, 3 * 4)


BAD_DEFINITIONS = [
    ("The parameter 'TableName' is required", {"TableName": None, "KeySchema": []}),
    ("1 validation error detected: Value 'ab' at", {"TableName": "ab", "KeySchema": []}),
    ("2 validation errors detected", {"KeySchema": None, "BillingMode": "FREE"}),
    ("Value '[]' at 'keySchema'", {"KeySchema": []}),
    ("keyType=RANGE)]' at 'keySchema' failed", {"KeySchema": key("p", "ab")}),
    ("must both be specified", {"BillingMode": None}),
    ("Neither ReadCapacityUnits nor", rates(1, 1)),
    ("Value '0' at 'provisionedThroughput.readCapacityUnits'", provisioned(0, 1)),
    ("WriteCapacityUnits is out of bounds", provisioned(1, 10**12 + 1) | {"KeySchema": key("z")}),
    ("MaxWriteRequestUnits for OnDemandThroughput cannot", provisioned(1, 1) | ceilings(None, 5)),
    ("outside of valid range", ceilings(0, 5)),
    ("lower than initial throughput for OnDemand", warm(12000, -1)),
    ("Some index key attribute have no definition", {"KeySchema": key("p", "s")}),
    ("Keys: [z], AttributeDefinitions: [p]", {"KeySchema": key("z")}),
    ("have the same name", with_local() | {"KeySchema": key("p", "p")}),
    ("first KeySchemaElement is not a HASH", {"KeySchema": key("", "p")}),
    ("second KeySchemaElement is not a RANGE", with_local() | {"KeySchema": key("ps")}),
    ("does not exactly match", {"AttributeDefinitions": attributes(p="S", a="S")}),
    ("AttributeDefinitions: [p, a], keys used: [p]", with_global(index("one", "p"))),
    ("Attribute Name is duplicated: p", with_global(index("one", "p"))
     | {"AttributeDefinitions": attributes(p="S") + attributes(p="N")}),
    ("List of LocalSecondaryIndexes is empty", with_local()),
    ("Table KeySchema does not have a range key",
     with_local(index("one", "p", "z")) | {"KeySchema": key("p")}),
    ("does not have a range key for index: one", with_local(index("one", "p"))),
    ("index hash key: a, table hash key: p", with_local(index("one", "a", "s"))),
    ("per-table limit of 5", with_local(*(index(f"i_{i}", "p", "a") for i in range(6)))),
    ("List of GlobalSecondaryIndexes is empty", with_global()),
    ("at 'globalSecondaryIndexes.2.member.indexName'", with_global(index("one"), index("2"))),
    ("Unknown ProjectionType: null", with_global(index("one", projection=None))),
    ("is ALL, but NonKeyAttributes is specified", with_global(index("one", include=["x"]))),
    ("NonKeyAttributes is not specified", with_global(index("one", projection="INCLUDE"))),
    ("Duplicate element in NonKeyAttributes: x",
     with_global(index("one", projection="INCLUDE", include=["x", "x"]))),
    ("less than or equal to 20", with_global(including("one", 21))),
    ("projected attributes:102", with_global(*(including(f"i_{i}", 17) for i in range(6)))),
    ("per-table limit of 20", with_global(*(index(f"i_{i}") for i in range(21)))),
    ("Duplicate index name: one",
     with_local(index("one", "p", "a")) | {"GlobalSecondaryIndexes": [index("one")]}),
    ("should not be specified for index: one", with_global(index("one", **rates(1, 1)))),
    ("is not specified for index: one", with_global(index("one")) | provisioned(1, 1)),
    ("maximum allowed number of HASH", with_global(index("one", "abcde"))
     | {"AttributeDefinitions": attributes(**dict.fromkeys("pabcde", "S"))}),
    ("must precede RANGE", with_local() | {
        "LocalSecondaryIndexes": None,
        "GlobalSecondaryIndexes": [index("one", KeySchema=key("a", "s") + key("p"))]}),
    ("Invalid table-class", {"TableClass": "COLD"}),
    ("cannot be prefixed with aws:", {"Tags": tags(**{"aws:own": ""})}),
    ("UpdateViewType is required", {"StreamSpecification": {"StreamEnabled": True}}),
    ("roundel encryption new-key", {"SSESpecification": {"Enabled": True}}),
    ("roundel encryption new-key", {"SSESpecification": {"KMSMasterKeyId": "alias/mine"}}),
    ("it has no Statement", {"ResourcePolicy": "{}"}),
]


def test_a_bad_definition_is_refused_for_its_first_fault(table):
    for cause, definition in BAD_DEFINITIONS:
        table.fails("CreateTable", cause, **definition)
    table.fails("DescribeTable", f"Table: {table.name} not found", "ResourceNotFoundException")


def test_rates_change_within_the_billing_mode(table):
    table.create(**provisioned(5, 5), **with_global(index("far", **rates(2, 2))))
    for cause, change in [
        ("At least one of", {}),
        ("for the table will not change", provisioned(5, 5)),
        ("for the index far will not change", updates(rerating("far", **rates(2, 2)))),
        ("must be specified when BillingMode is PROVISIONED", {"BillingMode": "PROVISIONED"}),
        ("cannot be specified when the table BillingMode is PROVISIONED", ceilings(5, 5)),
        ("decreasing WarmThroughput", warm(4, 5)),
        ("must be specified for index: far", updates(rerating("far"))),
        ("must be specified for index: new", updates({"Create": index("new")}, a="S")),
        ("ReplicaUpdates is not supported", {"ReplicaUpdates": [{}]}),
    ]:
        table.fails("UpdateTable", cause, **change)

    assert "LastDecreaseDateTime" not in table.update(**rates(9, 5))["ProvisionedThroughput"]
    lowered = table.update(**rates(1, 5), **updates(rerating("far", **rates(3, 4))))
    assert rates_of(lowered) == (1, 5) and rates_of(lowered["GlobalSecondaryIndexes"][0]) == (3, 4)
    history = lowered["ProvisionedThroughput"]
    assert history["LastDecreaseDateTime"] > 0 and history["LastIncreaseDateTime"] > 0
    assert history["NumberOfDecreasesToday"] == 1
    assert lowered["WarmThroughput"]["ReadUnitsPerSecond"] == 9
    assert table.update(SSESpecification={"Enabled": False})["TableName"] == table.name


def test_indexes_follow_the_billing_mode(table):
    table.create(**provisioned(5, 5), **with_global(index("far", **rates(2, 2))))
    switched = table.update(**ON_DEMAND, **ceilings(10, 20))
    assert rates_of(switched) == rates_of(switched["GlobalSecondaryIndexes"][0]) == (0, 0)
    assert table.update(**ON_DEMAND) == switched
    assert table.update(**ceilings(-1, None)) == switched | ceilings(-1, 20)
    assert table.describe() == switched | ceilings(None, 20)
    table.update(**ceilings(None, -1))
    assert "OnDemandThroughput" not in table.describe()
    table.fails("UpdateTable", "Neither ReadCapacityUnits nor", **rates(1, 1))
    table.fails("UpdateTable", "only Updates for index", **updates(rerating("far", **rates(1, 1))))

    table.fails("UpdateTable", "must be specified for index: far", **provisioned(1, 2))
    assert table.describe()["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    back = table.update(**provisioned(1, 2), **updates(rerating("far", **rates(3, 4))))
    assert rates_of(back) == (1, 2) and rates_of(back["GlobalSecondaryIndexes"][0]) == (3, 4)


def test_global_indexes_come_and_go(table):
    table.create(**with_local(index("near", "p", "a")))
    added = table.update(**updates({"Create": index("far", "b")}, b="N", p="N", unused="S"))
    assert added["AttributeDefinitions"] == attributes(a="S", b="N", p="S", s="S")
    [creating] = added["GlobalSecondaryIndexes"]
    assert (creating["IndexStatus"], creating["Backfilling"]) == ("CREATING", True)
    table.await_indexes("far")

    create = {"Create": index("new", "b")}
    for cause, change in [
        ("already exists", updates({"Create": index("near")}, a="S")),
        ("AttributeDefinitions is not specified for index: new", updates(create)),
        ("Keys: [b], AttributeDefinitions: [a]", updates(create, a="S")),
        ("cannot be redefined", updates(create, b="S")),
        ("not a GlobalSecondaryIndex: near", updates(removal("near"))),
        ("Only one global secondary index update", updates(removal("far"), removal("far"))),
        ("must not be null", updates({})),
        ("Only one global secondary index action", updates(create | removal("far"), b="N")),
        ("specified for index: new when", updates({"Create": index("new", **rates(1, 1))}, a="S")),
    ]:
        table.fails("UpdateTable", cause, **change)
    table.fails("UpdateTable", "Index gone", "ResourceNotFoundException",
                **updates(removal("gone")))
    table.fails("UpdateTable", "Only 1 online index", "LimitExceededException",
                **updates(create, removal("far"), b="N"))

    [deleting] = table.update(**updates(removal("far")))["GlobalSecondaryIndexes"]
    assert deleting["IndexStatus"] == "DELETING"
    table.await_indexes()
    assert table.describe()["AttributeDefinitions"] == attributes(a="S", p="S", s="S")


def test_limits_hold_for_the_table_that_would_result(table):
    table.create(**with_global(*(including(f"i_{i}", 5) for i in range(19))))
    table.fails("UpdateTable", "projected attributes:101",
                **updates({"Create": including("last", 6)}, a="S"))
    table.update(**updates({"Create": including("last", 5)}, a="S"))
    table.fails("UpdateTable", "per-table limit of 20", "LimitExceededException",
                **updates({"Create": index("more")}, a="S"))


def test_the_catalog_fills_up_before_it_outgrows_a_message(make_dev):
    names = [f"{i:0255}" for i in range(20)]
    bulky = with_global(*(index(f"i_{i}", projection="INCLUDE", include=names) for i in range(5)))
    bulky["Tags"] = tags(**{f"k{i}": "v" * 250 for i in range(40)})
    with RawConnection(make_dev()) as connection:
        tables = [Table(connection) for _ in range(300)]
        made = list(itertools.takewhile(
            lambda table: table.send("CreateTable", bulky).status == 200, tables))
        assert 200 < len(made) < 300
        tables[-1].fails("CreateTable", "all tables", "LimitExceededException", **bulky)
        made[0].call("DeleteTable")
        tables[-1].create(**bulky)


def test_a_protected_table_stays(table):
    table.create(DeletionProtectionEnabled=True)
    table.fails("CreateTable", table.name, "ResourceInUseException")
    table.fails("DeleteTable", "protected against deletion")
    table.update(TableName=table.arn, DeletionProtectionEnabled=False)
    assert table.call("DeleteTable")["TableDescription"]["TableStatus"] == "DELETING"
    table.fails("DeleteTable", table.name, "ResourceNotFoundException")


def test_tags(table):
    table.fails("ListTagsOfResource", table.arn, "ResourceNotFoundException")
    table.fails("TagResource", "denied", "AccessDeniedException", Tags=tags(a=""),
                ResourceArn=table.arn.replace("123456789012", "210987654321"))
    table.create(Tags=tags(c="3", a="1"))
    table.call("TagResource", Tags=tags(b="", a="été"))
    table.call("UntagResource", TagKeys=["c", "never"])

    for cause, bad in [
        ("Atleast one Tag", []),
        ("Key: null", [{"Value": ""}]),
        ("Value: null", [{"Key": "k"}]),
        ("Duplicate Tag Key found k", tags(k="1") + tags(k="2")),
        ("Tag Key provided is invalid", tags(**{"k" * 129: ""})),
        ("Tag Value provided is invalid", tags(k="a#b")),
        ("Number of Tags exceed", tags(**{f"k{i}": "" for i in range(49)})),
        ("Tag set size", tags(**{f"k{i}": "v" * 256 for i in range(40)})),
    ]:
        table.fails("TagResource", cause, Tags=bad)
    table.fails("ListTagsOfResource", "must start with 'arn:'", ResourceArn=table.name)
    for suffix, cause in [("!", "Invalid TableArn"), ("/index/far", "only table or stream"),
                          ("/backup/1", "not a DynamoDB resource"), ("/stream/1", "not supported")]:
        table.fails("ListTagsOfResource", cause, ResourceArn=table.arn + suffix)
    table.fails("ListTagsOfResource", "Access is denied", "AccessDeniedException",
                ResourceArn="arn:aws:s3:::table/" + table.name)
    assert table.call("ListTagsOfResource") == {"Tags": tags(a="été", b="")}


def test_tables_are_listed_in_pages(table):
    names = [table.create(TableName=f"{table.name}.{part}")["TableName"] for part in "ab"]
    assert table.call("ListTables", ExclusiveStartTableName=table.name, Limit=1) == {
        "TableNames": names[:1], "LastEvaluatedTableName": names[0]}
    table.fails("ListTables", "Value '101' at 'limit'", Limit=101)


def test_what_tools_ask_on_the_side(table):
    table.fails("DescribeTimeToLive", table.name, "ResourceNotFoundException")
    table.fails("DescribeContinuousBackups", table.name, "TableNotFoundException")
    table.create()
    assert table.call("DescribeTimeToLive") == {
        "TimeToLiveDescription": {"TimeToLiveStatus": "DISABLED"}}
    backups = table.call("DescribeContinuousBackups")["ContinuousBackupsDescription"]
    assert backups["PointInTimeRecoveryDescription"] == {"PointInTimeRecoveryStatus": "DISABLED"}
    assert table.call("DescribeEndpoints")["Endpoints"][0]["Address"] == "roundel"
    limit = table.call("DescribeLimits")["TableMaxReadCapacityUnits"]
    assert rates_of(table.update(**provisioned(limit, 1))) == (limit, 1)
    table.fails("UpdateTable", "out of bounds", **rates(limit + 1, 1))
