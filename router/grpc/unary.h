#pragma once

#include "base/task.h"
#include "net/grpc/call.h"
#include "router/grpc/handler.h"

namespace roundel::router::rpc {

Task<net::GrpcStatus> ServeUnary(Handler& handler, const Method& method, net::GrpcCall& call);

}  // namespace roundel::router::rpc
