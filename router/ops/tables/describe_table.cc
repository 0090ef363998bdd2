// DescribeTable, DescribeTimeToLive and ListTables.
#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/reserve.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr Duration kMeasurePatience = 1s;
constexpr int kMeasuresAtOnce = 64;

// A confirmed catalog, which has the table, though perhaps as being deleted.
Answer<cluster::CatalogPtr> CatalogWithTable(Context context, std::string name) {
  CO_RETURN_IF_ERROR(ValidateTableName(name));
  auto catalog = co_await context.proxy.ConfirmedCatalog(context.deadline);
  if (catalog.ok() && (*catalog)->FindTable(name) == nullptr) co_return TableNotFound(name);
  co_return std::move(catalog);
}

// The figures are advisory, so a partition that is slow to answer counts as empty.
Task<> MeasurePartition(Context context, const wire::Partition& partition,
                        TableDescription& table) {
  wire::Request ask;
  ask.set_eventual(true);
  ask.mutable_measure()->set_table(table.entry.id());
  // If it has split, its children are asked too.
  for (Token first{partition.first_token()};;) {
    const Instant deadline = std::min(context.deadline, context.loop.Now() + kMeasurePatience);
    const auto reply = co_await context.proxy.Call(first, ask, deadline);
    if (!reply.ok()) co_return;
    const uint64_t last = reply->has_last_token()
                              ? std::min(reply->last_token(), partition.last_token())
                              : partition.last_token();
    const double share = std::ldexp(static_cast<double>(last - first.value) + 1, -64);
    for (const wire::Measures::Part& part : reply->measures().parts()) {
      Size& size = table.sizes[part.id()];
      size.item_count += part.count();
      size.bytes += part.bytes();
      size.backfilled += share * part.backfilled();
    }
    if (last == partition.last_token()) co_return;
    first = {last + 1};
  }
}

// Asks partitions until `next`, which several of these share, has passed the last.
Task<> MeasureInTurn(Context context, const wire::Cluster& cluster, int& next,
                     TableDescription& table) {
  while (next < cluster.ring_size() && context.loop.Now() < context.deadline) {
    co_await MeasurePartition(context, cluster.ring(next++), table);
  }
}

Task<> Measure(Context context, const wire::Cluster& cluster, TableDescription& table) {
  int next = 0;
  std::vector<Task<>> askers;
  for (int i = 0; i < std::min(kMeasuresAtOnce, cluster.ring_size()); ++i) {
    askers.push_back(MeasureInTurn(context, cluster, next, table));
    askers.back().Start();
  }
  for (Task<>& asker : askers) co_await asker;
  for (const wire::Index& index : table.entry.indexes()) {
    double& backfilled = table.sizes[index.id()].backfilled;
    backfilled = index.state() == wire::Index::CREATING ? std::min(backfilled, 1.0) : 0;
  }
}

void AddConsumption(const wire::FlowUsage& flow, v1::Consumption& sum) {
  sum.set_units_per_second(sum.units_per_second() + flow.units_per_second());
  sum.set_units(sum.units() + flow.totals().units());
  sum.set_bytes(sum.bytes() + flow.totals().bytes());
  sum.set_throttled_requests(sum.throttled_requests() + flow.totals().throttled_requests());
}

