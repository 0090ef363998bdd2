"""The AWS CLI, boto3 and the JavaScript SDK drive a cluster that checks their signatures."""

import contextlib
import http.client
import json
import re
import subprocess
from pathlib import Path

import botocore
import botocore.exceptions
import pytest

from http_harness import (
    KEY_FLAGS, NODE_EXAMPLE, SECRET_KEY, LossyProxy, boto_client, node_modules, sdk_environment,
    table_definition,
)
from installed import environment_of
from local_cluster import PATIENCE, Cluster, wait_until

KEY = {"pk": {"S": "clé"}}


class Refused(Exception):
    """Holds DynamoDB's name for the error."""


def call_boto3(address, operation, parameters, secret=SECRET_KEY):
    try:
        client = boto_client(address, secret=secret)
        return getattr(client, botocore.xform_name(operation))(**parameters)
    except botocore.exceptions.ClientError as error:
        raise Refused(error.response["Error"]["Code"]) from error


def call_current_boto3(address, operation, parameters, secret=SECRET_KEY):
    command = [environment_of("tests/system/boto3.yml") / "bin/python",
               Path(__file__).with_name("sdk_call.py"), operation, json.dumps(parameters)]
    return result_of(command, sdk_environment(address, secret))


def call_cli(address, operation, parameters, secret=SECRET_KEY):
    command = [
        "/usr/bin/aws", "--endpoint-url", f"http://{address}", "dynamodb",
        botocore.xform_name(operation, "-"), "--cli-input-json", json.dumps(parameters),
    ]
    return result_of(command, sdk_environment(address, secret))


def call_javascript(address, operation, parameters, secret=SECRET_KEY):
    command = ["node", Path(__file__).with_name("sdk_call.cjs"), operation, json.dumps(parameters)]
    return result_of(command, sdk_environment(address, secret) | {"NODE_PATH": node_modules()})


def result_of(command, env):
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    if error := re.search(r"An error occurred \((\w+)\)", result.stderr):
        raise Refused(error[1])
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout or "{}")


@pytest.fixture(params=[call_cli, call_boto3, call_current_boto3, call_javascript])
def sdk(request):
    return request.param


@pytest.fixture(scope="module")
def routers(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("signed"), router_flags=KEY_FLAGS) as cluster:
        yield cluster.routers


def test_takes_a_table_through_its_life(routers, sdk):
    first, second = (router.http_address for router in routers)
    table = {"TableName": f"life_{sdk.__name__}"}
    created = sdk(first, "CreateTable", table_definition(table["TableName"]))
    assert created["TableDescription"]["TableName"] == table["TableName"]

    item = KEY | {"n": {"N": "1.5"}, "l": {"L": [{"M": {"a": {"SS": ["x"]}}}, {"NULL": True}]}}
    put = table | {"Item": item, "ConditionExpression": "attribute_not_exists(pk)"}
    sdk(second, "PutItem", put)
    with pytest.raises(Refused, match="ConditionalCheckFailedException"):
        sdk(first, "PutItem", put)
    query = table | {
        "KeyConditionExpression": "pk = :pk", "ExpressionAttributeValues": {":pk": KEY["pk"]},
        "ConsistentRead": True,
    }
    assert sdk(first, "Query", query)["Items"] == [item]

    sdk(second, "DeleteTable", table)
    with pytest.raises(Refused, match="ResourceNotFoundException"):
        sdk(first, "Query", query)


def test_is_refused_with_a_wrong_secret(routers, sdk):
    address = routers[0].http_address
    with pytest.raises(Refused, match="InvalidSignatureException"):
        sdk(address, "CreateTable", table_definition("forbidden"), secret=SECRET_KEY + "x")
    assert "forbidden" not in boto_client(address).list_tables()["TableNames"]


def test_adds_once_when_its_first_answer_is_lost(routers, sdk):
    client = boto_client(routers[0].http_address)
    table = f"retry_{sdk.__name__}"
    client.create_table(**table_definition(table))
    add = {
        "TableName": table, "Key": KEY,
        "UpdateExpression": "ADD n :one", "ExpressionAttributeValues": {":one": {"N": "1"}},
    }
    # Debian's CLI sends no invocation id, but it does make up a token for a transaction.
    call = ("UpdateItem", add)
    if sdk is call_cli:
        call = ("TransactWriteItems", {"TransactItems": [{"Update": add}]})

    def count():
        return client.get_item(TableName=table, Key=KEY, ConsistentRead=True)["Item"]["n"]["N"]

    with LossyProxy(routers) as proxy:
        sdk(proxy.address, *call)
    assert (proxy.statuses, count()) == ([200, 200], "1")
    # Another call with the same parameters is no retry.
    sdk(routers[0].http_address, *call)
    assert count() == "2"


def test_tables_are_the_same_in_every_region(routers):
    address = routers[0].http_address
    boto_client(address, region="us-west-2").create_table(**table_definition("everywhere"))
    assert "everywhere" in boto_client(address, region="ap-south-1").list_tables()["TableNames"]


@pytest.fixture
def change_log(routers):
    """change_log(path, body) calls the Node example, and returns the status and the JSON."""
    node_modules()
    env = sdk_environment(routers[0].http_address) | {"PORT": "0"}
    command = ["node", NODE_EXAMPLE / "server.js"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as service:
        def call(path, body=None):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as line:
                line.request("POST" if body else "GET", path, body and json.dumps(body))
                response = line.getresponse()
                return response.status, json.load(response)

        try:
            address = service.stdout.readline().split("//")[1].strip()
            yield call
        finally:
            service.terminate()


def test_the_change_log_service(change_log):
    changes = [{"field": "seal", "from": None, "to": {"sizes": [12, 14.5], "spare": True}}]

    def save(user, asset, month):
        record = {"user": user, "asset": asset, "changes": changes}
        status, saved = change_log("/changes", record | {"time": f"2024-{month:02}-01T00:00:00Z"})
        assert status == 201 and record.items() <= saved.items()
        return saved

    def listed(query):
        records, after = [], ""
        while True:
            page = change_log(f"/changes?limit=2&{query}{after}")[1]
            records += page["records"]
            if "next" not in page:
                return records
            after = f"&after={page['next']}"

    may, march = save("u1", "pump", 5), save("u2", "pump", 3)
    april, january = save("u1", "valve", 4), save("u1", "pump", 1)
    assert change_log(f"/changes/{april['id']}") == (200, april)
    for query, expected in {
        "asset=pump": [january, march, may],
        "user=u1": [january, april, may],
        "asset=pump&user=u1": [january, may],
    }.items():
        wait_until(lambda: len(listed(query)) == len(expected), "the index to catch up")
        assert listed(query) == expected
    assert change_log("/changes/unknown")[0] == 404
    assert change_log("/changes")[0] == change_log("/changes", {"user": "u1"})[0] == 400
