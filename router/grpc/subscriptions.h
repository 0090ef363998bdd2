#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstddef>

#include "base/task.h"
#include "router/grpc/service.h"
#include "router/metrics.h"
#include "router/ops/subscription.h"
#include "router/router.h"

namespace roundel::router::rpc {

// The Subscribe calls of one loop. Destroy it only after the server has stopped.
class Subscriptions {
 public:
  // Accepts calls until the server shuts down.
  Subscriptions(const Entrance& entrance, Router& router, prometheus::Registry& registry);

  // Ends every call once what it is writing has been written. The desk must be closed.
  void Drain();

 private:
  struct Call;

  Task<> AcceptOne();
  Answer<SubscriptionStart> Open(Call& call);
  Task<absl::Status> Push(Call& call, SubscriptionStart start);

  Entrance entrance_;
  Router& router_;
  OperationMetrics metrics_;
  size_t calls_ = 0;
  absl::flat_hash_set<Subscription*> pushing_;
  TaskScope tasks_;
};

}  // namespace roundel::router::rpc
