// The router's errors, in plain words.

// The router's own message is left out where it would only say the same.
const WORDS = new Map(Object.entries({
  NoAnswer: () => "The router does not answer.",
  ServiceUnavailable: (message) => `The cluster cannot serve this now. ${message}`,
  InternalServerError: (message) => `The cluster did not finish this. ${message}`,
  AccessDeniedException: (message) => `Your key may not do this. ${message}`,
  ProvisionedThroughputExceededException: throttled,
  ThrottlingException: (message) =>
    (message.includes("OnDemandThroughput") ? throttled(message) : "The router is overloaded."),
  ResourceNotFoundException: (message) =>
    (/^Requested resource not found(: Table:|\.$)/.test(message) ?
      "There is no such table, or it is not ready yet." : message),
  ConditionalCheckFailedException: () =>
    "Nothing was changed: the item does not exist, or does not meet the condition.",
  DuplicateItemException: () => "An item with this key exists already.",
  TransactionConflictException: () => "A transaction is changing this item.",
  ExpiredIteratorException: () => "The stream was not read for too long. Reload to start again.",
}));
const PREAMBLE =
  /^(One or more parameter values were invalid[:.]|\d+ validation errors? detected:) /;
const PASSING = ["NoAnswer", "ServiceUnavailable", "InternalServerError", "ThrottlingException",
  "ProvisionedThroughputExceededException"];

function throttled(message) {
  return message.includes("global secondary") ? "An index of the table is throttled." :
    "The table is throttled.";
}

// From the body of a refusal. Its `code` is DynamoDB's name for it, and its `item` is the one that
// failed a condition.
export function failure(body) {
  const code = String(body.__type).split("#").pop();
  const message = (body.message || body.Message || code).replace(PREAMBLE, "").replace(/\.?$/, ".");
  const words = WORDS.has(code) ? WORDS.get(code)(message) : message;
  return Object.assign(new Error(words), { code, item: body.Item });
}

export function isPassing(error) {
  return PASSING.includes(error.code);
}

export function leavesOutcomeOpen(error) {
  return error.code === "NoAnswer" || error.code === "InternalServerError";
}

export function isDenial(error) {
  return error.code === "AccessDeniedException";
}
