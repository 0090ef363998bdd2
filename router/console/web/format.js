// Numbers, for people.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// Also takes a string, which is how protobuf's JSON has 64-bit integers.
export function amount(number) {
  if (number > 0 && number < 0.05) return "<0.1";
  return (number < 100 ? tenths : whole).format(Number(number));
}

export function compact(number) {
  return short.format(number);
}

export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${whole.format(100 * share)}%`;
}

export function count(number, noun) {
  return `${amount(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;
}

export function bytes(number) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(number, 1)) / 10), units.length - 1);
  return `${amount(number / 1024 ** power)} ${units[power]}`;
}

// In UTC, with a fraction of a second only if it has one.
export function moment(micros) {
  const second = new Date(1000 * Math.floor(micros / 1e6)).toISOString().slice(0, -5);
  return micros % 1e6 === 0 ? `${second}Z` : `${second}.${String(micros % 1e6).padStart(6, "0")}Z`;
}
