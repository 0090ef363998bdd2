"""PartiQL through both doors, and `roundel sql`."""

import itertools
import json
import os
import pty
import subprocess

import grpc
import pytest

from harness import api, create_table, fails, from_item, to_value
from http_harness import LossyProxy, boto_client, call, request
from local_cluster import BINARY, PATIENCE, environment

MALFORMED = "Statement wasn't well formed, can't be processed: "


class Table:
    """Runs statements over gRPC. In their text, @ stands for the table."""

    def __init__(self, stub, name):
        self.stub, self.name = stub, name

    def text(self, text):
        return text.replace("@", f'"{self.name}"')

    def statement(self, text, *parameters, **options):
        return api.Statement(text=self.text(text), parameters=map(to_value, parameters),
                             **{"consistent_read": True, **options})

    def call(self, text, *parameters, consistent=True, **request):
        statement = self.statement(text, *parameters, consistent_read=consistent)
        return self.stub.ExecuteStatement(
            api.ExecuteStatementRequest(statement=statement, **request))

    def __call__(self, text, *parameters, **request):
        return [from_item(item) for item in self.call(text, *parameters, **request).items]

    def pages(self, text, **request):
        pages = [self.call(text, **request)]
        while pages[-1].next_token:
            assert len(pages) < 100
            pages.append(self.call(text, next_token=pages[-1].next_token, **request))
        return pages

    def batch(self, *texts, **request):
        return self.stub.BatchExecuteStatement(
            api.BatchExecuteStatementRequest(statements=map(self.statement, texts), **request))

    def transact(self, *texts, **request):
        return self.stub.ExecuteTransaction(
            api.ExecuteTransactionRequest(statements=map(self.statement, texts), **request))


def keys_in(page):
    return [item.attributes["pk"].s + item.attributes["sk"].n for item in page.items]


@pytest.fixture(scope="module")
def post(dev):
    """Calls the HTTP door directly, since Debian's SDK lacks some parameters."""
    return lambda operation, **body: call(dev, request(operation, body)).json


@pytest.fixture
def table(stub):
    return Table(stub, create_table(stub))


@pytest.fixture(scope="module")
def grid(stub, dev):
    """Items a1 to c4, which no test changes. Both indexes hold only keys, and the even items."""
    def schema(*names):
        return [{"AttributeName": name, "KeyType": role}
                for name, role in zip(names, ("HASH", "RANGE"))]

    def index(name, *keys):
        return [{"IndexName": name, "KeySchema": schema(*keys),
                 "Projection": {"ProjectionType": "KEYS_ONLY"}}]

    grid = Table(stub, "partiql_grid")
    boto_client(dev.http_address).create_table(
        TableName=grid.name, BillingMode="PAY_PER_REQUEST", KeySchema=schema("pk", "sk"),
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": kind}
                              for name, kind in {"pk": "S", "sk": "N", "tag": "S"}.items()],
        LocalSecondaryIndexes=index("near", "pk", "tag"),
        GlobalSecondaryIndexes=index("far", "tag", "pk"))
    for pk, sk in itertools.product("abc", range(1, 5)):
        tag = {} if sk % 2 else {"tag": f"t{6 - sk}"}
        grid("INSERT INTO @ VALUE ?", {"pk": pk, "sk": sk, "x": sk % 2, **tag})
    return grid


