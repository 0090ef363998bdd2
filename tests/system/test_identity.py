"""Real nodes start from damaged folders, old copies and others' folders, and nothing is lost."""

import json
import random
import shutil

from chaos.faults import flip_bytes
from filled_cluster import ITEMS, assert_whole, client, fill, identity, put_all
from local_cluster import Server, is_balanced, reserve_address, run, start_all, wait_until

LATER = [{"pk": f"later{i}"} for i in range(20)]


def supervise(cluster, done, what):
    """Starts again each node that stops for damage, until `done` and the cluster is whole."""
    def probe():
        for node in cluster.nodes:
            if node.poll():
                assert "damaged" in node.output()
                node.spawn()
        return done() and (status := cluster.status()) and is_balanced(status, cluster.nodes)

    wait_until(probe, what)


def copy_folder(cluster, index, to):
    cluster.nodes[index].stop()
    shutil.copytree(cluster.data_dirs[index], to)
    cluster.nodes[index].start()
    cluster.wait_healthy()
    return to


def revert(data_dir, copy):
    shutil.rmtree(data_dir)
    shutil.copytree(copy, data_dir)


def test_a_node_with_corrupt_files_is_rebuilt(make_cluster):
    cluster = fill(make_cluster(routers=1, init_flags=("--partitions", 4, "--scrub-every", 1)))
    # Starting moves what the write-ahead log holds into table files.
    cluster.nodes[0].restart().stop()
    flip_bytes(cluster.data_dirs[0], random.Random(1))
    cluster.nodes[0].spawn()
    supervise(cluster, (cluster.data_dirs[0] / "damaged").exists, "the node to be repaired")
    assert_whole(cluster)


def test_two_nodes_with_a_bad_block_each_keep_their_other_replicas(make_cluster):
    items = [{"pk": f"key{i}", "text": random.Random(i).randbytes(4000).hex()} for i in range(160)]
    flags = ("--partitions", 8, "--no-auto-split")
    cluster = fill(make_cluster(routers=1, init_flags=flags), items)
    cluster.run("verify")
    before = cluster.wait_balanced(cluster.nodes)
    for node in cluster.nodes:
        node.stop()
    for data_dir, where in zip(cluster.data_dirs, (0.1, 0.8)):
        tables = [(path, path.read_bytes()) for path in (data_dir / "rocksdb").glob("*.sst")]
        path, content = max(tables, key=lambda table: (b"items" in table[1][-2000:], len(table[1])))
        at = int(len(content) * where)
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1:])
    for node in cluster.nodes:
        node.spawn()

    def both_found():
        cluster.run("verify", "--timeout", 1, "--no-retry", check=False)
        return all((data_dir / "damaged").exists() for data_dir in cluster.data_dirs[:2])

    supervise(cluster, both_found, "both nodes to be repaired")
    after = cluster.wait_balanced(cluster.nodes)
    assert all(identity(before, node) == identity(after, node) for node in cluster.nodes)
    assert_whole(cluster, items)


def test_a_node_that_returns_from_an_old_copy_joins_as_a_new_one(make_cluster, tmp_path):
    cluster = fill(make_cluster(routers=1))
    _, copied, lagging = cluster.nodes
    before = identity(cluster.wait_balanced(cluster.nodes), copied)
    copy = copy_folder(cluster, 1, tmp_path / "copy")
    lagging.stop()
    put_all(cluster, LATER)
    copied.kill()
    revert(cluster.data_dirs[1], copy)
    start_all([lagging, copied])
    cluster.wait_status(lambda status: before not in str(status), "the old node to be dropped")
    cluster.wait_balanced(cluster.nodes)
    assert "old copy" in copied.output()
    assert_whole(cluster, ITEMS + LATER)


def test_writes_that_an_old_copy_has_dropped_are_kept_for_recover(make_cluster, tmp_path):
    cluster = fill(make_cluster(routers=1))
    knower, copied, lagging = cluster.nodes
    # The one that lags must not hear of the run that follows the copy.
    lagging.stop()
    copied.stop()
    copy = shutil.copytree(cluster.data_dirs[1], tmp_path / "copy")
    copied.start()
    put_all(cluster, LATER)
    copied.kill()
    knower.stop()
    revert(cluster.data_dirs[1], copy)
    # Each round raises their terms. Otherwise the knower's log could win, and nothing be dropped.
    for _ in range(4):
        lagging.stop()
        copied.stop()
        start_all([lagging, copied])
        cluster.wait_status(lambda status: status["unavailable"] == 0, "the two to serve")

    knower.start()
    assert "old copy" in copied.wait_exit(1)
    cluster.wait_status(lambda status: status["halted"], "a replica to be halted")
    assert "holds writes that the other replicas have lost" in cluster.run("status").stdout

    lagging.stop()
    run("recover", "--seeds", knower.address, "--accept-data-loss",
        "--give-up", f"{copied.address},{lagging.address}")
    assert_whole(cluster, ITEMS + LATER)
    cluster.wait_status(
        lambda status: (len(status["nodes"]), status["under_replicated"]) == (1, 4),
        "the survivor to show that it is alone",
    )


