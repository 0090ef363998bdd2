"""Writes and reads an item with boto3, on the port that `roundel dev` has by default."""

import boto3

dynamodb = boto3.resource("dynamodb", "us-east-1", endpoint_url="http://127.0.0.1:8000",
                          aws_access_key_id="any", aws_secret_access_key="any")
table = dynamodb.create_table(
    TableName="songs", BillingMode="PAY_PER_REQUEST",
    KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
    AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}])
item = {"id": "Sinnerman", "plays": 1}
table.put_item(Item=item)
assert table.get_item(Key={"id": "Sinnerman"}, ConsistentRead=True)["Item"] == item
