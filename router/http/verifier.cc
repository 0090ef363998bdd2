#include "router/http/verifier.h"

#include <fmt/core.h>

#include "base/status.h"
#include "net/http/text.h"
#include "router/dynamodb/protocol.h"

namespace roundel::router::http {
namespace {

using net::http::FormatTimestamp;

constexpr std::chrono::minutes kClockWindow{15};

bool IsSigned(std::string_view name, const Authorization& authorization) {
  for (std::string_view names = authorization.signed_headers; !names.empty();) {
    if (net::http::TakeUntil(names, ';') == name) return true;
  }
  return false;
}

absl::Status CheckSignedHeaders(const Authorization& authorization, std::string_view service) {
  if (!IsSigned("host", authorization)) {
    return absl::PermissionDeniedError("'Host' must be a 'SignedHeader' in the AWS Authorization.");
  }
  // Otherwise whoever saw a GetItem could send it again as a DeleteItem. STS has no such header.
  if (service != "sts" && !IsSigned("x-amz-target", authorization)) {
    return absl::PermissionDeniedError(
        "'X-Amz-Target' must be a 'SignedHeader' in the AWS Authorization.");
  }
  return absl::OkStatus();
}

// SDKs correct their clocks when they see these messages.
absl::Status CheckTime(std::chrono::sys_seconds time, std::chrono::sys_seconds now) {
  if (time < now - kClockWindow) {
    return absl::PermissionDeniedError(fmt::format(
        "Signature expired: {} is now earlier than {} ({} - {} min.)", FormatTimestamp(time),
        FormatTimestamp(now - kClockWindow), FormatTimestamp(now), kClockWindow.count()));
  }
  if (time > now + kClockWindow) {
    return absl::PermissionDeniedError(
        fmt::format("Signature not yet current: {} is still later than {} ({} + {} min.)",
                    FormatTimestamp(time), FormatTimestamp(now + kClockWindow),
                    FormatTimestamp(now), kClockWindow.count()));
  }
  return absl::OkStatus();
}

absl::Status CheckScope(const Authorization& authorization, std::string_view timestamp,
                        std::string_view service) {
  if (authorization.date != timestamp.substr(0, timestamp.find('T'))) {
    return absl::PermissionDeniedError(
        "Date in Credential scope does not match YYYYMMDD from ISO-8601 version of date from "
        "HTTP.");
  }
  if (authorization.service != service) {
    return absl::PermissionDeniedError(
        fmt::format("Credential should be scoped to correct service: '{}'. ", service));
  }
  if (authorization.terminator != net::http::kScopeTerminator) {
    return absl::PermissionDeniedError(
        "Credential should be scoped with a valid terminator: 'aws4_request'.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Verifier::Verify(const net::http::Message& request, const net::http::Digest& body,
                              const Authorization& authorization, WallTime now) {
  if (!net::http::EqualSecrets(authorization.access_key, access_key_)) return UnknownAccessKey();
  const std::string_view service = dynamodb::SigningNameOf(
      dynamodb::TargetOf(request.headers.Find("x-amz-target"), request.body));
  RETURN_IF_ERROR(CheckSignedHeaders(authorization, service));
  RETURN_IF_ERROR(CheckTime(authorization.time, std::chrono::floor<std::chrono::seconds>(now)));
  const std::string timestamp = FormatTimestamp(authorization.time);
  RETURN_IF_ERROR(CheckScope(authorization, timestamp, service));

  const bool unsigned_payload =
      request.headers.Find("x-amz-content-sha256") == net::http::kUnsignedPayload;
  const net::http::Digest::Hex expected =
      signer_.Sign(request, body,
                   {timestamp, authorization.scope, authorization.signed_headers,
                    unsigned_payload && over_tls_});
  if (net::http::EqualSecrets(authorization.signature, expected.view())) return absl::OkStatus();
  if (unsigned_payload && !over_tls_) {
    return absl::PermissionDeniedError(
        "UNSIGNED-PAYLOAD is accepted only over TLS. Use https, or sign the body.");
  }
  return absl::PermissionDeniedError(
      "The request signature we calculated does not match the signature you provided. Check your "
      "AWS Secret Access Key and signing method. Consult the service documentation for details.");
}

absl::Status UnknownAccessKey() {
  return absl::NotFoundError("The security token included in the request is invalid.");
}

std::string_view SignatureErrorName(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kUnauthenticated:
      return "MissingAuthenticationTokenException";
    case absl::StatusCode::kInvalidArgument:
      return "IncompleteSignatureException";
    case absl::StatusCode::kNotFound:
      return "UnrecognizedClientException";
    default:
      return "InvalidSignatureException";
  }
}

}  // namespace roundel::router::http
