"""The gRPC protocol, as three independent implementations see it: grpcio, grpc-js and grpcurl."""

import base64
import contextlib
import dataclasses
import functools
import importlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
import pytest
from google.protobuf import json_format, symbol_database

from api_table import Table, provisioned, sized
from harness import api, connect, error_detail, from_item, to_item
from http_harness import call as http_call, head, node_modules
from installed import environment_of
from local_cluster import PATIENCE, ROOT, Cluster, dev_server, run, wait_until
from secure_harness import Key, bearer

Code = grpc.StatusCode
CODES = {code.value[0]: code for code in Code}
KEY = {"pk": "k"}
SERVICE = "roundel.v1.Roundel"
HEALTH = "grpc.health.v1.Health"
REFLECTION = [f"grpc.reflection.{version}.ServerReflection" for version in ("v1", "v1alpha")]
JS_PACKAGE = ROOT / "tests/system/grpc_js"
# Without the proxies that the environment may name.
CHILD_ENVIRONMENT = {"PATH": os.environ["PATH"]}


def import_health():
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(["protoc", f"-I{ROOT}/proto/grpc/health/v1", f"--python_out={out}",
                        "health.proto"], check=True)
        sys.path.insert(0, out)
        module = importlib.import_module("health_pb2")
        sys.path.remove(out)
    return module


health = import_health()
SERVING, NOT_SERVING, SERVICE_UNKNOWN = (
    health.HealthCheckResponse(status=name)
    for name in ("SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"))


@dataclasses.dataclass
class Call:
    """Iterating it yields the responses. After the last, `code`, `message` and `detail` are set."""

    address: str
    method: str
    requests: list
    timeout: float = PATIENCE
    compression: grpc.Compression = grpc.Compression.NoCompression
    service_config: dict = dataclasses.field(default_factory=dict)
    ca: Path = None
    key: Key = None

    code = message = detail = None

    def __post_init__(self):
        symbols = symbol_database.Default()
        service, name = self.method.split("/")
        self.descriptor = symbols.pool.FindServiceByName(service).methods_by_name[name]
        self.response_type = symbols.GetSymbol(self.descriptor.output_type.full_name)
        self.cleanup = contextlib.ExitStack()
        self._responses = self.responses()

    def __iter__(self):
        return self

    def __next__(self):
        return next(self._responses)

    def only(self):
        responses = list(self)
        assert (self.code, len(responses)) == (Code.OK, 1), self.message
        return responses[0]

    def ending(self):
        """Reads to the end, and returns the code and the name in the detail, if there is one."""
        list(self)
        return self.code, self.detail and self.detail.name

    def channel_options(self):
        return {"grpc.enable_http_proxy": 0, "grpc.max_receive_message_length": -1,
                "grpc.service_config": json.dumps(self.service_config),
                "grpc.per_rpc_retry_buffer_size": 1 << 20, "grpc.use_local_subchannel_pool": 1}

    def spawn(self, arguments, stdin, **options):
        file = self.cleanup.enter_context(tempfile.TemporaryFile("w+"))
        file.write(stdin)
        file.seek(0)
        process = self.cleanup.enter_context(subprocess.Popen(
            arguments, stdin=file, stdout=subprocess.PIPE, encoding="utf-8",
            env=CHILD_ENVIRONMENT, **options))
        self.cleanup.callback(process.kill)
        return process


class Grpcio(Call):
    def responses(self):
        options = list(self.channel_options().items())
        if self.ca:
            credentials = grpc.ssl_channel_credentials(self.ca.read_bytes())
            channel = grpc.secure_channel(self.address, credentials, options)
        else:
            channel = grpc.insecure_channel(self.address, options)
        self.cleanup.enter_context(channel)
        # On the wire, a unary call is a stream of one message each way.
        method = channel.stream_stream(f"/{self.method}", None, self.response_type.FromString)
        call = method((request.SerializeToString() for request in self.requests), self.timeout,
                      list(bearer(self.key).items()), compression=self.compression)
        with contextlib.suppress(grpc.RpcError):
            yield from call
        self.code, self.message, self.detail = call.code(), call.details(), error_detail(call)


class GrpcJs(Call):
    def responses(self):
        node_modules(JS_PACKAGE)
        compression = {"grpc.default_compression_algorithm": int(self.compression)}
        process = self.spawn(["node", JS_PACKAGE / "call.cjs"], json.dumps({
            "protos": str(ROOT / "proto"), "address": self.address, "method": self.method,
            "requests": [json_format.MessageToDict(request) for request in self.requests],
            "timeout": self.timeout, "ca": self.ca and str(self.ca), "metadata": bearer(self.key),
            "channel": self.channel_options() | compression,
        }))
        while "response" in (line := json.loads(process.stdout.readline())):
            yield json_format.ParseDict(line["response"], self.response_type())
        self.code, self.message = CODES[line["code"]], line["details"]
        if "status" in line:
            status = api.RpcStatus.FromString(base64.b64decode(line["status"]))
            self.detail = api.ErrorDetail.FromString(status.details[0].value)


