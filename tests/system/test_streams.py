"""Streams through both doors and the command line, and while nodes are killed."""

import base64
import collections
import contextlib
import itertools
import json
import random
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import boto3
import botocore.config
import grpc
import pytest

from api_table import Table, fields, invalid, sized
from harness import api, connect, error_detail, fails, from_item, to_item
from http_harness import ACCESS_KEY, SECRET_KEY, boto_client, call, request, table_definition
from local_cluster import BINARY, PATIENCE, environment, wait_until

BOTH = api.STREAM_VIEW_NEW_AND_OLD_IMAGES
INSERT, MODIFY, REMOVE = (
    api.StreamRecord.EVENT_INSERT, api.StreamRecord.EVENT_MODIFY, api.StreamRecord.EVENT_REMOVE)
KEY = {"pk": "k"}


def image(record, name):
    return from_item(getattr(record, name)) if record.HasField(name) else None


def change(record):
    return record.event, image(record, "old_image"), image(record, "new_image")


def keys_of(records):
    return sorted(from_item(record.key)["pk"] for record in records)


class Reader:
    """Reads the latest stream of a table with the unary calls."""

    def __init__(self, table):
        self.stub = table.stub
        self.name = table.describe().table.latest_stream.name

    def describe(self, **more):
        return self.stub.DescribeStream(api.DescribeStreamRequest(stream=self.name, **more))

    def iterator(self, shard, kind="TRIM_HORIZON", **more):
        return self.stub.GetShardIterator(api.GetShardIteratorRequest(
            stream=self.name, shard_id=shard, type=f"SHARD_ITERATOR_TYPE_{kind}", **more,
        )).shard_iterator

    def iterators(self, kind="TRIM_HORIZON"):
        return [self.iterator(shard.shard_id, kind) for shard in self.describe().shards]

    def page(self, iterator, **more):
        return self.stub.GetRecords(api.GetRecordsRequest(shard_iterator=iterator, **more))

    def records(self, iterators=None):
        """What the shards hold by now, one shard after another."""
        records = []
        for iterator in iterators or self.iterators():
            while iterator and (page := self.page(iterator)).records:
                records += page.records
                iterator = page.next_shard_iterator
        return records

    def subscribe(self, **more):
        """The call, once its first response has come, and that response's position."""
        responses = self.stub.Subscribe(
            api.SubscribeRequest(stream=self.name, **more), timeout=PATIENCE)
        first = next(responses)
        assert not first.records
        return responses, first.position


def pushed(responses):
    return [record for response in responses for record in response.records]


def take(responses, count):
    """At least this many records, and the position after them."""
    records = []
    while len(records) < count:
        response = next(responses)
        records += response.records
    return records, response.position


@pytest.mark.parametrize("view", ["KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE", "NEW_AND_OLD_IMAGES"])
def test_each_change_makes_one_record_of_the_view(stub, view):
    table = Table(stub, stream_view=f"STREAM_VIEW_{view}")
    one, two = {**KEY, "n": 1}, {**KEY, "n": 2}
    table.delete(KEY)
    table.put(one)
    table.put(one)
    table.update(KEY, "SET n = n")
    with fails("ConditionalCheckFailedException"):
        table.put(two, condition_expression="attribute_not_exists(pk)")
    for _ in range(2):
        table.update(KEY, "ADD n :one", {"one": 1}, request_id="once")
    table.delete(KEY)

    records = Reader(table).records()
    assert [change(record) for record in records] == [
        (event, old if "OLD" in view else None, new if "NEW" in view else None)
        for event, old, new in ((INSERT, None, one), (MODIFY, one, two), (REMOVE, two, None))]
    assert keys_of(records) == ["k"] * 3
    assert records[1].size_bytes == 3 + 6 * (("OLD" in view) + ("NEW" in view))
    assert len({record.event_id for record in records}) == 3
    assert not any(record.expired for record in records)


