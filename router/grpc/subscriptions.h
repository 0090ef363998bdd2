#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstddef>
#include <string>

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/handler.h"
#include "router/metrics.h"
#include "router/ops/streams/subscription.h"
#include "router/router.h"

namespace roundel::router::rpc {

// The Subscribe calls of one loop. Destroy it only after the server has stopped.
class Subscriptions {
 public:
  Subscriptions(Handler& handler, Router& router, prometheus::Registry& registry);

  Task<net::GrpcStatus> Serve(net::GrpcCall& call);

  // Ends every call once what it is writing has been written. The handler must be closed.
  void Drain();

 private:
  Answer<SubscribeResponse> Open(net::GrpcCall& call, const Credentials& credentials, Trace& trace,
                                 std::string request);
  Task<absl::Status> Push(net::GrpcCall& call, const Credentials& credentials, Trace& trace,
                          SubscribeResponse start);

  Handler& handler_;
  Router& router_;
  OperationMetrics metrics_;
  size_t calls_ = 0;
  absl::flat_hash_set<Subscription*> pushing_;
  TaskScope tasks_;
};

}  // namespace roundel::router::rpc
