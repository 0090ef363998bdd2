"""The console's overview and Capacity page, its guards, the figures behind it, and `roundel top`.

test_console_work.py has the pages that read and change tables, and test_console_keys.py those of a
cluster that needs access keys.
"""

import contextlib
import http.client
import http.server
import json
import os
import pty
import re
import select
import subprocess
import termios
import threading
import urllib.parse

import grpc
import pytest

from browser import HOSTILE, MARKUP, console_address, items_of, provisioned, put
from harness import api, create_table, error_detail, fails, to_item
from local_cluster import BINARY, PATIENCE, environment, reserve_address, wait_until


def load_of(stub, table):
    """Asks again while a node is too slow to be counted."""
    def whole():
        load = stub.DescribeLoad(api.DescribeLoadRequest(table_name=table))
        return not load.silent_nodes and load.tables

    return wait_until(whole, "every node's load")


@pytest.fixture
def top(roundel):
    """top(*arguments) is what `roundel top` prints, once no node is too slow to be counted."""
    def whole(arguments):
        output = roundel("top", *arguments).stdout
        return not re.search(r'does not answer|"silent_nodes":\["', output) and output

    return lambda *arguments: wait_until(lambda: whole(arguments), "every node's load")


def throttle_writes(stub, table, item):
    """Overdraws a small rate by minutes' worth, and returns once a write has been refused."""
    def refused():
        try:
            put(stub, table, item | {"padding": os.urandom(390_000)})
        except grpc.RpcError as error:
            assert error_detail(error).name == "ProvisionedThroughputExceededException"
            return True
        return False

    wait_until(refused, "a throttled write")


@pytest.fixture
def throttled(stub):
    """A table whose writes are throttled. Its reads are not, though they have findings."""
    table = create_table(stub, throughput=provisioned(1000, 1))
    for _ in range(25):
        stub.GetItem(api.GetItemRequest(table_name=table, key=to_item({"pk": "missing"}),
                                        consistent_read=True))
    throttle_writes(stub, table, {"pk": "hot"})
    return table


@pytest.fixture
def hostile(stub):
    """A table with each HOSTILE text as a key, and with markup for the key's name."""
    table = create_table(stub, f"{MARKUP}:S")
    for text in HOSTILE:
        put_hostile(stub, table, text)
    return table


def put_hostile(stub, table, text):
    put(stub, table, {MARKUP: text, "__proto__": {text: [text]}, "\u202econstructor": 1})


def alter_cluster(page, server, script):
    """Opens the overview, with `script` run on the `body` of each DescribeCluster answer."""
    page.open(server, "items/none")
    page.expect_among(".notice.bad", "no such table")
    page.driver.execute_script("""
        const real = fetch;
        window.fetch = async (url, options) => {
          const body = await (await real(url, options)).json();
          if (body.ring) { %s }
          return Response.json(body);
        };""" % script)
    page.click("a", "Tables")


def sector_turns(page):
    """How much of the circle each sector of the ring covers."""
    return page.evaluate("""[...document.querySelectorAll(".sector .leader")].map((path) => {
        const { x, y } = path.getPointAtLength(0);
        return path.getTotalLength() / (2 * Math.PI * Math.hypot(x, y));
      })""")


# The pages


def test_the_ring_shows_leaders_and_a_lost_node(page, make_cluster):
    cluster = make_cluster(routers=1, router_flags=("--console", reserve_address()),
                           zones=(MARKUP[:26], "b", "c"))
    page.open(cluster.routers[0])
    page.expect(".disc text", "1", "2", "3")
    page.wait(".sector title", lambda titles: len(titles) == 4 and all(
        "healthy, led by 127.0.0.1:" in title for title in titles))
    page.expect_among(".cluster td", MARKUP[:26])
    page.expect_among(".empty", "There are no tables yet")

    cluster.run("table", "create", "orders", "--hash", "pk:S")
    page.expect("#tables .badge", "idle")

    cluster.nodes[0].kill()
    page.expect_among(".disc.bad title", cluster.nodes[0].address)
    page.expect_among(".cluster dd", "2 of 3")
    page.expect_among(".cluster figcaption span", "under-replicated")
    page.expect_among(".notice.warn", f"No answer from {cluster.nodes[0].address}")
    page.click("#tables a", "unknown")
    page.expect(".verdict h2", "Whether it is throttled is not known")


def test_the_ring_shows_moves(page, dev):
    """A real move is over too soon, so one is added to the router's answers."""
    alter_cluster(page, dev, """
        const [node] = body.nodes;
        body.nodes = [node, { ...node, id: "7", address: "new:1" }];
        body.moves = [{ partition: body.ring[0].id, from: node.id, to: "7" }];""")
    page.expect(".moves li", "Partition 1 moves from 1 to 2")
    page.expect("path.move, path.moving", "", "")


