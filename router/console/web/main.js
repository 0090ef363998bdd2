// Shows the page that the address names. A page is a function of that place and of a signal that
// aborts when the user leaves, and gives its elements. No page changes anything until it is asked
// to, since any site can link to it.
import { session, signedIn, signOut } from "./api.js";
import { capacityPage } from "./capacity.js";
import { replace } from "./dom.js";
import { drafts, itemPage } from "./item.js";
import { itemsPage } from "./items.js";
import { currentPlace } from "./links.js";
import { newTablePage } from "./new_table.js";
import { overviewPage } from "./overview.js";
import { partiqlPage } from "./partiql.js";
import { recoveryPage } from "./recovery.js";
import { settingsPage } from "./settings.js";
import { signInPage } from "./sign_in.js";
import { streamPage } from "./stream.js";

const TABLE_PAGES = new Map(Object.entries({
  items: itemsPage,
  item: itemPage,
  partiql: partiqlPage,
  stream: streamPage,
  table: capacityPage,
  recovery: recoveryPage,
  settings: settingsPage,
}));

const main = document.querySelector("main");
const signOutButton = document.querySelector("#sign-out");
let visit = new AbortController();
let signingIn = false;

function show(title, page) {
  visit.abort();
  visit = new AbortController();
  document.title = `${title} · Roundel`;
  signOutButton.hidden = !signedIn();
  replace(main, page(visit.signal));
  (main.querySelector("[autofocus]") || main).focus({ preventScroll: true });
}

function showPlace() {
  const place = currentPlace();
  const page = place.table && TABLE_PAGES.get(place.page);
  signingIn = false;
  if (page) show(place.table, (signal) => page(place, signal));
  else if (place.page === "new") show("New table", newTablePage);
  else show("Cluster", overviewPage);
}

function showSignIn(complaint) {
  signOut();
  signingIn = true;
  show("Sign in", () => signInPage(complaint, showPlace));
}

// Several calls may be refused together, and only the first knows whether there was a key.
session.addEventListener("refused", ({ detail }) => {
  if (!signingIn) showSignIn(signedIn() ? detail.message : "");
});
signOutButton.addEventListener("click", () => {
  drafts.clear();
  showSignIn("");
});
window.addEventListener("hashchange", showPlace);
window.addEventListener("beforeunload", (event) => {
  if (drafts.size > 0) event.preventDefault();
});
showPlace();
