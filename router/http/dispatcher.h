#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "base/task.h"
#include "router/http/exchange.h"
#include "router/http/options.h"
#include "router/http/verifier.h"
#include "router/router.h"
#include "router/scheduler.h"

namespace roundel::router::http {

// Finds out who signed a request. It belongs to a Router's loop, where the keys are.
class Authenticator {
 public:
  // The pair in `options` may do anything, until the cluster has its first key.
  Authenticator(Router& router, const Options& options)
      : router_(router), own_(options.credentials), over_tls_(options.tls.enabled()) {}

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
  bool over_tls_;
  // By id and secret. Each keeps the signing keys that it has derived.
  absl::flat_hash_map<std::string, Verifier> verifiers_;
  std::string lookup_;  // A member so that it keeps its capacity.
};

// Answers the exchanges that need a Router, on the Scheduler's loop.
class Dispatcher {
 public:
  Dispatcher(const Options& options, Scheduler& scheduler)
      : scheduler_(scheduler),
        site_(options.site),
        authenticator_(scheduler.router(), options),
        bulk_authenticator_(scheduler.bulk_router(), options) {}

  Task<> Answer(Exchange& exchange);

  // Whether requests must show an access key.
  bool needs_keys() const { return authenticator_.required(); }
  // A refusal if the head of a request names no valid key, so that its body need not be read.
  Task<std::optional<dynamodb::Response>> CheckKeyId(const Peer& peer,
                                                     const net::http::Headers& headers);

 private:
  Task<> ServeOperation(Exchange& exchange);
  Task<> ServeOn(Router& router, Admission::Ticket& ticket, Exchange& exchange, Trace& trace);
  Task<> ServeControl(Exchange& exchange);
  Task<> ServeSite(Exchange& exchange);
  Task<> CheckHealth(Exchange& exchange);

  Scheduler& scheduler_;
  Site site_;
  Authenticator authenticator_;
  // Only for the bulk loop.
  Authenticator bulk_authenticator_;
};

}  // namespace roundel::router::http
