// Makes the tables of a backup again, in any cluster.
#pragma once

#include <absl/status/status.h>

#include <vector>

#include "backup/chain.h"
#include "client/client.h"

namespace roundel::backup {

// Fails if a table has one of the names, unless a restore has left it unfinished.
absl::Status CheckNamesAreFree(client::Client& client, const std::vector<SavedTable>& tables);

// Each table gets the name in its description, and replaces what a restore has left unfinished
// there. None serves anybody before all are whole, unless the cluster is at level 1. If this fails,
// or InterruptionStatus does, it deletes the tables that it has not finished.
absl::Status RestoreTables(client::Client& client, transfer::Storage& destination,
                           const std::vector<SavedTable>& tables);

}  // namespace roundel::backup
