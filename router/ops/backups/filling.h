// What backups and both kinds of restore share: the partitions fill an entry of the catalog.
#pragma once

#include <string>

#include "router/errors.h"
#include "router/ops/backups/requests.h"
#include "router/ops/context.h"

namespace roundel::router {

// Makes the change. The faults are what NO_SUCH_TABLE and IN_USE mean for it.
Answer<wire::Reply> ChangeBackups(Context context, wire::CatalogChange change,
                                  std::string request_id, BackupFault absent, BackupFault in_use);

// Gives a backup or a restore a moment to finish, so that a small one is ready for the next
// request.
Task<> AwaitFilling(Context context, const wire::Table& entry, Instant began);

// Begins to fill a new table from `origin`. `source` is the definition that it takes after.
Answer<TableDescription> Restore(Context context, const wire::Table& source, wire::Restore origin,
                                 RestoreTarget target, std::string request_id);

}  // namespace roundel::router
