// Whether an entry of DescribeLoad's `tables` has been throttled in the last minute.

export function isThrottled(flow) {
  return flow.throttledRequests > 0;
}

// A write that an index has no capacity for is counted against the index, but it is the table's
// write that is refused.
export function starvedIndexes(load, table) {
  if (table.indexName) return [];
  return load.tables.filter((other) =>
    other.indexName && other.tableName === table.tableName && isThrottled(other.write));
}

export function throttledFlows(load, table) {
  return [table.read, table.write, ...starvedIndexes(load, table).map((index) => index.write)]
    .filter(isThrottled);
}
