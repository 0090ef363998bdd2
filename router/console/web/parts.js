// Small pieces that several pages have.
import { html, svg } from "./dom.js";
import { cellText, nameText, typeOf, visible } from "./values.js";

const MOST_CELL_CHARACTERS = 200;
const MOST_CHANGES = 4;

// A tone is "good", "warn", "bad" or "plain".
export function badge(tone, text) {
  return html("span", { class: `badge ${tone}` }, text);
}

export function notice(tone, ...content) {
  return html("p", { class: `notice ${tone}` }, content);
}

export function problem(error) {
  return html("p", { class: "notice bad", role: "alert" }, visible(error.message));
}

export function retrying(error) {
  return notice("warn", visible(error.message), " Trying again…");
}

export function hint(...content) {
  return html("p", { class: "hint" }, content);
}

export function empty(...content) {
  return html("p", { class: "empty" }, content);
}

// `title` may be an array, in which controls follow the text.
export function card(title, ...content) {
  const [text, ...controls] = [title].flat();
  return html("section", { class: "card" },
    html("div", { class: "title" }, html("h2", {}, text), controls), content);
}

// For inside a <dl class="figures">.
export function figure(label, value, tone = "plain") {
  return html("div", {}, html("dt", {}, label), html("dd", { class: tone }, value));
}

export function bar(share, tone = "plain") {
  const width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return svg("svg", { class: `bar ${tone}`, "aria-hidden": "true" },
    svg("rect", { width, height: "100%" }));
}

// A column is its heading, or numeric(heading).
export function grid(columns, rows) {
  const cell = (tag, content, i) =>
    html(tag, { class: columns[i].numeric ? "number" : false }, content);
  const headings = columns.map((column, i) => cell("th", column.heading || column, i));
  return html("div", { class: "scrolls" }, html("table", {},
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, rows.map((row) =>
      html("tr", {}, row.map((content, i) => cell("td", content, i)))))));
}

// The heading of a column of buttons.
export function unseen(heading) {
  return html("span", { class: "unseen" }, heading);
}

export function numeric(heading) {
  return { heading, numeric: true };
}

// A user's text, on one line and perhaps cut short.
export function datum(text, classes = "") {
  const cut = text.length > MOST_CELL_CHARACTERS;
  return html("bdi", { class: `datum ${classes}` },
    text.slice(0, MOST_CELL_CHARACTERS), cut && "…");
}

export function valueCell(value) {
  if (value === undefined) return html("i", { class: "quiet" }, "absent");
  return datum(cellText(value), `type-${typeOf(value)}`);
}

// Keys that differ only at their ends must not look alike, so this is never cut.
export function keyCell(value) {
  return html("bdi", { class: `datum whole type-${typeOf(value)}` }, cellText(value));
}

// The first few of what changesBetween gives.
export function changeList(changes) {
  return html("ul", { class: "changes" },
    changes.slice(0, MOST_CHANGES).map(({ name, old, now }) => html("li", {},
      datum(nameText(name), "quiet"), " ",
      old !== undefined && html("del", {}, valueCell(old)), " ",
      now !== undefined && html("ins", {}, valueCell(now)))),
    changes.length > MOST_CHANGES &&
      html("li", { class: "quiet" }, `and ${changes.length - MOST_CHANGES} more`));
}

export function silentNodes(load) {
  return load.silentNodes.length > 0 && notice("warn",
    `No answer from ${load.silentNodes.join(", ")}, so part of the load may be missing.`);
}