def test_literals_parameters_and_updates(table):
    table("""insert into @ value {'pk': 'it''s', 'n': -.5e1, 'yes': TRUE, 'none': null, 'b': ?,
             'l': [1, {'k': [7, 8]}], 'ss': <<'a', 'b'>>, 'ns': <<1>>, 'bs': <<?>>};""",
          b"\0", b"z")
    item = {"pk": "it's", "n": -5, "yes": True, "none": None, "b": b"\0", "l": [1, {"k": [7, 8]}],
            "ss": {"a", "b"}, "ns": {1}, "bs": {b"z"}}
    assert table("SELECT * FROM @") == [item]
    assert table("SELECT n, l[1].k[1], gone FROM @") == [{"n": -5, "k[1]": 8}]
    assert table("SELECT l[1]['k'] FROM @") == [{"k": [7, 8]}]
    for holds in ("none IS NULL", "gone IS MISSING", "n IS NOT NULL", "yes IS BOOL", "-6 < n",
                  "size(l) = 2", "contains(ss, 'a')", "begins_with(pk, 'x') = false",
                  "attribute_type(ns, 'NS')", "n NOT BETWEEN 0 AND 1", "n NOT IN (1, 2)"):
        assert table(f"SELECT * FROM @ WHERE {holds}") == [item], holds
        assert table(f"SELECT * FROM @ WHERE NOT {holds}") == [], holds

    assert table("""UPDATE @ SET n = n + 10 - ?, l = list_append([0], l) REMOVE yes, none
                    SET ss = set_add(ss, <<'c'>>) SET ns = SET_DELETE(ns, <<1>>)
                    WHERE pk = ? RETURNING MODIFIED NEW *""", 1, "it's") == [
        {"n": 4, "l": [0, *item["l"]], "ss": {"a", "b", "c"}}]
    assert table("FROM @ WHERE pk = 'it''s' SET n = 0 RETURNING MODIFIED OLD *") == [{"n": 4}]


def test_the_rest_of_a_where_clause_is_a_condition(table):
    table("INSERT INTO @ VALUE {'pk': 'a', 'n': 1}")
    with fails("DuplicateItemException") as failure:
        table("INSERT INTO @ VALUE {'pk': 'a'}")
    assert failure.code == grpc.StatusCode.ALREADY_EXISTS
    for text in ("UPDATE @ SET n = 2 WHERE pk = 'absent'", "DELETE FROM @ WHERE pk = 'a' AND n = 2",
                 "UPDATE @ SET n = 2 WHERE n > 1 AND pk = 'a'"):
        with fails("ConditionalCheckFailedException"):
            table(text)
    assert table("DELETE FROM @ WHERE pk = 'absent' AND n = 2 RETURNING ALL OLD *") == []
    assert table("DELETE FROM @ WHERE pk = 'a' AND n = 1 RETURNING ALL OLD *") == [
        {"pk": "a", "n": 1}]
    assert table("SELECT * FROM @") == []


# Each get or query of these small items costs one unit, and each item read counts against a limit.
@pytest.mark.parametrize("clauses, keys, units, read", [
    ("WHERE pk = 'b' AND sk = 2", "b2", 1, 1),
    ("WHERE pk = 'b' AND 2 < sk", "b3 b4", 1, 2),
    ("WHERE pk = 'b' AND sk > 1 AND sk <= 3 ORDER BY sk DESC", "b3 b2", 1, 2),
    ("WHERE pk = 'b' AND sk <> 2 AND x = 0", "b4", 1, 4),
    ("WHERE pk = 'b' AND sk IN [4, 9, 1]", "b1 b4", 3, 2),
    ("WHERE pk = 'b' AND (sk < 2 OR sk > 3)", "b1 b4", 2, 2),
    ("WHERE pk IN ['c', 'a'] AND sk >= 3 ORDER BY pk DESC", "c3 c4 a3 a4", 2, 4),
    ("WHERE (pk = 'c' AND sk = 1) OR (pk = 'a' AND x = 1)", "a1 a3 c1", 2, 5),
    ("WHERE pk = 'a' AND NOT sk = 1 OR pk = 'a' AND sk = 2", "a2 a3 a4", 1, 4),
    ("WHERE pk = 'a' AND pk = 'b'", "", 0, 0),
    ("WHERE pk = 'a' AND (x = 1 OR x = 2) ORDER BY sk DESC", "a3 a1", 1, 4),
    ("WHERE pk = 'a' AND x = 1 OR pk = 'a' AND x = 2", "a1 a3", 1, 4),
    ("WHERE pk = 'a' AND NOT sk = 1 AND x = 1", "a3", 1, 4),
    ("WHERE pk = 'a' AND (sk <> 1 OR x = 0)", "a2 a3 a4", 1, 4),
    (".near WHERE pk = 'a'", "a4 a2", 1, 2),
    (".near WHERE pk = 'a' AND begins_with(tag, 't4')", "a2", 1, 1),
])
def test_a_key_condition_reads_only_its_keys(grid, clauses, keys, units, read):
    text = f"SELECT * FROM @ {clauses}"
    [page] = grid.pages(text, limit=read + 1)
    assert (keys_in(page), page.consumed_capacity.units) == (keys.split(), units)
    for limit in (1, 2):
        pages = grid.pages(text, limit=limit)
        assert sum(map(keys_in, pages), []) == keys.split()
        assert max(len(page.items) for page in pages) <= limit


