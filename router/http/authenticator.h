#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "base/task.h"
#include "router/http/exchange.h"
#include "router/http/verifier.h"
#include "router/router.h"

namespace roundel::router::http {

// Finds out who signed a request. It belongs to a Router's loop, where the keys are.
class Authenticator {
 public:
  // The router's `own` pair may do anything, unless the catalog has a key with its id.
  Authenticator(Router& router, std::optional<net::http::Credentials> own)
      : router_(router), own_(std::move(own)) {}

  bool required() const { return own_ || !router_.keyring().open(); }
  // These fail with Unavailable, or with a status that SignatureErrorName knows. The second checks
  // only that the key is valid.
  Task<absl::StatusOr<Caller>> Identify(const Exchange& exchange);
  Task<absl::Status> Recognise(absl::StatusOr<Authorization> authorization);

 private:
  bool IsOwn(std::string_view id) const;
  absl::Status Verify(const Exchange& exchange, const std::string& id, const std::string& secret);

  Router& router_;
  std::optional<net::http::Credentials> own_;
  // By id and secret. Each keeps the signing keys that it has derived.
  absl::flat_hash_map<std::string, Verifier> verifiers_;
  std::string lookup_;  // A member so that it keeps its capacity.
};

}  // namespace roundel::router::http
