"""The rules and bounds of the HTTP door, seen from a raw socket."""

import contextlib
import datetime
import email.utils
import json
import os
import re
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from http_harness import (
    ACCESS_KEY, KEY_FLAGS, SECRET_KEY, RawConnection, boto_client, call, head, headers_for, request,
    signed_request, table_definition,
)
from local_cluster import Server, dev_server, reserve_address, run, wait_until

OK = (200, None)
MALFORMED = (400, "MalformedHttpRequestException")
MIB = 1 << 20
PAGE = "http://localhost:3000"
CHUNKED = head(headers_for("ListTables") | {"Transfer-Encoding": "chunked"})
HEALTH = head({"Host": "roundel"}, "GET /health HTTP/1.1")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A `roundel dev` with keys, which lets in one web page."""
    flags = ("--nodes", 1, "--threads", 2, "--cors-origin", f"https://a.example,{PAGE}", *KEY_FLAGS)
    with dev_server(tmp_path_factory.mktemp("guarded"), *flags) as server:
        yield server.start()


def padded(size):
    """An empty JSON object of that many bytes."""
    return b"{" + b" " * (size - 2) + b"}"


def begin_request(connection, length=2):
    """Returns once the server has read a request's head, and waits for its body."""
    fields = headers_for("ListTables") | {"Content-Length": length, "Expect": "100-continue"}
    assert connection.call(head(fields)).status == 100


def test_answers_pipelined_requests_in_order_on_one_connection(dev):
    operations = ["ListTables", "Nothing", "DescribeLimits"] * 40
    with RawConnection(dev) as connection:
        connection.send(b"\r\n".join(map(request, operations)))
        responses = [connection.receive() for _ in operations]
    assert [r.outcome for r in responses] == [OK, (400, "UnknownOperationException"), OK] * 40
    assert all("TableNames" in response.json for response in responses[::3])
    ids = {response.headers["x-amzn-RequestId"] for response in responses}
    assert len(ids) == len(operations) and all(re.fullmatch("[0-9A-Z]{52}", id) for id in ids)
    assert responses[0].headers["Content-Type"] == "application/x-amz-json-1.0"
    assert email.utils.parsedate_to_datetime(responses[0].headers["Date"]).tzname() == "UTC"


@pytest.mark.parametrize("version, wish, stays", [
    ("1.1", None, True), ("1.1", "close", False), ("1.0", None, False), ("1.0", "keep-alive", True),
])
def test_keeps_a_connection_as_the_client_wishes(dev, version, wish, stays):
    data = request(headers=wish and {"Connection": wish}, start=f"POST / HTTP/{version}")
    with RawConnection(dev) as connection:
        assert connection.call(data).headers["Connection"] == (wish if stays else "close")
        assert connection.call(data).outcome == OK if stays else connection.ends()


def test_reads_chunks_byte_by_byte_and_takes_no_trailer_for_a_header(dev):
    data = CHUNKED + b'5;note=x\r\n{"Lim\r\n6\r\nit":0}\r\n0\r\nOrigin: http://a.example\r\n\r\n'
    with RawConnection(dev) as connection:
        for byte in data:
            connection.send(bytes([byte]))
        assert "limit" in connection.receive().json["message"]
        assert connection.call(data).outcome == (400, "ValidationException")


def test_invites_a_body_that_it_will_take(dev):
    with RawConnection(dev) as connection:
        begin_request(connection, 16 * MIB)
        assert connection.call(padded(16 * MIB)).outcome == OK


