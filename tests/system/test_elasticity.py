"""Real nodes join, leave, die and are repaired, and nothing is lost."""

import json

from chaos.checker import check
from chaos.targets import strict_load
from filled_cluster import ITEMS, assert_whole, client, fill, identity
from local_cluster import reserve_address, run, start_all

QUICK_TO_GIVE_UP = ("--partitions", 4, "--no-auto-split", "--dead-after", 4)


def replicas(status):
    return {node["address"]: node["replicas"] for node in status["nodes"] if node["replicas"]}


def test_a_node_joins_and_another_leaves_under_load(make_cluster):
    cluster = fill(make_cluster(routers=1))
    old = cluster.nodes[0]
    with strict_load(cluster, rate=100) as load:
        load.wait_for_progress(20)
        cluster.add_node().start()
        status = cluster.wait_balanced(cluster.nodes)
        assert replicas(status) == {node.address: 3 for node in cluster.nodes}

        cluster.run("decommission", old.address)
        old.stop()
        status = cluster.wait_balanced(cluster.nodes[1:])
        assert replicas(status) == {node.address: 4 for node in cluster.nodes[1:]}
        assert len(status["nodes"]) == 3
        load.wait_for_progress(20)
    assert not load.failures()
    assert not check(load.history)
    assert_whole(cluster)


def test_decommission_refuses_the_third_node_and_a_stranger(make_cluster):
    cluster = make_cluster(routers=1)
    too_few = cluster.run("decommission", cluster.nodes[0].address, check=False)
    assert too_few.returncode == 1 and "would remain" in too_few.stderr
    stranger = cluster.run("decommission", reserve_address(), check=False)
    assert stranger.returncode == 1 and "No member" in stranger.stderr
    assert set(replicas(cluster.wait_balanced(cluster.nodes)).values()) == {4}


def test_a_dead_nodes_replicas_are_rebuilt_with_the_catalogs(make_cluster):
    cluster = fill(make_cluster(routers=1, init_flags=QUICK_TO_GIVE_UP))
    dead, second, _ = cluster.nodes
    dead.kill()
    cluster.add_node().start()
    status = cluster.wait_balanced(cluster.nodes[1:])
    assert replicas(status) == {node.address: 4 for node in cluster.nodes[1:]}
    assert_whole(cluster)

    # Now the new node is half of every majority.
    second.kill()
    client(cluster, "table", "create", "later", "--hash", "pk:S")
    client(cluster, "put", "later", stdin="\n".join(map(json.dumps, ITEMS)))


def test_a_node_returns_at_a_new_address(make_cluster):
    cluster = fill(make_cluster(routers=1))
    node = cluster.nodes[0]
    before = identity(cluster.wait_balanced(cluster.nodes), node)
    node.stop()
    node.set_flag("--listen", reserve_address())
    node.start()
    status = cluster.wait_balanced(cluster.nodes)
    assert identity(status, node) == before and len(status["nodes"]) == 3
    assert_whole(cluster)


def test_a_node_that_was_given_up_for_dead_returns_at_a_new_address(make_cluster):
    cluster = fill(make_cluster(routers=1, zones=("",) * 4, init_flags=QUICK_TO_GIVE_UP))
    node = cluster.nodes[3]
    node.kill()
    cluster.wait_status(lambda status: len(status["nodes"]) == 3, "the node to be dropped")
    node.set_flag("--listen", reserve_address())
    node.start()
    assert set(replicas(cluster.wait_balanced(cluster.nodes)).values()) == {3}
    assert_whole(cluster)


def test_a_new_node_takes_replicas_only_from_its_own_zone(make_cluster):
    cluster = fill(make_cluster(routers=1, zones=("a", "b", "c")))
    cluster.add_node("a").start()
    counts = replicas(cluster.wait_balanced(cluster.nodes))
    assert [counts[node.address] for node in cluster.nodes] == [2, 4, 4, 2]
    assert_whole(cluster)


def test_verify_does_not_pass_a_replica_that_it_cannot_see(make_cluster):
    cluster = fill(make_cluster(routers=1))
    assert json.loads(cluster.run("verify", "--json").stdout) == {"partitions": 4, "problems": []}
    cluster.nodes[0].kill()
    result = cluster.run("verify", "--json", check=False)
    assert result.returncode == 1
    problems = json.loads(result.stdout)["problems"]
    assert [(problem["address"], problem["differs"]) for problem in problems] == [
        (cluster.nodes[0].address, False)
    ] * 5


def test_recover_serves_from_the_one_survivor(make_cluster):
    cluster = fill(make_cluster(routers=1))
    cluster.run("verify")  # So the survivor has every item.
    *lost, survivor = cluster.nodes
    for node in lost:
        node.kill()
    addresses = ",".join(node.address for node in lost)
    command = ("recover", "--seeds", survivor.address, "--give-up", addresses)
    assert run(*command, check=False).returncode == 1
    cluster.wait_status(lambda status: status["unavailable"] == 4, "the outage to show")

    run(*command, "--accept-data-loss")
    client(cluster, "put", "items", json.dumps(ITEMS[0]))
    new = [cluster.add_node(), cluster.add_node()]
    cluster.set_seeds([survivor])
    start_all(new)
    assert set(replicas(cluster.wait_balanced([survivor, *new])).values()) == {4}
    assert_whole(cluster)
