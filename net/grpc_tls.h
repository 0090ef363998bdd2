// A Tls as gRPC takes it.
#pragma once

#include <memory>

#include "net/tls.h"

namespace grpc {
class ChannelCredentials;
class ServerCredentials;
}  // namespace grpc

namespace roundel::net {

std::shared_ptr<grpc::ChannelCredentials> DiallingCredentials(const Tls& tls);
std::shared_ptr<grpc::ServerCredentials> ListeningCredentials(const Tls& tls);

}  // namespace roundel::net
