"""The console's pages that read and change tables, in headless Chromium."""

import csv
import json
import re
import urllib.parse
from decimal import Decimal

import pytest

from browser import (EVERYTHING, HOSTILE, KEYS, MARKUP, SORT_KEYS, describe, edit, items_of, place,
                     provisioned, put)
from harness import api, create_table, fails, to_item
from local_cluster import wait_until

# Values that a careless editor would change.
DELICATE = {
    "digits": 10**38 - 1,
    "tiny": Decimal("1.0000000000000000000000000000000000001E-100"),
    "binary": bytes(range(256)),
    "sets": [{"", "1"}, {10**37 + 1, Decimal("0.1")}, {b"", b"\xff"}],
    "strings": ["", " a\r\nb\t", "1", "null", "\\n", "\U0001f600\ufeff", *HOSTILE],
    "tags": [{"$set": [1]}, {"$binary": "aGk="}, {"$$set": None}, {}, []],
    "__proto__": {"constructor": True, "toJSON": None, "a.b": False, "10": 1, "9": 2},
    MARKUP: "=1+1",
}


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {b"bottom"}


def put_all(stub, table, items):
    writes = [api.WriteRequest(table_name=table, put_item=to_item(item)) for item in items]
    for start in range(0, len(writes), 25):
        request = api.BatchWriteItemRequest(writes=writes[start:start + 25])
        assert not stub.BatchWriteItem(request).unprocessed


@pytest.fixture(scope="module")
def numbers(stub):
    """A table that no test changes. `n` goes up to 299 under the key a."""
    index = api.Index(index_name="by_rank", kind=api.INDEX_KIND_LOCAL,
                      partition_key=[api.KeyAttribute(name="pk", type=api.KEY_TYPE_STRING)],
                      sort_key=[api.KeyAttribute(name="rank", type=api.KEY_TYPE_NUMBER)])
    table = create_table(stub, "pk:S", "n:N", indexes=[index])
    put_all(stub, table, [
        {"pk": "a", "n": n, "rank": -n, "odd": n % 2 == 1, "tens": n // 10, "x.y": n % 150,
         "address": {"city": "Oslo" if n % 100 == 99 else "Rome", "lines": [str(n)]}}
        for n in range(300)])
    put(stub, table, {"pk": "b", "n": 10**37 + 1})
    return table


# Finding items


def test_the_address_has_the_query_and_the_page(page, dev, numbers):
    page.open(dev, f"items/{numbers}")
    page.expect_among("[role=status]", "Scan: 25 items")
    page.fill(source="by_rank", partition="a", sort_test="between", order="down", sort="-99",
              upper="-3", filter="odd", filter_value="true")
    first, second = (list(map(str, range(start, start - 50, -2)))[:25] for start in (-3, -53))
    page.expect(SORT_KEYS, *first)
    page.press("Next")
    page.expect(SORT_KEYS, *second[:24])
    shared = page.evaluate("location.hash")

    page.driver.refresh()
    page.expect(SORT_KEYS, *second[:24])
    assert list(map(page.value, ("source", "upper", "order", "filter"))) == [
        "by_rank", "-3", "down", "odd"]
    page.press("Previous")
    page.expect(SORT_KEYS, *first)
    page.fill(source="", partition="b", filter_value="", filter="")
    page.expect(SORT_KEYS, str(10**37 + 1))
    page.back()
    page.expect(SORT_KEYS, *first)

    page.open(dev, shared.removeprefix("#/"))
    page.expect(SORT_KEYS, *second[:24])
    page.press("First")
    page.expect(SORT_KEYS, *first)


