// Builds a request's expressions, with a placeholder for every name and value, so that none is
// ever read as syntax.
export class Expression {
  constructor(request) {
    this.request = request;
  }

  placeholder(member, sign, meaning) {
    const known = this.request[member] || (this.request[member] = {});
    const label = Object.keys(known).find((other) => known[other] === meaning) ||
      `${sign}${Object.keys(known).length}`;
    known[label] = meaning;
    return label;
  }

  name(name) {
    return this.placeholder("ExpressionAttributeNames", "#", name);
  }

  value(value) {
    return this.placeholder("ExpressionAttributeValues", ":", value);
  }

  // From names and list indexes.
  path(steps) {
    return steps.map((step) => (typeof step === "number" ? `[${step}]` : `.${this.name(step)}`))
      .join("").slice(1);
  }

  // `test` is a comparison's sign, a function's name, or "between".
  condition(steps, test, ...values) {
    const path = this.path(steps);
    const operands = values.map((value) => this.value(value));
    if (test === "between") return `${path} BETWEEN ${operands.join(" AND ")}`;
    if (/^\w/.test(test)) return `${test}(${[path, ...operands].join(", ")})`;
    return `${path} ${test} ${operands[0]}`;
  }
}
