#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>

#include "net/address.h"

namespace prometheus {
class Registry;
}

namespace roundel::server {

// A process's metrics, and the page that shows them to Prometheus.
class MetricsServer {
 public:
  MetricsServer();
  ~MetricsServer();

  // Serves /metrics, if there is an address. Call it once.
  absl::Status Listen(const std::optional<net::Address>& address);

  prometheus::Registry& registry() { return *registry_; }
  // Empty unless it listens.
  const std::string& url() const { return url_; }

 private:
  class Port;

  std::unique_ptr<prometheus::Registry> registry_;
  std::unique_ptr<Port> port_;
  std::string url_;
};

}  // namespace roundel::server
