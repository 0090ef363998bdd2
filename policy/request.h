// What a policy is asked about.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace roundel::policy {

// What a condition can test. Those up to kFullTableScan are about items.
enum class Key : uint8_t {
  // The values of the partition key's attributes, of which an index may have four.
  kLeadingKeys,
  kSecondPartitionKeyValues,
  kThirdPartitionKeyValues,
  kFourthPartitionKeyValues,
  kAttributes,
  kSelect,
  kReturnValues,
  kFullTableScan,
  kReturnConsumedCapacity,
  kEnclosingOperation,
  kRole,
  kUserName,
  kUserId,
  kPrincipalArn,
  kSourceIp,
  kSecureTransport,
  kCurrentTime,
  kResourceTag,
};

// What a request has under a key. It lacks the key if this is empty.
struct Values {
  absl::InlinedVector<std::string, 1> list;
  // It has every possible value, as a Scan has every partition key.
  bool every = false;
};

struct Request {
  // As "dynamodb:GetItem".
  std::string_view action;
  // The last part of an ARN, as "table/orders/index/by-date", or else "*".
  std::string_view resource;
  // Both are empty for a caller without a key.
  std::string_view user_name;
  std::string_view user_id;
  // `tag` is the tag's name, for kResourceTag.
  absl::FunctionRef<Values(Key key, std::string_view tag)> values;
  // How many more characters may be compared. Many patterns against many attributes could otherwise
  // hold up a loop for seconds. A request that uses them up is denied.
  int64_t& steps;
};

}  // namespace roundel::policy
