"""What `roundel dev` has for other people's test suites, as docs/dev.md describes it."""

import concurrent.futures
import gzip
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import botocore.exceptions
import grpc
import pytest

from api_table import Table, batch_get, batch_write, provisioned
from harness import api, connect, fails, from_item, to_item
from http_harness import (
    KEY_FLAGS, SEALED, boto_client, call, request, signed_request, table_definition,
)
from local_cluster import BINARY, PATIENCE, ROOT, Server, environment, run, wait_until

ORDERS = table_definition("orders") | {
    "AttributeDefinitions": [{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "by")],
    "GlobalSecondaryIndexes": [{
        "IndexName": "buyers", "KeySchema": [{"AttributeName": "by", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "ALL"},
    }],
    "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
    "TimeToLiveSpecification": {"AttributeName": "expires", "Enabled": True},
    "DeletionProtectionEnabled": True,
}
# Its items are more than its reserve would pay for.
SLOW = table_definition("slow") | {
    "BillingMode": "PROVISIONED",
    "ProvisionedThroughput": {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1},
}
SLOW_ITEMS = 400


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder


def in_memory(folder, *flags):
    return Server(folder / "dev.log", "dev", "--in-memory", "--metrics", "127.0.0.1:0", *flags,
                  env={f"ROUNDEL_{door}": "127.0.0.1:0" for door in ("GRPC", "HTTP", "CONSOLE")})


def control(server, route, body=b"", headers=None):
    return call(server, request("", body, headers, f"POST /_roundel/{route} HTTP/1.1"))


def reset(server, **body):
    assert control(server, "reset", body or b"").outcome == (200, None)


def inject(server, **body):
    assert control(server, "faults", body).outcome == (200, None)


def client_of(server, key="anybody"):
    return boto_client(server.http_address, key, retries={"total_max_attempts": 1})


def call_as(server, key, operation, **body):
    """Quicker than a client of boto3's for each key."""
    return call(server, request(operation, body, {
        "X-Amz-Date": "20260101T000000Z",
        "Authorization": f"AWS4-HMAC-SHA256 Credential={key}/20260101/any/dynamodb/aws4_request, "
                         "SignedHeaders=host, Signature=0",
    }))


def item(key):
    return {"pk": {"S": key}}


def keys_in(client, table="orders", **more):
    return sorted(found["pk"]["S"] for found in client.scan(TableName=table, **more)["Items"])


def error_of(operation, **parameters):
    """The body of the error, or None."""
    try:
        operation(**parameters)
    except botocore.exceptions.ClientError as error:
        return error.response
    return None


@pytest.fixture(scope="module")
def seed(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("seed"), {
        "orders.json": ORDERS,
        "orders.jsonl": '{"pk": "o1", "by": "ann"}\n{"pk": {"S": "o2"}}\n',
        "other name.json": SLOW,
        "other name.jsonl.gz": "\n".join(f'{{"pk": "{i}"}}' for i in range(SLOW_ITEMS)),
        "README.md": "Not a table.",
        ".gitkeep": "",
    })


@pytest.fixture(scope="module")
def servers(seed, tmp_path_factory):
    with (
        in_memory(tmp_path_factory.mktemp("shared"), "--seed", seed,
                  "--cors-origin", "*") as shared,
        in_memory(tmp_path_factory.mktemp("isolating"), "--seed", seed, "--isolate",
                  "--threads", 2) as isolating,
    ):
        yield shared.start(), isolating.start()


@pytest.fixture
def shared(servers):
    reset(servers[0])
    return servers[0]


@pytest.fixture
def isolating(servers):
    reset(servers[1], all=True)
    return servers[1]


def test_it_names_its_ports_in_json_and_opens_no_file(tmp_path):
    with subprocess.Popen(
        [BINARY, "dev", "--in-memory", "--any-port", "--like-aws", "--metrics", "127.0.0.1:0"],
        cwd=tmp_path, env=environment({"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}),
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
    ) as server:
        try:
            addresses = json.loads(server.stdout.readline())
            assert sorted(addresses) == ["console", "dynamodb", "grpc", "metrics"]
            client = boto_client(addresses["dynamodb"].removeprefix("http://"))
            client.create_table(**table_definition("large"))
            client.put_item(TableName="large", Item=item("k") | {"v": {"S": "x" * 3000}})
            read = client.get_item(TableName="large", Key=item("k"), ConsistentRead=True,
                                   ReturnConsumedCapacity="TOTAL")
            assert read["ConsumedCapacity"]["CapacityUnits"] == 1
            assert run("table", "list", "--endpoint", addresses["grpc"]).stdout == "large\n"
            descriptors = Path(f"/proc/{server.pid}/fd").iterdir()
            assert [fd for fd in descriptors if int(fd.name) > 2 and fd.is_file()] == []
        finally:
            server.terminate()
    assert server.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_a_flag_wins_over_like_aws(owned, tmp_path):
    server = owned(in_memory(tmp_path, "--read-unit-bytes", 2048, "--like-aws")).start()
    status = run("status", "--json", "--endpoint", server.address).stdout
    assert '"read_unit_bytes":2048' in status


@pytest.mark.parametrize("flags, complaint", [
    ("--in-memory --data-dir data", "takes no --data-dir"),
    ("--in-memory --nodes 3", "runs one node"),
    ("--isolate", "needs --in-memory"),
    ("--in-memory --isolate --jobs", "not supported with --isolate"),
    ("--inject-throttles 1.5", "not a number from 0 to 1"),
    ("--seed missing", "cannot read the folder missing"),
])
def test_flags_that_cannot_be_obeyed_are_refused(flags, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert complaint in run("dev", "--any-port", *flags.split(), check=False).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("files, complaint", [
    ({}, "has no table's definition"),
    ({"a.json": "{"}, "a.json is no body of CreateTable"),
    ({"a.json": {"TableName": "abc"}}, "a.json is no body of CreateTable"),
    ({"a.json": SLOW, "b.json": SLOW}, "b.json defines the table slow again"),
    ({"a.json": {"Table": SLOW}}, "a.json is a description of a table"),
    ({"a.json": " " * 2**21}, "a.json is too large"),
    ({"a.json": SLOW, "b.jsonl": "{}"}, "b.jsonl is neither"),
    ({"a.json": SLOW, "a.jsonl": '{"pk": "k"}\n{"pk": 1}'}, "a.jsonl: line 2: the key attribute"),
])
def test_a_bad_seed_stops_the_server(files, complaint, tmp_path):
    result = run("dev", "--in-memory", "--any-port", "--seed", write_files(tmp_path, files),
                 check=False)
    assert (result.returncode > 0, result.stdout) == (True, "")
    assert complaint in result.stderr


def test_a_definition_may_be_in_utf_16(owned, tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/a.json").write_text(json.dumps(SLOW), encoding="utf-16")
    server = owned(in_memory(tmp_path, "--seed", tmp_path / "seed")).start()
    assert client_of(server).list_tables()["TableNames"] == ["slow"]


def test_a_seed_makes_whole_tables_for_free(shared):
    client = client_of(shared)
    assert keys_in(client) == ["o1", "o2"]
    assert keys_in(client, IndexName="buyers") == ["o1"]
    orders = call_as(shared, "ann", "DescribeTable", TableName="orders").json["Table"]
    assert (orders["TableStatus"], orders["DeletionProtectionEnabled"]) == ("ACTIVE", True)
    assert orders["StreamSpecification"] == ORDERS["StreamSpecification"]
    expiry = client.describe_time_to_live(TableName="orders")["TimeToLiveDescription"]
    assert expiry == {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}
    assert len(keys_in(client, "slow")) == SLOW_ITEMS
    client.put_item(TableName="slow", Item=item("new"))


def test_on_disk_a_seed_replaces_only_what_it_left_unfinished(make_dev, tmp_path):
    seed = write_files(tmp_path / "seed", {"a.json": SLOW, "a.jsonl": '{"pk": "seeded"}'})
    server = make_dev("--nodes", 1, "--seed", seed)
    client_of(server).put_item(TableName="slow", Item=item("added"))
    assert control(server, "reset").outcome == (404, "UnknownOperationException")
    server.stop()

    write_files(seed, {"b.json": table_definition("later"), "b.jsonl": '{"pk": "old"}\n{}'})
    assert "b.jsonl: line 2" in server.spawn().wait_exit(1)
    write_files(seed, {"b.jsonl": '{"pk": "mended"}'})
    client = client_of(server.start())
    assert (keys_in(client, "slow"), keys_in(client, "later")) == (["added", "seeded"], ["mended"])


def test_a_reset_leaves_nothing_of_a_test(shared):
    client = client_of(shared)
    for _ in range(3):
        assert client.list_tables()["TableNames"] == ["orders", "slow"]
        assert (keys_in(client), keys_in(client, IndexName="buyers")) == (["o1", "o2"], ["o1"])
        assert client.list_backups()["BackupSummaries"] == []
        assert "NotFound" in error_of(client.scan, TableName="extra")["Error"]["Code"]

        client.transact_write_items(ClientRequestToken="every time", TransactItems=[
            {"Put": {"TableName": "orders", "Item": item("o3") | {"by": {"S": "bob"}}}},
            {"Delete": {"TableName": "orders", "Key": item("o1")}},
        ])
        assert keys_in(client) == ["o2", "o3"]
        call_as(shared, "ann", "CreateTable", **ORDERS | {"TableName": "extra"})
        assert keys_in(client, "extra") == []
        client.put_item(TableName="extra", Item=item("k"))
        client.create_backup(TableName="orders", BackupName="kept")
        client.update_table(
            TableName="orders", GlobalSecondaryIndexUpdates=[{"Delete": {"IndexName": "buyers"}}])
        client.delete_table(TableName="slow")
        inject(shared, throttles=1)
        reset(shared)
    assert 'table="extra"' not in shared.metrics()


def test_a_reset_ends_a_subscription_and_empties_its_stream(shared):
    stub = connect(shared)
    stream = stub.DescribeTable(api.DescribeTableRequest(table_name="orders")).table.latest_stream

    def follow_a_put(key):
        responses = stub.Subscribe(api.SubscribeRequest(stream=stream.name), timeout=PATIENCE)
        next(responses)
        stub.PutItem(api.PutItemRequest(table_name="orders", item=to_item({"pk": key})))
        records = next(response.records for response in responses if response.records)
        assert [from_item(record.key) for record in records] == [{"pk": key}]
        return responses

    before = follow_a_put("before")
    reset(shared)
    after = follow_a_put("after")
    with pytest.raises(grpc.RpcError, match="its table was reset"):
        list(before)
    after.cancel()


@pytest.mark.parametrize("start, headers, body, status", [
    ("POST /_roundel/reset", {"Origin": "http://page.example"}, b"", 403),
    ("POST /_roundel/reset", {"Origin": "null"}, b"", 403),
    ("POST /_roundel/reset", {"Sec-Fetch-Site": "same-origin"}, b"", 403),
    ("OPTIONS /_roundel/reset", {"Origin": "http://page.example"}, b"", 403),
    ("POST /_roundel/faults", {"Origin": "http://page.example"}, {"throttles": 1}, 403),
    ("GET /_roundel/reset", {}, b"", 405),
    ("POST /_roundel/reset?key=a", {}, b"", 404),
    ("POST /_roundel/reset", {}, b"key=a", 400),
    ("POST /_roundel/reset", {}, {"key": "a", "all": True}, 400),
    ("POST /_roundel/reset", {}, {"key": "a" * 5000}, 400),
    ("POST /_roundel/faults", {}, {"throttle": 1}, 400),
    ("POST /_roundel/faults", {}, {"throttles": 2}, 400),
])
def test_a_browser_or_a_wrong_request_changes_nothing(shared, start, headers, body, status):
    assert call_as(shared, "ann", "PutItem", TableName="orders", Item=item("o3")).status == 200
    response = call(shared, request("", body, headers, f"{start} HTTP/1.1"))
    assert response.status == status
    assert "Access-Control-Allow-Origin" not in response.headers
    assert call(shared, request("Scan", {"TableName": "orders"})).json["Count"] == 3


def test_a_reset_needs_the_key_and_does_not_unlock_the_server(owned, tmp_path):
    server = owned(in_memory(tmp_path, *KEY_FLAGS)).start()
    assert control(server, "reset").outcome == (400, "MissingAuthenticationTokenException")
    assert call(server, signed_request(path="/_roundel/reset")).status == 200

    stub = connect(server)
    admin = stub.CreateKey(api.CreateKeyRequest(role=api.ROLE_ADMIN))
    as_admin = [("authorization", f"Bearer {admin.key.id}:{admin.secret}")]
    writer = stub.CreateKey(api.CreateKeyRequest(role=api.ROLE_READ_WRITE), metadata=as_admin)
    for made, status in ((writer, 400), (admin, 200), (admin, 200)):
        key = made.key.id, made.secret
        assert call(server, signed_request(path="/_roundel/reset", key=key)).status == status
    with fails("UnrecognizedClientException"):
        stub.ListTables(api.ListTablesRequest())


def test_eight_workers_with_the_same_table_names_do_not_see_each_other(isolating):
    clients = {f"worker{n}": client_of(isolating, f"worker{n}") for n in range(8)}
    all_have_written = threading.Barrier(len(clients), timeout=PATIENCE)

    def work(key):
        client = clients[key]
        for turn in range(4):
            client.create_table(**table_definition("same"))
            for table in ("same", "orders"):
                client.put_item(TableName=table, Item=item(f"{key} {turn}"))
            all_have_written.wait()
            assert keys_in(client, "same") == [f"{key} {turn}"]
            assert keys_in(client) == ["o1", "o2", f"{key} {turn}"]
            reset(isolating, key=key)

    with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(work, clients))


def test_a_reset_takes_only_the_tables_that_it_names(isolating):
    def tables_by_key():
        return [run("table", "list", "--endpoint", isolating.address, *flags).stdout.split()[:-2]
                for flags in (("--access-key", "ann"), ("--access-key", "bob"), ())]

    for key in ("ann", "bob"):
        assert call_as(isolating, key, "CreateTable", **table_definition(key)).status == 200
    assert call(isolating, request("CreateTable", table_definition("nobody"))).status == 200
    assert "say whose" in control(isolating, "reset").json["message"]
    reset(isolating, key="stranger")
    assert tables_by_key() == [["ann"], ["bob"], ["nobody"]]
    reset(isolating, key="ann")
    reset(isolating, key="")
    assert tables_by_key() == [[], ["bob"], []]
    reset(isolating, all=True)
    assert tables_by_key() == [[], [], []]

    with fails("ValidationException", "not supported with --isolate"):
        connect(isolating).CreateKey(api.CreateKeyRequest(role=api.ROLE_ADMIN))


@pytest.mark.parametrize("key", ["tests/test_a.py::one", "test[a b]", "test[1,2]"])
def test_a_key_id_that_a_signature_cannot_carry_is_refused(isolating, key):
    listed = call_as(isolating, key, "ListTables")
    for response in listed, control(isolating, "reset", {"key": key}):
        assert response.status == 400 and b"no slash, comma or space" in response.body


def test_isolation_is_bounded_and_a_reset_makes_room(owned, tmp_path):
    server = owned(in_memory(tmp_path, "--isolate")).start()
    for n in range(64):
        assert call_as(server, f"key{n}", "CreateTable", **table_definition(f"of{n}")).status == 200
    assert "64 access key ids" in call_as(server, "late", "ListTables").json["message"]
    reset(server, key="key7")
    assert call_as(server, "late", "ListTables").json == {"TableNames": []}
    assert call_as(server, "key7", "ListTables").outcome == (400, "ValidationException")
    assert call_as(server, "key8", "ListTables").json == {"TableNames": ["of8"]}


def test_data_past_the_memory_is_refused_until_a_reset(owned, tmp_path):
    server = owned(in_memory(tmp_path, "--memory", "64MiB")).start()
    stub = connect(server)
    table = Table(stub)
    table.load({"pk": str(i), "v": b"x" * 400_000} for i in range(170))
    wait_until(lambda: "nearly full" in run(
        "put", table.name, '{"pk": "k"}', "--no-retry", "--endpoint", server.address, check=False,
    ).stderr, "a refusal")
    reset(server)
    Table(stub).put({"pk": "k"})


def test_the_first_throttle_of_a_table_is_explained(shared):
    stub = connect(shared)
    for _ in range(2):
        table = Table(stub, table_name="token", throughput=provisioned(5, 1))
        # It spends the whole reserve, and 90 seconds more.
        table.put({"pk": "k", "v": "x" * 400_000})
        with fails("ProvisionedThroughputExceededException"):
            table.put({"pk": "k"})
        reset(shared)
    [advice] = re.findall(r"token is throttled.*", shared.output())
    assert "1 write unit a second" in advice and "--no-throttle" in advice


def test_injected_throttles_look_real_and_change_nothing(shared):
    client, stub = client_of(shared), connect(shared)
    inject(shared, throttles=1)
    put = {"TableName": "orders", "Item": item("o3")}
    get = {"TableName": "orders", "Key": item("o1")}
    batch = [{"PutRequest": {"Item": item(key)}} for key in "ab"]
    for operation, parameters in (
        (client.put_item, put), (client.get_item, get), (client.delete_item, get),
        (client.scan, {"TableName": "orders"}),
        (client.execute_statement, {"Statement": "SELECT * FROM orders WHERE pk = 'o1'"}),
        (client.batch_write_item, {"RequestItems": {"orders": batch}}),
    ):
        assert error_of(operation, **parameters)["Error"]["Code"] == "ThrottlingException"
    for operation, actions in ((client.transact_write_items, [{"Put": put}, {"Delete": get}]),
                               (client.transact_get_items, [{"Get": get}])):
        reasons = error_of(operation, TransactItems=actions)["CancellationReasons"]
        assert [reason["Code"] for reason in reasons] == ["ThrottlingError"] * len(actions)
    with fails("ProvisionedThroughputExceededException") as failure:
        stub.PutItem(api.PutItemRequest(table_name="slow", item=to_item({"pk": "k"})))
    assert failure.detail.retryable
    client.describe_table(TableName="orders")

    inject(shared)
    assert keys_in(client) == ["o1", "o2"]
    assert "slow is throttled" not in shared.output()


def test_unprocessed_items_are_the_ones_without_effect(shared):
    table = Table(connect(shared))
    keys = [{"pk": str(i)} for i in range(25)]
    inject(shared, unprocessed=0.5)
    left = batch_write(table.stub, *map(table.batch_put, keys)).unprocessed
    unwritten = [from_item(write.put_item) for write in left]
    assert 5 < len(unwritten) < 20
    assert sorted(table.items() + unwritten, key=keys.index) == keys

    inject(shared, unprocessed=1)
    [unread] = batch_get(table.stub, table.batch_keys(keys)).unprocessed
    assert [from_item(key) for key in unread.keys] == keys[1:]
    client = client_of(shared)
    writes = {"orders": [{"DeleteRequest": {"Key": item(key)}} for key in ("o1", "o2")]}
    for remaining in (["o2"], []):
        writes = client.batch_write_item(RequestItems=writes)["UnprocessedItems"]
        assert keys_in(client) == remaining
    assert writes == {}


def test_faults_follow_from_the_seed_for_each_key(owned, seed, tmp_path):
    server = owned(in_memory(tmp_path, "--isolate", "--no-throttle", "--seed", seed,
                             "--inject-throttles", 0.5, "--inject-seed", 7)).start()

    def statuses(key):
        return [call_as(server, key, "GetItem", TableName="orders", Key=item("o1")).status
                for _ in range(40)]

    first = statuses("ann")
    assert 10 < first.count(400) < 30
    assert statuses("bob") == first != statuses("ann")
    reset(server, key="ann")
    assert statuses("ann") == first
    inject(server, key="ann", throttles=0.5, seed=8)
    assert statuses("ann") != first
    inject(server, key="ann")
    assert (set(statuses("ann")), set(statuses("bob"))) == ({200}, {200, 400})


def test_the_manuals_setup_for_pytest_works(tmp_path):
    manual = (ROOT / "docs/dev.md").read_text()
    conftest, test = re.findall(r"```python\n(.*?)```", manual, re.S)
    definition, items = re.findall(r"```json\n(.*?)```", manual.partition("## Seeding")[2], re.S)
    write_files(tmp_path, {
        "conftest.py": conftest, "tests/seed/orders.json": definition,
        "tests/seed/orders.jsonl": items,
        # The second passes only after a reset.
        "test_orders.py": test + test.replace("an_order", "another").replace('"o1"', '"o2"'),
    })
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True,
        env=SEALED | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}, timeout=PATIENCE,
    )
    assert "2 passed" in result.stdout, result.stdout + result.stderr