def test_a_split_shows_with_sizes_and_loads(page, make_cluster):
    cluster = make_cluster(routers=1, router_flags=("--console", reserve_address()),
                           init_flags=("--partitions", 2, "--no-auto-split"))
    cluster.run("split", 1)
    page.open(cluster.routers[0])
    page.click("summary", "Partitions")
    page.expect("#partitions td:nth-child(1)", "1", "3", "2")
    page.expect("#partitions td:nth-child(6)", "25%", "25%", "50%")
    page.expect("#partitions td:nth-child(9)", "–", "1", "–")
    assert sector_turns(page) == pytest.approx([0.25, 0.25, 0.5], abs=0.005)

    def shows_load():
        cluster.run("bench", "--workload", "put", "--keys", 1, "--value-bytes", 2048,
                    "--rate", 100, "--seconds", 1)
        return all({*page.texts(f"{grid} td:nth-child(8)")} - {"0", "–"}
                   for grid in (".cluster", "#partitions"))

    wait_until(shows_load, "the load of a node and of a partition")
    page.expect(".cluster td:nth-child(7)", "2 KiB", "2 KiB", "2 KiB")
    page.fill(partition_order="size")
    page.expect("#partitions td:nth-child(7)", "2 KiB", "0 B", "0 B")


def test_the_ring_shows_one_token_among_thousands_of_partitions(page, dev):
    """Half of the ring is one partition. The last of the others has one token, and is busy."""
    alter_cluster(page, dev, """
        const firsts = [0n, ...Array.from({ length: 4096 }, (_, i) => BigInt(4096 + i) << 51n),
                        2n ** 64n - 1n, 2n ** 64n];
        body.ring = firsts.slice(0, -1).map((first, i) => ({
          ...body.ring[0], id: `${5000 - i}`, bytes: "0", unitsPerSecond: "0",
          firstToken: `${first}`, lastToken: `${firsts[i + 1] - 1n}`,
        }));
        body.ring[100].splittingOff = "5001";
        body.ring[200].leader = "0";
        body.ring[4097].unitsPerSecond = "9000";""")
    page.expect(".splits li", "Partition 4900 splits off partition 5001")
    page.expect("path.splitting, path.bad", "", "")
    page.expect_among(".sector title", "Partition 4800: unavailable")
    assert "9,000 units/s" in page.texts(".sector title")[-1]
    turns = sector_turns(page)
    assert len(turns) <= 256 and min(turns) > 0.002
    assert turns[0] == pytest.approx(0.5, abs=0.01)

    page.click("summary", "Partitions")
    page.expect_among("#partitions .empty", "And 3,842 more")
    page.fill(partition_order="load")
    page.expect("#partitions tr:first-child td:is(:nth-child(1), :nth-child(6))", "903", "one")


def test_a_throttled_table_says_why(page, dev, throttled):
    page.open(dev)
    page.click("a.name", throttled)
    page.expect(".verdict h2", "Why it is throttled")
    causes = page.wait(".verdict li")
    assert "demand passed the provisioned rate, now 1 a second" in causes[0]
    assert not any("read" in cause for cause in causes)
    page.expect_among("#read .findings li", "100% of the read units pay for rounding")
    page.expect("#write .datum", "hot")
    page.wait("#write svg .limit")
    page.wait("#write svg .consumed .line")
    page.wait("#write svg .throttled .line")


def test_a_starved_index_is_named_on_its_tables_page(page, dev, stub):
    index = api.Index(index_name="by_kind", kind=api.INDEX_KIND_GLOBAL,
                      partition_key=[api.KeyAttribute(name="kind", type=api.KEY_TYPE_STRING)],
                      throughput=provisioned(1, 1))
    table = create_table(stub, throughput=provisioned(1000, 40_000), indexes=[index])
    throttle_writes(stub, table, {"pk": "a", "kind": "b"})
    page.open(dev)
    page.expect_among(f"#tables a[href='#/table/{table}']", "throttled by an index")
    page.open(dev, f"table/{table}")
    page.expect(".pills a", "Table throttled", "Index by_kind throttled")
    page.expect(".verdict li", "Writes were throttled for want of capacity in the index by_kind.")
    page.click(".pills a", "Index by_kind throttled")
    page.expect_among(".verdict li", "writes to its table are throttled too")


def test_hostile_hot_keys_stay_text_and_lead_to_their_items(page, dev, stub, hostile):
    page.open(dev, f"table/{hostile}")
    for text, shown in HOSTILE.items():
        put_hostile(stub, hostile, text)  # A key stays hot for only half a minute.
        page.wait("#write .datum")
        assert page.texts("main img, main script") == []
        page.click("#write a.datum", shown)
        page.expect("#items td:nth-child(2)", shown)
        page.click(".tabs a", "Capacity")


