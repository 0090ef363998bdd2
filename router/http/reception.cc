#include "router/http/reception.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/status.h"

namespace roundel::router::http {
namespace {

using net::http::Digest;
using net::http::Message;

constexpr size_t kRequestIdDigits = 32;
constexpr size_t kMaxHostBytes = 260;

bool IsHealthCheck(const Message& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  return (request.method == "GET" || request.method == "HEAD") &&
         (path == "/" || path == "/health");
}

std::string_view HostOf(const Message& request) {
  const std::string_view host = request.headers.Find("host").value_or("");
  const bool fits = host.size() <= kMaxHostBytes && std::ranges::all_of(host, absl::ascii_isgraph);
  return fits ? host : "";
}

std::string CorsHeaders(const Message& request, std::string_view origin) {
  std::string lines = fmt::format("Access-Control-Allow-Origin: {}\r\nVary: Origin\r\n", origin);
  if (request.method != "OPTIONS") {
    return lines + "Access-Control-Expose-Headers: x-amzn-RequestId, x-amz-crc32, Date\r\n";
  }
  if (const auto wanted = request.headers.Find("access-control-request-headers")) {
    lines += fmt::format("Access-Control-Allow-Headers: {}\r\n", *wanted);
  }
  return lines + "Access-Control-Allow-Methods: GET, POST\r\nAccess-Control-Max-Age: 7200\r\n";
}

// A client that reuses an invocation's id, or guesses another client's, gets a different request id
// unless the request is the same too. No header can hold the separator.
std::string RequestIdOf(std::string_view invocation, std::string_view access_key,
                        std::string_view target, const Digest& body) {
  const Digest digest =
      net::http::Sha256(fmt::format("{}\n{}\n{}\n{}", invocation, access_key, target, body.view()));
  return std::string(digest.hex().view().substr(0, kRequestIdDigits));
}

}  // namespace

Reception::Reception(const Options& options) : cors_origins_(options.cors_origins) {
  if (options.credentials) verifier_.emplace(*options.credentials);
}

void Reception::Receive(const Message& request, WallTime now, Exchange& exchange) {
  // Browsers name the origin of every POST, even of one to a name that was rebound to our address.
  if (const auto origin = request.headers.Find("origin")) {
    if (!Allows(*origin)) {
      exchange.response = json::ErrorResponse(403, "AccessDeniedException",
                                              "The request's origin is not in --cors-origin");
      return;
    }
    exchange.extra_headers = CorsHeaders(request, *origin);
    if (request.method == "OPTIONS") return;
  }

  if (IsHealthCheck(request)) {
    exchange.step = Exchange::Step::kCheckHealth;
  } else if (request.method != "POST") {
    exchange.response = json::ErrorResponse(404, "UnknownOperationException",
                                            "DynamoDB's operations are sent with POST");
  } else if (request.headers.Find("content-encoding").value_or("identity") != "identity") {
    exchange.response =
        json::ErrorResponse(415, "SerializationException", "Content-Encoding is not supported");
  } else if (const absl::Status status = Identify(request, now, exchange); !status.ok()) {
    exchange.response = json::ErrorResponse(400, SignatureErrorName(status), MessageOf(status));
  } else {
    exchange.step = Exchange::Step::kServe;
  }
}

bool Reception::Allows(std::string_view origin) const {
  return std::ranges::any_of(cors_origins_, [origin](const std::string& allowed) {
    return allowed == "*" || allowed == origin;
  });
}

absl::Status Reception::Identify(const Message& request, WallTime now, Exchange& exchange) {
  const absl::StatusOr<Authorization> parsed = ParseAuthorization(request.headers);
  if (verifier_) RETURN_IF_ERROR(parsed.status());
  const Authorization authorization = parsed.value_or(Authorization{});
  const Digest body = net::http::Sha256(request.body);
  if (verifier_) RETURN_IF_ERROR(verifier_->Verify(request, body, authorization, now));

  const std::string_view target = request.headers.Find("x-amz-target").value_or("");
  const std::string_view invocation = request.headers.Find("amz-sdk-invocation-id").value_or("");
  if (!invocation.empty()) {
    exchange.request_id = RequestIdOf(invocation, authorization.access_key, target, body);
  }
  exchange.request = {.target = target,
                      .body = request.body,
                      .request_id = exchange.request_id,
                      .host = HostOf(request)};
  return absl::OkStatus();
}

}  // namespace roundel::router::http
