#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>

#include "item/value.h"

namespace roundel::transfer {

// Is given the line on which a record begins, and its item or what is wrong with it. An error ends
// the reading.
using RecordVisitor =
    std::function<absl::Status(uint64_t line, const absl::StatusOr<item::Item>& record)>;

}  // namespace roundel::transfer
