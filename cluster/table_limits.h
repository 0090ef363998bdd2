// DynamoDB's limits on a table. A router checks a request against them, and the catalog checks the
// table that results.
#pragma once

#include <absl/status/status.h>
#include <fmt/core.h>

#include <cstddef>
#include <utility>

#include "item/messages.h"

namespace roundel::cluster {

inline constexpr size_t kMaxLocalIndexes = 5;
inline constexpr size_t kMaxGlobalIndexes = 20;
inline constexpr size_t kMaxVectorIndexes = 5;
inline constexpr size_t kMaxVectorDimensions = 4096;
inline constexpr size_t kMaxVectorFilters = 18;
// Of a search's items, encoded.
inline constexpr size_t kMaxSearchResultBytes = 16 << 20;
// What a search, or a write to one vector index, is reported to have moved at least.
inline constexpr uint64_t kLeastVectorRequestBytes = 1024;
// Over all of a table's indexes.
inline constexpr size_t kMaxProjectedAttributes = 100;
inline constexpr size_t kMaxTags = 50;
// Of all of a table's tags, keys and values.
inline constexpr size_t kMaxTagBytes = 10 * 1024;

template <typename... Args>
absl::Status InvalidParameter(fmt::format_string<Args...> format, Args&&... args) {
  return item::InvalidParameter(fmt::format(format, std::forward<Args>(args)...));
}

// The refusals that both a router and the catalog may have cause for.

inline absl::Status ProvisionOnDemand() {
  return InvalidParameter(
      "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is "
      "PAY_PER_REQUEST");
}

inline absl::Status NoProvision() {
  return InvalidParameter(
      "ProvisionedThroughput must be specified when BillingMode is PROVISIONED");
}

inline constexpr std::string_view kOneIndexAtOnce =
    "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per "
    "table";

inline absl::Status TooManyTags() {
  return absl::InvalidArgumentError(
      "Number of Tags exceed the current limit for the provided ResourceArn");
}

// As on AWS, the item that reaches this is the last of its page.
inline constexpr uint64_t kPageBytes = 1 << 20;

}  // namespace roundel::cluster
