#include "node/store/wrapped_key.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "encryption/cipher.h"
#include "node/store/fast_crc.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

using encryption::kNonceBytes;

constexpr size_t kCopyBytes = kNonceBytes + encryption::Key::kBytes + encryption::kSealBytes;

absl::Status GarbledKeys() { return Damaged("its KEYS file is garbled"); }

encryption::Key WrappingKey(const encryption::Key& key, std::string_view nonce) {
  return key.Derive("data key", nonce);
}

}  // namespace

WrappedKey::WrappedKey(const encryption::Key& data_key, const encryption::Keys& keys)
    : fingerprints_(encryption::FingerprintsOf(keys)) {
  for (const encryption::Key& key : keys) {
    const std::string nonce = encryption::RandomNonce();
    copies_.push_back(nonce + encryption::Seal(WrappingKey(key, nonce), 0, "", data_key.bytes()));
  }
}

absl::StatusOr<WrappedKey> WrappedKey::Parse(std::string_view text) {
  WrappedKey wrapped;
  for (const absl::string_view line : absl::StrSplit(std::string(text), '\n')) {
    std::pair<std::string, std::string> words = absl::StrSplit(line, ' ');
    std::optional<std::string> copy = encryption::FromHex(words.second);
    if (!copy || copy->size() != kCopyBytes) continue;
    wrapped.fingerprints_.push_back(std::move(words.first));
    wrapped.copies_.push_back(*std::move(copy));
  }
  if (wrapped.copies_.empty()) return GarbledKeys();
  wrapped.whole_ = wrapped.ToText() == text;
  return wrapped;
}

std::string WrappedKey::ToText() const {
  std::string lines;
  for (size_t i = 0; i < copies_.size(); ++i) {
    lines += fmt::format("{} {}\n", fingerprints_[i], encryption::ToHex(copies_[i]));
  }
  return fmt::format("{}crc32c {:08x}\n", lines, ExtendCrc(0, lines.data(), lines.size()));
}

absl::StatusOr<encryption::Key> WrappedKey::Unwrap(const encryption::Keys& keys) const {
  for (const encryption::Key& key : keys) {
    for (const std::string_view copy : copies_) {
      const std::optional<std::string> bytes = encryption::Unseal(
          WrappingKey(key, copy.substr(0, kNonceBytes)), 0, "", copy.substr(kNonceBytes));
      if (bytes) return encryption::Key(*bytes);
    }
  }
  const std::vector<std::string> given = encryption::FingerprintsOf(keys);
  if (std::ranges::find_first_of(given, fingerprints_) != given.end()) return GarbledKeys();
  const std::string needed = "it is encrypted with the key " + absl::StrJoin(fingerprints_, " or ");
  if (keys.empty()) {
    return absl::FailedPreconditionError(needed + "; give --encryption-key the file that has it");
  }
  return absl::FailedPreconditionError(
      fmt::format("{}, and the file of --encryption-key has only {}; give the right file", needed,
                  absl::StrJoin(given, ", ")));
}

}  // namespace roundel::store
