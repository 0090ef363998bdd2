"""Partitions split under real clients, who notice nothing; and idle ones go quiet."""

import collections
import contextlib
import copy
import itertools
import json
import os
import random
import re
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import botocore.config
import pytest

from api_table import Table, all_items, fields, index, invalid, items_of, pages, sized
from filled_cluster import ITEMS, assert_whole, fill, put_all
from harness import api, connect, from_item, to_item
from http_harness import ACCESS_KEY, SECRET_KEY, boto_client, call, request
from local_cluster import BINARY, PATIENCE, environment, start_all, wait_until

BY_HAND = ("--partitions", 1, "--no-auto-split")
NEW_IMAGE = api.STREAM_VIEW_NEW_IMAGE
MIB = 1 << 20


def split(cluster, partition):
    """The new partition's id."""
    said = cluster.run("split", partition).stdout
    match = re.fullmatch(rf"Split partition {partition} into {partition} and (\d+)\n", said)
    assert match, said
    return int(match[1])


def restart_all(cluster):
    servers = cluster.nodes + cluster.routers
    for server in servers:
        server.kill()
    start_all(servers)
    cluster.wait_healthy()


@contextlib.contextmanager
def repeating(*steps):
    """Repeats each step on a thread of its own until the block ends.

    It yields a function that waits until each has run `times` more, and raises if one has failed.
    """
    stop, counts = threading.Event(), [0] * len(steps)

    def repeat(number):
        while not stop.wait(0.005):
            steps[number]()
            counts[number] += 1

    def wait_for_progress(times=10):
        goals = [count + times for count in counts]

        def reached():
            for thread in filter(lambda thread: thread.done(), threads):
                thread.result()
            return all(count >= goal for count, goal in zip(counts, goals))

        wait_until(reached, "the clients")

    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [pool.submit(repeat, number) for number in range(len(steps))]
        try:
            yield wait_for_progress
        finally:
            stop.set()
        for thread in threads:
            thread.result()


# Streams


class SdkReader:
    """Reads a table's stream with boto3, as AWS asks: each shard to its end before its children."""

    def __init__(self, router, table):
        self._router = router
        described = boto_client(router.http_address).describe_table(TableName=table.name)
        self._arn = described["Table"]["LatestStreamArn"]
        self._streams = boto3.client(
            "dynamodbstreams", "eu-west-1", endpoint_url=f"http://{router.http_address}",
            config=botocore.config.Config(
                proxies={}, read_timeout=PATIENCE, retries={"max_attempts": 0}),
            aws_access_key_id=ACCESS_KEY, aws_secret_access_key=SECRET_KEY)
        self.records = []
        self.sequences = collections.defaultdict(list)  # By shard.

    def shards(self, limit=100):
        found, after = [], {}
        while True:
            page = self._streams.describe_stream(
                StreamArn=self._arn, Limit=limit, **after)["StreamDescription"]
            assert len(page["Shards"]) <= limit
            found += page["Shards"]
            if "LastEvaluatedShardId" not in page:
                return found
            after = {"ExclusiveStartShardId": page["LastEvaluatedShardId"]}

    def ask_for_children(self, shard_id):
        """Debian's boto3 is older than ShardFilter."""
        return call(self._router, request(
            body={"StreamArn": self._arn,
                  "ShardFilter": {"Type": "CHILD_SHARDS", "ShardId": shard_id}},
            headers={"X-Amz-Target": "DynamoDBStreams_20120810.DescribeStream"}))

    def children(self, shard_id):
        return self.ask_for_children(shard_id).json["StreamDescription"]["Shards"]

    def follow(self):
        """Until the stream has been disabled and read to its end."""
        reading = collections.deque(
            self._begin(shard) for shard in self.shards() if "ParentShardId" not in shard)
        while reading:
            shard_id, iterator = reading.popleft()
            page = self._streams.get_records(ShardIterator=iterator, Limit=50)
            for record in page["Records"]:
                self.records.append(record["dynamodb"]["NewImage"])
                self.sequences[shard_id].append(int(record["dynamodb"]["SequenceNumber"]))
            if "NextShardIterator" in page:
                reading.append((shard_id, page["NextShardIterator"]))
                time.sleep(0 if page["Records"] else 0.01)
            else:
                reading.extend(map(self._begin, self.children(shard_id)))
        return [(image["pk"]["S"], int(image["n"]["N"])) for image in self.records]

    def _begin(self, shard):
        return shard["ShardId"], self._streams.get_shard_iterator(
            StreamArn=self._arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON",
        )["ShardIterator"]


