"""Auto scaling, Contributor Insights, the reasons for throttling, load by access key and STS.

tests/sim/scaling_test.cc has how rates follow demand, which takes minutes.
"""

import json

import botocore.exceptions
import grpc
import pytest

from api_table import Table, index, invalid, on_demand, provisioned, sized
from harness import api, connect, error_detail, fails, to_item
from http_harness import KEY_FLAGS, boto_client, call, request
from local_cluster import run, wait_until
from secure_harness import Key, bearer

SCALING = "application-autoscaling"
READS = "dynamodb:table:ReadCapacityUnits"


@pytest.fixture
def table(stub):
    by_g = index("by_g", "g:S", throughput=provisioned(5, 5))
    return Table(stub, throughput=provisioned(5, 5), indexes=[by_g])


@pytest.fixture(scope="module")
def scaling(dev):
    return boto_client(dev.http_address, service=SCALING)


def rate_of(table, flow="Read", index_name=None):
    kind, path = ("index", f"/index/{index_name}") if index_name else ("table", "")
    return {"ServiceNamespace": "dynamodb", "ResourceId": f"table/{table.name}{path}",
            "ScalableDimension": f"dynamodb:{kind}:{flow}CapacityUnits"}


def tracking(percent=70, flow="Read", name="policy", **more):
    metric = {"PredefinedMetricType": f"DynamoDB{flow}CapacityUtilization"}
    return {"PolicyName": name, "PolicyType": "TargetTrackingScaling",
            "TargetTrackingScalingPolicyConfiguration": {
                "TargetValue": percent, "PredefinedMetricSpecification": metric, **more}}


def refusal(method, **fields):
    with pytest.raises(botocore.exceptions.ClientError) as failure:
        method(**fields)
    return "{Code}: {Message}".format(**failure.value.response["Error"])


def targets_of(scaling, table):
    ids = [f"table/{table.name}", f"table/{table.name}/index/by_g"]
    pages = scaling.get_paginator("describe_scalable_targets").paginate(
        ServiceNamespace="dynamodb", ResourceIds=ids, PaginationConfig={"PageSize": 1})
    return [target for page in pages for target in page["ScalableTargets"]]


def test_targets_and_policies_come_back_as_they_were_put(scaling, table):
    rates = [rate_of(table, "Write", "by_g"), rate_of(table), rate_of(table, "Write")]
    for rate in rates:
        scaling.register_scalable_target(**rate, MinCapacity=10, MaxCapacity=100)
    scaling.register_scalable_target(**rates[1], MaxCapacity=50, RoleARN="arn:role",
                                     SuspendedState={"DynamicScalingInSuspended": True})
    targets = targets_of(scaling, table)
    assert [{key: target[key] for key in rates[0]} for target in targets] == rates
    assert [(each["MinCapacity"], each["MaxCapacity"]) for each in targets] == [
        (10, 100), (10, 50), (10, 100)]
    assert targets[1]["RoleARN"] == "arn:role"
    assert list(targets[1]["SuspendedState"].values()) == [True, False, False]

    described = table.describe().table
    assert described.throughput == provisioned(10, 10), "a rate is brought within new bounds"
    assert described.indexes[0].index.throughput == provisioned(5, 10)
    [activity] = scaling.describe_scaling_activities(**rates[0])["ScalingActivities"]
    assert activity["Description"] == "Setting write capacity units to 10."

    policy = tracking(55.5, ScaleInCooldown=60, ScaleOutCooldown=5, DisableScaleIn=True)
    scaling.put_scaling_policy(**rates[1], **tracking())
    arn = scaling.put_scaling_policy(**rates[1], **policy)["PolicyARN"]
    named = scaling.describe_scaling_policies(**rates[1], PolicyNames=["policy"])
    [kept] = named["ScalingPolicies"]
    assert kept == kept | rates[1] | policy | {"PolicyARN": arn, "Alarms": []}
    assert not scaling.describe_scaling_policies(**rates[1], PolicyNames=["x"])["ScalingPolicies"]
    everything = scaling.describe_scaling_policies(ServiceNamespace="dynamodb")
    assert kept in everything["ScalingPolicies"]

    scaling.delete_scaling_policy(**rates[1], PolicyName="policy")
    assert not scaling.describe_scaling_policies(**rates[1])["ScalingPolicies"]
    scaling.deregister_scalable_target(**rates[1])
    assert len(targets_of(scaling, table)) == 2
    table.stub.DeleteTable(api.DeleteTableRequest(table_name=table.name))
    assert targets_of(scaling, table) == []