@pytest.mark.parametrize("data, outcome", [
    (b"\x16\x03\x01\x02\x00\x01", MALFORMED),
    (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", MALFORMED),
    (b"POST / HTTP/1.1\nHost: a\n\n", MALFORMED),
    (request(headers={"Content-Length": -1}), MALFORMED),
    (request(headers={"content-length": 3}), MALFORMED),
    (request(headers={"Transfer-Encoding": "chunked"}), MALFORMED),
    (head({"Transfer-Encoding": "gzip"}) + request(), MALFORMED),
    (CHUNKED + b"x\r\n", MALFORMED),
    (CHUNKED.replace(b"HTTP/1.1", b"HTTP/1.0") + b"2\r\n{}\r\n0\r\n\r\n", MALFORMED),
    (CHUNKED + b"1;" + b"x" * 20_000, MALFORMED),
    (request(headers={"X-Long": "x" * 17_000}), (431, "RequestHeaderSectionTooLarge")),
    (request(headers={f"X-{i}": "x" for i in range(3000)}), (431, "RequestHeaderSectionTooLarge")),
    (request(body=padded(16 * MIB + 1)), (413, "RequestEntityTooLarge")),
    (head({"Content-Length": 1 << 40, "Expect": "100-continue"}), (413, "RequestEntityTooLarge")),
    (CHUNKED + b"1\r\n{\r\n1000000\r\n", (413, "RequestEntityTooLarge")),
], ids=lambda value: "" if isinstance(value, bytes) else value[0])
def test_explains_bad_http_and_closes(dev, data, outcome):
    with RawConnection(dev) as connection:
        assert connection.call(data).outcome == outcome
        assert connection.ends()


@pytest.mark.parametrize("data, status", [
    (request(body=b"{"), 400),
    (request(body=b'{"ExclusiveStartTableName":"\xff\xfe\xfd"}'), 400),
    (request(body=b"[" * 100_000), 400),
    (request("PutItem", {"TableName": "nothing", "Item": {"pk": {"B": "!!"}}}), 400),
    (request(headers={"X-Amz-Target": "\xff"}), 400),
    (head({"Content-Length": 2}) + b"{}", 400),
    (request(start="PUT / HTTP/1.1"), 404),
    (head({}, "GET /elsewhere HTTP/1.1"), 404),
    (request(headers={"Content-Encoding": "gzip"}), 415),
    (request(headers={"Origin": PAGE}), 403),
    (request(headers={"Authorization": "AWS4-HMAC-SHA256 anything"}), 200),
], ids=lambda value: "" if isinstance(value, bytes) else value)
def test_answers_in_json_and_goes_on(dev, data, status):
    with RawConnection(dev) as connection:
        assert connection.call(data).outcome[0] == status
        assert connection.call(request()).outcome == OK


def test_counts_requests_and_refusals(guarded):
    def counts():
        return (guarded.metric("roundel_requests_total", operation="ListTables"),
                guarded.metric("roundel_request_errors_total"))

    served, refused = counts()
    for data in (signed_request(), request(), HEALTH):
        call(guarded, data)
    assert counts() == (served + 1, refused + 1)


def test_health_needs_no_signature(guarded):
    with RawConnection(guarded) as connection:
        connection.send(head({}, "HEAD / HTTP/1.1"))
        assert connection.receive(has_body=False).status == 200
        response = connection.call(HEALTH)
    assert (response.status, response.json) == (200, {"healthy": True})


def test_is_unhealthy_until_it_has_heard_from_a_cluster(owned, tmp_path):
    address = reserve_address()
    router = owned(Server(
        tmp_path / "router.log", "router",
        "--seeds", reserve_address(), "--grpc", "127.0.0.1:0", "--http", address,
    )).spawn()
    router.http_address = address

    def health():
        with contextlib.suppress(ConnectionRefusedError):
            return call(router, HEALTH)

    assert wait_until(health, "the port to open").status == 503


def test_lets_in_only_the_named_origins(guarded):
    def preflight(origin):
        fields = {"Origin": origin, "Access-Control-Request-Headers": "authorization,x-amz-target"}
        return call(guarded, head(fields, "OPTIONS / HTTP/1.1"))

    allowed = preflight(PAGE)
    assert (allowed.status, allowed.headers["Access-Control-Allow-Origin"]) == (200, PAGE)
    assert allowed.headers["Access-Control-Allow-Headers"] == "authorization,x-amz-target"
    # A page must be able to read errors too.
    for data in (signed_request(headers={"Origin": PAGE}), request(headers={"Origin": PAGE})):
        assert call(guarded, data).headers["Access-Control-Allow-Origin"] == PAGE
    for origin in (PAGE + "0", "null", ""):
        for refused in preflight(origin), call(guarded, signed_request(headers={"Origin": origin})):
            assert refused.outcome == (403, "AccessDeniedException")
            assert "Access-Control-Allow-Origin" not in refused.headers


def minutes_from_now(minutes):
    return datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(minutes=minutes)


def test_accepts_what_botocore_signs(guarded):
    for data in (
        signed_request(time=minutes_from_now(-12)),
        signed_request(time=minutes_from_now(14)),
        signed_request(path="/a%20b/./c/../d/?z=1&a=%2F&a=&b"),
        signed_request(headers={"X-Note": "two   words"}),
        signed_request(body=padded(MIB)),
        signed_request().replace(b"\r\n\r\n", b"\r\nVia: a proxy\r\n\r\n"),
    ):
        assert call(guarded, data).outcome == OK, data[:500]


def test_refuses_bad_signatures_as_aws_does(guarded):
    good = signed_request(b'{"Limit":1}')
    for data, error, message in (
        (request(), "MissingAuthenticationToken", "Request is missing Authentication Token"),
        (good.replace(b"Signature=", b"Other="), "IncompleteSignature", "requires 'Signature'"),
        (good.replace(b"Signature=", b"\xff"), "IncompleteSignature", "not a valid key=value"),
        (good.replace(ACCESS_KEY.encode(), b"OTHER"), "UnrecognizedClient", "token included"),
        (good.replace(b":1}", b":2}"), "InvalidSignature", "does not match the signature"),
        (good.replace(b"ListTables", b"DeleteTable"), "InvalidSignature", "does not match the"),
        (good.replace(b";x-amz-target", b""), "InvalidSignature", "must be a 'SignedHeader'"),
        (signed_request(service="s3"), "InvalidSignature", "scoped to correct service"),
        (signed_request(time=minutes_from_now(-16)), "InvalidSignature", "Signature expired: "),
        (signed_request(time=minutes_from_now(18)), "InvalidSignature", "not yet current: "),
    ):
        response = call(guarded, data)
        assert response.outcome == (400, f"{error}Exception"), message
        assert message in response.json["message"]


def test_only_the_same_invocation_of_the_same_request_is_a_retry(dev):
    assert call(dev, request("CreateTable", table_definition("http_retries"))).outcome == OK

    def add(amount, invocation=None, access_key="a"):
        body = {
            "TableName": "http_retries", "Key": {"pk": {"S": "a"}}, "ReturnValues": "ALL_NEW",
            "UpdateExpression": "ADD n :n", "ExpressionAttributeValues": {":n": {"N": str(amount)}},
        }
        headers = {
            "X-Amz-Date": "20240101T000000Z",
            "Authorization": f"AWS4-HMAC-SHA256 Credential={access_key}/20240101/r/dynamodb/"
                             "aws4_request, SignedHeaders=host, Signature=0",
        } | ({"amz-sdk-invocation-id": invocation} if invocation else {})
        return int(call(dev, request("UpdateItem", body, headers)).json["Attributes"]["n"]["N"])

    assert [add(1, "x"), add(1, "x"), add(1, "y"), add(1, "x")] == [1, 1, 2, 1]
    assert [add(10, "x"), add(1, "x", access_key="b"), add(1), add(1)] == [12, 13, 14, 15]


def test_turns_away_connections_beyond_the_bound(make_dev):
    server = make_dev("--nodes", 1, "--http-connections", 2)
    with RawConnection(server) as first, RawConnection(server) as second:
        assert first.call(request()).outcome == second.call(request()).outcome == OK
        with RawConnection(server) as third:
            assert third.receive().outcome == (503, "ServiceUnavailable")
        assert first.call(request()).outcome == OK

    def is_served():
        with contextlib.suppress(ConnectionError):
            return call(server, request()).outcome == OK

    wait_until(is_served, "room for a connection")


def test_a_strangers_connection_makes_way_for_a_new_one(make_dev):
    server = make_dev("--nodes", 1, "--threads", 1, "--http-connections", 2, *KEY_FLAGS)
    with RawConnection(server) as known, RawConnection(server) as stranger:
        assert known.call(signed_request()).outcome == OK
        assert stranger.call(HEALTH).status == 200
        assert call(server, signed_request()).outcome == OK
        assert stranger.ends()
        assert known.call(signed_request()).outcome == OK


def test_slow_uploads_without_a_key_leave_room_for_those_with_one(make_dev):
    server = make_dev("--nodes", 1, "--http-memory", "16MiB", *KEY_FLAGS)
    forged = re.sub(rb"Signature=\w{8}", b"Signature=00000000", signed_request(padded(MIB)))
    with contextlib.ExitStack() as stack:
        known = stack.enter_context(RawConnection(server))
        assert known.call(signed_request()).outcome == OK
        for upload in [forged, request(body=padded(MIB))] * 20:
            with contextlib.suppress(ConnectionError):
                stack.enter_context(RawConnection(server)).send(upload[:-1])
        wait_until(lambda: server.metric("roundel_http_buffered_bytes") > MIB, "the uploads")
        assert known.call(signed_request(padded(10 * MIB))).outcome == OK


def test_closes_idle_and_trickling_connections(make_dev):
    server = make_dev("--nodes", 1, "--http-timeout", 0.3)
    with RawConnection(server) as idle, RawConnection(server) as slow:
        def trickle():
            slow.send(b" ")
            return select.select([slow.socket], [], [], 0)[0]

        with contextlib.suppress(ConnectionError):
            slow.send(head(headers_for("ListTables") | {"Content-Length": MIB}))
            wait_until(trickle, "the server to lose patience")
        assert slow.ends() and idle.ends()


def test_large_bodies_share_a_bound_that_spares_small_ones(make_dev):
    server = make_dev("--nodes", 1, "--http-memory", "16MiB")
    key = {"pk": {"S": "a"}}
    item = key | {"v": {"S": "x" * 100_000}}
    put = request("PutItem", {"TableName": "large", "Item": item})
    get = request("GetItem", {"TableName": "large", "Key": key, "ConsistentRead": True})
    assert call(server, request("CreateTable", table_definition("large"))).outcome == OK
    assert call(server, put).outcome == OK

    with RawConnection(server) as hog:
        hog.send(request(body=padded(16 * MIB))[:-1])
        wait_until(lambda: server.metric("roundel_http_buffered_bytes") > 16 * MIB - 20_000,
                   "the large body to arrive")
        assert call(server, put).outcome == (400, "ThrottlingException")
        assert call(server, get).outcome == (500, "InternalServerError")
        assert call(server, request()).outcome == OK

        def refusals():
            return server.metric("roundel_request_errors_total", error="RequestLimitExceeded")

        assert refusals() == 1
        # boto3's legacy mode retries the fewest errors.
        client = boto_client(server.http_address, retries={"mode": "legacy", "max_attempts": 20})
        with ThreadPoolExecutor() as pool:
            retried = pool.submit(client.put_item, TableName="large", Item=item)
            wait_until(lambda: refusals() > 1, "the SDK to be refused")
            assert hog.call(b"}").outcome == OK
            assert retried.result()["ResponseMetadata"]["RetryAttempts"] > 0
    assert call(server, put).outcome == call(server, get).outcome == OK


def test_requests_for_large_answers_wait_their_turn(make_dev):
    server = make_dev("--nodes", 1, "--threads", 1, "--no-throttle")
    assert call(server, request("CreateTable", table_definition("many"))).outcome == OK
    keys = [{"pk": {"S": str(number)}} for number in range(20)]
    batch = request("BatchGetItem", {"RequestItems": {"many": {"Keys": keys}}})
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(RawConnection(server)) for _ in range(60)]
        for connection in connections:
            connection.send(batch)
        assert [connection.receive().outcome for connection in connections] == [OK] * 60


