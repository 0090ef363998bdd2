// How `roundel table describe` shows a table.
#pragma once

#include <string>

#include "roundel/v1/table.pb.h"

namespace roundel::cli {

// As in "provisioned, 100 read and 50 write units a second".
std::string ThroughputToText(const v1::Throughput& throughput);
// "active", "deleting" or "creating, 40% filled".
std::string IndexStateToText(const v1::IndexDescription& index);

void PrintTable(const v1::DescribeTableResponse& description);
std::string TableToJson(const v1::DescribeTableResponse& description);

}  // namespace roundel::cli