def test_a_filter_follows_paths_finds_its_type_and_reads_on(page, dev, numbers):
    page.open(dev, f"items/{numbers}")
    page.fill(filter="address.city", filter_value="Oslo")
    page.expect(SORT_KEYS, "99", "199", "299")
    page.expect_among("[role=status]", "Scan: 3 items of 301 read")
    page.press("Add a filter")
    page.fill(filter="tens", filter_test=">", filter_value="9")
    page.expect(SORT_KEYS, "199", "299")
    page.fill(filter="address.lines[0]", filter_test="=", filter_value="199")
    page.expect(SORT_KEYS, "199")
    page.fill(filter=page.texts("#items th")[-1], filter_value="149")
    page.expect(SORT_KEYS, "299")
    page.fill(filter_value='"149"')
    page.expect("#items", "No item matches.")


def test_a_read_that_has_no_end_is_bounded(page, dev, numbers):
    """The router's answers are altered, to stand for a table of any size."""
    page.open(dev, f"items/{numbers}")
    page.wait(KEYS)
    page.driver.execute_script("""
        window.endless = { Items: [], ScannedCount: 1, ConsumedCapacity: { CapacityUnits: 1 },
                           LastEvaluatedKey: {} };
        window.fetch = async () => ({ status: 200, json: async () => endless });""")
    page.fill(filter="odd", filter_value="3")
    page.expect("#items", "Nothing matches so far. Next reads on.")
    page.expect("[role=status]", "Scan: 0 items of 20 read, for 20 units")
    page.evaluate("""endless.Items.push({ v: { S: "x".repeat(2 ** 23) } })""")
    page.press("Download")
    page.click("dialog button", "Save")
    page.expect_among("dialog .notice.bad", "There is more than 64 MiB, so nothing was saved.")


def test_nothing_that_is_asked_for_is_ignored(page, dev, numbers):
    page.open(dev, f"items/{numbers}")
    page.fill(partition="a", sort_test="between", upper="5")
    page.expect("#items", 'To test n with "between", give both bounds.')
    page.fill(sort="three", upper="4")
    page.expect("#items", "The key n takes a number, and three is none.")
    page.fill(partition="", sort="", order="down", upper="")
    page.expect_among("#items .notice.bad", "A scan has no order.")
    for parameters, problem in [
        ({"index": MARKUP}, f"The table has no index {MARKUP}."),
        ({"key_id": "a"}, "The address has key.id, which means nothing here."),
        ({"key_n": "1"}, "A query needs the whole partition key."),
        ({"filter": "a..b", "value": "1"}, "a..b is no path."),
        ({"filter": "odd"}, "The filter on odd needs a value."),
        ({"filter": "odd", "is": "size", "value": "1"}, "There is no test size."),
    ]:
        page.open(dev, place("items", numbers, **parameters))
        page.expect_among("#items .notice.bad", problem)


def test_keys_are_shown_whole_unlike_each_other_and_can_be_pasted(page, dev, stub):
    shown = HOSTILE | {"1": '"1"', '"1"': r'"\"1\""', " a": '" a"', "a\\n": r'"a\\n"',
                       "k" * 300 + "1": "k" * 300 + "1"}
    table = create_table(stub, f"{MARKUP}:S")
    put_all(stub, table, [{MARKUP: key, "__proto__": 1, "\u202econstructor": "1"} for key in shown])
    page.open(dev, f"items/{table}")
    page.wait(KEYS, lambda keys: sorted(keys) == sorted(shown.values()))
    page.expect("#items th .datum", MARKUP, "__proto__", r'"\u202econstructor"')
    page.expect("#items tr:first-child td:nth-child(n+3)", "1", '"1"')
    page.expect_among("label", MARKUP)
    assert page.evaluate("""[...document.querySelectorAll(arguments[0])]
        .every((key) => key.scrollWidth <= key.clientWidth)""", f"{KEYS} .datum")
    for text in shown.values():
        page.fill(partition=text)
        page.expect(KEYS, text)


def test_a_table_is_found_in_any_case(page, dev, stub):
    table = create_table(stub, table_name="Console-Mixed-Case")
    page.open(dev)
    page.type(find="console-MIXED")
    page.expect("a.name", table)
    page.fill(find="console-mixed-case")
    page.expect("#items", "There are no items.")


