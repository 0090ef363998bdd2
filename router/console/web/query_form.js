// The form that describes a Scan or a Query of one table.
import { html, replace } from "./dom.js";
import { field, select } from "./parts.js";
import { visible } from "./values.js";

const TYPES = { S: "string", N: "number", B: "binary, in base64" };
const COMPARISONS = ["=", "<", "<=", ">", ">="].map((sign) => [sign, sign]);
const SORT_TESTS = [...COMPARISONS, ["begins_with", "begins with"], ["between", "between"]];
const FILTER_TESTS = [...COMPARISONS, ["<>", "≠"], ["begins_with", "begins with"],
  ["contains", "contains"], ["attribute_exists", "exists"], ["attribute_not_exists", "is missing"]];

// The table and then its indexes, each with the attributes of its keys.
function sourcesOf(table) {
  const types = new Map(table.AttributeDefinitions.map((a) => [a.AttributeName, a.AttributeType]));
  const indexes = [...table.LocalSecondaryIndexes || [], ...table.GlobalSecondaryIndexes || []];
  return [table, ...indexes].map(({ IndexName: index = "", KeySchema: schema }) => {
    const keys = (role) => schema.filter((key) => key.KeyType === role)
      .map((key) => ({ name: key.AttributeName, type: types.get(key.AttributeName) }));
    return { index, partition: keys("HASH"), sort: keys("RANGE") };
  });
}

// Adds the placeholders to `request`, so that no name or value is ever read as syntax.
function condition(request, name, test, values) {
  const placeholder = (member, sign, meaning) => {
    const known = request[member] || {};
    const label = `${sign}p${Object.keys(known).length}`;
    request[member] = { ...known, [label]: meaning };
    return label;
  };
  const path = placeholder("ExpressionAttributeNames", "#", name);
  const operands = values.map((value) => placeholder("ExpressionAttributeValues", ":", value));
  if (test === "between") return `${path} BETWEEN ${operands.join(" AND ")}`;
  if (/^\w/.test(test)) return `${test}(${[path, ...operands].join(", ")})`;
  return `${path} ${test} ${operands[0]}`;
}

function textBox(attributes) {
  return html("input", { spellcheck: "false", autocomplete: "off", ...attributes });
}

// A control is its element, whether it is filled in, and its part of an expression.
function keyControl({ name, type }, tests, text) {
  const role = tests ? "Sort" : "Partition";
  // A box would drop line breaks, so a link's key is shown escaped, and used until that is edited.
  const shown = visible(text);
  const value = textBox({ name: role.toLowerCase(), placeholder: TYPES[type], value: shown });
  const textIn = (box) => (box.value === shown ? text : box.value);
  const upper = textBox({ name: "upper", "aria-label": "Upper bound", hidden: true });
  const test = select({ name: "sort-test", "aria-label": `Test of ${visible(name)}`,
    change: () => { upper.hidden = test.value !== "between"; } }, tests || [["=", "="]]);
  const label = `${role} key: ${visible(name)}`;
  value.ariaLabel = label;
  return {
    element: html("div", { class: "group" },
      tests ? [field(label, test), value, upper] : field(label, value)),
    filled: () => value.value !== "",
    describe: (request) => condition(request, name, test.value,
      (upper.hidden ? [value] : [value, upper]).map((box) => ({ [type]: textIn(box) }))),
  };
}

function filterControl() {
  const name = textBox({ name: "filter", placeholder: "attribute" });
  const value = textBox({ name: "filter-value", "aria-label": "Value", placeholder: "value" });
  const type = select({ name: "filter-type", "aria-label": "Type of the value" },
    [["S", "string"], ["N", "number"], ["BOOL", "boolean"], ["B", "binary"]]);
  const test = select({ name: "filter-test", "aria-label": "Test of the attribute",
    change: () => { value.hidden = type.hidden = test.value.startsWith("attribute_"); },
  }, FILTER_TESTS);

  function operand() {
    if (type.value !== "BOOL") return { [type.value]: value.value };
    if (!/^(true|false)$/.test(value.value)) throw new Error("A boolean is true or false.");
    return { BOOL: value.value === "true" };
  }

  return {
    element: html("div", { class: "group" }, field("Filter", name), test, value, type),
    filled: () => name.value !== "",
    describe: (request) =>
      condition(request, name.value, test.value, value.hidden ? [] : [operand()]),
  };
}

export class QueryForm {
  // `submit` is called when the user asks for the first page.
  constructor(table, place, submit) {
    this.table = table.TableName;
    this.sources = sourcesOf(table);
    this.picker = select({ name: "source", change: () => this.showKeys(() => "") },
      this.sources.map(({ index }, i) => [i, index ? `Index ${index}` : "Table"]));
    this.picker.value = Math.max(this.sources.findIndex(({ index }) => index === place.index), 0);
    this.keyFields = html("div", { class: "contents" });
    this.order = select({ name: "order" }, [["up", "Ascending"], ["down", "Descending"]]);
    this.filter = filterControl();
    this.showKeys(place.keyText);

    const run = (event) => {
      event.preventDefault();
      submit();
    };
    this.element = html("form", { class: "card query", submit: run },
      html("div", { class: "row" }, field("From", this.picker), this.keyFields),
      html("div", { class: "row" }, this.filter.element,
        html("button", { class: "primary" }, "Read"),
        html("span", { class: "quiet" }, "Without a partition key, this scans.")));
  }

  get source() {
    return this.sources[this.picker.value];
  }

  showKeys(keyText) {
    const { partition, sort } = this.source;
    this.partition = partition.map((key) => keyControl(key, null, keyText(key.name)));
    this.sort = sort.map((key) => keyControl(key, SORT_TESTS, ""));
    replace(this.keyFields, [...this.partition, ...this.sort].map((control) => control.element),
      sort.length > 0 && field("Order", this.order));
  }

  // The operation, its request, and the attributes to show first. It throws if the form is wrong.
  read() {
    const request = { TableName: this.table };
    if (this.source.index) request.IndexName = this.source.index;
    const keys = [...this.partition, ...this.sort].filter((control) => control.filled());
    if (keys.length > 0) {
      if (!this.partition.every((control) => control.filled())) {
        throw new Error("A query needs the whole partition key. To test a sort key alone, filter.");
      }
      request.KeyConditionExpression = keys.map((key) => key.describe(request)).join(" AND ");
      request.ScanIndexForward = this.order.value === "up";
    }
    if (this.filter.filled()) request.FilterExpression = this.filter.describe(request);
    const leading = [this.source, this.sources[0]]
      .flatMap(({ partition, sort }) => [...partition, ...sort]).map((key) => key.name);
    return { operation: keys.length > 0 ? "Query" : "Scan", request, leading };
  }
}
