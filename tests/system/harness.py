"""The gRPC API as the system tests use it. conftest.py has the servers.

Items are plain Python values: str, Decimal (also int, on the way in), bytes, bool, None, sets of
the first three, lists and dicts.
"""

import contextlib
import dataclasses
import decimal
import importlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile

import grpc

from local_cluster import ROOT

# Enough that arithmetic on the API's numbers is exact.
decimal.DefaultContext.prec = decimal.getcontext().prec = 300

# A router that is stopping waits for each client to acknowledge, which an idle one does only when
# it next polls. Unlike os.environ, this does not reach the servers.
os.putenv("GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS", "100")


def _import_stubs():
    protos = ROOT / "proto"
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(
            ["protoc", f"-I{protos}", f"--python_out={out}", f"--grpc_out={out}",
             f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}",
             *protos.glob("roundel/v1/*.proto")],
            check=True,
        )
        sys.path.insert(0, out)
        modules = [importlib.import_module(f"roundel.v1.roundel_{m}") for m in ("pb2", "pb2_grpc")]
        sys.path.remove(out)
    return modules


# `api` has every message and enum of roundel.v1.
api, api_grpc = _import_stubs()


def open_channel(address):
    return grpc.insecure_channel(address, options=[
        ("grpc.enable_http_proxy", 0),
        ("grpc.max_receive_message_length", -1),
        ("grpc.max_reconnect_backoff_ms", 200),
        ("grpc.use_local_subchannel_pool", 1),
    ])


def connect(server):
    """A stub for a running `roundel dev` or router."""
    return api_grpc.RoundelStub(open_channel(server.address))


def to_value(plain):
    value = api.Value()
    _fill_value(value, plain)
    return value


def to_values(plain):
    """A dict, as expression_attribute_values takes it."""
    return {name: to_value(value) for name, value in plain.items()}


def to_item(plain):
    return to_value(plain).m


def _fill_value(value, plain):
    match plain:
        case None:
            value.null = True
        case bool():
            value.boolean = plain
        case str():
            value.s = plain
        case int() | decimal.Decimal():
            value.n = str(plain)
        case bytes():
            value.b = plain
        case list():
            value.l.SetInParent()
            for element in plain:
                _fill_value(value.l.values.add(), element)
        case dict():
            value.m.SetInParent()
            for name, element in plain.items():
                _fill_value(value.m.attributes[name], element)
        case set() | frozenset():
            members = [to_value(member) for member in plain]
            kind = members[0].WhichOneof("type")
            getattr(value, kind + "s").values.extend(getattr(member, kind) for member in members)
        case _:
            raise TypeError(f"{plain!r} is no value of an item")


def from_value(value):
    kind = value.WhichOneof("type")
    content = getattr(value, kind)
    match kind:
        case "null":
            return None
        case "n":
            return decimal.Decimal(content)
        case "ns":
            return {decimal.Decimal(member) for member in content.values}
        case "ss" | "bs":
            return set(content.values)
        case "l":
            return [from_value(element) for element in content.values]
        case "m":
            return from_item(content)
    return content


def from_item(item):
    return {name: from_value(value) for name, value in item.attributes.items()}


_table_numbers = itertools.count(1)


def create_table(stub, hash_key="pk:S", range_key=None, **request):
    """Creates a table, by default under a new name, and returns the name. Keys are NAME:S|N|B."""
    types = {"S": api.KEY_TYPE_STRING, "N": api.KEY_TYPE_NUMBER, "B": api.KEY_TYPE_BINARY}
    request.setdefault("table_name", f"table{next(_table_numbers)}")
    for field, key in (("partition_key", hash_key), ("sort_key", range_key)):
        if key:
            name, kind = key.rsplit(":", 1)
            request[field] = api.KeyAttribute(name=name, type=types[kind])
    stub.CreateTable(api.CreateTableRequest(**request))
    return request["table_name"]


def error_detail(error):
    """The ErrorDetail of a grpc.RpcError, or None if the error did not come from a router."""
    trailer = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin")
    if trailer is None:
        return None
    return api.ErrorDetail.FromString(api.RpcStatus.FromString(trailer).details[0].value)


@dataclasses.dataclass
class Failure:
    code: grpc.StatusCode = None
    message: str = None
    detail: api.ErrorDetail = None


@contextlib.contextmanager
def fails(name=None, containing=""):
    """Expects a call in the block to fail, with the DynamoDB error `name` if one is given.

    It yields a Failure, which is filled in when the block ends.
    """
    failure = Failure()
    try:
        yield failure
    except grpc.RpcError as error:
        failure.code, failure.message = error.code(), error.details()
        failure.detail = error_detail(error)
    else:
        raise AssertionError(f"expected {name or 'a failure'}, but the call succeeded")
    assert failure.detail is not None, failure
    assert name in (None, failure.detail.name), failure
    assert containing in failure.message, failure