v1::TableUsage UsageOf(const wire::TableUsage& reported, const wire::Throughput& throughput,
                       const cluster::Catalog& catalog) {
  std::multimap<std::string, const wire::TableUsage::Node*> by_address;
  for (const wire::TableUsage::Node& node : reported.nodes()) {
    const wire::Member* member = catalog.FindMember(NodeId{node.id()});
    if (member != nullptr) by_address.emplace(member->address(), &node);
  }
  v1::TableUsage usage;
  v1::Consumption& read = *usage.mutable_read();
  v1::Consumption& write = *usage.mutable_write();
  for (const auto& [address, node] : by_address) {
    v1::NodeUsage& part = *usage.add_nodes();
    part.set_address(address);
    for (v1::Consumption* sum : {&read, part.mutable_read()}) AddConsumption(node->read(), *sum);
    for (v1::Consumption* sum : {&write, part.mutable_write()}) AddConsumption(node->write(), *sum);
  }

  const auto set_reserve = [&](double units, uint64_t rate, v1::BurstReserve& reserve) {
    if (catalog.settings().no_throttle()) return;
    reserve.set_units(units);
    reserve.set_max_units(cluster::ReserveSeconds(throughput, catalog.settings()) *
                          static_cast<double>(rate));
  };
  set_reserve(reported.read_reserve(), throughput.read_units(), *usage.mutable_read_reserve());
  set_reserve(reported.write_reserve(), throughput.write_units(), *usage.mutable_write_reserve());
  return usage;
}

// `account` is a table or a global index. One that is being deleted has no usage.
Task<absl::Status> AskUsage(Context context, const cluster::Catalog& catalog,
                            const wire::Table& account, v1::TableUsage& usage) {
  wire::Request ask;
  ask.mutable_describe_usage()->set_table(account.id());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(ask), context.deadline));
  usage = UsageOf(reply.usage(), account.throughput(), catalog);
  co_return absl::OkStatus();
}

}  // namespace

Answer<DescribeTableResponse> Run(Context context, DescribeTableRequest request) {
  using Detail = DescribeTableRequest::Detail;
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await CatalogWithTable(context, request.table_name));
  const cluster::Table& table = *catalog->FindTable(request.table_name);
  DescribeTableResponse response{DescriptionOf(context, table.entry)};

  std::vector<Task<absl::Status>> asks;
  if (request.detail >= Detail::kUsage) {
    asks.push_back(AskUsage(context, *catalog, table.entry, response.usage));
    for (const cluster::Index& index : table.indexes) {
      if (!index.entry.global()) continue;
      asks.push_back(
          AskUsage(context, *catalog, index.account, response.index_usage[index.entry.name()]));
    }
  }
  Task<std::vector<absl::Status>> asking = WhenAll(std::move(asks));
  asking.Start();
  if (request.detail >= Detail::kSizes && !table.entry.deleting()) {
    co_await Measure(context, catalog->cluster(), response.table);
  }
  const std::vector<absl::Status> answers = co_await asking;
  for (const absl::Status& answer : answers) CO_RETURN_IF_ERROR(answer);
  co_return std::move(response);
}

Answer<v1::DescribeTimeToLiveResponse> Run(Context context, v1::DescribeTimeToLiveRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await CatalogWithTable(context, request.table_name()));
  const cluster::Table& table = *catalog->FindTable(request.table_name());
  v1::DescribeTimeToLiveResponse response;
  response.mutable_time_to_live()->set_enabled(table.expires());
  response.mutable_time_to_live()->set_attribute_name(table.entry.ttl_attribute());
  co_return response;
}

Answer<v1::ListTablesResponse> Run(Context context, v1::ListTablesRequest request) {
  const std::string& start = request.exclusive_start_table_name();
  const int64_t limit = request.has_limit() ? request.limit() : kMaxTablesListed;
  Constraints constraints;
  constraints.CheckRange("limit", limit, 1, kMaxTablesListed);
  if (!start.empty()) constraints.CheckTableName("exclusiveStartTableName", start);
  CO_RETURN_IF_ERROR(constraints.status());
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));

  v1::ListTablesResponse response;
  const cluster::Catalog::Tables& tables = catalog->tables();
  for (auto next = tables.upper_bound(start); next != tables.end(); ++next) {
    if (next->second->hidden() || !PermissionFor<v1::ListTablesRequest>(context).Lists(next->first))
      continue;
    if (response.table_names_size() == limit) {
      response.set_last_evaluated_table_name(*response.table_names().rbegin());
      break;
    }
    response.add_table_names(next->first);
  }
  co_return response;
}

}  // namespace roundel::router
