// STS's GetCallerIdentity, from which tools such as Terraform learn the account that is in ARNs. It
// is a form and is answered in XML, unlike all else on this port.
#pragma once

#include <string>
#include <string_view>

namespace roundel::router::dynamodb {

// Stands for the X-Amz-Target that such a request lacks.
inline constexpr std::string_view kIdentityTarget = "STS.GetCallerIdentity";

// Of a request without an X-Amz-Target.
bool AsksForIdentity(std::string_view body);
// `key_id` is empty while the cluster has no keys.
std::string IdentityXml(std::string_view key_id);
// Takes a Response's `error`.
std::string IdentityErrorXml(std::string_view error);

}  // namespace roundel::router::dynamodb
