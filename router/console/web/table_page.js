// What the pages of one table share.
import { patient } from "./api.js";
import { html, replace } from "./dom.js";
import { link } from "./links.js";
import { empty, problem, retrying } from "./parts.js";

const TABS = [["items", "Items"], ["partiql", "PartiQL"], ["stream", "Stream"],
  ["table", "Capacity"], ["recovery", "Recovery"], ["settings", "Settings"]];

export function tableHeading({ page, table }) {
  const current = page === "item" ? "items" : page;
  return html("div", { class: "heading" },
    html("h1", {}, html("a", { href: "#/" }, "Tables"), " / ", table),
    html("nav", { class: "tabs", "aria-label": "Views of the table" }, TABS.map(([own, text]) =>
      html("a", { href: link(own, table), "aria-current": own === current && "page" }, text))));
}

// A page that needs its table's description. `build` gets that and a patient `call`, and may take
// its time to give the elements.
export function tablePage(place, signal, build) {
  const body = html("div", { class: "stack" }, empty("Loading…"));
  const read = patient(signal, (error) => replace(body, retrying(error)));
  read("DescribeTable", { tableName: place.table })
    .then(({ table }) => build(table, read))
    .then((content) => replace(body, content), (error) => replace(body, problem(error)));
  return [tableHeading(place), body];
}