def is_closed(shard):
    return "EndingSequenceNumber" in shard["SequenceNumberRange"]


def subscribe(stub, table, **more):
    """The call, once its first response has come, and that response's position."""
    responses = stub.Subscribe(
        api.SubscribeRequest(stream={"table_name": table.name}, **more), timeout=PATIENCE)
    return responses, next(responses).position


def pushed(responses):
    images = (from_item(record.new_image) for each in responses for record in each.records)
    return [(image["pk"], image["n"]) for image in images]


def printed(lines):
    images = (json.loads(line)["new"] for line in lines.splitlines())
    return [(image["pk"], image["n"]) for image in images]


def by_item(changes):
    numbers = collections.defaultdict(list)
    for key, number in changes:
        numbers[key].append(number)
    return numbers


@contextlib.contextmanager
def watching(router, table, output, *flags):
    with output.open("w") as file, subprocess.Popen(
        [BINARY, "watch", table.name, "--endpoint", router.address, *flags], env=environment(),
        text=True, stdout=file, stderr=subprocess.PIPE,
    ) as watcher:
        try:
            assert "watching" in watcher.stderr.readline()
            yield watcher
        finally:
            watcher.kill()


def test_every_reader_sees_each_change_once_and_in_order(make_cluster, tmp_path):
    cluster = make_cluster(init_flags=("--partitions", 2, "--no-auto-split"))
    # The readers' router is not the one that asks for the splits, and so hears of them later.
    router = cluster.routers[1]
    stub = connect(router)
    table = Table(connect(cluster.routers[0]), stream_view=NEW_IMAGE)
    keys = [f"key{n}" for n in range(40)]

    def add():
        table.update({"pk": random.choice(keys)}, "ADD n :one", {"one": 1})

    # A position file from before any split. This watch is killed while its handler has a record.
    position_file = tmp_path / "position"
    with watching(router, table, tmp_path / "first", "--position-file", position_file,
                  "--exec", "kill -KILL $PPID") as first:
        wait_until(position_file.exists, "a position")
        live, position = subscribe(stub, table)
        with watching(router, table, tmp_path / "live") as watcher, ThreadPoolExecutor() as pool:
            sdk = SdkReader(router, table)
            polled, subscribed = pool.submit(sdk.follow), pool.submit(pushed, live)
            try:
                with repeating(add, add, add) as wait_for_progress:
                    wait_for_progress()
                    assert first.wait(PATIENCE) == -9
                    partitions = [1, 2]
                    # Both halves of a split are split again.
                    for which in (0, 0, 2, 1, 4):
                        partitions.append(split(cluster, partitions[which]))
                        wait_for_progress(20)
            finally:
                table.alter(disable_stream=True)
            assert watcher.wait(PATIENCE) == 0

    expected = {item["pk"]: list(range(1, int(item["n"]) + 1)) for item in table.items()}
    resumed = cluster.run("watch", table.name, "--position-file", position_file, "--exec", "cat")
    for reader, changes in {
        "boto3": polled.result(),
        "boto3, afterwards": SdkReader(router, table).follow(),
        "Subscribe": subscribed.result(),
        "Subscribe, resumed": pushed(subscribe(stub, table, position=position)[0]),
        "Subscribe, afterwards": pushed(subscribe(stub, table, from_oldest=True)[0]),
        "watch": printed((tmp_path / "live").read_text()),
        "watch, resumed": printed(resumed.stdout),
    }.items():
        assert by_item(changes) == expected, reader

    shards = sdk.shards()
    assert len(shards) == 2 + 2 * 5 and all(map(is_closed, shards))
    for shard in shards:
        bounds, sequences = shard["SequenceNumberRange"], sdk.sequences[shard["ShardId"]]
        ordered = [int(bounds["StartingSequenceNumber"]), *sequences,
                   int(bounds["EndingSequenceNumber"])]
        assert ordered == sorted(ordered)


