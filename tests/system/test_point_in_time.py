"""Point-in-time recovery, rewinds and item history (docs/recovery.md)."""

import datetime
import json
import re
import subprocess
import time

import botocore.exceptions
import pytest

from api_table import Table, index, mark, provisioned
from harness import api, connect, fails, from_item, to_item, to_value
from http_harness import boto_client
from local_cluster import BINARY, environment, run, wait_until

HOUR = 3600


def protected(stub, *keys, **request):
    table = Table(stub, *keys, recovery_period_seconds=HOUR, **request)
    wait_until(lambda: table.describe().table.HasField("recovery_window"), "the window")
    return table


def seconds(micros):
    return f"{micros // 10**6}.{micros % 10**6:06}"


def scanned(roundel, table, *flags):
    return sorted(map(json.loads, roundel("scan", table, *flags).stdout.splitlines()), key=str)


def error_of(call, **request):
    with pytest.raises(botocore.exceptions.ClientError) as failure:
        call(**request)
    return failure.value.response["Error"]["Code"]


def test_a_ruined_table_comes_back_both_ways_with_a_node_dead(cluster):
    table = protected(connect(cluster.routers[0]), indexes=[index("by_owner", "owner:S")])
    good = sorted(({"pk": f"k{n}", "owner": f"o{n % 7}", "n": n} for n in range(500)), key=str)
    table.load(good)
    then = seconds(mark())
    table.load({"pk": f"k{n}", "ruined": True} for n in range(250, 750))
    for n in range(20):
        table.delete({"pk": f"k{n}"})
    cluster.run("split", 1)
    ruined = scanned(cluster.run, table.name, "--consistent")
    cluster.leader().kill()

    def holds(name, items):
        expected = sorted((dict(sorted(item.items())) for item in items), key=str)
        assert scanned(cluster.run, name, "--consistent") == expected
        indexed = [item for item in expected if "owner" in item]
        assert scanned(cluster.run, name, "--index", "by_owner") == indexed

    cluster.run("table", "restore", table.name, "restored", "--to", then)
    holds("restored", good)
    preview = cluster.run("table", "rewind", table.name, "--to", then).stdout
    assert re.search(rf"^{table.name} +250 +20 +250 +0 +0$", preview, re.MULTILINE)
    holds(table.name, ruined)
    done = cluster.run("table", "rewind", table.name, "--to", then, "--yes").stdout
    holds(table.name, good)
    cluster.run("table", "rewind", table.name, "--yes", "--to", done.split()[-1])
    holds(table.name, ruined)


def test_a_restore_to_one_second_ago(stub, roundel):
    table = protected(stub)
    table.put({"pk": "a"})
    time.sleep(1.2)
    roundel("table", "restore", table.name, f"{table.name}.copy", "--to", "1s ago")
    assert scanned(roundel, f"{table.name}.copy") == [{"pk": "a"}]


def test_a_rewind_goes_on_without_its_command(stub, dev):
    table = protected(stub)
    then = mark()
    table.load({"pk": f"k{n}"} for n in range(3000))
    command = [BINARY, "table", "rewind", table.name, "--to", seconds(then), "--yes",
               "--endpoint", dev.address]

    def has_begun():
        described = table.describe().table
        return described.HasField("rewind") or described.recovery_window.before_rewind_unix_micros

    with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
        wait_until(has_begun, "the rewind")
        process.kill()
    wait_until(lambda: not table.describe().table.HasField("rewind"), "its end")
    assert table.items() == []


def test_one_key_is_rewound_and_its_history_tells_when(stub, roundel):
    table = protected(stub, "pk:N", "sk:S")
    for value in range(120):
        table.put({"pk": 1, "sk": "a", "v": value})
    table.put({"pk": 1, "sk": "a", "v": 119})
    table.put({"pk": 10, "sk": "a", "v": "\x1b[2J"})
    table.delete({"pk": 1, "sk": "a"})

    lines = roundel("history", table.name, '{"pk": 1, "sk": "a"}', "--json").stdout.splitlines()
    versions = list(map(json.loads, lines))
    assert [version["item"] and version["item"]["v"] for version in versions] == [
        None, *range(119, -1, -1), None]
    assert versions[-1]["since"] is None
    assert {len(version["since"]) for version in versions[:-1]} == {27}
    text = roundel("history", table.name, '{"pk": 10, "sk": "a"}', "--limit", 1).stdout
    assert text.endswith('Z  {"pk":10,"sk":"a","v":"\\u001b[2J"}\n') and text.count("\n") == 1

    for key, version in (("1.0", versions[100]), ('{"pk": 1}', versions[5])):
        roundel("table", "rewind", table.name, "--key", key, "--to", version["since"], "--yes")
        assert table.item({"pk": 1, "sk": "a"}) == version["item"]
    assert table.item({"pk": 10, "sk": "a"})
    refused = roundel("table", "rewind", table.name, "--key", '{"sk": "a"}', "--to", "now",
                      check=False)
    assert "must have the partition key, pk" in refused.stderr


