"""Backups in folders and in the cluster (docs/backups.md)."""

import concurrent.futures
import contextlib
import datetime
import gzip
import hashlib
import itertools
import json
import random
import shutil
import tarfile
import threading

import botocore.exceptions
import botocore.validate
import grpc
import pytest

from harness import api, connect, create_table, error_detail, fails, from_item, to_item, to_values
from http_harness import boto_client, call, request, table_definition
from local_cluster import ROOT, dev_server, run, wait_until

ACCOUNTS = 40
EVERY_TYPE = {"pk": "every", "sk": 0, "n": 10 ** 100, "b": b"\0\xff", "t": True, "z": None,
              "ss": {"a", "é"}, "ns": {1, 2}, "bs": {b"x"}, "l": [[], {}, ""], "big": "x" * 390000}


def key_of(name, kind):
    return [api.KeyAttribute(name=name, type=kind)]


def put_all(stub, table, items):
    for item in items:
        stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(item)))


def scan(stub, table, **options):
    strong = "index_name" not in options
    request, items = api.ScanRequest(table_name=table, consistent_read=strong, **options), []
    while True:
        page = stub.Scan(request)
        items += map(from_item, page.items)
        if not page.HasField("continuation"):
            return sorted(items, key=lambda item: (item["pk"], item.get("sk")))
        request.continuation.CopyFrom(page.continuation)


def describe(stub, table):
    return stub.DescribeTable(api.DescribeTableRequest(table_name=table)).table


def table_names(stub):
    return list(stub.ListTables(api.ListTablesRequest()).table_names)


# In folders


def account(number):
    return ("checking", "savings")[number % 2], {"pk": f"account{number}"}


@contextlib.contextmanager
def transfers(stub):
    """Moves money until the block ends. It yields a list that grows with each transfer."""
    done, stop = [], threading.Event()

    def credit(number, amount):
        table, key = account(number)
        return api.TransactWrite(table_name=table, update_key=to_item(key),
                                 update_expression="ADD balance :amount",
                                 expression_attribute_values=to_values({":amount": amount}))

    def work(seed):
        dice = random.Random(seed)
        while not stop.is_set():
            payer, payee = dice.sample(range(ACCOUNTS), 2)
            amount = dice.randrange(1, 1000)
            try:
                stub.TransactWriteItems(api.TransactWriteItemsRequest(
                    writes=[credit(payer, -amount), credit(payee, amount)]))
                done.append(amount)
            except grpc.RpcError as error:
                assert error_detail(error).retryable, error

    with concurrent.futures.ThreadPoolExecutor() as pool:
        workers = [pool.submit(work, seed) for seed in range(6)]
        try:
            yield done
        finally:
            stop.set()
        for worker in workers:
            worker.result()


