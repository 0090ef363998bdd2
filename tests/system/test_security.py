"""Access keys: who may do what through each door, and how a key begins and ends."""

import json
import queue
import stat
from pathlib import Path

import botocore.session
import grpc
import pytest

from harness import api, connect, fails
from local_cluster import run
from operation_needs import (
    ADMIN, ALL_TABLES, ANY_TABLE, BACKUP, FOR_BACKUPS, READ, TABLE, listed_operations,
)
from raw_grpc import RawClient, prefix
from secure_harness import SERVICE, HttpsDoor, Key, UnaryDoor, bearer
from secured_server import DENIED, GRANTS, OTHER_TABLE, secured_server, tenant_policy

UNRECOGNISED = "UnrecognizedClientException"
STRANGERS = ("no key", "revoked", "unknown", "wrong secret")
# The HTTP door tells apart what the others all call an unrecognised client.
SIGNATURE_ERRORS = {"no key": "MissingAuthenticationTokenException",
                    "wrong secret": "InvalidSignatureException"}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with secured_server(tmp_path_factory.mktemp("secured")) as server:
        yield server


def refusal(door, holder, name, need):
    """The error that the holder of that key must get, or None if it is allowed."""
    if holder in STRANGERS:
        return SIGNATURE_ERRORS.get(holder, UNRECOGNISED) if door == "http" else UNRECOGNISED
    role, prefix = GRANTS[holder]
    covered = {ANY_TABLE: True, ALL_TABLES: prefix == "", TABLE: TABLE.startswith(prefix)}
    holds = name in FOR_BACKUPS if role == BACKUP else role >= need.role
    return None if holds and covered[need.scope] else DENIED


@pytest.mark.parametrize("holder", [*STRANGERS, *GRANTS])
@pytest.mark.parametrize("door", ["unary", "pipeline", "http", "console"])
def test_each_operation_is_refused_where_it_should_be(secured, door, holder):
    def walk(steps):
        return [(name, secured.doors[door].call(secured.keys[holder], name, need.request)[0])
                for name, need in steps]

    refused = [step for step in secured.needs[door] if refusal(door, holder, *step)]
    allowed = [step for step in secured.needs[door] if step not in refused]
    before = secured.state()
    assert walk(refused) == [(name, refusal(door, holder, name, need)) for name, need in refused]
    assert secured.state() == before
    assert walk(allowed) == [(name, need.then) for name, need in allowed]


@pytest.mark.parametrize("door", ["unary", "pipeline", "http", "console"])
def test_a_tenant_finds_no_way_to_the_items_of_others(secured, door):
    """The requests are about the items "a" and "b", so the tenant "b" shows that they can pass."""
    def allowed(tenant):
        key = secured.key_with(tenant_policy(), tenant)
        return {name for name, need in secured.needs[door]
                if secured.doors[door].call(key, name, need.request)[0] != DENIED}

    before = secured.state()[0]
    assert allowed("acme") <= {"DescribeTable", "v1.DescribeTable", "DescribeLimits",
                               "DescribeEndpoints"}
    assert secured.state()[0] == before
    if door != "console":
        assert allowed("b") >= {"UpdateItem", "PutItem", "BatchWriteItem", "TransactWriteItems",
                                "DeleteItem", "ExecuteStatement", "ExecuteTransaction"}


@pytest.mark.parametrize("door, kind", [("unary", "GRPC"), ("http", "DYNAMODB")])
def test_the_walk_has_every_listed_operation_with_its_role(secured, door, kind):
    least = {}
    for name, need in secured.needs[door]:
        least[name] = min(need.role, least.get(name, ADMIN))
    listed = listed_operations("BOTH", kind)
    assert set(least) == set(listed), "each needs a request in operation_needs.py"
    assert least == {name: role or least[name] for name, role in listed.items()}


def test_the_walk_has_every_rpc(secured):
    assert {"Pipeline", *dict(secured.needs["unary"])} == set(SERVICE.methods_by_name)


def test_the_walk_has_every_operation_of_dynamodb_that_is_served(secured):
    models = map(botocore.session.get_session().get_service_model, ("dynamodb", "dynamodbstreams"))
    others = {name for model in models for name in model.operation_names}
    others -= set(dict(secured.needs["http"]))
    assert others
    for name in others:
        assert secured.doors["http"].call(None, name, {})[0] == SIGNATURE_ERRORS["no key"]
        assert "not supported" in secured.doors["http"].call(secured.root, name, {})[1]["message"]


def test_a_backup_key_cannot_delete_a_lasting_backup(secured):
    named = {"backup_id": secured.backups[TABLE]}
    assert secured.doors["unary"].call(secured.keys["backup"], "DeleteBackup", named)[0] == DENIED


