// What the operations on tables share.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "router/ops/operations.h"

namespace roundel::router {

absl::StatusOr<wire::Throughput> ValidThroughput(const Throughput& throughput);

// Makes a change to the table of this name, and gives the table as changed.
Answer<wire::Table> ChangeTable(Context context, std::string name, wire::CatalogChange change,
                                std::string request_id);

TableDescription DescriptionOf(const wire::Table& table);

}  // namespace roundel::router