def test_a_hot_keys_link_outlasts_the_throttle_and_gives_way_to_another_key(page, dev, stub):
    table = create_table(stub, throughput=provisioned(1, 40_000))
    put(stub, table, {"pk": "hot", "padding": bytes(390_000)})
    put(stub, table, {"pk": "cold"})

    def throttled_read():
        try:
            stub.GetItem(api.GetItemRequest(table_name=table, key=to_item({"pk": "hot"}),
                                            consistent_read=True))
        except grpc.RpcError:
            return True
        return False

    wait_until(throttled_read, "a throttled read")
    page.open(dev, f"table/{table}")
    page.click("#read a.datum", "hot")
    page.expect("#items .notice", "The table is throttled. Trying again…")
    stub.UpdateTable(api.UpdateTableRequest(
        table_name=table, throughput=api.Throughput(billing_mode=api.BILLING_MODE_ON_DEMAND)))
    page.expect("#items td:nth-child(2)", "hot")

    page.fill(partition="cold")
    page.expect("#items td:nth-child(2)", "cold")
    assert page.evaluate("location.hash") == f"#/items/{table}?key.pk=cold"


# The guards


def fetch(server, method, path, headers=None, body=None):
    address = console_address(server)
    with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request(method, path, body,
                           {"Content-Type": "application/json"} | (headers or {}))
        response = connection.getresponse()
        response.read()
        return response


@pytest.mark.parametrize("headers, status", [
    ({}, 200),
    ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ({"Host": "[::1]:1", "Origin": "https://[::1]:1"}, 200),
    ({"Host": "rebound.test:1", "Origin": "http://rebound.test:1"}, 421),
    ({"Host": "127.0.0.1.rebound.test"}, 421),
    ({"Origin": "http://other.test"}, 403),
    ({"Origin": "null"}, 403),
    ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
    ({"Sec-Fetch-Site": "cross-site"}, 403),
    ({"Content-Type": "text/plain"}, 415),
])
def test_only_the_consoles_own_pages_may_call_it(dev, headers, status):
    assert fetch(dev, "POST", "/api/DescribeLoad", headers, "{}").status == status


class BlankPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_cannot_make_a_browser_write(page, dev, stub, owned):
    table = create_table(stub)
    put(stub, table, {"pk": "a"})
    statement = f"DELETE FROM {table} WHERE pk = 'a'"
    site = owned(http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPage))
    threading.Thread(target=site.serve_forever, args=(0.01,)).start()
    try:
        page.driver.get(f"http://127.0.0.1:{site.server_port}/")
    finally:
        site.shutdown()

    # The form's "=" falls inside a string, so that its body is JSON too.
    outcomes = page.driver.execute_script("""
        const [url, Statement] = arguments;
        const body = JSON.stringify({ Statement });
        const sent = (options) =>
          fetch(url, { method: "POST", body, ...options }).then(() => "answered", () => "failed");
        const headers = { "Content-Type": "application/json" };
        document.body.innerHTML = `<iframe name=f></iframe>
          <form method=post enctype=text/plain target=f action=${url}><input value='"}'></form>`;
        document.querySelector("input").name = `${body.slice(0, -1)}, "x": "`;
        const frame = document.querySelector("iframe");
        const posted = new Promise((resolve) => { frame.onload = resolve; });
        document.forms[0].submit();
        return Promise.all([sent({ headers }), sent({ headers, mode: "no-cors" }),
                            posted.then(() => "posted")]);
        """, f"http://{console_address(dev)}/api/ExecuteStatement", statement)
    assert outcomes == ["failed", "failed", "posted"]
    page.driver.get_log("browser")  # The browser's complaints about those.

    for text in (statement, f"/* SELECT */ {statement}"):
        page.open(dev, f"partiql/{table}?{urllib.parse.urlencode({'statement': text})}")
        page.expect("#items", "Run a statement to see its result.")
        assert (page.value("statement"), page.texts("dialog")) == (text, [])
    assert items_of(stub, table) == [{"pk": "a"}]


def test_a_write_that_the_browser_sends_twice_takes_effect_once(dev, stub):
    table = create_table(stub)
    put(stub, table, {"pk": "a", "n": 0})
    body = json.dumps({"Statement": f"UPDATE {table} SET n = n + 1 WHERE pk = 'a'"})
    for request_id in "112":
        headers = {"X-Request-Id": f"{table}-{request_id}"}
        assert fetch(dev, "POST", "/api/ExecuteStatement", headers, body).status == 200
    assert items_of(stub, table) == [{"pk": "a", "n": 2}]


