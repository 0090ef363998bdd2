#include "net/grpc_tls.h"

#include <grpc/support/log.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <atomic>
#include <mutex>
#include <string_view>

#include "base/log.h"
#include "base/time.h"

namespace roundel::net {
namespace {

constexpr Duration kHandshakeLogInterval = 10s;

// gRPC logs every handshake that fails, and a peer with the wrong certificate never stops trying.
void LogForGrpc(gpr_log_func_args* line) {
  static std::atomic<Instant> quiet_until = Instant::min();
  if (!std::string_view(line->file).ends_with("ssl_transport_security.cc")) {
    LogWarning("gRPC: {}", line->message);
  } else if (const Instant now = std::chrono::steady_clock::now(); now >= quiet_until.load()) {
    quiet_until = now + kHandshakeLogInterval;
    LogWarning("a TLS connection failed; check that both ends have the same CA: {}", line->message);
  }
}

void AdoptGrpcLog() {
  static std::once_flag once;
  std::call_once(once, gpr_set_log_function, LogForGrpc);
}

}  // namespace

std::shared_ptr<grpc::ChannelCredentials> DiallingCredentials(const Tls& tls) {
  if (!tls.enabled()) return grpc::InsecureChannelCredentials();
  AdoptGrpcLog();
  return grpc::SslCredentials({.pem_root_certs = tls.authority,
                               .pem_private_key = tls.key,
                               .pem_cert_chain = tls.certificate});
}

std::shared_ptr<grpc::ServerCredentials> ListeningCredentials(const Tls& tls) {
  if (!tls.enabled()) return grpc::InsecureServerCredentials();
  AdoptGrpcLog();
  grpc::SslServerCredentialsOptions options(
      tls.authority.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.authority;
  options.pem_key_cert_pairs = {{.private_key = tls.key, .cert_chain = tls.certificate}};
  return grpc::SslServerCredentials(options);
}

}  // namespace roundel::net
