"""What release 0.1.0 stored opens whole, and its cluster is taken to the current level."""

import json
import tarfile

import pytest

from harness import api, connect
from http_harness import call, request
from local_cluster import ROOT, Cluster, dev_server, run, start_all, wait_until

SONGS = [
    {"artist": f"artist{n % 7}", "n": n, "year": 1950 + n % 10, "plays": n, "due": 4102444800}
    for n in range(100) if n % 10
]


@pytest.fixture
def released(tmp_path):
    with tarfile.open(ROOT / "tests/data/format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def assert_songs(router, table="songs"):
    for source in (["--consistent"], ["--index", "by_year"], ["--index", "by_plays"]):
        lines = run("scan", table, "--all", *source, "--endpoint", router.address).stdout
        assert sorted(map(json.loads, lines.splitlines()), key=lambda song: song["n"]) == SONGS


def formats(data_dirs):
    return {(data_dir / "FORMAT").read_text().splitlines()[0] for data_dir in data_dirs}


def test_dev_opens_a_format_1_folder_and_finishes_the_upgrade(owned, released):
    dev = owned(dev_server(released)).start()
    assert_songs(dev)
    run("verify", "--endpoint", dev.address)
    assert formats((released / "data").iterdir()) == {"roundel data format 2"}
    assert "already at level 2" in run("upgrade", "finish", "--endpoint", dev.address).stdout


def test_a_format_1_backup_is_restored(dev, roundel, released):
    roundel("restore", "--from", released / "backup", "--prefix", "released.")
    assert_songs(dev, "released.songs")


@pytest.fixture
def cluster(owned, released):
    """Node processes on the released folders, so still at level 1."""
    cluster = Cluster(released, routers=1)
    for data_dir, old in zip(cluster.data_dirs, (released / "data").iterdir()):
        old.rename(data_dir)
    return owned(cluster)


def test_at_level_1_a_restore_says_that_its_tables_are_visible(cluster, released):
    said = cluster.run("restore", "--from", released / "backup", "--prefix", "again.").stderr
    assert "keep applications away" in said
    assert_songs(cluster.routers[0], "again.songs")


def test_at_level_1_a_start_key_or_a_token_may_come_from_a_released_router(cluster):
    def post(name, **body):
        return call(cluster.routers[0], request(name, body)).outcome[1]

    def query_after_the_only_key():
        return post("Query", TableName="songs", ExclusiveStartKey=key,
                    KeyConditionExpression="artist = :artist AND n = :n",
                    ExpressionAttributeValues={f":{name}": key[name] for name in key})

    def share_a_token(token):
        assert not post("TransactWriteItems", ClientRequestToken=token,
                        TransactItems=[{"Put": {"TableName": "songs", "Item": key}}])
        return post("ExecuteTransaction", ClientRequestToken=token, TransactStatements=[
            {"Statement": "DELETE FROM songs WHERE artist = 'nobody' AND n = 1"}])

    key = {"artist": {"S": "nobody"}, "n": {"N": "1"}}
    assert query_after_the_only_key() is None
    assert share_a_token("before") == "IdempotentParameterMismatchException"
    cluster.wait_balanced(cluster.nodes)
    cluster.run("upgrade", "finish")
    wait_until(lambda: query_after_the_only_key() == "ValidationException", "level 2")
    assert share_a_token("after") is None


def test_a_cluster_stays_at_level_1_until_its_upgrade_is_finished(cluster):
    [router] = cluster.routers
    assert_songs(router)
    release = run("--version").stdout.split()[1]
    cluster.wait_balanced(cluster.nodes)
    status = json.loads(cluster.run("upgrade", "status", "--json").stdout)
    assert (status["level"], status["can_finish"]) == (1, True)
    assert {(p["kind"], p["address"], p["release"], p["level"]) for p in status["processes"]} == {
        ("router", router.address, release, 2),
        *(("node", node.address, release, 2) for node in cluster.nodes),
    }

    down = cluster.nodes[2]
    down.stop()
    assert f"Start the node at {down.address}" in cluster.run("upgrade", "status").stdout
    refused = cluster.run("upgrade", "finish", check=False)
    assert refused.returncode == 1 and f"{down.address} does not answer" in refused.stderr
    assert formats(cluster.data_dirs) == {"roundel data format 1"}

    start_all([down])
    cluster.wait_healthy()
    assert "now at level 2" in cluster.run("upgrade", "finish").stdout
    assert formats(cluster.data_dirs) == {"roundel data format 2"}
    assert "no upgrade to finish" in cluster.run("upgrade", "status").stdout
    assert_songs(router)


def test_a_format_1_folder_splits_once_the_upgrade_is_finished(cluster):
    [router] = cluster.routers
    stub = connect(router)
    stream = api.StreamName(table_name="songs")

    def shards():
        return stub.DescribeStream(api.DescribeStreamRequest(stream=stream)).shards

    cluster.wait_balanced(cluster.nodes)
    refused = cluster.run("split", 1, check=False)
    assert refused.returncode == 1 and "roundel upgrade finish" in refused.stderr
    # Two are too few for three nodes, but the cluster does not split them either.
    assert len(cluster.ring()) == 2
    founders = {shard.shard_id for shard in shards()}

    cluster.run("upgrade", "finish")
    wait_until(lambda: len(cluster.ring()) >= 3, "a partition for each node")
    for partition in (1, 2):
        wait_until(lambda: cluster.run("split", partition, check=False).returncode == 0, "a split")
    assert {shard.shard_id for shard in shards() if not shard.parent_shard_id} == founders

    def assert_whole():
        assert_songs(router)
        table = stub.DescribeTable(api.DescribeTableRequest(table_name="songs")).table
        assert [each.item_count for each in (table, *table.indexes)] == [len(SONGS)] * 3
        cluster.run("verify")

    assert_whole()
    for node in cluster.nodes:
        node.kill()
    start_all(cluster.nodes)
    cluster.wait_healthy()
    assert_whole()
