#include "router/dynamodb/combined_changes.h"

#include <array>
#include <cstdint>
#include <string_view>

#include "item/messages.h"

namespace roundel::router::dynamodb {
namespace {

// A set of these bits.
using Changes = uint32_t;

constexpr Changes kSetEncryption = 1 << 0;
constexpr Changes kSetClass = 1 << 1;
constexpr Changes kSetProtection = 1 << 2;
constexpr Changes kSetStream = 1 << 3;
constexpr Changes kSetBilling = 1 << 4;
constexpr Changes kSetProvision = 1 << 5;
constexpr Changes kSetCeilings = 1 << 6;
constexpr Changes kSetWarm = 1 << 7;
constexpr Changes kCreateIndex = 1 << 8;
constexpr Changes kDeleteIndex = 1 << 9;
constexpr Changes kUpdateIndex = 1 << 10;
constexpr Changes kChangeVectorIndex = 1 << 11;
constexpr Changes kCreateOrDeleteIndex = kCreateIndex | kDeleteIndex;

constexpr auto kTableChanges = std::to_array<Choice<Changes>>({
    {"SSESpecification", kSetEncryption},
    {"TableClass", kSetClass},
    {"DeletionProtectionEnabled", kSetProtection},
    {"StreamSpecification", kSetStream},
    {"BillingMode", kSetBilling},
    {"TableThroughputMode", kSetBilling},
    {"ProvisionedThroughput", kSetProvision},
    {"OnDemandThroughput", kSetCeilings},
    {"WarmThroughput", kSetWarm},
});
constexpr auto kIndexChanges = std::to_array<Choice<Changes>>(
    {{"Create", kCreateIndex}, {"Delete", kDeleteIndex}, {"Update", kUpdateIndex}});

struct Clash {
  Changes change;
  Changes with_any_of;
  std::string_view message;
};

// AWS reports the first that applies.
constexpr auto kClashes = std::to_array<Clash>({
    {kSetEncryption, ~kSetEncryption,
     "Server-Side Encryption modification must be the only operation in the request"},
    {kSetClass, ~kSetClass, "TableClass modification must be the only operation in the request"},
    {kSetProtection, ~kSetProtection,
     "DeletionProtection modification must be the only operation in the request"},
    {kSetStream, kCreateOrDeleteIndex,
     "You cannot create or delete index while changing stream status"},
    {kSetCeilings, kSetStream | kSetWarm | kCreateOrDeleteIndex,
     "OnDemandThroughput can only be combined with BillingMode in an UpdateTable request"},
    {kSetWarm, kCreateIndex,
     "Create global secondary index cannot be specified when updating WarmThroughput"},
    {kSetWarm, kDeleteIndex,
     "Delete global secondary index cannot be specified when updating WarmThroughput"},
    {kSetWarm, ~(kSetWarm | kUpdateIndex),
     "WarmThroughput must be the only operation in the request"},
    {kSetProvision, kSetStream, "You cannot modify stream status while updating table IOPS"},
    {kSetProvision, kCreateOrDeleteIndex,
     "You cannot create or delete index while updating table IOPS"},
});

Changes ChangesIn(const Field& input) {
  Changes changes = input["VectorIndexUpdates"].List().empty() ? 0 : kChangeVectorIndex;
  for (const auto& [name, change] : kTableChanges) {
    if (input[name]) changes |= change;
  }
  for (const Field& update : input["GlobalSecondaryIndexUpdates"].List()) {
    for (const auto& [name, change] : kIndexChanges) {
      if (update[name]) changes |= change;
    }
  }
  return changes;
}

}  // namespace

absl::Status CheckCombinedChanges(const Field& input) {
  const Changes changes = ChangesIn(input);
  for (const auto& [change, with_any_of, message] : kClashes) {
    if ((changes & change) != 0 && (changes & with_any_of) != 0) {
      return item::InvalidParameter(message);
    }
  }
  return absl::OkStatus();
}

}  // namespace roundel::router::dynamodb