def test_finishes_begun_requests_when_it_stops(make_dev):
    server = make_dev("--nodes", 1)
    with RawConnection(server) as idle, RawConnection(server) as busy:
        assert idle.call(request()).outcome == OK
        begin_request(busy)
        os.kill(server.pid, signal.SIGTERM)
        assert idle.ends()
        with pytest.raises(ConnectionRefusedError):
            RawConnection(server)
        response = busy.call(b"{}")
        assert (response.outcome, response.headers["Connection"]) == (OK, "close")
    server.wait_exit(0)


@pytest.mark.parametrize("flags, complaint", [
    ("--http 0.0.0.0:0", "no signature is checked"),
    ("--http 127.0.0.1:0 --access-key a", "go together"),
    ("--http 127.0.0.1:0 --access-key a/b --secret-key c", "--access-key"),
    ("--access-key a --secret-key b", "only to --http"),
    ("--http 127.0.0.1:0 --cors-origin localhost:3000", "--cors-origin"),
    ("--http 127.0.0.1:0 --cors-origin http://localhost:3000/", "--cors-origin"),
    ("--http {taken}", "cannot listen for HTTP on {taken}"),
])
def test_refuses_to_start(dev, flags, complaint):
    flags = flags.format(taken=dev.http_address).split()
    result = run("router", "--seeds", reserve_address(), "--grpc", "127.0.0.1:0", *flags,
                 check=False)
    assert result.returncode != 0 and complaint.format(taken=dev.http_address) in result.stderr


@pytest.mark.parametrize("secret", [SECRET_KEY, "wrong"])
def test_bench_signs_its_requests(guarded, secret):
    result = run(
        "bench", "--target", "http", "--endpoint", guarded.http_address, "--json", "--keys", 10,
        "--operations", 50, "--access-key", ACCESS_KEY, "--secret-key", secret, check=False,
    )
    if secret == SECRET_KEY:
        assert json.loads(result.stdout)["succeeded"] == 50
    else:
        assert result.returncode != 0 and "InvalidSignatureException" in result.stderr
