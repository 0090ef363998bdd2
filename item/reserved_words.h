#pragma once

#include <string_view>

namespace roundel::item {

// Whether an expression needs a placeholder for this attribute name. Case does not matter.
bool IsReservedWord(std::string_view name);

}  // namespace roundel::item
