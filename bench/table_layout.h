// The table that the targets with DynamoDB's data model share.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "bench/target.h"

namespace roundel::bench {

inline constexpr const char* kHashKey = "pk";
// Only in an ordered table, which is one for scans.
inline constexpr const char* kRangeKey = "sk";

// Only items that share a hash key have an order, so for scans each run of this many shares one.
inline constexpr uint64_t kItemsPerHashKey = 1000;

// An indexed table has one global index on this string, which projects everything.
inline constexpr const char* kIndexName = "by_group";
inline constexpr const char* kIndexKey = "g";

inline std::string IndexKeyOf(uint64_t key) { return std::to_string(key % 1000); }

inline absl::Status MissingIndex() {
  return Invalid("this workload needs a global index on `{}`; choose another --table", kIndexKey);
}

inline std::string HashKeyOf(uint64_t key, bool ordered) {
  return KeyText(ordered ? key - key % kItemsPerHashKey : key);
}

inline std::string ScanCondition(const Workload& workload) {
  return fmt::format("{} = :run AND {} {} :from", kHashKey, kRangeKey,
                     workload.ScansBackwards() ? "<=" : ">=");
}

inline absl::Status WrongKeys(bool ordered) {
  return Invalid("this workload needs the string hash key `{}` and {}; choose another --table",
                 kHashKey,
                 ordered ? fmt::format("the number range key `{}`", kRangeKey) : "no range key");
}

// Takes DynamoDB's name for an error.
inline Answer::Outcome OutcomeOfError(std::string_view name) {
  const bool throttled =
      name == "ProvisionedThroughputExceededException" || name == "ThrottlingException";
  return throttled ? Answer::Outcome::kThrottled : Answer::Outcome::kFailed;
}

}  // namespace roundel::bench
