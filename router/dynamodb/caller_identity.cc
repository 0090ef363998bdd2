#include "router/dynamodb/caller_identity.h"

#include <fmt/core.h>

#include "router/dynamodb/table_json.h"

namespace roundel::router::dynamodb {

bool AsksForIdentity(std::string_view body) {
  return body == "Action=GetCallerIdentity&Version=2011-06-15" ||
         body == "Version=2011-06-15&Action=GetCallerIdentity";
}

// A key's id has only letters and digits.
std::string IdentityXml(std::string_view key_id) {
  return fmt::format(
      R"(<GetCallerIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">)"
      "<GetCallerIdentityResult><Arn>arn:aws:iam::{0}:{1}{2}</Arn><UserId>{3}</UserId>"
      "<Account>{0}</Account></GetCallerIdentityResult></GetCallerIdentityResponse>",
      kAccount, key_id.empty() ? "root" : "user/", key_id, key_id.empty() ? kAccount : key_id);
}

std::string IdentityErrorXml(std::string_view error) {
  return fmt::format(
      "<ErrorResponse><Error><Code>{}</Code><Message>Roundel could not identify the caller. A call "
      "to DynamoDB with the same key would say why.</Message></Error></ErrorResponse>",
      error);
}

}  // namespace roundel::router::dynamodb