def test_only_the_writes_between_enabling_and_disabling_are_recorded(stub):
    table = Table(stub)
    with fails("ResourceNotFoundException", "has no stream"):
        stub.DescribeStream(api.DescribeStreamRequest(stream={"table_name": table.name}))
    with invalid("has no stream to disable"):
        table.alter(disable_stream=True)
    readers = []
    for turn in range(2):
        assert table.alter(enable_stream=BOTH).latest_stream.status == api.STREAM_STATUS_ENABLED
        table.load({"pk": f"{i:02}", "recorded": turn} for i in range(25))
        with invalid("already has an enabled stream"):
            table.alter(enable_stream=BOTH)
        assert table.alter(disable_stream=True).latest_stream.status == api.STREAM_STATUS_DISABLED
        table.load({"pk": f"{i:02}"} for i in range(25))
        readers.append(Reader(table))

    for turn, reader in enumerate(readers):
        records = reader.records()
        assert [image(record, "new_image")["recorded"] for record in records] == [turn] * 25
        assert {shard.shard_id: shard.ending_sequence_number for shard in reader.describe().shards
                }.items() >= {record.shard_id: record.sequence_number for record in records}.items()
        assert not any(reader.page(each).next_shard_iterator for each in reader.iterators())
    first = stub.ListStreams(api.ListStreamsRequest(table_name=table.name, limit=1))
    rest = stub.ListStreams(api.ListStreamsRequest(
        table_name=table.name, limit=1, exclusive_start_stream=first.last_evaluated_stream))
    assert [each.name for each in (*first.streams, *rest.streams)] == [r.name for r in readers]
    assert not rest.HasField("last_evaluated_stream")


def test_a_stream_outlives_its_table_and_the_next_of_that_name(stub):
    table = Table(stub, "pk:S", "sk:N", stream_view=BOTH)
    reader = Reader(table)
    iterators = reader.iterators("LATEST")
    responses, _ = reader.subscribe()
    table.put({**KEY, "sk": 1})
    table.drop()
    assert not any(name.split("/")[0] == table.name
                   for name in stub.ListTables(api.ListTablesRequest()).table_names)
    successor = Table(stub, table_name=table.name, stream_view=BOTH)
    successor.put(KEY)

    for records in (pushed(responses), reader.records(iterators), reader.records()):
        assert [from_item(record.key) for record in records] == [{**KEY, "sk": 1}]
    assert [from_item(record.key) for record in Reader(successor).records()] == [KEY]
    listed = stub.ListStreams(api.ListStreamsRequest(table_name=table.name)).streams
    assert [(each.name.table_name, each.status) for each in listed] == [
        (table.name, api.STREAM_STATUS_DISABLED), (table.name, api.STREAM_STATUS_ENABLED)]
    assert reader.describe().stream == listed[0]


def test_old_records_are_trimmed_and_then_a_disabled_stream_goes(make_dev):
    server = make_dev("--partitions", 1, "--no-auto-split", "--stream-retention", 1)
    table = Table(connect(server), stream_view=BOTH)
    reader = Reader(table)
    [shard] = reader.describe().shards
    horizon, latest = reader.iterator(shard.shard_id), reader.iterator(shard.shard_id, "LATEST")
    responses, position = reader.subscribe()
    responses.cancel()
    table.put(KEY)
    start = wait_until(
        lambda: reader.describe().shards[0].starting_sequence_number - 1, "the trimming") + 1

    page = reader.page(horizon)
    assert not page.records and not reader.page(page.next_shard_iterator).records
    reader.iterator(shard.shard_id, "AFTER_SEQUENCE_NUMBER", sequence_number=start - 1)
    for too_old in (
        lambda: reader.iterator(shard.shard_id, "AT_SEQUENCE_NUMBER", sequence_number=start - 1),
        lambda: reader.page(latest),
        lambda: pushed(reader.subscribe(position=position)[0]),
    ):
        with fails("TrimmedDataAccessException"):
            too_old()

    table.alter(disable_stream=True)
    Table(table.stub, stream_view=BOTH).drop()
    wait_until(lambda: not table.stub.ListStreams(api.ListStreamsRequest()).streams, "their end")
    assert not table.describe().table.HasField("latest_stream")
    with fails("ResourceNotFoundException"):
        reader.page(horizon)


