// How the operations of point-in-time recovery find a table, and the part of it that they concern.
#pragma once

#include <optional>
#include <string>

#include "item/value.h"
#include "router/ops/context.h"

namespace roundel::router {

// By a confirmed catalog. One that is being deleted is not found.
Answer<cluster::TablePtr> FindLiveTable(Context context, std::string name);
// The same, and its window must be open.
Answer<cluster::TablePtr> FindTableWithHistory(Context context, std::string name);

// The time by the catalog's clocks, which the router's own need not agree with.
Answer<cluster::Stamp> AskTime(Context context, TableId table);

// Empty without a key.
absl::StatusOr<std::string> KeyPrefixOf(const cluster::Table& table,
                                        const std::optional<item::Value>& partition_key);

}  // namespace roundel::router