def test_a_preview_counts_what_would_expire_or_miss_an_index(stub, roundel):
    table = protected(stub)
    table.load([{"pk": "old", "due": int(time.time()) - 10}, {"pk": "odd", "owner": 1}])
    then = mark()
    for key in ("old", "odd"):
        table.delete({"pk": key})
    roundel("table", "update", table.name, "--ttl", "due", "--add-index", "by_owner,hash=owner:S",
            "--wait")
    request = {"table_name": table.name, "time_unix_micros": then}
    preview = stub.PreviewRewind(api.PreviewRewindRequest(**request))
    assert preview == api.PreviewRewindResponse(revived=2, expired=1, unindexed=1)
    with fails("ValidationException", "of type S"):
        stub.PreviewRewind(api.PreviewRewindRequest(**request, partition_key=to_value(1)))

    roundel("table", "rewind", table.name, "--to", seconds(then), "--yes")
    wait_until(lambda: table.items() == [{"pk": "odd", "owner": 1}], "the old item to expire")
    assert scanned(roundel, table.name, "--index", "by_owner") == []


def test_the_past_is_read_in_segments_and_as_changes(stub):
    table = protected(stub)
    table.load({"pk": f"k{n}", "v": "x" * 30_000} for n in range(100))
    first = mark()
    table.put({"pk": "k1", "v": 1})
    table.delete({"pk": "k2"})
    table.put({"pk": "brief"})
    table.delete({"pk": "brief"})
    second = mark()
    table.put({"pk": "k1", "v": 2})

    def read(**fields):
        request = api.ReadTableAtRequest(table_name=table.name, **fields)
        items, deleted = [], []
        while True:
            page = stub.ReadTableAt(request)
            items += map(from_item, page.items)
            deleted += map(from_item, page.deleted_keys)
            if not page.next_position:
                return items, deleted
            request.position = page.next_position

    whole, _ = read(time_unix_micros=first)
    parts = [read(time_unix_micros=first, segment=n, total_segments=7)[0] for n in range(7)]
    assert len(whole) == 100 and sum(parts, []) == whole
    assert read(time_unix_micros=second, since_unix_micros=first) == (
        [{"pk": "k1", "v": 1}], [{"pk": "k2"}])
    for time_unix_micros in (1, second + HOUR * 10**6):
        with fails("InvalidRestoreTimeException", "outside the recovery window"):
            read(time_unix_micros=time_unix_micros)
    with fails("TableNotFoundException"):
        read(time_unix_micros=first, table_id=10**9)
    with fails("ValidationException"):
        stub.ListItemVersions(
            api.ListItemVersionsRequest(table_name=table.name, key=to_item({"other": 1})))


