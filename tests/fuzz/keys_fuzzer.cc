// The input is an operator's key file, or a folder's KEYS.
#include "base/check.h"
#include "encryption/key.h"
#include "node/store/wrapped_key.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {

void Fuzz(std::string_view input) {
  if (const auto keys = encryption::ParseKeys(input); keys.ok()) {
    const std::string text = encryption::FormatKeys(*keys);
    CHECK(encryption::FormatKeys(encryption::ParseKeys(text).value()) == text,
          "writing it changed it");
    const auto wrapped = store::WrappedKey::Parse(store::WrappedKey(keys->back(), *keys).ToText());
    CHECK(wrapped.value().Unwrap({keys->front()}).value().bytes() == keys->back().bytes(),
          "wrapping it changed it");
  }
  const auto wrapped = store::WrappedKey::Parse(input);
  CHECK(wrapped.ok() || absl::IsDataLoss(wrapped.status()), "a flaw was not taken for damage");
}

}  // namespace roundel
