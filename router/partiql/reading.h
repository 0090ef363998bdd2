// Where a SELECT meets its table or index.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "router/ops/call_partition.h"
#include "router/partiql/plan.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {

struct Reading {
  Plan plan;
  // With the filter and the projection as trees.
  PageOptions options;
  // As in ExecuteStatementResponse.
  std::vector<std::string> columns;
};

absl::StatusOr<Reading> ReadingOf(const Statement& select, const Table& table, bool consistent);

// Null if the statement names no index. Fails if PartiQL cannot read the one that it names.
absl::StatusOr<const cluster::Index*> IndexOf(const Statement& select, const Table& table);

}  // namespace roundel::router::partiql
