// Makes a Scan or a Query of the parameters in the address of the Items page. It refuses whatever
// it would otherwise have to ignore.
//
//   index                      The index to read, if not the table.
//   key.NAME                   The value of a key attribute. For a sort key, test.NAME is how to
//                              compare it, and to.NAME is the upper bound of "between".
//   order                      "down", for a descending Query.
//   filter, is, value, type    The path, test, value and type of a filter. They may be repeated.
//   after                      The key after which the page starts.
import { Expression } from "./expression.js";
import { parseKeyValue, schemasOf } from "./keys.js";
import { meaningsOf, parseCell, parsePath } from "./parse.js";
import { nameText, typeOf } from "./values.js";

// These lists have pairs of a parameter's value and its words.
const COMPARISONS = ["=", "<", "<=", ">", ">="].map((sign) => [sign, sign]);
export const SORT_TESTS = [...COMPARISONS, ["begins_with", "begins with"], ["between", "between"]];
export const FILTER_TESTS = [...COMPARISONS, ["<>", "≠"], ["begins_with", "begins with"],
  ["contains", "contains"], ["attribute_exists", "exists"], ["attribute_not_exists", "is missing"]];
export const FILTER_TYPES = [["any", "any type"], ["S", "string"], ["N", "number"],
  ["BOOL", "boolean"], ["B", "binary"]];
const FILTER_PARAMETERS = ["filter", "is", "value", "type"];

function oneOf(choices, given, what) {
  if (!choices.some(([value]) => value === given)) throw new Error(`There is no ${what} ${given}.`);
  return given;
}

export function filtersIn(parameters) {
  const [paths, tests, values, types] = FILTER_PARAMETERS.map((name) => parameters.getAll(name));
  return Array.from({ length: Math.max(paths.length, values.length) }, (_, i) => ({
    path: paths[i] || "", test: tests[i] || "=", text: values[i] || "", type: types[i] || "any",
  }));
}

export function filterParameters({ path, test, text, type }) {
  return [path, test, text, type].map((value, i) => [FILTER_PARAMETERS[i], value]);
}

export function takesValue(test) {
  return !test.startsWith("attribute_");
}

// Those that the test can be applied to.
function operandsFor(test, text) {
  const types = /^[<>]=?$/.test(test) ? /^[SNB]$/ : test === "begins_with" ? /^[SB]$/ : /./;
  return meaningsOf(text).filter((value) => types.test(typeOf(value)));
}

function filterCondition(expression, { path, test, text, type }) {
  if (path === "") throw new Error("A filter needs an attribute.");
  const steps = parsePath(path);
  oneOf(FILTER_TYPES, type, "type");
  if (!takesValue(oneOf(FILTER_TESTS, test, "test"))) return expression.condition(steps, test);
  const what = `The filter on ${path}`;
  if (text === "") throw new Error(`${what} needs a value. Write "" for the empty string.`);
  const operands = type === "any" ? operandsFor(test, text) : [parseCell(text, type, what)];
  const each = operands.map((operand) => expression.condition(steps, test, operand));
  return `(${each.join(test === "<>" ? " AND " : " OR ")})`;
}

// Null if the parameters say nothing of that key.
function keyCondition(expression, parameters, key) {
  const [text, test, upper] =
    ["key", "test", "to"].map((kind) => parameters.get(`${kind}.${key.name}`));
  if (!text && !upper) return null;
  const between = oneOf(SORT_TESTS, test || "=", "test") === "between";
  if (between ? !text || !upper : upper) {
    throw new Error(`To test ${nameText(key.name)} with "between", give both bounds.`);
  }
  const values = (between ? [text, upper] : [text]).map((bound) => parseKeyValue(key, bound));
  return expression.condition([key.name], test || "=", ...values);
}

function checkNames(parameters, { partition, sort }) {
  const known = ["index", "order", "after", ...FILTER_PARAMETERS,
    ...partition.map(({ name }) => `key.${name}`),
    ...sort.flatMap(({ name }) => [`key.${name}`, `test.${name}`, `to.${name}`])];
  const stray = [...parameters.keys()].find((name) => !known.includes(name));
  if (stray !== undefined) throw new Error(`The address has ${stray}, which means nothing here.`);
}

// The operation, its request, and the names of the keys that place an item in what is read.
export function planRead(table, parameters) {
  const schemas = schemasOf(table);
  const index = parameters.get("index") || "";
  const schema = schemas.find((each) => each.index === index);
  if (schema === undefined) throw new Error(`The table has no index ${index}.`);
  checkNames(parameters, schema);

  const request = { TableName: table.tableName, IndexName: index || undefined };
  const expression = new Expression(request);
  const conditions = schema.keys.map((key) => keyCondition(expression, parameters, key));
  const queries = conditions.some(Boolean);
  const descends = oneOf([["up"], ["down"]], parameters.get("order") || "up", "order") === "down";
  if (queries && conditions.slice(0, schema.partition.length).includes(null)) {
    throw new Error("A query needs the whole partition key. To test a sort key alone, filter.");
  }
  if (descends && !queries) {
    throw new Error("A scan has no order. Give a partition key to read in descending order.");
  }
  if (queries) {
    request.KeyConditionExpression = conditions.filter(Boolean).join(" AND ");
    request.ScanIndexForward = !descends;
  }
  const filters = filtersIn(parameters).map((filter) => filterCondition(expression, filter));
  if (filters.length > 0) request.FilterExpression = filters.join(" AND ");
  const keys = [...new Set([...schema.keys, ...schemas[0].keys].map(({ name }) => name))];
  return { operation: queries ? "Query" : "Scan", request, keys };
}
