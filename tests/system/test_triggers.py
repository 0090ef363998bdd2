"""`roundel trigger`. tests/sim has the leases, and tests/trigger the filters and the answers."""

import contextlib
import http.server
import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from api_table import Table
from harness import api, connect
from http_harness import node_modules
from local_cluster import ROOT, Server, reserve_address, run, wait_until

EXAMPLE = ROOT / "examples/trigger"


class Function(http.server.ThreadingHTTPServer):
    """Keeps the records of each call, and has `answer(numbers, records)` give a status and a body,
    and perhaps headers. The numbers are the attribute `n` of the new items."""

    def __init__(self, answer=lambda numbers, records: (200, "null")):
        super().__init__(("127.0.0.1", 0), FunctionCall)
        self.answer, self.calls, self.records = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/invoke?x=1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class FunctionCall(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.last = self
        records = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["Records"]
        numbers = [int(record["dynamodb"].get("NewImage", {"n": {"N": -1}})["n"]["N"])
                   for record in records]
        self.server.calls.append(numbers)
        self.server.records += records
        status, body, *headers = self.server.answer(numbers, records)
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def table(stub):
    return Table(stub, stream_view=api.STREAM_VIEW_NEW_IMAGE)


@pytest.fixture
def drain(table, roundel):
    """drain(*flags) writes eight changes of one item, and runs a trigger to the stream's end."""
    def run_to_the_end(*flags, changes=range(8), **more):
        for number in changes:
            table.put({"pk": "a", "n": number} | more)
        roundel("table", "update", table.name, "--stream", "off")
        return roundel("trigger", "run", "test", "--table", table.name, "--from-oldest", *flags)
    return run_to_the_end


@pytest.fixture
def start(owned, dev, table, tmp_path):
    """start(*flags) is a copy of the trigger, once it runs."""
    return lambda *flags: owned(start_copy(tmp_path / "copy.log", dev, table, *flags))


def start_copy(log, router, table, *flags):
    copy = Server(log, "trigger", "run", "test", "--table", table.name,
                  "--endpoint", router.address, *flags).spawn()
    wait_until(lambda: copy.poll() is not None or "is running" in copy.output(), "the trigger")
    return copy


def listed(roundel, table):
    return json.loads(roundel("trigger", "list", "--table", table.name, "--json").stdout)


def failing(records, numbers, bad):
    return json.dumps({"batchItemFailures": [
        {"itemIdentifier": record["dynamodb"]["SequenceNumber"]}
        for record, number in zip(records, numbers) if number in bad]})


def given_up(tmp_path):
    notices = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("failed/*/test/*"))]
    return notices, [
        [int(record["dynamodb"]["NewImage"]["n"]["N"])
         for record in json.loads(notice["payload"])["Records"]] for notice in notices]


def test_an_event_has_lambdas_shape_and_a_new_trigger_starts_now(owned, roundel, table, start):
    roundel("table", "update", table.name, "--ttl", "until")
    table.put({"pk": "earlier", "n": 0})
    function = owned(Function())
    start("--url", function.url, "--header", "Authorization: Bearer x")
    until = int(time.time()) - 1
    table.put({"pk": "é\n", "n": 1, "bytes": b"\0", "until": until})
    wait_until(lambda: len(function.records) == 2, "the insert and the expiry")

    insert, expiry = function.records
    label = table.describe().table.latest_stream.name.label
    assert len(insert.pop("eventID")) == 32
    assert len(insert["dynamodb"].pop("SequenceNumber")) == 21
    assert insert["dynamodb"].pop("ApproximateCreationDateTime") >= until
    assert insert["dynamodb"].pop("SizeBytes") > 0
    assert insert == {
        "eventName": "INSERT", "eventVersion": "1.1", "eventSource": "aws:dynamodb",
        "awsRegion": "us-east-1", "eventSourceARN":
            f"arn:aws:dynamodb:us-east-1:123456789012:table/{table.name}/stream/{label}",
        "dynamodb": {"Keys": {"pk": {"S": "é\n"}}, "StreamViewType": "NEW_IMAGE", "NewImage": {
            "pk": {"S": "é\n"}, "n": {"N": "1"}, "bytes": {"B": "AA=="},
            "until": {"N": str(until)}}}}
    assert expiry["userIdentity"] == {"type": "Service", "principalId": "dynamodb.amazonaws.com"}
    assert function.last.path == "/invoke?x=1"
    assert function.last.headers["Authorization"] == "Bearer x"


