// The rules for a table's scaling targets and its Contributor Insights.
#pragma once

#include <absl/status/status.h>

#include "base/time.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Makes the change's part in those, and forgets what belongs to indexes that are being deleted.
// Call it after the rest of the change. A refusal may leave `table` half changed.
absl::Status AlterScaling(const wire::CatalogChange::AlterTable& change, WallTime now,
                          wire::Table& table);

// Whether that can make the table's entry larger.
bool AddsToScaling(const wire::CatalogChange::AlterTable& change);

// Gives the rate of `target`, which is one of the table's, the activity's to_units and records
// that. The rate must be provisioned, and be the activity's from_units.
void Rescale(wire::ScalingActivity activity, WallTime now, wire::ScalingTarget& target,
             wire::Table& table);

}  // namespace roundel::node