def test_what_is_shown_reads_back_and_other_text_is_refused(page, dev):
    """Seeded values survive being shown and read. Mangled text is read as JSON is, or refused."""
    page.open(dev, "new")
    faults = page.driver.execute_script(r"""
      return Promise.all([import("/values.js"), import("/parse.js")]).then(([values, parse]) => {
        let seed = 1;
        const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
        const any = (list) => list[below(list.length)];
        const some = (make) => Array.from({ length: 1 + below(3) }, make);
        const pieces = [...'"\\{}[],:. \n\0\u202e-e1a$', "$set", "$binary", "true", "__proto__"];
        const text = () => some(() => any(pieces)).join("");
        const scalars = { S: text, N: () => any(["0", "-1.5", "9".repeat(38)]),
                          B: () => btoa(below(999)) };
        const value = (depth) => {
          const [type, make] = any(Object.entries(scalars));
          const members = () => Object.fromEntries(some(() => [text(), value(depth - 1)]));
          return any([
            () => ({ [type]: make() }), () => ({ [`${type}S`]: some(make) }),
            () => ({ NULL: true }), () => ({ BOOL: false }),
            () => ({ L: some(() => value(depth - 1)) }), () => ({ M: members() }),
          ].slice(0, depth > 0 ? 6 : 4))();
        };
        const canonical = (v) => JSON.stringify(v, (_, part) =>
          (part.constructor === Object ? Object.entries(part).sort() : part));
        const outcome = (read) => { try { return read(); } catch (error) { return error; } };

        const faults = [];
        for (let i = 0; i < 3000; ++i) {
          const item = { [text()]: value(3) };
          const shown = values.itemText(item);
          if (canonical(parse.parseItem(shown)) !== canonical(item)) faults.push(shown);
          const S = text();
          if (parse.parseCell(values.cellText({ S }), "S").S !== S) faults.push(S);
          if (canonical(parse.parsePath(values.nameText(S))) !== canonical([S])) faults.push(S);

          const at = below(shown.length);
          const mangled = shown.slice(0, at) + text() + shown.slice(at + below(3));
          const [ours, json] = [parse.parseItem, JSON.parse].map((f) => outcome(() => f(mangled)));
          const right = !(ours instanceof Error) ? !(json instanceof Error) :
            (json instanceof Error ? /^Line/ : /\$set|\$binary|twice|an item/).test(ours.message);
          if (!right) faults.push(mangled);
        }
        return [...faults, outcome(() => parse.parseValue("[".repeat(1e6))).message];
      });""")
    assert faults == ["Line 1, column 36: lists and maps nest too deeply."]


# Changing items


def test_an_item_is_added_edited_copied_and_deleted_exactly(page, dev, stub):
    table = create_table(stub, "pk:S", "sk:B")
    page.open(dev, f"items/{table}")
    page.press("Add item")
    page.type(item='{"pk": "a",\n "sk": {"$binary": "AA=="}, }')
    page.press("Save")
    page.expect(".notice.bad", "Line 2, column 29: expected a name in double quotes.")
    edit(page, ", }", f', "n": {10**38 - 1}}}')
    page.press("Save")
    page.expect(".notice.good", "Added.")
    key = {"pk": "a", "sk": b"\0"}
    assert items_of(stub, table) == [key | {"n": 10**38 - 1}]

    delicate = DELICATE | key | {"deep": nested(32), "large": "\0" * 30_000}
    put(stub, table, delicate | {"note": "old", "spare": 1})
    page.driver.refresh()
    edit(page, '"note": "old"', '"note": "new"')
    edit(page, '"spare": 1', '"added": {"$set": [2]}')
    page.press("Save")
    page.expect("dialog td", "added", "absent", '{"$set": [2]}', "note", '"old"', '"new"',
                "spare", "1", "absent")
    page.agree("Save changes")
    page.expect(".notice.good", "Saved.")
    edited = delicate | {"note": "new", "added": {2}}
    assert items_of(stub, table) == [edited]

    page.press("Delete")
    page.click("dialog button", "Cancel")
    page.press("Reload")
    assert items_of(stub, table) == [edited]
    page.press("Delete")
    page.agree("Delete item")
    page.expect("#item-state .badge", "does not exist", "not saved")
    assert items_of(stub, table) == []
    page.press("Save")
    page.expect(".notice.good", "Added.")
    assert items_of(stub, table) == [edited]

    page.press("Copy to a new item")
    page.expect("h2", "New item")
    page.press("Save")
    page.expect(".notice.bad", "Nothing was saved: an item with this key exists already.")


