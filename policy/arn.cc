#include "policy/arn.h"

#include <fmt/core.h>

#include "base/status.h"
#include "item/messages.h"

namespace roundel::policy {

std::optional<Arn> ParseArn(std::string_view text) {
  if (!text.starts_with("arn:")) return std::nullopt;
  // It is arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE.
  Arn arn{.service = "*", .resource = "*"};
  for (int part = 0; part < 5; ++part) {
    const size_t colon = text.find(':');
    if (part == 2) arn.service = text.substr(0, colon);
    if (colon == std::string_view::npos) {
      return text.ends_with('*') ? std::optional(arn) : std::nullopt;
    }
    text.remove_prefix(colon + 1);
  }
  arn.resource = text;
  return arn;
}

std::string DynamoDbArn(std::string_view resource) {
  return fmt::format("arn:aws:dynamodb:{}:{}:{}", kRegion, kAccount, resource);
}

std::string UserArn(std::string_view name) {
  return fmt::format("arn:aws:iam::{}:{}{}", kAccount, name.empty() ? "root" : "user/", name);
}

absl::StatusOr<std::string> InOwnAccount(std::string_view principal) {
  const std::optional<Arn> arn = ParseArn(principal);
  if (!arn || arn->service != "iam") return std::string(principal);
  const std::string_view resource = arn->resource;
  if (!resource.starts_with("role/") && !resource.starts_with("user/")) {
    return fmt::format("arn:aws:iam::{}:{}", kAccount, resource);
  }
  const std::string_view name = resource.substr(resource.rfind('/') + 1);
  if (name.empty() || (name == "*" && resource.find('/') != resource.rfind('/'))) {
    return Invalid("'{}' names no user or role; a key has a name, and no path",
                   item::Excerpt(principal));
  }
  return UserArn(name);
}

}  // namespace roundel::policy
