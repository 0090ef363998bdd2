// Plots five minutes of a flow: units against their limit, and throttles below. The pointer or the
// arrow keys pick a moment to read.
import { html, refresh, svg } from "./dom.js";
import { amount, compact } from "./format.js";

const WIDTH = 540;
const HEIGHT = 232;
const LEFT = 44;
const RIGHT = WIDTH - 6;
const UNITS = { top: 8, bottom: 142 };
const THROTTLES = { top: 168, bottom: 210 };

// A number no less than `value` that is easy to read, and so is its half.
function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value);
}

function xOf(step, steps) {
  return LEFT + ((RIGHT - LEFT) * step) / (steps - 1);
}

function level(y, attributes) {
  return svg("line", { x1: LEFT, x2: RIGHT, y1: y, y2: y, ...attributes });
}

function panel({ top, bottom }, history, { name, limit = 0, rules }) {
  const most = roundedUp(1.05 * Math.max(limit, ...history));
  const yOf = (value) => (bottom - ((bottom - top) * value) / most).toFixed(1);
  const line = history.map((value, i) => `${xOf(i, history.length).toFixed(1)} ${yOf(value)}`);
  return svg("g", { class: name },
    rules.map((part) => [
      level(yOf(part * most), { class: "rule" }),
      svg("text", { class: "value", x: LEFT - 6, y: yOf(part * most) }, compact(part * most)),
    ]),
    history.some((value) => value > 0) && [
      svg("path", { class: "area", d: `M${LEFT} ${bottom} L${line.join(" L")} V${bottom} z` }),
      svg("path", { class: "line", d: `M${line.join(" L")}` }),
    ],
    limit > 0 && level(yOf(limit), { class: "limit" }));
}

function timeAxis(steps, stepSeconds) {
  const labels = [];
  for (let minutes = 0; minutes * 60 < steps * stepSeconds; ++minutes) {
    const x = xOf(steps - 1 - (minutes * 60) / stepSeconds, steps);
    labels.push(svg("text", { class: minutes ? "time" : "time now", x, y: HEIGHT - 5 },
      minutes ? `−${minutes} min` : "now"));
  }
  return labels;
}

export class Chart {
  constructor(label) {
    this.picked = null;
    this.plot = svg("svg", {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      tabindex: 0,
      "aria-label": `${label} over five minutes. The arrow keys pick a moment.`,
      pointermove: (event) => this.point(event),
      pointerleave: () => this.pick(null),
      keydown: (event) => this.press(event),
      blur: () => this.pick(null),
    });
    this.legend = html("figcaption");
    this.element = html("figure", { class: "chart" }, this.legend, this.plot);
  }

  show(flow, limitName, stepSeconds) {
    Object.assign(this, { flow, limitName, stepSeconds, steps: flow.unitsHistory.length });
    this.draw();
  }

  point(event) {
    const box = this.plot.getBoundingClientRect();
    const x = ((event.clientX - box.left) * WIDTH) / box.width;
    this.pick(Math.round(((x - LEFT) / (RIGHT - LEFT)) * (this.steps - 1)));
  }

  press(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1, Home: -this.steps, End: this.steps }[event.key];
    if (by === undefined) return;
    event.preventDefault();
    this.pick((this.picked === null ? this.steps : this.picked) + by);
  }

  pick(step) {
    this.picked = step === null ? null : Math.min(Math.max(step, 0), this.steps - 1);
    this.legend.setAttribute("aria-live", step === null ? "off" : "polite");
    this.draw();
  }

  draw() {
    const { flow, picked, steps } = this;
    const x = xOf(picked, steps);
    refresh(this.plot,
      panel(UNITS, flow.unitsHistory,
        { name: "consumed", limit: Number(flow.limit), rules: [0, 0.5, 1] }),
      panel(THROTTLES, flow.throttledHistory, { name: "throttled", rules: [0, 1] }),
      timeAxis(steps, this.stepSeconds),
      picked !== null &&
        svg("line", { class: "cursor", x1: x, x2: x, y1: UNITS.top, y2: THROTTLES.bottom }));

    const reading = (history) => picked !== null && html("b", {}, " ", amount(history[picked]));
    refresh(this.legend,
      html("span", { class: "consumed" }, "Consumed/s", reading(flow.unitsHistory)),
      flow.limit > 0 && html("span", { class: "limit" }, this.limitName),
      html("span", { class: "throttled" }, "Throttled/s", reading(flow.throttledHistory)),
      picked !== null && html("time", {}, `${(steps - picked) * this.stepSeconds} s ago`));
  }
}