def test_pages_and_tokens(grid):
    pages = grid.pages("SELECT * FROM @ WHERE pk = 'a' AND sk BETWEEN 2 AND 3", limit=1)
    assert list(map(keys_in, pages)) == [["a2"], ["a3"]]
    scan = "SELECT pk, sk FROM @ WHERE pk = 'a' OR sk = 4"
    pages = grid.pages(scan, limit=5)
    assert (len(pages), sorted(sum(map(keys_in, pages), []))) == (3, "a1 a2 a3 a4 b4 c4".split())
    many = f"SELECT * FROM @ WHERE pk IN ['a', 'b'] AND sk IN {list(range(100))}"
    assert [len(page.items) for page in grid.pages(many)] == [4, 4]
    with fails("ValidationException", "NextToken does not match request"):
        grid("SELECT * FROM @", next_token=pages[0].next_token)
    with fails("ValidationException", "Invalid NextToken"):
        grid(scan, next_token=pages[0].next_token[:-4])


def test_the_work_for_each_item_is_bounded(grid):
    def any_of(count, test):
        return "SELECT * FROM @ WHERE " + " OR ".join([test] * count)

    assert grid(any_of(150, "x = 7")) == []
    for text in (any_of(151, "x = 7"), any_of(400, "x = 7"), any_of(101, "size(x) = 7")):
        with fails("ValidationException", "too many operators; operator count: 301"):
            grid(text)
    hundred = list(range(2, 102))
    assert grid(any_of(20, "x IN ?"), *[hundred] * 20) == []
    with fails("ValidationException", "more than 2000 values after IN"):
        grid(any_of(21, "x IN ?"), *[hundred] * 21)


def test_long_column_names_end_a_page(table):
    name = "n" * 100
    for start in range(0, 400, 25):
        table.batch(*(f"INSERT INTO @ VALUE {{'pk': '{pk}', '{name}': {[0] * 70}}}"
                      for pk in range(start, start + 25)))
    pages = table.pages(f"SELECT pk, {', '.join(f'{name}[{i}]' for i in range(70))} FROM @")
    assert max(page.ByteSize() for page in pages) < 1_300_000
    keys = [int(item.attributes["pk"].s) for page in pages for item in page.items]
    assert sorted(keys) == list(range(400))


def test_only_grpc_takes_a_limit_with_a_write(table, post):
    insert = "INSERT INTO @ VALUE {'pk': 'a'}"
    assert post("ExecuteStatement", Statement=table.text(insert), Limit=1)["message"] == (
        "Limit can only be used with a SELECT statement")
    assert table.call(insert, limit=1).wrote


def test_a_where_clause_sees_only_what_an_index_holds(grid):
    assert grid("SELECT * FROM @.far WHERE tag = 't2' AND pk > 'b'", consistent=False) == [
        {"tag": "t2", "pk": "c", "sk": 4}]
    assert grid("SELECT x FROM @.near WHERE pk = 'a'") == [{"x": 0}] * 2
    assert grid("SELECT * FROM @.near WHERE x = 0") == []
    assert len(grid("SELECT * FROM @.near WHERE x IS MISSING")) == 6


