// The two services that gRPC's own tools expect of any server.
#pragma once

#include <string_view>
#include <vector>

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/handler.h"
#include "router/router.h"

namespace roundel::router::rpc {

inline constexpr const char* kHealthCheckPath = "/grpc.health.v1.Health/Check";
inline constexpr const char* kHealthWatchPath = "/grpc.health.v1.Health/Watch";

// Serves the health calls of one loop. They need no key.
class HealthService {
 public:
  explicit HealthService(const Router& router) : router_(router) {}

  // A watch gets the status at once, and then each change.
  Task<net::GrpcStatus> Serve(net::GrpcCall& call, bool watch);
  // Has the watches look for a change, or find that their clients have gone.
  void Sweep();
  // Ends the watches, with NOT_SERVING as their last status.
  void Drain();

 private:
  const Router& router_;
  bool draining_ = false;
  std::vector<Eventual<bool>*> watches_;
};

bool IsReflectionPath(std::string_view path);
// It takes any valid key.
Task<net::GrpcStatus> ServeReflection(Handler& handler, net::GrpcCall& call);

}  // namespace roundel::router::rpc
