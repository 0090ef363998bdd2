// Finds the parts of a table that auto scaling and Contributor Insights name. An empty index name
// stands for the table itself.
#pragma once

#include <absl/status/status.h>
#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "cluster/table.h"

namespace roundel::cluster {

// What the table or its global index is metered as. Null if there is no such index, or soon none.
inline const wire::Table* AccountNamed(const Table& table, std::string_view index_name) {
  if (index_name.empty()) return &table.entry;
  const Index* index = table.FindIndex(index_name);
  const bool metered = index != nullptr && index->entry.global() && !index->deleting();
  return metered ? &index->account : nullptr;
}

inline uint64_t RateOf(const wire::Table& account, wire::ScalingTarget::Kind kind) {
  const wire::Throughput& rates = account.throughput();
  return kind == wire::ScalingTarget::READ ? rates.read_units() : rates.write_units();
}

inline std::string_view NameOfKind(wire::ScalingTarget::Kind kind) {
  return kind == wire::ScalingTarget::READ ? "read" : "write";
}

inline absl::Status NoGlobalIndex(std::string_view table, std::string_view index_name) {
  return absl::NotFoundError(fmt::format(
      "Requested resource not found: Table {} has no global index {}", table, index_name));
}

// For messages.
inline std::string DescribeRate(std::string_view table, std::string_view index_name,
                                wire::ScalingTarget::Kind kind) {
  return fmt::format("the {} rate of {}{}{}", NameOfKind(kind), table,
                     index_name.empty() ? "" : "/", index_name);
}

}  // namespace roundel::cluster
