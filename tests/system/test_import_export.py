"""`roundel import`, `export` and `copy`. Every source of a copy is on loopback."""

import contextlib
import csv
import fcntl
import gzip
import http.server
import itertools
import json
import os
import pty
import re
import shlex
import ssl
import subprocess
import threading
import zlib
from decimal import Decimal

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest

from harness import api, connect, create_table, from_item, to_item
from local_cluster import BINARY, PATIENCE, environment, reserve_address, run

AWKWARD = [
    {"pk": "007", "text": 'a "b", c;\r\nd\te\x00é😀', "n": Decimal("-1.5"), "yes": True,
     "digits": "12", "blob": b"\xfb\xff", "mixed": 1, "empty": "", "Item": {"S": "x"}},
    {"pk": "=1+1", "text": "'=x", "n": Decimal("9" * 38 + "e80"), "digits": "1.50", "blob": b"",
     "mixed": "-1", "none": None, "sets": [{"a"}, {1, 2}, {b"x"}], "tag": {"$set": [{}]}},
    {"pk": " ", "text": " @SUM(A1)", "n": Decimal("1.234"), "word": "true", "grouped": "1,234",
     "=name": "+1", " padded ": "\tx", "a:N": "b", "PK": "＝x", "a;b": "'"},
    {"pk": "pk", "digits": "n/a"},
    {"pk": "\ufeffmark"},
]
SONGS = [
    {"pk": "007", "title": "Two\nlines, \"é\"", "zip": "02134", "price": Decimal("12.5"),
     "live": True},
    {"pk": "8", "title": "Plain", "zip": "10001", "price": 3},
]


@pytest.fixture
def table(stub):
    return create_table(stub)


@pytest.fixture
def load(roundel, table, tmp_path):
    """load(content, *flags) imports a file into `table`, and may fail."""
    def load(content, *flags, name="data"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return roundel("import", table, path, *flags, check=False)
    return load


def fill(stub, table, items):
    for item in items:
        stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(item)))


def in_order(items):
    return sorted(items, key=lambda item: (item["pk"], item.get("sk")))


def stored(stub, table):
    request, items = api.ScanRequest(table_name=table, consistent_read=True), []
    while True:
        page = stub.Scan(request)
        items += map(from_item, page.items)
        if not page.HasField("continuation"):
            return in_order(items)
        request.continuation.CopyFrom(page.continuation)


def keys(stub, table):
    return [item["pk"] for item in stored(stub, table)]


def refused(result, *causes):
    assert result.returncode == 1, result.stderr
    for cause in causes:
        assert cause in result.stderr


@pytest.mark.parametrize("items", [AWKWARD, []], ids=["awkward", "none"])
def test_every_format_round_trips(roundel, stub, table, tmp_path, items):
    fill(stub, table, items)
    for name in ("a.jsonl", "a.json", "a.json.gz", "a.csv", "a.tsv.gz"):
        roundel("export", table, tmp_path / name)
        roundel("import", f"{table}.{name}", tmp_path / name, "--hash", "pk:S")
        assert stored(stub, f"{table}.{name}") == in_order(items), name


@pytest.mark.parametrize("item", [{"pk": "pk"}, {"pk": "PK", "a": "a"}, {"a;b": "a;b", "c|": "c|"}])
def test_an_item_that_looks_like_the_header_round_trips(roundel, item):
    key = next(iter(item))
    source, target = f"echo.{len(key)}.{len(item)}", f"echoed.{len(key)}.{len(item)}"
    roundel("import", source, "--hash", f"{key}:S", stdin=json.dumps(item))
    exported = roundel("export", source, "--format", "csv").stdout
    roundel("import", target, "--hash", f"{key}:S", stdin=exported)
    assert json.loads(roundel("export", target).stdout) == item


