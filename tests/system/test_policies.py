"""IAM policies on keys, tables and streams, and the expiry and last use of keys."""

import itertools
import json
import time

import pytest

from harness import api, fails
from local_cluster import wait_until
from operation_needs import TABLE
from secure_harness import Key, bearer
from secured_server import DENIED, secured_server, tenant_policy

SECRET = "not-for-acme"
NAMES = (f"ruled-{number}" for number in itertools.count())


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def allow(action="dynamodb:*", resource="*", **more):
    return {"Effect": "Allow", "Action": action, "Resource": resource} | more


def deny(action="dynamodb:*", resource="*", **more):
    return allow(action, resource, **more) | {"Effect": "Deny"}


def arn(resource):
    return f"arn:aws:dynamodb:us-east-1:123456789012:table/{resource}"


def key_of(tenant):
    return {"pk": {"S": tenant}, "sk": {"S": "1"}}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with secured_server(tmp_path_factory.mktemp("policies")) as server:
        yield server


@pytest.fixture
def table(secured):
    """Its items are acme's and a rival's, and have an attribute that is for neither."""
    name = next(NAMES)
    keys = [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}]
    secured.call(
        "CreateTable", door="http", TableName=name, BillingMode="PAY_PER_REQUEST", KeySchema=keys,
        AttributeDefinitions=[{"AttributeName": each, "AttributeType": "S"}
                              for each in ("pk", "sk", "v")],
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"},
        GlobalSecondaryIndexes=[{"IndexName": "by-v", "Projection": {"ProjectionType": "ALL"},
                                 "KeySchema": [{"AttributeName": "v", "KeyType": "HASH"}]}])
    for tenant, value in (("acme", "own"), ("rival", SECRET)):
        secured.call("PutItem", door="http", TableName=name,
                     Item=key_of(tenant) | {"v": {"S": value}, "notes": {"S": SECRET}})
    return name


def http(secured, key, operation, **request):
    return secured.doors["http"].call(key, operation, request)


def tenant_of(secured, table):
    document = json.loads(json.dumps(tenant_policy()).replace(TABLE, table))
    return secured.key_with(document, "acme")


def requests_about(table, tenant):
    """What a tenant may do with its own item."""
    named, key = {"TableName": table}, key_of(tenant)
    read = {"Key": key, "ProjectionExpression": "v"}
    update = named | {"Key": key, "UpdateExpression": "SET v = :v",
                      "ExpressionAttributeValues": {":v": {"S": "own"}}}
    where = f"WHERE pk = '{tenant}' AND sk = '1'"
    select = {"Statement": f'SELECT v FROM "{table}" {where}'}
    return [
        ("GetItem", named | read),
        ("GetItem", named | {"Key": key, "AttributesToGet": ["v"]}),
        ("Query", named | {"KeyConditionExpression": "#p = :p", "ProjectionExpression": "v",
                           "ExpressionAttributeNames": {"#p": "pk"},
                           "ExpressionAttributeValues": {":p": key["pk"]}}),
        ("Query", named | {"AttributesToGet": ["v"], "KeyConditions": {
            "pk": {"ComparisonOperator": "EQ", "AttributeValueList": [key["pk"]]}}}),
        ("BatchGetItem", {"RequestItems": {table: {
            "Keys": [key_of("acme") | {"sk": {"S": "2"}}, key], "ProjectionExpression": "v"}}}),
        ("TransactGetItems", {"TransactItems": [{"Get": named | read}]}),
        ("UpdateItem", update | {"ReturnValues": "UPDATED_OLD"}),
        ("TransactWriteItems", {"TransactItems": [{"Update": update}]}),
        ("TransactWriteItems", {"TransactItems": [{"ConditionCheck": named | {
            "Key": key, "ConditionExpression": "attribute_exists(v)"}}]}),
        ("ExecuteStatement", select),
        ("ExecuteStatement", {"Statement": f"SELECT v FROM \"{table}\" WHERE "
                                           "(pk = 'acme' AND sk = '2') OR (pk IN [?] AND sk = '1')",
                              "Parameters": [key["pk"]]}),
        ("ExecuteStatement", {"Statement": f"UPDATE \"{table}\" SET v = 'own' {where}"}),
        ("BatchExecuteStatement", {"Statements": [select]}),
        ("ExecuteTransaction", {"TransactStatements": [select]}),
    ]


