// A router and its front doors, as `roundel router` and `roundel dev` both run them.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/http_flags.h"
#include "cli/serve/lifetime.h"
#include "cli/server_flags.h"
#include "net/address.h"

namespace roundel::cli {

struct RouterFlags {
  void Declare(Command& command);

  net::Address grpc;
  HttpFlags http;
  size_t memory_bytes = size_t{1} << 30;
  bool console_by_default = false;
  std::optional<net::Address> console;
  bool wait_for_indexes = false;
  Duration auth_staleness{};
  std::optional<std::string> tls_certificate;
  std::optional<std::string> tls_key;
};

class RouterServer {
 public:
  // Takes the ports. Requests that arrive before Serve wait for it.
  static absl::StatusOr<std::unique_ptr<RouterServer>> Bind(const RouterFlags& flags,
                                                            const ServerFlags& server,
                                                            MetricsServer& metrics);
  ~RouterServer();

  // Announces `command` as ready once the cluster has answered, serves until `lifetime` ends, and
  // finishes the requests under way.
  absl::Status Serve(std::string_view command, const std::vector<std::string>& seeds,
                     Lifetime& lifetime);

 private:
  struct Parts;
  explicit RouterServer(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace roundel::cli
