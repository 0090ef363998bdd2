// Between a table as requests and responses have it, and its entry in the catalog.
#pragma once

#include "cluster/table.h"
#include "roundel/wire/request.pb.h"
#include "router/ops/requests.h"

namespace roundel::router {

wire::Table ToWire(const TableDefinition& table);
wire::CatalogChange::AlterTable ToWire(const UpdateTableRequest& request);

// Without sizes and progress, which only the partitions know.
TableDescription DescriptionOf(const cluster::Table& table, ClusterId cluster, WallTime now);

// The name that users know the table by, which for a tombstone is not its own.
const std::string& PublicNameOf(const cluster::Table& table);
// Null if it has none, or only one that is being deleted.
const wire::Stream* LatestStreamOf(const cluster::Table& table);
// `stream` is not being deleted.
StreamSummary SummaryOf(const cluster::Table& table, const wire::Stream& stream);

}  // namespace roundel::router
