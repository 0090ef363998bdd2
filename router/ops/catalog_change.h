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

}  // namespace roundel::router
