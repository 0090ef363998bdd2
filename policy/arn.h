// Amazon Resource Names. A cluster is one region of one account, so an ARN that it is given may
// name any: that plays no part in what the ARN stands for.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>

namespace roundel::policy {

// These are in every ARN that the cluster gives out.
inline constexpr std::string_view kRegion = "us-east-1";
inline constexpr std::string_view kAccount = "123456789012";

struct Arn {
  std::string_view service;
  std::string_view resource;
};

// As in IAM, a `*` at the end stands for the parts that are left out.
std::optional<Arn> ParseArn(std::string_view text);

// Takes a resource such as "table/orders".
std::string DynamoDbArn(std::string_view resource);
// The ARN of the key with this name. A caller without a key is the account's root.
std::string UserArn(std::string_view name);
// An IAM user's or role's ARN, or a pattern of them, as UserArn would give it. Other text stays.
// A key has no path, so that is dropped, and a pattern that rests on it is refused.
absl::StatusOr<std::string> InOwnAccount(std::string_view principal);

}  // namespace roundel::policy
