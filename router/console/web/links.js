// The pages' addresses: #/, #/new, and #/PAGE/TABLE with the parameters of that page.
import { cellText } from "./values.js";

// `parameters` are as URLSearchParams takes them.
export function link(page, table, parameters = {}) {
  const query = new URLSearchParams(parameters).toString();
  return `#/${page}/${encodeURIComponent(table)}${query && "?"}${query}`;
}

function indexParameters(index) {
  return index ? [["index", index]] : [];
}

function keyParameters(key) {
  return Object.entries(key).map(([name, value]) => [`key.${name}`, cellText(value)]);
}

export function capacityLink(table, index = "") {
  return link("table", table, indexParameters(index));
}

export function itemsLink(table, index = "", partitionKey = {}) {
  return link("items", table, [...indexParameters(index), ...keyParameters(partitionKey)]);
}

// Without a key, it leads to a new item.
export function itemLink(table, key = {}) {
  return link("item", table, keyParameters(key));
}

// A table's name has nothing that needs escaping.
export function currentPlace() {
  const [, page = "", table = "", query = ""] =
    /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) || [];
  const parameters = new URLSearchParams(query);
  return { page, table, parameters, index: parameters.get("index") || "" };
}

// Notes a new address for what the page shows already, so that Back and a reload return to it.
export function record(address, state = null) {
  if (address === location.hash) history.replaceState(state, "", address);
  else history.pushState(state, "", address);
}
