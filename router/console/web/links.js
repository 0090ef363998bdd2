// The pages' addresses: #/, #/table/NAME, #/items/NAME and #/recovery/NAME, with an index and a key
// as parameters.

function address(page, table, parameters) {
  const query = new URLSearchParams(parameters).toString();
  return `#/${page}/${encodeURIComponent(table)}${query && "?"}${query}`;
}

export function capacityLink(table, index = "") {
  return address("table", table, index ? [["index", index]] : []);
}

// `key` has pairs of an attribute's name and its text.
export function itemsLink(table, index = "", key = []) {
  const parameters = key.map(([name, text]) => [`key.${name}`, text]);
  return address("items", table, index ? [["index", index], ...parameters] : parameters);
}

export function recoveryLink(table) {
  return address("recovery", table, []);
}

// A table's name has nothing that needs escaping.
export function currentPlace() {
  const [, page = "", table = "", query = ""] =
    /^#\/(table|items|recovery)\/([^?]+)\??(.*)$/.exec(location.hash) || [];
  const parameters = new URLSearchParams(query);
  return {
    page,
    table,
    index: parameters.get("index") || "",
    keyText: (name) => parameters.get(`key.${name}`) || "",
  };
}
