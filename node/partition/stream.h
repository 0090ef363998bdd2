// A partition's shards of each stream.
#pragma once

#include <cstdint>

#include "cluster/shards.h"
#include "node/partition/read.h"
#include "node/replica/leadership.h"

namespace roundel::node {

using cluster::kRecordsPerEntry;

// Answers a ReadStream for a stream of the source's table.
wire::Reply ReadStream(const TableRows& source, const wire::ReadStream& read);

// Deletes the records that are older than `retention`.
void TrimStream(const store::Reader& applied, PartitionId partition, TableId stream, WallTime now,
                Duration retention, Leadership& leadership);

}  // namespace roundel::node