def test_a_command_gets_filtered_batches_once(drain, roundel, table):
    pattern = '{"dynamodb": {"NewImage": {"n": {"N": [{"anything-but": ["0", "3", "7"]}]}}}}'
    events = drain("--exec", "cat", "--batch-size", 2, "--filter", pattern,
                   "--filter", '{"eventName": ["INSERT"]}').stdout.splitlines()
    assert [[record["dynamodb"]["NewImage"]["n"]["N"] for record in json.loads(event)["Records"]]
            for event in events] == [["0", "1"], ["2", "4"], ["5", "6"]]
    assert listed(roundel, table).items() >= {"lag_seconds": 0, "shards": 0}.items()

    again = "trigger", "run", "test", "--table", table.name, "--exec", "cat", "--from-oldest"
    assert roundel(*again).stdout == ""
    roundel("table", "update", table.name, "--stream", "new")
    assert "has a newer one" in roundel(*again, check=False).stderr


def test_a_batch_ends_at_six_megabytes(owned, drain):
    function = owned(Function())
    drain("--url", function.url, changes=range(6), padding="\1" * 300_000)
    assert function.calls == [[0, 1, 2], [3, 4, 5]]


def test_a_window_waits_for_the_batch_to_fill(owned, roundel, table, start):
    function = owned(Function())
    start("--url", function.url, "--batch-window", 300, "--batch-size", 2)
    table.put({"pk": "a", "n": 0})
    wait_until(lambda: listed(roundel, table)["lag_seconds"] > 0.6, "the record to wait")
    table.put({"pk": "a", "n": 1})
    assert wait_until(lambda: function.calls, "the batch") == [[0, 1]]


def test_no_kind_of_failure_moves_the_checkpoint(owned, drain):
    answers = iter([
        (500, ""), (200, "{}", ("X-Amz-Function-Error", "Unhandled")),
        (200, '{"errorType": "Error", "errorMessage": "no"}'), (200, "null"),
        (200, "Task timed out after 3.00 seconds"), (302, "", ("Location", "/")),
        (200, '{"batchItemFailures": [{"itemIdentifier": "1"}]}'), (204, "")])
    function = owned(Function(lambda numbers, records: next(answers)))
    drain("--url", function.url, "--batch-size", 4)
    assert function.calls == 4 * [[0, 1, 2, 3]] + 4 * [[4, 5, 6, 7]]


def test_bisection_gives_up_only_the_bad_record(owned, drain, roundel, table, tmp_path):
    function = owned(Function(lambda numbers, records: (500 if 5 in numbers else 200, "")))
    drain("--url", function.url, "--bisect", "--max-retries", 1, "--on-failure", "failed")
    assert function.calls == [
        [*range(8)], [0, 1, 2, 3], [4, 5, 6, 7], [4, 5], [4], [5], [5], [6, 7]]
    [notice], numbers = given_up(tmp_path)
    assert numbers == [[5]] and notice["DDBStreamBatchInfo"]["batchSize"] == 1
    assert notice["requestContext"] == {"condition": "RetryAttemptsExhausted",
                                        "approximateInvokeCount": 2}
    assert listed(roundel, table)["records_given_up"] == 1


def test_a_partial_answer_resumes_at_the_first_failure(owned, drain, tmp_path):
    function = owned(Function(lambda numbers, records: (200, failing(records, numbers, {3, 6}))))
    drain("--url", function.url, "--max-retries", 1, "--on-failure", "failed")
    assert function.calls == [[*range(8)], [3, 4, 5, 6, 7]]
    assert given_up(tmp_path)[1] == [[3, 4, 5, 6, 7]]


