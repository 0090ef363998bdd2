"""The commands that call a router, as a user at a shell meets them."""

import json
import shlex
from decimal import Decimal

import pytest

from harness import api, create_table, from_item, to_item
from local_cluster import reserve_address, run

DIGITS = "12345678901234567890123456789012345678"


@pytest.fixture
def table(stub):
    return create_table(stub)


def objects(result):
    return [json.loads(line, parse_float=Decimal) for line in result.stdout.splitlines()]


def complaint(result, status=1):
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    return line


def test_plain_json_means_what_the_manual_says(roundel, stub, table):
    roundel("put", table, """{
        "pk": "a", "whole": %s, "small": -0.%se-90, "text": "q\\"\\\\\\n\\u0001é😀",
        "blob": {"$binary": "AP8="}, "yes": true, "nothing": null, "list": [1, [], {}],
        "ss": {"$set": ["b", "a"]}, "ns": {"$set": [1.5, 2]}, "bs": {"$set": [{"$binary": ""}]},
        "escaped": {"$$set": [1]}, "pair": {"$set": 1, "other": 2}, "$set": 3
    }""" % (DIGITS, DIGITS))
    expected = {
        "pk": "a", "whole": Decimal(DIGITS), "small": Decimal(f"-0.{DIGITS}e-90"),
        "text": 'q"\\\n\x01é😀', "blob": b"\x00\xff", "yes": True, "nothing": None,
        "list": [1, [], {}], "ss": {"a", "b"}, "ns": {Decimal("1.5"), 2}, "bs": {b""},
        "escaped": {"$set": [1]}, "pair": {"$set": 1, "other": 2}, "$set": 3,
    }

    def stored(name):
        key = to_item({"pk": "a"})
        request = api.GetItemRequest(table_name=name, key=key, consistent_read=True)
        return from_item(stub.GetItem(request).item)

    assert stored(table) == expected
    printed = roundel("get", table, '{"pk": "a"}', "--consistent").stdout
    assert f'"whole":{DIGITS},' in printed
    copy = create_table(stub)
    roundel("put", copy, stdin=printed)
    assert stored(copy) == expected


def test_an_argument_may_be_an_empty_object(roundel, table):
    assert objects(roundel("scan", table, "--names", "{}")) == []


def test_writes_take_conditions_and_return_values(roundel, table):
    key = '{"pk": "a"}'
    add = ["update", table, key, "ADD #n :one", "--names", '{"#n": "n"}', "--values", '{":one": 1}']
    assert objects(roundel(*add)) == [{"pk": "a", "n": 1}]
    for _ in range(2):
        once = roundel(*add, "--request-id", table, "--return", "updated-new")
        assert objects(once) == [{"n": 2}]

    failed = roundel(
        "put", table, key, "--condition", "attribute_not_exists(pk)", "--return-on-failure",
        check=False,
    )
    assert failed.returncode == 1 and "ConditionalCheckFailedException" in failed.stderr
    assert objects(failed) == [{"pk": "a", "n": 2}]

    deleted = roundel("delete", table, key, "--return", "all-old", "--consumed")
    assert objects(deleted) == [{"pk": "a", "n": 2}]
    assert "consumed 1 write unit for 6 bytes" in deleted.stderr
    missing = roundel("get", table, key, "--consistent")
    assert not missing.stdout and "no item" in missing.stderr


def test_pages_are_followed_or_continued(roundel, stub):
    table = create_table(stub, "pk:S", "sk:N")
    items = [{"pk": "it's", "sk": i} for i in range(7)]
    roundel("put", table, stdin=" ".join(json.dumps(item, indent=1) for item in items))
    query = ["query", table, json.dumps({"pk": "it's"}), "--consistent"]

    page = roundel(*query, "--limit", 3)
    assert objects(page) == items[:3]
    rest = shlex.split(page.stderr.split("--all, or ")[1])
    assert objects(roundel(*query, *rest)) == items[3:]
    assert objects(roundel(*query, "--limit", 2, "--all", "--backward")) == items[::-1]
    assert objects(roundel(*query, "--limit", 2, "--all", "--offset", 3)) == items[3:]
    assert objects(roundel(
        "query", table, "pk = :p AND sk > :s", "--values", json.dumps({":p": "it's", ":s": 4}),
        "--projection", "sk", "--consistent",
    )) == [{"sk": 5}, {"sk": 6}]

    scan = ["scan", table, "--all", "--consistent", "--limit", 2]
    assert roundel(*scan, "--count", "--filter", "sk < :n", "--values", '{":n": 5}').stdout == "5\n"
    parts = [objects(roundel(*scan, "--segment", i, "--segments", 2)) for i in range(2)]
    assert parts[0] + parts[1] == items
    roundel("delete", table, stdin=roundel(*scan).stdout)
    assert not roundel(*scan).stdout