def test_a_change_made_meanwhile_is_not_overwritten(page, dev, stub):
    table = create_table(stub)
    put(stub, table, {"pk": "a", "mine": 1, "theirs": 1})
    page.open(dev, place("item", table, key_pk="a"))
    edit(page, '"a"', '"b"')
    page.press("Save")
    page.expect_among(".notice.bad", "An item's key cannot be changed.")
    edit(page, '"b"', '"a"')
    edit(page, '"mine": 1', '"mine": 2')
    page.click(".tabs a", "Settings")
    page.back()

    theirs = {"pk": "a", "mine": MARKUP, "theirs": 2}
    put(stub, table, theirs)
    page.press("Save")
    page.agree("Save changes")
    page.expect(".notice.bad", "Nothing was done, because somebody changed this item meanwhile.")
    page.expect_among(".outcome td", MARKUP)
    assert items_of(stub, table) == [theirs]

    page.press("Go on from there, with my changes")
    put(stub, table, theirs | {"theirs": 3})
    page.press("Save")
    page.agree("Save changes")
    page.expect(".notice.good", "Saved.")
    assert items_of(stub, table) == [{"pk": "a", "mine": 2, "theirs": 3}]

    put(stub, table, {"pk": "a", "mine": 2, "theirs": 3, "new": 1})
    page.press("Delete")
    page.agree("Delete item")
    page.expect(".outcome td", "new", "absent", "1")
    assert len(items_of(stub, table)) == 1

    stub.DeleteItem(api.DeleteItemRequest(table_name=table, key=to_item({"pk": "a"})))
    edit(page, '"mine": 2', '"mine": 2, "more": 1')
    page.press("Save")
    page.agree("Save changes")
    page.expect_among(".notice.bad", "somebody deleted this item")
    assert items_of(stub, table) == []


def test_partiql_pages_its_reads_and_asks_before_a_write(page, dev, stub, numbers):
    page.open(dev, f"partiql/{numbers}")
    page.type(statement=f"select n from {numbers} where pk = ?", parameters='["a"]')
    page.press("Run")
    page.expect(KEYS, *map(str, range(25)))
    page.driver.refresh()
    page.press("Next")
    page.expect(KEYS, *map(str, range(25, 50)))

    table = create_table(stub)
    page.type(statement=f"INSERT INTO {table} VALUE {{'pk': ?}}", parameters=json.dumps([MARKUP]))
    page.press("Run")
    page.expect_among("dialog pre", MARKUP)
    assert items_of(stub, table) == []
    page.agree("Run it")
    page.expect("#items", "The statement has run.")
    page.press("Run")
    page.agree("Run it")
    page.expect("#items", "An item with this key exists already.")
    page.type(statement=f"DELETE FROM {table} WHERE pk = ? RETURNING ALL OLD *")
    page.press("Run")
    page.agree("Run it")
    page.press("Open")
    assert json.loads(page.wait("dialog pre")[0]) == {"pk": MARKUP}
    assert items_of(stub, table) == []


