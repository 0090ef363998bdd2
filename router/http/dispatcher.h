#pragma once

#include "base/task.h"
#include "router/http/exchange.h"
#include "router/http/options.h"
#include "router/http/signatories.h"
#include "router/response_room.h"
#include "router/router.h"

namespace roundel::router::http {

// Answers the exchanges that need a Router, on its loop.
class Dispatcher {
 public:
  Dispatcher(const Options& options, Router& router)
      : router_(router),
        site_(options.site),
        signatories_(router, options.credentials),
        room_(router.loop(), kRoomBytes) {}

  Task<> Answer(Exchange& exchange);

 private:
  // For responses that are being built. Once built, they count against the server's Budget.
  static constexpr size_t kRoomBytes = size_t{128} << 20;

  Task<> ServeSite(Exchange& exchange);

  Router& router_;
  Site site_;
  Signatories signatories_;
  ResponseRoom room_;
};

}  // namespace roundel::router::http
