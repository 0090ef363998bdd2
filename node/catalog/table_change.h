// What making and altering a table do to its entry. A refusal may leave the entry half changed, and
// its code says which outcome it is:
//   InvalidArgument     INVALID
//   FailedPrecondition  IN_USE
//   ResourceExhausted   LIMIT_EXCEEDED
//   NotFound            NO_SUCH_INDEX
#pragma once

#include <absl/status/status.h>

#include "base/time.h"
#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Completes a definition that a router has validated.
absl::Status StartTable(wire::Table& table, WallTime now, CatalogEdit& edit);

absl::Status AlterTable(const wire::CatalogChange::AlterTable& change, WallTime now,
                        wire::Table& table, CatalogEdit& edit);

// Whether a vector index that was added through DynamoDB's API is still being built.
bool HasPhasedBuild(const wire::Table& table);

}  // namespace roundel::node