def test_one_table_beyond_the_prefix_refuses_the_whole_request(secured):
    key = {"attributes": {"pk": {"s": "mixed"}}}
    both = [{"table_name": TABLE}, {"table_name": OTHER_TABLE}]
    inserts = [{"text": f"INSERT INTO \"{name}\" VALUE {{'pk': 'mixed'}}"}
               for name in (TABLE, OTHER_TABLE)]
    before = secured.state()
    for operation, request in [
        ("BatchGetItem", {"tables": [table | {"keys": [key]} for table in both]}),
        ("TransactGetItems", {"gets": [table | {"key": key} for table in both]}),
        ("BatchWriteItem", {"writes": [table | {"put_item": key} for table in both]}),
        ("TransactWriteItems", {"writes": [table | {"put_item": key} for table in both]}),
        ("BatchExecuteStatement", {"statements": inserts}),
        ("ExecuteTransaction", {"statements": inserts}),
        ("CreateBackup", {"table_names": [TABLE, OTHER_TABLE], "backup_name": "both"}),
        ("RestoreTableFromBackup",
         {"backup_id": secured.backups[OTHER_TABLE], "target_table_name": "shop-copy"}),
        ("RestoreTableFromBackup",
         {"backup_id": secured.backups[TABLE], "target_table_name": "bank-copy"}),
    ]:
        error, _ = secured.doors["unary"].call(secured.keys["shop admin"], operation, request)
        assert error == DENIED, operation
    assert secured.state() == before


def test_another_tables_backup_or_stream_is_not_reached_under_ones_own_name(secured):
    backup = secured.backups[OTHER_TABLE].replace(OTHER_TABLE, TABLE)
    position = secured.call("Subscribe", stream={"table_name": OTHER_TABLE})["position"]
    for operation, request, error in [
        ("ReadBackup", {"backup_id": backup}, "BackupNotFoundException"),
        ("DeleteBackup", {"backup_id": backup}, "BackupNotFoundException"),
        ("Subscribe", {"stream": {"table_name": TABLE}, "position": position},
         "ValidationException"),
    ]:
        refusal, _ = secured.doors["unary"].call(secured.keys["shop admin"], operation, request)
        assert refusal == error


def test_another_tables_trigger_is_neither_listed_nor_leased(secured):
    trigger = secured.call("CreateTrigger", table_name=OTHER_TABLE, name="other")["trigger"]
    key = secured.keys["shop admin"]
    assert OTHER_TABLE in json.dumps(secured.call("ListTriggers"))
    assert OTHER_TABLE not in json.dumps(secured.call("ListTriggers", key))
    request = {"table_name": TABLE, "trigger_id": trigger["id"], "copy_id": 1}
    refusal, _ = secured.doors["unary"].call(key, "LeaseShards", request)
    assert refusal == "ResourceNotFoundException"


@pytest.mark.parametrize("operation", ["ListTables", "ListStreams", "ListBackups", "DescribeLoad"])
def test_a_list_has_only_the_keys_tables(secured, operation):
    assert OTHER_TABLE in json.dumps(secured.call(operation))
    listed = json.dumps(secured.call(operation, secured.keys["shop read-only"]))
    assert TABLE in listed and OTHER_TABLE not in listed


def test_only_health_and_metrics_answer_without_a_key(secured):
    channel = secured.doors["unary"].channel
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
    assert secured.doors["http"].fetch("GET", "/health")[0] == 200
    assert secured.server.metric("roundel_requests_total") > 0
    ping = run("ping", "--endpoint", secured.server.address, "--ca", secured.certs / "ca.pem")
    assert "asks for an access key" in ping.stdout

    def list_services(key):
        call = channel.stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
        return next(call(iter([b"\x3a\x01*"]), metadata=list(bearer(key).items())))

    assert SERVICE.full_name.encode() in list_services(secured.keys["shop read-only"])
    for holder in STRANGERS:
        with pytest.raises(grpc.RpcError):
            list_services(secured.keys[holder])


def test_revoking_a_key_reaches_the_streams_that_it_has_open(secured):
    key, stub = secured.create_key(READ), secured.doors["unary"].stub
    metadata = list(bearer(key).items())
    subscription = stub.Subscribe(api.SubscribeRequest(stream={"table_name": TABLE}),
                                  metadata=metadata)
    requests = queue.Queue()
    pipeline = stub.Pipeline(iter(requests.get, None), metadata=metadata)

    def failure_in_pipeline():
        requests.put(api.PipelineRequest(list_tables={}))
        return next(pipeline).failure.detail.name

    next(subscription)
    assert failure_in_pipeline() == ""
    secured.revoke(key)
    assert failure_in_pipeline() == UNRECOGNISED
    requests.put(None)
    secured.call("PutItem", table_name=TABLE, item={"attributes": {"pk": {"s": "later"}}})
    with fails(UNRECOGNISED):
        for response in subscription:
            assert not response.records


