#include "client/security.h"

#include <absl/strings/ascii.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

namespace roundel::client {

std::shared_ptr<grpc::ChannelCredentials> ChannelCredentialsFor(const Security& security) {
  if (security.authority.empty()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = security.authority});
}

void PresentKey(const Security& security, grpc::ClientContext& call) {
  if (security.access_key.empty()) return;
  std::string value = "Bearer " + security.access_key + ":" + security.secret_key;
  // No key has such characters. gRPC would end the process, where the router only refuses.
  std::ranges::replace_if(value, [](char c) { return !absl::ascii_isprint(c); }, ' ');
  call.AddMetadata("authorization", value);
}

}  // namespace roundel::client
