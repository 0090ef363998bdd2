#include "net/grpc_tls.h"

#include <grpc/support/log.h>
#include <grpcpp/security/server_credentials.h>

#include <mutex>
#include <string_view>

#include "base/log.h"
#include "net/tls_context.h"

namespace roundel::net {
namespace {

void LogForGrpc(gpr_log_func_args* line) {
  if (std::string_view(line->file).ends_with("ssl_transport_security.cc")) {
    LogTlsFailure(line->message);
  } else {
    LogWarning("gRPC: {}", line->message);
  }
}

void AdoptGrpcLog() {
  static std::once_flag once;
  std::call_once(once, gpr_set_log_function, LogForGrpc);
}

}  // namespace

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
