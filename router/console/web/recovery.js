// A table's page that answers "how far back can I go?".
import { call } from "./api.js";
import { html, refresh } from "./dom.js";
import { bytes, count } from "./format.js";
import { live } from "./live.js";
import { card, empty, figure, notice } from "./parts.js";
import { tableHeading } from "./table_heading.js";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

function period(seconds) {
  const [unit, length] = UNITS.find(([, each]) => seconds % each === 0);
  return count(seconds / length, unit);
}

// In whole seconds that lie within the window.
function moment(micros, round) {
  return new Date(1000 * round(micros / 1e6)).toISOString().replace(".000", "");
}

function windowOf(table) {
  if (table.recoveryPeriodSeconds === 0) {
    return empty("Point-in-time recovery is off. ",
      html("code", {}, `roundel table update ${table.tableName} --recovery 35d`), " turns it on.");
  }
  const span = table.recoveryWindow;
  if (span === undefined) return empty("Point-in-time recovery is being turned on.");
  return [
    table.rewind && notice("warn", "It is being rewound to ",
      moment(table.rewind.timeUnixMicros, Math.floor), ", and writes wait for that."),
    html("dl", { class: "figures" },
      figure("Period", period(table.recoveryPeriodSeconds)),
      figure("Earliest", moment(span.earliestUnixMicros, Math.ceil)),
      figure("Latest", moment(span.latestUnixMicros, Math.floor)),
      figure("History takes", bytes(span.sizeBytes))),
  ];
}

export function recoveryPage(place, signal) {
  const content = html("div", { class: "stack" });

  async function step() {
    const { table } = await call("v1.DescribeTable", { tableName: place.table });
    refresh(content, windowOf(table));
  }

  return [tableHeading(place), card("Point-in-time recovery", live(signal, step, content))];
}