def test_a_target_has_tags_of_its_own(dev, table):
    def send(operation, **body):
        response = call(dev, request(operation, body))
        assert response.headers["Content-Type"] == "application/x-amz-json-1.1"
        return response.json

    made = send("RegisterScalableTarget", **rate_of(table, "Write", "by_g"), MinCapacity=1,
                MaxCapacity=9, Tags={"team": "a", "old": "b"})
    target = {"ResourceARN": made["ScalableTargetARN"]}
    assert send("TagScalableTarget", **target, Tags={"team": "c"}) == {}
    assert send("UntagScalableTarget", **target, TagKeys=["old"]) == {}
    assert "exceed" in send("TagScalableTarget", **target,
                            Tags={f"k{i}": "" for i in range(50)})["message"]
    assert send("ListTagsOfScalableTarget", **target) == {"Tags": {"team": "c"}}
    assert not table.describe().table.tags
    assert "not the ARN" in send("ListTagsOfScalableTarget", ResourceARN="arn:x")["message"]


def test_what_cannot_be_scaled_is_refused_and_changes_nothing(scaling, stub, table):
    register, put = scaling.register_scalable_target, scaling.put_scaling_policy
    rate, bounds = rate_of(table), {"MinCapacity": 1, "MaxCapacity": 9}
    register(**rate, **bounds)
    put(**rate, **tracking())
    before = table.describe().table
    for method, fields, expected in [
        (register, rate | {"MinCapacity": 10}, "cannot be less than the minimum"),
        (register, rate | {"MinCapacity": 0}, "greater than or equal to 1"),
        (register, rate_of(table, "Write"), "takes a minimum and a maximum"),
        (register, rate_of(table, "Read", "absent") | bounds, "no global index"),
        (register, rate_of(Table(stub)) | bounds, "only provisioned rates"),
        (register, rate | bounds | {"ResourceId": "table/absent"}, "ValidationException"),
        (register, rate | bounds | {"ResourceId": "table/a/b"}, "A ResourceId is"),
        (register, rate_of(table, "Read", "by_g") | {"ScalableDimension": READS}, "of an index"),
        (register, rate | {"ServiceNamespace": "ecs"}, "not supported"),
        (put, rate | tracking(95), "from 20 to 90"),
        (put, rate | tracking(flow="Write"), "must be DynamoDBReadCapacityUtilization"),
        (put, rate | tracking(name="second"), "Only one scaling policy"),
        (put, rate | {"PolicyName": "steps", "PolicyType": "StepScaling"}, "not supported"),
        (put, rate_of(table, "Write") | tracking(flow="Write"), "ObjectNotFoundException"),
        (scaling.delete_scaling_policy, rate | {"PolicyName": "other"}, "ObjectNotFoundException"),
        (scaling.put_scheduled_action, rate | {"ScheduledActionName": "a"}, "not supported"),
    ]:
        assert expected in refusal(method, **fields)

    good = {"kind": api.CAPACITY_KIND_WRITE, "min_units": 7, "max_units": 8}
    for bad in [{}, good | {"max_units": 2**31}, good | {"min_units": 9},
                good | {"policy": {"name": "p", "target_percent": float("nan")}}]:
        with invalid():
            stub.UpdateAutoScaling(
                api.UpdateAutoScalingRequest(table_name=table.name, changes=[good, bad]))
    assert table.describe().table == before


