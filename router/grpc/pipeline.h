#pragma once

#include <cstddef>

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/desk.h"

namespace roundel::router::rpc {

// The Pipeline streams of one loop.
class Pipelines {
 public:
  explicit Pipelines(Desk& desk) : desk_(desk) {}

  // Once its reading stops, a stream answers what it has read, and ends.
  Task<net::GrpcStatus> Serve(net::GrpcCall& call);

 private:
  Desk& desk_;
  size_t open_ = 0;
};

}  // namespace roundel::router::rpc
