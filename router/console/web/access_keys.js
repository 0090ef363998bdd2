// Who makes the demand in a DescribeLoad's answer. A cluster without keys has nothing to show.
import { html } from "./dom.js";
import { amount, percent } from "./format.js";
import { bar, grid, numeric } from "./parts.js";

export function accessKeyGrid(load) {
  const figures = ["Demand", "Read units", "Write units", "Throttled"].map(numeric);
  return load.accessKeys.length > 0 && grid(["Access key, in the last minute", "Name", ...figures],
    load.accessKeys.map((key) => [
      html("code", {}, key.keyId),
      html("bdi", {}, key.name),
      [percent(key.share), bar(key.share)],
      amount(key.readUnits),
      amount(key.writeUnits),
      amount(key.throttledRequests),
    ]));
}
