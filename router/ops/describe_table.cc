#include <algorithm>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/validate.h"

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
    const double seconds = catalog.settings().burst_seconds();
    usage.read_reserve = {reported.read_reserve(),
                          seconds * static_cast<double>(throughput.read_units())};
    usage.write_reserve = {reported.write_reserve(),
                           seconds * static_cast<double>(throughput.write_units())};
  }
  return usage;
}

}  // namespace

Answer<DescribeTableResponse> Run(Context context, DescribeTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.client.ConfirmedCatalog(context.deadline));
  const cluster::TablePtr table = catalog->FindTable(request.table_name);
  if (table == nullptr) co_return TableNotFound(request.table_name);

  wire::Request ask;
  ask.mutable_describe_usage()->set_table(table->id());
  // A table that is being deleted has no usage, and is still described.
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.client.CallCatalog(std::move(ask), context.deadline));
  co_return DescribeTableResponse{DescriptionOf(*table),
                                  UsageOf(reply.usage(), table->throughput(), *catalog)};
}

}  // namespace roundel::router
