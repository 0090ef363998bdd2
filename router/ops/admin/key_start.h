#pragma once

#include <span>
#include <string_view>

#include "item/key.h"

namespace roundel::router {

struct KeyStart {
  item::Item attributes;
  // The last attribute is cut short, or some are missing.
  bool truncated = false;
};

// Reads the partition key that an encoded key begins with. `start` may end anywhere.
KeyStart DecodeKeyStart(std::span<const item::KeyAttribute> partition_key, std::string_view start);

}  // namespace roundel::router