def test_a_split_closes_one_shard_and_opens_two(make_cluster):
    cluster = make_cluster(routers=1, init_flags=("--partitions", 2, "--no-auto-split"))
    stub = connect(cluster.routers[0])
    table = Table(stub, stream_view=NEW_IMAGE)
    table.load({"pk": f"key{n}", "n": 1} for n in range(50))
    reader = SdkReader(cluster.routers[0], table)
    parent, bystander = reader.shards()
    assert reader.children(parent["ShardId"]) == []

    earliest = time.time()
    split(cluster, 1)
    closed, untouched, *children = shards = reader.shards()
    assert (closed["ShardId"], untouched) == (parent["ShardId"], bystander)
    assert [is_closed(shard) for shard in shards] == [True, False, False, False]
    assert reader.children(parent["ShardId"]) == children
    assert reader.shards(limit=1) == reader.shards(limit=3) == shards
    for child in children:
        assert child["ParentShardId"] == parent["ShardId"]
        assert (int(child["SequenceNumberRange"]["StartingSequenceNumber"])
                > int(closed["SequenceNumberRange"]["EndingSequenceNumber"]))
        # The Kinesis adapter takes this part of an id for the time of the shard's creation.
        created = int(child["ShardId"].split("-")[1]) / 1000
        assert earliest - 60 < created < time.time() + 60
    unknown = reader.ask_for_children(children[0]["ShardId"].replace("-0", "-1", 1))
    assert unknown.outcome == (400, "ResourceNotFoundException")

    over_grpc = stub.DescribeStream(api.DescribeStreamRequest(
        stream={"table_name": table.name}, parent_shard_id=parent["ShardId"])).shards
    assert [(shard.shard_id, shard.parent_shard_id) for shard in over_grpc] == [
        (child["ShardId"], parent["ShardId"]) for child in children]

    later = SdkReader(cluster.routers[0], Table(stub, stream_view=NEW_IMAGE)).shards()
    assert len(later) == 3
    assert not any(is_closed(shard) or "ParentShardId" in shard for shard in later)

    restart_all(cluster)
    assert SdkReader(cluster.routers[0], table).shards() == shards


# All else that a table has


def in_order(items):
    return sorted(items, key=lambda item: (item["pk"], item["sk"]))


class Shop:
    """A table with both kinds of index, whose requests are never retried."""

    ACCOUNTS = [{"pk": f"account{n}", "sk": 0} for n in range(12)]

    def __init__(self, cluster):
        self.table = Table(connect(cluster.routers[1]), "pk:S", "sk:N", indexes=[
            index("global", "colour:S", "rank:N"),
            index("local", "pk:S", "rank:N", api.INDEX_KIND_LOCAL)])
        self.table.stub.UpdateTimeToLive(api.UpdateTimeToLiveRequest(
            table_name=self.table.name, time_to_live={"enabled": True, "attribute_name": "until"}))
        self.orders = {}
        self.balances = {key["pk"]: 0 for key in self.ACCOUNTS}
        self._numbers = itertools.count()
        self.table.load(self._accounts())

    def order(self):
        number = next(self._numbers)
        key = {"pk": f"customer{number % 499}", "sk": number}
        item = key | {"colour": f"colour{number % 97}", "rank": -number, "x": "x" * 2000}
        self.table.put(item)
        assert self.table.item(key) == item
        self.orders[number] = item

    def transfer(self, **more):
        """The request that it made. One thread at a time may call it."""
        payer, payee = random.sample(self.ACCOUNTS, 2)
        message = api.TransactWriteItemsRequest(writes=[
            fields(table_name=self.table.name, update_key=to_item(key),
                   update_expression="ADD balance :amount", values={"amount": amount})
            for key, amount in ((payer, -1), (payee, 1))], **more)
        self.table.stub.TransactWriteItems(message)
        self.balances[payer["pk"]] -= 1
        self.balances[payee["pk"]] += 1
        return message

    def browse(self):
        self.table.query("colour = :c", {"c": "colour1"}, index_name="global", limit=5)
        self.table.scan(limit=20)

    def items(self):
        return in_order([*self._accounts(), *self.orders.values()])

    def assert_equal(self, table):
        items, indexed = self.items(), in_order(self.orders.values())
        assert in_order(table.items()) == items
        for name in ("local", "global"):
            wait_until(lambda: in_order(all_items(table.scan, index_name=name)) == indexed,
                       f"the {name} index")
        described = table.describe().table
        assert [each.item_count for each in (described, *described.indexes)] == [
            len(items), len(indexed), len(indexed)]
        assert described.size_bytes == sum(
            page.consumed_capacity.bytes for page in pages(table.scan, consistent_read=True))

    def _accounts(self):
        return [key | {"balance": self.balances[key["pk"]]} for key in self.ACCOUNTS]


