#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/check.h"
#include "node/store/store.h"

namespace roundel::store {

// The part of a range that lies in the keyspace of its beginning. It never ends before it begins.
inline Range WithinKeyspace(std::string_view begin, std::string_view end) {
  CHECK(!begin.empty(), "a range begins in no keyspace");
  const std::string keyspace_end = PrefixEnd(begin.substr(0, 1));
  return {std::string(begin), std::string(std::clamp<std::string_view>(end, begin, keyspace_end))};
}

}  // namespace roundel::store
