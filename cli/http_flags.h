#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "cli/command.h"
#include "net/address.h"
#include "router/http/options.h"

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

}  // namespace roundel::cli
