// The two services that gRPC's own tools expect of any server.
#pragma once

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/keyring.h"

namespace roundel::router::rpc {

inline constexpr const char* kHealthCheckPath = "/grpc.health.v1.Health/Check";
inline constexpr const char* kReflectionPath =
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

// It needs no key.
Task<net::GrpcStatus> ServeHealthCheck(net::GrpcCall& call);
// It takes any valid key.
Task<net::GrpcStatus> ServeReflection(Keyring& keyring, net::GrpcCall& call);

}  // namespace roundel::router::rpc