def test_other_programs_read_the_exports(roundel, stub, table, tmp_path):
    items = [{"pk": f"k{i:04}", "n": i} for i in range(2500)]
    roundel("import", table, stdin=json.dumps(items))
    roundel("export", table, tmp_path / "a.json.gz", "--parallel", 2)
    lines = gzip.decompress((tmp_path / "a.json.gz").read_bytes()).splitlines()
    assert sorted(map(json.loads, lines), key=lambda line: line["Item"]["pk"]["S"]) == [
        {"Item": {"pk": {"S": item["pk"]}, "n": {"N": str(item["n"])}}} for item in items
    ]
    assert in_order(json.loads(roundel("export", table, "--format", "json").stdout)) == items
    header, *rows = roundel("export", table, "--format", "csv").stdout.splitlines()
    assert header == "\ufeffpk,n"
    assert sorted(rows) == [f"{item['pk']},{item['n']}" for item in items]


def test_exported_text_is_no_formula(roundel, stub, table, tmp_path):
    fill(stub, table, AWKWARD)
    roundel("export", table, tmp_path / "a.csv")
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'=name", "'+/8=", "''=x"} <= cells
    assert [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\t\r＝"))] == ["-1.5"]


COMMAS = 'pk,title,zip,price,live\n007,"Two\nlines, ""é""",02134,12.50,true\n8,Plain,10001,3,\n'
SEMICOLONS = (
    '\ufeffsep=;\r\nSongs, by price;;;;\r\n;;;;\r\nPK;title;zip;price;live;\r\n'
    '007;"Two\nlines, ""é""";02134;12,50;TRUE;\r\n\r\n;;;;\r\n8;Plain;10001;3;;'
)
TABS = COMMAS.replace(",", "\t").replace("\t ", ", ")


@pytest.mark.parametrize("content, flags", [
    (COMMAS, []),
    (SEMICOLONS, []),
    (TABS.encode("utf-16"), []),
    (COMMAS.encode("cp1252"), ["--encoding", "windows-1252"]),
    (gzip.compress(COMMAS.encode()), []),
    (COMMAS + "\ufeff" + COMMAS.replace("pk,title", "PK,Title"), []),
    (2 * COMMAS.replace("pk,title,zip,price,live", '"pk","title","zip","price","live"'), []),
    ("Sorted by,pk,,,\n" + COMMAS, []),
    ('pk, title, zip, price, live\r007, "Two\nlines, ""é""", 02134, 12.5, True\r'
     '8, Plain, 10001, 3\r', []),
], ids=["commas", "semicolons", "utf-16", "cp1252", "gzip", "joined", "quoted", "title", "typed"])
def test_csv_as_spreadsheets_save_it(load, stub, table, content, flags):
    result = load(content, *flags)
    assert result.returncode == 0, result.stderr
    assert "pk:S, title:S, zip:S, price:N, live:BOOL" in result.stderr
    assert stored(stub, table) == SONGS


def test_csv_comes_through_a_pipe(roundel, stub, table):
    rows = "".join(f"k{i};{'x' * 1000};1\n" for i in range(300))
    roundel("import", table, stdin=f"\ufeffpk;text;zip\n{rows}last;;01\n")
    assert [item["zip"] for item in stored(stub, table)] == ["1"] * 300 + ["01"]


def test_an_endless_row_is_refused_before_its_pipe_ends(dev, table):
    with subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE) as endless:
        result = subprocess.run(
            ["prlimit", f"--fsize={64 << 20}", BINARY, "import", table, "--delimiter", ","],
            stdin=endless.stdout, env=environment({"ROUNDEL_ENDPOINT": dev.address}),
            capture_output=True, text=True, timeout=PATIENCE,
        )
    refused(result, "line 1: a row takes over 32 MB")


def test_numbers_that_have_one_reading(load, stub, table):
    assert load("pk;a;b;c\nx;1,234.5;1.234,5;1\u00a0234,5\ny;1,000;1.000;\u22121\n").returncode == 0
    assert stored(stub, table) == [
        {"pk": "x"} | dict.fromkeys("abc", Decimal("1234.5")),
        {"pk": "y", "a": 1000, "b": 1000, "c": -1},
    ]


