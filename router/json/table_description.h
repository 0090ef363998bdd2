#pragma once

#include <string_view>

#include "router/json/writer.h"
#include "router/ops/requests.h"

namespace roundel::router::json {

// These are in every ARN, whichever region and key the request was signed with.
inline constexpr std::string_view kRegion = "us-east-1";
inline constexpr std::string_view kAccount = "123456789012";

// A TableDescription.
void WriteTable(Writer& out, const TableDescription& table);
// The members of the response to CreateTable, UpdateTable or DeleteTable.
void WriteChangedTable(Writer& out, const TableDescription& table);

}  // namespace roundel::router::json