def grpcurl_path():
    return environment_of("tests/system/grpcurl.yml") / "bin/grpcurl"


class Grpcurl(Call):
    """It has no protos, and so learns every message by reflection, ErrorDetail included."""

    def responses(self):
        flags = ["-cacert", self.ca] if self.ca else ["-plaintext"]
        for name, value in bearer(self.key).items():
            flags += ["-H", f"{name}: {value}"]
        process = self.spawn(
            [grpcurl_path(), *flags, "-max-time", str(self.timeout),
             "-connect-timeout", str(PATIENCE), "-max-msg-sz", str(32 << 20), "-format-error",
             "-d", "@", self.address, self.method],
            "".join(map(json_format.MessageToJson, self.requests)), stderr=subprocess.PIPE)
        lines = []
        for line in process.stdout:
            lines.append(line)
            if line in ("}\n", "{}\n"):
                yield json_format.Parse("".join(lines), self.response_type())
                lines.clear()
        self.message = process.stderr.read()
        if process.wait() == 0:
            self.code = Code.OK
        elif self.message.startswith("{"):  # Otherwise it failed before the call.
            # It leaves a detail undecoded if the router has gone before it could ask for the type.
            status = json_format.Parse(self.message, api.RpcStatus(), ignore_unknown_fields=True)
            self.code, self.message = CODES[status.code], status.message
            if status.details:
                self.detail = api.ErrorDetail.FromString(status.details[0].value)


@pytest.fixture
def start():
    """start(client, server, method, *requests, **options) is a Call, made when it is first read."""
    with contextlib.ExitStack() as stack:
        def start(client, server, method, *requests, **options):
            method = method if "/" in method else f"{SERVICE}/{method}"
            call = client(server.address, method, requests, **options)
            stack.enter_context(call.cleanup)
            return call

        yield start


@pytest.fixture(params=[Grpcio, GrpcJs, Grpcurl])
def call(request, start):
    """`start`, with each client in turn."""
    if request.param is Grpcurl:
        grpcurl_path()
    return functools.partial(start, request.param)


# grpcurl neither compresses nor retries, and cannot reflect on a router that has no cluster.
libraries = pytest.mark.parametrize("call", [Grpcio, GrpcJs], indirect=True)


def put(table, item, **request):
    return api.PutItemRequest(table_name=table.name, item=to_item(item), **request)


def test_a_unary_call_carries_every_type(call, dev, stub):
    table = Table(stub)
    item = KEY | {"s": "żółw 🐢", "n": 7, "b": b"\0\xff", "no": False, "null": None, "ss": {"a"},
                  "ns": {1, 2}, "bs": {b"\1"}, "l": [{"deep": []}]}
    table.put(item)
    response = call(dev, "PutItem", put(table, item | {"n": 8}, return_values=1)).only()
    assert from_item(response.attributes) == item
    assert table.item(KEY) == item | {"n": 8}


def test_an_error_has_its_code_and_detail(call, dev, stub):
    table = Table(stub)
    table.put(KEY | {"v": b"\xff"})
    failed = call(dev, "PutItem", put(table, KEY, condition_expression="attribute_not_exists(pk)",
                                      return_item_on_condition_failure=True))
    assert failed.ending() == (Code.FAILED_PRECONDITION, "ConditionalCheckFailedException")
    assert from_item(failed.detail.item) == KEY | {"v": b"\xff"}


def test_an_errors_message_survives_percent_encoding(call, dev):
    failed = call(dev, "DescribeTable", api.DescribeTableRequest(table_name="50%25 żółw"))
    assert failed.ending() == (Code.INVALID_ARGUMENT, "ValidationException")
    assert "50%25 żółw" in failed.message


def test_an_error_about_a_large_item_fits_in_the_trailers(call, dev, stub):
    table = Table(stub)
    table.put(sized(100_000, **KEY))
    failed = call(dev, "PutItem", put(table, KEY, condition_expression="attribute_not_exists(pk)",
                                      return_item_on_condition_failure=True))
    assert failed.ending() == (Code.FAILED_PRECONDITION, "ConditionalCheckFailedException")
    assert failed.detail.item_omitted


