import { call, signIn, signOut } from "./api.js";
import { html, replace } from "./dom.js";
import { field, notice } from "./parts.js";

// What a header can carry. Spaces around it come from pasting.
const PRINTABLE = "\\s*[!-~]+\\s*";

export function signInPage(complaint, proceed) {
  const text = { required: true, pattern: PRINTABLE, spellcheck: "false" };
  const id = html("input", { ...text, name: "id", autocomplete: "username", autofocus: true });
  const secret = html("input",
    { ...text, name: "secret", type: "password", autocomplete: "current-password" });
  const alert = html("div", { role: "alert" }, complaint !== "" && notice("bad", complaint));

  async function submit(event) {
    event.preventDefault();
    replace(alert);
    signIn(id.value.trim(), secret.value.trim());
    try {
      await call("DescribeLoad");
      proceed();
    } catch (error) {
      signOut();
      replace(alert, notice("bad", error.message));
      secret.select();
    }
  }

  return html("form", { class: "card sign-in", submit },
    html("h1", {}, "Sign in"),
    html("p", { class: "quiet" }, "This cluster needs an access key. An admin makes one with ",
      html("code", {}, "roundel key create"), "; read-only is enough."),
    field("Key id", id),
    field("Secret", secret),
    alert,
    html("button", { class: "primary" }, "Sign in"));
}
