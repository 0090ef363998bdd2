// The first page: the cluster, and every table's load.
import { accessKeyGrid } from "./access_keys.js";
import { call } from "./api.js";
import { clusterView } from "./cluster.js";
import { html, refresh } from "./dom.js";
import { isDenial } from "./failures.js";
import { amount, percent } from "./format.js";
import { hotKeyLink } from "./hot_keys.js";
import { capacityLink, itemsLink } from "./links.js";
import { live } from "./live.js";
import { badge, bar, card, empty, grid, numeric, silentNodes } from "./parts.js";
import { starvedIndexes, throttledFlows } from "./throttling.js";

const MOST_NAMES = 1000;
const COLUMNS = ["Table", "State", numeric("Read units/s"), numeric("Write units/s"),
  numeric("Throttled/s"), numeric("Rounding"), "Hottest key"];

function nameOf(table) {
  return table.indexName ? `${table.tableName}/${table.indexName}` : table.tableName;
}

function throttleRate(load, table) {
  return throttledFlows(load, table).reduce((sum, flow) => sum + flow.throttledPerSecond, 0);
}

function stateOf(load, table) {
  const cause = starvedIndexes(load, table).length > 0 ? " by an index" : "";
  if (throttleRate(load, table) > 0) return badge("bad", `throttled${cause}`);
  if (throttledFlows(load, table).length > 0) return badge("warn", `was throttled${cause}`);
  if (load.silentNodes.length > 0) return badge("warn", "unknown");
  const used = table.read.units + table.write.units > 0;
  return used ? badge("good", "serving") : badge("plain", "idle");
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

function nameLink(table, linkTo = itemsLink) {
  return html("a", { class: "name", href: linkTo(table.tableName, table.indexName) },
    nameOf(table));
}

function tableRow(load, table) {
  const { read, write } = table;
  const units = read.units + write.units;
  const rounding = read.units * read.roundingShare + write.units * write.roundingShare;
  return [
    // Showing its items would add a scan to the load that the user has come to look into.
    nameLink(table, throttledFlows(load, table).length > 0 ? capacityLink : itemsLink),
    html("a", { href: capacityLink(table.tableName, table.indexName) }, stateOf(load, table)),
    usage(read),
    usage(write),
    amount(throttleRate(load, table)),
    units > 0 ? percent(rounding / units) : "–",
    hottest(table),
  ];
}

// In place of the load, for a key that may not see it.
async function listNames() {
  const tables = [];
  let start = "";
  do {
    const page = await call("ListTables", { exclusiveStartTableName: start });
    tables.push(...page.tableNames.map((tableName) => ({ tableName })));
    start = page.lastEvaluatedTableName;
  } while (start !== "" && tables.length < MOST_NAMES);
  const omittedTables = start === "" ? 0 : 1;
  return { tables, omittedTables, silentNodes: [], accessKeys: [], onlyNames: true };
}

// By name, so that rows hold still.
function tableGrid(load, wanted) {
  if (load.tables.length === 0) {
    return empty("There are no tables yet, or none that your key may see.");
  }
  const tables = load.tables.filter((table) => nameOf(table).toLowerCase().includes(wanted))
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  const rows = tables.map((table) => (load.onlyNames ? [nameLink(table)] : tableRow(load, table)));
  return [
    rows.length > 0 ? grid(COLUMNS.slice(0, rows[0].length), rows) :
      empty("No table here has that name."),
    load.omittedTables > 0 &&
      empty("There are more than can be listed. Type a whole name and press Enter to open one."),
  ];
}

function tablesCard(signal) {
  const list = html("div", { id: "tables", class: "stack" });
  const search = html("input", { type: "search", name: "find", placeholder: "Find a table",
    "aria-label": "Find a table", spellcheck: "false", input: draw });
  let load;

  function draw() {
    if (!load) return;
    refresh(list, silentNodes(load), tableGrid(load, search.value.trim().toLowerCase()),
      accessKeyGrid(load));
  }

  // A name that is not listed may still be a table that the key can read.
  function submit(event) {
    event.preventDefault();
    const typed = search.value.trim();
    const links = [...list.querySelectorAll("a.name")];
    const found = links.find((a) => a.textContent === typed) ||
      links.find((a) => links.length === 1 || a.textContent.toLowerCase() === typed.toLowerCase());
    if (found) found.click();
    else if (typed) location.hash = itemsLink(...typed.split("/").slice(0, 2));
  }

  async function step() {
    load = await call("DescribeLoad").catch((error) => {
      if (!isDenial(error)) throw error;
      return listNames();
    });
    draw();
  }

  return card(["Tables", html("form", { submit }, search),
    html("a", { class: "button primary", href: "#/new" }, "Create table")],
  live(signal, step, list));
}

export function overviewPage(signal) {
  return [
    html("h1", { class: "unseen" }, "Overview"),
    card("Cluster", clusterView(signal)),
    tablesCard(signal),
  ];
}
