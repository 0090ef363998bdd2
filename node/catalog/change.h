#pragma once

#include "base/time.h"
#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Keeps the whole catalog well within one frame.
inline constexpr size_t kMaxTables = 10000;

// Decides a user's change, and makes it in `edit` if it is allowed.
wire::Reply EvaluateChange(const wire::CatalogChange& change, size_t table_count, WallTime now,
                           CatalogEdit& edit);

}  // namespace roundel::node
