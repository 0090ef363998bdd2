#pragma once

#include "node/partition/writer.h"

namespace roundel::node {

// Deletes some of the table's items whose time to live has passed. It finds them by their expiry
// rows, which are in order of time, and judges each by the item as it is now. The fence that turned
// expiry on must be applied.
// `now` is in seconds of Unix time. It says whether all that is due has gone.
bool ExpireSome(Host& host, Replica& replica, Writer& writer, const Locks& locks,
                ExpirySchedule& schedule, const cluster::Table& table, uint64_t now);

}  // namespace roundel::node
