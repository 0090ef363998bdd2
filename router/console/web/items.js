// A table's page that scans and queries its items. It reads only when asked to, since reads spend
// the table's capacity. Its address says all that it shows.
import { html } from "./dom.js";
import { keyNames, pick } from "./keys.js";
import { itemLink, link, record } from "./links.js";
import { parseItem } from "./parse.js";
import { problem } from "./parts.js";
import { planRead } from "./query.js";
import { queryForm } from "./query_form.js";
import { Results } from "./results.js";
import { tablePage } from "./table_page.js";
import { itemLine } from "./values.js";

function sourceOf(table, parameters) {
  const { operation, request, keys } = planRead(table, parameters);
  return {
    title: operation,
    table: table.tableName,
    keys,
    selective: operation === "Query" || "FilterExpression" in request,
    async read(call, start, limit) {
      const page = await call(operation,
        { ...request, ExclusiveStartKey: start, Limit: limit, ReturnConsumedCapacity: "TOTAL" });
      return { items: page.Items, scanned: page.ScannedCount,
        units: page.ConsumedCapacity.CapacityUnits, next: page.LastEvaluatedKey };
    },
    startAfter: (item) => pick(item, keys),
    linkTo: (item) => itemLink(table.tableName, pick(item, keyNames(table))),
  };
}

function browser(table, given, signal) {
  const results = new Results(signal, turned,
    html("a", { class: "button primary", href: itemLink(table.tableName) }, "Add item"));
  let shown;

  function turned({ start, trail }) {
    if (start === undefined) shown.delete("after");
    else shown.set("after", itemLine(start));
    record(link("items", table.tableName, shown), trail);
  }

  function show(parameters) {
    shown = parameters;
    try {
      const start = parameters.has("after") ? parseItem(parameters.get("after")) : undefined;
      results.show(sourceOf(table, parameters), { start, trail: history.state || [] });
    } catch (error) {
      results.present("", problem(error));
    }
  }

  const form = queryForm(table, given, (parameters) => {
    record(link("items", table.tableName, parameters));
    show(parameters);
  });
  show(given);
  return [form, results.element];
}

export function itemsPage(place, signal) {
  return tablePage(place, signal, (table) => browser(table, place.parameters, signal));
}