def test_aws_clients_turn_it_on_and_restore(stub, dev):
    client = boto_client(dev.http_address)
    table = Table(stub, throughput=provisioned(100, 100), tags={"team": "a"},
                  indexes=[index("by_owner", "owner:S", throughput=provisioned(100, 100))])
    restore = client.restore_table_to_point_in_time
    names = {"SourceTableName": table.name, "TargetTableName": f"{table.name}.copy"}
    latest = {"UseLatestRestorableTime": True}
    assert error_of(restore, **names, **latest) == "PointInTimeRecoveryUnavailableException"

    def turn(on):
        response = client.update_continuous_backups(
            TableName=table.name,
            PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": on})
        return response["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]

    table.put({"pk": "a", "owner": "o"})
    window = turn(True)
    assert window["PointInTimeRecoveryStatus"] == "ENABLED"
    assert table.describe().table.recovery_period_seconds == 35 * 24 * HOUR
    earliest = window["EarliestRestorableDateTime"]
    too_early = earliest - datetime.timedelta(seconds=2)
    assert error_of(restore, **names, RestoreDateTime=too_early) == "InvalidRestoreTimeException"
    assert error_of(restore, **names) == "ValidationException"
    assert error_of(restore, **names, **latest, RestoreDateTime=earliest) == "ValidationException"
    assert error_of(restore, **names | {"SourceTableName": "absent"}, **latest) == (
        "TableNotFoundException")
    assert error_of(restore, **names | {"TargetTableName": table.name}, **latest) == (
        "TableAlreadyExistsException")

    made = restore(**names, RestoreDateTime=earliest, BillingModeOverride="PAY_PER_REQUEST",
                   GlobalSecondaryIndexOverride=[])["TableDescription"]
    arn = client.describe_table(TableName=table.name)["Table"]["TableArn"]
    assert made["RestoreSummary"] == {
        "SourceTableArn": arn, "RestoreDateTime": earliest, "RestoreInProgress": True}
    client.get_waiter("table_exists").wait(
        TableName=made["TableName"], WaiterConfig={"Delay": 0.1, "MaxAttempts": 600})
    assert client.scan(TableName=made["TableName"])["Count"] == 1
    copy = stub.DescribeTable(api.DescribeTableRequest(table_name=made["TableName"])).table
    assert copy.throughput.billing_mode == api.BILLING_MODE_ON_DEMAND
    assert not (copy.indexes or copy.tags or copy.recovery_period_seconds)
    assert turn(False) == {"PointInTimeRecoveryStatus": "DISABLED"}


def test_a_deleted_table_is_restored_by_time_or_as_its_backup(stub, dev, roundel):
    table = protected(stub)
    table.put({"pk": "a", "v": 1})
    then = seconds(mark())
    table.put({"pk": "a", "v": 2})
    assert "kept for 1h" in roundel("table", "delete", table.name).stderr

    client = boto_client(dev.http_address)
    [kept] = client.list_backups(TableName=table.name, BackupType="SYSTEM")["BackupSummaries"]
    assert kept["BackupName"] == f"{table.name}$DeletedTableBackup" and kept["BackupSizeBytes"] > 0
    last = f"{table.name}.last"
    client.restore_table_from_backup(BackupArn=kept["BackupArn"], TargetTableName=last)
    wait_until(lambda: client.describe_table(TableName=last)["Table"]["TableStatus"] == "ACTIVE",
               "the restore")
    assert scanned(roundel, last) == [{"pk": "a", "v": 2}]
    roundel("table", "restore", table.name, table.name, "--to", then)
    assert table.items() == [{"pk": "a", "v": 1}]

    hint = roundel("table", "restore", table.name, f"{table.name}.new", check=False).stderr
    deleted = re.search(r"for the one that was deleted, add --to (\S+)", hint)[1]
    roundel("table", "restore", table.name, f"{table.name}.old", "--to", deleted)
    assert scanned(roundel, f"{table.name}.old") == [{"pk": "a", "v": 2}]

    client.delete_backup(BackupArn=kept["BackupArn"])
    assert roundel("table", "restore", table.name, "gone", "--to", then, check=False).returncode


def test_new_tables_get_the_default_and_their_space_returns(make_dev):
    dev = make_dev("--nodes", 1, "--default-recovery", "1h")
    stub = connect(dev)
    table, exempt = Table(stub), Table(stub, recovery_period_seconds=0)
    assert not exempt.describe().table.recovery_period_seconds
    for value in "ab":
        table.put({"pk": "a", "v": value * 1000})

    def roundel(*arguments):
        return run(*arguments, "--endpoint", dev.address).stdout

    def recovery():
        return json.loads(roundel("table", "describe", table.name, "--json"))["recovery"]

    held = wait_until(lambda: recovery()["bytes"], "the window")
    assert 1000 < held < 1200 and f"({held} bytes)" in roundel("table", "describe", table.name)
    wait_until(lambda: dev.metric("roundel_recovery_bytes", table=table.name) == held, "the metric")
    assert dev.metric("roundel_recovery_window_seconds", table=table.name) > 0
    roundel("table", "update", table.name, "--recovery", "1s")
    wait_until(lambda: recovery()["bytes"] == 0, "the history to go")
    roundel("table", "update", table.name, "--recovery", "off")
    wait_until(lambda: "roundel_recovery_bytes{" not in dev.metrics(), "the series to go")


@pytest.mark.parametrize("text, meaning", [
    ("2020-03-01T09:30:00.25Z", "2020-03-01T09:30:00.250000Z"),
    ("2020-03-01 09:30 +01:00", "2020-03-01T08:30:00.000000Z"),
    ("2020-03-01 09:30:15 UTC", "2020-03-01T09:30:15.000000Z"),
    ("1583055000.5", "2020-03-01T09:30:00.500000Z"),
    ("1 Hour 30 mins ago", "outside the recovery window"),
    ("2020-03-01 09:30", "has no time zone"),
    ("10m", "is not a time"),
    ("5ms ago", "is not a time"),
    ("1583055000500", "far outside"),
])
def test_times_as_people_write_them(stub, roundel, text, meaning):
    result = roundel("table", "rewind", protected(stub).name, "--to", text, "--yes", check=False)
    assert result.returncode != 0 and meaning in result.stderr
