#pragma once

#include <absl/functional/any_invocable.h>

#include <vector>

#include "base/task.h"
#include "router/http/exchange.h"
#include "router/http/options.h"
#include "router/http/signatories.h"
#include "router/response_room.h"
#include "router/router.h"

namespace roundel::router::http {

// Carries exchanges from one thread of sockets to a Router's loop and back. All that either side
// has ready in one turn crosses together, so a busy door seldom wakes a thread.
class Dispatcher {
 public:
  // `post_home` runs work on the sockets' thread, behind the work that is ready there. Any thread
  // may call it.
  Dispatcher(const Options& options, Router& router, absl::AnyInvocable<void(Loop::Work)> post_home)
      : router_(router),
        site_(options.site),
        post_home_(std::move(post_home)),
        signatories_(router, options.credentials),
        room_(router.loop(), kRoomBytes) {}

  // For the sockets' thread, where `exchange.returned` is later set.
  void Dispatch(Exchange& exchange);

 private:
  // For responses that are being built. Once built, they count against the server's Budget.
  static constexpr size_t kRoomBytes = size_t{128} << 20;

  using Batch = std::vector<Exchange*>;

  void SendOutbound();
  Task<> Answer(Exchange& exchange);
  Task<> ServeSite(Exchange& exchange);
  void SendHomebound();

  Router& router_;
  Site site_;
  absl::AnyInvocable<void(Loop::Work)> post_home_;
  Batch outbound_;           // For the sockets' thread.
  Batch homebound_;          // For the loop.
  Signatories signatories_;  // For the loop.
  ResponseRoom room_;        // For the loop.
  TaskScope tasks_;          // For the loop.
};

}  // namespace roundel::router::http
