// The keys of tables and indexes, from a roundel.v1.TableDescription. A key attribute has a `name`
// and a `type`, which is "S", "N" or "B".
import { parseCell } from "./parse.js";
import { nameText } from "./values.js";

export const KEY_TYPES = { S: "string", N: "number", B: "binary" };

function attributesIn(...messages) {
  return messages.flat().filter(Boolean)
    .map(({ name, type }) => ({ name, type: type["KEY_TYPE_".length] }));
}

// Of a table, whose `index` is "", or of a roundel.v1.Index.
export function schemaOf({ indexName = "", partitionKey, sortKey }) {
  const [partition, sort] = [attributesIn(partitionKey), attributesIn(sortKey)];
  return { index: indexName, partition, sort, keys: [...partition, ...sort] };
}

// What a Scan or a Query can read: the table, and then its indexes.
export function schemasOf(table) {
  const indexes = table.indexes.map(({ index }) => index).filter((index) => !index.vector);
  return [table, ...indexes].map(schemaOf);
}

export function keyNames(table) {
  return schemaOf(table).keys.map(({ name }) => name);
}

export function pick(item, names) {
  return Object.fromEntries(Object.entries(item).filter(([name]) => names.includes(name)));
}

export function parseKeyValue({ name, type }, text) {
  return parseCell(text, type, `The key ${nameText(name)}`);
}

// An item's whole key, from the text that `textOf` gives for each name.
export function parseKey(table, textOf) {
  return Object.fromEntries(schemaOf(table).keys.map((key) => {
    const text = textOf(key.name);
    if (!text) throw new Error(`The key ${nameText(key.name)} is missing.`);
    return [key.name, parseKeyValue(key, text)];
  }));
}
