"""Real processes under real signals: nothing acknowledged is lost or repeated."""

import collections
import contextlib
import itertools
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness import api, connect, create_table, fails, from_item, to_item, to_values
from local_cluster import PATIENCE, start_all, wait_until
from workers import Workers

# Enough that every partition holds one.
COUNTERS = [f"counter{i}" for i in range(16)]


def add_one(table, key):
    return api.UpdateItemRequest(
        table_name=table,
        key=to_item({"pk": key}),
        update_expression="ADD n :one",
        expression_attribute_values=to_values({":one": 1}),
        return_values=api.RETURN_VALUES_UPDATED_NEW,
        request_id=str(uuid.uuid4()),
    )


def scan(stub, table, consistent=True):
    """The table's items by key."""
    request = api.ScanRequest(table_name=table, consistent_read=consistent)
    items = {}
    while True:
        page = stub.Scan(request, timeout=PATIENCE)
        items |= {item["pk"]: item for item in map(from_item, page.items)}
        if not page.HasField("continuation"):
            return items
        request.continuation.CopyFrom(page.continuation)


class Adders(Workers):
    """Threads that add 1 to the counters through all routers, for the length of a `with` block.

    Each repeats a failed request under the same id, so at the end every one is acknowledged.
    """

    def __init__(self, cluster, timeout=30):
        super().__init__(cluster, threads=8, timeout=timeout)
        self.acknowledged = []  # Pairs of counter and value.

    def wait_for_progress(self):
        """Waits until every counter has grown several times more."""
        start = len(self.acknowledged)

        def grown():
            counts = collections.Counter(key for key, _ in self.acknowledged[start:])
            return all(counts[key] >= 10 for key in COUNTERS)

        self._wait_until(grown, "every counter to grow")

    def check(self):
        stored = {key: item["n"] for key, item in scan(self.stubs[0], self.table).items()}
        check_counters(self.acknowledged, stored)

    def _work(self, index):
        for turn in itertools.count(index):
            if self._stop.is_set():
                return
            key = COUNTERS[turn % len(COUNTERS)]
            response = self._persist("UpdateItem", add_one(self.table, key), index)
            self.acknowledged.append((key, from_item(response.attributes)["n"]))


def check_counters(acknowledged, stored):
    """Each counter gave out 1, 2, ... with no gap or repeat, and holds the last of them."""
    for counter, total in stored.items():
        values = sorted(value for key, value in acknowledged if key == counter)
        assert values == list(range(1, int(total) + 1)), counter
    assert stored.keys() == {key for key, _ in acknowledged}


@pytest.mark.parametrize("values, stored", [
    ([1, 2, 2], {"a": 3}),  # Given out twice.
    ([1, 3], {"a": 3}),  # Applied twice.
    ([1, 2], {"a": 1}),  # Lost.
    ([1], {}),
])
def test_the_check_of_counters_can_fail(values, stored):
    with pytest.raises(AssertionError):
        check_counters([("a", value) for value in values], stored)


@pytest.mark.parametrize("threads", [1, 3])
def test_adds_survive_killing_the_leader_and_then_every_node(make_cluster, threads):
    flags = ("--threads", threads)
    cluster = make_cluster(node_flags=flags, router_flags=flags)
    # The short timeout makes clients, and not only routers, retry.
    with Adders(cluster, timeout=1) as adders:
        leader = cluster.leader()
        leader.kill()
        adders.wait_for_progress()
        leader.start()
        cluster.wait_healthy()

        for node in cluster.nodes:
            node.kill()
        errors = len(adders.errors)
        wait_until(lambda: len(adders.errors) > errors, "a request to fail")
        start_all(cluster.nodes)
        adders.wait_for_progress()
    adders.check()


def test_adds_survive_killing_a_router(cluster):
    with Adders(cluster) as adders:
        cluster.routers[1].kill()
        adders.wait_for_progress()
    assert adders.errors
    adders.check()


def test_a_rolling_restart_fails_no_request(cluster):
    with Adders(cluster) as adders:
        for node, how in zip(cluster.nodes, [signal.SIGTERM, signal.SIGINT, signal.SIGTERM]):
            node.stop(how)
            adders.wait_for_progress()
            node.start()
            cluster.wait_healthy()
    assert not adders.errors
    adders.check()


