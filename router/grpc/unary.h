#pragma once

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/desk.h"

namespace roundel::router::rpc {

Task<net::GrpcStatus> ServeUnary(Desk& desk, const Method& method, net::GrpcCall& call);

}  // namespace roundel::router::rpc
