// Attribute values, in DynamoDB's JSON, as text. Numbers stay strings, and so keep every digit.

// Controls, and what would reorder or hide the text around it.
const UNSEEN = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/gu;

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

// As the command line prints it: JSON, with tags for binaries and sets.
function valueText(value, indent) {
  const [[type, content]] = Object.entries(value);
  const deeper = indent === undefined ? undefined : `${indent}  `;
  switch (type) {
    case "S":
      return quoted(content);
    case "B":
      return `{"$binary": "${content}"}`;
    case "NULL":
      return "null";
    case "M":
      return membersText(content, indent, /^\$+(binary|set)$/);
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

// A lone name that looks like a tag gets one more dollar.
function membersText(members, indent, tagLike) {
  const deeper = indent === undefined ? undefined : `${indent}  `;
  const entries = Object.entries(members);
  const lines = entries.map(([name, value]) => {
    const escapes = tagLike && entries.length === 1 && tagLike.test(name);
    return `${quoted(escapes ? `$${name}` : name)}: ${valueText(value, deeper)}`;
  });
  return enclosed("{", lines, "}", indent);
}

export function itemText(item) {
  return membersText(item, "");
}

// A string keeps its quotes only if its ends would not show without them.
export function cellText(value) {
  const bare = "S" in value && value.S !== "" && value.S.trim() === value.S;
  return bare ? quoted(value.S).slice(1, -1) : valueText(value);
}