def column_of(*cells, name="price"):
    return f"pk;{name}\n" + "".join(f"k{i};{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize("cells, flags", [
    *(((1, stray, 3), []) for stray in ("n/a", "NaN", "$5", "5%", "+4420", "12E3", "five", "true")),
    ((1, "n/a", "N/A", "-", "\u2014", "#DIV/0!", "5 €", "(5)"), []),
    (("1.5", "007"), []),
    (("1.5", "1,5"), []),
    ((1, "1,5"), ["--decimal", "point"]),
    (("true", "n/a", "FALSE"), []),
], ids=str)
def test_a_stray_cell_stops_the_import(load, stub, table, cells, flags):
    refused(load(column_of(*cells), *flags), f"line 3: '{cells[1]}' does not fit", "'price:S'")
    assert stored(stub, table) == []


@pytest.mark.parametrize("cells", [
    ("10001", "02134"), ("Help", "1999", "Yesterday"), ("東京", "1", "大阪"), ("$5", "n/a"),
], ids=str)
def test_text_that_has_numbers_in_it_stays_text(load, stub, table, cells):
    assert load(column_of(*cells)).returncode == 0
    assert tuple(item["price"] for item in stored(stub, table)) == cells


def test_each_flag_that_the_error_names_settles_a_stray_cell(load, stub, table):
    name = "it's $(here)"
    content = column_of(1, "n'a", name=name)
    advice = re.search(r"add (.*) to take .* empty, (.*) to leave .*, or (.*) for text",
                       load(content).stderr)
    as_empty, as_numbers, as_text = map(shlex.split, advice.groups())
    refused(load(content, *as_numbers), "left out 1 bad record")
    assert stored(stub, table) == [{"pk": "k0", name: 1}]
    assert load(content, *as_empty).returncode == 0
    assert stored(stub, table) == [{"pk": "k0", name: 1}, {"pk": "k1"}]
    assert load(content, *as_text).returncode == 0
    assert stored(stub, table) == [{"pk": "k0", name: "1"}, {"pk": "k1", name: "n'a"}]


def test_a_damaged_gzip_file_is_never_taken_for_a_shorter_one(load, stub, table):
    members = [gzip.compress(text, mtime=0) for text in (b"pk\na\n", b"b\n", b"c\n")]
    whole = b"".join(members)
    # Of a member's header, only the first four bytes matter.
    harmless = {sum(map(len, members[:i])) + at for i in range(3) for at in range(3, 10)}
    for at in sorted(set(range(2, len(whole))) - harmless):
        refused(load(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1:]), "the gzip data is")
    assert stored(stub, table) == []
    assert load(whole + bytes(100)).returncode == 0
    assert keys(stub, table) == ["a", "b", "c"]


@pytest.mark.parametrize("misfits, named", [(["05", "n/a"], "'05'"), (["9" * 39], "'999")])
def test_digits_that_are_no_number_hide_no_stray_cell(load, misfits, named):
    cells = [*map(str, range(10)), *misfits]
    refused(load("pk,n\n" + "".join(f"k{i},{cell}\n" for i, cell in enumerate(cells))), named)


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_has_one_type_in_all_files(roundel, stub, table, tmp_path, order):
    (tmp_path / "a.csv").write_text("pk,n:N,country\na,1,DE\n")
    (tmp_path / "b.csv").write_text("pk,n,country\nb,NA,NA\n")
    files = [tmp_path / "a.csv", tmp_path / "b.csv"][::order]
    refused(roundel("import", table, *files, check=False), "b.csv: line 2: 'NA'")
    roundel("import", table, *files, "--null", "NA")
    assert stored(stub, table) == [
        {"pk": "a", "n": 1, "country": "DE"}, {"pk": "b", "country": "NA"}]


def test_null_spares_text(load, stub, table):
    content = "pk,country,n,none\nNA,NA,NA,-\nb,DE,1,NA\n"
    assert load(content, "--null", "NA", "--null", "-").returncode == 0
    assert stored(stub, table) == [
        {"pk": "NA", "country": "NA"}, {"pk": "b", "country": "DE", "n": 1}]


