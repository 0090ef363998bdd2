#pragma once

#include "router/grpc/service.h"

namespace roundel::router::rpc {

// Answers the unary calls of every method until the server shuts down.
void AcceptUnaryCalls(const Entrance& entrance);

}  // namespace roundel::router::rpc
