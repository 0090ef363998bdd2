// Saves the items of a source (see results.js) as a file that `roundel import` reads back.
import { patient } from "./api.js";
import { csvLines } from "./csv.js";
import { html, replace } from "./dom.js";
import { bytes, count } from "./format.js";
import { actionForm, closeButton, field, select, showDialog } from "./forms.js";
import { hint } from "./parts.js";
import { itemLine } from "./values.js";

// Of DynamoDB's JSON. All the items are in memory until the file is made.
const MOST_BYTES = 64 * 2 ** 20;
const FORMATS = {
  jsonl: {
    title: "Plain JSON, an item to a line",
    lines: (items, keys) => items.map((item) => `${itemLine(item, keys)}\n`),
  },
  csv: { title: "CSV", lines: csvLines },
  json: {
    title: "DynamoDB JSON",
    lines: (items) => items.map((item) => `${JSON.stringify({ Item: item })}\n`),
  },
};

async function readAll(source, call, report) {
  const pages = [];
  let [found, size, start] = [0, 0, undefined];
  do {
    const { items, next } = await source.read(call, start);
    pages.push(items);
    [found, size, start] = [found + items.length, size + JSON.stringify(items).length, next];
    if (size > MOST_BYTES) {
      throw new Error(`There is more than ${bytes(MOST_BYTES)}, so nothing was saved. ` +
        'The command "roundel export" takes a table of any size.');
    }
    report(`${count(found, "item")} so far…`);
  } while (start !== undefined);
  return pages.flat();
}

function save(name, lines) {
  const href = URL.createObjectURL(new Blob(lines, { type: "application/octet-stream" }));
  html("a", { href, download: name }).click();
  // The browser reads it some time after the click, and does not say when.
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export function offerDownload(source, page) {
  const scope = select({ name: "scope" }, [["all", "All the results"], ["page", "This page"]]);
  const format = select({ name: "format" },
    Object.entries(FORMATS).map(([suffix, { title }]) => [suffix, title]));
  const progress = hint("To get all the results, it reads them afresh, which uses capacity.");
  const report = (text) => replace(progress, text);
  const reading = new AbortController();

  async function download() {
    const call = patient(reading.signal, (error) => report(`${error.message} Trying again…`));
    const items = scope.value === "all" ? await readAll(source, call, report) : page.items;
    save(`${source.table}.${format.value}`, FORMATS[format.value].lines(items, source.keys));
    dialog.close();
  }

  const dialog = showDialog("Download", actionForm({}, { download },
    html("div", { class: "row" }, field("Items", scope), field("Format", format)),
    progress,
    html("div", { class: "buttons" }, closeButton("Cancel"),
      html("button", { class: "primary" }, "Save"))));
  // Leaving the page removes the dialog without closing it.
  dialog.addEventListener("close", () => reading.abort());
  window.addEventListener("hashchange", () => reading.abort(), { signal: reading.signal });
}
