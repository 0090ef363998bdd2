// Reads what people type, which is what values.js writes. Each function throws an Error that says
// what is wrong. JSON.parse would not do for values, since it rounds numbers.
import { TAG_LIKE, typeOf, visible } from "./values.js";

// An item nests 32 deep, and the tags of a set of binaries take two levels more.
const MOST_DEPTH = 35;
const SPACE = /[ \t\r\n]*/y;
const STRING = /"[^"\\]*(?:\\[^][^"\\]*)*"/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

class Reader {
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  // The text that a sticky pattern matches after any space, or null.
  take(pattern) {
    SPACE.lastIndex = this.at;
    SPACE.test(this.text);
    this.at = pattern.lastIndex = SPACE.lastIndex;
    const match = pattern.exec(this.text);
    if (match !== null) this.at = pattern.lastIndex;
    return match && match[0];
  }

  fail(problem, at = this.at) {
    const lines = this.text.slice(0, at).split("\n");
    throw new Error(`Line ${lines.length}, column ${lines.pop().length + 1}: ${problem}.`);
  }

  need(pattern, what) {
    return this.take(pattern) || this.fail(`expected ${what}`);
  }

  // Null if no string comes next.
  string() {
    const token = this.take(STRING);
    try {
      return token && JSON.parse(token);
    } catch (error) {
      return this.fail("a string has a line break or a bad escape", this.at - token.length);
    }
  }

  // After the opening bracket.
  each(close, sign, readOne) {
    if (this.take(close)) return;
    do readOne(); while (this.take(/,/y));
    this.need(close, `a comma or ${sign}`);
  }

  members(depth) {
    const members = new Map();
    this.each(/}/y, "}", () => {
      const name = this.string();
      if (name === null) this.fail("expected a name in double quotes");
      if (members.has(name)) this.fail(`the name ${visible(name)} is given twice`);
      this.need(/:/y, "a colon");
      members.set(name, this.value(depth + 1));
    });
    return Object.fromEntries(members);
  }

  value(depth) {
    if (depth > MOST_DEPTH) this.fail("lists and maps nest too deeply");
    if (this.take(/{/y)) return this.untag(this.members(depth));
    if (this.take(/\[/y)) {
      const elements = [];
      this.each(/]/y, "]", () => elements.push(this.value(depth + 1)));
      return { L: elements };
    }
    const string = this.string();
    if (string !== null) return { S: string };
    const number = this.take(NUMBER);
    if (number !== null) return { N: number };
    const word = this.need(/true|false|null/y, "a value");
    return word === "null" ? { NULL: true } : { BOOL: word === "true" };
  }

  untag(members) {
    const [name, ...others] = Object.keys(members);
    if (others.length > 0 || !TAG_LIKE.test(name)) return { M: members };
    const { S: text, L: list = [] } = members[name];
    if (name === "$binary") {
      return isBase64(text) ? { B: text } : this.fail("$binary takes a string in base64");
    }
    if (name !== "$set") return { M: { [name.slice(1)]: members[name] } };
    const type = [...new Set(list.map(typeOf))].join();
    if (!/^[SNB]$/.test(type)) this.fail("$set takes strings, numbers or binaries, of one kind");
    return { [`${type}S`]: list.map((member) => member[type]) };
  }

  // Gives back what was read, if that was all.
  end(read) {
    if (this.take(/$/y) === null) this.fail("expected no more");
    return read;
  }
}

function isBase64(text) {
  return text !== undefined && BASE64.test(text) && text.length % 4 === 0;
}

// Whether it is written as a number, and has no more digits or size than an item can hold.
function isNumber(text) {
  const [, digits] = /^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$/.exec(text) || [];
  if (digits === undefined) return false;
  const significant = digits.replace(".", "").replace(/^0+|0+$/g, "");
  const size = Math.abs(Number(text));
  return significant === "" || (significant.length <= 38 && size >= 1e-130 && size <= 1e126);
}

export function parseValue(text) {
  const reader = new Reader(text);
  return reader.end(reader.value(1));
}

export function parseItem(text) {
  const reader = new Reader(text);
  reader.need(/{/y, "an item, which begins with {");
  return reader.end(reader.members(0));
}

// The text of a box, as a value of the type "S", "N", "B" or "BOOL". `what` names the box.
export function parseCell(text, type, what) {
  const refuse = (wanted) => {
    throw new Error(`${what} takes ${wanted}, and ${visible(text)} is none.`);
  };
  const trimmed = text.trim();
  if (type === "N") return isNumber(trimmed) ? { N: trimmed } : refuse("a number");
  if (type === "BOOL") {
    return /^(true|false)$/.test(trimmed) ? { BOOL: trimmed === "true" } : refuse("a boolean");
  }
  const written = tryValue(text) || {};
  if (type === "S") return "S" in written ? written : { S: text };
  if ("B" in written) return written;
  return isBase64(trimmed) ? { B: trimmed } : refuse("a binary in base64");
}

function tryValue(text) {
  try {
    return parseValue(text);
  } catch (error) {
    return undefined;
  }
}

// What the text of a box may mean, where no type is known: 1 is a number or a string, but "1" is
// only a string.
export function meaningsOf(text) {
  const written = tryValue(text);
  if (written === undefined || ("N" in written && !isNumber(written.N))) return [{ S: text }];
  return "S" in written ? [written] : [written, { S: text }];
}

// The names and list indexes of a path such as a.b[0]."c.d".
export function parsePath(text) {
  const reader = new Reader(text);
  const steps = [];
  try {
    do {
      steps.push(reader.string() || reader.need(/[^".[\]]+/y, "a name").trim());
      while (reader.take(/\[/y)) steps.push(parseInt(reader.need(/\d+]/y, "an index"), 10));
    } while (reader.take(/\./y));
    return reader.end(steps);
  } catch (error) {
    throw new Error(`${visible(text)} is no path. Write one like a.b[0], with quotes around any ` +
      "name that has a dot or a bracket.");
  }
}

// Microseconds since 1970, from a time in UTC as format.js writes it.
export function parseMoment(text) {
  const [, day, minute, second = ":00", fraction = ""] =
    /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d{1,6}))?)?Z?$/.exec(text.trim()) || [];
  const whole = `${day}T${minute}${second}.000Z`;
  // A Date takes the 30th of February for a day in March.
  if (new Date(whole).toJSON() !== whole) {
    throw new Error("Write the time in UTC, like 2027-01-31T09:30:00Z.");
  }
  return String(BigInt(Date.parse(whole)) * BigInt(1000) + BigInt(fraction.padEnd(6, "0")));
}
