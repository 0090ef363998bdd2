#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>

#include "cli/command.h"
#include "cli/server_flags.h"
#include "server/router_server.h"

namespace roundel::cli {

// Of the router's HTTP door.
struct HttpFlags {
  void Declare(Command& command);
  // Nothing if there is to be no such door.
  absl::StatusOr<std::optional<router::http::Options>> ToOptions(bool may_be_exposed) const;

  bool on_by_default = false;
  std::optional<net::Address> address;
  std::optional<std::string> access_key;
  std::optional<std::string> secret_key;
  router::http::Options options;
};

struct RouterFlags {
  void Declare(Command& command);
  // Refuses a door that would be open to other machines with nothing to guard it.
  absl::StatusOr<std::unique_ptr<server::RouterServer>> Bind(
      const ServerFlags& common, server::MetricsServer& metrics,
      router::Sandboxes* sandboxes = nullptr) const;

  net::Address grpc;
  HttpFlags http;
  size_t memory_bytes = DefaultMemory();
  bool console_by_default = false;
  std::optional<net::Address> console;
  bool wait_for_indexes = false;
  bool jobs = false;
  Duration auth_staleness{};
  std::optional<std::string> tls_certificate;
  std::optional<std::string> tls_key;
  std::optional<std::string> audit_log;
  router::RequestLogOptions log;
};

}  // namespace roundel::cli