def aged(iterator, minutes):
    """The iterator as it would be if it had been issued this much earlier."""
    raw = base64.urlsafe_b64decode(iterator + "==")
    issued = int.from_bytes(raw[1:9]) - minutes * 60 * 10**9
    return base64.urlsafe_b64encode(raw[:1] + issued.to_bytes(8) + raw[9:]).decode()


def test_an_sdk_reads_from_each_kind_of_iterator(dev):
    tables = boto_client(dev.http_address)
    streams = boto3.client(
        "dynamodbstreams", "eu-west-1", endpoint_url=f"http://{dev.http_address}",
        config=botocore.config.Config(proxies={}, read_timeout=PATIENCE),
        aws_access_key_id=ACCESS_KEY, aws_secret_access_key=SECRET_KEY)
    wanted = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}
    table = tables.create_table(
        **table_definition("iterated"), StreamSpecification=wanted)["TableDescription"]
    arn = table["LatestStreamArn"]
    assert arn == f"{table['TableArn']}/stream/{table['LatestStreamLabel']}"
    assert table["StreamSpecification"] == wanted

    def put(n):
        tables.put_item(TableName="iterated", Item={"pk": {"S": "k"}, "n": {"N": str(n)}})

    def describe(**more):
        return streams.describe_stream(StreamArn=arn, **more)["StreamDescription"]

    def iterator(shard, kind, **more):
        return streams.get_shard_iterator(
            StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType=kind, **more
        )["ShardIterator"]

    def read(start, **more):
        return streams.get_records(ShardIterator=start, **more)

    def numbers(start, **more):
        return [int(r["dynamodb"]["NewImage"]["n"]["N"]) for r in read(start, **more)["Records"]]

    first = describe(Limit=1)
    shards = first["Shards"] + describe(
        ExclusiveStartShardId=first["LastEvaluatedShardId"])["Shards"]
    assert shards == describe()["Shards"] and first["KeySchema"] == table["KeySchema"]
    for n in range(3):
        put(n)
    [shard] = [each for each in shards if numbers(iterator(each, "TRIM_HORIZON"))]
    horizon, latest = iterator(shard, "TRIM_HORIZON"), iterator(shard, "LATEST")
    put(3)

    start = shard["SequenceNumberRange"]["StartingSequenceNumber"]
    sequence = [record["dynamodb"]["SequenceNumber"] for record in read(horizon)["Records"]]
    assert [start, *sequence] == sorted([start, *sequence], key=int) == sorted([start, *sequence])
    assert numbers(latest) == [3]
    assert numbers(iterator(shard, "AT_SEQUENCE_NUMBER", SequenceNumber=start)) == [0, 1, 2, 3]
    assert numbers(iterator(shard, "AT_SEQUENCE_NUMBER", SequenceNumber=sequence[2])) == [2, 3]
    assert numbers(iterator(shard, "AFTER_SEQUENCE_NUMBER", SequenceNumber=sequence[2])) == [3]
    assert numbers(read(horizon, Limit=1)["NextShardIterator"], Limit=2) == [1, 2]
    assert numbers(aged(latest, 10)) == [3]
    with pytest.raises(streams.exceptions.ExpiredIteratorException):
        read(aged(latest, 16))

    table = tables.update_table(
        TableName="iterated", StreamSpecification={"StreamEnabled": False})["TableDescription"]
    assert "StreamSpecification" not in table and table["LatestStreamArn"] == arn
    assert describe()["StreamStatus"] == "DISABLED"
    assert {**shard, "SequenceNumberRange": {
        "StartingSequenceNumber": start, "EndingSequenceNumber": sequence[-1]},
    } in describe()["Shards"]
    assert "NextShardIterator" in read(horizon, Limit=3)
    assert "NextShardIterator" not in read(horizon, Limit=4)


