"""The console in headless Chromium, the figures behind it, and `roundel top`."""

import contextlib
import http.client
import json
import os
import pty
import re
import select
import subprocess
import termios

import grpc
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import api, create_table, error_detail, fails, to_item
from local_cluster import BINARY, PATIENCE, environment, reserve_address, run, wait_until
from secure_harness import Key

MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script>"
# Each text, and how it is shown.
HOSTILE = {
    MARKUP: MARKUP,
    "javascript:alert(3)//?a=b&c#d%20+": "javascript:alert(3)//?a=b&c#d%20+",
    "\x1b[2J\x07\x00\x9b\u202eexe": r"\u001b[2J\u0007\u0000\u009b\u202eexe",
    "two\nlines": r"two\nlines",
}


def console_address(server):
    return re.search(r"console on http://([^\s,]+)", server.output())[1]


def put(stub, table, item):
    stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(item)))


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


def provisioned(read_units, write_units):
    return api.Throughput(billing_mode=api.BILLING_MODE_PROVISIONED, read_units=read_units,
                          write_units=write_units)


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


class Page:
    """Whatever reads the page waits for it, as it is drawn and redrawn in its own time."""

    def __init__(self, driver):
        self.driver = driver
        self.origin = None

    def open(self, server, place=""):
        self.origin = f"http://{console_address(server)}/"
        self.driver.get(f"{self.origin}#/{place}")

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def wait(self, selector, holds=bool):
        """Returns the texts of what `selector` finds, once `holds` accepts them."""
        try:
            return wait_until(lambda: holds(texts := self.texts(selector)) and texts, selector)
        except TimeoutError:
            pytest.fail(f"{selector} has {self.texts(selector)}, in {self.texts('main')}")

    def expect(self, selector, *texts):
        self.wait(selector, lambda shown: shown == list(texts))

    def expect_among(self, selector, part):
        self.wait(selector, lambda shown: any(part in text for text in shown))

    def click(self, selector, text):
        wait_until(lambda: self.evaluate(
            """[...document.querySelectorAll(arguments[0])]
                 .filter((e) => e.textContent === arguments[1]).slice(0, 1)
                 .map((e) => e.click()).length""", selector, text), f"{selector} with {text}")

    def fill(self, **fields):
        """Sets the form's fields, and presses Enter in the last."""
        for name, value in fields.items():
            selector = f"[name={name.replace('_', '-')}]"
            self.wait(selector)
            control = self.driver.find_element(By.CSS_SELECTOR, selector)
            self.driver.execute_script(
                """arguments[0].value = arguments[1];
                   arguments[0].dispatchEvent(new Event("change"))""", control, value)
        control.send_keys(Keys.ENTER)


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--disable-background-networking", "--disable-component-update",
                 "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--window-size=1280,900"):
        options.add_argument(flag)
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def page(chromium):
    """Its test fails if a script throws, breaks the content policy, or loads from elsewhere."""
    page = Page(chromium)
    yield page
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    chromium.get("about:blank")
    # The network's entries are for calls that the router refused.
    assert [entry for entry in chromium.get_log("browser") if entry["source"] != "network"] == []
    assert loaded and [url for url in loaded if not url.startswith(page.origin)] == []


def alter_cluster(page, server, script):
    """Opens the overview, with `script` run on the `body` of each DescribeCluster answer."""
    page.open(server, "items/none")
    page.expect_among(".notice.bad", "not found")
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

    cluster.nodes[0].kill()
    page.expect_among(".disc.bad title", cluster.nodes[0].address)
    page.expect_among(".cluster dd", "2 of 3")
    page.expect_among(".cluster figcaption span", "under-replicated")
    page.expect_among(".notice.warn", f"No answer from {cluster.nodes[0].address}")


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


def test_recovery_shows_its_window_and_its_space(page, dev, stub, roundel):
    table = create_table(stub)
    page.open(dev, f"recovery/{table}")
    page.expect(".empty code", f"roundel table update {table} --recovery 35d")
    roundel("table", "update", table, "--recovery", "36h")
    for value in "ab":
        put(stub, table, {"pk": "a", "v": value * 2000})
    page.expect_among(".figures dd", "36 hours")
    page.expect_among(".figures dd", "2 KiB")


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
    page.open(dev, f"table/{table}")
    page.expect(".verdict li", "Writes were throttled for want of capacity in the index by_kind.")
    page.click(".pills a", "Index by_kind throttled")
    page.expect_among(".verdict li", "writes to its table are throttled too")


