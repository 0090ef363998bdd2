// The rules for the rates of a table and of its global indexes. A refusal is InvalidArgument, and
// may leave its argument half changed.
#pragma once

#include <absl/status/status.h>

#include "base/time.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// For a new table or global index: checks its warm throughput, and fills in what was left out.
absl::Status StartRates(wire::Table& table, WallTime now);
absl::Status StartRates(wire::Index& index);

// Changes the table's billing mode and rates. A change of mode clears the rates of its indexes.
absl::Status ChangeRates(const wire::CatalogChange::AlterTable& change, WallTime now,
                         wire::Table& table);
absl::Status ChangeRates(const wire::CatalogChange::Rates& change, wire::Index& index);

// Checks that each global index is billed as its table is, and has rates if it needs them.
absl::Status CheckIndexBilling(const wire::Table& table);

}  // namespace roundel::node
