"""A table of the gRPC API that takes and gives plain values, for the test_api_ files."""

import time

from harness import api, create_table, fails, from_item, to_item, to_values

_KEY_TYPES = {"S": api.KEY_TYPE_STRING, "N": api.KEY_TYPE_NUMBER, "B": api.KEY_TYPE_BINARY}


def invalid(containing=""):
    return fails("ValidationException", containing)


def provisioned(read, write):
    return api.Throughput(
        billing_mode=api.BILLING_MODE_PROVISIONED, read_units=read, write_units=write)


def on_demand(read=0, write=0):
    return api.Throughput(
        billing_mode=api.BILLING_MODE_ON_DEMAND, read_units=read, write_units=write)


def index(name, partition, sort="", kind=api.INDEX_KIND_GLOBAL, **more):
    """Keys are lists of NAME:S|N|B, separated by spaces."""
    def key(text):
        return [api.KeyAttribute(name=part[:-2], type=_KEY_TYPES[part[-1]])
                for part in text.split()]

    return api.Index(
        index_name=name, kind=kind, partition_key=key(partition), sort_key=key(sort), **more)


def sized(size, **strings):
    """An item of exactly `size` bytes with these ASCII strings in it."""
    used = sum(len(name) + len(text) for name, text in strings.items())
    return {**strings, "x": "x" * (size - used - 1)}


def nested(levels, wrap=lambda inner: {"m": inner}):
    """A value whose innermost part, an empty map, is at this level."""
    value = {}
    for _ in range(levels - 1):
        value = wrap(value)
    return value


def mark():
    """A time, in microseconds, that is clear of the writes before and after it."""
    time.sleep(0.15)
    now = time.time_ns() // 1000
    time.sleep(0.15)
    return now


def items_of(message):
    return [from_item(item) for item in message.items]


def fields(values=None, names=None, **request):
    """A request's fields, with `values` (whose colons are added) and `names` as placeholders."""
    if values:
        request["expression_attribute_values"] = to_values(
            {f":{name}": value for name, value in values.items()})
    if names:
        request["expression_attribute_names"] = names
    return request


class Table:
    """A new table. The methods take the rest of their request as fields() does."""

    def __init__(self, stub, hash_key="pk:S", range_key=None, **request):
        self.stub = stub
        self.name = create_table(stub, hash_key, range_key, **request)

    def put(self, item, **request):
        return self._call("PutItem", item=to_item(item), **request)

    def get(self, key, **request):
        return self._call("GetItem", key=to_item(key), **request)

    def update(self, key, expression, values=None, **request):
        return self._call(
            "UpdateItem", key=to_item(key), update_expression=expression, values=values, **request)

    def delete(self, key, **request):
        return self._call("DeleteItem", key=to_item(key), **request)

    def query(self, condition, values, **request):
        return self._call("Query", key_condition_expression=condition, values=values, **request)

    def scan(self, **request):
        return self._call("Scan", **request)

    def describe(self):
        return self._call("DescribeTable")

    def alter(self, **request):
        return self._call("UpdateTable", **request).table

    def drop(self, **request):
        return self._call("DeleteTable", **request).table

    def item(self, key, **request):
        """The item, read strongly, or None."""
        response = self.get(key, consistent_read=True, **request)
        return from_item(response.item) if response.HasField("item") else None

    def items(self):
        return all_items(self.scan, consistent_read=True)

    def load(self, items):
        writes = [self.batch_put(item) for item in items]
        for start in range(0, len(writes), 25):
            request = api.BatchWriteItemRequest(writes=writes[start:start + 25])
            assert not self.stub.BatchWriteItem(request).unprocessed

    def batch_put(self, item):
        return api.WriteRequest(table_name=self.name, put_item=to_item(item))

    def batch_delete(self, key):
        return api.WriteRequest(table_name=self.name, delete_key=to_item(key))

    def batch_keys(self, keys, **request):
        return api.TableKeys(table_name=self.name, keys=map(to_item, keys), **fields(**request))

    def _call(self, method, **request):
        message = getattr(api, f"{method}Request")(table_name=self.name, **fields(**request))
        return getattr(self.stub, method)(message)


def pages(read, *arguments, **request):
    """Every page of Table.query or Table.scan."""
    found = [read(*arguments, **request)]
    while found[-1].HasField("continuation"):
        found.append(read(*arguments, **request, continuation=found[-1].continuation))
    return found


def all_items(read, *arguments, **request):
    return [item for page in pages(read, *arguments, **request) for item in items_of(page)]


def batch_get(stub, *tables):
    return stub.BatchGetItem(api.BatchGetItemRequest(tables=tables))


def batch_write(stub, *writes, **request):
    return stub.BatchWriteItem(api.BatchWriteItemRequest(writes=writes, **request))
