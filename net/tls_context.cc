#include "net/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/status.h"
#include "base/time.h"
#include "net/tls_source.h"

namespace roundel::net {
namespace {

constexpr Duration kFailureLogInterval = 10s;

std::shared_ptr<BIO> TextSource(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

std::vector<std::shared_ptr<X509>> CertificatesIn(const std::string& pem) {
  const std::shared_ptr<BIO> source = TextSource(pem);
  std::vector<std::shared_ptr<X509>> found;
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)) {
    found.emplace_back(next, X509_free);
  }
  return found;
}

bool Present(SSL_CTX* context, const Tls& tls) {
  const auto chain = CertificatesIn(tls.certificate);
  if (chain.empty() || SSL_CTX_use_certificate(context, chain.front().get()) != 1) return false;
  for (size_t i = 1; i < chain.size(); ++i) {
    if (SSL_CTX_add1_chain_cert(context, chain[i].get()) != 1) return false;
  }
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(TextSource(tls.key).get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  return SSL_CTX_use_PrivateKey(context, key.get()) == 1;
}

bool AdmitOnlyMembers(SSL_CTX* context, const std::string& authority) {
  const auto trusted = CertificatesIn(authority);
  for (const std::shared_ptr<X509>& each : trusted) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each.get()) != 1) return false;
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(context, 0);
  return !trusted.empty() &&
         X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), kClusterName, 0) == 1;
}

int ChooseHttp2(SSL* /*connection*/, const unsigned char** chosen, unsigned char* chosen_size,
                const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  static constexpr std::array<unsigned char, 3> kOurs = {2, 'h', '2'};
  unsigned char* match = nullptr;
  const int result =
      SSL_select_next_proto(&match, chosen_size, kOurs.data(), kOurs.size(), offered, offered_size);
  *chosen = match;
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeContext(const Tls& tls) {
  std::shared_ptr<SSL_CTX> made(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const context = made.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Every message states its length, so none needs a farewell to show that it is whole.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context, 1);
  if (!Present(context, tls) ||
      (!tls.authority.empty() && !AdmitOnlyMembers(context, tls.authority))) {
    return Invalid("cannot use this certificate for TLS: {}",
                   ERR_error_string(ERR_peek_last_error(), nullptr));
  }
  return made;
}

}  // namespace

struct TlsContext::Shared {
  void Use(std::shared_ptr<SSL_CTX> next) {
    if (offers_http2) SSL_CTX_set_alpn_select_cb(next.get(), ChooseHttp2, nullptr);
    context = std::move(next);
  }

  std::shared_ptr<TlsSource> source;
  bool offers_http2 = false;
  std::mutex mu;
  // Guarded by mu. A connection keeps alive the context that it began with.
  std::shared_ptr<SSL_CTX> context;
  std::shared_ptr<const Tls> renewal_in_use;  // Guarded by mu.
};

absl::StatusOr<TlsContext> TlsContext::Load(const Tls& tls) {
  TlsContext loaded;
  if (!tls.enabled()) return loaded;
  loaded.shared_ = std::make_shared<Shared>();
  loaded.shared_->source = tls.source;
  ASSIGN_OR_RETURN(loaded.shared_->context, MakeContext(tls));
  return loaded;
}

void TlsContext::OfferHttp2() {
  if (!enabled()) return;
  shared_->offers_http2 = true;
  shared_->Use(shared_->context);
}

SSL* TlsContext::NewConnection() const {
  Shared& shared = *shared_;
  const std::lock_guard lock(shared.mu);
  std::shared_ptr<const Tls> renewed = shared.source ? shared.source->renewed() : nullptr;
  if (renewed != shared.renewal_in_use) {
    shared.Use(MakeContext(*renewed).value());
    shared.renewal_in_use = std::move(renewed);
  }
  return SSL_new(shared.context.get());
}

void LogTlsFailure(std::string_view reason) {
  static std::atomic<Instant> quiet_until = Instant::min();
  const Instant now = std::chrono::steady_clock::now();
  if (now < quiet_until.load()) return;
  quiet_until = now + kFailureLogInterval;
  LogWarning("a TLS connection failed; check that both ends have the same CA: {}", reason);
}

}  // namespace roundel::net
