#pragma once

#include <absl/status/statusor.h>
#include <openssl/types.h>

#include <memory>
#include <string_view>

#include "net/tls.h"

namespace roundel::net {

// A Tls as OpenSSL holds it, which follows its renewals. Copies share it, and any thread may use
// them.
class TlsContext {
 public:
  // For plain connections.
  TlsContext() = default;
  static absl::StatusOr<TlsContext> Load(const Tls& tls);

  // Has a listener choose HTTP/2 in the handshake, as gRPC's clients demand. Call it before use.
  void OfferHttp2();

  bool enabled() const { return shared_ != nullptr; }
  // The caller frees it. Null if there is no memory.
  SSL* NewConnection() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

// Logs at most one in ten seconds, because a peer with the wrong certificate never stops trying.
void LogTlsFailure(std::string_view reason);

}  // namespace roundel::net
