// Writes that refuse to undo what somebody else has done meanwhile. Each then throws an Error whose
// `conflict` is true, and whose `item` is the item as it is now, if it exists.
import { call, changeItem } from "./api.js";
import { Expression } from "./expression.js";
import { keyNames, pick } from "./keys.js";
import { changesBetween, namesIn } from "./values.js";

// An expression may have 4 KB, of which the test of an attribute takes up to 32 bytes.
const MOST_ATTRIBUTES_TESTED = 120;

function conflict(item) {
  return Object.assign(new Error("The item was changed meanwhile."), { conflict: true, item });
}

async function writeIf(operation, request) {
  try {
    const returning = { ...request, ReturnValuesOnConditionCheckFailure: "ALL_OLD" };
    return (await changeItem(operation, returning)).Attributes;
  } catch (error) {
    throw error.code === "ConditionalCheckFailedException" ? conflict(error.item) : error;
  }
}

// That the item exists, and that each of these attributes has its `old` value.
function stillAsBefore(expression, table, attributes) {
  const tests = attributes.map(({ name, old }) => (old === undefined ?
    expression.condition([name], "attribute_not_exists") : expression.condition([name], "=", old)));
  return [expression.condition([table.partitionKey.name], "attribute_exists"), ...tests]
    .join(" AND ");
}

// `read` is `call`, or one like it. It gives undefined if there is no such item.
export async function getItem(read, table, key) {
  const request = { TableName: table.tableName, Key: key, ConsistentRead: true };
  return (await read("GetItem", request)).Item;
}

export async function addItem(table, item) {
  const request = { TableName: table.tableName, Item: item };
  request.ConditionExpression =
    new Expression(request).condition([table.partitionKey.name], "attribute_not_exists");
  await writeIf("PutItem", request);
}

// Writes only the attributes that changesBetween gave, so the others stay as they are by then.
// Gives the whole item.
export function updateItem(table, key, changes) {
  if (changes.length > MOST_ATTRIBUTES_TESTED) {
    throw new Error(`Change at most ${MOST_ATTRIBUTES_TESTED} attributes at a time.`);
  }
  const request = { TableName: table.tableName, Key: key, ReturnValues: "ALL_NEW" };
  const expression = new Expression(request);
  const sets = changes.filter(({ now }) => now !== undefined)
    .map(({ name, now }) => `${expression.name(name)} = ${expression.value(now)}`);
  const removes = changes.filter(({ now }) => now === undefined)
    .map(({ name }) => expression.name(name));
  request.UpdateExpression = [["SET", sets], ["REMOVE", removes]]
    .filter(([, actions]) => actions.length > 0)
    .map(([clause, actions]) => `${clause} ${actions.join(", ")}`).join(" ");
  request.ConditionExpression = stillAsBefore(expression, table, changes);
  return writeIf("UpdateItem", request);
}

// No condition can say that an item has no other attributes, so it is read first. One may still be
// added just after that, which is why this gives the item that was deleted.
export async function deleteItem(table, item) {
  const key = pick(item, keyNames(table));
  const current = await getItem(call, table, key);
  if (changesBetween(item, current).length > 0) throw conflict(current);
  const request = { TableName: table.tableName, Key: key, ReturnValues: "ALL_OLD" };
  const others = namesIn([item]).filter((name) => !Object.hasOwn(key, name));
  request.ConditionExpression = stillAsBefore(new Expression(request), table,
    others.slice(0, MOST_ATTRIBUTES_TESTED).map((name) => ({ name, old: item[name] })));
  return writeIf("DeleteItem", request);
}
