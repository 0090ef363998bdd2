import { html } from "./dom.js";
import { capacityLink, itemsLink, recoveryLink } from "./links.js";

export function tableHeading({ page, table }) {
  const tab = (own, href, text) =>
    html("a", { href, "aria-current": page === own && "page" }, text);
  return html("div", { class: "heading" },
    html("h1", {}, html("a", { href: "#/" }, "Tables"), " / ", table),
    html("nav", { class: "tabs", "aria-label": "Views of the table" },
      tab("table", capacityLink(table), "Capacity"),
      tab("items", itemsLink(table), "Items"),
      tab("recovery", recoveryLink(table), "Recovery")));
}
