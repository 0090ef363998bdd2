// Shows the page that the address names. A page is a function of that place and of a signal that
// aborts when the user leaves, and gives its elements.
import { session, signedIn, signOut } from "./api.js";
import { capacityPage } from "./capacity.js";
import { replace } from "./dom.js";
import { itemsPage } from "./items.js";
import { currentPlace } from "./links.js";
import { overviewPage } from "./overview.js";
import { recoveryPage } from "./recovery.js";
import { signInPage } from "./sign_in.js";

const PAGES = { "": overviewPage, table: capacityPage, items: itemsPage, recovery: recoveryPage };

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
  signingIn = false;
  show(place.table || "Cluster", (signal) => PAGES[place.page](place, signal));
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
signOutButton.addEventListener("click", () => showSignIn(""));
window.addEventListener("hashchange", showPlace);
showPlace();
