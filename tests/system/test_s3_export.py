"""ExportTableToPointInTime and ImportTable, through boto3 and against a real S3 server."""

import base64
import datetime
import gzip
import hashlib
import itertools
import json
import socket

import botocore.exceptions
import pytest

from harness import api, connect, fails
from http_harness import boto_client, call, request as raw_request, table_definition
from local_cluster import PATIENCE, dev_server, run, wait_until

_numbers = itertools.count()
ITEMS = [
    {"pk": {"S": f"é{i}"}, "n": {"N": f"{i}.5"}, "set": {"SS": ["a"]}, "bytes": {"B": b"\0\xff"},
     "map": {"M": {"list": {"L": [{"NULL": True}, {"S": "line\nbreak"}]}}}}
    for i in range(200)
]


@pytest.fixture(scope="module")
def server(s3, tmp_path_factory):
    with dev_server(tmp_path_factory.mktemp("jobs"), "--nodes", 1, "--partitions", 3) as dev:
        yield dev.set_variables(s3.env).start()


@pytest.fixture(scope="module")
def client(server):
    return boto_client(server.http_address)


@pytest.fixture(scope="module")
def bucket(s3):
    return s3.new_bucket()


def new_name():
    return f"table{next(_numbers)}"


def new_table(client, items=(), recovery=True):
    """Gives its ARN."""
    name = new_name()
    arn = client.create_table(**table_definition(name))["TableDescription"]["TableArn"]
    for start in range(0, len(items), 25):
        puts = [{"PutRequest": {"Item": item}} for item in items[start:start + 25]]
        assert not client.batch_write_item(RequestItems={name: puts})["UnprocessedItems"]
    client.update_continuous_backups(
        TableName=name, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": recovery})
    return arn


def items_in(client, table, **request):
    pages = client.get_paginator("scan").paginate(TableName=table, **request)
    return in_order(item for page in pages for item in page["Items"])


def in_order(items):
    return sorted(items, key=lambda item: item["pk"]["S"])


def ended(describe, status):
    return wait_until(lambda: (job := describe())[status] != "IN_PROGRESS" and job, "the job")


def exported(client, **request):
    begun = client.export_table_to_point_in_time(**request)["ExportDescription"]
    assert begun["ExportStatus"] == "IN_PROGRESS"
    return ended(lambda: client.describe_export(ExportArn=begun["ExportArn"])["ExportDescription"],
                 "ExportStatus")


def import_request(bucket, prefix, **more):
    return {"S3BucketSource": {"S3Bucket": bucket, "S3KeyPrefix": prefix},
            "InputFormat": "DYNAMODB_JSON",
            "TableCreationParameters": table_definition(new_name())} | more


def imported(client, request):
    arn = client.import_table(**request)["ImportTableDescription"]["ImportArn"]
    return ended(lambda: client.describe_import(ImportArn=arn)["ImportTableDescription"],
                 "ImportStatus")


def refusal(method, **request):
    with pytest.raises(botocore.exceptions.ClientError) as caught:
        method(**request)
    return "{Code}: {Message}".format(**caught.value.response["Error"])


def md5(content):
    return base64.b64encode(hashlib.md5(content).digest()).decode()


def test_an_export_has_the_layout_of_aws_and_imports_again(s3, server, client, bucket):
    table = new_table(client, ITEMS)
    job = exported(client, TableArn=table, S3Bucket=bucket, S3Prefix="out")
    assert (job["ExportStatus"], job["ItemCount"]) == ("COMPLETED", len(ITEMS))
    assert job["TableId"] == client.describe_table(TableName=table)["Table"]["TableId"]

    folder = f"out/AWSDynamoDB/{job['ExportArn'].rpartition('/')[2]}/"
    assert job["ExportManifest"] == folder + "manifest-summary.json"
    summary = json.loads(s3.get(bucket, job["ExportManifest"]))
    assert [summary[name] for name in ("exportArn", "tableId", "itemCount", "s3Prefix")] == [
        job["ExportArn"], job["TableId"], len(ITEMS), "out"]
    assert datetime.datetime.fromisoformat(summary["exportTime"]) == job["ExportTime"]
    for name in ("manifest-summary", "manifest-files"):
        stem = folder + name
        assert s3.get(bucket, stem + ".md5").decode() == md5(s3.get(bucket, stem + ".json"))
    files = list(map(json.loads, s3.get(bucket, summary["manifestFilesS3Key"]).splitlines()))
    assert [file["dataFileS3Key"] for file in files] == s3.keys(bucket, folder + "data/")
    for file in files:
        stored = s3.client.get_object(Bucket=bucket, Key=file["dataFileS3Key"])
        content = stored["Body"].read()
        assert (file["md5Checksum"], file["etag"], file["itemCount"]) == (
            md5(content), stored["ETag"].strip('"'), len(gzip.decompress(content).splitlines()))

    request = import_request(bucket, folder + "data/", InputCompressionType="GZIP")
    job = imported(client, request)
    assert (job["ImportStatus"], job["ImportedItemCount"]) == ("COMPLETED", len(ITEMS))
    assert job["TableCreationParameters"] == request["TableCreationParameters"]
    assert items_in(client, job["TableArn"]) == in_order(ITEMS)

    run("import", "by_command", f"s3://{bucket}/{folder}", "--hash", "pk:S",
        "--endpoint", server.address, env=s3.env)
    assert items_in(client, "by_command") == in_order(ITEMS)


def test_an_export_holds_the_table_as_it_was(s3, client, bucket):
    table = new_table(client, ITEMS[:1])

    def latest():
        described = client.describe_continuous_backups(TableName=table)
        window = described["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
        return window["LatestRestorableDateTime"]

    # boto3 may send whole seconds.
    then = latest().replace(microsecond=0) + datetime.timedelta(seconds=1)
    wait_until(lambda: latest() > then, "the next second")
    client.put_item(TableName=table, Item=ITEMS[1])
    past = exported(client, TableArn=table, S3Bucket=bucket, ExportTime=then)
    assert (past["ItemCount"], past["ExportTime"]) == (1, then)
    assert past["ExportManifest"].startswith("AWSDynamoDB/")
    present = exported(client, TableArn=table, S3Bucket=bucket)
    assert present["ItemCount"] == 2

    first = client.list_exports(TableArn=table, MaxResults=1)
    second = client.list_exports(TableArn=table, NextToken=first["NextToken"])
    listed = [[each["ExportArn"] for each in page["ExportSummaries"]] for page in (first, second)]
    assert listed == [[present["ExportArn"]], [past["ExportArn"]]]


def test_an_export_that_is_resumed_clears_away_what_an_earlier_worker_left(
        s3, server, client, bucket, owned):
    table = new_table(client, ITEMS)
    silent = owned(socket.create_server(("127.0.0.1", 0)))
    silent.settimeout(PATIENCE)
    server.set_variables({"AWS_ENDPOINT_URL_S3": "http://{}:{}".format(*silent.getsockname())})
    server.restart()
    job = client.export_table_to_point_in_time(TableArn=table, S3Bucket=bucket, S3Prefix="again")
    arn = job["ExportDescription"]["ExportArn"]
    data = f"again/AWSDynamoDB/{arn.rpartition('/')[2]}/data/"
    s3.put(bucket, data + "0000-1.json.gz", b"")
    client.delete_item(TableName=table, Key={"pk": ITEMS[0]["pk"]})
    owned(silent.accept()[0])
    server.set_variables(s3.env).restart()

    job = ended(lambda: client.describe_export(ExportArn=arn)["ExportDescription"], "ExportStatus")
    assert (job["ExportStatus"], job["ItemCount"]) == ("COMPLETED", len(ITEMS))
    assert data + "0000-1.json.gz" not in s3.keys(bucket, data)


def test_csv_has_typed_keys_and_bad_records_are_left_out(s3, client, bucket):
    s3.put(bucket, "csv/part-1", b'a;007;"x;y"\nb;2;\n;3;keyless\nc;many;z\nd;\xff\n')
    s3.put(bucket, "csv/part-2", gzip.compress(b"e;4;w\n")[:-6])
    s3.put(bucket, "csv/other", b"f;5;v\n")
    request = import_request(
        bucket, "csv/part", InputFormat="CSV",
        InputFormatOptions={"Csv": {"Delimiter": ";", "HeaderList": ["pk", "rank", "text"]}})
    table = request["TableCreationParameters"]
    table["AttributeDefinitions"].append({"AttributeName": "rank", "AttributeType": "N"})
    table["GlobalSecondaryIndexes"] = [{
        "IndexName": "by_rank", "KeySchema": [{"AttributeName": "rank", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "ALL"}}]
    job = imported(client, request)

    assert (job["ImportStatus"], job["FailureCode"]) == ("FAILED", "ItemValidationError")
    assert "csv/part-1: line 3: the key attribute 'pk' is missing" in job["FailureMessage"]
    assert (job["ImportedItemCount"], job["ErrorCount"]) == (2, 4)
    expected = [{"pk": {"S": "a"}, "rank": {"N": "7"}, "text": {"S": "x;y"}},
                {"pk": {"S": "b"}, "rank": {"N": "2"}}]
    assert items_in(client, table["TableName"]) == expected
    wait_until(lambda: items_in(client, table["TableName"], IndexName="by_rank") == expected,
               "the index")


def test_an_import_is_not_held_to_the_rates_of_its_table(s3, client, bucket):
    s3.put(bucket, "slow.csv", "pk,v\n" + "".join(f"{i},{'x' * 5000}\n" for i in range(500)))
    request = import_request(bucket, "slow.csv", InputFormat="CSV")
    request["TableCreationParameters"] |= {
        "BillingMode": "PROVISIONED",
        "ProvisionedThroughput": {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1}}
    job = imported(client, request)
    assert (job["ImportStatus"], job["ImportedItemCount"]) == ("COMPLETED", 500)
    rates = client.describe_table(TableName=job["TableArn"])["Table"]["ProvisionedThroughput"]
    assert rates["WriteCapacityUnits"] == 1


def test_a_missing_bucket_or_object_fails_the_job_and_leaves_no_table(client, bucket):
    job = exported(client, TableArn=new_table(client), S3Bucket="absent")
    assert (job["ExportStatus"], job["FailureCode"]) == ("FAILED", "S3NoSuchBucket")
    for source, code in ((("absent", "x"), "S3NoSuchBucket"), ((bucket, "nothing"), "NotFound")):
        job = imported(client, import_request(*source))
        assert (job["ImportStatus"], job["FailureCode"]) == ("FAILED", code)
        name = job["TableCreationParameters"]["TableName"]
        wait_until(lambda: name not in client.list_tables()["TableNames"], "the table to go")
    first = client.list_imports(PageSize=1)
    assert first["ImportSummaryList"][0]["ImportArn"] == job["ImportArn"]
    [before] = client.list_imports(PageSize=1, NextToken=first["NextToken"])["ImportSummaryList"]
    assert before["S3BucketSource"]["S3Bucket"] == "absent"


def test_a_token_gives_the_same_job_again(client, bucket):
    export = client.export_table_to_point_in_time
    request = {"TableArn": new_table(client), "S3Bucket": bucket, "ClientToken": "once"}
    assert len({export(**request)["ExportDescription"]["ExportArn"] for _ in range(2)}) == 1
    assert refusal(export, **request, S3Prefix="other").startswith("ExportConflictException")

    request = import_request(bucket, "nothing", ClientToken="once")
    arns = {client.import_table(**request)["ImportTableDescription"]["ImportArn"] for _ in range(2)}
    assert len(arns) == 1
    assert refusal(client.import_table, **request | {"InputFormat": "CSV"}).startswith(
        "ImportConflictException")


def test_what_cannot_be_done_is_refused_at_once(server, client, bucket):
    table = new_table(client)
    for change, expected in [
        ({"TableArn": table + "-absent"}, "TableNotFoundException"),
        ({"TableArn": new_table(client, recovery=False)}, "PointInTimeRecoveryUnavailable"),
        ({"ExportTime": datetime.datetime(2001, 1, 1)}, "InvalidExportTimeException"),
        ({"ExportTime": datetime.datetime(2201, 1, 1)}, "InvalidExportTimeException"),
        ({"ExportFormat": "ION"}, "ION as the exportFormat is not supported"),
        ({"S3SseAlgorithm": "KMS"}, "S3SseAlgorithm is not supported"),
        ({"S3Bucket": "host:1/path"}, "is not the name of an S3 bucket"),
        ({"S3Prefix": "a/../b"}, "is not supported"),
    ]:
        request = {"TableArn": table, "S3Bucket": bucket} | change
        assert expected in refusal(client.export_table_to_point_in_time, **request)
    for change, expected in [
        ({"TableCreationParameters": table_definition(table.rpartition("/")[2])},
         "ResourceInUseException: Table already exists"),
        ({"InputFormat": "ION"}, "is not supported"),
        ({"InputCompressionType": "ZSTD"}, "is not supported"),
        ({"InputFormatOptions": {"Csv": {"Delimiter": ";"}}}, "only for the format CSV"),
    ]:
        assert expected in refusal(client.import_table, **import_request(bucket, "x", **change))
    # Older releases of boto3 do not know these.
    for later in ({"ExportType": "INCREMENTAL_EXPORT"}, {"FilterSpecification": {}}):
        body = json.dumps({"TableArn": table, "S3Bucket": bucket} | later).encode()
        answer = call(server, raw_request("ExportTableToPointInTime", body))
        assert b"is not supported" in answer.body
    assert "ExportNotFound" in refusal(client.describe_export, ExportArn=table + "/export/1")
    assert "ImportNotFound" in refusal(client.describe_import, ImportArn=table + "/import/1")


def test_grpc_has_the_same_jobs(server, client, bucket):
    stub = connect(server)
    name = new_table(client, ITEMS[:5]).rpartition("/")[2]
    job = stub.ExportTableToPointInTime(api.ExportTableToPointInTimeRequest(
        table_name=name, s3_bucket=bucket, s3_prefix="grpc/")).description
    described = api.DescribeExportRequest(export_id=job.export_id)
    key = wait_until(lambda: stub.DescribeExport(described).description.manifest_key, "the export")

    request = api.ImportTableRequest(
        table={"table_name": "from_grpc", "partition_key": {"name": "pk", "type": 1}},
        source={"s3_bucket": bucket, "s3_prefix": key.rpartition("/")[0] + "/data/"})
    described = api.DescribeImportRequest(import_id=stub.ImportTable(request).description.import_id)
    wait_until(lambda: stub.DescribeImport(described).description.ended_unix_millis, "the import")
    assert items_in(client, "from_grpc") == in_order(ITEMS[:5])
    request.table.deletion_protection = True
    with fails("ValidationException", "cannot begin with"):
        stub.ImportTable(request)