def back_up(table):
    [backup] = table.stub.CreateBackup(
        api.CreateBackupRequest(table_names=[table.name], backup_name="kept")).backups
    described = api.DescribeBackupRequest(backup_id=backup.backup_id)
    wait_until(lambda: table.stub.DescribeBackup(described).backup.status
               == api.BACKUP_STATUS_AVAILABLE, "the backup")
    return backup.backup_id


def restore(table, backup_id, name):
    restored = copy.copy(table)
    restored.name = name
    table.stub.RestoreTableFromBackup(
        api.RestoreTableFromBackupRequest(backup_id=backup_id, target_table_name=name))

    def is_ready():
        described = restored.describe().table
        return described.status == api.TABLE_STATUS_ACTIVE and all(
            each.status == api.INDEX_STATUS_ACTIVE for each in described.indexes)

    wait_until(is_ready, "the restore")
    return restored


def test_no_request_fails_and_nothing_changes_as_a_table_outgrows_its_partitions(make_cluster):
    cluster = make_cluster(init_flags=(*BY_HAND, "--split-size", "1MiB"))
    shop = Shop(cluster)
    table = shop.table
    for _ in range(100):
        shop.order()
    early_transfer = shop.transfer(request_id="early")
    early_items, early_backup = shop.items(), back_up(table)
    early_page = table.scan(consistent_read=True, limit=50)

    def segments():
        return [all_items(table.scan, consistent_read=True, segment=n, total_segments=5)
                for n in range(5)]

    def early_keys(items):
        keys = [(item["pk"], item["sk"]) for item in items]
        return [key for key in keys if key[1] < 100]

    early_segments = segments()
    cluster.run("cluster", "set", "--auto-split")
    with repeating(shop.order, shop.order, shop.transfer, shop.browse) as wait_for_progress:
        while len(shop.orders) < 1200 or len(cluster.ring()) < 8:
            wait_for_progress()

    def small_enough():
        sizes = [partition["bytes"] for partition in cluster.ring()]
        return len(sizes) >= 8 and max(sizes) <= MIB

    wait_until(small_enough, "the last splits")

    def assert_unchanged():
        assert table.stub.TransactWriteItems(early_transfer).replayed
        shop.assert_equal(table)
        now = segments()
        assert in_order(itertools.chain(*now)) == shop.items()
        assert list(map(early_keys, now)) == list(map(early_keys, early_segments))
        rest, continuation = [], early_page.continuation
        while continuation.ByteSize():
            page = table.scan(consistent_read=True, continuation=continuation)
            rest, continuation = rest + items_of(page), page.continuation
        assert sorted(early_keys(items_of(early_page) + rest)) == early_keys(early_items)
        cluster.run("verify")

    assert_unchanged()
    late_backup = back_up(table)
    restart_all(cluster)
    table.stub = connect(cluster.routers[1])
    assert_unchanged()
    assert in_order(restore(table, early_backup, "early").items()) == early_items
    shop.assert_equal(restore(table, late_backup, "late"))
    cluster.run("verify")


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_items_written_before_a_split_expire_after_it(make_cluster, restart):
    cluster = make_cluster(routers=1, init_flags=BY_HAND)
    table = Table(connect(cluster.routers[0]), indexes=[index("by_time", "until:N")])
    table.stub.UpdateTimeToLive(api.UpdateTimeToLiveRequest(
        table_name=table.name, time_to_live={"enabled": True, "attribute_name": "until"}))
    # On a machine so slow that these go before the splits, the test passes but shows less.
    soon = int(time.time()) + 3
    table.load({"pk": f"going{n}", "until": soon} for n in range(50))
    staying = [{"pk": f"staying{n:02}", "until": soon + 3600} for n in range(50)]
    table.load(item | {"until": soon} for item in staying[:25])
    table.load(staying[25:])
    split(cluster, split(cluster, 1))
    table.load(staying[:25])
    if restart:
        restart_all(cluster)
        table.stub = connect(cluster.routers[0])

    def left(**source):
        return sorted(all_items(table.scan, **source), key=lambda item: item["pk"])

    wait_until(lambda: len(left(consistent_read=True)) <= 50, "the expiries")
    wait_until(lambda: left(index_name="by_time") == staying, "the index")
    assert left(consistent_read=True) == staying
    assert table.describe().table.item_count == 50
    cluster.run("verify")


# The commands


