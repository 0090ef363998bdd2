"""The audit log and the log of slow requests."""

import contextlib
import fcntl
import json
import os
import re
import resource
import subprocess

import grpc
import pytest

from harness import api, api_grpc
from local_cluster import BINARY, PATIENCE, run, wait_until
from operation_needs import TABLE
from secure_harness import Key
from secured_server import DENIED, OTHER_TABLE, secured_server

MARKER = "never-logged"
ITEM = {"pk": {"S": MARKER}, "v": {"S": MARKER}}


def lines_of(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text[:text.rfind("\n") + 1].splitlines()]


def await_line(path, **wanted):
    wait_until(lambda: any(line | wanted == line for line in lines_of(path)), str(wanted))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "audit.jsonl"


@pytest.fixture(scope="module")
def secured(log):
    with secured_server(log.parent, "--audit-log", log, "--slow-request", "0.000001") as server:
        yield server


@pytest.mark.parametrize("door, name", [("unary", "grpc"), ("pipeline", "grpc"), ("http", "http"),
                                        ("console", "console")])
def test_each_door_logs_control_calls_and_refusals(secured, log, door, name):
    def call(key, operation, table=TABLE):
        native = name == "grpc" or (name, operation) == ("console", "DescribeTable")
        secured.doors[door].call(key, operation, {"table_name" if native else "TableName": table})

    key = secured.create_key(1, "shop-")
    await_line(log, operation="CreateKey", key=secured.root.id, subject=key.id, outcome="OK")
    call(key, "Scan")
    call(key, "Scan", OTHER_TABLE)
    call(key, "DescribeTable", 'shop-"\n')
    call(key, "DescribeTable")
    call(Key(key.id, "wrong"), "Scan")
    mine = {"key": key.id, "door": name, "address": "127.0.0.1"}
    await_line(log, **mine, operation="Scan", tables=[OTHER_TABLE], outcome=DENIED,
               denied="dynamodb:Scan")
    await_line(log, **mine, operation="DescribeTable", tables=[TABLE], outcome="OK")
    await_line(log, **mine, tables=[], outcome="InvalidSignatureException" if door == "http"
               else "UnrecognizedClientException")
    assert not any(line["operation"] == "Scan" and line["outcome"] == "OK"
                   for line in lines_of(log))


def test_a_slow_request_says_where_its_time_went(secured):
    def slow_line():
        secured.call("PutItem", door="http", TableName=TABLE, Item=ITEM)
        return re.findall(r"slow request: (operation=PutItem.*)", secured.server.output())

    fields = dict(field.split("=") for field in wait_until(slow_line, "a line")[-1].split())
    assert fields["calls"] == "1" and fields["key"] == secured.root.id
    parts = sum(float(fields[f"{part}_ms"]) for part in ("queued", "router", "nodes"))
    assert parts == pytest.approx(float(fields["total_ms"]), abs=0.21)


def test_no_secret_and_no_value_is_logged(secured, log):
    secured.doors["http"].call(secured.keys["read-only"], "PutItem",
                               {"TableName": TABLE, "Item": ITEM})
    secured.doors["unary"].call(secured.root, "RevokeKey", {"id": secured.root.secret})
    secured.doors["unary"].call(Key(secured.root.secret, secured.root.id), "ListTables", {})
    await_line(log, key="?")
    text = log.read_text() + secured.server.output()
    assert MARKER not in text and secured.root.secret not in text


def test_data_is_audited_by_choice_and_the_file_can_be_rotated(make_dev, tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    log = folder / "audit.jsonl"
    dev = make_dev("--nodes", 1, "--audit-log", log, "--audit-data")
    env = {"ROUNDEL_ENDPOINT": dev.address}
    run("table", "create", "notes", "--hash", "pk:S", env=env)
    await_line(log, operation="CreateTable", tables=["notes"], key="")
    log.rename(tmp_path / "audit.1")
    run("sql", f"INSERT INTO notes VALUE {{'pk': '{MARKER}'}}", env=env)
    await_line(log, operation="ExecuteStatement", tables=["notes"], outcome="OK")
    assert MARKER not in log.read_text()

    folder.rename(tmp_path / "gone")
    run("table", "list", env=env)
    wait_until(lambda: dev.metric("roundel_audit_lines_lost_total") == 1, "the lost line")
    folder.mkdir()
    run("table", "list", env=env)
    await_line(log, operation="ListTables")
    assert lines_of(log)[0]["lost"] == 1


@contextlib.contextmanager
def piped_router(dev, *flags):
    """Yields the process, whose two outputs are one pipe, and a stub."""
    node = json.loads(run("status", "--json", "--endpoint", dev.address).stdout)["nodes"][0]
    command = [BINARY, "router", "--seeds", node["address"], "--grpc", "127.0.0.1:0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as router:
        try:
            address = next(line for line in router.stdout if "is ready" in line).split()[5]
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                yield router, api_grpc.RoundelStub(channel)
        finally:
            router.terminate()
            router.stdout.read()
    assert router.returncode == 0


def test_a_router_audits_on_standard_output_and_outlasts_a_reader_that_stops(dev):
    with piped_router(dev, "--slow-request", "0.000001") as (router, stub):
        stub.ListTables(api.ListTablesRequest())
        assert json.loads(router.stdout.readline())["operation"] == "ListTables"
        fcntl.fcntl(router.stdout, fcntl.F_SETPIPE_SZ, os.sysconf("SC_PAGESIZE"))
        for _ in range(100):
            stub.ListTables(api.ListTablesRequest(), timeout=PATIENCE)
            with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
                stub.Scan(api.ScanRequest(table_name="absent"), timeout=PATIENCE)


def test_a_full_disk_leaves_no_half_line(dev, tmp_path):
    log = tmp_path / "audit.jsonl"
    with piped_router(dev, "--audit-log", log) as (router, stub):
        limits = resource.prlimit(router.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(router.pid, resource.RLIMIT_FSIZE, (200, limits[1]))
        for _ in range(2):
            stub.ListTables(api.ListTablesRequest())
        next(line for line in router.stdout if "cannot write the audit log" in line)
        resource.prlimit(router.pid, resource.RLIMIT_FSIZE, limits)
        stub.ListKeys(api.ListKeysRequest())
        await_line(log, operation="ListKeys")
    assert [line.get("lost") for line in lines_of(log)] == [None, 1, None]
