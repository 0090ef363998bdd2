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

// For waits whose answer must still reach the caller: one of half the time that is left, and one
// that also ends a second after `began`.
Context Patiently(Context context);
Context Briefly(Context context, Instant began);
// The table as the router's catalog has it by now, unless that lacks the change.
wire::Table LatestOf(const Context& context, wire::Table changed);

// As cluster::NeedsLevel, by a confirmed catalog.
Task<absl::Status> CheckLevel(Context context, std::string_view feature);
// Fails unless the period is within bounds and, if it is not zero, the cluster's level allows it.
Task<absl::Status> CheckRecoveryPeriod(Context context, uint32_t seconds);

// Without sizes, which only the partitions know. Only once there is a catalog.
TableDescription DescriptionOf(const Context& context, wire::Table entry);

}  // namespace roundel::router
