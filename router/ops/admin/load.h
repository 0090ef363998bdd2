// DescribeLoad. proto/roundel/v1/load.proto explains each figure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "item/value.h"
#include "router/ops/operations.h"

namespace roundel::router {

struct HotKey {
  item::Item key;
  bool truncated = false;
  PartitionId partition;
  double units = 0;
  uint64_t throttled_requests = 0;
  double share = 0;
};

struct FlowLoad {
  uint64_t limit = 0;
  double units_per_second = 0;
  double throttled_per_second = 0;

  double units = 0;
  uint64_t throttled_requests = 0;
  double rounding_share = 0;
  double scan_share = 0;
  std::vector<HotKey> hot_keys;

  std::optional<BurstReserve> reserve;
  std::vector<float> units_history;
  std::vector<float> throttled_history;
  std::vector<std::string> findings;

  double demand() const { return units + static_cast<double>(throttled_requests); }
};

struct TableLoad {
  std::string table_name;
  std::string index_name;
  bool provisioned = false;
  FlowLoad read;
  FlowLoad write;
};

struct DescribeLoadResponse {
  std::vector<TableLoad> tables;
  size_t omitted_tables = 0;
  std::vector<std::string> silent_nodes;
};

struct DescribeLoadRequest {
  using Response = DescribeLoadResponse;

  // Empty for all tables.
  std::string table_name;
};

// Hot keys are data, so a caller is told only of the tables that it may read.
absl::Status Authorize(const Caller& caller, const DescribeLoadRequest& request);
Answer<DescribeLoadResponse> Run(Context context, DescribeLoadRequest request);

// Fills in the findings of both flows, from their other figures.
void ExplainLoad(const wire::Settings& settings, TableLoad& table);

}  // namespace roundel::router
