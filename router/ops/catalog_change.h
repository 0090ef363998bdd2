// How an operation changes the catalog, and describes what it finds there.
#pragma once

#include <string>

#include "router/ops/context.h"
#include "router/ops/tables/requests.h"

namespace roundel::router {

// Yields the catalog's reply, whatever its outcome. `request_id` may be empty.
Answer<wire::Reply> ChangeCatalog(Context context, wire::CatalogChange change,
                                  std::string request_id = {});

// Waits until the table has been through the change that left it as `changed`, which is when
// `pending` no longer holds for it or it is gone. The change stands whether or not it finishes in
// time, so this ends at the deadline.
Task<> AwaitChange(Context context, const wire::Table& changed,
                   bool (*pending)(const wire::Table&));

// Without sizes, which only the partitions know. Only once there is a catalog.
TableDescription DescriptionOf(const Context& context, wire::Table entry);

}  // namespace roundel::router
