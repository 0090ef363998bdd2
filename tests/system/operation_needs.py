"""Every operation of every door: a request for it, and what that asks of an access key.

The requests are about TABLE, which is protected against deletion and has a stream and a backup.
They can be made any number of times.
"""

import dataclasses
import re

from local_cluster import ROOT

TABLE = "shop-orders"
READ, WRITE, ADMIN = 1, 2, 3
# This role is not above the others. It may make just these requests.
BACKUP = 0
FOR_BACKUPS = {
    "ListTables", "DescribeTable", "DescribeContinuousBackups", "ReadTableAt", "CreateBackup",
    "DescribeBackup", "ListBackups", "ReadBackup", "DeleteBackup", "PutBackupSchedule",
    "ListBackupSchedules", "DeleteBackupSchedule", "ListTagsOfResource", "DescribeLimits",
    "DescribeEndpoints",
}
ANY_TABLE, ALL_TABLES = "any", "all"
NO_RECOVERY = "PointInTimeRecoveryUnavailableException"


@dataclasses.dataclass
class Need:
    role: int
    request: dict
    scope: str = TABLE
    # The error with which it ends once it is allowed.
    then: str = None


def listed_operations(*kinds):
    """The names in those kinds of row of the product's list, and the role that each states."""
    roles = {"kReadOnly": READ, "kReadWrite": WRITE, "kAdmin": ADMIN,
             "kReadOnlyOrBackup": READ, "kBackup": ADMIN}
    text = (ROOT / "router/ops/operations.h").read_text()
    rows = re.findall(rf"^  (?:{'|'.join(kinds)})\((\w+)(?:, \w+, (\w+))?", text, re.MULTILINE)
    return {name: roles.get(role) for name, role in rows}


def statements(verb):
    text = {
        "read": f"SELECT * FROM \"{TABLE}\" WHERE pk = 'a'",
        "write": f"DELETE FROM \"{TABLE}\" WHERE pk = 'b'",
    }
    return text[verb], {"read": READ, "write": WRITE}[verb]


