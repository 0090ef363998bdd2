// How a client checks a router, and says who it is. docs/security.md is the guide.
#pragma once

#include <memory>
#include <string>

namespace grpc {
class ChannelCredentials;
class ClientContext;
}  // namespace grpc

namespace roundel::client {

struct Security {
  // The certificate, in PEM, of the CA that signed the router's. Without it there is no TLS.
  std::string authority;
  std::string access_key;
  std::string secret_key;
};

// For a program that makes gRPC calls of its own.
std::shared_ptr<grpc::ChannelCredentials> ChannelCredentialsFor(const Security& security);
void PresentKey(const Security& security, grpc::ClientContext& call);

}  // namespace roundel::client