@pytest.mark.parametrize("second", ["pk,n\nb,n/a\nc,2\n", "pk,n\nb,n/a\n"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_stray_cell_in_any_file_stops_all_of_them(roundel, stub, table, tmp_path, second, order):
    (tmp_path / "a.csv").write_text("pk,n\na,1\n")
    (tmp_path / "b.csv").write_text(second)
    files = ["-", *[tmp_path / "a.csv", tmp_path / "b.csv"][::order]]
    refused(roundel("import", table, *files, stdin='{"pk": "z"}', check=False),
            "b.csv: line 2: 'n/a'")
    assert stored(stub, table) == []
    roundel("import", table, *files, "--null", "n/a", stdin='{"pk": "z"}')
    assert {"a", "b", "z"} <= set(keys(stub, table))


def test_a_column_that_a_flag_names_must_be_in_some_file(roundel, stub, table, tmp_path):
    (tmp_path / "a.csv").write_text("pk\na\n")
    (tmp_path / "b.csv").write_text("pk,n\nb,1\n")
    refused(roundel("import", table, tmp_path, "--column", "m:S", check=False), "named 'm'")
    roundel("import", table, tmp_path, "--column", "n:S")
    assert stored(stub, table) == [{"pk": "a"}, {"pk": "b", "n": "1"}]


def test_an_ambiguous_number_is_not_guessed(load, stub, table):
    content = "pk;price\na;7\nb;1.234\n"
    refused(load(content), "line 3: '1.234' in column 'price'", "--decimal")
    assert stored(stub, table) == []
    for flags, price in [(["--decimal", "point"], Decimal("1.234")), (["--decimal", "comma"], 1234),
                         (["--column", "price:S"], "1.234")]:
        assert load(content, *flags).returncode == 0
        assert stored(stub, table)[1]["price"] == price


@pytest.mark.parametrize("content, cause", [
    ("id,a\n1,2\n", "no header that names the table's key (pk)"),
    ('pk,"a\n1,2\n', "line 1: a quote is not closed"),
    ("pk,a\n1,2\n".encode("utf-16-le"), "--encoding UTF-16LE"),
    ("pk\na\n".encode("utf-16") + b"\0\xdc", "line 3: the text is not UTF-16"),
    (b'{"pk": "\xe9"}', "line 1: the text is not UTF-8; name its encoding"),
    ('{"PK": "a"}', "'PK' differs in letter case"),
    ('{"Items": [{"pk": {"S": "a"}}], "Count": 1}', "the items are inside 'Items'"),
    ("pk,a,a\n1,2,3\n", "line 1: two columns are named 'a'"),
    ('pk,a\n1,2\n3,"4\n5,6\n', "line 3: a quote is not closed"),
    ('pk,a\n1,"2\n3,"4"\n', "line 2: text follows a closing quote on line 3"),
    (b"pk,a\n1,\xe9\n", "line 2: column 'a': the text is not UTF-8"),
    (b"PK\x03\x04", "save the sheet as CSV"),
    ("[1]", "line 1: the array holds something other than an object"),
    (gzip.compress(b"pk\na\n")[:-6], "the gzip data is cut short"),
    (gzip.compress(b"pk\n" + b"abc\n" * (1 << 18))[:-30], "the gzip data is cut short"),
    (gzip.compress(b'{"pk": "' + b"x" * (33 << 20), 1), "line 1: a record takes over 32 MB"),
], ids=itertools.count())
def test_a_file_that_cannot_be_read_says_why(load, stub, table, content, cause):
    refused(load(content), cause)
    assert stored(stub, table) == []


def test_json_in_every_shape(load, stub, table):
    array = '\ufeff[\r\n {\r\n  "pk": "a}"\r\n },\r\n {"pk": "b\\"", "n": 1}\r\n]'
    assert load(array).returncode == 0
    lines = '{"Item": {"pk": {"S": "c"}}}\n\n{"pk": {"S": "d"}}\n{"Item": {"S": "x"}, "pk": "e"}'
    assert load(lines).returncode == 0
    assert stored(stub, table) == [
        {"pk": "a}"}, {"pk": 'b"', "n": 1}, {"pk": "c"}, {"pk": "d"},
        {"pk": "e", "Item": {"S": "x"}},
    ]
    refused(load('[{"pk": "f"},\n'), "the file ends inside an array")


def test_joined_json_files_without_indentation(load, stub, table):
    items = [{"pk": pk, "parts": [{"pk": "inner"}, {"pk": "too"}]} for pk in "ab"]
    assert load("".join(f"\ufeff{json.dumps(item, indent=0)}\n" for item in items)).returncode == 0
    assert stored(stub, table) == items


def test_bad_records_are_named_and_the_rest_loaded(roundel, stub, tmp_path):
    roundel("table", "create", "indexed.import", "--hash", "pk:S",
            "--global-index", "by_n,hash=n:N")
    bad = {
        '{"pk": "cut': "malformed JSON",
        '{"pk": "cut", "list": [': "malformed JSON",
        '{"id": "a"}': "the key attribute 'pk' is missing",
        '{"pk": 1}': "the key attribute 'pk' has type N, and the table needs S",
        '{"pk": "a", "n": "text"}': "ValidationException",
        '{"Item": {"pk": {"S": "a"}, "n": {"N": "x"}}}': "bad DynamoDB JSON",
        json.dumps({"pk": "a", "big": "x" * 410_000}): "Item size",
        "rubbish\x1b[2J": "expected a JSON object",
    }
    text = "".join(f'{line}\n{{"pk": "good{i}"}}\n' for i, line in enumerate(bad))
    result = roundel("import", "indexed.import", "--parallel", 1, stdin=text, check=False)
    refused(result, "imported 8 items", "left out 8 bad records",
            *(f"line {2 * i + 1}: {cause}" for i, cause in enumerate(bad.values())))
    assert keys(stub, "indexed.import") == [f"good{i}" for i in range(8)]

    result = roundel("import", "indexed.import", "--max-errors", 2, stdin=text, check=False)
    refused(result, "stopped at 2 bad records")
    assert "line 5" not in result.stderr


def test_bad_rows_are_named_by_their_line(load, stub, table):
    result = load('pk,text,n:N\r\na,"1\r\n2",1\r\nb,x,one\r\n,x,1\r\nc,x,1,extra\r\nd,x,007\r\n')
    refused(result, "line 4: column 'n'", "line 5: the key attribute", "line 6: cell 4 holds")
    assert stored(stub, table) == [
        {"pk": "a", "text": "1\r\n2", "n": 1}, {"pk": "d", "text": "x", "n": 7}
    ]


def test_the_last_record_with_a_key_stays_on_every_run(load, stub, table):
    content = "".join(f'{{"pk": "k{i % 50:02}", "n": {i}}}\n' for i in range(500))
    for _ in range(2):
        result = load(content)
        assert result.returncode == 0
        assert "line 51: this key came before; in all, 450 records" in result.stderr
        assert [item["n"] for item in stored(stub, table)] == list(range(450, 500))


def test_an_item_of_long_numbers_fits_in_a_request(load, stub, table):
    result = load('{"pk": "a", "list": [%s]}' % ",".join(["1e-130"] * 130_000))
    assert result.returncode == 0 and "imported 1 item" in result.stderr


def test_a_folder_that_aws_exported(roundel, stub, table, tmp_path):
    folder = tmp_path / "AWSDynamoDB/0123-abcd"
    (folder / "data").mkdir(parents=True)

    def write_data(name, *pks):
        text = "".join(json.dumps({"Item": {"pk": {"S": pk}}}) + "\n" for pk in pks)
        (folder / f"data/{name}.json.gz").write_bytes(gzip.compress(text.encode()))

    def attempt():
        return roundel("import", table, tmp_path, check=False)

    (folder / "_started").touch()
    write_data("one", "a", "b")
    write_data("unlisted", "z")
    refused(attempt(), "manifest-files.json")
    (folder / "manifest-files.json").write_text("".join(
        json.dumps({"itemCount": count, "dataFileS3Key": f"x/AWSDynamoDB/0/data/{name}.json.gz"})
        + "\n" for name, count in [("one", 2), ("none", 0), ("two", 1)]
    ))
    for summary, cause in [({"outputFormat": "ION"}, "Ion"), ({"itemCount": 4}, "accounts for 3"),
                           ({"exportType": "INCREMENTAL_EXPORT"}, "incremental"),
                           ({"itemCount": 3}, "two.json.gz")][::-1]:
        (folder / "manifest-summary.json").write_text(json.dumps(summary))
        write_data("none")
        refused(attempt(), cause)
        write_data("two")
    assert stored(stub, table) == []

    (folder / "manifest-summary.json").write_text('{"itemCount": 3}')
    refused(attempt(), "has 0 records, but its manifest says 1")
    write_data("two", "c")
    assert attempt().returncode == 0
    assert keys(stub, table) == ["a", "b", "c"]


def test_a_table_is_made_only_when_asked(roundel, table):
    refused(roundel("import", "never.made", "--hash", "typo:S", stdin="id\na", check=False), "typo")
    refused(roundel("import", "never.made", stdin="{}", check=False), "--hash")
    refused(roundel("import", table, "--hash", "id:N", check=False), "(pk:S), which is not (id:N)")


def test_a_workbook_is_not_written(roundel, table, tmp_path):
    refused(roundel("export", table, tmp_path / "a.xlsx", check=False), ".csv")


def test_a_failed_export_leaves_the_earlier_file(roundel, dev, stub, table, tmp_path):
    fill(stub, table, [{"pk": "a", "text": "x" * 5000}])
    path, draft = tmp_path / "a.jsonl", tmp_path / "a.jsonl.partial"
    path.write_text("earlier")
    path.chmod(0o600)
    full_disk = subprocess.run(
        ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh", BINARY, "export", table, path],
        env=environment({"ROUNDEL_ENDPOINT": dev.address}), capture_output=True, text=True,
    )
    refused(full_disk, "cannot write to")
    assert list(tmp_path.iterdir()) == [path]

    with draft.open("w") as other:
        other.write("left by a kill" * 1000)
        fcntl.flock(other, fcntl.LOCK_EX)
        refused(roundel("export", table, path, check=False), "another export")
    assert path.read_text() == "earlier"
    roundel("export", table, path)
    assert json.loads(path.read_text())["pk"] == "a"
    assert not draft.exists() and path.stat().st_mode & 0o777 == 0o600


def test_throttling_slows_a_transfer_but_does_not_end_it(make_dev):
    server = make_dev("--nodes", 1, "--partitions", 1, "--burst-seconds", 1)
    env = {"ROUNDEL_ENDPOINT": server.address}
    run("table", "create", "slow", "--hash", "pk:S", "--read-units", 10**4, "--write-units", 400,
        env=env)
    # A write may overdraw, so each of these holds up the next for half a second.
    items = [{"pk": f"k{i}", "text": "x" * 200_000} for i in range(5)]
    run("import", "slow", stdin=json.dumps(items), env=env)
    assert stored(connect(server), "slow") == items


def test_a_terminal_gets_a_progress_bar(dev, table, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"pk": "a"}')
    screen, terminal = pty.openpty()
    subprocess.run([BINARY, "import", table, tmp_path / "a.jsonl"], stderr=terminal, check=True,
                   env=environment({"ROUNDEL_ENDPOINT": dev.address}), timeout=PATIENCE)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"importing [" in shown and b"imported 1 item" in shown and shown.endswith(b"\r\x1b[K")


SOURCE_KEY = botocore.credentials.Credentials("AKIDSOURCE", "source/secret", "token")


@pytest.fixture
def copy(dev, tmp_path):
    """copy(table, url, *flags) signs with SOURCE_KEY, and may fail."""
    env = {
        "ROUNDEL_ENDPOINT": dev.address, "no_proxy": "*", "AWS_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": SOURCE_KEY.access_key, "AWS_SECRET_ACCESS_KEY": SOURCE_KEY.secret_key,
        "AWS_SESSION_TOKEN": SOURCE_KEY.token, "AWS_EC2_METADATA_DISABLED": "true",
        "XDG_STATE_HOME": str(tmp_path),
    }
    return lambda table, url, *flags: run(
        "copy", table, "--source-endpoint", url, *flags, env=env, check=False
    )


def test_copy_makes_the_table_with_its_indexes(copy, roundel, dev, stub):
    roundel("table", "create", "original", "--hash", "pk:S", "--range", "sk:N",
            "--global-index", "by_n,hash=n:N,hash=yes2:B,include=text",
            "--local-index", "by_digits,range=digits:S,keys-only")
    items = [item | {"sk": 0} for item in AWKWARD] + [{"pk": "x", "sk": i} for i in range(1100)]
    fill(stub, "original", items[:len(AWKWARD)])
    roundel("import", "original", stdin=json.dumps(items[len(AWKWARD):]))
    url = f"http://{dev.http_address}"
    for _ in range(2):
        result = copy("replica", url, "--source-table", "original")
        assert result.returncode == 0 and "copied 1,105 items" in result.stderr
    assert stored(stub, "replica") == in_order(items)

    def indexes(name):
        table = stub.DescribeTable(api.DescribeTableRequest(table_name=name)).table
        return {entry.index.index_name: entry.index for entry in table.indexes}

    assert indexes("replica") == indexes("original")
    other_key = copy(create_table(stub), url, "--source-table", "original")
    refused(other_key, "which is not (pk:S, sk:N)")
    refused(copy("absent", url), url, "ResourceNotFoundException")


class MoodySource(http.server.BaseHTTPRequestHandler):
    """A table of one item, which answers with each of the server's `setbacks` first."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if not self.is_signed(body):
            self.answer(400, {"__type": "a#InvalidSignatureException", "message": "no\ntoken"})
        elif self.server.setbacks:
            self.answer(*self.server.setbacks.pop())
        elif self.headers["x-amz-target"].endswith("DescribeTable"):
            self.answer(200, {"Table": {
                "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
                "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
            }})
        else:
            self.answer(200, {"Items": [{"pk": {"S": "a"}}]})

    def is_signed(self, body):
        names = ("content-type", "host", "x-amz-date", "x-amz-security-token", "x-amz-target")
        request = botocore.awsrequest.AWSRequest(
            "POST", f"https://{self.headers['host']}/",
            {name: self.headers.get(name, "") for name in names}, body,
        )
        request.context["timestamp"] = self.headers["x-amz-date"]
        auth = botocore.auth.SigV4Auth(SOURCE_KEY, "dynamodb", "eu-west-1")
        text = auth.string_to_sign(request, auth.canonical_request(request))
        return self.headers["authorization"].endswith(auth.signature(text, request))

    def answer(self, status, content, checksum=None):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("x-amz-crc32", checksum or zlib.crc32(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def https_source(tmp_path):
    server = http.server.HTTPServer(("127.0.0.1", 0), MoodySource)
    server.ca, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=source",
         "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", server.ca],
        check=True, capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server.ca, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url, server.setbacks = f"https://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def test_copy_signs_verifies_and_retries(copy, stub, table, https_source):
    url, trust = https_source.url, ("--source-ca", https_source.ca, "--parallel", 1)
    refused(copy(table, url), "--source-ca")
    wrong = copy(table, url, *trust, "--source-access-key", "a", "--source-secret-key", "b")
    refused(wrong, "InvalidSignatureException: no")
    assert "token" not in wrong.stderr

    throttled = (400, {"__type": "a#ProvisionedThroughputExceededException"})
    https_source.setbacks = [throttled]
    refused(copy(table, url, *trust, "--no-retry"), "ProvisionedThroughputExceededException")
    https_source.setbacks = [(200, {"other": 1})]
    refused(copy(table, url, *trust), "does not answer as DynamoDB")

    https_source.setbacks = [throttled, (503, "busy"), (200, {}, 1), throttled]
    result = copy(table, url, *trust)
    assert result.returncode == 0 and "throttled" in result.stderr
    assert keys(stub, table) == ["a"]


def test_copy_needs_a_source_that_answers(copy, roundel):
    assert roundel("copy", "any", check=False).returncode == 2
    assert copy("any", "127.0.0.1:1").returncode == 2
    url = f"http://{reserve_address()}"
    refused(copy("any", url, "--no-retry"), url, "connect")
