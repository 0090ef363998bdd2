#include "net/endpoint.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "base/status.h"

namespace roundel::net {

static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

std::string Endpoint::host() {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

uint16_t Endpoint::port() const {
  uint16_t port = 0;
  std::memcpy(&port, reinterpret_cast<const char*>(&storage) + offsetof(sockaddr_in, sin_port),
              sizeof port);
  return ntohs(port);
}

void Endpoint::set_port(uint16_t port) {
  port = htons(port);
  std::memcpy(reinterpret_cast<char*>(&storage) + offsetof(sockaddr_in, sin_port), &port,
              sizeof port);
}

Descriptor Endpoint::NewSocket() const {
  return Descriptor(socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

absl::StatusOr<std::vector<Endpoint>> Resolve(const Address& address, Lookup lookup) {
  const addrinfo hints{.ai_flags = lookup == Lookup::kNumbersOnly ? AI_NUMERICHOST : 0,
                       .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    return Invalid("{}", gai_strerror(error));
  }
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    Endpoint endpoint{.size = each->ai_addrlen};
    std::memcpy(&endpoint.storage, each->ai_addr, endpoint.size);
    const auto same = [&](Endpoint& other) {
      return std::memcmp(other.get(), endpoint.get(), endpoint.size) == 0;
    };
    if (std::ranges::none_of(endpoints, same)) endpoints.push_back(endpoint);
  }
  freeaddrinfo(found);
  return endpoints;
}

}  // namespace roundel::net
