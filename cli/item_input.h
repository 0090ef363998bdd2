#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <functional>
#include <string>

#include "roundel/v1/value.pb.h"
#include "transfer/plain_json.h"

namespace roundel::cli {

// Is given an item, and how many came before it.
using ItemVisitor = std::function<absl::Status(v1::Item item, uint64_t index)>;
using JsonParser = absl::StatusOr<v1::Item> (*)(std::string_view);

// Visits the item that `argument` holds as JSON or, if it is "-", each JSON object on standard
// input as soon as it has arrived. The first error ends it, and names the line.
absl::Status ForEachItem(const std::string& argument, const ItemVisitor& visit,
                         JsonParser parse = transfer::ItemFromJson);

}  // namespace roundel::cli
