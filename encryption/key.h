// Keys, and the text of the file in which an operator keeps them. docs/encryption.md is the guide.
#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roundel::encryption {

// Long enough that no two random ones are ever equal.
inline constexpr size_t kNonceBytes = 32;
std::string RandomNonce();

// 256 secret bits. A key is used only through those that are derived from it, one for each purpose.
class Key {
 public:
  static constexpr size_t kBytes = 32;

  static Key Random();
  // Takes exactly kBytes.
  explicit Key(std::string_view bytes);

  std::string_view bytes() const { return {bytes_.data(), kBytes}; }
  // Sixteen hexadecimal digits, which name the key and reveal nothing of it.
  std::string fingerprint() const;
  // The HMAC-SHA256 of the purpose, a zero byte and the input.
  Key Derive(std::string_view purpose, std::string_view input) const;

 private:
  std::array<char, kBytes> bytes_{};
};

// What a key file holds: from one key to kMostKeys, newest first.
using Keys = std::vector<Key>;
inline constexpr size_t kMostKeys = 16;

// Gives the keys as they are now, or an error that names their file. Any thread may call it. It is
// null where there is to be no encryption.
using KeySource = std::function<absl::StatusOr<Keys>()>;
// None, if the source is null.
absl::StatusOr<Keys> KeysOf(const KeySource& source);
absl::StatusOr<std::optional<Key>> NewestKey(const KeySource& source);

std::optional<Key> FindKey(const Keys& keys, std::string_view fingerprint);
std::vector<std::string> FingerprintsOf(const Keys& keys);

std::string FormatKeys(const Keys& keys);
// An error repeats none of the text.
absl::StatusOr<Keys> ParseKeys(std::string_view text);

// In lower case. Nothing if the text is anything else.
std::string ToHex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view text);

}  // namespace roundel::encryption
