#pragma once

#include <absl/status/statusor.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include "net/address.h"
#include "net/descriptor.h"

namespace roundel::net {

// An IP address and a port, as the kernel takes them.
struct Endpoint {
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  // In numbers.
  std::string host();
  uint16_t port() const;
  void set_port(uint16_t port);
  // A TCP socket of its family that does not block. If it is not valid, errno says why.
  Descriptor NewSocket() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

enum class Lookup { kNumbersOnly, kNamesToo };

// Yields each endpoint once, the preferred first. Looking up a name may block for seconds.
absl::StatusOr<std::vector<Endpoint>> Resolve(const Address& address, Lookup lookup);

}  // namespace roundel::net
