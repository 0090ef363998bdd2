// A table's page that answers "why am I throttled?".
import { call } from "./api.js";
import { Chart } from "./chart.js";
import { html, refresh } from "./dom.js";
import { amount, percent } from "./format.js";
import { hotKeyGrid } from "./hot_keys.js";
import { capacityLink } from "./links.js";
import { live } from "./live.js";
import { badge, card, figure, notice, silentNodes } from "./parts.js";
import { tableHeading } from "./table_heading.js";

function wasThrottled({ read, write }) {
  return read.throttledRequests > 0 || write.throttledRequests > 0;
}

function limitName(table) {
  return table.provisioned ? "Provisioned" : "Ceiling";
}

function figures(table, flow) {
  const { reserve } = flow;
  const left = reserve && Math.max(reserve.units, 0) / reserve.maxUnits;
  return html("dl", { class: "figures" },
    figure(limitName(table), flow.limit > 0 ? amount(flow.limit) : "none"),
    figure("Consumed/s", amount(flow.unitsPerSecond)),
    figure("Throttled/s", amount(flow.throttledPerSecond),
      flow.throttledPerSecond > 0 ? "bad" : "plain"),
    figure("Reserve", reserve ? percent(left) : "–", left < 0.1 ? "warn" : "plain"),
    figure("Lost to rounding", flow.units > 0 ? percent(flow.roundingShare) : "–"));
}

function flowView(kind, title) {
  const top = html("div");
  const chart = new Chart(title);
  const keys = html("div");
  return {
    element: card(title, html("div", { class: "stack", id: kind }, top, chart.element, keys)),
    show(table, stepSeconds) {
      refresh(top, figures(table, table[kind]));
      chart.show(table[kind], limitName(table), stepSeconds);
      refresh(keys, hotKeyGrid(table, kind));
    },
  };
}

// A table and each of its global indexes have rates of their own.
function accountLinks(load, shown) {
  return load.tables.length > 1 && html("nav", { class: "pills", "aria-label": "Global indexes" },
    load.tables.map((table) => html("a", {
      href: capacityLink(table.tableName, table.indexName),
      "aria-current": table === shown && "page",
    }, table.indexName ? `Index ${table.indexName}` : "Table",
    wasThrottled(table) && [" ", badge("bad", "throttled")])));
}

function verdict(load, shown) {
  const findings = [...shown.read.findings, ...shown.write.findings];
  for (const other of load.tables) {
    if (shown.indexName || other === shown || !(other.write.throttledRequests > 0)) continue;
    findings.unshift(`Writes were throttled for want of capacity in the index ${other.indexName}.`);
  }
  const throttled = wasThrottled(shown) ||
    (!shown.indexName && load.tables.some((table) => table.write.throttledRequests > 0));
  return html("section", { class: `verdict ${throttled ? "bad" : "good"}` },
    html("h2", {}, throttled ? "Why it is throttled" : "Not throttled in the last minute"),
    findings.length > 0 && html("ul", {}, findings.map((finding) => html("li", {}, finding))));
}

export function capacityPage(place, signal) {
  const top = html("div", { class: "stack" });
  const flows = [flowView("read", "Read units"), flowView("write", "Write units")];

  async function step() {
    const load = await call("DescribeLoad", { tableName: place.table });
    const shown = load.tables.find((table) => table.indexName === place.index) || load.tables[0];
    refresh(top,
      silentNodes(load),
      shown.indexName !== place.index && notice("warn", "The table has no such global index."),
      accountLinks(load, shown),
      verdict(load, shown));
    for (const flow of flows) flow.show(shown, load.historyStepSeconds);
  }

  const columns = html("div", { class: "columns" }, flows.map((flow) => flow.element));
  return [tableHeading(place), live(signal, step, top, columns)];
}
