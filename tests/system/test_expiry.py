"""Time to live. That an item stays is checked once another, due no earlier, has gone."""

import time
from decimal import Decimal

import botocore.exceptions
import pytest

from api_table import Table, index, invalid, items_of, on_demand, provisioned
from harness import api, connect, fails
from http_harness import boto_client, call, request, table_definition
from local_cluster import wait_until

YEAR = 365 * 86400


@pytest.fixture
def lone(make_dev):
    """With one partition, items expire in the order of their times."""
    return make_dev("--partitions", 1, "--no-auto-split")


def set_expiry(table, attribute, enabled=True):
    table.stub.UpdateTimeToLive(api.UpdateTimeToLiveRequest(
        table_name=table.name, time_to_live={"enabled": enabled, "attribute_name": attribute}))


def wait_gone(table, key):
    wait_until(lambda: table.item({"pk": key}) is None, f"{key} to expire")


def keys(table):
    return {item["pk"] for item in table.items()}


def test_only_a_number_in_the_last_five_years_expires_an_item(lone):
    table, now = Table(connect(lone)), int(time.time())
    set_expiry(table, "until")
    staying = {
        "future": now + 3600, "milliseconds": now * 1000, "ancient": now - 6 * YEAR, "zero": 0,
        "negative": -now, "tiny": Decimal("1E-130"), "huge": Decimal("9E+125"),
        "string": str(now - 1), "set": {now - 1}, "list": [now - 1], "null": None,
    }
    going = {"past": now - 4 * YEAR, "fraction": now - Decimal("0.5"), "soon": now + 1}
    table.put({"pk": "without"})
    for times in (staying, going):
        table.load({"pk": key, "until": until} for key, until in times.items())
    wait_until(lambda: not keys(table) & set(going), "the expiries")
    assert time.time() >= now + 1
    assert keys(table) == {"without", *staying}


def test_an_item_is_judged_as_it_is_when_its_time_comes(lone):
    table = Table(connect(lone))
    set_expiry(table, "until")
    soon = int(time.time()) + 2
    table.load({"pk": key, "until": soon} for key in ("extended", "cleared", "replaced"))
    table.put({"pk": "shortened", "until": soon + 3600})
    table.update({"pk": "extended"}, "SET #u = :u", {"u": soon + 3600}, names={"#u": "until"})
    table.update({"pk": "cleared"}, "REMOVE #u", names={"#u": "until"})
    table.put({"pk": "replaced", "until": "never"})
    table.update({"pk": "shortened"}, "SET #u = :u", {"u": soon + 1}, names={"#u": "until"})
    wait_gone(table, "shortened")
    assert keys(table) == {"extended", "cleared", "replaced"}


def test_turning_it_on_covers_the_items_there_and_their_indexes(stub):
    table, now = Table(stub, indexes=[index("by_group", "g:S")]), int(time.time())
    table.load({"pk": str(i), "g": "all", "until": now + (3600 if i % 100 == 0 else -i)}
               for i in range(1500))
    set_expiry(table, "until")
    staying = {str(i) for i in range(0, 1500, 100)}
    wait_until(lambda: keys(table) == staying, "the expiries")
    wait_until(lambda: staying == {
        item["pk"] for item in items_of(table.scan(index_name="by_group"))}, "the index")
    assert table.describe().table.item_count == len(staying)


def test_it_moves_to_another_attribute_and_needs_no_capacity(lone):
    table = Table(connect(lone))
    set_expiry(table, "first")
    with invalid("already enabled"):
        set_expiry(table, "first")
    with invalid("different AttributeName"):
        set_expiry(table, "second")
    set_expiry(table, "first", enabled=False)
    with invalid("already disabled"):
        set_expiry(table, "first", enabled=False)
    past = int(time.time()) - 1
    table.load({"pk": str(i), "second": past} for i in range(100))
    table.alter(throughput=provisioned(1000, 1))
    set_expiry(table, "second")
    wait_until(lambda: not keys(table), "the expiries")

    table.alter(throughput=on_demand())
    table.put({"pk": "by the first", "first": past})
    table.put({"pk": "by the second", "second": past})
    wait_gone(table, "by the second")
    assert keys(table) == {"by the first"}
    wait_until(lambda: table.describe().usage.write.units >= 102, "the usage")
    assert table.describe().usage.write.units == 102
    described = table.stub.DescribeTimeToLive(api.DescribeTimeToLiveRequest(table_name=table.name))
    assert described.time_to_live == api.TimeToLive(enabled=True, attribute_name="second")
    with invalid("attributeName"):
        set_expiry(table, "")
    table.drop()
    with fails("ResourceNotFoundException"):
        set_expiry(table, "second")


def test_an_sdk_turns_it_on_and_the_stream_names_the_service(lone):
    def streams(operation, **body):
        target = {"X-Amz-Target": f"DynamoDBStreams_20120810.{operation}"}
        return call(lone, request(body=body, headers=target)).json

    client, name = boto_client(lone.http_address), {"TableName": "expiring"}
    arn = client.create_table(**table_definition("expiring"), StreamSpecification={
        "StreamEnabled": True, "StreamViewType": "OLD_IMAGE",
    })["TableDescription"]["LatestStreamArn"]
    wanted = {"TimeToLiveSpecification": {"Enabled": True, "AttributeName": "until"}}
    assert client.update_time_to_live(**name, **wanted).items() >= wanted.items()
    assert client.describe_time_to_live(**name)["TimeToLiveDescription"] == {
        "TimeToLiveStatus": "ENABLED", "AttributeName": "until"}
    with pytest.raises(botocore.exceptions.ClientError, match="already enabled"):
        client.update_time_to_live(**name, **wanted)

    key = {"pk": {"S": "k"}}
    item = {**key, "until": {"N": str(int(time.time()))}}
    client.put_item(**name, Item=item)
    wait_until(lambda: "Item" not in client.get_item(**name, Key=key), "the expiry")
    [shard] = streams("DescribeStream", StreamArn=arn)["StreamDescription"]["Shards"]
    inserted, removed = streams("GetRecords", **streams(
        "GetShardIterator", StreamArn=arn, ShardId=shard["ShardId"],
        ShardIteratorType="TRIM_HORIZON"))["Records"]
    assert "userIdentity" not in inserted
    assert removed["userIdentity"] == {"Type": "Service", "PrincipalId": "dynamodb.amazonaws.com"}
    assert (removed["eventName"], removed["dynamodb"]["OldImage"]) == ("REMOVE", item)
