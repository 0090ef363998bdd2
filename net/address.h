#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace roundel::net {

struct Address {
  // A name, or an IP address without brackets.
  std::string host;
  uint16_t port = 0;

  bool operator==(const Address&) const = default;

  // HOST:PORT, with an IPv6 host in brackets.
  std::string ToString() const;
  // Whether only this machine can reach the host. No name is looked up: only "localhost" counts.
  bool IsLoopback() const;
  // Whether the host stands for every interface, and so is nothing that others could dial.
  bool IsWildcard() const;
};

// Where an accepted connection comes from.
struct Origin {
  static Origin Of(int socket, bool tls);

  // As "10.0.0.7" or "fd00::7".
  std::string ip() const;

  // IPv4 is mapped into IPv6.
  std::array<uint8_t, 16> address{};
  bool tls = false;
};

// Reads HOST:PORT or [IPV6]:PORT. Port 0, which asks a server to pick one, is allowed.
absl::StatusOr<Address> ParseAddress(std::string_view text);

}  // namespace roundel::net
