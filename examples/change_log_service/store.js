// Change records in one table, with a global index for each way of listing them. Nothing here is
// particular to Roundel.

import { randomUUID } from "node:crypto";

import { CreateTableCommand, waitUntilTableExists } from "@aws-sdk/client-dynamodb";
import {
  DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  QueryCommand,
} from "@aws-sdk/lib-dynamodb";

// Each index is named after its hash key.
const INDEXES = ["asset", "user", "assetAndUser"];

// As JSON, no two pairs give the same text, whatever characters they hold.
const pairOf = (asset, user) => JSON.stringify([asset, user]);

function indexFor(asset, user) {
  if (asset && user) return ["assetAndUser", pairOf(asset, user)];
  return asset ? ["asset", asset] : ["user", user];
}

const keySchema = (hash, range) => [
  { AttributeName: hash, KeyType: "HASH" },
  ...(range ? [{ AttributeName: range, KeyType: "RANGE" }] : []),
];

const recordOf = ({ id, user, asset, time, changes }) => ({ id, user, asset, time, changes });

export class ChangeLog {
  #client;
  #documents;
  #table;

  constructor(client, table) {
    this.#client = client;
    this.#documents = DynamoDBDocumentClient.from(client);
    this.#table = table;
  }

  async createTableIfMissing() {
    const table = {
      TableName: this.#table,
      BillingMode: "PAY_PER_REQUEST",
      AttributeDefinitions: ["id", "time", ...INDEXES].map((name) => ({
        AttributeName: name,
        AttributeType: "S",
      })),
      KeySchema: keySchema("id"),
      GlobalSecondaryIndexes: INDEXES.map((name) => ({
        IndexName: name,
        KeySchema: keySchema(name, "time"),
        Projection: { ProjectionType: "ALL" },
      })),
    };
    try {
      await this.#client.send(new CreateTableCommand(table));
    } catch (error) {
      if (error.name !== "ResourceInUseException") throw error;
    }
    const patience = { client: this.#client, minDelay: 1, maxWaitTime: 120 };
    await waitUntilTableExists(patience, { TableName: this.#table });
  }

  // Takes `time` as a Date, and returns the record with its new id.
  async save({ user, asset, time, changes }) {
    // These strings sort in the order of time.
    const record = { id: randomUUID(), user, asset, time: time.toISOString(), changes };
    const item = { ...record, assetAndUser: pairOf(asset, user) };
    await this.#documents.send(new PutCommand({ TableName: this.#table, Item: item }));
    return record;
  }

  async get(id) {
    const { Item } = await this.#documents.send(
      new GetCommand({ TableName: this.#table, Key: { id }, ConsistentRead: true }),
    );
    return Item && recordOf(Item);
  }

  // One page of the records of an asset, a user or both, oldest first. Unless it is the last, its
  // `next` is the `after` of the following page.
  async list({ asset, user, limit, after }) {
    const [index, value] = indexFor(asset, user);
    const page = await this.#documents.send(
      new QueryCommand({
        TableName: this.#table,
        IndexName: index,
        KeyConditionExpression: "#key = :value",
        ExpressionAttributeNames: { "#key": index },
        ExpressionAttributeValues: { ":value": value },
        Limit: limit,
        ExclusiveStartKey: after && { [index]: value, time: after.time, id: after.id },
      }),
    );
    const last = page.LastEvaluatedKey;
    return { records: page.Items.map(recordOf), next: last && { time: last.time, id: last.id } };
  }
}
