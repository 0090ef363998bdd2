// The controls that define tables and indexes. Each is its `element`, and a function that gives its
// `message` of roundel.v1.
import { html } from "./dom.js";
import { field, select, textBox } from "./forms.js";
import { KEY_TYPES } from "./keys.js";

export const STREAM_VIEWS = [
  ["STREAM_VIEW_NEW_AND_OLD_IMAGES", "New and old items"],
  ["STREAM_VIEW_NEW_IMAGE", "New items"],
  ["STREAM_VIEW_OLD_IMAGE", "Old items"],
  ["STREAM_VIEW_KEYS_ONLY", "Keys only"],
];
export const PROJECTIONS = [
  ["PROJECTION_TYPE_ALL", "All attributes"],
  ["PROJECTION_TYPE_KEYS_ONLY", "Keys only"],
  ["PROJECTION_TYPE_INCLUDE", "Keys and some more"],
];
// The longest that there is.
export const RECOVERY_SECONDS = 35 * 86400;

// For the name of a table or an index.
export function nameBox(name, attributes = {}) {
  return textBox({ name, required: true, pattern: "[\\w.\\-]{3,255}",
    title: "3 to 255 letters, digits, dots, hyphens and underscores", ...attributes });
}

// Its message is undefined if it is left empty.
export function keyField(label, name, required) {
  const box = textBox({ name, required, placeholder: required ? "attribute" : "optional" });
  const type = select({ name: `${name}-type`, "aria-label": `${label}'s type` },
    Object.values(KEY_TYPES).map((word) => [`KEY_TYPE_${word.toUpperCase()}`, word]));
  return {
    element: html("div", { class: "group" }, field(label, box), type),
    message: () => (box.value.trim() ? { name: box.value.trim(), type: type.value } : undefined),
  };
}

// Its `message` takes the table's. A global index gets the same rates as its table.
export function indexFields(local) {
  const name = nameBox("index-name", { placeholder: "name" });
  const partition = keyField("Partition key", "index-partition", true);
  const sort = keyField("Sort key", "index-sort", local);
  const included = textBox({ name: "index-included", placeholder: "name, name", hidden: true,
    "aria-label": "The other attributes" });
  const projection = select({ name: "index-projection", change() {
    included.required = projection.value === "PROJECTION_TYPE_INCLUDE";
    included.hidden = !included.required;
  } }, PROJECTIONS);
  return {
    element: html("div", { class: "contents" },
      field(local ? "Local index" : "Global index", name), !local && partition.element,
      sort.element, html("div", { class: "group" }, field("It holds", projection), included)),
    message: (table) => ({
      indexName: name.value,
      kind: local ? "INDEX_KIND_LOCAL" : "INDEX_KIND_GLOBAL",
      partitionKey: [local ? table.partitionKey : partition.message()],
      sortKey: [sort.message()].filter(Boolean),
      projection: projection.value,
      nonKeyAttributes:
        included.hidden ? [] : included.value.split(",").map((each) => each.trim()).filter(Boolean),
      throughput: local ? undefined : table.throughput,
    }),
  };
}
