// A Tls as gRPC takes it.
#pragma once

#include <memory>

#include "net/tls.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace roundel::net {

std::shared_ptr<grpc::ServerCredentials> ListeningCredentials(const Tls& tls);

}  // namespace roundel::net
