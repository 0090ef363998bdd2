// A partition's part in bringing back a table's past (docs/recovery.md): into a new table by a
// restore, or in place by a rewind.
#pragma once

#include "node/partition/history_keeper.h"

namespace roundel::node {

void StepRestoreToTime(Host& host, Replica& replica, Writer& writer, HistoryKeeper& keeper,
                       const cluster::Table& target, Pace& pace);

// For a rewind that has its stamp.
void StepRewind(Host& host, Replica& replica, Writer& writer, HistoryKeeper& keeper,
                const cluster::Table& table, Pace& pace);

}  // namespace roundel::node
