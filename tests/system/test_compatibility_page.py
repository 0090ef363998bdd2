"""docs/compatibility.md has all of DynamoDB's service model, and is true of the server."""

import dataclasses
import gzip
import json
import os
import re
import subprocess

import pytest

from http_harness import RawConnection, node_modules, request
from installed import environment_of
from local_cluster import ROOT

PAGE = (ROOT / "docs/compatibility.md").read_text()
STATES = ("Working", "Different", "Absent")
TARGETS = {"dynamodb": "DynamoDB_20120810", "dynamodbstreams": "DynamoDBStreams_20120810"}
# The model calls these optional, but others are read only beside them.
NEEDED = {"KeySchema", "AttributeDefinitions", "Type"}


def names_in(cell):
    return re.findall(r"`(\w+)`", cell)


def rows_of(text):
    return [line[1:-1].split("|") for line in text.splitlines() if line.startswith("| `")]


def read_page(page):
    """The state of each operation, and of each member of each operation or structure."""
    prose, _, reference = page.partition("\n## Every parameter\n")
    operations = {name: row[1].strip() for row in rows_of(prose) if row[1].strip() in STATES
                  for name in names_in(row[0])}
    members = {owner: {name: state for state, cell in zip(STATES, cells) for name in names_in(cell)}
               for owners, *cells in rows_of(reference) for owner in names_in(owners)}
    return operations, members


OPERATIONS, MEMBERS = read_page(PAGE)


@dataclasses.dataclass
class Operation:
    name: str
    target: str
    shapes: dict
    input: str

    def inner(self, shape):
        """The shape of a list's elements or a map's values, however deep."""
        part = self.shapes[shape].get("member") or self.shapes[shape].get("value")
        return self.inner(part["shape"]) if part else shape

    def parameters(self, listed):
        """Yields the owner and the path of each parameter that is not inside an absent one."""
        seen, waiting = set(), [(self.name, self.input, ())]
        for owner, shape, path in waiting:
            for name, member in self.shapes[shape]["members"].items():
                yield owner, (*path, name)
                inner = self.inner(member["shape"])
                if ("members" in self.shapes[inner] and inner not in seen
                        and listed.get(owner, {}).get(name) != "Absent"):
                    seen.add(inner)
                    waiting.append((inner, inner, (*path, name)))

    def sample(self, name, path=(), mistyped=False):
        """A least value of the shape that has `path`, at whose end it may be `mistyped`."""
        shape = self.shapes[name]
        kind = shape["type"]
        if mistyped and not path:
            return 1 if kind in ("structure", "list", "map") else {}
        if kind == "list":
            return [self.sample(shape["member"]["shape"], path, mistyped)]
        if kind == "map":
            return {"nowhere": self.sample(shape["value"]["shape"], path, mistyped)}
        if kind == "structure":
            value = {key: self.sample(member["shape"]) for key, member in shape["members"].items()
                     if key in NEEDED or key in shape.get("required", ())}
            if path:
                value[path[0]] = self.sample(shape["members"][path[0]]["shape"], path[1:], mistyped)
            return value
        if "enum" in shape:
            return shape["enum"][0]
        least = shape.get("min", 1)
        return {"string": "nowhere".ljust(int(least), "_"), "boolean": True}.get(kind, least)


@pytest.fixture(scope="module")
def model():
    operations = []
    for service, target in TARGETS.items():
        # Python's folder has two names.
        path = max(environment_of("tests/system/boto3.yml").glob(
            f"lib/python3*/site-packages/botocore/data/{service}/2012-08-10/service-2.json*"))
        found = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz"
                           else path.read_bytes())
        operations += [Operation(name, f"{target}.{name}", found["shapes"], about["input"]["shape"])
                       for name, about in found["operations"].items()]
    return operations


@pytest.fixture(scope="module")
def send(dev):
    with RawConnection(dev) as connection:
        yield lambda operation, body: connection.call(
            request(body=body, headers={"X-Amz-Target": operation.target}))


def lacking(model, page):
    operations, members = read_page(page)
    return {operation.name for operation in model if operation.name not in operations} | {
        f"{owner}.{path[-1]}" for operation in model
        for owner, path in operation.parameters(members) if path[-1] not in members.get(owner, {})}


def test_the_page_lacks_nothing_of_the_model(model):
    assert lacking(model, PAGE) == set()


def test_what_the_page_lacks_is_found(model):
    page = re.sub("`(DescribeLimits|ShardIterator|NonKeyAttributes)`", "", PAGE)
    assert lacking(model, page) == {
        "DescribeLimits", "GetRecords.ShardIterator", "Projection.NonKeyAttributes"}


def test_the_page_lacks_no_request_of_the_javascript_sdk():
    """That SDK is often the first to get a new feature."""
    script = """
        const schemas = Object.values(require("@aws-sdk/client-dynamodb")).filter(Array.isArray);
        const operations = schemas.filter(([kind]) => kind === 9);
        console.log(JSON.stringify(operations.map(([, , name, , input]) => [name, input()[4]])));"""
    printed = subprocess.run(["node", "-e", script], env=os.environ | {"NODE_PATH": node_modules()},
                             capture_output=True, check=True).stdout
    requests = dict(json.loads(printed))
    assert "Item" in requests["PutItem"]
    for name, parameters in requests.items():
        assert name in OPERATIONS
        assert set(parameters) == set(MEMBERS.get(name, ())), name


def test_just_the_absent_operations_are_refused(model, send):
    answers = {operation.name: send(operation, {}) for operation in model}
    assert all(answer.outcome[1] != "UnknownOperationException" for answer in answers.values())
    refused = {name for name, answer in answers.items()
               if answer.json.get("message") == f"{name} is not supported by Roundel"}
    assert refused == {name for name in answers if OPERATIONS[name] == "Absent"}


def test_no_parameter_is_ignored(model, send):
    """An absent one is refused, and any other is read, since its having the wrong type is seen."""
    untrue = []
    for operation in model:
        if OPERATIONS[operation.name] == "Absent":
            continue
        for owner, path in operation.parameters(MEMBERS):
            absent = MEMBERS[owner][path[-1]] == "Absent"
            answer = send(operation, operation.sample(operation.input, path, mistyped=not absent))
            if ("not supported" not in answer.json.get("message", "") if absent
                    else answer.outcome[1] != "SerializationException"):
                untrue.append(".".join((operation.name, *path)))
    assert not untrue, " ".join(untrue)
