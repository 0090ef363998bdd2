#include "server/metrics_server.h"

#include <fmt/core.h>
#include <prometheus/exposer.h>
#include <prometheus/registry.h>

#include <exception>

namespace roundel::server {

MetricsServer::MetricsServer() : registry_(std::make_shared<prometheus::Registry>()) {}

absl::Status MetricsServer::Listen(const std::optional<net::Address>& address) {
  if (!address) return absl::OkStatus();
  // Never destroyed: its threads would hold up the exit for as long as two seconds.
  static prometheus::Exposer* exposer = nullptr;
  try {
    exposer = new prometheus::Exposer(address->ToString());
  } catch (const std::exception&) {  // It does not tell why.
    return absl::FailedPreconditionError(
        fmt::format("cannot listen on {}: the port is in use, or the host is not this machine; "
                    "choose another address for --metrics",
                    address->ToString()));
  }
  exposer->RegisterCollectable(registry_);
  const net::Address bound{address->host,
                           static_cast<uint16_t>(exposer->GetListeningPorts().front())};
  url_ = fmt::format("http://{}/metrics", bound.ToString());
  return absl::OkStatus();
}

}  // namespace roundel::server
