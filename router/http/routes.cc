#include "router/http/routes.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "router/http/control.h"

namespace roundel::router::http {
namespace {

using net::http::Message;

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

void PrepareToServe(const Message& request, Exchange& exchange) {
  exchange.step = Exchange::Step::kServe;
  exchange.authorization = ParseAuthorization(request.headers);
  exchange.request = {
      .target = dynamodb::TargetOf(request.headers.Find("x-amz-target"), request.body),
      .body = request.body,
      .host = HostOf(request)};
  exchange.content_type = dynamodb::ContentTypeOf(exchange.request.target);
}

// No web page may use these routes, whatever --cors-origin allows. A browser names the origin of
// every POST and of its preflight, be it only as "null", and a script cannot take the header away.
void PrepareToControl(const Message& request, Exchange& exchange) {
  if (request.headers.Find("origin") || request.headers.Find("sec-fetch-site")) {
    exchange.response = dynamodb::ErrorResponse(
        403, "AccessDeniedException", "A browser may not use the routes under /_roundel/");
  } else if (request.method != "POST") {
    exchange.response = dynamodb::ErrorResponse(405, "MethodNotAllowed", "This path takes POST");
    exchange.extra_headers = "Allow: POST\r\n";
  } else {
    exchange.step = Exchange::Step::kControl;
    exchange.authorization = ParseAuthorization(request.headers);
  }
}

}  // namespace

Routes::Routes(const Options& options)
    : cors_origins_(options.cors_origins), has_site_(options.site != nullptr) {}

void Routes::Receive(const Message& request, Exchange& exchange) const {
  exchange.message = &request;
  if (has_site_) {
    exchange.step = Exchange::Step::kServeSite;
    return;
  }
  if (request.target.starts_with(kControlPrefix)) {
    PrepareToControl(request, exchange);
    return;
  }

  // Browsers name the origin of every POST, even of one to a name that was rebound to our address.
  if (const auto origin = request.headers.Find("origin")) {
    if (!Allows(*origin)) {
      exchange.response = dynamodb::ErrorResponse(403, "AccessDeniedException",
                                                  "The request's origin is not in --cors-origin");
      return;
    }
    exchange.extra_headers = CorsHeaders(request, *origin);
    if (request.method == "OPTIONS") return;
  }

  if (IsHealthCheck(request)) {
    exchange.step = Exchange::Step::kCheckHealth;
  } else if (request.method != "POST") {
    exchange.response = dynamodb::ErrorResponse(404, "UnknownOperationException",
                                                "DynamoDB's operations are sent with POST");
  } else if (request.headers.Find("content-encoding").value_or("identity") != "identity") {
    exchange.response =
        dynamodb::ErrorResponse(415, "SerializationException", "Content-Encoding is not supported");
  } else {
    PrepareToServe(request, exchange);
  }
}

bool Routes::Allows(std::string_view origin) const {
  return std::ranges::any_of(cors_origins_, [origin](const std::string& allowed) {
    return allowed == "*" || allowed == origin;
  });
}

}  // namespace roundel::router::http
