import { call, signIn, signOut } from "./api.js";
import { html, replace } from "./dom.js";
import { isDenial } from "./failures.js";
import { field } from "./forms.js";
import { notice } from "./parts.js";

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
    // A key that is denied this call is still a key, and may be allowed others.
    const error = await call("DescribeLoad").then(() => null, (refusal) => refusal);
    if (error === null || isDenial(error)) {
      proceed();
    } else {
      signOut();
      replace(alert, notice("bad", error.message));
      secret.select();
    }
  }

  return html("form", { class: "card sign-in", submit },
    html("h1", {}, "Sign in"),
    html("p", { class: "quiet" }, "This cluster needs an access key. An admin makes one with ",
      html("code", {}, "roundel key create"), ". You can do here what the key allows."),
    field("Key id", id),
    field("Secret", secret),
    alert,
    html("button", { class: "primary" }, "Sign in"));
}
