#include "router/http/invocation.h"

#include <absl/strings/ascii.h>

#include <string>

#include "net/http/text.h"

namespace roundel::router::http {
namespace {

bool SaysFirstAttempt(const net::http::Headers& headers) {
  // As in "ttl=20260101T000000Z; attempt=2; max=4", in any order.
  for (std::string_view rest = headers.Find("amz-sdk-request").value_or(""); !rest.empty();) {
    std::string field(net::http::TakeUntil(rest, ';'));
    std::erase_if(field, absl::ascii_isblank);
    if (field.starts_with("attempt=")) return field == "attempt=1";
  }
  // PHP's SDK counts the retries so far, as in "0/0".
  return headers.Find("aws-sdk-retry").value_or("").starts_with("0/");
}

}  // namespace

Invocation InvocationOf(const net::http::Headers& headers) {
  std::string_view id = headers.Find("amz-sdk-invocation-id").value_or("");
  if (id.empty()) id = headers.Find("aws-sdk-invocation-id").value_or("");
  return {id, !id.empty() && SaysFirstAttempt(headers)};
}

}  // namespace roundel::router::http
