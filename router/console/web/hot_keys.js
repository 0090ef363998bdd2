import { html } from "./dom.js";
import { amount, percent } from "./format.js";
import { itemsLink } from "./links.js";
import { bar, empty, grid, numeric } from "./parts.js";
import { cellText, itemFromMessage, namesIn } from "./values.js";

// It links to the key's items, if it is whole. An index's writes are counted by the table's key.
export function hotKeyLink(table, kind, hotKey) {
  const key = itemFromMessage(hotKey.key);
  const text = namesIn([key]).map((name) => cellText(key[name])).join(", ");
  if (hotKey.truncated) return html("bdi", { class: "datum whole" }, text, "…");
  const href = itemsLink(table.tableName, kind === "read" ? table.indexName : "", key);
  return html("a", { class: "datum whole", href }, text);
}

export function hotKeyGrid(load, table, kind) {
  const flow = table[kind];
  if (flow.hotKeys.length === 0) {
    return empty(flow.scanShare > 0 ? "Only scans" : `No ${kind}s`, " in the last minute",
      load.silentNodes.length > 0 && ", on the nodes that answer", ".");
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
