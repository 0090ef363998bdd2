// A partition's part in a backup that is being taken (docs/backups.md). The backup gets the items
// as they were at the partition's cut, which is where its log first knows of the capture. Each is
// copied by a backfill or, if a write comes first, by that write.
#pragma once

#include "node/partition/backfill.h"

namespace roundel::node {

// The latest cut of the backups that are being taken of the table, or zero.
uint64_t LatestCutOf(const cluster::Table& table);

// Adds to `edit` what those backups need before the effect is applied.
void KeepForBackups(const Effect& effect, PartitionId partition, const Leadership& leadership,
                    Edit& edit);

// Whether a transaction that was prepared before a cut has yet to be resolved. Backups are not
// copied meanwhile, so that none is finished while a transaction may still belong in it.
bool AnyLockCrossesACut(const Locks& locks, const cluster::Catalog& catalog);

// These take the next step of a backup, and of a table that is being restored. The fence that began
// it must be applied.
void StepBackup(Host& host, Replica& replica, Writer& writer, const cluster::Table& backup,
                Pace& pace);
void StepRestore(Host& host, Replica& replica, Writer& writer, const cluster::Table& table,
                 Pace& pace);

}  // namespace roundel::node
