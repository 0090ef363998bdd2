#pragma once

#include <optional>
#include <string>
#include <utility>

#include "net/http/message.h"
#include "router/dynamodb/protocol.h"

namespace roundel::router::console {

// Keeps other sites' pages from using the console through a browser that can reach it. That matters
// most while a cluster has no keys. Each check gives the refusal, if there is one.
class Guard {
 public:
  Guard(std::string own_host, bool tls) : own_host_(std::move(own_host)), tls_(tls) {}

  // A page whose DNS name has been pointed at our address is of the same origin, as browsers see
  // it. But it cannot hide that name, nor has the router a certificate for it.
  std::optional<dynamodb::Response> CheckHost(const net::http::Message& request) const;
  // For a call of the API.
  static std::optional<dynamodb::Response> CheckSameOrigin(const net::http::Message& request);

 private:
  std::string own_host_;
  bool tls_;
};

}  // namespace roundel::router::console
