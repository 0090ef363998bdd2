#include "encryption/cipher.h"

#include <openssl/evp.h>

#include <array>
#include <climits>
#include <utility>

#include "base/check.h"

namespace roundel::encryption {
namespace {

constexpr size_t kGcmNonceBytes = 12;

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

Context NewContext(const EVP_CIPHER* cipher, std::string_view key, bool encrypt) {
  Context context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  CHECK(EVP_CipherInit_ex(context.get(), cipher, nullptr, Unsigned(key), nullptr,
                          encrypt ? 1 : 0) == 1,
        "OpenSSL has AES-256");
  return context;
}

// Keeps the key, and takes a big-endian number of that many bytes as the initialization vector.
void StartAt(const Context& context, uint64_t number, size_t bytes = kAesBlockBytes) {
  std::array<unsigned char, kAesBlockBytes> vector{};
  for (; number != 0; number >>= CHAR_BIT) vector.at(--bytes) = static_cast<unsigned char>(number);
  CHECK(EVP_CipherInit_ex(context.get(), nullptr, nullptr, nullptr, vector.data(), -1) == 1,
        "OpenSSL refuses a vector");
}

// For GCM, a null `out` means that the bytes are only to be authenticated.
void Run(const Context& context, std::string_view bytes, char* out) {
  if (bytes.empty()) return;
  int written = 0;
  CHECK(bytes.size() <= INT_MAX &&
            EVP_CipherUpdate(context.get(), reinterpret_cast<unsigned char*>(out), &written,
                             Unsigned(bytes), static_cast<int>(bytes.size())) == 1,
        "OpenSSL refuses to encrypt");
}

// Writes to `out`, which is as long as `bytes`. All that is left is the tag.
Context RunGcm(const Key& key, uint64_t number, std::string_view context, std::string_view bytes,
               char* out, bool encrypt) {
  Context gcm = NewContext(EVP_aes_256_gcm(), key.bytes(), encrypt);
  StartAt(gcm, number, kGcmNonceBytes);
  Run(gcm, context, nullptr);
  Run(gcm, bytes, out);
  return gcm;
}

bool FinishGcm(const Context& gcm) {
  std::array<unsigned char, kAesBlockBytes> nothing{};
  int written = 0;
  return EVP_CipherFinal_ex(gcm.get(), nothing.data(), &written) == 1;
}

}  // namespace

void CounterCipher::Apply(uint64_t offset, std::string_view bytes, char* out) const {
  Context context = TakeContext();
  StartAt(context, offset / kAesBlockBytes);
  std::array<char, kAesBlockBytes> skipped{};
  Run(context, {skipped.data(), offset % kAesBlockBytes}, skipped.data());
  Run(context, bytes, out);
  const std::lock_guard lock(mu_);
  idle_.push_back(std::move(context));
}

Context CounterCipher::TakeContext() const {
  const std::lock_guard lock(mu_);
  if (idle_.empty()) return NewContext(EVP_aes_256_ctr(), key_.bytes(), /*encrypt=*/true);
  Context context = std::move(idle_.back());
  idle_.pop_back();
  return context;
}

XtsCipher::XtsCipher(const Key& key, Direction direction)
    : context_(NewContext(
          EVP_aes_256_xts(),
          std::string(key.Derive("data", "").bytes()).append(key.Derive("tweak", "").bytes()),
          direction == Direction::kEncrypt)) {}

void XtsCipher::Apply(uint64_t offset, std::string_view bytes, char* out) {
  CHECK(offset % kUnitBytes == 0 && bytes.size() % kAesBlockBytes == 0, "XTS takes whole blocks");
  for (size_t at = 0; at < bytes.size(); at += kUnitBytes) {
    StartAt(context_, (offset + at) / kUnitBytes);
    Run(context_, bytes.substr(at, kUnitBytes), out + at);
  }
}

std::string Seal(const Key& key, uint64_t number, std::string_view context, std::string_view text) {
  std::string sealed(text.size() + kSealBytes, '\0');
  const Context gcm = RunGcm(key, number, context, text, sealed.data(), /*encrypt=*/true);
  CHECK(FinishGcm(gcm) && EVP_CIPHER_CTX_ctrl(gcm.get(), EVP_CTRL_AEAD_GET_TAG, kSealBytes,
                                              &sealed[text.size()]) == 1,
        "OpenSSL gives no tag");
  return sealed;
}

std::optional<std::string> Unseal(const Key& key, uint64_t number, std::string_view context,
                                  std::string_view sealed) {
  if (sealed.size() < kSealBytes) return std::nullopt;
  std::string text(sealed.size() - kSealBytes, '\0');
  std::string tag(sealed.substr(text.size()));
  const Context gcm =
      RunGcm(key, number, context, sealed.substr(0, text.size()), text.data(), /*encrypt=*/false);
  CHECK(EVP_CIPHER_CTX_ctrl(gcm.get(), EVP_CTRL_AEAD_SET_TAG, kSealBytes, tag.data()) == 1,
        "OpenSSL takes no tag");
  if (!FinishGcm(gcm)) return std::nullopt;
  return text;
}

}  // namespace roundel::encryption
