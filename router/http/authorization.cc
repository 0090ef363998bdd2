#include "router/http/authorization.h"

#include <absl/time/time.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/status.h"
#include "net/http/sigv4.h"
#include "net/http/text.h"

namespace roundel::router::http {
namespace {

using net::http::TakeUntil;

// Each costs a pass over the headers, before the client has proved anything.
constexpr int kMaxSignedHeaders = 100;

struct Parameters {
  std::optional<std::string_view> credential;
  std::optional<std::string_view> signature;
  std::optional<std::string_view> signed_headers;
};

// Commas, spaces or both separate them.
absl::StatusOr<Parameters> ParseParameters(std::string_view text, std::string_view header) {
  Parameters parameters;
  while (!text.empty()) {
    for (std::string_view words = TakeUntil(text, ','); !words.empty();) {
      std::string_view value = TakeUntil(words, ' ');
      if (value.empty()) continue;
      if (value.find('=') == std::string_view::npos) {
        return Invalid(
            "'{}' not a valid key=value pair (missing equal-sign) in Authorization header: '{}'.",
            value, header);
      }
      const std::string_view name = TakeUntil(value, '=');
      if (name == "Credential") parameters.credential = value;
      if (name == "Signature") parameters.signature = value;
      if (name == "SignedHeaders") parameters.signed_headers = value;
    }
  }
  return parameters;
}

absl::Status CheckComplete(const Parameters& parameters, const net::http::Headers& headers,
                           std::string_view header) {
  std::string missing;
  const auto require = [&missing](bool present, std::string_view name) {
    if (!present) missing += fmt::format("Authorization header requires '{}' parameter. ", name);
  };
  require(parameters.credential.has_value(), "Credential");
  require(parameters.signature.has_value(), "Signature");
  require(parameters.signed_headers.has_value(), "SignedHeaders");
  if (!headers.Find("x-amz-date") && !headers.Find("date")) {
    missing +=
        "Authorization header requires existence of either a 'X-Amz-Date' or a 'Date' header. ";
  }
  if (missing.empty()) return absl::OkStatus();
  return Invalid("{}Authorization={}", missing, header);
}

absl::Status ReadCredential(std::string_view text, Authorization& authorization) {
  if (std::ranges::count(text, '/') != 4) {
    return Invalid(
        "Credential must have exactly 5 slash-delimited elements, e.g. "
        "keyid/date/region/service/term, got '{}'",
        text);
  }
  authorization.access_key = TakeUntil(text, '/');
  authorization.scope = text;
  authorization.date = TakeUntil(text, '/');
  authorization.region = TakeUntil(text, '/');
  authorization.service = TakeUntil(text, '/');
  authorization.terminator = text;
  return absl::OkStatus();
}

absl::StatusOr<std::chrono::sys_seconds> ReadTime(const net::http::Headers& headers) {
  const std::optional<std::string_view> amz_date = headers.Find("x-amz-date");
  const std::string_view text = amz_date ? *amz_date : *headers.Find("date");
  if (const auto time = net::http::ParseTimestamp(text)) return *time;
  absl::Time time;
  if (!amz_date &&
      absl::ParseTime("%a, %d %b %E4Y %H:%M:%S GMT", std::string(text), &time, nullptr) &&
      time > absl::UnixEpoch() && time < absl::InfiniteFuture()) {
    return std::chrono::sys_seconds(std::chrono::seconds(absl::ToUnixSeconds(time)));
  }
  return Invalid("Date must be in ISO-8601 'basic format'. Got '{}'.", text);
}

}  // namespace

absl::StatusOr<Authorization> ParseAuthorization(const net::http::Headers& headers) {
  const std::string_view header = headers.Find("authorization").value_or("");
  if (!header.starts_with("AWS4-")) {
    return absl::UnauthenticatedError("Request is missing Authentication Token");
  }
  std::string_view rest = header;
  const std::string_view algorithm = TakeUntil(rest, ' ');
  ASSIGN_OR_RETURN(const Parameters parameters, ParseParameters(rest, header));
  RETURN_IF_ERROR(CheckComplete(parameters, headers, header));
  if (algorithm != net::http::kSigningAlgorithm) {
    return Invalid("Unsupported AWS 'algorithm': '{}'.", algorithm);
  }
  if (std::ranges::count(*parameters.signed_headers, ';') >= kMaxSignedHeaders) {
    return Invalid("At most {} headers can be signed.", kMaxSignedHeaders);
  }

  Authorization authorization{.signed_headers = *parameters.signed_headers,
                              .signature = *parameters.signature};
  RETURN_IF_ERROR(ReadCredential(*parameters.credential, authorization));
  ASSIGN_OR_RETURN(authorization.time, ReadTime(headers));
  return authorization;
}

}  // namespace roundel::router::http
