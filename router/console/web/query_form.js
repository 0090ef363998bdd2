// The form of the Items page. It shows and gives the parameters that query.js describes.
import { html, replace } from "./dom.js";
import { button, field, select, textBox } from "./forms.js";
import { KEY_TYPES, schemasOf } from "./keys.js";
import { FILTER_TESTS, FILTER_TYPES, SORT_TESTS, filterParameters, filtersIn, takesValue }
  from "./query.js";
import { nameText } from "./values.js";

// A control is its `element`, and a function that gives its `parameters`.
function keyControl({ name, type }, sorts, given) {
  const label = `${sorts ? "Sort" : "Partition"} key: ${nameText(name)}`;
  const box = (boxName, kind, ariaLabel) => textBox({ name: boxName, "aria-label": ariaLabel,
    placeholder: KEY_TYPES[type], value: given.get(`${kind}.${name}`) || "" });
  const value = box(sorts ? "sort" : "partition", "key", label);
  const upper = box("upper", "to", "Upper bound");
  const test = select({ name: "sort-test", "aria-label": `Test of ${nameText(name)}`, change: fit },
    SORT_TESTS, given.get(`test.${name}`));

  function fit() {
    upper.hidden = test.value !== "between";
  }

  function parameters() {
    const texts = { key: value.value, to: upper.hidden ? "" : upper.value };
    if (test.value !== "=" && (texts.key || texts.to)) texts.test = test.value;
    return Object.entries(texts).filter(([, text]) => text !== "")
      .map(([kind, text]) => [`${kind}.${name}`, text]);
  }

  fit();
  const controls = sorts ? [field(label, test), value, upper] : field(label, value);
  return { element: html("div", { class: "group" }, controls), parameters };
}

function filterControl({ path = "", test, text = "", type }, label) {
  const pathBox = textBox({ name: "filter", placeholder: "attribute or a.path", value: path });
  const testBox = select({ name: "filter-test", "aria-label": "Test", change: fit },
    FILTER_TESTS, test);
  const textOf = textBox({ name: "filter-value", "aria-label": "Value", placeholder: "value",
    value: text });
  const typeBox = select({ name: "filter-type", "aria-label": "Type" }, FILTER_TYPES, type);

  function fit() {
    textOf.hidden = typeBox.hidden = !takesValue(testBox.value);
  }

  function parameters() {
    const filter = { path: pathBox.value, test: testBox.value,
      text: textOf.hidden ? "" : textOf.value, type: typeBox.value };
    return filter.path || filter.text ? filterParameters(filter) : [];
  }

  fit();
  const element = html("div", { class: "group" }, field(label, pathBox), testBox, textOf, typeBox);
  return { element, parameters };
}

// `read` gets the parameters when the user asks for the first page.
export function queryForm(table, given, read) {
  const schemas = schemasOf(table);
  const source = select({ name: "source", change: () => showKeys(new URLSearchParams()) },
    schemas.map(({ index }) => [index, index ? `Index ${index}` : "Table"]), given.get("index"));
  const keyFields = html("div", { class: "contents" });
  const filterFields = html("div", { class: "contents" });
  const filters = [];
  let keys;
  let order;

  function showKeys(parameters) {
    const { partition, sort } = schemas.find(({ index }) => index === source.value);
    keys = [...partition.map((key) => keyControl(key, false, parameters)),
      ...sort.map((key) => keyControl(key, true, parameters))];
    order = select({ name: "order" }, [["up", "Ascending"], ["down", "Descending"]],
      sort.length > 0 && parameters.get("order"));
    replace(keyFields, keys.map(({ element }) => element),
      sort.length > 0 && field("Order", order));
  }

  function addFilter(filter) {
    const control = filterControl(filter, filters.length === 0 ? "Filter" : "And");
    filters.push(control);
    filterFields.append(control.element);
    return control.element.querySelector("input");
  }

  function submit(event) {
    event.preventDefault();
    read(new URLSearchParams([
      ...source.value ? [["index", source.value]] : [],
      ...[...keys, ...filters].flatMap((control) => control.parameters()),
      ...order.value === "down" ? [["order", "down"]] : [],
    ]));
  }

  showKeys(given);
  filtersIn(given).forEach(addFilter);
  if (filters.length === 0) addFilter({});
  return html("form", { class: "card stack", submit },
    html("div", { class: "row" }, field("From", source), keyFields),
    html("div", { class: "row" }, filterFields, html("div", { class: "group" },
      button("Add a filter", () => addFilter({}).focus()),
      html("button", { class: "primary" }, "Read"))));
}
