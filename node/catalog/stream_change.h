// How a table's streams and its time to live change in the catalog.
#pragma once

#include <absl/status/status.h>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// For a new table, which may come with one stream.
void StartStream(WallTime now, wire::Table& table, CatalogEdit& edit);
absl::Status AlterStream(const wire::CatalogChange::AlterTable& change, WallTime now,
                         wire::Table& table, CatalogEdit& edit);
absl::Status AlterTimeToLive(const wire::CatalogChange::AlterTable& change, wire::Table& table,
                             CatalogEdit& edit);

// Moves on the streams whose change every partition has fenced, and says whether there were any.
bool SettleStreams(uint64_t fenced, wire::Table& table);
// Keeps the streams of a table that is being removed, if it has any, in a table of their own.
void NameSuccessorStreams(const wire::Table& table, WallTime now, CatalogEdit& edit);
// Begins to delete the streams whose last record is past its time.
void RetireStreams(const cluster::Catalog& catalog, WallTime now, Leadership& leadership);

}  // namespace roundel::node