def test_a_table_is_created_described_changed_and_deleted(roundel):
    name = "cli_table"
    roundel("table", "create", name, "--hash", "a:b:S", "--range", "at:N",
            "--read-units", 10, "--write-units", 20)
    assert name in roundel("table", "list").stdout.split()
    assert "provisioned, 10 read and 20 write" in roundel("table", "describe", name).stdout

    def described():
        return objects(roundel("table", "describe", name, "--json"))[0]

    roundel("table", "update", name, "--write-units", 30)
    table = described()
    assert (table["hash"], table["range"], table["mode"]) == ("a:b:S", "at:N", "provisioned")
    assert (table["read"]["provisioned"], table["write"]["provisioned"]) == (10, 30)
    assert table["write"]["burst_reserve_max"] == 30 * 300
    roundel("table", "update", name, "--on-demand")
    assert described()["mode"] == "on-demand"

    roundel("table", "delete", name)
    assert name not in objects(roundel("table", "list", "--json"))[0]


def test_status_shows_the_nodes(roundel):
    [status] = objects(roundel("status", "--json"))
    assert [(node["state"], node["replicas"]) for node in status["nodes"]] == [
        ("up", status["partitions"])] * 3
    assert status["partitions"] >= 4 and status["unavailable"] == 0
    assert status["nodes"][0]["address"] in roundel("status").stdout


def test_variables_stand_for_flags_and_yield_to_them(dev):
    nobody = reserve_address()
    env = {"ROUNDEL_ENDPOINT": nobody, "ROUNDEL_JSON": "true", "ROUNDEL_PARTITIONS": "not ours"}
    assert objects(run("status", "--endpoint", dev.address, env=env))[0]["nodes"]
    line = complaint(run("status", env=env, check=False))
    assert nobody in line and "roundel dev" in line
    env["ROUNDEL_TIMEOUT"] = "soon"
    assert "ROUNDEL_TIMEOUT" in complaint(run("status", env=env, check=False), status=2)


@pytest.mark.parametrize("item, cause", [
    ("", "malformed JSON"),
    ("[1]", "expected a JSON object"),
    ('{"pk": "a"', "malformed JSON"),
    ('{"pk": "a"} {}', "more after"),
    ('{"pk": "a", "x": nul}', "malformed JSON"),
    ('{"pk": "a", "x": nullx}', "malformed JSON"),
    ('{"pk": "a", "x": [1,]}', "malformed JSON"),
    ('{"pk": "a", "x": 01}', "not a number"),
    ('{"pk": "a", "x": %s9}' % DIGITS, "38"),
    ('{"pk": "a", "pk": "b"}', "twice"),
    ('{"pk": "a", "x": {"$set": [1, "a"]}}', "$set takes"),
    ('{"pk": "a", "x": {"$set": [1, 1.0]}}', "duplicates"),
    ('{"pk": "a", "x": {"$binary": "?"}}', "base64"),
    ('{"pk": "a", "x": %s}' % ("[" * 200 + "]" * 200), "Nesting"),
    ('{"pk": 1}', "ValidationException"),
])
def test_a_bad_item_is_named_and_not_written(roundel, stub, table, item, cause):
    assert cause in complaint(roundel("put", table, item, check=False))
    assert not stub.Scan(api.ScanRequest(table_name=table, consistent_read=True)).items


def test_bad_input_stops_at_its_line(roundel, table):
    text = '{"pk": "a"}\n\n{"pk": oops}\n{"pk": "c"}\n'
    assert "line 3" in complaint(roundel("put", table, stdin=text, check=False))
    assert objects(roundel("scan", table, "--all", "--consistent")) == [{"pk": "a"}]


@pytest.mark.parametrize("command, status, cause", [
    ("frobnicate", 2, "frobnicate"),
    ("get", 2, "TABLE"),
    ("table create abc --hash id", 2, "id:S"),
    ("table create abc --hash id:X", 2, "S, N, B"),
    ("table create abc --hash id:S --read-units 1", 1, "both"),
    ("table update abc", 1, "nothing to change"),
    ("table describe no_such_table", 1, "ResourceNotFoundException"),
    ("table create abc --hash id:S --global-index hash=a:S", 2, "index's name"),
    ("table create abc --hash id:S --global-index abc,sort=a:S", 2, "range="),
    ("table update abc --add-index abc,hash=a:S,keys-only,include=b", 2, "not both"),
    ("table update abc --index-units abc", 2, "write-units=50"),
    ('transact write {"table":1}', 1, 'action 1: "table": it takes a string'),
    ('transact write {"put":{},"delete":{}}', 1, "one of put"),
    ('transact get {} {"put":{}}', 1, 'action 2: "put"'),
    ("scan abc --limit 0", 2, "--limit"),
    ("scan abc --segment 1", 1, "--segments"),
    ("scan \udcff", 2, "UTF-8"),
    ("status --endpoint http://127.0.0.1", 2, "scheme"),
    ("node --data-dir x --listen 127.0.0.1:0", 2, "--seeds"),
    ("dev --memory 1MiB", 2, "least"),
    ("dev --memory lots", 2, "512MiB"),
    ("dev --threads 0", 2, "--threads"),
    ("dev --wait-for-indexes=perhaps", 2, "--wait-for-indexes"),
])
def test_bad_usage_gets_one_line(roundel, command, status, cause):
    assert cause in complaint(roundel(*command.split(), check=False), status)


def test_every_command_has_help():
    assert run("--version").stdout.startswith("roundel 0.")
    commands = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in commands.splitlines()]
    assert {"dev", "node", "init", "router", "table", "bench"} <= set(names)
    for name in names:
        assert f"Usage: roundel {name}" in run(name, "--help").stdout