def test_backups_during_transfers_restore_into_another_shape(make_cluster, tmp_path):
    source, target = (
        make_cluster(routers=1, init_flags=("--partitions", n, "--no-auto-split")) for n in (4, 7))
    stub, restored = connect(source.routers[0]), connect(target.routers[0])
    for table in ("checking", "savings"):
        create_table(stub, table_name=table, indexes=[api.Index(
            index_name="by_balance", kind=api.INDEX_KIND_GLOBAL,
            partition_key=key_of("branch", api.KEY_TYPE_NUMBER),
            sort_key=key_of("balance", api.KEY_TYPE_NUMBER))])
    for number in range(ACCOUNTS):
        table, key = account(number)
        put_all(stub, table, [key | {"balance": 100, "branch": number % 3}])

    with transfers(stub) as done:
        for kind in ("from a snapshot", "at a time", "incremental"):
            if kind == "at a time":
                for table in ("checking", "savings"):
                    stub.UpdateContinuousBackups(api.UpdateContinuousBackupsRequest(
                        table_name=table, recovery_period_seconds=3600))
            enough = len(done) + 20
            wait_until(lambda: len(done) > enough, "transfers")
            said = source.run("backup", "--to", tmp_path / "to", "--incremental").stdout
            assert ("changes" in said.partition(" to ")[0]) == (kind == "incremental")
    assert not stub.ListBackups(api.ListBackupsRequest()).backups

    states = []
    for name, folder in enumerate(sorted((tmp_path / "to").iterdir())):
        said = target.run("restore", "--from", folder, "--prefix", f"{name}.").stdout
        assert said.startswith("Restored 2 tables") and f" {ACCOUNTS} items " in said
        accounts = []
        for table in (f"{name}.checking", f"{name}.savings"):
            accounts += (items := scan(restored, table))
            assert scan(restored, table, index_name="by_balance") == items
        assert len(accounts) == ACCOUNTS
        assert sum(item["balance"] for item in accounts) == 100 * ACCOUNTS
        states.append(accounts)
    assert states[0] != states[1] != states[2]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server, and the folder with a backup of its tables: `empty`, and `orders` with everything
    that a table can have."""
    folder = tmp_path_factory.mktemp("shop")
    with dev_server(folder) as server:
        stub = connect(server.start())
        create_table(stub, table_name="empty")
        create_table(
            stub, range_key="sk:N", table_name="orders", tags={"team": "é"}, infrequent_access=True,
            deletion_protection=True, stream_view=api.STREAM_VIEW_NEW_IMAGE,
            indexes=[api.Index(index_name="by_day", kind=api.INDEX_KIND_LOCAL,
                               partition_key=key_of("pk", api.KEY_TYPE_STRING),
                               sort_key=key_of("day", api.KEY_TYPE_NUMBER))])
        put_all(stub, "orders", [EVERY_TYPE | {"sk": number} for number in range(4)])
        put_all(stub, "orders",
                [{"pk": f"p{n}", "sk": n, "day": n, "who": "me"} for n in range(60)])
        # The indexes come later, and would refuse this item.
        put_all(stub, "orders", [{"pk": "odd", "sk": 1, "who": 7}])
        rates = api.Throughput(billing_mode=api.BILLING_MODE_PROVISIONED, read_units=9000,
                               write_units=1)
        stub.UpdateTable(api.UpdateTableRequest(table_name="orders", throughput=rates, add_indexes=[
            api.Index(index_name=name, kind=api.INDEX_KIND_GLOBAL, throughput=rates,
                      partition_key=key_of("who", api.KEY_TYPE_STRING), **projection)
            for name, projection in (
                ("by_who", {}),
                ("days", {"projection": api.PROJECTION_TYPE_INCLUDE,
                          "non_key_attributes": ["day"]}))
        ]))
        stub.UpdateTimeToLive(api.UpdateTimeToLiveRequest(
            table_name="orders", time_to_live={"enabled": True, "attribute_name": "until"}))
        stub.UpdateContinuousBackups(api.UpdateContinuousBackupsRequest(
            table_name="orders", recovery_period_seconds=3600))
        wait_until(lambda: all(index.status == api.INDEX_STATUS_ACTIVE
                               for index in describe(stub, "orders").indexes), "the indexes")
        run("backup", "--to", folder / "backup", "--endpoint", server.address)
        [backup] = (folder / "backup").iterdir()
        yield server, backup


def restore(server, folder, *flags, check=True):
    return run("restore", "--from", folder, "--endpoint", server.address, *flags, check=check)


def test_a_restored_table_has_its_items_and_all_its_settings(shop):
    server, folder = shop
    stub = connect(server)
    restore(server, folder, "--prefix", "again.")
    for name in ("orders", "empty"):
        old, new = describe(stub, name), describe(stub, f"again.{name}")
        for table in (old, new):
            for field in ("table_name", "table_id", "created_unix_millis", "recovery_window"):
                table.ClearField(field)
            if table.HasField("latest_stream"):
                table.latest_stream.ClearField("name")
                table.latest_stream.ClearField("created_unix_millis")
        assert new == old
        assert scan(stub, f"again.{name}") == scan(stub, name)
    for index in ("by_day", "by_who", "days"):
        entries = scan(stub, "again.orders", index_name=index)
        assert len(entries) == 60 and entries == scan(stub, "orders", index_name=index)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def summed_manifest(text):
    blank = text.replace(json.loads(text)["sha256"].encode(), b"0" * 64)
    return blank.replace(b"0" * 64, sha256(blank).encode())


def test_the_files_are_as_documented(shop):
    _, folder = shop
    text = (folder / "manifest.json").read_bytes()
    manifest = json.loads(text)
    assert manifest["format"] == 2 and text == summed_manifest(text)
    assert [table["table_name"] for table in manifest["tables"]] == ["empty", "orders"]
    [empty], [orders] = (contents["objects"] for contents in manifest["contents"])
    assert {file.name for file in folder.iterdir()} == {"manifest.json", empty["name"],
                                                        orders["name"]}
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}
    assert gzip.decompress((folder / empty["name"]).read_bytes()) == b""
    packed = (folder / orders["name"]).read_bytes()
    assert (orders["sha256"], orders["size_bytes"], orders["records"]) == (
        sha256(packed), str(len(packed)), "65")
    assert len(packed) < int(manifest["tables"][1]["size_bytes"]) / 10
    checked = run("restore", "--from", folder.parent, "--check")
    assert checked.stdout == f"Checked 2 tables and 65 items from {folder}\n"


def remove(pattern):
    return lambda folder: next(folder.glob(pattern)).unlink()


def rewrite(pattern, change, summed=False):
    """A way to damage a folder. If `summed`, the checksums are made to fit."""
    def damage(folder):
        [file], manifest = folder.glob(pattern), folder / "manifest.json"
        old = file.read_bytes()
        file.write_bytes(new := change(old))
        if summed:
            manifest.write_bytes(summed_manifest(
                manifest.read_bytes().replace(sha256(old).encode(), sha256(new).encode())))
    return damage


@pytest.mark.parametrize("damage, complaint", [
    (lambda folder: (folder / "manifest.json").rename(folder / "unfinished.json"),
     "holds no finished backup"),
    (remove("manifest.json"), "manifest.json: No such file"),
    (remove("2-1-*"), ".items.gz: No such file"),
    (shutil.rmtree, "holds no backup"),
    (rewrite("2-1-*", lambda old: old[:-1]), ".items.gz: the gzip data is cut short"),
    (rewrite("2-1-*", lambda old: old[:-5] + bytes([old[-5] ^ 1]) + old[-4:]),
     ".items.gz: the gzip data is damaged"),
    (rewrite("2-1-*", lambda old: gzip.compress(gzip.decompress(old).replace(b"odd", b"Odd"))),
     ".items.gz does not match its checksum"),
    (rewrite("manifest.json", lambda old: old.replace(b'"9000"', b'"9001"')),
     "manifest.json does not match its checksum"),
    (rewrite("manifest.json", lambda old: old.replace(b'"format": 2', b'"format": 3, "new": 1'),
             summed=True), "is a backup of format 3"),
    (rewrite("manifest.json", lambda old: b"["), "is not a manifest"),
    (rewrite("manifest.json", lambda old: old.replace(b'"2-1-', b'"../2-1-'), summed=True),
     "is not a manifest"),
    (rewrite("2-1-*", lambda old: gzip.compress(b""), summed=True), "not have the 65 items"),
    (rewrite("2-1-*", lambda old: b"plain text", summed=True), "other than items"),
    (rewrite("2-1-*", lambda old: gzip.compress(b"\xff\xff\xff\xff\x07"), summed=True),
     "other than items"),
])
def test_a_damaged_backup_is_refused_before_anything_changes(shop, tmp_path, damage, complaint):
    server, folder = shop
    stub = connect(server)
    damage(shutil.copytree(folder, tmp_path / "copy" / folder.name))
    # Every change takes an id.
    before = describe(stub, create_table(stub)).table_id
    result = restore(server, tmp_path / "copy", "--prefix", "damaged.", check=False)
    assert result.returncode == 1 and complaint in result.stderr
    assert describe(stub, create_table(stub)).table_id == before + 1


@pytest.mark.parametrize("damage, complaint", [
    (remove("SHA256SUMS"), "is not a finished backup"),
    (remove("1.items.gz"), "1.items.gz: No such file"),
    (rewrite("SHA256SUMS", lambda old: old[:100]), "does not match its checksum"),
    (rewrite("1.items.gz", lambda old: old + gzip.compress(b"")),
     "1.items.gz does not match its checksum"),
    (rewrite("manifest.json", lambda old: old.replace(b"songs", b"gongs")),
     "manifest.json does not match its checksum"),
])
def test_a_backup_of_format_1_is_checked_too(tmp_path, damage, complaint):
    with tarfile.open(ROOT / "tests/data/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, [each for each in archive if "backup" in each.name])
    folder = tmp_path / "backup"
    assert "1 table and 90 items" in run("restore", "--from", folder, "--check").stdout
    assert run("backup", "list", "--from", folder).stdout.split()[8:11] == [".", "full", "1"]
    assert "is not empty" in run("backup", "--to", folder, check=False).stderr
    damage(folder)
    result = run("restore", "--from", folder, "--check", check=False)
    assert result.returncode == 1 and complaint in result.stderr


def test_restore_replaces_no_table_and_leaves_none_unfinished(shop, tmp_path):
    server, folder = shop
    stub = connect(server)
    restore(server, folder, "--prefix", "part.", "--table", "empty")
    before = table_names(stub)
    assert [name for name in before if name.startswith("part.")] == ["part.empty"]
    assert "part.empty exists" in restore(server, folder, "--prefix", "part.", check=False).stderr
    assert "has no table other" in restore(server, folder, "--table", "other", check=False).stderr

    rewrite("manifest.json", lambda old: old.replace(b'"sk"', b'"missing"'), summed=True)(
        shutil.copytree(folder, tmp_path / "copy"))
    failed = restore(server, tmp_path / "copy", "--prefix", "failed.", check=False)
    assert failed.returncode == 1 and "ValidationException" in failed.stderr
    assert table_names(stub) == before


def test_backup_overwrites_nothing_and_leaves_nothing_if_it_fails(shop, tmp_path):
    server, folder = shop

    def complaint(*flags):
        result = run("backup", "--endpoint", server.address, *flags, check=False)
        assert result.returncode == 1
        return result.stderr

    assert "is not empty" in complaint("--to", folder)
    assert "is not empty" in complaint("--to", folder.parent.parent)
    assert "Not a directory" in complaint("--to", folder / "manifest.json" / "below")
    assert "Table: other not found" in complaint("--to", tmp_path, "--table", "empty",
                                                 "--table", "other")
    assert "named twice" in complaint("--to", tmp_path, "--table", "empty", "--table", "empty")
    assert not list(tmp_path.iterdir())
    assert not connect(server).ListBackups(api.ListBackupsRequest()).backups


def test_a_table_with_a_loader_serves_only_that_until_it_is_finished(stub):
    with fails("ValidationException", "only with finish_loading"):
        create_table(stub, loader="me", deletion_protection=True)
    name = create_table(stub, loader="me")
    table = describe(stub, name)
    assert (table.status, table.loader) == (api.TABLE_STATUS_CREATING, "me")

    def load(key, table_id):
        stub.BatchWriteItem(api.BatchWriteItemRequest(loading_table_id=table_id, writes=[
            api.WriteRequest(table_name=name, put_item=to_item({"pk": key}))]))

    def finish(table_id):
        stub.UpdateTable(api.UpdateTableRequest(
            table_name=name, loading_table_id=table_id, enable_stream=api.STREAM_VIEW_KEYS_ONLY,
            finish_loading={"time_to_live_attribute": "until"}))

    load("loaded", table.table_id)
    for refused in (lambda: scan(stub, name), lambda: put_all(stub, name, [{"pk": "put"}]),
                    lambda: load("plain", 0), lambda: load("other", table.table_id + 1)):
        with fails("ResourceNotFoundException"):
            refused()
    with fails("ResourceInUseException"):
        stub.UpdateTable(api.UpdateTableRequest(table_name=name, deletion_protection=True))
    with fails("ResourceInUseException", "is not being loaded"):
        finish(table.table_id + 1)
    with fails("ValidationException", "needs loading_table_id"):
        finish(0)

    finish(table.table_id)
    with fails("ResourceNotFoundException"):
        load("late", table.table_id)
    table = describe(stub, name)
    assert (table.status, table.loader, table.time_to_live_attribute) == (
        api.TABLE_STATUS_ACTIVE, "", "until")
    assert scan(stub, name) == [{"pk": "loaded"}]


# In the cluster

_numbers = itertools.count()
RATES = {"ReadCapacityUnits": 500, "WriteCapacityUnits": 600}
GLOBAL = {"IndexName": "by_who", "KeySchema": [{"AttributeName": "who", "KeyType": "HASH"}],
          "Projection": {"ProjectionType": "ALL"}}
LOCAL = {"IndexName": "by_day", "Projection": {"ProjectionType": "KEYS_ONLY"},
         "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"},
                       {"AttributeName": "day", "KeyType": "RANGE"}]}


@pytest.fixture
def aws(dev):
    return boto_client(dev.http_address)


def new_name():
    return f"backed{next(_numbers)}"


def make_orders(aws):
    name = new_name()
    aws.create_table(
        TableName=name, ProvisionedThroughput=RATES, Tags=[{"Key": "a", "Value": "b"}],
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"},
                   {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"}
                              for key in ("pk", "sk", "who", "day")],
        GlobalSecondaryIndexes=[GLOBAL | {"ProvisionedThroughput": RATES}],
        LocalSecondaryIndexes=[LOCAL],
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"})
    aws.update_time_to_live(TableName=name,
                            TimeToLiveSpecification={"Enabled": True, "AttributeName": "until"})
    for number in range(20):
        aws.put_item(TableName=name,
                     Item={key: {"S": f"{key}{number}"} for key in ("pk", "sk", "who", "day")})
    return name


def back_up(aws, table):
    arn = aws.create_backup(TableName=table, BackupName="nightly")["BackupDetails"]["BackupArn"]
    wait_until(lambda: aws.describe_backup(BackupArn=arn)["BackupDescription"]["BackupDetails"][
        "BackupStatus"] == "AVAILABLE", "the backup")
    return arn


def restore_table(aws, arn, **overrides):
    name = new_name()
    begun = aws.restore_table_from_backup(TargetTableName=name, BackupArn=arn, **overrides)
    assert begun["TableDescription"]["TableStatus"] == "CREATING"
    assert begun["TableDescription"]["RestoreSummary"]["RestoreInProgress"]
    wait_until(lambda: aws.describe_table(TableName=name)["Table"]["TableStatus"] == "ACTIVE",
               "the restore")
    return aws.describe_table(TableName=name)["Table"]


def error_of(operation, **parameters):
    with pytest.raises(botocore.exceptions.ClientError) as caught:
        operation(**parameters)
    return caught.value.response["Error"]["Code"]


def test_a_backup_is_described_as_aws_describes_one(aws):
    name = make_orders(aws)
    table = aws.describe_table(TableName=name)["Table"]
    arn = back_up(aws, name)
    assert arn.startswith(table["TableArn"] + "/backup/")

    description = aws.describe_backup(BackupArn=arn)["BackupDescription"]
    shape = aws.meta.service_model.shape_for("BackupDescription")
    assert not botocore.validate.ParamValidator().validate(description, shape).has_errors()
    details = description["BackupDetails"]
    assert details == {
        "BackupArn": arn, "BackupName": "nightly", "BackupSizeBytes": table["TableSizeBytes"],
        "BackupStatus": "AVAILABLE", "BackupType": "USER",
        "BackupCreationDateTime": details["BackupCreationDateTime"]}
    identity = {key: table[key] for key in ("TableName", "TableId", "TableArn")}
    assert description["SourceTableDetails"] == identity | {
        "TableSizeBytes": table["TableSizeBytes"], "KeySchema": table["KeySchema"], "ItemCount": 20,
        "TableCreationDateTime": table["CreationDateTime"], "ProvisionedThroughput": RATES,
        "BillingMode": "PROVISIONED"}
    assert description["SourceTableFeatureDetails"] == {
        "LocalSecondaryIndexes": [LOCAL],
        "GlobalSecondaryIndexes": [GLOBAL | {"ProvisionedThroughput": RATES}],
        "StreamDescription": table["StreamSpecification"],
        "TimeToLiveDescription": {"TimeToLiveStatus": "ENABLED", "AttributeName": "until"}}
    assert aws.list_backups(TableName=name)["BackupSummaries"] == [identity | details]

    deleted = aws.delete_backup(BackupArn=arn)["BackupDescription"]
    assert deleted == description | {"BackupDetails": details | {"BackupStatus": "DELETED"}}
    assert aws.list_backups(TableName=name)["BackupSummaries"] == []
    assert error_of(aws.describe_backup, BackupArn=arn) == "BackupNotFoundException"
    assert error_of(aws.delete_backup, BackupArn=arn) == "BackupNotFoundException"
    assert error_of(aws.restore_table_from_backup, BackupArn=arn,
                    TargetTableName="never") == "BackupNotFoundException"


def test_a_backup_outlives_its_table_and_a_node(cluster):
    aws = boto_client(cluster.routers[0].http_address)
    name = make_orders(aws)
    items = aws.scan(TableName=name, ConsistentRead=True)["Items"]
    arn = back_up(aws, name)
    aws.delete_table(TableName=name)
    cluster.leader().kill()
    assert aws.list_tables()["TableNames"] == []

    table = restore_table(aws, arn)
    name = table["TableName"]
    assert table["RestoreSummary"]["SourceBackupArn"] == arn
    assert aws.scan(TableName=name, ConsistentRead=True)["Items"] == items
    assert [aws.scan(TableName=name, IndexName=index)["Count"]
            for index in ("by_who", "by_day")] == [20, 20]
    assert "StreamSpecification" not in table
    assert aws.list_tags_of_resource(ResourceArn=table["TableArn"])["Tags"] == []
    assert aws.describe_time_to_live(TableName=name)["TimeToLiveDescription"] == {
        "TimeToLiveStatus": "DISABLED"}


def test_a_restore_may_change_rates_and_leave_out_indexes(aws):
    name = make_orders(aws)
    arn = back_up(aws, name)
    table = restore_table(aws, arn, BillingModeOverride="PAY_PER_REQUEST",
                          LocalSecondaryIndexOverride=[])
    assert table["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"
    assert "LocalSecondaryIndexes" not in table
    assert table["GlobalSecondaryIndexes"][0]["ItemCount"] == 20

    slow = {"ReadCapacityUnits": 1, "WriteCapacityUnits": 2}
    table = restore_table(aws, arn, ProvisionedThroughputOverride=slow,
                          GlobalSecondaryIndexOverride=[GLOBAL | {"ProvisionedThroughput": slow}])
    for owner in (table, table["GlobalSecondaryIndexes"][0]):
        assert owner["ProvisionedThroughput"] == slow | {"NumberOfDecreasesToday": 0}

    for overrides in (
        {"GlobalSecondaryIndexOverride": [GLOBAL | {"IndexName": "other"}]},
        {"GlobalSecondaryIndexOverride": [GLOBAL | {"Projection": LOCAL["Projection"]}]},
        {"GlobalSecondaryIndexOverride": [LOCAL]},
        {"BillingModeOverride": "PAY_PER_REQUEST", "ProvisionedThroughputOverride": slow},
        {"SSESpecificationOverride": {"Enabled": True}},
    ):
        assert error_of(aws.restore_table_from_backup, BackupArn=arn, TargetTableName="never",
                        **overrides) == "ValidationException"
    assert error_of(aws.restore_table_from_backup, BackupArn=arn,
                    TargetTableName=name) == "TableAlreadyExistsException"


def test_backups_are_listed_by_page_time_and_type(aws, dev, stub):
    name = new_name()
    aws.create_table(**table_definition(name))
    arns = [back_up(aws, name) for _ in range(3)]
    stub.CreateBackup(
        api.CreateBackupRequest(table_names=[name], backup_name="tmp", temporary=True))

    def listed(**filters):
        return aws.list_backups(TableName=name, **filters)["BackupSummaries"]

    pages = aws.get_paginator("list_backups").paginate(
        TableName=name, PaginationConfig={"PageSize": 2})
    assert [[each["BackupArn"] for each in page["BackupSummaries"]] for page in pages] == [
        arns[:2], arns[2:]]
    assert [len(listed(BackupType=kind)) for kind in ("USER", "SYSTEM", "AWS_BACKUP", "ALL")] == [
        3, 1, 0, 4]
    temporary, = listed(BackupType="SYSTEM")
    life = temporary["BackupExpiryDateTime"] - temporary["BackupCreationDateTime"]
    assert life == datetime.timedelta(days=1)
    second = listed()[1]["BackupCreationDateTime"].timestamp()
    for bound, expected in (("TimeRangeLowerBound", arns[1:]), ("TimeRangeUpperBound", arns[:1])):
        # This SDK would drop the milliseconds.
        page = call(dev, request("ListBackups", {"TableName": name, bound: second})).json
        assert [each["BackupArn"] for each in page["BackupSummaries"]] == expected


def test_a_backup_is_no_table_and_a_table_is_no_backup(aws, stub):
    name = create_table(stub)
    arn = back_up(aws, name)
    backup_id = arn.partition(":table/")[2]
    for table in (backup_id, arn):
        for operation in (aws.scan, aws.delete_table, aws.describe_table):
            assert error_of(operation, TableName=table) == "ValidationException"
    for statement in (f'SELECT * FROM "{backup_id}"',
                      f"INSERT INTO \"{backup_id}\" VALUE {{'pk':'a'}}"):
        assert error_of(aws.execute_statement, Statement=statement) == "ValidationException"
    for wrong in (arn.partition("/backup/")[0], "x" * 40):
        assert error_of(aws.delete_backup, BackupArn=wrong) == "ValidationException"
    assert error_of(aws.create_backup, TableName="absent",
                    BackupName="any") == "TableNotFoundException"
    assert error_of(aws.create_backup, TableName=name, BackupName="a b") == "ValidationException"
    with fails("ValidationException", "position"):
        stub.ReadBackup(api.ReadBackupRequest(backup_id=backup_id, position=b"x"))


def test_grpc_makes_a_backup_once_and_restores_it(stub):
    name = create_table(stub)
    put_all(stub, name, [{"pk": "a"}])
    create = api.CreateBackupRequest(table_names=[name], backup_name="once", request_id=name)
    backup, = stub.CreateBackup(create).backups
    assert list(stub.CreateBackup(create).backups) == [backup]
    wait_until(lambda: stub.DescribeBackup(api.DescribeBackupRequest(
        backup_id=backup.backup_id)).backup.status == api.BACKUP_STATUS_AVAILABLE, "the backup")
    put_all(stub, name, [{"pk": "b"}])

    again = api.RestoreTableFromBackupRequest(backup_id=backup.backup_id,
                                              target_table_name=new_name())
    with fails("ValidationException", "no index named other"):
        stub.RestoreTableFromBackup(api.RestoreTableFromBackupRequest(
            backup_id=backup.backup_id, target_table_name="never",
            keep_indexes={"index_names": ["other"]}))
    assert stub.RestoreTableFromBackup(again).table.status == api.TABLE_STATUS_CREATING
    wait_until(lambda: describe(stub, again.target_table_name).status == api.TABLE_STATUS_ACTIVE,
               "the restore")
    assert scan(stub, again.target_table_name) == [{"pk": "a"}]