@pytest.mark.parametrize("text, message", [
    ("SLECT 1", MALFORMED + "Expected data manipulation"),
    ("SELECT * FROM @ WHERE", MALFORMED + "Unexpected term"),
    ("SELECT * FROM @ WHERE x = 1 AND", MALFORMED + "Missing right-hand side"),
    ("SELECT * FROM @ WHERE x = 1 e5", MALFORMED + "Unexpected token after expression"),
    ("SELECT * FROM @ WHERE x = 'open", MALFORMED + "Unclosed '"),
    ("SELECT * FROM @ WHERE x IS FOO", MALFORMED + "Expected type name"),
    ("SELECT * FROM @ WHERE x IS INT", "Unsupported data type for IS operator: IntegerType."),
    ("SELECT * FROM @ WHERE x IS NOT double precision", "IS operator: DoublePrecisionType."),
    ("SELECT * FROM @ WHERE x IS VARCHAR(8)", "IS operator: CharacterVaryingType."),
    ("SELECT * FROM @ WHERE x IS STRING(8)", MALFORMED + "Expected type name"),
    ("x IS INT8", "Unsupported operation: IsType"),
    ("SELECT a, a.b FROM @", "Two document paths overlap"),
    ('SELECT * FROM "arn:aws:dynamodb:us-east-1:123456789012:table/partiql_grid"', "pattern"),
    ("SELECT * FROM @ WHERE pk = 'a' AND x = 0 OR pk = 'a' AND x = 1 ORDER BY sk", "Overlapping"),
    ("SELECT * FROM @ WHERE pk = 'a' AND (NOT sk = 1 OR x = 0)", "Primary key attribute: sk"),
    ("SELECT * FROM @ t", "Aliasing is not supported"),
    ("SELECT * FROM @\n LIMIT 1", "Unsupported clause: LIMIT at 2:2:5"),
    ("SELECT COUNT(*) FROM @", "Unexpected path component at 1:8:5"),
    ("SELECT a.b, b FROM @", "Duplicate identifiers in select clause: b"),
    ("SELECT * FROM @ WHERE x = ?", "Number of parameters in request and statement don't match"),
    ("SELECT * FROM absent WHERE x < true", "operator or function: <, operand type: BOOL"),
    ("SELECT * FROM @ WHERE x + 1 = 2", "Unsupported operator in Condition Expression"),
    ("SELECT * FROM @ WHERE pk = 1", "should match its data type in table's schema: Key pk"),
    ("SELECT * FROM @ WHERE pk = 'a' AND (sk = 1 OR x = 1)", "Overlapping conditions"),
    (f"SELECT * FROM @ WHERE pk IN {list(map(str, range(51)))}", "Too many decomposed read"),
    (f"SELECT * FROM @ WHERE pk IN {list('abcdefghijk')} AND sk IN {list(range(100))}", "Too many"),
    ("SELECT * FROM @ WHERE x = 1 ORDER BY sk", "at least one non-optional hash key condition"),
    ("SELECT * FROM @ WHERE pk = 'a' ORDER BY x", "must be part of the primary key"),
    ("SELECT * FROM @ WHERE pk IN ['a', 'b'] ORDER BY sk", "Must have hash key in ORDER BY"),
    ("SELECT * FROM @.absent", "The table does not have the specified index"),
    ("SELECT * FROM @.far", "Strongly consistent read is not supported"),
    ("SELECT * FROM @.near WHERE pk = 'a' AND x = 1", "one or more filter attributes: [x]"),
    ("INSERT INTO @ VALUE {'pk': 'a'}", "Key attribute should be present in the item: Key sk"),
    ("INSERT INTO @ VALUE {'m': {'l': [1e126]}}", "supported range under root.l[0]"),
    ("INSERT INTO @ VALUE {'s': <<1, 'a'>>}", "Unsupported data type in Bag"),
    ("UPDATE @ SET x = 1 WHERE pk = 'a'", "mandatory equality on all key attributes"),
    ("UPDATE @ SET sk = 1 WHERE pk = 'a' AND sk = 1", "This attribute is part of the key"),
    ("UPDATE @ SET x = 1 REMOVE x", "Two document paths overlap"),
    ("UPDATE @ SET x = set_add(y, <<1>>)", "The first argument to SET_ADD must equal"),
    ("DELETE FROM @ WHERE pk = 'a' AND sk = 1 AND sk = 2", "Multiple conditions on same key sk"),
    ("DELETE FROM @.far", "This operation is not supported on an index"),
    ("DELETE FROM @ RETURNING ALL NEW *", "Only RETURNING ALL OLD * is allowed"),
    ("EXISTS(SELECT * FROM @)", "EXISTS can only be used in ExecuteTransaction"),
], ids=lambda text: text[:40])
def test_refusals(grid, text, message):
    with fails("ValidationException", message):
        grid(text)


