// A table's page that answers "how far back can I go?", and goes there.
import { call, changeTable } from "./api.js";
import { html, refresh } from "./dom.js";
import { amount, bytes, count, moment } from "./format.js";
import { actionButton, actionForm, confirmed, field, textBox } from "./forms.js";
import { KEY_TYPES, parseKey, schemaOf } from "./keys.js";
import { itemLink, link } from "./links.js";
import { live } from "./live.js";
import { parseMoment } from "./parse.js";
import { card, figure, hint, notice } from "./parts.js";
import { RECOVERY_SECONDS, nameBox } from "./table_fields.js";
import { tableHeading } from "./table_page.js";
import { nameText } from "./values.js";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
// The fields of a PreviewRewindResponse.
const EFFECTS = [["changed", "Changed back"], ["revived", "Brought back"], ["deleted", "Deleted"],
  ["expired", "Expired at once"], ["unindexed", "Left out of an index"]];

function period(seconds) {
  const [unit, length] = UNITS.find(([, each]) => seconds % each === 0);
  return count(seconds / length, unit);
}

// `table` is null if there is none.
function windowOf(table) {
  if (table === null) {
    return html("p", {}, "There is no such table. If it had recovery when it was deleted, you can ",
      "still restore it.");
  }
  if (table.recoveryPeriodSeconds === 0) {
    return html("div", { class: "title" },
      html("p", {}, "It is off. While it is on, each write keeps the old item."),
      actionButton("Turn on for 35 days", "turnOn"));
  }
  const span = table.recoveryWindow;
  if (span === undefined) return html("p", {}, "It is being turned on.");
  return [
    table.rewind !== undefined && notice("warn", "It is being rewound to ",
      moment(table.rewind.timeUnixMicros), ", and writes wait for that."),
    html("dl", { class: "figures" },
      figure("Period", period(table.recoveryPeriodSeconds)),
      // In whole seconds that lie within the window.
      figure("Earliest", moment(1e6 * Math.ceil(span.earliestUnixMicros / 1e6))),
      figure("Latest", moment(1e6 * Math.floor(span.latestUnixMicros / 1e6))),
      figure("History takes", bytes(span.sizeBytes))),
    span.beforeRewindUnixMicros !== "0" &&
      hint("To undo the last rewind, rewind to ", moment(span.beforeRewindUnixMicros), "."),
  ];
}

function timeField(name, place, attributes) {
  const box = textBox({ name, class: "code moment", value: place.parameters.get("time") || "",
    ...attributes });
  return { box, element: field("To the time, in UTC", box) };
}

function restoreCard(place) {
  const time = timeField("restore-time", place, { placeholder: "the latest" });
  const target = nameBox("target", { value: `${place.table}-restored` });

  async function restore() {
    const name = target.value;
    const timeUnixMicros = time.box.value.trim() ? parseMoment(time.box.value) : undefined;
    await changeTable("RestoreTableToPointInTime",
      { sourceTableName: place.table, targetTableName: name, timeUnixMicros });
    return notice("good", "The table ", html("a", { href: link("settings", name) }, name),
      " is being restored. It serves once it is active.");
  }

  return card("Restore into a new table", actionForm({}, { restore },
    hint("This table stays as it is."),
    html("div", { class: "row" }, time.element, field("New table", target),
      html("button", { class: "primary" }, "Restore"))));
}

async function previewRewind(tableName, timeUnixMicros) {
  const totals = EFFECTS.map(() => 0);
  let position = "";
  do {
    const part = await call("PreviewRewind", { tableName, timeUnixMicros, position });
    EFFECTS.forEach(([effect], i) => { totals[i] += Number(part[effect]); });
    position = part.nextPosition;
  } while (position !== "");
  return html("dl", { class: "figures" },
    EFFECTS.map(([, label], i) => figure(label, amount(totals[i]))));
}

function rewindCard(place, signal) {
  const name = place.table;
  const time = timeField("rewind-time", place,
    { placeholder: "2027-01-31T09:30:00Z", required: true });

  async function rewind() {
    const timeUnixMicros = parseMoment(time.box.value);
    const to = moment(timeUnixMicros);
    const effects = await previewRewind(name, timeUnixMicros);
    const question = { title: `Rewind ${name} to ${to}?`, verb: "Rewind table", name };
    if (signal.aborted || !await confirmed(question, effects, hint("Writes wait meanwhile. ",
      "A transaction that also wrote to another table is undone only in this one."))) return null;
    const { tables } = await changeTable("RewindTables", { tableNames: [name], timeUnixMicros });
    return tables[0].rewind ? "The rewind has begun." : `The table is rewound to ${to}.`;
  }

  return card("Rewind this table", actionForm({}, { rewind },
    hint("Its items go back to what they were. You see how many before anything changes."),
    html("div", { class: "row" }, time.element, html("button", { class: "danger" }, "Rewind"))));
}

// A deleted item is on no other page.
function historyForm(table) {
  const boxes = new Map(schemaOf(table).keys.map(({ name, type }) =>
    [name, textBox({ name: "key", required: true, placeholder: KEY_TYPES[type] })]));

  function open() {
    location.hash = itemLink(table.tableName, parseKey(table, (name) => boxes.get(name).value));
  }

  return card("An item's history", actionForm({}, { open },
    hint("To find the time to go back to, look at an item, even one that was deleted."),
    html("div", { class: "row" }, [...boxes].map(([name, box]) => field(nameText(name), box)),
      html("button", {}, "Show history"))));
}

export function recoveryPage(place, signal) {
  const tableName = place.table;
  const content = html("div", { id: "window", class: "stack" });
  const [history, restore, rewind] = [html("div"), restoreCard(place), rewindCard(place, signal)];
  history.hidden = restore.hidden = rewind.hidden = true;

  async function step() {
    const { table } = await call("DescribeTable", { tableName }).catch((error) => {
      if (error.code !== "ResourceNotFoundException") throw error;
      return { table: null };
    });
    refresh(content, windowOf(table));
    history.hidden = rewind.hidden = table === null || table.recoveryWindow === undefined;
    restore.hidden = table !== null && rewind.hidden;
    if (!history.hidden && !history.hasChildNodes()) history.append(historyForm(table));
  }

  async function turnOn() {
    await changeTable("UpdateContinuousBackups",
      { tableName, recoveryPeriodSeconds: RECOVERY_SECONDS });
    await step();
  }

  return [
    tableHeading(place),
    card("Point-in-time recovery", live(signal, step, actionForm({}, { turnOn }, content))),
    history,
    html("div", { class: "columns" }, restore, rewind),
  ];
}
