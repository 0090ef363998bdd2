// A table's page that shows its changes as they happen.
import { patient, pause } from "./api.js";
import { html, replace } from "./dom.js";
import { count, moment } from "./format.js";
import { button, showTexts } from "./forms.js";
import { keyNames } from "./keys.js";
import { itemLink, link } from "./links.js";
import { badge, changeList, datum, empty, grid, keyCell, problem, retrying, unseen }
  from "./parts.js";
import { ShardReader } from "./shards.js";
import { tablePage } from "./table_page.js";
import { changesBetween, itemFromMessage, itemLine, itemText } from "./values.js";

const MOST_RECORDS = 100;
const POLL_MILLIS = 500;
const EVENTS = {
  EVENT_INSERT: ["good", "insert"],
  EVENT_MODIFY: ["plain", "modify"],
  EVENT_REMOVE: ["bad", "remove"],
};

// With only one side of a modification, there is no telling what changed.
function changeOf(event, names, old, now) {
  if (event !== "EVENT_MODIFY" || Boolean(old) === Boolean(now)) {
    return changeList(changesBetween(old, now).filter(({ name }) => !names.includes(name)));
  }
  return [html("span", { class: "quiet" }, old ? "was " : "now "), datum(itemLine(old || now))];
}

function recordRow(table, record) {
  const names = keyNames(table);
  const [key, old, now] = [record.key, record.oldImage, record.newImage].map(itemFromMessage);
  const texts = [["Key", key], ["Before", old], ["After", now]].filter(([, item]) => item);
  const open = () =>
    showTexts("Record", ...texts.map(([heading, item]) => [heading, itemText(item, names)]));
  return [
    button("Open", open, "small"),
    moment(1000 * record.writtenUnixMillis).replace(/000Z$/, "Z"),
    record.expired ? badge("warn", "expired") : badge(...EVENTS[record.event]),
    html("a", { href: itemLink(table.tableName, key) },
      names.map((name, i) => [i > 0 && ", ", keyCell(key[name])])),
    changeOf(record.event, names, old, now),
  ];
}

function watcher(table, fromOldest, signal) {
  const status = html("p", { class: "quiet", role: "status" }, "Starting…");
  const trouble = html("div", { class: "outcome" });
  const list = html("div", { id: "records" });
  const hold = button("Pause", () => {
    hold.textContent = hold.textContent === "Pause" ? "Resume" : "Pause";
    draw();
  });
  const reader = new ShardReader(patient(signal, (error) => replace(trouble, retrying(error))),
    table.latestStream.name);
  let [newest, seen, drawn, behind] = [[], 0, -1, false];

  // Shards have no order between them, and the sort keeps that within each.
  function take(records) {
    seen += records.length;
    behind = behind || records.length > MOST_RECORDS;
    newest = [...records.reverse(), ...newest]
      .sort((a, b) => b.writtenUnixMillis - a.writtenUnixMillis).slice(0, MOST_RECORDS);
  }

  function draw() {
    if (drawn === seen || hold.textContent === "Resume") return;
    drawn = seen;
    replace(list, seen === 0 ? empty("No changes yet.") :
      grid([unseen("Record"), "Written", "Event", "Key", "Change"],
        newest.map((record) => recordRow(table, record))));
  }

  async function follow() {
    await reader.start(fromOldest);
    do {
      behind = false;
      await reader.round(take);
      replace(trouble);
      replace(status, reader.ended ? badge("plain", "ended") : badge("good", "live"), " ",
        count(seen, "record"), seen > MOST_RECORDS && `; these are the newest ${MOST_RECORDS}`);
      draw();
      // A shard that gave many records may have more.
      if (!behind) await pause(POLL_MILLIS);
    } while (!reader.ended);
  }

  follow().catch((error) => {
    replace(status, badge("bad", "stopped"));
    replace(trouble, problem(error));
  });
  const start = (text, oldest) => html("a", { "aria-current": oldest === fromOldest && "page",
    href: link("stream", table.tableName, oldest ? { from: "oldest" } : {}) }, text);
  return html("section", { class: "card stack" },
    html("div", { class: "title" }, status, html("nav", { class: "pills", "aria-label": "Start" },
      start("From now", false), start("From the oldest", true)), hold),
    trouble, list);
}

export function isStreaming(table) {
  return table.latestStream !== undefined && /ENABL/.test(table.latestStream.status);
}

export function streamPage(place, signal) {
  return tablePage(place, signal, (table) => [
    !isStreaming(table) && html("section", { class: "card" },
      empty("The table's stream is off. Turn it on in ",
        html("a", { href: link("settings", table.tableName) }, "Settings"), ".")),
    table.latestStream !== undefined &&
      watcher(table, place.parameters.get("from") === "oldest", signal),
  ]);
}
