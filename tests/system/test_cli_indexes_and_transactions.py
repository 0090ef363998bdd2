"""Indexes and transactions through the command line."""

import json

from harness import create_table


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_indexes_are_made_read_added_and_removed(roundel):
    name = "cli_plays"
    roundel(
        "table", "create", name, "--hash", "login:S", "--range", "started:N",
        "--read-units", 1000, "--write-units", 1000,
        "--global-index", "by_song,hash=song:S,keys-only,read-units=100,write-units=200",
        "--local-index", "by_length,range=seconds:N,include=song",
    )
    plays = [
        {"login": "a", "started": i, "song": f"s{i % 2}", "seconds": 9 - i, "city": "Porto"}
        for i in range(4)
    ]
    roundel("put", name, stdin="".join(map(json.dumps, plays)))

    def read(*arguments):
        return objects(roundel(*arguments, "--all", "--limit", 1))

    def only(attributes, items):
        return [{name: item[name] for name in attributes.split()} for item in items]

    by_song = read("query", name, '{"song": "s1"}', "--index", "by_song")
    by_song.sort(key=lambda play: play["started"])
    assert by_song == only("login started song", plays[1::2])
    by_length = read("scan", name, "--index", "by_length", "--consistent")
    assert by_length == only("login started song seconds", plays[::-1])

    def indexes():
        [table] = objects(roundel("table", "describe", name, "--json"))
        return {index["name"]: index for index in table["indexes"]}

    roundel("table", "update", name, "--index-units", "by_song,write-units=300")
    song = indexes()["by_song"]
    assert (song["read"]["provisioned"], song["write"]["provisioned"]) == (100, 300)
    assert "by_length (local, active)" in roundel("table", "describe", name).stdout

    added = "by_city,hash=city:S,hash=song:S,range=started:N,read-units=100,write-units=100"
    roundel("table", "update", name, "--add-index", added, "--wait")
    city = indexes()["by_city"]
    assert (city["state"], city["hash"]) == ("active", ["city:S", "song:S"])
    by_city = read("query", name, '{"city": "Porto", "song": "s0"}', "--index", "by_city")
    assert by_city == plays[::2]

    roundel("table", "update", name, "--remove-index", "by_song", "--wait")
    assert indexes().keys() == {"by_length", "by_city"}


def test_deletion_protection_holds_until_it_is_turned_off(roundel):
    name = "cli_protected"
    roundel("table", "create", name, "--hash", "pk:S", "--deletion-protection", "on")
    assert "protect" in roundel("table", "delete", name, check=False).stderr
    roundel("table", "update", name, "--deletion-protection", "off")
    roundel("table", "delete", name)


def test_a_transaction_happens_once_or_says_what_stood_in_its_way(roundel, stub):
    table = create_table(stub)
    roundel("put", table, stdin='{"pk": "a", "n": 10} {"pk": "gone"} {"pk": "guard"}')
    actions = [json.dumps({"table": table} | action) for action in [
        {"put": {"pk": "b", "tags": {"$set": [1]}}},
        {"update": {"pk": "a"}, "expression": "SET #n = #n - :n", "condition": "#n >= :n",
         "names": {"#n": "n"}, "values": {":n": 7}},
        {"delete": {"pk": "gone"}},
        {"check": {"pk": "guard"}, "condition": "attribute_exists(pk)"},
    ]]
    gets = [json.dumps({"table": table, "key": {"pk": key}}) for key in ("a", "gone", "b")]
    after = [{"pk": "a", "n": 3}, None, {"pk": "b", "tags": {"$set": [1]}}]

    roundel("transact", "write", *actions, "--request-id", table)
    again = roundel("transact", "write", "--request-id", table, stdin="\n".join(actions))
    assert "already" in again.stderr
    assert objects(roundel("transact", "get", *gets)) == after

    failed = roundel("transact", "write", *actions, "--return-on-failure", check=False)
    assert failed.returncode == 1 and objects(failed) == after[:1]
    assert "action 2: " in failed.stderr and "action 1: " not in failed.stderr
    assert "TransactionCanceledException" in failed.stderr
    assert objects(roundel("transact", "get", stdin=" ".join(gets))) == after
