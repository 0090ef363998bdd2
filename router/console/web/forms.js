// Controls, forms and dialogs.
import { html, replace } from "./dom.js";
import { notice, problem } from "./parts.js";

export function field(label, control) {
  return html("label", {}, html("span", {}, label), control);
}

export function textBox(attributes) {
  return html("input",
    { spellcheck: "false", autocomplete: "off", autocapitalize: "off", ...attributes });
}

// Ctrl-Enter submits its form, as Enter does in a box of one line.
export function textArea(attributes, text) {
  const area = html("textarea", { spellcheck: "false", autocapitalize: "off", ...attributes,
    keydown(event) {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) area.form.requestSubmit();
    } });
  area.value = text;
  return area;
}

// `choices` are pairs of a value and its text.
export function select(attributes, choices, chosen) {
  return html("select", attributes,
    choices.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
}

export function button(text, click, classes = false) {
  return html("button", { type: "button", class: classes, click }, text);
}

// A button that submits an actionForm, and tells it which `action` is wanted, and on what.
export function actionButton(text, action, classes = false, subject = "") {
  return html("button", { name: action, value: subject, class: classes }, text);
}

// Submitting it runs the one of `actions` that its button names, or else the first, one at a time.
// What the action returns or throws is shown under the content.
export function actionForm(attributes, actions, ...content) {
  const outcome = html("div", { class: "outcome", role: "status" });
  const form = html("form", { class: "stack", ...attributes, submit }, content, outcome);

  async function submit(event) {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    const { name, value } = event.submitter || {};
    form.ariaBusy = "true";
    replace(outcome);
    try {
      const said = await actions[name || Object.keys(actions)[0]](value);
      if (said) replace(outcome, typeof said === "string" ? notice("good", said) : said);
    } catch (error) {
      replace(outcome, problem(error));
    }
    form.removeAttribute("aria-busy");
    if (outcome.hasChildNodes()) outcome.scrollIntoView({ block: "nearest" });
  }

  return form;
}

// It is gone once it is closed.
export function showDialog(title, ...content) {
  const dialog = html("dialog", { "aria-label": title, close: () => dialog.remove() },
    html("div", { class: "stack" }, html("h2", {}, title), content));
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeButton(text) {
  return button(text, (event) => event.target.closest("dialog").close());
}

// `sections` are pairs of a heading, which may be empty, and a text.
export function showTexts(title, ...sections) {
  showDialog(title,
    sections.map(([heading, text]) =>
      [heading !== "" && html("h3", {}, heading), html("pre", { tabindex: 0 }, text)]),
    html("div", { class: "buttons" }, closeButton("Close")));
}

// Resolves to whether the user agreed. The focus starts away from the button that agrees, so a
// stray Enter does no harm. With `name`, the user must type that first.
export function confirmed({ title, verb, name, tone = "danger" }, ...content) {
  const agree = html("button", { class: `primary ${tone}`, disabled: name !== undefined }, verb);
  const typed = name !== undefined && field(`Type ${name} to confirm`, textBox({ name: "confirm",
    input: (event) => { agree.disabled = event.target.value !== name; } }));
  const cancel = closeButton("Cancel");
  return new Promise((resolve) => {
    const dialog = showDialog(title, content,
      html("form", { class: "stack", method: "dialog", submit: () => resolve(true) },
        typed, html("div", { class: "buttons" }, cancel, agree)));
    dialog.addEventListener("close", () => resolve(false));
    (typed || cancel).focus();
  });
}
