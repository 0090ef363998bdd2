// A partition's shard of each stream. A record's sequence is its entry's log index times
// kRecordsPerEntry, plus its place in the entry, so it is the same on every replica.
#pragma once

#include <cstdint>

#include "node/partition/read.h"
#include "node/replica/leadership.h"

namespace roundel::node {

inline constexpr uint64_t kRecordsPerEntry = 1000;

// Answers a ReadStream for a stream of the source's table.
wire::Reply ReadStream(const TableRows& source, const wire::ReadStream& read);

// Deletes the records that are older than `retention`.
void TrimStream(const store::Reader& applied, PartitionId partition, TableId stream, WallTime now,
                Duration retention, Leadership& leadership);

}  // namespace roundel::node