def test_bad_requests_are_refused_by_name(dev, stub):
    reader = Reader(Table(stub, stream_view=BOTH))
    table_arn = f"arn:aws:dynamodb:us-east-1:123456789012:table/{reader.name.table_name}"
    arn = f"{table_arn}/stream/{reader.name.label}"
    shard = {"StreamArn": arn, "ShardId": reader.describe().shards[0].shard_id}
    at = {**shard, "ShardIteratorType": "AT_SEQUENCE_NUMBER"}
    iterator = reader.iterators()[0]
    responses, position = reader.subscribe()
    responses.cancel()
    for operation, body, name, message in (
        ("ListStreams", {"Limit": 0}, "Validation", "'limit'"),
        ("DescribeStream", {}, "Validation", "'streamArn'"),
        ("DescribeStream", {"StreamArn": table_arn}, "Validation", "Invalid StreamArn"),
        ("DescribeStream", {"StreamArn": f"{table_arn}/stream/"}, "Validation", "StreamArn"),
        ("DescribeStream", {"StreamArn": arn + "0"}, "ResourceNotFound", "Stream"),
        ("GetShardIterator", {**shard, "ShardIteratorType": "OLD"}, "Validation", "enum"),
        ("GetShardIterator", at, "Validation", "SequenceNumber cannot be null"),
        ("GetShardIterator", {**at, "SequenceNumber": "x" * 21}, "Validation", "SequenceNumber"),
        ("GetShardIterator", {**at, "SequenceNumber": "11" + "0" * 19}, "Validation", "shard"),
        ("GetShardIterator", {**shard, "ShardIteratorType": "LATEST", "ShardId": "s" * 30},
         "ResourceNotFound", "Shard does not exist"),
        ("GetRecords", {"ShardIterator": iterator[:-4]}, "Validation", "Invalid ShardIterator"),
        ("GetRecords", {"ShardIterator": position}, "Validation", "Invalid ShardIterator"),
        ("GetRecords", {"ShardIterator": iterator, "Limit": 1001}, "Validation", "'limit'"),
    ):
        response = call(dev, request(
            body=body, headers={"X-Amz-Target": f"DynamoDBStreams_20120810.{operation}"}))
        assert response.outcome == (400, f"{name}Exception"), body
        assert message in response.json["message"], body

    for wrong in ("nonsense", iterator):
        with invalid("position"):
            reader.subscribe(position=wrong)
    with invalid("position"):
        Reader(Table(stub, stream_view=BOTH)).subscribe(position=position)


def test_a_subscription_resumes_through_another_router_when_its_own_stops(cluster):
    table = Table(connect(cluster.routers[0]), stream_view=BOTH)
    table.put({"pk": "before"})
    reader = Reader(table)
    reader.stub = connect(cluster.routers[1])
    responses, _ = reader.subscribe()
    table.load({"pk": f"early{i}"} for i in range(10))
    records, position = take(responses, 10)
    assert keys_of(records) == [f"early{i}" for i in range(10)]

    with ThreadPoolExecutor() as pool:
        rest = pool.submit(pushed, responses)
        cluster.routers[1].stop()
        with fails("ServiceUnavailable", "stopping"):
            rest.result()
    table.load({"pk": f"late{i}"} for i in range(10))
    reader.stub = table.stub
    responses, _ = reader.subscribe(position=position)
    table.alter(disable_stream=True)
    assert keys_of(pushed(responses)) == [f"late{i}" for i in range(10)]


def test_subscriptions_are_bounded_and_an_abandoned_one_makes_room(make_dev):
    server = make_dev("--threads", 1, "--partitions", 1)
    reader = Reader(Table(connect(server), stream_view=BOTH))
    calls = [reader.subscribe()[0] for _ in range(256)]
    with fails("RequestLimitExceeded"):
        reader.subscribe()
    calls.pop().cancel()

    def admitted():
        with contextlib.suppress(grpc.RpcError):
            return reader.subscribe()

    wait_until(admitted, "room")


