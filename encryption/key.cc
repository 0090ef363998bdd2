#include "encryption/key.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>
#include <charconv>

#include "base/check.h"
#include "base/status.h"

namespace roundel::encryption {
namespace {

constexpr const char* kKeyLabel = "roundel-key";
constexpr size_t kFingerprintBytes = 8;

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1,
        "OpenSSL has no randomness");
  return bytes;
}

absl::StatusOr<Key> ParseKeyLine(absl::string_view line) {
  const std::vector<std::string> words = absl::StrSplit(line, absl::MaxSplits(' ', 2));
  if (words.size() != 3 || words[0] != kKeyLabel) {
    return Invalid("it is not a key from `roundel encryption new-key`");
  }
  const std::optional<std::string> bytes = FromHex(words[2]);
  if (!bytes || bytes->size() != Key::kBytes || Key(*bytes).fingerprint() != words[1]) {
    return Invalid("the key does not match its fingerprint; restore the file from a copy");
  }
  return Key(*bytes);
}

}  // namespace

std::string RandomNonce() { return RandomBytes(kNonceBytes); }

Key Key::Random() { return Key(RandomBytes(kBytes)); }

Key::Key(std::string_view bytes) {
  CHECK(bytes.size() == kBytes, "a key has the wrong size");
  bytes.copy(bytes_.data(), kBytes);
}

std::string Key::fingerprint() const {
  return ToHex(Derive("fingerprint", "").bytes().substr(0, kFingerprintBytes));
}

Key Key::Derive(std::string_view purpose, std::string_view input) const {
  const std::string message = std::string(purpose).append(1, '\0').append(input);
  Key derived = *this;
  CHECK(HMAC(EVP_sha256(), bytes_.data(), kBytes,
             reinterpret_cast<const unsigned char*>(message.data()), message.size(),
             reinterpret_cast<unsigned char*>(derived.bytes_.data()), nullptr) != nullptr,
        "OpenSSL has HMAC-SHA256");
  return derived;
}

absl::StatusOr<Keys> KeysOf(const KeySource& source) { return source ? source() : Keys(); }

absl::StatusOr<std::optional<Key>> NewestKey(const KeySource& source) {
  ASSIGN_OR_RETURN(const Keys keys, KeysOf(source));
  return keys.empty() ? std::nullopt : std::optional(keys.front());
}

std::optional<Key> FindKey(const Keys& keys, std::string_view fingerprint) {
  const auto found = std::ranges::find(keys, fingerprint, &Key::fingerprint);
  return found == keys.end() ? std::nullopt : std::optional(*found);
}

std::vector<std::string> FingerprintsOf(const Keys& keys) {
  std::vector<std::string> fingerprints(keys.size());
  std::ranges::transform(keys, fingerprints.begin(), &Key::fingerprint);
  return fingerprints;
}

std::string FormatKeys(const Keys& keys) {
  std::string text = "# Roundel's encryption keys, newest first. Without them the data is lost.\n";
  for (const Key& key : keys) {
    text += fmt::format("{} {} {}\n", kKeyLabel, key.fingerprint(), ToHex(key.bytes()));
  }
  return text;
}

absl::StatusOr<Keys> ParseKeys(std::string_view text) {
  Keys keys;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    const absl::StatusOr<Key> key = ParseKeyLine(line);
    RETURN_IF_ERROR(WithContext(key.status(), fmt::format("line {}", number)));
    if (!FindKey(keys, key->fingerprint())) keys.push_back(*key);
    if (keys.size() > kMostKeys) return Invalid("it holds more than {} keys", kMostKeys);
  }
  if (keys.empty()) return Invalid("it holds no key; `roundel encryption new-key` makes one");
  return keys;
}

std::string ToHex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::optional<std::string> FromHex(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at + 2 <= text.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(text.data() + at, text.data() + at + 2, byte, /*base=*/16);
    bytes += static_cast<char>(byte);
  }
  return ToHex(bytes) == text ? std::optional(bytes) : std::nullopt;
}

}  // namespace roundel::encryption