def grpc_needs(stream, shard, iterator, backup):
    """Pairs of an operation's name and a Need."""
    table = {"table_name": TABLE}
    key = {"attributes": {"pk": {"s": "b"}}}
    values = {"expression_attribute_values": {":a": {"s": "a"}}}
    needs = {
        "GetItem": Need(READ, table | {"key": key}),
        "Query": Need(READ, table | values | {"key_condition_expression": "pk = :a"}),
        "Scan": Need(READ, table),
        "SearchVectors": Need(READ, table | {"index_name": "none", "top_k": 1},
                              then="ValidationException"),
        "BatchGetItem": Need(READ, {"tables": [table | {"keys": [key]}]}),
        "TransactGetItems": Need(READ, {"gets": [table | {"key": key}]}),
        "PutItem": Need(WRITE, table | {"item": key}),
        "UpdateItem": Need(WRITE, table | values | {"key": key, "update_expression": "SET v = :a"}),
        "DeleteItem": Need(WRITE, table | {"key": key}),
        "BatchWriteItem": Need(WRITE, {"writes": [table | {"put_item": key}]}),
        "TransactWriteItems": Need(WRITE, {"writes": [table | {"put_item": key}]}),
        "ListTables": Need(READ, {}, ANY_TABLE),
        "DescribeTable": Need(READ, table),
        "DescribeTimeToLive": Need(READ, table),
        "CreateTable": Need(ADMIN, table | {"partition_key": {"name": "pk", "type": 1}},
                            then="ResourceInUseException"),
        "UpdateTable": Need(ADMIN, table | {"deletion_protection": True}),
        "UpdateTimeToLive": Need(ADMIN, table | {"time_to_live": {"attribute_name": "t"}},
                                 then="ValidationException"),
        "DeleteTable": Need(ADMIN, table, then="ValidationException"),
        "PutResourcePolicy": Need(ADMIN, {"resource": table}, then="ValidationException"),
        "GetResourcePolicy": Need(ADMIN, {"resource": table}, then="PolicyNotFoundException"),
        "DeleteResourcePolicy": Need(ADMIN, {"resource": table}),
        "UpdateAutoScaling": Need(ADMIN, table | {"changes": [{"kind": 1, "remove": True}]},
                                  then="ResourceNotFoundException"),
        "ListAutoScaling": Need(READ, table),
        "UpdateContributorInsights": Need(ADMIN, table),
        "DescribeContributorInsights": Need(READ, table),
        "ListContributorInsights": Need(READ, table),
        "ListStreams": Need(READ, table),
        "DescribeStream": Need(READ, {"stream": stream}),
        "GetShardIterator": Need(READ, {"stream": stream, "shard_id": shard, "type": 1}),
        "GetRecords": Need(READ, {"shard_iterator": iterator}),
        "Subscribe": Need(READ, {"stream": stream}),
        "CreateTrigger": Need(WRITE, table | {"name": "walk"}),
        "ListTriggers": Need(READ, table),
        "DeleteTrigger": Need(ADMIN, table | {"name": "absent"}, then="ResourceNotFoundException"),
        "LeaseShards": Need(WRITE, table | {"copy_id": 1}, then="ResourceNotFoundException"),
        "SaveCheckpoint": Need(WRITE, table, then="ResourceNotFoundException"),
        "ListBackups": Need(READ, {}, ANY_TABLE),
        "DescribeBackup": Need(READ, {"backup_id": backup}),
        "ReadBackup": Need(READ, {"backup_id": backup}),
        "CreateBackup": Need(ADMIN, {"table_names": [f"{TABLE}-absent"], "backup_name": "walk"},
                             then="TableNotFoundException"),
        "DeleteBackup": Need(ADMIN, {"backup_id": absent(backup)}, then="BackupNotFoundException"),
        "RestoreTableFromBackup": Need(ADMIN, {"backup_id": backup, "target_table_name": TABLE},
                                       then="TableAlreadyExistsException"),
        "DescribeContinuousBackups": Need(READ, table),
        "UpdateContinuousBackups": Need(ADMIN, table),
        "RestoreTableToPointInTime": Need(
            ADMIN, {"source_table_name": TABLE, "target_table_name": TABLE}, then=NO_RECOVERY),
        "PreviewRewind": Need(READ, table, then=NO_RECOVERY),
        "RewindTables": Need(ADMIN, {"table_names": [TABLE]}, then=NO_RECOVERY),
        "ListItemVersions": Need(READ, table | {"key": key}, then=NO_RECOVERY),
        "ReadTableAt": Need(READ, table | {"time_unix_micros": 1}, then=NO_RECOVERY),
        "ExportTableToPointInTime": Need(ADMIN, table, ALL_TABLES, "ValidationException"),
        "DescribeExport": Need(READ, {"export_id": f"{TABLE}/export/1"},
                               then="ExportNotFoundException"),
        "ListExports": Need(READ, table),
        "ImportTable": Need(ADMIN, {"table": table | {"partition_key": {"name": "pk", "type": 1}}},
                            ALL_TABLES, "ValidationException"),
        "DescribeImport": Need(READ, {"import_id": f"{TABLE}/import/1"},
                               then="ImportNotFoundException"),
        "ListImports": Need(READ, table),
        "PutBackupSchedule": Need(ADMIN, {}, ALL_TABLES, "ValidationException"),
        "ListBackupSchedules": Need(READ, {}, ALL_TABLES),
        "DeleteBackupSchedule": Need(ADMIN, {"name": "absent"}, ALL_TABLES,
                                     "ResourceNotFoundException"),
        "DescribeLoad": Need(READ, table),
        "DescribeCluster": Need(READ, {}, ANY_TABLE),
        "DecommissionNode": Need(ADMIN, {"address": "127.0.0.1:1"}, ALL_TABLES,
                                 "ValidationException"),
        "VerifyPartition": Need(ADMIN, {"partition": 1}, ALL_TABLES),
        "SplitPartition": Need(ADMIN, {"partition": 1_000_000}, ALL_TABLES, "ValidationException"),
        "UpdateSettings": Need(ADMIN, {"burst_seconds": 300}, ALL_TABLES),
        "FinishUpgrade": Need(ADMIN, {}, ALL_TABLES),
        "CreateKey": Need(ADMIN, {"role": "ROLE_READ_ONLY"}, ALL_TABLES),
        "ListKeys": Need(ADMIN, {}, ALL_TABLES),
        "RevokeKey": Need(ADMIN, {"id": "A" * 20}, ALL_TABLES, "ValidationException"),
    }
    yield from needs.items()
    for text, role in map(statements, ("read", "write")):
        yield "ExecuteStatement", Need(role, {"statement": {"text": text}})
        yield "BatchExecuteStatement", Need(role, {"statements": [{"text": text}]})
        yield "ExecuteTransaction", Need(role, {"statements": [{"text": text}]})