def test_a_stopping_router_answers_what_it_has_taken(cluster):
    with Adders(cluster) as adders:
        cluster.routers[1].stop()
        adders.wait_for_progress()
    assert {error.code() for error in adders.errors} <= {
        grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED,
    }
    adders.check()


def test_a_node_that_was_down_past_the_log_catches_up_by_snapshot(make_cluster):
    cluster = make_cluster(
        routers=1, node_flags=("--log-retention", "16KiB"),
        init_flags=("--partitions", 2, "--no-auto-split"),
    )
    stub = connect(cluster.routers[0])
    table = create_table(stub)
    expected = {}

    def put(key, text):
        expected[key] = {"pk": key, "text": text}
        stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(expected[key])), timeout=30)

    for i in range(20):
        put(f"old{i}", "before")
    first, second, absent = cluster.nodes
    absent.kill()
    for i in range(10):
        key = to_item({"pk": expected.pop(f"old{i}")["pk"]})
        stub.DeleteItem(api.DeleteItemRequest(table_name=table, key=key), timeout=30)
    for i in range(300):
        put(f"new{i}", str(i) * 5000)

    absent.start()
    wait_until(lambda: absent.metric("roundel_snapshots_installed_total") >= 2, "two snapshots")
    cluster.wait_healthy()

    first.kill()
    assert scan(stub, table) == expected
    for i in range(20):
        put(f"late{i}", "with the only majority")

    # Now there is no other copy to read. The last writes may not be known to be committed.
    second.kill()
    alone = scan(stub, table, consistent=False)
    assert all(alone[key] == item for key, item in expected.items() if not key.startswith("late"))
    assert alone.keys() <= expected.keys()

    first.start()
    assert scan(stub, table) == expected


def test_without_a_quorum_requests_fail_in_time_and_may_be_retried(cluster):
    stub = connect(cluster.routers[0])
    table = create_table(stub)
    for node in cluster.nodes[:2]:
        node.kill()

    write = add_one(table, "a")
    read = api.GetItemRequest(table_name=table, key=to_item({"pk": "a"}), consistent_read=True)

    def failure_of(call, request):
        with fails() as failure:
            call(request, timeout=3)
        return failure

    with ThreadPoolExecutor() as pool:
        failures = list(pool.map(failure_of, [stub.UpdateItem, stub.GetItem], [write, read]))
    assert all(failure.detail.retryable for failure in failures)
    assert not failures[1].detail.outcome_unknown
    status = cluster.wait_status(lambda status: status["unavailable"] == 4, "an outage")
    assert sorted(node["state"] for node in status["nodes"]) == ["down", "down", "up"]

    cluster.nodes[0].start()
    assert from_item(stub.UpdateItem(write, timeout=30).attributes) == {"n": 1}


def test_metrics_tell_what_happened(make_cluster):
    cluster = make_cluster(
        routers=1, init_flags=("--partitions", 4, "--no-auto-split", "--burst-seconds", 1)
    )
    [router] = cluster.routers
    stub = connect(router)
    slow = api.Throughput(billing_mode=api.BILLING_MODE_PROVISIONED, read_units=1, write_units=1)
    table = create_table(stub, throughput=slow)
    admitted = 0
    for _ in range(20):
        with contextlib.suppress(grpc.RpcError):
            stub.PutItem(api.PutItemRequest(table_name=table, item=to_item({
                "pk": "a", "padding": "x" * 100_000,
            })))
            admitted += 1
    assert 0 < admitted < 20

    def on_nodes(name, **labels):
        return sum(node.metric(name, **labels) for node in cluster.nodes)

    assert router.metric("roundel_requests_total", operation="PutItem") == 20
    assert router.metric("roundel_request_duration_seconds_count", operation="PutItem") == 20
    assert router.metric(
        "roundel_request_errors_total", error="ProvisionedThroughputExceededException"
    ) == 20 - admitted
    wait_until(
        lambda: on_nodes("roundel_consumed_units_total", table=table) == 98 * admitted
        and on_nodes("roundel_throttled_requests_total", table=table) == 20 - admitted,
        "the units and the throttles",
    )
    assert on_nodes("roundel_elections_total") >= 5
    assert on_nodes("roundel_sync_seconds_count") > 0
    wait_until(lambda: on_nodes("roundel_leaders") == 5, "four partitions and the catalog")
    page = cluster.nodes[0].metrics()
    assert "roundel_replica_lag_entries{" in page and "roundel_rocksdb_" in page
