// The checks of a table's definition that need no catalog, in DynamoDB's words. A door whose
// encoding has faults of its own may call the parts, to report them all in DynamoDB's order.
#pragma once

#include <absl/status/status.h>

#include "router/ops/tables/requests.h"

namespace roundel::router {

// Of a table's or an index's rates, of any kind.
inline constexpr uint64_t kMaxUnitsPerSecond = 1'000'000'000'000;
inline constexpr size_t kMaxKeyNameBytes = 255;
inline constexpr size_t kMaxNonKeyAttributes = 20;

absl::Status ValidateDefinition(const wire::Table& table);
absl::Status ValidateChange(const TableChange& change);

absl::Status ValidateThroughput(const wire::Throughput& throughput);
absl::Status ValidateRoomForLocalIndex(const wire::Table& table);
// For the next index of a new table, whose `indexes` are those before it.
absl::Status ValidateNextIndex(const wire::Table& table, const wire::Index& index);
absl::Status ValidateIndexUpdates(const TableChange& change);
bool ChangesNothing(TableChange change);

// The change that sets both of these rates.
RateChange RatesOf(const wire::Throughput& throughput);

}  // namespace roundel::router
