// The file KEYS: a folder's data key, encrypted once under each of the operator's keys. Private to
// this folder.
//
// Each copy is beside the fingerprint of its key, so a wrong key is not taken for damage. A copy
// that opens is proven by its seal, whatever has become of the rest. As there is a copy for every
// key in the operator's file, a rotation can be interrupted or undone until the old key is taken
// out.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "encryption/key.h"

namespace roundel::store {

class WrappedKey {
 public:
  WrappedKey(const encryption::Key& data_key, const encryption::Keys& keys);
  // Fails, with DataLoss, only if no copy is left.
  static absl::StatusOr<WrappedKey> Parse(std::string_view text);

  std::string ToText() const;
  const std::vector<std::string>& fingerprints() const { return fingerprints_; }
  bool whole() const { return whole_; }
  // Any one of the keys that it was wrapped with will do. DataLoss if its copy is garbled.
  absl::StatusOr<encryption::Key> Unwrap(const encryption::Keys& keys) const;

 private:
  WrappedKey() = default;

  std::vector<std::string> fingerprints_;
  // In the same order: a nonce, and the data key as sealed with what that derives.
  std::vector<std::string> copies_;
  bool whole_ = true;
};

}  // namespace roundel::store
