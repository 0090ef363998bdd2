#include "router/console/guard.h"

#include <absl/strings/match.h>
#include <arpa/inet.h>

#include <string_view>

namespace roundel::router::console {
namespace {

// Of HOST, HOST:PORT or [IPV6]:PORT.
std::string HostIn(std::string_view authority) {
  if (authority.starts_with('[')) return std::string(authority.substr(1, authority.find(']') - 1));
  return std::string(authority.substr(0, authority.find(':')));
}

bool IsIpAddress(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

// A proxy in front may add TLS, so either scheme will do.
bool IsOriginOf(std::string_view origin, std::string_view authority) {
  return origin == fmt::format("http://{}", authority) ||
         origin == fmt::format("https://{}", authority);
}

}  // namespace

std::optional<dynamodb::Response> Guard::CheckHost(const net::http::Message& request) const {
  const std::string host = HostIn(request.headers.Find("host").value_or(""));
  if (tls_ || IsIpAddress(host) || absl::EqualsIgnoreCase(host, "localhost") ||
      absl::EqualsIgnoreCase(host, own_host_)) {
    return std::nullopt;
  }
  return dynamodb::ErrorResponse(
      421, "MisdirectedRequest",
      "Without TLS the console answers only to an IP address, to localhost "
      "and to the name in --console");
}

std::optional<dynamodb::Response> Guard::CheckSameOrigin(const net::http::Message& request) {
  const net::http::Headers& headers = request.headers;
  const std::optional<std::string_view> origin = headers.Find("origin");
  if ((origin && !IsOriginOf(*origin, headers.Find("host").value_or(""))) ||
      headers.Find("sec-fetch-site").value_or("same-origin") != "same-origin") {
    return dynamodb::ErrorResponse(403, "AccessDeniedException",
                                   "Only the console's own pages may call it");
  }
  // No form can send this type, and another site's script must first ask, which is never granted.
  const std::string_view type = headers.Find("content-type").value_or("");
  if (type.substr(0, type.find(';')) != "application/json") {
    return dynamodb::ErrorResponse(415, "SerializationException",
                                   "The Content-Type must be application/json");
  }
  return std::nullopt;
}

}  // namespace roundel::router::console