def test_a_copy_of_a_running_nodes_folder_is_refused(make_cluster, tmp_path):
    cluster = fill(make_cluster(routers=1))
    copy = copy_folder(cluster, 0, tmp_path / "copy")
    twin = run("node", "--data-dir", copy, "--listen", reserve_address(), "--seeds", cluster.seeds,
               check=False)
    assert twin.returncode == 1 and f"node at {cluster.nodes[0].address}" in twin.stderr
    assert_whole(cluster)


def test_a_node_that_advertises_anothers_address_is_refused(make_cluster, tmp_path):
    cluster = make_cluster(routers=1)
    result = run("node", "--data-dir", tmp_path / "new", "--listen", reserve_address(),
                 "--advertise", cluster.nodes[0].address, "--seeds", cluster.seeds, check=False)
    assert result.returncode == 1 and "check --advertise" in result.stderr
    assert len(cluster.wait_balanced(cluster.nodes)["nodes"]) == 3


def test_a_new_node_does_not_choose_between_two_clusters(make_cluster, owned, tmp_path):
    cluster = make_cluster(routers=1)
    address = reserve_address()
    owned(Server(tmp_path / "other.log", "node", "--data-dir", tmp_path / "other",
                 "--listen", address, "--seeds", address)).start()
    run("init", "--seeds", address, "--partitions", 1)
    result = run("node", "--data-dir", tmp_path / "new", "--listen", reserve_address(),
                 "--seeds", f"{cluster.seeds},{address}", check=False)
    assert result.returncode == 1 and "different clusters" in result.stderr


def test_a_seed_that_goes_to_another_cluster_stops_nobody(make_cluster, owned, tmp_path):
    cluster = fill(make_cluster(routers=1))
    address = reserve_address()
    for node in cluster.nodes:
        node.set_flag("--seeds", address)
        node.restart()
    owned(Server(tmp_path / "other.log", "node", "--data-dir", tmp_path / "other",
                 "--listen", address, "--seeds", address)).start()
    run("init", "--seeds", address, "--partitions", 1)
    cluster.nodes[0].restart()
    wait_until(lambda: all("another cluster" in node.output() for node in cluster.nodes), "a note")
    assert_whole(cluster)


def test_a_damaged_node_that_is_its_own_only_seed_joins_again(make_cluster):
    cluster = fill(make_cluster(routers=1))
    node = cluster.nodes[0]
    node.stop()
    node.set_flag("--seeds", node.address)
    (cluster.data_dirs[0] / "rocksdb/CURRENT").unlink()
    node.start()
    cluster.wait_balanced(cluster.nodes)
    assert "joining as a new node" in node.output()
    assert_whole(cluster)


def test_given_up_nodes_stay_stopped_without_the_survivor(make_cluster):
    cluster = fill(make_cluster(routers=1))
    survivor, *lost = cluster.nodes
    for node in lost:
        node.kill()
    run("recover", "--seeds", survivor.address, "--accept-data-loss",
        "--give-up", ",".join(node.address for node in lost))
    for node in lost:
        assert "given up" in node.spawn().wait_exit(1)
    survivor.stop()
    for node in lost:
        assert "given up" in node.spawn().wait_exit(1)


def test_a_node_that_keeps_crashing_is_replaced(make_cluster):
    flags = ("--partitions", 4, "--dead-after", 4)
    cluster = fill(make_cluster(routers=1, zones=("",) * 4, init_flags=flags))
    node = cluster.nodes[3]

    def crash_after_serving():
        node.kill()
        node.start()
        wait_until(lambda: run("ping", "--node", node.address, check=False).returncode == 0, "it")
        return "keeps crashing" in node.output()

    wait_until(crash_after_serving, "the node to notice")
    status = cluster.wait_balanced(cluster.nodes[:3])
    assert node.address not in json.dumps(status["nodes"])
    assert client(cluster, "scan", "items", "--all", "--count").split()[0] == str(len(ITEMS))