@pytest.mark.parametrize("arguments, cause", [
    ((999,), "There is no partition 999"), ((0,), "PARTITION"), (("first",), "PARTITION"),
    ((), "PARTITION"),
])
def test_split_refuses_what_is_no_partition(roundel, arguments, cause):
    refused = roundel("split", *arguments, check=False)
    assert refused.returncode != 0 and cause in refused.stderr and not refused.stdout


def test_the_catalog_cannot_be_split(stub):
    with invalid("There is no partition 0"):
        stub.SplitPartition(api.SplitPartitionRequest())


def test_status_and_the_metrics_show_a_split(make_cluster):
    cluster = make_cluster(routers=1, init_flags=BY_HAND)
    stub = connect(cluster.routers[0])
    Table(stub).load(sized(1000, pk=f"key{n}") for n in range(400))
    # A retry is answered as the first call was, and splits nothing.
    once = api.SplitPartitionRequest(partition=1, request_id="once")
    [child] = {stub.SplitPartition(once).new_partition for _ in range(2)}

    def measured():
        ring = cluster.ring()
        return ring if len(ring) == 2 and sum(each["bytes"] for each in ring) == 400_000 else None

    lower, upper = wait_until(measured, "the sizes")
    assert [(each["id"], each["parent"], each["splitting_off"]) for each in (lower, upper)] == [
        (1, 0, 0), (child, 1, 0)]
    assert (lower["first_token"], upper["last_token"]) == ("0" * 16, "f" * 16)
    assert int(lower["last_token"], 16) + 1 == int(upper["first_token"], 16)
    assert 100_000 < lower["bytes"] < 300_000
    addresses = {node.address for node in cluster.nodes}
    assert set(upper["nodes"]) == addresses

    status = cluster.wait_balanced(cluster.nodes)
    assert status["partitions"] == 2 and "ring" not in status
    cluster.wait_status(lambda status: {n["bytes"] for n in status["nodes"]} == {400_000}, "sizes")
    assert "FROM HASH" not in cluster.run("status").stdout
    rows = cluster.run("status", "--ring").stdout.partition("SPLITTING OFF\n")[2].splitlines()
    assert [(row[:2], row[-2:]) for row in map(str.split, rows)] == [
        (["1", lower["first_token"]], ["-", "-"]), ([str(child), upper["first_token"]], ["1", "-"])]

    assert sum(node.metric("roundel_splits_total") for node in cluster.nodes) == 1
    wait_until(lambda: {node.metric("roundel_partitions") for node in cluster.nodes} == {2},
               "the nodes to hear of it")


def test_partitions_split_until_every_loop_has_one_unless_that_is_turned_off(make_cluster):
    cluster = fill(make_cluster(routers=1, node_flags=("--threads", 1), init_flags=BY_HAND))

    def wait_settled(partitions):
        wait_until(lambda: len(cluster.ring()) >= partitions, f"{partitions} partitions")
        assert cluster.wait_balanced(cluster.nodes[1:])["partitions"] == partitions
        assert_whole(cluster)

    # The planner has looked at the cluster by the time that it has moved a replica.
    cluster.add_node().start()
    cluster.wait_balanced(cluster.nodes)
    cluster.run("decommission", cluster.nodes[0].address)
    cluster.nodes[0].stop()
    wait_settled(1)

    cluster.run("cluster", "set", "--auto-split")
    wait_settled(3)
    cluster.add_node().start()
    wait_settled(4)


# Quiet groups


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "silent"])
def test_idle_groups_go_quiet_and_still_replace_a_lost_leader(make_cluster, how):
    cluster = fill(make_cluster(routers=1, init_flags=("--partitions", 16, "--no-auto-split")))

    def wait_quiet():
        wait_until(lambda: all(node.metric("roundel_quiet_replicas") >= 16
                               for node in cluster.nodes), "every replica to go quiet")

    cluster.wait_balanced(cluster.nodes)
    lost = cluster.leader()
    survivors = [node for node in cluster.nodes if node is not lost]
    wait_quiet()
    os.kill(lost.pid, how)
    try:
        # Metrics wake no group, as a request would. The catalog is a group too.
        wait_until(lambda: sum(node.metric("roundel_leaders") for node in survivors) == 17,
                   "new leaders")
    finally:
        lost.kill()
    changed = [item | {"text": "changed"} for item in ITEMS]
    put_all(cluster, changed)

    lost.start()
    cluster.wait_balanced(cluster.nodes)
    wait_quiet()
    assert_whole(cluster, changed)