def http_needs(table_arn, stream_arn, shard, iterator, backup_arn):
    table = {"TableName": TABLE}
    resource = {"ResourceArn": table_arn}
    key = {"pk": {"S": "b"}}
    values = {"ExpressionAttributeValues": {":a": {"S": "a"}}}
    definition = {
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
    }
    expiry = {"TimeToLiveSpecification": {"Enabled": False, "AttributeName": "t"}}
    scaled = {"ServiceNamespace": "dynamodb", "ResourceId": f"table/{TABLE}",
              "ScalableDimension": "dynamodb:table:ReadCapacityUnits"}
    tracking = {"TargetTrackingScalingPolicyConfiguration": {
        "TargetValue": 70,
        "PredefinedMetricSpecification": {
            "PredefinedMetricType": "DynamoDBReadCapacityUtilization"}}}
    target = {"ResourceARN": "arn:aws:application-autoscaling:us-east-1:123456789012:"
                             f"scalable-target/table/{TABLE}/read"}
    needs = {
        "GetItem": Need(READ, {"TableName": table_arn, "Key": key}),
        "Query": Need(READ, table | values | {"KeyConditionExpression": "pk = :a"}),
        "Scan": Need(READ, table),
        "SearchVectors": Need(READ, table | {
            "IndexName": "none", "SearchVector": [{"N": "1"}], "TopK": 1,
        }, then="ValidationException"),
        "BatchGetItem": Need(READ, {"RequestItems": {TABLE: {"Keys": [key]}}}),
        "TransactGetItems": Need(READ, {"TransactItems": [{"Get": table | {"Key": key}}]}),
        "PutItem": Need(WRITE, table | {"Item": key}),
        "UpdateItem": Need(WRITE, table | values | {"Key": key, "UpdateExpression": "SET v = :a"}),
        "DeleteItem": Need(WRITE, table | {"Key": key}),
        "BatchWriteItem": Need(WRITE, {"RequestItems": {TABLE: [{"PutRequest": {"Item": key}}]}}),
        "TransactWriteItems": Need(WRITE, {"TransactItems": [{"Put": table | {"Item": key}}]}),
        "ListTables": Need(READ, {}, ANY_TABLE),
        "DescribeLimits": Need(READ, {}, ANY_TABLE),
        "DescribeEndpoints": Need(READ, {}, ANY_TABLE),
        "DescribeTable": Need(READ, table),
        "DescribeTimeToLive": Need(READ, table),
        "DescribeContinuousBackups": Need(READ, table),
        "UpdateContinuousBackups": Need(ADMIN, table | {
            "PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": False}}),
        "RestoreTableToPointInTime": Need(ADMIN, {
            "SourceTableArn": table_arn, "TargetTableName": TABLE, "UseLatestRestorableTime": True,
        }, then=NO_RECOVERY),
        "ListTagsOfResource": Need(READ, resource),
        "PutResourcePolicy": Need(ADMIN, resource | {"Policy": "{}"}, then="ValidationException"),
        "GetResourcePolicy": Need(ADMIN, resource, then="PolicyNotFoundException"),
        "DeleteResourcePolicy": Need(ADMIN, {"ResourceArn": stream_arn}),
        "CreateTable": Need(ADMIN, table | definition, then="ResourceInUseException"),
        "UpdateTable": Need(ADMIN, table | {"DeletionProtectionEnabled": True}),
        "UpdateTimeToLive": Need(ADMIN, table | expiry, then="ValidationException"),
        "TagResource": Need(ADMIN, resource | {"Tags": [{"Key": "k", "Value": "v"}]}),
        "UntagResource": Need(ADMIN, resource | {"TagKeys": ["k"]}),
        "DeleteTable": Need(ADMIN, table, then="ValidationException"),
        "UpdateContributorInsights": Need(ADMIN, table | {"ContributorInsightsAction": "DISABLE"}),
        "DescribeContributorInsights": Need(READ, table),
        "ListContributorInsights": Need(READ, table),
        "RegisterScalableTarget": Need(ADMIN, scaled, then="ValidationException"),
        "DeregisterScalableTarget": Need(ADMIN, scaled, then="ObjectNotFoundException"),
        "DescribeScalableTargets": Need(
            READ, {"ServiceNamespace": "dynamodb", "ResourceIds": [scaled["ResourceId"]]}),
        "PutScalingPolicy": Need(ADMIN, scaled | tracking | {"PolicyName": "p"},
                                 then="ObjectNotFoundException"),
        "DeleteScalingPolicy": Need(ADMIN, scaled | {"PolicyName": "p"},
                                    then="ObjectNotFoundException"),
        "DescribeScalingPolicies": Need(READ, scaled),
        "DescribeScalingActivities": Need(READ, scaled),
        "TagScalableTarget": Need(ADMIN, target | {"Tags": {"k": "v"}},
                                  then="ResourceNotFoundException"),
        "UntagScalableTarget": Need(ADMIN, target | {"TagKeys": ["k"]},
                                    then="ResourceNotFoundException"),
        "ListTagsOfScalableTarget": Need(READ, target, then="ResourceNotFoundException"),
        "ListStreams": Need(READ, table),
        "DescribeStream": Need(READ, {"StreamArn": stream_arn}),
        "GetShardIterator": Need(
            READ, {"StreamArn": stream_arn, "ShardId": shard, "ShardIteratorType": "LATEST"}),
        "GetRecords": Need(READ, {"ShardIterator": iterator}),
        "ListBackups": Need(READ, {}, ANY_TABLE),
        "DescribeBackup": Need(READ, {"BackupArn": backup_arn}),
        "ExportTableToPointInTime": Need(ADMIN, {"TableArn": table_arn, "S3Bucket": ""}, ALL_TABLES,
                                         "ValidationException"),
        "DescribeExport": Need(READ, {"ExportArn": f"{table_arn}/export/1"},
                               then="ExportNotFoundException"),
        "ListExports": Need(READ, {"TableArn": table_arn}),
        "ImportTable": Need(ADMIN, {"S3BucketSource": {"S3Bucket": ""}, "InputFormat": "CSV",
                                    "TableCreationParameters": table | definition},
                            ALL_TABLES, "ValidationException"),
        "DescribeImport": Need(READ, {"ImportArn": f"{table_arn}/import/1"},
                               then="ImportNotFoundException"),
        "ListImports": Need(READ, {"TableArn": table_arn}),
        "CreateBackup": Need(ADMIN, {"TableName": f"{TABLE}-absent", "BackupName": "walk"},
                             then="TableNotFoundException"),
        "DeleteBackup": Need(ADMIN, {"BackupArn": absent(backup_arn)},
                             then="BackupNotFoundException"),
        "RestoreTableFromBackup": Need(ADMIN, {"BackupArn": backup_arn, "TargetTableName": TABLE},
                                       then="TableAlreadyExistsException"),
    }
    yield from needs.items()
    for text, role in map(statements, ("read", "write")):
        yield "ExecuteStatement", Need(role, {"Statement": text})
        yield "BatchExecuteStatement", Need(role, {"Statements": [{"Statement": text}]})
        yield "ExecuteTransaction", Need(role, {"TransactStatements": [{"Statement": text}]})


def console_needs(unary, http):
    """Of the calls in the console's two lists."""
    text = (ROOT / "router/console/site.cc").read_text()
    for name, needs in (("kNativeCalls", unary), ("kDynamoDbCalls", http)):
        calls = re.findall(r'"(\w+)"', re.search(rf"{name} = (.*?);", text, re.DOTALL)[1])
        assert set(calls) <= set(dict(needs))
        yield from (pair for pair in needs if pair[0] in calls)


def absent(backup):
    """The id or ARN of a backup of the same table that does not exist."""
    return backup[:-1] + ("8" if backup.endswith("9") else "9")