def test_a_commands_children_end_with_it(drain, tmp_path):
    drain("--exec", "exec 3>lock; flock 3; sleep 1000 2>&- &")
    with open(tmp_path / "lock") as lock:
        wait_until(lambda: subprocess.call(["flock", "-n", "0"], stdin=lock) == 0, "it to end")


@pytest.mark.parametrize("then", ["exit", "sleep 1000"])
def test_a_command_that_prints_too_much_is_ended_and_uses_up_a_retry(drain, tmp_path, then):
    drain("--exec", f"truncate --size 70M /dev/stdout; {then}", "--function-timeout", 900,
          "--max-retries", 0, "--on-failure", "failed")
    assert "wrote over" in given_up(tmp_path)[0][0]["responseContext"]["functionError"]


def test_a_command_that_hangs_is_ended_with_its_children(drain, tmp_path):
    # The run would wait for as long as either had its standard error.
    drain("--exec", "sleep 600 | sleep 600", "--function-timeout", 0.2, "--max-retries", 0,
          "--on-failure", "failed")
    [notice], numbers = given_up(tmp_path)
    assert numbers == [[*range(8)]]
    assert "--function-timeout" in notice["responseContext"]["functionError"]


@pytest.mark.parametrize("function", [("--exec", "./missing"), ("--url", "http://{nobody}")])
def test_a_function_that_is_out_of_reach_uses_up_age_and_no_retries(drain, tmp_path, function):
    drain(function[0], function[1].format(nobody=reserve_address()), "--max-retries", 0,
          "--max-record-age", "1s", "--on-failure", "failed")
    notices, numbers = given_up(tmp_path)
    assert sum(numbers, []) == [*range(8)]
    assert {notice["requestContext"]["condition"] for notice in notices} == {"RecordAgeExceeded"}


def test_a_batch_that_cannot_be_stored_is_not_given_up(roundel, table, start, tmp_path):
    (tmp_path / "failed").mkdir()
    (tmp_path / "failed" / table.name).touch()
    start("--exec", "exit 1", "--max-retries", 0, "--on-failure", "failed")
    table.put({"pk": "a", "n": 0})
    wait_until(lambda: "cannot store" in (listed(roundel, table)["error"] or ""), "the error")
    assert listed(roundel, table)["lag_seconds"] > 0
    (tmp_path / "failed" / table.name).unlink()
    wait_until(lambda: listed(roundel, table)["lag_seconds"] == 0, "the checkpoint")
    assert given_up(tmp_path)[1] == [[0]]


def test_the_lag_shows_without_a_copy_and_deletion_ends_one(dev, stub, roundel, table, start):
    table.put({"pk": "a", "n": 0})
    stub.CreateTrigger(api.CreateTriggerRequest(table_name=table.name, name="test",
                                                from_oldest=True))
    assert "stopped" in roundel("trigger", "list", "--table", table.name).stdout
    wait_until(lambda: dev.metric("roundel_trigger_lag_seconds", table=table.name) > 0, "the lag")
    copy = start("--exec", "exit 3")
    wait_until(lambda: "failing: the command exited with 3" in roundel("trigger", "list").stdout,
               "the error")

    roundel("trigger", "delete", "test", "--table", table.name)
    assert "has been deleted" in copy.wait_exit(1)
    wait_until(lambda: f'"{table.name}",trigger=' not in dev.metrics(), "the series to go")
    again = roundel("trigger", "delete", "test", "--table", table.name, check=False)
    assert "has no trigger named test" in again.stderr


