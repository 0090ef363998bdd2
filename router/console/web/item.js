// The page of one item, or of a new one: its text to edit, and its history.
import { call } from "./api.js";
import { html, replace } from "./dom.js";
import { actionButton, actionForm, confirmed, textArea } from "./forms.js";
import { historyCard } from "./history.js";
import { addItem, deleteItem, getItem, updateItem } from "./item_writes.js";
import { keyNames, parseKey, pick, schemaOf } from "./keys.js";
import { itemLink } from "./links.js";
import { parseItem } from "./parse.js";
import { badge, card, datum, grid, hint, notice, valueCell } from "./parts.js";
import { tablePage } from "./table_page.js";
import { attributeOf, changesBetween, itemLine, itemText, nameText, valueText } from "./values.js";

const BLANKS = { S: { S: "" }, N: { N: "0" }, B: { B: "" } };

// What has been typed and not saved, by the page's address: its `text`, and the `stored` item that
// it was made from. So leaving a page loses nothing.
export const drafts = new Map();

function changeGrid(changes) {
  const whole = (value) => (value === undefined ? valueCell(value) :
    html("bdi", { class: "datum whole" }, valueText(value)));
  return grid(["Attribute", "Before", "After"],
    changes.map(({ name, old, now }) => [datum(nameText(name)), whole(old), whole(now)]));
}

function withChanges(item, changes) {
  const attributes = new Map(Object.entries(item));
  for (const { name, now } of changes) {
    if (now === undefined) attributes.delete(name);
    else attributes.set(name, now);
  }
  return Object.fromEntries(attributes);
}

class Editor {
  // `key` is null for a new item, and `stored` is undefined while there is no such item.
  constructor(table, key, stored, signal) {
    Object.assign(this, { table, key, signal, names: keyNames(table) });
    this.state = html("span", { id: "item-state", class: "grows" });
    this.text = textArea({ name: "item", "aria-label": "The item, in plain JSON", rows: 8,
      input: () => this.keepDraft() }, "");
    this.whenStored = [actionButton("Copy to a new item", "copy"),
      actionButton("Delete", "remove", "danger")];
    this.history = html("div", { class: "contents" });
    const actions = Object.fromEntries(["save", "reload", "copy", "remove", "merge"]
      .map((name) => [name, () => this[name]()]));
    this.element = card([key ? "Item" : "New item", this.state], actionForm({}, actions,
      this.text,
      hint('Write a binary as {"$binary": "aGk="}, and a set as {"$set": [1, 2]}.'),
      html("div", { class: "group" }, actionButton("Save", "save", "primary"),
        actionButton("Reload", "reload"), this.whenStored)));

    const draft = drafts.get(this.address);
    if (draft) this.show(draft.stored, draft.text);
    else this.show(stored);
    this.showHistory();
  }

  get address() {
    return itemLink(this.table.tableName, this.key || {});
  }

  textOf(stored) {
    const blank = schemaOf(this.table).keys.map(({ name, type }) => [name, BLANKS[type]]);
    return itemText(stored || this.key || Object.fromEntries(blank), this.names);
  }

  show(stored, text = this.textOf(stored)) {
    this.stored = stored;
    this.storedText = this.textOf(stored);
    this.text.value = text;
    for (const button of this.whenStored) button.hidden = stored === undefined;
    this.keepDraft();
  }

  keepDraft() {
    const edited = this.text.value !== this.storedText;
    if (edited) drafts.set(this.address, { stored: this.stored, text: this.text.value });
    else drafts.delete(this.address);
    replace(this.state, this.key !== null && !this.stored && badge("plain", "does not exist"), " ",
      edited && badge("warn", "not saved"));
  }

  showHistory() {
    if (this.key === null) return;
    replace(this.history, historyCard(this.table, this.key, this.signal, async (item) => {
      if (!await this.mayDiscard()) return;
      this.show(this.stored, itemText(item, this.names));
      this.text.focus();
    }));
  }

  mayDiscard() {
    return !drafts.has(this.address) ||
      confirmed({ title: "Discard what you have typed?", verb: "Discard" });
  }

