"""Backup chains, imports and exports in a real S3 server (docs/backups.md)."""

import contextlib
import gzip
import http.client
import http.server
import itertools
import json
import random
import shutil
import signal
import subprocess
import threading

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest

from harness import api, connect, create_table, fails, from_item, to_item
from local_cluster import BINARY, PATIENCE, environment, run, wait_until
from s3_server import ACCESS_KEY, REGION, SECRET_KEY


class Relay(http.server.ThreadingHTTPServer):
    """Stands before the S3 server, and notes each request as (method, target).

    fault(method, target) may give "hold", for a request that is neither passed on nor answered;
    "busy"; "lose", for one that is passed on and not answered; "cut", for half an answer; or
    "page", for a list of two entries at most.
    """

    def __init__(self, s3):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.s3 = s3
        self.env = s3.env | {"AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.server_port}"}
        self.requests = []
        self.fault = lambda method, target: None
        self.holding, self.released = threading.Event(), threading.Event()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def hold(self, method, part, after=0):
        """Holds the requests whose targets have this part, but for the first few."""
        count = itertools.count()
        self.holding.clear()
        self.fault = lambda its_method, target: (
            its_method == method and part in target and next(count) >= after and "hold")


class RelayHandler(http.server.BaseHTTPRequestHandler):
    def relay(self):
        server, target, headers = self.server, self.path, dict(self.headers)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        server.requests.append((self.command, target))
        fault = server.fault(self.command, target)
        if fault == "hold":
            server.holding.set()
            server.released.wait(PATIENCE)
            return
        if fault == "busy":
            self.answer(503, {}, b"<Error><Code>SlowDown</Code></Error>")
            return
        if fault == "page":
            target += "&max-keys=2"
            signed = botocore.awsrequest.AWSRequest("GET", server.s3.url + target)
            botocore.auth.S3SigV4Auth(botocore.credentials.Credentials(ACCESS_KEY, SECRET_KEY),
                                      "s3", REGION).add_auth(signed)
            headers = dict(signed.headers)
        with contextlib.closing(http.client.HTTPConnection(server.s3.address)) as connection:
            connection.request(self.command, target, body, headers)
            response = connection.getresponse()
            content = response.read()
        if fault != "lose":
            self.answer(response.status, response.headers, content, whole=fault != "cut")

    def answer(self, status, headers, content, whole=True):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content if whole else content[:len(content) // 2])

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = relay


@pytest.fixture
def relay(s3):
    with Relay(s3) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def roundel(dev, s3):
    """As in conftest.py, with the S3 server and no room for temporary files."""
    def call(*arguments, env=s3.env, check=True):
        return run(*arguments, check=check,
                   env={"ROUNDEL_ENDPOINT": dev.address, "TMPDIR": "/nonexistent"} | env)
    return call


@contextlib.contextmanager
def started(dev, env, *arguments):
    """The command, which is killed when the block ends."""
    with subprocess.Popen([BINARY, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True, env=environment({"ROUNDEL_ENDPOINT": dev.address} | env)
                          ) as process:
        try:
            yield process
        finally:
            process.kill()


def complaint(result):
    assert result.returncode == 1, result
    return result.stderr


def write(stub, table, puts=(), deletes=()):
    writes = [api.WriteRequest(table_name=table, put_item=to_item(item)) for item in puts]
    writes += [api.WriteRequest(table_name=table, delete_key=to_item({"pk": key}))
               for key in deletes]
    for start in range(0, len(writes), 25):
        request = api.BatchWriteItemRequest(writes=writes[start:start + 25])
        assert not stub.BatchWriteItem(request).unprocessed


def numbered(numbers, **attributes):
    return [{"pk": f"k{number}", **attributes} for number in numbers]


def items_of(stub, table):
    request, items = api.ScanRequest(table_name=table, consistent_read=True), {}
    while True:
        page = stub.Scan(request)
        items |= {item["pk"]: item for item in map(from_item, page.items)}
        if not page.HasField("continuation"):
            return items
        request.continuation.CopyFrom(page.continuation)


def describe(stub, table):
    return stub.DescribeTable(api.DescribeTableRequest(table_name=table)).table


def set_recovery(stub, table, seconds):
    stub.UpdateContinuousBackups(
        api.UpdateContinuousBackupsRequest(table_name=table, recovery_period_seconds=seconds))


def protected_table(stub, items, **options):
    table = create_table(stub, **options)
    write(stub, table, items)
    set_recovery(stub, table, 3600)
    return table


def listed(roundel, destination):
    lines = roundel("backup", "list", "--from", destination, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def uploads(s3, bucket):
    return s3.client.list_multipart_uploads(Bucket=bucket).get("Uploads", [])


# Chains


def test_a_chain_restores_from_the_bucket_alone(make_dev, s3, bucket, roundel, stub):
    source = make_dev("--partitions", 3)
    old, to = connect(source), f"s3://{bucket}/a b+é/"
    states = []

    def back_up(*tables):
        roundel("backup", "--to", to, "--incremental", "--segment-size", 300,
                "--endpoint", source.address)
        states.append({table: items_of(old, table) for table in tables})

    for table in ("kept", "remade", "lapsed"):
        protected_table(old, numbered(range(60), v=0), table_name=table)
    back_up("kept", "remade", "lapsed")
    write(old, "kept", numbered(range(55, 65), v=1), deletes=["k0", "k1"])
    back_up("kept", "remade", "lapsed")
    # None of these three can follow.
    old.DeleteTable(api.DeleteTableRequest(table_name="remade"))
    protected_table(old, numbered(range(2), v=2), table_name="remade")
    protected_table(old, numbered(range(3), v=2), table_name="new")
    set_recovery(old, "lapsed", 0)
    write(old, "lapsed", deletes=[f"k{number}" for number in range(4, 60)])
    set_recovery(old, "lapsed", 3600)
    write(old, "kept", numbered([0], v=2))
    back_up("kept", "remade", "lapsed", "new")
    old.DeleteTable(api.DeleteTableRequest(table_name="lapsed"))
    write(old, "new", deletes=["k2"])
    back_up("kept", "remade", "new")
    source.stop()

    backups = listed(roundel, to)
    assert [(each["kind"], each["items"], each["changes"], each["state"]) for each in backups] == [
        ("full", 180, 0, "good"), ("incremental", 0, 12, "good"), ("incremental", 9, 1, "good"),
        ("incremental", 0, 1, "good")]
    assert len(s3.keys(bucket, f"a b+é/{backups[0]['name']}/1-")) > 1
    for number, (backup, state) in enumerate(zip(backups, states)):
        assert backup["tables"] == sorted(state)
        chosen = to if backup is backups[-1] else to + backup["name"]
        said = roundel("restore", "--from", chosen, "--prefix", f"chain{number}.").stdout
        assert said.endswith(f" from {to}{backup['name']}\n")
        assert {table: items_of(stub, f"chain{number}.{table}") for table in state} == state
    assert describe(stub, "chain3.kept").recovery_period_seconds == 3600


def test_a_lost_or_damaged_object_is_named_and_no_backup_builds_on_it(s3, bucket, roundel, stub):
    table, to = protected_table(stub, numbered(range(5))), f"s3://{bucket}"
    for number in range(3):
        write(stub, table, numbered([number], v=1))
        roundel("backup", "--to", to, "--table", table, "--incremental")
    keys = s3.keys(bucket)
    assert len(keys) == 6
    # Every change takes an id.
    before = describe(stub, create_table(stub)).table_id

    def refusal():
        return complaint(roundel("restore", "--from", to, "--prefix", "never.", check=False))

    for key in keys:
        sound = s3.get(bucket, key)
        s3.put(bucket, key, sound[:20] + bytes([sound[20] ^ 1]) + sound[21:])
        assert f"{to}/{key}" in refusal()
        s3.client.delete_object(Bucket=bucket, Key=key)
        assert f"{to}/{key}" in refusal()
        assert listed(roundel, to)[-1]["problem"] == f"{to}/{key} is missing"
        s3.put(bucket, key, sound)
    assert describe(stub, create_table(stub)).table_id == before + 1

    s3.put(bucket, keys[0], b"short")
    said = roundel("backup", "--to", to, "--table", table, "--incremental").stderr
    assert "this is a full backup" in said
    assert [each["state"] for each in listed(roundel, to)] == ["damaged"] * 3 + ["good"]


def test_retention_spares_a_kept_backups_base_and_the_last_good_one(roundel, stub, tmp_path):
    table = protected_table(stub, numbered(range(5)))

    def back_up(*flags, check=True):
        return roundel("backup", "--to", tmp_path, "--table", table, *flags, check=check)

    def kinds():
        return [each["kind"] for each in listed(roundel, tmp_path)]

    def now():
        return stub.DescribeContinuousBackups(api.DescribeContinuousBackupsRequest(
            table_name=table)).window.latest_unix_micros

    for flags in ([], ["--incremental"], [], ["--incremental"]):
        back_up(*flags)
    taken = now()
    unfinished = tmp_path / "20200101T000000.000000Z"
    shutil.copytree(min(tmp_path.iterdir()), unfinished)
    (unfinished / "manifest.json").rename(unfinished / "unfinished.json")
    (tmp_path / "notes.txt").write_text("mine")
    assert "Deleted 1 older backup" in back_up("--incremental", "--keep", "1h").stdout
    assert not unfinished.exists()

    wait_until(lambda: now() > taken + 1_000_000, "the backups to grow old")
    complaint(back_up("--table", "missing", "--keep", "1s", check=False))
    assert len(kinds()) == 5
    back_up("--incremental", "--keep", "1s")
    assert kinds() == ["full"] + ["incremental"] * 3
    roundel("restore", "--from", tmp_path, "--check")
    assert len(list(tmp_path.iterdir())) == 5 and (tmp_path / "notes.txt").exists()


def test_a_backup_from_the_future_is_not_taken_for_the_newest_for_ever(roundel, stub, tmp_path):
    (tmp_path / "20990101T000000.000000Z").mkdir()
    result = roundel("backup", "--to", tmp_path, "--table", create_table(stub), check=False)
    assert "20990101T000000.000000Z is from a later time" in complaint(result)


def test_a_killed_backup_is_resumed_at_its_own_time(dev, s3, bucket, relay, roundel, stub):
    table, to = protected_table(stub, numbered(range(100), v=0)), f"s3://{bucket}"
    items = items_of(stub, table)
    command = ("backup", "--to", to, "--table", table, "--segment-size", "100", "--resume")
    relay.hold("PUT", ".items.gz", after=3)
    with started(dev, relay.env, *command):
        wait_until(lambda: relay.holding.is_set() and len(s3.keys(bucket)) == 4, "three segments")
    saved = [key for key in s3.keys(bucket) if key.endswith(".gz")]
    assert [each["state"] for each in listed(roundel, to)] == ["unfinished"]
    assert "no finished backup" in complaint(roundel("restore", "--from", to, check=False))

    write(stub, table, numbered(range(100), v=1))
    s3.put(bucket, saved[0], s3.get(bucket, saved[0])[:-3])
    roundel(*command)
    [backup] = listed(roundel, to)
    manifest = json.loads(s3.get(bucket, f"{backup['name']}/manifest.json"))
    objects = {f"{backup['name']}/{each['name']}" for each in manifest["contents"][0]["objects"]}
    assert len(objects) > 3 and objects & set(saved) == set(saved[1:])
    roundel("restore", "--from", to, "--prefix", "resumed.")
    assert items_of(stub, f"resumed.{table}") == items


def test_an_interrupted_backup_leaves_nothing(dev, s3, bucket, relay, stub):
    table = create_table(stub)
    relay.hold("PUT", ".items.gz")
    with started(dev, relay.env, "backup", "--to", f"s3://{bucket}", "--table", table,
                 "--timeout", "90") as backup:
        assert relay.holding.wait(PATIENCE)
        backup.send_signal(signal.SIGINT)
        assert backup.wait(PATIENCE) == 1 and "interrupted" in backup.stderr.read()
    assert s3.keys(bucket) == []
    assert not stub.ListBackups(api.ListBackupsRequest(table_name=table)).backups


def test_a_killed_restore_serves_nobody_and_can_be_run_again(dev, bucket, relay, roundel, stub):
    table = protected_table(stub, numbered(range(50)), deletion_protection=True)
    to, restored = f"s3://{bucket}", f"killed.{table}"
    roundel("backup", "--to", to, "--table", table)
    write(stub, table, numbered(range(50, 60)))
    roundel("backup", "--to", to, "--table", table, "--incremental")
    command = ("restore", "--from", to, "--prefix", "killed.")

    def kill_half_way():
        relay.hold("GET", ".changes.gz", after=1)  # The first is the check's.
        with started(dev, relay.env, *command):
            assert relay.holding.wait(PATIENCE)
        half = describe(stub, restored)
        assert (half.status, half.item_count) == (api.TABLE_STATUS_CREATING, 50)
        with fails("ResourceNotFoundException"):
            items_of(stub, restored)

    kill_half_way()
    stub.DeleteTable(api.DeleteTableRequest(table_name=restored))
    kill_half_way()
    assert "which a restore left unfinished" in roundel(*command).stderr
    assert items_of(stub, restored) == items_of(stub, table)
    assert "exists" in complaint(roundel(*command, check=False))


# The client


@pytest.fixture(scope="module")
def large(stub):
    """A table whose export is an upload of two parts, and its items."""
    table, dice = create_table(stub), random.Random(1)
    write(stub, table, [{"pk": f"k{n}", "b": dice.randbytes(300_000)} for n in range(24)])
    return table, items_of(stub, table)


def test_every_request_is_repeated_after_it_fails(s3, bucket, relay, roundel, stub, large):
    table, items = large

    def fault(method, target):
        attempt = relay.requests.count((method, target)) - 1
        if method == "GET":  # All the ranges of an object have one target.
            return attempt % 2 == 0 and "cut"
        return {0: "busy", 1: "lose"}.get(attempt)

    relay.fault = fault
    roundel("export", table, f"s3://{bucket}/large.jsonl", env=relay.env)
    assert any("partNumber=2" in target for _, target in relay.requests)
    assert s3.keys(bucket) == ["large.jsonl"] and uploads(s3, bucket) == []
    copy = create_table(stub)
    roundel("import", copy, f"s3://{bucket}/large.jsonl", env=relay.env)
    assert items_of(stub, copy) == items


def test_an_upload_that_is_cut_short_is_aborted(dev, s3, bucket, relay, roundel, large):
    command = ("export", large[0], f"s3://{bucket}/large.jsonl")
    s3.put(bucket, "large.jsonl", b"earlier")
    for stop, left in ((signal.SIGTERM, 0), (signal.SIGKILL, 1)):
        relay.hold("PUT", "partNumber=2")
        with started(dev, relay.env, *command) as export:
            assert relay.holding.wait(PATIENCE)
            export.send_signal(stop)
            export.wait(PATIENCE)
        assert len(uploads(s3, bucket)) == left and s3.get(bucket, "large.jsonl") == b"earlier"
    s3.client.create_multipart_upload(Bucket=bucket, Key="large.jsonl.other")
    roundel(*command)
    assert [upload["Key"] for upload in uploads(s3, bucket)] == ["large.jsonl.other"]


def test_an_object_that_is_replaced_while_it_is_read_is_not_mixed(s3, bucket, relay, roundel, stub):
    lines = b"".join(b'{"pk":"k%d","text":"%s"}\n' % (n, b"x" * 100_000) for n in range(5))
    s3.put(bucket, "items.jsonl", lines)
    versions = itertools.count()
    relay.fault = lambda *_: s3.put(bucket, "items.jsonl", lines + b"\n" * next(versions))
    result = roundel("import", create_table(stub), f"s3://{bucket}/items.jsonl", env=relay.env,
                     check=False)
    assert "replaced while it was being read" in complaint(result)


def test_a_backup_waits_out_an_outage(dev, s3, bucket, relay, roundel, stub):
    command = ("backup", "--to", f"s3://{bucket}", "--table", create_table(stub))
    with contextlib.ExitStack() as stack:
        with s3.outage():
            said = complaint(roundel(*command, "--no-retry", check=False))
            assert f"cannot list s3://{bucket}: {s3.url}" in said
            backup = stack.enter_context(started(dev, relay.env, *command, "--timeout", "90"))
            wait_until(lambda: len(relay.requests) > 2, "some attempts")
        assert backup.wait(PATIENCE) == 0
    assert [each["state"] for each in listed(roundel, f"s3://{bucket}")] == ["good"]


def test_the_server_and_the_key_come_from_variables_or_a_profile(dev, s3, bucket, roundel, stub,
                                                                 tmp_path):
    table = create_table(stub)

    def export(env, to=bucket):
        return roundel("export", table, f"s3://{to}/x", env=s3.env | env, check=False)

    wrong = complaint(export({"AWS_SECRET_ACCESS_KEY": "hunter2"}))
    assert "AccessDenied" in wrong and "hunter2" not in wrong
    assert "NoSuchBucket" in complaint(export({}, to="absent"))
    assert f"set AWS_REGION to {REGION}" in complaint(export({"AWS_REGION": "other-1"}))
    at_roundel = s3.env | {"AWS_ENDPOINT_URL_S3": "",
                           "AWS_ENDPOINT_URL": f"http://{dev.http_address}"}
    for command in (("export", table, f"s3://{bucket}/x"), ("import", table, f"s3://{bucket}/x"),
                    ("backup", "--to", f"s3://{bucket}")):
        assert "name the S3 server in AWS_ENDPOINT_URL_S3" in complaint(
            roundel(*command, env=at_roundel, check=False))
    assert s3.keys(bucket) == []

    (tmp_path / "config").write_text(
        f"[profile store]\nregion = {REGION}\nendpoint_url = {s3.url}\n"
        f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n")
    unset = dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION",
                           "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "")
    profile = {"AWS_PROFILE": "store", "AWS_CONFIG_FILE": str(tmp_path / "config")}
    assert export(unset | profile).returncode == 0
    assert s3.keys(bucket) == ["x"]


# Import and export


@pytest.mark.parametrize("name", ["a.csv", "a&b <é>+%20.json.gz", "deep//er/a.json", "a.tsv.gz"])
def test_an_export_to_a_bucket_is_imported_from_it(s3, bucket, roundel, stub, name):
    table, copy = create_table(stub), create_table(stub)
    write(stub, table, numbered(range(30), n=1, zip="007") + [{"pk": "odd", "set": {"a"}}])
    roundel("export", table, f"s3://{bucket}/{name}")
    assert s3.keys(bucket) == [name]
    for source in (f"s3://{bucket}/{name}", f"s3://{bucket}"):
        assert "imported 31 items" in roundel("import", copy, source).stderr
    assert items_of(stub, copy) == items_of(stub, table)


def test_a_csv_export_fails_if_a_column_appears_after_its_header(s3, bucket, roundel, stub):
    table, stop = create_table(stub), threading.Event()

    def add_columns():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            write(stub, table, [{"pk": "one", f"column{number}": 1}])

    def export():
        s3.client.delete_object(Bucket=bucket, Key="a.csv")
        result = roundel("export", table, f"s3://{bucket}/a.csv", check=False)
        return result.returncode != 0 and result.stderr

    writer = threading.Thread(target=add_columns)
    writer.start()
    try:
        assert "attributes changed" in wait_until(export, "a change between the two reads")
    finally:
        stop.set()
        writer.join()
    assert s3.keys(bucket) == []


def test_a_prefix_is_imported_as_a_folder_is(s3, bucket, relay, roundel, stub):
    table = create_table(stub)
    for number in range(5):
        s3.put(bucket, f"in/{number}.csv", f"pk,n\nk{number},1\nlast,{number}\n".encode())
    for key in ("in/", "in/empty.json"):
        s3.put(bucket, key, b"")
    for key in ("in/.hidden/x.csv", "in/notes.txt", "inner/x.csv"):
        s3.put(bucket, key, b"pk\nunwanted\n")
    relay.fault = lambda method, target: "list-type" in target and "page"
    roundel("import", table, f"s3://{bucket}/in", env=relay.env)
    assert sum("continuation-token" in target for _, target in relay.requests) >= 3
    items = items_of(stub, table)
    assert len(items) == 6 and items["last"]["n"] == 4
    assert "NoSuchKey" in complaint(roundel("import", table, f"s3://{bucket}/x.csv", check=False))
    assert "is a folder" in complaint(roundel("export", table, f"s3://{bucket}/in/", check=False))


def test_an_export_of_awss_is_imported_from_its_bucket(s3, bucket, roundel, stub):
    table, folder = create_table(stub), "AWSDynamoDB/01700000000000-1a2b3c4d"
    s3.put(bucket, f"{folder}/manifest-files.json", json.dumps(
        {"itemCount": 1, "dataFileS3Key": f"{folder}/data/a.json.gz"}).encode())
    command = ("import", table, f"s3://{bucket}/AWSDynamoDB")
    assert f"s3://{bucket}/{folder}/data/a.json.gz" in complaint(roundel(*command, check=False))
    s3.put(bucket, f"{folder}/data/a.json.gz", gzip.compress(b'{"Item":{"pk":{"S":"a"}}}\n'))
    roundel(*command)
    assert list(items_of(stub, table)) == ["a"]


def test_a_backup_that_outlasts_a_recovery_period_is_taken_from_snapshots(stub, roundel, relay,
                                                                          bucket):
    table = protected_table(stub, numbered(range(3)))
    set_recovery(stub, table, 1)

    def stall_once(method, target):
        if method == "PUT":
            relay.fault = lambda method, target: None
            now = describe(stub, table).recovery_window.latest_unix_micros
            read = api.ReadTableAtRequest(table_name=table, time_unix_micros=now)
            wait_until(lambda: stub.ReadTableAt.future(read).exception(), "the time to go")

    relay.fault = stall_once
    result = roundel("backup", "--to", f"s3://{bucket}", "--table", table, env=relay.env)
    assert "from snapshots" in result.stderr
    assert [(each["state"], each["items"]) for each in listed(roundel, f"s3://{bucket}")] == [
        ("good", 3)]


def test_loading_a_restored_table_uses_none_of_its_capacity(stub, roundel, bucket):
    table = protected_table(stub, numbered(range(100)))
    roundel("backup", "--to", f"s3://{bucket}", "--table", table)
    roundel("restore", "--from", f"s3://{bucket}", "--prefix", "free.")
    write(stub, f"free.{table}", numbered([0]))
    request = api.DescribeTableRequest(table_name=f"free.{table}")
    assert wait_until(lambda: stub.DescribeTable(request).usage.write.units, "the usage") == 1


def test_a_schedule_that_resumes_an_old_backup_adds_a_new_one(make_dev, s3, relay, bucket):
    dev = make_dev("--nodes", 1, "--partitions", 1)
    stub, place = connect(dev), f"s3://{bucket}"
    table = protected_table(stub, numbered(range(3)))
    relay.hold("PUT", ".items.gz")
    with started(dev, relay.env, "backup", "--to", place, "--resume"):
        assert relay.holding.wait(PATIENCE)
    write(stub, table, numbered([3]))

    def roundel(*arguments):
        return run(*arguments, env=s3.env | {"ROUNDEL_ENDPOINT": dev.address})

    dev.set_variables(s3.env).restart()
    roundel("backup", "schedule", "--to", place, "--every", "1d", "--keep", "7d")
    wait_until(lambda: json.loads(roundel("backup", "schedule", "list", "--json").stdout)[
        "last_backup"], "the turn")
    assert [(each["items"], each["changes"]) for each in listed(roundel, place)] == [(3, 0), (0, 1)]
