#pragma once

#include <absl/status/status.h>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "node/catalog/recovery_change.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

inline constexpr size_t kMaxTables = 10000;
// Of all the tables' entries. It keeps the whole catalog well within one frame.
inline constexpr size_t kMaxCatalogBytes = size_t{8} << 20;

// Whether the catalog stays within those two with so much more.
absl::Status CheckRoom(size_t more_tables, size_t more_bytes, const cluster::Catalog& known);
// The reply for a refusal, whose code means what table_change.h says.
wire::Reply Refused(const absl::Status& refusal);

// Decides a user's change, and makes it in `edit` if it is allowed. `known` may lack the latest
// changes, and serves only for the two limits above.
wire::Reply EvaluateChange(const wire::CatalogChange& change, const cluster::Catalog& known,
                           WallTime now, HistoryTime history_time, CatalogEdit& edit);

}  // namespace roundel::node
