"""The gRPC door itself: the Pipeline stream, reflection, health, deadlines and stopping."""

import itertools
import os
import queue
import random
import signal

import grpc
import pytest
from google.protobuf import descriptor_pb2, wrappers_pb2

from api_table import Table, fields, invalid, nested, sized
from harness import api, api_grpc, connect, fails, from_item, open_channel, to_item
from local_cluster import PATIENCE, is_sanitized, start_all, wait_until
from raw_grpc import RawClient, prefix

KEY = {"pk": "k"}
SERVICE = "roundel.v1.Roundel"


class Stream:
    """A Pipeline stream, on which one request at a time is sent and answered."""

    def __init__(self, stub):
        self._requests = queue.SimpleQueue()
        self.responses = stub.Pipeline(iter(self._requests.get, None), timeout=PATIENCE)

    def ask(self, **request):
        self._requests.put(api.PipelineRequest(tag=7, **request))
        response = next(self.responses)
        assert response.tag == 7
        return response

    def close(self):
        self._requests.put(None)


@pytest.fixture
def open_stream():
    streams = []
    yield lambda stub: streams.append(Stream(stub)) or streams[-1]
    for stream in streams:
        stream.close()


def test_the_pipeline_carries_every_method(stub, open_stream):
    stream = open_stream(stub)
    table = {"table_name": "pipelined"}
    key = {**table, "key": to_item(KEY)}
    requests = {
        "create_table": {**table, "partition_key": {"name": "pk", "type": api.KEY_TYPE_STRING}},
        "describe_table": table,
        "list_tables": {},
        "update_table": {**table, "enable_stream": api.STREAM_VIEW_KEYS_ONLY},
        "list_streams": table,
        "describe_stream": {"stream": table},
        "update_time_to_live": {**table, "time_to_live": {"enabled": True, "attribute_name": "t"}},
        "describe_time_to_live": table,
        "put_item": {**table, "item": to_item(KEY)},
        "get_item": key,
        "update_item": key,
        "query": api.QueryRequest(
            **table, **fields(key_condition_expression="pk = :k", values={"k": "k"})),
        "scan": table,
        "batch_get_item": {"tables": [{**table, "keys": [to_item(KEY)]}]},
        "batch_write_item": {"writes": [{**table, "put_item": to_item(KEY)}]},
        "transact_write_items": {"writes": [{**table, "put_item": to_item(KEY)}]},
        "transact_get_items": {"gets": [key]},
        "delete_item": key,
        "delete_table": table,
        "describe_cluster": {},
    }
    for name, request in requests.items():
        response = stream.ask(**{name: request})
        assert response.WhichOneof("response") == name, response
    for field in api.PipelineRequest.DESCRIPTOR.oneofs_by_name["request"].fields:
        assert "holds no request" not in stream.ask(**{field.name: {}}).failure.message
    stream.close()
    assert list(stream.responses) == []


def test_the_pipeline_answers_each_of_many_requests_once(stub):
    table = Table(stub)
    add = api.UpdateItemRequest(table_name=table.name, key=to_item(KEY), **fields(
        update_expression="ADD n :one", values={"one": 1}, return_values=api.RETURN_VALUES_ALL_NEW))
    tags = range(1, 2001)
    responses = list(stub.Pipeline(api.PipelineRequest(tag=tag, update_item=add) for tag in tags))
    assert sorted(response.tag for response in responses) == list(tags)
    assert sorted(from_item(r.update_item.attributes)["n"] for r in responses) == list(tags)


def test_a_stream_without_timeouts_is_slowed_and_not_refused(make_cluster):
    cluster = make_cluster(routers=1, router_flags=("--memory", "64MiB"))
    stub = connect(cluster.routers[0])
    item = to_item(sized(400_000, **KEY))
    put = api.PipelineRequest(put_item={"table_name": Table(stub).name, "item": item})
    responses = stub.Pipeline(iter([put] * 60))
    assert [response.failure.message for response in responses] == [""] * 60


@pytest.mark.skipif(is_sanitized(), reason="it holds on to freed memory")
def test_a_large_request_is_never_held_whole_as_messages_or_trees(make_cluster):
    [router] = make_cluster(routers=1).routers
    lists = to_item(KEY | {"v": [[None] * 98] * 2000})
    write = api.BatchWriteItemRequest(writes=[{"table_name": "absent", "put_item": lists}])
    batch = open_channel(router.address).unary_unary(f"/{SERVICE}/BatchWriteItem")
    with pytest.raises(grpc.RpcError, match="not found"):
        batch(write.SerializeToString() * 20)
    assert router.peak_bytes() < 200 << 20


