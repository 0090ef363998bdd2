// A table's page that browses and queries its items. It reads only when asked to, since reads
// spend the table's capacity.
import { call } from "./api.js";
import { html, replace } from "./dom.js";
import { amount, bytes, count } from "./format.js";
import { empty, grid, notice } from "./parts.js";
import { QueryForm } from "./query_form.js";
import { tableHeading } from "./table_heading.js";
import { cellText, itemText, visible } from "./values.js";

const PAGE_ITEMS = 25;
// An item's dialog has the rest.
const MOST_COLUMNS = 20;
const MOST_CELL_CHARACTERS = 200;

function showItem(item) {
  const dialog = html("dialog", { "aria-label": "Item", close: () => dialog.remove() },
    html("div", { class: "row" }, html("h2", {}, "Item"),
      html("button", { type: "button", click: () => dialog.close() }, "Close")),
    html("pre", { tabindex: 0 }, itemText(item)));
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

function datum(text) {
  const cut = text.length > MOST_CELL_CHARACTERS;
  return html("bdi", { class: "datum" }, text.slice(0, MOST_CELL_CHARACTERS), cut && "…");
}

function itemGrid(items, leading) {
  const names = [...new Set([...leading, ...items.flatMap(Object.keys).sort()])];
  const columns = names.slice(0, MOST_COLUMNS);
  const rows = items.map((item, i) => {
    // An attribute may be called "constructor".
    const values = new Map(Object.entries(item));
    return [
      html("button", { type: "button", class: "small", "aria-label": `Open item ${i + 1}`,
        click: () => showItem(item) }, "Open"),
      ...columns.map((name) => values.has(name) && datum(cellText(values.get(name)))),
    ];
  });
  return [
    grid([html("span", { class: "unseen" }, "Item"), ...columns.map(visible).map(datum)], rows),
    names.length > columns.length &&
      empty(`Open an item to see the other ${count(names.length - columns.length, "attribute")}.`),
  ];
}

function nothingFound({ operation, request }, starts, page) {
  if (page.LastEvaluatedKey) return "Nothing on this page matches. The next may have more.";
  if (starts.length > 0) return "There are no more.";
  const choosy = operation === "Query" || request.FilterExpression;
  return choosy ? "No item matches." : "There are no items.";
}

class Results {
  constructor() {
    this.asked = 0;
    this.status = html("p", { class: "quiet", role: "status" });
    this.list = html("div", { id: "items" });
    this.previous = this.turner("Previous", () => this.starts.slice(0, -1));
    this.next = this.turner("Next", () => [...this.starts, this.nextStart]);
    this.element = html("section", { class: "card stack" },
      html("div", { class: "row pager" }, this.status, this.previous, this.next), this.list);
  }

  // A button that is truly disabled would drop the keyboard's focus.
  turner(text, starts) {
    const button = html("button", { type: "button", "aria-disabled": "true",
      click: () => button.ariaDisabled === "true" || this.read(this.plan, starts()) }, text);
    return button;
  }

  // `starts` has the start key of each page up to the one wanted, but for the first.
  async read(plan, starts) {
    const ticket = ++this.asked;
    const request = { ...plan.request, Limit: PAGE_ITEMS, ReturnConsumedCapacity: "TOTAL",
      ExclusiveStartKey: starts[starts.length - 1] };
    replace(this.status, "Reading…");
    try {
      const page = await call(plan.operation, request);
      if (ticket === this.asked) this.show(plan, starts, page);
    } catch (error) {
      if (ticket === this.asked) this.fail(error, plan === this.plan);
    }
  }

  show(plan, starts, page) {
    Object.assign(this, { plan, starts, nextStart: page.LastEvaluatedKey });
    this.previous.ariaDisabled = starts.length === 0;
    this.next.ariaDisabled = !page.LastEvaluatedKey;
    replace(this.status, `${plan.operation}, page ${starts.length + 1}: `,
      `${count(page.Count, "item")} of ${amount(page.ScannedCount)} read, for `,
      count(page.ConsumedCapacity.CapacityUnits, "unit"));
    if (page.Count > 0) replace(this.list, itemGrid(page.Items, plan.leading));
    else replace(this.list, empty(nothingFound(plan, starts, page)));
  }

  // After a page that failed, as by being throttled, the user may turn to it again.
  fail(error, mayTurn) {
    ++this.asked;
    if (!mayTurn) this.previous.ariaDisabled = this.next.ariaDisabled = true;
    replace(this.status);
    replace(this.list, html("div", { role: "alert" }, notice("bad", visible(error.message))));
  }
}

function browser(table, place) {
  const results = new Results();
  const form = new QueryForm(table, place, readFirstPage);

  function readFirstPage() {
    try {
      results.read(form.read(), []);
    } catch (error) {
      results.fail(error, false);
    }
  }

  readFirstPage();
  const size = `${count(table.ItemCount, "item")}, ${bytes(table.TableSizeBytes)}`;
  return [html("p", { class: "quiet" }, size), form.element, results.element];
}

export function itemsPage(place) {
  const body = html("div", { class: "stack" }, empty("Loading…"));
  call("DescribeTable", { TableName: place.table }).then(
    ({ Table: table }) => replace(body, browser(table, place)),
    (error) => replace(body, html("div", { role: "alert" }, notice("bad", error.message))));
  return [tableHeading(place), body];
}
