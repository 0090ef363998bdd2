// The checks of a table's definition that need no catalog, in DynamoDB's words. A door whose
// encoding has faults of its own may call the parts, to report them all in DynamoDB's order.
#pragma once

#include <absl/status/status.h>

#include <span>
#include <string_view>

#include "router/ops/requests.h"

namespace roundel::router {

// Of a table's or an index's rates, of any kind.
inline constexpr uint64_t kMaxUnitsPerSecond = 1'000'000'000'000;
inline constexpr size_t kMaxKeyNameBytes = 255;
inline constexpr size_t kMaxNonKeyAttributes = 20;
inline constexpr int64_t kMaxTablesListed = 100;

absl::Status ValidateDefinition(const TableDefinition& table);

absl::Status ValidateThroughput(const Throughput& throughput);
absl::Status ValidateRateChange(const RateChange& change);
absl::Status ValidateIndexName(std::string_view name);
// For an index to be added, whose table is not known.
absl::Status ValidateGlobalIndex(const IndexDefinition& index);
absl::Status ValidateRoomForLocalIndex(const item::KeySchema& table);
// For the next index of a new table, whose `indexes` are those before it.
absl::Status ValidateNextIndex(const TableDefinition& table, const IndexDefinition& index);
absl::Status ValidateIndexUpdates(const UpdateTableRequest& request);
bool ChangesNothing(const UpdateTableRequest& request);
absl::Status ValidateTags(const Tags& tags);
absl::Status ValidateTagKeys(std::span<const std::string> keys);

}  // namespace roundel::router
