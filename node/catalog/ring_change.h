// The changes to members and placements that others ask of the catalog. The ring manager makes the
// rest.
#pragma once

#include <string>

#include "base/time.h"
#include "node/catalog/records.h"

namespace roundel::node {

wire::Reply EvaluateDecommission(const std::string& address, CatalogEdit& edit);
wire::Reply EvaluateEndMove(const wire::CatalogChange::EndMove& end, CatalogEdit& edit);
wire::Reply EvaluateBeginSplit(PartitionId id, CatalogEdit& edit);
wire::Reply EvaluateEndSplit(const wire::CatalogChange::EndSplit& end, WallTime now,
                             CatalogEdit& edit);
wire::Reply EvaluateRebuild(const wire::CatalogChange::RebuildReplica& rebuild, CatalogEdit& edit);

}  // namespace roundel::node
