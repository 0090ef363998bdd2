// A table's page that runs a PartiQL statement, which may name any table.
import { changeItem } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { actionForm, confirmed, field, textArea, textBox } from "./forms.js";
import { link, record } from "./links.js";
import { parseValue } from "./parse.js";
import { empty, hint, notice, problem } from "./parts.js";
import { Results, itemGrid } from "./results.js";
import { tableHeading } from "./table_page.js";
import { visible } from "./values.js";

// Anything else is taken for a write, even a SELECT after a comment, so that this page and the
// router cannot disagree about where a comment ends.
const READS = /^\s*select\b/i;

function requestOf(statement, parameters) {
  const { L: values } = parseValue(parameters.trim() || "[]");
  if (values === undefined) throw new Error('Give the parameters as a list, like ["a", 1].');
  return { Statement: statement, Parameters: values.length > 0 ? values : undefined,
    ReturnConsumedCapacity: "TOTAL" };
}

function unitsOf(answer) {
  return answer.ConsumedCapacity ? answer.ConsumedCapacity.CapacityUnits : 0;
}

function sourceOf(table, request) {
  return {
    title: "SELECT",
    table,
    keys: [],
    selective: /\bwhere\b/i.test(request.Statement),
    async read(call, start, limit) {
      const page = await call("ExecuteStatement", { ...request, NextToken: start, Limit: limit });
      return { items: page.Items, units: unitsOf(page), next: page.NextToken };
    },
  };
}

export function partiqlPage(place, signal) {
  const { table, parameters: given } = place;
  const statement = textArea({ name: "statement", rows: 4, required: true, autofocus: true },
    given.get("statement") || `SELECT * FROM "${table}"`);
  const parameters = textBox({ name: "parameters", class: "code", placeholder: '["a", 1]',
    value: given.get("parameters") || "" });
  const results = new Results(signal, () => {});

  async function write(request) {
    const lines = [...statement.value.split("\n"), parameters.value].map(visible);
    const question = { title: "Run this statement?", verb: "Run it" };
    if (!await confirmed(question, html("p", {}, "It may change or delete an item."),
      html("pre", {}, lines.join("\n").trim()))) return;
    results.present("Running…", []);
    const answer = await changeItem("ExecuteStatement", request);
    // Only a SELECT has pages, and this one must begin with a comment.
    if (answer.NextToken) await results.show(sourceOf(table, request));
    else results.present(`Done, for ${count(unitsOf(answer), "unit")}`, answer.Items.length > 0 ?
      itemGrid({ keys: [] }, answer.Items) : notice("good", "The statement has run."));
  }

  async function run() {
    try {
      const request = requestOf(statement.value, parameters.value);
      if (READS.test(statement.value)) results.show(sourceOf(table, request));
      else await write(request);
    } catch (error) {
      results.present("", problem(error));
    }
  }

  function submit() {
    const texts = [["statement", statement.value], ["parameters", parameters.value]];
    record(link("partiql", table, texts.filter(([, text]) => text !== "")));
    return run();
  }

  results.present("", empty("Run a statement to see its result."));
  if (READS.test(given.get("statement"))) run();
  return [
    tableHeading(place),
    actionForm({ class: "card stack" }, { submit },
      field("Statement", statement),
      html("div", { class: "row" }, html("div", { class: "grows" },
        field("A value for each ?, in plain JSON", parameters)),
      html("button", { class: "primary" }, "Run")),
      hint("Ctrl-Enter runs it too. A SELECT that does not name a partition key scans the table.")),
    results.element,
  ];
}