def test_a_batch_that_is_parsed_by_the_write_is_whole_or_refused(stub, open_stream):
    table, stream = Table(stub), open_stream(stub)

    def batch(fill):
        items = [{"pk": str(number), "v": fill * 300_000} for number in range(8)]
        writes = [{"table_name": table.name, "put_item": to_item(item)} for item in items]
        return items, api.BatchWriteItemRequest(writes=writes, request_id=fill)

    first, second = batch("a"), batch("b")
    assert not stub.BatchWriteItem(first[1]).unprocessed
    assert not stream.ask(batch_write_item=second[1]).batch_write_item.unprocessed
    stub.BatchWriteItem(first[1])  # A retry, by its id.
    assert [table.item({"pk": item["pk"]}) for item in second[0]] == second[0]

    _, faulty = batch("c")
    faulty.writes[7].ClearField("put_item")
    with invalid("needs put_item or delete_key"):
        stub.BatchWriteItem(faulty)
    assert table.item({"pk": "0"}) == second[0][0]


def test_a_failure_on_the_pipeline_is_whole_and_the_stream_goes_on(stub, open_stream):
    table, stream = Table(stub), open_stream(stub)
    item = {**sized(100_000, **KEY), "deep": nested(32)}
    put = api.PutItemRequest(
        table_name=table.name, item=to_item(item), return_item_on_condition_failure=True,
        condition_expression="attribute_not_exists(pk)")
    assert stream.ask(put_item=put).HasField("put_item")
    failure = stream.ask(put_item=put).failure
    assert failure.code == grpc.StatusCode.FAILED_PRECONDITION.value[0]
    assert from_item(failure.detail.item) == item

    put.item.attributes["deep"].CopyFrom(to_item({"v": nested(33)}).attributes["v"])
    assert "Nesting Levels" in stream.ask(put_item=put).failure.message
    assert "holds no request" in stream.ask().failure.message
    got = stream.ask(batch_get_item={"tables": [table.batch_keys([KEY], consistent_read=True)]})
    assert from_item(got.batch_get_item.tables[0].items[0]) == item


def test_a_stream_that_is_not_read_is_not_served_without_bound(make_dev):
    dev = make_dev()
    table = Table(connect(dev))
    table.put(sized(100_000, **KEY))
    get = api.PipelineRequest(get_item={"table_name": table.name, "key": to_item(KEY)})
    # Otherwise the client widens its window, and takes in much of what it does not read.
    narrow = grpc.insecure_channel(
        dev.address, [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)])
    unread = api_grpc.RoundelStub(narrow).Pipeline(iter([get] * 2000))

    def served():
        return dev.metric("roundel_requests_total", operation="GetItem")

    wait_until(lambda: served() >= 256, "the stream to fill")
    for _ in range(50):
        table.put({"pk": "other"})
    assert served() < 1000
    assert sum(1 for _ in unread) == 2000

    abandoned = connect(dev).Pipeline(iter([get] * 2000))
    next(abandoned)
    abandoned.cancel()
    assert table.item({"pk": "other"})