def test_a_subscriber_that_falls_behind_misses_nothing(stub):
    table = Table(stub, stream_view=BOTH)
    responses, _ = Reader(table).subscribe()
    for turn in range(10):
        table.load(sized(100_000, pk=f"{i:02}", turn=str(turn)) for i in range(20))
    table.alter(disable_stream=True)
    turns = collections.defaultdict(str)
    for response in responses:
        assert response.ByteSize() < 2 << 20
        for record in response.records:
            item = from_item(record.new_image)
            turns[item["pk"]] += item["turn"]
    assert list(turns.values()) == ["0123456789"] * 20


@contextlib.contextmanager
def watching(server, *arguments):
    with subprocess.Popen(
        [BINARY, "watch", "--endpoint", server.address, *map(str, arguments)], env=environment(),
        text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    ) as watcher:
        try:
            assert "watching" in watcher.stderr.readline()
            yield watcher
        finally:
            watcher.kill()


def test_the_commands_turn_a_stream_on_and_watch_it(dev, roundel, tmp_path):
    def described():
        return json.loads(roundel("table", "describe", "watched", "--json").stdout)

    roundel("table", "create", "watched", "--hash", "pk:S", "--ttl", "until")
    assert (described()["stream"], described()["ttl"]) == (None, "until")
    assert "has no stream" in roundel("watch", "watched", check=False).stderr
    roundel("table", "update", "watched", "--stream", "new-and-old", "--ttl-off")
    assert (described()["stream"]["view"], described()["ttl"]) == ("new-and-old", None)
    roundel("put", "watched", '{"pk": "k", "n": 1}')

    resumable = ("watched", "--position-file", tmp_path / "position", "--exec", "cat")
    with watching(dev, *resumable) as watcher:
        roundel("put", "watched", '{"pk": "k", "n": 2}')
        roundel("table", "update", "watched", "--stream", "off")
        [line] = watcher.communicate(timeout=PATIENCE)[0].splitlines()
    assert watcher.returncode == 0
    assert json.loads(line).items() >= {
        "event": "modify", "key": KEY, "old": {**KEY, "n": 1}, "new": {**KEY, "n": 2}}.items()
    assert roundel("watch", *resumable, "--from-oldest").stdout == ""
    assert roundel("watch", "watched", "--from-oldest").stdout.splitlines()[1:] == [line]
    assert "new-and-old, disabled" in roundel("table", "describe", "watched").stdout


def test_watch_goes_on_after_its_router_is_killed(cluster):
    table, router = Table(connect(cluster.routers[0]), stream_view=BOTH), cluster.routers[1]
    with watching(router, table.name, "--timeout", 90) as watcher:
        table.put({"pk": "before"})
        assert json.loads(watcher.stdout.readline())["key"] == {"pk": "before"}
        router.kill()
        table.put({"pk": "meanwhile"})
        table.drop()
        router.start()
        assert [json.loads(line)["key"] for line in watcher.stdout] == [{"pk": "meanwhile"}]
        assert watcher.wait() == 0


def test_the_load_generator_times_puts_to_a_subscriber(stub, roundel):
    def bench(table):
        return roundel("bench", "--workload", "put", "--table", table.name, "--subscribe",
                       "--operations", 100, "--json", "--quiet", check=False)

    report = json.loads(bench(Table(stub, stream_view=BOTH)).stdout)
    assert report["succeeded"] == 100 and report["stream_lag_ms"]["p50"] > 0
    assert report["stream_lag_after_answer_ms"]["mean"] < report["stream_lag_ms"]["mean"]
    assert "has no stream" in bench(Table(stub)).stderr