@pytest.mark.parametrize("method, path, body, status", [
    ("GET", "/", None, 200),
    ("GET", "/health", None, 200),
    ("GET", "/../CMakeLists.txt", None, 404),
    ("POST", "/", "{}", 405),
    ("GET", "/api/DescribeLoad", None, 405),
    ("OPTIONS", "/api/Scan", None, 405),
    ("POST", "/api/CreateKey", "{}", 404),
    ("POST", "/api/DescribeLoad", "[", 400),
    pytest.param("POST", "/api/CreateTable", " " * 70_000, 413, id="too-large"),
])
def test_every_answer_forbids_other_sources(dev, method, path, body, status):
    response = fetch(dev, method, path, body=body)
    assert response.status == status
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "Access-Control-Allow-Origin" not in response.headers


# The figures


def test_units_rounding_scans_and_hot_keys(stub):
    table = create_table(stub)
    for key in "aaab":
        put(stub, table, {"pk": key, "v": "x" * 252})  # A quarter of a unit.
    stub.GetItem(api.GetItemRequest(table_name=table, key=to_item({"pk": "b"}),
                                    consistent_read=True))

    [load] = load_of(stub, table)
    assert (load.write.units, load.write.rounding_share) == (4, 0.75)
    assert (load.read.units, load.read.rounding_share, load.read.scan_share) == (1, 0.75, 0)
    assert [(key.key, key.units, key.share) for key in load.write.hot_keys] == [
        (to_item({"pk": "a"}), 3, 0.75), (to_item({"pk": "b"}), 1, 0.25)]
    assert not load.write.HasField("reserve") and not load.write.findings

    scan = stub.Scan(api.ScanRequest(table_name=table, consistent_read=True))
    units = scan.consumed_capacity.units
    [load] = load_of(stub, table)
    assert (load.read.units, load.read.scan_share) == (1 + units, units / (1 + units))

    # In steps of two seconds, without the one under way.
    wait_until(lambda: 2 * sum(load_of(stub, table)[0].write.units_history) == 4, "the history")


@pytest.mark.parametrize("kind, value, kept", [
    ("N", -125, -125),
    ("B", b"\x00\xff", b"\x00\xff"),
    ("S", "€" * 100, "€" * 42),
    ("B", b"a" + bytes(200), b"a" + bytes(63)),
], ids=["number", "binary", "long string", "long binary"])
def test_a_hot_key_is_whole_or_its_start(stub, kind, value, kept):
    table = create_table(stub, f"pk:{kind}")
    put(stub, table, {"pk": value})
    [key] = load_of(stub, table)[0].write.hot_keys
    assert (key.key, key.truncated) == (to_item({"pk": kept}), kept != value)


def test_a_missing_table_has_no_load(stub):
    with fails("ResourceNotFoundException"):
        load_of(stub, "missing")


# roundel top


def test_top_says_first_why_a_table_is_throttled(top, throttled):
    assert re.search(rf'^{throttled} +write +1 .* 100% {{"pk":"hot"}}$', top(), re.MULTILINE)
    _, findings, writes, reads = top(throttled).split("\n\n")
    assert "throttled in the last minute" in findings.splitlines()[0]
    assert writes.startswith(f"{throttled} writes") and reads.startswith(f"{throttled} reads")

    [table] = json.loads(top(throttled, "--json"))["tables"]
    assert (table["write"]["throttled_requests"], table["read"]["throttled_requests"]) == (1, 0)
    assert table["write"]["hot_keys"][0]["key"] == {"pk": "hot"}
    assert len(table["write"]["units_history"]) == 150


def test_top_escapes_hostile_keys(top, hostile):
    report = top(hostile)
    assert all(line.isprintable() for line in report.split("\n"))
    assert all(shown in report for shown in HOSTILE.values())

    [table] = json.loads(top(hostile, "--json"))["tables"]
    assert {key["key"][MARKUP] for key in table["write"]["hot_keys"]} == set(HOSTILE)


def test_top_repaints_a_terminal_and_keeps_within_it(dev, throttled):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (10, 200))
    command = [BINARY, "top", throttled, "--interval", "0.05", "--endpoint", dev.address]
    with (open(ours, "rb", buffering=0) as terminal,
          subprocess.Popen(command, stdout=theirs, env=environment()) as process):
        os.close(theirs)
        output = bytearray()

        def whole_screens():
            assert select.select([terminal], [], [], PATIENCE)[0]
            output.extend(terminal.read(4096))
            return [screen for screen in output.split(b"\x1b[H")[:-1] if b"throttled in" in screen]

        try:
            screen = wait_until(whole_screens, "a screen that has been drawn over")[0]
        finally:
            process.terminate()
    assert b"--once prints it all" in screen and screen.count(b"\n") < 10
