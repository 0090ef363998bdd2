#pragma once

#include "node/partition/undo_rows.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Answers a ReadHistory for these tokens of the partition. For any thread. The history must be
// sealed at the request's time if that asks for ITEMS or CHANGES, and its index must be whole for
// CHANGES or a PREVIEW. Items that expire by `now` count as expired.
wire::HistoryPage ReadHistory(const store::Reader& store, const cluster::Table& table,
                              PartitionId partition, TokenRange tokens,
                              const wire::ReadHistory& read, WallTime now);

}  // namespace roundel::node
