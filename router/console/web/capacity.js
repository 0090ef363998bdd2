// A table's page that answers "why am I throttled?".
import { call } from "./api.js";
import { Chart } from "./chart.js";
import { html, refresh } from "./dom.js";
import { amount, percent } from "./format.js";
import { hotKeyGrid } from "./hot_keys.js";
import { capacityLink } from "./links.js";
import { live } from "./live.js";
import { badge, card, figure, notice, silentNodes } from "./parts.js";
import { tableHeading } from "./table_page.js";
import { isThrottled, starvedIndexes, throttledFlows } from "./throttling.js";

function list(findings) {
  return findings.length > 0 &&
    html("ul", { class: "findings" }, findings.map((finding) => html("li", {}, finding)));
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
  const bottom = html("div", { class: "stack" });
  return {
    element: card(title, html("div", { class: "stack", id: kind }, top, chart.element, bottom)),
    show(load, table) {
      const flow = table[kind];
      refresh(top, figures(table, flow));
      chart.show(flow, limitName(table), load.historyStepSeconds);
      refresh(bottom, hotKeyGrid(load, table, kind), !isThrottled(flow) && list(flow.findings));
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
    throttledFlows(load, table).length > 0 && [" ", badge("bad", "throttled")])));
}

// Only what bears on the throttling. A flow that is not throttled has its findings in its own card.
function verdict(load, shown) {
  const causes = [
    ...starvedIndexes(load, shown).map(({ indexName }) =>
      `Writes were throttled for want of capacity in the index ${indexName}.`),
    ...[shown.read, shown.write].filter(isThrottled).flatMap((flow) => flow.findings),
  ];
  const say = (tone, title) =>
    html("section", { class: `verdict ${tone}` }, html("h2", {}, title), list(causes));
  if (causes.length > 0) return say("bad", "Why it is throttled");
  if (load.silentNodes.length > 0) return say("warn", "Whether it is throttled is not known");
  return say("good", "Not throttled in the last minute");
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
    for (const flow of flows) flow.show(load, shown);
  }

  const columns = html("div", { class: "columns" }, flows.map((flow) => flow.element));
  return [tableHeading(place), live(signal, step, top, columns)];
}
