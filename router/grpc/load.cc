#include "router/grpc/load.h"

#include <utility>

#include "cluster/load.h"
#include "router/grpc/values.h"

namespace roundel::router::rpc {
namespace {

void FillHotKey(HotKey key, v1::HotKey& out) {
  Fill(std::move(key.key), *out.mutable_key());
  out.set_truncated(key.truncated);
  out.set_partition(static_cast<uint32_t>(key.partition.value));
  out.set_units(key.units);
  out.set_throttled_requests(key.throttled_requests);
  out.set_share(key.share);
}

void FillFlowLoad(FlowLoad flow, v1::FlowLoad& out) {
  out.set_limit(flow.limit);
  out.set_units_per_second(flow.units_per_second);
  out.set_throttled_per_second(flow.throttled_per_second);
  out.set_units(flow.units);
  out.set_throttled_requests(flow.throttled_requests);
  out.set_rounding_share(flow.rounding_share);
  out.set_scan_share(flow.scan_share);
  for (HotKey& key : flow.hot_keys) FillHotKey(std::move(key), *out.add_hot_keys());
  if (flow.reserve) {
    out.mutable_reserve()->set_units(flow.reserve->units);
    out.mutable_reserve()->set_max_units(flow.reserve->max_units);
  }
  out.mutable_units_history()->Add(flow.units_history.begin(), flow.units_history.end());
  out.mutable_throttled_history()->Add(flow.throttled_history.begin(),
                                       flow.throttled_history.end());
  for (std::string& finding : flow.findings) out.add_findings(std::move(finding));
}

}  // namespace

absl::StatusOr<DescribeLoadRequest> Take(v1::DescribeLoadRequest& in) {
  return DescribeLoadRequest{.table_name = std::move(*in.mutable_table_name())};
}

void Fill(DescribeLoadResponse response, v1::DescribeLoadResponse& out) {
  for (TableLoad& table : response.tables) {
    v1::TableLoad& load = *out.add_tables();
    load.set_table_name(std::move(table.table_name));
    load.set_index_name(std::move(table.index_name));
    load.set_provisioned(table.provisioned);
    FillFlowLoad(std::move(table.read), *load.mutable_read());
    FillFlowLoad(std::move(table.write), *load.mutable_write());
  }
  out.set_omitted_tables(static_cast<uint32_t>(response.omitted_tables));
  for (std::string& address : response.silent_nodes) out.add_silent_nodes(std::move(address));
  out.set_history_step_seconds(cluster::kLoadStep / 1s);
}

}  // namespace roundel::router::rpc
