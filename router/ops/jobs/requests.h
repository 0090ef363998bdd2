// The requests and responses of the operations on imports, which differ from the messages of
// proto/roundel/v1 in how they hold the table. Exports and schedules use the messages themselves.
#pragma once

#include <cstdint>
#include <string>

#include "roundel/v1/job.pb.h"
#include "router/ops/tables/requests.h"

namespace roundel::router {

inline constexpr int64_t kMaxJobsListed = 25;

struct ImportDescription {
  v1::ImportDescription job;
  // As it was asked for.
  wire::Table table;
};

struct ImportTableRequest {
  wire::Table table;
  v1::ImportSource source;
  std::string client_token;
  std::string request_id;
};

using ImportTableResponse = ImportDescription;

using DescribeImportRequest = v1::DescribeImportRequest;
using DescribeImportResponse = ImportDescription;

}  // namespace roundel::router
