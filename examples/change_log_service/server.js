// The change log's HTTP API, which README.md describes.

import { createServer } from "node:http";

import { DynamoDBClient } from "@aws-sdk/client-dynamodb";

import { ChangeLog } from "./store.js";

const MAX_BODY_BYTES = 256 * 1024;
const MAX_PAGE = 100;

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

function demand(condition, message) {
  if (!condition) throw new Refusal(400, message);
}

async function readJson(request) {
  const chunks = [];
  let bytes = 0;
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (bytes > MAX_BODY_BYTES) throw new Refusal(413, `the body exceeds ${MAX_BODY_BYTES} bytes`);
  try {
    return JSON.parse(Buffer.concat(chunks).toString(), (_, value) => {
      // The SDK stores no number that JavaScript may have rounded.
      if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
        throw new RangeError(`${value} is too large`);
      }
      return value;
    });
  } catch (error) {
    throw new Refusal(400, `cannot read the JSON body: ${error.message}`);
  }
}

async function save(log, request) {
  const { user, asset, changes, time = Date.now() } = (await readJson(request)) ?? {};
  demand(typeof user === "string" && user, "user must be a string that is not empty");
  demand(typeof asset === "string" && asset, "asset must be a string that is not empty");
  demand(Array.isArray(changes), "changes must be a list");
  const date = new Date(time ?? NaN);
  const year = date.getUTCFullYear();
  demand(year >= 0 && year <= 9999, "time must be a date such as 2024-05-02T14:00:00Z");
  return log.save({ user, asset, changes, time: date });
}

async function list(log, parameters) {
  const { asset, user, limit = MAX_PAGE, after } = Object.fromEntries(parameters);
  demand(asset || user, "give asset, user or both");
  demand(/^\d+$/.test(limit) && limit >= 1 && limit <= MAX_PAGE, `limit must be 1 to ${MAX_PAGE}`);
  const [time, id] = after?.split("_") ?? [];
  demand(after === undefined || (time && id), "after must be the `next` of an earlier page");
  const page = await log.list({ asset, user, limit: Number(limit), after: after && { time, id } });
  return { records: page.records, next: page.next && `${page.next.time}_${page.next.id}` };
}

async function route(log, request) {
  const { pathname, searchParams } = new URL(`http://localhost${request.url}`);
  const call = `${request.method} ${pathname}`;
  if (call === "POST /changes") return [201, await save(log, request)];
  if (call === "GET /changes") return [200, await list(log, searchParams)];
  const id = /^GET \/changes\/([\w-]+)$/.exec(call)?.[1];
  const record = id && (await log.get(id));
  if (!record) throw new Refusal(404, `there is nothing at ${call}`);
  return [200, record];
}

function explain(error) {
  if (error instanceof Refusal) return [error.status, { error: error.message }];
  if (error.name === "ValidationException") return [400, { error: error.message }];
  console.error(error);
  return [500, { error: "the change log is not available" }];
}

const {
  AWS_ENDPOINT_URL: endpoint = "http://127.0.0.1:8000",
  AWS_REGION: region = "us-east-1",
  AWS_ACCESS_KEY_ID: accessKeyId = "local",
  AWS_SECRET_ACCESS_KEY: secretAccessKey = "local",
  TABLE: table = "example_change_log",
  PORT: port = 3000,
} = process.env;

const credentials = { accessKeyId, secretAccessKey };
const log = new ChangeLog(new DynamoDBClient({ endpoint, region, credentials }), table);
try {
  await log.createTableIfMissing();
} catch (error) {
  console.error(`Cannot prepare the table ${table} at ${endpoint}: ${error.message}`);
  process.exit(1);
}

const server = createServer(async (request, response) => {
  const [status, body] = await route(log, request).catch(explain);
  response.writeHead(status, { "Content-Type": "application/json" });
  response.end(`${JSON.stringify(body)}\n`);
});
server.listen(port, "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
