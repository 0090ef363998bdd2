#pragma once

#include <optional>
#include <string>

#include "base/task.h"
#include "router/http/authenticator.h"
#include "router/http/exchange.h"
#include "router/http/options.h"
#include "router/scheduler.h"

namespace roundel::router::http {

// Answers the exchanges that need a Router, on the Scheduler's loop.
class Dispatcher {
 public:
  Dispatcher(const Options& options, Scheduler& scheduler)
      : scheduler_(scheduler),
        site_(options.site),
        authenticator_(scheduler.router(), options.credentials),
        bulk_authenticator_(scheduler.bulk_router(), options.credentials) {}

  Task<> Answer(Exchange& exchange);

  // Whether requests must show an access key.
  bool needs_keys() const { return authenticator_.required(); }
  // A refusal if the head of a request names no valid key, so that its body need not be read.
  Task<std::optional<dynamodb::Response>> Screen(const net::http::Headers& headers);

 private:
  Task<> ServeOperation(Exchange& exchange);
  Task<> ServeOn(Router& router, Admission::Ticket& ticket, Exchange& exchange);
  Task<> ServeSite(Exchange& exchange);
  Task<> CheckHealth(Exchange& exchange);

  Scheduler& scheduler_;
  Site site_;
  Authenticator authenticator_;
  // Only for the bulk loop.
  Authenticator bulk_authenticator_;
};

}  // namespace roundel::router::http