def random_write(table, rng):
    """A method's name and its request."""
    def item(key):
        until = int(time.time()) + rng.choice([-1, 1, 3600])
        return to_item({"pk": key, "n": rng.randrange(3), "until": until})

    one, other, third = (f"key{i}" for i in rng.sample(range(40), 3))
    key = to_item({"pk": one})
    method, parts = rng.choice([
        ("PutItem", {"item": item(one)}),
        ("DeleteItem", {"key": key}),
        ("UpdateItem", fields(key=key, update_expression="ADD n :one", values={"one": 1})),
        ("TransactWriteItems", {"writes": [
            {"table_name": table, "put_item": item(other)},
            {"table_name": table, "put_item": item(third)},
            {"table_name": table, "delete_key": key}]}),
    ])
    if "writes" not in parts:
        parts["table_name"] = table
    return method, getattr(api, f"{method}Request")(request_id=str(uuid.uuid4()), **parts)


def persist(method, message):
    while True:
        try:
            return method(message)
        except grpc.RpcError as error:
            if not error_detail(error).retryable:
                raise


def replay(records):
    """The items that the records leave. Each must follow from the one before it."""
    items = {}
    for record in records:
        key = from_item(record.key)["pk"]
        event, old, new = change(record)
        assert old == items.pop(key, None) != new
        assert event == (INSERT if not old else MODIFY if new else REMOVE)
        if record.expired:
            assert not new and old["until"] * 1000 <= record.written_unix_millis
        if new:
            items[key] = new
    return items


def test_a_stream_replays_to_an_equal_table_while_nodes_are_killed(cluster):
    stubs = [connect(router) for router in cluster.routers]
    source, copy = Table(stubs[0], stream_view=BOTH), Table(stubs[0])
    stubs[0].UpdateTimeToLive(api.UpdateTimeToLiveRequest(
        table_name=source.name, time_to_live={"enabled": True, "attribute_name": "until"}))
    reader = Reader(source)
    responses, _ = reader.subscribe()
    stop, written, polled = threading.Event(), [], []

    def write(seed):
        rng = random.Random(seed)
        while not stop.is_set():
            method, message = random_write(source.name, rng)
            persist(getattr(stubs[seed % 2], method), message)
            written.append(method)

    def poll(iterator):
        for stub in itertools.cycle(stubs):
            page = persist(stub.GetRecords, api.GetRecordsRequest(shard_iterator=iterator))
            polled.extend(page.records)
            if not (iterator := page.next_shard_iterator):
                return
            time.sleep(0 if page.records else 0.05)

    def wait_for_progress():
        writes, records = len(written), len(polled)
        wait_until(lambda: any(writer.done() for writer in writers) or (
            len(written) > writes + 50 and any(record.expired for record in polled[records:])
        ), "writes and an expiry")

    with ThreadPoolExecutor(16) as pool, contextlib.ExitStack() as ending:
        ending.callback(persist, stubs[0].UpdateTable, api.UpdateTableRequest(
            table_name=source.name, disable_stream=True, request_id="disable"))
        ending.callback(stop.set)
        subscriber = pool.submit(pushed, responses)
        pollers = [pool.submit(poll, iterator) for iterator in reader.iterators()]
        writers = [pool.submit(write, seed) for seed in range(4)]
        for node in cluster.nodes:
            wait_for_progress()
            node.kill()
            wait_for_progress()
            node.start()
            cluster.wait_healthy()
        stop.set()
        for writer in writers:
            writer.result()
        wait_until(lambda: all(item.get("until", 2**40) > time.time() + 60
                               for item in source.items()), "the last expiries")
    for poller in pollers:
        poller.result()

    assert "TransactWriteItems" in written
    by_shard = sorted(polled, key=lambda record: record.shard_id)
    assert by_shard == sorted(subscriber.result(), key=lambda record: record.shard_id)
    assert by_shard == reader.records()
    assert replay(polled) == {item["pk"]: item for item in source.items()}
    for record in polled:
        if record.event == REMOVE:
            copy.delete(from_item(record.key))
        else:
            copy.put(from_item(record.new_image))
    assert copy.items() == source.items() != []

    changed = next(record.key for record in polled if record.event != INSERT)
    first = next(record for record in polled if record.key == changed)
    for wrong in ([first, *polled], [r for r in polled if r is not first]):
        with contextlib.suppress(AssertionError):
            replay(wrong)
            pytest.fail("a repeated or a lost record went unnoticed")
