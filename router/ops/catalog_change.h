#pragma once

#include <string>

#include "router/ops/operations.h"

namespace roundel::router {

struct ChangedTable {
  TableDescription description;
  // Of the catalog, with the change.
  uint64_t version = 0;
};

// Makes a change to the table of this name.
Answer<ChangedTable> ChangeTable(Context context, std::string name, wire::CatalogChange change,
                                 std::string request_id);

// Waits until the table has been through the change, which is when `pending` no longer holds for it
// or it is gone. The change stands whether or not it finishes in time, so this ends at the
// deadline.
Task<> AwaitChange(Context context, const ChangedTable& changed,
                   bool (*pending)(const cluster::Table&));

}  // namespace roundel::router
