// Calls the router. The key is kept for this tab only, and is sent by hand and never as a cookie,
// so no other site's request can carry it.

const KEY = "roundel-key";
const TIMEOUT_MILLIS = 15000;
const POLL_MILLIS = 2000;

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

async function post(operation, request) {
  const headers = { "Content-Type": "application/json" };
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
    throw new Error("The router does not answer.");
  }
}

// A failure from the router has DynamoDB's name for it as its `code`.
export async function call(operation, request = {}) {
  const { status, body } = await post(operation, request);
  if (status === 200) return body;
  const code = String(body.__type).split("#").pop();
  const error = Object.assign(new Error(body.message || body.Message || code), { code });
  if (status === 401) session.dispatchEvent(new CustomEvent("refused", { detail: error }));
  throw error;
}

// Runs `step` now and every two seconds until `signal` aborts, but not while the tab is hidden.
// `report` gets each step's error, or null.
export async function poll(signal, step, report) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) await step().then(() => report(null), report);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS));
  }
}
