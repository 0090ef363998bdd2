#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

#include "base/time.h"
#include "net/http/sigv4.h"
#include "router/http/authorization.h"

namespace roundel::router::http {

// Checks signatures against one pair of keys, in any region. For one thread.
class Verifier {
 public:
  // Only `over_tls` may a signature leave out the body, which anyone on the way could else replace.
  explicit Verifier(const net::http::Credentials& credentials, bool over_tls = false)
      : access_key_(credentials.access_key), signer_(credentials.secret_key), over_tls_(over_tls) {}

  // Fails with NotFound for another access key, and otherwise with PermissionDenied.
  absl::Status Verify(const net::http::Message& request, const net::http::Digest& body,
                      const Authorization& authorization, WallTime now);

 private:
  std::string access_key_;
  net::http::Signer signer_;
  bool over_tls_;
};

absl::Status UnknownAccessKey();

// DynamoDB's name for a failure of ParseAuthorization or of Verify.
std::string_view SignatureErrorName(const absl::Status& status);

}  // namespace roundel::router::http
