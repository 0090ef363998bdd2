// Calls the router. The key is kept for this tab only, and is sent by hand and never as a cookie,
// so no other site's request can carry it.
import { failure, isPassing, leavesOutcomeOpen } from "./failures.js";

const KEY = "roundel-key";
const TIMEOUT_MILLIS = 15000;
const POLL_MILLIS = 2000;
const FIRST_RETRY_MILLIS = 250;

// Hears "refused" when the router wants a key, or a better one.
export const session = new EventTarget();

export function signIn(id, secret) {
  sessionStorage.setItem(KEY, `${id}:${secret}`);
}

export function signOut() {
  sessionStorage.removeItem(KEY);
}

export function signedIn() {
  return sessionStorage.getItem(KEY) !== null;
}

export function pause(millis) {
  return new Promise((resolve) => setTimeout(resolve, millis));
}

async function post(operation, request, extraHeaders) {
  const headers = { "Content-Type": "application/json", ...extraHeaders };
  if (signedIn()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  try {
    const response = await fetch(`api/${operation}`, {
      method: "POST",
      headers,
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(TIMEOUT_MILLIS),
    });
    return { status: response.status, body: await response.json() };
  } catch (error) {
    throw failure({ __type: "NoAnswer" });
  }
}

// It throws a `failure`. site.cc says which operations there are, and which JSON each speaks.
export async function call(operation, request = {}, extraHeaders = {}) {
  const { status, body } = await post(operation, request, extraHeaders);
  if (status === 200) return body;
  const error = failure(body);
  if (status === 401) session.dispatchEvent(new CustomEvent("refused", { detail: error }));
  throw error;
}

// A browser sends a request again by itself if a connection breaks. So each change has an id, and
// takes effect once.
function change(send) {
  return send(crypto.getRandomValues(new Uint32Array(4)).join("-")).catch((error) => {
    if (leavesOutcomeOpen(error)) error.message += " The change may or may not have been made.";
    throw error;
  });
}

export function changeItem(operation, request) {
  return change((id) => call(operation, request, { "X-Request-Id": id }));
}

export function changeTable(operation, request) {
  return change((requestId) => call(operation, { ...request, requestId }));
}

// Gives a function like `call`, for reads, that outlasts throttles and outages until `signal`
// aborts. `report` gets each failure that is retried.
export function patient(signal, report) {
  return async (operation, request) => {
    for (let millis = FIRST_RETRY_MILLIS; ; millis = Math.min(2 * millis, POLL_MILLIS)) {
      signal.throwIfAborted();
      try {
        const answer = await call(operation, request);
        signal.throwIfAborted();
        return answer;
      } catch (error) {
        signal.throwIfAborted();
        if (!isPassing(error)) throw error;
        report(error);
      }
      await pause(millis);
    }
  };
}

// Runs `step` now and every two seconds until `signal` aborts, but not while the tab is hidden.
// `report` gets each step's error, or null.
export async function poll(signal, step, report) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) await step().then(() => report(null), report);
    await pause(POLL_MILLIS);
  }
}
