import { html } from "./dom.js";
import { amount, percent } from "./format.js";
import { itemsLink } from "./links.js";
import { bar, empty, grid, numeric } from "./parts.js";
import { cellText } from "./values.js";

// Pairs of a name and a value in DynamoDB's JSON, from protobuf's.
function attributesOf(hotKey) {
  return Object.entries(hotKey.key.attributes).sort().map(([name, value]) => {
    const [[type, text]] = Object.entries(value);
    return { name, text, value: { [type.toUpperCase()]: text } };
  });
}

// It links to the key's items, if it is whole. An index's writes are counted by the table's key.
export function hotKeyLink(table, kind, hotKey) {
  const attributes = attributesOf(hotKey);
  const text = attributes.map(({ value }) => cellText(value)).join(", ");
  if (hotKey.truncated) return html("bdi", { class: "datum", title: text }, text, "…");
  const href = itemsLink(table.tableName, kind === "read" ? table.indexName : "",
    attributes.map((attribute) => [attribute.name, attribute.text]));
  return html("a", { class: "datum", href, title: text }, text);
}

export function hotKeyGrid(table, kind) {
  const flow = table[kind];
  if (flow.hotKeys.length === 0) {
    return empty(flow.scanShare > 0 ? "Only scans" : `No ${kind}s`, " in the last minute.");
  }
  return grid(["Hottest keys", ...["Demand", "Units", "Throttled", "Partition"].map(numeric)],
    flow.hotKeys.map((key) => [
      hotKeyLink(table, kind, key),
      [percent(key.share), bar(key.share)],
      amount(key.units),
      amount(key.throttledRequests),
      key.partition,
    ]));
}
