#include "cli/serve/metrics_server.h"

#include <fmt/core.h>
#include <prometheus/exposer.h>
#include <prometheus/registry.h>

#include <exception>

namespace roundel::cli {

MetricsServer::MetricsServer() : registry_(std::make_shared<prometheus::Registry>()) {}

MetricsServer::~MetricsServer() = default;

absl::Status MetricsServer::Listen(const std::optional<net::Address>& address) {
  if (!address) return absl::OkStatus();
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address->ToString());
  } catch (const std::exception&) {  // It does not tell why.
    return absl::FailedPreconditionError(
        fmt::format("cannot listen on {}: the port is in use, or the host is not this machine; "
                    "choose another address for --metrics",
                    address->ToString()));
  }
  exposer_->RegisterCollectable(registry_);
  const net::Address bound{address->host,
                           static_cast<uint16_t>(exposer_->GetListeningPorts().front())};
  url_ = fmt::format("http://{}/metrics", bound.ToString());
  return absl::OkStatus();
}

}  // namespace roundel::cli
