// An item's versions, which a table has if its point-in-time recovery is on.
import { patient } from "./api.js";
import { html, replace } from "./dom.js";
import { moment } from "./format.js";
import { button, showTexts } from "./forms.js";
import { link } from "./links.js";
import { badge, card, changeList, empty, grid, problem, retrying, unseen } from "./parts.js";
import { changesBetween, itemFromMessage, itemText, keyToMessage } from "./values.js";

// `older` is undefined if it is not known.
function whatHappened(version, older) {
  if (version.since === "0") return badge("plain", version.item ? "existed" : "did not exist");
  if (!version.item) return badge("bad", "deleted");
  if (older === undefined) return badge("plain", "written");
  return older.item ? changeList(changesBetween(older.item, version.item)) : badge("good", "added");
}

function versionRow(table, version, older, edit) {
  const time = moment(version.since);
  return [
    version.since === "0" ? "Before that" : html("a", { title: "Restore the table to this time",
      href: link("recovery", table.tableName, { time }) }, time),
    whatHappened(version, older),
    version.item !== undefined && html("div", { class: "buttons" },
      button("Open", () => showTexts("Version", ["", itemText(version.item)]), "small"),
      button("Put in the editor", () => edit(version.item), "small")),
  ];
}

// `edit` gets a version that the user wants back.
export function historyCard(table, key, signal, edit) {
  if (table.recoveryPeriodSeconds === 0) {
    return card("History", empty("Items have a history while ",
      html("a", { href: link("recovery", table.tableName) }, "point-in-time recovery"), " is on."));
  }
  const list = html("div", { id: "history" });
  const foot = html("div");
  const read = patient(signal, (error) => replace(foot, retrying(error)));
  const versions = [];

  async function readOlder(beforeUnixMicros) {
    replace(foot, empty("Loading…"));
    try {
      const page = await read("ListItemVersions",
        { tableName: table.tableName, key: keyToMessage(key), beforeUnixMicros });
      versions.push(...page.versions.map(({ item, sinceUnixMicros }) =>
        ({ item: itemFromMessage(item), since: sinceUnixMicros })));
      replace(list, grid(["Written", "Change", unseen("Actions")],
        versions.map((version, i) => versionRow(table, version, versions[i + 1], edit))));
      const next = page.nextBeforeUnixMicros;
      replace(foot, next !== "0" && button("Older versions", () => readOlder(next)));
    } catch (error) {
      replace(foot, problem(error));
    }
  }

  readOlder("0");
  return card("History", list, foot);
}