def test_the_command_line_sets_and_shows_both_and_a_backup_keeps_them(
        roundel, scaling, table, tmp_path):
    def describe(name):
        return json.loads(roundel("table", "describe", name, "--json").stdout)

    scaling.register_scalable_target(**rate_of(table), MinCapacity=1, MaxCapacity=9)
    scaling.put_scaling_policy(**rate_of(table), **tracking(40, DisableScaleIn=True))
    updated = roundel("table", "update", table.name, "--auto-scale", "read=2-20,write=8-80",
                      "--auto-scale", "index=by_g,write=1-10,target=50", "--insights", "throttled")
    assert "5 read and 8 write units" in updated.stdout
    text = roundel("table", "describe", table.name).stdout
    assert "read 2 to 20, target 40%, never lowered" in text
    assert "write 8 to 80, target 70%; went from 5 to 8" in text

    roundel("table", "update", table.name, "--auto-scale", "write=off")
    roundel("backup", "--to", tmp_path / "kept", "--table", table.name)
    roundel("restore", "--from", tmp_path / "kept", "--prefix", "again-")
    for shown in describe(table.name), describe(f"again-{table.name}"):
        [by_g] = shown["indexes"]
        assert shown["auto_scaling"] == {"read": {
            "min": 2, "max": 20, "target": 40, "raises": True, "lowers": False, "changes": []}}
        assert by_g["auto_scaling"]["write"]["target"] == 50
        assert shown["insights"] == by_g["insights"] == "throttled"

    for flag in "read=9-1", "read=5", "target=50", "read=1-2,target=10", "reads=1-2":
        assert roundel("table", "update", table.name, "--auto-scale", flag, check=False).returncode
    for flags, complaint in [
        ("read=1-2", "--read-units"),
        ("index=absent,read=1-2 --read-units 1 --write-units 1", "the index absent"),
    ]:
        refused = roundel("table", "create", "unscaled", "--hash", "k:S", "--auto-scale",
                          *flags.split(), check=False)
        assert complaint in refused.stderr and "unscaled" not in roundel("table", "list").stdout


def test_insights_put_the_hottest_key_among_the_metrics(dev, table):
    dynamodb, named = boto_client(dev.http_address), {"TableName": table.name}

    def status(**more):
        return dynamodb.describe_contributor_insights(**named, **more)["ContributorInsightsStatus"]

    def hottest():
        return dev.metric("roundel_hot_key_units", table=table.name, kind="write")

    for _ in range(7):
        table.put({"pk": "a-private-key"})
    assert (status(), hottest()) == ("DISABLED", 0)
    for more in {}, {"IndexName": "by_g"}:
        dynamodb.update_contributor_insights(**named, **more, ContributorInsightsAction="ENABLE")
        assert status(**more) == "ENABLED"
    wait_until(lambda: hottest() == 7, "the metric")
    assert "a-private-key" not in dev.metrics()

    first = dynamodb.list_contributor_insights(**named, MaxResults=1)
    second = dynamodb.list_contributor_insights(**named, NextToken=first["NextToken"])
    listed = first["ContributorInsightsSummaries"] + second["ContributorInsightsSummaries"]
    assert [each.get("IndexName") for each in listed] == [None, "by_g"]
    assert "NextToken" not in second
    assert "ResourceNotFound" in refusal(status, IndexName="absent")

    dynamodb.update_contributor_insights(**named, ContributorInsightsAction="DISABLE")
    assert status() == "DISABLED"
    wait_until(lambda: hottest() == 0, "the metric to go")


@pytest.mark.parametrize("of_index", [False, True])
@pytest.mark.parametrize("rates, member, ending", [
    (provisioned, "ThrottlingReasons", "ProvisionedThroughputExceeded"),
    (on_demand, "throttlingReasons", "MaxOnDemandThroughputExceeded"),
])
def test_a_throttled_write_says_whose_capacity_ran_out(dev, stub, rates, member, ending, of_index):
    ample, scant = rates(40_000, 40_000), rates(1, 1)
    table = Table(stub, throughput=ample if of_index else scant,
                  indexes=[index("by_g", "g:S", throughput=scant if of_index else ample)])
    reason = f"{'Index' if of_index else 'Table'}Write{ending}"
    numbers = map(str, range(1_000_000))

    def over_grpc():
        try:
            table.put(sized(400_000, pk="k", g=next(numbers)))
        except grpc.RpcError as error:
            return error_detail(error).throttling_reasons

    def over_http():
        item = {"pk": {"S": "k"}, "g": {"S": next(numbers)}}
        return call(dev, request("PutItem", {"TableName": table.name, "Item": item})).json

    assert list(wait_until(over_grpc, "throttling")) == [api.ThrottlingReason(
        reason=reason, table_name=table.name, index_name="by_g" if of_index else "")]
    arn = f"arn:aws:dynamodb:us-east-1:123456789012:table/{table.name}"
    assert wait_until(over_http, "throttling")[member] == [
        {"reason": reason, "resource": arn + ("/index/by_g" if of_index else "")}]


