// The page that creates a table.
import { changeTable } from "./api.js";
import { html } from "./dom.js";
import { actionForm, button, field, select } from "./forms.js";
import { itemsLink } from "./links.js";
import { card, hint } from "./parts.js";
import { RECOVERY_SECONDS, STREAM_VIEWS, indexFields, keyField, nameBox } from "./table_fields.js";

function capacityFields() {
  const rates = ["read", "write"].map((kind) =>
    html("input", { name: `${kind}-units`, type: "number", min: 1, value: 100, required: true }));
  const group = html("fieldset", { class: "group", hidden: true, disabled: true },
    field("Read units/s", rates[0]), field("Write units/s", rates[1]));
  const mode = select({ name: "billing", change() {
    group.hidden = group.disabled = mode.value === "BILLING_MODE_ON_DEMAND";
  } }, [["BILLING_MODE_ON_DEMAND", "On demand"], ["BILLING_MODE_PROVISIONED", "Provisioned"]]);
  return {
    element: [field("Capacity", mode), group],
    message() {
      const [readUnits, writeUnits] = rates.map((box) => (group.hidden ? 0 : box.valueAsNumber));
      return { billingMode: mode.value, readUnits, writeUnits };
    },
  };
}

function indexList() {
  const indexes = new Set();
  const rows = html("div", { class: "contents" });

  function add(local) {
    const index = indexFields(local);
    const row = html("div", { class: "row" }, index.element, button("Remove", () => {
      indexes.delete(index);
      row.remove();
    }));
    indexes.add(index);
    rows.append(row);
    row.querySelector("input").focus();
  }

  return {
    element: html("div", { class: "stack" }, rows, html("div", { class: "group" },
      button("Add a global index", () => add(false)), button("Add a local index", () => add(true))),
    hint("A global index gets the table's capacity, and can also be added later. ",
      "A local one sorts the items of one partition key another way, and cannot.")),
    message: (table) => [...indexes].map((index) => index.message(table)),
  };
}

export function newTablePage(signal) {
  const name = nameBox("name", { autofocus: true });
  const partition = keyField("Partition key", "partition", true);
  const sort = keyField("Sort key", "sort", false);
  const capacity = capacityFields();
  const stream = select({ name: "stream" }, [["STREAM_VIEW_UNSPECIFIED", "Off"], ...STREAM_VIEWS]);
  const recovery = select({ name: "recovery" },
    [["", "The cluster's default"], [RECOVERY_SECONDS, "35 days"], [0, "Off"]]);
  const indexes = indexList();

  async function create() {
    const table = {
      tableName: name.value,
      partitionKey: partition.message(),
      sortKey: sort.message(),
      throughput: capacity.message(),
      streamView: stream.value,
      recoveryPeriodSeconds: recovery.value || undefined,
    };
    await changeTable("CreateTable", { ...table, indexes: indexes.message(table) });
    if (!signal.aborted) location.hash = itemsLink(table.tableName);
  }

  return [
    html("div", { class: "heading" },
      html("h1", {}, html("a", { href: "#/" }, "Tables"), " / New table")),
    actionForm({}, { create },
      card("Name and key",
        html("div", { class: "row" }, field("Name", name), partition.element, sort.element)),
      card("Settings", html("div", { class: "row" },
        capacity.element, field("Stream", stream), field("Point-in-time recovery", recovery))),
      card("Indexes", indexes.element),
      html("div", {}, html("button", { class: "primary" }, "Create table"))),
  ];
}
