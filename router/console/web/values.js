// Attribute values. The pages hold them in DynamoDB's JSON, and show them as the command line's
// plain JSON, which parse.js reads back. Numbers stay strings, and so keep every digit.

// Controls, and what would reorder or hide the text around it.
const UNSEEN = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/gu;
// A map whose only name is like this gets one more dollar.
export const TAG_LIKE = /^\$+(binary|set)$/;
// How every value but a string is written, or begins.
const NOT_BARE = /^["[{]|^(true|false|null|-?\d+(\.\d+)?([eE][-+]?\d+)?)$/;

export function typeOf(value) {
  return Object.keys(value)[0];
}

// An attribute may be called "constructor".
export function attributeOf(item, name) {
  return Object.hasOwn(item, name) ? item[name] : undefined;
}

// Those of `leading` first, and then the rest in order.
export function namesIn(items, leading = []) {
  return [...new Set([...leading, ...items.flatMap(Object.keys).sort()])];
}

export function visible(text) {
  return text.replace(UNSEEN, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function quoted(text) {
  return visible(JSON.stringify(text));
}

// With `indent`, each member has a line of its own.
function enclosed(open, members, close, indent) {
  if (indent === undefined || members.length === 0) return open + members.join(", ") + close;
  const lines = members.map((member) => `${indent}  ${member}`);
  return `${open}\n${lines.join(",\n")}\n${indent}${close}`;
}

// On one line, unless it has an `indent`.
export function valueText(value, indent) {
  const [[type, content]] = Object.entries(value);
  const deeper = indent === undefined ? undefined : `${indent}  `;
  switch (type) {
    case "S":
      return quoted(content);
    case "B":
      return `{"$binary": "${content}"}`;
    case "NULL":
      return "null";
    case "M": {
      const names = namesIn([content]);
      const dollar = names.length === 1 && TAG_LIKE.test(names[0]) ? "$" : "";
      return enclosed("{", names.map((name) =>
        `${quoted(dollar + name)}: ${valueText(content[name], deeper)}`), "}", indent);
    }
    case "L":
      return enclosed("[", content.map((element) => valueText(element, deeper)), "]", indent);
    case "SS":
    case "NS":
    case "BS":
      return enclosed('{"$set": [', content.map((one) => valueText({ [type[0]]: one })), "]}");
    default:
      return String(content);
  }
}

function memberTexts(item, leading, indent) {
  return namesIn([item], leading).filter((name) => Object.hasOwn(item, name))
    .map((name) => `${quoted(name)}: ${valueText(item[name], indent)}`);
}

export function itemText(item, leading = []) {
  return enclosed("{", memberTexts(item, leading, "  "), "}", "");
}

export function itemLine(item, leading = []) {
  return enclosed("{", memberTexts(item, leading), "}");
}

function showsAsItIs(text) {
  return text !== "" && text.trim() === text && visible(text) === text && !text.includes("\\");
}

// A string goes without its quotes where it cannot be taken for anything else. So a cell can
// always be pasted into a form.
export function cellText(value) {
  const bare = "S" in value && showsAsItIs(value.S) && !NOT_BARE.test(value.S);
  return bare ? value.S : valueText(value);
}

// Likewise for an attribute's name, which must not be taken for a path.
export function nameText(name) {
  return showsAsItIs(name) && !/[".[\]]/.test(name) ? name : quoted(name);
}

// The attributes that differ. An item or a value that is absent is undefined.
export function changesBetween(oldItem = {}, newItem = {}) {
  const textOf = (value) => value && valueText(value);
  return namesIn([oldItem, newItem])
    .map((name) => ({ name, old: attributeOf(oldItem, name), now: attributeOf(newItem, name) }))
    .filter(({ old, now }) => textOf(old) !== textOf(now));
}

function mapValues(item, convert) {
  return Object.fromEntries(Object.entries(item).map(([name, value]) => [name, convert(value)]));
}

function valueFromMessage(message) {
  const [[field, content]] = Object.entries(message);
  if (field === "m") return { M: itemFromMessage(content) };
  if (field === "l") return { L: content.values.map(valueFromMessage) };
  if (field === "boolean") return { BOOL: content };
  return { [field.toUpperCase()]: typeof content === "object" ? content.values : content };
}

// From protobuf's JSON of a roundel.v1.Item, which may be absent.
export function itemFromMessage(message) {
  return message && mapValues(message.attributes, valueFromMessage);
}

export function keyToMessage(key) {
  const toMessage = (value) => ({ [typeOf(value).toLowerCase()]: value[typeOf(value)] });
  return { attributes: mapValues(key, toMessage) };
}
