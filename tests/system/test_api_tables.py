"""Tables and the cluster's state over gRPC."""

import grpc
import pytest

from api_table import Table, invalid, on_demand, provisioned, sized
from harness import api, create_table, fails

KEY = {"pk": "k"}


def test_a_table_is_described_as_it_was_made(stub):
    table = Table(stub, "id:N", "at:B", throughput=provisioned(5, 7))
    described = table.describe().table
    assert described.table_id > 0 and described.created_unix_millis > 0
    assert described == api.TableDescription(
        table_name=table.name, table_id=described.table_id, status=api.TABLE_STATUS_ACTIVE,
        created_unix_millis=described.created_unix_millis, throughput=provisioned(5, 7),
        partition_key={"name": "id", "type": api.KEY_TYPE_NUMBER},
        sort_key={"name": "at", "type": api.KEY_TYPE_BINARY})
    plain = Table(stub).describe().table
    assert plain.throughput == on_demand() and not plain.HasField("sort_key")


def test_describe_counts_items_and_bytes(stub):
    table = Table(stub)
    table.load(sized(100, pk=str(n)) for n in range(20))
    table.put(sized(150, pk="0"))
    table.delete({"pk": "1"})
    described = table.describe().table
    assert (described.item_count, described.size_bytes) == (19, 1950)


def test_throughput_is_replaced_whole(stub):
    table = Table(stub)
    for throughput in (provisioned(3, 4), provisioned(9, 1), on_demand(8, 0), on_demand()):
        assert table.alter(throughput=throughput).throughput == throughput
        assert table.describe().table.throughput == throughput
    for request in ({}, {"throughput": provisioned(0, 1)}, {"throughput": {"read_units": 1}}):
        with invalid():
            table.alter(**request)


def test_a_deleted_table_is_gone_and_its_name_starts_empty(stub):
    table = Table(stub)
    table.put(KEY)
    with fails("ResourceInUseException", table.name) as failure:
        create_table(stub, table_name=table.name)
    assert failure.code == grpc.StatusCode.ALREADY_EXISTS

    dropped = table.drop()
    assert dropped.status == api.TABLE_STATUS_DELETING
    for call in (table.describe, table.drop, table.scan, lambda: table.get(KEY),
                 lambda: table.alter(throughput=on_demand(1, 1))):
        with fails("ResourceNotFoundException"):
            call()
    again = Table(stub, table_name=table.name)
    assert again.items() == []
    assert again.describe().table.table_id != dropped.table_id


def test_deletion_protection(stub):
    table = Table(stub, deletion_protection=True)
    assert table.alter(throughput=on_demand(5, 5)).deletion_protection
    with invalid("protected"):
        table.drop()
    assert not table.alter(deletion_protection=False).deletion_protection
    table.drop()


def test_table_changes_with_a_request_id_can_be_repeated(stub):
    for _ in range(2):
        table = Table(stub, table_name="made-once", request_id="make-once")
    assert table.drop(request_id="drop-once") == table.drop(request_id="drop-once")


def test_tables_are_listed_in_pages(stub):
    names = [create_table(stub, table_name=f"zz.listed.{suffix}") for suffix in "-0AZ_a"]

    def page(start, **request):
        response = stub.ListTables(
            api.ListTablesRequest(exclusive_start_table_name=start, **request))
        return response.table_names, response.last_evaluated_table_name

    assert page("zz.listed", limit=4) == (names[:4], names[3])
    assert page(names[3], limit=4) == (names[4:], "")
    for limit in (0, 101):
        with invalid("limit"):
            page("", limit=limit)


@pytest.mark.parametrize("request_fields, cause", [
    ({"table_name": "ab"}, "length"),
    ({"table_name": "a" * 256}, "length"),
    ({"table_name": "é" * 20_000}, "tableName"),
    ({"table_name": "a b c"}, "pattern"),
    ({"hash_key": None}, "partition_key"),
    ({"hash_key": None, "partition_key": {"name": "pk"}}, "type"),
    ({"hash_key": ":S"}, "length"),
    ({"hash_key": "k" * 256 + ":S"}, "length"),
    ({"range_key": "pk:N"}, "same name"),
    ({"throughput": provisioned(1, 0)}, "1"),
    ({"throughput": {}}, "billing_mode"),
], ids=range(11))
def test_a_bad_table_is_not_made(stub, request_fields, cause):
    with invalid(cause):
        create_table(stub, **{"table_name": "never-made", **request_fields})
    with fails("ResourceNotFoundException"):
        stub.DescribeTable(api.DescribeTableRequest(table_name="never-made"))


def test_a_name_may_have_3_to_255_characters(stub):
    for name in ("a-1", "a" * 255):
        assert Table(stub, table_name=name).drop().table_name == name


def test_the_cluster_is_described(stub):
    cluster = stub.DescribeCluster(api.DescribeClusterRequest())
    assert (cluster.settings.read_unit_bytes, cluster.settings.burst_seconds) == (1024, 300)
    assert cluster.cluster_id != 0 and cluster.partitions == len(cluster.ring) >= 4
    assert [node.replicas for node in cluster.nodes] == [cluster.partitions] * 3
    assert len({node.address for node in cluster.nodes}) == 3
