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

}  // namespace roundel::router
