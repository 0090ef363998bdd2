// A table's page that describes it, changes its indexes and its stream, and deletes it.
import { call, changeTable } from "./api.js";
import { html, refresh } from "./dom.js";
import { amount, bytes, count, percent } from "./format.js";
import { actionButton, actionForm, confirmed, select } from "./forms.js";
import { KEY_TYPES, schemaOf } from "./keys.js";
import { itemsLink } from "./links.js";
import { live } from "./live.js";
import { badge, card, datum, figure, grid, hint, numeric, unseen } from "./parts.js";
import { isStreaming } from "./stream.js";
import { PROJECTIONS, STREAM_VIEWS, indexFields } from "./table_fields.js";
import { tableHeading } from "./table_page.js";
import { nameText } from "./values.js";

function keyText(keys) {
  return keys.length === 0 ? "–" : keys.map(({ name, type }, i) => [i > 0 && ", ",
    datum(nameText(name)), " ", html("span", { class: "quiet" }, KEY_TYPES[type])]);
}

// Such as "active", of INDEX_STATUS_ACTIVE.
function wordOf(constant) {
  return constant.split("_").pop().toLowerCase();
}

// Of a table or an index.
function statusBadge(status, progress = 0) {
  const word = wordOf(status);
  return badge(word === "active" ? "good" : "warn",
    progress > 0 ? `${word}, ${percent(progress)}` : word);
}

function capacityText({ billingMode, readUnits, writeUnits }) {
  return billingMode === "BILLING_MODE_PROVISIONED" ?
    `${amount(readUnits)} read, ${amount(writeUnits)} write units/s` : "On demand";
}

function facts(table) {
  const { partition, sort } = schemaOf(table);
  const expiry = table.timeToLiveAttribute;
  return html("dl", { class: "figures facts" },
    figure("Status", statusBadge(table.status)),
    figure("Partition key", keyText(partition)),
    figure("Sort key", keyText(sort)),
    figure("Items", amount(table.itemCount)),
    figure("Size", bytes(table.sizeBytes)),
    figure("Capacity", capacityText(table.throughput)),
    figure("Time to live", expiry ? datum(nameText(expiry)) : "Off"));
}

function indexRow(table, { index, status, backfillProgress, itemCount }) {
  const { partition, sort } = schemaOf(index);
  const kind = wordOf(index.kind);
  const href = itemsLink(table.tableName, index.indexName);
  return [
    index.vector ? datum(index.indexName) : html("a", { class: "name", href }, index.indexName),
    kind,
    statusBadge(status, backfillProgress),
    keyText(partition),
    keyText(sort),
    index.nonKeyAttributes.length > 0 ? datum(index.nonKeyAttributes.map(nameText).join(", ")) :
      new Map(PROJECTIONS).get(index.projection),
    amount(itemCount),
    kind !== "local" && actionButton("Delete", "deleteIndex", "small danger", index.indexName),
  ];
}

function indexGrid(table) {
  if (table.indexes.length === 0) return hint("The table has no indexes.");
  return grid(["Index", "Kind", "Status", "Partition key", "Sort key", "Holds", numeric("Items"),
    unseen("Actions")], table.indexes.map((index) => indexRow(table, index)));
}

function setting(words, ...controls) {
  return html("div", { class: "title" }, html("p", {}, words), controls);
}

function streamSetting(table, view) {
  if (!isStreaming(table)) {
    return setting("The stream is off.", view, actionButton("Turn on", "startStream"));
  }
  const held = new Map(STREAM_VIEWS).get(table.latestStream.view).toLowerCase();
  return setting(`The stream is on, with ${held}.`, actionButton("Turn off", "stopStream"));
}

function deletionSetting(table) {
  return table.deletionProtection ?
    setting("The table is protected against deletion.", actionButton("Unprotect", "unprotect")) :
    setting("The table can be deleted.", actionButton("Protect", "protect"),
      actionButton("Delete table", "deleteTable", "danger"));
}

export function settingsPage(place, signal) {
  const tableName = place.table;
  const [top, indexes, stream, deletion] = ["facts", "indexes", "stream", "deletion"]
    .map((id) => html("div", { id }));
  const newIndex = indexFields(false);
  let table;

  async function step() {
    ({ table } = await call("DescribeTable", { tableName }));
    refresh(top, facts(table));
    refresh(indexes, indexGrid(table));
    refresh(stream, streamSetting(table,
      select({ name: "view", "aria-label": "What records hold" }, STREAM_VIEWS)));
    refresh(deletion, deletionSetting(table));
  }

  async function update(changes, said) {
    await changeTable("UpdateTable", { tableName, ...changes });
    await step().catch(() => {}); // The next poll says what is wrong.
    return said;
  }

  const ask = (title, verb, words, name) => confirmed({ title, verb, name }, html("p", {}, words));

  async function deleteTable() {
    const fate = table.recoveryPeriodSeconds > 0 ?
      "It can be restored until its recovery period has passed." : "That cannot be undone.";
    const words = `That deletes ${count(table.itemCount, "item")}. ${fate}`;
    if (!await ask(`Delete the table ${tableName}?`, "Delete table", words, tableName)) return;
    await changeTable("DeleteTable", { tableName });
    if (!signal.aborted) location.hash = "#/";
  }

  const actions = {
    addIndex: () => update({ addIndexes: [newIndex.message(table)] },
      "The index is added. It can be read once it is active."),
    deleteIndex: async (name) => await ask(`Delete the index ${name}?`, "Delete index",
      "Programs that read it will fail. The table's items stay.", name) &&
      update({ removeIndexes: [name] }, "The index is being deleted."),
    startStream: () => update({ enableStream: stream.querySelector("select").value }),
    stopStream: async () => await ask("Turn the stream off?", "Turn off",
      "Programs that read it will get no more changes, even if you turn it on again.") &&
      update({ disableStream: true }),
    protect: () => update({ deletionProtection: true }),
    unprotect: async () => await ask("Allow the table to be deleted?", "Unprotect",
      "Anybody whose key allows it can then delete the table.") &&
      update({ deletionProtection: false }),
    deleteTable,
  };

  return [tableHeading(place), live(signal, step,
    card("Table", top),
    card("Indexes", html("div", { class: "stack" }, actionForm({}, actions, indexes),
      actionForm({}, actions, html("div", { class: "row" },
        newIndex.element, actionButton("Add index", "addIndex"))))),
    card("Stream", actionForm({}, actions, stream)),
    card("Deletion", actionForm({}, actions, deletion)))];
}