def test_each_statement_of_a_batch_has_its_own_result(table, post):
    def batch(*statements):
        response = post("BatchExecuteStatement", ReturnConsumedCapacity="TOTAL", Statements=[
            {"Statement": table.text(text), **options} for text, options in statements])
        return response["Responses"], response["ConsumedCapacity"][0]["CapacityUnits"]

    table.batch(*(f"INSERT INTO @ VALUE {{'pk': '{pk}', 'n': 1}}" for pk in "abc"))
    results, _ = batch(
        ("UPDATE @ SET n = n + 1 WHERE pk = 'a' RETURNING MODIFIED NEW *", {}),
        ("DELETE FROM @ WHERE pk = 'b' AND n = 0",
         {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}),
        ("INSERT INTO @ VALUE {'pk': 'c'}", {}),
        ("DELETE FROM absent WHERE pk = 'a'", {}),
        ("DELETE FROM @ WHERE pk = ?", {"Parameters": [{"N": "one"}]}))
    assert [(result.get("Error", {}).get("Code"), "TableName" in result) for result in results] == [
        (None, True), ("ConditionalCheckFailed", True), ("DuplicateItem", True),
        ("ResourceNotFound", False), ("ValidationError", False)]
    assert results[0]["Item"] == {"n": {"N": "2"}}
    assert results[1]["Error"]["Item"] == {"pk": {"S": "b"}, "n": {"N": "1"}}

    results, units = batch(("SELECT n FROM @ WHERE pk = 'a'", {"ConsistentRead": True}),
                           ("SELECT n FROM @ WHERE pk = 'z'", {}), ("SELECT n FROM @", {}))
    assert ([result.get("Item") for result in results], units) == (
        [{"n": {"N": "2"}}, None, None], 1.5)
    assert "must specify the primary key" in results[2]["Error"]["Message"]

    delete = "DELETE FROM @ WHERE pk = 'a'"
    for texts, message in (([delete, "SELECT * FROM @ WHERE pk = 'b'"], "Read and write requests"),
                           ([delete] * 2, "duplicates"), ([delete] * 26, "from 1 to 25")):
        with fails("ValidationException", message):
            table.batch(*texts)
    assert len(table("SELECT * FROM @")) == 3


