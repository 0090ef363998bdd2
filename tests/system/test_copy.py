"""`roundel copy`: resuming, following a stream, and AWS's profiles. The source is a Roundel behind
a proxy that a test makes misbehave. test_import_export.py has the plain copy."""

import collections
import http.client
import http.server
import itertools
import json
import random
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import api, connect, from_item, to_item
from local_cluster import PATIENCE, Server, run, wait_until

RESET = object()
NAMES = (f"copied{number}" for number in itertools.count())


def refusal(name):
    return 400, {"__type": f"com.amazonaws#{name}", "message": "as the test wishes"}


class Relay(http.server.BaseHTTPRequestHandler):
    """Answers with server.meddle(operation, request, forward): a status and a body, or RESET."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        operation = self.headers["x-amz-target"].split(".")[1]
        self.server.calls[operation] += 1
        if self.headers.get("x-amz-security-token") in self.server.expired:
            self.server.calls["expired"] += 1
            answer = refusal("ExpiredTokenException")
        else:
            answer = self.server.meddle(operation, request, lambda: self.forward(request))
        if answer is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True
            return
        body = json.dumps(answer[1]).encode()
        self.send_response(answer[0])
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def forward(self, request):
        upstream = http.client.HTTPConnection(self.server.upstream, timeout=PATIENCE)
        headers = {k: v for k, v in self.headers.items() if k.lower() != "content-length"}
        upstream.request("POST", "/", json.dumps(request), headers)
        with upstream.getresponse() as response:
            answer = response.status, json.load(response)
        upstream.close()
        return answer

    def version_string(self):
        return self.server.product

    def log_message(self, *arguments):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream, self.product = upstream, "Roundel"
        self.calls, self.expired = collections.Counter(), set()
        self.behave()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def behave(self):
        self.meddle = lambda operation, request, forward: forward()

    def handle_error(self, *arguments):
        """The tests kill its clients."""


class Pair:
    """A source table and the name of a target, on one server, and ways to copy between them."""

    def __init__(self, server, folder, owned, *table_flags):
        self.server, self.folder, self.stub = server, folder, connect(server)
        self.source, self.target = next(NAMES), next(NAMES)
        self.proxy = owned(Proxy(server.http_address))
        self.started = []
        self.env = {
            "ROUNDEL_ENDPOINT": server.address, "no_proxy": "*", "HOME": str(folder),
            "AWS_ACCESS_KEY_ID": "any", "AWS_SECRET_ACCESS_KEY": "any", "AWS_SESSION_TOKEN": "",
            "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "XDG_STATE_HOME": "",
            "AWS_CONFIG_FILE": "", "AWS_SHARED_CREDENTIALS_FILE": "",
            "AWS_WEB_IDENTITY_TOKEN_FILE": "",
        }
        self.roundel("table", "create", self.source, "--hash", "pk:N", *table_flags)

    def roundel(self, *arguments, **options):
        return run(*arguments, env=self.env, **options)

    def command(self, *flags):
        return ("copy", self.target, "--source-table", self.source,
                "--source-endpoint", f"http://127.0.0.1:{self.proxy.server_port}", *flags)

    def copy(self, *flags):
        return self.roundel(*self.command(*flags)).stderr

    def refuses(self, cause, *flags):
        result = self.roundel(*self.command(*flags), check=False)
        assert result.returncode == 1 and cause in result.stderr, result.stderr
        return result.stderr

    def start(self, *flags):
        self.started.append(Server(self.folder / "copy.log", *self.command(*flags), env=self.env))
        return self.started[-1].spawn()

    def follow(self, *flags):
        copy = self.start("--follow", *flags)
        self.wait(lambda: "following: lag" in copy.output(), "the scan's end")
        return copy

    def wait(self, holds, what):
        def probe():
            assert self.started[-1].poll() is None, self.started[-1].output()
            return holds()
        wait_until(probe, what)

    def load(self, items):
        self.roundel("import", self.source, stdin=json.dumps(list(items)))

    def put(self, item):
        self.stub.PutItem(api.PutItemRequest(table_name=self.source, item=to_item(item)))

    def delete(self, pk):
        self.stub.DeleteItem(api.DeleteItemRequest(table_name=self.source, key=to_item({"pk": pk})))

    def stream(self, view):
        self.roundel("table", "update", self.source, "--stream", view)

    def split(self, partition):
        self.roundel("split", partition)

    def delete_table(self, table):
        self.stub.DeleteTable(api.DeleteTableRequest(table_name=table))
        wait_until(lambda: table not in self.roundel("table", "list").stdout.split(), "deletion")

    def items(self, table, index=""):
        request = api.ScanRequest(table_name=table, index_name=index, consistent_read=not index)
        items = {}
        while True:
            page = self.stub.Scan(request)
            items |= {item["pk"]: item for item in map(from_item, page.items)}
            if not page.HasField("continuation"):
                return items
            request.continuation.CopyFrom(page.continuation)

    def is_equal(self):
        return self.items(self.target) == self.items(self.source)

    def states(self):
        return list(self.folder.glob(".local/state/roundel/copy/*.json"))


@pytest.fixture
def make_pair(tmp_path, owned):
    pairs = []

    def make(server, *table_flags):
        pairs.append(Pair(server, tmp_path, owned, *table_flags))
        return pairs[-1]

    yield make
    for copy in (copy for pair in pairs for copy in pair.started):
        copy.discard()


def kill_after_pages(pair, pages, *flags):
    """Kills a copy of one segment that has stored its place after that many pages of ten items."""
    served = itertools.count()

    def meddle(operation, request, forward):
        if operation != "Scan":
            return forward()
        request["Limit"] = 10
        return forward() if next(served) < pages else refusal("ThrottlingException")

    def stored():
        return any(json.loads(path.read_text())["Scanned"] == 10 * pages for path in pair.states())

    pair.proxy.meddle = meddle
    copy = pair.start("--parallel", 1, *flags)
    pair.wait(stored, "the checkpoint")
    pair.refuses("running already", *flags)
    copy.kill()
    pair.proxy.behave()


def test_a_killed_copy_goes_on_unless_a_table_is_another(dev, make_pair):
    pair = make_pair(dev)
    pair.load({"pk": pk} for pk in range(100))
    kill_after_pages(pair, 3)
    assert "copied 70 items" in pair.copy("--parallel", 4)
    assert pair.is_equal() and not pair.states()
    assert "copied 100 items" in pair.copy()

    kill_after_pages(pair, 3)
    assert "copied 100 items" in pair.copy("--restart")

    kill_after_pages(pair, 3)
    pair.delete_table(pair.target)
    assert "copied 100 items" in pair.copy()

    kill_after_pages(pair, 4)
    pair.delete_table(pair.source)
    pair.roundel("table", "create", pair.source, "--hash", "pk:N")
    pair.load({"pk": pk, "new": True} for pk in range(100))
    assert "copied 100 items" in pair.copy()
    assert pair.is_equal()


def test_a_damaged_state_is_named(dev, make_pair):
    pair = make_pair(dev)
    pair.load({"pk": pk} for pk in range(30))
    kill_after_pages(pair, 1)
    [state] = pair.states()
    state.write_text(state.read_text()[:-9])
    pair.refuses(f"{state}: it is damaged")


@pytest.mark.parametrize("view, until", [("new", "caught-up"), ("keys-only", "stream-off")])
def test_follow_ends_equal_through_writes_kills_and_splits(make_dev, make_pair, view, until):
    pair = make_pair(make_dev("--partitions", 2, "--no-auto-split"), "--stream", view)
    pair.load({"pk": pk} for pk in range(200))
    stop, writes = threading.Event(), [0]

    def write():
        chance = random.Random(1)
        while not stop.is_set():
            pk = chance.randrange(250)
            if chance.random() < 0.3:
                pair.delete(pk)
            else:
                pair.put({"pk": pk, f"a{pk % 3}": writes[0]})
            writes[0] += 1

    def let_it_write():
        goal = writes[0] + 60
        wait_until(lambda: writes[0] >= goal or writer.done(), "writes")

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            kill_after_pages(pair, 5, "--follow")
            let_it_write()
            pair.split(1)
            let_it_write()
            copy = pair.follow()
            pair.split(2)
            let_it_write()
            copy.kill()
            for partition in (1, 3):  # Shards are born and closed while nobody reads.
                pair.split(partition)
                let_it_write()
        finally:
            stop.set()
        writer.result()
    assert not pair.is_equal()
    pair.refuses("begun with --follow")
    if until == "stream-off":
        pair.stream("off")
    output = pair.copy("--follow", "--until", until)
    assert "caught up" in output and "copied" not in output.replace(pair.target, "")
    assert pair.is_equal()
    assert (pair.proxy.calls["BatchGetItem"] > 0) == (view == "keys-only")


def test_follow_corrects_a_stale_page_and_bears_the_ways_of_aws(make_dev, make_pair):
    pair = make_pair(make_dev("--partitions", 1, "--no-auto-split"), "--stream", "old")
    pair.load({"pk": pk} for pk in range(5))
    pair.proxy.product = "Server"
    setbacks = {"GetRecords": [], "BatchGetItem": []}

    def empty_page(request):
        return 200, {"Records": [], "NextShardIterator": request["ShardIterator"]}

    def meddle(operation, request, forward):
        if setbacks.get(operation):
            return setbacks[operation].pop()(request)
        if operation == "DescribeStream":
            request["Limit"] = 1
        answer = forward()
        if operation == "Scan":  # These come after the page was read, and before it is written.
            pair.delete(0)
            pair.put({"pk": 1, "version": 1})
            pair.split(1)
            pair.put({"pk": 1, "version": 2})
            setbacks["GetRecords"] += [
                lambda _: refusal("ExpiredIteratorException"),
                lambda _: refusal("LimitExceededException"),
                lambda _: RESET,
                *[empty_page] * 120,
            ]
            setbacks["BatchGetItem"].append(
                lambda ask: (200, {"Responses": {}, "UnprocessedKeys": ask["RequestItems"]}))
        return answer

    pair.proxy.meddle = meddle
    copy = pair.follow("--parallel", 1)
    assert "lag unknown" in copy.output()  # Empty pages proved nothing.
    pair.wait(pair.is_equal, "the changes")
    assert not any(setbacks.values())

    pair.stream("off")
    assert "stream was turned off" in copy.wait_exit(1)


def test_items_that_do_not_fit_an_index_are_copied_and_left_out_of_it(dev, make_pair):
    pair = make_pair(dev, "--stream", "new")
    unfit = [{"pk": 0, "n": "text", "old": 1}, {"pk": 1, "n": [1]}]
    pair.load(unfit + [{"pk": pk, "n": pk} for pk in range(2, 40)])
    pair.roundel("table", "update", pair.source, "--add-index", "by_n,hash=n:N", "--wait")

    assert "building the index by_n" in pair.copy()
    assert pair.is_equal() and set(pair.items(pair.target, "by_n")) == set(range(2, 40))
    assert "index" not in pair.copy()

    # The table may be in use by now, so its index stays.
    pair.stub.DeleteItem(api.DeleteItemRequest(table_name=pair.target, key=to_item({"pk": 1})))
    pair.refuses('item {"pk":1}: it does not fit the index by_n')
    assert len(pair.items(pair.target, "by_n")) == 38

    pair.delete_table(pair.target)
    kill_after_pages(pair, 4, "--follow")  # With the index off the table.
    copy = pair.follow("--until", "stream-off")
    pair.wait(lambda: "building the index" in copy.output(), "the index")
    pair.roundel("sql", f'UPDATE "{pair.source}" SET fresh = 2 REMOVE old WHERE pk = 0')
    pair.put({"pk": 1, "n": 1})
    pair.stream("off")
    assert copy.wait_exit(0).count("building the index") == 1
    assert pair.is_equal() and pair.items(pair.target)[0] == {"pk": 0, "n": "text", "fresh": 2}
    wait_until(lambda: set(pair.items(pair.target, "by_n")) == set(range(1, 40)), "the entries")


def test_follow_refuses_what_could_not_end_equal(dev, make_pair):
    pair = make_pair(dev)
    pair.put({"pk": 1})
    pair.refuses("StreamEnabled=true", "--follow")
    pair.refuses("--until needs --follow", "--until", "caught-up")
    pair.stream("new")
    pair.refuses("--no-consistent", "--follow", "--no-consistent")
    pair.copy()
    pair.refuses("must begin with an empty table", "--follow")

    pair.delete_table(pair.target)
    pair.follow().kill()
    pair.stream("off")
    pair.stream("new")
    pair.refuses("stream was replaced", "--follow")


def test_follow_notices_trimmed_records_in_its_shard_or_in_a_child(make_dev, make_pair):
    server = make_dev("--partitions", 1, "--no-auto-split", "--stream-retention", 1)
    in_shard, in_child = (make_pair(server, "--stream", "new") for _ in range(2))
    for pair in (in_shard, in_child):
        pair.follow().kill()

    def starts(pair):
        request = api.DescribeStreamRequest(stream={"table_name": pair.source})
        return [each.starting_sequence_number for each in pair.stub.DescribeStream(request).shards]

    [first] = starts(in_shard)
    in_shard.put({"pk": 1})
    in_shard.split(1)
    before = starts(in_child)
    in_child.put({"pk": 3})
    wait_until(lambda: starts(in_shard)[0] != first and starts(in_child) != before, "the trimming")
    assert starts(in_child)[0] == before[0], "the key must be one whose trim the parent hides"
    for pair in (in_shard, in_child):
        assert "delete the target" in pair.refuses("trimmed", "--follow", "--until", "caught-up")


def use_profile(pair, text):
    pair.env |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_PROFILE": "work"}
    (pair.folder / ".aws").mkdir(exist_ok=True)
    (pair.folder / ".aws/config").write_text(f"[profile work]\n{text}\n")


def test_resets_and_an_expired_token_are_outlasted(dev, make_pair):
    pair = make_pair(dev)
    pair.load({"pk": pk} for pk in range(50))
    key = pair.folder / "key.json"

    def issue(token):
        key.write_text(json.dumps({
            "Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b", "SessionToken": token,
            "Expiration": "2999-01-01T00:00:00Z"}))

    def meddle(operation, request, forward):
        if operation == "Scan":
            request["Limit"] = 10
            if "ExclusiveStartKey" in request and not pair.proxy.expired:
                issue("second")
                pair.proxy.expired.add("first")
        return RESET if pair.proxy.calls[operation] % 3 else forward()

    issue("first")
    use_profile(pair, f"credential_process = cat '{key}'")
    pair.proxy.meddle = meddle
    pair.copy("--parallel", 1)
    assert pair.is_equal() and pair.proxy.calls["expired"] > 0

    pair.env |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b",
                 "AWS_SESSION_TOKEN": "first"}
    pair.refuses("use a profile")


def test_profiles_give_a_key_or_a_reason(dev, make_pair):
    pair = make_pair(dev)
    for text, cause in [
        ("region = eu-west-1", "no key was found"),
        ("sso_account_id = 1", "single sign-on is not supported"),
        ("role_arn = arn:aws:iam::1:role/a", "assuming a role is not supported"),
        ("credential_process = exit 3", "exit code 3"),
        ("credential_process = echo hush", "must print JSON"),
        ("aws_secret_access_key hush", "line 2: expected NAME = VALUE"),
    ]:
        use_profile(pair, text)
        assert "hush" not in pair.refuses(cause)
    use_profile(pair, "aws_session_token = from-config")
    pair.refuses("has the profile 'other'", "--source-profile", "other")

    (pair.folder / ".aws/credentials").write_text(
        "[work]\naws_access_key_id=a\naws_secret_access_key=b\naws_session_token=old\n")
    pair.proxy.expired.add("old")
    pair.refuses("profile 'work' gives no newer key", "--no-retry")
    pair.proxy.expired.clear()
    assert "copied 0 items" in pair.copy()