def test_a_tenant_reaches_its_own_items_and_no_others(secured, table):
    key = tenant_of(secured, table)
    for operation, request in requests_about(table, "acme"):
        error, answer = http(secured, key, operation, **request)
        assert error is None and SECRET not in json.dumps(answer), (request, answer)
    for operation, request in requests_about(table, "rival"):
        assert http(secured, key, operation, **request)[0] == DENIED, request


def test_a_tenant_finds_no_way_to_an_attribute_or_round_its_keys(secured, table):
    own = {"TableName": table, "Key": key_of("acme")}
    values = {"ExpressionAttributeValues": {":v": {"S": "acme"}}}
    query = {"TableName": table, "KeyConditionExpression": "pk = :v"} | values
    failing = own | {"ConditionExpression": "attribute_not_exists(v)",
                     "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
    where = "WHERE pk = 'acme' AND sk = '1'"
    ways = [
        ("GetItem", own),
        ("GetItem", own | {"ProjectionExpression": "#n.x",
                           "ExpressionAttributeNames": {"#n": "notes"}}),
        ("Query", query),
        ("Query", query | {"Select": "COUNT"}),
        ("Query", query | {"ProjectionExpression": "v", "FilterExpression": "size(notes) > :v"}),
        ("Query", query | {"ProjectionExpression": "v", "IndexName": "by-v",
                           "KeyConditionExpression": "v = :v"}),
        ("Scan", {"TableName": table, "ProjectionExpression": "v"}),
        ("BatchGetItem", {"RequestItems": {table: {"Keys": [key_of("acme")]}}}),
        ("TransactGetItems", {"TransactItems": [{"Get": own}]}),
        ("UpdateItem", own | {"UpdateExpression": "SET v = if_not_exists(notes, :v)"} | values),
        ("UpdateItem", own | {"AttributeUpdates": {"notes": {"Action": "DELETE"}}}),
        ("UpdateItem", own | {"ReturnValues": "ALL_NEW"}),
        ("UpdateItem", failing),
        ("DeleteItem", own | {"ReturnValues": "ALL_OLD"}),
        ("DeleteItem", own | {"Expected": {"notes": {"Value": {"S": "guess"}}}}),
        ("PutItem", {"TableName": table, "Item": key_of("acme") | {"notes": {"S": "x"}}}),
        ("TransactWriteItems", {"TransactItems": [{"ConditionCheck": failing}]}),
        ("ExecuteStatement", {"Statement": f"UPDATE \"{table}\" SET v = 1 {where} AND v = 2",
                              "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}),
        *(("ExecuteStatement", {"Statement": text}) for text in (
            f'SELECT * FROM "{table}" {where}',
            f'SELECT notes FROM "{table}" {where}',
            f'SELECT v FROM "{table}"',
            f"SELECT v FROM \"{table}\" WHERE pk = 'acme' OR sk = '1'",
            f"SELECT v FROM \"{table}\" WHERE NOT pk = 'acme'",
            f"SELECT v FROM \"{table}\" WHERE pk >= 'acme'",
            f"SELECT v FROM \"{table}\".\"by-v\" WHERE v = 'acme'",
            f"SELECT v FROM \"{table}\" {where} AND begins_with(notes, 'n')",
            f'DELETE FROM "{table}" {where} RETURNING ALL OLD *',
            f"INSERT INTO \"{table}\" VALUE {{'pk': 'rival', 'sk': '2'}}")),
    ]
    key = tenant_of(secured, table)
    for operation, request in ways:
        assert http(secured, key, operation, **request)[0] == DENIED, request


def test_leading_keys_confine_even_a_key_that_may_do_anything(secured, table):
    confined = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": "acme"}}
    key = secured.key_with(policy(allow("*", Condition=confined)))
    [backup] = secured.call("CreateBackup", table_names=[table], backup_name="all")["backups"]
    named, copy = {"table_name": table}, {"target_table_name": "copy"}
    own = {"attributes": {"pk": {"s": "acme"}, "sk": {"s": "1"}}}
    assert secured.doors["unary"].call(key, "GetItem", named | {"key": own})[0] is None
    for operation, request in [
        ("Scan", named), ("ReadTableAt", named), ("PreviewRewind", named), ("DescribeLoad", named),
        ("ExportTableToPointInTime", named), ("Subscribe", {"stream": named}),
        ("RewindTables", {"table_names": [table]}),
        ("ReadBackup", {"backup_id": backup["backup_id"]}),
        ("RestoreTableFromBackup", {"backup_id": backup["backup_id"]} | copy),
        ("RestoreTableToPointInTime", {"source_table_name": table} | copy),
    ]:
        assert secured.doors["unary"].call(key, operation, request)[0] == DENIED, operation


def test_a_refusal_names_the_action_and_the_resource(secured, table):
    key = secured.key_with(policy(allow(), deny("dynamodb:Query", arn("*/index/*"))), "app")
    _, answer = http(secured, key, "Query", TableName=table, IndexName="by-v")
    assert answer["message"] == (
        "User: arn:aws:iam::123456789012:user/app is not authorized to perform: dynamodb:Query on "
        f"resource: {arn(table)}/index/by-v with an explicit deny in an identity-based policy")
    assert secured.doors["unary"].call(key, "ListKeys", {})[1].endswith(
        "roundel:ListKeys on resource: * because no identity-based policy allows the "
        "roundel:ListKeys action")


def test_each_thing_that_a_change_sets_needs_its_own_action(secured, table):
    updater = secured.key_with(policy(allow(["dynamodb:UpdateTable", "dynamodb:CreateTable"])))
    tagger = secured.key_with(policy(allow(["dynamodb:TagResource", "dynamodb:ListTagsOf*"])))
    tags = {"ResourceArn": arn(table), "Tags": [{"Key": "k", "Value": "v"}]}
    assert [http(secured, key, "TagResource", **tags)[0] for key in (updater, tagger)] == [
        DENIED, None]
    assert http(secured, tagger, "ListTagsOfResource", ResourceArn=arn(table))[0] is None
    assert http(secured, tagger, "DescribeTable", TableName=table)[0] == DENIED
    new = {"table_name": "unmade", "partition_key": {"name": "pk", "type": 1}}
    for key, operation, request in [
        (updater, "CreateTable", new | {"tags": {"k": "v"}}),
        (updater, "CreateTable", new | {"resource_policy": json.dumps(policy())}),
        (tagger, "UpdateTable", {"table_name": table, "deletion_protection": False}),
    ]:
        assert secured.doors["unary"].call(key, operation, request)[0] == DENIED, request


@pytest.mark.parametrize("door", ["http", "unary", "console"])
def test_conditions_on_the_caller_and_the_table(secured, table, door):
    secured.call("TagResource", door="http", ResourceArn=arn(table),
                 Tags=[{"Key": "team", "Value": "shop"}])
    for operator, name, true, false in [
        ("IpAddress", "aws:SourceIp", "127.0.0.0/8", "10.0.0.0/8"),
        ("Bool", "aws:SecureTransport", True, False),
        ("DateGreaterThan", "aws:CurrentTime", "2020-01-01", "2999-01-01"),
        ("StringEquals", "aws:ResourceTag/Team", "${aws:username}", "bank"),
        ("StringEquals", "dynamodb:ReturnConsumedCapacity",
         "INDEXES" if door == "unary" else "NONE", "TOTAL"),
    ]:
        for value, error in ((true, None), (false, DENIED)):
            key = secured.key_with(policy(allow(Condition={operator: {name: value}})), "shop")
            request = {"table_name" if door == "unary" else "TableName": table}
            assert secured.doors[door].call(key, "Scan", request)[0] == error, (name, value)


def test_conditions_on_transactions_and_scans_in_partiql(secured, table):
    key = secured.key_with(policy(
        allow("dynamodb:PutItem", Condition={
            "StringEquals": {"dynamodb:EnclosingOperation": "TransactWriteItems"}}),
        allow("dynamodb:PartiQLSelect", Condition={"Bool": {"dynamodb:FullTableScan": False}})))
    put = {"TableName": table, "Item": key_of("new")}
    select = f'SELECT * FROM "{table}"'
    assert [http(secured, key, operation, **request)[0] for operation, request in [
        ("PutItem", put), ("TransactWriteItems", {"TransactItems": [{"Put": put}]}),
        ("ExecuteStatement", {"Statement": select}),
        ("ExecuteStatement", {"Statement": f"{select} WHERE pk = 'a'"}),
    ]] == [DENIED, None, DENIED, None]


def test_a_resource_policy_has_revisions(secured, table):
    def call(verb, **more):
        error, answer = http(secured, secured.root, f"{verb}ResourcePolicy",
                             ResourceArn=arn(table), **more)
        return error or answer

    first, second = (json.dumps(policy(allow(action, Principal="*")), indent=1)
                     for action in ("dynamodb:Query", "dynamodb:Scan"))
    missing = "PolicyNotFoundException"
    assert (call("Get"), call("Delete")) == (missing, {})
    put = call("Put", Policy=first, ExpectedRevisionId="NO_POLICY")
    assert call("Get") == put | {"Policy": first} and call("Put", Policy=first) == put
    for stale in ("NO_POLICY", "1", "x"):
        assert call("Put", Policy=second, ExpectedRevisionId=stale) == missing
        assert call("Delete", ExpectedRevisionId=stale) == missing
    assert call("Put", Policy=json.dumps(policy(allow()))) == "ValidationException"
    replaced = call("Put", Policy=second, ExpectedRevisionId=put["RevisionId"])
    assert replaced != put and call("Delete") == replaced and call("Get") == missing
    assert http(secured, secured.root, "GetResourcePolicy",
                ResourceArn=arn("absent"))[0] == "ResourceNotFoundException"


def test_a_tables_policy_grants_and_denies(secured, table):
    guest = secured.key_with(policy(allow("dynamodb:ListTables")), "guest")
    reader = secured.keys["read-only"]
    [backup] = secured.call("CreateBackup", table_names=[table], backup_name="all")["backups"]
    secured.call("PutResourcePolicy", resource={"table_name": table}, policy=json.dumps(policy(
        allow("*", Principal={"AWS": "arn:aws:iam::999999999999:role/guest"}),
        deny(["dynamodb:GetItem", "dynamodb:Scan"],
             Principal={"AWS": f"arn:aws:iam::999999999999:user/{reader.id}"}))))
    named = {"table_name": table}
    for key, operation, request, error in [
        (guest, "Scan", named | {"index_name": "by-v"}, None),
        (guest, "Scan", {"table_name": TABLE}, DENIED),
        (guest, "Subscribe", {"stream": named}, DENIED),
        (guest, "ReadBackup", {"backup_id": backup["backup_id"]}, DENIED),
        (reader, "DescribeTable", named, None),
        (reader, "Scan", named, DENIED),
        (reader, "ReadTableAt", named, DENIED),
        (reader, "ReadBackup", {"backup_id": backup["backup_id"]}, DENIED),
    ]:
        assert secured.doors["unary"].call(key, operation, request)[0] == error, operation


def test_the_load_of_all_tables_leaves_out_one_whose_items_are_denied(secured, table):
    key = secured.key_with(policy(allow("*"), deny("dynamodb:GetItem", arn(table))))
    assert table in json.dumps(secured.call("DescribeLoad"))
    assert table not in json.dumps(secured.call("DescribeLoad", key))


@pytest.mark.parametrize("action", ["dynamodb:UpdateTable", "application-autoscaling:*"])
def test_auto_scaling_is_no_way_round_a_denial(secured, table, action):
    key = secured.key_with(policy(allow("*"), deny(action, arn(table))))
    bounds = {"kind": "CAPACITY_KIND_WRITE", "min_units": 9000, "max_units": 9000}
    request = {"table_name": table, "changes": [bounds]}
    assert secured.doors["unary"].call(key, "UpdateAutoScaling", request)[0] == DENIED
    assert secured.doors["unary"].call(secured.root, "UpdateAutoScaling", request)[0] != DENIED


def test_a_trigger_is_checked_against_its_own_stream(secured, table):
    stream = secured.call("DescribeTable", door="http", TableName=table)["Table"]["LatestStreamArn"]
    key = secured.key_with(policy(allow("roundel:RunTrigger", stream)))
    made = secured.call("CreateTrigger", key, table_name=table, name="drain")
    secured.call("DeleteTable", table_name=table)
    assert secured.call("CreateTrigger", key, table_name=table, name="drain") == made
    secured.call("LeaseShards", key, table_name=table, trigger_id=made["trigger"]["id"], copy_id=1)


def test_a_streams_policy_reaches_an_open_subscription(secured, table):
    key = secured.key_with(policy(allow("dynamodb:ListTables")), "follower")
    resource = {"table_name": table, "stream_label": ""}
    secured.call("PutResourcePolicy", resource=resource, policy=json.dumps(policy(allow(
        "dynamodb:GetRecords", Principal={"AWS": "arn:aws:iam::123456789012:user/follower"}))))
    subscription = secured.doors["unary"].stub.Subscribe(
        api.SubscribeRequest(stream={"table_name": table}), metadata=list(bearer(key).items()))
    next(subscription)
    secured.call("DeleteResourcePolicy", resource=resource)
    secured.call("PutItem", door="http", TableName=table, Item=key_of("later"))
    with fails(DENIED):
        for response in subscription:
            assert "later" not in str(response)


def test_nobody_is_locked_out_by_mistake_or_for_good(secured, tmp_path):
    name, file = next(NAMES), tmp_path / "lock.json"
    secured.call("CreateTable", table_name=name, partition_key={"name": "pk", "type": 1},
                 resource_policy=json.dumps(policy(deny("dynamodb:PutItem", Principal="*"))))
    assert http(secured, secured.root, "PutItem", TableName=name, Item=key_of("a"))[0] == DENIED
    text = json.dumps(policy(deny(Principal="*")), indent=2)
    file.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert "keep you from" in secured.run("policy", "put", name, file, check=False).stderr
    secured.run("policy", "put", name, file, "--confirm-remove-self-resource-access")
    assert "explicit deny" in secured.run("table", "describe", name, check=False).stderr
    assert secured.run("policy", "get", name).stdout == text + "\n"
    secured.run("policy", "delete", name)
    secured.run("table", "describe", name)


def test_a_restored_table_has_no_policy(secured, table):
    secured.call("PutResourcePolicy", resource={"table_name": table},
                 policy=json.dumps(policy(allow("dynamodb:Scan", Principal="*"))))
    [backup] = secured.call("CreateBackup", table_names=[table], backup_name="all")["backups"]
    request = {"backup_id": backup["backup_id"], "target_table_name": f"{table}-copy"}
    wait_until(lambda: not secured.doors["unary"].call(secured.root, "RestoreTableFromBackup",
                                                       request)[0], "the backup")
    assert http(secured, secured.root, "GetResourcePolicy",
                ResourceArn=arn(f"{table}-copy"))[0] == "PolicyNotFoundException"


def test_a_key_is_made_from_a_file_and_shows_its_last_use(secured, tmp_path):
    file = tmp_path / "key.json"
    create = ("key", "create", "--policy", file, "--expires-in", "90d")
    file.write_text(json.dumps(policy(allow(Condition={"StringEquals": {"aws:SourceVpc": "v"}}))))
    assert "aws:SourceVpc is not supported" in secured.run(*create, check=False).stderr
    file.write_text(json.dumps(policy(allow())))
    assert "either --role or" in secured.run(*create, "--role", "admin", check=False).stderr
    key = Key.parse(secured.run(*create).stdout)

    def listed():
        heading, *rows = map(str.split, secured.run("key", "list").stdout.splitlines())
        return next(dict(zip(heading, row)) for row in rows if row[0] == key.id)

    assert listed()["USED"] == "-" and listed()["EXPIRES"] > listed()["CREATED"]
    assert secured.run("key", "policy", key.id).stdout == file.read_text() + "\n"
    secured.run("table", "list", key=key)
    wait_until(lambda: listed()["USED"] != "-", "the key's use")


def test_a_key_expires(secured):
    error, _ = secured.doors["unary"].call(secured.root, "CreateKey", {
        "role": "ROLE_ADMIN", "expires_unix_millis": 1})
    assert error == "ValidationException"
    expiry = int(time.time() * 1000) + 2000
    key = secured.key_with(policy(allow()), expires_unix_millis=expiry)
    for door in ("unary", "http"):
        wait_until(lambda: secured.doors[door].call(key, "ListTables", {})[0]
                   == "UnrecognizedClientException", "the expiry")
        assert time.time() * 1000 >= expiry
