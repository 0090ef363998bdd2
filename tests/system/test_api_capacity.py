"""What requests cost, and what happens when a table's capacity runs out."""

from decimal import Decimal

import grpc
import pytest

from api_table import Table, batch_get, batch_write, on_demand, provisioned, sized
from harness import api, connect, error_detail, fails
from local_cluster import wait_until

KEY = {"pk": "k"}


def cost(response):
    return response.consumed_capacity.units, response.consumed_capacity.bytes


def units(response):
    return response.consumed_capacity.units


@pytest.fixture
def table(stub):
    return Table(stub)


def test_the_size_of_each_type(table):
    for value, size in [
        ("é", 2), (b"abc", 3), (True, 1), (None, 1), (12, 2), (123, 3), (1000, 2), (-12, 3),
        (Decimal("1.5"), 3), (int("9" * 38), 20), ([], 3), (["ab", True], 3 + 2 + 3),
        ({"name": "ab"}, 3 + 1 + 4 + 2), ({"ab", "c"}, 3), ({1, 123}, 5), ({b"ab", b"c"}, 3),
    ]:
        table.put({**KEY, "v": value})
        assert table.delete(KEY).consumed_capacity.bytes == len("pkkv") + size, value


def test_a_write_costs_the_larger_of_the_item_before_and_after(table):
    assert table.delete(KEY).consumed_capacity.table_name == table.name
    assert cost(table.delete(KEY)) == (1, 0)
    assert cost(table.put(sized(1024, **KEY))) == (1, 1024)
    assert cost(table.put(sized(1025, **KEY))) == (2, 1025)
    assert cost(table.put(sized(3000, **KEY))) == (3, 3000)
    assert cost(table.put(sized(100, **KEY))) == (3, 3000)
    assert cost(table.update(KEY, "SET y = :y", {"y": "y" * 1999})) == (3, 2100)
    assert cost(table.update(KEY, "REMOVE x")) == (3, 2100)
    assert units(table.delete(KEY)) == 2


def test_a_failed_condition_costs_what_the_write_would_have(table):
    def refused(size):
        with fails("ConditionalCheckFailedException") as failure:
            table.put(sized(size, **KEY), condition_expression="attribute_exists(absent)")
        return units(failure.detail)

    assert refused(5000) == 1
    table.put(sized(3000, **KEY))
    assert (refused(100), refused(5000)) == (3, 5)


@pytest.mark.parametrize("unit, get, query", [(1024, 3, 5), (4096, 1, 2)])
def test_reads_are_rounded_to_the_read_unit(stub, make_dev, unit, get, query):
    if unit != 1024:
        stub = connect(make_dev("--read-unit-bytes", unit))
    assert stub.DescribeCluster(api.DescribeClusterRequest()).settings.read_unit_bytes == unit
    table = Table(stub)
    assert cost(table.get(KEY, consistent_read=True)) == (1, 0)
    assert cost(table.get(KEY)) == (0.5, 0)
    assert units(table.put(sized(3000, **KEY))) == 3
    assert cost(table.get(KEY, consistent_read=True, projection_expression="pk")) == (get, 3000)
    wait_until(lambda: cost(table.get(KEY)) == (get / 2, 3000), "an eventual read of the item")

    table = Table(stub, "pk:S", "sk:S")
    keys = [{"pk": "p", "sk": str(n)} for n in range(100)]
    table.load(sized(50, **key) for key in keys)
    for saves_nothing in ({}, {"filter_expression": "attribute_exists(absent)"}, {"offset": 99},
                          {"projection_expression": "sk"}, {"select": api.SELECT_COUNT}):
        request = {"consistent_read": True, **saves_nothing}
        assert cost(table.query("pk = :p", {"p": "p"}, **request)) == (query, 5000)
        assert cost(table.scan(**request)) == (query, 5000)
    wait_until(lambda: units(table.query("pk = :p", {"p": "p"})) == query / 2, "an eventual query")
    assert cost(table.query("pk = :p", {"p": "absent"}, consistent_read=True)) == (1, 0)
    [batch] = batch_get(stub, table.batch_keys(keys, consistent_read=True)).consumed_capacity
    assert (batch.units, batch.bytes) == (100, 5000)


