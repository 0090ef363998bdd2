#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "client/client.h"

namespace roundel::transfer {

// A router, and how to call it.
struct Remote {
  client::Client Connect() const;

  std::string endpoint;
  Duration timeout{};
  bool no_retry = false;
  client::Security security;
  client::Transport transport;
};

// Adds DynamoDB's name for a failed call's error, and advice where the message lacks it.
absl::Status Explain(const absl::Status& status);

template <typename Response>
absl::StatusOr<Response> Explain(absl::StatusOr<Response> response) {
  if (!response.ok()) return Explain(response.status());
  return response;
}

}  // namespace roundel::transfer
