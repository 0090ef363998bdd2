"""What the Python examples share: a connection, and items as dicts of strings and integers."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import grpc
from roundel.v1 import roundel_pb2 as api
from roundel.v1.roundel_pb2_grpc import RoundelStub

Plain = dict[str, str | int]


def connect() -> RoundelStub:
    """Connects to the router that the command line names, or else to `roundel dev`."""
    endpoint = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:8001"
    stub = RoundelStub(grpc.insecure_channel(endpoint, [("grpc.enable_http_proxy", 0)]))
    try:
        stub.ListTables(api.ListTablesRequest(limit=1), timeout=30)
    except grpc.RpcError as error:
        sys.exit(f"No router answers at {endpoint}; start one with scripts/run. {error.details()}")
    return stub


def create_empty_table(
    stub: RoundelStub, name: str, indexes: Sequence[api.Index] = (), /, **keys: type
) -> None:
    """Replaces the table. `keys` are its hash key and, if it has one, its range key."""
    try:
        stub.DeleteTable(api.DeleteTableRequest(table_name=name))
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.NOT_FOUND:
            raise
    schema = {
        role: {"name": key, "type": api.KEY_TYPE_NUMBER if kind is int else api.KEY_TYPE_STRING}
        for role, (key, kind) in zip(("partition_key", "sort_key"), keys.items())
    }
    stub.CreateTable(api.CreateTableRequest(table_name=name, indexes=indexes, **schema))


def to_values(plain: Plain) -> dict[str, api.Value]:
    return {
        name: api.Value(n=str(value)) if isinstance(value, int) else api.Value(s=value)
        for name, value in plain.items()
    }


def to_item(**attributes: str | int) -> api.Item:
    return api.Item(attributes=to_values(attributes))


def from_item(item: api.Item) -> Plain:
    return {
        name: int(value.n) if value.HasField("n") else value.s
        for name, value in item.attributes.items()
    }


def put(stub: RoundelStub, table: str, **attributes: str | int) -> None:
    stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(**attributes)))


def query(
    stub: RoundelStub, table: str, key_condition: str, values: Plain, **more: Any
) -> Iterator[Plain]:
    """Every item that a query finds, page after page. A table is read strongly, an index is not."""
    request = api.QueryRequest(
        table_name=table,
        key_condition_expression=key_condition,
        expression_attribute_values=to_values(values),
        consistent_read="index_name" not in more,
        **more,
    )
    while True:
        page = stub.Query(request)
        yield from map(from_item, page.items)
        if not page.HasField("continuation"):
            return
        request.continuation.CopyFrom(page.continuation)