def test_transactions(table, post):
    table.transact("INSERT INTO @ VALUE {'pk': 'a', 'n': 1}", "INSERT INTO @ VALUE {'pk': 'b'}")
    reasons = post("ExecuteTransaction", TransactStatements=[
        {"Statement": table.text(text), "ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
        for text in ("INSERT INTO @ VALUE {'pk': 'c'}", "INSERT INTO @ VALUE {'pk': 'b'}",
                     "EXISTS(SELECT * FROM @ WHERE pk = 'a' AND n = 2)",
                     "EXISTS(SELECT * FROM @ WHERE pk = 'z' AND n IS MISSING)")
    ])["CancellationReasons"]
    assert [reason["Code"] for reason in reasons] == [
        "None", "DuplicateItem", "ConditionalCheckFailed", "ConditionalCheckFailed"]
    assert reasons[2]["Item"]["n"] == {"N": "1"}

    done = table.transact("EXISTS(SELECT * FROM @ WHERE pk = 'a' AND n = 1)",
                          "UPDATE @ SET n = 5 WHERE pk = 'b'")
    assert (len(done.results), done.consumed_capacity[0].units) == (0, 4)
    found = table.transact(*(f"SELECT n FROM @ WHERE pk = '{pk}'" for pk in "bca")).results
    assert [from_item(each.item) if each.HasField("item") else None for each in found] == [
        {"n": 5}, None, {"n": 1}]

    for second, message in (
            ("SELECT * FROM @ WHERE pk = 'b'", "both read and write"),
            ("DELETE FROM @ WHERE pk = 'b' RETURNING ALL OLD *", "[1]: RETURNING clause"),
            ("EXISTS(SELECT * FROM @ WHERE pk = 'b')", "[1]: EXISTS() must contain"),
            ("UPDATE @ SET n = 1 WHERE pk = 'a'", "multiple operations on one item")):
        with fails("ValidationException", message):
            table.transact("DELETE FROM @ WHERE pk = 'a'", second)


def test_a_retried_statement_applies_once(table, dev):
    add = "UPDATE @ SET n = n + 1 WHERE pk = 'a'"
    for _ in range(2):
        table("INSERT INTO @ VALUE {'pk': 'a', 'n': 0}", request_id=table.name + "insert")
        assert table(add + " RETURNING MODIFIED NEW *", request_id=table.name) == [{"n": 1}]
        table.batch(add, request_id=table.name + "batch")
        table.transact(add, request_id=table.name + "transaction")
    assert table("SELECT n FROM @") == [{"n": 3}]
    with LossyProxy([dev]) as proxy:
        boto_client(proxy.address).execute_statement(Statement=table.text(add))
    assert (proxy.statuses, table("SELECT n FROM @")) == ([200, 200], [{"n": 4}])


def test_sql_prints_text_as_text(table, roundel):
    roundel("sql", table.text("INSERT INTO @ VALUE {'pk': 'é', 'a\tb': ?, 'l': ?, 'e': ''}"),
            "--parameters", json.dumps(["\x1b[2J\n\x9b\u202e", [1, "\x85"]]))
    assert roundel("sql", table.text("SELECT * FROM @"), "--consistent").stdout.splitlines() == [
        r'pk  a\u0009b                 e   l',
        r'--  -----------------------  --  ------------',
        r'é   \u001b[2J\n\u009b\u202e  ""  [1,"\u0085"]']


def test_sql_follows_pages(grid, roundel):
    result = roundel("sql", grid.text("SELECT sk FROM @ WHERE pk = 'a' ORDER BY sk DESC"), "--json",
                     "--page-size", 3, "--consistent", "--consumed")
    assert result.stdout.split() == [f'{{"sk":{sk}}}' for sk in (4, 3, 2, 1)]
    assert "consumed 2 read units" in result.stderr


def test_a_script_stops_at_its_first_failure(table, roundel):
    result = roundel("sql", "--json", "--consistent", check=False, stdin=table.text("""\
        -- it's a comment; and so is /* this
        INSERT INTO @ /* ; */ VALUE
            {'pk': 'a;''--'};; SELECT * FROM @;
        INSERT INTO @ VALUE {'pk': 'a;''--'};
        INSERT INTO @ VALUE {'pk': 'b'}"""))
    assert (result.returncode, result.stdout) == (1, '{"pk":"a;\'--"}\n')
    assert "line 4: DuplicateItemException" in result.stderr
    assert len(table("SELECT * FROM @")) == 1


def test_the_shell_goes_on_after_a_failure(grid, dev):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, grid.text("oops;\nSELECT x FROM @\nWHERE sk = 1;\n\x04").encode())
        result = subprocess.run([BINARY, "sql", "--endpoint", dev.address, "--consistent"],
                                stdin=terminal, env=environment(None), capture_output=True,
                                text=True, timeout=PATIENCE, check=True)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert result.stdout.split() == ["x", "-", "1", "1", "1"]
    for said in ("roundel> ", "Expected data manipulation", "-> ", "3 items"):
        assert said in result.stderr