def test_messages_of_many_windows_pass_both_ways(call, dev, stub):
    table = Table(stub)
    keys = [{"pk": f"{number:02}"} for number in range(15)]
    items = [key | {"v": random.Random(key["pk"]).randbytes(300_000)} for key in keys]
    write = api.BatchWriteItemRequest(writes=map(table.batch_put, items))
    assert not call(dev, "BatchWriteItem", write).only().unprocessed
    read = api.BatchGetItemRequest(tables=[table.batch_keys(keys, consistent_read=True)])
    found = map(from_item, call(dev, "BatchGetItem", read).only().tables[0].items)
    assert sorted(found, key=lambda item: item["pk"]) == items


@libraries
@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_each_message_of_a_stream_is_decompressed(call, dev, stub, compression):
    table = Table(stub)
    items = [sized(size, pk=str(size)) for size in (10, 1000, 100_000)]
    requests = [api.PipelineRequest(put_item=put(table, item)) for item in items]
    responses = call(dev, "Pipeline", *requests, compression=compression)
    assert [response.WhichOneof("response") for response in responses] == ["put_item"] * 3
    assert [table.item({"pk": item["pk"]}) for item in items] == items


def test_a_pipeline_answers_every_request_and_then_ends(call, dev, stub):
    table = Table(stub)
    requests = [api.PipelineRequest(tag=tag, put_item=put(table, {"pk": str(tag)}),
                                    timeout_millis=30_000) for tag in range(300)]
    requests.append(api.PipelineRequest(tag=2**64 - 1, scan={"table_name": "absent"}))
    pipeline = call(dev, "Pipeline", *requests)
    *written, failed = sorted(pipeline, key=lambda response: response.tag)
    assert pipeline.code == Code.OK
    assert [each.tag for each in written if each.HasField("put_item")] == list(range(300))
    assert (failed.tag, failed.failure.detail.name) == (2**64 - 1, "ResourceNotFoundException")


def test_a_subscription_delivers_as_it_goes_and_ends_with_its_stream(call, dev, stub):
    table = Table(stub, stream_view=api.STREAM_VIEW_NEW_IMAGE)
    subscription = call(dev, "Subscribe", api.SubscribeRequest(
        stream={"table_name": table.name}, from_oldest=True))
    records = (record for response in subscription for record in response.records)
    for number in range(3):
        table.put(KEY | {"n": number})
        assert from_item(next(records).new_image) == KEY | {"n": number}
    table.alter(disable_stream=True)
    assert list(records) == []
    assert subscription.code == Code.OK


def test_a_deadline_ends_a_stream(call, dev):
    for timeout in (0.5, 2, 8, 32):  # Until the call has time to begin.
        watch = call(dev, f"{HEALTH}/Watch", health.HealthCheckRequest(), timeout=timeout)
        if responses := list(watch):
            break
    assert (responses, watch.code) == ([SERVING], Code.DEADLINE_EXCEEDED)


