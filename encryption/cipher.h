// AES-256 in three modes, from OpenSSL. Each takes a key that is used for nothing else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encryption/key.h"

struct evp_cipher_ctx_st;

namespace roundel::encryption {

inline constexpr size_t kAesBlockBytes = 16;

using Context = std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)>;

// CTR, for a file in which no offset is ever written twice. Any thread may use it.
class CounterCipher {
 public:
  explicit CounterCipher(const Key& key) : key_(key) {}

  // Encrypts or decrypts the bytes at that offset of the file. `out` may be where they are.
  void Apply(uint64_t offset, std::string_view bytes, char* out) const;

 private:
  Context TakeContext() const;

  const Key key_;
  mutable std::mutex mu_;
  // As many as threads have used at once, since making one costs more than a table's block does.
  mutable std::vector<Context> idle_;  // Guarded by mu_.
};

// XTS, for a file that is overwritten in place. Each block of AES depends only on its offset and
// its own bytes, so writing more of a unit changes nothing that was there. For one thread at a
// time.
class XtsCipher {
 public:
  static constexpr size_t kUnitBytes = 4096;
  enum class Direction : uint8_t { kDecrypt, kEncrypt };

  XtsCipher(const Key& key, Direction direction);

  // Takes whole blocks of AES, from the start of a unit on. `out` may be where they are.
  void Apply(uint64_t offset, std::string_view bytes, char* out);

 private:
  Context context_;
};

// GCM, which also proves that nobody has changed the text or the `context`. A key must seal only
// one text under each `number`.
inline constexpr size_t kSealBytes = 16;
std::string Seal(const Key& key, uint64_t number, std::string_view context, std::string_view text);
std::optional<std::string> Unseal(const Key& key, uint64_t number, std::string_view context,
                                  std::string_view sealed);

}  // namespace roundel::encryption
