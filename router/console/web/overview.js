// The first page: the cluster, and every table's load.
import { call } from "./api.js";
import { clusterView } from "./cluster.js";
import { html, refresh } from "./dom.js";
import { amount, percent } from "./format.js";
import { hotKeyLink } from "./hot_keys.js";
import { capacityLink } from "./links.js";
import { live } from "./live.js";
import { badge, bar, card, empty, grid, numeric, silentNodes } from "./parts.js";

const COLUMNS = ["Table", "State", numeric("Read units/s"), numeric("Write units/s"),
  numeric("Throttled/s"), numeric("Rounding"), "Hottest key"];

function nameOf(table) {
  return table.indexName ? `${table.tableName}/${table.indexName}` : table.tableName;
}

function stateOf({ read, write }) {
  if (read.throttledPerSecond + write.throttledPerSecond > 0) return badge("bad", "throttled");
  if (read.throttledRequests > 0 || write.throttledRequests > 0) {
    return badge("warn", "was throttled");
  }
  return read.units + write.units > 0 ? badge("good", "serving") : badge("plain", "idle");
}

function usage(flow) {
  const limited = flow.limit > 0;
  const share = limited ? flow.unitsPerSecond / flow.limit : 0;
  return [
    amount(flow.unitsPerSecond),
    html("span", { class: "quiet" }, limited ? ` of ${amount(flow.limit)}` : " on demand"),
    limited && bar(share, flow.throttledPerSecond > 0 ? "bad" : "plain"),
  ];
}

function hottest(table) {
  const demand = (kind) => table[kind].units + Number(table[kind].throttledRequests);
  const kind = demand("read") > demand("write") ? "read" : "write";
  const [key] = table[kind].hotKeys;
  if (key === undefined) return "–";
  return [hotKeyLink(table, kind, key),
    html("span", { class: "quiet" }, ` ${percent(key.share)} of ${kind}s`)];
}

function tableRow(table) {
  const { read, write } = table;
  const units = read.units + write.units;
  const rounding = read.units * read.roundingShare + write.units * write.roundingShare;
  return [
    html("a", { class: "name", href: capacityLink(table.tableName, table.indexName) },
      nameOf(table)),
    stateOf(table),
    usage(read),
    usage(write),
    amount(read.throttledPerSecond + write.throttledPerSecond),
    units > 0 ? percent(rounding / units) : "–",
    hottest(table),
  ];
}

// By name, so that rows hold still.
function tableGrid(load, wanted) {
  if (load.tables.length === 0) {
    return empty("There are no tables yet, or none that your key may see. ",
      html("code", {}, "roundel table create"), " makes one.");
  }
  const tables = load.tables.filter((table) => nameOf(table).includes(wanted))
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  return [
    tables.length > 0 ? grid(COLUMNS, tables.map(tableRow)) : empty("No table here has that name."),
    load.omittedTables > 0 && empty(`${amount(load.omittedTables)} with less demand are not `,
      "listed. Type a whole name and press Enter to open one."),
  ];
}

function tablesView(signal) {
  const list = html("div", { class: "stack" });
  const search = html("input", { type: "search", placeholder: "Find a table",
    "aria-label": "Find a table", spellcheck: "false", input: draw });
  let load;

  function draw() {
    refresh(list, silentNodes(load), tableGrid(load, search.value.trim()));
  }

  function submit(event) {
    event.preventDefault();
    const [table, index] = search.value.trim().split("/");
    const links = list.querySelectorAll("a.name");
    if (links.length === 1) links[0].click();
    else if (table) location.hash = capacityLink(table, index);
  }

  async function step() {
    load = await call("DescribeLoad");
    draw();
  }

  return live(signal, step, html("form", { class: "find", submit }, search), list);
}

export function overviewPage(place, signal) {
  return [
    html("h1", { class: "unseen" }, "Overview"),
    card("Cluster", clusterView(signal)),
    card("Tables", tablesView(signal)),
  ];
}
