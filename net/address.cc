#include "net/address.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/status.h"

namespace roundel::net {
namespace {

constexpr size_t kMaxHostBytes = 253;

// Reads an IP address as the resolver will, so that "0" and "127.1" are seen for what they are.
// IPv4 is mapped into IPv6.
std::optional<in6_addr> ParseIp(const std::string& host) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_V4MAPPED, .ai_family = AF_INET6};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return std::nullopt;
  const in6_addr ip = reinterpret_cast<const sockaddr_in6*>(found->ai_addr)->sin6_addr;
  freeaddrinfo(found);
  return ip;
}

bool IsHostCharacter(char c) {
  return absl::ascii_isalnum(c) || std::string_view("-._:").find(c) != std::string_view::npos;
}

}  // namespace

std::string Address::ToString() const {
  if (absl::StrContains(host, ':')) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

bool Address::IsLoopback() const {
  const std::optional<in6_addr> ip = ParseIp(host);
  if (!ip) return absl::EqualsIgnoreCase(host, "localhost");
  return IN6_IS_ADDR_V4MAPPED(&*ip) ? ip->s6_addr[12] == IN_LOOPBACKNET
                                    : IN6_IS_ADDR_LOOPBACK(&*ip);
}

bool Address::IsWildcard() const {
  const std::optional<in6_addr> ip = ParseIp(host);
  if (!ip) return false;
  return IN6_IS_ADDR_V4MAPPED(&*ip) ? ip->s6_addr32[3] == INADDR_ANY
                                    : IN6_IS_ADDR_UNSPECIFIED(&*ip);
}

Origin Origin::Of(int socket, bool tls) {
  Origin origin{.tls = tls};
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return origin;
  if (peer.ss_family == AF_INET6) {
    std::memcpy(origin.address.data(), &reinterpret_cast<sockaddr_in6&>(peer).sin6_addr, 16);
  } else if (peer.ss_family == AF_INET) {
    origin.address[10] = origin.address[11] = 0xff;
    std::memcpy(&origin.address[12], &reinterpret_cast<sockaddr_in&>(peer).sin_addr, 4);
  }
  return origin;
}

std::string Origin::ip() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  std::string_view text = inet_ntop(AF_INET6, address.data(), buffer.data(), buffer.size());
  if (text.find('.') != std::string_view::npos) text.remove_prefix(text.rfind(':') + 1);
  return std::string(text);
}

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  const auto refuse = [text](std::string_view why) {
    return Invalid("\"{}\" is not HOST:PORT: {}", text.substr(0, kMaxHostBytes), why);
  };
  if (text.find("://") != std::string_view::npos) return refuse("leave out the scheme");
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) return refuse("it has no port");

  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty()) return refuse("it has no host");
  if (host.size() > kMaxHostBytes || !std::ranges::all_of(host, IsHostCharacter)) {
    return refuse("the host is neither a name nor an IP address");
  }
  Address address{.host = std::string(host)};
  const bool has_colon = absl::StrContains(address.host, ':');
  if (has_colon && !bracketed) return refuse("an IPv6 host goes in brackets, as in [::1]:8001");
  if (bracketed && !(has_colon && ParseIp(address.host))) {
    return refuse("the brackets hold no IPv6 address");
  }

  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, address.port);
  if (error != std::errc() || stop != end) return refuse("the port must be from 0 to 65535");
  return address;
}

}  // namespace roundel::net