def test_large_responses_that_are_not_read_take_bounded_room(make_dev):
    dev = make_dev("--nodes", 1, "--threads", 1, "--no-throttle")
    table = Table(connect(dev))
    keys = [{"pk": str(number)} for number in range(40)]
    for key in keys:
        table.put(sized(400_000, **key))
    batch = api.BatchGetItemRequest(tables=[table.batch_keys(keys)])
    narrow = api_grpc.RoundelStub(grpc.insecure_channel(dev.address, [
        ("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0),
        ("grpc.max_receive_message_length", -1)]))

    def served():
        return dev.metric("roundel_requests_total", operation="BatchGetItem")

    def open_unread():
        before = served()
        request = api.PipelineRequest(batch_get_item=batch, timeout_millis=30_000)
        stream = narrow.Pipeline(iter([request] * 40))
        wait_until(lambda: served() >= before + 4, "the stream to fill")
        return stream

    unread = [open_unread() for _ in range(3)]
    for _ in range(50):
        table.put({"pk": "other"})
    assert served() <= 3 * 6

    def is_refused():
        unread.append(narrow.Pipeline(iter([api.PipelineRequest(batch_get_item=batch)])))
        impatient = api.PipelineRequest(batch_get_item=batch, timeout_millis=200)
        [response] = narrow.Pipeline(iter([impatient]))
        return "The router has too many" in response.failure.message

    wait_until(is_refused, "the room to fill")
    assert table.item(keys[0])
    for stream in unread:
        stream.cancel()

    def is_answered():
        [response] = narrow.Pipeline(iter([api.PipelineRequest(batch_get_item=batch)]))
        return response.batch_get_item.tables

    assert wait_until(is_answered, "the room to empty")[0].items


def test_a_request_that_uploads_crowd_out_may_be_tried_again(make_dev):
    dev = make_dev("--nodes", 1, "--threads", 1)
    stub = connect(dev)
    large = api.PutItemRequest(table_name="absent", item=to_item(sized(2 << 20, **KEY)))
    unfinished = prefix(2 << 20) + bytes(1_000_000)

    def crowded_out():
        for _ in range(64):
            uploader.open(f"/{SERVICE}/PutItem", unfinished)
        uploader.settle()
        with fails() as failure:
            stub.PutItem(large)
        return failure.detail if failure.detail.name == "RequestLimitExceeded" else None

    with RawClient(dev.address) as uploader:
        detail = wait_until(crowded_out, "the uploads to fill the router")
    assert detail.retryable and not detail.outcome_unknown


def test_requests_beyond_the_room_wait_their_turn(make_dev):
    table = Table(connect(make_dev("--nodes", 1, "--threads", 1, "--no-throttle")))
    table.put(KEY)
    absent = [{"pk": str(number)} for number in range(49)]
    batch = api.PipelineRequest(
        batch_get_item={"tables": [table.batch_keys([KEY, *absent])]}, timeout_millis=30_000)
    streams = [table.stub.Pipeline(iter([batch] * 20)) for _ in range(20)]
    found = [len(each.batch_get_item.tables[0].items) for stream in streams for each in stream]
    assert found == [1] * 400


def test_bytes_that_are_no_request_are_explained(dev):
    channel = open_channel(dev.address)
    for garbage in (b"\xff\xff", b"\x0a\x02\xc3\x28"):
        with invalid("not a valid roundel.v1.GetItemRequest"):
            channel.unary_unary(f"/{SERVICE}/GetItem")(garbage)
    with invalid("not a valid roundel.v1.PipelineRequest"):
        list(channel.stream_stream(f"/{SERVICE}/Pipeline")(iter([b"\xff\xff"])))
    with invalid("tableName"):
        channel.unary_unary(f"/{SERVICE}/GetItem")(b"")
    with pytest.raises(grpc.RpcError) as unknown:
        channel.unary_unary(f"/{SERVICE}/NoSuchMethod")(b"")
    assert unknown.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_damaged_requests_are_answered_or_refused(dev, stub):
    """The router looks for a request's table before it parses it."""
    table, rng = Table(stub), random.Random(1)
    get = {"table_name": table.name, "key": to_item(KEY)}
    whole = [api.PipelineRequest(tag=7, **request).SerializeToString() for request in (
        {"get_item": get},
        {"transact_get_items": {"gets": [get]}},
        {"execute_statement": {"statement": {"text": f'SELECT * FROM "{table.name}"'}}},
    )]
    pipeline = open_channel(dev.address).stream_stream(f"/{SERVICE}/Pipeline")
    answered = 0
    for _ in range(500):
        damaged = bytearray(rng.choice(whole))
        at = rng.randrange(len(damaged))
        damaged[at:at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        try:
            answered += len(list(pipeline(iter([bytes(damaged)]), timeout=PATIENCE)))
        except grpc.RpcError as refusal:
            assert refusal.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert 100 < answered < 500


def test_a_request_over_16_megabytes_is_refused(stub, open_stream):
    table = Table(stub)
    request = api.PutItemRequest(table_name=table.name, item=to_item(sized(16 << 20, **KEY)))
    with invalid("the limit is 16777216"):
        stub.PutItem(request)
    assert "the limit is 16777216" in open_stream(stub).ask(put_item=request).failure.message


def test_a_request_over_32_megabytes_is_not_read(stub):
    request = api.PutItemRequest(table_name="any", item=to_item(sized(32 << 20, **KEY)))
    for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
        with pytest.raises(grpc.RpcError, match="more than 33554432 bytes") as refusal:
            stub.PutItem(request, compression=compression)
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_request_is_read(stub, compression):
    table = Table(stub)
    item = sized(10_000, **KEY)
    stub.PutItem(api.PutItemRequest(table_name=table.name, item=to_item(item)),
                 compression=compression)
    assert table.item(KEY) == item


def test_health(dev):
    check = open_channel(dev.address).unary_unary("/grpc.health.v1.Health/Check")
    for name in ("", SERVICE):
        assert check(wrappers_pb2.StringValue(value=name).SerializeToString()) == b"\x08\x01"
    with pytest.raises(grpc.RpcError) as unknown:
        check(wrappers_pb2.StringValue(value="other").SerializeToString())
    assert unknown.value.code() == grpc.StatusCode.NOT_FOUND


def test_reflection(dev):
    def ask(field, text):
        call = open_channel(dev.address).stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
        [answer] = call(iter([bytes([field << 3 | 2, len(text)]) + text.encode()]))
        return answer

    file_by_name, file_containing_symbol, list_services = 3, 4, 7
    assert SERVICE.encode() in ask(list_services, "*")
    file = descriptor_pb2.FileDescriptorProto.FromString(api.DESCRIPTOR.serialized_pb)
    answer = ask(file_containing_symbol, SERVICE)
    assert all(name.encode() in answer for name in file.dependency)
    assert all(method.name.encode() in answer for method in file.service[0].method)
    assert b"AttributesEntry" in ask(file_by_name, "roundel/v1/value.proto")
    assert b"HealthCheckResponse" in ask(file_containing_symbol, "grpc.health.v1.Health")
    assert b"no such file or symbol" in ask(file_containing_symbol, "roundel.v1.Absent")


@pytest.mark.parametrize("path", [
    "/grpc.health.v1.Health/Check",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
])
def test_health_and_reflection_take_only_small_requests(dev, path):
    def ask(size):
        unknown_field = b"\x78\x01"
        call = open_channel(dev.address).stream_stream(path)
        return list(call(iter([unknown_field * (size // 2)]), timeout=PATIENCE))

    assert len(ask(4096)) == 1
    with pytest.raises(grpc.RpcError) as refused:
        ask(4098)
    assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert refused.value.details() == "The request takes 4098 bytes, and the limit is 4096"


def test_requests_errors_and_latency_are_counted(dev, stub, open_stream):
    def counts():
        return [dev.metric("roundel_requests_total", operation="Scan"),
                dev.metric("roundel_request_duration_seconds_count", operation="Scan"),
                dev.metric("roundel_request_errors_total", operation="Scan",
                           error="ResourceNotFoundException")]

    table = Table(stub)
    before = counts()
    table.scan()
    open_stream(stub).ask(scan={"table_name": "absent"})
    assert [now - then for now, then in zip(counts(), before)] == [2, 2, 1]


def test_without_a_quorum_a_request_fails_with_a_retryable_error(cluster, open_stream):
    stub = connect(cluster.routers[0])
    table = Table(stub)
    table.put(KEY)
    for node in cluster.nodes[1:]:
        node.kill()
    put = api.PutItemRequest(table_name=table.name, item=to_item(KEY))
    with fails() as failure:
        stub.PutItem(put, timeout=3)
    assert failure.detail.retryable
    assert open_stream(stub).ask(put_item=put, timeout_millis=100).failure.detail.retryable


def test_a_full_router_refuses_requests_and_recovers(make_cluster):
    cluster = make_cluster(routers=1, router_flags=("--threads", 1))
    router = cluster.routers[0]
    table = Table(connect(router))
    for node in cluster.nodes:
        node.kill()
    get = api.GetItemRequest(table_name=table.name, key=to_item(KEY), consistent_read=True)
    stuck = [api.PipelineRequest(get_item=get, timeout_millis=30_000)] * 256
    streams = [table.stub.Pipeline(iter(stuck)) for _ in range(17)]
    wait_until(lambda: router.metric("roundel_request_errors_total", error="RequestLimitExceeded"),
               "the router to fill")
    start_all(cluster.nodes)
    failures = [response.failure for stream in streams for response in stream]
    assert len(failures) == 17 * 256
    assert all(failure.detail.retryable for failure in failures if failure.code)
    assert any("The router has too many" in failure.message for failure in failures)
    assert table.item(KEY) is None


def test_a_router_that_stops_under_load_answers_all_that_it_ran(make_dev):
    dev = make_dev()
    table = Table(connect(dev))
    add = api.PipelineRequest(update_item=api.UpdateItemRequest(
        table_name=table.name, key=to_item(KEY),
        **fields(update_expression="ADD n :one", values={"one": 1})))
    responses = table.stub.Pipeline(itertools.repeat(add, 1_000_000))
    answered = [next(responses) for _ in range(100)]
    os.kill(dev.pid, signal.SIGTERM)
    with fails("ServiceUnavailable", "stopping"):
        answered.extend(responses)
    dev.wait_exit(0)
    table.stub = connect(dev.start())
    assert table.item(KEY)["n"] == sum(each.HasField("update_item") for each in answered)


def test_a_stopping_router_ends_its_idle_streams(make_dev, open_stream):
    dev = make_dev()
    stream = open_stream(connect(dev))
    assert stream.ask(list_tables={}).HasField("list_tables")
    dev.stop()
    with fails("ServiceUnavailable", "stopping") as failure:
        next(stream.responses)
    assert failure.code == grpc.StatusCode.UNAVAILABLE and failure.detail.retryable
