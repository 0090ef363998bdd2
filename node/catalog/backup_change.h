// What backups and restores do to the catalog (docs/backups.md). A backup is an entry of its own,
// named TABLE/backup/NUMBER.
#pragma once

#include <absl/status/status.h>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "node/catalog/recovery_change.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// These are parts of EvaluateChange. NO_SUCH_TABLE and IN_USE are about the tables in the first,
// and about the backup in the others.
wire::Reply EvaluateBackups(const wire::CatalogChange::CreateBackups& change,
                            const cluster::Catalog& known, WallTime now, CatalogEdit& edit);
wire::Reply EvaluateBackupDeletion(const std::string& name, CatalogEdit& edit);
wire::Reply EvaluateRestore(wire::Table table, const cluster::Catalog& known, WallTime now,
                            HistoryTime history_time, CatalogEdit& edit);
// A refusal if some node has no room for more data.
std::optional<wire::Reply> RefusalToCopy(const cluster::Catalog& known);

// A table cannot be deleted while it is being backed up.
absl::Status CheckNotCaptured(const wire::Table& table);
// Lets go of the backup or the history that the table is being filled from. The table is yet to be
// put.
void EndRestore(wire::Table& table, CatalogEdit& edit);

// Ends a backup or a restore, if it has not been ended, once every partition has done its part.
void FinishCopy(const std::string& name, const wire::Measures::Part& total, Leadership& leadership);
// Makes a deleted table that has recovery a backup, which lasts for its period. `total` is its
// size.
void KeepDeletedTable(const wire::Table& table, const wire::Measures::Part& total,
                      cluster::Stamp now, CatalogEdit& edit);
// Deletes the temporary backups whose time is up.
void RetireBackups(const cluster::Catalog& catalog, WallTime now, Leadership& leadership);

}  // namespace roundel::node
