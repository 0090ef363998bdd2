// Which keys a SELECT reads.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <vector>

#include "item/key.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {

inline constexpr size_t kMaxPartitionKeys = 50;
// Tests of the sort key, counting each value after IN, under all the partition keys together.
inline constexpr size_t kMaxSortKeyTests = 1000;

struct Plan {
  // The WHERE clause allows any partition key, so there are no ranges.
  bool scans = false;
  // Disjoint, each under one partition key, and in the order in which they are read. Every item
  // that satisfies the WHERE clause is in one of them.
  std::vector<item::KeyRange> ranges;
  // Within each range.
  bool backward = false;
  // Whether they may hold other items too.
  bool filters = false;
};

// Whether a WHERE clause allows only some values of the partition key, and so needs no scan.
bool Confines(const item::Condition& where, const item::KeyAttribute& partition_key);

// `schema` is that of the table or of the index that is read.
absl::StatusOr<Plan> PlanOf(const Statement& select, const item::KeySchema& schema);

}  // namespace roundel::router::partiql
