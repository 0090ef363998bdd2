// Shows the items that a source gives, a page at a time. A source has:
//
//   title       What kind of read it is.
//   table       The name for a download.
//   keys        The attributes to show first, and whole.
//   selective   Whether it may pass over items.
//   read        read(call, start, limit) makes one request, and gives its `items`, its `units`,
//               perhaps how many it `scanned`, and the `next` start if there may be more.
//   startAfter  If it has this, it gives the start that follows an item.
//   linkTo      If it has this, it gives the address of an item's page.
import { patient } from "./api.js";
import { html, replace } from "./dom.js";
import { offerDownload } from "./download.js";
import { amount, count } from "./format.js";
import { button, showTexts } from "./forms.js";
import { datum, empty, grid, keyCell, problem, retrying, unseen, valueCell } from "./parts.js";
import { attributeOf, itemText, nameText, namesIn } from "./values.js";

const PAGE_ITEMS = 25;
// A filter may match nothing for a long way, and each request spends capacity on up to 1 MB.
const MOST_REQUESTS = 20;
const MOST_ITEMS_ASKED = 2000;
// An opened item shows the rest.
const MOST_COLUMNS = 20;

function opener(source, item, number) {
  const attributes = { class: "button small", "aria-label": `Open item ${number}` };
  if (source.linkTo) return html("a", { ...attributes, href: source.linkTo(item) }, "Open");
  const click = () => showTexts("Item", ["", itemText(item)]);
  return html("button", { ...attributes, type: "button", click }, "Open");
}

export function itemGrid(source, items) {
  const names = namesIn(items, source.keys);
  const columns = names.slice(0, MOST_COLUMNS);
  const rows = items.map((item, i) => [opener(source, item, i + 1), ...columns.map((name) => {
    const value = attributeOf(item, name);
    return value !== undefined && (source.keys.includes(name) ? keyCell : valueCell)(value);
  })]);
  return [
    grid([unseen("Item"), ...columns.map((name) => datum(nameText(name)))], rows),
    names.length > columns.length &&
      empty(`Open an item to see the other ${count(names.length - columns.length, "attribute")}.`),
  ];
}

// Reads until it has a page, asking for more at a time the less it finds.
async function readPage(source, call, start, report) {
  const page = { items: [], scanned: 0, units: 0, next: start };
  for (let requests = 0; requests < MOST_REQUESTS; ++requests) {
    const limit = source.selective ? Math.min(PAGE_ITEMS * 4 ** requests, MOST_ITEMS_ASKED) :
      PAGE_ITEMS - page.items.length;
    const part = await source.read(call, page.next, limit);
    page.items.push(...part.items);
    page.scanned += part.scanned || 0;
    page.units += part.units;
    page.next = part.next;
    if (page.next === undefined || page.items.length >= PAGE_ITEMS) break;
    report(page);
  }
  if (source.startAfter && page.items.length > PAGE_ITEMS) {
    page.items.length = PAGE_ITEMS;
    page.next = source.startAfter(page.items[PAGE_ITEMS - 1]);
  }
  return page;
}

function summary(source, { items, scanned, units }) {
  const read = scanned > items.length ? ` of ${amount(scanned)} read` : "";
  return `${source.title}: ${count(items.length, "item")}${read}, for ${count(units, "unit")}`;
}

function nothingFound(source, start, page) {
  if (page.next !== undefined) return "Nothing matches so far. Next reads on.";
  if (start !== undefined) return "There are no more.";
  return source.selective ? "No item matches." : "There are no items.";
}

export class Results {
  // `turned` gets the position of each page that the user turns to. A position has the `start` of
  // its page, and the `trail` of starts that led there, if those are known.
  constructor(signal, turned, ...controls) {
    this.reading = new AbortController();
    signal.addEventListener("abort", () => this.reading.abort());
    this.status = html("p", { class: "quiet", role: "status" });
    this.list = html("div", { id: "items" });
    this.turners = ["First", "Previous", "Next"].map((text, i) => button(text, () => {
      const position = this.turns[i];
      if (!position) return;
      turned(position);
      this.show(this.source, position);
    }));
    this.download = button("Download", () => this.page && offerDownload(this.source, this.page));
    this.element = html("section", { class: "card stack" },
      html("div", { class: "title" }, this.status,
        html("div", { class: "group" }, this.turners), this.download, controls),
      this.list);
  }

  async show(source, { start, trail = [] } = {}) {
    this.present("Reading…", html("div", { class: "stale", inert: true }, ...this.list.children));
    const { signal } = this.reading;
    const call = patient(signal, (error) => replace(this.list, retrying(error)));
    try {
      const page = await readPage(source, call, start,
        (sofar) => replace(this.status, summary(source, sofar), "…"));
      this.present(summary(source, page), page.items.length > 0 ? itemGrid(source, page.items) :
        empty(nothingFound(source, start, page)));
      this.offer(source, page, [
        start !== undefined && {},
        trail.length > 0 && { start: trail[trail.length - 1], trail: trail.slice(0, -1) },
        page.next !== undefined && { start: page.next, trail: [...trail, start] },
      ]);
    } catch (error) {
      if (!signal.aborted) this.present("", problem(error));
    }
  }

  // Shows this in place of a page, and ends any read that is under way.
  present(status, content) {
    this.reading.abort();
    this.reading = new AbortController();
    this.offer(null, null, []);
    replace(this.status, status);
    replace(this.list, content);
  }

  // A button that is truly disabled would drop the keyboard's focus.
  offer(source, page, turns) {
    Object.assign(this, { source, page, turns });
    this.turners.forEach((turner, i) => { turner.ariaDisabled = !turns[i]; });
    this.download.ariaDisabled = page === null;
  }
}
