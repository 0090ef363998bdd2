// Finding the access key in a gRPC call.
#pragma once

#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <functional>

#include "router/keyring.h"

namespace roundel::router::rpc {

Credentials CredentialsOf(const grpc::ServerContextBase& call);

// Cancels the calls of reflection that `admits` refuses. gRPC serves those itself, on threads of
// its own, where `admits` runs too and may block.
void GuardReflection(grpc::ServerBuilder& builder, std::function<bool(Credentials)> admits);

}  // namespace roundel::router::rpc