def test_a_scan_is_rounded_once_and_a_batch_for_each_item(table):
    writes = [table.batch_put(sized(1025, pk=str(n))) for n in range(25)]
    [batch] = batch_write(table.stub, *writes).consumed_capacity
    assert (batch.units, batch.bytes) == (50, 25 * 1025)
    assert cost(table.scan(consistent_read=True)) == (26, 25 * 1025)


def test_describe_reports_usage_by_node_and_the_reserve(stub):
    table = Table(stub, throughput=provisioned(10, 20))
    table.put(sized(3000, **KEY))
    table.get(KEY, consistent_read=True)

    def reported():
        usage = table.describe().usage
        return usage if usage.read.units and usage.write.units else None

    usage = wait_until(reported, "the nodes' reports")
    assert (usage.read.units, usage.write.units, usage.write.bytes) == (3, 3, 3000)
    assert sum(node.write.units for node in usage.nodes) == 3
    assert (usage.read_reserve.max_units, usage.write_reserve.max_units) == (3000, 6000)
    assert 5997 <= usage.write_reserve.units <= 6000


def until_throttled(call):
    """Repeats the call until it fails, and returns the grpc.RpcError."""
    def attempt():
        try:
            call()
        except grpc.RpcError as error:
            return error
        return None

    return wait_until(attempt, "a throttled request")


def overdraw(table):
    """Puts a table of one write unit a second minutes into debt."""
    item = sized(400 * 1024, **KEY)
    return until_throttled(lambda: table.put(item))


@pytest.mark.parametrize("throughput, name", [
    (provisioned(1, 1), "ProvisionedThroughputExceededException"),
    (on_demand(1, 1), "ThrottlingException"),
], ids=["provisioned", "on_demand"])
def test_a_table_is_throttled_until_its_rate_is_raised(stub, throughput, name):
    table = Table(stub, throughput=throughput)
    for error in (overdraw(table), until_throttled(lambda: table.get(KEY, consistent_read=True))):
        detail = error_detail(error)
        assert (error.code(), detail.name) == (grpc.StatusCode.RESOURCE_EXHAUSTED, name)
        assert detail.retryable and detail.retry_after_millis > 0 and not detail.outcome_unknown
    wait_until(lambda: table.describe().usage.write.throttled_requests, "a report of throttling")

    throughput.read_units = throughput.write_units = 40_000
    table.alter(throughput=throughput)

    def served():
        try:
            table.put(KEY)
            return table.item(KEY) == KEY
        except grpc.RpcError as error:
            assert error_detail(error).name == name
            return False

    wait_until(served, "the new rate", timeout=60)


def test_what_a_batch_cannot_afford_is_unprocessed(stub):
    rich, poor = Table(stub), Table(stub, throughput=on_demand(1, 1))
    overdraw(poor)
    until_throttled(lambda: poor.get(KEY, consistent_read=True))

    response = batch_write(stub, poor.batch_delete(KEY), rich.batch_put(KEY))
    assert list(response.unprocessed) == [poor.batch_delete(KEY)]
    assert response.retry_after_millis > 0
    assert rich.item(KEY) == KEY

    keys = poor.batch_keys([KEY], consistent_read=True, projection_expression="#k",
                           names={"#k": "pk"})
    response = batch_get(stub, keys, rich.batch_keys([KEY], consistent_read=True))
    assert [len(table.items) for table in response.tables] == [0, 1]
    assert list(response.unprocessed) == [keys] and response.retry_after_millis > 0

    with fails("ThrottlingException"):
        batch_write(stub, poor.batch_delete(KEY))
    with fails("ThrottlingException"):
        batch_get(stub, keys)


def test_no_throttle_meters_and_never_refuses(make_dev):
    table = Table(connect(make_dev("--no-throttle")), throughput=provisioned(1, 1))
    assert [units(table.put(sized(400 * 1024, **KEY))) for _ in range(5)] == [400] * 5
