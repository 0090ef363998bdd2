#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/reserve.h"
#include "router/ops/inspect_table.h"

namespace roundel::router {
namespace {

// Gives one node's consumption, and adds it to the table's.
Consumption Accumulate(const wire::FlowUsage& flow, Consumption& sum) {
  const Consumption node{.units_per_second = flow.units_per_second(),
                         .units = flow.totals().units(),
                         .bytes = flow.totals().bytes(),
                         .throttled_requests = flow.totals().throttled_requests()};
  sum.units_per_second += node.units_per_second;
  sum.units += node.units;
  sum.bytes += node.bytes;
  sum.throttled_requests += node.throttled_requests;
  return node;
}

TableUsage UsageOf(const wire::TableUsage& reported, const wire::Throughput& throughput,
                   const cluster::Catalog& catalog) {
  TableUsage usage;
  for (const wire::TableUsage::Node& node : reported.nodes()) {
    const wire::Member* member = catalog.FindMember(NodeId{node.id()});
    if (member == nullptr) continue;
    usage.nodes.push_back({.address = member->address(),
                           .read = Accumulate(node.read(), usage.read),
                           .write = Accumulate(node.write(), usage.write)});
  }
  std::ranges::sort(usage.nodes, {}, &NodeUsage::address);

  if (!catalog.settings().no_throttle()) {
    const double seconds = cluster::ReserveSeconds(throughput, catalog.settings());
    usage.read_reserve = {reported.read_reserve(),
                          seconds * static_cast<double>(throughput.read_units())};
    usage.write_reserve = {reported.write_reserve(),
                           seconds * static_cast<double>(throughput.write_units())};
  }
  return usage;
}

// `account` is a table or a global index. One that is being deleted has no usage.
Answer<TableUsage> AskUsage(Context context, const cluster::Catalog& catalog,
                            const wire::Table& account) {
  wire::Request ask;
  ask.mutable_describe_usage()->set_table(account.id());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(ask), context.deadline));
  co_return UsageOf(reply.usage(), account.throughput(), catalog);
}

}  // namespace

Answer<DescribeTableResponse> Run(Context context, DescribeTableRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await CatalogWithTable(context, request.table_name));
  const cluster::Table& table = *catalog->FindTable(request.table_name);

  std::vector<Answer<TableUsage>> asks;
  asks.push_back(AskUsage(context, *catalog, table.entry));
  for (const cluster::Index& index : table.indexes) {
    if (index.entry.global()) asks.push_back(AskUsage(context, *catalog, index.account));
  }
  Task<TableDescription> measuring = MeasureTable(context, *catalog, table);
  measuring.Start();
  std::vector<absl::StatusOr<TableUsage>> usages = co_await WhenAll(std::move(asks));

  DescribeTableResponse response;
  response.table = co_await measuring;
  auto usage = usages.begin();
  CO_ASSIGN_OR_RETURN(response.usage, std::move(*usage++));
  for (const cluster::Index& index : table.indexes) {
    if (!index.entry.global()) continue;
    CO_ASSIGN_OR_RETURN(response.index_usage[index.entry.name()], std::move(*usage++));
  }
  co_return std::move(response);
}

}  // namespace roundel::router