def test_records_that_were_trimmed_unread_are_counted_as_a_gap(make_dev):
    server = make_dev("--nodes", 1, "--partitions", 1, "--stream-retention", 1, "--no-auto-split")
    stub, endpoint = connect(server), ("--endpoint", server.address)
    table = Table(stub, stream_view=api.STREAM_VIEW_NEW_IMAGE)
    stub.CreateTrigger(api.CreateTriggerRequest(table_name=table.name, name="test",
                                                from_oldest=True))
    table.put({"pk": "a", "n": 0})

    def state():
        return json.loads(run("trigger", "list", "--json", *endpoint).stdout)

    wait_until(lambda: state()["lag_seconds"] == 0, "the record to be trimmed")
    with start_copy(server.log.with_name("copy.log"), server, table, "--exec", "cat") as copy:
        wait_until(lambda: state()["gaps"] == 1, "the gap")
        assert "trimmed" in copy.output()


@pytest.mark.parametrize("flags, cause", [
    ([], "either --url or --exec"),
    (["--url", "ftp://127.0.0.1"], "--url takes http://"),
    (["--exec", "cat", "--max-retries", 1], "need --on-failure"),
    (["--exec", "cat", "--on-failure", "/dev/null/x"], "--on-failure"),
    (["--exec", "cat", "--filter", '{"eventName": "INSERT"}'], "expected an object or a list"),
])
def test_bad_settings_make_no_trigger(roundel, table, flags, cause):
    assert cause in roundel("trigger", "run", "test", "--table", table.name, *flags,
                            check=False).stderr
    assert roundel("trigger", "list", "--table", table.name).stdout == ""


class Lambda(contextlib.AbstractContextManager):
    """The example's handler, which uses Powertools for AWS Lambda, in a process of its own."""

    def __init__(self, log):
        node_modules(EXAMPLE)
        self.log, self.address = log, reserve_address()
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["node", "serve.js", "handler.js", self.address.split(":")[1]],
                cwd=EXAMPLE, stdout=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __exit__(self, *exception):
        self.kill()

    def highest(self):
        """The last count of each item. It fails if one came before the count below it."""
        counts = {}
        for line in self.log.read_text().split("\n")[:-1]:
            item = json.loads(line)["item"]
            key, count = item["pk"]["S"], int(item["n"]["N"])
            assert count <= counts.get(key, 0) + 1, f"{key} went from {counts.get(key)} to {count}"
            counts[key] = max(count, counts.get(key, 0))
        return counts


def test_a_lambda_handler_sees_every_write_in_order_through_kills_and_a_split(
        make_cluster, owned, tmp_path):
    cluster = make_cluster(routers=1, init_flags=("--partitions", 2, "--no-auto-split"))
    table = Table(connect(cluster.routers[0]), stream_view=api.STREAM_VIEW_NEW_IMAGE)
    handler = owned(Lambda(tmp_path / "handler.log"))
    copies = [owned(start_copy(tmp_path / f"copy{i}.log", cluster.routers[0], table,
                               "--url", f"http://{handler.address}", "--batch-size", 20))
              for i in range(2)]
    written, enough = {f"item{i}": 0 for i in range(16)}, threading.Event()

    def count_up(key):
        with contextlib.suppress(grpc.RpcError):
            return table.update({"pk": key}, "ADD n :one", {"one": 1},
                                request_id=f"{key}-{written[key]}")

    def write():
        while not enough.wait(0.05):
            for key in written:
                wait_until(lambda: count_up(key), "a write")
                written[key] += 1

    def catch_up():
        goal = dict(written)
        wait_until(lambda: all(handler.highest().get(key, 0) >= max(count, 1)
                               for key, count in goal.items()), "the handler")

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as at_end:
        at_end.callback(enough.set)
        writer = pool.submit(write)
        wait_until(lambda: len(listed(cluster.run, table)["copies"]) == 2, "both copies")
        catch_up()
        # So that the parent closes with records that are still to be handled.
        handler.kill()
        wait_until(lambda: listed(cluster.run, table)["error"], "a failed call")
        for partition in 1, 2:
            cluster.run("split", partition)
        cluster.leader().kill()
        for copy in copies:
            copy.kill()
            copy.spawn()
        handler.start()
        catch_up()
    writer.result()
    catch_up()
    assert handler.highest() == written
    wait_until(lambda: listed(cluster.run, table).items() >= {
        "lag_seconds": 0, "shards": 4, "error": None}.items(), "the last checkpoints")