@libraries
def test_a_retry_policy_waits_as_long_as_a_throttled_table_asks(call, make_dev):
    dev = make_dev("--nodes", 1, "--partitions", 1, "--burst-seconds", 1)
    table = Table(connect(dev), throughput=provisioned(1, 200))
    # Its own backoff is far beyond the deadline, so only the pushback can bring a second attempt.
    config = {"methodConfig": [{"name": [{"service": SERVICE}], "retryPolicy": {
        "maxAttempts": 5, "initialBackoff": "1000000s", "maxBackoff": "1000000s",
        "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}

    def was_throttled():
        call(dev, "PutItem", put(table, sized(400_000, **KEY)), service_config=config).only()
        return dev.metric("roundel_request_errors_total", operation="PutItem",
                          error="ProvisionedThroughputExceededException")

    wait_until(was_throttled, "a write to be throttled")


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A `roundel dev` with TLS, its CA, and the key that it requires."""
    folder = tmp_path_factory.mktemp("secured")
    run("certs", "--dir", folder)
    with dev_server(folder, "--nodes", 1, "--certs", folder) as dev:
        ca, saved = folder / "ca.pem", folder / "admin.key"
        run("key", "create", "--role", "admin", "--save", saved, "--ca", ca,
            "--endpoint", dev.start().address)
        wait_until(lambda: run("table", "list", "--ca", ca, "--endpoint", dev.address,
                               check=False).returncode, "the key to be required")
        yield dev, ca, Key.parse(saved.read_text())


def test_tls_with_a_key(call, secured):
    dev, ca, key = secured
    assert call(dev, "ListKeys", api.ListKeysRequest(), ca=ca, key=key).only().keys[0].id == key.id


@libraries
def test_only_health_needs_no_key(call, secured):
    dev, ca, _ = secured
    assert call(dev, "ListTables", api.ListTablesRequest(), ca=ca).ending()[0] == (
        Code.UNAUTHENTICATED)
    assert call(dev, f"{HEALTH}/Check", health.HealthCheckRequest(), ca=ca).only() == SERVING


def grpcurl(*arguments):
    return subprocess.run([grpcurl_path(), "-connect-timeout", str(PATIENCE), *arguments],
                          env=CHILD_ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE)


def test_grpcurl_lists_and_describes_every_service(dev):
    def ask(*command):
        return grpcurl("-plaintext", dev.address, *command).stdout

    assert ask("list").split() == [HEALTH, *REFLECTION, SERVICE]
    methods = api.DESCRIPTOR.services_by_name["Roundel"].methods
    assert ask("list", SERVICE).split() == sorted(method.full_name for method in methods)
    assert ask("describe").count(" is a service:") == 4
    assert "returns ( stream .grpc.health.v1." in ask("describe", f"{HEALTH}.Watch")
    assert "map<string, .roundel.v1.Value> attributes = 1;" in ask("describe", "roundel.v1.Item")


@pytest.mark.parametrize("service", REFLECTION)
def test_each_version_of_reflection_answers(dev, service):
    """By name, since grpcurl would silently fall back from v1."""
    result = grpcurl("-plaintext", "-d", '{"list_services": "*"}', dev.address,
                     f"{service}/ServerReflectionInfo")
    assert f'"name": "{SERVICE}"' in result.stdout


def test_reflection_needs_a_key(secured):
    dev, ca, _ = secured
    result = grpcurl("-cacert", ca, dev.address, "list")
    assert result.returncode != 0 and not result.stdout


def test_an_unknown_service_fails_a_check_and_can_be_watched(call, dev):
    request = health.HealthCheckRequest(service="other")
    assert call(dev, f"{HEALTH}/Check", request).ending() == (Code.NOT_FOUND, None)
    assert next(call(dev, f"{HEALTH}/Watch", request)) == SERVICE_UNKNOWN


def test_open_watches_hear_of_a_stop_and_do_not_hold_it_up(call, make_dev):
    dev = make_dev("--nodes", 1)
    # Their deadlines are beyond the patience of `stop`.
    known, unknown = (
        call(dev, f"{HEALTH}/Watch", health.HealthCheckRequest(service=name), timeout=3 * PATIENCE)
        for name in (SERVICE, "other"))
    assert (next(known), next(unknown)) == (SERVING, SERVICE_UNKNOWN)
    dev.stop()
    assert (list(known), list(unknown)) == ([NOT_SERVING], [])
    for watch in known, unknown:
        # The router ended it, and did not run out of time and hang up.
        assert watch.code == Code.UNAVAILABLE and "stopping" in watch.message


@pytest.fixture
def unfounded(owned, tmp_path):
    """A node and a router that listen, and wait for `roundel init`."""
    cluster = Cluster(tmp_path, routers=1, zones=("",))
    [node], [router] = map(owned, cluster.nodes), map(owned, cluster.routers)
    router.spawn()
    node.start()
    # It prints its ready line only once it has a cluster.
    router.address, router.http_address = router.flag("--grpc"), router.flag("--http")
    wait_until(lambda: listens(router.address) and listens(router.http_address), "its ports")
    return node, router


def listens(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@libraries
def test_a_router_gives_its_reason_before_the_deadline(call, unfounded):
    _, router = unfounded
    # Until the answer has time to arrive. All are shorter than the router's own limit.
    endings = (call(router, "ListTables", api.ListTablesRequest(), timeout=timeout).ending()
               for timeout in (0.5, 1, 2, 4, 4, 4))
    assert (Code.UNAVAILABLE, "ServiceUnavailable") in endings


def test_health_follows_the_cluster_behind_the_router(start, unfounded):
    node, router = unfounded
    question = health.HealthCheckRequest()

    def expect(status, http_status):
        assert [next(watch) for watch in watches] == [status, status]
        assert start(Grpcio, router, f"{HEALTH}/Check", question).only() == status
        answer = http_call(router, head({"Host": "roundel"}, "GET /health HTTP/1.1"))
        assert (answer.status, answer.json) == (http_status, {"healthy": status == SERVING})

    watches = [start(client, router, f"{HEALTH}/Watch", question, timeout=3 * PATIENCE)
               for client in (Grpcio, GrpcJs)]
    expect(NOT_SERVING, 503)
    run("init", "--seeds", node.address, "--partitions", 1)
    expect(SERVING, 200)
    node.kill()
    expect(NOT_SERVING, 503)
    node.start()
    expect(SERVING, 200)