def test_items_are_paged_queried_and_filtered(page, dev, stub):
    table = create_table(stub, "pk:S", "n:N")
    for n in range(30):
        put(stub, table, {"pk": "a", "n": n, "odd": n % 2 == 1})
    put(stub, table, {"pk": "b", "n": 10**37 + 1})
    numbers = "#items td:nth-child(3)"

    page.open(dev, f"items/{table}")
    page.expect_among("[role=status]", "Scan, page 1: 25 items")
    first = page.texts(numbers)
    page.click("button", "Next")
    page.expect_among("[role=status]", "Scan, page 2: 6 items")
    assert sorted(map(int, first + page.texts(numbers))) == [*range(30), 10**37 + 1]
    page.click("button", "Previous")
    page.expect(numbers, *first)

    page.fill(partition="a", sort_test="between", order="down", sort="3", upper="6")
    page.expect(numbers, "6", "5", "4", "3")
    page.fill(filter="odd", filter_type="BOOL", filter_value="true")
    page.expect(numbers, "5", "3")
    page.fill(sort="three")
    page.expect_among("#items .notice.bad", "three")


def test_hostile_items_stay_text(page, dev, hostile):
    page.open(dev, f"items/{hostile}")
    page.wait("#items td:nth-child(2)", lambda keys: sorted(keys) == sorted(HOSTILE.values()))
    page.expect("#items th .datum", MARKUP, "__proto__", r"\u202econstructor")
    page.expect_among("label", MARKUP)

    page.fill(partition=MARKUP)
    page.expect("#items td:nth-child(2)", MARKUP)
    page.click("button", "Open")
    assert json.loads(page.wait("dialog pre")[0]) == {
        MARKUP: MARKUP, "__proto__": {MARKUP: [MARKUP]}, "\u202econstructor": 1}
    assert page.texts("main img, main script") == []


def test_hostile_hot_keys_stay_text_and_lead_to_their_items(page, dev, stub, hostile):
    page.open(dev, f"table/{hostile}")
    for text, shown in HOSTILE.items():
        put_hostile(stub, hostile, text)  # A key stays hot for only half a minute.
        page.wait("#write .datum")
        assert page.texts("main img, main script") == []
        page.click("#write a.datum", shown)
        page.expect("#items td:nth-child(2)", shown)
        page.click(".tabs a", "Capacity")


def test_signing_in_and_out(page, make_dev):
    server = make_dev()

    def roundel(*arguments):
        return run(*arguments, "--endpoint", server.address).stdout

    for table in ("shop-orders", "bank-accounts"):
        roundel("table", "create", table, "--hash", "pk:S")
    admin = Key.parse(roundel("key", "create", "--role", "admin"))
    key = Key.parse(
        roundel("key", "create", "--role", "read-only", "--prefix", "shop-", *admin.flags))

    page.open(server)
    page.fill(id=key.id, secret="wrong")
    page.wait(".sign-in .notice.bad")
    page.fill(secret=key.secret)
    page.expect("a.name", "shop-orders")
    page.wait(".sector")
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]

    page.click("button", "Sign out")
    page.expect("h1", "Sign in")
    assert page.evaluate("sessionStorage.length") == 0

    page.fill(id=key.id, secret=key.secret)
    page.expect("a.name", "shop-orders")
    roundel("key", "revoke", key.id, *admin.flags)
    page.wait(".sign-in .notice.bad")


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


@pytest.mark.parametrize("method, path, body, status", [
    ("GET", "/", None, 200),
    ("GET", "/health", None, 200),
    ("GET", "/../CMakeLists.txt", None, 404),
    ("POST", "/", "{}", 405),
    ("GET", "/api/DescribeLoad", None, 405),
    ("OPTIONS", "/api/Scan", None, 405),
    ("POST", "/api/PutItem", "{}", 404),
    ("POST", "/api/DescribeLoad", "[", 400),
    pytest.param("POST", "/api/Scan", " " * 70_000, 413, id="too-large"),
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
