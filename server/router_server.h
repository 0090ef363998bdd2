// A router and its front doors, as `roundel router` and `roundel dev` both run them.
#pragma once

#include <absl/status/statusor.h>
#include <prometheus/registry.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/address.h"
#include "router/http/options.h"
#include "router/router.h"
#include "server/job_runner.h"
#include "server/lifetime.h"

namespace roundel::server {

inline constexpr uint16_t kDevConsolePort = 8002;

struct RouterServerOptions {
  router::RouterOptions router;
  size_t threads = 1;
  size_t memory_bytes = 0;
  net::Address grpc;
  std::optional<router::http::Options> http;
  std::optional<net::Address> console;
  // Without an address, on kDevConsolePort or else on any free port.
  bool console_by_default = false;
  // The first is shown to clients, and the second to nodes.
  net::Tls door_tls;
  net::Tls cluster_tls;
  // Without it, the router takes no jobs.
  DoJob do_job;
  // As AuditFile takes it.
  std::optional<std::string> audit_log;
};

// Where the doors listen. A URL is empty if there is no such door.
struct RouterAddresses {
  std::string ToString() const;

  std::string grpc;
  std::string dynamodb_url;
  std::string console_url;
};

class RouterServer {
 public:
  // Takes the ports. Requests that arrive before Serve wait for it.
  static absl::StatusOr<std::unique_ptr<RouterServer>> Bind(RouterServerOptions options,
                                                            prometheus::Registry& metrics);
  ~RouterServer();

  // How `roundel status` lists it.
  const std::string& name() const;

  // Calls `on_ready` once the cluster has answered, serves until `lifetime` ends, and finishes the
  // requests under way.
  absl::Status Serve(const std::vector<std::string>& seeds, Lifetime& lifetime,
                     const std::function<void(const RouterAddresses&)>& on_ready);

 private:
  struct Parts;
  explicit RouterServer(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace roundel::server