def test_a_stranger_who_reads_no_answers_takes_no_room_from_others(make_dev):
    dev = make_dev("--nodes", 1, "--partitions", 1, "--threads", 1)
    key = Key.parse(run("key", "create", "--role", "admin", "--endpoint", dev.address).stdout)
    stub, metadata = connect(dev), list(bearer(key).items())
    stub.ListTables(api.ListTablesRequest(), metadata=metadata)  # The router now knows the key.
    with RawClient(dev.address) as stranger:
        for _ in range(20):
            stranger.open(f"/{SERVICE.full_name}/Pipeline", prefix(0) * 256,
                          authorization="Bearer unknown:secret")
        stranger.settle()
        assert not stub.ListTables(api.ListTablesRequest(), metadata=metadata).table_names


def test_the_first_key_and_the_last_manage_the_others(make_dev):
    endpoint = ("--endpoint", make_dev("--nodes", 1, "--partitions", 1, "--threads", 1).address)

    def refused(*arguments):
        result = run(*arguments, *endpoint, check=False)
        assert result.returncode == 1
        return result.stderr

    assert "first key must be an admin" in refused("key", "create", "--role", "read-write")
    run("table", "list", *endpoint)
    first = Key.parse(run("key", "create", "--role", "admin", *endpoint).stdout)
    assert "needs an access key" in refused("key", "create", "--role", "admin")
    assert "last admin key" in refused("key", "revoke", first.id, *first.flags)
    assert "without a wildcard" in refused("key", "create", "--role", "admin", "--prefix", "a*",
                                           *first.flags)

    second = Key.parse(run("key", "create", "--role", "admin", *endpoint, *first.flags).stdout)
    run("key", "revoke", first.id, *endpoint, *first.flags)
    assert "unknown or revoked" in refused("table", "list", *first.flags)
    rows = map(str.split, run("key", "list", *endpoint, *second.flags).stdout.splitlines()[1:])
    assert {row[0]: row[4] != "-" for row in rows} == {first.id: True, second.id: False}


def test_saving_a_key_is_safe_to_repeat(secured, tmp_path):
    path = tmp_path / "saved.key"
    create = ("key", "create", "--role", "read-only", "--save", path)
    output = secured.run(*create).stdout
    key, listed = Key.parse(path.read_text()), secured.state()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and key.secret not in output
    assert secured.run(*create).stdout == output
    assert secured.state() == listed
    assert TABLE in run("table", "list", "--endpoint", secured.server.address,
                        "--ca", secured.certs / "ca.pem", "--key-file", path).stdout
    secured.revoke(key)
    assert "has been revoked" in secured.run(*create, check=False).stderr


def test_a_routers_own_pair_ends_with_the_clusters_first_key(make_dev, secured):
    own = Key("A" * 16, "a" * 32)
    server = make_dev("--nodes", 1, "--threads", 1, "--certs", secured.certs, *own.flags)
    unary, http = UnaryDoor(server, secured.certs), HttpsDoor(server, secured.certs)
    assert http.call(own, "ListTables", {})[0] is None
    _, made = unary.call(None, "CreateKey", {"role": "ROLE_ADMIN"})
    admin = Key(made["key"]["id"], made["secret"])
    assert http.call(admin, "ListTables", {})[0] is None
    assert [door.call(own, "ListTables", {})[0] for door in (http, unary)] == [UNRECOGNISED] * 2
    assert (Path(server.flag("--data-dir")) / "node1").stat().st_mode & 0o077 == 0


def test_a_key_file_on_the_command_line_wins_over_variables(secured, tmp_path):
    weak = secured.keys["shop admin"]
    file = tmp_path / "weak.key"
    file.write_text(f"ROUNDEL_ACCESS_KEY={weak.id}\nROUNDEL_SECRET_KEY={weak.secret}\n")
    exported = {"ROUNDEL_ACCESS_KEY": secured.root.id, "ROUNDEL_SECRET_KEY": secured.root.secret}
    printed = run("env", "--key-file", file, env=exported).stdout
    assert weak.secret in printed and secured.root.secret not in printed


@pytest.mark.parametrize("target", ["grpc", "stream", "http"])
def test_bench_takes_a_ca_and_a_key(secured, target):
    def bench(key):
        endpoint = secured.server.flag("--http" if target == "http" else "--grpc")
        return run("bench", "--target", target, "--endpoint", endpoint, "--json", "--keys", 5,
                   "--operations", 20, "--ca", secured.certs / "ca.pem", *key.flags, check=False)

    assert json.loads(bench(secured.root).stdout)["succeeded"] == 20
    assert "is not authorized" in bench(secured.keys["shop admin"]).stderr


def test_no_secret_is_shown_or_logged(secured):
    secret = secured.root.secret
    shown = [
        secured.run("key", "list").stdout,
        secured.run("status", "--json").stdout,
        secured.run("key", "revoke", secret, check=False).stderr,
        secured.run("table", "list", key=Key(secret, secured.root.id), check=False).stderr,
        secured.run("table", "list", key=Key(secured.root.id, f"{secret} "), check=False).stderr,
        secured.server.metrics(),
        secured.server.output(),
    ]
    assert all(shown)
    for key in filter(None, secured.keys.values()):
        assert not any(key.secret in text for text in shown)
