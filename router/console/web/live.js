import { poll } from "./api.js";
import { html, refresh } from "./dom.js";
import { empty, notice } from "./parts.js";
import { visible } from "./values.js";

// Wraps `content`, which `step` keeps up to date. After a failure the last figures stay, dimmed,
// under its message.
export function live(signal, step, ...content) {
  const alert = html("div", { role: "alert" }, empty("Loading…"));
  const body = html("div", { class: "stack", hidden: true }, content);
  let updated = null;
  poll(signal, step, (error) => {
    if (error === null) updated = new Date();
    const age = updated !== null && ` These figures are from ${updated.toLocaleTimeString()}.`;
    refresh(alert, error !== null && notice("bad", visible(error.message), age));
    body.hidden = updated === null;
    body.classList.toggle("stale", error !== null);
  });
  return [alert, body];
}
