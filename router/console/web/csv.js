// Items as CSV, by the rules of `roundel export`, which docs/import-export.md gives.
import { attributeOf, namesIn, typeOf, valueText } from "./values.js";

// What a spreadsheet would run. East Asian locales also take the full-width signs.
const FORMULA = /^[' ]*[-=+@\t\r\n\uff1d\uff0b\uff0d\uff20]/;
// Text that `roundel import` might take for a number, a boolean or an absent value.
const MISTAKABLE = /^\P{L}*\d|^\s*(true|false)?\s*$/iu;
// Items that share few attributes make a file far larger than they are.
const MOST_CELLS = 20e6;

function guarded(text) {
  return FORMULA.test(text) ? `'${text}` : text;
}

// A spreadsheet may split at any of these delimiters.
function quoted(text) {
  return /[",;|\t\r\n]|^\s|\s$|^$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function columnOf(name, items) {
  const values = items.map((item) => attributeOf(item, name)).filter(Boolean);
  const types = [...new Set(values.map(typeOf))].join() || "S";
  const type = /^(S|N|B|BOOL)$/.test(types) ? types : "JSON";
  const evident = !name.includes(":") && name.trim() === name && (type === "S" ?
    !values.some((value) => MISTAKABLE.test(value.S)) : type === "N" || type === "BOOL");
  return { name, type, heading: quoted(guarded(evident ? name : `${name}:${type}`)) };
}

// A number needs no guard: a spreadsheet takes -5 for what it is.
function cellOf(item, { name, type }) {
  const value = attributeOf(item, name);
  if (value === undefined) return "";
  return quoted(type === "S" || type === "B" ? guarded(value[type]) : valueText(value));
}

export function csvLines(items, keys) {
  const names = namesIn(items, keys);
  if (names.length * items.length > MOST_CELLS) {
    throw new Error("These items have too many different attributes for CSV. Choose JSON.");
  }
  const columns = names.map((name) => columnOf(name, items));
  const rows = [columns.map(({ heading }) => heading),
    ...items.map((item) => columns.map((column) => cellOf(item, column)))];
  // Without the mark, Excel takes the file for the system's legacy encoding.
  return ["\ufeff", ...rows.map((cells) => `${cells.join(",")}\r\n`)];
}
