-- wrk's script for generators.py. Its arguments are a workload, the number of keys, a seed, and a
-- file with a value in base64 on each line. It uses the table and the keys of `roundel bench`.

local QUEUE_LENGTH = 10000
local QUEUE_KEYS = 16

local workload, keys
local values, heads = {}, {}
local sent = 0

local function call(operation, members)
  local body = '{"TableName":' .. members .. "}"
  heads[operation] = heads[operation] or table.concat({
    "POST / HTTP/1.1",
    "Host: " .. wrk.host,
    "Content-Type: application/x-amz-json-1.0",
    "X-Amz-Target: DynamoDB_20120810." .. operation,
    "X-Amz-Date: 20000101T000000Z",
    "Authorization: AWS4-HMAC-SHA256 Credential=any/20000101/any/dynamodb/aws4_request, "
      .. "SignedHeaders=host, Signature=00",
    "Content-Length: ",
  }, "\r\n")
  return heads[operation] .. #body .. "\r\n\r\n" .. body
end

local function any_key()
  return string.format('"pk":{"S":"key%010d"}', math.random(keys) - 1)
end

local function any_value()
  return '"v":{"B":"' .. values[math.random(#values)] .. '"}'
end

local function place(n)
  return string.format('"pk":{"S":"queue%d"},"sk":{"N":"%d"}', n % QUEUE_KEYS, n)
end

local workloads = {}

function workloads.put()
  return call("PutItem", '"bench","Item":{' .. any_key() .. "," .. any_value() .. "}")
end

function workloads.get()
  return call("GetItem", '"bench","ConsistentRead":true,"Key":{' .. any_key() .. "}")
end

-- Of each 21 requests, ten put at the tail, ten delete at the head, and one reads the head.
function workloads.queue()
  local round, step = math.floor(sent / 21), sent % 21
  local n = 10 * round + step % 10
  sent = sent + 1
  if step < 10 then
    return call("PutItem", '"bench_ordered","Item":{' .. place(n + QUEUE_LENGTH) .. ","
      .. any_value() .. "}")
  elseif step < 20 then
    return call("DeleteItem", '"bench_ordered","Key":{' .. place(n) .. "}")
  end
  return call("Query", '"bench_ordered","Limit":10,"KeyConditionExpression":"pk = :q",'
    .. string.format('"ExpressionAttributeValues":{":q":{"S":"queue%d"}}', round % QUEUE_KEYS))
end

function init(arguments)
  workload, keys = workloads[arguments[1]], tonumber(arguments[2])
  math.randomseed(tonumber(arguments[3]))
  for line in io.lines(arguments[4]) do values[#values + 1] = line end
end

function request()
  return workload()
end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99))
end