  // The item that the text describes.
  typed() {
    const item = parseItem(this.text.value);
    const missing = this.names.find((name) => attributeOf(item, name) === undefined);
    if (missing !== undefined) throw new Error(`The key ${nameText(missing)} is missing.`);
    if (this.key && changesBetween(this.key, pick(item, this.names)).length > 0) {
      throw new Error("An item's key cannot be changed. Copy it to a new item instead.");
    }
    return item;
  }

  // Runs `write`, and says what it found if it was refused for a conflict.
  async guard(write) {
    this.text.readOnly = true;
    try {
      const said = await write();
      this.showHistory();
      return said;
    } catch (error) {
      if (!error.conflict) throw error;
      return this.explainConflict(error.item);
    } finally {
      this.text.readOnly = false;
    }
  }

  explainConflict(current) {
    if (this.key === null) {
      const href = itemLink(this.table.tableName, pick(current, this.names));
      return notice("bad", "Nothing was saved: ", html("a", { href }, "an item with this key"),
        " exists already.");
    }
    this.current = current;
    const what = current === undefined ? "deleted" : this.stored ? "changed" : "created";
    return html("div", { class: "stack" },
      notice("bad", `Nothing was done, because somebody ${what} this item meanwhile.`),
      html("div", {}, actionButton("Go on from there, with my changes", "merge")),
      current !== undefined && changeGrid(changesBetween(this.stored || this.key, current)));
  }

  merge() {
    const mine = this.typed();
    const changes = changesBetween(this.stored || this.key, mine);
    this.show(this.current,
      itemText(this.current ? withChanges(this.current, changes) : mine, this.names));
    return notice("plain", "The text is now the current item with your changes. It is not saved.");
  }

  async save() {
    const item = this.typed();
    if (this.stored === undefined) return this.guard(() => this.add(item));
    const changes = changesBetween(this.stored, item);
    if (changes.length === 0) return notice("plain", "Nothing has changed.");
    const question = { title: "Save these changes?", verb: "Save changes", tone: "" };
    return await confirmed(question, changeGrid(changes)) && this.guard(async () => {
      this.show(await updateItem(this.table, this.key, changes));
      return "Saved.";
    });
  }

  async add(item) {
    await addItem(this.table, item);
    drafts.delete(this.address);
    // The cluster has its own way to write a number, so the item is read back if that is possible.
    const key = pick(item, this.names);
    const stored = await getItem(call, this.table, key).catch(() => item) || item;
    this.key = pick(stored, this.names);
    if (!this.signal.aborted) history.replaceState(null, "", this.address);
    this.element.querySelector("h2").textContent = "Item";
    this.show(stored);
    return "Added.";
  }

  async remove() {
    const question = { title: "Delete this item?", verb: "Delete item" };
    return await confirmed(question, html("pre", {}, itemLine(this.key, this.names))) &&
      this.guard(async () => {
        const deleted = await deleteItem(this.table, this.stored);
        this.show(undefined, itemText(deleted, this.names));
        drafts.delete(this.address);
        return "Deleted. Until you leave this page, Save puts it back.";
      });
  }

  async reload() {
    if (!await this.mayDiscard()) return;
    this.show(this.key ? await getItem(call, this.table, this.key) : undefined);
    this.showHistory();
  }

  async copy() {
    const address = itemLink(this.table.tableName);
    const question = { title: "Discard the new item that you began earlier?", verb: "Discard" };
    if (drafts.has(address) && !await confirmed(question)) return;
    drafts.delete(this.address);
    drafts.set(address, { text: this.text.value });
    location.hash = address;
  }
}

export function itemPage(place, signal) {
  return tablePage(place, signal, async (table, read) => {
    const { parameters } = place;
    const asked = parameters.toString() ?
      parseKey(table, (name) => parameters.get(`key.${name}`)) : null;
    const stored = asked === null ? undefined : await getItem(read, table, asked);
    const key = stored ? pick(stored, keyNames(table)) : asked;
    const editor = new Editor(table, key, stored, signal);
    return [editor.element, editor.history];
  });
}
