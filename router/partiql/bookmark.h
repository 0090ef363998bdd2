// What a NextToken holds.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>

#include "item/value.h"

namespace roundel::router::partiql {

// Where a SELECT goes on. It names no partition or node, so any router can take it up at any time.
struct Bookmark {
  // Among the ranges of the plan.
  uint64_t range = 0;
  // The last key that was read there.
  std::optional<item::Item> key;
};

// A token is good only with the fingerprint of the statement that it was made for. It is not
// secret or signed, so its reader checks the bookmark against the plan.
std::string EncodeBookmark(const Bookmark& bookmark, uint64_t fingerprint);
absl::StatusOr<Bookmark> DecodeBookmark(const std::string& token, uint64_t fingerprint);

absl::Status InvalidToken();

}  // namespace roundel::router::partiql
