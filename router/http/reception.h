#pragma once

#include <absl/status/status.h>

#include <optional>

#include "net/http/message.h"
#include "router/http/exchange.h"
#include "router/http/options.h"
#include "router/http/verifier.h"

namespace roundel::router::http {

// Decides what becomes of a request, by its route, origin and signature. For one thread.
class Reception {
 public:
  explicit Reception(const Options& options);

  // Fills in a new exchange, which then holds views of `request`.
  void Receive(const net::http::Message& request, WallTime now, Exchange& exchange);

 private:
  bool Allows(std::string_view origin) const;
  absl::Status Identify(const net::http::Message& request, WallTime now, Exchange& exchange);

  std::vector<std::string> cors_origins_;
  std::optional<Verifier> verifier_;
};

}  // namespace roundel::router::http
