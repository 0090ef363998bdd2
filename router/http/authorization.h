#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <string_view>

#include "net/http/message.h"

namespace roundel::router::http {

// What a request's SigV4 Authorization header claims. It holds views of the headers.
struct Authorization {
  std::string_view access_key;
  // DATE/REGION/SERVICE/TERMINATOR, and its parts.
  std::string_view scope;
  std::string_view date;
  std::string_view region;
  std::string_view service;
  std::string_view terminator;

  std::string_view signed_headers;
  std::string_view signature;
  // From X-Amz-Date, or else Date.
  std::chrono::sys_seconds time;
};

// Checks only the form. Fails with Unauthenticated if there is no SigV4 header at all, and with
// InvalidArgument if it is incomplete. The messages are AWS's.
absl::StatusOr<Authorization> ParseAuthorization(const net::http::Headers& headers);

}  // namespace roundel::router::http