def test_downloads_have_every_result_and_import_again(page, dev, stub, roundel, numbers, tmp_path):
    def download(table, suffix, scope="all"):
        page.press("Download")
        page.type(scope=scope, format=suffix)
        page.click("dialog button", "Save")
        path = tmp_path / f"{table}.{suffix}"
        wait_until(lambda: path.exists() and path.stat().st_size, path.name)
        return path

    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.open(dev, place("items", numbers, filter="odd", value="true"))
    for suffix, scope, lines in (("jsonl", "all", 150), ("json", "page", 25)):
        assert len(download(numbers, suffix, scope).read_text().splitlines()) == lines

    formulas = ["=1+1", "+1", "-1", "@a", "\t=1", "\r=1", " =1", "'=1", "\uff1d1", 'a";=1,\n=2']
    items = [{"pk": "delicate"} | DELICATE]
    items += [{"pk": text, "=name": text, "zip": f"0{i}", "empty": "", "minus": -i, "a:N": True,
               "mixed": text if i % 2 else i, "bytes": b"\xf8"} for i, text in enumerate(formulas)]
    table = create_table(stub)
    put_all(stub, table, items)
    page.open(dev, f"items/{table}")
    for suffix in ("jsonl", "json", "csv"):
        path, copy = download(table, suffix), create_table(stub)
        roundel("import", copy, path)
        assert items_of(stub, copy) == items_of(stub, table)
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=name:S" in cells
    assert {cell for cell in cells if re.match(r" *[-=+@\t\r\uff1d]", cell)} == {
        str(-i) for i in range(1, len(formulas))}


# Tables


def test_a_table_and_its_indexes_are_created_and_deleted(page, dev, stub):
    table = "console-made"
    page.open(dev)
    page.press("Create table")
    page.press("Add a local index")
    page.type(index_name="by_rank", index_sort="rank", index_sort_type="KEY_TYPE_NUMBER")
    page.press("Add a global index")
    page.type(index_name="by_kind", index_partition="kind",
              index_projection="PROJECTION_TYPE_INCLUDE", index_included="a, b")
    page.fill(billing="BILLING_MODE_PROVISIONED", read_units="7", recovery="0",
              stream="STREAM_VIEW_KEYS_ONLY", partition=MARKUP, name=table)
    page.expect_among(".notice.bad", "does not have a range key")
    page.fill(sort_type="KEY_TYPE_BINARY", sort="sk")
    page.expect("#items", "There are no items.")
    made = describe(stub, table)
    assert (made.partition_key.name, made.sort_key.type) == (MARKUP, api.KEY_TYPE_BINARY)
    assert (made.throughput, made.latest_stream.view) == (
        provisioned(7, 100), api.STREAM_VIEW_KEYS_ONLY)

    page.click(".tabs a", "Settings")
    page.expect_among("#facts dd", f"{MARKUP} string")
    page.expect("#indexes td:is(:nth-child(2), :nth-child(6))",
                "local", "All attributes", "global", "a, b")
    page.fill(index_name="by_text", index_partition=f"{MARKUP}2")
    page.expect("#indexes td:nth-child(3)", "active", "active", "active")
    page.press("Delete")
    page.agree("Delete index", "by_kind")
    page.expect("#indexes a", "by_rank", "by_text")

    page.press("Turn off")
    page.agree("Turn off")
    page.expect("#stream p", "The stream is off.")
    page.press("Protect")
    page.press("Unprotect")
    page.agree("Unprotect")
    page.press("Delete table")
    page.agree("Delete table", table)
    page.wait(".sector")
    with fails("ResourceNotFoundException"):
        items_of(stub, table)


