// Small pieces that several pages have.
import { html, svg } from "./dom.js";

// A tone is "good", "warn", "bad" or "plain".
export function badge(tone, text) {
  return html("span", { class: `badge ${tone}` }, text);
}

export function notice(tone, ...content) {
  return html("p", { class: `notice ${tone}` }, content);
}

export function empty(...content) {
  return html("p", { class: "empty" }, content);
}

export function card(title, ...content) {
  return html("section", { class: "card" }, html("h2", {}, title), content);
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

export function numeric(heading) {
  return { heading, numeric: true };
}

export function field(label, control) {
  return html("label", {}, html("span", {}, label), control);
}

// `choices` are pairs of a value and its text.
export function select(attributes, choices) {
  return html("select", attributes,
    choices.map(([value, text]) => html("option", { value }, text)));
}

export function silentNodes(load) {
  return load.silentNodes.length > 0 && notice("warn",
    `No answer from ${load.silentNodes.join(", ")}, so part of the load may be missing.`);
}
