#pragma once

#include <absl/status/statusor.h>

#include "cluster/table.h"
#include "node/store/store.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// What one partition has applied of one table and its indexes.
struct Shelf {
  const store::Reader& store;
  const wire::Partition& partition;
  const cluster::Table& table;
  const wire::Settings& settings;
};

// These answer a request of their kind, with its charges.
wire::Reply ReadItem(const Shelf& shelf, const wire::Request& request);
absl::StatusOr<wire::Reply> ReadPage(const Shelf& shelf, const wire::Request& request);
wire::Reply Measure(const Shelf& shelf);
// The count and the size of one table's or index's rows.
wire::Measures::Part MeasurePart(const store::Reader& store, PartitionId partition, TableId id);

}  // namespace roundel::node