def test_the_stream_is_turned_on_and_watched(page, dev, stub):
    table = create_table(stub)
    page.open(dev, f"stream/{table}")
    page.click(".empty a", "Settings")
    page.press("Turn on")
    page.expect("#stream p", "The stream is on, with new and old items.")
    put(stub, table, {"pk": MARKUP, "v": "before"})
    page.click(".tabs a", "Stream")
    page.expect("#records", "No changes yet.")

    put(stub, table, {"pk": MARKUP, "v": MARKUP})
    page.expect("#records :is(.badge, a, del, ins)", "modify", MARKUP, "before", MARKUP)
    page.press("Pause")
    put(stub, table, {"pk": "deep", "v": nested(32)})
    page.expect("[role=status]", "live 2 records")
    page.expect("#records .badge", "modify")
    page.press("Resume")
    page.expect("#records a", "deep", MARKUP)
    page.click(".pills a", "From the oldest")
    page.expect("#records .badge", "insert", "modify", "insert")


def test_history_leads_to_an_old_version_a_restore_and_a_rewind(page, dev, stub):
    table = create_table(stub)
    page.open(dev, f"recovery/{table}")
    page.press("Turn on for 35 days")
    page.expect_among(".figures dd", "35 days")
    good = DELICATE | {"pk": MARKUP, "deep": nested(32)}
    put(stub, table, good)
    put(stub, table, good | {"digits": MARKUP})
    stub.DeleteItem(api.DeleteItemRequest(table_name=table, key=to_item({"pk": MARKUP})))
    page.fill(key=MARKUP)
    page.expect("#history :is(.badge, ins)", "deleted", MARKUP, "added", "did not exist")

    page.click("#history tr:nth-child(3) button", "Put in the editor")
    page.press("Save")
    page.expect(".notice.good", "Added.")
    assert items_of(stub, table) == [good]

    bad = page.wait("#history a", lambda times: len(times) == 4)[2]
    page.click("#history a", bad)
    page.press("Restore")
    page.click(".notice a", f"{table}-restored")
    page.expect("#facts .badge", "active")
    assert items_of(stub, f"{table}-restored") == [good | {"digits": MARKUP}]

    put(stub, table, {"pk": "later"})
    page.back()
    page.type(rewind_time="2027-02-30 10:00")
    page.press("Rewind")
    page.expect_among(".notice.bad", "Write the time in UTC")
    page.type(rewind_time=bad)
    page.press("Rewind")
    page.expect("dialog dd", "1", "0", "1", "0", "0")
    assert len(items_of(stub, table)) == 2
    page.agree("Rewind table", table)
    page.expect_among("#window .hint", "To undo the last rewind")
    wait_until(lambda: items_of(stub, table) == [good | {"digits": MARKUP}], "the rewind")

    stub.DeleteTable(api.DeleteTableRequest(table_name=table))
    page.expect_among("#window", "There is no such table.")
    page.type(restore_time="", target=f"{table}-undeleted")
    page.press("Restore")
    page.expect_among(".notice.good", "is being restored")


def test_no_page_is_wider_than_a_phone(page, dev, stub):
    long = "W" * 200
    table = create_table(stub, f"{long}:S", f"{MARKUP}:S", table_name=long, **EVERYTHING)
    put(stub, table, DELICATE | {long: long[:100]})
    key = urllib.parse.urlencode({f"key.{long}": long[:100], f"key.{MARKUP}": "=1+1"})
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 320, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    try:
        for address, last in [
            (f"table/{table}", "#write td"),  # First, as a key stays hot for only half a minute.
            ("", "a.name"), ("new", "[name=stream]"), (f"items/{table}", KEYS),
            (f"item/{table}?{key}", "#history td"), (f"stream/{table}?from=oldest", "#records td"),
            (place("partiql", table, statement=f"SELECT * FROM {table}"), KEYS),
            (f"recovery/{table}", "[name=key]"), (f"settings/{table}", "#facts dd"),
        ]:
            page.open(dev, address)
            page.wait(last)
            page.expect("[role=alert] .empty")
            assert page.evaluate("""document.documentElement.scrollWidth -
                                    document.documentElement.clientWidth""") == 0, address
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