def test_load_is_shown_by_access_key_and_a_tenant_sees_only_its_own(make_dev, tmp_path):
    dev = make_dev("--nodes", 1, "--partitions", 2, "--threads", 1, *KEY_FLAGS)
    boto_client(dev.http_address, service=SCALING).describe_scalable_targets(
        ServiceNamespace="dynamodb")
    stub = connect(dev)

    def cli(*arguments, key=None):
        return run(*arguments, "--endpoint", dev.address, *(key.flags if key else ())).stdout

    for name in "shop-orders", "bank-ledger":
        cli("table", "create", name, "--hash", "pk:S", "--read-units", 9, "--write-units", 9,
            "--auto-scale", "read=1-99", "--insights", "on")
    root = Key.parse(cli("key", "create", "--role", "admin", "--name", "root"))
    shop = Key.parse(cli("key", "create", "--role", "read-write", "--prefix", "shop-",
                         "--name", "shop", key=root))
    for key, name, count in (shop, "shop-orders", 3), (root, "shop-orders", 1), (
            root, "bank-ledger", 4):
        for _ in range(count):
            stub.PutItem(api.PutItemRequest(table_name=name, item=to_item({"pk": "k"})),
                         metadata=list(bearer(key).items()))
    boto_client(dev.http_address, shop.id, shop.secret).get_item(
        TableName="shop-orders", Key={"pk": {"S": "k"}})

    def loads(*table, key):
        keys = json.loads(cli("top", *table, "--json", key=key))["access_keys"]
        return [(each["name"], each["read_units"], each["write_units"]) for each in keys]

    assert loads(key=root) == [("root", 0, 5), ("shop", 0.5, 3)]
    assert loads("shop-orders", key=root) == [("shop", 0.5, 3), ("root", 0, 1)]
    assert loads(key=shop) == loads("shop-orders", key=shop) == [("shop", 0.5, 3)]
    assert shop.id in cli("top", key=root) and root.id not in cli("top", key=shop)

    (tmp_path / "policy.json").write_text(json.dumps({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Resource": "*",
         "Action": ["roundel:DescribeLoad", "application-autoscaling:Describe*"]},
        {"Effect": "Deny", "Action": "*", "Resource": "arn:aws:dynamodb:*:*:table/bank-*"}]}))
    fenced = Key.parse(cli("key", "create", "--policy", tmp_path / "policy.json", key=root))
    assert loads(key=fenced) == []
    watcher = boto_client(dev.http_address, fenced.id, fenced.secret, service=SCALING)
    [_] = watcher.describe_scalable_targets(ServiceNamespace="dynamodb")["ScalableTargets"]
    assert "application-autoscaling:DeregisterScalableTarget" in refusal(
        watcher.deregister_scalable_target, ServiceNamespace="dynamodb",
        ResourceId="table/shop-orders", ScalableDimension=READS)

    tenant = boto_client(dev.http_address, shop.id, shop.secret, service=SCALING)
    targets = tenant.describe_scalable_targets(ServiceNamespace="dynamodb")["ScalableTargets"]
    assert [target["ResourceId"] for target in targets] == ["table/shop-orders"]
    listed = stub.ListContributorInsights(api.ListContributorInsightsRequest(),
                                          metadata=list(bearer(shop).items()))
    assert [each.table_name for each in listed.insights] == ["shop-orders"]
    with fails("AccessDeniedException"):
        stub.ListAutoScaling(api.ListAutoScalingRequest(table_name="bank-ledger"),
                             metadata=list(bearer(shop).items()))


def test_sts_names_the_account_and_the_key_that_signed(dev, make_dev):
    def identity(server, *key):
        return boto_client(server.http_address, *key, service="sts").get_caller_identity()

    assert identity(dev)["Arn"] == "arn:aws:iam::123456789012:root"
    keyed = make_dev("--nodes", 1, "--partitions", 1, "--threads", 1)
    key = Key.parse(run("key", "create", "--role", "admin", "--endpoint", keyed.address).stdout)
    found = identity(keyed, key.id, key.secret)
    assert (found["Account"], found["UserId"]) == ("123456789012", key.id)
    assert "InvalidSignature" in refusal(lambda: identity(keyed, key.id, key.secret[::-1]))
