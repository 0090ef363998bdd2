#pragma once

#include <cstddef>

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/handler.h"

namespace roundel::router::rpc {

// The Pipeline streams of one loop.
class Pipelines {
 public:
  explicit Pipelines(Handler& handler) : handler_(handler) {}

  // Once its reading stops, a stream answers what it has read, and ends.
  Task<net::GrpcStatus> Serve(net::GrpcCall& call);

 private:
  Handler& handler_;
  size_t open_ = 0;
};

}  // namespace roundel::router::rpc
