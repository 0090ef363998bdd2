#include "net/http/sha256.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <string>

#include "base/check.h"

namespace roundel::net::http {
namespace {

const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// OpenSSL takes longer to find an algorithm than to hash a request with it.
const EVP_MD* Sha256Algorithm() {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return algorithm;
}

EVP_MAC* HmacAlgorithm() {
  static EVP_MAC* const algorithm = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  return algorithm;
}

}  // namespace

Digest::Hex Digest::hex() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  Hex hex;
  for (size_t i = 0; i < kBytes; ++i) {
    hex.digits[2 * i] = kDigits[bytes[i] >> 4];
    hex.digits[2 * i + 1] = kDigits[bytes[i] & 15];
  }
  return hex;
}

Digest Sha256(std::string_view text) {
  Digest digest;
  CHECK(EVP_Digest(text.data(), text.size(), digest.bytes.data(), nullptr, Sha256Algorithm(),
                   nullptr) == 1,
        "OpenSSL has no SHA-256");
  return digest;
}

Hmac::Hmac(std::string_view key) : context_(EVP_MAC_CTX_new(HmacAlgorithm()), EVP_MAC_CTX_free) {
  std::string digest = "SHA256";
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_end()};
  CHECK(context_ && EVP_MAC_init(context_.get(), Unsigned(key), key.size(), parameters.data()) == 1,
        "OpenSSL has no HMAC-SHA256");
}

Digest Hmac::Of(std::string_view text) {
  Digest digest;
  size_t written = 0;
  // Without a key, EVP_MAC_init starts again under the last one.
  CHECK(EVP_MAC_init(context_.get(), nullptr, 0, nullptr) == 1 &&
            EVP_MAC_update(context_.get(), Unsigned(text), text.size()) == 1 &&
            EVP_MAC_final(context_.get(), digest.bytes.data(), &written, Digest::kBytes) == 1,
        "OpenSSL failed to compute an HMAC");
  return digest;
}

bool EqualSecrets(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace roundel::net::http
